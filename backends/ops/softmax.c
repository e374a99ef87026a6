/* logsumexp and softmax. Exponentials are taken after the greatest real part has been subtracted, so that the
 * largest has modulus 1. */
#include "backends/ops/algebra/evaluate.h"
#include "backends/ops/operands.h"

#include <math.h>

#define VIEWS(...) (int)LAD_COUNT_OF(((lad_view[]){__VA_ARGS__})), ((lad_view[]){__VA_ARGS__})

static lad_view constant(lad_dtype dtype, double value)
{
    lad_view view = {.dtype = dtype};
    lad_number_store((lad_number){.re = value}, dtype, view.at.constant, NULL);
    return view;
}

/* Row-major scratch in the shape that the inputs broadcast to, with extent 1 on the axes that are summed. */
static lad_view new_sums(lad_exec *x, const lad_slice *slice, lad_dtype dtype)
{
    const lad_tensor *a = &slice->inputs[0].tensor, *b = &slice->inputs[slice->plan->input_count - 1].tensor;
    lad_tensor sums = {.dtype = dtype, .rank = a->rank > b->rank ? a->rank : b->rank};
    const uint32_t summed = lad_options_axes(&slice->plan->options, sums.rank);
    for (int axis = 0, back = sums.rank; axis < sums.rank; axis++, back--)
        sums.shape[axis] = summed >> axis & 1
                               ? 1
                               : lad_joint_extent(back <= a->rank ? a->shape[a->rank - back] : 1,
                                                  back <= b->rank ? b->shape[b->rank - back] : 1);
    sums.data = lad_exec_take(x, lad_tensor_elements(&sums), lad_dtype_bytes(dtype));
    return lad_view_of(&sums);
}

/* Such scratch in the shape of an output, which may lack the summed axes. */
static lad_view shaped_as(const lad_tensor *output, lad_view sums)
{
    lad_tensor tensor = *output;
    tensor.dtype = sums.dtype;
    tensor.layout = LAD_ROW_MAJOR;
    tensor.data = sums.at.data;
    return lad_view_of(&tensor);
}

/* The greatest real parts, and 0 where those are not finite. */
static lad_view finite_shifts(lad_exec *x, const lad_slice *slice, lad_view most, lad_dtype dtype)
{
    const lad_view shifts = new_sums(x, slice, dtype);
    lad_view_evaluate(x, "where(isfinite(a), a, b)", &shifts, VIEWS(most, constant(most.dtype, 0)));
    return shifts;
}

static lad_view greatest_parts(lad_exec *x, const lad_slice *slice, lad_view in)
{
    const lad_view most = new_sums(x, slice, lad_dtype_real(in.dtype));
    lad_view_evaluate_reduced(x, in.dtype == most.dtype ? "a" : "real(a)", LAD_REDUCE_MAX, &most, 1, &in);
    return most;
}

/* Of the exponents a, the weights b, the shifts c, the greatest parts d, and the zero e. An exponent whose
 * weight is 0 does not count, whatever it is. */
#define PLAIN_TERMS "term = exp(subtract(a, c)); leads = equal(real(a), d);"
#define WEIGHTED_TERMS \
    "term = where(bool(b), multiply(b, exp(subtract(a, c))), e); leads = equal(real(a), d);"
/* All leading terms of real exponents without weights are one number, which is computed once. */
#define REAL_LEADING "where(equal(a, d), exp(subtract(d, c)), e)"
#define LEADING "where(leads, term, e)"
#define TRAILING "where(leads, e, term)"
/* Of the sums a of the leading terms and b of the others, and the shifts c. The two are kept apart so that a
 * result near 0 keeps its digits. */
#define LOGARITHM                                                                         \
    "total = add(a, b); is_led = logical_and(less(abs(add(b, b)), abs(a)), isfinite(a));" \
    "size = add(real(c), where(is_led, add(log(abs(a)), real(log1p(divide(b, a)))), log(abs(total))));"

