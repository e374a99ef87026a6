#include "backends/ops/algebra/scaling.h"

#include <math.h>

/* Scaling down is slight, since it can flush the small entries beside the large ones. */
#define EXTREME_NORM 0x1p900
#define SCALE_UP 0x1p256
#define SCALE_DOWN 0x1p-64

lad_stack lad_in_double(lad_exec *x, lad_stack a)
{
    const lad_stack wide = lad_stack_new(x, lad_dtype_double(a.dtype), a.count, a.rows, a.cols);
    lad_stack_convert(x, wide, a);
    return wide;
}

lad_stack lad_widened(lad_exec *x, lad_stack a)
{
    if (a.dtype == lad_dtype_double(a.dtype))
        return a;
    const bool flips = !lad_is_column_major(a), conjugate = a.conjugate;
    a.conjugate = false;
    lad_stack wide = lad_in_double(x, flips ? lad_transposed(a) : a);
    wide.conjugate = conjugate;
    return flips ? lad_transposed(wide) : wide;
}

lad_stack lad_row_norms(lad_exec *x, lad_stack a)
{
    return lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, lad_transposed(a)));
}

lad_stack lad_weighted_norms(lad_exec *x, lad_stack a, lad_stack weights)
{
    return lad_reduce_columns(x, LAD_REDUCE_NORM,
                              LAD_APPLY(x, MULTIPLY, a, lad_stack_cast(x, weights, a.dtype)));
}

lad_stack lad_range_scales(lad_exec *x, lad_stack norms)
{
    const lad_stack scales = LAD_APPLY(x, WHERE, lad_below(x, norms, 1 / EXTREME_NORM),
                                       lad_scalar(LAD_F64, SCALE_UP), lad_scalar(LAD_F64, 1));
    LAD_ASSIGN(x, scales, WHERE, lad_below(x, norms, EXTREME_NORM), scales, lad_scalar(LAD_F64, SCALE_DOWN));
    return scales;
}

lad_stack lad_scale_columns_into_range(lad_exec *x, lad_stack a)
{
    const lad_stack scales = lad_range_scales(x, lad_reduce_columns(x, LAD_REDUCE_NORM, a));
    lad_multiply_by(x, a, scales);
    return scales;
}

/* 256^k = (2^k)^8, and 2^k is exact once it is rounded to single precision, whatever pow's last digits are.
 */
lad_stack lad_equilibrate_rows(lad_exec *x, lad_stack a)
{
    const double most = lad_dtype_real(a.dtype) == LAD_F32 ? 15 : 125;
    const lad_stack k = lad_in_double(x, lad_row_norms(x, a));
    LAD_ASSIGN(x, k, LOG, k);
    lad_multiply_by(x, k, lad_scalar(LAD_F64, -1 / log(256)));
    LAD_ASSIGN(x, k, MAXIMUM, LAD_APPLY(x, MINIMUM, k, lad_scalar(LAD_F64, most)),
               lad_scalar(LAD_F64, -most));
    lad_stack_convert(x, k, lad_stack_cast(x, k, LAD_I32));
    const lad_stack scales =
        lad_in_double(x, lad_stack_cast(x, LAD_APPLY(x, POWER, lad_scalar(LAD_F64, 2), k), LAD_F32));
    for (int squaring = 0; squaring < 3; squaring++)
        lad_multiply_by(x, scales, scales);
    lad_multiply_by(x, a, scales);
    return scales;
}

static void apply(lad_exec *x, lad_function function, lad_stack a, lad_stack numbers)
{
    const size_t mark = x->used;
    lad_stack_map(x, function, a, LAD_STACKS(a, lad_stack_cast(x, numbers, a.dtype)));
    x->used = mark;
}

void lad_multiply_by(lad_exec *x, lad_stack a, lad_stack factors)
{
    apply(x, LAD_FN_MULTIPLY, a, factors);
}

void lad_divide_by(lad_exec *x, lad_stack a, lad_stack divisors)
{
    apply(x, LAD_FN_DIVIDE, a, divisors);
}

void lad_normalize_columns(lad_exec *x, lad_stack a)
{
    const size_t mark = x->used;
    lad_divide_by(x, a, lad_reduce_columns(x, LAD_REDUCE_NORM, a));
    x->used = mark;
}
