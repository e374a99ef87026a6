/* How a table is written: what separates its cells, and which mark its decimals follow. */
#ifndef LAD_FORMATS_DIALECT_H
#define LAD_FORMATS_DIALECT_H

#include "client/formats/records.h"

/* What the cells of one record are, under either decimal mark. Empty ones are not counted. */
typedef struct lad_census {
    int64_t numbers;
    int64_t words;      /* all the others */
    int64_t lookalikes; /* words that seem meant as values: "1.5x", "(2)", "n/a" */
    bool leads_with_word, has_quotes;
    bool counts_from_zero; /* 0, 1, 2 ..., as pandas names columns */
} lad_census;

lad_census lad_census_of(const lad_records *records);

/* The separator under which most rows are rows of numbers, from the place of `records` on. */
char lad_dialect_separator(const lad_source *source, lad_records records);

/* Whether a row has the like of "1,05", where the comma may be inside a number. */
bool lad_dialect_has_padded_cell(lad_text row);

/* `rows` stands before the first row of numbers. Refuses a table whose numbers allow two readings.
 * `under_one_name` says that the line above that row is a single cell. */
lad_status lad_dialect_decimal_mark(const lad_source *source, lad_records rows, bool under_one_name,
                                    char *mark);

#endif
