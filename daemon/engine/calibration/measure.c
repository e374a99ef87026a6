#include "daemon/engine/calibration/measure.h"

#include "daemon/base/log.h"
#include "protocol/clock.h"

#include <math.h>
#include <uv.h>

/* A curve's line beyond its last point needs two. */
#define LEAST_POINTS 2
#define MOST_PROBE_BYTES (512.0 * 1024 * 1024)
#define MOST_BATCH 65536
/* The first run moves the inputs and warms the libraries. */
#define LEAST_RUNS 2
#define MOST_RUNS 10
/* About what making an input costs. */
#define FILL_NS_PER_BYTE 2.0
/* A batch grows by this factor until it takes that many times as long as one matrix. */
#define BATCH_GROWTH 8
#define ENOUGH_BATCH_RATIO 16.0
/* The most that doubling the order multiplies a time by. */
#define ORDER_GROWTH 8
/* Of a curve's time, the part for repeating one probe, and the part past which a batch grows no more. */
#define REPEAT_PARTS 200
#define BATCH_PARTS 100

typedef struct measurement {
    lad_costs *costs;
    lad_memory memory;
    lad_quota quota;
    lad_worker_context worker_context, wide_context; /* the second only on the CPU */
    uint64_t end_ns, share_ns, share_end_ns;
    int shares_left;
    lad_status status;
    lad_error *err;
} measurement;

/* What one curve does not use goes to the later ones. */
static void take_share(measurement *self)
{
    const uint64_t now_ns = lad_clock_ns();
    self->share_ns = now_ns < self->end_ns ? (self->end_ns - now_ns) / (uint64_t)self->shares_left : 0;
    self->share_end_ns = now_ns + self->share_ns;
    self->shares_left--;
}

static bool has_time_for(const measurement *self, double ns)
{
    return (double)lad_clock_ns() + ns < (double)self->share_end_ns;
}

static double bytes_of(const lad_problem *probe)
{
    return probe->input_bytes + probe->output_bytes;
}

/* An input that is held here stays on the device after the first run. One that is `sent` is held by the task
 * alone, and so is staged as a client's is. */
static lad_status run_once(measurement *self, const lad_problem *probe, lad_worker_context *context,
                           bool sent, lad_buffer **held, double *least_ns, lad_outcome *outcome)
{
    lad_operand inputs[LAD_MAX_NAMED_INPUTS] = {0};
    lad_task task = {.plan = probe->plan,
                     .slicing = {.count = 1},
                     .memory = &self->memory,
                     .quota = &self->quota,
                     .inputs = inputs,
                     .most_sent_bytes = SIZE_MAX};
    for (int i = 0; i < task.plan.input_count; i++) {
        if (held[i])
            continue;
        void *data;
        LAD_TRY(lad_buffer_new(&self->memory, &self->quota, NULL, lad_tensor_size(&probe->inputs[i].tensor),
                               &held[i], &data, &outcome->why));
        lad_problem_fill(probe, i, data);
        lad_buffer_unpin(held[i], NULL);
    }
    for (int i = 0; i < task.plan.input_count; i++) {
        inputs[i].buffer = sent ? held[i] : lad_buffer_retain(held[i]);
        held[i] = sent ? NULL : held[i];
    }
    for (int o = 0; o < task.plan.output_count; o++)
        task.kept[o] = !sent;
    const uint64_t start_ns = lad_clock_ns();
    lad_task_run(&task, context, 0, false, outcome);
    *least_ns = fmin(*least_ns, (double)(lad_clock_ns() - start_ns + 1));
    lad_task_destroy(&task);
    if (outcome->status == LAD_OK && outcome->first_bad >= 0)
        return LAD_FAIL(&outcome->why.error, LAD_INTERNAL, "a good matrix failed");
    return outcome->status;
}

