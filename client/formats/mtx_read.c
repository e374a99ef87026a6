/* Matrix Market: a banner, a line of sizes, then one entry a line. */
#include "client/formats/codecs.h"
#include "client/formats/numerals.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#define MAX_WORDS 5
#define BLANKS " \t\v\f"

typedef enum field { REAL, DOUBLE, COMPLEX, INTEGER, UNSIGNED, PATTERN } field;
typedef enum symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN } symmetry;

static const char *const objects[] = {"vector", "matrix", NULL};
static const char *const storages[] = {"array", "coordinate", NULL};
static const char *const fields[] = {"real",    "double", "complex", "integer", "unsigned-integer",
                                     "pattern", NULL};
static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian", NULL};
static const lad_dtype field_dtypes[] = {LAD_F64, LAD_F64, LAD_C128, LAD_I64, LAD_U64, LAD_F64};

typedef struct mtx_reader {
    lad_source *source; /* its line is the one last split */
    lad_cursor cursor;
    lad_array *array;
    field field;
    symmetry symmetry;
    int64_t declared; /* entries in the file, by its line of sizes */

    int64_t word_count; /* of that line */
    lad_text words[MAX_WORDS];

    int64_t triangle_lines[2]; /* of an entry below the diagonal and of one above; 0 if none yet */
    bool noted_diagonal;
} mtx_reader;

/* Splits the next line into words, up to a comment. */
static void split_line(mtx_reader *in)
{
    in->source->line = in->cursor.line;
    in->word_count = 0;
    for (const char *at = in->cursor.at;; in->word_count++) {
        at += strspn(at, BLANKS);
        const size_t size = strcspn(at, BLANKS "\r\n");
        if (size == 0 || *at == '%')
            break;
        if (in->word_count < MAX_WORDS)
            in->words[in->word_count] = (lad_text){at, size};
        at += size;
    }
    lad_cursor_take_line(&in->cursor);
}

/* Moves to the next line that has words. False at the end of the file. */
static bool next_line(mtx_reader *in)
{
    while (*in->cursor.at) {
        split_line(in);
        if (in->word_count > 0)
            return true;
    }
    return false;
}

static lad_status match_keyword(const mtx_reader *in, int word, const char *what, const char *const *keywords,
                                int *choice)
{
    const lad_text given = in->words[word];
    *choice = lad_keyword_find(given, keywords);
    if (*choice >= 0)
        return LAD_OK;
    return LAD_REFUSE(in->source, "the banner has the unknown %s \"%.*s\"", what, LAD_EXCERPT(given));
}

/* Splits the banner, which blank lines and comments may precede. */
static lad_status find_banner(mtx_reader *in)
{
    do {
        const char *start = in->cursor.at + strspn(in->cursor.at, BLANKS "%");
        if (!strncasecmp(start, "MatrixMarket", strlen("MatrixMarket"))) {
            const bool may_be_comment = *in->cursor.at == '%' && start[-1] != '%';
            in->cursor.at = start;
            split_line(in);
            if (!may_be_comment || (in->word_count > 1 && lad_keyword_find(in->words[1], objects) >= 0))
                return LAD_OK;
            in->word_count = 0;
        } else {
            split_line(in);
        }
    } while (in->word_count == 0 && *in->cursor.at);
    return LAD_REFUSE(in->source, "not a Matrix Market file: the %%%%MatrixMarket banner is missing");
}

static lad_status read_banner(mtx_reader *in)
{
    LAD_TRY(find_banner(in));
    if (in->word_count != 5)
        return LAD_REFUSE(in->source, "the banner needs an object, a format, a field and a symmetry, as in "
                                      "\"%%%%MatrixMarket matrix coordinate real general\"");
    int object, storage, field_choice, symmetry_choice;
    LAD_TRY(match_keyword(in, 1, "object", objects, &object));
    LAD_TRY(match_keyword(in, 2, "format", storages, &storage));
    LAD_TRY(match_keyword(in, 3, "field", fields, &field_choice));
    LAD_TRY(match_keyword(in, 4, "symmetry", symmetries, &symmetry_choice));
    in->field = (field)field_choice;
    in->symmetry = (symmetry)symmetry_choice;
    in->array->sparse = storage == 1;
    in->array->tensor = (lad_tensor){.dtype = field_dtypes[in->field], .rank = object + 1};
    if (in->field == PATTERN && !in->array->sparse)
        return LAD_REFUSE(in->source, "a pattern must be in coordinate format");
    return LAD_OK;
}

