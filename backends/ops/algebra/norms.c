#include "backends/ops/algebra/norms.h"

#include "backends/ops/algebra/scaling.h"

#include <float.h>
#include <math.h>

/* LAPACK's estimator usually stops after two or three of these. */
#define ESTIMATOR_STEPS 3
/* Of the search for the best scaling. */
#define POWER_STEPS 2
#define POWER_COLUMNS 4

lad_stack lad_least_normal(lad_dtype dtype)
{
    return lad_scalar(lad_dtype_real(dtype), lad_dtype_real(dtype) == LAD_F32 ? FLT_MIN : DBL_MIN);
}

lad_stack lad_one_norm(lad_exec *x, lad_stack a)
{
    /* A matrix without rows may have any number of columns, each of which would get a sum. */
    const lad_stack sums = lad_is_empty(a) ? a : lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, a);
    return lad_stack_cast(x, lad_reduce_matrices(x, LAD_REDUCE_MAX, sums), LAD_F64);
}

lad_stack lad_frobenius_norm(lad_exec *x, lad_stack a)
{
    return lad_stack_cast(x, lad_reduce_matrices(x, LAD_REDUCE_NORM, a), LAD_F64);
}

static void apply(lad_exec *x, const lad_factored *a, bool inverse, lad_stack v)
{
    if (inverse)
        lad_factored_solve(x, a, NULL, v);
    else
        lad_factored_multiply(x, a, v);
}

/* Turns each column into the unit vector at its largest entry, after `weights` have broken ties. */
static void move_to_largest(lad_exec *x, lad_stack v, lad_stack weights)
{
    const lad_stack sizes = LAD_APPLY(x, ABS, v);
    LAD_ASSIGN(x, sizes, MULTIPLY, sizes, weights);
    const lad_stack smaller = LAD_APPLY(x, LESS, sizes, lad_reduce_columns(x, LAD_REDUCE_MAX, sizes));
    LAD_ASSIGN(x, v, WHERE, smaller, lad_zero(v.dtype), lad_scalar(v.dtype, 1));
}

/* A lower bound on the 1-norm of a, or of its inverse, that is almost always within a factor of 3.
 *
 * This is Hager's ascent of |a v| over the unit ball, whose maximum is at a unit vector: a^H sign(a v) is
 * the gradient, and its largest entry names the next one. As in Higham and Tisseur's block form, a second
 * column starts at random, which foils the matrices that mislead a start from equal entries. Every matrix
 * takes every step, so nothing is fetched. */
static lad_stack estimate_norm(lad_exec *x, const lad_factored *a, bool inverse)
{
    const int64_t count = lad_factored_batch(a);
    const lad_dtype real = lad_dtype_real(a->dtype);
    const lad_stack estimate = lad_stack_new(x, LAD_F64, count, 1, 1);
    lad_stack_copy(x, estimate, lad_zero(LAD_F64));
    if (count == 0 || a->order == 0)
        return estimate;

    const size_t mark = x->used;
    lad_factored adjoint = *a;
    lad_factored_transpose(&adjoint);
    lad_factored_conjugate(&adjoint);
    const lad_stack v = lad_stack_new(x, a->dtype, count, a->order, 2);
    const lad_stack weights = lad_stack_probe(x, real, a->order, 2);
    LAD_ASSIGN(x, v, CAST, weights);
    lad_stack_copy(x, lad_block(v, 0, 0, v.rows, 1), lad_scalar(v.dtype, 1));
    LAD_ASSIGN(x, weights, MULTIPLY, weights, lad_scalar(real, 0x1p-12));
    LAD_ASSIGN(x, weights, ADD, weights, lad_scalar(real, 1));

    const size_t step_mark = x->used;
    for (int step = 0; step < ESTIMATOR_STEPS; step++) {
        if (step > 0) {
            LAD_ASSIGN(x, v, PHASE, v);
            apply(x, &adjoint, inverse, v);
            move_to_largest(x, v, weights);
        }
        const lad_stack before = lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, v);
        apply(x, a, inverse, v);
        const lad_stack growth = LAD_APPLY(x, DIVIDE, lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, v), before);
        LAD_ASSIGN(x, estimate, MAXIMUM, estimate, lad_one_norm(x, growth));
        x->used = step_mark;
    }
    x->used = mark;
    return estimate;
}

lad_stack lad_factored_norm(lad_exec *x, const lad_factored *a)
{
    return a->count == 1 ? lad_one_norm(x, a->factors[0].of) : estimate_norm(x, a, false);
}

lad_stack lad_reciprocal_condition(lad_exec *x, const lad_factored *a, lad_stack norm)
{
    const lad_stack one = lad_scalar(LAD_F64, 1);
    if (a->order == 0)
        return one;
    /* An inverse that overflows may come out as NaN. */
    const lad_stack inverse = estimate_norm(x, a, true);
    LAD_ASSIGN(x, inverse, WHERE, LAD_APPLY(x, ISFINITE, inverse), inverse, lad_scalar(LAD_F64, INFINITY));
    return LAD_APPLY(x, MINIMUM, lad_relative(x, LAD_APPLY(x, DIVIDE, one, inverse), norm), one);
}

