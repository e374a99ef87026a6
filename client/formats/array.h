/* A tensor that owns its memory, as a file holds it: dense, or as a list of entries. */
#ifndef LAD_FORMATS_ARRAY_H
#define LAD_FORMATS_ARRAY_H

#include "protocol/number.h"
#include "protocol/tensor.h"
#include "protocol/text.h"

typedef struct lad_array {
    lad_tensor tensor; /* if sparse, `data` holds one value per entry, and the rank is 1 or 2 */
    bool sparse;
    int64_t entries;
    int64_t *indices;    /* [entries, rank], from 0, in any order; entries at one place add up */
    size_t header_bytes; /* that lie before `data` in its block from malloc */
} lad_array;

/* Gives `tensor` zeroed data, unless its size is out of range or above max_bytes. */
lad_status lad_tensor_allocate(lad_tensor *tensor, size_t max_bytes, lad_error *err);

lad_number lad_any_element_get(const lad_tensor *tensor, int64_t offset);

/* The usual dtypes cost no call, here and in lad_element_set. */
static LAD_INLINE lad_number lad_element_get(const lad_tensor *tensor, int64_t offset)
{
    const double *reals = tensor->data;
    const int64_t *integers = tensor->data;
    switch (tensor->dtype) {
    case LAD_F64:
        return (lad_number){.re = reals[offset]};
    case LAD_F32:
        return (lad_number){.re = ((const float *)tensor->data)[offset]};
    case LAD_C128:
        return (lad_number){.re = reals[2 * offset], .im = reals[2 * offset + 1], .is_complex = true};
    case LAD_I64:
        return (lad_number){
            .re = (double)integers[offset], .is_integer = true, .integer = (uint64_t)integers[offset]};
    default:
        return lad_any_element_get(tensor, offset);
    }
}

/* Fails as lad_number_store does. */
static LAD_INLINE lad_status lad_element_set(lad_tensor *tensor, int64_t offset, lad_number number,
                                             lad_error *err)
{
    double *reals = tensor->data;
    if (tensor->dtype == LAD_F64 && number.im == 0) {
        reals[offset] = number.re;
    } else if (tensor->dtype == LAD_C128) {
        reals[2 * offset] = number.re;
        reals[2 * offset + 1] = number.im;
    } else if (tensor->dtype == LAD_I64 && number.is_integer && number.im == 0 && number.re < 0x1p63) {
        ((uint64_t *)tensor->data)[offset] = number.integer;
    } else {
        /* Passing `number` itself would keep it in memory for the cases above too. */
        const lad_number copy = {number.re, number.im, number.is_complex, number.is_integer, number.integer};
        return lad_number_store(copy, tensor->dtype,
                                (char *)tensor->data + (size_t)offset * lad_dtype_bytes(tensor->dtype), err);
    }
    return LAD_OK;
}

/* Where in memory the element is that comes at `position` in row-major order. */
int64_t lad_element_offset(const lad_tensor *tensor, int64_t position);

/* Makes an array that has its dtype and shape sparse, with no entries and room for `room`. */
lad_status lad_array_reserve_entries(lad_array *array, int64_t room, size_t max_bytes, lad_error *err);
/* Takes up one entry of that room, for a place inside the shape. Fails as lad_element_set does. */
static LAD_INLINE lad_status lad_array_append(lad_array *array, int64_t row, int64_t column, lad_number value,
                                              lad_error *err)
{
    int64_t *index = array->indices + array->entries * array->tensor.rank;
    index[0] = row;
    if (array->tensor.rank == 2)
        index[1] = column;
    return lad_element_set(&array->tensor, array->entries++, value, err);
}

/* The same, and fails for a place outside. */
lad_status lad_array_add_entry(lad_array *array, int64_t row, int64_t column, lad_number value,
                               lad_error *err);

/* For an array whose data was filled with the first index running fastest: gives it a layout that is true. */
lad_status lad_array_from_fortran_order(lad_array *array, lad_error *err);

/* These two leave the array as it was if they fail. */
lad_status lad_array_cast(lad_array *array, lad_dtype dtype, lad_error *err);
lad_status lad_array_densify(lad_array *array, size_t max_bytes, lad_error *err);
/* Accepts a zeroed array, and leaves one. */
void lad_array_free(lad_array *array);

#endif
