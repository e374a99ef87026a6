#include "daemon/engine/cost/model.h"

#include <math.h>
#include <stdlib.h>

#define GPU_SLICE_NS 4e6
/* A shorter slice would not repay waking another worker. */
#define CPU_LEAST_SLICE_NS 1.5e5
/* Sending can take far longer than computing, so a stream comes in this many slices if they are this large.
 */
#define STREAM_SLICES 16.0
#define STREAM_SLICE_BYTES 131072.0

#define BUS_FIXED_NS 1e5
#define BUS_BYTES_PER_NS 8.0
/* The time of a smaller transfer says little about the rate. */
#define LEAST_TIMED_BYTES 4e6
/* The kind of correction that stands for a GPU's transfers. */
#define BUS_KIND 0

/* A job of hours lies far past what was measured, and may be quicker than it seems by this factor. */
#define MOST_OVERESTIMATE 10.0

/* fmin and fmax are calls, for the sake of NaN, which never arises here. */
static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}

lad_costs *lad_costs_new(lad_devices *devices, int cpu_threads)
{
    lad_costs *costs = calloc(1, sizeof *costs);
    if (costs) {
        costs->devices = devices;
        costs->cpu_threads = cpu_threads;
    }
    return costs;
}

/* A hash of the outputs' layouts, of which inputs are bare numbers, and of how the views lie. */
static uint32_t flags_of(const lad_plan *plan)
{
    uint32_t flags = plan->updates_in_place;
    for (int o = 0; o < plan->output_count; o++)
        flags = 2 * flags + (plan->outputs[o].tensor.layout == LAD_COL_MAJOR);
    for (int i = 0; i < plan->input_count; i++) {
        const lad_tensor_view *view = plan->inputs[i].view;
        flags = 2 * flags + plan->inputs[i].is_number;
        for (int d = 0; view && d < view->rank; d++)
            flags = 1021 * flags + (uint32_t)view->strides[d];
        if (view)
            flags = 1021 * flags + (uint32_t)lad_tensor_size(&view->whole) + view->whole.layout;
    }
    return flags;
}

static bool is_of(const lad_forecasts *cached, const lad_plan *plan)
{
    if (cached->op != plan->op || cached->input_count != plan->input_count || cached->flops != plan->flops ||
        cached->flags != flags_of(plan))
        return false;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_tensor *input = &plan->inputs[i].tensor;
        if (!lad_tensors_match(&cached->inputs[i], input) || cached->inputs[i].layout != input->layout)
            return false;
    }
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding that differs costs only a forecast
    return memcmp(&cached->options, &plan->options, sizeof cached->options) == 0;
}

lad_forecasts *lad_forecasts_of(lad_costs *costs, const lad_plan *plan)
{
    uint64_t hash;
    memcpy(&hash, &plan->flops, sizeof hash);
    hash = (hash ^ hash >> 32 ^ (uintptr_t)plan->op ^ lad_options_hash(&plan->options)) *
           UINT64_C(0x9e3779b97f4a7c15);
    lad_forecasts *cached = &costs->cache[hash >> (64 - LAD_CACHED_FORECAST_BITS)];
    if (is_of(cached, plan))
        return cached;
    cached->known = 0;
    cached->op = plan->input_count <= LAD_MAX_NAMED_INPUTS ? plan->op : NULL;
    if (cached->op) {
        memcpy(&cached->options, &plan->options, sizeof cached->options);
        cached->input_count = plan->input_count;
        for (int i = 0; i < plan->input_count; i++)
            cached->inputs[i] = plan->inputs[i].tensor;
        cached->flags = flags_of(plan);
        cached->flops = plan->flops;
    }
    return cached;
}

static lad_forecast *forecast_on(const lad_costs *costs, lad_forecasts *forecasts, const lad_plan *plan,
                                 int device)
{
    if (!(forecasts->known >> device & 1))
        forecasts->on[device] = lad_forecast_make(plan, &costs->devices->at[device], costs->cpu_threads,
                                                  &costs->measured[device]);
    forecasts->known |= 1U << device;
    return &forecasts->on[device];
}

/* Times depend on the values in a matrix and on how a client passes it, so each user has their own factors.
 */
static lad_correction_key key_of(const lad_task *task, int device, uint32_t kind)
{
    return (lad_correction_key){task->quota, (uint32_t)(device + 1) << 24 | kind};
}

static double correction_of(const lad_costs *costs, lad_correction_key key, uint64_t now_ns)
{
    return costs->learns ? lad_corrections_factor(&costs->corrections, key, now_ns) : 1;
}

static lad_line bus_of(const lad_costs *costs, int device)
{
    const lad_line measured = costs->measured[device].bus;
    return measured.unit_ns > 0 ? measured : (lad_line){BUS_FIXED_NS, 1 / BUS_BYTES_PER_NS};
}

