#include "backends/ops/algebra/stack.h"

#include "backends/ops/algebra/evaluate.h"
#include "backends/ops/algebra/steps.h"
#include "protocol/number.h"

lad_matrices lad_matrices_of(lad_stack a)
{
    const int64_t ld = a.cols > 1 ? a.col_step : a.rows;
    return (lad_matrices){a.data, ld, a.count > 1 ? a.stride : ld * a.cols};
}

lad_stack lad_scalar(lad_dtype dtype, double value)
{
    lad_stack scalar = lad_zero(dtype);
    lad_number_store((lad_number){.re = value}, dtype, scalar.constant, NULL);
    return scalar;
}

void lad_stack_call(lad_exec *x, lad_primitive primitive, lad_stack a, lad_matrix_args *args)
{
    args->count = a.count;
    args->m = a.rows;
    args->n = a.cols;
    args->a = lad_matrices_of(a);
    lad_call_in_steps(x, primitive, a.dtype, args);
}

lad_stack lad_stack_new(lad_exec *x, lad_dtype dtype, int64_t count, int64_t rows, int64_t cols)
{
    int64_t each, total;
    if (__builtin_mul_overflow(rows, cols, &each) || __builtin_mul_overflow(count, each, &total))
        total = INT64_MAX;
    void *data = lad_exec_take(x, total, lad_dtype_bytes(dtype));
    /* After a failure the op still runs to its end, on sizes whose products must not overflow. */
    return x->status == LAD_OK ? lad_stack_packed(data, dtype, count, rows, cols)
                               : lad_stack_packed(data, dtype, 0, 0, 0);
}

lad_stack lad_stack_like(lad_exec *x, lad_stack a)
{
    return lad_stack_new(x, a.dtype, a.count, a.rows, a.cols);
}

lad_stack lad_stack_clone(lad_exec *x, lad_stack a)
{
    const lad_stack clone = lad_stack_like(x, a);
    lad_stack_copy(x, clone, a);
    return clone;
}

lad_stack lad_workplace(lad_exec *x, lad_stack home)
{
    if (lad_is_column_major(home) || home.rows == home.cols)
        return lad_stack_packed(home.data, home.dtype, home.count, home.rows, home.cols);
    return lad_stack_like(x, home);
}

static void describe(lad_strided *strided, const lad_stack *a)
{
    strided->data = a->data;
    if (!a->data) {
        memcpy(strided->constant, a->constant, sizeof strided->constant);
        return;
    }
    strided->stride[0] = a->count > 1 ? a->stride : 0;
    strided->stride[1] = a->cols > 1 ? a->col_step : 0;
    strided->stride[2] = a->rows > 1 ? a->row_step : 0;
}

/* Maps what the stacks hold, whatever their conjugate flags say. */
static void map_held(lad_exec *x, lad_function function, const lad_stack *out, int input_count,
                     const lad_stack *in)
{
    lad_map_args args = {.function = function,
                         .out_dtype = out->dtype,
                         .input_count = input_count,
                         .rank = 3,
                         .shape = {out->count, out->cols, out->rows}};
    describe(&args.out, out);
    for (int i = 0; i < input_count; i++)
        describe(&args.in[i], &in[i]);
    lad_map_submit(x, in[input_count - 1].dtype, &args);
}

void lad_stack_copy(lad_exec *x, lad_stack to, lad_stack from)
{
    if (lad_is_empty(to))
        return;
    if (to.data == from.data && to.rows > 1 && to.cols > 1 && to.row_step != from.row_step) {
        const lad_matrix_args args = {
            .count = to.count, .m = to.rows, .n = to.rows, .a = {to.data, to.rows, to.stride}};
        lad_exec_call(x, (lad_call){.primitive = LAD_TRANSPOSE, .dtype = to.dtype, .matrix = &args});
        from = lad_transposed(from);
    }
    if (to.conjugate != from.conjugate)
        map_held(x, LAD_FN_CONJ, &to, 1, &from);
    else if (to.data != from.data)
        map_held(x, LAD_FN_COPY, &to, 1, &from);
}

void lad_stack_convert(lad_exec *x, lad_stack to, lad_stack from)
{
    if (to.dtype == from.dtype)
        lad_stack_copy(x, to, from);
    else
        LAD_ASSIGN(x, to, CAST, from);
}

lad_stack lad_reversal(lad_exec *x, lad_dtype dtype, int64_t order)
{
    const lad_stack reversal = lad_stack_new(x, dtype, 1, order, order);
    lad_stack ones = lad_block(reversal, order - 1, 0, reversal.rows, 1);
    ones.row_step = order - 1;
    lad_stack_copy(x, reversal, lad_zero(dtype));
    lad_stack_copy(x, ones, lad_scalar(dtype, 1));
    return reversal;
}

