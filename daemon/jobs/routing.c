/* Where a job runs and how it is cut. A job goes where it should end first, counting the arithmetic,
 * the bytes that must move, and the work that is ahead of it. The figures need only be right to within a
 * small factor: fairness goes by measured time. Of those built in, the GPU's are from `linalgd_bench` on an
 * H200, except eig's; that and the CPU's are estimates. A calibration takes their place where it has any. */
#include "daemon/jobs/routing.h"

#include "backends/cpu/lanes/lanes.h"
#include "backends/runtime/clock.h"
#include "daemon/calibration/costs.h"
#include "daemon/jobs/job_private.h"

#include <math.h>
#include <string.h>

/* One core. */
#define CPU_FLOPS_PER_NS 30.0
#define CPU_BYTES_PER_NS 8.0
#define CPU_NS_PER_MATRIX 100.0
#define CPU_NS_PER_COLUMN 100.0
/* An iteration's scalar work is far slower than its flops suggest. */
#define CPU_NS_PER_ITERATED_ELEMENT 150.0
/* All cores together are faster than one by this power of their number. */
#define CPU_SCALING 0.6
#define CPU_ITERATIVE_SCALING 0.2
#define CPU_SLICE_NS 2e6
#define CPU_LONG_SLICE_NS 2e7
/* A matrix that takes one core longer than this gets all of them. */
#define CPU_WIDE_NS 1.5e6
/* A shorter slice would not repay waking another worker. */
#define CPU_LEAST_SLICE_NS 1.5e5
/* Sending can take far longer than computing, so a stream comes in this many slices if they are this large.
 */
#define STREAM_SLICES 16.0
#define STREAM_SLICE_BYTES 131072.0
/* The kernels for small matrices, which take a few at once and pay nothing for a call or a column. */
#define SMALL_BYTES_PER_NS 20.0
#define SMALL_DOUBLING_ORDER 16.0 /* at which the arithmetic takes as long as moving the bytes */
#define SMALL_GROUP 4.0
/* Less than it costs to hand a job to a worker and take it back. */
#define CPU_BRIEF_NS 1e4

#define GPU_FLOPS_PER_NS 40000.0
#define GPU_ITERATIVE_FLOPS_PER_NS 2000.0
#define GPU_BYTES_PER_NS 3000.0
#define GPU_NS_PER_JOB 1e5
#define GPU_NS_PER_MATRIX 5.0
#define GPU_SLICE_NS 4e6
#define GPU_LONG_NS 2e7
#define BUS_BYTES_PER_NS 8.0

/* A job of hours lies far past what was measured, and may be quicker than it seems by this factor. */
#define MOST_OVERESTIMATE 10.0

/* A factorization on a GPU is a chain of dependent steps, one per column. Up to some order the matrices of a
 * batch take them together, and above it one after another. */
static const struct gpu_chain {
    const char *op; /* NULL for all others */
    double most_batched_order, ns_per_column, ns_per_looped_column;
} gpu_chains[] = {
    {"eigh", INFINITY, 1.2e4, 0},
    {"svd", 32, 1.5e4, 7e4},
    {"eig", 0, 0, 3e5},
    {NULL, INFINITY, 1.5e3, 0},
};

/* What a job comes to, whatever the device. */
typedef struct workload {
    double matrices, flops, order;
    double bytes, sent_bytes; /* the second only where a GPU or a stream needs it */
    /* For one matrix of the batch: the inputs that its neighbours have too, over how many, and the rest. */
    double shared_bytes, shared_run, own_bytes;
    bool has_results;
    bool has_empty_input; /* whose other extents may be huge, and are in no figure here */
} workload;

typedef struct estimate {
    lad_lane *lane;
    double fixed_ns, matrix_ns; /* of each slice, and of each matrix in it */
    double move_ns, slice_target_ns;
    double builtin_matrix_ns; /* what matrix_ns is without a calibration */
} estimate;

/* fmin and fmax are calls, for the sake of NaN, which never arises here. */
static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}

/* NULL for the built-in figures, as always with a single device. */
static const lad_costs *costs_of(const lad_scheduler *scheduler)
{
    return LAD_OWNER(scheduler->lanes[0].device, lad_devices, at)->costs;
}

