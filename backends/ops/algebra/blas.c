#include "backends/ops/algebra/blas.h"

#include "backends/ops/algebra/steps.h"
#include "protocol/least.h"

#include <math.h>

/* The terms of a piece of a long sum: as a rule; for a matrix times a vector along its lines, which sums in
 * the lanes of a register and would be slowed by short runs; and where the sum is rounded to 16 bits. */
#define PIECE INT64_C(256)
#define CONTIGUOUS_PIECE 4096
#define HALF_PIECE 16384
/* The pieces' results take at most this share of the operands' memory, and so of the time. */
#define MAX_SHARE 0.125
#define MIN_PIECES 4
/* From these orders, the product of a matrix and its adjoint computes one triangle. A GPU's routine for that
 * does not divide a long sum among its processors, so it needs a large result to fill them. */
#define LEAST_HOST_HERK_ORDER 24
#define LEAST_GPU_HERK_ORDER 1024
/* With fewer real terms than this, mirroring the triangle takes the host longer than computing the other, up
 * to the order from which either is bound by memory. */
#define LEAST_HOST_HERK_TERMS 256
#define MEMORY_BOUND_ORDER 512
#define MIRRORED_ORDER 128

/* c = beta c + for each row of a and column of b, a sum with one term for each pair of their entries. */
typedef void inner_sum(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c);

static double elements(lad_stack a)
{
    return (double)a.count * (double)a.rows * (double)a.cols;
}

static int64_t piece_length(lad_stack a, lad_stack b, lad_stack c)
{
    const bool contiguous =
        a.col_step == 1 && b.row_step == 1 && lad_shorter_side(c) == 1 && lad_longer_side(c) > 1;
    const int64_t least = lad_dtype_in(c.dtype, LAD_DTYPES_HALF) ? HALF_PIECE
                          : contiguous                           ? CONTIGUOUS_PIECE
                                                                 : PIECE;
    const double affordable = (double)a.cols * elements(c) / (MAX_SHARE * (elements(a) + elements(b)));
    return (int64_t)ceil(fmax((double)least, fmin(affordable, (double)a.cols)) / PIECE) * PIECE;
}

/* The first `count` blocks of `length` columns of one matrix, as a stack. */
static lad_stack column_blocks(lad_stack a, int64_t length, int64_t count)
{
    a.stride = length * a.col_step;
    a.cols = length;
    a.count = count;
    return a;
}

/* For a column-major c in single precision. */
static void add_pieces(lad_exec *x, inner_sum *sum, lad_scaling scaling, lad_stack a, lad_stack b,
                       lad_stack c, int64_t length)
{
    const lad_scaling fresh = {{scaling.alpha[0], scaling.alpha[1]},
                               .fast = scaling.fast,
                               .may_be_hermitian = scaling.may_be_hermitian};
    const int64_t k = a.cols, whole = (k - 1) / length, parts = whole + 1;
    /* Each matrix of c has `parts` of these in a row. */
    const lad_stack partial = lad_stack_new(x, c.dtype, c.count * parts, c.rows, c.cols);
    if (x->status != LAD_OK)
        return;
    const bool by_matrices = c.count < whole;
    for (int64_t i = 0; by_matrices && i < c.count; i++)
        sum(x, fresh, column_blocks(lad_matrix_at(a, i), length, whole),
            lad_transposed(column_blocks(lad_transposed(lad_matrix_at(b, i)), length, whole)),
            lad_substack(partial, i * parts, whole));
    for (int64_t part = by_matrices ? whole : 0; part < parts; part++) {
        const int64_t first = part * length, terms = lad_least(length, k - first);
        lad_stack results = lad_substack(partial, part, c.count);
        results.stride *= parts;
        /* The last piece takes beta c. */
        if (part == whole && (scaling.beta[0] != 0 || scaling.beta[1] != 0))
            lad_stack_copy(x, results, c);
        sum(x, part == whole ? scaling : fresh, lad_block(a, 0, first, a.rows, terms),
            lad_block(b, first, 0, terms, b.cols), results);
    }
    const lad_stack by_parts = lad_stack_packed(partial.data, c.dtype, c.count, c.rows * c.cols, parts);
    const lad_stack totals = lad_reduce_columns(x, LAD_REDUCE_SUM, lad_transposed(by_parts));
    lad_stack_copy(x, c, lad_stack_packed(totals.data, c.dtype, c.count, c.rows, c.cols));
}

/* Runs `sum`; if it is long and in single precision, on a batch of pieces, which are then added in double.
 * Added in order, its error can grow as its length: a million equal terms lose all but two digits. */