void lad_set_identity(lad_exec *x, lad_stack a)
{
    lad_stack_copy(x, a, lad_zero(a.dtype));
    lad_stack_copy(x, lad_diagonal(a), lad_scalar(a.dtype, 1));
}

void lad_stack_map(lad_exec *x, lad_function function, lad_stack out, int input_count, const lad_stack *in)
{
    const size_t mark = x->used;
    lad_stack held[3];
    for (int i = 0; i < input_count; i++)
        held[i] = in[i].conjugate ? lad_stack_clone(x, in[i]) : in[i];
    map_held(x, function, &out, input_count, held);
    x->used = mark;
}

lad_stack lad_stack_mapped(lad_exec *x, lad_function function, int input_count, const lad_stack *in)
{
    lad_stack shape = lad_zero(in[input_count - 1].dtype);
    for (int i = 0; i < input_count; i++) {
        shape.count = lad_joint_extent(shape.count, in[i].count);
        shape.rows = lad_joint_extent(shape.rows, in[i].rows);
        shape.cols = lad_joint_extent(shape.cols, in[i].cols);
    }
    shape.dtype = lad_dtype_by_rule(lad_function_facts_of(function).result, shape.dtype);
    const lad_stack out = lad_stack_like(x, shape);
    lad_stack_map(x, function, out, input_count, in);
    return out;
}

lad_stack lad_stack_cast(lad_exec *x, lad_stack a, lad_dtype dtype)
{
    if (a.dtype == dtype)
        return a;
    const lad_stack out = lad_stack_new(x, dtype, a.count, a.rows, a.cols);
    LAD_ASSIGN(x, out, CAST, a);
    return out;
}

lad_stack lad_below(lad_exec *x, lad_stack a, double bound)
{
    return LAD_APPLY(x, LESS, a, lad_scalar(a.dtype, bound));
}

lad_stack lad_above(lad_exec *x, lad_stack a, double bound)
{
    return LAD_APPLY(x, LESS, lad_scalar(a.dtype, bound), a);
}

lad_stack lad_not_below(lad_exec *x, lad_stack a, double bound)
{
    return LAD_APPLY(x, WHERE, lad_below(x, a, bound), lad_zero(LAD_BOOL), lad_scalar(LAD_BOOL, 1));
}

lad_view lad_stack_view(lad_stack a)
{
    lad_view view = {.dtype = a.dtype, .rank = 3, .shape = {a.count, a.cols, a.rows}};
    describe(&view.at, &a);
    return view;
}

void lad_stack_evaluate(lad_exec *x, lad_stack out, const char *expression, int input_count,
                        const lad_stack *in)
{
    const lad_view result = lad_stack_view(out);
    lad_view views[LAD_MAX_EXPRESSION_INPUTS];
    for (int i = 0; i < input_count; i++)
        views[i] = lad_stack_view(in[i]);
    lad_view_evaluate(x, expression, &result, input_count, views);
}

static lad_stack reduce(lad_exec *x, lad_reduction reduction, lad_stack a, int64_t count, int64_t cols)
{
    lad_stack result =
        lad_stack_new(x, reduction == LAD_REDUCE_SUM ? a.dtype : lad_dtype_real(a.dtype), count, 1, cols);
    const lad_view out = lad_stack_view(result), in = lad_stack_view(a);
    if (!lad_is_empty(result))
        lad_view_reduce(x, reduction, &out, &in);
    result.conjugate = a.conjugate && reduction == LAD_REDUCE_SUM;
    return result;
}

lad_stack lad_reduce_columns(lad_exec *x, lad_reduction reduction, lad_stack a)
{
    return reduce(x, reduction, a, a.count, a.cols);
}

lad_stack lad_reduce_matrices(lad_exec *x, lad_reduction reduction, lad_stack a)
{
    return reduce(x, reduction, a, a.count, 1);
}

lad_stack lad_stack_probe(lad_exec *x, lad_dtype dtype, int64_t rows, int64_t cols)
{
    /* Not a seed that a user would pick, whose matrix would then be made of the probe. */
    const uint64_t seed = UINT64_C(0x9e3779b97f4a7c15);
    const lad_stack probe = lad_stack_new(x, dtype, 1, rows, cols);
    const lad_random_args args = {.out = probe.data, .count = probe.rows * probe.cols, .seed = seed};
    if (args.count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_RANDOM, .dtype = dtype, .random = &args});
    return probe;
}

bool lad_any_positive(lad_exec *x, lad_stack numbers)
{
    const size_t mark = x->used;
    const lad_stack largest = reduce(x, LAD_REDUCE_MAX, lad_stack_cast(x, numbers, LAD_F64), 1, 1);
    double h_largest = 0;
    const bool known = lad_exec_fetch(x, &h_largest, largest.data, sizeof h_largest);
    x->used = mark;
    return known ? h_largest > 0 : x->is_dry_run;
}
