/* solve and inv. A general matrix gets up to three tries, each checked:
 *
 *     1. LU with partial pivoting
 *     2. the same in double precision, scaled into range and refined, for overflow and for rows of unlike
 * sizes
 *     3. Householder QR in the place of that LU, for growth */
#include "backends/ops/algebra/growth.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"
#include "backends/ops/system.h"

#define REFINEMENTS 2

/* Factors `lu` in place, once it is screened into info. */
static lad_factored factor_by_lu(lad_exec *x, const lad_slice *slice, lad_stack lu,
                                 const lad_stack *row_norms, lad_stack info)
{
    const lad_stack pivots = lad_stack_new(x, LAD_I32, lu.count, lu.rows, 1);
    lad_info_merge(x, info, lad_getrf(x, lu, pivots, info, LAD_INFO_RETRY));
    lad_info_mark(x, info, lad_may_have_grown(x, lu, pivots, row_norms), LAD_INFO_RETRY);
    const lad_stack spread = lad_spread(x, slice, 0, lu);
    return lad_factored_lu(spread, lad_spread(x, slice, 0, pivots));
}

static lad_factored factor_by_qr(lad_exec *x, const lad_slice *slice, lad_stack r, lad_stack info)
{
    const lad_stack q = lad_stack_like(x, r);
    lad_orgqr(x, q, r, lad_geqrf(x, r, info));
    lad_screen_diagonal(x, r, info);
    const lad_stack spread = lad_spread(x, slice, 0, q);
    return lad_factored_qr(spread, lad_spread(x, slice, 0, r));
}

static lad_factored factor_general(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack row_norms = lad_row_norms(x, a), lu = lad_place_to_factor(x, slice, a);
    lad_load(x, lu, a, info);
    return factor_by_lu(x, slice, lu, &row_norms, info);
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

/* A system without its factors yet. */
static lad_linear_system system_of(lad_exec *x, const lad_slice *slice, lad_stack a)
{
    const lad_options *options = &slice->plan->options;
    lad_linear_system system = {.has_original = true};
    if (options->verify || options->condition || options->strict) {
        const lad_stack whole = options->assume == LAD_ASSUME_POSITIVE ? lad_hermitian(x, a, false) : a;
        system.norm = lad_spread(x, slice, 0, lad_one_norm(x, whole));
        if (options->verify || options->strict)
            system.original = lad_spread(x, slice, 0, whole);
    }
    return system;
}

/* Factors each matrix of the first input once, however many systems share it. */
static lad_linear_system factor_input(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const bool positive = options->assume == LAD_ASSUME_POSITIVE;
    const lad_stack own = lad_own_input(x, slice, 0), info = lad_own_info(x, slice, own);
    const lad_stack a = positive && options->strict ? lad_require_hermitian(x, own, false, info) : own;
    lad_linear_system system = system_of(x, slice, a);
    system.a = positive ? factor_positive(x, slice, a, info) : factor_general(x, slice, a, info);
    lad_publish_info(x, slice, info);
    return system;
}

/* y = a^-1 b, with each equation's residual small beside its own terms (Skeel, 1980). */
static void solve_and_refine(lad_exec *x, const lad_factored *factors, lad_stack a, lad_stack b, lad_stack y)
{
    const size_t mark = x->used;
    const lad_stack step = lad_stack_like(x, y);
    lad_stack_copy(x, y, b);
    lad_factored_solve(x, factors, NULL, y);
    for (int i = 0; i < REFINEMENTS; i++) {
        lad_stack_copy(x, step, b);
        lad_subtract_product(x, step, a, y);
        lad_factored_solve(x, factors, NULL, step);
        LAD_ASSIGN(x, step, ADD, step, y);
        LAD_ASSIGN(x, y, WHERE, LAD_APPLY(x, ISFINITE, step), step, y);
    }
    x->used = mark;
}

static void retry_system(lad_exec *x, const lad_slice *slice, lad_stack b)
{
    const lad_stack own = lad_own_input(x, slice, 0), own_info = lad_own_info(x, slice, own);
    const lad_stack scaled = lad_in_double(x, own), own_scales = lad_scale_columns_into_range(x, scaled);
    const lad_stack factors = lad_stack_clone(x, scaled);
    lad_linear_system system = system_of(x, slice, own);
    system.a = slice->last_try ? factor_by_qr(x, slice, factors, own_info)
                               : factor_by_lu(x, slice, factors, NULL, own_info);
    lad_publish_info(x, slice, own_info);

    const lad_stack a = lad_spread(x, slice, 0, scaled), info = lad_info(slice);
    if (slice->plan->options.strict) {
        const lad_factored entries = lad_factored_whole(a);
        lad_info_mark(x, info, lad_is_nearly_singular(x, &system.a, &entries, lad_epsilon(own.dtype)),
                      LAD_INFO_NEARLY_SINGULAR);
    }
    const lad_stack sides = lad_in_double(x, b), side_scales = lad_scale_columns_into_range(x, sides);
    const lad_stack y = lad_stack_new(x, a.dtype, slice->count, b.rows, b.cols), out = lad_output(slice, 0);
    solve_and_refine(x, &system.a, a, sides, y);
    lad_info_mark(x, info, lad_overflowed(x, y, sides),
                  slice->last_try ? LAD_INFO_NOT_FINITE : LAD_INFO_RETRY);

    const lad_stack scales = lad_transposed(lad_spread(x, slice, 0, own_scales));
    lad_multiply_by(x, y, LAD_APPLY(x, DIVIDE, scales, side_scales));
    lad_stack_convert(x, out, y);
    lad_poison(x, out, info);
    lad_factored_divide_columns(&system.a, scales);
    lad_write_receipts(x, slice, &system, b, out);
}

static lad_system assumed_system(const lad_slice *slice)
{
    return slice->plan->options.assume == LAD_ASSUME_POSITIVE ? LAD_SYSTEM_POSITIVE : LAD_SYSTEM_GENERAL;
}

static void run_solve(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, assumed_system(slice)))
        return;
    const lad_linear_system system = factor_input(x, slice);
    lad_solve_system(x, slice, &system, lad_input(x, slice, 1));
}

static void retry_solve(lad_exec *x, const lad_slice *slice)
{
    retry_system(x, slice, lad_input(x, slice, 1));
}
LAD_COMPOSE(solve, .run = run_solve, .retry = retry_solve);

static lad_stack new_identity(lad_exec *x, lad_stack like)
{
    const lad_stack identity = lad_stack_new(x, like.dtype, like.count > 0, like.rows, like.cols);
    lad_set_identity(x, identity);
    return identity;
}

static void run_inv(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_solve(x, slice, assumed_system(slice)))
        return;
    const lad_linear_system system = factor_input(x, slice);
    /* The identity starts where the solution is made, unless the receipt reads it afterwards. */
    lad_stack identity = lad_output(slice, 0);
    if (slice->plan->options.verify) {
        identity = new_identity(x, identity);
    } else {
        identity = lad_factored_has_swaps(&system.a) ? lad_workplace(x, identity) : identity;
        lad_set_identity(x, identity);
    }
    lad_solve_system(x, slice, &system, identity);
}

static void retry_inv(lad_exec *x, const lad_slice *slice)
{
    retry_system(x, slice, new_identity(x, lad_output(slice, 0)));
}
LAD_COMPOSE(inv, .run = run_inv, .retry = retry_inv);
