#include "backends/ops/operands.h"

#include "backends/ops/algebra/screen.h"
#include "backends/ops/algebra/symmetry.h"

lad_view lad_input_view(const lad_slice *slice, int input)
{
    const lad_plan_input *planned = &slice->plan->inputs[input];
    if (!planned->is_number) {
        lad_view view = lad_view_of(&slice->inputs[input].tensor);
        if (slice->inputs[input].is_strided)
            memcpy(view.at.stride, slice->inputs[input].strides, sizeof view.at.stride);
        return view;
    }
    lad_view number = {.dtype = planned->tensor.dtype};
    memcpy(number.at.constant, planned->element, lad_dtype_bytes(number.dtype));
    return number;
}

double lad_joined_bytes(const lad_slice *slice)
{
    double bytes = (double)lad_tensor_size(&slice->outputs[0]);
    for (int i = 0; i < slice->plan->input_count; i++)
        bytes += (double)lad_tensor_size(&slice->inputs[i].tensor);
    return bytes;
}

lad_view lad_update_target(lad_exec *x, const lad_slice *slice)
{
    const lad_plan_input *planned = &slice->plan->inputs[0];
    const lad_tensor *out = &slice->outputs[0];
    lad_tensor old = *lad_plan_whole(planned);
    old.data = planned->view ? slice->inputs[0].whole : slice->inputs[0].tensor.data;
    /* A cost estimate has no addresses that would show the two to be one. */
    if (!(x->meter && slice->plan->updates_in_place))
        lad_view_copy(x, lad_view_of(out), lad_view_of(&old));
    if (!planned->view)
        return lad_view_of(out);

    lad_view target = lad_view_of(&planned->tensor);
    lad_placement at;
    if (!lad_view_place(planned->view, out->layout, &at))
        lad_exec_fail(x, LAD_INVALID_ARGUMENT,
                      "%s: this view cannot be written in the layout col; ask for row",
                      slice->plan->op->name);
    target.at.data = (char *)out->data + at.first * (int64_t)lad_dtype_bytes(target.dtype);
    memcpy(target.at.stride, at.strides, sizeof at.strides);
    return target;
}

lad_stack lad_own_input(lad_exec *x, const lad_slice *slice, int input)
{
    const lad_plan_input *planned = &slice->plan->inputs[input];
    if (planned->is_number) {
        lad_stack number = lad_zero(planned->tensor.dtype);
        memcpy(number.constant, planned->element, lad_dtype_bytes(number.dtype));
        return number;
    }
    const lad_tensor *tensor = &slice->inputs[input].tensor;
    lad_stack own = lad_stack_of(tensor, planned->core_rank);
    if (slice->count == 0) {
        own.count = 0;
    } else if (planned->core_rank < 2 && tensor->layout == LAD_COL_MAJOR &&
               !lad_tensor_layouts_agree(tensor)) {
        /* In a column-major batch of vectors, the batch does not lead in memory. */
        own = lad_stack_like(x, own);
        lad_tensor by_rows = *tensor;
        by_rows.layout = LAD_ROW_MAJOR;
        by_rows.data = own.data;
        lad_view_copy(x, lad_view_of(&by_rows), lad_view_of(tensor));
    }
    return own;
}

/* A packed stack as its batch's dimensions and one more for all the elements of a matrix. */
static lad_view as_blocks(lad_stack a, int batch_rank, const int64_t *batch_shape)
{
    lad_tensor blocks = {.dtype = a.dtype, .rank = batch_rank + 1, .data = a.data};
    memcpy(blocks.shape, batch_shape, (size_t)batch_rank * sizeof *batch_shape);
    blocks.shape[batch_rank] = a.rows * a.cols;
    return lad_view_of(&blocks);
}

lad_stack lad_spread(lad_exec *x, const lad_slice *slice, int input, lad_stack own)
{
    if (own.count == slice->count || own.count == 1 || x->status != LAD_OK)
        return own;
    /* A batch that several inputs make up has a result with a core, so a dimension is left for as_blocks. */
    const lad_tensor *tensor = &slice->inputs[input].tensor;
    const int own_rank = tensor->rank - slice->plan->inputs[input].core_rank;
    lad_stack spread = own;
    spread.data = lad_stack_new(x, own.dtype, slice->count, own.rows, own.cols).data;
    if (x->status != LAD_OK)
        return own;
    spread.count = slice->count;
    lad_view_copy(x, as_blocks(spread, slice->plan->batch_rank, slice->batch_shape),
                  as_blocks(own, own_rank, tensor->shape));
    return spread;
}

lad_stack lad_input(lad_exec *x, const lad_slice *slice, int input)
{
    return lad_spread(x, slice, input, lad_own_input(x, slice, input));
}

lad_stack lad_place_to_factor(lad_exec *x, const lad_slice *slice, lad_stack a)
{
    const lad_options *options = &slice->plan->options;
    bool free_to_use = slice->inputs[0].disposable && !options->verify && !options->strict &&
                       options->assume != LAD_ASSUME_DETECT;
    for (int i = 1; i < slice->plan->input_count; i++)
        free_to_use = free_to_use && slice->inputs[i].tensor.data != slice->inputs[0].tensor.data;
    return free_to_use ? lad_workplace(x, a) : lad_stack_like(x, a);
}

lad_stack lad_output(const lad_slice *slice, int output)
{
    return lad_stack_of(&slice->outputs[output], slice->plan->outputs[output].core_rank);
}

lad_stack lad_info(const lad_slice *slice)
{
    return lad_stack_packed(slice->info, LAD_I32, slice->count, 1, 1);
}

lad_stack lad_cleared_info(lad_exec *x, const lad_slice *slice)
{
    lad_stack_copy(x, lad_info(slice), lad_zero(LAD_I32));
    return lad_info(slice);
}

void lad_report_put(lad_exec *x, const lad_slice *slice, lad_report report, lad_stack values)
{
    const lad_stack out = lad_stack_packed(slice->reports[report], LAD_F64, slice->count, 1, 1);
    lad_stack_copy(x, out, values);
    lad_fill_nan(x, out, lad_info(slice));
}

lad_stack lad_hermitian_input(lad_exec *x, const lad_slice *slice, int input)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack given = lad_input(x, slice, input);
    if (!options->strict)
        return given;
    const lad_stack own = lad_info_new(x, given.count),
                    checked = lad_require_hermitian(x, given, options->upper, own);
    lad_info_merge(x, lad_info(slice), own);
    return checked;
}
