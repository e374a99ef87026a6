/* The text that Octave's `save` writes. A variable is "# name:", "# type:", more such keys, and numbers. */
#include "client/formats/codecs.h"
#include "client/formats/numerals.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define SPACE " \t\r\n"

typedef struct octave_reader {
    lad_source *source;
    lad_cursor cursor;
    lad_text type;
    lad_array *array;
} octave_reader;

static void skip_space(lad_cursor *cursor)
{
    for (;;) {
        cursor->at += strspn(cursor->at, " \t");
        if (*cursor->at != '\r' && *cursor->at != '\n')
            return;
        lad_cursor_take_line(cursor);
    }
}

/* Takes the next line that is not empty, up to its end, if it starts with `key`. */
static bool take_key(lad_cursor *cursor, const char *key, lad_text *value)
{
    lad_cursor line = *cursor;
    skip_space(&line);
    if ((*line.at != '#' && *line.at != '%') || line.at[1] != ' ' ||
        strncmp(line.at + 2, key, strlen(key)) != 0)
        return false;
    line.at += 2 + strlen(key);
    line.at += strspn(line.at, " ");
    *value = (lad_text){line.at, strcspn(line.at, "\r\n")};
    line.at += value->size;
    while (value->size > 0 && strchr(SPACE, value->data[value->size - 1]))
        value->size--;
    *cursor = line;
    return true;
}

static bool take_variable(lad_cursor *cursor, lad_text *name, lad_text *type)
{
    lad_cursor after = *cursor;
    if (!take_key(&after, "name:", name) || !take_key(&after, "type:", type))
        return false;
    *cursor = after;
    return true;
}

static bool type_has(lad_text type, const char *word)
{
    return memmem(type.data, type.size, word, strlen(word)) != NULL;
}

static bool names_numbers(lad_text type)
{
    return !type_has(type, "struct") && (type_has(type, "matrix") || type_has(type, "scalar") ||
                                         type_has(type, "range") || type_has(type, "bool"));
}

bool lad_is_octave(lad_cursor cursor)
{
    lad_text name, type;
    for (bool created = false; *cursor.at && strchr("#%" SPACE, *cursor.at); lad_cursor_take_line(&cursor)) {
        created |= take_key(&cursor, "Created by Octave", &name);
        /* Without that line, a table's own comments may have these two keys. */
        if (take_variable(&cursor, &name, &type))
            return created || names_numbers(type);
        skip_space(&cursor);
        if (*cursor.at != '#' && *cursor.at != '%')
            break;
    }
    return false;
}

static lad_status parse_real(const octave_reader *in, lad_text word, lad_number *number)
{
    const lad_numeral result =
        lad_numeral_parse(lad_text_is(word, "NA") ? lad_text_of("nan") : word, 0, number);
    if (result != LAD_NUMERAL_OK)
        return LAD_REFUSE(in->source, "\"%.*s\" %s", LAD_EXCERPT(word), lad_numeral_complaint(result));
    return LAD_OK;
}

/* A complex number is "(re,im)". */
static lad_status take_number(octave_reader *in, lad_number *number)
{
    skip_space(&in->cursor);
    const lad_text word = {in->cursor.at, strcspn(in->cursor.at, SPACE)};
    if (word.size == 0 || *word.data == '#')
        return LAD_REFUSE(in->source, "the variable is truncated: it has too few numbers");
    in->cursor.at += word.size;
    const char *comma = memchr(word.data, ',', word.size), *last = word.data + word.size - 1;
    if (*word.data != '(' || !comma || *last != ')')
        return parse_real(in, word, number);
    lad_number im;
    LAD_TRY(parse_real(in, (lad_text){word.data + 1, (size_t)(comma - word.data - 1)}, number));
    LAD_TRY(parse_real(in, (lad_text){comma + 1, (size_t)(last - comma - 1)}, &im));
    *number = (lad_number){.re = number->re, .im = im.re, .is_complex = true};
    return LAD_OK;
}

static lad_status require_key(octave_reader *in, const char *key, lad_text *value)
{
    if (!take_key(&in->cursor, key, value))
        return LAD_REFUSE(in->source, "the line \"# %s\" is missing", key);
    return LAD_OK;
}

