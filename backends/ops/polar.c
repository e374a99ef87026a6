/* The polar decomposition, from the SVD a = w diag(s) vh: u is w vh, and p is vh^H diag(s) vh on the right or
 * w diag(s) w^H on the left. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/operands.h"

/* p = v diag(s) v^H, exactly Hermitian. Destroys v. */
static void form_positive(lad_exec *x, lad_stack p, lad_stack v, lad_stack s)
{
    const size_t mark = x->used;
    lad_stack held = v;
    held.conjugate = false;
    LAD_ASSIGN(x, held, MULTIPLY, held, lad_transposed(lad_stack_cast(x, LAD_APPLY(x, SQRT, s), v.dtype)));
    const lad_stack product = lad_workplace(x, p);
    lad_gemm(x, (lad_scaling){.alpha = {1}, .may_be_hermitian = true}, v, lad_adjoint(v), product);
    lad_stack_copy(x, p, lad_hermitian(x, product, false));
    x->used = mark;
}

static void run_polar(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack given = lad_input(x, slice, 0), info = lad_cleared_info(x, slice);
    /* a = u p is a^T = p^T u^T, which makes a wide matrix tall, and a square one column-major. */
    const bool flips = given.rows == given.cols ? !lad_is_column_major(given) : given.rows < given.cols;
    const bool left = (options->side == LAD_POLAR_LEFT) != flips;
    const lad_stack a = flips ? lad_transposed(given) : given,
                    u = flips ? lad_transposed(lad_output(slice, 0)) : lad_output(slice, 0),
                    p = flips ? lad_transposed(lad_output(slice, 1)) : lad_output(slice, 1);
    const size_t mark = x->used;
    const lad_stack w = lad_stack_like(x, a),
                    s = lad_stack_new(x, lad_dtype_real(a.dtype), a.count, a.cols, 1),
                    vh = lad_stack_new(x, a.dtype, a.count, a.cols, a.cols), work = lad_workplace(x, u);
    lad_load(x, work, a, info);
    lad_gesvd(x, work, s, &w, &vh, info);
    lad_gemm(x, (lad_scaling){.alpha = {1}}, w, vh, u);
    form_positive(x, p, left ? w : lad_adjoint(vh), s);
    x->used = mark;
    lad_fill_nan(x, u, info);
    lad_fill_nan(x, p, info);
    if (options->verify) {
        const lad_stack misfit = lad_misfit(x, a, a, left ? p : u, left ? u : p);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_with_orthogonality(x, misfit, u));
    }
}
LAD_COMPOSE(polar, .run = run_polar);
