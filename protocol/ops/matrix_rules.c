/* The rules of the batched ops. */
#include "protocol/ops/rules.h"

/* What one small matrix costs in calls, and each element of a factorization in steps outside GEMM. */
#define FLOPS_PER_CALL 1000.0
#define FLOPS_PER_ELEMENT 40.0

/* The trailing dimensions of a tensor. A vector has rank 1 and one of the extents 1. */
typedef struct core {
    int rank;
    int64_t rows, cols;
} core;

static core matrix_core(int64_t rows, int64_t cols)
{
    return (core){2, rows, cols};
}

static core vector_core(int64_t length)
{
    return (core){1, length, 1};
}

static const core scalar_core = {0, 1, 1};

static int64_t shorter_side(core a)
{
    return a.rows < a.cols ? a.rows : a.cols;
}

static double volume(int64_t m, int64_t n, int64_t k)
{
    return (double)m * (double)n * (double)k;
}

static lad_dtype dtype_of(const lad_plan *plan)
{
    return plan->inputs[0].tensor.dtype;
}

static lad_layout layout_of(const lad_plan *plan, int input)
{
    return plan->inputs[input].tensor.layout;
}

static lad_status take_matrix(lad_plan *plan, int input, core *out, lad_error *err)
{
    const lad_tensor *tensor = &plan->inputs[input].tensor;
    if (tensor->rank < 2)
        return LAD_REFUSE(err, "%s must be a matrix, or a batch of them", LAD_INPUT_TEXT(plan, input));
    plan->inputs[input].core_rank = 2;
    *out = matrix_core(tensor->shape[tensor->rank - 2], tensor->shape[tensor->rank - 1]);
    return LAD_OK;
}

/* Takes the first input, and gives its order. */
static lad_status take_square(lad_plan *plan, int64_t *n, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    *n = a.rows;
    return a.rows == a.cols ? LAD_OK : LAD_REFUSE(err, "%s must be square", LAD_INPUT_TEXT(plan, 0));
}

static lad_status take_matrix_or_vector(lad_plan *plan, int input, bool as_row, core *out, lad_error *err)
{
    const lad_tensor *tensor = &plan->inputs[input].tensor;
    if (tensor->rank == 0)
        return LAD_REFUSE(err, "%s must be a vector or a matrix", LAD_INPUT_TEXT(plan, input));
    if (tensor->rank > 1)
        return take_matrix(plan, input, out, err);
    plan->inputs[input].core_rank = 1;
    *out = as_row ? (core){1, 1, tensor->shape[0]} : vector_core(tensor->shape[0]);
    return LAD_OK;
}

/* Takes the last input as the right-hand sides of `equations` equations. */
static lad_status take_right_sides(lad_plan *plan, int64_t equations, core *b, lad_error *err)
{
    const int input = plan->input_count - 1;
    const bool right = plan->options.side == LAD_SIDE_RIGHT;
    LAD_TRY(take_matrix_or_vector(plan, input, right, b, err));
    if ((right ? b->cols : b->rows) == equations)
        return LAD_OK;
    const bool meant_vectors =
        !right && b->rank == 2 && b->cols == equations && plan->inputs[0].tensor.rank > 2;
    return LAD_REFUSE(
        err, "%s must have %" PRId64 " %s to match %s%s", LAD_INPUT_TEXT(plan, input), equations,
        b->rank == 1 ? "elements"
        : right      ? "columns"
                     : "rows",
        LAD_INPUT_TEXT(plan, 0), meant_vectors ? "; a batch of vectors has the shape [N, n, 1]" : "");
}

