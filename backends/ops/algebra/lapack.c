#include "backends/ops/algebra/lapack.h"

#include "backends/ops/algebra/fallback.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/scaling.h"

/* `a` itself, or a copy in double precision if its reflectors would be too long. */
static lad_stack precise(lad_exec *x, lad_stack a, int64_t reflector_length)
{
    return reflector_length > LAD_MAX_SINGLE_REFLECTOR ? lad_stack_cast(x, a, lad_dtype_double(a.dtype)) : a;
}

/* Runs a primitive that writes an info of its own, and gives that. */
static lad_stack factor(lad_exec *x, lad_primitive primitive, lad_stack a, lad_matrix_args *args)
{
    const lad_stack own = lad_stack_new(x, LAD_I32, a.count, 1, 1);
    args->info = (int32_t *)own.data;
    lad_stack_call(x, primitive, a, args);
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
    lad_replace_nonfinite(x, a, info);
    lad_matrix_args args = {.pivots = (int32_t *)pivots.data, .pivots_stride = pivots.rows};
    const lad_stack own = factor(x, LAD_GETRF, a, &args);
    LAD_ASSIGN(x, own, WHERE, lad_stack_cast(x, lad_not_finite(x, a), LAD_BOOL),
               lad_scalar(LAD_I32, overflow), own);
    return own;
}

/* With an `order` the columns are pivoted. */
static lad_stack factor_qr(lad_exec *x, lad_stack a, int32_t *order, lad_stack info)
{
    const lad_stack scalars = lad_stack_new(x, a.dtype, a.count, lad_shorter_side(a), 1);
    if (lad_is_empty(a))
        return scalars;
    lad_replace_nonfinite(x, a, info);
    const size_t mark = x->used;
    const lad_stack work = precise(x, a, a.rows), values = precise(x, scalars, a.rows);
    lad_stack_call(
        x, order ? LAD_GEQP3 : LAD_GEQRF, work,
        &(lad_matrix_args){
            .values = values.data, .values_stride = values.rows, .pivots = order, .pivots_stride = a.cols});
    lad_stack_convert(x, a, work);
    lad_stack_convert(x, scalars, values);
    x->used = mark;
    lad_screen(x, a, info);
    lad_screen(x, scalars, info);
    return scalars;
}

lad_stack lad_geqrf(lad_exec *x, lad_stack a, lad_stack info)
{
    return factor_qr(x, a, NULL, info);
}

lad_stack lad_geqp3(lad_exec *x, lad_stack a, lad_stack order, lad_stack info)
{
    if (a.rows == 0 && !lad_is_empty(order))
        lad_stack_copy(x, order, lad_positions(x, order.rows));
    return factor_qr(x, a, (int32_t *)order.data, info);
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
    lad_stack_call(x, LAD_ORGQR, work, &(lad_matrix_args){.k = k, .values = values.data, .values_stride = k});
    lad_stack_convert(x, q, work);
    x->used = mark;
}

/* A call of SYEVD, GEEV or GESVD. The stacks that it does not use are empty. */
typedef struct spectrum {
    lad_primitive primitive;
    lad_stack a, values, b, c;
    lad_part part;
    lad_vectors vectors;
    bool sturdy;
} spectrum;

static lad_matrix_args arguments_of(const spectrum *p)
{
    return (lad_matrix_args){.count = p->a.count,
                             .m = p->a.rows,
                             .n = p->a.cols,
                             .a = lad_matrices_of(p->a),
                             .b = lad_matrices_of(p->b),
                             .c = lad_matrices_of(p->c),
                             .values = p->values.data,
                             .values_stride = p->values.rows,
                             .part = p->part,
                             .vectors = p->vectors,
                             .sturdy = p->sturdy};
}

/* Whether the backend would take a method that `sturdy` forbids. */
static bool is_tentative(const lad_exec *x, spectrum p)
{
    lad_matrix_args args = arguments_of(&p);
    const lad_call call = {.primitive = p.primitive, .dtype = p.a.dtype, .matrix = &args};
    const lad_routine *first = lad_dispatcher_choose(x->dispatcher, &call);
    args.sturdy = true;
    return first != lad_dispatcher_choose(x->dispatcher, &call);
}

/* Writes `own`, which has an info for each matrix. */
typedef void method(lad_exec *x, const spectrum *p, lad_stack own);

