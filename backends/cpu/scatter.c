/* SCATTER. However the threads share it, each element meets its values in their order. */
#include "backends/cpu/picks.h"

/* The most that a thread does at once, so that pause points are a few milliseconds apart. */
#define MOST_SHARE_EFFORT 2e6
/* An owner reads all the indices, which pays only if the picks miss the cache or are long. */
#define LEAST_OWNED_SPAN (4 << 20)
#define LEAST_OWNED_PICK_BYTES 256
#define MOST_OWNERS_OF_SHORT_PICKS 8
#define OWNED_BLOCK_BYTES 512
#define MOST_PRIVATE_BYTES 32768
#define LEAST_PRIVATE_EFFORT 2e5

LAD_CPU_INLINE void combine_picks(lad_dtype dtype, lad_function combine, const lad_cpu_tiling *tiling,
                                  lad_cpu_picks picks)
{
    const int64_t indexed_step = tiling->indexed_step, listed_step = tiling->listed_step;
    for (int64_t i = 0; i < picks.count && picks.length == 1; i++) {
        __builtin_prefetch(picks.indexed + picks.places[i + LAD_PICKS_AHEAD]);
        lad_combine(dtype, combine, picks.indexed + picks.places[i], picks.listed + picks.spots[i]);
    }
    for (int64_t i = 0; i < picks.count && picks.length > 1; i++) {
        char *held = picks.indexed + picks.places[i];
        const char *values = picks.listed + picks.spots[i];
        __builtin_prefetch(picks.indexed + picks.places[i + LAD_PICKS_AHEAD / 2]);
        for (int64_t at = 0; at < picks.length; at++)
            lad_combine(dtype, combine, held + at * indexed_step, values + at * listed_step);
    }
}

LAD_CPU_INLINE void add_directly(lad_dtype dtype, const lad_cpu_tiling *tiling, lad_cpu_picks picks)
{
    const int64_t extent = tiling->args.index[0].extent,
                  step = tiling->args.index[0].step * tiling->element_bytes;
    const int64_t listed_step = tiling->listed_step;
    for (int64_t i = 0; i < picks.count; i++)
        lad_combine(dtype, LAD_FN_ADD,
                    picks.indexed + lad_cpu_direct_index(tiling, picks.indices + i, extent) * step,
                    picks.listed + i * listed_step);
}

typedef void combiner(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks);

#define COMBINER(dtype, ...)                                                               \
    static void combine_##dtype(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks)  \
    {                                                                                      \
        if (tiling->args.combine == LAD_FN_ADD || lad_dtype_in(dtype, LAD_DTYPES_COMPLEX)) \
            combine_picks(dtype, LAD_FN_ADD, tiling, *picks);                              \
        else if (tiling->args.combine == LAD_FN_MAXIMUM)                                   \
            combine_picks(dtype, LAD_FN_MAXIMUM, tiling, *picks);                          \
        else                                                                               \
            combine_picks(dtype, LAD_FN_MINIMUM, tiling, *picks);                          \
    }
LAD_DTYPE_LIST(COMBINER)
#define COMBINER_NAME(dtype, ...) combine_##dtype,
static combiner *const combiners[] = {LAD_DTYPE_LIST(COMBINER_NAME)};

#define DIRECT_ADDER(dtype)                                                                    \
    static void add_directly_##dtype(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks) \
    {                                                                                          \
        add_directly(dtype, tiling, *picks);                                                   \
    }
DIRECT_ADDER(LAD_F32)
DIRECT_ADDER(LAD_F64)
DIRECT_ADDER(LAD_I64)
static combiner *const direct_adders[LAD_DTYPE_COUNT] = {
    [LAD_F32] = add_directly_LAD_F32, [LAD_F64] = add_directly_LAD_F64, [LAD_I64] = add_directly_LAD_I64};

static void copy_in(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks)
{
    lad_cpu_copy_picks(tiling, picks, false);
}

typedef struct scatter_job {
    lad_cpu_tiling tiling;
    combiner *combine;
    int64_t group_tiles;        /* no tile clashes with one of another group */
    int64_t owners, first, end; /* the round's tiles */
} scatter_job;

static void combine_all(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *job)
{
    ((const scatter_job *)job)->combine(tiling, picks);
}

static void scatter_groups(const void *opaque, int64_t first, int64_t end)
{
    const scatter_job *job = opaque;
    lad_cpu_walk_tiles(&job->tiling, first * job->group_tiles, end * job->group_tiles, combine_all, job);
}

static int64_t tiles_of_a_group(const lad_cpu_tiling *tiling)
{
    int64_t group = 1, tiles = 1;
    for (int d = tiling->axis; d >= 0; d--) {
        tiles *= d == tiling->axis ? tiling->chunks : tiling->args.shape[d];
        group = tiling->args.clashing >> d & 1 ? tiles : group;
    }
    return group;
}

/* What a thread does for some of the owners, among whom the target's blocks are dealt out by a hash. */
typedef struct share {
    const scatter_job *job;
    uint64_t first_owner, owners;
} share;

