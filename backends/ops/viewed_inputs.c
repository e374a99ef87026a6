#include "backends/ops/viewed_inputs.h"

#include "backends/ops/operands.h"

/* Copies the rows that the view spans, or its matrices if it spans several, into C order. Gives the address
 * of the copy, and places the view there. */
static char *reorder(lad_exec *x, lad_tensor_view view, void *data, lad_placement *at)
{
    const lad_tensor *whole = &view.whole;
    const int64_t rows = whole->shape[whole->rank - 2], columns = whole->shape[whole->rank - 1];
    int64_t least, most;
    lad_view_span(&view, &least, &most);
    const int64_t first = least / (rows * columns), count = most / (rows * columns) - first + 1;
    const int64_t row = count > 1 ? 0 : least / columns % rows;
    const int64_t height = count > 1 ? rows : most / columns % rows - row + 1;
    const lad_stack from =
        lad_block(lad_substack(lad_stack_packed(data, whole->dtype, 1, rows, columns), first, count), row, 0,
                  height, columns);
    const lad_stack copy = lad_stack_clone(x, lad_transposed(from));
    view.offset -= (first * rows + row) * columns;
    lad_view_place(&view, LAD_ROW_MAJOR, at);
    return copy.data;
}

void lad_input_apply_view(lad_exec *x, const lad_slice *slice, int input, const lad_tensor_view *view)
{
    const lad_op *op = slice->plan->op;
    lad_slice_input *own = &slice->inputs[input];
    char *data = own->whole = own->tensor.data;
    lad_placement at;
    own->disposable = false;
    if (!lad_view_place(view, view->whole.layout, &at)) {
        if (input == 0 && op->shaping == LAD_SHAPED_BY_UPDATE)
            return; /* it is read only as a part of the output */
        data = reorder(x, *view, data, &at);
    }
    own->tensor.data = data + at.first * (int64_t)lad_dtype_bytes(own->tensor.dtype);
    own->is_strided = !lad_placement_is_packed(&at, &own->tensor);
    memcpy(own->strides, at.strides, sizeof own->strides);
    if (own->is_strided && !op->strided)
        lad_input_pack(x, slice, input);
}

void lad_input_pack(lad_exec *x, const lad_slice *slice, int input)
{
    lad_tensor packed = slice->inputs[input].tensor;
    packed.data = lad_exec_take(x, 1, lad_tensor_size(&packed));
    lad_view_copy(x, lad_view_of(&packed), lad_input_view(slice, input));
    slice->inputs[input] = (lad_slice_input){.tensor = packed, .disposable = true};
}