static void run_directly(lad_exec *x, const spectrum *p, lad_stack own)
{
    lad_matrix_args args = arguments_of(p);
    args.info = (int32_t *)own.data;
    lad_exec_call(x, (lad_call){.primitive = p->primitive, .dtype = p->a.dtype, .matrix = &args});
    /* As reals, since a screen refuses complex numbers in the top half of the range. */
    const int64_t reals = p->values.rows * (p->primitive == LAD_GEEV ? 2 : 1);
    lad_screen(x, lad_stack_packed(p->values.data, lad_dtype_real(p->a.dtype), p->a.count, reals, 1), own);
    lad_screen(x, p->b, own);
    lad_screen(x, p->c, own);
    if (p->primitive == LAD_SYEVD && p->vectors != LAD_VECTORS_NONE)
        lad_screen(x, p->a, own);
}

/* The SVD of the triangles that QR leaves of tall matrices, but for its memory. */
static spectrum of_triangles(spectrum p)
{
    p.a = lad_stack_packed(p.a.data, p.a.dtype, p.a.count, p.a.cols, p.a.cols);
    if (p.vectors != LAD_VECTORS_NONE) {
        p.b = p.a;
        p.vectors = LAD_VECTORS_THIN;
    }
    return p;
}

/* a = Q R = (Q U) S V^H. The matrices get norm 1 first, since a backend's QR need not scale. */
static void run_through_qr(lad_exec *x, const spectrum *p, lad_stack own)
{
    const int64_t n = p->a.cols;
    const lad_stack norms = lad_reduce_matrices(x, LAD_REDUCE_NORM, p->a),
                    of_qr = lad_info_new(x, p->a.count);
    LAD_ASSIGN(x, norms, MAXIMUM, norms, lad_least_normal(norms.dtype));
    lad_divide_by(x, p->a, norms);
    const lad_stack scalars = lad_geqrf(x, p->a, of_qr);

    spectrum square = of_triangles(*p);
    square.a = lad_triangle_clone(x, (lad_triangle){lad_block(p->a, 0, 0, n, n), .upper = true});
    if (p->vectors != LAD_VECTORS_NONE)
        square.b = lad_stack_like(x, square.a);
    lad_replace_nonfinite(x, square.a, of_qr);
    run_directly(x, &square, own);
    lad_info_merge(x, own, of_qr);
    lad_multiply_by(x, p->values, norms);
    lad_screen(x, p->values, own);
    if (p->vectors == LAD_VECTORS_NONE)
        return;
    lad_set_identity(x, p->b);
    lad_stack_copy(x, lad_block(p->b, 0, 0, n, n), square.b);
    lad_reflect(x, p->a, scalars, false, p->b);
}

typedef struct first_try {
    const spectrum *of;
    lad_stack original, own;
} first_try;

static void redo_sturdily(lad_exec *x, const void *problem, int64_t index)
{
    const first_try *first = problem;
    spectrum p = *first->of;
    p.a = lad_substack(p.a, index, 1);
    p.values = lad_substack(p.values, index, 1);
    p.b = lad_substack(p.b, index, 1);
    p.c = lad_substack(p.c, index, 1);
    p.sturdy = true;
    lad_stack_copy(x, p.a, lad_substack(first->original, index, 1));
    run_directly(x, &p, lad_substack(first->own, index, 1));
}

static void run_with_fallback(lad_exec *x, method *fast, const spectrum *p, lad_stack own)
{
    const size_t mark = x->used;
    const first_try first = {p, lad_stack_clone(x, p->a), own};
    const size_t kept = x->used;
    fast(x, p, own);
    if (p->a.cols > LAD_MAX_UNPROBED_ORDER && !lad_is_empty(p->c))
        lad_probe_svd(x, first.original, p->b, p->values, p->c, own);
    x->used = kept;
    lad_redo_failed(x, own, redo_sturdily, &first);
    x->used = mark;
}

/* A backend's faster method for batches may take only small matrices, as QR makes of tall ones. */
static void decompose(lad_exec *x, spectrum p, lad_stack info)
{
    if (lad_is_empty(p.a))
        return;
    p.sturdy = x->dispatcher->only_sturdy;
    lad_replace_nonfinite(x, p.a, info);
    const lad_stack own = lad_stack_new(x, LAD_I32, p.a.count, 1, 1);
    if (is_tentative(x, p))
        run_with_fallback(x, run_directly, &p, own);
    else if (p.a.count > 1 && p.a.rows > p.a.cols && is_tentative(x, of_triangles(p)))
        run_with_fallback(x, run_through_qr, &p, own);
    else
        run_directly(x, &p, own);
    lad_info_merge(x, info, own);
}

void lad_syevd(lad_exec *x, lad_stack a, bool upper, lad_stack values, bool vectors, lad_stack info)
{
    decompose(x,
              (spectrum){LAD_SYEVD, a, values, .part = lad_part_of(upper),
                         .vectors = vectors ? LAD_VECTORS_FULL : LAD_VECTORS_NONE},
              info);
}

