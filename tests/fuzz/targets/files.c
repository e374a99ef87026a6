/* The file readers. What reads must write in every format and read back bit for bit, and must read the same
 * when it is gzipped, or saved as Windows would. No result may depend on how a text is cut into pieces. What
 * does not read must be refused with its name and a line that it has.
 *
 * Input: a byte for the format and the decimal mark, one for what to skip or choose, then the file. */
#include "client/formats/formats.h"
#include "tests/fuzz/harness/target.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#define NAME "file"
/* Not LAD_FORMAT_MAT, for which matio opens a file. */
enum { FORMATS = LAD_FORMAT_NPZ + 1, MOST_BYTES = 1 << 16, MOST_WRITTEN_ELEMENTS = 256 };

static size_t notes;

static void count_note(const char *message)
{
    FUZZ_REQUIRE(strncmp(message, NAME ":", strlen(NAME ":")) == 0, "a note names no file: %s", message);
    notes++;
}

static bool read_file(lad_format format, lad_text file, const lad_read_options *options, lad_array *array,
                      lad_error *err)
{
    lad_bytes bytes = {fuzz_copy(file), file.size, file.size};
    notes = 0;
    if (lad_format_read(format, NAME, &bytes, options, array, err) == LAD_OK)
        return true;
    fuzz_require_clear(err);
    FUZZ_REQUIRE(strncmp(err->message, NAME ":", strlen(NAME ":")) == 0, "no file in \"%s\"", err->message);
    return false;
}

/* Text keeps a NaN's sign, but not its payload. */
static bool same_bits(double a, double b)
{
    return !signbit(a) == !signbit(b) && (a == b || (isnan(a) && isnan(b)));
}

/* A long double holds any 64-bit integer and any f64. */
static long double exactly(lad_number number)
{
    if (!number.is_integer)
        return number.re;
    return number.re < 0 ? (long double)(int64_t)number.integer : (long double)number.integer;
}

static int64_t value_count(const lad_array *array)
{
    return array->sparse ? array->entries : lad_tensor_elements(&array->tensor);
}

static int64_t offset_of(const lad_array *array, int64_t position)
{
    return array->sparse ? position : lad_element_offset(&array->tensor, position);
}

static int64_t extent(const lad_tensor *tensor, int axis)
{
    return axis < tensor->rank ? tensor->shape[axis] : 1;
}

static int64_t index_of(const lad_array *array, int64_t entry, int axis)
{
    return axis < array->tensor.rank ? array->indices[entry * array->tensor.rank + axis] : 0;
}

/* Unless `identical`, as text gives back: a vector may have become a column, and the dtype another. */
static void require_same(const lad_array *a, const lad_array *b, bool identical, const char *way)
{
    const lad_tensor *x = &a->tensor, *y = &b->tensor;
    FUZZ_REQUIRE(!identical || (x->dtype == y->dtype && x->rank == y->rank), "%s: another dtype or rank",
                 way);
    for (int axis = 0; axis < LAD_MAX_RANK; axis++)
        FUZZ_REQUIRE(extent(x, axis) == extent(y, axis), "%s: %s becomes %s", way, LAD_SHAPE_TEXT(x),
                     LAD_SHAPE_TEXT(y));
    FUZZ_REQUIRE(a->sparse == b->sparse && value_count(a) == value_count(b), "%s: other entries", way);
    const size_t width = lad_dtype_bytes(x->dtype);
    for (int64_t i = 0; i < value_count(a); i++) {
        const int64_t from = offset_of(a, i), to = offset_of(b, i);
        const lad_number p = lad_element_get(x, from), q = lad_element_get(y, to);
        const bool same = identical ? memcmp((char *)x->data + (size_t)from * width,
                                             (char *)y->data + (size_t)to * width, width) == 0
                                    : same_bits(p.re, q.re) && same_bits(p.im, q.im) &&
                                          (isnan(p.re) || exactly(p) == exactly(q));
        FUZZ_REQUIRE(same, "%s: element %" PRId64 ", %a%+aj, becomes %a%+aj", way, i, p.re, p.im, q.re, q.im);
        for (int axis = 0; a->sparse && axis < 2; axis++)
            FUZZ_REQUIRE(index_of(a, i, axis) == index_of(b, i, axis) && index_of(a, i, axis) >= 0 &&
                             index_of(a, i, axis) < extent(x, axis),
                         "%s: entry %" PRId64 " moves, or is outside", way, i);
    }
}

static void require_round_trip(const lad_array *array, lad_format format)
{
    if (lad_format_check(format, &array->tensor, NULL) != LAD_OK ||
        value_count(array) > MOST_WRITTEN_ELEMENTS)
        return;
    char *file;
    size_t size;
    FILE *stream = open_memstream(&file, &size);
    FUZZ_REQUIRE(stream, "no memory to write");
    FUZZ_REQUIRE(lad_format_write(format, array, stream) == 0, "cannot write");
    fclose(stream);
    lad_array again;
    lad_error err;
    const lad_read_options plain = {.max_bytes = MOST_BYTES, .note = count_note};
    FUZZ_REQUIRE(read_file(format, (lad_text){file, size}, &plain, &again, &err),
                 "what was written in format %d is refused: %s", format, err.message);
    require_same(array, &again, format == LAD_FORMAT_NPY, "written and read");
    lad_array_free(&again);
    free(file);
}

