#include "backends/ops/algebra/scaling.h"

#define EXTREME_NORM 0x1p400
/* The ratio of two scales must be finite. */
#define SCALE 0x1p500

lad_stack lad_in_double(lad_exec *x, lad_stack a)
{
    const lad_stack wide = lad_stack_new(x, lad_dtype_double(a.dtype), a.count, a.rows, a.cols);
    lad_stack_convert(x, wide, a);
    return wide;
}

lad_stack lad_range_scales(lad_exec *x, lad_stack norms)
{
    const lad_stack scales = LAD_APPLY(x, WHERE, lad_below(x, norms, 1 / EXTREME_NORM),
                                       lad_scalar(LAD_F64, SCALE), lad_scalar(LAD_F64, 1));
    LAD_ASSIGN(x, scales, WHERE, lad_below(x, norms, EXTREME_NORM), scales, lad_scalar(LAD_F64, 1 / SCALE));
    return scales;
}

lad_stack lad_scale_columns_into_range(lad_exec *x, lad_stack a)
{
    const lad_stack scales = lad_range_scales(x, lad_reduce_columns(x, LAD_REDUCE_NORM, a));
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
