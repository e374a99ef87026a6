/* The functions of elementary.h in one real type. The most used are written here without a table or a branch,
 * so that they vectorise on any processor. exp and the logarithms are within 2 ulp, and tanh within 3. */
#if PARTS == 1

#define IS_SINGLE (sizeof(T) == 4)
#define FRACTION_BITS (IS_SINGLE ? FLT_MANT_DIG - 1 : DBL_MANT_DIG - 1)
#define BIAS (IS_SINGLE ? FLT_MAX_EXP - 1 : DBL_MAX_EXP - 1)
/* The last place of this number is 1. */
#define WHOLE (T)(IS_SINGLE ? 0x1p23 : 0x1p52)
/* The first part of log(2) is so short that its product with any exponent is exact. */
#define LN2_HIGH (T)(IS_SINGLE ? 0x1.62e4p-1 : 0x1.62e42fefa38p-1)
#define LN2_LOW (T)(IS_SINGLE ? 0x1.7f7d1cf79abcap-20 : 0x1.ef35793c7673p-45)

typedef __typeof__(_Generic((T)0, float : (uint32_t)0, double : (uint64_t)0)) TYPED(word);
typedef union {
    T number;
    TYPED(word) bits;
} TYPED(pun);
#define BITS_OF(x) ((TYPED(pun)){.number = (x)}.bits)
#define NUMBER_OF(word) ((TYPED(pun)){.bits = (word)}.number)

/* Chooses by a mask. Given a branch, the compiler would move a call into it and drop the call's guard. */
FORMULA T TYPED(either)(bool first, T x, T y)
{
    const TYPED(word) mask = -(TYPED(word))first;
    return NUMBER_OF((BITS_OF(x) & mask) | (BITS_OF(y) & ~mask));
}

/* With at least two coefficients, the constant one first. The even and odd powers do not wait for each other.
 */
FORMULA T TYPED(polynomial)(T x, int count, const double *coefficients)
{
    T first = (T)coefficients[count - 1], second = (T)coefficients[count - 2];
#pragma GCC unroll 32
    for (int k = count - 3; k >= 0; k--) {
        const T next = first * (x * x) + (T)coefficients[k];
        first = second;
        second = next;
    }
    return first * x + second;
}