/* The least time of several runs through the workers' code, since interference only ever adds. */
static lad_status time_probe(measurement *self, const lad_problem *probe, bool sent, double *ns)
{
    lad_device *device = self->worker_context.device;
    const bool wide = lad_forecast_make(&probe->plan, device, 1, &self->costs->measured[device->index]).wide;
    lad_buffer *held[LAD_MAX_NAMED_INPUTS] = {NULL};
    lad_outcome outcome;
    double least_ns = INFINITY;
    lad_status status = LAD_OK;
    const uint64_t end_ns = lad_clock_ns() + self->share_ns / REPEAT_PARTS;
    for (int run = 0; status == LAD_OK && run < MOST_RUNS && (run < LEAST_RUNS || lad_clock_ns() < end_ns);
         run++)
        status = run_once(self, probe, wide ? &self->wide_context : &self->worker_context, sent, held,
                          &least_ns, &outcome);
    for (int i = 0; i < LAD_MAX_NAMED_INPUTS; i++)
        lad_buffer_release(held[i]);
    lad_memory_sweep(&self->memory, device, 1, 0, false);
    if (status != LAD_OK)
        return LAD_FAIL(self->err, status, "%s", outcome.why.error.message);
    *ns = least_ns;
    return LAD_OK;
}

static bool is_beyond_the_device(lad_status status)
{
    return status == LAD_UNAVAILABLE || status == LAD_QUOTA_EXCEEDED;
}

/* Gives the time of one matrix alone. */
static lad_status add_point(measurement *self, lad_curve *curve, const lad_problem *one, lad_family family,
                            double *one_ns)
{
    LAD_TRY(time_probe(self, one, false, one_ns));
    const int64_t order = one->inputs[0].tensor.shape[0];
    const double most = fmin(MOST_PROBE_BYTES / bytes_of(one), MOST_BATCH);
    int64_t batch = 1;
    double batch_ns = *one_ns;
    for (uint64_t spent_ns = 0; one->plan.op->batched && (double)batch * BATCH_GROWTH <= most;) {
        const bool first_of_all = curve->count == 0 && batch == 1;
        const bool affordable = spent_ns < self->share_ns / BATCH_PARTS &&
                                has_time_for(self, 2 * BATCH_GROWTH * (double)ORDER_GROWTH * batch_ns);
        if (!first_of_all && (batch_ns > ENOUGH_BATCH_RATIO * *one_ns || !affordable))
            break;
        lad_problem several;
        lad_probe_plan(&several, family, lad_precision_of(&one->plan), order, batch * BATCH_GROWTH);
        const uint64_t start_ns = lad_clock_ns();
        const lad_status status = time_probe(self, &several, false, &batch_ns);
        if (is_beyond_the_device(status))
            break;
        LAD_TRY(status);
        batch *= BATCH_GROWTH;
        /* Repeats are bounded already, so they do not count. */
        const uint64_t took_ns = lad_clock_ns() - start_ns, repeats_ns = self->share_ns / REPEAT_PARTS;
        spent_ns = took_ns > repeats_ns ? took_ns - repeats_ns : 0;
    }
    lad_curve_add(curve, one->plan.flops, *one_ns, batch, batch_ns);
    return LAD_OK;
}

static lad_status measure_curve(measurement *self, lad_curve *curve, lad_family family, int precision)
{
    take_share(self);
    lad_status status = LAD_OK;
    double next_ns = 0;
    for (int64_t order = LAD_FIRST_ORDER; status == LAD_OK && curve->count < LAD_MAX_CURVE_POINTS;
         order *= 2) {
        lad_problem one;
        lad_probe_plan(&one, family, precision, order, 1);
        const double bytes = bytes_of(&one);
        if (bytes > MOST_PROBE_BYTES ||
            (curve->count >= LEAST_POINTS && !has_time_for(self, next_ns + bytes * FILL_NS_PER_BYTE)))
            break;
        double one_ns = 0;
        status = add_point(self, curve, &one, family, &one_ns);
        next_ns = 2 * ORDER_GROWTH * one_ns;
    }
    if (status == LAD_OK || is_beyond_the_device(status))
        return LAD_OK;
    return lad_error_prefix(self->err, "%s in %s", lad_family_names[family],
                            lad_dtype_label(lad_precision_dtypes[precision]));
}

