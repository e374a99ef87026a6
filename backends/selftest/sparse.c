/* The cases of the primitives on a list of entries. */
#include "backends/selftest/cases.h"

#include <string.h>

static lad_extents shape_call(lad_trial *t)
{
    const lad_extents extents = lad_extents_of(t);
    t->sparse.rank = extents.rank;
    memcpy(t->sparse.shape, extents.shape, sizeof t->sparse.shape);
    return extents;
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
    const lad_extents extents = shape_call(t);
    const int faults = t->extreme ? lad_choose(t, "faults", 9) : 7 * lad_choose(t, "faults", 2);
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

/* Fills t->a with zeros and bytes of any other value, and counts those. The last is one of them. */
static int64_t give_mask(lad_trial *t, int64_t length)
{
    const int64_t rarities[] = {2, 150, 1}, rarity = rarities[lad_choose(t, "rarity", 3)];
    t->a = lad_vector_new(t, "mask", LAD_U8, length);
    t->sparse.mask = t->a->device.data;
    int64_t count = 0;
    for (int64_t at = 0; at < length; at++) {
        const bool is_zero = lad_draw_below(t, rarity) != 0 && at + 1 < length;
        lad_give_bytes(t->a, at, &(uint8_t){is_zero ? 0 : (uint8_t)(1 + count++ * 127 % 255)});
    }
    return count;
}

void lad_case_count_nonzero(lad_trial *t)
{
    const int64_t count = give_mask(t, shape_call(t).elements);
    lad_expect_bytes(found_new(t, 1), 0, &count);
}

/* The values have each width in turn. */
void lad_case_gather_nonzero(lad_trial *t)
{
    static const lad_dtype dtypes[] = {LAD_U8, LAD_U16, LAD_F32, LAD_F64, LAD_C128};
    lad_sparse_args *args = &t->sparse;
    const int kind = lad_choose(t, "kind of list", 2 + (int)LAD_COUNT_OF(dtypes));
    const lad_extents extents = shape_call(t);
    args->count = give_mask(t, extents.elements);
    lad_test_operand *indices = kind < 3 ? indices_new(t, LAD_I64, args->count, false) : NULL;
    lad_test_operand *source = NULL, *values = NULL;
    const int64_t first = t->padded ? 2 * (extents.elements - 1) : 0;
    if (kind >= 2) {
        args->values_dtype = dtypes[kind - 2];
        source = lad_vector_new(t, "source", args->values_dtype, first + extents.elements);
        values = lad_vector_new(t, "values", args->values_dtype, args->count);
        args->source = lad_bytes_at(source, source->device.data, first);
        args->source_stride = t->padded ? -2 : 1;
        args->values = values->device.data;
    }
    for (int64_t position = 0, entry = 0; position < extents.elements; position++) {
        if (t->a->given[position] == 0)
            continue;
        for (int axis = 0; indices && axis < extents.rank; axis++)
            lad_expect(indices, coordinate_at(t, entry, axis),
                       (double)coordinate_of(&extents, position, axis), LAD_SAME_BYTES);
        if (values) {
            const int64_t at = first + position * args->source_stride;
            lad_give(source, at, LAD_NUMBER(entry % 151, 1));
            lad_expect_bytes(values, entry, lad_bytes_at(source, source->given, at));
        }
        entry++;
    }
}
