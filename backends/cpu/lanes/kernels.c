/* One instance of the kernels: LANE_KERNELS is its name, LANE_BYTES its width and LANE_BITS its precision. */
#include "backends/cpu/lanes/product.h"
#include "backends/cpu/lanes/systems.h"

static void cholesky(const lad_fused_args *args, int64_t first, int64_t end)
{
    cholesky_groups(args, first, end);
}

static void solve(const lad_fused_args *args, int64_t first, int64_t end)
{
    solve_groups(args, first, end);
}

static void matmul(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->m >= LANES && (!args->a.by_rows || args->n >= LAD_LANES_FEW_COLUMNS))
        multiply_each(args, first, end);
    else
        multiply_groups(args, first, end);
}

const lad_lanes_kernels LANE_KERNELS = {LANES, cholesky, solve, matmul};
