#include "client/cli/bench_problem.h"

#include "client/cli/spelling.h"

#include <stdlib.h>

/* The leading terms for a real matrix of order n and k columns of b. The plan's flops will not do: they are a
 * cost, with overheads that are many times the arithmetic of a small matrix. */
static const struct flop_count {
    const char *op;
    double of_cube, of_columns; /* times n^3, and times n^2 k */
} flop_counts[] = {
    {"matmul", 0, 2},        {"cholesky", 1.0 / 3, 0}, {"triangular_solve", 0, 1}, {"cholesky_solve", 0, 2},
    {"lu", 2.0 / 3, 0},      {"lu_solve", 0, 2},       {"solve", 2.0 / 3, 2},      {"inv", 2, 0},
    {"slogdet", 2.0 / 3, 0}, {"qr", 4.0 / 3, 0},
};

static bool is_named(const cli_problem *problem, int input, const char *name)
{
    return strcmp(problem->plan.op->inputs[input], name) == 0;
}

static bool is_op(const lad_plan *plan, const char *name)
{
    return strcmp(plan->op->name, name) == 0;
}

static lad_tensor shape_input(const cli_invocation *call, cli_problem *problem, int input, lad_dtype dtype)
{
    const cli_load *load = &call->load;
    lad_tensor tensor = {.dtype = is_named(problem, input, "pivots") ? LAD_I32 : dtype};
    if (load->batch > 1)
        tensor.shape[tensor.rank++] = load->batch;
    tensor.shape[tensor.rank++] = load->order;
    if (is_named(problem, input, "pivots") || is_named(problem, input, "d"))
        return tensor;
    tensor.shape[tensor.rank++] = load->order;
    if (is_named(problem, input, "b")) {
        const bool by_rows = call->options.side == LAD_SIDE_RIGHT || call->options.trans_b != LAD_CHOSE_N;
        problem->columns = load->columns ? load->columns : is_op(&problem->plan, "matmul") ? load->order : 1;
        tensor.shape[tensor.rank - 1 - by_rows] = problem->columns;
    }
    return tensor;
}

static double count_flops(const cli_problem *problem, double order, lad_dtype dtype)
{
    const lad_plan *plan = &problem->plan;
    for (const struct flop_count *count = flop_counts; count < flop_counts + LAD_COUNT_OF(flop_counts);
         count++) {
        if (!is_op(plan, count->op))
            continue;
        const bool forms_q = is_op(plan, "qr") && plan->output_count == 2;
        const double cubes = count->of_cube * (forms_q                                       ? 2
                                               : plan->options.assume == LAD_ASSUME_POSITIVE ? 0.5
                                                                                             : 1);
        return (cubes * order + count->of_columns * (double)problem->columns) * order * order *
               (double)plan->batch_count * (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 4 : 1);
    }
    return 0;
}

lad_status cli_problem_plan(cli_invocation *call, cli_problem *problem)
{
    lad_dtype dtype;
    if (!lad_dtype_parse(lad_text_of(call->load.dtype), &dtype) ||
        !lad_dtype_in(dtype, LAD_DTYPES_LAPACK | LAD_DTYPES_HALF))
        return CLI_USAGE(call, "--dtype takes a floating dtype, not \"%s\"", call->load.dtype);
    lad_plan *plan = &problem->plan;
    *plan = (lad_plan){.op = call->op,
                       .options = call->options,
                       .input_count = call->op->min_inputs,
                       .inputs = problem->inputs};
    for (int i = 0; i < plan->input_count; i++) {
        size_t bytes;
        problem->inputs[i].tensor = shape_input(call, problem, i, dtype);
        if (!lad_tensor_checked_bytes(&problem->inputs[i].tensor, &bytes))
            return CLI_USAGE(call, "an input of shape %s is more than any machine holds",
                             LAD_SHAPE_TEXT(&problem->inputs[i].tensor));
        problem->input_bytes += (double)bytes;
    }
    if (call->load.columns && !problem->columns)
        return CLI_USAGE(call, "%s has no input b, so it takes no --columns", CLI_DASHED(call->op->name));
    if (lad_plan_make(plan, &call->err) != LAD_OK) {
        call->blame = CLI_BLAME_USAGE;
        return call->err.status;
    }
    for (int o = 0; o < plan->output_count; o++) {
        plan->outputs[o].tensor.layout = LAD_ROW_MAJOR;
        problem->output_bytes += (double)lad_tensor_size(&plan->outputs[o].tensor);
    }
    problem->flops = count_flops(problem, (double)call->load.order, dtype);
    return LAD_OK;
}

