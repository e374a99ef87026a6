/* Square systems whose matrix is given as a triangle, or as its factors; and the unpacking of those. */
#include "backends/ops/algebra/screen.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"
#include "backends/ops/system.h"

#include <inttypes.h>

/* Takes the first input as factors, whose zero pivots become the slice's info. */
static lad_stack take_factors(lad_exec *x, const lad_slice *slice, bool is_triangle)
{
    const lad_stack own = lad_own_input(x, slice, 0), info = lad_own_info(x, slice, own);
    if (is_triangle && slice->plan->options.strict)
        lad_require_triangle(x, own, slice->plan->options.upper, info);
    if (!slice->plan->options.unit_diagonal)
        lad_screen_diagonal(x, own, info);
    lad_publish_info(x, slice, info);
    return lad_spread(x, slice, 0, own);
}

static void solve_factored(lad_exec *x, const lad_slice *slice, lad_factored a)
{
    const int trans = slice->plan->options.trans;
    lad_linear_system system = {.a = a};
    if (trans != LAD_CHOSE_N)
        lad_factored_transpose(&system.a);
    if (trans == LAD_CHOSE_C)
        lad_factored_conjugate(&system.a);
    lad_solve_system(x, slice, &system, lad_input(x, slice, slice->plan->input_count - 1));
}

static void run_triangular_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, LAD_SYSTEM_TRIANGLE))
        return;
    const lad_options *options = &slice->plan->options;
    solve_factored(x, slice,
                   lad_factored_triangle(
                       (lad_triangle){take_factors(x, slice, true), options->upper, options->unit_diagonal}));
}
LAD_COMPOSE(triangular_solve, .run = run_triangular_solve, .retry = run_triangular_solve);

static void run_cholesky_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, LAD_SYSTEM_FACTOR))
        return;
    solve_factored(x, slice, lad_factored_cholesky(take_factors(x, slice, true), slice->plan->options.upper));
}
LAD_COMPOSE(cholesky_solve, .run = run_cholesky_solve, .retry = run_cholesky_solve);

static void solve_by_lu(lad_exec *x, const lad_slice *slice)
{
    const lad_stack lu = take_factors(x, slice, false);
    lad_stack pivots = lad_input(x, slice, 1);
    if (slice->plan->options.zero_based)
        pivots = LAD_APPLY(x, ADD, pivots, lad_scalar(LAD_I32, 1));
    solve_factored(x, slice, lad_factored_lu(lu, pivots));
}

static int64_t rows_of_factors(const lad_slice *slice)
{
    const lad_tensor *lu = &slice->inputs[0].tensor;
    return lu->shape[lu->rank - 2];
}

static void check_pivots(lad_exec *x, const lad_slice *slice)
{
    const lad_stack pivots = lad_own_input(x, slice, 1);
    const lad_sparse_args args = {.count = pivots.count * pivots.rows,
                                  .indices = pivots.data,
                                  .index_dtype = LAD_I32,
                                  .entry_stride = 1,
                                  .axis_stride = 1,
                                  .base = !slice->plan->options.zero_based,
                                  .rank = 1,
                                  .shape = {rows_of_factors(slice)},
                                  .found = slice->findings};
    if (args.count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_CHECK_INDICES, .dtype = LAD_I32, .sparse = &args});
}

static void judge_pivots(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
{
    const lad_view pivots = lad_input_view(slice, 1);
    const int last = pivots.rank - 1;
    const int64_t n = pivots.shape[last];
    if (slice->count == 0 || n == 0 || h_findings[LAD_INDEX_OUT_OF_BOUNDS] == INT64_MAX)
        return;

    /* The finding counts in C order. Find its place in memory, and the first matrix that uses it. */
    const int64_t position = h_findings[LAD_INDEX_OUT_OF_BOUNDS] % n;
    int64_t rest = h_findings[LAD_INDEX_OUT_OF_BOUNDS] / n, offset = position * pivots.at.stride[last];
    int64_t matrix = slice->first, batch_step = 1;
    for (int axis = last - 1; axis >= 0; axis--) {
        const int64_t index = rest % pivots.shape[axis];
        rest /= pivots.shape[axis];
        offset += index * pivots.at.stride[axis];
        matrix += index * batch_step;
        batch_step *= slice->batch_shape[slice->plan->batch_rank - last + axis];
    }
    int32_t h_pivot = 0;
    lad_exec_fetch(x, &h_pivot, (const int32_t *)pivots.at.data + offset, sizeof h_pivot);
    const int base = !slice->plan->options.zero_based;
    lad_exec_fail(x, LAD_INVALID_ARGUMENT,
                  "%s: pivots[%" PRId64 "] = %d at batch index %" PRId64
                  " is out of range: pivots count from %d to %" PRId64,
                  slice->plan->op->name, position, h_pivot, matrix, base, rows_of_factors(slice) - 1 + base);
    if (x->status == LAD_INVALID_ARGUMENT)
        lad_error_set_detail(x->err, LAD_DETAIL_BATCH_INDEX, matrix);
}

static void run_lu_solve(lad_exec *x, const lad_slice *slice)
{
    check_pivots(x, slice);
    if (!lad_fused_solve(x, slice, LAD_SYSTEM_LU))
        solve_by_lu(x, slice);
}
LAD_COMPOSE(lu_solve, .run = run_lu_solve, .retry = solve_by_lu, .judge = judge_pivots);

static void run_lu_unpack(lad_exec *x, const lad_slice *slice)
{
    check_pivots(x, slice);
    const lad_stack rows = lad_output(slice, 0), l = lad_output(slice, 1), u = lad_output(slice, 2);
    if (lad_is_empty(rows))
        return;
    const lad_stack lu = lad_input(x, slice, 0);
    lad_copy_triangle(x, l, (lad_triangle){lad_block(lu, 0, 0, l.rows, l.cols), .unit_diagonal = true});
    lad_copy_triangle(x, u, (lad_triangle){lad_block(lu, 0, 0, u.rows, u.cols), .upper = true});

    /* Rows are swapped only in floating dtypes. */
    const lad_stack in_order = lad_stack_new(x, LAD_F64, 1, rows.rows, 1);
    const lad_stack swapped = lad_stack_new(x, LAD_F64, rows.count, rows.rows, 1);
    const lad_sequence_args args = {.out = in_order.data, .count = rows.rows, .step = {1}, .scale = 1};
    lad_exec_call(x, (lad_call){.primitive = LAD_SEQUENCE, .dtype = LAD_F64, .sequence = &args});
    lad_stack_copy(x, swapped, in_order);
    lad_swap_rows(x, lad_input(x, slice, 1), true, swapped);
    lad_stack_convert(x, rows, swapped);
}
LAD_COMPOSE(lu_unpack, .run = run_lu_unpack, .judge = judge_pivots);