/* Takes a size or an index, after `key` unless that is NULL. */
static lad_status take_count(octave_reader *in, const char *key, int64_t *count)
{
    lad_text value;
    lad_number number;
    if (key)
        LAD_TRY(require_key(in, key, &value));
    LAD_TRY(key ? parse_real(in, value, &number) : take_number(in, &number));
    if (lad_number_store(number, LAD_I64, count, NULL) != LAD_OK || *count < 0)
        return LAD_REFUSE(in->source, "%g is not a size or an index", number.re);
    return LAD_OK;
}

static lad_status take_rows_and_columns(octave_reader *in)
{
    LAD_TRY(take_count(in, "rows:", &in->array->tensor.shape[0]));
    return take_count(in, "columns:", &in->array->tensor.shape[1]);
}

/* Rows follow "rows" and "columns". After "ndims" the first index runs fastest. A scalar has no sizes. */
static lad_status read_dense(octave_reader *in)
{
    lad_tensor *tensor = &in->array->tensor;
    lad_text ignored;
    const bool has_ndims = take_key(&(lad_cursor){in->cursor.at, 0}, "ndims:", &ignored);
    if (has_ndims) {
        int64_t rank;
        LAD_TRY(take_count(in, "ndims:", &rank));
        if (rank > LAD_MAX_RANK)
            return LAD_REFUSE_RANK(in->source);
        tensor->rank = (int)rank;
        for (int axis = 0; axis < tensor->rank; axis++)
            LAD_TRY(take_count(in, NULL, &tensor->shape[axis]));
    } else if (type_has(in->type, "matrix")) {
        LAD_TRY(take_rows_and_columns(in));
    }
    LAD_TRY(lad_tensor_allocate(tensor, in->source->options->max_bytes, in->source->err));
    const int64_t count = lad_tensor_elements(tensor);
    for (int64_t i = 0; i < count; i++) {
        lad_number value;
        LAD_TRY(take_number(in, &value));
        LAD_TRY(lad_element_set(tensor, i, value, in->source->err));
    }
    return has_ndims ? lad_array_from_fortran_order(in->array, in->source->err) : LAD_OK;
}

/* Which fields of each entry the file gives. Without them an index is the entry's number, a value 1. */
typedef struct entry_fields {
    bool row, column, value;
} entry_fields;

static lad_status read_entries(octave_reader *in, int64_t count, entry_fields given)
{
    lad_error *err = in->source->err;
    LAD_TRY(lad_array_reserve_entries(in->array, count, in->source->options->max_bytes, err));
    for (int64_t i = 1; i <= count; i++) {
        int64_t row = i, column = i;
        lad_number value = {.re = 1};
        LAD_TRY(given.row ? take_count(in, NULL, &row) : LAD_OK);
        LAD_TRY(given.column ? take_count(in, NULL, &column) : LAD_OK);
        LAD_TRY(given.value ? take_number(in, &value) : LAD_OK);
        LAD_TRY(lad_array_add_entry(in->array, row - 1, column - 1, value, err));
    }
    return LAD_OK;
}

static lad_status read_sparse(octave_reader *in)
{
    int64_t count;
    LAD_TRY(take_count(in, "nnz:", &count));
    LAD_TRY(take_rows_and_columns(in));
    return read_entries(in, count, (entry_fields){.row = true, .column = true, .value = true});
}

static lad_status read_diagonal(octave_reader *in)
{
    const int64_t *shape = in->array->tensor.shape;
    LAD_TRY(take_rows_and_columns(in));
    return read_entries(in, shape[0] < shape[1] ? shape[0] : shape[1], (entry_fields){.value = true});
}

static lad_status read_permutation(octave_reader *in)
{
    int64_t *shape = in->array->tensor.shape;
    lad_text orient;
    LAD_TRY(take_count(in, "size:", &shape[0]));
    shape[1] = shape[0];
    LAD_TRY(require_key(in, "orient:", &orient));
    const bool by_columns = lad_text_is(orient, "c");
    return read_entries(in, shape[0], (entry_fields){.row = by_columns, .column = !by_columns});
}