static void combine_owned(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *opaque)
{
    const share own = *(const share *)opaque;
    const uint64_t all = (uint64_t)own.job->owners;
    int64_t places[LAD_TILE_PICKS + LAD_PICKS_AHEAD], spots[LAD_TILE_PICKS], count = 0;
    for (int64_t i = 0; i < picks->count; i++) {
        const int64_t place = places[count] = picks->places[i];
        const uint32_t hash =
            (uint32_t)((uintptr_t)(picks->indexed + place) / OWNED_BLOCK_BYTES) * 0x9e3779b9U;
        spots[count] = picks->spots[i];
        count += (hash * all >> 32) - own.first_owner < own.owners;
    }
    memset(places + count, 0, LAD_PICKS_AHEAD * sizeof *places);
    own.job->combine(
        tiling, &(lad_cpu_picks){count, picks->length, picks->indexed, picks->listed, places, spots, NULL});
}

static void scatter_for_owners(const void *opaque, int64_t first, int64_t end)
{
    const scatter_job *job = opaque;
    if (end - first == job->owners)
        lad_cpu_walk_tiles(&job->tiling, job->first, job->end, combine_all, job);
    else
        lad_cpu_walk_tiles(&job->tiling, job->first, job->end, combine_owned,
                           &(share){job, (uint64_t)first, (uint64_t)(end - first)});
}

static void scatter_in_rounds(scatter_job *job, int threads)
{
    const lad_cpu_tiling *tiling = &job->tiling;
    job->owners = tiling->piece * tiling->element_bytes >= LEAST_OWNED_PICK_BYTES ? threads
                  : tiling->reach.length >= LEAST_OWNED_SPAN ? lad_least(threads, MOST_OWNERS_OF_SHORT_PICKS)
                                                             : 1;
    const int64_t round = (int64_t)(MOST_SHARE_EFFORT / tiling->tile_effort) + 1;
    for (job->first = 0; job->first < tiling->tiles; job->first = job->end) {
        job->end = lad_least(job->first + round, tiling->tiles);
        lad_cpu_split(threads, job->owners, (double)(job->end - job->first) * tiling->tile_effort,
                      scatter_for_owners, job);
    }
}

/* A thread's own sums, which stand for the bytes of the target that can be picked. */
typedef struct private_sums {
    const scatter_job *job;
    char *bytes;
} private_sums;

static void combine_privately(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *opaque)
{
    const private_sums *sums = opaque;
    lad_cpu_picks moved = *picks;
    moved.indexed = sums->bytes + (picks->indexed - (char *)tiling->args.indexed.data - tiling->reach.lowest);
    sums->job->combine(tiling, &moved);
}

/* Sums of 64-bit integers come out the same in any order, so a histogram needs no owners. */
static void count_tiles(const void *opaque, int64_t first, int64_t end)
{
    const scatter_job *job = opaque;
    const lad_cpu_tiling *tiling = &job->tiling;
    uint64_t sums[MOST_PRIVATE_BYTES / sizeof(uint64_t)];
    memset(sums, 0, (size_t)tiling->reach.length);
    lad_cpu_walk_tiles(tiling, first, end, combine_privately, &(private_sums){job, (char *)sums});
    uint64_t *target = (uint64_t *)(void *)((char *)tiling->args.indexed.data + tiling->reach.lowest);
    for (size_t i = 0; i < (size_t)tiling->reach.length / sizeof *sums; i++)
        if (sums[i] != 0)
            __atomic_fetch_add(&target[i], sums[i], __ATOMIC_RELAXED);
}

LAD_CPU_RUNNER(lad_cpu_run_scatter)
{
    scatter_job job;
    const lad_cpu_tiling *tiling = &job.tiling;
    lad_cpu_tiling_init(&job.tiling, call);
    /* An owner must know the places first. */
    job.tiling.is_direct &= tiling->args.combine == LAD_FN_ADD && direct_adders[call->dtype] &&
                            tiling->reach.length < LEAST_OWNED_SPAN;
    job.combine = tiling->args.combine == LAD_FN_COPY
                      ? copy_in
                      : (tiling->is_direct ? direct_adders : combiners)[call->dtype];
    job.group_tiles = tiles_of_a_group(tiling);
    const int threads = context->threads;
    const int64_t groups = tiling->tiles / job.group_tiles;
    const double effort = (double)tiling->tiles * tiling->tile_effort;
    const bool counts =
        tiling->args.combine == LAD_FN_ADD && (call->dtype == LAD_I64 || call->dtype == LAD_U64);
    if (job.group_tiles == 1 || (groups >= threads && effort / (double)groups <= MOST_SHARE_EFFORT))
        lad_cpu_split(threads, groups, effort, scatter_groups, &job);
    else if (counts && threads > 1 && tiling->reach.length <= MOST_PRIVATE_BYTES &&
             effort > LEAST_PRIVATE_EFFORT)
        lad_cpu_split(threads, tiling->tiles, effort, count_tiles, &job);
    else
        scatter_in_rounds(&job, threads);
    return LAD_OK;
}
