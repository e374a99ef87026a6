/* Eigenvalues of general matrices, and singular values. A receipt needs the vectors, so they are then
 * computed even if the job does not return them. */
#include "backends/ops/algebra/cholesky_qr.h"
#include "backends/ops/algebra/eigenvectors.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/operands.h"
#include "backends/ops/tall.h"

static void verify_eig(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack w, lad_stack v)
{
    if (!slice->plan->options.verify)
        return;
    const lad_stack scaled = lad_scaled_columns(x, v, w);
    const lad_stack misfit = lad_misfit(x, a, scaled, lad_stack_cast(x, a, w.dtype), v);
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_relative(x, misfit, lad_one_norm(x, v)));
}

static void run_eig(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack a = lad_input(x, slice, 0), w = lad_output(slice, 0), info = lad_cleared_info(x, slice);
    const lad_stack v = options->vectors
                            ? lad_workplace(x, lad_output(slice, 1))
                            : lad_stack_new(x, w.dtype, options->verify ? a.count : 0, a.rows, a.cols);
    const size_t mark = x->used;
    const lad_stack work = options->vectors ? lad_stack_like(x, a) : lad_place_to_factor(x, slice, a);
    lad_load(x, work, a, info);
    lad_geev(x, work, w, options->vectors || options->verify ? &v : NULL, info);
    x->used = mark;
    if (options->vectors)
        lad_info_mark(x, info, lad_has_poor_eigenvector(x, a, w, v), LAD_INFO_RETRY);
    x->used = mark;
    lad_fill_nan(x, w, info);
    lad_fill_nan(x, v, info);
    verify_eig(x, slice, a, w, v);
    if (options->vectors)
        lad_stack_copy(x, lad_output(slice, 1), v);
}

/* Balancing gives the best eigenvalues, but undoing it can magnify the errors of the vectors. So the first
 * retry keeps the values, and repairs the vectors. The second is for values that no vector fits: a random
 * rotation of the matrix leaves nothing to balance. */
static void retry_eig(lad_exec *x, const lad_slice *slice)
{
    const lad_stack given = lad_input(x, slice, 0), info = lad_cleared_info(x, slice);
    const lad_stack a = lad_in_double(x, given), scale = lad_range_scales(x, lad_frobenius_norm(x, a));
    const lad_stack w = lad_stack_new(x, LAD_C128, a.count, a.rows, 1),
                    v = lad_stack_new(x, LAD_C128, a.count, a.rows, a.cols);
    lad_multiply_by(x, a, scale);
    const size_t mark = x->used;
    if (slice->retries == 2) {
        const lad_stack q = lad_stack_probe(x, a.dtype, a.rows, a.cols);
        lad_orgqr(x, q, q, lad_geqrf(x, q, lad_info_new(x, 1)));
        lad_geev(x, lad_times(x, lad_adjoint(q), lad_times(x, a, q)), w, &v, info);
        lad_stack_copy(x, v, lad_times(x, lad_stack_cast(x, q, v.dtype), v));
    } else {
        lad_geev(x, lad_stack_clone(x, a), w, &v, info);
        x->used = mark;
        lad_info_mark(x, info, lad_repair_eigenvectors(x, a, w, v, lad_epsilon(given.dtype)), LAD_INFO_RETRY);
    }
    x->used = mark;
    lad_divide_by(x, w, scale);
    for (int o = 0; o < 2; o++) {
        lad_stack_convert(x, lad_output(slice, o), o == 0 ? w : v);
        lad_fill_nan(x, lad_output(slice, o), info);
    }
    verify_eig(x, slice, given, lad_output(slice, 0), lad_output(slice, 1));
}
LAD_COMPOSE(eig, .run = run_eig, .retry = retry_eig);

/* The larger of `residual` and that of a v diag(denominators) = b v diag(numerators). */
static lad_stack with_ratios(lad_exec *x, lad_stack residual, lad_stack a, const lad_stack *b, lad_stack w,
                             lad_stack v)
{
    const lad_stack numerators = lad_block(w, 0, 0, w.rows, 1), denominators = lad_block(w, 0, 1, w.rows, 1);
    return LAD_APPLY(x, MAXIMUM, residual,
                     lad_pencil_residual(x, a, lad_scaled_columns(x, v, denominators), b,
                                         lad_scaled_columns(x, v, numerators)));
}

