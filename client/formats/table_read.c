/* Tables: titles and headers, then rows of numbers that are all as long as the first. */
#include "client/formats/codecs.h"
#include "client/formats/dialect.h"
#include "client/formats/numerals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_NOTED_HEADINGS 5

typedef struct table {
    const lad_source *source;
    lad_records top;       /* stands at the start of the text */
    lad_records rows;      /* stands before the first row of numbers */
    lad_records first_row; /* has read it */
    lad_records header;    /* has read the line just above it; blank if there is none */
    bool has_row_numbers;  /* its first column is the index that pandas and R write */
    char decimal_mark;
    int64_t row_count;

    /* What the numbers need. */
    bool any_complex, any_fraction, any_negative, any_huge, any_rounded;
} table;

static bool is_blank(const lad_records *record)
{
    return record->first == record->end;
}

static lad_status refuse_empty(const table *in, int64_t line, int64_t column)
{
    return LAD_REFUSE_AT(in->source, line, "column %" PRId64 " is empty; write 0 or nan there", column);
}

/* In a single column, a pair of quotes is how CSV tells an empty cell from an empty row. */
static lad_status check_blank(const table *in, const lad_records *record)
{
    return in->first_row.count == 1 && lad_text_is(record->text, "\"\"") ? refuse_empty(in, record->line, 1)
                                                                         : LAD_OK;
}

static lad_status parse_cell(const table *in, const lad_records *record, const lad_cells *cells,
                             char decimal_mark, lad_number *number)
{
    const lad_text text = cells->cell.text;
    const lad_numeral result = lad_numeral_parse(text, decimal_mark, number);
    if (result == LAD_NUMERAL_OK)
        return LAD_OK;
    if (text.size == 0)
        return refuse_empty(in, record->line, cells->column);
    if (record->unclosed_quote)
        return LAD_REFUSE_AT(in->source, record->line, "a quote is never closed");
    const char *hint = "";
    if (lad_numeral_parse(text, decimal_mark == '.' ? ',' : '.', number) == LAD_NUMERAL_OK)
        hint = decimal_mark == '.' ? " in a table with decimal points" : " in a table with decimal commas";
    else if (in->row_count == 0)
        hint = "; --skip-rows or --skip-columns leaves out headings and labels";
    return LAD_REFUSE_AT(in->source, record->line, "column %" PRId64 ": \"%.*s\" %s%s", cells->column,
                         LAD_EXCERPT(text), lad_numeral_complaint(result), hint);
}

/* Refuses a record that is neither a heading nor a row of numbers, for its first word. */
static lad_status refuse_mixed(const table *in, const lad_records *record)
{
    lad_number number;
    for (lad_cells cells = lad_cells_of(record); lad_cells_next(&cells);)
        if (lad_numeral_parse(cells.cell.text, ',', &number) != LAD_NUMERAL_OK)
            LAD_TRY(parse_cell(in, record, &cells, '.', &number));
    return LAD_REFUSE_AT(in->source, record->line, "this is neither a heading nor a row of numbers");
}

/* Finds the first row of numbers. A line above it that holds values may be a broken row, so it passes as a
 * heading only if a line of names follows, or if it starts with a word and has another width. */
static lad_status find_rows(table *in)
{
    lad_records record = in->top, suspect = {0};
    lad_census suspect_census = {0};
    int64_t names_width = 0;
    for (in->rows = record; lad_records_next(&record); in->rows = record) {
        const lad_census census = lad_census_of(&record);
        const bool numbered_header = census.counts_from_zero && record.first == 1 && !record.skip_columns;
        if (census.numbers > 0 && census.words == 0 && !numbered_header) {
            in->first_row = record;
            break;
        }
        if (numbered_header || (census.numbers == 0 && census.lookalikes < census.words)) {
            names_width = record.end;
            if (record.end >= suspect.end)
                suspect = (lad_records){0};
        } else if (!is_blank(&record) && (is_blank(&suspect) || record.end > suspect.end)) {
            suspect = record;
            suspect_census = census;
        }
        in->header = record;
    }
    const int64_t width = in->first_row.end;
    const bool is_title = width > 0 && suspect.end != width && names_width != width &&
                          suspect_census.leads_with_word && suspect_census.lookalikes == 0;
    if (!is_blank(&suspect) && !is_title)
        return refuse_mixed(in, &suspect);
    return width > 0 ? LAD_OK : LAD_REFUSE_AT(in->source, 0, "the file has no row of numbers");
}

static bool first_column_has_name(const table *in)
{
    for (lad_records record = in->top; lad_records_next(&record) && record.line < in->first_row.line;)
        if (record.first == 0 && record.end == in->first_row.end)
            return true;
    return false;
}

