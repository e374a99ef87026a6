/* GATHER. */
#include "backends/cpu/picks.h"

LAD_CPU_INLINE void copy_directly(const lad_cpu_tiling *tiling, lad_cpu_picks picks, size_t bytes)
{
    const int64_t extent = tiling->args.index[0].extent, step = tiling->args.index[0].step * (int64_t)bytes;
    const int64_t listed_step = tiling->listed_step;
    for (int64_t i = 0; i < picks.count; i++)
        memcpy(picks.listed + i * listed_step,
               picks.indexed + lad_cpu_direct_index(tiling, picks.indices + i, extent) * step, bytes);
}

static void copy_out(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *job)
{
    (void)job;
    if (!tiling->is_direct)
        lad_cpu_copy_picks(tiling, picks, true);
    else if (tiling->element_bytes == 4)
        copy_directly(tiling, *picks, 4);
    else
        copy_directly(tiling, *picks, 8);
}

static void gather_tiles(const void *tiling, int64_t first, int64_t end)
{
    lad_cpu_walk_tiles(tiling, first, end, copy_out, NULL);
}

static void check_tiles(const void *tiling, int64_t first, int64_t end)
{
    lad_cpu_walk_tiles(tiling, first, end, NULL, NULL);
}

LAD_CPU_RUNNER(lad_cpu_run_gather)
{
    lad_cpu_tiling tiling;
    lad_cpu_tiling_init(&tiling, call);
    tiling.is_direct &= call->gather->listed.data && (tiling.element_bytes == 4 || tiling.element_bytes == 8);
    lad_cpu_split(context->threads, tiling.tiles, (double)tiling.tiles * tiling.tile_effort,
                  call->gather->listed.data ? gather_tiles : check_tiles, &tiling);
    return LAD_OK;
}
