#include "backends/ops/algebra/growth.h"

#include "backends/growth_limits.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"

lad_stack lad_row_norms(lad_exec *x, lad_stack a)
{
    return lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, lad_transposed(a)));
}

/* U = L^-1 P^T a, so L^-1 does to a random column what it may have done to those of a. The second such column
 * is in the units of a's rows. */
lad_stack lad_may_have_grown(lad_exec *x, lad_stack lu, lad_stack pivots, const lad_stack *row_norms)
{
    const int64_t n = lad_shorter_side(lu);
    const lad_stack probe = lad_stack_probe(x, lu.dtype, n, 1);
    const lad_stack y = lad_stack_new(x, lu.dtype, lu.count, n, row_norms ? 2 : 1);
    const lad_stack by_rows = lad_block(y, 0, 1, n, row_norms != NULL), units = lad_stack_like(x, by_rows);
    LAD_ASSIGN(x, lad_block(y, 0, 0, n, 1), MULTIPLY, probe,
               lad_scalar(lu.dtype, 1 / lad_column_growth_limit(n)));
    if (row_norms) {
        lad_stack_convert(x, units, LAD_APPLY(x, MAXIMUM, *row_norms, lad_least_normal(lu.dtype)));
        lad_swap_rows(x, pivots, false, units);
        lad_multiply_by(x, probe, lad_scalar(lu.dtype, 1 / lad_row_growth_limit(n, lad_epsilon(lu.dtype))));
        LAD_ASSIGN(x, by_rows, MULTIPLY, units, probe);
    }
    /* A column at a time, since for more the libraries would first copy L. */
    for (int64_t j = 0; j < y.cols; j++)
        lad_trsm(x, (lad_triangle){lad_block(lu, 0, 0, n, n), .unit_diagonal = true}, NULL,
                 lad_block(y, 0, j, n, 1));
    lad_divide_by(x, by_rows, units);
    return lad_not_below(x, lad_reduce_matrices(x, LAD_REDUCE_NORM, y), 1);
}

lad_stack lad_column_growth(lad_exec *x, lad_stack a, lad_stack lu)
{
    const lad_stack growth = lad_stack_new(x, LAD_F64, a.count, 1, 1);
    const size_t mark = x->used;
    const lad_stack u = lad_triangle_clone(x, (lad_triangle){lu, .upper = true});
    const lad_stack before = lad_reduce_columns(x, LAD_REDUCE_SUM_ABS, a);
    LAD_ASSIGN(x, before, MAXIMUM, before, lad_least_normal(a.dtype));
    lad_divide_by(x, u, before);
    lad_stack_copy(x, growth, lad_one_norm(x, u));
    x->used = mark;
    return growth;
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
