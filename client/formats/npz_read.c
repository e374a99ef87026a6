/* NumPy's .npz: a zip archive of .npy files. SciPy keeps a sparse matrix in one, as several arrays. */
#include "client/formats/codecs.h"

#include <zip.h>

/* Reads to the member's end, where libzip checks its CRC. */
static lad_status unpack(const lad_source *source, zip_t *archive, const char *member, lad_bytes *bytes)
{
    zip_stat_t about;
    if (zip_stat(archive, member, 0, &about) != 0)
        return LAD_REFUSE(source, "the archive lacks %s", member);
    if (about.size > source->options->max_bytes || about.size > INT64_MAX - 1 ||
        lad_bytes_reserve(bytes, about.size + 1, NULL) != LAD_OK)
        return LAD_REFUSE(source, "%s does not fit in memory", member);
    zip_file_t *file = zip_fopen_index(archive, about.index, 0);
    if (!file)
        return LAD_REFUSE(source, "%s cannot be unpacked: %s", member, zip_strerror(archive));
    zip_int64_t got;
    while ((got = zip_fread(file, bytes->data + bytes->size, about.size + 1 - bytes->size)) > 0)
        bytes->size += (size_t)got;
    lad_status status = LAD_OK;
    if (got < 0 || bytes->size != about.size || bytes->size == 0)
        status = LAD_REFUSE(source, "%s is damaged: %s", member,
                            got < 0 ? zip_file_strerror(file) : "its size is wrong");
    zip_fclose(file);
    return status;
}

static lad_status read_member(const lad_source *source, zip_t *archive, const char *member, lad_array *array)
{
    lad_bytes bytes = {0};
    lad_status status = unpack(source, archive, member, &bytes);
    if (status == LAD_OK)
        status = lad_npy_read(source, &bytes, array);
    lad_bytes_free(&bytes);
    return status;
}

static bool has_member(zip_t *archive, const char *member)
{
    return zip_name_locate(archive, member, 0) >= 0;
}

/* The arrays that scipy.sparse.save_npz keeps of a matrix. One that the file lacks is zeroed. */
enum { SHAPE, DATA, INDICES, INDPTR, ROW, COL, OFFSETS, PART_COUNT };
static const char *const part_names[PART_COUNT] = {"shape.npy", "data.npy", "indices.npy", "indptr.npy",
                                                   "row.npy",   "col.npy",  "offsets.npy"};

typedef struct scipy_sparse {
    char format[4]; /* csr, csc, bsr, coo or dia */
    lad_array of[PART_COUNT];
} scipy_sparse;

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

static lad_number value_at(const scipy_sparse *parts, int64_t position)
{
    return lad_element_get(&parts->of[DATA].tensor, lad_element_offset(&parts->of[DATA].tensor, position));
}

