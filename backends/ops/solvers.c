/* solve and inv. A general matrix gets up to three tries, each checked:
 *
 *     1. LU with partial pivoting
 *     2. the same in double precision, equilibrated and refined, for overflow and for rows of unlike sizes
 *     3. Householder QR in the place of that LU, for growth
 *
 * Before those, a large system in double precision may be solved with factors in single. */
#include "backends/growth_limits.h"
#include "backends/ops/algebra/attempt.h"
#include "backends/ops/algebra/growth.h"
#include "backends/ops/algebra/inverse.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/mixed.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"
#include "backends/ops/system.h"
#include "protocol/least.h"

#include <math.h>

/* Refinement may fail after all of the factoring, so it is tried only where it should save this much. */
#define MOST_MIXED_SHARE 0.75
/* A quicker job would notice the time that it takes to estimate so many steps. */
#define LEAST_MIXED_NS 1e7
/* With more right-hand sides for each row, it would take more scratch than the standard method. */
#define MOST_MIXED_SIDES (1.0 / 64)

static lad_factored spread_lu(lad_exec *x, const lad_slice *slice, lad_stack lu, lad_stack pivots)
{
    const lad_stack spread = lad_spread(x, slice, 0, lu);
    return lad_factored_lu(spread, lad_spread(x, slice, 0, pivots));
}

/* Where a is `lower` triangular, takes the factors a D^-1 and D, for its diagonal D. Pivoting would fill in
 * its zeros, and might hide that it is singular. */
static void keep_lower_triangles(lad_exec *x, lad_stack a, lad_stack lower, lad_stack lu, lad_stack pivots,
                                 lad_stack info)
{
    const lad_stack own_info = lad_not_finite(x, a), diagonal = lad_diagonal(a);
    lad_screen_diagonal(x, a, own_info);
    LAD_ASSIGN(x, info, WHERE, lower, own_info, info);
    LAD_ASSIGN(x, lu, WHERE, lower, a, lu);
    lad_divide_by(x, lu, lad_transposed(LAD_APPLY(x, WHERE, lower, diagonal, lad_scalar(a.dtype, 1))));
    LAD_ASSIGN(x, lad_diagonal(lu), WHERE, lower, diagonal, lad_diagonal(lu));
    LAD_ASSIGN(x, pivots, WHERE, lower, lad_zero(LAD_I32), pivots); /* which swaps nothing */
}

/* `lower` may be NULL. */
static lad_factored factor_general(lad_exec *x, const lad_slice *slice, lad_stack a, const lad_stack *lower,
                                   lad_stack info)
{
    const lad_stack row_norms = lad_row_norms(x, a), lu = lad_place_to_factor(x, slice, a);
    const lad_stack pivots = lad_stack_new(x, LAD_I32, a.count, a.rows, 1);
    lad_load(x, lu, a, info);
    lad_checked_lu(x, lu, pivots, &row_norms, info);
    if (lower && lad_any_positive(x, *lower))
        keep_lower_triangles(x, a, *lower, lu, pivots, info);
    return spread_lu(x, slice, lu, pivots);
}

/* Marks a matrix for QR only if its growth is real: without growth, LU keeps digits of a triangular or graded
 * matrix that QR loses. */
static lad_factored factor_by_lu(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack lu = lad_stack_clone(x, a), pivots = lad_stack_new(x, LAD_I32, a.count, a.rows, 1);
    const lad_stack outcome = lad_getrf(x, lu, pivots, info, LAD_INFO_RETRY);
    lad_info_mark(x, info, lad_has_grown(x, a, lu, lad_column_growth_limit(a.rows)), LAD_INFO_RETRY);
    lad_info_merge(x, info, outcome);
    return spread_lu(x, slice, lu, pivots);
}

static lad_factored factor_by_qr(lad_exec *x, const lad_slice *slice, lad_stack r, lad_stack info)
{
    const lad_stack q = lad_stack_like(x, r);
    lad_orgqr(x, q, r, lad_geqrf(x, r, info));
    lad_screen_diagonal(x, r, info);
    const lad_stack spread = lad_spread(x, slice, 0, q);
    return lad_factored_qr(spread, lad_spread(x, slice, 0, r));
}

static lad_factored factor_again(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack scaled = lad_in_double(x, a);
    lad_screen(x, scaled, info);
    const lad_stack rows = lad_equilibrate_rows(x, scaled), columns = lad_scale_columns_into_range(x, scaled);
    lad_factored factors =
        slice->retries == 1 ? factor_by_lu(x, slice, scaled, info) : factor_by_qr(x, slice, scaled, info);
    const lad_stack spread_rows = lad_spread(x, slice, 0, rows);
    lad_factored_divide(&factors, spread_rows, lad_transposed(lad_spread(x, slice, 0, columns)));
    return factors;
}