/* Each of these saves the file another way, into 4 bytes for each of its own and 64 more. */
typedef size_t resaver(lad_text file, unsigned char *out);

static size_t gzipped(lad_text file, unsigned char *out)
{
    z_stream stream = {.next_in = (Bytef *)file.data,
                       .avail_in = (uInt)file.size,
                       .next_out = out,
                       .avail_out = (uInt)(4 * file.size + 64)};
    FUZZ_REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK &&
                     deflate(&stream, Z_FINISH) == Z_STREAM_END,
                 "cannot compress");
    deflateEnd(&stream);
    return stream.total_out;
}

/* UTF-16 with CRLF, from ASCII with LF. */
static size_t from_windows(lad_text file, unsigned char *out)
{
    unsigned char *next = mempcpy(out, "\xff\xfe", 2);
    for (size_t i = 0; i < file.size; i++) {
        if (file.data[i] == '\n')
            next = mempcpy(next, (char[]){'\r', 0}, 2);
        next = mempcpy(next, (char[]){file.data[i], 0}, 2);
    }
    return (size_t)(next - out);
}

static bool is_ascii_with_lf(lad_text file)
{
    for (size_t i = 0; i < file.size; i++)
        if ((signed char)file.data[i] <= 0 || file.data[i] == '\r')
            return false;
    return true;
}

static void require_same_resaved(lad_format format, lad_text file, const lad_read_options *options,
                                 const lad_array *array, resaver *resave, const char *way)
{
    unsigned char *out = malloc(4 * file.size + 64);
    FUZZ_REQUIRE(out, "no memory");
    const size_t notes_before = notes;
    lad_array again;
    lad_error err;
    FUZZ_REQUIRE(read_file(format, (lad_text){(char *)out, resave(file, out)}, options, &again, &err),
                 "%s: %s", way, err.message);
    FUZZ_REQUIRE(notes == notes_before, "%s: %zu notes become %zu", way, notes_before, notes);
    require_same(array, &again, true, way);
    lad_array_free(&again);
    free(out);
}

/* `array` is NULL for a file that was refused. */
static void require_same_in_pieces(lad_format format, lad_text file, lad_read_options options,
                                   const lad_array *array, const lad_error *refusal)
{
    const size_t notes_before = notes;
    options.piece_bytes = 1 + file.size % 16;
    lad_array again;
    lad_error err;
    const bool reads = read_file(format, file, &options, &again, &err);
    FUZZ_REQUIRE(reads ? array != NULL : !array && strcmp(err.message, refusal->message) == 0,
                 "in pieces: %s", reads ? "it is not refused" : err.message);
    FUZZ_REQUIRE(notes == notes_before, "in pieces: %zu notes become %zu", notes_before, notes);
    if (reads)
        require_same(array, &again, true, "in pieces");
    lad_array_free(&again);
}

static void require_line_exists(lad_text file, const lad_error *err)
{
    long lines = 1;
    for (size_t i = 0; i < file.size; i++)
        lines += file.data[i] == '\n' || file.data[i] == '\r';
    const long line = strtol(err->message + strlen(NAME ":"), NULL, 10);
    FUZZ_REQUIRE(line >= 0 && line <= lines, "a file of %ld lines gets \"%s\"", lines, err->message);
}

bool fuzz_try(lad_text input)
{
    const unsigned kind = fuzz_take_byte(&input), skipped = fuzz_take_byte(&input);
    const lad_format format = (lad_format)(kind % FORMATS);
    const lad_read_options options = {.max_bytes = MOST_BYTES,
                                      .note = count_note,
                                      .decimal_mark = "\0.,"[kind / FORMATS % 3],
                                      .variable = skipped & 16 ? "a" : NULL,
                                      .no_header = skipped & 32,
                                      .skip_rows = skipped % 4,
                                      .skip_columns = skipped / 4 % 4};
    const bool is_gzipped = input.size >= 2 && memcmp(input.data, "\x1f\x8b", 2) == 0;
    lad_array array;
    lad_error err;
    const bool reads = read_file(format, input, &options, &array, &err);
    if (format != LAD_FORMAT_NPY && format != LAD_FORMAT_NPZ)
        require_same_in_pieces(format, input, options, reads ? &array : NULL, &err);
    if (!reads) {
        if (!is_gzipped)
            require_line_exists(input, &err);
        return false;
    }
    if (!is_gzipped && input.size <= MOST_BYTES)
        require_same_resaved(format, input, &options, &array, gzipped, "gzipped");
    if (format != LAD_FORMAT_NPY && format != LAD_FORMAT_NPZ && is_ascii_with_lf(input))
        require_same_resaved(format, input, &options, &array, from_windows, "as UTF-16 with CRLF");
    if (array.sparse)
        require_round_trip(&array, LAD_FORMAT_MTX);
    if (lad_array_densify(&array, MOST_BYTES, &err) != LAD_OK)
        fuzz_require_clear(&err);
    for (int written = 0; written <= LAD_FORMAT_TXT && !array.sparse; written++)
        require_round_trip(&array, (lad_format)written);
    lad_array_free(&array);
    return true;
}
