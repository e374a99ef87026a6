/* REDUCE. Each step takes a run of elements, which lies `across` outputs where those are neighbours in
 * memory, and otherwise along the reduced dimension. A sum adds runs, lane by lane, to a row of doubles, and
 * folds lanes that lie along the reduced dimension pairwise at the end. The order of additions depends on the
 * shape alone, never on the threads. */
#include "backends/cpu/cpu.h"
#include "backends/order.h"

#include <math.h>

#define LANES INT64_C(512)
/* With fewer groups than this, the reduction of each is cut into as many parts, if it is long enough. */
#define PARTS_PER_GROUP INT64_C(32)
#define MIN_CUT_ELEMENTS 1e6
/* A sum of squares that is smaller, or infinite, is taken again from elements scaled up or down. */
#define LEAST_SAFE_SQUARES 0x1p-900
#define RESCALE 0x1p600
#define SUM_RESCALE 0x1p64

typedef double lanes[2 * LANES]; /* a complex sum has two doubles to a lane */

/* The greatest key so far of each output of a group, and its first place. */
typedef struct extremes {
    int64_t keys[LANES], places[LANES];
} extremes;
_Static_assert(sizeof(extremes) <= sizeof(lanes), "the workspace has one for each part");

/* The outputs that are computed together: up to LANES of them across, or else one. */
typedef struct group {
    const struct reduce_job *job;
    const char *in;
    int width, outputs; /* lanes in use, and results */
    double scale;
} group;

typedef struct reduce_job {
    const lad_reduce_args *args;
    lad_dtype dtype;
    int doubles; /* to a lane */
    bool across;
    /* The shapes and strides of `args`, with the dimension of the lanes counted in runs. */
    int64_t group_shape[LAD_MAX_RANK], group_stride[LAD_MAX_RANK], out_stride[LAD_MAX_RANK];
    int64_t step_shape[LAD_MAX_RANK], step_stride[LAD_MAX_RANK], step_place[LAD_MAX_RANK];
    int64_t groups, steps, lane_extent, lane_stride;
    double elements;
    bool cut;
    int threads;
    lad_order order;
    /* Reduces some of a group's steps to `lanes` or `extremes`. */
    void (*take_steps)(const group *g, int64_t first, int64_t end, void *state);
    lanes *parts;
} reduce_job;

/* The length of the run at `position`, where the last dimension has `runs` of them. */
static inline int run_length(const reduce_job *job, int64_t position, int64_t runs)
{
    return (int)lad_least(LANES, job->lane_extent - (runs == 1 ? 0 : position % runs * LANES));
}

static reduce_job plan(const lad_call *call)
{
    const lad_reduce_args *args = call->reduce;
    const int kept = args->kept_rank - 1, reduced = args->reduced_rank - 1;
    const int64_t outputs = args->kept_shape[kept], terms = args->reduced_shape[reduced];
    reduce_job job = {.args = args, .dtype = call->dtype, .groups = 1, .steps = 1, .elements = 1};
    job.doubles = args->reduction == LAD_REDUCE_SUM && lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
    job.across =
        outputs < 8 || terms < 32 ? outputs > terms : args->kept_stride[kept] < args->reduced_stride[reduced];
    job.lane_extent = job.across ? outputs : terms;
    job.lane_stride = job.across ? args->kept_stride[kept] : args->reduced_stride[reduced];
    for (int d = 0; d <= kept; d++) {
        const int64_t run = job.across && d == kept ? LANES : 1;
        job.groups *= job.group_shape[d] = lad_cpu_pieces(args->kept_shape[d], run);
        job.group_stride[d] = args->kept_stride[d] * run;
        job.out_stride[d] = args->out_stride[d] * run;
        job.elements *= (double)args->kept_shape[d];
    }
    for (int d = 0; d <= reduced; d++) {
        const int64_t run = !job.across && d == reduced ? LANES : 1;
        job.steps *= job.step_shape[d] = lad_cpu_pieces(args->reduced_shape[d], run);
        job.step_stride[d] = args->reduced_stride[d] * run;
        job.step_place[d] = args->place_stride[d] * run;
        job.elements *= (double)args->reduced_shape[d];
    }
    job.cut = job.groups < PARTS_PER_GROUP && job.elements >= MIN_CUT_ELEMENTS * (double)job.groups;
    return job;
}

static void take_parts(const void *opaque, int64_t first, int64_t end)
{
    const group *g = opaque;
    const int64_t steps = g->job->steps, share = lad_cpu_pieces(steps, PARTS_PER_GROUP);
    for (int64_t part = first; part < end; part++)
        g->job->take_steps(g, part * share, lad_least(steps, (part + 1) * share), g->job->parts[part]);
}

/* Gives how many of the job's `parts` are still to be joined to `state`. */
static int take_group(const group *g, void *state)
{
    const reduce_job *job = g->job;
    job->take_steps(g, 0, job->cut ? 0 : job->steps, state);
    if (!job->cut)
        return 0;
    lad_cpu_split(job->threads, PARTS_PER_GROUP, job->elements, take_parts, g);
    return PARTS_PER_GROUP;
}

typedef void accumulator(lad_reduction reduction, double *restrict sums, const void *in, int64_t stride,
                         int64_t count, double scale);

#define TEMPLATE "backends/cpu/reduce.inc"
#include "backends/cpu/each_dtype.inc"

