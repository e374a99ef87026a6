/* The ops, each composed once from the primitives. */
#ifndef LAD_BACKENDS_OPS_COMPOSE_H
#define LAD_BACKENDS_OPS_COMPOSE_H

#include "backends/ops/exec.h"
#include "protocol/ops/plan.h"

#define LAD_FINDING_COUNT 4

typedef struct lad_slice_input {
    lad_tensor tensor;
    bool disposable;    /* nothing reads it afterwards, so the op may use it as scratch */
    bool repeats_first; /* it is the second input, and in the first one's buffer */
    bool is_strided; /* then `tensor` is not packed: its first element is at `data`, and `strides` lead on */
    int64_t strides[LAD_MAX_RANK];
    void *whole; /* of a view, the tensor that it shows a part of */
} lad_slice_input;

/* A job, or a run of its batch, as a smaller job of the same ranks on tensors in the device's
 * memory. Inputs are not broadcast yet, and are packed unless the op is `strided`. Any extent may be 0. The
 * op writes every byte of the outputs, of info and of the reports. */
typedef struct lad_slice {
    const lad_plan *plan; /* for the op, options and core ranks; the shapes that count are those below */
    lad_slice_input *inputs;
    lad_tensor outputs[LAD_MAX_OUTPUTS];
    int64_t batch_shape[LAD_MAX_RANK];
    int64_t first, count; /* in the job's flattened batch */
    int32_t *info;        /* NULL unless the plan has info */
    double *reports[LAD_REPORT_COUNT];
    int64_t *findings; /* LAD_FINDING_COUNT numbers for `judge`, if the op has one */
    int retries;       /* 0 for `run`; 1 or 2 for `retry` */
} lad_slice;

typedef struct lad_composition {
    void (*run)(lad_exec *x, const lad_slice *slice);
    /* For a plan that may_retry. As `run`, by a sturdier method, for matrices that it or the first retry left
     * with LAD_INFO_RETRY. Its memory is taken only when there are any. */
    void (*retry)(lad_exec *x, const lad_slice *slice);
    /* Optional. Once the device has finished, fails the job if what `run` found shows a bad input, such
     * as an index out of bounds. It may fetch from the inputs, and may take no scratch. */
    void (*judge)(lad_exec *x, const lad_slice *slice, const int64_t *h_findings);
    /* For a plan that is sized_by_data: reads the inputs and sets the shapes of slice->outputs. */
    void (*measure)(lad_exec *x, lad_slice *slice);
} lad_composition;

const lad_composition *lad_composition_of(const lad_op *op);

#endif
