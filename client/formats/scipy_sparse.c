#include "client/formats/scipy_sparse.h"

static lad_status mismatch(lad_error *err)
{
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the arrays of SciPy's sparse matrix do not fit each other");
}

/* Gives the elements of a vector that must have `count` of them. */
static lad_status integers(lad_array *part, int64_t count, const int64_t **values, lad_error *err)
{
    if (part->tensor.rank != 1 || part->tensor.shape[0] != count)
        return mismatch(err);
    LAD_TRY(lad_array_cast(part, LAD_I64, err));
    *values = part->tensor.data;
    return LAD_OK;
}

static lad_number value_at(const lad_scipy_sparse *parts, int64_t position)
{
    return lad_element_get(&parts->data.tensor, lad_element_offset(&parts->data.tensor, position));
}

/* csr and csc are read as bsr is, with blocks of one element. */
static lad_status add_compressed(lad_scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const lad_tensor *data = &parts->data.tensor;
    const bool by_columns = !strcmp(parts->format, "csc"), blocked = !strcmp(parts->format, "bsr");
    const int64_t height = blocked ? data->shape[1] : 1, width = blocked ? data->shape[2] : 1;
    if (data->rank != (blocked ? 3 : 1) || height == 0 || width == 0)
        return mismatch(err);
    const int64_t *indptr, *indices, *shape = array->tensor.shape, lines = shape[by_columns] / height;
    LAD_TRY(integers(&parts->indptr, lines + 1, &indptr, err));
    LAD_TRY(integers(&parts->indices, data->shape[0], &indices, err));
    for (int64_t line = 0; line < lines; line++) {
        if (indptr[0] != 0 || indptr[line + 1] < indptr[line] || indptr[line + 1] > data->shape[0])
            return mismatch(err);
        for (int64_t i = indptr[line] * height * width; i < indptr[line + 1] * height * width; i++) {
            const int64_t block = indices[i / (height * width)];
            if (block < 0 || block > shape[!by_columns] / width)
                return mismatch(err);
            const int64_t place[] = {line * height + i / width % height, block * width + i % width};
            LAD_TRY(
                lad_array_add_entry(array, place[by_columns], place[!by_columns], value_at(parts, i), err));
        }
    }
    return LAD_OK;
}

static lad_status add_coordinates(lad_scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const int64_t *rows, *columns, count = lad_tensor_elements(&parts->data.tensor);
    LAD_TRY(integers(&parts->row, count, &rows, err));
    LAD_TRY(integers(&parts->col, count, &columns, err));
    for (int64_t i = 0; i < count; i++)
        LAD_TRY(lad_array_add_entry(array, rows[i], columns[i], value_at(parts, i), err));
    return LAD_OK;
}

/* Each row of the data is a diagonal, indexed by column. What falls outside the matrix is padding. */
static lad_status add_diagonals(lad_scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const lad_tensor *data = &parts->data.tensor;
    const int64_t *offsets, *shape = array->tensor.shape;
    if (data->rank != 2)
        return mismatch(err);
    LAD_TRY(integers(&parts->offsets, data->shape[0], &offsets, err));
    for (int64_t i = 0; i < data->shape[0] * data->shape[1]; i++) {
        const int64_t column = i % data->shape[1], offset = offsets[i / data->shape[1]];
        if (column < shape[1] && offset <= column && offset > column - shape[0])
            LAD_TRY(lad_array_add_entry(array, column - offset, column, value_at(parts, i), err));
    }
    return LAD_OK;
}

lad_status lad_scipy_sparse_assemble(lad_scipy_sparse *parts, size_t max_bytes, lad_array *array,
                                     lad_error *err)
{
    const int64_t *shape;
    if (integers(&parts->shape, 2, &shape, err) != LAD_OK)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "of SciPy's sparse arrays, only those of two dimensions are read");
    array->tensor = (lad_tensor){.dtype = parts->data.tensor.dtype, .rank = 2, .shape = {shape[0], shape[1]}};
    LAD_TRY(lad_array_reserve_entries(array, lad_tensor_elements(&parts->data.tensor), max_bytes, err));
    if (!strcmp(parts->format, "coo"))
        return add_coordinates(parts, array, err);
    if (!strcmp(parts->format, "dia"))
        return add_diagonals(parts, array, err);
    if (!strcmp(parts->format, "csr") || !strcmp(parts->format, "csc") || !strcmp(parts->format, "bsr"))
        return add_compressed(parts, array, err);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "SciPy's sparse format \"%s\" is unknown", parts->format);
}
