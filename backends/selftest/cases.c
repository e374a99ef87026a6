#include "backends/selftest/cases.h"

#include "protocol/random.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

int64_t lad_draw_below(lad_trial *t, int64_t bound)
{
    uint64_t bits[2];
    lad_philox(t->plan.seed, t->draws++, bits);
    return (int64_t)(bits[0] % (uint64_t)bound);
}

lad_number lad_draw(lad_trial *t)
{
    double parts[2];
    lad_draw_uniform(t->plan.seed, t->draws++, DBL_MANT_DIG, parts);
    return LAD_NUMBER(2 * parts[0] - 1, t->is_complex ? 2 * parts[1] - 1 : 0);
}

/* A case's first option takes its values in turn even where the others are drawn. */
int lad_choose(lad_trial *t, const char *name, int count)
{
    const bool drawn = t->extreme && (t->choices++ > 0 || (t->plan.turns && t->plan.turns < count));
    const int choice = drawn ? (int)lad_draw_below(t, count) : t->turn % count;
    if (count > t->turns_needed)
        t->turns_needed = count;
    const size_t used = strlen(t->options);
    snprintf(t->options + used, sizeof t->options - used, ", %s %d", name, choice);
    return choice;
}

double lad_rounding(const lad_trial *t, int64_t terms)
{
    return 8 * (double)(terms + 4) *
           lad_epsilon(lad_dtype_in(t->dtype, LAD_DTYPES_HALF) ? LAD_F32 : t->dtype);
}

void lad_require(lad_trial *t, const char *what, int64_t index, double error, double tolerance)
{
    if (!(error <= tolerance) && t->failure.status == LAD_OK)
        lad_error_format(&t->failure, LAD_INTERNAL,
                         "matrix %" PRId64 ": %s is off by %.3g, and may be by %.3g", index, what, error,
                         tolerance);
}

static lad_test_operand *add_operand(lad_trial *t, lad_test_operand shape)
{
    assert(t->operand_count < LAD_COUNT_OF(t->operands));
    lad_test_operand *x = &t->operands[t->operand_count++];
    *x = shape;
    /* A slice of a batch is aligned to no more than its elements. */
    x->guard = (int64_t)(LAD_TRIAL_GUARD_BYTES / lad_dtype_bytes(x->dtype)) + t->padded;
    x->length = lad_at(x, x->count - 1, x->rows, x->columns - 1);
    const size_t bytes = lad_guarded_bytes(x);
    char *images = lad_trial_allocate(t, 3, bytes);
    memset(images, lad_is_floating(x->dtype) ? 0xff : 0xa5, 2 * bytes);
    x->given = lad_bytes_at(x, images, x->guard);
    x->expected = x->given + bytes;
    x->got = x->expected + bytes;
    x->tolerance = (double *)lad_trial_allocate(t, x->length + 2 * x->guard, sizeof(double)) + x->guard;
    x->device.data = lad_bytes_at(x, lad_arena_on_device(&t->arena, bytes), x->guard);
    return x;
}

lad_test_operand *lad_matrices_new(lad_trial *t, const char *name, lad_dtype dtype, int64_t rows,
                                   int64_t columns, lad_placing placing)
{
    const bool gaps = placing != LAD_PLACE_PACKED && t->padded, shared = placing == LAD_PLACE_SHARED;
    const int64_t ld = gaps ? rows + 3 : rows, stride = ld * columns + (gaps ? lad_draw_below(t, 2) * 5 : 0);
    return add_operand(t, (lad_test_operand){name, dtype, shared ? 1 : t->plan.count, rows, columns,
                                             .device = {NULL, ld, shared ? 0 : stride}});
}

lad_test_operand *lad_vector_new(lad_trial *t, const char *name, lad_dtype dtype, int64_t length)
{
    return add_operand(t, (lad_test_operand){name, dtype, 1, length, 1, .device = {NULL, length, 0}});
}

lad_test_operand *lad_matrices_drawn(lad_trial *t, const char *name, int64_t rows, int64_t columns,
                                     lad_placing placing)
{
    lad_test_operand *x = lad_matrices_new(t, name, t->dtype, rows, columns, placing);
    for (lad_test_place p = lad_places(x); lad_next_place(&p);)
        lad_give(x, p.at, lad_draw(t));
    return x;
}

lad_test_operand *lad_values_new(lad_trial *t, lad_dtype dtype, int64_t length)
{
    t->values = lad_matrices_new(t, "values", dtype, length, 1, LAD_PLACE_PACKED);
    t->matrix.values = t->values->device.data;
    t->matrix.values_stride = length;
    return t->values;
}

lad_test_operand *lad_pivots_new(lad_trial *t, int64_t length, bool shared)
{
    lad_test_operand *pivots =
        lad_matrices_new(t, "pivots", LAD_I32, length, 1, shared ? LAD_PLACE_SHARED : LAD_PLACE_PACKED);
    t->matrix.pivots = pivots->device.data;
    t->matrix.pivots_stride = pivots->device.stride;
    return pivots;
}

lad_test_operand *lad_trial_info(lad_trial *t)
{
    lad_test_operand *info = lad_vector_new(t, "info", LAD_I32, t->plan.count);
    for (int64_t index = 0; index < t->plan.count; index++)
        lad_expect(info, index, 0, LAD_SAME_BYTES);
    t->matrix.info = info->device.data;
    return info;
}

lad_extents lad_extents_of(const lad_trial *t)
{
    lad_extents extents = {.shape = {1}, .elements = 1};
    const int64_t last[] = {t->plan.count, t->plan.m, t->plan.n};
    for (int64_t d = -lad_least(t->plan.k - 1, LAD_MAX_RANK - 3); d < 3; d++)
        if (d < 0 || last[d] > 1)
            extents.elements *= extents.shape[extents.rank++] = d < 0 ? 2 : last[d];
    extents.rank += extents.rank == 0;
    return extents;
}

int64_t lad_lay_out(const lad_extents *extents, lad_form form, int64_t stride[LAD_MAX_RANK])
{
    const int last = extents->rank - 1;
    int64_t step = form == LAD_FORM_SPREAD ? 2 : 1;
    for (int i = 0; i <= last; i++) {
        const bool swapped = form == LAD_FORM_COLUMN_MAJOR && last > 0 && i < 2;
        const int d = form == LAD_FORM_REVERSED ? i : swapped ? last - 1 + i : last - i;
        const bool repeats = form == LAD_FORM_ONE_ROW ? d != last : form == LAD_FORM_ONE_COLUMN && d == last;
        stride[d] = repeats ? 0 : step;
        step = repeats ? step : step * extents->shape[d] + (form == LAD_FORM_GAPS);
    }
    return step;
}

int64_t lad_locate(const lad_extents *extents, const int64_t *stride, int64_t position)
{
    int64_t at = 0;
    for (int d = extents->rank - 1; d >= 0; position /= extents->shape[d--])
        at += position % extents->shape[d] * stride[d];
    return at;
}
