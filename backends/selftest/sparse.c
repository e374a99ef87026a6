/* The cases of the primitives between sparse entries and a dense tensor. */
#include "backends/selftest/cases.h"

#include <string.h>

/* Sets the call's shape and strides, and gives the number of elements that they span. */
static int64_t shape_dense(lad_trial *t, const lad_extents *extents)
{
    t->sparse.rank = extents->rank;
    memcpy(t->sparse.shape, extents->shape, sizeof t->sparse.shape);
    return lad_lay_out(extents, t->padded ? LAD_FORM_COLUMN_MAJOR : LAD_FORM_PACKED, t->sparse.stride);
}

static lad_test_operand *indices_new(lad_trial *t, lad_dtype dtype, int64_t count, bool may_count_from_one)
{
    lad_sparse_args *args = &t->sparse;
    const bool by_axis = lad_choose(t, "by axis", 2);
    lad_test_operand *indices = lad_vector_new(t, "indices", dtype, count * args->rank);
    args->count = count;
    args->indices = indices->device.data;
    args->index_dtype = dtype;
    args->entry_stride = by_axis ? 1 : args->rank;
    args->axis_stride = by_axis ? count : 1;
    args->base = may_count_from_one && lad_choose(t, "base", 2);
    return indices;
}

static int64_t coordinate_at(const lad_trial *t, int64_t entry, int axis)
{
    return entry * t->sparse.entry_stride + axis * t->sparse.axis_stride;
}

static int64_t coordinate_of(const lad_extents *extents, int64_t position, int axis)
{
    int64_t unit[LAD_MAX_RANK] = {0};
    unit[axis] = 1;
    return lad_locate(extents, unit, position);
}

static void give_entry(lad_trial *t, lad_test_operand *indices, const lad_extents *extents, int64_t entry,
                       int64_t position)
{
    for (int axis = 0; axis < extents->rank; axis++)
        lad_give(indices, coordinate_at(t, entry, axis),
                 (double)(coordinate_of(extents, position, axis) + t->sparse.base));
}

/* Just outside, at the ends of the type, or where the lower 32 bits alone would be inside. */
static void push_out_of_bounds(lad_trial *t, lad_test_operand *indices, int64_t entry)
{
    const int axis = (int)lad_draw_below(t, t->sparse.rank);
    const double base = (double)t->sparse.base,
                 bad_values[] = {base - 1, base + (double)t->sparse.shape[axis], -0x1p63, 0x1p63,
                                 0x1p32 + base};
    lad_give(indices, coordinate_at(t, entry, axis), bad_values[lad_draw_below(t, LAD_COUNT_OF(bad_values))]);
}

static lad_test_operand *found_new(lad_trial *t, int64_t length)
{
    lad_test_operand *found = lad_vector_new(t, "found", LAD_I64, length);
    t->sparse.found = found->device.data;
    return found;
}

/* `faults` has a bit for each kind, or is 8 for an empty tensor. */
void lad_case_check_indices(lad_trial *t)
{
    const lad_sparse_args *args = &t->sparse;
    const lad_extents extents = lad_extents_of(t);
    const int faults = t->extreme ? lad_choose(t, "faults", 9) : 7 * lad_choose(t, "faults", 2);
    shape_dense(t, &extents);
    lad_test_operand *indices = indices_new(t, t->dtype, (extents.elements + 1) / 2, true);
    for (int64_t entry = 0; entry < args->count; entry++)
        give_entry(t, indices, &extents, entry, 2 * entry);
    for (int i = 0; i < 2 * LAD_INDEX_FAULT_COUNT; i++) {
        const int64_t fault = i % LAD_INDEX_FAULT_COUNT, entry = lad_draw_below(t, args->count);
        if (faults >> fault & 1 && fault == LAD_INDEX_OUT_OF_BOUNDS)
            push_out_of_bounds(t, indices, entry);
        else if (faults >> fault & 1 && entry > 1)
            give_entry(t, indices, &extents, entry, 2 * entry - (fault == LAD_INDEX_REPEATED ? 2 : 3));
    }
    if (faults == 8)
        t->sparse.shape[0] = 0;

    int64_t first[LAD_INDEX_FAULT_COUNT] = {INT64_MAX, INT64_MAX, INT64_MAX};
    for (int64_t entry = args->count - 1; entry >= 0; entry--) {
        double lead = entry == 0;
        for (int axis = 0; axis < args->rank; axis++) {
            const double own = creal(lad_given(indices, coordinate_at(t, entry, axis)));
            if (own < (double)args->base || own >= (double)(args->base + args->shape[axis]))
                first[LAD_INDEX_OUT_OF_BOUNDS] = entry;
            if (lead == 0)
                lead = own - creal(lad_given(indices, coordinate_at(t, entry - 1, axis)));
        }
        if (lead <= 0)
            first[lead < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED] = entry;
    }
    lad_test_operand *found = found_new(t, LAD_INDEX_FAULT_COUNT);
    for (int fault = 0; fault < LAD_INDEX_FAULT_COUNT; fault++)
        lad_expect_bytes(found, fault, &first[fault]);
}