/* A copy for each matrix of the slice, with the identity where one is not finite. */
static lad_stack finite_copy(lad_exec *x, lad_stack a, lad_stack info)
{
    const lad_stack copy = lad_stack_new(x, a.dtype, info.count, a.rows, a.cols);
    lad_load(x, copy, a, info);
    lad_replace_nonfinite(x, copy, info);
    return copy;
}

static void run_generalized_eig(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const bool has_b = slice->plan->input_count == 2,
               left = options->side == LAD_SIDES_LEFT || options->side == LAD_SIDES_BOTH,
               right = options->side == LAD_SIDES_NONE ? options->verify : options->side != LAD_SIDES_LEFT;
    const lad_stack a = lad_input(x, slice, 0), b = has_b ? lad_input(x, slice, 1) : a,
                    info = lad_cleared_info(x, slice);
    const int64_t n = a.rows;
    const lad_stack w = lad_stack_new(x, lad_dtype_complex(a.dtype), slice->count, n, 2),
                    v = lad_stack_new(x, w.dtype, slice->count, n, (left + right) * n),
                    own = lad_info_new(x, slice->count);
    const size_t mark = x->used;
    lad_matrix_args args = {.c = lad_matrices_of(v),
                            .values = w.data,
                            .values_stride = 2 * n,
                            .info = (int32_t *)own.data,
                            .left = left,
                            .right = right};
    const lad_stack work = finite_copy(x, a, info);
    if (has_b)
        args.b = lad_matrices_of(finite_copy(x, b, info));
    if (!lad_is_empty(work))
        lad_stack_call(x, LAD_GGEV, work, &args);
    x->used = mark;
    lad_info_merge(x, info, own);
    lad_normalize_columns(x, v);
    lad_screen(x, w, info);
    lad_screen(x, v, info);
    lad_fill_nan(x, w, info);
    lad_fill_nan(x, v, info);
    lad_stack_copy(x, lad_output(slice, 0), lad_transposed(w));
    for (int o = 1; o < slice->plan->output_count; o++)
        lad_stack_copy(x, lad_output(slice, o), lad_block(v, 0, (o - 1) * n, n, n));
    if (!options->verify)
        return;
    lad_stack residual = lad_zero(LAD_F64);
    const lad_stack b_adjoint = lad_adjoint(b);
    if (left)
        residual = with_ratios(x, residual, lad_adjoint(a), has_b ? &b_adjoint : NULL, lad_conjugated(w),
                               lad_block(v, 0, 0, n, n));
    if (right)
        residual = with_ratios(x, residual, a, has_b ? &b : NULL, w, lad_block(v, 0, left * n, n, n));
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL, residual);
}
LAD_COMPOSE(generalized_eig, .run = run_generalized_eig);

static lad_stack svd_residual(lad_exec *x, lad_stack a, lad_stack u, lad_stack s, lad_stack vh)
{
    const lad_stack us = lad_scaled_columns(x, lad_block(u, 0, 0, u.rows, s.rows), s);
    const lad_stack misfit = lad_misfit(x, a, a, us, vh);
    return lad_with_orthogonality(x, lad_with_orthogonality(x, misfit, u), lad_adjoint(vh));
}

/* a = u diag(s) vh for an `a` that is not wide. u and vh are empty if they need not be formed. */
typedef struct tall_svd {
    lad_stack a, u, s, vh;
    bool forms_vectors;
} tall_svd;

static tall_svd pose_svd(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack given = lad_input(x, slice, 0);
    /* a^T = vh^T diag(s) u^T makes a wide matrix tall, and a square one column-major. */
    const bool flips = given.rows == given.cols ? !lad_is_column_major(given) : given.rows < given.cols;
    const lad_stack a = flips ? lad_transposed(given) : given;
    tall_svd p = {a, .s = lad_output(slice, options->vectors),
                  .forms_vectors = options->vectors || options->verify};
    if (options->vectors) {
        p.u = flips ? lad_transposed(lad_output(slice, 2)) : lad_output(slice, 0);
        p.vh = flips ? lad_transposed(lad_output(slice, 0)) : lad_output(slice, 2);
    } else {
        p.u = lad_stack_new(x, a.dtype, options->verify ? a.count : 0, a.rows, a.cols);
        p.vh = lad_stack_new(x, a.dtype, options->verify ? a.count : 0, a.cols, a.cols);
    }
    return p;
}

