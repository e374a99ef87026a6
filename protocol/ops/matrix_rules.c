/* The rules of the batched ops: their costs and layouts, and the checks between their options. */
#include "protocol/ops/rules.h"

/* The extents of the signature's letters. */
#define M ((double)plan->extents[LAD_DIM_M])
#define N ((double)plan->extents[LAD_DIM_N])
#define K ((double)plan->extents[LAD_DIM_K])
#define R ((double)plan->extents[LAD_DIM_R])

static lad_dtype dtype_of(const lad_plan *plan)
{
    return plan->inputs[0].tensor.dtype;
}

static lad_layout layout_of(const lad_plan *plan, int input)
{
    return plan->inputs[input].tensor.layout;
}

static lad_status give_layout(lad_plan *plan, lad_layout layout)
{
    plan->outputs[0].tensor.layout = layout;
    return LAD_OK;
}

/* Lets an output take an input's place. A square one is transposed there if the layouts differ. */
static void allow_in_place(lad_plan *plan, int output, int input, bool square)
{
    plan->outputs[output].overwrites = 1U << input;
    plan->outputs[output].overwrites_any_layout = square;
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
    if (lad_dtype_in(dtype_of(plan), LAD_DTYPES_EXACT) && (plan->input_count == 3 || options->alpha.re != 1))
        return LAD_REFUSE(err, "c and alpha are for floating dtypes, and a has dtype %s",
                          lad_dtype_label(dtype_of(plan)));
    if (lad_option_given(options, LAD_OPT_ALPHA))
        LAD_TRY(lad_plan_check_number("alpha", options->alpha, dtype_of(plan), err));
    if (lad_option_given(options, LAD_OPT_BETA)) {
        LAD_TRY(lad_plan_check_number("beta", options->beta, dtype_of(plan), err));
        if (plan->input_count < 3 && (options->beta.re != 0 || options->beta.im != 0))
            return LAD_REFUSE(err, "option beta needs the input c");
    }
    if (plan->input_count == 3)
        allow_in_place(plan, 0, 2, false);
    const double work = 2 * M * N * K;
    lad_plan_charge(plan, work > 0 ? work + 8 * LAD_FLOPS_PER_BYTE * (M + N) * K + LAD_FLOPS_PER_MATRIX : 0,
                    0);
    return give_layout(plan, product_layout(plan));
}

lad_status lad_rule_cholesky(lad_plan *plan, lad_error *err)
{
    const bool jitters = plan->reports[LAD_REPORT_JITTER];
    if (jitters && plan->options.jitter == 0)
        return LAD_REFUSE(err, "option jitter must be greater than 0");
    if (!jitters && lad_option_given(&plan->options, LAD_OPT_JITTER_TRIES))
        return LAD_REFUSE(err, "option jitter_tries needs the option jitter");
    lad_plan_charge(plan, N * N * N / 3, N * N);
    plan->flops *= jitters ? 3 : 1;
    allow_in_place(plan, 0, 0, true);
    /* The libraries are quicker on the triangle that is lower by columns, by more than a transposition costs.
     */
    const lad_layout lower_by_columns = plan->options.upper ? LAD_ROW_MAJOR : LAD_COL_MAJOR;
    return give_layout(plan, N >= 1024 ? lower_by_columns : layout_of(plan, 0));
}

/* A square system that takes `factoring` n^3 operations and then `sweeps` triangular solves. */
static lad_status plan_system(lad_plan *plan, double factoring, int sweeps, bool pivots)
{
    lad_plan_charge(plan, sweeps * N * N * K, N * N);
    /* A matrix that the batch shares is factored once. */
    if (plan->batch_count > 0 && factoring > 0)
        plan->flops += factoring * (double)lad_tensor_elements(&plan->inputs[0].tensor) * N *
                       (lad_dtype_in(dtype_of(plan), LAD_DTYPES_COMPLEX) ? 4 : 1);
    return give_layout(plan, pivots ? LAD_COL_MAJOR : layout_of(plan, plan->input_count - 1));
}

lad_status lad_rule_triangular_solve(lad_plan *plan, lad_error *err)
{
    if (lad_option_given(&plan->options, LAD_OPT_ALPHA))
        LAD_TRY(lad_plan_check_number("alpha", plan->options.alpha, dtype_of(plan), err));
    return plan_system(plan, 0, 1, false);
}

LAD_SURE_RULE(lad_rule_cholesky_solve)
{
    return plan_system(plan, 0, 2, false);
}