/* Gives exp(r) - 1, where x = r + n log(2) with the least r. The low bits of `exponent` are n + bias. */
FORMULA T TYPED(reduced_expm1)(T x, int bias, TYPED(word) * exponent)
{
    static const double taylor[] = {1.0 / 2,       1.0 / 6,        1.0 / 24,        1.0 / 120,
                                    1.0 / 720,     1.0 / 5040,     1.0 / 40320,     1.0 / 362880,
                                    1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    const T offset = WHOLE + (T)bias, shifted = x * (T)M_LOG2E + offset, n = shifted - offset;
    const T r = x - n * LN2_HIGH - n * LN2_LOW;
    *exponent = BITS_OF(shifted);
    return r + r * r * TYPED(polynomial)(r, IS_SINGLE ? 6 : LAD_COUNT_OF(taylor), taylor);
}

/* 2^n may be out of range, so it comes as two factors. A result of 0 does not underflow, which can be slow.
 */
FORMULA T TYPED(exp)(T x)
{
    const T most = IS_SINGLE ? 89 : 710;
    const bool is_zero = x < (IS_SINGLE ? -104 : -746);
    TYPED(word) exponent;
    const T excess = TYPED(reduced_expm1)(TYPED(either)(is_zero, 0, TYPED(either)(x > most, most, x)),
                                          2 * BIAS, &exponent);
    const T first = TYPED(either)(is_zero, 0, NUMBER_OF(exponent >> 1 << FRACTION_BITS));
    return (1 + excess) * first * NUMBER_OF((exponent + 1) >> 1 << FRACTION_BITS);
}

FORMULA T TYPED(tanh)(T x)
{
    const T size = MATH(fabs)(x);
    TYPED(word) exponent;
    const T excess = TYPED(reduced_expm1)(2 * TYPED(either)(size > 20, 20, size), BIAS, &exponent);
    const T power = NUMBER_OF(exponent << FRACTION_BITS), less_one = power * excess + (power - 1);
    return MATH(copysign)(less_one / (less_one + 2), x);
}

/* For a positive, finite x: gives f, where x = 2^n (1 + f) and 1 + f is within a factor of sqrt(2) of 1. */
FORMULA T TYPED(split_exponent)(T x, T *n)
{
    const bool is_subnormal = x < (IS_SINGLE ? FLT_MIN : DBL_MIN);
    const TYPED(word) least = BITS_OF((T)M_SQRT1_2), fraction = ((TYPED(word))1 << FRACTION_BITS) - 1;
    const TYPED(word) moved = BITS_OF(x * TYPED(either)(is_subnormal, WHOLE, 1)) + (BITS_OF((T)1) - least);
    *n = NUMBER_OF(moved >> FRACTION_BITS | BITS_OF(WHOLE)) -
         TYPED(either)(is_subnormal, WHOLE + BIAS + FRACTION_BITS, WHOLE + BIAS);
    return NUMBER_OF((moved & fraction) + least) - 1;
}

/* f - log(1 + f). That logarithm is 2 atanh(s) for s = f / (2 + f), and 2 s = f - s f. */
FORMULA T TYPED(log_shortfall)(T f)
{
    static const double taylor[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                    2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    const T s = f / (2 + f);
    return s * (f - s * s * TYPED(polynomial)(s * s, IS_SINGLE ? 4 : LAD_COUNT_OF(taylor), taylor));
}

/* Any logarithm of x, from what it would be if x were positive and finite. */
FORMULA T TYPED(log_or_limit)(T x, T logarithm)
{
    return TYPED(either)(x > 0, TYPED(either)(x < INFINITY, logarithm, x),
                         TYPED(either)(x == 0, -INFINITY, NAN));
}

FORMULA T TYPED(log)(T x)
{
    T n;
    const T f = TYPED(split_exponent)(x, &n);
    return TYPED(log_or_limit)(x, n * LN2_HIGH + (f - (TYPED(log_shortfall)(f) - n * LN2_LOW)));
}

/* Exact at the powers of ten, which the library's vector forms are not. log10(2) is split as log(2) is. */
FORMULA T TYPED(decimal_log)(T x)
{
    const T high = (T)(IS_SINGLE ? 0x1.344p-2 : 0x1.34413509f6p-2),
            low = (T)(IS_SINGLE ? 0x1.3509f79fef312p-18 : 0x1.9fef311f12b36p-42);
    T n;
    const T f = TYPED(split_exponent)(x, &n);
    return TYPED(log_or_limit)(x, n * high +
                                      (f * (T)M_LOG10E - (TYPED(log_shortfall)(f) * (T)M_LOG10E - n * low)));
}

/* The powers that are a few products. */
FORMULA bool TYPED(is_short_power)(T y)
{
    return (y == 2) | (y == 3) | (y == 4) | (y == -1);
}

FORMULA T TYPED(short_power)(T x, T y)
{
    return y == -1 ? 1 / x : x * x * (y == 2 ? 1 : y == 3 ? x : x * x);
}

/* 0 only where positive_power is enough. */
FORMULA TYPED(word) TYPED(is_special_power)(T x, T y)
{
    const T broken = TYPED(either)(MATH(fabs)(y) > 4, y - y + 1, MATH(fabs)(y - MATH(rint)(y)));
    return BITS_OF(TYPED(either)(TYPED(either)(broken > 0, x, 0) > 0, 0, 1));
}

/* The library's vector form is ten times slower for any other x. For floats, two calls on doubles are faster
 * than powf. */
FORMULA T TYPED(positive_power)(T x, T y)
{
    return (T)(IS_SINGLE ? exp2(y * log2((double)x)) : pow((double)x, (double)y));
}

FORMULA T TYPED(positive_base)(T x)
{
    return TYPED(either)(x == 0, 1, MATH(fabs)(x));
}

/* `raised` is the positive power of x's positive base. */
FORMULA T TYPED(power_from)(T x, T y, T raised)
{
    const T of_zero = TYPED(either)(y > 0, 0, TYPED(either)(y < 0, INFINITY, y));
    const T size = TYPED(either)((MATH(fabs)(x) == 1) | (y == 0), 1, TYPED(either)(x == 0, of_zero, raised));
    const T whole_power = MATH(trunc)(y / 2) * 2 == y ? size : MATH(copysign)(size, x);
    const T broken_power = ((x < 0) & (x > -INFINITY)) ? NAN : size;
    const T long_power = MATH(trunc)(y) == y ? whole_power : broken_power;
    return TYPED(either)(TYPED(is_short_power)(y), TYPED(short_power)(x, y), long_power);
}

/* Neighbours have neighbouring bits. */
FORMULA T TYPED(nextafter)(T x, T y)
{
    const T up = NUMBER_OF(BITS_OF(x) + 1), down = NUMBER_OF(BITS_OF(x) - 1);
    const T rising = TYPED(either)(x > 0, up, down), falling = TYPED(either)(x > 0, down, up);
    const T step =
        TYPED(either)(x == 0, MATH(copysign)(NUMBER_OF(1), y), TYPED(either)(x < y, rising, falling));
    return TYPED(either)(x == y, y, TYPED(either)(isunordered(x, y), x + y, step));
}

/* In double, as the terms partly cancel. */
FORMULA T TYPED(lgamma)(T x)
{
    return (T)log_gamma(x, IS_SINGLE);
}

#define log10(x) TYPED(decimal_log)((T)(x))
#include "backends/formulas/real.inc"
#undef log10

#endif
