/* A few eigenvalues or singular values. Lanczos finds them where it suits. The whole decomposition does
 * elsewhere, and in a retry for the matrices on which Lanczos gave up. */
#include "backends/ops/algebra/lanczos.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/pairs.h"
#include "backends/ops/algebra/ranking.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/operands.h"

#include <math.h>

/* What shift and invert may leave of a residual, in roundings of the Frobenius norm. */
#define MOST_INVERTED_RESIDUAL 8

enum { A, START, B };

static bool is_shifted(const lad_options *options)
{
    return lad_option_given(options, LAD_OPT_NEAR);
}

/* The whole slice's problem, with room for its results. */
static lad_lanczos problem_of(lad_exec *x, const lad_slice *slice, lad_stack a, bool is_singular,
                              lad_stack info)
{
    const lad_options *options = &slice->plan->options;
    lad_lanczos p = {a, .which = options->which, .options = options};
    p.values = lad_stack_new(x, lad_dtype_real(a.dtype), slice->count, options->count, 1);
    p.left = lad_stack_new(x, a.dtype, slice->count, a.rows, is_singular ? options->count : 0);
    p.right = lad_stack_new(x, a.dtype, slice->count, a.cols, options->count);
    lad_info_merge(x, info, lad_not_finite(x, a));
    if (slice->plan->input_count > START) {
        p.start = lad_input(x, slice, START);
        lad_info_merge(x, info, lad_not_finite(x, p.start));
    }
    return p;
}

/* For one matrix. Marks it in `info` if it needs a retry. */
typedef void method(lad_exec *x, const lad_lanczos *p, lad_stack info);

/* Tells whether every value has converged, as a dry run takes them to. */
static bool search(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    const bool has_values = lad_lanczos_run(x, p) || x->is_dry_run;
    lad_info_mark(x, info, lad_scalar(LAD_BOOL, !has_values), LAD_INFO_RETRY);
    return has_values && (!lad_any_positive(x, LAD_APPLY(x, ISNAN, p->values)) || x->is_dry_run);
}

static void search_directly(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    search(x, p, info);
}

/* The vectors are accurate only beside the inverse's norm, which a shift near an eigenvalue makes huge. One
 * more solve damps their errors outside the space that they span, and a's own eigenproblem there those
 * inside.
 */
static void refine(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    const lad_stack q = lad_stack_clone(x, p->right), own = lad_info_new(x, 1);
    lad_factored_solve(x, p->inverse, NULL, q);
    lad_normalize_columns(x, q);
    lad_screen(x, q, own);
    lad_orgqr(x, q, q, lad_geqrf(x, q, own));
    const lad_stack image = lad_times(x, p->a, q), small = lad_times(x, lad_adjoint(q), image);
    lad_load_hermitian(x, small, small, false, own);
    lad_syevd(x, small, false, p->values, true, own);
    lad_stack_copy(x, p->right, lad_times(x, q, small));

    const lad_stack residual = lad_scaled_columns(x, p->right, p->values);
    lad_subtract_product(x, residual, image, small);
    const lad_stack worst =
        lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_reduce_columns(x, LAD_REDUCE_NORM, residual));
    const lad_stack error = lad_relative(x, lad_in_double(x, worst), lad_frobenius_norm(x, p->a));
    const double most = fmax(MOST_INVERTED_RESIDUAL * lad_epsilon(q.dtype), p->options->tolerance);
    lad_info_mark(x, info, lad_not_below(x, error, most), LAD_INFO_RETRY);
    lad_info_mark(x, info, own, LAD_INFO_RETRY);
}