LAD_SURE_RULE(lad_rule_solve)
{
    const bool general = plan->options.assume != LAD_ASSUME_POSITIVE;
    return plan_system(plan, general ? 2.0 / 3 : 1.0 / 3, 2, general);
}

LAD_SURE_RULE(lad_rule_lu_solve)
{
    return plan_system(plan, 0, 2, true);
}

LAD_SURE_RULE(lad_rule_lu)
{
    lad_plan_charge(plan, M * N * R - R * R * R / 3, M * N);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_qr)
{
    const int mode = plan->options.mode;
    const double q_columns = mode == LAD_MODE_R || mode == LAD_MODE_RAW ? 0
                             : mode == LAD_MODE_COMPLETE                ? M
                                                                        : R;
    lad_plan_charge(plan, 4 * M * (N + q_columns) * R, 4 * M * N);
    return LAD_OK;
}

/* Up to this extent a backend may have a kernel that leaves doubtful ranks to a retry. */
#define MAX_FUSED_LEAST_SQUARES 32

static lad_status plan_least_squares(lad_plan *plan, double sides, lad_error *err)
{
    if (lad_option_given(&plan->options, LAD_OPT_RCOND) && plan->options.driver == LAD_DRIVER_QR)
        return LAD_REFUSE(err, "option rcond implies SVD, so it cannot go with driver \"qr\"");
    if (lad_option_given(&plan->options, LAD_OPT_CUTOFF) && plan->options.driver == LAD_DRIVER_QR)
        return LAD_REFUSE(err, "option cutoff implies SVD, so it cannot go with driver \"qr\"");
    if (R > INT32_MAX)
        return LAD_FAIL(err, LAD_TOO_LARGE, "the rank of %s may not fit an i32", LAD_INPUT_TEXT(plan, 0));
    const bool by_svd = lad_options_choose_svd(&plan->options);
    plan->may_retry = (lad_dtype_real(dtype_of(plan)) == LAD_F32 && !by_svd) ||
                      (M <= MAX_FUSED_LEAST_SQUARES && N <= MAX_FUSED_LEAST_SQUARES);
    const double work = 4 * M * N * (R + sides) + (by_svd ? 40 * R * R * R : 0);
    lad_plan_charge(plan, work + 50 * LAD_FLOPS_PER_MATRIX, 8 * M * N);
    return LAD_OK;
}

lad_status lad_rule_lstsq(lad_plan *plan, lad_error *err)
{
    return plan_least_squares(plan, K, err);
}

lad_status lad_rule_pinv(lad_plan *plan, lad_error *err)
{
    give_layout(plan, M < N ? LAD_COL_MAJOR : LAD_ROW_MAJOR);
    return plan_least_squares(plan, R, err);
}

LAD_SURE_RULE(lad_rule_eig)
{
    plan->may_retry = plan->options.vectors;
    lad_plan_charge(plan, (plan->options.vectors ? 60 : 30) * N * N * N, 60 * N * N);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_svd)
{
    const bool vectors = plan->options.vectors, full = vectors && plan->options.full;
    const double longer = M + N - R;
    lad_plan_charge(plan, 8 * longer * (full ? longer : R) * R + (vectors ? 20 : 4) * R * R * R,
                    4 * M * N + 100 * R * R);
    if (!vectors)
        return LAD_OK;
    /* A wide matrix, or a square row-major one, is factored as its transpose. */
    plan->outputs[2].tensor.layout = M == N ? layout_of(plan, 0) : M < N ? LAD_ROW_MAJOR : LAD_COL_MAJOR;
    return give_layout(plan, plan->outputs[2].tensor.layout);
}

LAD_SURE_RULE(lad_rule_sqdist)
{
    lad_plan_charge(plan, 10 * M * N * K, 0);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_diagonal)
{
    lad_plan_charge(plan, 0, R);
    return LAD_OK;
}

LAD_SURE_RULE(lad_rule_add_diagonal)
{
    lad_plan_charge(plan, 0, R);
    allow_in_place(plan, 0, 0, false);
    return give_layout(plan, layout_of(plan, 0));
}

LAD_SURE_RULE(lad_rule_toeplitz)
{
    lad_plan_charge(plan, 0, M + N);
    return give_layout(plan, LAD_ROW_MAJOR);
}

LAD_SURE_RULE(lad_rule_transpose)
{
    if (M == N && lad_dtype_in(dtype_of(plan), LAD_DTYPES_LAPACK))
        allow_in_place(plan, 0, 0, true);
    /* In the other layout the bytes stay in their order. */
    return give_layout(plan, layout_of(plan, 0) == LAD_ROW_MAJOR ? LAD_COL_MAJOR : LAD_ROW_MAJOR);
}
