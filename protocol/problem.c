#include "protocol/problem.h"

#include "protocol/random.h"

#include <float.h>

/* `first` is the position of the matrix's first entry in the row-major batch. */
static lad_number draw_entry(const lad_recipe *recipe, lad_dtype dtype, int64_t first, int64_t columns,
                             int64_t i, int64_t j)
{
    const lad_structure structure = recipe->structure;
    if (structure == LAD_STRUCTURE_LOWER ? i < j : structure == LAD_STRUCTURE_UPPER && i > j)
        return (lad_number){0};
    const bool hermitian = structure == LAD_STRUCTURE_HERMITIAN, mirrored = hermitian && i < j;
    double parts[2];
    lad_draw_uniform(recipe->seed, (uint64_t)(first + (mirrored ? j * columns + i : i * columns + j)),
                     lad_dtype_real(dtype) == LAD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG, parts);
    if (dtype == LAD_I32)
        return (lad_number){.re = (double)(j + 1) + floor(parts[0] * (double)(columns - j))};
    for (int part = 0; recipe->radius != 0 && part < 2; part++)
        parts[part] = recipe->radius * (2 * parts[part] - 1);
    const bool is_real = !lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) || (hermitian && i == j);
    return (lad_number){.re = parts[0], .im = is_real ? 0 : mirrored ? -parts[1] : parts[1]};
}

/* A line is a row of a row-major tensor, or a column of a column-major one. */
static void fill_line(const lad_recipe *recipe, const lad_tensor *tensor, bool by_columns, int64_t length,
                      int64_t line)
{
    const int64_t per_matrix = tensor->rank > 1 ? tensor->shape[tensor->rank - 2 + by_columns] : 1;
    const int64_t matrix = line / per_matrix, across = line % per_matrix;
    const int64_t rows = by_columns ? length : per_matrix, columns = by_columns ? per_matrix : length;
    /* The shifted diagonal is the first below the main one in the first matrix, and scattered in the rest. */
    const int64_t below =
        recipe->swaps_rows ? (1 + ((uint32_t)matrix * UINT32_C(0x9e3779b1) >> 8)) % rows : recipe->below;
    for (int64_t along = 0; along < length; along++) {
        const int64_t i = by_columns ? along : across, j = by_columns ? across : along;
        const int64_t at = line * length + along;
        lad_number entry = draw_entry(recipe, tensor->dtype, matrix * rows * columns, columns, i, j);
        entry.re += (i >= below ? i : i + rows) - below == j ? recipe->shift : 0;
        if (tensor->dtype == LAD_F64)
            ((double *)tensor->data)[at] = entry.re;
        else
            lad_number_store(entry, tensor->dtype,
                             (char *)tensor->data + (size_t)at * lad_dtype_bytes(tensor->dtype), NULL);
    }
}

void lad_recipe_fill(const lad_recipe *recipe, const lad_tensor *tensor, int part, int parts)
{
    const bool by_columns = tensor->rank > 1 && tensor->layout == LAD_COL_MAJOR;
    const int64_t length = tensor->shape[tensor->rank - 1 - by_columns],
                  lines = lad_tensor_elements(tensor) / length;
    for (int64_t line = lines * part / parts; line < lines * (part + 1) / parts; line++)
        fill_line(recipe, tensor, by_columns, length, line);
}

static lad_tensor shape_input(lad_problem *problem, const lad_op_operand *operand, lad_problem_size size)
{
    const char *name = operand->name;
    const lad_plan *plan = &problem->plan;
    const bool is_pivots = strcmp(name, "pivots") == 0;
    lad_tensor tensor = {.dtype = is_pivots ? LAD_I32 : size.dtype};
    if (size.batch > 1)
        tensor.shape[tensor.rank++] = size.batch;
    tensor.shape[tensor.rank++] = size.order;
    if (operand->rank == 1 || strcmp(name, "d") == 0)
        return tensor;
    tensor.shape[tensor.rank++] = size.order;
    const bool appends = strcmp(name, "columns") == 0;
    if (appends || strcmp(name, "v") == 0) {
        problem->columns = tensor.shape[tensor.rank - 1] = size.columns ? size.columns : 1;
        tensor.shape[tensor.rank - 2] += appends ? problem->columns : 0;
    } else if (strcmp(name, "b") == 0 && plan->op->family != LAD_FAMILY_EIG) {
        const bool by_rows = plan->options.side == LAD_SIDE_RIGHT || plan->options.trans_b != LAD_CHOSE_N;
        problem->columns = size.columns                            ? size.columns
                           : plan->op->family == LAD_FAMILY_MATMUL ? size.order
                                                                   : 1;
        tensor.shape[tensor.rank - 1 - by_rows] = problem->columns;
    }
    return tensor;
}

lad_status lad_problem_plan(lad_problem *problem, const lad_op *op, const lad_options *options,
                            lad_problem_size size, lad_error *err)
{
    *problem = (lad_problem){.plan = {.op = op, .input_count = op->min_inputs, .inputs = problem->inputs}};
    lad_plan *plan = &problem->plan;
    if (options)
        plan->options = *options;
    else
        LAD_TRY(lad_options_decode(op, NULL, &plan->options, err));
    for (int i = 0; i < plan->input_count; i++) {
        lad_tensor *input = &problem->inputs[i].tensor;
        size_t bytes;
        *input = shape_input(problem, &op->inputs[i], size);
        if (!lad_tensor_checked_bytes(input, &bytes))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "an input of shape %s is more than any machine holds",
                            LAD_SHAPE_TEXT(input));
        problem->input_bytes += (double)bytes;
    }
    LAD_TRY(lad_plan_make(plan, err));
    for (int o = 0; o < plan->output_count; o++)
        problem->output_bytes += (double)lad_tensor_size(&plan->outputs[o].tensor);
    return LAD_OK;
}

void lad_problem_fill(const lad_problem *problem, int input, void *data)
{
    const lad_family family = problem->plan.op->family;
    lad_tensor tensor = problem->inputs[input].tensor;
    tensor.data = data;
    lad_recipe recipe = {.seed = (uint64_t)input + 1, .radius = 1};
    const lad_op *op = problem->plan.op;
    const char *name = op->inputs[input].name;
    /* A dominant diagonal makes a matrix positive definite, each of its triangles well conditioned, and its
     * square root real. */
    const bool is_root = strcmp(op->name, "sqrtm") == 0 || strcmp(op->name, "logm") == 0,
               is_weight = strcmp(op->name, "riccati") == 0 && input >= 2,
               is_definite =
                   is_weight ||
                   (input == 0 && (family == LAD_FAMILY_CHOLESKY || family == LAD_FAMILY_VECTOR_SOLVE ||
                                   problem->plan.options.assume == LAD_ASSUME_POSITIVE)),
               appends = strcmp(name, "columns") == 0;
    if (is_definite || (input == 0 && family == LAD_FAMILY_EIGH))
        recipe.structure = LAD_STRUCTURE_HERMITIAN;
    if (is_definite || is_root || appends) {
        recipe.radius = 0.5 / (double)tensor.shape[tensor.rank - 2];
        recipe.shift = 1.5;
        recipe.below = tensor.shape[tensor.rank - 2] - tensor.shape[tensor.rank - 1];
    } else if (strcmp(name, "v") == 0) { /* small enough to be taken away */
        recipe.radius = 0.5 / sqrt((double)(tensor.shape[tensor.rank - 2] * problem->columns));
    }
    lad_recipe_fill(&recipe, &tensor, 0, 1);
}
