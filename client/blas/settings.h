/* What the environment asks of the drop-in library, and its messages on stderr. */
#ifndef LAD_CLIENT_BLAS_SETTINGS_H
#define LAD_CLIENT_BLAS_SETTINGS_H

#include <stdbool.h>

typedef struct lad_blas_settings {
    double min_flops;    /* negative to decide by estimated time */
    double timeout_ms;   /* negative to go by the call's size */
    const char *library; /* NULL to search for the real one */
    bool verbose;
} lad_blas_settings;

/* Read at the first call, from any thread. */
const lad_blas_settings *lad_blas_settings_get(void);

/* Writes a line in one piece. It raises no SIGPIPE and leaves the program's stderr stream alone. */
__attribute__((format(printf, 1, 2))) void lad_blas_say(const char *format, ...);

#endif