/* Bytes on another GPU cross twice, by way of the host, unless a copy from that GPU is known to work. */
static int crossings(const lad_costs *costs, lad_buffer *buffer, const lad_device *device)
{
    if (lad_buffer_is_at(buffer, device))
        return 0;
    for (unsigned peers = device->peers_verified; peers; peers &= peers - 1)
        if (lad_buffer_is_at(buffer, &costs->devices->at[__builtin_ctz(peers)]))
            return 1;
    return lad_device_is_host(device) || lad_buffer_is_at(buffer, NULL) ? 1 : 2;
}

/* Not 0 if any input must move, even an empty one. */
static double input_bytes_to_move(const lad_costs *costs, const lad_task *task, const lad_device *device)
{
    double bytes = 0;
    for (int i = 0; i < task->plan.input_count; i++) {
        lad_buffer *buffer = task->inputs ? task->inputs[i].buffer : NULL;
        if ((!task->inputs || task->inputs[i].inflow.arriving) && !lad_device_is_host(device))
            bytes += (double)lad_tensor_size(&task->plan.inputs[i].tensor);
        else if (buffer && (i == 0 || buffer != task->inputs[i - 1].buffer))
            bytes += crossings(costs, buffer, device) * ((double)lad_buffer_bytes(buffer) + 1);
    }
    return bytes;
}

/* Results leave a GPU unless they are kept, whether for a reply or for shared memory. */
static double result_bytes_to_move(const lad_task *task, const lad_forecast *forecast)
{
    double bytes = forecast->result_bytes;
    /* The forecast may be from before an attempt on another device found the sizes. */
    for (int o = 0; o < task->plan.output_count && !task->plan.sized_by_data; o++)
        bytes -= task->kept[o] ? (double)lad_tensor_size(&task->plan.outputs[o].tensor) : 0;
    return bytes;
}

/* For all but the choice of a device. Easy inputs make a kind of work seem quick, and the next job may be
 * hard; it must not then hold the short lane, or be taken for stuck. */
static lad_line cautious_line(const lad_estimate *self)
{
    const lad_line likely = self->forecast->likely;
    const double factor = greater(self->correction, 1);
    return (lad_line){factor * likely.fixed_ns,
                      factor * likely.unit_ns + greater(self->bus_correction, 1) * self->bus_ns};
}

/* However little of its inputs a job reads, they come whole from a GPU, or out of shared memory. */
static bool begins_slowly(const lad_estimate *self)
{
    const lad_task *task = self->task;
    const bool is_batch = self->forecast->matrices > 1,
               copies_by_slice = is_batch && task->plan.op->iterative;
    const double copied = task->inputs && !copies_by_slice ? (double)lad_task_bytes_made_private(task) : 0;
    return (!is_batch && self->fetch_ns > LAD_LONG_SLICE_NS) ||
           2 * copied / self->device->facts.rates.bytes_per_ns > LAD_LONG_SLICE_NS;
}

lad_estimate lad_estimate_on(const lad_costs *costs, lad_forecasts *forecasts, const lad_task *task,
                             int device, uint64_t now_ns)
{
    lad_estimate self = {
        .task = task, .device = &costs->devices->at[device], .workers = 1, .bus_correction = 1};
    const lad_forecast *forecast = self.forecast = forecast_on(costs, forecasts, &task->plan, device);
    self.correction = correction_of(costs, key_of(task, device, forecast->kind), now_ns);
    if (lad_device_is_host(self.device)) {
        const double bytes = device > 0 ? input_bytes_to_move(costs, task, self.device) : 0;
        if (bytes > 0) { /* the first GPU's bus stands for whichever holds the inputs */
            self.fetch_ns = lad_line_at(bus_of(costs, 0), bytes);
            self.bus_correction = correction_of(costs, key_of(task, 0, BUS_KIND), now_ns);
        }
        self.is_long = forecast->wide || begins_slowly(&self);
        self.workers = self.is_long ? 1 : costs->cpu_threads;
    } else {
        const double byte_ns = bus_of(costs, device).unit_ns;
        const double bytes =
            input_bytes_to_move(costs, task, self.device) + result_bytes_to_move(task, forecast);
        self.bus_ns = bytes * byte_ns / forecast->matrices;
        self.bus_correction = correction_of(costs, key_of(task, device, BUS_KIND), now_ns);
        self.is_long = task->plan.op->open_ended ||
                       lad_line_at(cautious_line(&self), forecast->least_slice) > LAD_LONG_SLICE_NS ||
                       forecast->shared_bytes * byte_ns > LAD_LONG_SLICE_NS;
    }
    /* Workers share a batch if it is long enough, and has enough slices. */
    const double work_ns = self.correction * forecast->likely.unit_ns * forecast->matrices;
    const double most_workers = lesser(self.workers, forecast->matrices / forecast->least_slice);
    self.compute_ns = self.correction * forecast->likely.fixed_ns +
                      work_ns / lesser(greater(work_ns / LAD_CPU_SLICE_NS, 1), most_workers);
    self.transfer_ns = self.bus_correction * (self.fetch_ns + self.bus_ns * forecast->matrices);
    return self;
}