static void search_inverted(lad_exec *x, const lad_lanczos *given, lad_stack info)
{
    const lad_stack lu = lad_stack_clone(x, given->a), pivots = lad_stack_new(x, LAD_I32, 1, lu.rows, 1);
    const double shift = given->options->value.re;
    LAD_ASSIGN(x, lad_diagonal(lu), SUBTRACT, lad_diagonal(lu), lad_scalar(lu.dtype, shift));
    const lad_stack own = lad_not_finite(x, lu);
    /* Solving with a zero pivot leaves the range, and so ends the search. */
    lad_info_merge(x, own, lad_getrf(x, lu, pivots, own, LAD_INFO_NOT_FINITE));
    const lad_factored inverse = lad_factored_lu(lu, pivots);
    lad_lanczos p = *given;
    p.inverse = &inverse;
    p.which = is_shifted(p.options) ? p.which : LAD_WHICH_LARGEST;
    lad_info_mark(x, info, own, LAD_INFO_RETRY);
    const bool has_converged = search(x, &p, info);
    LAD_ASSIGN(x, p.values, ADD, LAD_APPLY(x, DIVIDE, lad_scalar(p.values.dtype, 1), p.values),
               lad_scalar(p.values.dtype, shift));
    if (has_converged)
        refine(x, &p, info);
}

static void search_singular(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    if (!search(x, p, info))
        return;
    /* Each restart has added its rounding. The SVD of a v sheds that from the values and the left vectors. */
    const lad_stack q = lad_stack_clone(x, p->right), own = lad_info_new(x, 1);
    const lad_stack vh = lad_stack_new(x, q.dtype, 1, q.cols, q.cols);
    lad_orgqr(x, q, q, lad_geqrf(x, q, own));
    const lad_stack image = lad_times(x, p->a, q);
    lad_screen(x, image, own);
    lad_gesvd(x, image, p->values, &p->left, &vh, own);
    lad_stack_copy(x, p->right, lad_times(x, q, lad_adjoint(vh)));
    lad_info_mark(x, info, own, LAD_INFO_RETRY);
}

static void search_each(lad_exec *x, method *search_one, const lad_lanczos *all, lad_stack info)
{
    const lad_cost before = lad_exec_cost_so_far(x);
    for (int64_t i = 0; i < (x->is_dry_run ? 1 : info.count) && x->status == LAD_OK; i++) {
        const size_t mark = x->used;
        const lad_stack own = lad_substack(info, i, 1);
        lad_lanczos one = *all;
        one.a = lad_matrix_at(all->a, i);
        one.start = all->start.data ? lad_matrix_at(all->start, i) : all->start;
        one.values = lad_substack(all->values, i, 1);
        one.left = lad_substack(all->left, i, 1);
        one.right = lad_substack(all->right, i, 1);
        if (!lad_any_positive(x, lad_stack_cast(x, own, LAD_BOOL)) || x->is_dry_run)
            search_one(x, &one, own);
        x->used = mark;
    }
    lad_exec_count_as(x, before, (double)info.count);
}

static bool may_search(const lad_slice *slice, const lad_lanczos *p)
{
    return slice->retries == 0 && lad_lanczos_suits(p->a.cols, p->values.rows);
}

static void decompose_hermitian(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    const size_t mark = x->used;
    const lad_stack v = lad_stack_new(x, p->a.dtype, info.count, p->a.rows, p->a.cols);
    const lad_stack w = lad_stack_new(x, p->values.dtype, info.count, p->a.rows, 1);
    const bool vectors = p->options->vectors || p->options->verify;
    lad_stack_copy(x, v, p->a);
    lad_load_hermitian(x, v, v, false, info);
    lad_syevd(x, v, false, w, vectors, info);
    lad_stack keys = w;
    if (is_shifted(p->options))
        keys =
            LAD_APPLY(x, DIVIDE, lad_scalar(LAD_F64, 1),
                      LAD_APPLY(x, SUBTRACT, lad_in_double(x, w), lad_scalar(LAD_F64, p->options->value.re)));
    const lad_stack best = lad_best_positions(x, keys, p->which, p->values.rows);
    lad_stack_copy(x, p->values, lad_picked_entries(x, w, best));
    if (vectors)
        lad_stack_copy(x, p->right, lad_picked_columns(x, v, best));
    x->used = mark;
}

