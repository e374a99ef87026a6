/* Where a job runs and how it is cut. A job goes where it should end first, counting the arithmetic as it is
 * forecast and corrected, the bytes that must move, and the work that is ahead of it. The figures need only
 * be right to within a small factor: fairness goes by measured time. */
#include "daemon/core/jobs/routing.h"

#include "daemon/engine/calibration/costs.h"
#include "daemon/engine/estimate.h"
#include "protocol/clock.h"

#include <math.h>

#define CPU_SLICE_NS 2e6
#define CPU_LONG_SLICE_NS 2e7
/* A shorter slice would not repay waking another worker. */
#define CPU_LEAST_SLICE_NS 1.5e5
/* Sending can take far longer than computing, so a stream comes in this many slices if they are this large.
 */
#define STREAM_SLICES 16.0
#define STREAM_SLICE_BYTES 131072.0
/* Less than it costs to hand a job to a worker and take it back. */
#define CPU_BRIEF_NS 1e4
/* A job with no more nominal flops and bytes of input is brief by any routine. */
#define TINY_FLOPS 1e5
#define TINY_BYTES 32768

#define GPU_SLICE_NS 4e6
#define GPU_LONG_NS 2e7
#define BUS_FIXED_NS 1e5
#define BUS_BYTES_PER_NS 8.0

/* A job of hours lies far past what was measured, and may be quicker than it seems by this factor. */
#define MOST_OVERESTIMATE 10.0

/* A job that is being routed. */
typedef struct request {
    lad_core_job *job;
    lad_scheduler *scheduler;
    lad_costs *costs;
    lad_forecasts *forecasts;
    const lad_workload *load;
    double sent_bytes; /* only where a GPU or a stream needs it */
} request;

