/* CHECK_INDICES. */
#include "backends/cpu/picks.h"
#include "backends/sparse_entries.h"

static void check_entries(const void *opaque, int64_t first, int64_t end)
{
    const lad_sparse_args *args = opaque;
    for (int64_t entry = first; entry < end; entry++) {
        if (!lad_entry_is_inside(args, entry))
            lad_cpu_lower(&args->found[LAD_INDEX_OUT_OF_BOUNDS], entry);
        const int order = entry > 0 ? lad_entry_order(args, entry) : 1;
        if (order <= 0)
            lad_cpu_lower(&args->found[order < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED], entry);
    }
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
