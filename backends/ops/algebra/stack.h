/* A stack of matrices in any layout, and elementwise arithmetic on stacks.
 *
 * Transposing, conjugating and taking a block or the diagonal only make another view. An input's count,
 * rows or columns may be 1 where the result has more, and is then shared. Any extent may be 0. Functions
 * that return a new stack take it from the exec's scratch. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_STACK_H
#define LAD_BACKENDS_OPS_ALGEBRA_STACK_H

#include "backends/ops/algebra/view.h"

typedef struct lad_stack {
    char *data; /* NULL: every element is `constant` */
    lad_dtype dtype;
    bool conjugate; /* it stands for the conjugates of what it holds; only ever set for a complex dtype */
    int64_t count, rows, cols;
    int64_t stride, row_step, col_step;
    uint64_t constant[2];
} lad_stack;

static inline lad_stack lad_stack_packed(void *data, lad_dtype dtype, int64_t count, int64_t rows,
                                         int64_t cols)
{
    return (lad_stack){data, dtype, false, count, rows, cols, rows * cols, 1, rows, {0}};
}

static inline lad_stack lad_zero(lad_dtype dtype)
{
    return lad_stack_packed(NULL, dtype, 1, 1, 1);
}

static inline lad_stack lad_transposed(lad_stack a)
{
    lad_stack t = a;
    t.rows = a.cols;
    t.cols = a.rows;
    t.row_step = a.col_step;
    t.col_step = a.row_step;
    return t;
}

/* A packed tensor whose last `core_rank` dimensions are not batch. Vectors become columns. */
static inline lad_stack lad_stack_of(const lad_tensor *tensor, int core_rank)
{
    const int batch_rank = tensor->rank - core_rank;
    int64_t count = 1;
    for (int axis = 0; axis < batch_rank; axis++)
        count *= tensor->shape[axis];
    const int64_t rows = core_rank > 0 ? tensor->shape[batch_rank] : 1;
    const int64_t cols = core_rank > 1 ? tensor->shape[batch_rank + 1] : 1;
    if (core_rank == 2 && tensor->layout == LAD_ROW_MAJOR)
        return lad_transposed(lad_stack_packed(tensor->data, tensor->dtype, count, cols, rows));
    return lad_stack_packed(tensor->data, tensor->dtype, count, rows, cols);
}

static inline lad_stack lad_conjugated(lad_stack a)
{
    a.conjugate = !a.conjugate && lad_dtype_in(a.dtype, LAD_DTYPES_COMPLEX);
    return a;
}

static inline lad_stack lad_adjoint(lad_stack a)
{
    return lad_conjugated(lad_transposed(a));
}

static inline int64_t lad_shorter_side(lad_stack a)
{
    return a.rows < a.cols ? a.rows : a.cols;
}

static inline int64_t lad_longer_side(lad_stack a)
{
    return a.rows < a.cols ? a.cols : a.rows;
}

/* As a column. */
static inline lad_stack lad_diagonal(lad_stack a)
{
    a.rows = lad_shorter_side(a);
    a.cols = 1;
    a.row_step += a.col_step;
    return a;
}

static inline bool lad_is_empty(lad_stack a)
{
    return a.count == 0 || a.rows == 0 || a.cols == 0;
}

static inline lad_stack lad_block(lad_stack a, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    a.rows = rows;
    a.cols = cols;
    if (!lad_is_empty(a))
        a.data += (row * a.row_step + col * a.col_step) * (int64_t)lad_dtype_bytes(a.dtype);
    return a;
}

static inline lad_stack lad_substack(lad_stack a, int64_t first, int64_t count)
{
    a.count = count;
    if (!lad_is_empty(a))
        a.data += first * a.stride * (int64_t)lad_dtype_bytes(a.dtype);
    return a;
}

/* One matrix of a stack, which may be shared. */
static inline lad_stack lad_matrix_at(lad_stack a, int64_t index)
{
    return lad_substack(a, a.count == 1 ? 0 : index, 1);
}

