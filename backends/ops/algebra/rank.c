#include "backends/ops/algebra/rank.h"

#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/scaling.h"

#include <float.h>
#include <math.h>

#define INVERSE_ITERATIONS 3
/* They fall short by this factor only if the probe is within 1e-6 of orthogonal to the singular vector. */
#define ESTIMATE_MARGIN 100
/* A step along the null space that is this many times the solution has magnified rounding errors as much. */
#define LONGEST_STEP 1e4
/* The SVD of a smaller matrix costs too little to be worth avoiding. */
#define LEAST_SPLIT_ORDER 32

/* An estimate of |r^-1| in the 2-norm. It converges at once where it matters, after a gap in the spectrum. */
static lad_stack inverse_norm(lad_exec *x, lad_triangle r)
{
    const lad_stack v = lad_stack_new(x, r.of.dtype, r.of.count, r.of.rows, 1);
    lad_stack_copy(x, v, lad_stack_probe(x, v.dtype, v.rows, 1));
    for (int step = 0; step < INVERSE_ITERATIONS; step++) {
        lad_normalize_columns(x, v);
        lad_trsm(x, r, NULL, v);
        r = (lad_triangle){lad_adjoint(r.of), .upper = !r.upper};
    }
    return lad_reduce_columns(x, LAD_REDUCE_NORM, v);
}

lad_stack lad_find_deficiency(lad_exec *x, lad_stack r, double least)
{
    const lad_stack deficiency = lad_info_new(x, r.count);
    if (lad_is_empty(r))
        return deficiency;
    const size_t mark = x->used;
    const lad_stack scaled = lad_stack_clone(x, r), zero = lad_zero(r.dtype);
    lad_normalize_columns(x, scaled);
    /* Both comparisons are false for the NaN that a zero column or an overflow leaves. */
    const lad_stack invertible =
        lad_below(x, inverse_norm(x, (lad_triangle){scaled, .upper = true}), 1 / least);
    const lad_stack diagonal = lad_diagonal(scaled), last = lad_block(scaled, r.rows - 1, r.rows - 1, 1, 1);
    LAD_ASSIGN(x, diagonal, WHERE, lad_above(x, LAD_APPLY(x, ABS, diagonal), least), diagonal, zero);
    LAD_ASSIGN(x, last, WHERE, invertible, last, zero);
    lad_screen_diagonal(x, scaled, deficiency);
    x->used = mark;
    return deficiency;
}

/* u diag(s) vh without the singular values that are not `kept`, in whose place s has 1. */
typedef struct truncated_svd {
    lad_stack u, s, vh, kept;
} truncated_svd;

/* Destroys `t`. Keeps the singular values above `least` plus `share` times the largest. */
static truncated_svd decompose(lad_exec *x, lad_stack t, double least, double share, lad_stack info)
{
    const lad_stack u = lad_stack_like(x, t), vh = lad_stack_like(x, t);
    const lad_stack s = lad_stack_new(x, LAD_F64, t.count, t.rows, 1);
    lad_gesvd(x, t, s, &u, &vh, info);
    const lad_stack cutoff = lad_reduce_columns(x, LAD_REDUCE_MAX, s);
    lad_multiply_by(x, cutoff, lad_scalar(LAD_F64, share));
    LAD_ASSIGN(x, cutoff, ADD, cutoff, lad_scalar(LAD_F64, least));
    return (truncated_svd){u, s, vh, LAD_APPLY(x, LESS, cutoff, s)};
}

static void truncate(lad_exec *x, truncated_svd svd, lad_stack rank)
{
    LAD_ASSIGN(x, rank, CAST, lad_reduce_columns(x, LAD_REDUCE_SUM, lad_stack_cast(x, svd.kept, LAD_F64)));
    LAD_ASSIGN(x, svd.s, WHERE, svd.kept, svd.s, lad_scalar(LAD_F64, 1));
}

