/* The squared distances between two sets of points have a primitive of their own. */
#include "backends/ops/algebra/blas.h"
#include "backends/ops/algebra/formula.h"

/* With fewer points on the side that lies along the result's rows, SQDIST has idle lanes. */
#define LEAST_POINTS_SIDE_BY_SIDE 16
#define LEAST_OTHER_POINTS 4

static bool squares_differences(const lad_program *program)
{
    const lad_program_step *steps = program->steps;
    return program->step_count == 2 && program->input_count == 2 && steps[0].function == LAD_FN_SUBTRACT &&
           program->constant_count == 0 && steps[0].in[0] != steps[0].in[1] &&
           lad_dtype_in(steps[0].dtype, LAD_DTYPES_REAL) && steps[1].in[0] == steps[1].in[1] &&
           (steps[1].function == LAD_FN_SQUARE || steps[1].function == LAD_FN_MULTIPLY);
}

bool lad_formula_sum_as_distances(lad_exec *x, const lad_formula *f, const lad_view *out)
{
    if (f->rank < 3 || lad_work_volume(f->rank, f->shape) == 0)
        return false;
    const lad_dtype dtype = out->dtype;
    lad_evaluate_args args;
    args.reduces = true;
    args.over = (lad_reduce_args){.reduction = LAD_REDUCE_SUM};
    lad_formula_compile(f, out, &args);
    const lad_reduce_args *over = &args.over;
    if (over->kept_rank != 2 || over->reduced_rank != 1 || !squares_differences(&args.program) ||
        over->out_stride[1] != 1 || over->out_stride[0] != over->kept_shape[1] ||
        over->kept_shape[0] < LEAST_OTHER_POINTS || over->kept_shape[1] < LEAST_POINTS_SIDE_BY_SIDE)
        return false;
    const int64_t coordinates = over->reduced_shape[0];
    lad_stack points[2];
    for (int d = 0; d < 2; d++) {
        const lad_program_input *in = &args.in[(args.in[0].kept_stride[0] == 0) != d];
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
