#include "daemon/engine/calibration/probe_job.h"

#include "protocol/clock.h"

#include <math.h>
#include <stdlib.h>

/* The first run moves the inputs and warms the libraries. */
#define LEAST_RUNS 2
#define MOST_RUNS 10

static const struct recipe {
    const char *op;
    bool dominant; /* its first input needs a heavy diagonal */
} recipes[LAD_FAMILY_COUNT] = {
    [LAD_FAMILY_ELEMENTWISE] = {"add", false},
    [LAD_FAMILY_MATMUL] = {"matmul", false},
    [LAD_FAMILY_CHOLESKY] = {"cholesky", true},
    [LAD_FAMILY_LU] = {"lu", false},
    [LAD_FAMILY_VECTOR_SOLVE] = {"cholesky_solve", true},
    [LAD_FAMILY_MATRIX_SOLVE] = {"cholesky_solve", true},
    [LAD_FAMILY_QR] = {"qr", false},
    [LAD_FAMILY_EIGH] = {"eigh", false},
    [LAD_FAMILY_EIG] = {"eig", false},
    [LAD_FAMILY_SVD] = {"svd", false},
};

void lad_probe_job_plan(lad_probe_job *probe_job, lad_family family, int precision, int64_t order,
                        int64_t batch)
{
    const lad_op *op = lad_op_find(lad_text_of(recipes[family].op));
    *probe_job = (lad_probe_job){.family = family};
    lad_plan *plan = &probe_job->task.plan;
    *plan = (lad_plan){.op = op, .input_count = op->min_inputs, .inputs = probe_job->inputs};
    for (int i = 0; i < plan->input_count; i++) {
        const int64_t columns = family == LAD_FAMILY_VECTOR_SOLVE && i == 1 ? 1 : order;
        probe_job->inputs[i].tensor = (lad_tensor){
            .dtype = lad_precision_dtypes[precision], .rank = 3, .shape = {batch, order, columns}};
    }
    lad_error err;
    if (lad_options_decode(op, NULL, &plan->options, &err) != LAD_OK || lad_plan_make(plan, &err) != LAD_OK)
        abort();
    probe_job->task.slicing = lad_slicing_make(plan, INT64_MAX);
    probe_job->task.most_sent_bytes = SIZE_MAX;
}

double lad_probe_job_bytes(const lad_probe_job *probe_job)
{
    const lad_plan *plan = &probe_job->task.plan;
    size_t bytes = 0;
    for (int i = 0; i < plan->input_count; i++)
        bytes += lad_tensor_size(&plan->inputs[i].tensor);
    for (int o = 0; o < plan->output_count; o++)
        bytes += lad_tensor_size(&plan->outputs[o].tensor);
    return (double)bytes;
}

/* The ops that need a symmetric matrix read one triangle of it. */
static void fill(const lad_tensor *tensor, void *data, bool dominant)
{
    const int64_t order = tensor->shape[1], columns = tensor->shape[2];
    unsigned short state[3] = {1, 2, 3};
    for (int64_t row = 0, at = 0; row < tensor->shape[0] * order; row++) {
        for (int64_t column = 0, diagonal = dominant ? row % order : -1; column < columns; column++, at++) {
            const double value = column == diagonal ? (double)order : erand48(state) - 0.5;
            if (tensor->dtype == LAD_F64)
                ((double *)data)[at] = value;
            else
                ((float *)data)[at] = (float)value;
        }
    }
}

static lad_status make_input(const lad_probe_job *probe_job, const lad_probe_run *trial, int input,
                             lad_buffer **buffer, lad_refusal *why)
{
    const lad_tensor *tensor = &probe_job->inputs[input].tensor;
    void *data;
    LAD_TRY(lad_buffer_new(trial->memory, trial->quota, NULL, lad_tensor_size(tensor), buffer, &data, why));
    fill(tensor, data, input == 0 && recipes[probe_job->family].dominant);
    lad_buffer_unpin(*buffer, NULL);
    return LAD_OK;
}

/* An input that is held here stays on the device after the first run. One that the task alone holds is
 * staged, as a client's is. */
static lad_status run_once(const lad_probe_job *probe_job, const lad_probe_run *trial, lad_buffer **held,
                           double *ns, lad_outcome *outcome)
{
    lad_operand inputs[LAD_PROBE_JOB_INPUTS] = {0};
    lad_task task = probe_job->task;
    task.memory = trial->memory;
    task.quota = trial->quota;
    task.inputs = inputs;
    for (int i = 0; i < task.plan.input_count; i++)
        if (!held[i])
            LAD_TRY(make_input(probe_job, trial, i, &held[i], &outcome->why));
    for (int i = 0; i < task.plan.input_count; i++) {
        inputs[i].buffer = trial->sent ? held[i] : lad_buffer_retain(held[i]);
        held[i] = trial->sent ? NULL : held[i];
    }
    for (int o = 0; o < task.plan.output_count; o++)
        task.kept[o] = !trial->sent;
    const uint64_t start_ns = lad_clock_ns();
    lad_task_run(&task, trial->worker_context, 0, false, outcome);
    *ns = (double)(lad_clock_ns() - start_ns + 1);
    lad_task_destroy(&task);
    if (outcome->status == LAD_OK && outcome->first_bad >= 0)
        return LAD_FAIL(&outcome->why.error, LAD_INTERNAL, "a good matrix failed");
    return outcome->status;
}

lad_status lad_probe_job_time(const lad_probe_job *probe_job, const lad_probe_run *trial, double *ns,
                              lad_error *err)
{
    lad_buffer *held[LAD_PROBE_JOB_INPUTS] = {NULL};
    lad_outcome outcome;
    double least_ns = INFINITY;
    lad_status status = LAD_OK;
    const uint64_t end_ns = lad_clock_ns() + trial->repeat_ns;
    for (int run = 0; status == LAD_OK && run < MOST_RUNS && (run < LEAST_RUNS || lad_clock_ns() < end_ns);
         run++) {
        double run_ns = INFINITY;
        status = run_once(probe_job, trial, held, &run_ns, &outcome);
        least_ns = fmin(least_ns, run_ns);
    }
    for (int i = 0; i < LAD_PROBE_JOB_INPUTS; i++)
        lad_buffer_release(held[i]);
    if (status != LAD_OK)
        return LAD_FAIL(err, status, "%s", outcome.why.error.message);
    *ns = least_ns;
    return LAD_OK;
}