static void accumulate_steps(const group *g, int64_t first, int64_t end, void *state)
{
    static accumulator *const accumulate[] = {LAD_CPU_BY_DTYPE(accumulate)};
    const reduce_job *job = g->job;
    const int rank = job->args->reduced_rank;
    double *sums = state;
    for (int i = 0; i < g->width * job->doubles; i++)
        sums[i] = 0;
    for (int64_t step = first; step < end; step++) {
        const int64_t offset = lad_cpu_offset(step, rank, job->step_shape, job->step_stride);
        const int64_t count = job->across ? g->width : run_length(job, step, job->step_shape[rank - 1]);
        accumulate[job->dtype](job->args->reduction, sums,
                               g->in + (size_t)offset * lad_dtype_bytes(job->dtype), job->lane_stride, count,
                               g->scale);
    }
}

static void merge(const reduce_job *job, double *sums, const double *others, int64_t count)
{
    accumulate_d(LAD_REDUCE_SUM, sums, others, 1, count * job->doubles, 1);
}

/* Leaves the result of each output of the group in its lane. */
static void total(const group *g, double *sums)
{
    const reduce_job *job = g->job;
    for (int part = 0, parts = take_group(g, sums); part < parts; part++)
        merge(job, sums, job->parts[part], g->width);
    for (int64_t width = g->width; !job->across && width > 1; width -= width / 2)
        merge(job, sums, sums + (width - width / 2) * job->doubles, width / 2);
}

/* Turns sums of squares into norms. Squares of single precision always fit a double. */
static void take_roots(group g, double *sums, int64_t count)
{
    lanes again[2];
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
    lanes again;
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

static void write_sums(const group *g, int64_t to, int64_t stride)
{
    const reduce_job *job = g->job;
    const bool single = lad_dtype_real(job->dtype) == LAD_F32;
    _Alignas(64) lanes sums;
    total(g, sums);
    if (job->args->reduction == LAD_REDUCE_NORM)
        take_roots(*g, sums, g->outputs);
    else if (job->args->reduction == LAD_REDUCE_SUM && !single)
        redo_overflowed_sums(*g, sums, (int64_t)g->outputs * job->doubles);
    (single ? store_s : store_d)(job->args->out, to, stride, sums, g->outputs, job->doubles);
}

static inline bool beats(int64_t key, int64_t place, int64_t other_key, int64_t other_place)
{
    return key > other_key || (key == other_key && place < other_place);
}

static inline void keep_better(extremes *best, int i, int64_t key, int64_t place)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the search has written each output */
    if (beats(key, place, best->keys[i], best->places[i])) {
        best->keys[i] = key;
        best->places[i] = place;
    }
}

/* NOLINTBEGIN(readability-duplicate-include): once for each width */
#define W int8_t
#define TYPED(name) name##_8
#include "backends/cpu/extremes.inc"
#define W int16_t
#define TYPED(name) name##_16
#include "backends/cpu/extremes.inc"
#define W int32_t
#define TYPED(name) name##_32
#include "backends/cpu/extremes.inc"
#define W int64_t
#define TYPED(name) name##_64
#include "backends/cpu/extremes.inc"
/* NOLINTEND(readability-duplicate-include) */
#define BY_WIDTH(name, bytes) \
    ((bytes) == 8 ? name##_64 : (bytes) == 4 ? name##_32 : (bytes) == 2 ? name##_16 : name##_8)

static void write_extremes(const group *g, int64_t to, int64_t stride)
{
    const reduce_job *job = g->job;
    extremes best;
    for (int part = 0, parts = take_group(g, &best); part < parts; part++) {
        const extremes *other = (const extremes *)job->parts[part];
        for (int i = 0; i < g->outputs; i++)
            keep_better(&best, i, other->keys[i], other->places[i]);
    }
    if (!job->order.gives_place)
        BY_WIDTH(store, lad_dtype_bytes(job->dtype))(g, &best, to, stride);
    for (int i = 0; job->order.gives_place && i < g->outputs; i++)
        ((int64_t *)job->args->out)[to + i * stride] = best.places[i];
}

static void reduce_groups(const void *opaque, int64_t first, int64_t end)
{
    const reduce_job *job = opaque;
    const lad_reduce_args *args = job->args;
    const int rank = args->kept_rank;
    for (int64_t index = first; index < end; index++) {
        const int64_t from = lad_cpu_offset(index, rank, job->group_shape, job->group_stride),
                      to = lad_cpu_offset(index, rank, job->group_shape, job->out_stride);
        const int width = run_length(job, index, job->across ? job->group_shape[rank - 1] : 1);
        const group g = {job, (const char *)args->in + (size_t)from * lad_dtype_bytes(job->dtype), width,
                         job->across ? width : 1, 1};
        (lad_reduction_is_extreme(args->reduction) ? write_extremes : write_sums)(&g, to,
                                                                                  args->out_stride[rank - 1]);
    }
}

lad_status lad_cpu_reduce_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                    lad_error *err)
{
    (void)context, (void)err;
    /* Not only when the job is cut, so that a part of a job never needs more than the whole. */
    *bytes = plan(call).elements >= MIN_CUT_ELEMENTS ? PARTS_PER_GROUP * sizeof(lanes) : 0;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_reduce)
{
    reduce_job job = plan(call);
    job.threads = context->threads;
    job.parts = call->workspace;
    job.take_steps = accumulate_steps;
    if (lad_reduction_is_extreme(call->reduce->reduction)) {
        job.order = lad_order_of(call->dtype, call->reduce->reduction);
        job.take_steps = BY_WIDTH(search, lad_dtype_bytes(call->dtype));
    }
    lad_cpu_split(job.cut ? 1 : job.threads, job.groups, job.elements, reduce_groups, &job);
    return LAD_OK;
}
