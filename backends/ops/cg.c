/* Conjugate gradients. A slice's systems go in step, so that a matrix which they share is read once for all
 * of them. One that has stopped takes steps of length 0. The vectors are in double precision and in units of
 * b's norm, which keeps their squares within range. */
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"
#include "backends/ops/operands.h"

#include <float.h>

#define DEFAULT_TOLERANCE 1e-5
#define DEFAULT_ITERATIONS_PER_ORDER 10
#define GPU_ITERATIONS_PER_WAIT 8
#define USUAL_ITERATIONS 20

enum { A, B, START, PRECONDITIONER };

typedef struct iteration {
    lad_stack a, preconditioner;
    bool is_preconditioned;
    lad_stack correction, residual, direction;
    /* One for each system. */
    lad_stack rho, bound, is_active, steps;
} iteration;

static lad_stack product(lad_exec *x, lad_stack a, lad_stack v)
{
    return lad_stack_cast(x, lad_times(x, a, lad_stack_cast(x, v, a.dtype)), v.dtype);
}

static lad_stack dot(lad_exec *x, lad_stack u, lad_stack v)
{
    return lad_reduce_columns(x, LAD_REDUCE_SUM, LAD_APPLY(x, MULTIPLY, lad_conjugated(u), v));
}

static void keep_active(lad_exec *x, const iteration *it, lad_stack condition)
{
    LAD_ASSIGN(x, it->is_active, WHERE, condition, it->is_active, lad_zero(LAD_BOOL));
}

static lad_stack if_active(lad_exec *x, const iteration *it, lad_stack a)
{
    return LAD_APPLY(x, WHERE, it->is_active, a, lad_zero(a.dtype));
}

static lad_stack is_solved(lad_exec *x, const iteration *it)
{
    return LAD_APPLY(x, LESS_EQUAL, lad_reduce_columns(x, LAD_REDUCE_NORM, it->residual), it->bound);
}

static void step(lad_exec *x, const iteration *it)
{
    const size_t mark = x->used;
    const lad_stack p = it->direction, r = it->residual;
    const lad_stack z = it->is_preconditioned ? product(x, it->preconditioner, r) : r, rho = dot(x, r, z);
    lad_multiply_by(x, p, LAD_APPLY(x, DIVIDE, rho, it->rho));
    lad_stack_copy(x, p, if_active(x, it, LAD_APPLY(x, ADD, p, z)));
    lad_stack_copy(x, it->rho, rho);

    /* A length that is 0 or not finite is a breakdown. */
    const lad_stack q = product(x, it->a, p), length = LAD_APPLY(x, DIVIDE, rho, dot(x, p, q));
    const lad_stack size = LAD_APPLY(x, ABS, length);
    keep_active(x, it, lad_above(x, size, 0));
    keep_active(x, it, lad_below(x, size, DBL_MAX));
    LAD_ASSIGN(x, it->correction, ADD, it->correction, if_active(x, it, LAD_APPLY(x, MULTIPLY, length, p)));
    LAD_ASSIGN(x, r, SUBTRACT, r, if_active(x, it, LAD_APPLY(x, MULTIPLY, length, q)));
    LAD_ASSIGN(x, it->steps, ADD, it->steps, lad_stack_cast(x, it->is_active, LAD_I32));
    keep_active(x, it, LAD_APPLY(x, LOGICAL_NOT, is_solved(x, it)));
    x->used = mark;
}

static void iterate(lad_exec *x, const iteration *it, int64_t most)
{
    if (x->is_dry_run) {
        const lad_cost before = lad_exec_cost_so_far(x);
        lad_any_positive(x, it->is_active);
        step(x, it);
        lad_exec_count_as(x, before, most < USUAL_ITERATIONS ? (double)most : USUAL_ITERATIONS);
        return;
    }
    const int period = lad_backend_is_host(x->dispatcher->backend) ? 1 : GPU_ITERATIONS_PER_WAIT;
    for (int64_t done = 0; done < most && (done % period != 0 || lad_any_positive(x, it->is_active)); done++)
        step(x, it);
}

static lad_stack filled(lad_exec *x, lad_dtype dtype, lad_stack shape, lad_stack with)
{
    const lad_stack a = lad_stack_new(x, dtype, shape.count, shape.rows, shape.cols);
    lad_stack_convert(x, a, with);
    return a;
}

static void run_cg(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const int input_count = slice->plan->input_count;
    const lad_stack out = lad_output(slice, 0), info = lad_cleared_info(x, slice);
    iteration it = {.steps = lad_info_new(x, slice->count),
                    .is_preconditioned = input_count > PRECONDITIONER};
    if (lad_is_empty(out))
        return;
    lad_stack in[PRECONDITIONER + 1] = {0};
    for (int i = 0; i < input_count; i++) {
        in[i] = lad_input(x, slice, i);
        lad_info_merge(x, info, lad_not_finite(x, in[i]));
    }
    it.a = in[A];
    it.preconditioner = in[PRECONDITIONER];

    const lad_dtype wide = lad_dtype_double(out.dtype);
    it.residual = filled(x, wide, out, in[B]);
    const lad_stack unit = lad_reduce_columns(x, LAD_REDUCE_NORM, it.residual), has_b = lad_above(x, unit, 0);
    LAD_ASSIGN(x, unit, WHERE, has_b, unit, lad_scalar(LAD_F64, 1));
    const lad_stack solution = filled(x, wide, out, input_count > START ? in[START] : lad_zero(wide));
    if (input_count > START) {
        LAD_ASSIGN(x, solution, WHERE, has_b, solution, lad_zero(wide));
        LAD_ASSIGN(x, it.residual, SUBTRACT, it.residual, product(x, it.a, solution));
    }
    lad_divide_by(x, it.residual, unit);

    const bool has_share = lad_option_given(options, LAD_OPT_RESIDUAL_SHARE);
    it.bound = LAD_APPLY(x, DIVIDE, lad_scalar(LAD_F64, options->absolute_tolerance), unit);
    LAD_ASSIGN(x, it.bound, MAXIMUM, it.bound,
               lad_scalar(LAD_F64, has_share ? options->tolerance : DEFAULT_TOLERANCE));
    it.correction = filled(x, wide, out, lad_zero(wide));
    it.direction = filled(x, wide, out, lad_zero(wide));
    it.rho = filled(x, wide, info, lad_scalar(wide, 1));
    it.is_active = LAD_APPLY(x, LOGICAL_NOT, is_solved(x, &it));
    keep_active(x, &it, LAD_APPLY(x, EQUAL, info, lad_zero(LAD_I32)));
    iterate(x, &it,
            options->max_iterations ? options->max_iterations : DEFAULT_ITERATIONS_PER_ORDER * out.rows);

    lad_multiply_by(x, it.correction, unit);
    lad_stack_convert(x, out, LAD_APPLY(x, ADD, solution, it.correction));
    const lad_stack solved = is_solved(x, &it);
    lad_info_merge(x, info, LAD_APPLY(x, WHERE, solved, lad_not_finite(x, out), lad_zero(LAD_I32)));
    lad_fill_nan(x, out, info);
    lad_info_merge(x, info,
                   LAD_APPLY(x, WHERE, solved, lad_zero(LAD_I32),
                             LAD_APPLY(x, MAXIMUM, it.steps, lad_scalar(LAD_I32, 1))));
}
LAD_COMPOSE(cg, .run = run_cg);
