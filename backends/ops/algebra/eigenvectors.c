#include "backends/ops/algebra/eigenvectors.h"

#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"

#include <float.h>

/* Residuals, in the units of `verify`, which are to stay under 30. The first is for a matrix's estimate,
 * which may be half of the truth. From the second a vector is made anew. A matrix that is then left with the
 * third has an eigenvalue that no vector fits. */
#define SUSPECT_RESIDUAL 10
#define POOR_RESIDUAL 5
#define UNACCEPTABLE_RESIDUAL 20
#define SUMS 4
/* A random start may have too little of the direction that is sought. */
#define STARTS 3
/* A step of the substitution multiplies its vector by 1 / epsilon at most. */
#define STEPS_BETWEEN_SCALINGS 16

/* |a v - scaled| / (n |a| epsilon) for each column, as a row of f64. Destroys `scaled`. */
static lad_stack residuals(lad_exec *x, lad_stack a, lad_stack v, lad_stack scaled, double epsilon)
{
    lad_subtract_product(x, scaled, lad_stack_cast(x, a, v.dtype), v);
    const lad_stack errors = lad_stack_cast(x, lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, scaled), LAD_F64);
    const lad_stack relative = lad_relative(x, errors, lad_one_norm(x, a));
    lad_divide_by(x, relative, lad_scalar(LAD_F64, (double)a.rows * epsilon));
    return relative;
}

/* For each matrix: whether the largest of the residuals reaches `bound` times the norm of v. */
static lad_stack reaches(lad_exec *x, lad_stack sizes, lad_stack v, double bound)
{
    const lad_stack largest = lad_reduce_matrices(x, LAD_REDUCE_MAX, sizes);
    return lad_not_below(x, lad_relative(x, largest, lad_one_norm(x, v)), bound);
}

/* The residual of a sum of all the vectors has that of each, unless they cancel: so there are several sums,
 * under random phases. */
lad_stack lad_has_poor_eigenvector(lad_exec *x, lad_stack a, lad_stack w, lad_stack v)
{
    if (lad_is_empty(a))
        return lad_zero(LAD_BOOL);
    const lad_stack phases = LAD_APPLY(x, PHASE, lad_stack_probe(x, v.dtype, v.cols, SUMS));
    const lad_stack sum = lad_times(x, v, phases),
                    scaled = lad_times(x, v, LAD_APPLY(x, MULTIPLY, w, phases));
    return reaches(x, residuals(x, a, sum, scaled, lad_epsilon(a.dtype)), v, SUSPECT_RESIDUAL);
}

/* Gives [h; q], one above the other, with a = q h q^H and h upper Hessenberg. */
static lad_stack reduce_to_hessenberg(lad_exec *x, lad_stack a)
{
    const int64_t n = a.rows;
    const lad_stack both = lad_stack_new(x, a.dtype, a.count, 2 * n, n), unread = lad_info_new(x, a.count);
    lad_stack_copy(x, lad_block(both, 0, 0, n, n), a);
    lad_set_identity(x, lad_block(both, n, 0, n, n));
    const size_t mark = x->used;
    for (int64_t j = 1; j < n - 1 && x->status == LAD_OK; j++) {
        const lad_stack rows = lad_block(both, j, j - 1, n - j, n - j + 1),
                        columns = lad_block(both, 0, j, 2 * n, n - j);
        const lad_stack u = lad_stack_clone(x, lad_block(rows, 0, 0, n - j, 1)),
                        scalar = lad_geqrf(x, u, unread);
        lad_stack_copy(x, lad_block(u, 0, 0, 1, 1), lad_scalar(a.dtype, 1));
        const lad_stack scaled = LAD_APPLY(x, MULTIPLY, u, scalar);
        lad_subtract_product(x, rows, u, lad_times(x, lad_adjoint(scaled), rows));
        lad_subtract_product(x, columns, lad_times(x, columns, scaled), lad_adjoint(u));
        x->used = mark;
    }
    return both;
}

