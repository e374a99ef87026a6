#include "protocol/ops/batch.h"

bool lad_batch_can_be_cut(const lad_plan *plan)
{
    if (plan->batch_rank == 0 || plan->batch_count < 2)
        return false;
    /* In a column-major batch of vectors the last batch axis varies fastest. */
    for (int i = 0; i < plan->input_count; i++) {
        const lad_plan_input *input = &plan->inputs[i];
        if (input->core_rank < 2 && input->tensor.layout == LAD_COL_MAJOR &&
            !lad_tensor_layouts_agree(&input->tensor))
            return false;
    }
    return true;
}

int64_t lad_batch_ordered_matrices(const lad_plan *plan, int input)
{
    const lad_tensor *tensor = &plan->inputs[input].tensor;
    const int lacking = plan->batch_rank - (tensor->rank - plan->inputs[input].core_rank);
    int64_t matrices = 1;
    bool repeats = false;
    for (int axis = 0; axis < plan->batch_rank; axis++) {
        const int64_t extent = axis < lacking ? 1 : tensor->shape[axis - lacking];
        if (repeats && extent > 1)
            return 0;
        repeats |= extent != plan->batch_shape[axis];
        matrices *= extent;
    }
    return matrices > 1 && lad_tensor_size(tensor) > 0 && lad_batch_can_be_cut(plan) ? matrices : 0;
}