static void fill_pivots(const lad_tensor *pivots, unsigned short state[3])
{
    const int64_t order = pivots->shape[pivots->rank - 1], count = lad_tensor_elements(pivots);
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = i % order;
        ((int32_t *)pivots->data)[i] = (int32_t)(row + 1 + (int64_t)(erand48(state) * (double)(order - row)));
    }
}

static lad_number draw_number(lad_dtype dtype, double scale, unsigned short state[3])
{
    lad_number number = {.re = scale * (2 * erand48(state) - 1),
                         .is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX)};
    number.im = number.is_complex ? scale * (2 * erand48(state) - 1) : 0;
    return number;
}

static void store(const lad_tensor *tensor, int64_t index, lad_number number)
{
    lad_number_store(number, tensor->dtype,
                     (char *)tensor->data + (size_t)index * lad_dtype_bytes(tensor->dtype), NULL);
}

/* A dominant diagonal makes a matrix positive definite, and each of its triangles well conditioned. */
static void fill_hermitian(const lad_tensor *tensor, bool dominant, unsigned short state[3])
{
    const int64_t order = tensor->shape[tensor->rank - 1], count = lad_tensor_elements(tensor);
    const double scale = dominant ? 0.5 / (double)order : 1;
    for (int64_t first = 0; first < count; first += order * order) {
        for (int64_t row = 0; row < order; row++) {
            for (int64_t column = 0; column < row; column++) {
                lad_number number = draw_number(tensor->dtype, scale, state);
                store(tensor, first + row * order + column, number);
                number.im = -number.im;
                store(tensor, first + column * order + row, number);
            }
            store(tensor, first + row * order + row, (lad_number){.re = 1 + erand48(state)});
        }
    }
}

static void fill(const cli_problem *problem, int input, unsigned short state[3])
{
    const lad_plan *plan = &problem->plan;
    const lad_tensor *tensor = &problem->inputs[input].tensor;
    const bool dominant = is_op(plan, "cholesky") || plan->options.assume == LAD_ASSUME_POSITIVE ||
                          strstr(plan->op->name, "_solve") != NULL;
    if (is_named(problem, input, "pivots"))
        fill_pivots(tensor, state);
    else if (input == 0 && (dominant || is_op(plan, "eigh")))
        fill_hermitian(tensor, dominant, state);
    else
        for (int64_t i = 0, count = lad_tensor_elements(tensor); i < count; i++)
            store(tensor, i, draw_number(tensor->dtype, 1, state));
}

lad_status cli_problem_generate(cli_problem *problem, lad_error *err)
{
    unsigned short state[3] = {1, 2, 3};
    for (int i = 0; i < problem->plan.input_count; i++) {
        lad_tensor *tensor = &problem->inputs[i].tensor;
        tensor->data = malloc(lad_tensor_size(tensor));
        if (!tensor->data)
            return LAD_FAIL(err, LAD_NO_MEMORY, "no memory for an input of shape %s", LAD_SHAPE_TEXT(tensor));
        fill(problem, i, state);
    }
    return LAD_OK;
}

void cli_problem_destroy(cli_problem *problem)
{
    for (int i = 0; i < LAD_MAX_NAMED_INPUTS; i++)
        free(problem->inputs[i].tensor.data);
}
