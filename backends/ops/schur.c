/* The Schur form, and the linear matrix equations that it makes triangular. */
#include "backends/ops/algebra/schur.h"

#include "backends/ops/algebra/norms.h"
#include "backends/ops/operands.h"

static void run_schur(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack a = lad_input(x, slice, 0), info = lad_cleared_info(x, slice);
    const lad_schur form = {lad_workplace(x, lad_output(slice, 0)), lad_workplace(x, lad_output(slice, 1)),
                            options->sort ? lad_output(slice, 2) : lad_stack_like(x, info)};
    lad_load(x, form.t, a, info);
    lad_gees(x, form, (lad_region)options->sort, info);
    lad_fill_nan(x, form.t, info);
    lad_fill_nan(x, form.z, info);
    lad_clear_failed(x, form.leading, info);
    if (options->verify) {
        const lad_stack misfit = lad_misfit(x, a, a, lad_times(x, form.z, form.t), lad_adjoint(form.z));
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_with_orthogonality(x, misfit, form.z));
    }
    lad_stack_copy(x, lad_output(slice, 0), form.t);
    lad_stack_copy(x, lad_output(slice, 1), form.z);
}
LAD_COMPOSE(schur, .run = run_schur);

/* a x + x b = q, or a x b - x + q = 0. */
typedef struct linear_equation {
    lad_stack a, b, q;
    bool discrete;
} linear_equation;

/* Each matrix of the input is decomposed once, however many equations share it. */
static lad_schur decompose_input(lad_exec *x, const lad_slice *slice, int input)
{
    const lad_stack own = lad_own_input(x, slice, input), info = lad_info_new(x, own.count);
    lad_schur form = lad_schur_of(x, own, info);
    lad_info_merge(x, lad_info(slice), lad_spread(x, slice, input, info));
    form.t = lad_spread(x, slice, input, form.t);
    form.z = lad_spread(x, slice, input, form.z);
    return form;
}

static lad_stack equation_residual(lad_exec *x, linear_equation e, lad_stack solution)
{
    const lad_stack error = lad_stack_like(x, solution);
    const lad_stack a_norm = lad_one_norm(x, e.a), b_norm = lad_one_norm(x, e.b);
    lad_stack_copy(x, error, e.q);
    lad_stack gain;
    if (e.discrete) {
        LAD_ASSIGN(x, error, SUBTRACT, solution, error);
        lad_subtract_product(x, error, lad_times(x, e.a, solution), e.b);
        gain = LAD_APPLY(x, ADD, LAD_APPLY(x, MULTIPLY, a_norm, b_norm), lad_scalar(LAD_F64, 1));
    } else {
        lad_subtract_product(x, error, e.a, solution);
        lad_subtract_product(x, error, solution, e.b);
        gain = LAD_APPLY(x, ADD, a_norm, b_norm);
    }
    const lad_stack scale =
        LAD_APPLY(x, ADD, LAD_APPLY(x, MULTIPLY, gain, lad_one_norm(x, solution)), lad_one_norm(x, e.q));
    return lad_in_roundings(x, lad_relative(x, lad_one_norm(x, error), scale), lad_longer_side(error),
                            error.dtype);
}

/* The method of Bartels and Stewart. With two inputs, b is the adjoint of a. */
static void solve_equation(lad_exec *x, const lad_slice *slice, bool discrete)
{
    const bool has_b = slice->plan->input_count == 3;
    const lad_stack out = lad_output(slice, 0), info = lad_cleared_info(x, slice);
    const lad_stack q = lad_input(x, slice, has_b ? 2 : 1);
    const size_t mark = x->used;
    lad_info_merge(x, info, lad_not_finite(x, q));
    const lad_schur left = decompose_input(x, slice, 0);
    const lad_schur right = has_b ? decompose_input(x, slice, 1) : lad_schur_adjoint(x, left);
    const lad_stack y = lad_stack_like(x, out);
    lad_transform(x, y, lad_adjoint(left.z), q, lad_adjoint(right.z));
    if (discrete)
        LAD_ASSIGN(x, y, NEGATIVE, y);
    lad_stack_convert(x, lad_output(slice, 1), lad_trsyl(x, left.t, right.t, y, discrete));
    lad_transform(x, out, left.z, y, right.z);
    lad_screen(x, out, info);
    lad_fill_nan(x, out, info);
    lad_clear_failed(x, lad_output(slice, 1), info);
    x->used = mark;
    if (slice->plan->options.verify) {
        const lad_stack a = lad_input(x, slice, 0), b = has_b ? lad_input(x, slice, 1) : lad_adjoint(a);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                       equation_residual(x, (linear_equation){a, b, q, discrete}, out));
    }
}

static void run_sylvester(lad_exec *x, const lad_slice *slice)
{
    solve_equation(x, slice, false);
}
LAD_COMPOSE(sylvester, .run = run_sylvester);

static void run_lyapunov(lad_exec *x, const lad_slice *slice)
{
    solve_equation(x, slice, slice->plan->options.discrete);
}
LAD_COMPOSE(lyapunov, .run = run_lyapunov);
