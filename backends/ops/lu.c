/* LU and the determinant. */
#include "backends/growth_limits.h"
#include "backends/ops/algebra/growth.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"

static lad_stack lu_residual(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots)
{
    const int64_t r = pivots.rows;
    const lad_stack l =
        lad_triangle_clone(x, (lad_triangle){lad_block(lu, 0, 0, lu.rows, r), .unit_diagonal = true});
    const lad_stack u = lad_triangle_clone(x, (lad_triangle){lad_block(lu, 0, 0, r, lu.cols), .upper = true});
    lad_swap_rows(x, pivots, true, l);
    return lad_misfit(x, a, a, l, u);
}

static void write_lu(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack lu)
{
    lad_fill_nan_if_not_finite(x, lu, lad_info(slice));
    if (slice->plan->options.verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lu_residual(x, a, lu, lad_output(slice, 1)));
    lad_stack_copy(x, lad_output(slice, 0), lu);
}

static void run_lu(lad_exec *x, const lad_slice *slice)
{
    if (lad_fused_factor(x, slice, LAD_FUSED_LU))
        return;
    const lad_stack a = lad_input(x, slice, 0), out = lad_output(slice, 0), pivots = lad_output(slice, 1);
    const lad_stack info = lad_cleared_info(x, slice);
    const bool square = a.rows == a.cols;
    const lad_stack row_norms = square ? lad_row_norms(x, a) : a;
    const lad_stack lu =
        lad_is_column_major(out) || square ? lad_workplace(x, out) : lad_place_to_factor(x, slice, a);
    lad_load(x, lu, a, info);
    lad_checked_lu(x, lu, pivots, square ? &row_norms : NULL, info);
    write_lu(x, slice, a, lu);
}

/* From the factors of diag(scales) a to those of a: with D those scales in U's order, D^-1 L D and D^-1 U. */
static void unscale_rows(lad_exec *x, lad_stack lu, lad_stack pivots, lad_stack scales)
{
    lad_swap_rows(x, pivots, false, scales);
    const lad_stack u = lad_triangle_clone(x, (lad_triangle){lu, .upper = true});
    LAD_ASSIGN(x, lu, SUBTRACT, lu, u);
    lad_multiply_by(x, lu, lad_transposed(scales));
    LAD_ASSIGN(x, lu, ADD, lu, u);
    lad_divide_by(x, lu, scales);
}

/* The first retry measures the growth, which the first try only suspects. In a square matrix, from which
 * systems are solved, it also picks the pivots in equilibrated rows, and the second retry picks them
 * backwards. */
static void retry_lu(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_input(x, slice, 0), pivots = lad_output(slice, 1),
                    info = lad_cleared_info(x, slice);
    const bool square = a.rows == a.cols, goes_on = square && slice->retries == 1;
    const lad_stack scaled = lad_stack_clone(x, a), scales = square ? lad_equilibrate_rows(x, scaled) : a;
    const lad_stack lu = lad_workplace(x, lad_output(slice, 0));
    if (slice->retries == 1) {
        lad_stack_copy(x, lu, scaled);
        lad_getrf(x, lu, pivots, info, 0);
    } else {
        lad_lu_pivoted_backwards(x, scaled, lu, pivots);
    }
    if (!goes_on)
        lad_screen(x, lu, info);
    const int64_t n = lad_shorter_side(a);
    const double limit = goes_on ? lad_column_growth_limit(n) : lad_row_growth_limit(n, lad_epsilon(a.dtype));
    lad_info_mark(x, info, lad_has_grown(x, scaled, lu, limit), goes_on ? LAD_INFO_RETRY : LAD_INFO_UNSTABLE);
    if (square) {
        unscale_rows(x, lu, pivots, scales);
        lad_screen(x, lu, info);
    }
    lad_screen_diagonal(x, lu, info);
    write_lu(x, slice, a, lu);
}
LAD_COMPOSE(lu, .run = run_lu, .retry = retry_lu);

/* Factors `lu`, which is screened into info. A zero pivot is no failure here. Gives the pivots. */
static lad_stack factor_for_determinant(lad_exec *x, lad_stack lu, int32_t overflow, lad_stack info)
{
    const lad_stack pivots = lad_stack_new(x, LAD_I32, lu.count, lu.rows, 1);
    const lad_stack outcome = lad_stack_cast(x, lad_getrf(x, lu, pivots, info, -1), LAD_F64);
    lad_info_mark(x, info, lad_below(x, outcome, 0), overflow);
    return pivots;
}

/* The determinant as the op gives it: whole, or as its sign and the logarithm of its modulus. */
typedef struct determinant {
    bool is_whole;
    lad_stack value, logarithm;
} determinant;

static determinant determinant_of(const lad_slice *slice)
{
    const bool is_whole = slice->plan->output_count == 1;
    return (determinant){is_whole, lad_output(slice, 0), is_whole ? lad_zero(LAD_F64) : lad_output(slice, 1)};
}

/* A whole determinant is multiplied by 2 to the `exponents`, if those have data. */
static void write_determinant(lad_exec *x, lad_stack lu, lad_stack pivots, lad_stack exponents,
                              determinant out, lad_stack info)
{
    lad_matrix_args args = {.b = lad_matrices_of(out.value),
                            .c = lad_matrices_of(exponents),
                            .values = out.logarithm.data,
                            .values_stride = 1,
                            .pivots = (int32_t *)pivots.data,
                            .pivots_stride = lu.rows};
    lad_stack_call(x, LAD_LOGDET, lu, &args);
    lad_fill_nan(x, out.value, info);
    if (!out.is_whole)
        lad_fill_nan(x, out.logarithm, info);
}