static lad_status read_count(const mtx_reader *in, int word, const char *what, int64_t *count)
{
    lad_number number;
    if (lad_numeral_parse(in->words[word], 0, &number) != LAD_NUMERAL_OK ||
        lad_number_store(number, LAD_I64, count, NULL) != LAD_OK || *count < 0)
        return LAD_REFUSE(in->source, "\"%.*s\" is not a valid %s", LAD_EXCERPT(in->words[word]), what);
    return LAD_OK;
}

static lad_status read_sizes(mtx_reader *in)
{
    lad_tensor *tensor = &in->array->tensor;
    if (!next_line(in))
        return LAD_REFUSE(in->source, "the file is truncated: it ends before its line of sizes");
    if (in->word_count != tensor->rank + in->array->sparse)
        return LAD_REFUSE(in->source, "the line of sizes should read \"%s%s\"",
                          tensor->rank == 2 ? "ROWS COLUMNS" : "LENGTH", in->array->sparse ? " ENTRIES" : "");
    for (int axis = 0; axis < tensor->rank; axis++)
        LAD_TRY(read_count(in, axis, "size", &tensor->shape[axis]));
    size_t bytes;
    if (!lad_tensor_checked_bytes(tensor, &bytes))
        return LAD_REFUSE(in->source, "the shape %s is too large", LAD_SHAPE_TEXT(tensor));
    const int64_t n = tensor->shape[0];
    if (in->symmetry != GENERAL && (tensor->rank != 2 || tensor->shape[1] != n))
        return LAD_REFUSE(in->source, "a %s matrix must be square, not %s", symmetries[in->symmetry],
                          LAD_SHAPE_TEXT(tensor));
    if (in->array->sparse)
        return read_count(in, tensor->rank, "number of entries", &in->declared);
    in->declared = in->symmetry == GENERAL ? lad_tensor_elements(tensor)
                                           : n * (in->symmetry == SKEW ? n - 1 : n + 1) / 2;
    return LAD_OK;
}

/* Looks ahead, on a copy of the reader, so that memory is taken only for entries that are there. */
static lad_status count_entries(mtx_reader in)
{
    const int values = in.field == PATTERN ? 0 : in.field == COMPLEX ? 2 : 1;
    const int words = (in.array->sparse ? in.array->tensor.rank : 0) + values;
    int64_t found = 0;
    for (; next_line(&in); found++) {
        if (found == in.declared)
            return LAD_REFUSE(in.source,
                              "there are more entries than the %" PRId64 " that the header promises",
                              in.declared);
        if (in.word_count != words)
            return LAD_REFUSE(in.source, "an entry of this %s %s file has %d number%s, not %" PRId64 "%s",
                              storages[in.array->sparse], fields[in.field], words, words == 1 ? "" : "s",
                              in.word_count,
                              in.word_count < words && !*in.cursor.at ? ": it is truncated" : "");
    }
    if (found < in.declared)
        return LAD_REFUSE(in.source,
                          "the file is truncated: it ends after %" PRId64 " of %" PRId64 " entries", found,
                          in.declared);
    return LAD_OK;
}

static lad_status allocate(mtx_reader *in)
{
    lad_array *array = in->array;
    const size_t max_bytes = in->source->options->max_bytes;
    if (!array->sparse) {
        array->tensor.layout = array->tensor.rank == 2 ? LAD_COL_MAJOR : LAD_ROW_MAJOR;
        return lad_tensor_allocate(&array->tensor, max_bytes, in->source->err);
    }
    const int64_t room = in->declared * (in->symmetry == GENERAL ? 1 : 2);
    return lad_array_reserve_entries(array, room, max_bytes, in->source->err);
}

static lad_status read_index(const mtx_reader *in, int64_t index[2])
{
    const lad_tensor *tensor = &in->array->tensor;
    for (int axis = 0; axis < tensor->rank; axis++) {
        LAD_TRY(read_count(in, axis, "index", &index[axis]));
        if (index[axis] < 1 || index[axis] > tensor->shape[axis])
            return LAD_REFUSE(in->source, "%s %" PRId64 " is outside 1 to %" PRId64, axis ? "column" : "row",
                              index[axis], tensor->shape[axis]);
        index[axis]--;
    }
    return LAD_OK;
}

static lad_status read_real(const mtx_reader *in, int word, lad_number *number)
{
    lad_numeral result = lad_numeral_parse(in->words[word], 0, number);
    if (result == LAD_NUMERAL_OK && number->is_complex)
        result = LAD_NUMERAL_INVALID;
    if (result != LAD_NUMERAL_OK)
        return LAD_REFUSE(in->source, "\"%.*s\" %s", LAD_EXCERPT(in->words[word]),
                          lad_numeral_complaint(result));
    return LAD_OK;
}

