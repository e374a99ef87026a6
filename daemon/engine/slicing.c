#include "daemon/engine/slicing.h"

#include "protocol/ops/batch.h"

static int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

lad_slicing lad_slicing_make(const lad_plan *plan, int64_t most_matrices)
{
    if (plan->batch_count <= most_matrices || !lad_batch_can_be_cut(plan))
        return (lad_slicing){.count = 1};
    int axis = plan->batch_rank - 1;
    int64_t inner = 1;
    while (plan->batch_shape[axis] <= most_matrices / inner)
        inner *= plan->batch_shape[axis--];
    const int64_t extent = plan->batch_shape[axis];
    const int64_t step = divide_up(extent, divide_up(extent, most_matrices / inner)),
                  steps = divide_up(extent, step);
    return (lad_slicing){
        .count = plan->batch_count / (inner * extent) * steps, .axis = axis, .step = step, .steps = steps};
}

lad_box lad_slicing_box(const lad_slicing *slicing, const lad_plan *plan, int64_t index)
{
    lad_box box = {.index = index, .count = plan->batch_count};
    memcpy(box.extent, plan->batch_shape, sizeof box.extent);
    if (slicing->count <= 1)
        return box;

    const int axis = slicing->axis;
    box.start[axis] = index % slicing->steps * slicing->step;
    const int64_t left = plan->batch_shape[axis] - box.start[axis];
    box.extent[axis] = left < slicing->step ? left : slicing->step;
    index /= slicing->steps;
    for (int d = axis - 1; d >= 0; d--) {
        box.start[d] = index % plan->batch_shape[d];
        box.extent[d] = 1;
        index /= plan->batch_shape[d];
    }
    box.count = 1;
    for (int d = 0; d < plan->batch_rank; d++) {
        box.first = box.first * plan->batch_shape[d] + box.start[d];
        box.count *= box.extent[d];
    }
    return box;
}

size_t lad_box_narrow(const lad_box *box, const lad_plan *plan, int core_rank, lad_tensor *tensor)
{
    if (box->count == plan->batch_count)
        return 0;
    const int batch_rank = tensor->rank - core_rank, skipped = plan->batch_rank - batch_rank;
    int64_t offset = 0;
    for (int d = 0; d < tensor->rank; d++) {
        offset *= tensor->shape[d];
        if (d < batch_rank && tensor->shape[d] != 1) {
            offset += box->start[skipped + d];
            tensor->shape[d] = box->extent[skipped + d];
        }
    }
    return (size_t)offset * lad_dtype_bytes(tensor->dtype);
}