/* Errors E in the entries move a singular value by u^H E v, so by at most |u|^T |E| |v|, in whatever units
 * the rows and columns are. Drops each that is no larger than that, and all below it. */
static void drop_uncertain(lad_exec *x, truncated_svd svd, lad_stack lengths, const lad_noise *noise)
{
    const size_t mark = x->used;
    const lad_stack errors = noise->inexact, v = LAD_APPLY(x, ABS, lad_transposed(svd.vh));
    const lad_stack u = lad_stack_new(x, svd.u.dtype, svd.u.count, errors.rows, errors.cols);
    lad_stack_copy(x, u, lad_zero(u.dtype));
    lad_stack_copy(x, lad_block(u, 0, 0, u.cols, u.cols), svd.u);
    lad_reflect(x, noise->reflectors, noise->scalars, false, u);
    lad_divide_by(x, v, lengths);
    lad_multiply_by(x, u, lad_times(x, errors, v));
    const lad_stack reach = lad_transposed(lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, u));
    lad_multiply_by(x, reach, lad_scalar(LAD_F64, noise->epsilon));
    LAD_ASSIGN(x, reach, WHERE, LAD_APPLY(x, LESS, reach, svd.s), lad_zero(LAD_F64), svd.s);
    const lad_stack is_certain = LAD_APPLY(x, LESS, lad_reduce_columns(x, LAD_REDUCE_MAX, reach), svd.s);
    LAD_ASSIGN(x, svd.kept, WHERE, is_certain, svd.kept, is_certain);
    x->used = mark;
}

static void apply_pseudo_inverse(lad_exec *x, truncated_svd svd, lad_stack c)
{
    const size_t mark = x->used;
    const lad_stack y = lad_times(x, lad_adjoint(svd.u), c);
    /* Multiplying by the mask, rather than choosing 0, lets a NaN in c through. */
    lad_multiply_by(x, y, svd.kept);
    lad_divide_by(x, y, svd.s);
    lad_stack_copy(x, c, lad_times(x, lad_adjoint(svd.vh), y));
    x->used = mark;
}

/* Whether some singular value may be near the cut-off or below it, given an estimate of |t^-1|. */
static lad_stack may_truncate(lad_exec *x, lad_stack t, lad_stack inverse, lad_stack least, double share)
{
    const lad_stack cutoff = lad_reduce_matrices(x, LAD_REDUCE_NORM, t.conjugate ? lad_conjugated(t) : t);
    lad_multiply_by(x, cutoff, lad_scalar(LAD_F64, fmax(share, DBL_EPSILON)));
    LAD_ASSIGN(x, cutoff, ADD, cutoff, least);
    return lad_not_below(x, LAD_APPLY(x, MULTIPLY, cutoff, inverse), 1.0 / ESTIMATE_MARGIN);
}

/* An upper triangle [A B; 0 C] whose C is below the cut-off, held as m = [A B; 0 I]. With X = A^-1 B, its
 * truncated pseudo-inverse is [I; X^H] [A^-1 0], but for terms of second order in B and C. */
typedef struct split_triangle {
    lad_stack m, rank;
    lad_stack kept;     /* true in A's rows */
    lad_stack is_clear; /* A is well above the cut-off, and those terms are less than an SVD's rounding */
} split_triangle;

