#include "backends/ops/algebra/pairs.h"

#include "backends/ops/algebra/indexed.h"
#include "backends/ops/algebra/norms.h"

lad_stack lad_positions(lad_exec *x, int64_t length)
{
    const lad_stack positions = lad_stack_new(x, LAD_I32, 1, length, 1);
    const lad_sequence_args args = {.out = positions.data, .count = positions.rows, .integer_step = 1};
    if (args.count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_SEQUENCE, .dtype = LAD_I32, .sequence = &args});
    return positions;
}

static lad_view by_columns(lad_stack a)
{
    return (lad_view){a.dtype,
                      3,
                      {a.count, a.cols, a.rows},
                      {.data = a.data, .stride = {a.stride, a.col_step, a.row_step}}};
}

lad_stack lad_columns_at(lad_exec *x, lad_stack a, lad_stack indices)
{
    const lad_stack picked = lad_stack_new(x, a.dtype, a.count, a.rows, indices.cols);
    const lad_view at = by_columns(indices);
    if (!lad_is_empty(picked))
        lad_view_gather(x, by_columns(picked),
                        &(lad_picked){by_columns(a), .axis = 1, .count = 1, .indices = &at, .along = true});
    return picked;
}

lad_stack lad_scaled_columns(lad_exec *x, lad_stack v, lad_stack values)
{
    return LAD_APPLY(x, MULTIPLY, v, lad_transposed(lad_stack_cast(x, values, v.dtype)));
}

void lad_zero_failed(lad_exec *x, lad_stack integers, lad_stack info)
{
    LAD_ASSIGN(x, integers, WHERE, lad_stack_cast(x, info, LAD_BOOL), lad_zero(integers.dtype), integers);
}

lad_stack lad_is_significant(lad_exec *x, lad_stack moduli, int64_t longer_side, const lad_options *options)
{
    const double share = lad_option_given(options, LAD_OPT_RANK_RCOND)
                             ? options->rcond
                             : (double)longer_side * lad_epsilon(moduli.dtype);
    const lad_stack sizes = lad_stack_cast(x, moduli, LAD_F64),
                    bound = lad_reduce_matrices(x, LAD_REDUCE_MAX, sizes);
    LAD_ASSIGN(x, bound, MULTIPLY, bound, lad_scalar(LAD_F64, share));
    LAD_ASSIGN(x, bound, ADD, bound, lad_scalar(LAD_F64, options->cutoff));
    return LAD_APPLY(x, LESS, bound, sizes);
}

void lad_count_kept(lad_exec *x, lad_stack count, lad_stack kept, lad_stack info)
{
    lad_stack_convert(x, count, lad_reduce_matrices(x, LAD_REDUCE_SUM, lad_stack_cast(x, kept, LAD_F64)));
    lad_zero_failed(x, count, info);
}

static lad_stack product_of_norms(lad_exec *x, lad_stack a, lad_stack b)
{
    return LAD_APPLY(x, MULTIPLY, lad_one_norm(x, a), lad_one_norm(x, b));
}

lad_stack lad_pencil_residual(lad_exec *x, lad_stack a, lad_stack u, const lad_stack *b, lad_stack v)
{
    const lad_stack scale =
        LAD_APPLY(x, ADD, product_of_norms(x, a, u), b ? product_of_norms(x, *b, v) : lad_one_norm(x, v));
    const lad_stack error = b ? lad_times(x, lad_stack_cast(x, *b, v.dtype), v) : v;
    lad_subtract_product(x, error, lad_stack_cast(x, a, u.dtype), u);
    return lad_in_roundings(x, lad_relative(x, lad_one_norm(x, error), scale), a.rows, a.dtype);
}
