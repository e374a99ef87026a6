#include "backends/ops/algebra/mixed.h"

#include "backends/ops/algebra/attempt.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/steps.h"
#include "protocol/least.h"

#include <float.h>
#include <math.h>

/* The residual is judged in norm, which holds each equation to its own terms only if few entries are
 * negligible. Such entries would also become subnormal, on which some processors are very slow. */
#define SAMPLED_COLUMNS 16
#define NEGLIGIBLE_ENTRY 0x1p-30
#define MOST_NEGLIGIBLE_SHARE 0.125
/* A pivot that has fallen to this share of its column's entries, or of its entry of a positive diagonal,
 * foretells that refinement will fail. */
#define LEAST_LU_PIVOT 1e-3
#define LEAST_CHOLESKY_PIVOT 3e-5
/* The residual must fall to TOLERANCE roundings times the root of the order, or stop within NOISE times that.
 */
#define TOLERANCE 0.5
#define NOISE 4.0
#define USUAL_STEPS 3
#define REMEMBERED_STEPS 4
/* A step that leaves more than this share of the residual may be finding a small singular value. So a few are
 * free, and later ones pass while the steps since then have left PACE of it on average. */
#define SLOWEST_CONTRACTION 0.5
#define FREE_STEPS 2
#define PACE 0.25
/* A solution that is longer than so many times b, or its first value, does not excuse a larger residual: the
 * matrix may be singular. */
#define MOST_BESIDE_B 1e9
#define MOST_BESIDE_FIRST 1e3
/* An equation whose first residual is this far below b's length is on a scale of its own, which underflows in
 * single precision. */
#define WIDEST_RANGE 0x1p130

/* The columns are factored in stages, which leave those on their right untouched, so that a matrix whose
 * pivots dwindle is given up early. The last stage has over a third of the arithmetic. */
#define STAGES 3
#define STAGE_GRAIN 64
static const double lu_stages[STAGES] = {0.25, 0.72, 1}, cholesky_stages[STAGES] = {0.4, 0.82, 1};

/* diag(rows) a diag(columns)^-1 has columns of about length `size`. */
typedef struct mixed_system {
    lad_stack a, rows, columns;
    double size;
    lad_stack squares; /* for a positive a: the Hermitian blocks of its diagonal, one under another */
    lad_factored factors;
} mixed_system;

static lad_dtype single_of(lad_dtype dtype)
{
    return dtype == LAD_C128 ? LAD_C64 : LAD_F32;
}

static lad_stack reciprocals(lad_exec *x, lad_stack numbers)
{
    return LAD_APPLY(x, DIVIDE, lad_scalar(numbers.dtype, 1), numbers);
}

static int64_t stage_end(const double *stages, int stage, int64_t order)
{
    return stage == STAGES - 1 ? order : (int64_t)(stages[stage] * (double)order) / STAGE_GRAIN * STAGE_GRAIN;
}

static lad_stack sampled_columns(lad_stack a)
{
    a.col_step *= a.cols / SAMPLED_COLUMNS;
    a.cols = SAMPLED_COLUMNS;
    return a;
}

/* `sample` has moduli, as shares of their columns' lengths. */
static bool is_dense(lad_exec *x, lad_stack sample)
{
    const lad_stack negligible = lad_stack_cast(x, lad_below(x, sample, NEGLIGIBLE_ENTRY), LAD_F64);
    return lad_fetch_largest(x, lad_reduce_matrices(x, LAD_REDUCE_SUM, negligible)) <=
           MOST_NEGLIGIBLE_SHARE * (double)sample.rows * (double)sample.cols;
}

/* Only the host factors a block where it lies. */
static lad_stack factorable(lad_exec *x, lad_stack block)
{
    return lad_backend_is_host(x->dispatcher->backend) ? block : lad_stack_clone(x, block);
}

/* Factors the columns from `first` to `end`, given those before. Gives false at a zero or an overflow. */
static bool extend_lu(lad_exec *x, lad_stack lu, lad_stack pivots, int64_t first, int64_t end)
{
    const int64_t width = end - first, rest = lu.rows - first;
    const lad_stack above = lad_block(lu, 0, first, first, width),
                    below = lad_block(lu, first, first, rest, width),
                    beside = lad_block(lu, first, 0, rest, first),
                    own = lad_block(pivots, first, 0, width, 1);
    if (first > 0) {
        lad_swap_rows(x, lad_block(pivots, 0, 0, first, 1), false, lad_block(lu, 0, first, lu.rows, width));
        lad_trsm(x, (lad_triangle){lad_block(lu, 0, 0, first, first), .unit_diagonal = true}, NULL, above);
        lad_subtract_product(x, below, beside, above);
    }
    const lad_stack work = factorable(x, below), info = lad_info_new(x, 1);
    lad_stack_call(x, LAD_GETRF, work,
                   &(lad_matrix_args){
                       .pivots = (int32_t *)own.data, .pivots_stride = width, .info = (int32_t *)info.data});
    lad_stack_copy(x, below, work);
    lad_swap_rows(x, own, false, beside);
    LAD_ASSIGN(x, own, ADD, own, lad_scalar(LAD_I32, (double)first));
    return !lad_fetch_any(x, info);
}

