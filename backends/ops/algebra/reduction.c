/* Every reduction in every dtype, from those that REDUCE and EVALUATE have. */
#include "backends/ops/algebra/formula.h"

static void fill(lad_exec *x, const lad_view *out, double value)
{
    lad_view constant = {.dtype = out->dtype};
    const bool has_two_nans = isnan(value) && lad_dtype_in(out->dtype, LAD_DTYPES_COMPLEX);
    lad_number_store((lad_number){.re = value, .im = has_two_nans ? value : 0}, out->dtype,
                     constant.at.constant, NULL);
    lad_view_copy(x, *out, constant);
}

static double result_of_nothing(lad_reduction reduction, double divisor)
{
    if (reduction == LAD_REDUCE_MEAN || lad_reduction_is_spread(reduction))
        return divisor > 0 ? 0 : NAN;
    return reduction == LAD_REDUCE_PROD || reduction == LAD_REDUCE_ALL;
}

/* Casts the formula to a dtype that the primitives take, and gives their reduction. */
static lad_reduction adapt(lad_formula *f, lad_reduction reduction)
{
    const lad_dtype dtype = lad_slot_dtype(&f->typed, f->typed.result);
    if (reduction == LAD_REDUCE_ANY || reduction == LAD_REDUCE_ALL) {
        lad_formula_cast(f, LAD_BOOL);
        return reduction == LAD_REDUCE_ANY ? LAD_REDUCE_MAX : LAD_REDUCE_MIN;
    }
    if (lad_reduction_is_extreme(reduction) || lad_dtype_in(dtype, LAD_DTYPES_LAPACK))
        return reduction;
    if (dtype == LAD_U64 && f->typed.result < LAD_FIRST_CONSTANT)
        f->typed.program.input_dtypes[f->typed.result] = LAD_I64; /* which wraps to the same bits */
    lad_formula_cast(f, lad_dtype_in(dtype, LAD_DTYPES_HALF) ? LAD_F32 : LAD_I64);
    return reduction;
}

static void submit(lad_exec *x, lad_dtype dtype, const lad_evaluate_args *args)
{
    if (args->program.step_count == 0)
        lad_exec_call(x, (lad_call){.primitive = LAD_REDUCE, .dtype = dtype, .reduce = &args->over});
    else
        lad_exec_call(x, (lad_call){.primitive = LAD_EVALUATE, .dtype = dtype, .evaluate = args});
}

/* Finds the means, from which the second pass measures. */
static void find_centres(lad_exec *x, lad_dtype dtype, int64_t results, int64_t terms,
                         lad_evaluate_args *args)
{
    lad_reduce_args *over = &args->over;
    const lad_reduce_args spread = *over;
    over->reduction = LAD_REDUCE_MEAN;
    over->divisor = (double)terms;
    over->out_dtype = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? LAD_C128 : LAD_F64;
    over->out = lad_exec_take(x, results, lad_dtype_bytes(over->out_dtype));
    submit(x, dtype, args);
    const double *centres = over->out;
    *over = spread;
    over->centres = centres;
}

void lad_formula_reduce(lad_exec *x, lad_formula *f, lad_reduction reduction, double correction,
                        const lad_view *out)
{
    int64_t results = 1, terms = 1;
    for (int axis = 0; axis < out->rank; axis++) {
        terms *= out->shape[axis] == 1 ? f->shape[axis] : 1;
        results *= out->shape[axis];
    }
    const double divisor = (double)terms > correction ? (double)terms - correction : 0;
    if (results == 0 || terms == 0) {
        fill(x, out, result_of_nothing(reduction, divisor));
        return;
    }
    const size_t mark = x->used;
    lad_evaluate_args args;
    args.reduces = true;
    args.over = (lad_reduce_args){.reduction = adapt(f, reduction), .divisor = divisor};
    lad_formula_hoist(x, f);
    lad_formula_compile(f, out, &args);
    const lad_dtype dtype = lad_slot_dtype(&f->typed, f->typed.result);
    if (lad_reduction_is_spread(reduction))
        find_centres(x, dtype, results, terms, &args);
    submit(x, dtype, &args);
    x->used = mark;
}

void lad_view_reduce(lad_exec *x, lad_reduction reduction, const lad_view *out, const lad_view *in)
{
    lad_formula f;
    lad_formula_of(&f, in);
    lad_formula_reduce(x, &f, reduction, 0, out);
}