/* Gives false if the backend has no fused LU for the matrices. */
static bool determine_by_fused_lu(lad_exec *x, const lad_slice *slice, lad_stack a)
{
    const size_t mark = x->used;
    const lad_stack lu = lad_stack_like(x, a), pivots = lad_stack_new(x, LAD_I32, a.count, a.rows, 1),
                    info = lad_info(slice);
    /* Only the diagonal is read, so the factors lie as `a` does. */
    const bool fused = lad_fused_lu(x, a, lad_is_column_major(a) ? lu : lad_transposed(lu), pivots, info);
    if (fused) {
        LAD_ASSIGN(x, info, MINIMUM, info, lad_zero(LAD_I32)); /* a zero pivot is no failure */
        write_determinant(x, lu, pivots, lad_zero(LAD_F64), determinant_of(slice), info);
    }
    x->used = mark;
    return fused;
}

static void run_determinant(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_input(x, slice, 0);
    const determinant out = determinant_of(slice);
    if (!lad_is_empty(a) && (lad_fused_det(x, a, out.value, out.logarithm, lad_info(slice)) ||
                             determine_by_fused_lu(x, slice, a)))
        return;
    const lad_stack info = lad_cleared_info(x, slice);
    if (lad_is_empty(a)) {
        lad_stack_copy(x, out.value, lad_scalar(out.value.dtype, 1));
        if (!out.is_whole)
            lad_stack_copy(x, out.logarithm, lad_zero(out.logarithm.dtype));
        return;
    }
    const lad_stack row_norms = lad_row_norms(x, a), lu = lad_place_to_factor(x, slice, a);
    lad_load(x, lu, a, info);
    const lad_stack pivots = factor_for_determinant(x, lu, LAD_INFO_RETRY, info);
    lad_info_mark(x, info, lad_may_have_grown(x, lu, pivots, &row_norms), LAD_INFO_RETRY);
    write_determinant(x, lu, pivots, lad_zero(LAD_F64), out, info);
}

/* Turns `a` into a triangle with the same determinant. That of the reflector with the scalar t is
 * -(t / |t|)^2, or 1 if t is 0. */
static void triangularize(lad_exec *x, lad_stack a, lad_stack info)
{
    const lad_stack scalars = lad_geqrf(x, a, info), diagonal = lad_diagonal(a);
    const lad_stack phases = LAD_APPLY(x, PHASE, scalars), turned = LAD_APPLY(x, NEGATIVE, diagonal);
    lad_multiply_by(x, turned, LAD_APPLY(x, MULTIPLY, phases, phases));
    LAD_ASSIGN(x, diagonal, WHERE, lad_stack_cast(x, scalars, LAD_BOOL), turned, diagonal);
    lad_copy_triangle(x, a, (lad_triangle){a, .upper = true});
}

static lad_stack sum_of_logarithms(lad_exec *x, lad_stack scales)
{
    return lad_reduce_matrices(x, LAD_REDUCE_SUM, LAD_APPLY(x, LOG, scales));
}

/* In double precision and equilibrated: by LU, and if that has really grown by QR. */
static void retry_determinant(lad_exec *x, const lad_slice *slice)
{
    const lad_stack a = lad_in_double(x, lad_input(x, slice, 0)), info = lad_cleared_info(x, slice);
    const lad_stack rows = lad_equilibrate_rows(x, a), columns = lad_scale_columns_into_range(x, a);
    const bool by_lu = slice->retries == 1;
    const lad_stack lu = by_lu ? lad_stack_clone(x, a) : a;
    if (!by_lu)
        triangularize(x, lu, info);
    const lad_stack pivots =
        factor_for_determinant(x, lu, by_lu ? LAD_INFO_RETRY : LAD_INFO_NOT_FINITE, info);
    if (by_lu)
        lad_info_mark(x, info, lad_has_grown(x, a, lu, lad_column_growth_limit(a.rows)), LAD_INFO_RETRY);

    const lad_stack scaling = LAD_APPLY(x, ADD, sum_of_logarithms(x, rows), sum_of_logarithms(x, columns));
    determinant wide = determinant_of(slice);
    wide.value = lad_stack_new(x, a.dtype, a.count, 1, 1);
    if (!wide.is_whole) {
        wide.logarithm = lad_stack_like(x, scaling);
        write_determinant(x, lu, pivots, lad_zero(LAD_F64), wide, info);
        LAD_ASSIGN(x, wide.logarithm, SUBTRACT, wide.logarithm, scaling);
        lad_stack_convert(x, lad_output(slice, 1), wide.logarithm);
    } else {
        lad_multiply_by(x, scaling, lad_scalar(LAD_F64, -M_LOG2E));
        write_determinant(x, lu, pivots, scaling, wide, info);
    }
    lad_stack_convert(x, lad_output(slice, 0), wide.value);
}
LAD_COMPOSE(slogdet, .run = run_determinant, .retry = retry_determinant);
LAD_COMPOSE(det, .run = run_determinant, .retry = retry_determinant);