/* csr and csc are read as bsr is, with blocks of one element. */
static lad_status add_compressed(scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const lad_tensor *data = &parts->of[DATA].tensor;
    const bool by_columns = !strcmp(parts->format, "csc"), blocked = !strcmp(parts->format, "bsr");
    const int64_t height = blocked ? data->shape[1] : 1, width = blocked ? data->shape[2] : 1;
    if (data->rank != (blocked ? 3 : 1) || height == 0 || width == 0)
        return mismatch(err);
    const int64_t *indptr, *indices, *shape = array->tensor.shape, lines = shape[by_columns] / height;
    LAD_TRY(integers(&parts->of[INDPTR], lines + 1, &indptr, err));
    LAD_TRY(integers(&parts->of[INDICES], data->shape[0], &indices, err));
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

static lad_status add_coordinates(scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const int64_t *rows, *columns, count = lad_tensor_elements(&parts->of[DATA].tensor);
    LAD_TRY(integers(&parts->of[ROW], count, &rows, err));
    LAD_TRY(integers(&parts->of[COL], count, &columns, err));
    for (int64_t i = 0; i < count; i++)
        LAD_TRY(lad_array_add_entry(array, rows[i], columns[i], value_at(parts, i), err));
    return LAD_OK;
}

/* Each row of the data is a diagonal, indexed by column. What falls outside the matrix is padding. */
static lad_status add_diagonals(scipy_sparse *parts, lad_array *array, lad_error *err)
{
    const lad_tensor *data = &parts->of[DATA].tensor;
    const int64_t *offsets, *shape = array->tensor.shape;
    if (data->rank != 2)
        return mismatch(err);
    LAD_TRY(integers(&parts->of[OFFSETS], data->shape[0], &offsets, err));
    for (int64_t i = 0; i < data->shape[0] * data->shape[1]; i++) {
        const int64_t column = i % data->shape[1], offset = offsets[i / data->shape[1]];
        if (column < shape[1] && offset <= column && offset > column - shape[0])
            LAD_TRY(lad_array_add_entry(array, column - offset, column, value_at(parts, i), err));
    }
    return LAD_OK;
}

/* Checks the parts against each other, and may cast them. */
static lad_status assemble(scipy_sparse *parts, size_t max_bytes, lad_array *array, lad_error *err)
{
    const int64_t *shape;
    if (integers(&parts->of[SHAPE], 2, &shape, err) != LAD_OK)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "of SciPy's sparse arrays, only those of two dimensions are read");
    array->tensor =
        (lad_tensor){.dtype = parts->of[DATA].tensor.dtype, .rank = 2, .shape = {shape[0], shape[1]}};
    LAD_TRY(lad_array_reserve_entries(array, lad_tensor_elements(&parts->of[DATA].tensor), max_bytes, err));
    if (!strcmp(parts->format, "coo"))
        return add_coordinates(parts, array, err);
    if (!strcmp(parts->format, "dia"))
        return add_diagonals(parts, array, err);
    if (!strcmp(parts->format, "csr") || !strcmp(parts->format, "csc") || !strcmp(parts->format, "bsr"))
        return add_compressed(parts, array, err);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "SciPy's sparse format \"%s\" is unknown", parts->format);
}

/* The array "format" is a string of three letters, with one byte for each or four. */
static lad_status read_sparse_format(const lad_source *source, zip_t *archive, char format[4])
{
    lad_bytes bytes = {0};
    const lad_status status = unpack(source, archive, "format.npy", &bytes);
    for (size_t at = bytes.size, left = 3; status == LAD_OK && at > 0 && left > 0;)
        if (bytes.data[--at])
            format[--left] = bytes.data[at];
    lad_bytes_free(&bytes);
    return status;
}

static lad_status read_sparse(const lad_source *source, zip_t *archive, lad_array *array)
{
    scipy_sparse parts = {0};
    lad_status status = read_sparse_format(source, archive, parts.format);
    for (int i = 0; i < PART_COUNT && status == LAD_OK; i++)
        if (has_member(archive, part_names[i]))
            status = read_member(source, archive, part_names[i], &parts.of[i]);
    if (status == LAD_OK)
        status = assemble(&parts, source->options->max_bytes, array, source->err);
    for (int i = 0; i < PART_COUNT; i++)
        lad_array_free(&parts.of[i]);
    return status;
}

static lad_status read_archive(const lad_source *source, zip_t *archive, lad_array *array)
{
    if (!source->options->variable && has_member(archive, "format.npy") && has_member(archive, "shape.npy") &&
        has_member(archive, "data.npy"))
        return read_sparse(source, archive, array);
    lad_variables variables = {0};
    const char *chosen = NULL;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *member = zip_get_name(archive, (zip_uint64_t)i, 0);
        const char *ending = member ? strrchr(member, '.') : NULL;
        if (ending && !strcmp(ending, ".npy") &&
            lad_variables_visit(&variables, source, (lad_text){member, (size_t)(ending - member)}))
            chosen = member;
    }
    LAD_TRY(lad_variables_check(&variables, source));
    return read_member(source, archive, chosen, array);
}

lad_status lad_npz_read(const lad_source *source, const lad_bytes *bytes, lad_array *array)
{
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *buffer = zip_source_buffer_create(bytes->data, bytes->size, 0, &error);
    zip_t *archive = buffer ? zip_open_from_source(buffer, ZIP_RDONLY, &error) : NULL;
    lad_status status;
    if (archive) {
        status = read_archive(source, archive, array);
        zip_discard(archive);
    } else {
        status = LAD_REFUSE(source, "not a .npz file, or a truncated one: %s", zip_error_strerror(&error));
        zip_source_free(buffer);
    }
    zip_error_fini(&error);
    return status;
}
