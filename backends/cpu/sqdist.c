/* SQDIST. A panel of a's points is laid out coordinate by coordinate, so that the distances from one point
 * of b to neighbouring points of a are summed side by side, each in the order of its coordinates. */
#include "backends/cpu/cpu.h"

#include <math.h>
#include <string.h>

#define PANEL_BYTES 32768
#define PANEL_COORDINATES INT64_C(32)
#define SIDE_BY_SIDE_BYTES 128
#define TILE_COLUMNS INT64_C(128)

/* An item is a tile of c. */
typedef struct sqdist_job {
    const lad_matrix_args *args;
    int64_t tile_rows, row_tiles, column_tiles;
} sqdist_job;

#define TEMPLATE "backends/cpu/sqdist.inc"
#include "backends/cpu/each_dtype.inc"

LAD_CPU_RUNNER(lad_cpu_run_sqdist)
{
    const lad_matrix_args *args = call->matrix;
    const int64_t groups = PANEL_BYTES / SIDE_BY_SIDE_BYTES / lad_least(args->k, PANEL_COORDINATES);
    const int64_t rows = groups * (int64_t)(SIDE_BY_SIDE_BYTES / lad_dtype_bytes(call->dtype));
    const sqdist_job job = {args, rows, lad_cpu_pieces(args->m, rows), lad_cpu_pieces(args->n, TILE_COLUMNS)};
    lad_cpu_split(context->threads, args->count * job.row_tiles * job.column_tiles,
                  (double)args->count * (double)args->m * (double)args->n * (double)args->k,
                  call->dtype == LAD_F32 ? run_tiles_s : run_tiles_d, &job);
    return LAD_OK;
}
