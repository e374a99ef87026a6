#include "backends/ops/fused.h"

#include "backends/ops/operands.h"

/* A tensor of the slice as a fused primitive's argument. */
typedef struct fused_operand {
    lad_packed packed;
    int64_t count, rows, columns;
} fused_operand;

/* False unless it has elements, and either one matrix or one for each of the slice's, in their order. */
static inline bool take(const lad_slice *slice, const lad_tensor *tensor, int core_rank, bool transposes,
                        fused_operand *out)
{
    const int batch_rank = tensor->rank - core_rank;
    int64_t count = 1;
    for (int axis = 0; axis < batch_rank; axis++)
        count *= tensor->shape[axis];
    const int64_t rows = tensor->shape[batch_rank],
                  columns = core_rank == 2 ? tensor->shape[batch_rank + 1] : 1;
    const bool by_rows = rows > 1 && columns > 1 && (tensor->layout == LAD_ROW_MAJOR) != transposes;
    *out = (fused_operand){{tensor->data, count == slice->count ? rows * columns : 0, by_rows},
                           count,
                           transposes ? columns : rows,
                           transposes ? rows : columns};
    return slice->count > 0 && rows > 0 && columns > 0 && (count == slice->count || count == 1) &&
           (core_rank == 2 || count == 1 || tensor->layout == LAD_ROW_MAJOR);
}

static bool is_plain(const lad_slice *slice)
{
    return !lad_plan_has_reports(slice->plan) && !slice->plan->options.strict && slice->retries == 0;
}

static bool offer(lad_exec *x, lad_primitive primitive, lad_dtype dtype, const lad_fused_args *args)
{
    const lad_call call = {.primitive = primitive, .dtype = dtype, .fused = args};
    if (args->alpha == 0 || !lad_dispatcher_choose(x->dispatcher, &call))
        return false;
    lad_exec_call(x, call);
    return true;
}

/* Offers the factorization of a square input, or of its transpose, into the first output. */
static bool offer_factors(lad_exec *x, const lad_slice *slice, lad_primitive primitive, bool transposes,
                          int32_t *pivots)
{
    fused_operand a, out;
    if (!is_plain(slice) || !take(slice, &slice->inputs[0].tensor, 2, transposes, &a) ||
        !take(slice, &slice->outputs[0], 2, transposes, &out) || a.rows != a.columns)
        return false;
    return offer(x, primitive, slice->outputs[0].dtype,
                 &(lad_fused_args){.count = slice->count,
                                   .m = a.rows,
                                   .n = a.rows,
                                   .a = a.packed,
                                   .out = out.packed,
                                   .info = slice->info,
                                   .pivots = pivots,
                                   .alpha = 1});
}

bool lad_fused_cholesky(lad_exec *x, const lad_slice *slice)
{
    /* The upper factor is the transpose of the transpose's lower one. */
    return offer_factors(x, slice, LAD_FUSED_CHOLESKY, slice->plan->options.upper, NULL);
}

bool lad_fused_lu(lad_exec *x, const lad_slice *slice)
{
    return offer_factors(x, slice, LAD_FUSED_LU, false, slice->outputs[1].data);
}

bool lad_fused_solve(lad_exec *x, const lad_slice *slice, lad_system system)
{
    const lad_plan *plan = slice->plan;
    const lad_options *options = &plan->options;
    /* x a = b is a^T x^T = b^T, and a vector is a column already. */
    const int core_rank = plan->outputs[0].core_rank;
    const bool right = options->side == LAD_SIDE_RIGHT, turns_b = right && core_rank == 2;
    const bool turns_a =
        system == LAD_SYSTEM_FACTOR ? options->upper : right != (options->trans != LAD_CHOSE_N);
    fused_operand a, b = {0}, out;
    if (!is_plain(slice) || !take(slice, &slice->inputs[0].tensor, 2, turns_a, &a) ||
        !take(slice, &slice->outputs[0], core_rank, turns_b, &out) ||
        (plan->input_count > 1 && !take(slice, &slice->inputs[1].tensor, core_rank, turns_b, &b)))
        return false;
    return offer(x, LAD_FUSED_SOLVE, slice->outputs[0].dtype,
                 &(lad_fused_args){.count = slice->count,
                                   .m = out.rows,
                                   .n = out.columns,
                                   .a = a.packed,
                                   .b = b.packed,
                                   .out = out.packed,
                                   .info = slice->info,
                                   .alpha = options->alpha.re,
                                   .system = system,
                                   .upper = options->upper != turns_a,
                                   .unit_diagonal = options->unit_diagonal});
}

static lad_packed packed(const lad_stack *a, int64_t count)
{
    return (lad_packed){a->data, a->count == count ? a->rows * a->cols : 0,
                        a->rows > 1 && a->cols > 1 && a->row_step != 1};
}

bool lad_fused_matmul(lad_exec *x, const lad_options *options, const lad_stack *a, const lad_stack *b,
                      const lad_stack *c, const lad_stack *out)
{
    const int64_t count = out->count;
    return a->cols > 0 && offer(x, LAD_FUSED_MATMUL, out->dtype,
                                &(lad_fused_args){.count = count,
                                                  .m = out->rows,
                                                  .n = out->cols,
                                                  .k = a->cols,
                                                  .a = packed(a, count),
                                                  .b = packed(b, count),
                                                  .c = c ? packed(c, count) : (lad_packed){0},
                                                  .out = packed(out, count),
                                                  .alpha = options->alpha.re,
                                                  .beta = options->beta.re});
}