/* Settles the batch, once every input has its core rank, and charges for each of its matrices. */
static lad_status settle(lad_plan *plan, double real_flops, double elements, lad_error *err)
{
    LAD_TRY(lad_plan_broadcast(plan, &plan->batch_rank, plan->batch_shape, err));
    lad_tensor report = {.dtype = LAD_F64, .rank = plan->batch_rank};
    for (int i = 0; i < report.rank; i++)
        report.shape[i] = plan->batch_shape[i];
    size_t bytes;
    if (!lad_tensor_checked_bytes(&report, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE, "a batch of shape %s is more than any machine holds",
                        LAD_SHAPE_TEXT(&report));
    plan->batch_count = lad_tensor_elements(&report);

    const lad_options *options = &plan->options;
    double each = real_flops + FLOPS_PER_ELEMENT * elements + (plan->has_info ? FLOPS_PER_CALL : 0);
    each += options->verify ? 3 * each + 50 * FLOPS_PER_CALL : 0;
    each +=
        options->condition || options->strict ? 10 * FLOPS_PER_ELEMENT * elements + 200 * FLOPS_PER_CALL : 0;
    plan->flops =
        (double)plan->batch_count * each * (lad_dtype_in(dtype_of(plan), LAD_DTYPES_COMPLEX) ? 4 : 1);
    return LAD_OK;
}

static lad_status give(lad_plan *plan, int index, lad_dtype dtype, core shape, lad_layout layout,
                       lad_error *err)
{
    lad_plan_output *output = &plan->outputs[index];
    const int at = plan->batch_rank;
    if (at + shape.rank > LAD_MAX_RANK)
        return LAD_REFUSE(err, "the result would have %d dimensions, and a tensor has at most %d",
                          at + shape.rank, LAD_MAX_RANK);
    output->core_rank = shape.rank;
    output->tensor = (lad_tensor){.dtype = dtype, .layout = layout, .rank = at + shape.rank};
    for (int i = 0; i < at; i++)
        output->tensor.shape[i] = plan->batch_shape[i];
    if (shape.rank == 1) {
        output->tensor.shape[at] = shape.rows * shape.cols;
    } else if (shape.rank == 2) {
        output->tensor.shape[at] = shape.rows;
        output->tensor.shape[at + 1] = shape.cols;
    }
    return LAD_OK;
}

/* Lets an output take an input's place. A square one is transposed there if the layouts differ. */
static void allow_in_place(lad_plan *plan, int output, int input, bool square)
{
    plan->outputs[output].overwrites = 1U << input;
    plan->outputs[output].overwrites_any_layout = square;
}

static lad_status take_factor(lad_plan *plan, int input, int trans, core *out, lad_error *err)
{
    LAD_TRY(take_matrix_or_vector(plan, input, input == 0, out, err));
    if (out->rank == 2 && trans != LAD_CHOSE_N)
        *out = matrix_core(out->cols, out->rows);
    return LAD_OK;
}

static lad_status take_addend(lad_plan *plan, core product, lad_error *err)
{
    lad_plan_input *c = &plan->inputs[2];
    const int64_t extents[] = {product.rank == 2 ? product.cols : product.rows * product.cols, product.rows};
    c->core_rank = c->tensor.rank < product.rank ? c->tensor.rank : product.rank;
    for (int i = 0; i < c->core_rank && i < 2; i++) {
        const int64_t extent = c->tensor.shape[c->tensor.rank - 1 - i];
        if (extent != 1 && extent != extents[i])
            return LAD_REFUSE(err, "%s does not broadcast to the product, which is %" PRId64 " x %" PRId64,
                              LAD_INPUT_TEXT(plan, 2), product.rows, product.cols);
    }
    allow_in_place(plan, 0, 2, false);
    return LAD_OK;
}

/* BLAS conjugates only an operand that lies as the result does. Failing that, the layout of c lets the sum
 * be made in place, and that of the batched operand lets the batch fold into one product. */
static lad_layout product_layout(const lad_plan *plan)
{
    const bool is_complex = lad_dtype_in(dtype_of(plan), LAD_DTYPES_COMPLEX);
    if (is_complex && plan->options.trans_a == LAD_CHOSE_C)
        return layout_of(plan, 0);
    if (is_complex && plan->options.trans_b == LAD_CHOSE_C)
        return layout_of(plan, 1);
    if (plan->input_count == 3)
        return layout_of(plan, 2);
    return layout_of(plan, plan->inputs[1].tensor.rank > plan->inputs[0].tensor.rank);
}

lad_status lad_rule_matmul(lad_plan *plan, lad_error *err)
{
    const lad_options *options = &plan->options;
    core a, b;
    LAD_TRY(take_factor(plan, 0, options->trans_a, &a, err));
    LAD_TRY(take_factor(plan, 1, options->trans_b, &b, err));
    if (a.cols != b.rows)
        return LAD_REFUSE(err, "%s and %s do not multiply: the inner extents are %" PRId64 " and %" PRId64,
                          LAD_INPUT_TEXT(plan, 0), LAD_INPUT_TEXT(plan, 1), a.cols, b.rows);
    LAD_TRY(lad_plan_check_number("alpha", options->alpha, dtype_of(plan), err));
    LAD_TRY(lad_plan_check_number("beta", options->beta, dtype_of(plan), err));
    const core product = {a.rank + b.rank - 2, a.rows, b.cols};
    if (plan->input_count == 3)
        LAD_TRY(take_addend(plan, product, err));
    else if (lad_option_given(options, LAD_OPT_BETA) && (options->beta.re != 0 || options->beta.im != 0))
        return LAD_REFUSE(err, "option beta needs the input c");

    const double work = 2 * volume(a.rows, b.cols, a.cols);
    const double operands = work > 0 ? volume(a.rows + b.cols, a.cols, 1) : 0;
    LAD_TRY(settle(plan, work + 8 * LAD_FLOPS_PER_BYTE * operands + (work > 0 ? FLOPS_PER_CALL : 0), 0, err));
    return give(plan, 0, dtype_of(plan), product, product_layout(plan), err);
}

lad_status lad_rule_cholesky(lad_plan *plan, lad_error *err)
{
    int64_t n;
    LAD_TRY(take_square(plan, &n, err));
    const bool jitters = plan->reports[LAD_REPORT_JITTER];
    if (jitters && plan->options.jitter == 0)
        return LAD_REFUSE(err, "option jitter must be greater than 0");
    if (!jitters && lad_option_given(&plan->options, LAD_OPT_JITTER_TRIES))
        return LAD_REFUSE(err, "option jitter_tries needs the option jitter");
    LAD_TRY(settle(plan, volume(n, n, n) / 3, volume(n, n, 1), err));
    plan->flops *= jitters ? 3 : 1;
    allow_in_place(plan, 0, 0, true);
    /* The libraries are quicker on the triangle that is lower by columns, by more than a transposition costs.
     */
    const lad_layout lower_by_columns = plan->options.upper ? LAD_ROW_MAJOR : LAD_COL_MAJOR;
    return give(plan, 0, dtype_of(plan), matrix_core(n, n), n >= 1024 ? lower_by_columns : layout_of(plan, 0),
                err);
}

/* A square system that takes `factoring` n^3 operations and then `sweeps` triangular solves. */
static lad_status plan_system(lad_plan *plan, double factoring, int sweeps, bool pivots, lad_error *err)
{
    int64_t n;
    core b;
    LAD_TRY(take_square(plan, &n, err));
    LAD_TRY(take_right_sides(plan, n, &b, err));
    LAD_TRY(settle(plan, sweeps * volume(b.rows, b.cols, n), volume(n, n, 1), err));
    /* A matrix that the batch shares is factored once. */
    if (plan->batch_count > 0)
        plan->flops += factoring * (double)lad_tensor_elements(&plan->inputs[0].tensor) * (double)n *
                       (lad_dtype_in(dtype_of(plan), LAD_DTYPES_COMPLEX) ? 4 : 1);
    const int last = plan->input_count - 1;
    plan->may_retry = true;
    return give(plan, 0, dtype_of(plan), b, pivots ? LAD_COL_MAJOR : layout_of(plan, last), err);
}

lad_status lad_rule_triangular_solve(lad_plan *plan, lad_error *err)
{
    LAD_TRY(lad_plan_check_number("alpha", plan->options.alpha, dtype_of(plan), err));
    return plan_system(plan, 0, 1, false, err);
}

lad_status lad_rule_cholesky_solve(lad_plan *plan, lad_error *err)
{
    return plan_system(plan, 0, 2, false, err);
}

lad_status lad_rule_solve(lad_plan *plan, lad_error *err)
{
    const bool general = plan->options.assume == LAD_ASSUME_GENERAL;
    return plan_system(plan, general ? 2.0 / 3 : 1.0 / 3, 2, general, err);
}

lad_status lad_rule_lu_solve(lad_plan *plan, lad_error *err)
{
    int64_t n;
    LAD_TRY(take_square(plan, &n, err));
    const lad_tensor *pivots = &plan->inputs[1].tensor;
    if (pivots->dtype != LAD_I32)
        return LAD_REFUSE(err, "pivots must have dtype i32, not %s", lad_dtype_label(pivots->dtype));
    if (pivots->rank == 0 || pivots->shape[pivots->rank - 1] != n)
        return LAD_REFUSE(err, "%s must end in %" PRId64 " to match %s", LAD_INPUT_TEXT(plan, 1), n,
                          LAD_INPUT_TEXT(plan, 0));
    plan->inputs[1].core_rank = 1;
    return plan_system(plan, 0, 2, true, err);
}

lad_status lad_rule_lu(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    const int64_t r = shorter_side(a);
    LAD_TRY(settle(plan, volume(a.rows, a.cols, r) - volume(r, r, r) / 3, volume(a.rows, a.cols, 1), err));
    plan->may_retry = true;
    LAD_TRY(give(plan, 0, dtype_of(plan), a, LAD_COL_MAJOR, err));
    return give(plan, 1, LAD_I32, vector_core(r), LAD_ROW_MAJOR, err);
}

lad_status lad_rule_inv(lad_plan *plan, lad_error *err)
{
    int64_t n;
    LAD_TRY(take_square(plan, &n, err));
    LAD_TRY(settle(plan, volume(n, n, n) * 8 / 3, volume(n, n, 2), err));
    plan->may_retry = true;
    return give(plan, 0, dtype_of(plan), matrix_core(n, n), LAD_COL_MAJOR, err);
}

lad_status lad_rule_slogdet(lad_plan *plan, lad_error *err)
{
    int64_t n;
    LAD_TRY(take_square(plan, &n, err));
    LAD_TRY(settle(plan, volume(n, n, n) * 2 / 3, volume(n, n, 1), err));
    plan->may_retry = true;
    LAD_TRY(give(plan, 0, dtype_of(plan), scalar_core, LAD_ROW_MAJOR, err));
    return give(plan, 1, lad_dtype_real(dtype_of(plan)), scalar_core, LAD_ROW_MAJOR, err);
}

lad_status lad_rule_qr(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    const int64_t r = shorter_side(a), inner = plan->options.mode == LAD_MODE_COMPLETE ? a.rows : r;
    const bool with_q = plan->output_count == 2;
    LAD_TRY(
        settle(plan, 4 * volume(a.rows, a.cols + (with_q ? inner : 0), r), volume(a.rows, a.cols, 4), err));
    if (with_q)
        LAD_TRY(give(plan, 0, dtype_of(plan), matrix_core(a.rows, inner), LAD_COL_MAJOR, err));
    return give(plan, with_q, dtype_of(plan), matrix_core(inner, a.cols), LAD_COL_MAJOR, err);
}

/* For `sides` right-hand sides, with a solution of that shape. */
static lad_status plan_least_squares(lad_plan *plan, core a, int64_t sides, core solution, lad_layout layout,
                                     lad_error *err)
{
    if (lad_option_given(&plan->options, LAD_OPT_RCOND) && plan->options.driver == LAD_DRIVER_QR)
        return LAD_REFUSE(err, "option rcond implies SVD, so it cannot go with driver \"qr\"");
    const int64_t r = shorter_side(a);
    if (r > INT32_MAX)
        return LAD_FAIL(err, LAD_TOO_LARGE, "the rank of %s may not fit an i32", LAD_INPUT_TEXT(plan, 0));
    const bool by_svd = lad_options_choose_svd(&plan->options);
    plan->may_retry = lad_dtype_real(dtype_of(plan)) == LAD_F32 && !by_svd;
    const double work = 4 * volume(a.rows, a.cols, r + sides) + (by_svd ? 40 * volume(r, r, r) : 0);
    LAD_TRY(settle(plan, work + 50 * FLOPS_PER_CALL, volume(a.rows, a.cols, 8), err));
    LAD_TRY(give(plan, 0, dtype_of(plan), solution, layout, err));
    return give(plan, 1, LAD_I32, scalar_core, LAD_ROW_MAJOR, err);
}

lad_status lad_rule_lstsq(lad_plan *plan, lad_error *err)
{
    core a, b;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    LAD_TRY(take_right_sides(plan, a.rows, &b, err));
    return plan_least_squares(plan, a, b.cols, (core){b.rank, a.cols, b.cols}, LAD_COL_MAJOR, err);
}

lad_status lad_rule_pinv(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    return plan_least_squares(plan, a, shorter_side(a), matrix_core(a.cols, a.rows),
                              a.rows < a.cols ? LAD_COL_MAJOR : LAD_ROW_MAJOR, err);
}

/* `cubes` is the cost with vectors, in n^3. */
static lad_status plan_eigenproblem(lad_plan *plan, lad_dtype values, lad_dtype vectors, double cubes,
                                    lad_error *err)
{
    int64_t n;
    LAD_TRY(take_square(plan, &n, err));
    LAD_TRY(settle(plan, cubes * volume(n, n, n) / (plan->options.vectors ? 1 : 2), volume(n, n, 60), err));
    LAD_TRY(give(plan, 0, values, vector_core(n), LAD_ROW_MAJOR, err));
    return plan->options.vectors ? give(plan, 1, vectors, matrix_core(n, n), LAD_COL_MAJOR, err) : LAD_OK;
}

lad_status lad_rule_eigh(lad_plan *plan, lad_error *err)
{
    if (plan->options.vectors)
        allow_in_place(plan, 1, 0, true);
    return plan_eigenproblem(plan, lad_dtype_real(dtype_of(plan)), dtype_of(plan), 10, err);
}

lad_status lad_rule_eig(lad_plan *plan, lad_error *err)
{
    plan->may_retry = plan->options.vectors;
    const lad_dtype dtype = lad_dtype_complex(dtype_of(plan));
    return plan_eigenproblem(plan, dtype, dtype, 60, err);
}

lad_status lad_rule_svd(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    const bool vectors = plan->options.vectors, full = vectors && plan->options.full;
    const int64_t r = shorter_side(a), longer = a.rows + a.cols - r;
    const double work = 8 * volume(longer, full ? longer : r, r) + (vectors ? 20 : 4) * volume(r, r, r);
    LAD_TRY(settle(plan, work, volume(a.rows, a.cols, 4) + volume(r, r, 100), err));
    const lad_dtype dtype = dtype_of(plan);
    LAD_TRY(give(plan, vectors, lad_dtype_real(dtype), vector_core(r), LAD_ROW_MAJOR, err));
    if (!vectors)
        return LAD_OK;
    /* A wide matrix, or a square row-major one, is factored as its transpose. */
    const lad_layout layout = a.rows == a.cols  ? layout_of(plan, 0)
                              : a.rows < a.cols ? LAD_ROW_MAJOR
                                                : LAD_COL_MAJOR;
    LAD_TRY(give(plan, 0, dtype, matrix_core(a.rows, full ? a.rows : r), layout, err));
    return give(plan, 2, dtype, matrix_core(full ? a.cols : r, a.cols), layout, err);
}

lad_status lad_rule_sqdist(lad_plan *plan, lad_error *err)
{
    core x, y;
    LAD_TRY(take_matrix(plan, 0, &x, err));
    LAD_TRY(take_matrix(plan, 1, &y, err));
    if (x.cols != y.cols)
        return LAD_REFUSE(err, "%s and %s must have equally many columns", LAD_INPUT_TEXT(plan, 0),
                          LAD_INPUT_TEXT(plan, 1));
    LAD_TRY(settle(plan, 10 * volume(x.rows, y.rows, x.cols), 0, err));
    return give(plan, 0, dtype_of(plan), matrix_core(x.rows, y.rows), LAD_ROW_MAJOR, err);
}

lad_status lad_rule_diagonal(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    LAD_TRY(settle(plan, 0, (double)shorter_side(a), err));
    return give(plan, 0, dtype_of(plan), vector_core(shorter_side(a)), LAD_ROW_MAJOR, err);
}

lad_status lad_rule_add_diagonal(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    const lad_tensor *d = &plan->inputs[1].tensor;
    const int64_t length = d->rank > 0 ? d->shape[d->rank - 1] : 1;
    if (length != 1 && length != shorter_side(a))
        return LAD_REFUSE(err, "%s must end in %" PRId64 " or 1 to match the diagonal of %s",
                          LAD_INPUT_TEXT(plan, 1), shorter_side(a), LAD_INPUT_TEXT(plan, 0));
    plan->inputs[1].core_rank = d->rank > 0;
    LAD_TRY(settle(plan, 0, (double)shorter_side(a), err));
    allow_in_place(plan, 0, 0, false);
    return give(plan, 0, dtype_of(plan), a, layout_of(plan, 0), err);
}

lad_status lad_rule_transpose(lad_plan *plan, lad_error *err)
{
    core a;
    LAD_TRY(take_matrix(plan, 0, &a, err));
    LAD_TRY(settle(plan, 0, 0, err));
    /* In the other layout the bytes stay in their order. */
    allow_in_place(plan, 0, 0, a.rows == a.cols && lad_dtype_in(dtype_of(plan), LAD_DTYPES_LAPACK));
    if (!plan->outputs[0].overwrites_any_layout)
        plan->outputs[0].overwrites = 0;
    return give(plan, 0, dtype_of(plan), matrix_core(a.cols, a.rows),
                layout_of(plan, 0) == LAD_ROW_MAJOR ? LAD_COL_MAJOR : LAD_ROW_MAJOR, err);
}
