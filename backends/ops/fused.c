#include "backends/ops/fused.h"

#include "backends/ops/algebra/symmetry.h"
#include "backends/ops/operands.h"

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

/* Whether the job asks for nothing but its results, and at most the condition if that is `estimated`. */
static bool is_plain(const lad_slice *slice, bool estimated)
{
    const lad_options *options = &slice->plan->options;
    return (estimated ? !options->verify : !lad_plan_has_reports(slice->plan)) && !options->strict &&
           slice->retries == 0;
}

static bool is_taken(lad_exec *x, const lad_call *call)
{
    return (call->fused->alpha != 0 || call->fused->alpha_im != 0) &&
           lad_dispatcher_choose(x->dispatcher, call);
}

static bool offer(lad_exec *x, lad_primitive primitive, lad_dtype dtype, const lad_fused_args *args)
{
    const lad_call call = {.primitive = primitive, .dtype = dtype, .fused = args};
    if (!is_taken(x, &call))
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
                                   .n = a->cols,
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
    if (!is_plain(slice, false) || !take(slice, &slice->inputs[0].tensor, 2, transposes, &a) ||
        !take(slice, &slice->outputs[0], 2, transposes, &out))
        return false;
    return offer_factoring(x, primitive, &a, &out, primitive == LAD_FUSED_LU ? slice->outputs[1].data : NULL,
                           slice->info);
}

bool lad_fused_lu(lad_exec *x, lad_stack a, lad_stack lu, lad_stack pivots, lad_stack info)
{
    return offer_factoring(x, LAD_FUSED_LU, &a, &lu, pivots.data, info.data);
}

bool lad_fused_det(lad_exec *x, lad_stack a, lad_stack out, lad_stack logarithms, lad_stack info)
{
    return offer(x, LAD_FUSED_DET, out.dtype,
                 &(lad_fused_args){.count = out.count,
                                   .m = a.rows,
                                   .n = a.rows,
                                   .a = packed(&a, out.count),
                                   .c = {logarithms.data, 1},
                                   .out = {out.data, 1},
                                   .info = (int32_t *)info.data,
                                   .alpha = 1});
}

bool lad_fused_expm(lad_exec *x, lad_stack a, lad_stack out, lad_stack info)
{
    return offer_factoring(x, LAD_FUSED_EXPM, &a, &out, NULL, info.data);
}

/* False if no fused call can do the job. */
static bool describe_solve(const lad_slice *slice, lad_system system, lad_fused_args *args, lad_stack *a,
                           lad_stack *out)
{
    const lad_plan *plan = slice->plan;
    const lad_options *options = &plan->options;
    /* x a = b is a^T x^T = b^T, and a vector is a column already. */
    const int core_rank = plan->outputs[0].core_rank, last = plan->input_count - 1;
    const bool right = options->side == LAD_SIDE_RIGHT, turns_b = right && core_rank == 2;
    const bool is_factor = system == LAD_SYSTEM_FACTOR, is_lu = system == LAD_SYSTEM_LU;
    const bool turns_a = is_factor ? options->upper : right != (options->trans != LAD_CHOSE_N);
    lad_stack b = {0}, pivots = {0};
    if (!is_plain(slice, system == LAD_SYSTEM_POSITIVE || system == LAD_SYSTEM_GENERAL) ||
        !take(slice, &slice->inputs[0].tensor, 2, turns_a, a) ||
        !take(slice, &slice->outputs[0], core_rank, turns_b, out) ||
        (last > 0 && !take(slice, &slice->inputs[last].tensor, core_rank, turns_b, &b)) ||
        (is_lu &&
         (!take(slice, &slice->inputs[1].tensor, 1, false, &pivots) || pivots.count != slice->count)))
        return false;
    if (is_factor ? options->upper : options->trans == LAD_CHOSE_C)
        *a = lad_conjugated(*a);
    *args = (lad_fused_args){.count = slice->count,
                             .m = out->rows,
                             .n = out->cols,
                             .a = packed(a, slice->count),
                             .b = packed(&b, slice->count),
                             .out = packed(out, slice->count),
                             .info = slice->info,
                             .pivots = (int32_t *)pivots.data,
                             .alpha = options->alpha.re,
                             .alpha_im = options->alpha.im,
                             .system = system,
                             .upper = !is_lu && options->upper != turns_a,
                             .unit_diagonal = options->unit_diagonal,
                             .transposed = is_lu && turns_a,
                             .conjugates_a = a->conjugate,
                             .zero_based = options->zero_based,
                             .rcond = options->condition ? slice->reports[LAD_REPORT_RCOND] : NULL};
    return true;
}

/* False, with the inputs intact, if some matrix is not positive definite. */
static bool try_as_positive(lad_exec *x, const lad_slice *slice, lad_fused_args args, lad_stack out)
{
    lad_stack place = out;
    if (x->is_dry_run || args.out.data == args.a.data || args.out.data == args.b.data)
        args.out.data = place.data = lad_stack_like(x, out).data;
    args.system = LAD_SYSTEM_POSITIVE;
    if (!offer(x, LAD_FUSED_SOLVE, out.dtype, &args) ||
        lad_any_positive(x, lad_stack_cast(x, lad_info(slice), LAD_BOOL)))
        return false;
    lad_stack_copy(x, out, place);
    return true;
}

/* LU leaves an upper triangle as it is, but would fill in a lower one, which is therefore declined. A dry run
 * sees every step. Only the host's kernel makes a positive definite inverse exactly Hermitian. */
static bool solve_as_detected(lad_exec *x, const lad_slice *slice, const lad_fused_args *args, lad_stack a,
                              lad_stack out)
{
    if (!lad_backend_is_host(x->dispatcher->backend) ||
        !is_taken(x, &(lad_call){LAD_FUSED_SOLVE, out.dtype, .fused = args}))
        return false;
    const size_t mark = x->used;
    const bool has_lower = lad_any_positive(x, lad_is_triangular(x, a, false));
    bool is_solved = false;
    if (x->is_dry_run || !has_lower) {
        const bool differs = lad_any_positive(x, LAD_APPLY(x, LOGICAL_NOT, lad_is_hermitian(x, a)));
        is_solved = (x->is_dry_run || !differs) && try_as_positive(x, slice, *args, out);
    }
    x->used = mark;
    return is_solved || (!has_lower && offer(x, LAD_FUSED_SOLVE, out.dtype, args));
}

bool lad_fused_solve(lad_exec *x, const lad_slice *slice, lad_system system)
{
    lad_fused_args args;
    lad_stack a, out;
    if (!describe_solve(slice, system, &args, &a, &out))
        return false;
    if (system == LAD_SYSTEM_GENERAL && slice->plan->options.assume == LAD_ASSUME_DETECT && a.rows > 1)
        return solve_as_detected(x, slice, &args, a, out);
    return offer(x, LAD_FUSED_SOLVE, out.dtype, &args);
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
                                                  .beta = options->beta.re,
                                                  .alpha_im = options->alpha.im,
                                                  .conjugates_a = a->conjugate,
                                                  .conjugates_b = b->conjugate,
                                                  .beta_im = options->beta.im});
}
