#include "backends/ops/exec.h"

#include "protocol/clock.h"

/* Stands for every address that is not to be used, so that none of them is NULL. */
static _Alignas(LAD_ALIGNMENT) char nowhere[1];

#define MAX_SCRATCH_BYTES (SIZE_MAX / 4)

lad_exec lad_exec_dry_run(const lad_dispatcher *dispatcher, lad_error *err)
{
    return (lad_exec){
        .dispatcher = dispatcher, .is_dry_run = true, .capacity = MAX_SCRATCH_BYTES, .err = err};
}

lad_exec lad_exec_real_run(const lad_dispatcher *dispatcher, void *scratch, size_t capacity, lad_error *err)
{
    return (lad_exec){.dispatcher = dispatcher, .scratch = scratch, .capacity = capacity, .err = err};
}

void lad_exec_fail(lad_exec *x, lad_status status, const char *format, ...)
{
    if (x->status != LAD_OK)
        return;
    x->status = status;
    va_list args;
    va_start(args, format);
    lad_error_vformat(x->err, status, format, args);
    va_end(args);
}

void *lad_exec_take(lad_exec *x, int64_t count, size_t element_bytes)
{
    size_t bytes;
    const bool overflows = __builtin_mul_overflow(count, element_bytes, &bytes) || bytes > MAX_SCRATCH_BYTES;
    bytes = lad_aligned(bytes);
    if (overflows || bytes > x->capacity - x->used) {
        if (x->is_dry_run)
            lad_exec_fail(x, LAD_TOO_LARGE, "the job needs more workspace than any machine has");
        else
            lad_exec_fail(x, LAD_INTERNAL, "the job needs more workspace than its dry run showed");
        return nowhere;
    }
    const size_t at = x->used;
    x->used += bytes;
    if (x->used > x->peak)
        x->peak = x->used;
    /* A dry run's addresses differ as the real ones will, since ops compare them. */
    return (x->scratch ? x->scratch : nowhere) + at;
}

static bool is_live(const lad_exec *x)
{
    return x->status == LAD_OK && !x->is_dry_run;
}

static void add_cost(lad_cost_meter *meter, const lad_routine *routine, const lad_call *call)
{
    const lad_cost cost = routine->cost(routine, call, meter->rates, meter->threads);
    meter->sum.fixed_ns += cost.fixed_ns;
    meter->sum.serial_ns += cost.serial_ns;
    meter->sum.parallel_ns += cost.parallel_ns;
    if (lad_cost_ns(cost) > meter->costliest_ns) {
        meter->costliest = routine;
        meter->costliest_ns = lad_cost_ns(cost);
    }
}

/* A GPU is waited for only once it has a step's worth of work. */
static void pause_before(lad_exec *x, const lad_routine *routine, const lad_call *call)
{
    const lad_dispatcher *dispatcher = x->dispatcher;
    const double ns =
        lad_backend_is_host(dispatcher->backend) ? 0 : lad_dispatcher_time_ns(dispatcher, routine, call);
    x->queued_ns += ns;
    if (ns > 0 && x->queued_ns <= dispatcher->step_ns)
        return;
    lad_exec_finish(x);
    if (x->status == LAD_OK)
        lad_pause_point(dispatcher->pause);
    x->queued_ns = ns;
}

/* The host's kernels for these work on a copy of the matrix, where its library would work in place. */
static bool may_copy(const lad_exec *x, lad_primitive primitive)
{
    return (primitive == LAD_POTRF || primitive == LAD_GETRF || primitive == LAD_GEQRF ||
            primitive == LAD_ORGQR) &&
           lad_backend_is_host(x->dispatcher->backend);
}

void lad_exec_call(lad_exec *x, lad_call call)
{
    if (x->status != LAD_OK)
        return;
    const lad_routine *routine = lad_dispatcher_choose(x->dispatcher, &call);
    if (!routine) {
        lad_exec_fail(x, LAD_UNAVAILABLE, "no %s routine takes %s at this size",
                      lad_primitive_name(call.primitive), lad_dtype_label(call.dtype));
        return;
    }
    if (x->meter) {
        add_cost(x->meter, routine, &call);
        return;
    }
    const size_t mark = x->used;
    lad_matrix_args sturdy;
    if (x->dispatcher->only_sturdy && may_copy(x, call.primitive)) {
        sturdy = *call.matrix;
        sturdy.sturdy = true;
        call.matrix = &sturdy;
    }
    if (routine->workspace) {
        x->may_take_less |= may_copy(x, call.primitive) || lad_dispatcher_may_skip(x->dispatcher, routine);
        x->status = routine->workspace(x->dispatcher->context, &call, &call.workspace_bytes, x->err);
        call.workspace = lad_exec_take(x, 1, call.workspace_bytes);
    }
    if (is_live(x) && x->dispatcher->pause)
        pause_before(x, routine, &call);
    if (is_live(x))
        x->status = routine->run(x->dispatcher->context, &call, x->err);
    x->used = mark;
}

lad_cost lad_exec_cost_so_far(const lad_exec *x)
{
    return x->meter ? x->meter->sum : (lad_cost){0};
}

void lad_exec_count_as(lad_exec *x, lad_cost before, double times)
{
    if (!x->meter)
        return;
    lad_cost *sum = &x->meter->sum;
    sum->fixed_ns += (times - 1) * (sum->fixed_ns - before.fixed_ns);
    sum->serial_ns += (times - 1) * (sum->serial_ns - before.serial_ns);
    sum->parallel_ns += (times - 1) * (sum->parallel_ns - before.parallel_ns);
}

void lad_exec_upload(lad_exec *x, void *d_to, const void *h_from, size_t bytes)
{
    if (!is_live(x) || bytes == 0)
        return;
    if (lad_backend_is_host(x->dispatcher->backend))
        lad_copy_in_steps(x->dispatcher->pause, d_to, h_from, bytes);
    else
        x->status = x->dispatcher->backend->upload(x->dispatcher->context, d_to, h_from, bytes, x->err);
}

void lad_exec_download(lad_exec *x, void *h_to, const void *d_from, size_t bytes)
{
    if (!is_live(x) || bytes == 0)
        return;
    if (lad_backend_is_host(x->dispatcher->backend))
        lad_copy_in_steps(x->dispatcher->pause, h_to, d_from, bytes);
    else
        x->status = x->dispatcher->backend->download(x->dispatcher->context, h_to, d_from, bytes, x->err);
}

void lad_exec_finish(lad_exec *x)
{
    if (x->is_dry_run || lad_backend_is_host(x->dispatcher->backend))
        return;
    lad_error err;
    const lad_status status = x->dispatcher->backend->finish(x->dispatcher->context, &x->compute_ns, &err);
    if (status == LAD_DEVICE_LOST || (status != LAD_OK && x->status == LAD_OK))
        x->status = LAD_FAIL(x->err, status, "%s", err.message);
}

bool lad_exec_fetch(lad_exec *x, void *h_to, const void *d_from, size_t bytes)
{
    if (x->meter) {
        memset(h_to, 0, bytes);
        return true;
    }
    lad_exec_download(x, h_to, d_from, bytes);
    lad_exec_finish(x);
    if (is_live(x) && x->dispatcher->pause)
        atomic_store_explicit(&x->dispatcher->pause->fetched_ns, lad_clock_ns(), memory_order_relaxed);
    return is_live(x);
}