static void decompose_general(lad_exec *x, const lad_lanczos *p, lad_stack info)
{
    const size_t mark = x->used;
    const bool vectors = p->options->vectors || p->options->verify;
    const int64_t m = p->a.rows, n = p->a.cols, count = vectors ? info.count : 0;
    const lad_stack work = lad_stack_new(x, p->a.dtype, info.count, m, n);
    const lad_stack s = lad_stack_new(x, p->values.dtype, info.count, n, 1);
    const lad_stack u = lad_stack_new(x, p->a.dtype, count, m, n),
                    vh = lad_stack_new(x, p->a.dtype, count, n, n);
    lad_stack_copy(x, work, p->a);
    lad_gesvd(x, work, s, vectors ? &u : NULL, vectors ? &vh : NULL, info);
    const int64_t k = p->values.rows, first = p->which == LAD_WHICH_LARGEST ? 0 : n - k;
    lad_stack_copy(x, p->values, lad_block(s, first, 0, k, 1));
    if (vectors) {
        lad_stack_copy(x, p->left, lad_block(u, 0, first, m, k));
        lad_stack_copy(x, p->right, lad_adjoint(lad_block(vh, first, 0, k, n)));
    }
    x->used = mark;
}

static lad_stack arranged_vectors(lad_exec *x, lad_stack vectors, lad_stack order, lad_stack is_missing)
{
    const lad_stack arranged = lad_picked_columns(x, vectors, order),
                    nan = lad_stack_new(x, vectors.dtype, 1, 1, 1);
    lad_fill_nan(x, nan, lad_stack_clone(x, lad_scalar(LAD_I32, 1))); /* both parts of a complex number */
    LAD_ASSIGN(x, arranged, WHERE, lad_transposed(is_missing), nan, arranged);
    return arranged;
}

/* Sorts the results. The values that have not converged come last, as NaN with their vectors, and info counts
 * them. */
static void arrange(lad_exec *x, lad_lanczos *p, bool descending, lad_stack info)
{
    lad_fill_nan(x, p->values, info);
    const lad_stack order =
        lad_ascending_order(x, descending ? LAD_APPLY(x, NEGATIVE, p->values) : p->values);
    p->values = lad_picked_entries(x, p->values, order);
    const lad_stack is_missing = LAD_APPLY(x, ISNAN, p->values);
    const lad_stack missing = lad_reduce_columns(x, LAD_REDUCE_SUM, lad_stack_cast(x, is_missing, LAD_F64));
    lad_info_merge(x, info, lad_stack_cast(x, missing, LAD_I32));
    if (!p->options->vectors && !p->options->verify)
        return;
    p->right = arranged_vectors(x, p->right, order, is_missing);
    if (p->left.cols > 0)
        p->left = arranged_vectors(x, p->left, order, is_missing);
}

/* True if there is nothing to find, and then the slice is done. */
static bool finish_if_empty(lad_exec *x, const lad_slice *slice)
{
    const bool is_empty = slice->count == 0 || slice->plan->options.count == 0;
    if (is_empty && slice->plan->options.verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_zero(LAD_F64));
    return is_empty;
}

/* With b = L L^H, the problem a v = w b v is (L^-1 a L^-H) y = w y, for y = L^H v. Gives L. */
static lad_stack reduce_to_standard(lad_exec *x, const lad_slice *slice, lad_lanczos *p, lad_stack info)
{
    const lad_stack b = lad_hermitian_input(x, slice, B), factor = lad_stack_like(x, b),
                    own = lad_not_finite(x, b);
    lad_info_merge(x, info, own);
    lad_load_hermitian(x, factor, b, false, own);
    lad_potrf(x, factor, false, own);
    lad_info_mark(x, info, own, LAD_INFO_B_NOT_POSITIVE);

    const lad_stack reduced = lad_stack_new(x, b.dtype, slice->count, b.rows, b.cols);
    lad_stack_copy(x, reduced, p->a);
    lad_trsm(x, (lad_triangle){.of = factor}, NULL, reduced);
    lad_trsm(x, (lad_triangle){.of = lad_conjugated(factor)}, NULL, lad_transposed(reduced));
    lad_screen(x, reduced, info);
    p->a = reduced;
    p->start = lad_times(x, lad_adjoint(factor), p->start);
    return factor;
}