static lad_stack row_of(lad_stack a, int64_t row)
{
    return lad_block(a, row, 0, 1, a.cols);
}

/* Makes the rotation that takes (pivot, below) to (length, 0), and gives the length. A negligible pair counts
 * as (epsilon, 0), as inverse iteration needs. */
static lad_stack make_rotation(lad_exec *x, lad_stack pivot, lad_stack below, lad_stack cosine,
                               lad_stack sine)
{
    const lad_stack pair = lad_stack_new(x, pivot.dtype, pivot.count, 2, pivot.cols);
    lad_stack_copy(x, row_of(pair, 0), pivot);
    lad_stack_copy(x, row_of(pair, 1), below);
    const lad_stack negligible = lad_below(x, lad_reduce_columns(x, LAD_REDUCE_NORM, pair), DBL_EPSILON);
    LAD_ASSIGN(x, row_of(pair, 0), WHERE, negligible, lad_scalar(pair.dtype, DBL_EPSILON), pivot);
    const lad_stack length = lad_reduce_columns(x, LAD_REDUCE_NORM, pair);
    lad_divide_by(x, pair, length);
    lad_stack_copy(x, cosine, row_of(pair, 0));
    lad_stack_copy(x, sine, row_of(pair, 1));
    return length;
}

/* out = s a + t b, where out may be a. */
static void combine(lad_exec *x, lad_stack out, lad_stack s, lad_stack a, lad_stack t, lad_stack b)
{
    const size_t mark = x->used;
    const lad_stack second = LAD_APPLY(x, MULTIPLY, b, t);
    LAD_ASSIGN(x, out, MULTIPLY, a, s);
    LAD_ASSIGN(x, out, ADD, out, second);
    x->used = mark;
}

/* Column j of y = a multiple of (h - shifts[j])^-1 y, for a Hessenberg h of norm about 1, in O(n^2) each.
 *
 * Rotations of neighbouring columns, from the last, make h - shift triangular. Each finishes the column that
 * back substitution needs next, so only the column in hand is stored (Henry, 1994). */
static void solve_shifted(lad_exec *x, lad_stack h, lad_stack shifts, lad_stack y)
{
    const int64_t n = h.rows;
    const lad_stack in_hand = lad_stack_like(x, y), cosines = lad_stack_like(x, y),
                    sines = lad_stack_like(x, y);
    lad_stack_copy(x, in_hand, lad_block(h, 0, n - 1, n, 1));
    LAD_ASSIGN(x, row_of(in_hand, n - 1), SUBTRACT, row_of(in_hand, n - 1), shifts);
    const size_t mark = x->used;
    for (int64_t i = n - 1; i >= 0; i--, x->used = mark) {
        const lad_stack c = row_of(cosines, i), s = row_of(sines, i), entry = row_of(y, i);
        const lad_stack below = i > 0 ? lad_block(h, i, i - 1, 1, 1) : lad_zero(h.dtype);
        lad_divide_by(x, entry, make_rotation(x, row_of(in_hand, i), below, c, s));
        if (i == 0) { /* the last rotation has one column, whose phase it changes */
            lad_multiply_by(x, entry, lad_conjugated(c));
            continue;
        }
        const lad_stack held = lad_block(in_hand, 0, 0, i, n), rest = lad_block(y, 0, 0, i, n);
        const lad_stack next = lad_stack_like(x, held), finished = lad_stack_like(x, held);
        lad_stack_copy(x, next, lad_block(h, 0, i - 1, i, 1));
        LAD_ASSIGN(x, row_of(next, i - 1), SUBTRACT, row_of(next, i - 1), shifts);
        combine(x, finished, LAD_APPLY(x, MULTIPLY, lad_conjugated(c), entry), held,
                LAD_APPLY(x, MULTIPLY, lad_conjugated(s), entry), next);
        LAD_ASSIGN(x, rest, SUBTRACT, rest, finished);
        combine(x, held, LAD_APPLY(x, NEGATIVE, s), held, c, next);
        if (i % STEPS_BETWEEN_SCALINGS == 0)
            lad_normalize_columns(x, y);
    }
    for (int64_t i = 1; i < n; i++, x->used = mark) {
        const lad_stack c = row_of(cosines, i), s = row_of(sines, i), upper = row_of(y, i - 1),
                        lower = row_of(y, i);
        const lad_stack negated = LAD_APPLY(x, NEGATIVE, upper);
        combine(x, upper, c, upper, lad_conjugated(s), lower);
        combine(x, lower, lad_conjugated(c), lower, s, negated);
    }
}

