#include "backends/ops/system.h"

#include "backends/ops/algebra/inverse.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"
#include "backends/ops/operands.h"

#define REFINEMENTS 2

lad_stack lad_own_info(lad_exec *x, const lad_slice *slice, lad_stack own)
{
    return own.count == slice->count ? lad_cleared_info(x, slice) : lad_info_new(x, own.count);
}

void lad_publish_info(lad_exec *x, const lad_slice *slice, lad_stack info)
{
    if (info.count != slice->count)
        lad_stack_copy(x, lad_info(slice), lad_spread(x, slice, 0, info));
}

/* |alpha b - a x| / (n |a| |x| epsilon), for factors that are written out. */
static lad_stack residual(lad_exec *x, const lad_slice *slice, const lad_factored *a, lad_stack norm,
                          lad_stack b, lad_stack solution)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack difference = lad_stack_clone(x, solution);
    lad_factored_multiply(x, a, difference);
    if (lad_option_given(options, LAD_OPT_ALPHA)) {
        lad_stack alpha = lad_zero(b.dtype);
        lad_number_store(options->alpha, b.dtype, alpha.constant, NULL);
        b = LAD_APPLY(x, MULTIPLY, b, alpha);
    }
    LAD_ASSIGN(x, difference, SUBTRACT, difference, b);
    const lad_stack error = lad_relative(x, lad_one_norm(x, difference), norm);
    return lad_in_roundings(x, lad_relative(x, error, lad_one_norm(x, solution)), b.rows, b.dtype);
}

/* `b` and `solution` are transposed for a system on the right; `system` is as the job has it. */
static void write_receipts(lad_exec *x, const lad_slice *slice, const lad_linear_system *system, lad_stack b,
                           lad_stack solution)
{
    const lad_options *options = &slice->plan->options;
    if (!options->verify && !options->condition)
        return;
    lad_factored whole =
        system->has_original ? lad_factored_whole(system->original) : lad_factored_written_out(x, &system->a);
    lad_stack norm = system->has_original ? system->norm : lad_factored_norm(x, &whole);
    if (options->condition)
        lad_report_put(x, slice, LAD_REPORT_RCOND, lad_reciprocal_condition(x, &system->a, norm));
    if (!options->verify)
        return;
    if (options->side == LAD_SIDE_RIGHT) {
        lad_factored_transpose(&whole);
        norm = lad_factored_norm(x, &whole);
    }
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL, residual(x, slice, &whole, norm, b, solution));
}

static void refuse_nearly_singular(lad_exec *x, const lad_slice *slice, const lad_linear_system *system)
{
    const double epsilon = lad_epsilon(slice->outputs[0].dtype);
    const size_t mark = x->used;
    if (system->has_original && slice->retries == 0) {
        /* Most matrices pass as they are, which is quicker to tell. The retry looks for a better scaling. */
        const lad_stack rcond = lad_reciprocal_condition(x, &system->a, system->norm);
        lad_info_mark(x, lad_info(slice), lad_below(x, rcond, epsilon), LAD_INFO_RETRY);
    } else {
        const lad_factored entries =
            system->has_original ? lad_factored_whole(lad_stack_cast(x, system->original, system->a.dtype))
                                 : lad_factored_written_out(x, &system->a);
        lad_info_mark(x, lad_info(slice), lad_is_nearly_singular(x, &system->a, &entries, epsilon),
                      LAD_INFO_NEARLY_SINGULAR);
    }
    x->used = mark;
}

/* In double precision. Refinement makes each equation's residual small beside its own terms (Skeel, 1980). */
static void solve_carefully(lad_exec *x, const lad_linear_system *system, const lad_factored *a,
                            const double *alpha, lad_stack b, lad_stack solution)
{
    const size_t mark = x->used;
    const lad_stack y = lad_stack_new(x, lad_dtype_double(b.dtype), solution.count, b.rows, b.cols);
    lad_stack_convert(x, y, b);
    lad_factored_solve_in_range(x, a, alpha, y);
    if (system->has_original) {
        const lad_stack original = lad_stack_cast(x, system->original, y.dtype), step = lad_stack_like(x, y);
        for (int i = 0; i < REFINEMENTS; i++) {
            lad_stack_convert(x, step, b);
            lad_subtract_product(x, step, original, y);
            lad_factored_solve_in_range(x, a, NULL, step);
            LAD_ASSIGN(x, step, ADD, step, y);
            LAD_ASSIGN(x, y, WHERE, LAD_APPLY(x, ISFINITE, step), step, y);
        }
    }
    lad_stack_convert(x, solution, y);
    x->used = mark;
}

void lad_solve_system(lad_exec *x, const lad_slice *slice, const lad_linear_system *system, lad_stack b)
{
    const lad_plan *plan = slice->plan;
    const lad_options *options = &plan->options;
    /* A single triangle can always be scaled to be well conditioned. */
    if (options->strict && system->a.count > 1)
        refuse_nearly_singular(x, slice, system);

    lad_factored a = system->a;
    lad_stack out = lad_output(slice, 0);
    if (options->side == LAD_SIDE_RIGHT) {
        /* x a = b is a^T x^T = b^T, and a vector is a column already. */
        lad_factored_transpose(&a);
        if (plan->outputs[0].core_rank == 2) {
            b = lad_transposed(b);
            out = lad_transposed(out);
        }
    }
    const lad_stack solution =
        !system->is_solved && (system->inverts || lad_factored_has_swaps(&a)) ? lad_workplace(x, out) : out;
    const double alpha[2] = {options->alpha.re, options->alpha.im};
    if (slice->retries > 0) {
        solve_carefully(x, system, &a, alpha, b, solution);
    } else if (!system->is_solved) {
        if (system->inverts) {
            lad_factored_invert(x, &a, solution);
        } else {
            lad_stack_copy(x, solution, b);
            lad_factored_solve(x, &a, alpha, solution);
        }
        lad_info_mark(x, lad_info(slice), lad_not_finite(x, solution), LAD_INFO_RETRY);
    }
    lad_fill_nan(x, solution, lad_info(slice));
    write_receipts(x, slice, system, b, solution);
    lad_stack_copy(x, out, solution);
}
