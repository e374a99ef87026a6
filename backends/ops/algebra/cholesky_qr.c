#include "backends/ops/algebra/cholesky_qr.h"

#include "backends/ops/algebra/attempt.h"
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/scaling.h"

/* A pass goes by blocks of rows, which threads share better than they do one thin product, and which keep
 * each sum short. The blocks' products with themselves take a sixteenth of the matrix's memory. */
#define LEAST_BLOCK_ROWS INT64_C(1024)
#define BLOCK_ROWS_PER_COLUMN 16
/* The most that the first pass may leave of orthonormality, for each rounding in a^H a. */
#define MOST_LOSS 0.0025
/* An entry of Q^H Q has the rounding of a^H a, times the norms of two columns of the scaled inverse. */
#define MOST_MAGNIFICATION 5.0
/* Where less than this of a column of Q lies below the top square, LAPACK may find nothing to reflect. */
#define LEAST_TAIL 0.03
/* A correction leaves at most about this many times epsilon condition^2 of the error. */
#define ROUNDINGS_PER_STEP 4.0
#define MOST_CORRECTIONS 4

static int64_t block_rows(lad_stack a)
{
    const int64_t rows = BLOCK_ROWS_PER_COLUMN * a.cols;
    return rows > LEAST_BLOCK_ROWS ? rows : LEAST_BLOCK_ROWS;
}

/* One matrix in two parts: 0 is a stack of its whole blocks, and 1 has the rows that are left. */
static lad_stack part_of(lad_stack a, int64_t height, int part)
{
    const int64_t whole = a.rows / height;
    if (part == 1) {
        a = lad_block(a, whole * height, 0, a.rows % height, a.cols);
        a.count = a.rows > 0;
        return a;
    }
    a.count = whole;
    a.rows = height;
    a.stride = height * a.row_step;
    return a;
}

/* A new matrix: a^H b. */
static lad_stack inner_products(lad_exec *x, lad_stack a, lad_stack b)
{
    const lad_stack total = lad_stack_new(x, a.dtype, 1, a.cols, b.cols);
    const size_t mark = x->used;
    const bool is_gram = a.data == b.data, by_rows = !lad_is_column_major(a);
    /* BLAS conjugates only what it transposes: a^H b is the conjugate of a^T conj(b). */
    const bool conjugates = is_gram ? a.conjugate : by_rows && lad_dtype_in(a.dtype, LAD_DTYPES_COMPLEX);
    if (conjugates) {
        a = lad_conjugated(a);
        b = is_gram ? a : lad_stack_clone(x, lad_conjugated(b));
    }
    const int64_t height = block_rows(a), pieces = (a.rows + height - 1) / height;
    const lad_stack packed = lad_stack_new(x, a.dtype, pieces, a.cols, b.cols);
    const bool flips = is_gram && by_rows;
    for (int part = 0; part < 2; part++) {
        const lad_stack left = part_of(a, height, part),
                        sums = lad_substack(packed, part * (a.rows / height), left.count);
        lad_gemm(x, (lad_scaling){.alpha = {1}, .may_be_hermitian = is_gram}, lad_adjoint(left),
                 part_of(b, height, part), flips ? lad_transposed(sums) : sums);
    }
    const lad_stack by_pieces = lad_stack_packed(packed.data, a.dtype, 1, a.cols * b.cols, pieces);
    const lad_stack sum = lad_stack_packed(
        lad_reduce_columns(x, LAD_REDUCE_SUM, lad_transposed(by_pieces)).data, a.dtype, 1, a.cols, b.cols);
    /* The transpose of a Hermitian matrix is its conjugate. */
    lad_stack_copy(x, total, conjugates != flips ? lad_conjugated(sum) : sum);
    x->used = mark;
    return total;
}

/* A GPU divides one call among its processors as well as it would a batch. */
static int64_t rows_at_once(const lad_exec *x, lad_stack a)
{
    return lad_backend_is_host(x->dispatcher->backend) || a.rows == 0 ? block_rows(a) : a.rows;
}

/* out = alpha a c + beta out. */
static void multiply(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack c, lad_stack out)
{
    const int64_t height = rows_at_once(x, a);
    for (int part = 0; part < 2; part++)
        lad_gemm(x, scaling, part_of(a, height, part), c, part_of(out, height, part));
}

/* a = a r^-1. */
static void divide(lad_exec *x, lad_stack a, lad_stack r)
{
    const int64_t height = rows_at_once(x, a);
    for (int part = 0; part < 2; part++)
        lad_trsm(x, (lad_triangle){.of = lad_transposed(r)}, NULL, lad_transposed(part_of(a, height, part)));
}

