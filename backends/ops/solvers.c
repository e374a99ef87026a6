/* Square systems. Each op brings its matrix into factors, and solve_system does the rest. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"

#include <inttypes.h>

typedef struct linear_system {
    lad_factored a;
    /* For the receipts, where the job gave the matrix itself: that, if it is to be verified, and its norm. */
    bool has_original;
    lad_stack original, norm;
} linear_system;

static bool wants_receipts(const lad_slice *slice)
{
    return slice->plan->options.verify || slice->plan->options.condition;
}

/* |alpha b - a x| / (n |a| |x| epsilon), for factors that are written out. */
static lad_stack residual(lad_exec *x, const lad_slice *slice, const lad_factored *a, lad_stack norm,
                          lad_stack b, lad_stack solution)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack difference = lad_stack_clone(x, solution);
    lad_factored_multiply(x, a, difference);
    if (lad_option_given(options, LAD_OPT_ALPHA)) {
        lad_stack alpha = lad_zero(b.dtype);
        lad_number_store(options->alpha, b.dtype, alpha.constant, NULL);
        b = LAD_APPLY(x, MULTIPLY, b, alpha);
    }
    LAD_ASSIGN(x, difference, SUBTRACT, difference, b);
    const lad_stack error = lad_relative(x, lad_one_norm(x, difference), norm);
    return lad_in_roundings(x, lad_relative(x, error, lad_one_norm(x, solution)), b.rows, b.dtype);
}

/* `b` and `solution` are transposed for a system on the right; `system` is as the job has it. */
static void write_receipts(lad_exec *x, const lad_slice *slice, const linear_system *system, lad_stack b,
                           lad_stack solution)
{
    const lad_options *options = &slice->plan->options;
    lad_factored whole = system->has_original ? lad_factored_single((lad_triangle){.of = system->original})
                                              : lad_factored_written_out(x, system->a);
    lad_stack norm = system->has_original ? system->norm : lad_factored_norm(x, &whole);
    if (options->condition)
        lad_report_put(x, slice, LAD_REPORT_RCOND, lad_reciprocal_condition(x, &system->a, norm));
    if (!options->verify)
        return;
    if (options->side == LAD_SIDE_RIGHT) {
        whole = lad_factored_transposed(whole);
        norm = lad_factored_norm(x, &whole);
    }
    lad_report_put(x, slice, LAD_REPORT_RESIDUAL, residual(x, slice, &whole, norm, b, solution));
}

/* Writes the output and the receipts, once the slice's info is final. */
static void solve_system(lad_exec *x, const lad_slice *slice, const linear_system *system, lad_stack b)
{
    const lad_options *options = &slice->plan->options;
    lad_factored a = system->a;
    lad_stack out = lad_output(slice, 0);
    if (options->side == LAD_SIDE_RIGHT) {
        /* x a = b is a^T x^T = b^T, and a vector is a column already. */
        a = lad_factored_transposed(a);
        if (slice->plan->outputs[0].core_rank == 2) {
            b = lad_transposed(b);
            out = lad_transposed(out);
        }
    }
    const lad_stack solution = a.pivoting == LAD_PIVOTS_NONE ? out : lad_workplace(x, out);
    lad_stack_copy(x, solution, b);
    lad_factored_solve(x, &a, (double[]){options->alpha.re, options->alpha.im}, solution);
    lad_poison(x, solution, lad_info(slice));
    if (wants_receipts(slice))
        write_receipts(x, slice, system, b, solution);
    lad_stack_copy(x, out, solution);
}

/* A cleared info for the first input's own matrices, which ends in the slice's by publish_info. */
static lad_stack info_for(lad_exec *x, const lad_slice *slice, lad_stack own)
{
    return own.count == slice->count ? lad_cleared_info(x, slice) : lad_info_new(x, own.count);
}

static void publish_info(lad_exec *x, const lad_slice *slice, lad_stack info)
{
    if (info.count != slice->count)
        lad_stack_copy(x, lad_info(slice), lad_spread(x, slice, 0, info));
}

/* Takes the first input as factors, whose zero pivots become the slice's info. */
static lad_stack take_factors(lad_exec *x, const lad_slice *slice)
{
    const lad_stack own = lad_own_input(x, slice, 0), info = info_for(x, slice, own);
    if (!slice->plan->options.unit_diagonal)
        lad_screen_diagonal(x, own, info);
    publish_info(x, slice, info);
    return lad_spread(x, slice, 0, own);
}

static void solve_factored(lad_exec *x, const lad_slice *slice, lad_factored a)
{
    const int trans = slice->plan->options.trans;
    linear_system system = {.a = trans == LAD_CHOSE_N ? a : lad_factored_transposed(a)};
    if (trans == LAD_CHOSE_C)
        system.a = lad_factored_conjugated(system.a);
    solve_system(x, slice, &system, lad_input(x, slice, slice->plan->input_count - 1));
}