/* Real numbers, from `probe`. The second of two conjugate eigenvalues gets the column of the first. */
static lad_stack new_starts(lad_exec *x, lad_stack probe, lad_stack shifts, bool has_pairs)
{
    const int64_t n = probe.rows;
    const lad_stack starts = lad_stack_new(x, shifts.dtype, shifts.count, n, n);
    const lad_stack is_second = has_pairs ? lad_below(x, LAD_APPLY(x, IMAG, shifts), 0) : lad_zero(LAD_BOOL);
    const size_t mark = x->used;
    lad_stack_convert(
        x, starts,
        LAD_APPLY(x, WHERE, is_second, lad_block(probe, 0, 0, n, n), lad_block(probe, 0, 1, n, n)));
    x->used = mark;
    return starts;
}

static void measure(lad_exec *x, lad_stack sizes, lad_stack a, lad_stack w, lad_stack v, double epsilon)
{
    const size_t mark = x->used;
    const lad_stack residual = residuals(x, a, v, LAD_APPLY(x, MULTIPLY, v, lad_transposed(w)), epsilon);
    LAD_ASSIGN(x, sizes, DIVIDE, residual, lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, v));
    x->used = mark;
}

/* One step of inverse iteration on the matrix as it is, not balanced. A second step could make it worse. */
lad_stack lad_repair_eigenvectors(lad_exec *x, lad_stack a, lad_stack w, lad_stack v, double epsilon)
{
    const int64_t n = a.rows;
    const lad_stack best = lad_stack_new(x, LAD_F64, a.count, 1, n), latest = lad_stack_like(x, best);
    measure(x, best, a, w, v, epsilon);
    if (!lad_any_positive(x, lad_not_below(x, best, POOR_RESIDUAL)))
        return lad_zero(LAD_BOOL);

    const lad_stack both = lad_stack_cast(x, reduce_to_hessenberg(x, a), v.dtype);
    const lad_stack h = lad_block(both, 0, 0, n, n), q = lad_block(both, n, 0, n, n);
    const lad_stack norm = lad_one_norm(x, a), shifts = lad_stack_clone(x, lad_transposed(w));
    const lad_stack probe = lad_stack_probe(x, LAD_F64, n, n + STARTS);
    lad_divide_by(x, h, norm);
    lad_divide_by(x, shifts, norm);
    const size_t mark = x->used;
    for (int start = 0; start < STARTS; start++, x->used = mark) {
        const lad_stack poor = lad_not_below(x, best, POOR_RESIDUAL);
        if (!lad_any_positive(x, poor))
            break;
        const lad_stack y = new_starts(x, lad_block(probe, 0, start, n, n + 1), shifts, a.dtype != v.dtype);
        const size_t solving = x->used;
        solve_shifted(x, h, shifts, y);
        x->used = solving;
        const lad_stack made = lad_times(x, q, y);
        lad_normalize_columns(x, made);
        measure(x, latest, a, w, made, epsilon);
        const lad_stack taken = LAD_APPLY(x, WHERE, poor, LAD_APPLY(x, LESS, latest, best), poor);
        LAD_ASSIGN(x, v, WHERE, taken, made, v);
        LAD_ASSIGN(x, best, WHERE, taken, latest, best);
    }
    lad_multiply_by(x, best, lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, v));
    return reaches(x, best, v, UNACCEPTABLE_RESIDUAL);
}
