#include "daemon/engine/calibration/forecast.h"

#include "daemon/engine/calibration/probe_job.h"
#include "daemon/engine/estimate.h"
#include "protocol/least.h"

#include <math.h>

#define GPU_NS_PER_SLICE 7e4
/* A matrix whose arithmetic takes one core longer than this gets all of them. */
#define CPU_WIDE_NS 1.5e6
/* A curve tells of a job only if the backend puts that within this factor of what the curve was timed with.
 */
#define MOST_UNLIKENESS 4.0
#define MOST_PROBE_JOB_EXTENT 65536
/* Work is of one size within a factor of 2 to this power. Past a slice's length, batches are all of one. */
#define SIZE_CLASS_BITS 2
#define LONGEST_BATCH_NS 4e6

static const lad_slicing unsliced = {.count = 1};

static void count_input(lad_workload *load, const lad_plan *plan, const lad_plan_input *input)
{
    const lad_tensor *tensor = &input->tensor;
    const size_t bytes = lad_tensor_size(tensor);
    load->has_empty_input |= bytes == 0;
    const int batch_rank = plan->op->batched ? tensor->rank - input->core_rank : 0;
    double matrices = 1, run = 1;
    for (int d = plan->batch_rank - 1, own = batch_rank - 1; d >= 0; d--, own--) {
        matrices *= own >= 0 ? (double)tensor->shape[own] : 1;
        run *= matrices == 1 ? (double)plan->batch_shape[d] : 1;
    }
    const double matrix_bytes = (double)bytes / fmax(matrices, 1);
    if (run > 1) {
        load->shared_bytes += matrix_bytes;
        load->shared_run = load->shared_run ? fmin(load->shared_run, run) : run;
    } else {
        load->own_bytes += matrix_bytes;
    }
}

static double result_bytes(const lad_plan *plan)
{
    size_t matrix_notes = plan->has_info ? sizeof(int32_t) : 0;
    for (int r = 0; r < LAD_REPORT_COUNT; r++)
        matrix_notes += plan->reports[r] ? sizeof(double) : 0;
    double bytes = (double)matrix_notes * (double)plan->batch_count;
    for (int o = 0; o < plan->output_count; o++)
        bytes += (double)lad_tensor_size(&plan->outputs[o].tensor);
    return bytes;
}

static lad_workload workload_of(const lad_plan *plan)
{
    const double bytes = result_bytes(plan);
    lad_workload load = {.matrices = bytes > 0 ? fmax((double)plan->batch_count, 1) : 1};
    for (int i = 0; i < plan->input_count; i++)
        count_input(&load, plan, &plan->inputs[i]);
    load.own_bytes += bytes / load.matrices;
    return load;
}

/* The layouts of the outputs, and which inputs are bare numbers. For a plan whose inputs all have names. */
static uint32_t flags_of(const lad_plan *plan)
{
    uint32_t flags = 0;
    for (int o = 0; o < plan->output_count; o++)
        flags = 2 * flags + (plan->outputs[o].tensor.layout == LAD_COL_MAJOR);
    for (int i = 0; i < plan->input_count; i++)
        flags = 2 * flags + plan->inputs[i].is_number;
    return flags;
}

static bool are_of(const lad_forecasts *kept, const lad_plan *plan)
{
    if (kept->op != plan->op || kept->input_count != plan->input_count || kept->flags != flags_of(plan))
        return false;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_tensor *input = &plan->inputs[i].tensor;
        if (!lad_tensors_match(&kept->inputs[i], input) || kept->inputs[i].layout != input->layout)
            return false;
    }
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding that differs costs only a cost estimate
     */
    return memcmp(&kept->options, &plan->options, sizeof kept->options) == 0;
}

lad_forecasts *lad_forecasts_of(lad_costs *costs, const lad_plan *plan)
{
    uint64_t hash;
    memcpy(&hash, &plan->flops, sizeof hash);
    hash = (hash ^ hash >> 32 ^ (uintptr_t)plan->op ^ plan->options.given) * UINT64_C(0x9e3779b97f4a7c15);
    lad_forecasts *kept = &costs->forecasts[hash >> (64 - LAD_KEPT_FORECAST_BITS)];
    const bool fits = plan->input_count <= LAD_MAX_NAMED_INPUTS;
    if (fits && are_of(kept, plan))
        return kept;
    kept->op = fits ? plan->op : NULL;
    memcpy(&kept->options, &plan->options, sizeof kept->options);
    kept->input_count = plan->input_count;
    for (int i = 0; fits && i < plan->input_count; i++)
        kept->inputs[i] = plan->inputs[i].tensor;
    kept->flags = fits ? flags_of(plan) : 0;
    kept->load = workload_of(plan);
    kept->known = 0;
    return kept;
}

