/* Matrix Market: a banner, a line of sizes, then one entry a line. */
#include "client/formats/codecs.h"
#include "client/formats/numerals.h"
#include "client/formats/parallel.h"
#include "client/formats/pieces.h"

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

typedef struct mtx_word {
    lad_text text;
    lad_numeral numeral; /* whether it is a real number */
    lad_number number;
} mtx_word;

/* What the entries so far have shown of a symmetric matrix. Each is a line, or 0. */
typedef struct mtx_sides {
    int64_t triangles[2]; /* the last entry below the diagonal, and the last above */
    int64_t odd_diagonal; /* the first on it that contradicts the symmetry */
} mtx_sides;

typedef struct mtx_reader {
    lad_source *source; /* its line is the one last split */
    lad_cursor cursor;
    lad_array *array;
    field field;
    symmetry symmetry;
    int64_t declared; /* entries in the file, by its line of sizes */

    int64_t word_count; /* of that line */
    mtx_word words[MAX_WORDS];

    mtx_sides sides;
} mtx_reader;

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\v' || c == '\f';
}

static const char *skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static bool starts_word(char c)
{
    return c > '%' || (c != '%' && !lad_ends_line(c));
}

static const char *take_any_word(const char *at, mtx_word *word)
{
    const lad_text text = {at, strcspn(at, BLANKS "\r\n")};
    word->numeral = lad_numeral_parse(text, 0, &word->number);
    if (word->numeral == LAD_NUMERAL_OK && word->number.is_complex)
        word->numeral = LAD_NUMERAL_INVALID;
    return at + text.size;
}

/* Splits the next line into words, up to a comment. A plain numeral shows by itself where it ends. */
static LAD_INLINE void split_line_here(mtx_reader *in)
{
    in->source->line = in->cursor.line;
    const char *at = skip_blanks(in->cursor.at);
    int64_t count = 0;
    for (; starts_word(*at); count++) {
        mtx_word *word = &in->words[lad_least(count, MAX_WORDS - 1)];
        const char *end = lad_numeral_take_plain(at, in->source->text_end, '.', &word->number);
        word->numeral = LAD_NUMERAL_OK;
        if (!end || !(*end == ' ' || lad_ends_line(*end) || is_blank(*end)))
            end = take_any_word(at, word);
        word->text = (lad_text){at, (size_t)(end - at)};
        at = skip_blanks(end);
    }
    in->word_count = count;
    in->cursor.at = at;
    lad_cursor_take_line(&in->cursor);
}

