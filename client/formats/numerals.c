#include "client/formats/numerals.h"

#include <stdio.h>
#include <stdlib.h>

/* Checks one real number while it copies it in the plain spelling. */
typedef struct scanner {
    const char *at, *end;
    char decimal_mark;
    char *out;
} scanner;

/* `word` is in lower case, and matches either. */
static LAD_INLINE bool skip(scanner *scan, const char *word)
{
    const size_t size = strlen(word);
    if (size > (size_t)(scan->end - scan->at))
        return false;
    for (size_t i = 0; i < size; i++)
        if ((scan->at[i] | (word[i] >= 'a' && word[i] <= 'z' ? 0x20 : 0)) != word[i])
            return false;
    scan->at += size;
    return true;
}

static LAD_INLINE bool translate(scanner *scan, const char *word, char plain)
{
    if (!skip(scan, word))
        return false;
    *scan->out++ = plain;
    return true;
}

static bool copy_sign(scanner *scan)
{
    return translate(scan, "-", '-') || translate(scan, "+", '+') || translate(scan, "\u2212", '-');
}

static size_t copy_digits(scanner *scan)
{
    const char *at = scan->at;
    const size_t most = (size_t)(scan->end - at);
    size_t count = 0;
    for (char *out = scan->out; count < most && lad_is_digit(at[count]); count++)
        out[count] = at[count];
    scan->at += count;
    scan->out += count;
    return count;
}

static bool skip_thousands_mark(scanner *scan)
{
    /* A mark and three digits need four bytes. With fewer left, a no-break space only pads the number. */
    return scan->decimal_mark && scan->end - scan->at >= 4 &&
           ((scan->decimal_mark == '.' ? skip(scan, ",") : skip(scan, ".")) || skip(scan, "'") ||
            skip(scan, "\u00a0") || skip(scan, "\u202f"));
}

static bool copy_decimal(scanner *scan)
{
    const char *first = scan->at;
    const size_t whole = copy_digits(scan);
    bool grouped = false;
    while (whole >= 1 && whole <= 3 && *first != '0' && skip_thousands_mark(scan)) {
        grouped = true;
        if (copy_digits(scan) != 3)
            return false;
    }
    const bool comma = scan->decimal_mark == ',';
    const bool has_mark = comma ? translate(scan, ",", '.') : translate(scan, ".", '.');
    /* "1." is a number, but "1," is one and a separator. */
    if (copy_digits(scan) == 0 && (whole == 0 || (has_mark && comma)))
        return false;
    if (grouped || !(translate(scan, "e", 'e') || translate(scan, "d", 'e')))
        return true;
    copy_sign(scan);
    return copy_digits(scan) > 0;
}

static lad_numeral scan_real(scanner *scan, bool needs_sign, lad_number *number)
{
    char plain[LAD_MAX_NUMERAL_BYTES + 1];
    scanner local = *scan;
    local.out = plain;
    const bool has_sign = copy_sign(&local);
    const double sign = has_sign && plain[0] == '-' ? -1 : 1;
    *number = (lad_number){0};
    if (needs_sign && !has_sign)
        return LAD_NUMERAL_INVALID;
    const bool is_nan = skip(&local, "nan");
    if (is_nan || skip(&local, "infinity") || skip(&local, "inf")) {
        scan->at = local.at;
        number->re = copysign(is_nan ? NAN : INFINITY, sign);
        return LAD_NUMERAL_OK;
    }
    if (!copy_decimal(&local))
        return LAD_NUMERAL_INVALID;
    scan->at = local.at;
    *local.out = '\0';
    if (!lad_numeral_take_plain(plain, local.out, '.', number))
        number->re = strtod(plain, NULL); /* which tells an overflow from an underflow */
    return isinf(number->re) ? LAD_NUMERAL_OVERFLOW : LAD_NUMERAL_OK;
}

static bool skip_imaginary_unit(scanner *scan)
{
    return skip(scan, "j") || skip(scan, "i");
}

/* What web pages and joined files leave beside a number. It would be invisible in a message too. */
static void skip_invisible(scanner *scan)
{
    while (scan->at < scan->end && (unsigned char)*scan->at >= 0x80 &&
           (skip(scan, "\u00a0") || skip(scan, "\u200b") || skip(scan, "\ufeff")))
        continue;
}

lad_numeral lad_numeral_parse(lad_text text, char decimal_mark, lad_number *number)
{
    if (text.size == 0 || text.size > LAD_MAX_NUMERAL_BYTES)
        return LAD_NUMERAL_INVALID;
    scanner scan = {.at = text.data, .end = text.data + text.size, .decimal_mark = decimal_mark};
    skip_invisible(&scan);
    const bool truth = decimal_mark && skip(&scan, "true");
    if (truth || (decimal_mark && skip(&scan, "false"))) {
        *number = (lad_number){.re = truth, .is_integer = true, .integer = truth};
        return scan.at == scan.end ? LAD_NUMERAL_OK : LAD_NUMERAL_INVALID;
    }
    /* Brackets round a real number may mean that it is negative, so only a complex one takes them. */
    const bool bracketed = skip(&scan, "(");
    const lad_numeral first = scan_real(&scan, false, number);
    skip_invisible(&scan);
    if (first == LAD_NUMERAL_INVALID || (scan.at == scan.end && !bracketed))
        return first;

    lad_number im = *number;
    lad_numeral second = first;
    if (skip_imaginary_unit(&scan)) {
        number->re = 0;
    } else {
        second = scan_real(&scan, true, &im);
        if (!skip_imaginary_unit(&scan))
            return LAD_NUMERAL_INVALID;
    }
    if ((bracketed && !skip(&scan, ")")) || scan.at != scan.end)
        return LAD_NUMERAL_INVALID;
    *number = (lad_number){.re = number->re, .im = im.re, .is_complex = true};
    return second == LAD_NUMERAL_OK ? first : second;
}

const char *lad_numeral_complaint(lad_numeral result)
{
    return result == LAD_NUMERAL_OVERFLOW ? "is too large for f64" : "is not a number";
}

lad_numeral_text lad_numeral_format(lad_number number, int digits)
{
    lad_numeral_text out;
    if (digits == LAD_DIGITS_EXACT || number.is_integer)
        *lad_numeral_write(out.text, number) = '\0';
    else if (number.is_complex)
        snprintf(out.text, sizeof out.text, "%.*g%+.*gj", digits, number.re, digits, number.im);
    else
        snprintf(out.text, sizeof out.text, "%.*g", digits, number.re);
    return out;
}