static void run_triangular_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, LAD_SYSTEM_TRIANGLE))
        return;
    const lad_options *options = &slice->plan->options;
    solve_factored(
        x, slice,
        lad_factored_single((lad_triangle){take_factors(x, slice), options->upper, options->unit_diagonal}));
}
LAD_COMPOSE(triangular_solve, .run = run_triangular_solve);

static void run_cholesky_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, LAD_SYSTEM_FACTOR))
        return;
    solve_factored(x, slice, lad_factored_cholesky(take_factors(x, slice), slice->plan->options.upper));
}
LAD_COMPOSE(cholesky_solve, .run = run_cholesky_solve);

static void run_lu_solve(lad_exec *x, const lad_slice *slice)
{
    const lad_stack pivots = lad_own_input(x, slice, 1);
    const lad_sparse_args args = {.count = pivots.count * pivots.rows,
                                  .indices = pivots.data,
                                  .index_dtype = LAD_I32,
                                  .entry_stride = 1,
                                  .axis_stride = 1,
                                  .base = 1,
                                  .rank = 1,
                                  .shape = {pivots.rows},
                                  .stride = {1},
                                  .found = slice->findings};
    if (args.count > 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_CHECK_INDICES, .dtype = LAD_I32, .sparse = &args});
    const lad_stack lu = take_factors(x, slice);
    solve_factored(x, slice, lad_factored_lu(lu, lad_spread(x, slice, 1, pivots)));
}

static void judge_lu_solve(lad_exec *x, const lad_slice *slice, const int64_t *h_findings)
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
    lad_exec_fail(x, LAD_INVALID_ARGUMENT,
                  "lu_solve: pivots[%" PRId64 "] = %d at batch index %" PRId64
                  " is out of range: pivots count from 1 to %" PRId64,
                  position, h_pivot, matrix, n);
}
LAD_COMPOSE(lu_solve, .run = run_lu_solve, .judge = judge_lu_solve);

static lad_factored factor_general(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack lu = lad_place_to_factor(x, slice, a),
                    pivots = lad_stack_new(x, LAD_I32, a.count, a.rows, 1);
    lad_load(x, lu, a, info);
    lad_getrf(x, lu, pivots, true, info);
    const lad_stack spread = lad_spread(x, slice, 0, lu);
    return lad_factored_lu(spread, lad_spread(x, slice, 0, pivots));
}

static lad_factored factor_positive(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack factor = lad_is_column_major(a)
                                 ? lad_place_to_factor(x, slice, a)
                                 : lad_transposed(lad_place_to_factor(x, slice, lad_transposed(a)));
    lad_load_hermitian(x, factor, a, false, info);
    lad_potrf(x, factor, false, info);
    return lad_factored_cholesky(lad_spread(x, slice, 0, factor), false);
}

/* Factors each matrix of the first input once, however many systems share it. */
static linear_system factor_input(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const bool positive = options->assume == LAD_ASSUME_POSITIVE;
    const lad_stack a = lad_own_input(x, slice, 0), info = info_for(x, slice, a);
    linear_system system = {.has_original = true};
    if (wants_receipts(slice)) {
        const lad_stack whole = positive ? lad_hermitian(x, a, false) : a;
        system.norm = lad_spread(x, slice, 0, lad_one_norm(x, whole));
        if (options->verify)
            system.original = lad_spread(x, slice, 0, whole);
    }
    system.a = positive ? factor_positive(x, slice, a, info) : factor_general(x, slice, a, info);
    publish_info(x, slice, info);
    return system;
}

static lad_system assumed_system(const lad_slice *slice)
{
    return slice->plan->options.assume == LAD_ASSUME_POSITIVE ? LAD_SYSTEM_POSITIVE : LAD_SYSTEM_GENERAL;
}

static void run_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, assumed_system(slice)))
        return;
    const linear_system system = factor_input(x, slice);
    solve_system(x, slice, &system, lad_input(x, slice, 1));
}
LAD_COMPOSE(solve, .run = run_solve);

static void run_inv(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, assumed_system(slice)))
        return;
    const linear_system system = factor_input(x, slice);
    /* The identity starts where the solution is made, unless the receipt reads it afterwards. */
    lad_stack identity = lad_output(slice, 0);
    if (slice->plan->options.verify)
        identity = lad_stack_new(x, identity.dtype, slice->count > 0, identity.rows, identity.cols);
    else if (system.a.pivoting != LAD_PIVOTS_NONE)
        identity = lad_workplace(x, identity);
    lad_set_identity(x, identity);
    solve_system(x, slice, &system, identity);
}
LAD_COMPOSE(inv, .run = run_inv);