/* Overwrites `m`, whose largest singular value is at least 1. */
static split_triangle split_at_cutoff(lad_exec *x, lad_stack m, lad_stack least, double share)
{
    const lad_stack cutoff = LAD_APPLY(x, ADD, least, lad_scalar(LAD_F64, share)), zero = lad_zero(LAD_F64);
    const lad_stack rows = lad_row_norms(x, m),
                    columns = lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, m));
    const lad_stack counts =
        LAD_APPLY(x, ADD, lad_stack_cast(x, lad_positions(x, m.rows), LAD_F64), lad_scalar(LAD_F64, 1));
    const lad_stack rank = lad_reduce_columns(
        x, LAD_REDUCE_MAX, LAD_APPLY(x, WHERE, LAD_APPLY(x, LESS, cutoff, rows), counts, zero));
    const lad_stack kept = LAD_APPLY(x, LESS_EQUAL, counts, rank);
    const lad_stack corner = lad_reduce_columns(x, LAD_REDUCE_NORM, LAD_APPLY(x, WHERE, kept, zero, rows));
    const lad_stack side = lad_reduce_columns(x, LAD_REDUCE_NORM, LAD_APPLY(x, WHERE, kept, zero, columns));
    lad_multiply_by(x, m, kept);
    LAD_ASSIGN(x, lad_diagonal(m), WHERE, kept, lad_diagonal(m), lad_scalar(m.dtype, 1));

    const lad_stack inverse = inverse_norm(x, (lad_triangle){m, .upper = true});
    const lad_stack neglected = LAD_APPLY(x, MULTIPLY, side, LAD_APPLY(x, MULTIPLY, side, inverse));
    const lad_stack is_clear = LAD_APPLY(x, LOGICAL_NOT, may_truncate(x, m, inverse, least, share));
    LAD_ASSIGN(x, is_clear, LOGICAL_AND, is_clear, LAD_APPLY(x, LESS_EQUAL, corner, cutoff));
    LAD_ASSIGN(x, is_clear, LOGICAL_AND, is_clear, lad_below(x, neglected, DBL_EPSILON / ESTIMATE_MARGIN));
    return (split_triangle){m, lad_stack_cast(x, rank, LAD_I32), kept, is_clear};
}

/* c = its truncated pseudo-inverse, or the adjoint of that, times c. */
static void solve_split(lad_exec *x, split_triangle s, bool adjoint, lad_stack c)
{
    const lad_triangle upper = {s.m, .upper = true}, lower = {lad_adjoint(s.m), .upper = false};
    const lad_stack correction = lad_stack_like(x, c), zero = lad_zero(c.dtype);
    if (adjoint) {
        LAD_ASSIGN(x, correction, WHERE, s.kept, zero, c);
        lad_trsm(x, upper, NULL, correction);
        LAD_ASSIGN(x, c, SUBTRACT, c, correction);
        lad_trsm(x, lower, NULL, c);
        lad_multiply_by(x, c, s.kept);
    } else {
        lad_multiply_by(x, c, s.kept);
        lad_trsm(x, upper, NULL, c);
        lad_stack_copy(x, correction, c);
        lad_trsm(x, lower, (const double[2]){-1, 0}, correction);
        LAD_ASSIGN(x, c, WHERE, s.kept, c, correction);
    }
}

/* Sets c = t^+ given, and the rank, for the `pending` matrices whose singular values have a wide gap around
 * the cut-off, and takes those off `pending`. A second QR, of the lower one of t and t^H, moves what is below
 * such a gap to the last columns (Stewart's QLP, 1999), for a fraction of the cost of an SVD. */