double lad_estimate_unbroken_ns(const lad_estimate *estimate)
{
    const lad_forecast *forecast = estimate->forecast;
    return lad_line_at(forecast->likely, forecast->least_slice) + forecast->least_slice * estimate->bus_ns;
}

lad_slicing lad_estimate_slicing(const lad_estimate *estimate, bool streamed)
{
    const lad_forecast *forecast = estimate->forecast;
    const double matrices = forecast->matrices;
    if (matrices == 1)
        return (lad_slicing){.count = 1};
    const lad_line line = cautious_line(estimate);
    const bool on_host = lad_device_is_host(estimate->device);
    const double target_ns = !on_host ? GPU_SLICE_NS : forecast->wide ? LAD_LONG_SLICE_NS : LAD_CPU_SLICE_NS;
    const double stream_bytes = streamed ? (double)lad_task_sent_bytes(estimate->task) : 0;
    double most = greater(target_ns, LAD_OWN_PER_FIXED_TIME * line.fixed_ns) / line.unit_ns;
    if (on_host)
        most = lesser(most, greater(ceil(matrices / estimate->workers), CPU_LEAST_SLICE_NS / line.unit_ns));
    if (stream_bytes > 0 && on_host)
        most = lesser(most, matrices * greater(1 / STREAM_SLICES, STREAM_SLICE_BYTES / stream_bytes));
    most = greater(most, forecast->least_slice);
    if (stream_bytes > 0)
        most = lesser(most, (double)estimate->task->most_sent_bytes / (stream_bytes / matrices));
    return lad_task_slicing(estimate->task, (int64_t)lesser(greater(most, 1), matrices));
}

double lad_estimate_slice_ns(const lad_estimate *estimate, double limit_ns)
{
    const lad_task *task = estimate->task;
    const lad_forecast *forecast = estimate->forecast;
    const double slices = (double)task->slicing.count, matrices = forecast->matrices / slices;
    const double moving_ns = estimate->fetch_ns / slices + matrices * estimate->bus_ns;
    const double builtin_ns =
        slices == 1 ? lad_line_at(forecast->builtin, matrices)
                    : lad_forecast_slice_ns(&task->plan, &task->slicing, estimate->device, forecast->threads);
    const double likely_ns = forecast->calibrated ? lad_line_at(forecast->likely, matrices) : builtin_ns;
    const double cautious_ns =
        greater(estimate->bus_correction, 1) * moving_ns + greater(estimate->correction, 1) * likely_ns;
    if (cautious_ns <= limit_ns)
        return cautious_ns;
    const double least_ns = greater(lesser(builtin_ns, likely_ns), likely_ns / MOST_OVERESTIMATE);
    return moving_ns + least_ns > limit_ns ? moving_ns + likely_ns : limit_ns;
}

static double part_bytes(const lad_plan *plan, const lad_box *box, lad_tensor tensor, int core_rank)
{
    lad_box_narrow(box, plan, core_rank, &tensor);
    return (double)lad_tensor_size(&tensor);
}

/* What a GPU's slice has uploaded and downloaded. 0 if its time may include the move of a whole input. */
static double staged_bytes(const lad_task *task, const lad_box *box)
{
    const lad_plan *plan = &task->plan;
    double bytes = 0;
    for (int i = 0; i < plan->input_count; i++) {
        if (!task->inputs[i].staged && box->first == 0)
            return 0;
        bytes += task->inputs[i].staged
                     ? part_bytes(plan, box, plan->inputs[i].tensor, plan->inputs[i].core_rank)
                     : 0;
    }
    for (int o = 0; o < plan->output_count; o++)
        bytes += task->results[o].staged
                     ? part_bytes(plan, box, plan->outputs[o].tensor, plan->outputs[o].core_rank)
                     : 0;
    return bytes;
}

void lad_costs_learn(lad_costs *costs, const lad_task *task, int device, int64_t slice,
                     const lad_outcome *outcome, uint64_t now_ns)
{
    /* A matrix that fails may end early. */
    if (outcome->first_bad >= 0)
        return;
    const lad_device *ran_on = &costs->devices->at[device];
    lad_forecast *forecast = forecast_on(costs, lad_forecasts_of(costs, &task->plan), &task->plan, device);
    if (task->slicing.count == 1)
        forecast->last_ns = (float)outcome->compute_ns;
    if (!costs->learns || forecast->has_empty_input)
        return;
    const lad_box box = lad_slicing_box(&task->slicing, &task->plan, slice);
    lad_corrections_note(&costs->corrections, key_of(task, device, forecast->kind),
                         lad_line_at(forecast->likely, (double)box.count),
                         lad_slice_overhead_ns(ran_on) + (double)outcome->compute_ns + 1, now_ns);
    const double bytes = lad_device_is_host(ran_on) ? 0 : staged_bytes(task, &box);
    if (bytes >= LEAST_TIMED_BYTES)
        lad_corrections_note(&costs->corrections, key_of(task, device, BUS_KIND),
                             lad_line_at(bus_of(costs, device), bytes), (double)outcome->transfer_ns + 1,
                             now_ns);
}
