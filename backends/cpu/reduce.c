/* REDUCE's plan, and its sums. Runs are added, lane by lane, to a row of doubles. Lanes that lie along the
 * reduced dimension are folded pairwise at the end. The order of additions depends on the shape alone, never
 * on the threads. */
#include "backends/cpu/extremes.h"

#include <math.h>

#define MIN_CUT_ELEMENTS 1e6
/* A sum of squares that is smaller, or infinite, is taken again from elements scaled up or down. */
#define LEAST_SAFE_SQUARES 0x1p-900
#define RESCALE 0x1p600
#define SUM_RESCALE 0x1p64

typedef void accumulator(lad_reduction reduction, double *restrict sums, const void *in, int64_t stride,
                         int64_t count, double scale);

#define TEMPLATE "backends/cpu/reduce.inc"
#include "backends/cpu/each_dtype.inc"

typedef struct group {
    const lad_cpu_reduction *job;
    const char *in;
    int64_t width; /* lanes in use */
    double scale;
} group;

static lad_cpu_reduction plan(const lad_call *call)
{
    const lad_reduce_args *args = call->reduce;
    const int kept = args->kept_rank - 1, reduced = args->reduced_rank - 1;
    const int64_t outputs = args->kept_shape[kept], terms = args->reduced_shape[reduced];
    lad_cpu_reduction job = {.args = args, .dtype = call->dtype, .groups = 1, .steps = 1, .elements = 1};
    job.doubles = args->reduction == LAD_REDUCE_SUM && lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
    job.across =
        outputs < 8 || terms < 32 ? outputs > terms : args->kept_stride[kept] < args->reduced_stride[reduced];
    job.lane_extent = job.across ? outputs : terms;
    job.lane_stride = job.across ? args->kept_stride[kept] : args->reduced_stride[reduced];
    for (int d = 0; d <= kept; d++) {
        const int64_t run = job.across && d == kept ? LAD_CPU_LANES : 1;
        job.groups *= job.group_shape[d] = lad_cpu_pieces(args->kept_shape[d], run);
        job.group_stride[d] = args->kept_stride[d] * run;
        job.out_stride[d] = args->out_stride[d] * run;
        job.elements *= (double)args->kept_shape[d];
    }
    for (int d = 0; d <= reduced; d++) {
        const int64_t run = !job.across && d == reduced ? LAD_CPU_LANES : 1;
        job.steps *= job.step_shape[d] = lad_cpu_pieces(args->reduced_shape[d], run);
        job.step_stride[d] = args->reduced_stride[d] * run;
        job.elements *= (double)args->reduced_shape[d];
    }
    job.cut = job.groups < LAD_CPU_PARTS_PER_GROUP && job.elements >= MIN_CUT_ELEMENTS * (double)job.groups;
    return job;
}

static void accumulate_steps(const group *g, int64_t first, int64_t end, double *sums)
{
    static accumulator *const accumulate[] = {LAD_CPU_BY_DTYPE(accumulate)};
    const lad_cpu_reduction *job = g->job;
    const int rank = job->args->reduced_rank;
    for (int64_t i = 0; i < g->width * job->doubles; i++)
        sums[i] = 0;
    for (int64_t step = first; step < end; step++) {
        const int64_t offset = lad_cpu_offset(step, rank, job->step_shape, job->step_stride);
        const int64_t count =
            job->across ? g->width : lad_cpu_run_length(job, step, job->step_shape[rank - 1]);
        accumulate[job->dtype](job->args->reduction, sums,
                               g->in + (size_t)offset * lad_dtype_bytes(job->dtype), job->lane_stride, count,
                               g->scale);
    }
}

static void accumulate_parts(const void *opaque, int64_t first, int64_t end)
{
    const group *g = opaque;
    const int64_t steps = g->job->steps, share = lad_cpu_pieces(steps, LAD_CPU_PARTS_PER_GROUP);
    for (int64_t part = first; part < end; part++)
        accumulate_steps(g, part * share, lad_least(steps, (part + 1) * share),
                         ((lad_cpu_lanes *)g->job->workspace)[part]);
}

