/* The ops that build a matrix of a certain structure, writing each element once. */
#include "backends/ops/operands.h"

static void run_toeplitz(lad_exec *x, const lad_slice *slice)
{
    const lad_stack out = lad_output(slice, 0);
    if (lad_is_empty(out))
        return;
    /* A line holds the column in reverse and then the row. Each row of the result starts one place earlier.
     */
    const int64_t m = out.rows, n = out.cols;
    const lad_stack line = lad_stack_new(x, out.dtype, out.count, m + n - 1, 1);
    lad_view corner = lad_stack_view(lad_block(line, m - 1, 0, 1, 1));
    corner.shape[2] = m;
    corner.at.stride[2] = -1;
    lad_view_copy(x, corner, lad_stack_view(lad_input(x, slice, 0)));
    lad_stack_copy(x, lad_block(line, m, 0, n - 1, 1), lad_block(lad_input(x, slice, 1), 1, 0, n - 1, 1));
    corner.shape[1] = n;
    corner.at.stride[1] = 1;
    lad_view_copy(x, lad_stack_view(out), corner);
}
LAD_COMPOSE(toeplitz, .run = run_toeplitz);

static void run_block_diagonal(lad_exec *x, const lad_slice *slice)
{
    const lad_view out = lad_view_of(&slice->outputs[0]), zero = {.dtype = out.dtype};
    const int down = out.rank - 2, across = out.rank - 1;
    const double bytes = lad_joined_bytes(slice);
    int64_t top = 0, left = 0;
    for (int i = 0; i < slice->plan->input_count; i++) {
        const lad_view block = lad_input_view(slice, i);
        const int64_t edges[] = {0, left, left + block.shape[across], out.shape[across]};
        for (int part = 0; part < 3; part++) {
            lad_view place = out;
            lad_view_narrow(&place, down, top, block.shape[down]);
            lad_view_narrow(&place, across, edges[part], edges[part + 1] - edges[part]);
            lad_view_copy_part(x, place, part == 1 ? block : zero, bytes);
        }
        top += block.shape[down];
        left = edges[2];
    }
}
LAD_COMPOSE(block_diagonal, .run = run_block_diagonal);
