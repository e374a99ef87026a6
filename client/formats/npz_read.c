/* NumPy's .npz: a zip archive of .npy files. SciPy keeps a sparse matrix in one, as several arrays. */
#include "client/formats/codecs.h"
#include "client/formats/scipy_sparse.h"
#include "client/formats/variables.h"

#include <zip.h>

#define ENDING ".npy"

/* Reads to the member's end, where libzip checks its CRC. */
static lad_status unpack(const lad_source *source, zip_t *archive, const char *member, lad_bytes *bytes)
{
    zip_stat_t about;
    if (zip_stat(archive, member, 0, &about) != 0)
        return LAD_REFUSE_AT(source, 0, "the archive lacks %s", member);
    if (about.size > source->options->max_bytes || about.size > INT64_MAX - 1 ||
        lad_bytes_reserve(bytes, about.size + 1, NULL) != LAD_OK)
        return LAD_REFUSE_AT(source, 0, "%s does not fit in memory", member);
    zip_file_t *file = zip_fopen_index(archive, about.index, 0);
    if (!file)
        return LAD_REFUSE_AT(source, 0, "%s cannot be unpacked: %s", member, zip_strerror(archive));
    zip_int64_t got;
    while ((got = zip_fread(file, bytes->data + bytes->size, about.size + 1 - bytes->size)) > 0)
        bytes->size += (size_t)got;
    lad_status status = LAD_OK;
    if (got < 0 || bytes->size != about.size || bytes->size == 0)
        status = LAD_REFUSE_AT(source, 0, "%s is damaged: %s", member,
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

/* The array "format" is a string of three letters, with one byte for each or four. */
static lad_status read_sparse_format(const lad_source *source, zip_t *archive, char format[4])
{
    lad_bytes bytes = {0};
    const lad_status status = unpack(source, archive, "format" ENDING, &bytes);
    for (size_t at = bytes.size, left = 3; status == LAD_OK && at > 0 && left > 0;)
        if (bytes.data[--at])
            format[--left] = bytes.data[at];
    lad_bytes_free(&bytes);
    return status;
}

static lad_status read_sparse(const lad_source *source, zip_t *archive, lad_array *array)
{
    lad_scipy_sparse parts = {0};
    LAD_TRY(read_sparse_format(source, archive, parts.format));
    const struct {
        const char *member;
        lad_array *array;
    } members[] = {{"shape" ENDING, &parts.shape},     {"data" ENDING, &parts.data},
                   {"indices" ENDING, &parts.indices}, {"indptr" ENDING, &parts.indptr},
                   {"row" ENDING, &parts.row},         {"col" ENDING, &parts.col},
                   {"offsets" ENDING, &parts.offsets}};
    lad_status status = LAD_OK;
    for (size_t i = 0; i < LAD_COUNT_OF(members) && status == LAD_OK; i++)
        if (has_member(archive, members[i].member))
            status = read_member(source, archive, members[i].member, members[i].array);
    if (status == LAD_OK)
        status = lad_source_locate(
            source, 0, lad_scipy_sparse_assemble(&parts, source->options->max_bytes, array, source->err));
    for (size_t i = 0; i < LAD_COUNT_OF(members); i++)
        lad_array_free(members[i].array);
    return status;
}

static lad_status read_archive(const lad_source *source, zip_t *archive, lad_array *array)
{
    if (!source->options->variable && has_member(archive, "format" ENDING) &&
        has_member(archive, "shape" ENDING) && has_member(archive, "data" ENDING))
        return read_sparse(source, archive, array);
    lad_variables variables = {0};
    const char *chosen = NULL;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *member = zip_get_name(archive, (zip_uint64_t)i, 0);
        const char *ending = member ? strrchr(member, '.') : NULL;
        if (ending && !strcmp(ending, ENDING) &&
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
        status =
            LAD_REFUSE_AT(source, 0, "not a .npz file, or a truncated one: %s", zip_error_strerror(&error));
        zip_source_free(buffer);
    }
    zip_error_fini(&error);
    return status;
}
