/* The ops that are one MAP or one REDUCE. */
#include "backends/ops/operands.h"

/* No function has formulas for halves, so those go through packed f32. */
static lad_view widened(lad_exec *x, const lad_view *view)
{
    if (!lad_dtype_in(view->dtype, LAD_DTYPES_HALF))
        return *view;
    lad_tensor wide = {.dtype = LAD_F32, .rank = view->rank};
    memcpy(wide.shape, view->shape, sizeof wide.shape);
    wide.data = lad_exec_take(x, lad_tensor_elements(&wide), sizeof(float));
    return lad_view_of(&wide);
}

static void map_halves(lad_exec *x, lad_function function, const lad_view *out, int count, const lad_view *in)
{
    lad_view wide[LAD_MAX_NAMED_INPUTS];
    for (int i = 0; i < count; i++) {
        wide[i] = widened(x, &in[i]);
        lad_view_map(x, LAD_FN_CAST, &wide[i], 1, &in[i]);
    }
    const lad_view result = widened(x, out);
    lad_view_map(x, function, &result, count, wide);
    if (result.dtype != out->dtype)
        lad_view_map(x, LAD_FN_CAST, out, 1, &result);
}

static void map(lad_exec *x, const lad_slice *slice)
{
    const lad_function function = slice->plan->op->function;
    const int count = slice->plan->input_count;
    lad_view in[LAD_MAX_NAMED_INPUTS];
    for (int i = 0; i < count; i++)
        in[i] = lad_input_view(slice, i);
    const lad_view out = lad_view_of(&slice->outputs[0]);
    if (lad_dtype_in(slice->plan->inputs[count - 1].tensor.dtype, lad_function_facts_of(function).dtypes))
        lad_view_map(x, function, &out, count, in);
    else
        map_halves(x, function, &out, count, in);
}

static void reduce(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_view in = lad_input_view(slice, 0), given = lad_view_of(&slice->outputs[0]);
    const uint32_t reduced = lad_options_axes(options, in.rank);
    lad_view out = given;
    out.rank = in.rank;
    for (int axis = 0, kept = 0; axis < in.rank && !options->keepdims; axis++) {
        out.shape[axis] = reduced >> axis & 1 ? 1 : in.shape[axis];
        out.at.stride[axis] = reduced >> axis & 1 ? 0 : given.at.stride[kept++];
    }
    lad_view_reduce(x, slice->plan->op->reduction, &out, &in);
}

#define COMPOSE_FUNCTION(name, ...) LAD_COMPOSE(name, .run = map);
LAD_OP_FUNCTION_LIST(COMPOSE_FUNCTION)
LAD_COMPOSE(where, .run = map);
LAD_COMPOSE(cast, .run = map);
LAD_COMPOSE(sum, .run = reduce);
LAD_COMPOSE(norm, .run = reduce);
LAD_COMPOSE(max, .run = reduce);
LAD_COMPOSE(min, .run = reduce);
LAD_COMPOSE(argmax, .run = reduce);
LAD_COMPOSE(argmin, .run = reduce);
