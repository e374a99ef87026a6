/* Least squares and the pseudo-inverse. Householder QR of a, or of a^H if that is the tall one, leaves a
 * square triangular system:
 *
 *     tall   a = Q R       R x = Q^H b
 *     wide   a = R^H Q^H   R^H y = b, x = Q y
 *
 * R has a's singular values, so the drivers differ only in how they solve that system: by substitution, or
 * by its pseudo-inverse. Single precision is trusted only with matrices that are well conditioned; the first
 * retry takes the others in double, and the second those of them that may be rank-deficient.
 *
 * A matrix that is far from square, and clearly has full rank, gets its R from Cholesky QR in double instead.
 */
#include "backends/ops/algebra/attempt.h"
#include "backends/ops/algebra/cholesky_qr.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/rank.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/fused_qr.h"
#include "backends/ops/operands.h"
#include "backends/ops/tall.h"

#include <float.h>
#include <math.h>

/* The error can grow as the square of the condition number, so past about epsilon^(-1/3) it is too large. */
#define MAX_SINGLE_CONDITION 200.0
/* Long sums lose digits of their own, which leaves less to spare. */
#define LONG_SUM 16384
#define MAX_SINGLE_CONDITION_IF_LONG 3.0
#define MAX_SINGLE_WEIGHT 16.0
/* NumPy's pinv takes a column that is this much shorter than the longest for rounding noise. */
#define PINV_SHORTEST_COLUMN 1e-15
/* Cholesky QR leaves to the standard method any matrix within this factor of losing rank. */
#define RANK_MARGIN 2.0

typedef struct problem {
    lad_stack tall; /* a, or a^H if `wide` */
    lad_stack b, out;
    bool wide;
    double shortest_column; /* of `tall` that is not taken for zero, as a share of the longest */
} problem;

static bool is_single(lad_stack a)
{
    return lad_dtype_real(a.dtype) == LAD_F32;
}

static bool tries_single(const lad_slice *slice, const problem *p)
{
    return is_single(p->tall) && !lad_options_choose_svd(&slice->plan->options);
}

/* The most that rounding its entries to single precision does to a singular value, with columns of length 1.
 */
static double data_noise(lad_stack tall)
{
    return is_single(tall) ? 2 * sqrt((double)tall.cols) * FLT_EPSILON : 0;
}

/* Householder's errors grow about as the root of the length. The usual bound, which grows as the length,
 * would drop real columns of a very tall matrix. */
static double arithmetic_noise(lad_stack tall)
{
    return 8 * sqrt((double)tall.rows) * DBL_EPSILON;
}

/* The SVD driver drops the singular values up to this share of the largest. */
static double cutoff_share(const lad_options *options, lad_stack tall)
{
    return lad_option_given(options, LAD_OPT_RCOND) ? options->rcond
                                                    : fmax((double)tall.rows * DBL_EPSILON, data_noise(tall));
}

/* The sizes of the entries that may have been rounded, in f64. Whole numbers that fit the digits are taken as
 * exact. */
static lad_stack inexact_entries(lad_exec *x, lad_stack a)
{
    const lad_stack sizes = lad_stack_new(x, LAD_F64, a.count, a.rows, a.cols);
    const size_t mark = x->used;
    const lad_stack own = LAD_APPLY(x, ABS, a),
                    fraction = LAD_APPLY(x, MINIMUM, own, lad_scalar(LAD_F32, 0x1p24));
    lad_stack_convert(x, fraction, lad_stack_cast(x, fraction, LAD_I32));
    LAD_ASSIGN(x, own, WHERE, LAD_APPLY(x, LESS, fraction, own), own, lad_zero(LAD_F32));
    lad_stack_convert(x, sizes, own);
    x->used = mark;
    return sizes;
}

static void drop_short_columns(lad_exec *x, lad_stack r, double share)
{
    const lad_stack lengths = lad_reduce_columns(x, LAD_REDUCE_NORM, r);
    const lad_stack least = lad_reduce_matrices(x, LAD_REDUCE_MAX, lengths);
    lad_multiply_by(x, least, lad_scalar(least.dtype, share));
    LAD_ASSIGN(x, least, MINIMUM, least, lad_scalar(least.dtype, 0.5)); /* spares whole numbers */
    LAD_ASSIGN(x, r, WHERE, LAD_APPLY(x, LESS, least, lengths), r, lad_zero(r.dtype));
}

/* The least singular value of r, with its columns scaled to length 1, for which substitution will do. */
static double least_for_substitution(lad_stack tall, lad_stack r, double noise)
{
    if (is_single(r))
        return 1 / (tall.rows > LONG_SUM ? MAX_SINGLE_CONDITION_IF_LONG : MAX_SINGLE_CONDITION);
    return fmax(noise, data_noise(tall));
}