static void split_line(mtx_reader *in)
{
    split_line_here(in);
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
    const lad_text given = in->words[word].text;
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
            if (!may_be_comment || (in->word_count > 1 && lad_keyword_find(in->words[1].text, objects) >= 0))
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

static LAD_INLINE lad_status read_count(const mtx_reader *in, int position, const char *what, int64_t *count)
{
    const mtx_word *word = &in->words[position];
    lad_tensor scalar = {.dtype = LAD_I64, .data = count};
    if (word->numeral != LAD_NUMERAL_OK || lad_element_set(&scalar, 0, word->number, NULL) != LAD_OK ||
        *count < 0)
        return LAD_REFUSE(in->source, "\"%.*s\" is not a valid %s", LAD_EXCERPT(word->text), what);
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

static lad_status check_word_count(const mtx_reader *in)
{
    const int values = in->field == PATTERN ? 0 : in->field == COMPLEX ? 2 : 1;
    const int words = (in->array->sparse ? in->array->tensor.rank : 0) + values;
    if (in->word_count == words)
        return LAD_OK;
    return LAD_REFUSE(in->source, "an entry of this %s %s file has %d number%s, not %" PRId64 "%s",
                      storages[in->array->sparse], fields[in->field], words, words == 1 ? "" : "s",
                      in->word_count, in->word_count < words && !*in->cursor.at ? ": it is truncated" : "");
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

static LAD_INLINE lad_status check_real(const mtx_reader *in, const mtx_word *word)
{
    if (word->numeral == LAD_NUMERAL_OK)
        return LAD_OK;
    return LAD_REFUSE(in->source, "\"%.*s\" %s", LAD_EXCERPT(word->text),
                      lad_numeral_complaint(word->numeral));
}

static lad_status read_value(const mtx_reader *in, lad_number *value)
{
    const mtx_word *word = &in->words[in->array->sparse ? in->array->tensor.rank : 0];
    *value = (lad_number){.re = 1};
    if (in->field == PATTERN)
        return LAD_OK;
    LAD_TRY(check_real(in, word));
    *value = (lad_number){
        .re = word->number.re, .is_integer = word->number.is_integer, .integer = word->number.integer};
    if ((in->field == INTEGER || in->field == UNSIGNED) && !value->is_integer && !(fabs(value->re) < 0x1p53))
        return LAD_REFUSE(in->source, "the banner says %s, but \"%.*s\" is not an exact 64-bit integer",
                          fields[in->field], LAD_EXCERPT(word->text));
    if (in->field == COMPLEX) {
        LAD_TRY(check_real(in, word + 1));
        value->im = word[1].number.re;
    }
    return LAD_OK;
}

/* A file with too few entries gets no memory, so that its sizes cannot ask for any. Its values are still
 * checked. */
static LAD_INLINE lad_status store(mtx_reader *in, int64_t row, int64_t column, lad_number value)
{
    lad_array *array = in->array;
    lad_error *err = in->source->err;
    const lad_status status =
        !array->tensor.data
            ? lad_element_set(&(lad_tensor){.dtype = array->tensor.dtype, .data = (double[2]){0}}, 0, value,
                              err)
        : array->sparse ? lad_array_append(array, row, column, value, err)
                        : lad_element_set(&array->tensor, column * array->tensor.shape[0] + row, value, err);
    return status == LAD_OK ? LAD_OK : lad_error_prefix(err, "the banner says %s", fields[in->field]);
}

/* Stores what the file's symmetry implies across the diagonal. */
static LAD_INLINE lad_status mirror(mtx_reader *in, int64_t row, int64_t column, lad_number value)
{
    if (row == column) {
        const bool fits =
            in->symmetry == SYMMETRIC || (value.im == 0 && (in->symmetry != SKEW || value.re == 0));
        if (!fits && !in->sides.odd_diagonal)
            in->sides.odd_diagonal = in->source->line;
        return LAD_OK;
    }
    /* Mirroring a file that already has both triangles would double every entry off the diagonal. */
    const bool above = row < column;
    in->sides.triangles[above] = in->source->line;
    if (in->sides.triangles[!above])
        return LAD_REFUSE(
            in->source,
            "a %s file holds one triangle, but this entry and line %" PRId64
            " are on opposite sides of the diagonal; if both are given, the banner should say general",
            symmetries[in->symmetry], in->sides.triangles[!above]);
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

/* An array runs down each column, from the top or from the diagonal. */
static int64_t top_row(const mtx_reader *in, int64_t column)
{
    return in->symmetry == GENERAL ? 0 : column + (in->symmetry == SKEW);
}

/* The place of one of an array's declared entries. */
static void find_place(const mtx_reader *in, int64_t entry, int64_t index[2])
{
    const int64_t rows = in->array->tensor.shape[0];
    int64_t column = in->symmetry == GENERAL ? entry / rows : 0;
    for (entry -= column * rows; entry >= rows - top_row(in, column); column++)
        entry -= rows - top_row(in, column);
    index[0] = top_row(in, column) + entry;
    index[1] = column;
}

/* Reads the lines before `end`. The first entry among them has the number `entry`, from 0. */
static lad_status read_entries(mtx_reader *in, const char *end, int64_t entry)
{
    int64_t index[2] = {0, 0};
    if (!in->array->sparse && entry < in->declared)
        find_place(in, entry, index);
    while (in->cursor.at < end) {
        split_line_here(in);
        if (in->word_count == 0)
            continue;
        if (entry++ >= in->declared)
            return LAD_REFUSE(in->source,
                              "there are more entries than the %" PRId64 " that the header promises",
                              in->declared);
        LAD_TRY(check_word_count(in));
        lad_number value;
        if (in->array->sparse)
            LAD_TRY(read_index(in, index));
        LAD_TRY(read_value(in, &value));
        LAD_TRY(store(in, index[0], index[1], value));
        if (in->symmetry != GENERAL)
            LAD_TRY(mirror(in, index[0], index[1], value));
        if (!in->array->sparse && ++index[0] == in->array->tensor.shape[0])
            index[0] = top_row(in, ++index[1]);
    }
    return LAD_OK;
}

/* The entries in one piece of the text. */
typedef struct mtx_part {
    int64_t first, count;
    int64_t stored; /* of a sparse array, with the mirrored ones */
    lad_status status;
    mtx_sides sides;
} mtx_part;

typedef struct mtx_body {
    const mtx_reader *head;
    int64_t count;
    lad_piece pieces[LAD_MAX_PIECES];
    mtx_part parts[LAD_MAX_PIECES];
} mtx_body;

static void count_part(void *context, int64_t index)
{
    mtx_body *body = context;
    const lad_piece *piece = &body->pieces[index];
    int64_t count = piece->is_regular ? piece->lines : 0;
    for (lad_cursor line = piece->start; !piece->is_regular && line.at < piece->end;
         lad_cursor_take_line(&line))
        count += starts_word(*skip_blanks(line.at));
    body->parts[index].count = count;
}

/* The room that a sparse array has for so many of the file's entries. */
static int64_t room_for(const mtx_reader *in, int64_t entries)
{
    return entries * (in->symmetry == GENERAL ? 1 : 2);
}

/* Reads a part as if `before` were all that the earlier ones have shown. */
static void read_part_after(mtx_body *body, int64_t index, mtx_sides before, lad_source *source)
{
    mtx_part *part = &body->parts[index];
    mtx_reader in = *body->head;
    lad_array array = *in.array;
    const int64_t place = array.entries = room_for(&in, part->first);
    in.source = source;
    in.array = &array;
    in.cursor = body->pieces[index].start;
    in.sides = before;
    part->status = read_entries(&in, body->pieces[index].end, part->first);
    part->stored = array.entries - place;
    part->sides = in.sides;
}

static void read_part(void *context, int64_t index)
{
    mtx_body *body = context;
    lad_source silent = *body->head->source;
    silent.err = &(lad_error){0};
    read_part_after(body, index, (mtx_sides){0}, &silent);
}

/* Closes the gap that entries on the diagonal, which have no mirror, have left before a part. */
static void append_part(mtx_reader *in, const mtx_part *part)
{
    lad_array *array = in->array;
    const size_t to = (size_t)array->entries, from = (size_t)room_for(in, part->first),
                 count = (size_t)part->stored;
    array->entries += part->stored;
    if (to == from || count == 0)
        return;
    const size_t width = lad_dtype_bytes(array->tensor.dtype);
    memmove((char *)array->tensor.data + to * width, (char *)array->tensor.data + from * width,
            count * width);
    memmove(array->indices + 2 * to, array->indices + 2 * from, 2 * count * sizeof *array->indices);
}

/* Goes through the parts in the file's order. The first with a fault is read again, for the message. */
static lad_status join_parts(mtx_reader *in, mtx_body *body)
{
    mtx_sides *all = &in->sides;
    for (int64_t i = 0; i < body->count; i++) {
        const mtx_part *part = &body->parts[i];
        const mtx_sides *own = &part->sides;
        if (part->status != LAD_OK || (all->triangles[0] && own->triangles[1]) ||
            (all->triangles[1] && own->triangles[0]))
            read_part_after(body, i, *all, in->source);
        if (own->odd_diagonal && !all->odd_diagonal) {
            all->odd_diagonal = own->odd_diagonal;
            lad_source_note(in->source, all->odd_diagonal,
                            "a %s matrix cannot have this on its diagonal; kept as written",
                            symmetries[in->symmetry]);
        }
        LAD_TRY(part->status);
        for (int side = 0; side < 2; side++)
            all->triangles[side] = own->triangles[side] ? own->triangles[side] : all->triangles[side];
        append_part(in, part);
    }
    return LAD_OK;
}

static lad_status allocate(mtx_reader *in)
{
    lad_array *array = in->array;
    const size_t max_bytes = in->source->options->max_bytes;
    if (array->sparse)
        return lad_array_reserve_entries(array, room_for(in, in->declared), max_bytes, in->source->err);
    array->tensor.layout = array->tensor.rank == 2 ? LAD_COL_MAJOR : LAD_ROW_MAJOR;
    return lad_tensor_allocate(&array->tensor, max_bytes, in->source->err);
}

bool lad_is_mtx(lad_source source, lad_cursor cursor)
{
    source.err = NULL;
    mtx_reader in = {.source = &source, .cursor = cursor};
    return find_banner(&in) == LAD_OK && in.word_count > 1 &&
           lad_keyword_find(in.words[1].text, objects) >= 0;
}

lad_status lad_mtx_read(lad_source *source, lad_cursor cursor, lad_array *array)
{
    mtx_reader in = {.source = source, .cursor = cursor, .array = array};
    LAD_TRY(read_banner(&in));
    LAD_TRY(read_sizes(&in));
    mtx_body body = {.head = &in};
    body.count = lad_pieces_cut(source, in.cursor, body.pieces);
    lad_in_parallel(body.count, count_part, &body);
    int64_t found = 0, last_line = source->line;
    for (int64_t i = 0; i < body.count; i++) {
        body.parts[i].first = found;
        found += body.parts[i].count;
        last_line += body.pieces[i].lines;
    }
    if (found >= in.declared)
        LAD_TRY(allocate(&in));
    lad_in_parallel(body.count, read_part, &body);
    LAD_TRY(join_parts(&in, &body));
    if (found < in.declared)
        return LAD_REFUSE_AT(source, last_line,
                             "the file is truncated: it ends after %" PRId64 " of %" PRId64 " entries", found,
                             in.declared);
    return LAD_OK;
}
