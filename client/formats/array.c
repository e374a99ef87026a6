#include "client/formats/array.h"

#include "client/formats/bytes.h"
#include "protocol/half.h"
#include "protocol/least.h"

#include <inttypes.h>
#include <stdlib.h>

#define PREFETCHED_ENTRIES 32

lad_status lad_tensor_allocate(lad_tensor *tensor, size_t max_bytes, lad_error *err)
{
    size_t bytes;
    const bool allowed = lad_tensor_checked_bytes(tensor, &bytes) && bytes <= max_bytes;
    tensor->data = allowed ? calloc(bytes ? bytes : 1, 1) : NULL;
    if (!tensor->data)
        return LAD_FAIL(err, LAD_NO_MEMORY, "a dense %s tensor of shape %s does not fit in memory",
                        lad_dtype_label(tensor->dtype), LAD_SHAPE_TEXT(tensor));
    lad_prefer_large_pages(tensor->data, bytes);
    return LAD_OK;
}

static void replace_data(lad_array *array, void *data)
{
    if (array->tensor.data)
        free((char *)array->tensor.data - array->header_bytes);
    array->tensor.data = data;
    array->header_bytes = 0;
}

static void *element_at(const lad_tensor *tensor, int64_t offset)
{
    return (char *)tensor->data + (size_t)offset * lad_dtype_bytes(tensor->dtype);
}

static lad_number integer_at(const void *element, lad_dtype dtype)
{
    const size_t bytes = lad_dtype_bytes(dtype);
    const bool negative = lad_dtype_in(dtype, LAD_DTYPES_SIGNED) && ((const int8_t *)element)[bytes - 1] < 0;
    uint64_t bits = negative ? UINT64_MAX : 0;
    memcpy(&bits, element, bytes);
    return (lad_number){
        .re = negative ? (double)(int64_t)bits : (double)bits, .is_integer = true, .integer = bits};
}

lad_number lad_any_element_get(const lad_tensor *tensor, int64_t offset)
{
    union {
        uint16_t half;
        float f32[2];
        double f64[2];
    } value = {.f64 = {0, 0}};
    memcpy(&value, element_at(tensor, offset), lad_dtype_bytes(tensor->dtype));
    const bool is_complex = lad_dtype_in(tensor->dtype, LAD_DTYPES_COMPLEX);
    switch (lad_dtype_real(tensor->dtype)) {
    case LAD_F16:
        return (lad_number){.re = lad_f16_to_float(value.half)};
    case LAD_BF16:
        return (lad_number){.re = lad_bf16_to_float(value.half)};
    case LAD_F32:
        return (lad_number){.re = value.f32[0], .im = value.f32[1], .is_complex = is_complex};
    case LAD_F64:
        return (lad_number){.re = value.f64[0], .im = value.f64[1], .is_complex = is_complex};
    default:
        return integer_at(&value, tensor->dtype);
    }
}

int64_t lad_element_offset(const lad_tensor *tensor, int64_t position)
{
    if (tensor->layout == LAD_ROW_MAJOR || tensor->rank < 2)
        return position;
    const int64_t rows = tensor->shape[tensor->rank - 2], columns = tensor->shape[tensor->rank - 1];
    const int64_t inside = position % (rows * columns);
    return position - inside + inside % columns * rows + inside / columns;
}

lad_status lad_array_reserve_entries(lad_array *array, int64_t room, size_t max_bytes, lad_error *err)
{
    size_t bytes;
    if (!lad_tensor_checked_bytes(&array->tensor, &bytes))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the shape %s is out of range",
                        LAD_SHAPE_TEXT(&array->tensor));
    lad_tensor values = {.dtype = array->tensor.dtype, .rank = 1, .shape = {room}};
    lad_tensor indices = {.dtype = LAD_I64, .rank = 2, .shape = {room, array->tensor.rank}};
    array->sparse = true;
    LAD_TRY(lad_tensor_allocate(&values, max_bytes, err));
    array->tensor.data = values.data;
    LAD_TRY(lad_tensor_allocate(&indices, max_bytes, err));
    array->indices = indices.data;
    return LAD_OK;
}

lad_status lad_array_add_entry(lad_array *array, int64_t row, int64_t column, lad_number value,
                               lad_error *err)
{
    const lad_tensor *tensor = &array->tensor;
    if (row < 0 || row >= tensor->shape[0] || column < 0 ||
        column >= (tensor->rank == 2 ? tensor->shape[1] : 1))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "an entry lies outside the shape %s",
                        LAD_SHAPE_TEXT(tensor));
    return lad_array_append(array, row, column, value, err);
}

/* From a matrix whose columns are packed to one whose rows are. The steps between those count elements. */
typedef struct transposition {
    int64_t rows, columns, column_step, row_step;
    size_t width; /* of an element */
} transposition;

