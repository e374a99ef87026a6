/* Cholesky and QR. */
#include "backends/ops/algebra/cholesky_qr.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/fused.h"
#include "backends/ops/fused_qr.h"
#include "backends/ops/operands.h"
#include "backends/ops/tall.h"

static void add_to_diagonal(lad_exec *x, lad_stack a, lad_stack amounts)
{
    LAD_ASSIGN(x, lad_diagonal(a), ADD, lad_diagonal(a), lad_stack_cast(x, amounts, a.dtype));
}

/* Factors the slice again for as long as a matrix fails, adding more to those that do. The others keep
 * their amount, and so their factor. */
static void retry_with_jitter(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack added)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack factor = lad_output(slice, 0), info = lad_info(slice);
    const int64_t tries = x->is_dry_run ? 1 : options->jitter_tries;
    const size_t mark = x->used;
    double growth = 1;
    lad_stack_copy(x, added, lad_zero(LAD_F64));
    for (int64_t i = 0; i < tries && lad_any_positive(x, info); i++) {
        const lad_stack failed = lad_above(x, lad_stack_cast(x, info, LAD_F64), 0);
        LAD_ASSIGN(x, added, WHERE, failed, lad_scalar(LAD_F64, options->jitter * growth), added);
        LAD_ASSIGN(x, info, WHERE, failed, lad_zero(LAD_I32), info);
        lad_load_hermitian(x, factor, a, options->upper, info);
        add_to_diagonal(x, factor, added);
        lad_potrf(x, factor, options->upper, info);
        growth *= 10;
        x->used = mark;
    }
}

static void run_cholesky(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_factor(x, slice, LAD_FUSED_CHOLESKY))
        return;
    const lad_plan *plan = slice->plan;
    const bool upper = plan->options.upper;
    const lad_stack given = lad_input(x, slice, 0), factor = lad_output(slice, 0),
                    info = lad_cleared_info(x, slice);
    const lad_stack a = plan->options.strict ? lad_require_hermitian(x, given, upper, info) : given;
    lad_load_hermitian(x, factor, a, upper, info);
    lad_potrf(x, factor, upper, info);

    lad_stack added = lad_zero(LAD_F64);
    if (plan->reports[LAD_REPORT_JITTER] && slice->count > 0) {
        added = lad_stack_packed(slice->reports[LAD_REPORT_JITTER], LAD_F64, slice->count, 1, 1);
        retry_with_jitter(x, slice, a, added);
    }
    lad_fill_nan(x, factor, info);

    if (plan->options.verify) {
        const lad_stack whole = lad_hermitian(x, a, upper), lower = upper ? lad_adjoint(factor) : factor;
        if (added.data)
            add_to_diagonal(x, whole, added);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_misfit(x, whole, whole, lower, lad_adjoint(lower)));
    }
}
LAD_COMPOSE(cholesky, .run = run_cholesky);

static void verify_qr(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack target, lad_stack q,
                      lad_stack r)
{
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                   lad_with_orthogonality(x, lad_misfit(x, a, target, q, r), q));
}

/* `order` is NULL without pivoting. */
static void factor_qr(lad_exec *x, const lad_slice *slice, const lad_stack *order)
{
    const lad_options *options = &slice->plan->options;
    const bool is_raw = options->mode == LAD_MODE_RAW, gives_q = !is_raw && options->mode != LAD_MODE_R,
               forms_q = gives_q || options->verify;
    const lad_stack a = lad_input(x, slice, 0), info = lad_cleared_info(x, slice);
    const lad_stack r = is_raw ? lad_stack_new(x, a.dtype, a.count, forms_q ? lad_shorter_side(a) : 0, a.cols)
                               : lad_output(slice, gives_q);
    const lad_stack q = gives_q ? lad_workplace(x, lad_output(slice, 0))
                                : lad_stack_new(x, a.dtype, a.count, a.rows, forms_q ? r.rows : 0);
    const lad_stack reflectors = is_raw             ? lad_workplace(x, lad_output(slice, 0))
                                 : q.cols == a.cols ? q
                                                    : lad_place_to_factor(x, slice, a);
    lad_load(x, reflectors, a, info);
    const lad_stack scalars = order ? lad_geqp3(x, reflectors, *order, info) : lad_geqrf(x, reflectors, info);
    lad_copy_triangle(x, r, (lad_triangle){lad_block(reflectors, 0, 0, r.rows, r.cols), .upper = true});
    lad_fill_nan(x, r, info);
    if (forms_q) {
        lad_orgqr(x, q, reflectors, scalars);
        lad_fill_nan(x, q, info);
    }
    if (options->verify)
        verify_qr(x, slice, a, order ? lad_columns_at(x, a, lad_transposed(*order)) : a, q, r);
    if (gives_q)
        lad_stack_copy(x, lad_output(slice, 0), q);
    for (int o = 0; is_raw && o < 2; o++) {
        lad_stack_copy(x, lad_output(slice, o), o == 0 ? reflectors : scalars);
        lad_fill_nan(x, lad_output(slice, o), info);
    }
    if (order)
        lad_zero_failed(x, *order, info);
}

static void qr_by_householder(lad_exec *x, const lad_slice *slice)
{
    factor_qr(x, slice, NULL);
}

static bool qr_by_cholesky(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const bool gives_q = options->mode != LAD_MODE_R, forms_q = gives_q || options->verify;
    const lad_stack a = lad_input(x, slice, 0), r = lad_output(slice, gives_q);
    const lad_stack q = gives_q ? lad_output(slice, 0) : lad_stack_new(x, a.dtype, forms_q, a.rows, a.cols);
    lad_cholesky_qr qr;
    if (!lad_cholesky_qr_begin(x, a, &qr))
        return false;
    const lad_stack signs = lad_stack_new(x, qr.r.dtype, 1, a.cols, 1);
    if (!lad_cholesky_qr_finish_with_signs(x, &qr, forms_q ? &q : NULL, signs))
        return false;
    lad_copy_triangle(
        x, r, (lad_triangle){lad_stack_cast(x, LAD_APPLY(x, MULTIPLY, qr.r, signs), r.dtype), .upper = true});
    if (forms_q)
        lad_cholesky_qr_form(x, &qr, signs, q);
    lad_cleared_info(x, slice);
    if (options->verify)
        verify_qr(x, slice, a, a, q, r);
    x->methods |= 1U << LAD_BY_CHOLESKY_QR;
    return true;
}

static void run_qr(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_qr(x, slice))
        return;
    const int mode = slice->plan->options.mode;
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2);
    if (a.rows > a.cols && (mode == LAD_MODE_REDUCED || mode == LAD_MODE_R))
        lad_run_tall(x, slice, (lad_tall_methods){qr_by_cholesky, qr_by_householder, false});
    else
        qr_by_householder(x, slice);
}
LAD_COMPOSE(qr, .run = run_qr);

static void run_pivoted_qr(lad_exec *x, const lad_slice *slice)
{
    const lad_stack order = lad_output(slice, slice->plan->output_count - 1);
    factor_qr(x, slice, &order);
}
LAD_COMPOSE(pivoted_qr, .run = run_pivoted_qr);