/* An addition costs next to nothing beside the moving of its operands. */
static lad_status measure_bus(measurement *self, lad_line *bus)
{
    static const int64_t orders[] = {16, 64, 256, 1024, 2048};
    lad_sample samples[LAD_COUNT_OF(orders)];
    int count = 0;
    take_share(self);
    for (; count < (int)LAD_COUNT_OF(orders); count++) {
        lad_problem sum;
        lad_probe_plan(&sum, LAD_FAMILY_ELEMENTWISE, LAD_DOUBLE, orders[count], 1);
        const double bytes = samples[count].units = bytes_of(&sum);
        if (count >= LEAST_POINTS &&
            !has_time_for(self,
                          2 * bytes * (samples[count - 1].ns / samples[count - 1].units + FILL_NS_PER_BYTE)))
            break;
        const lad_status status = time_probe(self, &sum, true, &samples[count].ns);
        if (is_beyond_the_device(status))
            break;
        if (status != LAD_OK)
            return lad_error_prefix(self->err, "transfers");
    }
    if (count >= LEAST_POINTS)
        *bus = lad_line_fit(samples, count);
    return LAD_OK;
}

static lad_status measure_in_contexts(measurement *self, lad_device *device)
{
    lad_device_costs *costs = &self->costs->measured[device->index];
    if (lad_device_is_host(device))
        LAD_TRY(lad_worker_context_open(&self->wide_context, device, self->costs->cpu_threads, self->err));
    else
        LAD_TRY(measure_bus(self, &costs->bus));
    for (int family = 0; family < LAD_FAMILY_COUNT; family++)
        for (int precision = 0; precision < LAD_PRECISION_COUNT; precision++)
            LAD_TRY(measure_curve(self, &costs->curves[family][precision], (lad_family)family, precision));
    return LAD_OK;
}

static lad_status measure_device(measurement *self, lad_device *device)
{
    lad_log_about(LAD_LOG_INFO, (lad_log_fields){.event = "calibration", .device = device->name},
                  "measuring %s", device->name);
    LAD_TRY(lad_worker_context_open(&self->worker_context, device, 1, self->err));
    const size_t limit = device->memory.limit;
    device->memory.limit = limit ? limit : device->facts.memory_bytes;
    const lad_status status = measure_in_contexts(self, device);
    device->memory.limit = limit;
    /* The monitor counts what clients move. */
    device->bytes_in = device->bytes_out = 0;
    if (self->wide_context.device)
        lad_worker_context_close(&self->wide_context);
    self->wide_context.device = NULL;
    lad_worker_context_close(&self->worker_context);
    lad_memory_sweep(&self->memory, device, 1, 0, true);
    return status;
}

static void measure_all(void *closure)
{
    measurement *self = closure;
    lad_devices *devices = self->costs->devices;
    for (int d = 0; self->status == LAD_OK && d < devices->count; d++)
        if (measure_device(self, &devices->at[d]) != LAD_OK)
            self->status = lad_error_prefix(self->err, "measuring %s", devices->at[d].name);
}

/* On a thread of its own, whose team of OpenMP threads ends with it. */
lad_status lad_costs_measure(lad_costs *costs, const lad_settings *settings, lad_error *err)
{
    const lad_devices *devices = costs->devices;
    measurement self = {.costs = costs, .err = err};
    self.end_ns = lad_clock_ns() + settings->calibration_time_ms * LAD_NS_PER_MS;
    lad_memory_init(&self.memory);
    self.memory.host.limit = settings->host_memory ? settings->host_memory : SIZE_MAX / 2;
    self.quota.memory.limit = SIZE_MAX / 2;
    for (int d = 0; d < devices->count; d++) {
        self.quota.on_device[d].limit = SIZE_MAX / 2;
        self.shares_left += LAD_FAMILY_COUNT * LAD_PRECISION_COUNT + !lad_device_is_host(&devices->at[d]);
    }
    uv_thread_t thread;
    const uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, LAD_WORKER_STACK_BYTES};
    const int error = uv_thread_create_ex(&thread, &options, measure_all, &self);
    if (error)
        self.status = LAD_FAIL(err, LAD_INTERNAL, "cannot start a thread to measure: %s", strerror(-error));
    else
        uv_thread_join(&thread);
    lad_memory_destroy(&self.memory);
    costs->is_calibrated = self.status == LAD_OK;
    if (!costs->is_calibrated)
        memset(costs->measured, 0, sizeof costs->measured);
    return self.status;
}