/* True if a primitive can take it as it lies. A vector often lies both ways. */
static inline bool lad_is_column_major(lad_stack a)
{
    return (a.rows <= 1 || a.row_step == 1) && (a.cols <= 1 || a.col_step >= a.rows);
}

/* The extent that two broadcast to. */
static inline int64_t lad_joint_extent(int64_t a, int64_t b)
{
    return a == 1 ? b : a;
}

/* A column-major stack as a primitive's argument. */
lad_matrices lad_matrices_of(lad_stack a);
lad_stack lad_scalar(lad_dtype dtype, double value);

/* Runs a primitive on the column-major `a`, which sets the count, m, n and a of `args`. */
void lad_stack_call(lad_exec *x, lad_primitive primitive, lad_stack a, lad_matrix_args *args);

/* Packed and column-major, holding garbage. */
lad_stack lad_stack_new(lad_exec *x, lad_dtype dtype, int64_t count, int64_t rows, int64_t cols);
lad_stack lad_stack_like(lad_exec *x, lad_stack a);
lad_stack lad_stack_clone(lad_exec *x, lad_stack a);
/* A packed column-major place for matrices that are to end in the packed `home`, or that start there and
 * may be destroyed. It is home's own memory wherever lad_stack_copy can go between the two. */
lad_stack lad_workplace(lad_exec *x, lad_stack home);

/* The two may be the same memory: lying alike, or square, packed and lying opposite ways. */
void lad_stack_copy(lad_exec *x, lad_stack to, lad_stack from);
/* The same, with a cast if the dtypes differ. */
void lad_stack_convert(lad_exec *x, lad_stack to, lad_stack from);
void lad_set_identity(lad_exec *x, lad_stack a);
/* One new matrix: the identity with its rows in reverse. */
lad_stack lad_reversal(lad_exec *x, lad_dtype dtype, int64_t order);

/* out = function(in...). out may be exactly an input. */
void lad_stack_map(lad_exec *x, lad_function function, lad_stack out, int input_count, const lad_stack *in);
lad_stack lad_stack_mapped(lad_exec *x, lad_function function, int input_count, const lad_stack *in);
#define LAD_STACKS(...) (int)LAD_COUNT_OF(((lad_stack[]){__VA_ARGS__})), ((lad_stack[]){__VA_ARGS__})
#define LAD_ASSIGN(x, out, function, ...) lad_stack_map(x, LAD_FN_##function, out, LAD_STACKS(__VA_ARGS__))
#define LAD_APPLY(x, function, ...) lad_stack_mapped(x, LAD_FN_##function, LAD_STACKS(__VA_ARGS__))
/* out = an expression, as for lad_view_evaluate, of stacks that are not conjugated. */
void lad_stack_evaluate(lad_exec *x, lad_stack out, const char *expression, int input_count,
                        const lad_stack *in);
#define LAD_COMPUTE(x, out, expression, ...) lad_stack_evaluate(x, out, expression, LAD_STACKS(__VA_ARGS__))
/* `a` itself if it has that dtype. */
lad_stack lad_stack_cast(lad_exec *x, lad_stack a, lad_dtype dtype);
/* New stacks of bools that compare real numbers with a bound. Only the last is true of NaN. */
lad_stack lad_below(lad_exec *x, lad_stack a, double bound);
lad_stack lad_above(lad_exec *x, lad_stack a, double bound);
lad_stack lad_not_below(lad_exec *x, lad_stack a, double bound);

/* What it holds, with the axes count, columns and rows. */
lad_view lad_stack_view(lad_stack a);
/* One result for each column, as a row. */
lad_stack lad_reduce_columns(lad_exec *x, lad_reduction reduction, lad_stack a);
/* One result for each matrix. */
lad_stack lad_reduce_matrices(lad_exec *x, lad_reduction reduction, lad_stack a);
/* Normal numbers, the same on every call and device: one matrix, for a whole stack to share. */
lad_stack lad_stack_probe(lad_exec *x, lad_dtype dtype, int64_t rows, int64_t cols);
/* Waits for the device, and tells whether any of the numbers is positive. True in a dry run. */
bool lad_any_positive(lad_exec *x, lad_stack numbers);

#endif
