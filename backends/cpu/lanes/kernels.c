/* One instance of the kernels: LANE_KERNELS is its name, LANE_BYTES its width and LANE_BITS its precision. */
#include "backends/cpu/lanes/product.h"
#include "backends/cpu/lanes/tiny.h"

static void cholesky(const lad_fused_args *args, int64_t first, int64_t end)
{
    (args->m <= TINY_CHOLESKY ? tiny_choleskys[args->m] : cholesky_groups)(args, first, end);
}

static void solve(const lad_fused_args *args, int64_t first, int64_t end)
{
    const bool is_tiny = args->system == LAD_SYSTEM_TRIANGLE && args->m <= TINY_TRIANGLE && args->n == 1 &&
                         args->b.data && args->alpha == 1 && !args->unit_diagonal;
    (is_tiny ? tiny_triangles[args->m] : solve_groups)(args, first, end);
}

static void matmul(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->m >= LANES && (!args->a.by_rows || args->n >= LAD_LANES_FEW_COLUMNS))
        multiply_each(args, first, end);
    else
        multiply_groups(args, first, end);
}

const lad_lanes_kernels LANE_KERNELS = {LANES, cholesky, solve, matmul};