static void sum_in_pieces(lad_exec *x, inner_sum *sum, lad_scaling scaling, lad_stack a, lad_stack b,
                          lad_stack c)
{
    const bool may_be_long =
        a.cols > MIN_PIECES * PIECE && lad_dtype_real(c.dtype) != LAD_F64 && !lad_is_empty(c);
    const int64_t length = may_be_long ? piece_length(a, b, c) : a.cols;
    if (a.cols <= MIN_PIECES * length) {
        sum(x, scaling, a, b, c);
        return;
    }
    const size_t mark = x->used;
    if (lad_dtype_in(c.dtype, LAD_DTYPES_HALF)) {
        const lad_stack wide = lad_stack_cast(x, c, LAD_F32), wide_a = lad_stack_cast(x, a, LAD_F32);
        add_pieces(x, sum, scaling, wide_a, lad_stack_cast(x, b, LAD_F32), wide, length);
        lad_stack_convert(x, c, wide);
    } else if (lad_is_column_major(c)) {
        add_pieces(x, sum, scaling, a, b, c, length);
    } else {
        add_pieces(x, sum, scaling, lad_transposed(b), lad_transposed(a), lad_transposed(c), length);
    }
    x->used = mark;
}

/* An input as a primitive's argument, in a call on `count` matrices. */
static lad_matrices shared_or_own(lad_stack a, int64_t count)
{
    lad_matrices matrices = lad_matrices_of(a);
    if (a.count != count)
        matrices.stride = 0;
    return matrices;
}

/* True if the matrices lie side by side as the columns of one, which 32-bit libraries can take. */
static bool columns_join(lad_stack a)
{
    return a.count > 1 && (a.cols == 1 || a.stride == a.cols * a.col_step) &&
           (a.rows == 1 || a.row_step == 1) && a.stride <= INT32_MAX / a.count;
}

static lad_stack joined(lad_stack a)
{
    if (a.cols == 1)
        a.col_step = a.stride;
    a.cols *= a.count;
    a.count = 1;
    return a;
}

/* BLAS can conjugate only a matrix that it transposes. */
static bool is_operand(lad_stack a)
{
    return (lad_is_column_major(a) && !a.conjugate) || lad_is_column_major(lad_transposed(a));
}

static lad_matrices operand(lad_stack a, int64_t count, lad_trans *trans)
{
    if (lad_is_column_major(a) && !a.conjugate) {
        *trans = LAD_TRANS_N;
        return shared_or_own(a, count);
    }
    *trans = a.conjugate ? LAD_TRANS_C : LAD_TRANS_T;
    return shared_or_own(lad_transposed(a), count);
}

typedef struct gemm_operands {
    lad_stack a, b, c;
} gemm_operands;

/* c^T = b^T a^T. */
static gemm_operands flipped(gemm_operands p)
{
    return (gemm_operands){lad_transposed(p.b), lad_transposed(p.a), lad_transposed(p.c)};
}

static bool folds(gemm_operands p)
{
    return p.a.count == 1 && columns_join(p.b) && columns_join(p.c);
}

static bool needs_no_copy(gemm_operands p)
{
    return lad_is_column_major(p.c) && is_operand(p.a) && is_operand(p.b);
}

static gemm_operands arranged(gemm_operands p)
{
    if (p.c.count > 1 && folds(flipped(p)))
        p = flipped(p);
    if (folds(p))
        p = (gemm_operands){p.a, joined(p.b), joined(p.c)};
    if (!lad_is_column_major(p.c) || (!needs_no_copy(p) && needs_no_copy(flipped(p))))
        return flipped(p);
    return p;
}

/* Makes Hermitian matrices of their lower triangles. The upper ones hold anything. */
static void mirror_lower(lad_exec *x, lad_stack c)
{
    const int64_t half = c.rows / 2, rest = c.rows - half;
    if (c.rows > MIRRORED_ORDER) {
        lad_stack_copy(x, lad_block(c, 0, half, half, rest), lad_adjoint(lad_block(c, half, 0, rest, half)));
        mirror_lower(x, lad_block(c, 0, 0, half, half));
        mirror_lower(x, lad_block(c, half, half, rest, rest));
        return;
    }
    const size_t mark = x->used;
    const lad_stack lower = lad_stack_like(x, c);
    lad_stack_call(x, LAD_SCREEN, c, &(lad_matrix_args){.b = lad_matrices_of(lower), .part = LAD_PART_LOWER});
    LAD_ASSIGN(x, c, ADD, lower, lad_adjoint(lower));
    lad_stack_copy(x, lad_diagonal(c), lad_diagonal(lower));
    x->used = mark;
}

