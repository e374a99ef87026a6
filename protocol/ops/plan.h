/* Planning: checks a job against its op's row, and gives the shapes of its outputs, its batch and its cost.
 */
#ifndef LAD_PROTOCOL_OPS_PLAN_H
#define LAD_PROTOCOL_OPS_PLAN_H

#include "protocol/ops/table.h"
#include "protocol/ops/tensor_view.h"

/* One f64 per matrix that a job can ask to be told, each under its own key in the reply. */
typedef enum lad_report {
    LAD_REPORT_RESIDUAL,
    LAD_REPORT_RCOND,
    LAD_REPORT_JITTER,
    LAD_REPORT_COUNT
} lad_report;

extern const char *const lad_report_names[LAD_REPORT_COUNT];

typedef struct lad_plan_input {
    lad_tensor tensor; /* planning never reads `data` */
    lad_number number;
    unsigned char element[LAD_MAX_ELEMENT_BYTES];
    const lad_tensor_view *view; /* if set, it is bound, and `tensor` is what it shows */
    int core_rank;               /* batched ops: how many trailing dimensions are not batch */
    /* Then planning gives `tensor` rank 0 and a dtype, and fills `element` unless that is LAD_AS_OWN. */
    bool is_number;
} lad_plan_input;

typedef struct lad_plan_output {
    /* The layout is the one that suits the op. A caller may set either, if lad_plan_takes_layout. */
    lad_tensor tensor;
    int core_rank;
    /* Bit i: the op still works when this output and input i are the same memory, given equal dtype
     * and shape. Their layouts must be equal too, unless `overwrites_any_layout`. */
    uint32_t overwrites;
    bool overwrites_any_layout;
} lad_plan_output;

typedef struct lad_plan {
    /* The caller sets these. */
    const lad_op *op;
    lad_options options;
    bool check;
    bool updates_in_place; /* an update alone holds its first input's tensor, and its result is kept */
    int input_count;
    lad_plan_input *inputs;

    int output_count;
    lad_plan_output outputs[LAD_MAX_OUTPUTS];
    bool sized_by_data; /* the outputs' shapes are known only once the inputs have been read */
    int batch_rank;     /* after broadcasting; 0 for an op that is not batched */
    int64_t batch_shape[LAD_MAX_RANK];
    int64_t batch_count;
    int64_t extents[LAD_DIM_COUNT]; /* of the signature's letters; 1 for one that a vector lacks */
    bool has_info;
    bool may_retry; /* a result that fails its check is made again, so the inputs must stay as they are */
    bool reports[LAD_REPORT_COUNT];
    double flops; /* of the whole job, in real operations */
} lad_plan;

static inline bool lad_plan_has_reports(const lad_plan *plan)
{
    for (int report = 0; report < LAD_REPORT_COUNT; report++)
        if (plan->reports[report])
            return true;
    return false;
}

/* All that an input's memory holds. */
static inline const lad_tensor *lad_plan_whole(const lad_plan_input *input)
{
    return input->view ? &input->view->whole : &input->tensor;
}

/* False for a batch of vectors or scalars, which stays row-major so that the batch leads in memory. */
static inline bool lad_plan_takes_layout(const lad_plan *plan, int output)
{
    return !plan->op->batched || plan->outputs[output].core_rank == 2 ||
           plan->outputs[output].tensor.rank < 2;
}

/* Checks dtypes and shapes and fills the rest of the plan. All sizes, info and reports included,
 * then pass lad_tensor_checked_bytes. */
lad_status lad_plan_make(lad_plan *plan, lad_error *err);

/* The job's error for the matrix at flat batch index `index`, whose info is not 0. */
lad_status lad_plan_explain_info(const lad_plan *plan, int64_t index, int32_t info, lad_error *err);

#endif
