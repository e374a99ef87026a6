/* Tables: rows of numbers that are all as long as the first. */
#include "client/formats/codecs.h"
#include "client/formats/dialect.h"
#include "client/formats/numerals.h"
#include "client/formats/table_layout.h"

#define MAX_NOTED_HEADINGS 5

typedef struct table_reader {
    const lad_source *source;
    lad_table_layout layout;
    char decimal_mark;
    int64_t row_count;

    /* What the numbers need. */
    bool any_complex, any_fraction, any_negative, any_huge, any_rounded;
} table_reader;

static lad_status parse_cell(const table_reader *in, const lad_records *record, const lad_cells *cells,
                             lad_number *number)
{
    const char decimal_mark = in->decimal_mark;
    const lad_text text = cells->cell.text;
    const lad_numeral result = lad_numeral_parse(text, decimal_mark, number);
    if (result == LAD_NUMERAL_OK)
        return LAD_OK;
    if (text.size == 0)
        return LAD_REFUSE_EMPTY(in->source, record->line, cells->column);
    if (record->unclosed_quote)
        return LAD_REFUSE_AT(in->source, record->line, "a quote is never closed");
    const char *hint = "";
    if (lad_numeral_parse(text, decimal_mark == '.' ? ',' : '.', number) == LAD_NUMERAL_OK)
        hint = decimal_mark == '.' ? " in a table with decimal points" : " in a table with decimal commas";
    return LAD_REFUSE_AT(in->source, record->line, "column %" PRId64 ": \"%.*s\" %s%s", cells->column,
                         LAD_EXCERPT(text), lad_numeral_complaint(result), hint);
}

static lad_status check_width(const table_reader *in, const lad_records *row)
{
    const lad_records *first = &in->layout.first_row;
    if (row->first > first->first)
        return LAD_REFUSE_EMPTY(in->source, row->line, first->first + 1);
    if (row->first < first->first && in->layout.header.end == row->end)
        return LAD_REFUSE_EMPTY(in->source, first->line, row->first + 1);
    if (row->first < first->first)
        return LAD_REFUSE_AT(in->source, first->line,
                             "column %" PRId64 " is empty; write 0 or nan there, or pass --skip-rows %" PRId64
                             " --skip-columns %" PRId64 " if this line is a header above labelled rows",
                             row->first + 1, first->line, first->first);
    if (row->end == first->end)
        return LAD_OK;
    const lad_records *shorter = row->end < first->end ? row : first, *longer = shorter == row ? first : row;
    if (shorter->count >= longer->end)
        return LAD_REFUSE_EMPTY(in->source, shorter->line, shorter->end + 1);
    return LAD_REFUSE_AT(in->source, row->line,
                         "this row has %" PRId64 " column%s, but line %" PRId64 " has %" PRId64, row->end,
                         row->end == 1 ? "" : "s", first->line, first->end);
}

static void track_needs(table_reader *in, lad_number number)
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
static lad_dtype fitting_dtype(const table_reader *in)
{
    if (in->any_complex)
        return LAD_C128;
    if (!in->any_rounded || in->any_fraction || (in->any_huge && in->any_negative))
        return LAD_F64;
    return in->any_huge ? LAD_U64 : LAD_I64;
}

/* Appends each number to *values as one element of `dtype`. */
static lad_status read_rows(table_reader *in, lad_dtype dtype, lad_bytes *values)
{
    const size_t width = lad_dtype_bytes(dtype);
    lad_error *err = in->source->err;
    values->size = 0;
    in->row_count = 0;
    for (lad_records row = in->layout.rows; lad_records_next(&row);
         in->row_count += !lad_record_is_blank(&row)) {
        for (lad_cells cells = lad_cells_of(&row); lad_cells_next(&cells);) {
            lad_number number;
            LAD_TRY(parse_cell(in, &row, &cells, &number));
            track_needs(in, number);
            if (dtype != LAD_C128)
                number.im = 0; /* The table is then read again. */
            LAD_TRY(lad_source_locate(in->source, row.line, lad_bytes_reserve(values, width, err)));
            LAD_TRY(lad_source_locate(in->source, row.line,
                                      lad_number_store(number, dtype, values->data + values->size, err)));
            values->size += width;
        }
        if (!lad_record_is_blank(&row))
            LAD_TRY(check_width(in, &row));
        else if (row.has_label)
            return LAD_REFUSE_EMPTY(in->source, row.line, row.skip_columns + 1);
    }
    return LAD_OK;
}

static void note_skipped(const table_reader *in, lad_records record)
{
    const lad_records *first = &in->layout.first_row;
    int64_t headings = 0, others = 0, first_other = 0, blanks = 0;
    const bool has_labels = first->skip_columns > record.skip_columns;
    while (lad_records_next(&record)) {
        const bool above = record.line < first->line, blank = lad_record_is_blank(&record);
        if (!blank && above && ++headings <= MAX_NOTED_HEADINGS)
            lad_source_note(in->source, record.line, "skipped the heading \"%.*s\"",
                            LAD_EXCERPT(record.text));
        const bool other = record.has_comment || (above ? !blank && headings > MAX_NOTED_HEADINGS : blank);
        first_other = !first_other && other ? record.line : first_other;
        blanks += other;
        others = !blank || record.has_comment ? blanks : others; /* Empty rows at the end get no note. */
    }
    if (others > 0)
        lad_source_note(in->source, first_other,
                        "skipped comments, empty rows or further headings: %" PRId64 ", the first here",
                        others);
    if (has_labels)
        lad_source_note(in->source, first->line, "skipped the labels before column %" PRId64,
                        first->skip_columns + 1);
    if (first->first > first->skip_columns || first->count > first->end)
        lad_source_note(in->source, first->line, "skipped the empty columns beside the table");
    if (in->decimal_mark == ',' && !in->source->options->decimal_mark)
        lad_source_note(in->source, 0, "read commas as decimal marks");
}

lad_status lad_table_read(const lad_source *source, lad_cursor cursor, lad_array *array)
{
    while (cursor.line <= source->options->skip_rows && *cursor.at)
        lad_cursor_take_line(&cursor);
    lad_records top = {.cursor = cursor, .skip_columns = source->options->skip_columns};
    top.separator = lad_dialect_separator(source, top);
    table_reader in = {.source = source};
    LAD_TRY(lad_table_layout_find(source, top, &in.layout));
    LAD_TRY(lad_dialect_decimal_mark(source, in.layout.rows, in.layout.header.end, &in.decimal_mark));
    /* In a single column, a pair of quotes is how CSV tells an empty cell from an empty row. */
    for (lad_records row = in.layout.header.end ? in.layout.header : top;
         in.layout.first_row.count == 1 && lad_records_next(&row);)
        if (lad_text_is(row.text, "\"\""))
            return LAD_REFUSE_EMPTY(source, row.line, 1);

    lad_bytes values = {0};
    lad_status status = read_rows(&in, LAD_F64, &values);
    const lad_dtype dtype = fitting_dtype(&in);
    if (status == LAD_OK && dtype != LAD_F64)
        status = read_rows(&in, dtype, &values);
    const int64_t columns = in.layout.first_row.end - in.layout.first_row.first;
    array->tensor =
        (lad_tensor){.dtype = dtype, .rank = 2, .shape = {in.row_count, columns}, .data = values.data};
    if (status == LAD_OK)
        note_skipped(&in, top);
    return status;
}