/* Integers get all their bits, so that sums wrap. */
static void give_any(lad_trial *t, lad_test_operand *x, int64_t at)
{
    const uint64_t bits = (uint64_t)lad_draw_below(t, x->dtype == LAD_BOOL ? 2 : INT64_MAX);
    if (lad_is_floating(x->dtype))
        lad_give(x, at, lad_draw(t));
    else
        lad_give_bytes(x, at, &bits);
}

/* What the entries at one place add up to so far. */
typedef struct running_sum {
    lad_number floating;
    uint64_t integer;
} running_sum;

static void expect_sum(lad_test_operand *dense, int64_t at, running_sum *sum, const char *value)
{
    if (lad_is_floating(dense->dtype)) {
        sum->floating += lad_decode(dense->dtype, value);
        if (lad_dtype_real(dense->dtype) != LAD_F64) {
            float single[2];
            lad_encode(LAD_C64, single, creal(sum->floating), cimag(sum->floating));
            sum->floating = LAD_NUMBER(single[0], single[1]);
        }
        lad_expect(dense, at, sum->floating, LAD_SAME_VALUE);
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, value, lad_dtype_bytes(dense->dtype));
    sum->integer = dense->dtype == LAD_BOOL ? sum->integer | bits : sum->integer + bits;
    lad_expect_bytes(dense, at, &sum->integer);
}

/* Entries crowd into a few places, unless any of them may win. */
void lad_case_scatter(lad_trial *t)
{
    lad_sparse_args *args = &t->sparse;
    const lad_extents extents = lad_extents_of(t);
    args->duplicates = (lad_duplicates)lad_choose(t, "duplicates", 3);
    args->values_stride = lad_choose(t, "own values", 3) != 0;
    lad_test_operand *dense = lad_vector_new(t, "dense", t->dtype, shape_dense(t, &extents));
    lad_test_operand *indices =
        indices_new(t, lad_choose(t, "i64", 2) ? LAD_I64 : LAD_I32, (extents.elements + 1) / 2, true);
    lad_test_operand *values = lad_vector_new(t, "values", t->dtype, args->values_stride ? args->count : 1);
    args->dense = dense->device.data;
    args->values = values->device.data;
    for (int64_t at = 0; at < dense->length; at++)
        give_any(t, dense, at);
    for (int64_t at = 0; at < values->length; at++)
        give_any(t, values, at);

    running_sum *sums = lad_trial_allocate(t, dense->length, sizeof *sums);
    for (int64_t entry = 0; entry < args->count; entry++) {
        const int64_t reach = entry % 2 ? extents.elements : lad_least(extents.elements, 3);
        const int64_t position =
            extents.elements - 1 -
            (args->duplicates == LAD_DUPLICATES_NONE ? 2 * entry : lad_draw_below(t, reach));
        const int64_t at = lad_locate(&extents, args->stride, position);
        const char *value = lad_bytes_at(values, values->given, entry * args->values_stride);
        give_entry(t, indices, &extents, entry, position);
        if (entry % 11 == 5)
            push_out_of_bounds(t, indices, entry);
        else if (args->duplicates == LAD_DUPLICATES_SUM)
            expect_sum(dense, at, &sums[at], value);
        else
            lad_expect_bytes(dense, at, value);
    }
}

/* Fills t->a with zeros of either sign and other numbers, the last among them, and counts the others. */
static int64_t give_dense(lad_trial *t, const lad_extents *extents)
{
    const lad_number others[] = {1, lad_is_floating(t->dtype) ? NAN : 0x1p31, LAD_NUMBER(!t->is_complex, 1)};
    const int64_t rarity = lad_choose(t, "rare", 2) ? 50 : 2;
    t->a = lad_vector_new(t, "dense", t->dtype, shape_dense(t, extents));
    t->sparse.dense = t->a->device.data;
    int64_t count = 0;
    for (int64_t at = 0; at < t->a->length; at++) {
        const bool is_zero = lad_draw_below(t, rarity) != 0 && at + 1 < t->a->length;
        lad_give(t->a, at, !is_zero ? others[count++ % 3] : at % 2 ? 0 : LAD_NUMBER(-0.0, -0.0));
    }
    return count;
}

void lad_case_count_nonzero(lad_trial *t)
{
    const lad_extents extents = lad_extents_of(t);
    const int64_t count = give_dense(t, &extents);
    lad_expect_bytes(found_new(t, 1), 0, &count);
}

void lad_case_gather_nonzero(lad_trial *t)
{
    const lad_extents extents = lad_extents_of(t);
    lad_test_operand *indices = indices_new(t, LAD_I64, give_dense(t, &extents), false);
    lad_test_operand *values = lad_vector_new(t, "values", t->dtype, t->sparse.count);
    t->sparse.values = values->device.data;
    t->sparse.values_stride = 1;
    for (int64_t position = 0, entry = 0; position < extents.elements; position++) {
        const int64_t at = lad_locate(&extents, t->sparse.stride, position);
        if (lad_given(t->a, at) == 0)
            continue;
        for (int axis = 0; axis < extents.rank; axis++)
            lad_expect(indices, coordinate_at(t, entry, axis),
                       (double)coordinate_of(&extents, position, axis), LAD_SAME_BYTES);
        lad_expect_bytes(values, entry++, lad_bytes_at(t->a, t->a->given, at));
    }
}
