/* CHECK_INDICES. */
#include "backends/cpu/picks.h"
#include "backends/sparse_entries.h"

#define BLOCK 256

static void check_each(const lad_sparse_args *args, int64_t first, int64_t end)
{
    for (int64_t entry = first; entry < end; entry++) {
        if (!lad_entry_is_inside(args, entry))
            lad_cpu_lower(&args->found[LAD_INDEX_OUT_OF_BOUNDS], entry);
        const int order = entry > 0 ? lad_entry_order(args, entry) : 1;
        if (order <= 0)
            lad_cpu_lower(&args->found[order < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED], entry);
    }
}

/* A bit for each kind of fault among BLOCK coordinates, which have another before them. */
static unsigned faults_in_block(const int32_t *at, int32_t least, int32_t most)
{
    unsigned faults = 0;
    for (int i = 0; i < BLOCK; i++)
        faults |= (unsigned)((at[i] < least) | (at[i] > most)) << LAD_INDEX_OUT_OF_BOUNDS |
                  (unsigned)(at[i] < at[i - 1]) << LAD_INDEX_OUT_OF_ORDER |
                  (unsigned)(at[i] == at[i - 1]) << LAD_INDEX_REPEATED;
    return faults;
}

/* In a plain list of i32, as pivots are, only a block with a new kind of fault is searched. */
static void check_entries(const void *opaque, int64_t first, int64_t end)
{
    const lad_sparse_args *args = opaque;
    if (args->index_dtype == LAD_I32 && args->rank == 1 && args->entry_stride == 1 && first < end) {
        const int32_t most = (int32_t)lad_least(args->shape[0] - 1 + args->base, INT32_MAX);
        check_each(args, first, first + 1);
        first++;
        for (unsigned known = 0; first + BLOCK <= end; first += BLOCK) {
            const unsigned faults =
                faults_in_block((const int32_t *)args->indices + first, (int32_t)args->base, most);
            if (faults & ~known)
                check_each(args, first, first + BLOCK);
            known |= faults;
        }
    }
    check_each(args, first, end);
}

LAD_CPU_RUNNER(lad_cpu_run_check_indices)
{
    lad_sparse_args args = *call->sparse;
    args.index_dtype = call->dtype;
    for (int fault = 0; fault < LAD_INDEX_FAULT_COUNT; fault++)
        args.found[fault] = INT64_MAX;
    lad_cpu_split(context->threads, args.count, 4 * (double)args.count * args.rank, check_entries, &args);
    return LAD_OK;
}