/* A row-major matrix is factored as its transpose, since the residual judges any pivots. */
static bool factor_general(lad_exec *x, mixed_system *s)
{
    const bool flips = !lad_is_column_major(s->a);
    const lad_stack a = flips ? lad_transposed(s->a) : s->a, norms = lad_row_norms(x, a);
    const int64_t n = a.rows;
    if (!lad_are_within(x, norms, 0x1p900))
        return false;
    const lad_stack rows = reciprocals(x, norms);
    size_t mark = x->used;
    const lad_stack sample = LAD_APPLY(x, ABS, sampled_columns(a));
    lad_multiply_by(x, sample, rows);
    lad_normalize_columns(x, sample);
    if (!is_dense(x, sample))
        return false;
    x->used = mark;

    const lad_stack lu = lad_stack_new(x, single_of(a.dtype), 1, n, n),
                    pivots = lad_stack_new(x, LAD_I32, 1, n, 1);
    LAD_COMPUTE(x, lu, "multiply(a, b)", a, lad_stack_cast(x, rows, a.dtype));
    const lad_stack lengths = lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, lu));
    if (!lad_are_within(x, lengths, 0x1p40))
        return false;
    mark = x->used;
    for (int64_t stage = 0, first = 0; stage < STAGES && x->status == LAD_OK; stage++) {
        const int64_t end = stage_end(lu_stages, (int)stage, n);
        if (!extend_lu(x, lu, pivots, first, end))
            return false;
        const lad_stack falls = LAD_APPLY(x, DIVIDE, lad_block(lengths, 0, 0, end, 1),
                                          LAD_APPLY(x, ABS, lad_diagonal(lad_block(lu, 0, 0, end, end))));
        if (end < n && !(lad_fetch_largest(x, falls) * LEAST_LU_PIVOT <= sqrt((double)n)))
            return false;
        x->used = mark;
        first = end;
    }

    const lad_stack columns = lad_in_double(x, lengths);
    s->rows = flips ? reciprocals(x, columns) : rows;
    s->columns = flips ? norms : columns;
    s->size = 1;
    s->factors = lad_factored_lu(lu, pivots);
    lad_factored_divide(&s->factors, rows, lad_scalar(LAD_F64, 1));
    if (flips)
        lad_factored_transpose(&s->factors);
    return true;
}

/* The lower triangle of c = c - a a^H, for two blocks that lie alike. */
static void subtract_square(lad_exec *x, lad_stack c, lad_stack a)
{
    const bool flips = !lad_is_column_major(c);
    lad_call_in_steps(x, LAD_HERK, c.dtype,
                      &(lad_matrix_args){.count = 1,
                                         .m = c.rows,
                                         .n = c.rows,
                                         .k = a.cols,
                                         .a = lad_matrices_of(flips ? lad_transposed(a) : a),
                                         .c = lad_matrices_of(flips ? lad_transposed(c) : c),
                                         .alpha = {-1},
                                         .beta = {1},
                                         .trans_a = flips ? LAD_TRANS_C : LAD_TRANS_N,
                                         .part = lad_part_of(flips)});
}

/* Factors the rows from `first` to `end`, given those before. Gives false if a minor is not positive. */
static bool extend_cholesky(lad_exec *x, lad_stack l, int64_t first, int64_t end)
{
    const int64_t height = end - first;
    const lad_stack beside = lad_block(l, first, 0, height, first),
                    square = lad_block(l, first, first, height, height);
    if (first > 0) {
        lad_trsm(x, (lad_triangle){.of = lad_conjugated(lad_block(l, 0, 0, first, first))}, NULL,
                 lad_transposed(beside));
        subtract_square(x, square, beside);
    }
    const lad_stack work = factorable(x, square), info = lad_info_new(x, 1);
    lad_load_hermitian(x, work, work, false, info);
    lad_potrf(x, work, false, info);
    lad_stack_copy(x, square, work);
    return !lad_fetch_any(x, info);
}