static void select_from_all(lad_exec *x, lad_stack a, lad_selection wanted, lad_stack values,
                            const lad_stack *vectors, lad_stack found, lad_stack info)
{
    const int64_t n = a.rows, k = values.rows;
    const lad_stack all = lad_stack_new(x, values.dtype, a.count, n, 1);
    lad_syevd(x, a, false, all, vectors != NULL, info);
    if (!wanted.by_value) {
        lad_stack_copy(x, values, lad_block(all, wanted.first, 0, k, 1));
        if (vectors)
            lad_stack_copy(x, *vectors, lad_block(a, 0, wanted.first, n, k));
        return;
    }
    const lad_stack precise_values = lad_stack_cast(x, all, LAD_F64), first = lad_stack_like(x, found);
    lad_count_kept(x, first, LAD_APPLY(x, LESS_EQUAL, precise_values, lad_scalar(LAD_F64, wanted.above)),
                   info);
    lad_count_kept(x, found, LAD_APPLY(x, LESS_EQUAL, precise_values, lad_scalar(LAD_F64, wanted.up_to)),
                   info);
    LAD_ASSIGN(x, found, SUBTRACT, found, first);
    const lad_stack positions = lad_transposed(lad_positions(x, n)),
                    is_found = LAD_APPLY(x, LESS, positions, found),
                    indices =
                        LAD_APPLY(x, WHERE, is_found, LAD_APPLY(x, ADD, positions, first), lad_zero(LAD_I32));
    LAD_ASSIGN(x, lad_transposed(values), WHERE, is_found, lad_columns_at(x, lad_transposed(all), indices),
               lad_zero(values.dtype));
    if (vectors)
        LAD_ASSIGN(x, *vectors, WHERE, is_found, lad_columns_at(x, a, indices), lad_zero(a.dtype));
}

void lad_syevx(lad_exec *x, lad_stack a, lad_selection wanted, lad_stack values, const lad_stack *vectors,
               lad_stack found, lad_stack info)
{
    if (lad_is_empty(values)) {
        lad_stack_copy(x, found, lad_zero(LAD_I32));
        return;
    }
    spectrum p = {LAD_SYEVX, a, values, .part = LAD_PART_LOWER,
                  .vectors = vectors ? LAD_VECTORS_THIN : LAD_VECTORS_NONE};
    if (vectors)
        p.b = *vectors;
    lad_matrix_args args = arguments_of(&p);
    args.k = values.rows;
    args.first = wanted.first;
    args.by_value = wanted.by_value;
    args.alpha[0] = wanted.above;
    args.alpha[1] = wanted.up_to;
    args.pivots = (int32_t *)found.data;
    args.pivots_stride = 1;
    if (!lad_dispatcher_choose(x->dispatcher,
                               &(lad_call){.primitive = LAD_SYEVX, .dtype = a.dtype, .matrix = &args})) {
        select_from_all(x, a, wanted, values, vectors, found, info);
        return;
    }
    lad_replace_nonfinite(x, a, info);
    lad_info_merge(x, info, factor(x, LAD_SYEVX, a, &args));
    lad_screen(x, values, info);
}

void lad_geev(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *vectors, lad_stack info)
{
    spectrum p = {LAD_GEEV, a, values, .vectors = vectors ? LAD_VECTORS_FULL : LAD_VECTORS_NONE};
    if (vectors)
        p.b = *vectors;
    decompose(x, p, info);
}

void lad_gesvd(lad_exec *x, lad_stack a, lad_stack values, const lad_stack *u, const lad_stack *vh,
               lad_stack info)
{
    if (u && a.cols == 0) {
        lad_set_identity(x, *u);
        return;
    }
    const size_t mark = x->used;
    spectrum p = {LAD_GESVD, .values = precise(x, values, a.rows), .vectors = LAD_VECTORS_NONE};
    p.a = precise(x, a, a.rows);
    if (u) {
        p.b = precise(x, *u, a.rows);
        p.c = precise(x, *vh, a.rows);
        p.vectors = u->cols > a.cols ? LAD_VECTORS_FULL : LAD_VECTORS_THIN;
    }
    decompose(x, p, info);
    lad_stack_convert(x, values, p.values);
    if (u) {
        lad_stack_convert(x, *u, p.b);
        lad_stack_convert(x, *vh, p.c);
    }
    if (p.a.dtype != a.dtype)
        lad_screen(x, values, info);
    x->used = mark;
}
