#include "backends/ops/fused.h"

/* A packed stack as the argument of a call on `count` matrices. */
static lad_packed packed(const lad_stack *a, int64_t count)
{
    return (lad_packed){a->data, a->count == count ? a->rows * a->cols : 0,
                        a->rows > 1 && a->cols > 1 && a->row_step != 1};
}

/* False unless it has elements, and either one matrix or one for each of the slice's, in their order. */
static inline bool take(const lad_slice *slice, const lad_tensor *tensor, int core_rank, bool transposes,
                        lad_stack *out)
{
    const lad_stack a = lad_stack_of(tensor, core_rank);
    *out = transposes ? lad_transposed(a) : a;
    return slice->count > 0 && !lad_is_empty(a) && (a.count == slice->count || a.count == 1) &&
           (core_rank == 2 || a.count == 1 || tensor->layout == LAD_ROW_MAJOR);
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

static inline bool offer_factoring(lad_exec *x, lad_primitive primitive, const lad_stack *a,
                                   const lad_stack *out, void *pivots, void *info)
{
    return offer(x, primitive, out->dtype,
                 &(lad_fused_args){.count = out->count,
                                   .m = a->rows,
                                   .n = a->rows,
                                   .a = packed(a, out->count),
                                   .out = packed(out, out->count),
                                   .info = info,
                                   .pivots = pivots,
                                   .alpha = 1});
}

bool lad_fused_factor(lad_exec *x, const lad_slice *slice, lad_primitive primitive)
{
    /* An upper Cholesky factor is the transpose of the transpose's lower one. */
    const bool transposes = slice->plan->options.upper;
    lad_stack a, out;
    if (!is_plain(slice) || !take(slice, &slice->inputs[0].tensor, 2, transposes, &a) ||
        !take(slice, &slice->outputs[0], 2, transposes, &out) || a.rows != a.cols)
        return false;
    return offer_factoring(x, primitive, &a, &out, primitive == LAD_FUSED_LU ? slice->outputs[1].data : NULL,
                           slice->info);
}

bool lad_fused_lu(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots, lad_stack info)
{
    return offer_factoring(x, LAD_FUSED_LU, &a, &lu, pivots.data, info.data);
}

bool lad_fused_expm(lad_exec *x, lad_stack a, lad_stack out, lad_stack info)
{
    return offer_factoring(x, LAD_FUSED_EXPM, &a, &out, NULL, info.data);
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
    lad_stack a, b = {0}, out;
    if (!is_plain(slice) || !take(slice, &slice->inputs[0].tensor, 2, turns_a, &a) ||
        !take(slice, &slice->outputs[0], core_rank, turns_b, &out) ||
        (plan->input_count > 1 && !take(slice, &slice->inputs[1].tensor, core_rank, turns_b, &b)))
        return false;
    return offer(x, LAD_FUSED_SOLVE, slice->outputs[0].dtype,
                 &(lad_fused_args){.count = slice->count,
                                   .m = out.rows,
                                   .n = out.cols,
                                   .a = packed(&a, slice->count),
                                   .b = packed(&b, slice->count),
                                   .out = packed(&out, slice->count),
                                   .info = slice->info,
                                   .alpha = options->alpha.re,
                                   .system = system,
                                   .upper = options->upper != turns_a,
                                   .unit_diagonal = options->unit_diagonal});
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