static lad_line bus_of(const lad_costs *costs, int device)
{
    return costs && costs->devices[device].bus.unit_ns > 0 ? costs->devices[device].bus
                                                           : (lad_line){GPU_NS_PER_JOB, 1 / BUS_BYTES_PER_NS};
}

static void count_input(workload *load, const lad_plan *plan, const lad_plan_input *input)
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
    const double matrix_bytes = (double)bytes / greater(matrices, 1);
    /* What is broadcast in some axes only may have to be expanded. */
    load->bytes += matrix_bytes * (matrices > 1 ? load->matrices : 1);
    if (run > 1) {
        load->shared_bytes += matrix_bytes;
        load->shared_run = load->shared_run ? lesser(load->shared_run, run) : run;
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

static workload workload_of(const lad_plan *plan)
{
    workload load = {.matrices = greater((double)plan->batch_count, 1), .flops = plan->flops};
    for (int i = 0; i < plan->input_count; i++)
        count_input(&load, plan, &plan->inputs[i]);
    if (plan->has_info && plan->inputs[0].tensor.rank >= 2) {
        const lad_tensor *first = &plan->inputs[0].tensor;
        load.order = lesser((double)first->shape[first->rank - 1], (double)first->shape[first->rank - 2]);
    }
    const double bytes = result_bytes(plan);
    load.bytes += bytes;
    load.own_bytes += bytes / load.matrices;
    load.has_results = bytes > 0;
    if (!load.has_results)
        load.matrices = 1;
    return load;
}

/* Bytes of inputs that are not on the device yet. Those on another GPU cross twice. */
static double bytes_to_move(const lad_task *task, const lad_device *device)
{
    double bytes = 0;
    for (int i = 0; i < task->plan.input_count; i++) {
        lad_buffer *buffer = task->inputs[i].buffer;
        if (buffer && !lad_buffer_is_at(buffer, device))
            bytes += (double)lad_buffer_bytes(buffer) *
                         (lad_device_is_host(device) || lad_buffer_is_at(buffer, NULL) ? 1 : 2) +
                     1;
    }
    return bytes;
}

static double one_core_ns(const workload *load)
{
    return CPU_NS_PER_MATRIX +
           (load->flops / CPU_FLOPS_PER_NS + load->bytes / CPU_BYTES_PER_NS) / load->matrices;
}

static bool is_wide(const workload *load)
{
    return one_core_ns(load) > CPU_WIDE_NS || load->shared_bytes / CPU_BYTES_PER_NS > CPU_WIDE_NS;
}

bool lad_route_is_wide(const lad_task *task)
{
    const workload load = workload_of(&task->plan);
    return is_wide(&load);
}

/* The largest extent of the matrices, or 0 if no such kernel takes them. */
static double small_order(const lad_plan *plan, const workload *load)
{
    if (!plan->op->fused || load->shared_run > 0 || lad_plan_has_reports(plan))
        return 0;
    double order = 0;
    for (int i = 0; i < plan->input_count; i++) {
        const lad_tensor *input = &plan->inputs[i].tensor;
        for (int d = input->rank - plan->inputs[i].core_rank; d < input->rank; d++)
            order = greater(order, (double)input->shape[d]);
    }
    return order <= LAD_LANES_MAX_ORDER && lad_dtype_in(plan->inputs[0].tensor.dtype, LAD_DTYPES_REAL) ? order
                                                                                                       : 0;
}

static estimate on_cpu(lad_job *job, const workload *load, int device)
{
    lad_scheduler *scheduler = job->client->scheduler;
    const bool iterative = job->task.plan.op->iterative, wide = is_wide(load);
    lad_lane *lane = lad_scheduler_lane(scheduler, device, wide ? LAD_LANE_LONG : LAD_LANE_SHORT);
    const double scalar_ns =
        load->order * (iterative ? load->order * CPU_NS_PER_ITERATED_ELEMENT : CPU_NS_PER_COLUMN);
    const double speedup = wide ? pow(lane->threads, iterative ? CPU_ITERATIVE_SCALING : CPU_SCALING) : 1;
    estimate cost = {.lane = lane, .slice_target_ns = wide ? CPU_LONG_SLICE_NS : CPU_SLICE_NS};
    cost.matrix_ns = cost.builtin_matrix_ns = (one_core_ns(load) + scalar_ns) / speedup;
    const double order = small_order(&job->task.plan, load);
    if (order > 0)
        cost.matrix_ns = cost.builtin_matrix_ns = (1 + load->bytes / load->matrices / SMALL_BYTES_PER_NS) *
                                                  (1 + order / SMALL_DOUBLING_ORDER) *
                                                  greater(SMALL_GROUP / load->matrices, 1);
    if (scheduler->lane_count == LAD_LANES_PER_DEVICE)
        return cost;

    const lad_costs *costs = costs_of(scheduler);
    lad_line measured;
    if (costs && lad_costs_of_plan(costs, device, &job->task.plan, &measured)) {
        cost.fixed_ns = measured.fixed_ns;
        cost.matrix_ns = measured.unit_ns;
    }
    const double moved = bytes_to_move(&job->task, lane->device);
    if (moved > 0) {
        /* The first GPU's bus stands for whichever holds the inputs. */
        const lad_line bus = bus_of(costs, 0);
        cost.move_ns = bus.fixed_ns + moved * bus.unit_ns;
    }
    return cost;
}

static lad_line builtin_gpu_line(const lad_op *op, const workload *load)
{
    const struct gpu_chain *chain = op->iterative ? gpu_chains : &gpu_chains[LAD_COUNT_OF(gpu_chains) - 1];
    while (chain->op && strcmp(chain->op, op->name) != 0)
        chain++;
    const bool looped = load->order > chain->most_batched_order;
    const double chain_ns = load->order * (looped ? chain->ns_per_looped_column : chain->ns_per_column);
    const double flops_per_ns = op->iterative ? GPU_ITERATIVE_FLOPS_PER_NS : GPU_FLOPS_PER_NS;
    return (lad_line){GPU_NS_PER_JOB + (looped ? 0 : chain_ns),
                      GPU_NS_PER_MATRIX + (looped ? chain_ns : 0) +
                          (load->flops / flops_per_ns + load->bytes / GPU_BYTES_PER_NS) / load->matrices};
}

static estimate on_gpu(lad_job *job, const workload *load, int device)
{
    lad_scheduler *scheduler = job->client->scheduler;
    const lad_costs *costs = costs_of(scheduler);
    const lad_line builtin = builtin_gpu_line(job->task.plan.op, load);
    lad_line line;
    if (!costs || !lad_costs_of_plan(costs, device, &job->task.plan, &line))
        line = builtin;
    const double moved =
        bytes_to_move(&job->task, lad_scheduler_lane(scheduler, device, 0)->device) + load->sent_bytes;
    const double byte_ns = bus_of(costs, device).unit_ns;
    estimate cost = {.fixed_ns = line.fixed_ns,
                     .matrix_ns = line.unit_ns + moved * byte_ns / load->matrices,
                     .slice_target_ns = GPU_SLICE_NS,
                     .builtin_matrix_ns = builtin.unit_ns + moved * byte_ns / load->matrices};
    const bool is_long =
        cost.fixed_ns + cost.matrix_ns > GPU_LONG_NS || load->shared_bytes * byte_ns > GPU_LONG_NS;
    cost.lane = lad_scheduler_lane(scheduler, device, is_long ? LAD_LANE_LONG : LAD_LANE_SHORT);
    return cost;
}

double lad_route_shared_ns(double matrix_ns, double matrices, int workers)
{
    const double work_ns = matrix_ns * matrices;
    return work_ns / lesser(greater(work_ns / CPU_SLICE_NS, 1), lesser(workers, matrices));
}

static double finish_ns(const estimate *cost, const workload *load)
{
    const lad_lane *lane = cost->lane;
    const double work_ns = lad_route_shared_ns(cost->matrix_ns, load->matrices,
                                               lad_device_is_host(lane->device) ? lane->worker_count : 1);
    /* What leaves a GPU is likely to be wanted there again, so its move counts twice. */
    return (double)lane->backlog_ns / lane->worker_count + 2 * cost->move_ns + cost->fixed_ns + work_ns;
}

static int64_t matrices_per_slice(const lad_job *job, const estimate *cost, const workload *load)
{
    if (load->matrices == 1)
        return INT64_MAX;
    double most = greater(cost->slice_target_ns, 4 * cost->fixed_ns) / cost->matrix_ns;
    if (lad_device_is_host(cost->lane->device))
        most = lesser(most, greater(ceil(load->matrices / cost->lane->worker_count),
                                    CPU_LEAST_SLICE_NS / cost->matrix_ns));
    if (job->streamed && load->sent_bytes > 0 && lad_device_is_host(cost->lane->device))
        most =
            lesser(most, load->matrices * greater(1 / STREAM_SLICES, STREAM_SLICE_BYTES / load->sent_bytes));
    /* Each slice reads, and perhaps factors, what the matrices share, so it must be worth that. */
    most = greater(most, lesser(4 * load->shared_bytes / greater(load->own_bytes, 1), load->shared_run));
    if (job->streamed && load->sent_bytes > 0)
        most = lesser(most, (double)job->task.most_sent_bytes / (load->sent_bytes / load->matrices));
    return (int64_t)lesser(greater(most, 1), load->matrices);
}

/* A job is refused if this is over max_job_time, so there a calibration counts only beyond doubt. */
static double slice_ns_of(const lad_job *job, const estimate *cost, const workload *load)
{
    const double slices = (double)job->task.slicing.count;
    const double fixed_ns = cost->fixed_ns + cost->move_ns / slices, matrices = load->matrices / slices;
    const double likely_ns = fixed_ns + matrices * cost->matrix_ns;
    const double limit_ns = (double)job->client->scheduler->settings->max_job_time_ms * LAD_NS_PER_MS;
    if (likely_ns <= limit_ns)
        return likely_ns;
    const double least_matrix_ns = greater(cost->builtin_matrix_ns, cost->matrix_ns / MOST_OVERESTIMATE);
    return fixed_ns + matrices * least_matrix_ns > limit_ns ? likely_ns : limit_ns;
}

bool lad_route(lad_job *job)
{
    lad_scheduler *scheduler = job->client->scheduler;
    lad_task *task = &job->task;
    workload load = workload_of(&task->plan);
    if (job->streamed || scheduler->lane_count > LAD_LANES_PER_DEVICE ||
        !lad_device_is_host(scheduler->lanes[0].device))
        load.sent_bytes = (double)lad_task_sent_bytes(task);
    estimate best = {0};
    double best_ns = 0;
    for (uint32_t left = job->devices; !best.lane || left; left &= left - 1) {
        const int device = __builtin_ctz(left);
        const bool is_cpu = lad_device_is_host(lad_scheduler_lane(scheduler, device, 0)->device);
        const estimate cost = is_cpu ? on_cpu(job, &load, device) : on_gpu(job, &load, device);
        const bool is_only_choice = (job->devices & (job->devices - 1)) == 0;
        const double ns = is_only_choice ? 0 : finish_ns(&cost, &load);
        if (!best.lane || ns < best_ns) {
            best = cost;
            best_ns = ns;
        }
    }
    job->lane = best.lane;
    task->slicing = lad_slicing_make(&task->plan, matrices_per_slice(job, &best, &load));
    job->slice_ns = (uint64_t)lesser(slice_ns_of(job, &best, &load), 0x1p62 / (double)task->slicing.count);
    /* What may hold up the loop does not depend on a stored file. */
    const double work_ns = best.builtin_matrix_ns * load.matrices;
    const bool is_plain = lad_device_is_host(best.lane->device) && best.move_ns == 0 &&
                          !task->plan.op->iterative && !load.has_empty_input;
    job->begins_briefly = is_plain && task->slicing.count > 1 &&
                          work_ns < CPU_SLICE_NS * best.lane->worker_count &&
                          !lad_task_copies_shared_inputs(task);
    return is_plain && task->slicing.count == 1 && work_ns < CPU_BRIEF_NS;
}