static void solve_across_gap(lad_exec *x, lad_triangle t, lad_cutoff cutoff, lad_stack given,
                             lad_stack pending, lad_truncated out)
{
    const lad_stack qr = lad_stack_clone(x, t.upper ? lad_adjoint(t.of) : t.of);
    const lad_stack unit = lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_reduce_columns(x, LAD_REDUCE_NORM, qr));
    lad_divide_by(x, qr, unit);
    const lad_stack least_pivot = lad_reduce_columns(x, LAD_REDUCE_MIN, LAD_APPLY(x, ABS, lad_diagonal(qr)));
    const lad_stack taken = LAD_APPLY(x, LOGICAL_AND, pending, lad_below(x, least_pivot, sqrt(DBL_EPSILON)));
    if (!lad_any_positive(x, taken))
        return;

    const lad_stack failed = lad_info_new(x, qr.count);
    lad_screen(x, qr, failed);
    const lad_stack scalars = lad_geqrf(x, qr, failed);
    const split_triangle split =
        split_at_cutoff(x, lad_triangle_clone(x, (lad_triangle){qr, .upper = true}),
                        LAD_APPLY(x, DIVIDE, lad_scalar(LAD_F64, cutoff.least), unit), cutoff.share);
    LAD_ASSIGN(x, taken, LOGICAL_AND, taken, split.is_clear);
    LAD_ASSIGN(x, taken, WHERE, lad_stack_cast(x, failed, LAD_BOOL), lad_zero(LAD_BOOL), taken);
    if (!lad_any_positive(x, taken))
        return;

    const lad_stack y = lad_stack_clone(x, given), scales = lad_scale_columns_into_range(x, y);
    if (!t.upper)
        lad_reflect(x, qr, scalars, true, y);
    solve_split(x, split, t.upper, y);
    if (t.upper)
        lad_reflect(x, qr, scalars, false, y);
    lad_divide_by(x, y, unit);
    lad_divide_by(x, y, scales);
    LAD_ASSIGN(x, out.c, WHERE, taken, y, out.c);
    LAD_ASSIGN(x, out.rank, WHERE, taken, split.rank, out.rank);
    if (!lad_is_empty(out.core)) {
        /* B moves the singular values only by the terms that are neglected. */
        lad_copy_triangle(x, qr, (lad_triangle){qr, .upper = true});
        LAD_COMPUTE(x, out.core, "where(a, where(equal(b, c), multiply(d, e), f), g)", taken, split.kept,
                    lad_transposed(split.kept), qr, lad_stack_cast(x, unit, qr.dtype), lad_zero(qr.dtype),
                    out.core);
    }
    LAD_ASSIGN(x, pending, WHERE, taken, lad_zero(LAD_BOOL), pending);
}

/* Each matrix takes the cheapest way that will do for it, whatever its neighbours are. */
void lad_solve_truncated(lad_exec *x, lad_triangle t, lad_cutoff cutoff, lad_truncated out, lad_stack info)
{
    const lad_stack c = out.c, rank = out.rank;
    const lad_stack pending =
        may_truncate(x, t.of, inverse_norm(x, t), lad_scalar(LAD_F64, cutoff.least), cutoff.share);
    lad_stack_copy(x, rank, lad_scalar(LAD_I32, (double)t.of.rows));
    if (!lad_any_positive(x, pending)) {
        lad_trsm(x, t, NULL, c);
        return;
    }
    const lad_stack given = lad_stack_clone(x, c);
    if (lad_any_positive(x, LAD_APPLY(x, LOGICAL_NOT, pending)))
        lad_trsm(x, t, NULL, c);
    if (t.of.rows >= LEAST_SPLIT_ORDER) {
        const size_t mark = x->used;
        solve_across_gap(x, t, cutoff, given, pending, out);
        x->used = mark;
        if (!lad_any_positive(x, pending))
            return;
    }
    const lad_stack svd_rank = lad_stack_like(x, rank), svd_info = lad_stack_clone(x, info);
    const truncated_svd svd = decompose(x, lad_stack_clone(x, t.of), cutoff.least, cutoff.share, svd_info);
    if (!lad_is_empty(out.core)) {
        const lad_stack diagonal = lad_diagonal(out.core);
        LAD_ASSIGN(x, out.core, WHERE, pending, lad_zero(c.dtype), out.core);
        LAD_ASSIGN(x, diagonal, WHERE, pending, lad_stack_cast(x, svd.s, c.dtype), diagonal);
    }
    truncate(x, svd, svd_rank);
    apply_pseudo_inverse(x, svd, given);
    LAD_ASSIGN(x, c, WHERE, pending, given, c);
    LAD_ASSIGN(x, rank, WHERE, pending, svd_rank, rank);
    LAD_ASSIGN(x, info, WHERE, pending, svd_info, info);
}

/* Takes from c its part in the null space of the matrix whose columns, divided by `lengths`, have that SVD.
 * It subtracts a combination of the null vectors themselves, because an orthonormal basis of them is
 * accurate only in the units of the shortest column. */
