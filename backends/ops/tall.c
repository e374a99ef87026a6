#include "backends/ops/tall.h"

#include "backends/ops/algebra/attempt.h"
#include "backends/ops/algebra/cholesky_qr.h"
#include "backends/ops/operands.h"

#include <math.h>

/* In times the first pass: a second one, and the least that the standard method must take. Nearly every
 * failure shows at the end of the first. */
#define SECOND_PASS 2.5
#define LEAST_STANDARD 3.0
/* The host's time for an attempt's many small calls, which a backend's costs leave out. */
#define BOOKKEEPING_NS 1e5
/* The first pass alone has half of the arithmetic of a squarer matrix's QR, or more. */
#define LEAST_ASPECT 2

static int64_t count_of(const lad_slice *slice, int input)
{
    return lad_stack_of(&slice->inputs[input].tensor, slice->plan->inputs[input].core_rank).count;
}

/* Whether each input is shared, or has its matrices one after another as the slice has. */
static bool can_be_parted(const lad_slice *slice)
{
    for (int i = 0; i < slice->plan->input_count; i++) {
        const lad_tensor *tensor = &slice->inputs[i].tensor;
        const bool is_interleaved = slice->plan->inputs[i].core_rank < 2 && tensor->layout == LAD_COL_MAJOR &&
                                    !lad_tensor_layouts_agree(tensor);
        if (is_interleaved || (count_of(slice, i) != 1 && count_of(slice, i) != slice->count))
            return false;
    }
    return true;
}

static void keep_only(lad_tensor *tensor, int core_rank, int64_t index)
{
    tensor->data = lad_matrix_at(lad_stack_of(tensor, core_rank), index).data;
    for (int axis = 0; axis < tensor->rank - core_rank; axis++)
        tensor->shape[axis] = 1;
}

/* The part of the slice that has one matrix of the first input. */
static lad_slice part_at(const lad_slice *slice, int64_t index, lad_slice_input *inputs)
{
    const lad_plan *plan = slice->plan;
    lad_slice part = *slice;
    if (count_of(slice, 0) == 1)
        return part;
    part.inputs = inputs;
    part.first += index;
    part.count = 1;
    part.info += index;
    for (int axis = 0; axis < plan->batch_rank; axis++)
        part.batch_shape[axis] = 1;
    for (int i = 0; i < plan->input_count; i++) {
        inputs[i] = slice->inputs[i];
        keep_only(&inputs[i].tensor, plan->inputs[i].core_rank, index);
    }
    for (int o = 0; o < plan->output_count; o++)
        keep_only(&part.outputs[o], plan->outputs[o].core_rank, index);
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        part.reports[r] = plan->reports[r] ? slice->reports[r] + index : NULL;
    return part;
}

typedef struct choice {
    const lad_slice *slice, *part;
    lad_tall_methods methods;
} choice;

static void take_first_pass(lad_exec *x, const void *problem)
{
    const lad_stack a = lad_own_input(x, ((const choice *)problem)->part, 0);
    lad_cholesky_qr_begin(x, a.rows < a.cols ? lad_transposed(a) : a, &(lad_cholesky_qr){0});
}

static void take_fast(lad_exec *x, const void *problem)
{
    const choice *c = problem;
    c->methods.fast(x, c->part);
}

static void take_standard(lad_exec *x, const void *problem)
{
    const choice *c = problem;
    c->methods.standard(x, c->slice);
}

static bool pays(lad_exec *x, const lad_slice *slice, lad_tall_methods methods)
{
    const lad_stack a = lad_stack_of(&slice->inputs[0].tensor, 2);
    if (slice->count == 0 || slice->retries > 0 || lad_longer_side(a) / LEAST_ASPECT < lad_shorter_side(a) ||
        !lad_may_attempt(x, a) || !can_be_parted(slice))
        return false;
    lad_slice_input inputs[LAD_MAX_NAMED_INPUTS];
    const lad_slice part = part_at(slice, 0, inputs);
    const choice c = {slice, &part, methods};
    const double first_ns = lad_estimate_ns(x, take_first_pass, &c),
                 fast_ns =
                     lad_estimate_ns(x, take_fast, &c) + (methods.has_one_pass ? 0 : SECOND_PASS * first_ns);
    return (double)a.count * (fmax(fast_ns, LEAST_STANDARD * first_ns) + BOOKKEEPING_NS) <
           lad_estimate_ns(x, take_standard, &c);
}

void lad_run_tall(lad_exec *x, const lad_slice *slice, lad_tall_methods methods)
{
    if (!pays(x, slice, methods)) {
        methods.standard(x, slice);
        return;
    }
    const size_t mark = x->used;
    const lad_cost before = lad_exec_cost_so_far(x);
    const int64_t count = count_of(slice, 0);
    for (int64_t i = 0; i < (x->is_dry_run ? 1 : count) && x->status == LAD_OK; i++) {
        lad_slice_input inputs[LAD_MAX_NAMED_INPUTS];
        const lad_slice part = part_at(slice, i, inputs);
        const bool is_kept = methods.fast(x, &part);
        x->used = mark;
        if (!is_kept || lad_takes_every_step(x))
            methods.standard(x, &part);
        x->used = mark;
    }
    lad_exec_count_as(x, before, (double)count);
}
