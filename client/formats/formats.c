#include "client/formats/formats.h"

#include "client/formats/codecs.h"

#include <strings.h>

static const char *const endings[] = {
    [LAD_FORMAT_NPY] = ".npy", [LAD_FORMAT_MTX] = ".mtx", [LAD_FORMAT_CSV] = ".csv",
    [LAD_FORMAT_TSV] = ".tsv", [LAD_FORMAT_TXT] = ".txt", [LAD_FORMAT_NPZ] = ".npz",
    [LAD_FORMAT_MAT] = ".mat"};

static bool strip_ending(lad_text *name, const char *ending)
{
    const size_t size = strlen(ending);
    if (name->size < size || strncasecmp(name->data + name->size - size, ending, size) != 0)
        return false;
    name->size -= size;
    return true;
}

static bool find_ending(const char *name, lad_format *format, bool *gzipped)
{
    lad_text rest = lad_text_of(name);
    *gzipped = strip_ending(&rest, ".gz");
    for (size_t i = 0; i < LAD_COUNT_OF(endings); i++) {
        *format = (lad_format)i;
        if (strip_ending(&rest, endings[i]))
            return true;
    }
    return false;
}

lad_format lad_format_of_input(const char *name)
{
    lad_format format;
    bool gzipped;
    return find_ending(name, &format, &gzipped) ? format : LAD_FORMAT_TXT;
}

lad_status lad_format_of_output(const char *name, lad_format *format, bool *gzipped, lad_error *err)
{
    if (find_ending(name, format, gzipped) && *format <= LAD_FORMAT_TXT)
        return LAD_OK;
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                    "%s: an output's ending is .npy, .mtx, .csv, .tsv or .txt, with or without .gz", name);
}

/* The line on which the first NUL stands. */
static int64_t last_line(const char *text)
{
    for (lad_cursor cursor = {text, 1};;) {
        const lad_text line = lad_cursor_take_line(&cursor);
        if (!line.data[line.size])
            return cursor.line - 1;
    }
}

static lad_status check_no_variable(const lad_source *source)
{
    const char *variable = source->options->variable;
    return variable ? LAD_REFUSE(source, "this kind of file has no variables; leave out \":%s\"", variable)
                    : LAD_OK;
}

/* Octave's and Matrix Market's formats are recognized by their first lines, under any ending. */
static lad_status read_text(lad_source *source, lad_bytes *bytes, lad_array *array)
{
    LAD_TRY(lad_bytes_to_text(bytes, source->err));
    if (strlen(bytes->data) != bytes->size)
        return LAD_REFUSE_AT(source, last_line(bytes->data),
                             "byte %zu is NUL, so this is neither UTF-8 nor UTF-16 with a byte-order mark; "
                             "binary files are read as .npy, .npz or .mat, by their ending",
                             strlen(bytes->data));
    if (bytes->size > 0 && bytes->data[bytes->size - 1] == '\x1a') /* Windows's `copy` ends a file so. */
        bytes->data[--bytes->size] = '\0';
    source->text_end = bytes->data + bytes->size;
    const lad_cursor start = {.at = bytes->data + (strncmp(bytes->data, "\ufeff", 3) ? 0 : 3), .line = 1};
    if (lad_is_octave(start))
        return lad_octave_read(source, start, array);
    LAD_TRY(check_no_variable(source));
    if (source->format == LAD_FORMAT_MTX || (!source->options->skip_rows && lad_is_mtx(*source, start)))
        return lad_mtx_read(source, start, array);
    return lad_table_read(source, start, array);
}

static lad_status read_any(lad_source *source, lad_bytes *bytes, lad_array *array)
{
    if (source->format == LAD_FORMAT_MAT && lad_is_mat(bytes))
        return lad_mat_read(source, bytes, array);
    LAD_TRY(lad_bytes_gunzip(bytes, source->options->max_bytes, source->err));
    if (bytes->size == 0)
        return LAD_REFUSE(source, "the file is empty");
    if (source->format == LAD_FORMAT_NPY) {
        LAD_TRY(check_no_variable(source));
        return lad_npy_read(source, bytes, array);
    }
    if (source->format == LAD_FORMAT_NPZ)
        return lad_npz_read(source, bytes, array);
    /* Octave saves text under this ending too. */
    if (source->format == LAD_FORMAT_MAT && memchr(bytes->data, 0, bytes->size))
        return LAD_REFUSE(
            source,
            "not a MAT-file of version 5 to 7.3: unpack it if it is gzipped, or save it again with -v7");
    LAD_TRY(read_text(source, bytes, array));
    /* That is the only sign of a file that was cut off inside its last number. */
    if (strchr(".0123456789", bytes->data[bytes->size - 1]))
        lad_source_note(source, last_line(bytes->data),
                        "no line end follows the last number; check that the file is whole");
    return LAD_OK;
}

lad_status lad_format_read(lad_format format, const char *name, lad_bytes *bytes,
                           const lad_read_options *options, lad_array *array, lad_error *err)
{
    *array = (lad_array){0};
    lad_source source = {.format = format, .name = name, .options = options, .err = err};
    const lad_status status = read_any(&source, bytes, array);
    lad_bytes_free(bytes);
    if (status != LAD_OK) {
        lad_source_locate(&source, source.line, err);
        lad_array_free(array);
    }
    return status;
}

lad_status lad_format_check(lad_format format, const lad_tensor *tensor, lad_error *err)
{
    if (format == LAD_FORMAT_NPY) {
        if (tensor->dtype == LAD_BF16)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a .npy file cannot hold bf16; cast it to f32 first");
        return LAD_OK;
    }
    if (tensor->rank > 2 || (format != LAD_FORMAT_MTX && lad_tensor_elements(tensor) == 0))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a %s file cannot hold a tensor of shape %s; use .npy",
                        endings[format], LAD_SHAPE_TEXT(tensor));
    return LAD_OK;
}

int lad_format_write(lad_format format, const lad_array *array, FILE *stream)
{
    static const char separators[] = {
        [LAD_FORMAT_CSV] = ',', [LAD_FORMAT_TSV] = '\t', [LAD_FORMAT_TXT] = ' '};
    if (format == LAD_FORMAT_NPY)
        return lad_npy_write(&array->tensor, stream);
    if (format == LAD_FORMAT_MTX)
        return lad_mtx_write(array, stream);
    return lad_table_write(&array->tensor, separators[format], true, stream);
}
