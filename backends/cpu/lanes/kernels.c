/* One instance of the kernels: LANE_KERNELS is its name, LANE_BYTES its width and LANE_BITS its precision. */
#include "backends/cpu/lanes/product.h"
#include "backends/cpu/lanes/tiny.h"

static void cholesky(const lad_fused_args *args, int64_t first, int64_t end)
{
    (args->m <= TINY_CHOLESKY ? tiny_choleskys[args->m] : cholesky_groups)(args, first, end);
}

static void solve(const lad_fused_args *args, int64_t first, int64_t end)
{
    const bool plain_triangle =
        args->system == LAD_SYSTEM_TRIANGLE && args->b.data && args->alpha == 1 && !args->unit_diagonal;
    if (plain_triangle && args->m <= TINY_TRIANGLE && args->n == 1)
        tiny_triangles[args->m](args, first, end);
    else if (plain_triangle && args->m == 1)
        divide_each(args, first, end);
    else
        solve_groups(args, first, end);
}

static void matmul(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->a.stride == 1 && args->b.stride == 1 && args->alpha == 1 && !args->c.data)
        multiply_numbers(args, first, end);
    else if (args->m >= LANES && (!args->a.by_rows || args->n >= LAD_LANES_FEW_COLUMNS))
        multiply_each(args, first, end);
    else
        multiply_groups(args, first, end);
}

const lad_lanes_kernels LANE_KERNELS = {LANES, cholesky, solve, matmul};