/* Whether products of vectors of these lengths, and their rounding errors, are normal numbers. */
static bool are_in_range(lad_exec *x, lad_stack lengths, lad_dtype dtype)
{
    return lad_are_within(x, lengths, lad_dtype_real(dtype) == LAD_F32 ? 0x1p40 : 0x1p400);
}

/* Replaces the upper triangle of `a` by its Cholesky factor, with NaN if it has none. */
static void factor_gram(lad_exec *x, lad_stack a)
{
    const lad_stack info = lad_info_new(x, 1);
    lad_load_hermitian(x, a, a, true, info);
    lad_potrf(x, a, true, info);
    lad_fill_nan(x, a, info);
}

bool lad_cholesky_qr_begin(lad_exec *x, lad_stack given, lad_cholesky_qr *qr)
{
    const lad_stack a = given.rows > LAD_MAX_SINGLE_REFLECTOR ? lad_widened(x, given) : given;
    const lad_stack r = inner_products(x, a, a), inverse = lad_stack_like(x, r);
    factor_gram(x, r);
    const lad_stack lengths = lad_reduce_columns(x, LAD_REDUCE_NORM, r);
    if (!are_in_range(x, lengths, given.dtype) || x->status != LAD_OK)
        return false;
    lad_set_identity(x, inverse);
    lad_trsm(x, (lad_triangle){r, .upper = true}, NULL, inverse);

    const size_t mark = x->used;
    const lad_stack scaled = lad_stack_clone(x, inverse);
    lad_multiply_by(x, scaled, lad_transposed(lengths));
    const lad_stack norms = lad_reduce_columns(x, LAD_REDUCE_NORM, scaled);
    const double longest = lad_fetch_largest(x, norms),
                 condition = lad_fetch_largest(x, lad_reduce_matrices(x, LAD_REDUCE_NORM, norms));
    x->used = mark;
    *qr = (lad_cholesky_qr){a, r, r, inverse, lengths, condition, longest * longest <= MOST_MAGNIFICATION};
    return condition * condition * lad_epsilon(a.dtype) <= MOST_LOSS && x->status == LAD_OK;
}

bool lad_cholesky_qr_finish(lad_exec *x, lad_cholesky_qr *qr, const lad_stack *room)
{
    if (qr->is_orthonormal && !lad_takes_every_step(x))
        return true;
    const lad_stack a = qr->basis, first = qr->r;
    const lad_stack basis = room && room->dtype == a.dtype ? *room : lad_stack_like(x, a);
    /* Multiplying by the inverse would leave a residual that grows with the condition number. */
    lad_stack_copy(x, basis, a);
    divide(x, basis, first);
    if (!lad_cholesky_qr_begin(x, basis, qr))
        return false;
    qr->r = lad_times(x, qr->last, first);
    return qr->is_orthonormal;
}

/* Writes Q's top square over a triangle that makes its columns orthonormal. */
static bool shorten(lad_exec *x, lad_stack a, lad_stack r, lad_stack q)
{
    if (x->status != LAD_OK)
        return false;
    const size_t mark = x->used;
    const int64_t n = a.cols;
    const lad_stack top = lad_block(q, 0, 0, n, n), tail = lad_stack_like(x, r);
    lad_stack_copy(x, top, lad_block(a, 0, 0, n, n));
    divide(x, top, r);
    lad_set_identity(x, tail);
    lad_subtract_product(x, tail, lad_adjoint(top), top);
    factor_gram(x, tail);
    lad_stack_copy(x, lad_block(q, n, 0, n, n), tail);
    const bool is_clear = lad_are_within(x, LAD_APPLY(x, ABS, lad_diagonal(tail)), 1 / LEAST_TAIL);
    x->used = mark;
    return is_clear && x->status == LAD_OK;
}

/* Householder's steps depend on the rows below the top square only through their products with each other, so
 * they take the same signs on the shortened Q. A first pass's is near enough to foretell a failure. */
bool lad_cholesky_qr_finish_with_signs(lad_exec *x, lad_cholesky_qr *qr, const lad_stack *room,
                                       lad_stack signs)
{
    const lad_stack a = qr->basis, q = lad_stack_new(x, a.dtype, 1, 2 * a.cols, a.cols);
    if (!shorten(x, a, qr->r, q))
        return false;
    if ((!qr->is_orthonormal || lad_takes_every_step(x)) &&
        !(lad_cholesky_qr_finish(x, qr, room) && shorten(x, a, qr->r, q)))
        return false;
    lad_geqrf(x, q, lad_info_new(x, 1));
    LAD_ASSIGN(x, signs, WHERE, lad_below(x, LAD_APPLY(x, REAL, lad_diagonal(q)), 0), lad_scalar(a.dtype, -1),
               lad_scalar(a.dtype, 1));
    return true;
}