/* The host's own kernels make the whole product exactly Hermitian. Its library does not. */
static bool herk_pays(const lad_exec *x, lad_dtype dtype, int64_t order, int64_t terms)
{
    if (terms < LEAST_HOST_HERK_ORDER)
        return false;
    if (!lad_backend_is_host(x->dispatcher->backend))
        return order >= LEAST_GPU_HERK_ORDER;
    const int64_t enough = LEAST_HOST_HERK_TERMS / (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 4 : 1);
    return order >= LEAST_HOST_HERK_ORDER &&
           (terms >= enough || order > MEMORY_BOUND_ORDER || !lad_has_middling_kernels(x, dtype));
}

/* Does a product by HERK, if its b is the adjoint of its a and that pays. */
static bool multiply_hermitian(lad_exec *x, lad_stack c, lad_matrix_args args)
{
    const bool is_real = lad_dtype_in(c.dtype, LAD_DTYPES_REAL), plain = args.trans_a == LAD_TRANS_N;
    const lad_trans other = plain ? args.trans_b : args.trans_a;
    if (!herk_pays(x, c.dtype, args.m, args.k) || args.m != args.n || args.a.data != args.b.data ||
        args.a.ld != args.b.ld || args.a.stride != args.b.stride || plain == (args.trans_b == LAD_TRANS_N) ||
        !(is_real || other == LAD_TRANS_C) || args.fast || args.alpha[1] != 0 || args.beta[0] != 0 ||
        args.beta[1] != 0)
        return false;
    args.trans_a = plain ? LAD_TRANS_N : LAD_TRANS_C;
    args.part = LAD_PART_LOWER;
    args.b = (lad_matrices){0};
    if (!lad_dispatcher_choose(x->dispatcher,
                               &(lad_call){.primitive = LAD_HERK, .dtype = c.dtype, .matrix = &args}))
        return false;
    lad_call_in_steps(x, LAD_HERK, c.dtype, &args);
    mirror_lower(x, c);
    return true;
}

static void multiply(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c)
{
    if (lad_is_empty(c) || x->status != LAD_OK)
        return;
    const size_t mark = x->used;
    if (a.cols == 0) {
        /* An empty sum is a product of zeros, which leaves beta to the primitive in every dtype. */
        const lad_stack zeros = lad_stack_new(x, c.dtype, 1, lad_longer_side(c), 1);
        lad_stack_copy(x, zeros, lad_zero(c.dtype));
        a = lad_block(zeros, 0, 0, c.rows, 1);
        b = lad_transposed(lad_block(zeros, 0, 0, c.cols, 1));
    }
    const gemm_operands p = arranged((gemm_operands){a, b, c});
    lad_matrix_args args = {.count = p.c.count,
                            .m = p.c.rows,
                            .n = p.c.cols,
                            .k = p.a.cols,
                            .c = lad_matrices_of(p.c),
                            .alpha = {scaling.alpha[0], scaling.alpha[1]},
                            .beta = {scaling.beta[0], scaling.beta[1]},
                            .fast = scaling.fast};
    args.a = operand(is_operand(p.a) ? p.a : lad_stack_clone(x, p.a), args.count, &args.trans_a);
    args.b = operand(is_operand(p.b) ? p.b : lad_stack_clone(x, p.b), args.count, &args.trans_b);
    if (!scaling.may_be_hermitian || !multiply_hermitian(x, p.c, args))
        lad_call_in_steps(x, LAD_GEMM, c.dtype, &args);
    x->used = mark;
}

void lad_gemm(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c)
{
    sum_in_pieces(x, multiply, scaling, a, b, c);
}

lad_stack lad_times(lad_exec *x, lad_stack a, lad_stack b)
{
    const lad_stack c = lad_stack_new(x, a.dtype, lad_joint_extent(a.count, b.count), a.rows, b.cols);
    lad_gemm(x, (lad_scaling){.alpha = {1}}, a, b, c);
    return c;
}

void lad_subtract_product(lad_exec *x, lad_stack c, lad_stack a, lad_stack b)
{
    lad_gemm(x, (lad_scaling){.alpha = {-1}, .beta = {1}}, a, b, c);
}

/* The right-hand sides of `a`, as one matrix if they share it. */
static lad_stack gathered(lad_stack a, lad_stack b)
{
    return a.count == 1 && columns_join(b) ? joined(b) : b;
}

