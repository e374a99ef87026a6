#include "backends/ops/algebra/factored.h"

#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"
#include "protocol/least.h"

#include <float.h>

#define HEADROOM 0x1p512

static lad_factor triangle(lad_stack of, bool upper, bool unit_diagonal)
{
    return (lad_factor){LAD_FACTOR_TRIANGLE, upper, unit_diagonal, .of = of};
}

static lad_triangle triangle_of(const lad_factor *factor)
{
    return (lad_triangle){factor->of, factor->upper, factor->unit_diagonal};
}

lad_factored lad_factored_whole(lad_stack a)
{
    return (lad_factored){a.dtype, a.rows, 1, {{LAD_FACTOR_WHOLE, .of = a}}};
}

lad_factored lad_factored_triangle(lad_triangle t)
{
    return (lad_factored){t.of.dtype, t.of.rows, 1, {triangle(t.of, t.upper, t.unit_diagonal)}};
}

lad_factored lad_factored_cholesky(lad_stack factor, bool upper)
{
    const lad_stack l = upper ? lad_adjoint(factor) : factor;
    return (lad_factored){
        l.dtype, l.rows, 2, {triangle(l, false, false), triangle(lad_adjoint(l), true, false)}};
}

lad_factored lad_factored_lu(lad_stack lu, lad_stack pivots)
{
    const lad_factor swaps = {LAD_FACTOR_SWAPS, .of = pivots};
    return (lad_factored){
        lu.dtype, lu.rows, 3, {swaps, triangle(lu, false, true), triangle(lu, true, false)}};
}

lad_factored lad_factored_qr(lad_stack q, lad_stack r)
{
    return (lad_factored){q.dtype, q.rows, 2, {{LAD_FACTOR_WHOLE, .of = q}, triangle(r, true, false)}};
}

void lad_factored_divide(lad_factored *a, lad_stack rows, lad_stack columns)
{
    memmove(a->factors + 1, a->factors, (size_t)a->count * sizeof *a->factors);
    a->count += 2;
    a->factors[0] = (lad_factor){LAD_FACTOR_DIAGONAL, .of = rows};
    a->factors[a->count - 1] = (lad_factor){LAD_FACTOR_DIAGONAL, .of = columns};
}

void lad_factored_transpose(lad_factored *a)
{
    for (int i = 0, j = a->count - 1; i < j; i++, j--) {
        const lad_factor held = a->factors[i];
        a->factors[i] = a->factors[j];
        a->factors[j] = held;
    }
    for (lad_factor *factor = a->factors; factor < a->factors + a->count; factor++) {
        factor->upper = !factor->upper;
        factor->transposed = !factor->transposed;
        if (factor->kind == LAD_FACTOR_TRIANGLE || factor->kind == LAD_FACTOR_WHOLE)
            factor->of = lad_transposed(factor->of);
    }
}

void lad_factored_conjugate(lad_factored *a)
{
    for (int i = 0; i < a->count; i++)
        a->factors[i].of = lad_conjugated(a->factors[i].of);
}

int64_t lad_factored_batch(const lad_factored *a)
{
    int64_t count = 1;
    for (int i = 0; i < a->count; i++)
        count = lad_joint_extent(count, a->factors[i].of.count);
    return count;
}

bool lad_factored_has_swaps(const lad_factored *a)
{
    for (int i = 0; i < a->count; i++)
        if (a->factors[i].kind == LAD_FACTOR_SWAPS)
            return true;
    return false;
}

static void multiply_in_place(lad_exec *x, lad_stack a, lad_stack b)
{
    const size_t mark = x->used;
    lad_stack_copy(x, b, lad_times(x, a, b));
    x->used = mark;
}