static void remove_null_part(lad_exec *x, truncated_svd svd, lad_stack lengths, double noise, lad_stack c)
{
    const size_t mark = x->used;
    /* In reverse the null vectors come first, so the leading columns of their QR span them alone. */
    const lad_stack reversal = lad_reversal(x, c.dtype, c.rows), zero = lad_zero(c.dtype);
    const lad_stack basis = lad_times(x, lad_adjoint(svd.vh), reversal);
    const lad_stack kept =
        lad_stack_cast(x, lad_times(x, reversal, lad_stack_cast(x, svd.kept, c.dtype)), LAD_BOOL);
    /* Noise in the place of a short column that takes no part would pass for a way to shorten c. */
    LAD_ASSIGN(x, basis, WHERE, lad_below(x, LAD_APPLY(x, ABS, basis), noise), zero, basis);
    lad_divide_by(x, basis, lengths);

    const lad_stack qr = lad_stack_clone(x, basis), scalars = lad_geqrf(x, qr, lad_info_new(x, qr.count));
    LAD_ASSIGN(x, lad_diagonal(qr), WHERE, kept, lad_scalar(c.dtype, 1), lad_diagonal(qr));
    const lad_stack step = lad_stack_like(x, c), shorter = lad_stack_clone(x, c);
    lad_multiply_by(x, shorter, lengths);
    const lad_stack size = lad_reduce_columns(x, LAD_REDUCE_NORM, shorter);

    /* Twice, since the first leaves rounding errors of the size of what it takes away. */
    for (int pass = 0; pass < 2; pass++) {
        lad_stack_copy(x, step, c);
        lad_reflect(x, qr, scalars, true, step);
        LAD_ASSIGN(x, step, WHERE, kept, zero, step);
        lad_trsm(x, (lad_triangle){qr, .upper = true}, NULL, step);
        lad_stack_copy(x, shorter, c);
        lad_subtract_product(x, shorter, basis, step);
        const lad_stack share = LAD_APPLY(x, DIVIDE, lad_reduce_columns(x, LAD_REDUCE_NORM, step), size);
        LAD_ASSIGN(x, c, WHERE, lad_below(x, share, LONGEST_STEP), shorter, c);
    }
    x->used = mark;
}

/* With r = S D, where S has columns of length 1, D^-1 S^+ c fits as well as r^+ c, and differs from it by a
 * null vector. */
void lad_solve_deficient(lad_exec *x, lad_stack r, bool adjoint, lad_noise noise, lad_stack c, lad_stack rank,
                         lad_stack info)
{
    const lad_stack scaled = lad_stack_clone(x, r), norms = lad_reduce_columns(x, LAD_REDUCE_NORM, r);
    const lad_stack longest = lad_reduce_matrices(x, LAD_REDUCE_MAX, norms);
    LAD_ASSIGN(x, longest, WHERE, lad_above(x, longest, 0), longest, lad_scalar(LAD_F64, 1));
    LAD_ASSIGN(x, norms, WHERE, lad_above(x, norms, 0), norms, longest);
    lad_divide_by(x, scaled, norms);
    const lad_stack lengths = lad_transposed(norms);
    const truncated_svd svd = decompose(x, scaled, 0, noise.share, info);
    if (noise.inexact.data)
        drop_uncertain(x, svd, lengths, &noise);
    truncate(x, svd, rank);

    const lad_stack units = LAD_APPLY(x, DIVIDE, lengths, longest);
    const double negligible = fmax(noise.share, noise.epsilon);
    if (adjoint) {
        remove_null_part(x, svd, units, negligible, c);
        lad_divide_by(x, c, lengths);
        apply_pseudo_inverse(x, (truncated_svd){lad_adjoint(svd.vh), svd.s, lad_adjoint(svd.u), svd.kept}, c);
    } else {
        apply_pseudo_inverse(x, svd, c);
        lad_divide_by(x, c, lengths);
        remove_null_part(x, svd, units, negligible, c);
    }
}