static void run_logsumexp(lad_exec *x, const lad_slice *slice)
{
    const lad_tensor *output = &slice->outputs[0];
    const lad_view a = lad_input_view(slice, 0), out = lad_view_of(output);
    const lad_dtype real = lad_dtype_real(a.dtype);
    const bool is_weighted = slice->plan->input_count == 2;
    const lad_view b = is_weighted ? lad_input_view(slice, 1) : a;
    const lad_view most = is_weighted ? new_sums(x, slice, real) : greatest_parts(x, slice, a);
    if (is_weighted)
        lad_view_evaluate_reduced(x, "where(bool(b), real(a), c)", LAD_REDUCE_MAX, &most,
                                  VIEWS(a, b, constant(real, -INFINITY)));
    const lad_view shifts = finite_shifts(x, slice, most, a.dtype), leading = new_sums(x, slice, a.dtype),
                   trailing = new_sums(x, slice, a.dtype), in[] = {a, b, shifts, most, constant(a.dtype, 0)};
    lad_view_evaluate_reduced(x,
                              is_weighted       ? WEIGHTED_TERMS LEADING
                              : a.dtype == real ? REAL_LEADING
                                                : PLAIN_TERMS LEADING,
                              LAD_REDUCE_SUM, &leading, LAD_COUNT_OF(in), in);
    lad_view_evaluate_reduced(x, is_weighted ? WEIGHTED_TERMS TRAILING : PLAIN_TERMS TRAILING, LAD_REDUCE_SUM,
                              &trailing, LAD_COUNT_OF(in), in);

    const lad_view sums[] = {shaped_as(output, leading), shaped_as(output, trailing),
                             shaped_as(output, shifts), constant(real, 0), constant(real, NAN)};
    const bool gives_sign = slice->plan->options.return_sign;
    lad_view_evaluate(x,
                      gives_sign        ? LOGARITHM "size"
                      : a.dtype == real ? LOGARITHM "where(less(total, d), e, size)"
                                        : LOGARITHM "complex(size, atan2(imag(total), real(total)))",
                      &out, LAD_COUNT_OF(sums), sums);
    if (gives_sign) {
        const lad_view sign = lad_view_of(&slice->outputs[1]);
        lad_view_evaluate(x, "sign(add(a, b))", &sign, 2, sums);
    }
}
LAD_COMPOSE(logsumexp, .run = run_logsumexp);

static void run_softmax(lad_exec *x, const lad_slice *slice)
{
    if (lad_tensor_elements(&slice->outputs[0]) == 0)
        return;
    const lad_view in = lad_input_view(slice, 0), out = lad_view_of(&slice->outputs[0]);
    const lad_view most = greatest_parts(x, slice, in), sums = new_sums(x, slice, in.dtype);
    lad_view_evaluate(x, "a", &sums, 1, &most);
    lad_view_evaluate(x, "exp(subtract(a, b))", &out, VIEWS(in, sums));
    lad_view_reduce(x, LAD_REDUCE_SUM, &sums, &out);
    lad_view_map(x, LAD_FN_DIVIDE, &out, VIEWS(out, sums));
}
LAD_COMPOSE(softmax, .run = run_softmax);

static void run_log_softmax(lad_exec *x, const lad_slice *slice)
{
    if (lad_tensor_elements(&slice->outputs[0]) == 0)
        return;
    const lad_view in = lad_input_view(slice, 0), out = lad_view_of(&slice->outputs[0]);
    const lad_view shifts = finite_shifts(x, slice, greatest_parts(x, slice, in), in.dtype),
                   sums = new_sums(x, slice, in.dtype);
    lad_view_evaluate_reduced(x, "exp(subtract(a, b))", LAD_REDUCE_SUM, &sums, VIEWS(in, shifts));
    lad_view_map(x, LAD_FN_LOG, &sums, 1, &sums);
    lad_view_evaluate(x, "subtract(subtract(a, b), c)", &out, VIEWS(in, shifts, sums));
}
LAD_COMPOSE(log_softmax, .run = run_log_softmax);