/* The job on one device. */
typedef struct estimate {
    lad_lane *lane;
    const lad_forecast *forecast;
    double correction; /* of the forecast */
    double bus_ns;     /* for each matrix, to and from a GPU */
    double fetch_ns;   /* of the inputs that the CPU must get from a GPU */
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

static lad_costs *costs_of(const lad_scheduler *scheduler)
{
    return LAD_OWNER(scheduler->lanes[0].device, lad_devices, at)->costs;
}

static lad_line bus_of(const lad_costs *costs, int device)
{
    const lad_line measured = costs->devices[device].bus;
    return measured.unit_ns > 0 ? measured : (lad_line){BUS_FIXED_NS, 1 / BUS_BYTES_PER_NS};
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

static request request_of(lad_core_job *job)
{
    lad_scheduler *scheduler = job->user->scheduler;
    lad_costs *costs = costs_of(scheduler);
    lad_forecasts *forecasts = lad_forecasts_of(costs, &job->task.plan);
    return (request){job, scheduler, costs, forecasts, &forecasts->load, 0};
}

static const lad_forecast *forecast_on(const request *r, int device)
{
    const lad_lane *lane = lad_scheduler_lane(r->scheduler, device, LAD_LANE_LONG);
    return lad_forecast_on(r->costs, r->forecasts, &r->job->task.plan, lane->device, lane->threads);
}

static lad_line line_by(const estimate *cost, double correction)
{
    const lad_line likely = cost->forecast->likely;
    return (lad_line){correction * likely.fixed_ns, correction * likely.unit_ns + cost->bus_ns};
}

/* For all but the choice of a device. Easy inputs make a kind of work seem quick, and the next job may be
 * hard; it must not then hold the short lane, or be taken for stuck. */
static lad_line cautious_line(const estimate *cost)
{
    return line_by(cost, greater(cost->correction, 1));
}

static estimate estimate_on(const request *r, int index)
{
    const lad_device *device = lad_scheduler_lane(r->scheduler, index, 0)->device;
    estimate cost = {.forecast = forecast_on(r, index), .correction = 1};
    if (r->costs->learns)
        cost.correction =
            lad_corrections_factor(&r->costs->corrections, cost.forecast->kind, r->job->arrival_ns);
    bool is_long = cost.forecast->wide;
    if (!lad_device_is_host(device)) {
        const double byte_ns = bus_of(r->costs, index).unit_ns;
        cost.bus_ns = (bytes_to_move(&r->job->task, device) + r->sent_bytes) * byte_ns / r->load->matrices;
        is_long = lad_line_at(cautious_line(&cost), 1) > GPU_LONG_NS ||
                  r->load->shared_bytes * byte_ns > GPU_LONG_NS;
    } else if (r->scheduler->lane_count > LAD_LANES_PER_DEVICE) {
        const double moved = bytes_to_move(&r->job->task, device);
        /* The first GPU's bus stands for whichever holds the inputs. */
        cost.fetch_ns = moved > 0 ? lad_line_at(bus_of(r->costs, 0), moved) : 0;
    }
    cost.lane = lad_scheduler_lane(r->scheduler, index, is_long ? LAD_LANE_LONG : LAD_LANE_SHORT);
    return cost;
}

double lad_route_shared_ns(double matrix_ns, double matrices, int workers)
{
    const double work_ns = matrix_ns * matrices;
    return work_ns / lesser(greater(work_ns / CPU_SLICE_NS, 1), lesser(workers, matrices));
}

static double limit_ns_of(const request *r)
{
    return (double)r->scheduler->settings->max_job_time_ms * LAD_NS_PER_MS;
}

/* A device on which the job would fail is a last resort, whatever the queues and corrections say. */
static int obstacle(const request *r, const estimate *cost)
{
    return cost->forecast->declined ? 2 : lad_line_at(line_by(cost, 1), 1) > limit_ns_of(r);
}

static double finish_ns(const request *r, const estimate *cost)
{
    const lad_lane *lane = cost->lane;
    const lad_line line = line_by(cost, cost->correction);
    const double work_ns = lad_route_shared_ns(line.unit_ns, r->load->matrices,
                                               lad_device_is_host(lane->device) ? lane->worker_count : 1);
    /* What leaves a GPU is likely to be wanted there again, so its move counts twice. */
    return (double)lane->backlog_ns / lane->worker_count + 2 * cost->fetch_ns + line.fixed_ns + work_ns;
}

static estimate choose(const request *r)
{
    uint32_t left = r->job->devices;
    estimate best = estimate_on(r, __builtin_ctz(left));
    left &= left - 1;
    for (double best_ns = left ? finish_ns(r, &best) : 0; left; left &= left - 1) {
        const estimate cost = estimate_on(r, __builtin_ctz(left));
        const double ns = finish_ns(r, &cost);
        const int harder = obstacle(r, &cost) - obstacle(r, &best);
        if (harder < 0 || (harder == 0 && ns < best_ns)) {
            best = cost;
            best_ns = ns;
        }
    }
    return best;
}

static int64_t matrices_per_slice(const request *r, const estimate *cost)
{
    const lad_workload *load = r->load;
    if (load->matrices == 1)
        return INT64_MAX;
    const lad_line line = cautious_line(cost);
    const bool on_host = lad_device_is_host(cost->lane->device),
               streams = r->job->streamed && r->sent_bytes > 0;
    const double target_ns = !on_host               ? GPU_SLICE_NS
                             : cost->forecast->wide ? CPU_LONG_SLICE_NS
                                                    : CPU_SLICE_NS;
    double most = greater(target_ns, 4 * line.fixed_ns) / line.unit_ns;
    if (on_host)
        most = lesser(most, greater(ceil(load->matrices / cost->lane->worker_count),
                                    CPU_LEAST_SLICE_NS / line.unit_ns));
    if (streams && on_host)
        most = lesser(most, load->matrices * greater(1 / STREAM_SLICES, STREAM_SLICE_BYTES / r->sent_bytes));
    /* Each slice reads, and perhaps factors, what the matrices share, so it must be worth that. */
    most = greater(most, lesser(4 * load->shared_bytes / greater(load->own_bytes, 1), load->shared_run));
    if (streams)
        most = lesser(most, (double)r->job->task.most_sent_bytes / (r->sent_bytes / load->matrices));
    return (int64_t)lesser(greater(most, 1), load->matrices);
}

/* A slice may run by other routines than the whole batch would, and factors anew what its matrices share. */
static double builtin_slice_ns(const request *r, const estimate *cost)
{
    const lad_task *task = &r->job->task;
    const lad_lane *lane = cost->lane;
    if (task->slicing.count == 1)
        return lad_line_at(cost->forecast->builtin, r->load->matrices);
    return lad_forecast_overhead_ns(lane->device) +
           lad_cost_ns(lad_estimate_cost(&task->plan, &task->slicing, lane->device, lane->threads).cost);
}

/* A job is refused if this is over max_job_time. So there a calibration counts only beyond doubt, and a
 * correction not at all. */
static double slice_ns_of(const request *r, const estimate *cost)
{
    const double slices = (double)r->job->task.slicing.count, matrices = r->load->matrices / slices;
    const double moving_ns = cost->fetch_ns / slices + matrices * cost->bus_ns;
    const double builtin_ns = builtin_slice_ns(r, cost);
    const double likely_ns =
        cost->forecast->calibrated ? lad_line_at(cost->forecast->likely, matrices) : builtin_ns;
    const double cautious_ns = moving_ns + greater(cost->correction, 1) * likely_ns;
    const double limit_ns = limit_ns_of(r);
    if (cautious_ns <= limit_ns)
        return cautious_ns;
    const double least_ns = greater(lesser(builtin_ns, likely_ns), likely_ns / MOST_OVERESTIMATE);
    return moving_ns + least_ns > limit_ns ? moving_ns + likely_ns : limit_ns;
}

/* Where the CPU is alone, a tiny job leaves nothing to decide, and a cost estimate would be much of its time.
 */
static bool is_tiny_and_has_no_choice(const lad_core_job *job)
{
    const lad_scheduler *scheduler = job->user->scheduler;
    const lad_plan *plan = &job->task.plan;
    if (plan->flops > TINY_FLOPS || plan->op->iterative || job->streamed ||
        scheduler->lane_count > LAD_LANES_PER_DEVICE || !lad_device_is_host(scheduler->lanes[0].device))
        return false;
    size_t room = TINY_BYTES;
    for (int i = 0; i < plan->input_count; i++) {
        const size_t bytes = lad_tensor_size(&plan->inputs[i].tensor);
        if (bytes == 0 || bytes > room)
            return false;
        room -= bytes;
    }
    return true;
}

/* An op may read little of a large input that must first be copied whole. */
static bool copies_much(const request *r)
{
    return r->load->own_bytes * r->load->matrices + r->load->shared_bytes > TINY_BYTES &&
           lad_task_copies_shared_inputs(&r->job->task);
}

bool lad_route(lad_core_job *job)
{
    lad_task *task = &job->task;
    if (is_tiny_and_has_no_choice(job)) {
        job->lane = lad_scheduler_lane(job->user->scheduler, 0, LAD_LANE_SHORT);
        task->slicing = (lad_slicing){.count = 1};
        job->slice_ns = (uint64_t)(task->plan.flops / job->lane->device->facts.rates.f64.plain);
        job->begins_briefly = false;
        return true;
    }
    request r = request_of(job);
    if (job->streamed || r.scheduler->lane_count > LAD_LANES_PER_DEVICE ||
        !lad_device_is_host(r.scheduler->lanes[0].device))
        r.sent_bytes = (double)lad_task_sent_bytes(task);
    const estimate best = choose(&r);
    job->lane = best.lane;
    task->slicing = lad_slicing_make(&task->plan, matrices_per_slice(&r, &best));
    job->slice_ns = (uint64_t)lesser(slice_ns_of(&r, &best), 0x1p62 / (double)task->slicing.count);
    /* What may hold up the loop depends neither on a stored file nor on other jobs' times. */
    const double work_ns = lad_line_at(best.forecast->builtin, r.load->matrices);
    const bool is_plain = lad_device_is_host(best.lane->device) && best.fetch_ns == 0 &&
                          !task->plan.op->iterative && !r.load->has_empty_input;
    job->begins_briefly = is_plain && task->slicing.count > 1 &&
                          work_ns < CPU_SLICE_NS * best.lane->worker_count &&
                          !lad_task_copies_shared_inputs(task);
    return is_plain && task->slicing.count == 1 && work_ns < CPU_BRIEF_NS && !copies_much(&r);
}

void lad_route_learn(const lad_work_item *work)
{
    lad_core_job *job = work->job;
    const lad_outcome *outcome = &work->outcome;
    /* A merged batch's time is not this job's, and a matrix that fails may end early. */
    if (job->slice_ns < (uint64_t)CPU_BRIEF_NS || !costs_of(job->user->scheduler)->learns || work->batch ||
        outcome->first_bad >= 0)
        return;
    const request r = request_of(job);
    if (r.load->has_empty_input)
        return;
    const lad_device *device = job->lane->device;
    const lad_forecast *forecast = forecast_on(&r, device->index);
    const double matrices = (double)lad_slicing_box(&job->task.slicing, &job->task.plan, work->slice).count;
    lad_corrections_note(&r.costs->corrections, forecast->kind, lad_line_at(forecast->likely, matrices),
                         lad_forecast_overhead_ns(device) + (double)outcome->compute_ns + 1,
                         work->started_ns + work->elapsed_ns);
}