/* out = a c. Destroys c. BLAS cannot conjugate a matrix as it lies, so a conjugate goes to the other two. */
static void multiply_held(lad_exec *x, lad_stack a, lad_stack c, lad_stack out)
{
    const bool conjugates = a.conjugate;
    const lad_stack product = out.dtype == a.dtype ? out : lad_stack_new(x, a.dtype, 1, out.rows, out.cols);
    a.conjugate = false;
    lad_stack_copy(x, c, conjugates ? lad_conjugated(c) : c);
    multiply(x, (lad_scaling){.alpha = {1}}, a, c, product);
    lad_stack_convert(x, out, conjugates ? lad_conjugated(product) : product);
}

void lad_cholesky_qr_form(lad_exec *x, const lad_cholesky_qr *qr, lad_stack signs, lad_stack out)
{
    const size_t mark = x->used;
    if (qr->basis.data == out.data)
        divide(x, out, LAD_APPLY(x, MULTIPLY, qr->last, signs));
    if (qr->basis.data != out.data || lad_takes_every_step(x))
        multiply_held(x, qr->basis, LAD_APPLY(x, MULTIPLY, qr->inverse, lad_transposed(signs)), out);
    x->used = mark;
}

void lad_cholesky_qr_multiply(lad_exec *x, const lad_cholesky_qr *qr, lad_stack c, lad_stack out)
{
    const size_t mark = x->used;
    multiply_held(x, qr->basis, lad_times(x, qr->inverse, lad_stack_cast(x, c, qr->r.dtype)), out);
    x->used = mark;
}

/* Whether what a correction of these sizes leaves of the error is within a rounding of `bounds`. */
static bool is_settled(lad_exec *x, const lad_cholesky_qr *qr, lad_stack sizes, lad_stack bounds)
{
    LAD_COMPUTE(x, sizes, "subtract(multiply(a, b), c)", sizes,
                lad_scalar(LAD_F64, ROUNDINGS_PER_STEP * qr->condition * qr->condition), bounds);
    return lad_fetch_largest(x, sizes) <= 0;
}

/* It stops when the solution is exact but for the residual's rounding. That noise may hide it in an
 * ill-conditioned problem, and after the last correction it is enough to be backward stable, as QR is. */
bool lad_solve_seminormal(lad_exec *x, const lad_cholesky_qr *qr, lad_stack b, lad_stack solution)
{
    const lad_stack sides = lad_stack_new(x, solution.dtype, solution.count, b.rows, b.cols),
                    residual = lad_side_by_side(sides), y = lad_side_by_side(solution),
                    units = lad_transposed(qr->lengths);
    lad_stack_convert(x, sides, b);
    const lad_stack lengths = lad_reduce_columns(x, LAD_REDUCE_NORM, residual);
    LAD_ASSIGN(x, lengths, WHERE, lad_stack_cast(x, lengths, LAD_BOOL), lengths, lad_scalar(LAD_F64, 1));
    if (!are_in_range(x, lengths, LAD_F64) || x->status != LAD_OK)
        return false;

    const size_t mark = x->used;
    lad_stack_copy(x, y, lad_zero(y.dtype));
    for (int corrections = 0; x->status == LAD_OK; corrections++) {
        const lad_stack step = inner_products(x, qr->basis, residual);
        lad_trsm(x, (lad_triangle){.of = lad_adjoint(qr->r)}, NULL, step);
        const lad_stack change_of_fit = lad_reduce_columns(x, LAD_REDUCE_NORM, step);
        lad_trsm(x, (lad_triangle){qr->r, .upper = true}, NULL, step);
        LAD_ASSIGN(x, y, ADD, y, step);
        const lad_stack sizes = lad_weighted_norms(x, y, units);
        if (corrections > 0 && is_settled(x, qr, lad_weighted_norms(x, step, units), sizes) &&
            !lad_takes_every_step(x))
            return true;
        if (corrections == MOST_CORRECTIONS) {
            LAD_COMPUTE(x, sizes, "add(a, multiply(b, c))", sizes, lad_scalar(LAD_F64, qr->condition),
                        lad_reduce_columns(x, LAD_REDUCE_NORM, residual));
            return is_settled(x, qr, change_of_fit, sizes);
        }
        if (corrections > 0)
            lad_stack_convert(x, sides, b);
        multiply(x, (lad_scaling){.alpha = {-1}, .beta = {1}}, qr->basis, y, residual);
        x->used = mark;
    }
    return false;
}