static lad_factored factor_positive(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack factor = lad_is_column_major(a)
                                 ? lad_place_to_factor(x, slice, a)
                                 : lad_transposed(lad_place_to_factor(x, slice, lad_transposed(a)));
    lad_load_hermitian(x, factor, a, false, info);
    lad_potrf(x, factor, false, info);
    return lad_factored_cholesky(lad_spread(x, slice, 0, factor), false);
}

static bool holds_for_all(lad_exec *x, lad_stack truths)
{
    return !lad_any_positive(x, LAD_APPLY(x, LOGICAL_NOT, truths));
}

/* Matrices of several kinds all go by LU, which leaves an upper triangle as it is. */
static lad_factored factor_as_detected(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    if (a.count == 0 || a.rows < 2)
        return factor_general(x, slice, a, NULL, info);
    const lad_stack lower = lad_is_triangular(x, a, false);
    const bool are_lower = holds_for_all(x, lower);
    if (are_lower || holds_for_all(x, lad_is_triangular(x, a, true))) {
        lad_screen(x, a, info);
        lad_screen_diagonal(x, a, info);
        return lad_factored_triangle((lad_triangle){lad_spread(x, slice, 0, a), .upper = !are_lower});
    }
    const size_t mark = x->used;
    if (holds_for_all(x, lad_is_hermitian(x, a)) || x->is_dry_run) {
        const lad_stack failure = lad_info_new(x, a.count);
        const lad_factored factors = factor_positive(x, slice, a, failure);
        if (!lad_any_positive(x, lad_stack_cast(x, failure, LAD_BOOL)))
            return factors;
    }
    x->used = mark;
    return factor_general(x, slice, a, &lower, info);
}

/* The 1-norm of the Hermitian matrices whose lower triangles are in `a`, a strip of columns at a time. */
static lad_stack hermitian_norm(lad_exec *x, lad_stack a)
{
    const int64_t n = a.rows, width = lad_strip_width(n);
    if (n <= 4 * width)
        return lad_one_norm(x, lad_hermitian(x, a, false));
    const lad_stack sums = lad_stack_new(x, lad_dtype_real(a.dtype), a.count, 1, n);
    const size_t mark = x->used;
    lad_stack_copy(x, sums, lad_zero(sums.dtype));
    for (int64_t left = 0; left < n && x->status == LAD_OK; left += width) {
        const int64_t own = lad_least(width, n - left), end = left + own;
        const lad_stack below = lad_block(a, end, left, n - end, own);
        const lad_stack parts[] = {lad_hermitian(x, lad_block(a, left, left, own, own), false), below,
                                   lad_transposed(below)};
        for (int i = 0; i < (end < n ? 3 : 1); i++) {
            const lad_stack to = lad_block(sums, 0, i == 2 ? end : left, 1, parts[i].cols);
            LAD_ASSIGN(x, to, ADD, to, lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, parts[i]));
        }
        x->used = mark;
    }
    return lad_one_norm(x, sums);
}

/* The first input's own matrices, as `strict` leaves them, and their info. */
typedef struct given_matrix {
    lad_stack a, info;
    lad_linear_system system; /* but for its factors */
} given_matrix;

static given_matrix read_input(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const bool positive = options->assume == LAD_ASSUME_POSITIVE;
    const lad_stack own = lad_own_input(x, slice, 0), info = lad_own_info(x, slice, own);
    const lad_stack a = positive && options->strict ? lad_require_hermitian(x, own, false, info) : own;
    lad_linear_system system = {.has_original = true};
    if (options->verify || slice->retries > 0) {
        const lad_stack whole = positive ? lad_hermitian(x, a, false) : a;
        system.norm = lad_spread(x, slice, 0, lad_one_norm(x, whole));
        system.original = lad_spread(x, slice, 0, whole);
    } else if (options->condition || options->strict) {
        system.norm = lad_spread(x, slice, 0, positive ? hermitian_norm(x, a) : lad_one_norm(x, a));
    }
    return (given_matrix){a, info, system};
}

/* Factors each matrix once, however many systems share it. */
static lad_linear_system factor_input(lad_exec *x, const lad_slice *slice, given_matrix given)
{
    const int assume = slice->plan->options.assume;
    if (assume == LAD_ASSUME_POSITIVE)
        given.system.a = factor_positive(x, slice, given.a, given.info);
    else if (slice->retries > 0)
        given.system.a = factor_again(x, slice, given.a, given.info);
    else if (assume == LAD_ASSUME_DETECT)
        given.system.a = factor_as_detected(x, slice, given.a, given.info);
    else
        given.system.a = factor_general(x, slice, given.a, NULL, given.info);
    lad_publish_info(x, slice, given.info);
    return given.system;
}

static bool solve_fused(lad_exec *x, const lad_slice *slice)
{
    const int assume = slice->plan->options.assume;
    return lad_fused_solve(x, slice,
                           assume == LAD_ASSUME_POSITIVE ? LAD_SYSTEM_POSITIVE : LAD_SYSTEM_GENERAL);
}

/* A system whose matrix is known to be `positive` definite, or to need LU. */
typedef struct known_system {
    const lad_slice *slice;
    lad_stack a, b, info;
    bool positive;
} known_system;

