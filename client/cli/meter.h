/* One line of progress on standard error, if that is a terminal and the command has run for a second. */
#ifndef LAD_CLI_METER_H
#define LAD_CLI_METER_H

#include <stdint.h>

/* Files are read in steps of this much, so that the line keeps moving. */
enum { CLI_METER_STEP_BYTES = 16 << 20 };

typedef struct cli_reading {
    const char *phase;    /* a literal; rate and time left start anew when it changes */
    int64_t bytes, total; /* a total of 0 is unknown */
    int64_t matrices, total_matrices;
} cli_reading;

/* Call it as often as is handy. With no bytes and no matrices it shows the time that has passed. */
void cli_meter_show(cli_reading now);
/* Erases the line, and ends the phase. */
void cli_meter_clear(void);

#endif