static lad_status read_value(const mtx_reader *in, lad_number *value)
{
    const int word = in->array->sparse ? in->array->tensor.rank : 0;
    *value = (lad_number){.re = 1};
    if (in->field != PATTERN)
        LAD_TRY(read_real(in, word, value));
    if ((in->field == INTEGER || in->field == UNSIGNED) && !value->is_integer && !(fabs(value->re) < 0x1p53))
        return LAD_REFUSE(in->source, "the banner says %s, but \"%.*s\" is not an exact 64-bit integer",
                          fields[in->field], LAD_EXCERPT(in->words[word]));
    if (in->field == COMPLEX) {
        lad_number im;
        LAD_TRY(read_real(in, word + 1, &im));
        value->im = im.re;
    }
    return LAD_OK;
}

static lad_status store(mtx_reader *in, int64_t row, int64_t column, lad_number value)
{
    lad_array *array = in->array;
    lad_error *err = in->source->err;
    const lad_status status =
        array->sparse ? lad_array_add_entry(array, row, column, value, err)
                      : lad_element_set(&array->tensor, column * array->tensor.shape[0] + row, value, err);
    return status == LAD_OK ? LAD_OK : lad_error_prefix(err, "the banner says %s", fields[in->field]);
}

/* Stores what the file's symmetry implies across the diagonal. */
static lad_status mirror(mtx_reader *in, int64_t row, int64_t column, lad_number value)
{
    if (row == column) {
        const bool fits =
            in->symmetry == SYMMETRIC || (value.im == 0 && (in->symmetry != SKEW || value.re == 0));
        if (!fits && !in->noted_diagonal)
            lad_source_note(in->source, in->source->line,
                            "a %s matrix cannot have this on its diagonal; kept as written",
                            symmetries[in->symmetry]);
        in->noted_diagonal |= !fits;
        return LAD_OK;
    }
    /* Mirroring a file that already has both triangles would double every entry off the diagonal. */
    const bool above = row < column;
    in->triangle_lines[above] = in->source->line;
    if (in->triangle_lines[!above])
        return LAD_REFUSE(
            in->source,
            "a %s file holds one triangle, but this entry and line %" PRId64
            " are on opposite sides of the diagonal; if both are given, the banner should say general",
            symmetries[in->symmetry], in->triangle_lines[!above]);
    /* Subtracting, unlike negating, leaves a zero as a general file would have it. */
    if (in->symmetry == SKEW) {
        value.re = 0 - value.re;
        value.integer = -value.integer;
    }
    if (in->symmetry != SYMMETRIC)
        value.im = 0 - value.im;
    const int64_t mirrored_row = column, mirrored_column = row;
    return store(in, mirrored_row, mirrored_column, value);
}

static lad_status read_entries(mtx_reader *in)
{
    /* An array runs down each column, from the top or from the diagonal. */
    const int64_t below = in->symmetry == SKEW;
    int64_t index[2] = {below, 0};
    while (next_line(in)) {
        lad_number value;
        if (in->array->sparse)
            LAD_TRY(read_index(in, index));
        LAD_TRY(read_value(in, &value));
        LAD_TRY(store(in, index[0], index[1], value));
        if (in->symmetry != GENERAL)
            LAD_TRY(mirror(in, index[0], index[1], value));
        if (!in->array->sparse && ++index[0] == in->array->tensor.shape[0]) {
            index[1]++;
            index[0] = in->symmetry == GENERAL ? 0 : index[1] + below;
        }
    }
    return LAD_OK;
}

bool lad_is_mtx(lad_cursor cursor)
{
    mtx_reader in = {.source = &(lad_source){0}, .cursor = cursor};
    return find_banner(&in) == LAD_OK && in.word_count > 1 && lad_keyword_find(in.words[1], objects) >= 0;
}

lad_status lad_mtx_read(lad_source *source, lad_cursor cursor, lad_array *array)
{
    mtx_reader in = {.source = source, .cursor = cursor, .array = array};
    LAD_TRY(read_banner(&in));
    LAD_TRY(read_sizes(&in));
    const int64_t line_of_sizes = source->line;
    LAD_TRY(count_entries(in));
    source->line = line_of_sizes;
    LAD_TRY(allocate(&in));
    return read_entries(&in);
}
