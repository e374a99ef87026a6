/* Numbers as text. Both directions need the "C" numeric locale. */
#ifndef LAD_FORMATS_NUMERALS_H
#define LAD_FORMATS_NUMERALS_H

#include "protocol/number.h"
#include "protocol/text.h"

typedef enum lad_numeral { LAD_NUMERAL_OK, LAD_NUMERAL_INVALID, LAD_NUMERAL_OVERFLOW } lad_numeral;

/* Reads all of `text`: 12, +1.5, 1.5D+02, inf, nan, 1+2j, 3i or (1+2j). With decimal_mark '.' or ',', the
 * other one, an apostrophe or a no-break space may stand between thousands, and true and false are 1
 * and 0, as in a table; with 0 the mark is '.' and none of that holds. */
lad_numeral lad_numeral_parse(lad_text text, char decimal_mark, lad_number *number);
/* The end of a sentence about text that was not LAD_NUMERAL_OK. */
const char *lad_numeral_complaint(lad_numeral result);

typedef struct lad_numeral_text {
    char text[64];
} lad_numeral_text;

#define LAD_DIGITS_EXACT 0
/* With LAD_DIGITS_EXACT, as few digits (from 15) as give back the same f64. Complex is "1+2j". */
lad_numeral_text lad_numeral_format(lad_number number, int digits);

#endif
