/* arange and linspace, with the roundings of NumPy's. */
#include "backends/ops/operands.h"
#include "protocol/half.h"

static void run_sequence(lad_exec *x, const lad_tensor *out, lad_sequence_args *args)
{
    args->out = out->data;
    args->count = out->shape[0];
    if (args->count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_SEQUENCE, .dtype = out->dtype, .sequence = args});
}

/* Sets one element, if the tensor has it. */
static void pin(lad_exec *x, const lad_tensor *out, int64_t at, lad_number number)
{
    if (at >= out->shape[0])
        return;
    lad_view element = lad_view_of(out), value = {.dtype = out->dtype};
    lad_view_narrow(&element, 0, at, 1);
    lad_number_store(number, value.dtype, value.at.constant, NULL);
    lad_view_copy(x, element, value);
}

static double rounded(lad_dtype dtype, double part)
{
    return dtype == LAD_F16                   ? lad_f16_to_float(lad_f16_from_double(part))
           : dtype == LAD_BF16                ? lad_bf16_to_float(lad_bf16_from_double(part))
           : lad_dtype_real(dtype) == LAD_F32 ? (float)part
                                              : part;
}

/* A whole number in two's complement, or 0 if it has more than 64 bits. */
static uint64_t bits_of(lad_number number)
{
    uint64_t bits = 0;
    lad_number_store(number, number.re < 0 ? LAD_I64 : LAD_U64, &bits, NULL);
    return bits;
}

/* The first two elements are rounded to the dtype, and the others go on by the difference of those. */
static void run_arange(lad_exec *x, const lad_slice *slice)
{
    const lad_tensor *out = &slice->outputs[0];
    const lad_number start = slice->plan->options.start, step = slice->plan->options.step;
    if (lad_dtype_in(out->dtype, LAD_DTYPES_EXACT)) {
        run_sequence(x, out,
                     &(lad_sequence_args){.integer_start = bits_of(start), .integer_step = bits_of(step)});
        return;
    }
    const lad_number second = {.re = start.re + step.re, .im = start.im + step.im};
    lad_sequence_args args = {.start = {rounded(out->dtype, start.re), rounded(out->dtype, start.im)},
                              .scale = 1,
                              .single = lad_dtype_real(out->dtype) != LAD_F64};
    args.step[0] = rounded(out->dtype, second.re) - args.start[0];
    args.step[1] = rounded(out->dtype, second.im) - args.start[1];
    run_sequence(x, out, &args);
    pin(x, out, 0, start);
    pin(x, out, 1, second);
}
LAD_COMPOSE(arange, .run = run_arange);

/* A power of two to divide the ends by, so that their difference does not overflow, nor a step vanish. */
static double scale_for(lad_number start, lad_number stop, double steps)
{
    const double length = fmax(fabs(stop.re - start.re), fabs(stop.im - start.im));
    if (isinf(length))
        return 2;
    return length > 0 && length / steps == 0 && fmax(fabs(start.re), fabs(start.im)) < 1 ? 0x1p-128 : 1;
}

static void run_linspace(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_number start = options->start, stop = options->stop;
    const bool ends_at_stop = options->endpoint && options->count > 1;
    const double steps = (double)(options->count - ends_at_stop), scale = scale_for(start, stop, steps);
    lad_sequence_args args = {.start = {start.re / scale, start.im / scale}, .scale = scale};
    args.step[0] = (stop.re / scale - args.start[0]) / steps;
    args.step[1] = (stop.im / scale - args.start[1]) / steps;
    run_sequence(x, &slice->outputs[0], &args);
    if (ends_at_stop)
        pin(x, &slice->outputs[0], options->count - 1, stop);
}
LAD_COMPOSE(linspace, .run = run_linspace);
