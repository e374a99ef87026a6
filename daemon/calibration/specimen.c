#include "daemon/calibration/specimen.h"

#include "backends/runtime/clock.h"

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

void lad_specimen_plan(lad_specimen *specimen, lad_family family, int precision, int64_t order, int64_t batch)
{
    const lad_op *op = lad_op_find(lad_text_of(recipes[family].op));
    *specimen = (lad_specimen){.family = family};
    lad_plan *plan = &specimen->task.plan;
    *plan = (lad_plan){.op = op, .input_count = op->min_inputs, .inputs = specimen->inputs};
    for (int i = 0; i < plan->input_count; i++) {
        const int64_t columns = family == LAD_FAMILY_VECTOR_SOLVE && i == 1 ? 1 : order;
        specimen->inputs[i].tensor = (lad_tensor){
            .dtype = lad_precision_dtypes[precision], .rank = 3, .shape = {batch, order, columns}};
    }
    lad_error err;
    if (lad_options_decode(op, NULL, &plan->options, &err) != LAD_OK || lad_plan_make(plan, &err) != LAD_OK)
        abort();
    specimen->task.slicing = lad_slicing_make(plan, INT64_MAX);
    specimen->task.most_sent_bytes = SIZE_MAX;
}

double lad_specimen_bytes(const lad_specimen *specimen)
{
    const lad_plan *plan = &specimen->task.plan;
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

static lad_status make_input(const lad_specimen *specimen, const lad_trial *trial, int input,
                             lad_buffer **buffer, lad_refusal *why)
{
    const lad_tensor *tensor = &specimen->inputs[input].tensor;
    void *data;
    LAD_TRY(lad_buffer_new(trial->memory, trial->purse, NULL, lad_tensor_size(tensor), buffer, &data, why));
    fill(tensor, data, input == 0 && recipes[specimen->family].dominant);
    lad_buffer_unpin(*buffer, NULL);
    return LAD_OK;
}

/* An input that is held here stays on the device after the first run. One that the task alone holds is
 * staged, as a client's is. */
static lad_status run_once(const lad_specimen *specimen, const lad_trial *trial, lad_buffer **held,
                           double *ns, lad_outcome *outcome)
{
    lad_operand inputs[LAD_SPECIMEN_INPUTS] = {0};
    lad_task task = specimen->task;
    task.memory = trial->memory;
    task.purse = trial->purse;
    task.inputs = inputs;
    for (int i = 0; i < task.plan.input_count; i++)
        if (!held[i])
            LAD_TRY(make_input(specimen, trial, i, &held[i], &outcome->why));
    for (int i = 0; i < task.plan.input_count; i++) {
        inputs[i].buffer = trial->sent ? held[i] : lad_buffer_retain(held[i]);
        held[i] = trial->sent ? NULL : held[i];
    }
    for (int o = 0; o < task.plan.output_count; o++)
        task.kept[o] = !trial->sent;
    const uint64_t start_ns = lad_clock_ns();
    lad_task_run(&task, trial->seat, 0, false, outcome);
    *ns = (double)(lad_clock_ns() - start_ns + 1);
    lad_task_destroy(&task);
    lad_memory_collect(trial->memory, trial->seat);
    if (outcome->status == LAD_OK && outcome->first_bad >= 0)
        return LAD_FAIL(&outcome->why.error, LAD_INTERNAL, "a good matrix failed");
    return outcome->status;
}

lad_status lad_specimen_time(const lad_specimen *specimen, const lad_trial *trial, double *ns, lad_error *err)
{
    lad_buffer *held[LAD_SPECIMEN_INPUTS] = {NULL};
    lad_outcome outcome;
    double least_ns = INFINITY;
    lad_status status = LAD_OK;
    const uint64_t end_ns = lad_clock_ns() + trial->patience_ns;
    for (int run = 0; status == LAD_OK && run < MOST_RUNS && (run < LEAST_RUNS || lad_clock_ns() < end_ns);
         run++) {
        double run_ns = INFINITY;
        status = run_once(specimen, trial, held, &run_ns, &outcome);
        least_ns = fmin(least_ns, run_ns);
    }
    for (int i = 0; i < LAD_SPECIMEN_INPUTS; i++)
        lad_buffer_release(held[i]);
    if (status != LAD_OK)
        return LAD_FAIL(err, status, "%s", outcome.why.error.message);
    *ns = least_ns;
    return LAD_OK;
}