/* As in Octave, a last step that passes the limit only by rounding counts, and gives the limit. */
static lad_status read_range(octave_reader *in)
{
    lad_text ignored;
    lad_number base, limit, step;
    LAD_TRY(require_key(in, "base, limit, increment", &ignored));
    LAD_TRY(take_number(in, &base));
    LAD_TRY(take_number(in, &limit));
    LAD_TRY(take_number(in, &step));
    double steps = floor((limit.re - base.re) / step.re);
    const double beyond = base.re + (steps + 1) * step.re;
    steps += fabs(beyond - limit.re) < 3 * DBL_EPSILON * fmax(fabs(beyond), fabs(limit.re)) ||
             (steps + 1) - (limit.re - base.re) / step.re < 3 * DBL_EPSILON * (steps + 2);
    if (!(steps < 0x1p62))
        return LAD_REFUSE(in->source, "the range has no end");
    lad_tensor *tensor = &in->array->tensor;
    tensor->dtype = LAD_F64;
    tensor->shape[1] = steps < 0 ? 0 : (int64_t)steps + 1;
    LAD_TRY(lad_tensor_allocate(tensor, in->source->options->max_bytes, in->source->err));
    for (int64_t i = 0; i < tensor->shape[1]; i++) {
        const double value = i ? base.re + (double)i * step.re : base.re;
        ((double *)tensor->data)[i] = step.re > 0 ? fmin(value, limit.re) : fmax(value, limit.re);
    }
    return LAD_OK;
}

static lad_dtype dtype_of(lad_text type)
{
    static const struct {
        const char *word;
        lad_dtype dtype;
    } words[] = {{"uint8", LAD_U8},  {"uint16", LAD_U16},        {"uint32", LAD_U32}, {"uint64", LAD_U64},
                 {"int8", LAD_I8},   {"int16", LAD_I16},         {"int32", LAD_I32},  {"int64", LAD_I64},
                 {"bool", LAD_BOOL}, {"float complex", LAD_C64}, {"float", LAD_F32},  {"complex", LAD_C128}};
    for (size_t i = 0; i < LAD_COUNT_OF(words); i++)
        if (type_has(type, words[i].word))
            return words[i].dtype;
    return LAD_F64;
}

static lad_status read_variable(octave_reader *in)
{
    lad_text name;
    if (type_has(in->type, "lazy_index")) /* What `find` gives: a wrapper round a matrix. */
        take_variable(&in->cursor, &name, &in->type);
    if (!names_numbers(in->type))
        return LAD_REFUSE(in->source, "the variable is a %.*s, not an array of numbers",
                          LAD_EXCERPT(in->type));
    in->array->tensor = (lad_tensor){.dtype = dtype_of(in->type), .rank = 2, .shape = {1, 1}};
    LAD_TRY(type_has(in->type, "sparse")        ? read_sparse(in)
            : type_has(in->type, "diagonal")    ? read_diagonal(in)
            : type_has(in->type, "permutation") ? read_permutation(in)
            : type_has(in->type, "range")       ? read_range(in)
                                                : read_dense(in));
    skip_space(&in->cursor);
    if (*in->cursor.at && !strchr("#%", *in->cursor.at))
        return LAD_REFUSE(in->source, "the variable has more numbers than its sizes allow");
    return LAD_OK;
}

/* The members of structs, objects and closures are written as variables are, after a count of them. Those of
 * a cell array have a name of their own. */
lad_status lad_octave_read(lad_source *source, lad_cursor cursor, lad_array *array)
{
    lad_variables variables = {0};
    octave_reader in = {.source = source, .cursor = cursor, .type = lad_text_of(""), .array = array};
    lad_text name, type = in.type, length;
    for (int64_t members = 0; *cursor.at;) {
        if (take_variable(&cursor, &name, &type)) {
            const bool in_cell = lad_text_is(name, "<cell-element>");
            if (!in_cell && members > 0) {
                members--;
            } else if (!in_cell && lad_variables_visit(&variables, source, name)) {
                in.cursor = cursor;
                in.type = type;
            }
            members += type_has(type, "lazy_index");
        } else if (!type_has(type, "string") && take_key(&cursor, "length:", &length)) {
            members += (uint32_t)strtoul(length.data, NULL, 10);
        } else {
            skip_space(&cursor);
            lad_cursor_take_line(&cursor);
        }
    }
    LAD_TRY(lad_variables_check(&variables, source));
    const lad_status status = read_variable(&in);
    source->line = in.cursor.line;
    return status;
}
