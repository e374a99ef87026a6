/* The daemon's answers as text. Other people choose some of the names in them, so no control
 * character is ever printed as it is. */
#ifndef LAD_CLI_PRINT_VALUE_H
#define LAD_CLI_PRINT_VALUE_H

#include "protocol/text.h"

#include <linalgd.h>
#include <stdio.h>

/* A list of columns ends with one that has no title. */
typedef struct cli_column {
    const char *title;
    const char *key; /* "outer.inner" looks into a map */
    enum { CLI_CELL_PLAIN, CLI_CELL_BYTES, CLI_CELL_MICROSECONDS } kind;
} cli_column;

typedef struct cli_cell {
    char text[4 * 255 + 1]; /* the longest name, with every byte escaped */
} cli_cell;

typedef cli_cell cli_cell_source(const void *rows, size_t row, const cli_column *column);

cli_cell cli_cell_of(const cli_column *column, const lad_value *map);
/* An aligned table; nothing if it has no rows. */
void cli_print_table(FILE *out, const cli_column *columns, size_t count, cli_cell_source *cell_at,
                     const void *rows);
/* The same for an array of maps. */
void cli_print_rows(const cli_column *columns, const lad_value *rows);
/* As "1.5M". */
cli_cell cli_format_bytes(double bytes);
void cli_print_json_string(lad_text text);
void cli_print_json(const lad_value *value);

#endif
