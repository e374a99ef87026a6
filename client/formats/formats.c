#include "client/formats/formats.h"

#include "client/formats/codecs.h"

#include <strings.h>

static const char *const endings[] = {[LAD_FORMAT_NPY] = ".npy",
                                      [LAD_FORMAT_MTX] = ".mtx",
                                      [LAD_FORMAT_CSV] = ".csv",
                                      [LAD_FORMAT_TSV] = ".tsv",
                                      [LAD_FORMAT_TXT] = ".txt"};

static bool strip_ending(lad_text *name, const char *ending)
{
    const size_t size = strlen(ending);
    if (name->size < size || strncasecmp(name->data + name->size - size, ending, size) != 0)
        return false;
    name->size -= size;
    return true;
}

lad_status lad_format_of_name(const char *name, lad_format *format, bool *gzipped, lad_error *err)
{
    lad_text rest = lad_text_of(name);
    *gzipped = strip_ending(&rest, ".gz");
    for (size_t i = 0; i < LAD_COUNT_OF(endings); i++) {
        if (strip_ending(&rest, endings[i])) {
            *format = (lad_format)i;
            return LAD_OK;
        }
    }
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                    "%s: unknown file ending; use .npy, .mtx, .csv, .tsv or .txt, with or without .gz", name);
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

/* Nothing else tells of a file that was cut off inside its last number. */
static void note_open_end(const lad_source *source, const lad_bytes *text)
{
    if (!strchr(".0123456789", text->data[text->size - 1]))
        return;
    lad_source_note(source, last_line(text->data),
                    "no line end follows the last number; check that the file is whole");
}

static lad_status read_any(const lad_source *source, lad_bytes *bytes, lad_array *array)
{
    if (lad_bytes_gunzip(bytes, source->options->max_bytes, source->err) != LAD_OK)
        return lad_source_locate(source, 0);
    if (bytes->size == 0)
        return LAD_REFUSE_AT(source, 0, "the file is empty");
    if (source->format == LAD_FORMAT_NPY)
        return lad_npy_read(source, bytes, array);
    if (lad_bytes_to_text(bytes, source->err) != LAD_OK)
        return lad_source_locate(source, 0);
    const lad_cursor start = {.at = bytes->data, .line = 1};
    if (strlen(bytes->data) != bytes->size)
        return LAD_REFUSE_AT(
            source, last_line(bytes->data),
            "byte %zu is NUL, so the file is damaged, or is neither UTF-8 nor UTF-16 with a byte-order mark",
            strlen(bytes->data));
    LAD_TRY(source->format == LAD_FORMAT_MTX ? lad_mtx_read(source, start, array)
                                             : lad_table_read(source, start, array));
    note_open_end(source, bytes);
    return LAD_OK;
}

lad_status lad_format_read(lad_format format, const char *name, lad_bytes *bytes,
                           const lad_read_options *options, lad_array *array, lad_error *err)
{
    *array = (lad_array){0};
    const lad_source source = {.format = format, .name = name, .options = options, .err = err};
    const lad_status status = read_any(&source, bytes, array);
    lad_bytes_free(bytes);
    if (status != LAD_OK)
        lad_array_free(array);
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

void lad_format_write(lad_format format, const lad_array *array, FILE *stream)
{
    static const char separators[] = {
        [LAD_FORMAT_CSV] = ',', [LAD_FORMAT_TSV] = '\t', [LAD_FORMAT_TXT] = ' '};
    if (format == LAD_FORMAT_NPY)
        lad_npy_write(&array->tensor, stream);
    else if (format == LAD_FORMAT_MTX)
        lad_mtx_write(array, stream);
    else
        lad_table_write(&array->tensor, separators[format], stream);
}
