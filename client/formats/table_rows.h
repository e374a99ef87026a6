/* Reading the rows of a table whose layout and decimal mark are known. */
#ifndef LAD_FORMATS_TABLE_ROWS_H
#define LAD_FORMATS_TABLE_ROWS_H

#include "client/formats/table_layout.h"

/* The lines that had a comment or no row. */
typedef struct lad_skipped_lines {
    int64_t count, first; /* `first` is a line, or 0 */
    int64_t trailing;     /* of them, the empty rows at the end */
} lad_skipped_lines;

/* `later` follows `lines` in the file, and `fills` if it has more than empty rows. */
static inline void lad_skipped_lines_add(lad_skipped_lines *lines, lad_skipped_lines later, bool fills)
{
    lines->count += later.count;
    lines->first = lines->first ? lines->first : later.first;
    lines->trailing = (fills ? 0 : lines->trailing) + later.trailing;
}

/* What some cell is or has. */
enum {
    LAD_SEEN_COMPLEX = 1,
    LAD_SEEN_FRACTION = 2, /* anything but a 64-bit integer */
    LAD_SEEN_NEGATIVE = 4,
    LAD_SEEN_HUGE = 8,     /* an integer beyond i64 */
    LAD_SEEN_ROUNDED = 16, /* an integer that f64 rounds */
    LAD_SEEN_PADDED = 32,  /* the like of 05, after a separator */
    LAD_SEEN_COMMA = 64    /* between thousands, or at least not in a plain numeral */
};

typedef struct lad_row_tally {
    int64_t rows;
    unsigned seen;
    lad_skipped_lines skipped;
    lad_cursor last_row;
} lad_row_tally;

/* Reads to the end of the text, or refuses the first row with a fault. The dtype is f64 unless that would
 * lose something. */
lad_status lad_table_read_rows(lad_source *source, const lad_table_layout *layout, char decimal_mark,
                               lad_array *array, lad_row_tally *tally);

#endif
