#include "backends/ops/algebra/inverse.h"

#include "backends/ops/algebra/scaling.h"
#include "protocol/least.h"

/* More strips skip more zeros, but a narrow one is slow. */
#define MOST_STRIPS 8
#define STRIP_GRAIN INT64_C(128)

static int64_t strip_width(int64_t order)
{
    return (order / (MOST_STRIPS * STRIP_GRAIN) + 1) * STRIP_GRAIN;
}

/* Each strip of columns is solved for with only the corner of the triangle that reaches it. */
static void invert_triangle(lad_exec *x, const lad_factor *t, lad_stack out)
{
    const int64_t n = out.rows, width = strip_width(n);
    lad_set_identity(x, out);
    for (int64_t left = 0; left < n; left += width) {
        const int64_t right = lad_least(left + width, n), top = t->upper ? 0 : left;
        const int64_t order = (t->upper ? right : n) - top;
        lad_trsm(x, (lad_triangle){lad_block(t->of, top, top, order, order), t->upper, t->unit_diagonal},
                 NULL, lad_block(out, top, left, order, right - left));
    }
}

/* v = v v^H for an upper triangle among zeros. No strip reads the columns of an earlier one. */
static void multiply_by_adjoint(lad_exec *x, lad_stack v)
{
    const int64_t n = v.rows, width = strip_width(n);
    for (int64_t left = 0; left < n; left += width) {
        const size_t mark = x->used;
        const int64_t own = lad_least(width, n - left);
        const lad_stack strip = lad_times(x, lad_block(v, 0, left, left + own, n - left),
                                          lad_adjoint(lad_block(v, left, left, own, n - left)));
        const lad_stack above = lad_block(strip, 0, 0, left, own),
                        square = lad_block(strip, left, 0, own, own);
        lad_stack_copy(x, lad_block(v, 0, left, left, own), above);
        lad_stack_copy(x, lad_block(v, left, 0, own, left), lad_adjoint(above));
        lad_multiply_by(x, square, lad_scalar(lad_dtype_real(v.dtype), 0.5));
        LAD_ASSIGN(x, lad_block(v, left, left, own, own), ADD, square, lad_adjoint(square));
        x->used = mark;
    }
}

/* U^-1 L^-1 is made by rows, since it is its columns that the pivots then swap. */
static void invert_lu(lad_exec *x, const lad_factored *a, lad_stack out)
{
    if (a->order <= STRIP_GRAIN) {
        lad_set_identity(x, out);
        lad_factored_solve(x, a, NULL, out);
        return;
    }
    const lad_stack by_rows = lad_transposed(out);
    invert_triangle(x, &a->factors[1], by_rows);
    lad_trsm(x, (lad_triangle){a->factors[2].of, .upper = true}, NULL, by_rows);
    lad_swap_rows(x, a->factors[0].of, true, out);
    lad_stack_copy(x, out, by_rows);
}

void lad_factored_invert(lad_exec *x, const lad_factored *a, lad_stack out)
{
    if (lad_is_empty(out))
        return;
    if (lad_factored_has_swaps(a)) {
        invert_lu(x, a, out);
        return;
    }
    /* Of L L^H it must be L^H that is inverted: the errors of L's inverse would not cancel in a's residual.
     */
    invert_triangle(x, &a->factors[a->count - 1], out);
    if (a->count == 2)
        multiply_by_adjoint(x, out);
}
