/* Numbers as text. Both directions need the "C" numeric locale. */
#ifndef LAD_FORMATS_NUMERALS_H
#define LAD_FORMATS_NUMERALS_H

#include "client/formats/plain_numeral.h"

#include <math.h>

typedef enum lad_numeral { LAD_NUMERAL_OK, LAD_NUMERAL_INVALID, LAD_NUMERAL_OVERFLOW } lad_numeral;

/* Reads all of `text`: 12, +1.5, 1.5D+02, inf, nan, 1+2j, 3i or (1+2j). With decimal_mark '.' or ',', the
 * other one, an apostrophe or a no-break space may stand between thousands, and true and false are 1
 * and 0, as in a table; with 0 the mark is '.' and none of that holds. */
lad_numeral lad_numeral_parse(lad_text text, char decimal_mark, lad_number *number);
/* The end of a sentence about text that was not LAD_NUMERAL_OK. */
const char *lad_numeral_complaint(lad_numeral result);

/* Writes an integer, or the real part with the fewest digits that give back the same f64. Gives the end. */
static LAD_INLINE char *lad_numeral_write_real(char *out, lad_number number)
{
    const uint64_t negative = number.is_integer ? number.re < 0 : signbit(number.re) != 0;
    *out = '-';
    return number.is_integer
               ? lad_decimal_write_whole(out + negative, (number.integer ^ -negative) + negative)
               : lad_decimal_write(out + negative, fabs(number.re));
}

/* The same, and a complex number as "1+2j". */
static LAD_INLINE char *lad_numeral_write(char *out, lad_number number)
{
    out = lad_numeral_write_real(out, number);
    if (!number.is_complex)
        return out;
    *out++ = signbit(number.im) ? '-' : '+';
    out = lad_decimal_write(out, fabs(number.im));
    *out++ = 'j';
    return out;
}

typedef struct lad_numeral_text {
    char text[64];
} lad_numeral_text;

#define LAD_DIGITS_EXACT 0
/* As lad_numeral_write, or rounded to at most 17 digits. */
lad_numeral_text lad_numeral_format(lad_number number, int digits);

#endif