static lad_mixed_problem pose_mixed(const known_system *s)
{
    const lad_options *options = &s->slice->plan->options;
    return (lad_mixed_problem){s->a, s->b, lad_output(s->slice, 0), s->positive,
                               options->condition || options->strict};
}

static void take_mixed(lad_exec *x, const void *problem)
{
    lad_solve_mixed(x, pose_mixed(problem), &(lad_factored){0});
}

static void take_standard(lad_exec *x, const void *problem)
{
    const known_system *s = problem;
    const lad_factored factors = s->positive ? factor_positive(x, s->slice, s->a, s->info)
                                             : factor_general(x, s->slice, s->a, NULL, s->info);
    lad_factored_solve(x, &factors, NULL, lad_stack_clone(x, lad_output(s->slice, 0)));
}

static bool mixed_pays(lad_exec *x, known_system s)
{
    return lad_estimate_ns(x, take_mixed, &s) < MOST_MIXED_SHARE * lad_estimate_ns(x, take_standard, &s);
}

/* Whether a matrix may be positive definite. It is never so in a dry run. */
static bool looks_positive(lad_exec *x, lad_stack a)
{
    return !lad_fetch_any(x,
                          LAD_APPLY(x, LESS_EQUAL, LAD_APPLY(x, REAL, lad_diagonal(a)), lad_zero(LAD_F64))) &&
           lad_fetch_any(x, lad_is_hermitian(x, a));
}

/* Runs the whole job with factors in single precision, if that pays and passes its check. */
static bool solve_mixed(lad_exec *x, const lad_slice *slice, given_matrix given, lad_stack b, bool positive)
{
    const size_t mark = x->used;
    const known_system known = {slice, given.a, b, given.info, positive};
    const bool is_kept = mixed_pays(x, known) && lad_solve_mixed(x, pose_mixed(&known), &given.system.a);
    if (is_kept) {
        given.system.is_solved = true;
        lad_publish_info(x, slice, given.info);
        lad_solve_system(x, slice, &given.system, b);
        if (!lad_fetch_any(x, lad_info(slice)))
            x->methods |= 1U << LAD_BY_MIXED_PRECISION;
    }
    x->used = mark;
    return is_kept;
}

static bool attempt_mixed(lad_exec *x, const lad_slice *slice, given_matrix given, lad_stack b)
{
    const lad_stack a = given.a;
    if (slice->retries > 0 || a.count != 1 || lad_dtype_real(a.dtype) != LAD_F64 || lad_is_empty(b) ||
        (double)slice->count * (double)b.cols + 1 > MOST_MIXED_SIDES * (double)a.rows ||
        !lad_may_attempt(x, a) || a.rows < LAD_LEAST_MIXED_ORDER ||
        lad_arithmetic_ns(x, a.dtype, pow((double)a.rows, 3)) < LEAST_MIXED_NS)
        return false;
    const int assume = slice->plan->options.assume;
    const size_t mark = x->used;
    bool positive = assume == LAD_ASSUME_POSITIVE;
    if (assume == LAD_ASSUME_DETECT) {
        if (!mixed_pays(x, (known_system){slice, a, b, given.info, false}))
            return false;
        positive = looks_positive(x, a);
        x->used = mark;
        if (lad_takes_every_step(x))
            solve_mixed(x, slice, given, b, true);
    }
    return solve_mixed(x, slice, given, b, positive) && !lad_takes_every_step(x);
}

static void run_solve(lad_exec *x, const lad_slice *slice)
{
    if (solve_fused(x, slice))
        return;
    const given_matrix given = read_input(x, slice);
    const lad_stack b = lad_input(x, slice, 1);
    if (attempt_mixed(x, slice, given, b))
        return;
    const lad_linear_system system = factor_input(x, slice, given);
    lad_solve_system(x, slice, &system, b);
}
LAD_COMPOSE(solve, .run = run_solve, .retry = run_solve);

static void run_inv(lad_exec *x, const lad_slice *slice)
{
    if (solve_fused(x, slice))
        return;
    const lad_options *options = &slice->plan->options;
    lad_linear_system system = factor_input(x, slice, read_input(x, slice));
    system.inverts = true;
    /* Only the receipt and the refinement read it. */
    lad_stack identity = lad_output(slice, 0);
    if (options->verify || slice->retries > 0) {
        identity = lad_stack_new(x, identity.dtype, slice->count > 0, identity.rows, identity.cols);
        lad_set_identity(x, identity);
    }
    /* A dry run has detected nothing, but must also see the steps for a positive definite matrix. */
    if (x->is_dry_run && options->assume == LAD_ASSUME_DETECT) {
        const lad_factored positive = lad_factored_cholesky(lad_input(x, slice, 0), false);
        lad_factored_invert(x, &positive, lad_workplace(x, lad_output(slice, 0)));
    }
    lad_solve_system(x, slice, &system, identity);
}
LAD_COMPOSE(inv, .run = run_inv, .retry = run_inv);
