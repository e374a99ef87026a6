/* Eigenvalues of Hermitian matrices, alone or with a positive definite b, and the pseudo-inverse from them. A
 * receipt needs the vectors, so they are then computed even if the job does not return them. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/operands.h"
#include "protocol/least.h"

#include <math.h>

/* A large product of which one triangle is needed goes in strips that cover it. */
#define STRIPS 8
#define LEAST_STRIP 64

/* A Hermitian input, as a view whose lower triangle counts. */
static lad_stack lower_input(lad_exec *x, const lad_slice *slice, int input)
{
    const lad_stack a = lad_hermitian_input(x, slice, input);
    return slice->plan->options.upper ? lad_adjoint(a) : a;
}

static int64_t strip_width(int64_t order)
{
    return order / STRIPS < LEAST_STRIP ? order : (order - 1) / STRIPS + 1;
}

/* v = l v, for a lower triangle among zeros. */
static void multiply_by_triangle(lad_exec *x, lad_stack l, lad_stack v)
{
    const int64_t width = strip_width(v.rows);
    const size_t mark = x->used;
    for (int64_t end = v.rows; end > 0; end -= width, x->used = mark) {
        const int64_t taken = lad_least(width, end), at = end - taken;
        lad_stack_copy(x, lad_block(v, at, 0, taken, v.cols),
                       lad_times(x, lad_block(l, at, 0, taken, end), lad_block(v, 0, 0, end, v.cols)));
    }
}

/* The lower triangle of a = l^-1 a l^-H for type 1, else l^H a l, which has the eigenvalues of the pair. */
static void make_standard(lad_exec *x, lad_stack a, lad_stack l, int64_t type)
{
    const int64_t n = a.rows, width = strip_width(n);
    if (type < 2)
        lad_trsm(x, (lad_triangle){.of = l}, NULL, a);
    const size_t mark = x->used;
    for (int64_t at = 0; at < n; at += width, x->used = mark) {
        const int64_t taken = lad_least(width, n - at), end = at + taken, rest = n - at;
        if (type < 2) {
            lad_trsm(x, (lad_triangle){.of = lad_conjugated(lad_block(l, 0, 0, end, end))}, NULL,
                     lad_transposed(lad_block(a, at, 0, taken, end)));
            continue;
        }
        const lad_stack half =
            lad_times(x, lad_block(a, at, at, rest, rest), lad_block(l, at, at, rest, taken));
        lad_gemm(x, (lad_scaling){.alpha = {1}}, lad_adjoint(lad_block(l, at, at, rest, rest)), half,
                 lad_block(a, at, at, rest, taken));
    }
}

/* a and b are whole, and b may be NULL. */
static lad_stack residual_of(lad_exec *x, lad_stack a, const lad_stack *b, int64_t type, lad_stack w,
                             lad_stack v)
{
    const lad_stack scaled = lad_scaled_columns(x, v, w);
    if (!b || type < 2)
        return lad_pencil_residual(x, a, v, b, scaled);
    return lad_pencil_residual(x, type == 2 ? lad_times(x, a, *b) : lad_times(x, *b, a), v, NULL, scaled);
}

/* For every job but the whole spectrum of one matrix. A b is factored once if the batch shares it. */
static void solve(lad_exec *x, const lad_slice *slice, lad_selection wanted)
{
    const lad_options *options = &slice->plan->options;
    const bool has_b = slice->plan->input_count == 2, forms_vectors = options->vectors || options->verify;
    const lad_stack w = lad_output(slice, 0), info = lad_cleared_info(x, slice), a = lower_input(x, slice, 0),
                    b = has_b ? lower_input(x, slice, 1) : a;
    const lad_stack v = options->vectors
                            ? lad_workplace(x, lad_output(slice, 1))
                            : lad_stack_new(x, a.dtype, slice->count, a.rows, forms_vectors ? w.rows : 0);
    const lad_stack found =
        wanted.by_value ? lad_output(slice, slice->plan->output_count - 1) : lad_info_new(x, slice->count);
    const size_t mark = x->used;
    const bool is_whole = !wanted.by_value && w.rows == a.rows;
    const lad_stack work = is_whole && forms_vectors
                               ? v
                               : lad_stack_new(x, a.dtype, slice->count, a.rows, a.cols),
                    l = lad_stack_new(x, a.dtype, has_b ? b.count : 0, a.rows, a.cols),
                    own = lad_info_new(x, slice->count);
    if (has_b) {
        lad_load_whole(x, work, a, false, info);
        const lad_stack of_b = lad_info_new(x, l.count);
        lad_load_hermitian(x, l, b, false, of_b);
        lad_potrf(x, l, false, of_b);
        lad_info_merge(x, info, of_b);
        make_standard(x, work, l, options->type);
    }
    lad_load_hermitian(x, work, has_b ? work : a, false, own);
    if (is_whole)
        lad_syevd(x, work, false, w, forms_vectors, own);
    else
        lad_syevx(x, work, wanted, w, forms_vectors ? &v : NULL, found, own);
    if (has_b) {
        lad_info_mark(x, info, LAD_APPLY(x, LESS, lad_zero(LAD_I32), own), LAD_INFO_NOT_CONVERGED);
        if (options->type == 3)
            multiply_by_triangle(x, l, v);
        else
            lad_trsm(x, (lad_triangle){lad_adjoint(l), .upper = true}, NULL, v);
    }
    lad_info_merge(x, info, own);
    x->used = mark;
    lad_screen(x, v, info);
    lad_fill_nan(x, w, info);
    lad_fill_nan(x, v, info);
    lad_zero_failed(x, found, info);
    if (options->verify) {
        const lad_stack whole_a = lad_hermitian(x, a, false),
                        whole_b = has_b ? lad_hermitian(x, b, false) : whole_a;
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL,
                       residual_of(x, whole_a, has_b ? &whole_b : NULL, options->type, w, v));
    }
    if (options->vectors)
        lad_stack_copy(x, lad_output(slice, 1), v);
}