/* The least condition number that scaling can give is the largest eigenvalue of |a^-1| |a|, with the columns
 * scaled by its eigenvector v and the rows by |a| v (Bauer, 1963). This looks for v by the power method, with
 * |a^-1| u taken from the solutions for u under random signs. Any v gives an upper bound. */
lad_stack lad_is_nearly_singular(lad_exec *x, const lad_factored *a, const lad_factored *entries,
                                 double epsilon)
{
    const int64_t count = lad_factored_batch(a), n = a->order;
    lad_factored sizes = *entries;
    for (lad_factor *factor = sizes.factors; factor < sizes.factors + sizes.count; factor++)
        if (factor->kind != LAD_FACTOR_SWAPS)
            factor->of = LAD_APPLY(x, ABS, factor->of.conjugate ? lad_conjugated(factor->of) : factor->of);

    const lad_stack v = lad_stack_new(x, lad_dtype_real(a->dtype), count, n, 1), u = lad_stack_like(x, v);
    const lad_stack signs = lad_stack_probe(x, a->dtype, n, POWER_COLUMNS);
    const lad_stack y = lad_stack_new(x, a->dtype, count, n, POWER_COLUMNS);
    /* The roots of the rows' sizes keep both u and v far from the ends of the range. */
    lad_stack_copy(x, u, lad_scalar(u.dtype, 1));
    lad_factored_multiply(x, &sizes, u);
    LAD_ASSIGN(x, u, SQRT, u);
    for (int step = 0; step <= POWER_STEPS; step++) {
        const size_t mark = x->used;
        lad_stack_copy(x, y, signs);
        lad_multiply_by(x, y, u);
        lad_factored_solve(x, a, NULL, y);
        lad_stack_copy(x, v, lad_row_norms(x, y));
        const lad_stack before = LAD_APPLY(x, DIVIDE, lad_scalar(u.dtype, 1), u);
        lad_stack_copy(x, u, v);
        lad_factored_multiply(x, &sizes, u);
        const lad_stack growth = lad_reduce_columns(x, LAD_REDUCE_MAX, LAD_APPLY(x, MULTIPLY, u, before));
        lad_divide_by(x, u, growth);
        lad_divide_by(x, v, growth);
        x->used = mark;
    }

    /* diag(u)^-1 a diag(v) has rows of 1-norm 1, so its transpose has norm 1. */
    lad_factored scaled = *a;
    lad_factored_divide(&scaled, u, LAD_APPLY(x, DIVIDE, lad_scalar(v.dtype, 1), v));
    lad_factored_transpose(&scaled);
    return lad_not_below(x, estimate_norm(x, &scaled, true), 1 / epsilon);
}

lad_stack lad_relative(lad_exec *x, lad_stack error, lad_stack scale)
{
    return LAD_APPLY(x, DIVIDE, error, LAD_APPLY(x, MAXIMUM, scale, lad_scalar(LAD_F64, DBL_MIN)));
}

lad_stack lad_in_roundings(lad_exec *x, lad_stack error, int64_t order, lad_dtype dtype)
{
    return LAD_APPLY(x, DIVIDE, error,
                     lad_scalar(LAD_F64, (double)(order > 0 ? order : 1) * lad_epsilon(dtype)));
}

/* Destroys `target`. */
static lad_stack distance_to_product(lad_exec *x, lad_stack target, lad_stack left, lad_stack right)
{
    lad_subtract_product(x, target, left, right);
    return lad_one_norm(x, target);
}

lad_stack lad_misfit(lad_exec *x, lad_stack a, lad_stack target, lad_stack left, lad_stack right)
{
    const lad_stack misfit = lad_stack_new(x, LAD_F64, a.count, 1, 1);
    const size_t mark = x->used;
    const lad_stack error = distance_to_product(x, lad_stack_clone(x, target), left, right);
    const lad_stack relative = lad_relative(x, error, lad_one_norm(x, a));
    lad_stack_copy(x, misfit, lad_in_roundings(x, relative, lad_longer_side(a), a.dtype));
    x->used = mark;
    return misfit;
}

lad_stack lad_with_orthogonality(lad_exec *x, lad_stack residual, lad_stack q)
{
    const lad_stack greater = lad_stack_like(x, residual);
    const size_t mark = x->used;
    const lad_stack identity = lad_stack_new(x, q.dtype, q.count, q.cols, q.cols);
    lad_set_identity(x, identity);
    const lad_stack error = distance_to_product(x, identity, lad_adjoint(q), q);
    LAD_ASSIGN(x, greater, MAXIMUM, residual, lad_in_roundings(x, error, q.rows, q.dtype));
    x->used = mark;
    return greater;
}
