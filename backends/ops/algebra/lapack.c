#include "backends/ops/algebra/lapack.h"

#include "backends/ops/algebra/scaling.h"
#include "protocol/ops/plan.h"

/* `a` itself, or a copy in double precision if its reflectors would be too long. */
static lad_stack precise(lad_exec *x, lad_stack a, int64_t reflector_length)
{
    return reflector_length > LAD_MAX_SINGLE_REFLECTOR ? lad_stack_cast(x, a, lad_dtype_double(a.dtype)) : a;
}

static void call_on(lad_exec *x, lad_primitive primitive, lad_stack a, lad_matrix_args *args)
{
    args->count = a.count;
    args->m = a.rows;
    args->n = a.cols;
    args->a = lad_matrices_of(a);
    lad_exec_call(x, (lad_call){.primitive = primitive, .dtype = a.dtype, .matrix = args});
}

/* Runs a primitive that writes an info of its own, and gives that. */
static lad_stack factor(lad_exec *x, lad_primitive primitive, lad_stack a, lad_matrix_args *args)
{
    const lad_stack own = lad_stack_new(x, LAD_I32, a.count, 1, 1);
    args->info = (int32_t *)own.data;
    call_on(x, primitive, a, args);
    return own;
}

void lad_potrf(lad_exec *x, lad_stack a, bool upper, lad_stack info)
{
    if (lad_is_empty(a))
        return;
    /* a^T = conj(a) has the factor's transpose in its other triangle. */
    const bool flips = !lad_is_column_major(a);
    lad_matrix_args args = {.part = lad_part_of(upper != flips)};
    lad_info_merge(x, info, factor(x, LAD_POTRF, flips ? lad_transposed(a) : a, &args));
    /* Every entry of a row goes into that row's pivot, so an overflow anywhere shows there. */
    lad_screen(x, lad_diagonal(a), info);
}

lad_stack lad_getrf(lad_exec *x, lad_stack a, lad_stack pivots, lad_stack info, int32_t overflow)
{
    if (lad_is_empty(a))
        return lad_info_new(x, a.count);
    lad_defuse(x, a, info);
    lad_matrix_args args = {.pivots = (int32_t *)pivots.data, .pivots_stride = pivots.rows};
    const lad_stack own = factor(x, LAD_GETRF, a, &args);
    LAD_ASSIGN(x, own, WHERE, lad_stack_cast(x, lad_not_finite(x, a), LAD_BOOL),
               lad_scalar(LAD_I32, overflow), own);
    return own;
}

lad_stack lad_geqrf(lad_exec *x, lad_stack a, lad_stack info)
{
    const lad_stack scalars = lad_stack_new(x, a.dtype, a.count, lad_shorter_side(a), 1);
    if (lad_is_empty(a))
        return scalars;
    lad_defuse(x, a, info);
    const size_t mark = x->used;
    const lad_stack work = precise(x, a, a.rows), values = precise(x, scalars, a.rows);
    call_on(x, LAD_GEQRF, work, &(lad_matrix_args){.values = values.data, .values_stride = values.rows});
    lad_stack_convert(x, a, work);
    lad_stack_convert(x, scalars, values);
    x->used = mark;
    lad_screen(x, a, info);
    lad_screen(x, scalars, info);
    return scalars;
}

void lad_orgqr(lad_exec *x, lad_stack q, lad_stack reflectors, lad_stack scalars)
{
    const int64_t k = scalars.rows;
    if (lad_is_empty(q) || k == 0) {
        lad_set_identity(x, q);
        return;
    }
    lad_stack_copy(x, lad_block(q, 0, 0, q.rows, k), lad_block(reflectors, 0, 0, q.rows, k));
    lad_stack_copy(x, lad_block(q, 0, k, q.rows, q.cols - k), lad_zero(q.dtype));
    const size_t mark = x->used;
    const lad_stack work = precise(x, q, q.rows), values = precise(x, scalars, q.rows);
    call_on(x, LAD_ORGQR, work, &(lad_matrix_args){.k = k, .values = values.data, .values_stride = k});
    lad_stack_convert(x, q, work);
    x->used = mark;
}

static void iterate(lad_exec *x, lad_primitive primitive, lad_stack a, lad_stack values, lad_stack info,
                    lad_matrix_args *args)
{
    if (lad_is_empty(a))
        return;
    lad_defuse(x, a, info);
    args->values = values.data;
    args->values_stride = values.rows;
    lad_info_merge(x, info, factor(x, primitive, a, args));
    lad_screen(x, values, info);
}

void lad_syevd(lad_exec *x, lad_stack a, bool upper, lad_stack values, bool vectors, lad_stack info)
{
    lad_matrix_args args = {.part = lad_part_of(upper),
                            .vectors = vectors ? LAD_VECTORS_FULL : LAD_VECTORS_NONE};
    iterate(x, LAD_SYEVD, a, values, info, &args);
    if (vectors)
        lad_screen(x, a, info);
}

void lad_geev(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *vectors, lad_stack info)
{
    lad_matrix_args args = {.vectors = vectors ? LAD_VECTORS_FULL : LAD_VECTORS_NONE};
    if (vectors)
        args.b = lad_matrices_of(*vectors);
    iterate(x, LAD_GEEV, a, values, info, &args);
    if (vectors)
        lad_screen(x, *vectors, info);
}

void lad_gesvd(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *u, const lad_stack *vh,
               lad_stack info)
{
    if (u && a.cols == 0) {
        lad_set_identity(x, *u);
        return;
    }
    const size_t mark = x->used;
    const lad_stack s = precise(x, values, a.rows);
    const lad_stack left = u ? precise(x, *u, a.rows) : s, right = u ? precise(x, *vh, a.rows) : s;
    lad_matrix_args args = {.vectors = LAD_VECTORS_NONE};
    if (u)
        args = (lad_matrix_args){.b = lad_matrices_of(left),
                                 .c = lad_matrices_of(right),
                                 .vectors = u->cols > a.cols ? LAD_VECTORS_FULL : LAD_VECTORS_THIN};
    iterate(x, LAD_GESVD, precise(x, a, a.rows), s, info, &args);
    lad_stack_convert(x, values, s);
    if (u) {
        lad_stack_convert(x, *u, left);
        lad_stack_convert(x, *vh, right);
        lad_screen(x, *u, info);
        lad_screen(x, *vh, info);
    }
    x->used = mark;
}