static LAD_INLINE void transpose_in_tiles(transposition how, int64_t width, const char *from, char *to)
{
    enum { TILE = 16 };
    for (int64_t top = 0; top < how.rows; top += TILE)
        for (int64_t left = 0; left < how.columns; left += TILE)
            for (int64_t row = top; row < lad_least(top + TILE, how.rows); row++)
                for (int64_t column = left; column < lad_least(left + TILE, how.columns); column++)
                    memcpy(to + (row * how.row_step + column) * width,
                           from + (column * how.column_step + row) * width, (size_t)width);
}

static void transpose(transposition how, const char *from, char *to)
{
    /* A copy of a constant size is no call. */
    if (how.width == 8)
        transpose_in_tiles(how, 8, from, to);
    else if (how.width == 4)
        transpose_in_tiles(how, 4, from, to);
    else
        transpose_in_tiles(how, (int64_t)how.width, from, to);
}

/* Fortran order reverses every axis, where LAD_COL_MAJOR swaps only the last two. */
lad_status lad_array_from_fortran_order(lad_array *array, lad_error *err)
{
    lad_tensor *tensor = &array->tensor;
    tensor->layout = tensor->rank == 2 ? LAD_COL_MAJOR : LAD_ROW_MAJOR;
    if (tensor->rank <= 2)
        return LAD_OK;
    lad_tensor sorted = *tensor;
    LAD_TRY(lad_tensor_allocate(&sorted, SIZE_MAX, err));
    int64_t strides[LAD_MAX_RANK], index[LAD_MAX_RANK] = {0}, offset = 0;
    lad_tensor_strides(tensor, strides);
    /* Each index of the axes in the middle has a matrix, of the first axis and the last. */
    const int last = tensor->rank - 1;
    const int64_t count = lad_tensor_elements(tensor), column_step = count ? count / tensor->shape[last] : 0;
    const transposition how = {tensor->shape[0], tensor->shape[last], column_step, strides[0],
                               lad_dtype_bytes(tensor->dtype)};
    for (int64_t i = 0; i < column_step; i += how.rows) {
        transpose(how, element_at(tensor, i), element_at(&sorted, offset));
        for (int axis = 1; axis < last; axis++) {
            offset += strides[axis];
            if (++index[axis] < tensor->shape[axis])
                break;
            offset -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
    replace_data(array, sorted.data);
    return LAD_OK;
}

lad_status lad_array_cast(lad_array *array, lad_dtype dtype, lad_error *err)
{
    if (array->tensor.dtype == dtype)
        return LAD_OK;
    const int64_t count = array->sparse ? array->entries : lad_tensor_elements(&array->tensor);
    lad_tensor values = {.dtype = dtype, .rank = 1, .shape = {count}};
    lad_status status = lad_tensor_allocate(&values, SIZE_MAX, err);
    for (int64_t i = 0; i < count && status == LAD_OK; i++)
        status = lad_element_set(&values, i, lad_element_get(&array->tensor, i), err);
    if (status != LAD_OK) {
        free(values.data);
        return status;
    }
    replace_data(array, values.data);
    array->tensor.dtype = dtype;
    return LAD_OK;
}

/* False if a sum of integers overflows. */
static LAD_INLINE bool accumulate(lad_tensor *dense, int64_t offset, lad_number term)
{
    lad_number sum = lad_element_get(dense, offset);
    if (sum.is_integer && dense->dtype == LAD_U64) {
        if (__builtin_add_overflow(sum.integer, term.integer, &sum.integer))
            return false;
    } else if (sum.is_integer) {
        int64_t total;
        if (__builtin_add_overflow((int64_t)sum.integer, (int64_t)term.integer, &total))
            return false;
        sum = integer_at(&total, LAD_I64);
    } else {
        sum.re += term.re;
        sum.im += term.im;
    }
    return lad_element_set(dense, offset, sum, NULL) == LAD_OK;
}

static int64_t dense_offset(const lad_array *array, int64_t entry)
{
    const int64_t *index = array->indices + entry * array->tensor.rank;
    return array->tensor.rank == 2 ? index[0] * array->tensor.shape[1] + index[1] : index[0];
}

lad_status lad_array_densify(lad_array *array, size_t max_bytes, lad_error *err)
{
    if (!array->sparse)
        return LAD_OK;
    lad_tensor dense = array->tensor;
    dense.layout = LAD_ROW_MAJOR;
    LAD_TRY(lad_tensor_allocate(&dense, max_bytes, err));
    const size_t width = lad_dtype_bytes(dense.dtype);
    for (int64_t i = 0; i < array->entries; i++) {
        if (i + PREFETCHED_ENTRIES < array->entries)
            __builtin_prefetch(
                (char *)dense.data + (size_t)dense_offset(array, i + PREFETCHED_ENTRIES) * width, 1);
        if (!accumulate(&dense, dense_offset(array, i), lad_element_get(&array->tensor, i))) {
            free(dense.data);
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                            "repeated entries in row %" PRId64 " add up to more than %s holds",
                            array->indices[i * dense.rank] + 1, lad_dtype_label(dense.dtype));
        }
    }
    lad_array_free(array);
    array->tensor = dense;
    return LAD_OK;
}

void lad_array_free(lad_array *array)
{
    replace_data(array, NULL);
    free(array->indices);
    *array = (lad_array){0};
}
