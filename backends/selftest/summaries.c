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
static void expect_sum(lad_trial *t, const lad_extents *reduced, int64_t first, double scale, int64_t at)
{
    const lad_reduction reduction = t->reduce.reduction;
    long double _Complex sum = 0;
    long double moduli = 0, squares = 0;
    for (int64_t i = 0; i < reduced->elements; i++) {
        const lad_number x =
            lad_given(t->a, first + lad_locate(reduced, t->reduce.reduced_stride, i)) / scale;
        const double square = creal(x) * creal(x) + cimag(x) * cimag(x);
        sum += x;
        moduli += sqrt(square);
        squares += square;
    }
    const lad_number results[] = {[LAD_REDUCE_SUM] = (lad_number)sum,
                                  [LAD_REDUCE_SUM_ABS] = (double)moduli,
                                  [LAD_REDUCE_NORM] = sqrt((double)squares)};
    /* A sum is carried in doubles, whatever the dtype. */
    const double size = cabs(results[reduction]),
                 carried = 8 * DBL_EPSILON * sqrt((double)reduced->elements) *
                           (reduction == LAD_REDUCE_SUM ? (double)moduli : size);
    lad_expect(t->b, at, results[reduction] * scale, scale * (carried + 4 * lad_epsilon(t->dtype) * size));
}

static void expect_extreme(lad_trial *t, const lad_extents *reduced, int64_t first, int64_t at)
{
    const lad_reduce_args *args = &t->reduce;
    const int sign = args->reduction == LAD_REDUCE_MIN || args->reduction == LAD_REDUCE_ARGMIN ? -1 : 1;
    long double best = 0;
    int64_t best_place = -1;
    for (int64_t i = 0; i < reduced->elements; i++) {
        const int64_t offset = first + lad_locate(reduced, args->reduced_stride, i),
                      place = lad_locate(reduced, args->place_stride, i);
        const long double x = sign * lad_trial_real(t->dtype, lad_bytes_at(t->a, t->a->given, offset));
        const bool ties = x == best || (isnan(x) && isnan(best));
        if (best_place < 0 || (ties ? place < best_place : isnan(x) || x > best)) {
            best = x;
            best_place = place;
        }
    }
    const bool gives_place = lad_reduction_gives_place(args->reduction);
    lad_encode(t->b->dtype, lad_bytes_at(t->b, t->b->expected, at), gives_place ? best_place : sign * best,
               0);
    t->b->tolerance[at] = lad_is_floating(t->b->dtype) ? LAD_SAME_VALUE : LAD_SAME_BYTES;
}

/* Few enough values that they tie: on one side of 0, so that starting from it shows; around 0, with both of
 * its signs; or the greatest integers, which differ only in bits that a double lacks. */
static void give_ordered(lad_trial *t, int64_t at, int kind)
{
    const long double step = lad_draw_below(t, 40), side = lad_draw_below(t, 2) ? 1 : -1;
    const long double values[] = {-1 - step, 1 + step, side * (step == 0),
                                  (t->dtype == LAD_U64 ? 0x1p64L : 0x1p63L) - 1 - step};
    uint64_t element = 0;
    lad_encode(t->dtype, &element, values[kind], 0);
    lad_give_bytes(t->a, at, &(uint64_t){t->dtype == LAD_BOOL ? element * (uint64_t)step : element});
}

void lad_case_reduce(lad_trial *t)
{
    lad_reduce_args *args = &t->reduce;
    const lad_extents extents = lad_extents_of(t);
    const int first = lad_dtype_in(t->dtype, LAD_DTYPES_LAPACK) ? 0 : LAD_REDUCE_MAX;
    args->reduction =
        first + lad_choose(t, "reduction", (t->is_complex ? LAD_REDUCE_MAX : LAD_REDUCE_COUNT) - first);
    const bool is_extreme = lad_reduction_is_extreme(args->reduction);
    const double far = lad_dtype_real(t->dtype) == LAD_F32 ? 0x1p90 : 0x1p900, scales[] = {1, 1 / far, far};
    const double scale = scales[lad_choose(t, "scale", 3)];
    const int64_t sets_of_dimensions = INT64_C(1) << extents.rank;
    const int64_t reduced = t->extreme
                                ? lad_choose(t, "dimensions", (int)sets_of_dimensions)
                                : (sets_of_dimensions - 1) >> (t->turn + (is_extreme ? t->dtype : 0)) % 4;

    int64_t stride[LAD_MAX_RANK];
    lad_extents sets[2];
    t->a = lad_vector_new(t, "in", t->dtype,
                          lad_lay_out(&extents, t->padded ? LAD_FORM_GAPS : LAD_FORM_PACKED, stride));
    divide_dimensions(&extents, stride, reduced, sets, args);
    lad_lay_out(&sets[1], (t->turn + t->dtype) % 2 ? LAD_FORM_PACKED : LAD_FORM_REVERSED, args->place_stride);
    const lad_dtype out_dtype = lad_reduction_gives_place(args->reduction) ? LAD_I64
                                : args->reduction == LAD_REDUCE_SUM        ? t->dtype
                                                                           : lad_dtype_real(t->dtype);
    t->b = lad_vector_new(
        t, "out", out_dtype,
        lad_lay_out(&sets[0], (lad_form)lad_draw_below(t, LAD_FORM_ONE_ROW), args->out_stride));
    args->out_dtype = out_dtype;
    args->in = t->a->device.data;
    args->out = t->b->device.data;

    const int kind = (int)lad_draw_below(t, 4);
    for (int64_t i = 0; i < extents.elements; i++) {
        if (is_extreme)
            give_ordered(t, lad_locate(&extents, stride, i), kind);
        else
            lad_give(t->a, lad_locate(&extents, stride, i), scale * lad_draw(t));
    }
    for (int i = 0; t->extreme && sets[0].elements > 2 && i < 2; i++)
        lad_give(t->a,
                 lad_locate(&sets[0], args->kept_stride, i) +
                     lad_locate(&sets[1], args->reduced_stride, lad_draw_below(t, sets[1].elements)),
                 i ? NAN : INFINITY);
    for (int64_t i = 0; i < sets[0].elements; i++) {
        const int64_t from = lad_locate(&sets[0], args->kept_stride, i),
                      to = lad_locate(&sets[0], args->out_stride, i);
        if (is_extreme)
            expect_extreme(t, &sets[1], from, to);
        else
            expect_sum(t, &sets[1], from, scale, to);
    }
    t->turns_needed = t->is_complex || first ? 4 : LAD_REDUCE_COUNT;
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
            lad_draw_uniform(args->seed, (uint64_t)i, 1 - ilogb(lad_epsilon(t->dtype)), parts);
        else
            lad_draw_normal(args->seed, (uint64_t)i, t->is_complex, parts);
        lad_expect(out, i, LAD_NUMBER(parts[0], parts[1]),
                   args->uniform ? LAD_SAME_BYTES : lad_rounding(t, 1));
    }
}
