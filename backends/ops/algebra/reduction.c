/* Every reduction in every dtype, from those that REDUCE and EVALUATE have. */
#include "backends/ops/algebra/blas.h"
#include "backends/ops/algebra/formula.h"

/* With fewer points on the side that lies along the result's rows, SQDIST has idle lanes. */
#define LEAST_POINTS_SIDE_BY_SIDE 16
#define LEAST_OTHER_POINTS 4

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

static bool squares_differences(const lad_program *program)
{
    const lad_program_step *steps = program->steps;
    return program->step_count == 2 && program->input_count == 2 && steps[0].function == LAD_FN_SUBTRACT &&
           program->constant_count == 0 && steps[0].in[0] != steps[0].in[1] &&
           lad_dtype_in(steps[0].dtype, LAD_DTYPES_REAL) && steps[1].in[0] == steps[1].in[1] &&
           (steps[1].function == LAD_FN_SQUARE || steps[1].function == LAD_FN_MULTIPLY);
}

/* The squared distances between two sets of points have a primitive of their own. False for any other sum. */
static bool sum_as_distances(lad_exec *x, lad_dtype dtype, const lad_evaluate_args *args)
{
    const lad_reduce_args *over = &args->over;
    if (over->reduction != LAD_REDUCE_SUM || over->out_dtype != dtype || over->kept_rank != 2 ||
        over->reduced_rank != 1 || !squares_differences(&args->program) || over->out_stride[1] != 1 ||
        over->out_stride[0] != over->kept_shape[1] || over->kept_shape[0] < LEAST_OTHER_POINTS ||
        over->kept_shape[1] < LEAST_POINTS_SIDE_BY_SIDE)
        return false;
    const int64_t coordinates = over->reduced_shape[0];
    lad_stack points[2];
    for (int d = 0; d < 2; d++) {
        const lad_program_input *in = &args->in[(args->in[0].kept_stride[0] == 0) != d];
        if (in->kept_stride[d] != coordinates || in->kept_stride[1 - d] != 0 || in->reduced_stride[0] != 1)
            return false;
        points[d] =
            lad_transposed(lad_stack_packed((void *)in->data, dtype, 1, coordinates, over->kept_shape[d]));
    }
    lad_sqdist(
        x, points[0], points[1],
        lad_transposed(lad_stack_packed(over->out, dtype, 1, over->kept_shape[1], over->kept_shape[0])));
    return true;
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
    uint32_t reduced = 0;
    int64_t results = 1, terms = 1;
    for (int axis = 0; axis < out->rank; axis++) {
        reduced |= (uint32_t)(out->shape[axis] == 1) << axis;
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
    lad_formula_compile(f, out, reduced, &args);
    const lad_dtype dtype = lad_slot_dtype(&f->typed, f->typed.result);
    if (lad_reduction_is_spread(reduction))
        find_centres(x, dtype, results, terms, &args);
    if (!sum_as_distances(x, dtype, &args))
        submit(x, dtype, &args);
    x->used = mark;
}

void lad_view_reduce(lad_exec *x, lad_reduction reduction, const lad_view *out, const lad_view *in)
{
    lad_formula f;
    lad_formula_of(&f, in);
    lad_formula_reduce(x, &f, reduction, 0, out);
}
