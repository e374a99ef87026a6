#include "daemon/engine/cost/forecast.h"

#include "backends/ops/exec.h"
#include "daemon/engine/task_private.h"
#include "protocol/least.h"

#include <math.h>

/* A matrix whose arithmetic takes one core longer than this gets all of them. */
#define CPU_WIDE_NS 1.5e6
/* So does a job whose slices cannot be made shorter than this. A slice whose matrices all need a second try,
 * by a more stable method, takes several times its estimate. */
#define CPU_LONGEST_SLICE_NS 8e6
/* A job with an empty input is taken to pass this often over its other tensors. */
#define NOMINAL_PASSES 4
/* Each slice reads, and perhaps factors, what its matrices share. Its own bytes are to be this many times
 * those. */
#define OWN_PER_SHARED_BYTE 4
/* So that a matrix never seems to cost nothing. */
#define LEAST_OWN_SHARE 1e-3
/* A curve applies to a job only if the built-in cost is within this factor of that of the curve's probe. */
#define MOST_PROBE_RATIO 4.0
#define MOST_PROBE_EXTENT 65536
/* Work is of one size within a factor of 2 to this power. Batches longer than a slice are all of one size. */
#define SIZE_CLASS_BITS 2
#define LONGEST_BATCH_NS 4e6

static const lad_slicing unsliced = {.count = 1};

static bool has_empty_input(const lad_plan *plan)
{
    for (int i = 0; i < plan->input_count; i++)
        if (lad_tensor_elements(&plan->inputs[i].tensor) == 0)
            return true;
    return false;
}

static double nominal_ns(const lad_plan *plan, const lad_rates *rates)
{
    double bytes = 0;
    for (int o = 0; o < plan->output_count; o++)
        bytes += (double)lad_tensor_size(&plan->outputs[o].tensor);
    for (int i = 0; i < plan->input_count && bytes > 0; i++)
        bytes += (double)lad_tensor_size(&plan->inputs[i].tensor);
    return plan->flops / rates->f64.plain + NOMINAL_PASSES * bytes / rates->bytes_per_ns;
}

typedef struct metered {
    lad_cost cost;
    int routine; /* the index of the one that takes longest */
    bool declined;
} metered;

/* Sums the routines' costs in a dry run of the first slice. An op may loop over the other extents of an empty
 * input, which cost no memory and so may be huge; such a job goes by its nominal flops and bytes. */
static metered meter_slice(const lad_plan *plan, const lad_slicing *slicing, const lad_device *device,
                           int threads)
{
    const lad_box box = lad_slicing_box(slicing, plan, 0);
    const double share = plan->batch_count > 0 ? (double)box.count / (double)plan->batch_count : 1;
    metered found = {.cost.parallel_ns = share * nominal_ns(plan, &device->facts.rates)};
    if (has_empty_input(plan))
        return found;

    static lad_operand unplaced[LAD_MAX_INPUTS]; /* a dry run only reads them */
    lad_task task = {.plan = *plan, .slicing = *slicing, .inputs = unplaced};
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        task.results[r].alias = -1;
    lad_cost_meter meter = {.rates = &device->facts.rates, .threads = threads};
    lad_worker_context context = {
        .dispatcher = {.backend = device->backend, .switched_off = device->switched_off}, .meter = &meter};
    size_t scratch_bytes;
    lad_error unread;
    /* Where the results' sizes are not known, a second pass over the inputs stands for making them. */
    for (int pass = 0; pass <= plan->sized_by_data; pass++)
        found.declined =
            lad_slice_dry_run(&task, &context, plan->sized_by_data ? LAD_PASS_MEASURE : LAD_PASS_RUN, 0,
                              &scratch_bytes, &unread) != LAD_OK;
    if (!found.declined && meter.costliest) {
        found.cost = meter.sum;
        found.routine = (int)(meter.costliest - device->backend->routines);
    }
    return found;
}

double lad_forecast_slice_ns(const lad_plan *plan, const lad_slicing *slicing, const lad_device *device,
                             int threads)
{
    return lad_slice_overhead_ns(device) + lad_cost_ns(meter_slice(plan, slicing, device, threads).cost);
}

static lad_line line_of(lad_cost cost, double matrices, const lad_device *device)
{
    return (lad_line){lad_slice_overhead_ns(device) + cost.fixed_ns,
                      (cost.serial_ns + cost.parallel_ns + 1) / matrices};
}

/* Fills in what does not depend on the device. */
static lad_forecast count_bytes(const lad_plan *plan)
{
    size_t matrix_notes = plan->has_info ? sizeof(int32_t) : 0;
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        matrix_notes += plan->reports[r] ? sizeof(double) : 0;
    lad_forecast self = {.result_bytes = (double)matrix_notes * (double)plan->batch_count,
                         .has_empty_input = has_empty_input(plan)};
    for (int o = 0; o < plan->output_count; o++)
        self.result_bytes += (double)lad_tensor_size(&plan->outputs[o].tensor);
    self.matrices = self.result_bytes > 0 ? fmax((double)plan->batch_count, 1) : 1;
    self.own_bytes = self.result_bytes / self.matrices;

    double shortest_run = self.matrices;
    for (const lad_plan_input *input = plan->inputs; input < plan->inputs + plan->input_count; input++) {
        const int batch_rank = plan->op->batched ? input->tensor.rank - input->core_rank : 0;
        double matrices = 1, run = 1; /* `run` neighbours in the batch have the same matrix of this input */
        for (int d = plan->batch_rank - 1, own = batch_rank - 1; d >= 0; d--, own--) {
            matrices *= own >= 0 ? (double)input->tensor.shape[own] : 1;
            run *= matrices == 1 ? (double)plan->batch_shape[d] : 1;
        }
        *(run > 1 ? &self.shared_bytes : &self.own_bytes) +=
            (double)lad_tensor_size(&input->tensor) / fmax(matrices, 1);
        shortest_run = run > 1 ? fmin(shortest_run, run) : shortest_run;
    }
    const double worthwhile = OWN_PER_SHARED_BYTE * self.shared_bytes / fmax(self.own_bytes, 1);
    self.least_slice =
        lad_slicing_make(plan, 1).count == 1 ? self.matrices : fmax(fmin(worthwhile, shortest_run), 1);
    return self;
}