/* c = t^+ c by the job's driver, where t is r or its adjoint. `core` is as for lad_solve_truncated. */
static void solve_triangle(lad_exec *x, const lad_slice *slice, const problem *p, lad_noise noise,
                           lad_stack r, lad_stack c, lad_stack rank, lad_stack core, lad_stack info)
{
    const lad_options *options = &slice->plan->options;
    const lad_triangle t = {p->wide ? lad_adjoint(r) : r, .upper = !p->wide};
    if (lad_options_choose_svd(options)) {
        lad_solve_truncated(x, t, (lad_cutoff){options->cutoff, cutoff_share(options, p->tall)},
                            (lad_truncated){c, rank, core}, info);
        return;
    }
    if (p->shortest_column > 0)
        drop_short_columns(x, r, p->shortest_column);

    const lad_stack full_rank = lad_scalar(LAD_I32, (double)r.rows);
    const lad_stack deficiency = lad_find_deficiency(x, r, least_for_substitution(p->tall, r, noise.share));
    const bool leaves_to_retry =
        tries_single(slice, p) && (is_single(r) || (slice->retries < 2 && options->driver != LAD_DRIVER_QR));
    if (leaves_to_retry)
        lad_info_mark(x, info, deficiency, LAD_INFO_RETRY);
    if (leaves_to_retry || options->driver == LAD_DRIVER_QR || !lad_any_positive(x, deficiency)) {
        lad_info_merge(x, info, deficiency);
        lad_stack_copy(x, rank, full_rank);
        lad_trsm(x, t, NULL, c);
        return;
    }

    if (is_single(p->tall)) {
        noise.epsilon = 2 * FLT_EPSILON;
        noise.inexact = inexact_entries(x, p->tall);
    }
    /* Both ways run on the whole slice, and each matrix takes its own, whatever its neighbours are. */
    const lad_stack deficient = lad_stack_cast(x, deficiency, LAD_BOOL), svd_info = lad_stack_clone(x, info);
    const lad_stack shortest = lad_stack_clone(x, c);
    lad_solve_deficient(x, r, p->wide, noise, shortest, rank, svd_info);
    lad_trsm(x, t, NULL, c);
    LAD_ASSIGN(x, c, WHERE, deficient, shortest, c);
    LAD_ASSIGN(x, rank, WHERE, deficient, rank, full_rank);
    LAD_ASSIGN(x, info, WHERE, deficient, svd_info, info);
}

/* Whether some rows are far heavier than the geometric mean. Their rounding errors fall on the light ones. */
static lad_stack has_heavy_rows(lad_exec *x, lad_stack a)
{
    const lad_stack logarithms = lad_row_norms(x, a);
    lad_divide_by(x, logarithms, lad_reduce_columns(x, LAD_REDUCE_MAX, logarithms));
    LAD_ASSIGN(x, logarithms, WHERE, lad_above(x, logarithms, 0), LAD_APPLY(x, LOG, logarithms),
               lad_zero(logarithms.dtype));
    return lad_below(x, lad_reduce_columns(x, LAD_REDUCE_SUM, logarithms),
                     -(double)a.rows * log(MAX_SINGLE_WEIGHT));
}

/* Completes the outputs, from the slice's info, and writes the condition. */
static void conclude(lad_exec *x, const lad_slice *slice, const problem *p, lad_stack r, lad_stack rank,
                     lad_stack core)
{
    const lad_stack info = lad_info(slice);
    lad_fill_nan(x, p->out, info);
    LAD_ASSIGN(x, lad_output(slice, 1), WHERE, lad_stack_cast(x, info, LAD_BOOL), lad_zero(LAD_I32), rank);
    if (slice->plan->options.core) {
        lad_stack_convert(x, lad_output(slice, 2), core);
        lad_fill_nan(x, lad_output(slice, 2), info);
    }
    if (slice->plan->options.condition) {
        const lad_factored triangle = lad_factored_triangle((lad_triangle){r, .upper = true});
        lad_report_put(x, slice, LAD_REPORT_RCOND,
                       lad_reciprocal_condition(x, &triangle, lad_one_norm(x, r)));
    }
}