void lad_trsm(lad_exec *x, lad_triangle t, const double *alpha, lad_stack b)
{
    if (lad_is_empty(b))
        return;
    b = gathered(t.of, b);
    const bool right = !lad_is_column_major(b);
    if (right) {
        b = lad_transposed(b);
        t = (lad_triangle){lad_transposed(t.of), !t.upper, t.unit_diagonal};
    }
    lad_matrix_args args = {.count = b.count,
                            .m = b.rows,
                            .n = b.cols,
                            .b = lad_matrices_of(b),
                            .alpha = {alpha ? alpha[0] : 1, alpha ? alpha[1] : 0},
                            .right = right,
                            .unit_diagonal = t.unit_diagonal};
    /* conj(t) x = b is t conj(x) = conj(b), which copies nothing. */
    const bool conjugates = !is_operand(t.of);
    if (conjugates) {
        t.of = lad_conjugated(t.of);
        args.alpha[1] = -args.alpha[1];
        lad_stack_copy(x, b, lad_conjugated(b));
    }
    args.a = operand(t.of, b.count, &args.trans_a);
    args.part = lad_part_of(t.upper == (args.trans_a == LAD_TRANS_N));
    lad_call_in_steps(x, LAD_TRSM, b.dtype, &args);
    if (conjugates)
        lad_stack_copy(x, b, lad_conjugated(b));
}

void lad_swap_rows(lad_exec *x, lad_stack pivots, bool undo, lad_stack b)
{
    if (lad_is_empty(b) || lad_is_empty(pivots))
        return;
    b = gathered(pivots, b);
    const lad_matrix_args args = {.count = b.count,
                                  .m = b.rows,
                                  .n = b.cols,
                                  .k = pivots.rows,
                                  .b = lad_matrices_of(b),
                                  .pivots = (int32_t *)pivots.data,
                                  .pivots_stride = shared_or_own(pivots, b.count).stride,
                                  .reverse = undo};
    lad_exec_call(x, (lad_call){.primitive = LAD_LASWP, .dtype = b.dtype, .matrix = &args});
}

void lad_reflect(lad_exec *x, lad_stack reflectors, lad_stack scalars, bool adjoint, lad_stack b)
{
    if (lad_is_empty(b) || lad_is_empty(scalars))
        return;
    b = gathered(reflectors, b);
    const lad_matrix_args args = {.count = b.count,
                                  .m = b.rows,
                                  .n = b.cols,
                                  .k = scalars.rows,
                                  .a = shared_or_own(reflectors, b.count),
                                  .b = lad_matrices_of(b),
                                  .values = scalars.data,
                                  .values_stride = shared_or_own(scalars, b.count).stride,
                                  .trans_a = adjoint ? LAD_TRANS_C : LAD_TRANS_N};
    lad_exec_call(x, (lad_call){.primitive = LAD_ORMQR, .dtype = b.dtype, .matrix = &args});
}

static lad_matrices points_as_columns(lad_exec *x, lad_stack points, int64_t count)
{
    const lad_stack columns = lad_transposed(points);
    return shared_or_own(lad_is_column_major(columns) ? columns : lad_stack_clone(x, columns), count);
}

/* Between the rows of a and the columns of `points`. */
static void distances(lad_exec *x, bool absolute, lad_stack a, lad_stack points, lad_stack out)
{
    const lad_stack b = lad_transposed(points);
    const size_t mark = x->used;
    if (lad_is_empty(out) || a.cols == 0) {
        lad_stack_copy(x, out, lad_zero(out.dtype));
        return;
    }
    const bool swapped = !lad_is_column_major(out);
    const lad_stack c = swapped ? lad_transposed(out) : out;
    lad_matrix_args args = {.count = c.count, .m = c.rows, .n = c.cols, .k = a.cols, .c = lad_matrices_of(c)};
    args.absolute = absolute;
    args.a = points_as_columns(x, swapped ? b : a, c.count);
    args.b = points_as_columns(x, swapped ? a : b, c.count);
    lad_exec_call(x, (lad_call){.primitive = LAD_SQDIST, .dtype = c.dtype, .matrix = &args});
    x->used = mark;
}

static void sum_squares(lad_exec *x, lad_scaling unused, lad_stack a, lad_stack points, lad_stack out)
{
    (void)unused;
    distances(x, false, a, points, out);
}

static void sum_moduli(lad_exec *x, lad_scaling unused, lad_stack a, lad_stack points, lad_stack out)
{
    (void)unused;
    distances(x, true, a, points, out);
}

void lad_cityblock(lad_exec *x, lad_stack a, lad_stack b, lad_stack out)
{
    sum_in_pieces(x, sum_moduli, (lad_scaling){0}, a, lad_transposed(b), out);
}

void lad_sqdist(lad_exec *x, lad_stack a, lad_stack b, lad_stack out)
{
    sum_in_pieces(x, sum_squares, (lad_scaling){0}, a, lad_transposed(b), out);
}