/* l = the lower triangle of diag(rows) a diag(rows), in strips that cover it. */
static void load_positive(lad_exec *x, const mixed_system *s, lad_stack l)
{
    const int64_t n = l.rows, width = s->squares.cols;
    const lad_stack rows = lad_stack_cast(x, s->rows, s->a.dtype);
    for (int64_t left = 0; left < n && x->status == LAD_OK; left += width) {
        const int64_t own = lad_least(width, n - left);
        LAD_COMPUTE(x, lad_block(l, left, left, n - left, own), "multiply(multiply(a, b), c)",
                    lad_block(s->a, left, left, n - left, own), lad_block(rows, left, 0, n - left, 1),
                    lad_transposed(lad_block(rows, left, 0, own, 1)));
        lad_load_whole(x, lad_block(s->squares, left, 0, own, own), lad_block(s->a, left, left, own, own),
                       false, lad_zero(LAD_I32));
    }
}

static bool factor_positive(lad_exec *x, mixed_system *s)
{
    const lad_stack a = s->a;
    const int64_t n = a.rows, half = n / 2;
    s->columns = LAD_APPLY(x, SQRT, LAD_APPLY(x, REAL, lad_diagonal(a)));
    if (!lad_are_within(x, s->columns, 0x1p450))
        return false;
    s->rows = reciprocals(x, s->columns);
    size_t mark = x->used;
    const lad_stack sample = LAD_APPLY(x, ABS, sampled_columns(lad_block(a, half, 0, n - half, half)));
    lad_multiply_by(x, sample, lad_block(s->rows, half, 0, n - half, 1));
    lad_multiply_by(x, sample, sampled_columns(lad_transposed(lad_block(s->rows, 0, 0, half, 1))));
    s->size = hypot(1, sqrt(2.0 / SAMPLED_COLUMNS) *
                           lad_fetch_largest(x, lad_reduce_matrices(x, LAD_REDUCE_NORM, sample)));
    if (!is_dense(x, sample) || !(s->size <= sqrt(2.0 * (double)n)))
        return false;
    x->used = mark;

    const lad_stack room = lad_stack_new(x, single_of(a.dtype), 1, n, n),
                    l = lad_is_column_major(a) ? room : lad_transposed(room);
    s->squares = lad_stack_new(x, a.dtype, 1, n, lad_strip_width(n));
    load_positive(x, s, l);
    mark = x->used;
    for (int64_t stage = 0, first = 0; stage < STAGES && x->status == LAD_OK; stage++) {
        const int64_t end = stage_end(cholesky_stages, (int)stage, n);
        if (!extend_cholesky(x, l, first, end))
            return false;
        const lad_stack roots = LAD_APPLY(x, REAL, lad_diagonal(lad_block(l, 0, 0, end, end)));
        if (end < n && !lad_are_within(x, roots, 1 / sqrt(LEAST_CHOLESKY_PIVOT)))
            return false;
        x->used = mark;
        first = end;
    }
    s->factors = lad_factored_cholesky(l, false);
    lad_factored_divide(&s->factors, s->rows, s->rows);
    return true;
}

/* r = r - a y. Each strip below a positive matrix's diagonal stands for its mirror image too. */
static void subtract_image(lad_exec *x, const mixed_system *s, lad_stack y, lad_stack r)
{
    if (lad_is_empty(s->squares)) {
        lad_subtract_product(x, r, s->a, y);
        return;
    }
    const int64_t n = y.rows, k = y.cols, width = s->squares.cols;
    const lad_stack conjugate = lad_stack_clone(x, lad_conjugated(y));
    for (int64_t left = 0; left < n && x->status == LAD_OK; left += width) {
        const int64_t own = lad_least(width, n - left), end = left + own;
        const lad_stack strip = lad_block(s->a, end, left, n - end, own),
                        part = lad_block(y, left, 0, own, k), out = lad_block(r, left, 0, own, k);
        lad_subtract_product(x, out, lad_block(s->squares, left, 0, own, own), part);
        if (end == n)
            break;
        lad_subtract_product(x, lad_block(r, end, 0, n - end, k), strip, part);
        LAD_ASSIGN(
            x, out, SUBTRACT, out,
            lad_conjugated(lad_times(x, lad_transposed(strip), lad_block(conjugate, end, 0, n - end, k))));
    }
}

/* Corrected solutions, and their corrections in the columns' units. The difference of two is one too. */
typedef struct iterate {
    lad_stack y, change;
} iterate;

