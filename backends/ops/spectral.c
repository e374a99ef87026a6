/* Eigenvalues and singular values. A receipt needs the vectors, so they are then computed even if the job
 * does not return them. */
#include "backends/ops/algebra/eigenvectors.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/operands.h"

/* v diag(values). */
static lad_stack scaled_columns(lad_exec *x, lad_stack v, lad_stack values)
{
    return LAD_APPLY(x, MULTIPLY, v, lad_transposed(lad_stack_cast(x, values, v.dtype)));
}

static void run_eigh(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack given = lad_input(x, slice, 0), w = lad_output(slice, 0),
                    info = lad_cleared_info(x, slice);
    const lad_stack a = options->strict ? lad_require_hermitian(x, given, options->upper, info) : given;
    /* A row-major matrix is taken as it lies, as a^T = conj(a), which has the conjugate vectors. */
    const bool flips = !lad_is_column_major(a), upper = options->upper != flips;
    const lad_stack source = flips ? lad_transposed(a) : a;
    const lad_stack work =
        options->vectors ? lad_workplace(x, lad_output(slice, 1)) : lad_place_to_factor(x, slice, source);
    lad_load_hermitian(x, work, source, upper, info);
    lad_syevd(x, work, upper, w, options->vectors || options->verify, info);
    lad_fill_nan(x, w, info);

    if (options->verify) {
        const lad_stack whole = lad_hermitian(x, source, upper);
        const lad_stack misfit = lad_misfit(x, whole, scaled_columns(x, work, w), whole, work);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_with_orthogonality(x, misfit, work));
    }
    if (options->vectors) {
        lad_fill_nan(x, work, info);
        lad_stack_copy(x, lad_output(slice, 1), flips ? lad_conjugated(work) : work);
    }
}
LAD_COMPOSE(eigh, .run = run_eigh);

static void verify_eig(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack w, lad_stack v)
{
    if (!slice->plan->options.verify)
        return;
    const lad_stack scaled = scaled_columns(x, v, w);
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

static lad_stack svd_residual(lad_exec *x, lad_stack a, lad_stack u, lad_stack s, lad_stack vh)
{
    const lad_stack us = scaled_columns(x, lad_block(u, 0, 0, u.rows, s.rows), s);
    const lad_stack misfit = lad_misfit(x, a, a, us, vh);
    return lad_with_orthogonality(x, lad_with_orthogonality(x, misfit, u), lad_adjoint(vh));
}

static void run_svd(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack given = lad_input(x, slice, 0), s = lad_output(slice, options->vectors);
    const lad_stack info = lad_cleared_info(x, slice);
    /* a^T = vh^T diag(s) u^T makes a wide matrix tall, and a square one column-major. */
    const bool flips = given.rows == given.cols ? !lad_is_column_major(given) : given.rows < given.cols;
    const lad_stack a = flips ? lad_transposed(given) : given;

    lad_stack u_home, vh_home;
    if (options->vectors) {
        u_home = flips ? lad_transposed(lad_output(slice, 2)) : lad_output(slice, 0);
        vh_home = flips ? lad_transposed(lad_output(slice, 0)) : lad_output(slice, 2);
    } else {
        u_home = lad_stack_new(x, a.dtype, options->verify ? a.count : 0, a.rows, a.cols);
        vh_home = lad_stack_new(x, a.dtype, options->verify ? a.count : 0, a.cols, a.cols);
    }
    const lad_stack u = lad_workplace(x, u_home), vh = lad_workplace(x, vh_home);
    const bool forms_vectors = options->vectors || options->verify;

    const size_t mark = x->used;
    const lad_stack work = lad_place_to_factor(x, slice, a);
    lad_load(x, work, a, info);
    lad_gesvd(x, work, s, forms_vectors ? &u : NULL, forms_vectors ? &vh : NULL, info);
    lad_fill_nan(x, s, info);
    lad_fill_nan(x, u, info);
    lad_fill_nan(x, vh, info);
    x->used = mark;

    if (options->verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, svd_residual(x, a, u, s, vh));
    lad_stack_copy(x, u_home, u);
    lad_stack_copy(x, vh_home, vh);
}
LAD_COMPOSE(svd, .run = run_svd);