/* Holds the first row against the names just above it. */
static lad_status check_header(table *in)
{
    const lad_records *header = &in->header, *row = &in->first_row;
    LAD_TRY(check_blank(in, header));
    if (header->end < 2 || (header->separator == ' ' && !lad_census_of(header).has_quotes))
        return LAD_OK; /* A title: spaces also stand between its words. */
    if (header->first < row->first)
        return refuse_empty(in, row->line, header->first + 1);
    if (header->end > row->end && header->end <= row->count)
        return refuse_empty(in, row->line, row->end + 1);
    if (header->end > row->end || header->count < row->end)
        return LAD_REFUSE_AT(in->source, row->line,
                             "this row has %" PRId64 " columns, but line %" PRId64 " names %" PRId64
                             "; if that line is a title, pass --skip-rows %" PRId64,
                             row->end, header->line, header->end, row->line - 1);
    in->has_row_numbers =
        row->first == 0 && header->first == 1 && header->end == row->end && !first_column_has_name(in);
    return LAD_OK;
}

static lad_status check_width(const table *in, const lad_records *row)
{
    const lad_records *first = &in->first_row;
    if (row->first != first->first)
        return row->first > first->first ? refuse_empty(in, row->line, first->first + 1)
                                         : refuse_empty(in, first->line, row->first + 1);
    if (row->end == first->end)
        return LAD_OK;
    const lad_records *shorter = row->end < first->end ? row : first, *longer = shorter == row ? first : row;
    if (shorter->count >= longer->end)
        return refuse_empty(in, shorter->line, shorter->end + 1);
    return LAD_REFUSE_AT(in->source, row->line,
                         "this row has %" PRId64 " column%s, but line %" PRId64 " has %" PRId64, row->end,
                         row->end == 1 ? "" : "s", first->line, first->end);
}

static void observe(table *in, lad_number number)
{
    const bool negative = number.re < 0;
    in->any_complex |= number.is_complex;
    in->any_fraction |= !number.is_integer;
    in->any_negative |= negative;
    if (number.is_integer) {
        const uint64_t magnitude = negative ? -number.integer : number.integer;
        in->any_huge |= !negative && magnitude > INT64_MAX;
        in->any_rounded |= magnitude && (magnitude >> __builtin_ctzll(magnitude)) >> 53;
    }
}

/* f64, unless that would lose something. */
static lad_dtype fitting_dtype(const table *in)
{
    if (in->any_complex)
        return LAD_C128;
    if (!in->any_rounded || in->any_fraction || (in->any_huge && in->any_negative))
        return LAD_F64;
    return in->any_huge ? LAD_U64 : LAD_I64;
}

static lad_status check_row_number(const table *in, const lad_records *row, lad_number number, double *origin)
{
    if (in->row_count == 0)
        *origin = number.re == 1;
    if (number.re == *origin + (double)in->row_count)
        return LAD_OK;
    return LAD_REFUSE_AT(
        in->source, row->line,
        "column 1 has no name, but does not number the rows; pass --skip-columns 1 to leave it "
        "out, or --skip-rows %" PRId64 " to keep it",
        in->first_row.line - 1);
}

/* Appends each number to *values as one element of `dtype`. */
static lad_status read_rows(table *in, lad_dtype dtype, lad_bytes *values)
{
    const size_t width = lad_dtype_bytes(dtype);
    double origin = 0;
    values->size = 0;
    in->row_count = 0;
    for (lad_records row = in->rows; lad_records_next(&row); in->row_count += !is_blank(&row)) {
        for (lad_cells cells = lad_cells_of(&row); lad_cells_next(&cells);) {
            lad_number number;
            LAD_TRY(parse_cell(in, &row, &cells, in->decimal_mark, &number));
            if (in->has_row_numbers && cells.column == 1) {
                LAD_TRY(check_row_number(in, &row, number, &origin));
                continue;
            }
            observe(in, number);
            if (dtype != LAD_C128)
                number.im = 0; /* The table is then read again. */
            if (lad_bytes_reserve(values, width, in->source->err) != LAD_OK ||
                lad_number_store(number, dtype, values->data + values->size, in->source->err) != LAD_OK)
                return lad_source_locate(in->source, row.line);
            values->size += width;
        }
        if (!is_blank(&row))
            LAD_TRY(check_width(in, &row));
        else
            LAD_TRY(check_blank(in, &row));
    }
    return LAD_OK;
}

typedef struct tally {
    int64_t count, first_line;
} tally;

static void count_line(tally *lines, int64_t line)
{
    if (lines->count++ == 0)
        lines->first_line = line;
}

static void note_tally(const table *in, tally lines, const char *one, const char *many)
{
    if (lines.count == 1)
        lad_source_note(in->source, lines.first_line, "skipped %s", one);
    else if (lines.count > 1)
        lad_source_note(in->source, lines.first_line, "skipped %" PRId64 " %s, the first here", lines.count,
                        many);
}