static iterate iterate_like(lad_exec *x, lad_stack b)
{
    return (iterate){lad_stack_like(x, b), lad_stack_like(x, b)};
}

static void copy_iterate(lad_exec *x, iterate to, iterate from)
{
    lad_stack_copy(x, to.y, from.y);
    lad_stack_copy(x, to.change, from.change);
}

/* Subtracts from each column the multiple of `direction` that leaves the least correction. The direction's
 * corrections have length 1 or 0. */
static void project_out(lad_exec *x, iterate from, iterate direction)
{
    const size_t mark = x->used;
    const lad_stack amounts = lad_reduce_columns(
        x, LAD_REDUCE_SUM, LAD_APPLY(x, MULTIPLY, lad_conjugated(direction.change), from.change));
    LAD_COMPUTE(x, from.y, "subtract(a, multiply(b, c))", from.y, direction.y, amounts);
    LAD_COMPUTE(x, from.change, "subtract(a, multiply(b, c))", from.change, direction.change, amounts);
    x->used = mark;
}

/* The last few steps, with orthonormal corrections. */
typedef struct history {
    iterate steps[REMEMBERED_STEPS];
    iterate last; /* as it was before it was moved */
    int64_t count;
} history;

/* Remembers the step from the last iterate, and moves `now` to the best combination of them all, as in
 * Anderson's acceleration. That removes the errors along a few small singular values, which would otherwise
 * set the pace. */
static void extrapolate(lad_exec *x, history *past, iterate now)
{
    const iterate step = past->steps[past->count % REMEMBERED_STEPS];
    const int64_t earlier = lad_least(past->count, REMEMBERED_STEPS - 1);
    LAD_ASSIGN(x, step.y, SUBTRACT, now.y, past->last.y);
    LAD_ASSIGN(x, step.change, SUBTRACT, now.change, past->last.change);
    copy_iterate(x, past->last, now);
    for (int64_t back = earlier; back > 0; back--)
        project_out(x, step, past->steps[(past->count - back) % REMEMBERED_STEPS]);
    const lad_stack lengths = lad_reduce_columns(x, LAD_REDUCE_NORM, step.change);
    LAD_ASSIGN(x, lengths, WHERE, lad_above(x, lengths, 0), lengths, lad_scalar(LAD_F64, DBL_MAX));
    lad_divide_by(x, step.y, lengths);
    lad_divide_by(x, step.change, lengths);
    for (int64_t back = earlier; back >= 0; back--)
        project_out(x, now, past->steps[(past->count - back) % REMEMBERED_STEPS]);
    past->count++;
}

/* For each column, in the scaled system: the norm of b, and the most that the solution's may count for. */
typedef struct measures {
    lad_stack of_b, longest;
} measures;

/* The largest residual, in units of the tolerance. */
static double misfit(lad_exec *x, const mixed_system *s, lad_stack y, lad_stack r, measures sizes)
{
    const size_t mark = x->used;
    const lad_stack shares = lad_weighted_norms(x, r, s->rows);
    LAD_COMPUTE(x, shares, "divide(a, add(multiply(minimum(b, c), d), e))", shares,
                lad_weighted_norms(x, y, s->columns), sizes.longest, lad_scalar(LAD_F64, s->size),
                sizes.of_b);
    const double largest = lad_fetch_largest(x, shares);
    x->used = mark;
    return largest / (TOLERANCE * sqrt((double)r.rows) * DBL_EPSILON);
}

static bool has_one_scale(lad_exec *x, const mixed_system *s, lad_stack r, measures sizes)
{
    const size_t mark = x->used;
    const lad_stack shares = LAD_APPLY(x, ABS, r);
    LAD_COMPUTE(x, shares, "where(equal(a, b), c, divide(multiply(a, d), e))", shares, lad_zero(LAD_F64),
                lad_scalar(LAD_F64, 1), s->rows, sizes.of_b);
    const bool has = lad_are_within(x, shares, WIDEST_RANGE);
    x->used = mark;
    return has;
}

static lad_stack last_column(lad_stack a)
{
    return lad_block(a, 0, a.cols - 1, a.rows, 1);
}

/* Rounding may have made a negative eigenvalue positive, and refinement may converge all the same. The error
 * e of the `first` solution then lies along that eigenvector, and e^H a e is negative. Its residual is a e.
 */
static bool curves_upward(lad_exec *x, lad_stack y, lad_stack first, lad_stack residual)
{
    LAD_ASSIGN(x, first, SUBTRACT, first, y);
    LAD_ASSIGN(x, first, MULTIPLY, first, lad_conjugated(residual));
    return lad_fetch_largest(x, LAD_APPLY(x, REAL, lad_reduce_columns(x, LAD_REDUCE_SUM, first))) <= 0;
}

