/* One instance of the kernels: SMALL_KERNELS is its name and LANE_BYTES its width. LANE_BITS and LANE_COMPLEX
 * make its dtype. */
#include "backends/cpu/small/exponential.h"
#include "backends/cpu/small/lu.h"
#include "backends/cpu/small/systems.h"

#if LANE_COMPLEX && LANE_BITS == 64
#include "backends/cpu/small/root.h"
#define SQUARE_ROOTS square_roots
#else
#define SQUARE_ROOTS NULL
#endif

#if LANE_COMPLEX

#include "backends/cpu/small/complex_product.h"

const lad_small_kernels SMALL_KERNELS = {LANES,       SQUARE_ROOTS, cholesky_groups, lu_groups,
                                         determinant, solve_groups, matmul,          expm_groups};

#else

#include "backends/cpu/small/many_columns.h"
#include "backends/cpu/small/one_column.h"
#include "backends/cpu/small/product.h"
#include "backends/cpu/small/tiny.h"

static void cholesky(const lad_fused_args *args, int64_t first, int64_t end)
{
    (args->m <= TINY_CHOLESKY ? tiny_choleskys[args->m] : cholesky_groups)(args, first, end);
}

/* Where the choice depends on the level, both kernels give the same bits. */
static lad_small_kernel *solver_for(const lad_fused_args *args)
{
    const bool is_triangle = args->system == LAD_SYSTEM_TRIANGLE;
    if (!args->b.data || args->alpha != 1 || args->unit_diagonal ||
        !(is_triangle || args->system == LAD_SYSTEM_FACTOR))
        return solve_groups;
    if (is_triangle && args->m <= TINY_TRIANGLE && args->n == 1)
        return tiny_triangles[args->m];
    if (args->m == 1 && args->n > 1)
        return divide_each;
    if (IS_RARE)
        return solve_groups;
    /* It holds a register for each lane's address. */
    if (is_triangle && args->n == 1 && LANES <= 8)
        return solve_one_column;
    /* At lower orders and in single precision it gains too little. */
    if (is_triangle && args->m == 4 && LANE_BITS == 64 && args->n % PIECE == 0 &&
        args->b.by_rows == args->out.by_rows)
        return triangle_of_order_4_wide;
    return fills_strips(args) ? solve_many_columns : solve_groups;
}

static void solve(const lad_fused_args *args, int64_t first, int64_t end)
{
    solver_for(args)(args, first, end);
}

static void matmul(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->a.stride == 1 && args->b.stride == 1 && args->alpha == 1 && !args->c.data)
        multiply_numbers(args, first, end);
    else if (!IS_RARE && is_tiny_product(args))
        tiny_products[args->m](args, first, end);
    else
        multiply(args, first, end);
}

const lad_small_kernels SMALL_KERNELS = {LANES,       SQUARE_ROOTS, cholesky, lu_groups,
                                         determinant, solve,        matmul,   expm_groups};

#endif
