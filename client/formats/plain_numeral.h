/* The value of a real number in its plain spelling, such as 12, +1.5 or -2,5e-3. Most files hold nothing
 * else, so their readers take it where it stands. lad_numeral_parse first brings any other spelling to this
 * one. */
#ifndef LAD_FORMATS_PLAIN_NUMERAL_H
#define LAD_FORMATS_PLAIN_NUMERAL_H

#include "client/formats/decimal.h"
#include "protocol/least.h"
#include "protocol/number.h"
#include "protocol/text.h"

/* The exact decimal expansion of any f64 is shorter. */
#define LAD_MAX_NUMERAL_BYTES 1100

static inline bool lad_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Counts the digits at `at`, up to 8, and gives their value. It takes 8 bytes as one word, since a loop's end
 * would be mispredicted for every other number. */
static LAD_INLINE int lad_leading_digits(const char *at, uint64_t *value)
{
    uint64_t word;
    memcpy(&word, at, 8);
    word ^= 0x3030303030303030;
    const uint64_t others = (word | (word + 0x0606060606060606)) & 0xf0f0f0f0f0f0f0f0;
    const int count = others ? __builtin_ctzll(others) / 8 : 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *value = (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

/* Moves past a run of digits. False if their value does not fit. */
static LAD_INLINE bool lad_take_digits(const char **at, const char *end, uint64_t *value)
{
    *value = 0;
    if (end - *at >= 8) {
        const int count = lad_leading_digits(*at, value);
        *at += count;
        if (count < 8)
            return true;
    }
    bool overflows = false;
    for (; lad_is_digit(**at); ++*at) {
        overflows |= __builtin_mul_overflow(*value, 10, value);
        overflows |= __builtin_add_overflow(*value, **at - '0', value);
    }
    return !overflows;
}

/* The library knows only points, so it gets a copy. NULL too if the number is longer than that. */
static inline const char *lad_read_with_comma(const char *at, const char *comma, const char *end,
                                              double *value)
{
    char copy[32];
    const size_t size = lad_least_size(sizeof copy, (size_t)(end - at));
    if ((size_t)(comma - at) >= size || !lad_is_digit(comma[1]))
        return NULL;
    memcpy(copy, at, size);
    copy[comma - at] = '.';
    const char *stop = lad_decimal_read(copy, copy + size, value);
    return stop && stop < copy + sizeof copy ? at + (stop - copy) : NULL;
}

/* Reads the number that has the digits of `whole` from `at` up to its decimal mark. */
static LAD_INLINE const char *lad_take_fraction(const char *at, const char *mark, const char *end,
                                                uint64_t whole, double *value)
{
    /* Up to 15 digits and their power of ten are exact in f64, so one division rounds correctly. */
    static const int32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    uint64_t fraction;
    const int places = mark - at <= 8 && end - mark > 8 ? lad_leading_digits(mark + 1, &fraction) : 0;
    if (places > 0 && places < 8 && (mark[1 + places] | 0x20) != 'e') {
        *value = (double)((int64_t)whole * powers[places] + (int64_t)fraction) / powers[places];
        return mark + 1 + places;
    }
    return *mark == ',' ? lad_read_with_comma(at, mark, end, value) : lad_decimal_read(at, end, value);
}

/* Reads a number from `at`, in a text whose NUL is at `end`, and gives where it stops; the caller must see
 * that nothing is joined to it. `mark` is '.', ',', or 0 if a fraction cannot follow. NULL leaves the verdict
 * to lad_numeral_parse. */
static LAD_INLINE const char *lad_numeral_take_plain(const char *at, const char *end, char mark,
                                                     lad_number *number)
{
    const uint64_t negative = *at == '-';
    const char *digits = at + (negative | (*at == '+')), *stop = digits;
    uint64_t whole;
    const bool fits = lad_take_digits(&stop, end, &whole) && (whole <= (uint64_t)1 << 63 || !negative);
    const bool has_mark = mark && *stop == mark, is_integer = fits && !has_mark && (*stop | 0x20) != 'e';
    if (stop == digits && !has_mark)
        return NULL;
    union {
        double value;
        uint64_t bits;
    } re = {(double)whole};
    if (!is_integer) {
        double read;
        stop = has_mark       ? lad_take_fraction(digits, stop, end, whole, &read)
               : *stop != '.' ? lad_decimal_read(digits, end, &read)
                              : NULL;
        if (!stop)
            return NULL;
        re.value = read;
    }
    re.bits |= negative << 63;
    *number =
        (lad_number){.re = re.value, .is_integer = is_integer, .integer = (whole ^ -negative) + negative};
    return stop - at <= LAD_MAX_NUMERAL_BYTES ? stop : NULL;
}

#endif
