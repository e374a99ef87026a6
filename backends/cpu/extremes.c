#include "backends/cpu/extremes.h"

#include "backends/order.h"

/* The greatest key so far of each output of a group, and its first place. */
typedef struct extremes {
    int64_t keys[LAD_CPU_LANES], places[LAD_CPU_LANES];
} extremes;
_Static_assert(sizeof(extremes) <= sizeof(lad_cpu_lanes), "the workspace has one for each part");

typedef struct search {
    const lad_cpu_reduction *job;
    lad_order order;
    int64_t step_place[LAD_MAX_RANK]; /* as the job's step_stride */
    void (*run)(const struct search *s, int64_t first_step, int64_t end, extremes *best);
    const char *in; /* of the group */
    int outputs;
} search;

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

static void search_parts(const void *opaque, int64_t first, int64_t end)
{
    const search *s = opaque;
    const int64_t steps = s->job->steps, share = lad_cpu_pieces(steps, LAD_CPU_PARTS_PER_GROUP);
    for (int64_t part = first; part < end; part++)
        s->run(s, part * share, lad_least(steps, (part + 1) * share), (extremes *)s->job->workspace + part);
}

void lad_cpu_find_extremes(const void *opaque, int64_t first, int64_t end)
{
    const lad_cpu_reduction *job = opaque;
    const lad_reduce_args *args = job->args;
    const size_t bytes = lad_dtype_bytes(job->dtype);
    const int rank = args->kept_rank;
    search s = {job, lad_order_of(job->dtype, args->reduction), .run = BY_WIDTH(search, bytes)};
    memcpy(s.step_place, args->place_stride, sizeof s.step_place);
    s.step_place[args->reduced_rank - 1] *= job->across ? 1 : LAD_CPU_LANES;
    for (int64_t index = first; index < end; index++) {
        s.in = (const char *)args->in +
               (size_t)lad_cpu_offset(index, rank, job->group_shape, job->group_stride) * bytes;
        s.outputs = job->across ? (int)lad_cpu_run_length(job, index, job->group_shape[rank - 1]) : 1;
        extremes best;
        s.run(&s, 0, job->cut ? 0 : job->steps, &best);
        if (job->cut) {
            lad_cpu_split(job->threads, LAD_CPU_PARTS_PER_GROUP, job->elements, search_parts, &s);
            const extremes *parts = job->workspace;
            for (int part = 0; part < LAD_CPU_PARTS_PER_GROUP; part++)
                for (int i = 0; i < s.outputs; i++)
                    keep_better(&best, i, parts[part].keys[i], parts[part].places[i]);
        }
        const int64_t to = lad_cpu_offset(index, rank, job->group_shape, job->out_stride),
                      stride = args->out_stride[rank - 1];
        if (!s.order.gives_place)
            BY_WIDTH(store, bytes)(&s, &best, to, stride);
        for (int i = 0; s.order.gives_place && i < s.outputs; i++)
            ((int64_t *)args->out)[to + i * stride] = best.places[i];
    }
}