/* Makes the results of the matrices that failed NaN, and writes the receipt. */
static void conclude_svd(lad_exec *x, const lad_slice *slice, const tall_svd *p, lad_stack u, lad_stack vh)
{
    lad_fill_nan(x, p->s, lad_info(slice));
    lad_fill_nan(x, u, lad_info(slice));
    lad_fill_nan(x, vh, lad_info(slice));
    if (slice->plan->options.verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, svd_residual(x, p->a, u, p->s, vh));
    lad_stack_copy(x, p->u, u);
    lad_stack_copy(x, p->vh, vh);
}

static void svd_directly(lad_exec *x, const lad_slice *slice)
{
    const tall_svd p = pose_svd(x, slice);
    const lad_stack info = lad_cleared_info(x, slice), u = lad_workplace(x, p.u), vh = lad_workplace(x, p.vh);
    const size_t mark = x->used;
    const lad_stack work = lad_place_to_factor(x, slice, p.a);
    lad_load(x, work, p.a, info);
    lad_gesvd(x, work, p.s, p.forms_vectors ? &u : NULL, p.forms_vectors ? &vh : NULL, info);
    x->used = mark;
    conclude_svd(x, slice, &p, u, vh);
}

/* a = Q R = (Q U) S V^H. */
static bool svd_by_cholesky(lad_exec *x, const lad_slice *slice)
{
    const tall_svd p = pose_svd(x, slice);
    const lad_stack vh = lad_workplace(x, p.vh);
    const size_t mark = x->used;
    lad_cholesky_qr qr;
    if (!lad_cholesky_qr_begin(x, p.a, &qr) || !lad_cholesky_qr_finish(x, &qr, NULL))
        return false;
    const lad_stack u = lad_stack_new(x, p.a.dtype, 1, p.a.cols, p.a.cols), r = lad_stack_like(x, u);
    lad_stack_convert(x, r, qr.r);
    lad_gesvd(x, r, p.s, p.forms_vectors ? &u : NULL, p.forms_vectors ? &vh : NULL,
              lad_cleared_info(x, slice));
    if (p.forms_vectors)
        lad_cholesky_qr_multiply(x, &qr, u, p.u);
    x->used = mark;
    conclude_svd(x, slice, &p, p.u, vh);
    x->methods |= 1U << LAD_BY_CHOLESKY_QR;
    return true;
}

static void run_svd(lad_exec *x, const lad_slice *slice)
{
    if (slice->plan->options.vectors && slice->plan->options.full)
        svd_directly(x, slice);
    else
        lad_run_tall(x, slice, (lad_tall_methods){svd_by_cholesky, svd_directly, false});
}
LAD_COMPOSE(svd, .run = run_svd);

/* The left singular vectors that span the range, or the right ones that span the null space, beside zeros. */
static void give_basis(lad_exec *x, const lad_slice *slice, bool of_range)
{
    const lad_stack given = lad_input(x, slice, 0), basis = lad_output(slice, 0),
                    info = lad_cleared_info(x, slice);
    const bool flips = given.rows < given.cols;
    const lad_stack a = flips ? lad_transposed(given) : given;
    const lad_stack s = lad_stack_new(x, lad_dtype_real(a.dtype), a.count, a.cols, 1),
                    u = lad_stack_new(x, a.dtype, a.count, a.rows, flips && !of_range ? a.rows : a.cols),
                    vh = lad_stack_new(x, a.dtype, a.count, a.cols, a.cols);
    const size_t mark = x->used;
    const lad_stack work = lad_place_to_factor(x, slice, a);
    lad_load(x, work, a, info);
    lad_gesvd(x, work, s, &u, &vh, info);
    x->used = mark;

    const lad_stack rank = lad_output(slice, 1);
    lad_count_kept(x, rank, lad_is_significant(x, s, a.rows, &slice->plan->options), info);
    if (lad_is_empty(basis))
        return;
    const lad_stack in_range = LAD_APPLY(x, LESS, lad_transposed(lad_positions(x, basis.cols)), rank),
                    zero = lad_zero(a.dtype);
    if (of_range)
        LAD_ASSIGN(x, basis, WHERE, in_range, flips ? lad_transposed(vh) : u, zero);
    else
        LAD_ASSIGN(x, basis, WHERE, in_range, zero, flips ? lad_conjugated(u) : lad_adjoint(vh));
    lad_fill_nan(x, basis, info);
}

static void run_orth(lad_exec *x, const lad_slice *slice)
{
    give_basis(x, slice, true);
}
LAD_COMPOSE(orth, .run = run_orth);

static void run_null_space(lad_exec *x, const lad_slice *slice)
{
    give_basis(x, slice, false);
}
LAD_COMPOSE(null_space, .run = run_null_space);
