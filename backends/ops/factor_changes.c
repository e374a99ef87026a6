/* Changing a Cholesky factor in O(n^2) for each vector, as its matrix changes. All work on the lower factor
 * by columns. The transpose of an upper factor is the lower factor of the conjugate matrix. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/operands.h"

static lad_stack as_lower(const lad_slice *slice, lad_stack factor)
{
    return slice->plan->options.upper ? lad_transposed(factor) : factor;
}

static lad_stack old_factor(lad_exec *x, const lad_slice *slice, lad_stack info)
{
    const lad_stack given = lad_input(x, slice, 0);
    if (slice->plan->options.strict) {
        const lad_stack own = lad_info_new(x, given.count);
        lad_require_triangle(x, given, slice->plan->options.upper, own);
        lad_info_merge(x, info, own);
    }
    return as_lower(slice, given);
}

static lad_stack vectors_of(lad_exec *x, const lad_slice *slice)
{
    const lad_stack given = lad_input(x, slice, 1);
    return slice->plan->options.upper ? lad_conjugated(given) : given;
}

/* A new stack: l l^H, from the lower triangle. */
static lad_stack matrix_of(lad_exec *x, lad_stack l, int64_t count)
{
    const lad_stack whole = lad_stack_new(x, l.dtype, count, l.rows, l.cols);
    lad_copy_triangle(x, whole, (lad_triangle){.of = l});
    return lad_times(x, whole, lad_adjoint(whole));
}

static void change(lad_exec *x, const lad_slice *slice, double sign)
{
    const lad_stack info = lad_cleared_info(x, slice), old = old_factor(x, slice, info),
                    home = as_lower(slice, lad_output(slice, 0)), given = vectors_of(x, slice);
    const lad_stack l = lad_workplace(x, home), own = lad_info_new(x, l.count),
                    v = lad_stack_new(x, l.dtype, l.count, l.rows, given.cols);
    lad_load(x, v, given, info);
    lad_load_triangle(x, l, old, false, info);
    if (!lad_is_empty(v)) {
        lad_stack_call(
            x, LAD_UPDATE_FACTOR, l,
            &(lad_matrix_args){
                .k = v.cols, .b = lad_matrices_of(v), .alpha = {sign}, .info = (int32_t *)own.data});
        lad_info_merge(x, info, own);
        lad_stack_call(x, LAD_SCREEN, l,
                       &(lad_matrix_args){.part = LAD_PART_LOWER, .info = (int32_t *)info.data});
    }
    lad_fill_nan(x, l, info);
    if (slice->plan->options.verify) {
        const lad_stack before = matrix_of(x, old, l.count), after = lad_stack_clone(x, before);
        lad_gemm(x, (lad_scaling){.alpha = {sign}, .beta = {1}}, given, lad_adjoint(given), after);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                       lad_misfit(x, sign > 0 ? after : before, after, l, lad_adjoint(l)));
    }
    lad_stack_copy(x, home, l);
}

static void run_cholesky_update(lad_exec *x, const lad_slice *slice)
{
    change(x, slice, 1);
}
LAD_COMPOSE(cholesky_update, .run = run_cholesky_update);

static void run_cholesky_downdate(lad_exec *x, const lad_slice *slice)
{
    change(x, slice, -1);
}
LAD_COMPOSE(cholesky_downdate, .run = run_cholesky_downdate);

/* The matrix [a, b; b^H, c] has the factor [l, 0; s^H, f], where l s = b and f f^H = c - s^H s. */
static void run_cholesky_append(lad_exec *x, const lad_slice *slice)
{
    const lad_stack info = lad_cleared_info(x, slice), old = old_factor(x, slice, info),
                    home = as_lower(slice, lad_output(slice, 0)), columns = vectors_of(x, slice);
    const int64_t n = old.rows, k = columns.cols;
    const lad_stack grown = lad_workplace(x, home), l = lad_block(grown, 0, 0, n, n),
                    b = lad_block(columns, 0, 0, n, k), corner = lad_block(columns, n, 0, k, k),
                    c = slice->plan->options.upper ? lad_adjoint(corner) : corner;
    const lad_stack s = lad_stack_new(x, l.dtype, l.count, n, k),
                    f = lad_stack_new(x, l.dtype, l.count, k, k), own = lad_info_new(x, l.count);
    lad_load_triangle(x, l, old, false, info);
    lad_load(x, s, b, info);
    lad_load_hermitian(x, f, c, false, info);
    lad_screen_diagonal(x, l, info);
    lad_trsm(x, (lad_triangle){.of = l}, NULL, s);
    lad_subtract_product(x, f, lad_adjoint(s), s);
    lad_load_hermitian(x, f, f, false, own);
    lad_potrf(x, f, false, own);
    LAD_ASSIGN(x, own, WHERE, LAD_APPLY(x, LESS, lad_zero(LAD_I32), own),
               LAD_APPLY(x, ADD, own, lad_scalar(LAD_I32, (double)n)), own);
    lad_info_merge(x, info, own);
    lad_stack_copy(x, lad_block(grown, 0, n, n, k), lad_zero(l.dtype));
    lad_stack_copy(x, lad_block(grown, n, 0, k, n), lad_adjoint(s));
    lad_stack_copy(x, lad_block(grown, n, n, k, k), f);
    lad_fill_nan(x, grown, info);
    if (slice->plan->options.verify) {
        const lad_stack half = lad_stack_like(x, grown);
        lad_stack_copy(x, lad_block(half, 0, 0, n, n), matrix_of(x, old, l.count));
        lad_stack_copy(x, lad_block(half, n, 0, k, n), lad_adjoint(b));
        lad_stack_copy(x, lad_block(half, n, n, k, k), c);
        const lad_stack whole = lad_hermitian(x, half, false);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_misfit(x, whole, whole, grown, lad_adjoint(grown)));
    }
    lad_stack_copy(x, home, grown);
}
LAD_COMPOSE(cholesky_append, .run = run_cholesky_append);