/* The real part of a number is its eigenvalue. A screen counts a complex one as Inf if its double is. */
static void solve_numbers(lad_exec *x, const lad_slice *slice, lad_stack a, lad_stack info)
{
    const lad_stack w = lad_output(slice, 0);
    LAD_ASSIGN(x, w, REAL, a);
    lad_screen(x, w.dtype == a.dtype ? w : LAD_APPLY(x, ADD, w, w), info);
    lad_fill_nan(x, w, info);
    if (slice->plan->options.vectors) {
        lad_stack_copy(x, lad_output(slice, 1), lad_scalar(a.dtype, 1));
        lad_fill_nan(x, lad_output(slice, 1), info);
    }
}

static void run_eigh(lad_exec *x, const lad_slice *slice)
{
    if (slice->plan->input_count == 2) {
        solve(x, slice, (lad_selection){0});
        return;
    }
    const lad_options *options = &slice->plan->options;
    const lad_stack w = lad_output(slice, 0), info = lad_cleared_info(x, slice),
                    a = lad_hermitian_input(x, slice, 0);
    if (a.rows == 1 && !options->verify) {
        solve_numbers(x, slice, a, info);
        return;
    }
    /* A row-major matrix is taken as it lies, as a^T = conj(a), which has the conjugate vectors. */
    const bool flips = !lad_is_column_major(a), upper = options->upper != flips;
    const lad_stack source = flips ? lad_transposed(a) : a;
    const lad_stack work =
        options->vectors ? lad_workplace(x, lad_output(slice, 1)) : lad_place_to_factor(x, slice, source);
    lad_load_hermitian(x, work, source, upper, info);
    lad_syevd(x, work, upper, w, options->vectors || options->verify, info);
    lad_fill_nan(x, w, info);

    if (options->verify) {
        const lad_stack whole = lad_hermitian(x, source, upper);
        const lad_stack misfit = lad_misfit(x, whole, lad_scaled_columns(x, work, w), whole, work);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_with_orthogonality(x, misfit, work));
    }
    if (options->vectors) {
        lad_fill_nan(x, work, info);
        lad_stack_copy(x, lad_output(slice, 1), flips ? lad_conjugated(work) : work);
    }
}
LAD_COMPOSE(eigh, .run = run_eigh);

static void run_eigh_by_index(lad_exec *x, const lad_slice *slice)
{
    solve(x, slice, (lad_selection){.first = slice->plan->options.kth});
}
LAD_COMPOSE(eigh_by_index, .run = run_eigh_by_index);

static void run_eigh_by_value(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    solve(x, slice,
          (lad_selection){.by_value = true,
                          .above = lad_option_given(options, LAD_OPT_ABOVE) ? options->start.re : -INFINITY,
                          .up_to = lad_option_given(options, LAD_OPT_UP_TO) ? options->stop.re : INFINITY});
}
LAD_COMPOSE(eigh_by_value, .run = run_eigh_by_value);

static void run_pinvh(lad_exec *x, const lad_slice *slice)
{
    const lad_stack inverse = lad_output(slice, 0), info = lad_cleared_info(x, slice),
                    a = lower_input(x, slice, 0);
    const lad_stack v = lad_stack_like(x, a),
                    w = lad_stack_new(x, lad_dtype_real(a.dtype), a.count, a.rows, 1);
    lad_load_hermitian(x, v, a, false, info);
    lad_syevd(x, v, false, w, true, info);
    const lad_stack kept = lad_is_significant(x, LAD_APPLY(x, ABS, w), a.rows, &slice->plan->options);
    LAD_ASSIGN(x, w, WHERE, kept, LAD_APPLY(x, DIVIDE, lad_scalar(w.dtype, 1), w), lad_zero(w.dtype));
    lad_gemm(x, (lad_scaling){.alpha = {1}}, lad_scaled_columns(x, v, w), lad_adjoint(v), inverse);
    lad_screen(x, inverse, info);
    lad_fill_nan(x, inverse, info);
    lad_count_kept(x, lad_output(slice, 1), kept, info);
}
LAD_COMPOSE(pinvh, .run = run_pinvh);