/* b = t^-1 b in the precision of t, which is one matrix. Columns of length 1 are within its range. */
static void solve_in_single(lad_exec *x, lad_triangle t, lad_stack b)
{
    const size_t mark = x->used;
    const int64_t n = b.rows, k = b.cols, width = lad_strip_width(n);
    const lad_stack lengths = lad_reduce_columns(x, LAD_REDUCE_NORM, b),
                    y = lad_stack_new(x, t.of.dtype, b.count, n, k);
    LAD_ASSIGN(x, lengths, MAXIMUM, lengths, lad_scalar(LAD_F64, DBL_MIN));
    lad_divide_by(x, b, lengths);
    const bool conjugates = t.of.conjugate;
    t.of.conjugate = false;
    lad_stack_convert(x, y, conjugates ? lad_conjugated(b) : b);
    for (int64_t done = 0; done < n && x->status == LAD_OK; done += width) {
        const int64_t own = lad_least(width, n - done), rest = n - done - own;
        const int64_t first = t.upper ? rest : done, others = t.upper ? 0 : done + own;
        const lad_stack part = lad_block(y, first, 0, own, k);
        lad_trsm(x, (lad_triangle){lad_block(t.of, first, first, own, own), t.upper, t.unit_diagonal}, NULL,
                 part);
        lad_subtract_product(x, lad_block(y, others, 0, rest, k), lad_block(t.of, others, first, rest, own),
                             part);
    }
    lad_stack_convert(x, b, conjugates ? lad_conjugated(y) : y);
    lad_multiply_by(x, b, lengths);
    x->used = mark;
}

void lad_factored_solve(lad_exec *x, const lad_factored *a, const double *alpha, lad_stack b)
{
    for (int i = 0; i < a->count; i++) {
        const lad_factor *factor = &a->factors[i];
        switch (factor->kind) {
        case LAD_FACTOR_TRIANGLE:
            if (factor->of.dtype == b.dtype)
                lad_trsm(x, triangle_of(factor), i == 0 ? alpha : NULL, b);
            else
                solve_in_single(x, triangle_of(factor), b);
            break;
        case LAD_FACTOR_WHOLE:
            multiply_in_place(x, lad_adjoint(factor->of), b);
            break;
        case LAD_FACTOR_SWAPS:
            lad_swap_rows(x, factor->of, factor->transposed, b);
            break;
        case LAD_FACTOR_DIAGONAL:
            lad_multiply_by(x, b, factor->of);
        }
    }
}

/* Scaling b down could flush its small entries, so that serves only for those of the solution that need it.
 */
void lad_factored_solve_in_range(lad_exec *x, const lad_factored *a, const double *alpha, lad_stack b)
{
    const size_t mark = x->used;
    lad_factored wide = *a;
    for (lad_factor *factor = wide.factors; factor < wide.factors + wide.count; factor++)
        if (factor->kind == LAD_FACTOR_TRIANGLE)
            factor->of = lad_stack_cast(x, factor->of, b.dtype);
    const lad_stack scaled = LAD_APPLY(x, MULTIPLY, b, lad_scalar(b.dtype, 1 / HEADROOM));
    lad_factored_solve(x, &wide, alpha, b);
    lad_factored_solve(x, &wide, alpha, scaled);
    const lad_stack is_sound = LAD_APPLY(x, ISFINITE, scaled);
    lad_multiply_by(x, scaled, lad_scalar(LAD_F64, HEADROOM));
    LAD_ASSIGN(x, scaled, WHERE, is_sound, scaled, b);
    LAD_ASSIGN(x, b, WHERE, LAD_APPLY(x, ISFINITE, b), b, scaled);
    x->used = mark;
}

lad_factored lad_factored_written_out(lad_exec *x, const lad_factored *a)
{
    lad_factored whole = *a;
    for (lad_factor *factor = whole.factors; factor < whole.factors + whole.count; factor++)
        if (factor->kind == LAD_FACTOR_TRIANGLE)
            factor->of = lad_triangle_clone(x, triangle_of(factor));
    return whole;
}

void lad_factored_multiply(lad_exec *x, const lad_factored *a, lad_stack b)
{
    for (int i = a->count - 1; i >= 0; i--) {
        const lad_factor *factor = &a->factors[i];
        if (factor->kind == LAD_FACTOR_SWAPS)
            lad_swap_rows(x, factor->of, !factor->transposed, b);
        else if (factor->kind == LAD_FACTOR_DIAGONAL)
            lad_divide_by(x, b, factor->of);
        else
            multiply_in_place(x, factor->of, b);
    }
}
