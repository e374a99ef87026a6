/* The ops that move elements, or make them from nothing. */
#include "backends/ops/operands.h"

static bool is_in_c_order(const lad_tensor *tensor)
{
    return tensor->layout == LAD_ROW_MAJOR || lad_tensor_layouts_agree(tensor);
}

/* `data` as a row-major tensor of the dtype and shape of `like`. */
static lad_view c_order_view(lad_tensor like, void *data)
{
    like.layout = LAD_ROW_MAJOR;
    like.data = data;
    return lad_view_of(&like);
}

/* Where to lay out an output's elements in C order, before they are copied to it. */
static void *c_order_place(lad_exec *x, const lad_tensor *out)
{
    return is_in_c_order(out) ? out->data
                              : lad_exec_take(x, lad_tensor_elements(out), lad_dtype_bytes(out->dtype));
}

static void run_reshape(lad_exec *x, const lad_slice *slice)
{
    const lad_tensor *in = &slice->inputs[0].tensor, *out = &slice->outputs[0];
    void *elements = is_in_c_order(in) ? in->data : c_order_place(x, out);
    lad_view_copy(x, c_order_view(*in, elements), lad_view_of(in));
    lad_view_copy(x, lad_view_of(out), c_order_view(*out, elements));
}
LAD_COMPOSE(reshape, .run = run_reshape);

static void run_slice(lad_exec *x, const lad_slice *slice)
{
    lad_view block = lad_input_view(slice, 0);
    for (int axis = 0; axis < block.rank; axis++) {
        const lad_range range = lad_options_range(&slice->plan->options, axis, block.shape[axis]);
        lad_view_narrow(&block, axis, range.start, range.stop - range.start);
    }
    lad_view_copy(x, lad_view_of(&slice->outputs[0]), block);
}
LAD_COMPOSE(slice, .run = run_slice);

static void run_copy(lad_exec *x, const lad_slice *slice)
{
    lad_view_copy(x, lad_view_of(&slice->outputs[0]), lad_input_view(slice, 0));
}
LAD_COMPOSE(copy, .run = run_copy);

static void run_assign(lad_exec *x, const lad_slice *slice)
{
    lad_view_copy(x, lad_update_target(x, slice), lad_input_view(slice, 1));
}
LAD_COMPOSE(assign, .run = run_assign);

static void run_concatenate(lad_exec *x, const lad_slice *slice)
{
    const lad_view out = lad_view_of(&slice->outputs[0]);
    const int axis = lad_axis_from(slice->plan->options.axis, out.rank);
    const double bytes = lad_joined_bytes(slice);
    int64_t start = 0;
    for (int i = 0; i < slice->plan->input_count; i++) {
        const lad_view piece = lad_input_view(slice, i);
        lad_view place = out;
        lad_view_narrow(&place, axis, start, piece.shape[axis]);
        lad_view_copy_part(x, place, piece, bytes);
        start += piece.shape[axis];
    }
}
LAD_COMPOSE(concatenate, .run = run_concatenate);

static void run_transpose(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_input(x, slice, 0);
    lad_stack_copy(x, lad_output(slice, 0),
                   slice->plan->options.conjugate ? lad_adjoint(a) : lad_transposed(a));
}
LAD_COMPOSE(transpose, .run = run_transpose);

static void run_diagonal(lad_exec *x, const lad_slice *slice)
{
    lad_stack_copy(x, lad_output(slice, 0), lad_diagonal(lad_input(x, slice, 0)));
}
LAD_COMPOSE(diagonal, .run = run_diagonal);

static void run_add_diagonal(lad_exec *x, const lad_slice *slice)
{
    const lad_stack out = lad_output(slice, 0);
    lad_stack_copy(x, out, lad_input(x, slice, 0));
    LAD_ASSIGN(x, lad_diagonal(out), ADD, lad_diagonal(out), lad_input(x, slice, 1));
}
LAD_COMPOSE(add_diagonal, .run = run_add_diagonal);

static void run_full(lad_exec *x, const lad_slice *slice)
{
    lad_view value = {.dtype = slice->outputs[0].dtype};
    lad_number_store(slice->plan->options.value, value.dtype, value.at.constant, NULL);
    lad_view_copy(x, lad_view_of(&slice->outputs[0]), value);
}
LAD_COMPOSE(full, .run = run_full);

static void run_eye(lad_exec *x, const lad_slice *slice)
{
    lad_set_identity(x, lad_stack_of(&slice->outputs[0], 2));
}
LAD_COMPOSE(eye, .run = run_eye);

static void run_random(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_tensor *out = &slice->outputs[0];
    const lad_random_args args = {.out = c_order_place(x, out),
                                  .count = lad_tensor_elements(out),
                                  .seed = (uint64_t)options->seed,
                                  .uniform = options->distribution == LAD_DISTRIBUTION_UNIFORM};
    if (args.count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_RANDOM, .dtype = out->dtype, .random = &args});
    lad_view_copy(x, lad_view_of(out), c_order_view(*out, args.out));
}
LAD_COMPOSE(random, .run = run_random);
