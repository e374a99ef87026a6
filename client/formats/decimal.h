/* Correctly rounded conversions between f64 and decimal digits, by C++17's <charconv>. Signs are the
 * caller's. */
#ifndef LAD_FORMATS_DECIMAL_H
#define LAD_FORMATS_DECIMAL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Reads the like of 1.5e-3 from `at`, and gives its end. NULL if there is none, or if it is out of f64's
 * range, which for some libraries leaves out the subnormal numbers. */
const char *lad_decimal_read(const char *at, const char *end, double *value);

/* These write at most LAD_DECIMAL_BYTES, with no NUL, and give the end. */
#define LAD_DECIMAL_BYTES 23
char *lad_decimal_write_whole(char *out, uint64_t value);
/* The fewest digits that read back as `magnitude`, with an exponent below 1e-4 and from 1e16. */
char *lad_decimal_write(char *out, double magnitude);

#ifdef __cplusplus
}
#endif

#endif
