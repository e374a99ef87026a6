#include "backends/ops/algebra/long_sums.h"

#include "protocol/least.h"

#include <math.h>

/* The terms of a piece: as a rule; for a matrix times a vector along its lines, which sums in the lanes of a
 * register and would be slowed by short runs; and where the sum is rounded to 16 bits. */
#define PIECE 256
#define CONTIGUOUS_PIECE 4096
#define HALF_PIECE 16384
/* The pieces' results take at most this share of the operands' memory, and so of the time. */
#define MAX_SHARE 0.125
#define MIN_PIECES 4

static double elements(lad_stack a)
{
    return (double)a.count * (double)a.rows * (double)a.cols;
}

static int64_t piece_length(lad_stack a, lad_stack b, lad_stack c)
{
    const bool contiguous =
        a.col_step == 1 && b.row_step == 1 && lad_shorter_side(c) == 1 && lad_longer_side(c) > 1;
    const double least = lad_dtype_in(c.dtype, LAD_DTYPES_HALF) ? HALF_PIECE
                         : contiguous                           ? CONTIGUOUS_PIECE
                                                                : PIECE;
    const double affordable = (double)a.cols * elements(c) / (MAX_SHARE * (elements(a) + elements(b)));
    return (int64_t)ceil(fmax(least, fmin(affordable, (double)a.cols)) / PIECE) * PIECE;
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
static void add_pieces(lad_exec *x, lad_inner_sum *sum, lad_scaling scaling, lad_stack a, lad_stack b,
                       lad_stack c, int64_t length)
{
    const lad_scaling fresh = {{scaling.alpha[0], scaling.alpha[1]}, .fast = scaling.fast};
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

void lad_sum_in_pieces(lad_exec *x, lad_inner_sum *sum, lad_scaling scaling, lad_stack a, lad_stack b,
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