static void run_eigsh(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack info = lad_cleared_info(x, slice);
    if (finish_if_empty(x, slice))
        return;
    const lad_stack a = lad_hermitian_input(x, slice, A);
    lad_lanczos p = problem_of(x, slice, options->strict ? lad_hermitian(x, a, false) : a, false, info);
    const bool has_b = slice->plan->input_count > B;
    const lad_stack factor = has_b ? reduce_to_standard(x, slice, &p, info) : p.a;
    if (x->status != LAD_OK)
        return;
    /* The values that are smallest after a shift lie inside the inverse's spectrum. */
    const bool wants_smallest = p.which == LAD_WHICH_SMALLEST;
    if (!may_search(slice, &p) || (is_shifted(options) && wants_smallest))
        decompose_hermitian(x, &p, info);
    else
        search_each(x, is_shifted(options) || wants_smallest ? search_inverted : search_directly, &p, info);
    arrange(x, &p, false, info);

    lad_stack_copy(x, lad_output(slice, 0), p.values);
    if (options->verify) {
        const lad_stack misfit = lad_misfit(x, p.a, lad_scaled_columns(x, p.right, p.values), p.a, p.right);
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, lad_with_orthogonality(x, misfit, p.right));
    }
    if (!options->vectors)
        return;
    if (has_b)
        lad_trsm(x, (lad_triangle){lad_adjoint(factor), .upper = true}, NULL, p.right);
    lad_stack_copy(x, lad_output(slice, 1), p.right);
}
LAD_COMPOSE(eigsh, .run = run_eigsh, .retry = run_eigsh);

static lad_stack svds_residual(lad_exec *x, const lad_lanczos *p)
{
    const lad_stack right = lad_misfit(x, p->a, lad_scaled_columns(x, p->left, p->values), p->a, p->right);
    const lad_stack left =
        lad_misfit(x, p->a, lad_scaled_columns(x, p->right, p->values), lad_adjoint(p->a), p->left);
    const lad_stack misfit = LAD_APPLY(x, MAXIMUM, left, right);
    return lad_with_orthogonality(x, lad_with_orthogonality(x, misfit, p->left), p->right);
}

static void run_svds(lad_exec *x, const lad_slice *slice)
{
    const lad_options *options = &slice->plan->options;
    const lad_stack info = lad_cleared_info(x, slice);
    if (finish_if_empty(x, slice))
        return;
    /* A wide matrix is taken as a^T = conj(v) diag(s) u^T. */
    const lad_stack given = lad_input(x, slice, A);
    const bool flips = given.rows < given.cols;
    lad_lanczos p = problem_of(x, slice, flips ? lad_transposed(given) : given, true, info);
    if (flips && p.start.data)
        p.start = lad_conjugated(p.start);
    if (x->status != LAD_OK)
        return;
    if (may_search(slice, &p) && p.which == LAD_WHICH_LARGEST)
        search_each(x, search_singular, &p, info);
    else
        decompose_general(x, &p, info);
    arrange(x, &p, true, info);

    lad_stack_copy(x, lad_output(slice, options->vectors), p.values);
    if (options->verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, svds_residual(x, &p));
    if (!options->vectors)
        return;
    lad_stack_copy(x, lad_output(slice, 0), flips ? lad_conjugated(p.right) : p.left);
    lad_stack_copy(x, lad_output(slice, 2), flips ? lad_transposed(p.left) : lad_adjoint(p.right));
}
LAD_COMPOSE(svds, .run = run_svds, .retry = run_svds);
