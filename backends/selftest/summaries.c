/* The cases of REDUCE and RANDOM. */
#include "backends/selftest/cases.h"
#include "protocol/random.h"

/* Divides the dimensions between kept and reduced by the bits of `reduced`. An empty set gets one of 1. */
static void divide_dimensions(const lad_extents *extents, const int64_t *stride, int64_t reduced,
                              lad_extents sets[2], lad_reduce_args *args)
{
    int64_t *strides[] = {args->kept_stride, args->reduced_stride};
    sets[0] = sets[1] = (lad_extents){.shape = {1}, .elements = 1};
    for (int d = 0; d < extents->rank; d++) {
        lad_extents *set = &sets[reduced >> d & 1];
        strides[reduced >> d & 1][set->rank] = stride[d];
        set->elements *= set->shape[set->rank++] = extents->shape[d];
    }
    args->kept_rank = sets[0].rank += sets[0].rank == 0;
    args->reduced_rank = sets[1].rank += sets[1].rank == 0;
    memcpy(args->kept_shape, sets[0].shape, sizeof args->kept_shape);
    memcpy(args->reduced_shape, sets[1].shape, sizeof args->reduced_shape);
}

/* The result of the elements that start at `first`, in units of `scale`. */
static void expect_reduction(lad_trial *t, const lad_extents *reduced, int64_t first, double scale,
                             int64_t at)
{
    const lad_reduction reduction = t->reduce.reduction;
    long double _Complex sum = 0;
    long double moduli = 0, squares = 0;
    double most = -INFINITY;
    for (int64_t i = 0; i < reduced->elements; i++) {
        const lad_number x =
            lad_given(t->a, first + lad_locate(reduced, t->reduce.reduced_stride, i)) / scale;
        const double square = creal(x) * creal(x) + cimag(x) * cimag(x);
        sum += x;
        moduli += sqrt(square);
        squares += square;
        most = isnan(most) || creal(x) < most ? most : creal(x);
    }
    const lad_number results[] = {[LAD_REDUCE_SUM] = (lad_number)sum,
                                  [LAD_REDUCE_SUM_ABS] = (double)moduli,
                                  [LAD_REDUCE_NORM] = sqrt((double)squares),
                                  [LAD_REDUCE_MAX] = most};
    /* A sum is carried in doubles, whatever the dtype. */
    const double size = cabs(results[reduction]),
                 carried = 8 * DBL_EPSILON * sqrt((double)reduced->elements) *
                           (reduction == LAD_REDUCE_SUM ? (double)moduli : size);
    lad_expect(t->b, at, results[reduction] * scale,
               reduction == LAD_REDUCE_MAX ? LAD_SAME_VALUE
                                           : scale * (carried + 4 * lad_trial_epsilon(t->dtype) * size));
}

void lad_case_reduce(lad_trial *t)
{
    lad_reduce_args *args = &t->reduce;
    const lad_extents extents = lad_extents_of(t);
    args->reduction = (lad_reduction)lad_choose(t, "reduction", t->is_complex ? 3 : 4);
    const double far = lad_dtype_real(t->dtype) == LAD_F32 ? 0x1p90 : 0x1p900, scales[] = {1, 1 / far, far};
    const double scale = scales[lad_choose(t, "scale", 3)];
    const int64_t sets_of_dimensions = INT64_C(1) << extents.rank;
    const int64_t reduced = t->extreme ? lad_choose(t, "dimensions", (int)sets_of_dimensions)
                                       : (sets_of_dimensions - 1) >> t->turn;

    int64_t stride[LAD_MAX_RANK];
    lad_extents sets[2];
    t->a = lad_vector_new(t, "in", t->dtype,
                          lad_lay_out(&extents, t->padded ? LAD_FORM_GAPS : LAD_FORM_PACKED, stride));
    divide_dimensions(&extents, stride, reduced, sets, args);
    t->b = lad_vector_new(
        t, "out", args->reduction == LAD_REDUCE_SUM ? t->dtype : lad_dtype_real(t->dtype),
        lad_lay_out(&sets[0], (lad_form)lad_draw_below(t, LAD_FORM_ONE_ROW), args->out_stride));
    args->in = t->a->device.data;
    args->out = t->b->device.data;

    /* All that a maximum sees is negative, so that starting from 0 shows. */
    for (int64_t i = 0; i < extents.elements; i++)
        lad_give(t->a, lad_locate(&extents, stride, i),
                 scale * (lad_draw(t) - (args->reduction == LAD_REDUCE_MAX ? 2 : 0)));
    for (int i = 0; t->extreme && sets[0].elements > 2 && i < 2; i++)
        lad_give(t->a,
                 lad_locate(&sets[0], args->kept_stride, i) +
                     lad_locate(&sets[1], args->reduced_stride, lad_draw_below(t, sets[1].elements)),
                 i ? NAN : INFINITY);
    for (int64_t i = 0; i < sets[0].elements; i++)
        expect_reduction(t, &sets[1], lad_locate(&sets[0], args->kept_stride, i), scale,
                         lad_locate(&sets[0], args->out_stride, i));
    t->turns_needed = 4;
}

void lad_case_random(lad_trial *t)
{
    lad_random_args *args = &t->random;
    args->uniform = lad_choose(t, "uniform", 2);
    args->seed = (uint64_t)lad_draw_below(t, INT64_MAX) * 2;
    args->count = lad_extents_of(t).elements;
    lad_test_operand *out = lad_vector_new(t, "out", t->dtype, args->count);
    args->out = out->device.data;
    for (int64_t i = 0; i < args->count; i++) {
        double parts[2];
        if (args->uniform)
            lad_draw_uniform(args->seed, (uint64_t)i, 1 - ilogb(lad_trial_epsilon(t->dtype)), parts);
        else
            lad_draw_normal(args->seed, (uint64_t)i, t->is_complex, parts);
        lad_expect(out, i, LAD_NUMBER(parts[0], parts[1]),
                   args->uniform ? LAD_SAME_BYTES : lad_rounding(t, 1));
    }
}