/* Writes the outputs, info and the condition. In single precision, whatever fails is to be tried again. */
static void solve(lad_exec *x, const lad_slice *slice, const problem *p)
{
    const bool in_double =
        !tries_single(slice, p) || slice->retries > 0 || p->tall.rows > LAD_MAX_SINGLE_REFLECTOR;
    const lad_options *options = &slice->plan->options;
    const lad_dtype dtype = in_double ? lad_dtype_double(p->tall.dtype) : p->tall.dtype;
    const int64_t order = p->tall.cols, length = p->tall.rows;
    const lad_stack screened = lad_info_new(x, p->tall.count), rank = lad_stack_like(x, screened);

    const lad_stack is_weighted = in_double ? lad_zero(LAD_BOOL) : has_heavy_rows(x, p->tall);
    const bool widens = dtype != p->tall.dtype;
    const lad_stack reflectors = widens ? lad_in_double(x, p->tall) : lad_place_to_factor(x, slice, p->tall);
    lad_load(x, reflectors, widens ? reflectors : p->tall, screened);
    const lad_stack info = lad_stack_clone(x, screened), scalars = lad_geqrf(x, reflectors, info);
    const lad_stack r =
        lad_triangle_clone(x, (lad_triangle){lad_block(reflectors, 0, 0, order, order), .upper = true});
    lad_replace_nonfinite(x, r, info);

    const lad_stack work = lad_stack_new(x, dtype, slice->count, length, p->b.cols);
    if (x->status != LAD_OK)
        return;
    lad_stack_convert(x, lad_block(work, 0, 0, p->b.rows, work.cols), p->b);
    lad_stack_copy(x, lad_block(work, p->b.rows, 0, length - p->b.rows, work.cols), lad_zero(dtype));
    if (!p->wide)
        lad_reflect(x, reflectors, scalars, true, work);
    const lad_stack core = lad_stack_clone(x, lad_substack(r, 0, options->core ? r.count : 0));
    const size_t mark = x->used;
    const lad_noise noise = {arithmetic_noise(p->tall), .reflectors = reflectors, .scalars = scalars};
    solve_triangle(x, slice, p, noise, r, lad_block(work, 0, 0, order, work.cols), rank, core, info);
    x->used = mark;
    if (p->wide)
        lad_reflect(x, reflectors, scalars, false, work);

    const lad_stack solution = lad_block(work, 0, 0, p->out.rows, work.cols), final_info = lad_info(slice);
    lad_stack_convert(x, p->out, solution);
    lad_stack_copy(x, final_info, in_double ? info : screened);
    if (!in_double) {
        lad_info_mark(x, final_info, info, LAD_INFO_RETRY);
        lad_info_mark(x, final_info, is_weighted, LAD_INFO_RETRY);
    }
    lad_info_mark(x, final_info, lad_overflowed(x, solution, p->b),
                  in_double ? LAD_INFO_NOT_FINITE : LAD_INFO_RETRY);
    conclude(x, slice, p, r, rank, core);
}

/* Whether the job's driver is sure to keep every singular value of a first pass's triangle. */
static bool has_full_rank(lad_exec *x, const lad_options *options, const problem *p,
                          const lad_cholesky_qr *qr)
{
    const double inverse = lad_fetch_largest(x, lad_frobenius_norm(x, qr->inverse)),
                 norm = lad_fetch_largest(x, lad_frobenius_norm(x, qr->r));
    const double nearness = lad_options_choose_svd(options)
                                ? inverse * (options->cutoff + cutoff_share(options, p->tall) * norm)
                                : fmax(qr->condition * fmax(arithmetic_noise(p->tall), data_noise(p->tall)),
                                       inverse * norm * p->shortest_column);
    return nearness * RANK_MARGIN < 1;
}

/* The same as `solve`, for one matrix. Gives false where only that can tell the result. */
static bool solve_by_cholesky(lad_exec *x, const lad_slice *slice, const problem *p)
{
    const lad_options *options = &slice->plan->options;
    const lad_dtype dtype = lad_dtype_double(p->tall.dtype);
    const lad_stack a = lad_widened(x, p->tall);
    lad_cholesky_qr qr;
    if (!lad_cholesky_qr_begin(x, a, &qr) || !has_full_rank(x, options, p, &qr))
        return false;

    const bool is_direct = p->wide && p->out.dtype == dtype && slice->count == 1;
    const lad_stack solution =
        is_direct ? p->out : lad_stack_new(x, dtype, slice->count, p->out.rows, p->out.cols);
    const size_t mark = x->used;
    if (!p->wide && !lad_solve_seminormal(x, &qr, p->b, solution))
        return false;
    x->used = mark;
    if ((p->wide || options->core) && !lad_cholesky_qr_finish(x, &qr, NULL))
        return false;
    if (p->wide) {
        const lad_stack y = lad_side_by_side(lad_in_double(x, p->b));
        lad_trsm(x, (lad_triangle){.of = lad_adjoint(qr.r)}, NULL, y);
        lad_cholesky_qr_multiply(x, &qr, y, is_direct ? solution : lad_side_by_side(solution));
    }
    lad_stack_convert(x, p->out, solution);
    if (lad_fetch_any(x, lad_not_finite(x, solution)))
        return false;
    lad_cleared_info(x, slice);
    conclude(x, slice, p, qr.r, lad_scalar(LAD_I32, (double)a.cols), qr.r);
    x->methods |= 1U << (p->wide ? LAD_BY_CHOLESKY_QR : LAD_BY_SEMINORMAL);
    return true;
}

