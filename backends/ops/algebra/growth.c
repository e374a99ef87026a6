#include "backends/ops/algebra/growth.h"

#include "backends/growth_limits.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"

/* Makes each row's norm a share of the largest, in the order of U's rows. It is 0 if the row is so small that
 * its multipliers underflow, and 1 for a row of zeros. */
static lad_stack row_units(lad_exec *x, lad_stack norms, lad_stack pivots, lad_dtype dtype)
{
    const size_t mark = x->used;
    const lad_stack one = lad_scalar(norms.dtype, 1), has_entries = lad_above(x, norms, 0);
    LAD_ASSIGN(x, norms, DIVIDE, lad_reduce_columns(x, LAD_REDUCE_MAX, norms), norms);
    LAD_ASSIGN(x, norms, DIVIDE, one, norms);
    LAD_ASSIGN(x, norms, WHERE, has_entries, norms, one);
    x->used = mark;
    const lad_stack units = lad_stack_cast(x, norms, dtype);
    lad_swap_rows(x, pivots, false, units);
    return units;
}

/* U = L^-1 P^T a, so L^-1 does to a random column what it may have done to those of a. The second such column
 * is in the units of a's rows. They go one at a time, since for more the libraries would first copy L. */
lad_stack lad_may_have_grown(lad_exec *x, lad_stack lu, lad_stack pivots, const lad_stack *row_norms)
{
    const int64_t n = lad_shorter_side(lu);
    const lad_triangle l = {lad_block(lu, 0, 0, n, n), .unit_diagonal = true};
    const lad_stack y = lad_stack_new(x, lu.dtype, lu.count, n, row_norms ? 2 : 1),
                    first = lad_block(y, 0, 0, n, 1);
    const size_t mark = x->used;
    lad_stack_copy(x, first, lad_stack_probe(x, lu.dtype, n, 1));
    x->used = mark;
    if (row_norms) {
        const lad_stack units = row_units(x, *row_norms, pivots, lu.dtype), second = lad_block(y, 0, 1, n, 1);
        const double limit = lad_row_growth_limit(n, lad_epsilon(lu.dtype));
        LAD_ASSIGN(x, second, MULTIPLY, first, lad_scalar(lu.dtype, 1 / limit));
        lad_multiply_by(x, second, units);
        lad_trsm(x, l, NULL, second);
        lad_divide_by(x, second, units);
    }
    lad_trsm(x, l, (double[2]){1 / lad_column_growth_limit(n)}, first);
    return lad_not_below(x, lad_reduce_matrices(x, LAD_REDUCE_NORM, y), 1);
}

void lad_checked_lu(lad_exec *x, lad_stack lu, lad_stack pivots, const lad_stack *row_norms, lad_stack info)
{
    const lad_stack outcome = lad_getrf(x, lu, pivots, info, LAD_INFO_RETRY);
    lad_info_mark(x, info, lad_may_have_grown(x, lu, pivots, row_norms), LAD_INFO_RETRY);
    lad_info_merge(x, info, outcome);
}

lad_stack lad_has_grown(lad_exec *x, lad_stack a, lad_stack lu, double limit)
{
    const lad_stack growth = lad_stack_new(x, LAD_F64, a.count, 1, 1);
    const size_t mark = x->used;
    const lad_stack u = lad_triangle_clone(x, (lad_triangle){lu, .upper = true});
    const lad_stack before = lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, a);
    LAD_ASSIGN(x, before, MAXIMUM, before, lad_least_normal(a.dtype));
    lad_divide_by(x, u, before);
    lad_stack_copy(x, growth, lad_one_norm(x, u));
    x->used = mark;
    return lad_not_below(x, growth, limit);
}

static void factor_without_pivoting(lad_exec *x,
                                    lad_stack a) // NOLINT(misc-no-recursion): to a depth of log n
{
    const int64_t k = a.rows / 2, rest = a.rows - k;
    if (k == 0)
        return;
    const lad_stack first = lad_block(a, 0, 0, k, k), beside = lad_block(a, 0, k, k, rest),
                    below = lad_block(a, k, 0, rest, k), last = lad_block(a, k, k, rest, rest);
    factor_without_pivoting(x, first);
    lad_trsm(x, (lad_triangle){first, .unit_diagonal = true}, NULL, beside);
    lad_trsm(x, (lad_triangle){.of = lad_transposed(first)}, NULL, lad_transposed(below));
    lad_subtract_product(x, last, below, beside);
    factor_without_pivoting(x, last);
}

/* a = Q R has the L of Q, which is well conditioned if the leading blocks of P^T Q are. In a unitary matrix
 * those have the least singular values of the trailing blocks, which partial pivoting from the last column
 * keeps large. */
void lad_lu_pivoted_backwards(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots)
{
    const size_t mark = x->used;
    const lad_stack unread = lad_info_new(x, a.count), reversal = lad_reversal(x, a.dtype, a.rows);
    const lad_stack work = lad_stack_like(x, a);
    lad_stack_copy(x, lu, a);
    lad_stack_copy(x, work, reversal);
    lad_reflect(x, lu, lad_geqrf(x, lu, unread), false, work);
    lad_getrf(x, work, pivots, unread, 0);
    /* The LU of a permutation matrix gives it as swaps. */
    lad_stack_copy(x, work, reversal);
    lad_swap_rows(x, pivots, true, work);
    lad_getrf(x, work, pivots, unread, 0);
    x->used = mark;

    lad_stack_copy(x, lu, a);
    lad_swap_rows(x, pivots, false, lu);
    factor_without_pivoting(x, lu);
}
