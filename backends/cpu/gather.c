/* GATHER. */
#include "backends/cpu/picks.h"

static void copy_out(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *job)
{
    (void)job;
    lad_cpu_copy_picks(tiling, picks, true);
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
    lad_cpu_split(context->threads, tiling.tiles, (double)tiling.tiles * tiling.tile_effort,
                  call->gather->listed.data ? gather_tiles : check_tiles, &tiling);
    return LAD_OK;
}