static void note_skipped_lines(const table *in)
{
    tally comments = {0}, blanks = {0}, inner_blanks = {0}, more_headings = {0};
    int64_t headings = 0;
    for (lad_records record = in->top; lad_records_next(&record);) {
        const bool above = record.line < in->first_row.line;
        if (record.has_comment)
            count_line(&comments, record.line);
        if (!is_blank(&record) && !above)
            inner_blanks = blanks;
        else if (!is_blank(&record) && ++headings <= MAX_NOTED_HEADINGS)
            lad_source_note(in->source, record.line, "skipped the heading \"%.*s\"",
                            LAD_EXCERPT(record.text));
        else if (!is_blank(&record))
            count_line(&more_headings, record.line);
        else if (!above && !record.has_comment)
            count_line(&blanks, record.line);
    }
    note_tally(in, more_headings, "another heading", "more headings");
    note_tally(in, comments, "a comment", "comments");
    note_tally(in, inner_blanks, "an empty row", "empty rows");
}

static void note_assumptions(const table *in)
{
    const lad_records *first = &in->first_row;
    if (in->has_row_numbers)
        lad_source_note(in->source, first->line, "skipped column 1, which has no name and numbers the rows");
    if (first->first > first->skip_columns || first->count > first->end)
        lad_source_note(in->source, first->line, "skipped the empty columns beside the table");
    if (in->decimal_mark == ',' && !in->source->options->decimal_mark)
        lad_source_note(in->source, 0, "read commas as decimal marks");
    if (is_blank(&in->header) && in->any_fraction && lad_census_of(first).counts_from_zero)
        lad_source_note(in->source, first->line,
                        "read \"%.*s\" as numbers; if they name the columns, pass --skip-rows %" PRId64,
                        LAD_EXCERPT(first->text), first->line);
}

static void note_padded_cell(const table *in)
{
    if (in->rows.separator != ',' || in->source->options->decimal_mark || in->header.end == in->first_row.end)
        return;
    for (lad_records row = in->rows; lad_records_next(&row);) {
        if (lad_dialect_has_padded_cell(row.text) && !memchr(row.text.data, '"', row.text.size)) {
            lad_source_note(in->source, row.line,
                            "split \"%.*s\" at every comma; a number that has one inside needs quotes",
                            LAD_EXCERPT(row.text));
            return;
        }
    }
}

/* Between spaces, names that leave out the index of pandas or R cannot be told from a title. */
static void note_row_numbers(const table *in, const lad_tensor *tensor)
{
    const int64_t columns = tensor->shape[1];
    const double origin = lad_element_get(tensor, 0).re == 1;
    if (in->rows.separator != ' ' || in->rows.skip_columns || in->row_count < 2 || columns < 2 ||
        in->header.end != columns - 1)
        return;
    for (int64_t row = 0; row < in->row_count; row++)
        if (lad_element_get(tensor, row * columns).re != origin + (double)row)
            return;
    lad_source_note(in->source, in->first_row.line,
                    "kept column 1, which has no name; if it only numbers the rows, pass --skip-columns 1");
}

lad_status lad_table_read(const lad_source *source, lad_cursor cursor, lad_array *array)
{
    while (cursor.line <= source->options->skip_rows && *cursor.at)
        lad_cursor_take_line(&cursor);
    if (!strncasecmp(cursor.at, "%%MatrixMarket", strlen("%%MatrixMarket")))
        return LAD_REFUSE_AT(source, cursor.line, "this is a Matrix Market file; give it the ending .mtx");
    table in = {.source = source, .top = {.cursor = cursor, .skip_columns = source->options->skip_columns}};
    in.top.separator = lad_dialect_separator(source, in.top);
    LAD_TRY(find_rows(&in));
    LAD_TRY(lad_dialect_decimal_mark(source, in.rows, in.header.end == 1 && in.header.count == 1,
                                     &in.decimal_mark));
    LAD_TRY(check_header(&in));

    lad_bytes values = {0};
    lad_status status = read_rows(&in, LAD_F64, &values);
    const lad_dtype dtype = fitting_dtype(&in);
    if (status == LAD_OK && dtype != LAD_F64)
        status = read_rows(&in, dtype, &values);
    const int64_t columns = in.first_row.end - in.first_row.first - in.has_row_numbers;
    array->tensor =
        (lad_tensor){.dtype = dtype, .rank = 2, .shape = {in.row_count, columns}, .data = values.data};
    if (status == LAD_OK) {
        note_skipped_lines(&in);
        note_assumptions(&in);
        note_padded_cell(&in);
        note_row_numbers(&in, &array->tensor);
    }
    return status;
}