/* A curve was timed with square matrices and default options. Another job of as many flops may run by quite
 * different routines: in a loop, say, where those ran as one batch. */
static bool is_like_its_probe(const lad_forecast *self, const lad_plan *plan, const lad_device *device)
{
    const lad_family family = lad_family_of(plan);
    const int precision = lad_precision_of(plan);
    const double units = family == LAD_FAMILY_ELEMENTWISE ? 1 : self->matrices;
    lad_problem probe;
    int64_t order = 0;
    for (int64_t step = MOST_PROBE_EXTENT / 2; step > 0; step /= 2) {
        lad_probe_plan(&probe, family, precision, order + step, 1);
        order += probe.plan.flops < plan->flops / units ? step : 0;
    }
    const int64_t batch = lad_least((int64_t)units, MOST_PROBE_EXTENT);
    lad_probe_plan(&probe, family, precision, order + 1, batch);
    const lad_cost cost = meter_slice(&probe.plan, &unsliced, device, self->threads).cost;
    const double ratio =
        lad_line_at(self->builtin, self->matrices) / lad_line_at(line_of(cost, (double)batch, device), units);
    return ratio < MOST_PROBE_RATIO && ratio > 1 / MOST_PROBE_RATIO;
}

static uint32_t kind_of(const lad_forecast *self, lad_dtype dtype, int routine)
{
    const double ns = fmax(lad_line_at(self->builtin, 1),
                           fmin(lad_line_at(self->builtin, self->matrices), LONGEST_BATCH_NS));
    const int size = 4 * (ilogb(ns + 1) / SIZE_CLASS_BITS) + 2 * self->calibrated + (self->matrices > 1);
    return (uint32_t)(routine + 1) << 16 | (uint32_t)dtype << 8 | (uint32_t)size;
}

typedef struct timed {
    metered whole;
    lad_cost shared; /* what each slice does anew: reading, and perhaps factoring, what its matrices share */
} timed;

static timed meter_job(const lad_forecast *self, const lad_plan *plan, const lad_device *device, int threads)
{
    timed found = {.whole = meter_slice(plan, &unsliced, device, threads)};
    const lad_slicing singly = self->shared_bytes > 0 ? lad_slicing_make(plan, 1) : unsliced;
    if (singly.count > 1) {
        const lad_cost one = meter_slice(plan, &singly, device, threads).cost, all = found.whole.cost;
        found.shared.serial_ns = fmax(one.serial_ns - all.serial_ns / self->matrices, 0);
        found.shared.parallel_ns = fmax(one.parallel_ns - all.parallel_ns / self->matrices, 0);
    }
    return found;
}

/* The whole job's cost has the shared work once. */
static lad_line line_of_job(const timed *found, double matrices, const lad_device *device)
{
    lad_line line = line_of(found->whole.cost, matrices, device);
    const double shared_ns =
        fmin(lad_cost_ns(found->shared), (1 - LEAST_OWN_SHARE) * line.unit_ns * matrices);
    return (lad_line){line.fixed_ns + shared_ns, line.unit_ns - shared_ns / matrices};
}

static bool is_wide(const lad_forecast *self, const timed *on_one_core, const lad_device *cpu)
{
    const lad_line line = line_of_job(on_one_core, self->matrices, cpu);
    const double least_ns = fmax(line.unit_ns * self->least_slice,
                                 fmin(LAD_OWN_PER_FIXED_TIME * line.fixed_ns, line.unit_ns * self->matrices));
    return on_one_core->whole.cost.parallel_ns / self->matrices + on_one_core->shared.parallel_ns >
               CPU_WIDE_NS ||
           line.fixed_ns + least_ns > CPU_LONGEST_SLICE_NS;
}

lad_forecast lad_forecast_make(const lad_plan *plan, const lad_device *device, int cpu_threads,
                               const lad_device_costs *measured)
{
    lad_forecast self = count_bytes(plan);
    timed found = meter_job(&self, plan, device, 1);
    self.wide = lad_device_is_host(device) && (plan->op->open_ended || is_wide(&self, &found, device));
    self.threads = self.wide ? cpu_threads : 1;
    if (self.threads > 1)
        found = meter_job(&self, plan, device, self.threads);
    self.declined = found.whole.declined;
    self.builtin = line_of_job(&found, self.matrices, device);
    self.calibrated =
        lad_measured_line(measured, plan, &self.likely) && is_like_its_probe(&self, plan, device);
    if (!self.calibrated)
        self.likely = self.builtin;
    self.likely.fixed_ns = fmax(self.likely.fixed_ns, self.calibrated ? lad_cost_ns(found.shared) : 0);
    self.kind = kind_of(&self, lad_dtype_of(plan), found.whole.routine);
    return self;
}
