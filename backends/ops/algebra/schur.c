#include "backends/ops/algebra/schur.h"

static void replace_failed(lad_exec *x, lad_stack a, lad_stack info)
{
    lad_stack_call(x, LAD_REPLACE, a, &(lad_matrix_args){.info = (int32_t *)info.data, .identity = true});
}

void lad_clear_failed(lad_exec *x, lad_stack numbers, lad_stack info)
{
    LAD_ASSIGN(x, numbers, WHERE, lad_stack_cast(x, info, LAD_BOOL), lad_zero(numbers.dtype), numbers);
}

void lad_gees(lad_exec *x, lad_schur form, lad_region first, lad_stack info)
{
    if (lad_is_empty(form.t)) {
        lad_stack_copy(x, form.leading, lad_zero(LAD_I32));
        return;
    }
    const lad_stack own = lad_stack_like(x, info);
    replace_failed(x, form.t, info);
    lad_stack_call(x, LAD_GEES, form.t,
                   &(lad_matrix_args){.b = lad_matrices_of(form.z),
                                      .pivots = (int32_t *)form.leading.data,
                                      .info = (int32_t *)own.data,
                                      .region = first});
    lad_info_merge(x, info, own);
    lad_screen(x, form.t, info);
    replace_failed(x, form.t, info);
}

lad_schur lad_schur_of(lad_exec *x, lad_stack a, lad_stack info)
{
    const lad_schur form = {lad_stack_like(x, a), lad_stack_like(x, a), lad_stack_like(x, info)};
    lad_load(x, form.t, a, info);
    lad_gees(x, form, LAD_REGION_NONE, info);
    return form;
}

static lad_stack columns_reversed(lad_stack a)
{
    lad_stack reversed = lad_block(a, 0, a.cols - 1, a.rows, a.cols);
    reversed.col_step = -a.col_step;
    return reversed;
}

/* t^H is lower triangular, and upper again once its rows and columns are in reverse. */
lad_schur lad_schur_adjoint(lad_exec *x, lad_schur form)
{
    const lad_stack t = lad_stack_clone(x, columns_reversed(lad_adjoint(columns_reversed(form.t))));
    return (lad_schur){t, lad_stack_clone(x, columns_reversed(form.z)), form.leading};
}

void lad_transform(lad_exec *x, lad_stack out, lad_stack left, lad_stack middle, lad_stack right)
{
    const size_t mark = x->used;
    lad_gemm(x, (lad_scaling){.alpha = {1}}, lad_times(x, left, middle), lad_adjoint(right), out);
    x->used = mark;
}

lad_stack lad_gges(lad_exec *x, lad_stack a, lad_stack b, lad_region first, lad_stack info)
{
    const lad_stack z = lad_stack_like(x, a), own = lad_stack_like(x, info);
    if (lad_is_empty(a))
        return z;
    lad_screen(x, a, info);
    lad_screen(x, b, info);
    replace_failed(x, a, info);
    replace_failed(x, b, info);
    lad_stack_call(
        x, LAD_GGES, a,
        &(lad_matrix_args){
            .b = lad_matrices_of(b), .c = lad_matrices_of(z), .info = (int32_t *)own.data, .region = first});
    lad_info_mark(x, info, lad_above(x, own, (double)a.rows + 1), LAD_INFO_NOT_ORDERED);
    lad_info_merge(x, info, own);
    lad_screen(x, z, info);
    return z;
}

lad_stack lad_gebal(lad_exec *x, lad_stack a)
{
    const lad_stack scales = lad_stack_new(x, lad_dtype_real(a.dtype), a.count, a.rows, 1);
    if (!lad_is_empty(a))
        lad_stack_call(x, LAD_GEBAL, a, &(lad_matrix_args){.values = scales.data, .values_stride = a.rows});
    return scales;
}

static lad_matrices maybe_shared(lad_stack a)
{
    return (lad_matrices){a.data, a.rows, a.count > 1 ? a.stride : 0};
}

lad_stack lad_trsyl(lad_exec *x, lad_stack a, lad_stack b, lad_stack c, bool discrete)
{
    const lad_stack perturbed = lad_info_new(x, c.count);
    const lad_matrix_args args = {.count = c.count,
                                  .m = c.rows,
                                  .n = c.cols,
                                  .a = maybe_shared(a),
                                  .b = maybe_shared(b),
                                  .c = lad_matrices_of(c),
                                  .pivots = (int32_t *)perturbed.data,
                                  .discrete = discrete};
    if (!lad_is_empty(c))
        lad_exec_call(x, (lad_call){.primitive = LAD_TRSYL, .dtype = c.dtype, .matrix = &args});
    return perturbed;
}