/* y = a^-1 b, where b's last column is random. If every step has lowered the residual, the one that finds it
 * small enough still corrects it, which leaves mere noise. */
static bool refine(lad_exec *x, const mixed_system *s, lad_stack b, lad_stack y, bool needs_close_factors)
{
    const lad_stack r = lad_stack_like(x, b);
    history past = {.last = iterate_like(x, b)};
    for (int i = 0; i < REMEMBERED_STEPS; i++)
        past.steps[i] = iterate_like(x, b);
    lad_stack_copy(x, y, b);
    lad_factored_solve(x, &s->factors, NULL, y);
    const lad_stack first_y = lad_stack_clone(x, last_column(y)), first_r = lad_stack_like(x, first_y);
    const measures sizes = {lad_weighted_norms(x, b, s->rows), lad_weighted_norms(x, y, s->columns)};
    LAD_ASSIGN(x, sizes.of_b, MAXIMUM, sizes.of_b, lad_scalar(LAD_F64, DBL_MIN));
    LAD_COMPUTE(x, sizes.longest, "minimum(multiply(a, b), multiply(c, d))", sizes.longest,
                lad_scalar(LAD_F64, MOST_BESIDE_FIRST), sizes.of_b, lad_scalar(LAD_F64, MOST_BESIDE_B));

    const size_t mark = x->used;
    const lad_cost cost_before = lad_exec_cost_so_far(x);
    double first = 0, last = 1 / DBL_EPSILON;
    bool is_steady = true;
    for (int step = 0;; step++) {
        lad_stack_copy(x, r, b);
        subtract_image(x, s, y, r);
        const double now = misfit(x, s, y, r, sizes);
        if (step == 0) {
            first = now;
            lad_stack_copy(x, first_r, last_column(r));
            if (!has_one_scale(x, s, r, sizes))
                return false;
        }
        const bool has_fallen = now < SLOWEST_CONTRACTION * last,
                   is_done = now <= (has_fallen ? 1 : NOISE) && !(lad_takes_every_step(x) && step < 2),
                   is_on_course =
                       step <= FREE_STEPS ? isfinite(now) : now <= first * pow(PACE, step - FREE_STEPS);
        is_steady = is_steady && (has_fallen || now <= NOISE);
        if ((needs_close_factors && !is_steady) || !(is_done || has_fallen || is_on_course))
            return false;
        if (is_done && !is_steady)
            break;
        lad_factored_solve(x, &s->factors, NULL, r);
        LAD_ASSIGN(x, y, ADD, y, r);
        if (is_done)
            break;
        lad_multiply_by(x, r, s->columns);
        if (step == 0)
            copy_iterate(x, past.last, (iterate){y, r});
        else
            extrapolate(x, &past, (iterate){y, r});
        last = now;
        x->used = mark;
    }
    lad_exec_count_as(x, cost_before, USUAL_STEPS);
    return !lad_fetch_any(x, lad_not_finite(x, y)) &&
           (lad_is_empty(s->squares) || curves_upward(x, last_column(y), first_y, first_r));
}

/* One more right-hand side is random. The others might be in a singular matrix's range, and converge. */
bool lad_solve_mixed(lad_exec *x, lad_mixed_problem p, lad_factored *factors)
{
    const lad_stack a = p.a, b = p.b, solution = p.solution;
    const int64_t n = a.rows, k = solution.count * b.cols;
    const lad_stack sides = lad_stack_new(x, a.dtype, 1, n, k + 1), y = lad_stack_like(x, sides);
    if (x->status != LAD_OK)
        return false;
    const lad_stack given = lad_stack_packed(sides.data, a.dtype, solution.count, n, b.cols),
                    probe = lad_block(sides, 0, k, n, 1);
    lad_stack_copy(x, given, b);
    mixed_system s = {.a = a};
    if (lad_fetch_any(x, lad_not_finite(x, given)) ||
        !(p.positive ? factor_positive(x, &s) : factor_general(x, &s)) || x->status != LAD_OK)
        return false;
    s.factors.dtype = a.dtype;
    lad_stack_copy(x, probe, lad_stack_probe(x, a.dtype, n, 1));
    lad_divide_by(x, probe, s.rows);
    if (!refine(x, &s, sides, y, p.needs_close_factors))
        return false;
    lad_stack_copy(x, solution, lad_stack_packed(y.data, a.dtype, solution.count, n, b.cols));
    *factors = s.factors;
    return true;
}
