#include "backends/ops/fused_qr.h"

#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"
#include "backends/ops/operands.h"

static lad_packed argument_of(lad_stack a, int64_t count)
{
    return (lad_packed){a.data, a.count == 1 && count > 1 ? 0 : a.rows * a.cols, !lad_is_column_major(a)};
}

static bool is_taken(const lad_exec *x, const lad_slice *slice, lad_call call)
{
    const lad_fused_args *args = call.fused;
    return slice->count > 0 && args->m > 0 && args->n > 0 && args->k > 0 && slice->retries == 0 &&
           !lad_plan_has_reports(slice->plan) && lad_dispatcher_choose(x->dispatcher, &call);
}

bool lad_fused_qr(lad_exec *x, const lad_slice *slice)
{
    const int mode = slice->plan->options.mode;
    const bool gives_q = mode != LAD_MODE_R && mode != LAD_MODE_RAW;
    const int64_t count = slice->count;
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2), r = lad_output(slice, gives_q);
    const lad_fused_args args = {count,
                                 a.rows,
                                 a.cols,
                                 r.rows,
                                 .a = argument_of(a, count),
                                 .b = mode == LAD_MODE_RAW ? argument_of(lad_output(slice, 1), count)
                                                           : (lad_packed){0},
                                 .c = gives_q ? argument_of(lad_output(slice, 0), count) : (lad_packed){0},
                                 .out = argument_of(r, count),
                                 .info = slice->info};
    const lad_call call = {.primitive = LAD_FUSED_QR, .dtype = a.dtype, .fused = &args};
    if (!is_taken(x, slice, call))
        return false;
    lad_exec_call(x, call);
    return true;
}

/* `a` itself, or room for it in double precision that lies the same way. */
static lad_stack in_double_like(lad_exec *x, lad_stack a)
{
    const lad_dtype dtype = lad_dtype_double(a.dtype);
    if (dtype != a.dtype)
        a.data = lad_stack_new(x, dtype, a.count, a.rows, a.cols).data;
    a.dtype = dtype;
    return a;
}

static lad_packed widened_input(lad_exec *x, const lad_slice *slice, int input)
{
    const lad_stack given = lad_input(x, slice, input), wide = in_double_like(x, given);
    if (wide.dtype != given.dtype)
        lad_stack_convert(x, wide, given);
    return argument_of(wide, slice->count);
}

bool lad_fused_lstsq(lad_exec *x, const lad_slice *slice, double noise, double share)
{
    const lad_plan *plan = slice->plan;
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2), out = lad_output(slice, 0),
                    rank = lad_output(slice, 1), info = lad_info(slice);
    lad_fused_args args = {
        slice->count,        a.rows,         a.cols,       out.cols, argument_of(a, slice->count),
        .info = slice->info, .alpha = noise, .beta = share};
    const lad_call call = {.primitive = LAD_FUSED_LSTSQ, .dtype = lad_dtype_double(a.dtype), .fused = &args};
    if (!plan->may_retry || plan->output_count > 2 || plan->options.cutoff > 0 || !is_taken(x, slice, call))
        return false;
    const lad_stack solution = in_double_like(x, out);
    args.a = widened_input(x, slice, 0);
    if (plan->input_count > 1)
        args.b = widened_input(x, slice, 1);
    args.out = argument_of(solution, slice->count);
    lad_exec_call(x, call);
    lad_stack_copy(x, rank, lad_scalar(LAD_I32, (double)lad_shorter_side(a)));
    if (solution.dtype == out.dtype)
        return true;
    lad_stack_convert(x, out, solution);
    if (a.dtype == LAD_C64) {
        /* An entry over half the largest number counts as Inf, though double precision could take it. */
        const lad_stack screened = lad_not_finite(x, lad_input(x, slice, 0));
        LAD_ASSIGN(x, info, WHERE, lad_stack_cast(x, screened, LAD_BOOL), screened, info);
        lad_fill_nan(x, out, info);
        lad_zero_failed(x, rank, info);
    }
    return true;
}