static void merge(const lad_cpu_reduction *job, double *sums, const double *others, int64_t count)
{
    accumulate_d(LAD_REDUCE_SUM, sums, others, 1, count * job->doubles, 1);
}

/* Leaves the result of each output of the group in its lane. */
static void total(const group *g, double *sums)
{
    const lad_cpu_reduction *job = g->job;
    accumulate_steps(g, 0, job->cut ? 0 : job->steps, sums);
    if (job->cut) {
        lad_cpu_split(job->threads, LAD_CPU_PARTS_PER_GROUP, job->elements, accumulate_parts, g);
        for (int part = 0; part < LAD_CPU_PARTS_PER_GROUP; part++)
            merge(job, sums, ((lad_cpu_lanes *)job->workspace)[part], g->width);
    }
    for (int64_t width = g->width; !job->across && width > 1; width -= width / 2)
        merge(job, sums, sums + (width - width / 2) * job->doubles, width / 2);
}

/* Turns sums of squares into norms. Squares of single precision always fit a double. */
static void take_roots(group g, double *sums, int64_t count)
{
    lad_cpu_lanes again[2];
    bool taken[2] = {false, false};
    for (int64_t i = 0; i < count; i++) {
        const bool overflowed = sums[i] == INFINITY;
        if (lad_dtype_real(g.job->dtype) == LAD_F32 || !(overflowed || sums[i] < LEAST_SAFE_SQUARES)) {
            sums[i] = sqrt(sums[i]);
            continue;
        }
        g.scale = overflowed ? 1 / RESCALE : RESCALE;
        if (!taken[overflowed])
            total(&g, again[overflowed]);
        taken[overflowed] = true;
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): total has written lane i */
        sums[i] = sqrt(again[overflowed][i]) / g.scale;
    }
}

/* A sum of doubles may overflow on the way to a result that fits. */
static void redo_overflowed_sums(group g, double *sums, int64_t count)
{
    lad_cpu_lanes again;
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(sums[i]))
            continue;
        if (g.scale == 1) {
            g.scale = 1 / SUM_RESCALE;
            total(&g, again);
        }
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): total has written lane i */
        sums[i] = again[i] * SUM_RESCALE;
    }
}

static void sum_groups(const void *opaque, int64_t first, int64_t end)
{
    const lad_cpu_reduction *job = opaque;
    const lad_reduce_args *args = job->args;
    const int rank = args->kept_rank;
    _Alignas(64) lad_cpu_lanes sums = {0};
    for (int64_t index = first; index < end; index++) {
        const int64_t from = lad_cpu_offset(index, rank, job->group_shape, job->group_stride),
                      to = lad_cpu_offset(index, rank, job->group_shape, job->out_stride);
        const group g = {job, (const char *)args->in + (size_t)from * lad_dtype_bytes(job->dtype),
                         lad_cpu_run_length(job, index, job->across ? job->group_shape[rank - 1] : 1), 1};
        const int64_t outputs = job->across ? g.width : 1;
        total(&g, sums);
        if (args->reduction == LAD_REDUCE_NORM)
            take_roots(g, sums, outputs);
        else if (args->reduction == LAD_REDUCE_SUM && lad_dtype_real(job->dtype) == LAD_F64)
            redo_overflowed_sums(g, sums, outputs * job->doubles);
        (lad_dtype_real(job->dtype) == LAD_F32 ? store_s : store_d)(args->out, to, args->out_stride[rank - 1],
                                                                    sums, outputs, job->doubles);
    }
}

lad_status lad_cpu_reduce_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                    lad_error *err)
{
    (void)context, (void)err;
    /* Not only when the job is cut, so that a part of a job never needs more than the whole. */
    *bytes = plan(call).elements >= MIN_CUT_ELEMENTS ? LAD_CPU_PARTS_PER_GROUP * sizeof(lad_cpu_lanes) : 0;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_reduce)
{
    lad_cpu_reduction job = plan(call);
    job.threads = context->threads;
    job.workspace = call->workspace;
    lad_cpu_split(job.cut ? 1 : job.threads, job.groups, job.elements,
                  lad_reduction_is_extreme(call->reduce->reduction) ? lad_cpu_find_extremes : sum_groups,
                  &job);
    return LAD_OK;
}