static bool is_wide(const lad_workload *load, lad_cost on_one_core, const lad_device *cpu)
{
    return on_one_core.parallel_ns / load->matrices > CPU_WIDE_NS ||
           load->shared_bytes / cpu->facts.rates.bytes_per_ns > CPU_WIDE_NS;
}

bool lad_forecast_is_wide(const lad_plan *plan, const lad_device *cpu)
{
    const lad_workload load = workload_of(plan);
    return is_wide(&load, lad_estimate_cost(plan, &unsliced, cpu, 1).cost, cpu);
}

double lad_forecast_overhead_ns(const lad_device *device)
{
    return lad_device_is_host(device) ? 0 : GPU_NS_PER_SLICE;
}

static lad_line line_of(lad_cost cost, double matrices, const lad_device *device)
{
    return (lad_line){lad_forecast_overhead_ns(device) + cost.fixed_ns,
                      (cost.serial_ns + cost.parallel_ns + 1) / matrices};
}

/* A curve was timed with square matrices and default options. Another job of as many flops may run by quite
 * different routines: in a loop, say, where those ran as one batch. */
static bool is_like_its_probe_job(const lad_plan *plan, double matrices, lad_line builtin,
                                  const lad_device *device, int threads)
{
    const lad_family family = lad_costs_family(plan);
    const int precision = lad_costs_precision(plan);
    const double units = family == LAD_FAMILY_ELEMENTWISE ? 1 : matrices;
    lad_probe_job probe_job;
    int64_t order = 0;
    for (int64_t step = MOST_PROBE_JOB_EXTENT / 2; step > 0; step /= 2) {
        lad_probe_job_plan(&probe_job, family, precision, order + step, 1);
        order += probe_job.task.plan.flops < plan->flops / units ? step : 0;
    }
    const int64_t batch = lad_least((int64_t)units, MOST_PROBE_JOB_EXTENT);
    lad_probe_job_plan(&probe_job, family, precision, order + 1, batch);
    const lad_cost cost = lad_estimate_cost(&probe_job.task.plan, &unsliced, device, threads).cost;
    const double ratio =
        lad_line_at(builtin, matrices) / lad_line_at(line_of(cost, (double)batch, device), units);
    return ratio < MOST_UNLIKENESS && ratio > 1 / MOST_UNLIKENESS;
}

/* A byte each, of which no kind is all zeros. */
static uint32_t kind_of(const lad_plan *plan, const lad_device *device, int routine, lad_line builtin,
                        double matrices)
{
    const double ns = fmax(lad_line_at(builtin, 1), fmin(lad_line_at(builtin, matrices), LONGEST_BATCH_NS));
    const int size = 2 * (ilogb(ns + 1) / SIZE_CLASS_BITS) + (matrices > 1);
    return (uint32_t)(device->index + 1) << 24 | (uint32_t)routine << 16 |
           (uint32_t)lad_costs_dtype(plan) << 8 | (uint32_t)size;
}

static lad_forecast foresee(const lad_costs *costs, const lad_workload *load, const lad_plan *plan,
                            const lad_device *device, int wide_threads)
{
    lad_cost_estimate estimate = lad_estimate_cost(plan, &unsliced, device, 1);
    const bool wide = lad_device_is_host(device) && is_wide(load, estimate.cost, device);
    const int threads = wide ? wide_threads : 1;
    if (threads > 1)
        estimate = lad_estimate_cost(plan, &unsliced, device, threads);
    const lad_line builtin = line_of(estimate.cost, load->matrices, device);
    lad_line measured;
    const bool calibrated = lad_costs_of_plan(costs, device->index, plan, &measured) &&
                            is_like_its_probe_job(plan, load->matrices, builtin, device, threads);
    return (lad_forecast){.builtin = builtin,
                          .likely = calibrated ? measured : builtin,
                          .kind = kind_of(plan, device, estimate.routine, builtin, load->matrices),
                          .calibrated = calibrated,
                          .declined = estimate.declined,
                          .wide = wide};
}

const lad_forecast *lad_forecast_on(const lad_costs *costs, lad_forecasts *forecasts, const lad_plan *plan,
                                    const lad_device *device, int threads)
{
    if (!(forecasts->known >> device->index & 1)) {
        forecasts->on[device->index] = foresee(costs, &forecasts->load, plan, device, threads);
        forecasts->known |= 1U << device->index;
    }
    return &forecasts->on[device->index];
}
