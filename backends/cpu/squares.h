/* A transposing copy, in squares whose rows are vectors. */
#ifndef LAD_BACKENDS_CPU_SQUARES_H
#define LAD_BACKENDS_CPU_SQUARES_H

#include <stdint.h>

#define LAD_CPU_SQUARE_BYTES 16

/* Makes a column of each of `lines` packed lines of `count` elements. An element has fewer `bytes` than a
 * square's row, and neither extent is less than a square's. The steps are in bytes. Unless `ahead` is 0, what
 * lies that far beyond each line is fetched meanwhile. */
void lad_cpu_transpose_lines(int64_t bytes, int64_t lines, int64_t count, char *to, int64_t to_step,
                             const char *from, int64_t from_line, int64_t ahead);

#endif