/* |a^H (b - a x)| / (max(m, n) |a| (|a| |x| + |b|) epsilon), in the Frobenius norm. */
static lad_stack residual(lad_exec *x, lad_stack a, lad_stack b, lad_stack solution)
{
    const lad_stack difference = lad_stack_new(x, a.dtype, solution.count, b.rows, b.cols);
    lad_stack_copy(x, difference, b);
    lad_subtract_product(x, difference, a, solution);
    const lad_stack norm = lad_frobenius_norm(x, a);
    const lad_stack scale = LAD_APPLY(x, MULTIPLY, norm, lad_frobenius_norm(x, solution));
    LAD_ASSIGN(x, scale, ADD, scale, lad_frobenius_norm(x, b));
    /* Dividing first keeps the product within range wherever a is. */
    LAD_ASSIGN(x, scale, MAXIMUM, scale, lad_stack_cast(x, lad_least_normal(a.dtype), LAD_F64));
    lad_divide_by(x, difference, scale);
    const lad_stack error = lad_frobenius_norm(x, lad_times(x, lad_adjoint(a), difference));
    return lad_in_roundings(x, lad_relative(x, error, norm), lad_longer_side(a), a.dtype);
}

static bool solve_fused(lad_exec *x, const lad_slice *slice, double shortest_column)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2),
                    tall = a.rows < a.cols ? lad_transposed(a) : a;
    return lad_fused_lstsq(x, slice, fmax(arithmetic_noise(tall), data_noise(tall)),
                           lad_options_choose_svd(options) ? cutoff_share(options, tall) : shortest_column);
}

static problem pose_lstsq(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_input(x, slice, 0);
    const bool wide = a.rows < a.cols;
    return (problem){wide ? lad_adjoint(a) : a, lad_input(x, slice, 1), lad_output(slice, 0), wide, 0};
}

static void verify_lstsq(lad_exec *x, const lad_slice *slice, const problem *p)
{
    if (slice->plan->options.verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                       residual(x, p->wide ? lad_adjoint(p->tall) : p->tall, p->b, p->out));
}

static void lstsq_by_householder(lad_exec *x, const lad_slice *slice)
{
    const problem p = pose_lstsq(x, slice);
    solve(x, slice, &p);
    verify_lstsq(x, slice, &p);
}

static bool lstsq_by_cholesky(lad_exec *x, const lad_slice *slice)
{
    const problem p = pose_lstsq(x, slice);
    if (lad_is_empty(p.b) || !solve_by_cholesky(x, slice, &p))
        return false;
    verify_lstsq(x, slice, &p);
    return true;
}

static void run_lstsq(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2);
    const bool has_one_pass = a.rows > a.cols && !slice->plan->options.core;
    if (slice->count > 0 && !solve_fused(x, slice, 0))
        lad_run_tall(x, slice, (lad_tall_methods){lstsq_by_cholesky, lstsq_by_householder, has_one_pass});
}
LAD_COMPOSE(lstsq, .run = run_lstsq, .retry = run_lstsq);

/* That of a wide matrix solves a x = I, and that of any other is the transpose of its transpose's. */
static problem pose_pinv(lad_exec *x, const lad_slice *slice)
{
    const lad_stack given = lad_input(x, slice, 0), out = lad_output(slice, 0);
    const bool flips = given.rows >= given.cols;
    const lad_stack a = flips ? lad_transposed(given) : given;
    const lad_stack identity = lad_stack_new(x, a.dtype, 1, a.rows, a.rows);
    lad_set_identity(x, identity);
    return (problem){lad_adjoint(a), identity, flips ? lad_transposed(out) : out, true, PINV_SHORTEST_COLUMN};
}

static void pinv_by_householder(lad_exec *x, const lad_slice *slice)
{
    const problem p = pose_pinv(x, slice);
    solve(x, slice, &p);
}

static bool pinv_by_cholesky(lad_exec *x, const lad_slice *slice)
{
    const problem p = pose_pinv(x, slice);
    return solve_by_cholesky(x, slice, &p);
}

static void run_pinv(lad_exec *x, const lad_slice *slice)
{
    if (slice->count > 0 && !solve_fused(x, slice, PINV_SHORTEST_COLUMN))
        lad_run_tall(x, slice, (lad_tall_methods){pinv_by_cholesky, pinv_by_householder, false});
}
LAD_COMPOSE(pinv, .run = run_pinv, .retry = run_pinv);
