/* A tensor that owns its memory, as a file holds it: dense, or as a list of entries. */
#ifndef LAD_FORMATS_ARRAY_H
#define LAD_FORMATS_ARRAY_H

#include "protocol/number.h"
#include "protocol/tensor.h"

typedef struct lad_array {
    lad_tensor tensor; /* if sparse, `data` holds one value per entry, and the rank is 1 or 2 */
    bool sparse;
    int64_t entries;
    int64_t *indices; /* [entries, rank], from 0, in any order; entries at one place add up */
} lad_array;

/* Gives `tensor` zeroed data, unless its size is out of range or above max_bytes. */
lad_status lad_tensor_allocate(lad_tensor *tensor, size_t max_bytes, lad_error *err);
lad_number lad_element_get(const lad_tensor *tensor, int64_t offset);
/* Fails as lad_number_store does. */
lad_status lad_element_set(lad_tensor *tensor, int64_t offset, lad_number number, lad_error *err);
/* Where in memory the element is that comes at `position` in row-major order. */
int64_t lad_element_offset(const lad_tensor *tensor, int64_t position);

/* Makes an array that has its dtype and shape sparse, with no entries and room for `room`. */
lad_status lad_array_reserve_entries(lad_array *array, int64_t room, size_t max_bytes, lad_error *err);
/* Takes up one entry of that room. Fails for a place outside the shape, and as lad_element_set does. */
lad_status lad_array_add_entry(lad_array *array, int64_t row, int64_t column, lad_number value,
                               lad_error *err);

/* For a tensor whose data was filled with the first index running fastest: gives it a layout that is true. */
lad_status lad_tensor_from_fortran_order(lad_tensor *tensor, lad_error *err);

/* These two leave the array as it was if they fail. */
lad_status lad_array_cast(lad_array *array, lad_dtype dtype, lad_error *err);
lad_status lad_array_densify(lad_array *array, size_t max_bytes, lad_error *err);
/* Accepts a zeroed array, and leaves one. */
void lad_array_free(lad_array *array);

#endif
