#include "backends/selftest/operand.h"

#include "protocol/half.h"

#include <inttypes.h>
#include <stdio.h>

long double lad_trial_real(lad_dtype dtype, const void *element)
{
    if (lad_dtype_real(dtype) == LAD_F64)
        return *(const double *)element;
    if (lad_dtype_real(dtype) == LAD_F32)
        return *(const float *)element;
    uint64_t bits = 0;
    memcpy(&bits, element, lad_dtype_bytes(dtype));
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF))
        return (dtype == LAD_F16 ? lad_f16_to_float : lad_bf16_to_float)((uint16_t)bits);
    const uint64_t sign =
        lad_dtype_in(dtype, LAD_DTYPES_SIGNED) ? UINT64_C(1) << (8 * lad_dtype_bytes(dtype) - 1) : 0;
    return dtype == LAD_BOOL ? bits != 0 : (long double)(bits & ~sign) - (long double)(bits & sign);
}

static uint64_t saturated_bits(lad_dtype dtype, long double value)
{
    const uint64_t most =
        UINT64_MAX >> (64 - 8 * lad_dtype_bytes(dtype) + lad_dtype_in(dtype, LAD_DTYPES_SIGNED));
    if (value > 0)
        return value >= most ? most : (uint64_t)value;
    if (isnan(value) || !lad_dtype_in(dtype, LAD_DTYPES_SIGNED))
        return 0;
    return -value > most ? ~most : -(uint64_t)-value;
}

void lad_encode(lad_dtype dtype, void *element, long double real, double imaginary)
{
    const bool is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    if (lad_dtype_real(dtype) == LAD_F64) {
        ((double *)element)[is_complex] = imaginary;
        ((double *)element)[0] = (double)real;
    } else if (lad_dtype_real(dtype) == LAD_F32) {
        ((float *)element)[is_complex] = (float)imaginary;
        ((float *)element)[0] = (float)real;
    } else {
        const uint64_t bits = dtype == LAD_F16    ? lad_f16_from_double((double)real)
                              : dtype == LAD_BF16 ? lad_bf16_from_double((double)real)
                              : dtype == LAD_BOOL ? real != 0 || imaginary != 0
                                                  : saturated_bits(dtype, real);
        memcpy(element, &bits, lad_dtype_bytes(dtype));
    }
}

lad_number lad_given(const lad_test_operand *x, int64_t at)
{
    return lad_decode(x->dtype, lad_bytes_at(x, x->given, at));
}

lad_number lad_got(const lad_test_operand *x, int64_t at)
{
    return lad_decode(x->dtype, lad_bytes_at(x, x->got, at));
}

void lad_give(lad_test_operand *x, int64_t at, lad_number value)
{
    lad_encode(x->dtype, lad_bytes_at(x, x->given, at), creal(value), cimag(value));
    lad_expect_bytes(x, at, lad_bytes_at(x, x->given, at));
}

void lad_give_bytes(lad_test_operand *x, int64_t at, const void *element)
{
    memcpy(lad_bytes_at(x, x->given, at), element, lad_dtype_bytes(x->dtype));
    lad_expect_bytes(x, at, element);
}

void lad_expect(lad_test_operand *x, int64_t at, lad_number value, double tolerance)
{
    lad_encode(x->dtype, lad_bytes_at(x, x->expected, at), creal(value), cimag(value));
    x->tolerance[at] = tolerance;
}

void lad_expect_bytes(lad_test_operand *x, int64_t at, const void *element)
{
    memcpy(lad_bytes_at(x, x->expected, at), element, lad_dtype_bytes(x->dtype));
    x->tolerance[at] = LAD_SAME_BYTES;
}

void lad_expect_any(lad_test_operand *x)
{
    for (lad_test_place p = lad_places(x); lad_next_place(&p);)
        x->tolerance[p.at] = LAD_ANY_VALUE;
}

static bool is_same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool is_as_expected(const lad_test_operand *x, int64_t at)
{
    const char *got_bytes = lad_bytes_at(x, x->got, at), *expected_bytes = lad_bytes_at(x, x->expected, at);
    const double tolerance = x->tolerance[at];
    if (tolerance == LAD_ANY_VALUE || memcmp(got_bytes, expected_bytes, lad_dtype_bytes(x->dtype)) == 0)
        return true;
    if (tolerance == LAD_SAME_BYTES || !lad_is_floating(x->dtype))
        return false;
    const lad_number got = lad_got(x, at), expected = lad_decode(x->dtype, expected_bytes);
    if (tolerance != LAD_SAME_VALUE && lad_is_finite(expected))
        return cabs(got - expected) <= tolerance;
    if (tolerance != LAD_SAME_VALUE && lad_dtype_in(x->dtype, LAD_DTYPES_COMPLEX))
        return !lad_is_finite(got);
    return is_same(creal(got), creal(expected)) && is_same(cimag(got), cimag(expected));
}

typedef struct element_text {
    char text[64];
} element_text;

static element_text format_element(lad_dtype dtype, const char *bytes)
{
    element_text out;
    snprintf(out.text, sizeof out.text, lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? "%.*Lg%+.17gi" : "%.*Lg",
             lad_is_floating(dtype) ? 17 : 20, lad_trial_real(dtype, bytes), cimag(lad_decode(dtype, bytes)));
    return out;
}

lad_status lad_operand_compare(const lad_test_operand *x, lad_error *err)
{
    for (int64_t at = -x->guard; at < x->length + x->guard; at++) {
        if (is_as_expected(x, at))
            continue;
        if (at < 0 || at >= x->length)
            return LAD_FAIL(err, LAD_INTERNAL, "wrote outside %s, at offset %" PRId64, x->name, at);
        return LAD_FAIL(err, LAD_INTERNAL, "%s[%" PRId64 "] is %s, not %s", x->name, at,
                        format_element(x->dtype, lad_bytes_at(x, x->got, at)).text,
                        format_element(x->dtype, lad_bytes_at(x, x->expected, at)).text);
    }
    return LAD_OK;
}
