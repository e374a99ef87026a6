/* What a SCAN carries from one element to the next, on every device.
 *
 * A sum is cut into runs, each summed from nothing. A result is then carry + (the sum within its run), where
 * the carry is exactly the result before that run. Rounding keeps order, so such a sum never falls at a
 * positive term and ignores a zero, as one in a single run does. Runs may nest, with the carries added from
 * the innermost outwards. */
#ifndef LAD_BACKENDS_RUNNING_H
#define LAD_BACKENDS_RUNNING_H

#include "protocol/half.h"
#include "protocol/ops/reductions.h"

#include <math.h>

/* The sum of no terms. Adding it changes nothing, a zero's sign included. */
#define LAD_EMPTY_SUM (-0.0)

/* Terms near the end of the range are summed apart from the rest, scaled down. */
typedef struct lad_split_sum {
    double small, large;
} lad_split_sum;

LAD_PORTABLE bool lad_is_large_term(double term)
{
    return fabs(term) > 0x1p900;
}

LAD_PORTABLE lad_split_sum lad_split_term(double term)
{
    const bool is_large = lad_is_large_term(term);
    const lad_split_sum split = {is_large ? LAD_EMPTY_SUM : term, is_large ? term * 0x1p-64 : LAD_EMPTY_SUM};
    return split;
}

LAD_PORTABLE double lad_joined_sum(double small, double large)
{
    return large * 0x1p64 + small;
}

/* (re + im i) 2^(600 scale). The larger part stays within 2^-500 .. 2^500, unless it is 0 or not finite. */
typedef struct lad_scaled {
    double re, im;
    int64_t scale;
} lad_scaled;

LAD_PORTABLE lad_scaled lad_scaled_of(double re, double im, int64_t scale)
{
    const double size = fabs(im) > fabs(re) ? fabs(im) : fabs(re);
    lad_scaled x = {re, im, scale};
    if (size > 0x1p500 || size < 0x1p-500) {
        const double factor = size > 1 ? 0x1p-600 : 0x1p600;
        x.re *= factor;
        x.im *= factor;
        x.scale += size > 1 ? 1 : -1;
    }
    return x;
}

LAD_PORTABLE lad_scaled lad_scaled_product(lad_scaled x, lad_scaled y, bool is_complex)
{
    if (!is_complex)
        return lad_scaled_of(x.re * y.re, 0, x.scale + y.scale);
    /* The empty product must not turn an infinity's other part into NaN. */
    if (x.re == 1 && x.im == 0 && x.scale == 0)
        return y;
    return lad_scaled_of(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re, x.scale + y.scale);
}

LAD_PORTABLE double lad_unscaled(double part, int64_t scale)
{
    if (scale == 0)
        return part;
    if (scale < -2)
        return isinf(part) ? part : part * 0;
    const double factor = scale > 0 ? 0x1p600 : 0x1p-600;
    return part * factor * (scale == 1 || scale == -1 ? 1 : factor) * (scale > 2 ? factor : 1);
}

/* The scans that never round. They work on the 64 bits of an element that is widened to i64, u64 or f64. */
#define LAD_EXACT_SCANS(X) \
    X(LAD_SCAN_ADD)        \
    X(LAD_SCAN_MULTIPLY)   \
    X(LAD_SCAN_MAX_I64)    \
    X(LAD_SCAN_MIN_I64)    \
    X(LAD_SCAN_MAX_U64)    \
    X(LAD_SCAN_MIN_U64)    \
    X(LAD_SCAN_MAX_F64)    \
    X(LAD_SCAN_MIN_F64)
#define LAD_SCAN_ENUMERATOR(kind) kind,
typedef enum lad_scan_kind {
    LAD_EXACT_SCANS(LAD_SCAN_ENUMERATOR) LAD_SCAN_SUM,
    LAD_SCAN_PRODUCT
} lad_scan_kind;

static inline lad_scan_kind lad_scan_kind_of(lad_reduction reduction, lad_dtype dtype)
{
    const bool is_floating = lad_dtype_in(dtype, LAD_DTYPES_FLOATING), is_max = reduction == LAD_REDUCE_MAX;
    if (reduction == LAD_REDUCE_SUM)
        return is_floating ? LAD_SCAN_SUM : LAD_SCAN_ADD;
    if (reduction == LAD_REDUCE_PROD)
        return is_floating ? LAD_SCAN_PRODUCT : LAD_SCAN_MULTIPLY;
    if (is_floating)
        return is_max ? LAD_SCAN_MAX_F64 : LAD_SCAN_MIN_F64;
    if (dtype == LAD_U64)
        return is_max ? LAD_SCAN_MAX_U64 : LAD_SCAN_MIN_U64;
    return is_max ? LAD_SCAN_MAX_I64 : LAD_SCAN_MIN_I64;
}

LAD_PORTABLE uint64_t lad_exact_start(lad_scan_kind kind)
{
    switch (kind) {
    case LAD_SCAN_MULTIPLY:
        return 1;
    case LAD_SCAN_MAX_I64:
        return UINT64_C(1) << 63;
    case LAD_SCAN_MIN_I64:
        return INT64_MAX;
    case LAD_SCAN_MIN_U64:
        return UINT64_MAX;
    case LAD_SCAN_MAX_F64:
        return UINT64_C(0xfff) << 52;
    case LAD_SCAN_MIN_F64:
        return UINT64_C(0x7ff) << 52;
    default:
        return 0;
    }
}

LAD_PORTABLE double lad_real_extreme(bool is_max, double earlier, double later)
{
    if (isnan(later))
        return later;
    return (is_max ? later > earlier : later < earlier) ? later : earlier;
}

LAD_PORTABLE uint64_t lad_exact_step(lad_scan_kind kind, uint64_t earlier, uint64_t later)
{
    double x, y;
    memcpy(&x, &earlier, sizeof x);
    memcpy(&y, &later, sizeof y);
    switch (kind) {
    case LAD_SCAN_ADD:
        return earlier + later;
    case LAD_SCAN_MULTIPLY:
        return earlier * later;
    case LAD_SCAN_MAX_I64:
        return (int64_t)later > (int64_t)earlier ? later : earlier;
    case LAD_SCAN_MIN_I64:
        return (int64_t)later < (int64_t)earlier ? later : earlier;
    case LAD_SCAN_MAX_U64:
        return later > earlier ? later : earlier;
    case LAD_SCAN_MIN_U64:
        return later < earlier ? later : earlier;
    default:
        x = lad_real_extreme(kind == LAD_SCAN_MAX_F64, x, y);
        memcpy(&later, &x, sizeof later);
        return later;
    }
}

#endif
