/* Tables: rows of numbers that are all as long as the first. */
#include "client/formats/codecs.h"
#include "client/formats/dialect.h"
#include "client/formats/numerals.h"

#define MAX_NOTED_HEADINGS 5

/* Where a table's numbers are: below its titles and its header, and to the right of its labels. */
typedef struct table_layout {
    lad_records rows;      /* stands before the first row of numbers, and skips the labels */
    lad_records first_row; /* has read it */
    lad_records header;    /* has read the line of names above it; blank if there is none */
} table_layout;

typedef struct layout_search {
    lad_source *source;
    lad_records header, row;    /* blank until they are found */
    lad_records possible_title; /* the widest line above the row that has values, and no header below it */
    bool touches_header;        /* no blank line is above the row */
} layout_search;

/* Refuses a row for its first word, or for its second if the first may be a label. */
static lad_status refuse_words(lad_source *source, const lad_records *record)
{
    lad_cells cells = lad_cells_first(record);
    const bool starts_with_value = lad_cell_kind_of(cells.cell.text) == LAD_CELL_VALUE;
    for (lad_cells next = cells;
         !starts_with_value && cells.column == cells.first + 1 && lad_cells_next(&next);)
        if (lad_cell_kind_of(next.cell.text) >= LAD_CELL_VALUE)
            cells = next;
    return LAD_REFUSE_AT(source, record->line,
                         "column %" PRId64 ": \"%.*s\" is not a number; pass --skip-rows %" PRId64
                         " if this line is a heading, and --skip-columns %" PRId64
                         " if the column holds labels",
                         cells.column, LAD_EXCERPT(cells.cell.text), record->line, cells.column);
}

/* Finds the first row of numbers, which starts with a word if `labelled`. */
static bool find_row(layout_search *in, lad_records record, bool labelled)
{
    *in = (layout_search){.source = in->source};
    while (lad_records_next(&record)) {
        const lad_records *header = &in->header;
        lad_records named = record;
        if (header->end == record.end && header->first > record.first)
            named.first = header->first;
        const lad_cell_counts counts = lad_cell_counts_of(&named);
        if (counts.of[LAD_CELL_NUMBER] > 0 && counts.words == (labelled && counts.first != LAD_CELL_NUMBER)) {
            in->row = record;
            return true;
        }
        in->touches_header = counts.of[LAD_CELL_NUMBER] == 0 && counts.of[LAD_CELL_NAME] > 0;
        /* A further line of the header, such as one of units, may leave cells empty. */
        const bool adds_nothing = record.count == header->count && record.end <= header->end &&
                                  (record.end < header->end || record.first > header->first);
        if (in->touches_header && !adds_nothing)
            in->header = record;
        if (in->touches_header ? record.end >= in->possible_title.end : record.end > in->possible_title.end)
            in->possible_title = in->touches_header ? (lad_records){0} : record;
    }
    return false;
}

/* A line with values in it may be a broken row. It passes as a title if it starts with a name and has another
 * width than the table, which has no header above it. */
static lad_status check_title(const layout_search *in)
{
    const lad_records *line = &in->possible_title;
    const lad_cell_counts counts = lad_cell_counts_of(line);
    const bool is_title = in->row.end && line->end != in->row.end && in->header.end != in->row.end &&
                          counts.first == LAD_CELL_NAME && counts.of[LAD_CELL_VALUE] == 0;
    return lad_record_is_blank(line) || is_title ? LAD_OK : refuse_words(in->source, line);
}

/* pandas names columns 0, 1, 2 ..., and R puts names that are numbers in quotes. Such a row is the header if
 * it leaves a column of labels unnamed, and otherwise only the user knows. */
static lad_status find_numeric_header(layout_search *in)
{
    const lad_records *row = &in->row;
    lad_records next = *row;
    if (in->header.end == row->end || in->source->options->no_header || !lad_records_next_filled(&next))
        return LAD_OK;
    const lad_cell_counts counts = lad_cell_counts_of(row);
    const bool quoted =
        counts.quoted == row->end - row->first && lad_cell_counts_of(&next).quoted < next.end - next.first;
    if (counts.words > 0 || (!quoted && !counts.is_range_from_zero))
        return LAD_OK;
    if (next.first < row->first || (quoted && next.end == row->end + 1)) {
        *in = (layout_search){.source = in->source, .header = *row, .row = next, .touches_header = true};
        return LAD_OK;
    }
    if (in->source->options->skip_rows)
        return LAD_OK;
    return LAD_REFUSE_AT(in->source, row->line,
                         "\"%.*s\" may be a header, as %s writes it, or a row; pass --skip-rows %" PRId64
                         " to leave it out, or --no-header to keep it",
                         LAD_EXCERPT(row->text), quoted ? "R" : "pandas", row->line);
}

/* Whether each row starts with digits, which are all that it has in quotes if `quoted`. */
static bool rows_may_be_numbered(lad_records row, bool quoted)
{
    do {
        const lad_cells cells = lad_cells_first(&row);
        if (strspn(cells.cell.text.data, "0123456789") < cells.cell.text.size || row.end - row.first < 2 ||
            (quoted && !(cells.cell.quoted && lad_cell_counts_of(&row).quoted == 1)))
            return false;
    } while (lad_records_next_filled(&row));
    return true;
}

/* Sets *labels to the number of columns before the first one of data, if there are labels among them. */
static lad_status find_labels(const layout_search *in, int64_t *labels)
{
    const lad_records *header = &in->header, *row = &in->row;
    const bool is_short = header->end > 0 && header->count == row->end - 1 && header->end == header->count;
    const bool is_quoted = lad_cell_counts_of(header).quoted > 0;
    const lad_cells cells = lad_cells_first(row);

    lad_cells names = lad_cells_of(header);
    /* pandas gives this name to a column of labels that it has read as data. */
    const bool is_unnamed =
        header->end == row->end && lad_cells_next(&names) && lad_text_is(names.cell.text, "Unnamed: 0");

    if (header->end == row->end && header->first + is_unnamed > row->first) {
        *labels = header->first + is_unnamed;
    } else if (is_short && (row->skip_columns || (is_quoted && cells.cell.quoted))) {
        *labels = row->skip_columns ? row->skip_columns : 1;
    } else if (lad_cell_kind_of(cells.cell.text) != LAD_CELL_NUMBER) {
        *labels = row->first + 1;
        lad_records other = *row;
        do {
            if (header->end != row->end || other.first != row->first ||
                lad_cell_counts_of(&other).first != LAD_CELL_NAME)
                return refuse_words(in->source, row);
        } while (lad_records_next_filled(&other));
    } else if (!in->source->options->no_header && !row->skip_columns && header->end != row->end &&
               rows_may_be_numbered(*row, !is_short || !strchr(" \t", row->separator))) {
        return LAD_REFUSE_AT(in->source, row->line,
                             "column 1 has no name, and may only number the rows; pass --skip-columns 1 to "
                             "leave it out, or --no-header to keep it");
    } else if (in->touches_header && header->end > 1 && (row->separator != ' ' || is_quoted)) {
        /* Any other line may be a title, with spaces between its words. */
        if (header->first < row->first || (header->end > row->end && header->end <= row->count))
            return LAD_REFUSE_EMPTY(in->source, row->line,
                                    (header->first < row->first ? header->first : row->end) + 1);
        if (header->end > row->end || header->count < row->end)
            return LAD_REFUSE_AT(in->source, row->line,
                                 "this row has %" PRId64 " columns, but line %" PRId64 " names %" PRId64
                                 "; pass --skip-rows %" PRId64 " if that line is a title%s",
                                 row->end, header->line, header->end, row->line - 1,
                                 is_short ? ", or --skip-columns 1 if the rows start with labels" : "");
    }
    return LAD_OK;
}

static bool names_a_summary(lad_text label)
{
    static const char *const words[] = {"total", "totals",  "subtotal", "sum", "all",
                                        "mean",  "average", "avg",      NULL};
    const char *space = memrchr(label.data, ' ', label.size), *last = space ? space + 1 : label.data;
    size_t size = (size_t)(label.data + label.size - last);
    size -= size > 0 && last[size - 1] == ':';
    return lad_keyword_find((lad_text){last, size}, words) >= 0;
}

/* Without its label, a spreadsheet's row of sums would pass for data. */
static lad_status check_last_label(lad_source *source, lad_records row, int64_t labels)
{
    for (lad_records next = row; lad_records_next_filled(&next);)
        row = next;
    const lad_text label = lad_cells_first(&row).cell.text;
    if (!names_a_summary(label))
        return LAD_OK;
    return LAD_REFUSE_AT(source, row.line,
                         "the row \"%.*s\" may sum up the others; delete it, or pass --skip-columns %" PRId64
                         " to keep it",
                         LAD_EXCERPT(label), labels);
}

/* `top` stands at the start of the table. Refuses one whose header or labels may be data. */
static lad_status find_layout(lad_source *source, lad_records top, table_layout *layout)
{
    layout_search in = {.source = source};
    const bool found = find_row(&in, top, false) || find_row(&in, top, true);
    LAD_TRY(check_title(&in));
    if (!found)
        return LAD_REFUSE(source, "the file has no row of numbers");
    LAD_TRY(find_numeric_header(&in));
    *layout = (table_layout){.rows = top, .header = in.header};
    LAD_TRY(find_labels(&in, &layout->rows.skip_columns));
    if (layout->rows.skip_columns > top.skip_columns)
        LAD_TRY(check_last_label(source, in.row, layout->rows.skip_columns));
    layout->rows.cursor = in.row.start;
    layout->first_row = layout->rows;
    lad_records_next(&layout->first_row);
    return LAD_OK;
}

typedef struct table_reader {
    lad_source *source;
    table_layout layout;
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
        in->source->line = row.line;
        for (lad_cells cells = lad_cells_of(&row); lad_cells_next(&cells);) {
            lad_number number;
            LAD_TRY(parse_cell(in, &row, &cells, &number));
            track_needs(in, number);
            if (dtype != LAD_C128)
                number.im = 0; /* The table is then read again. */
            LAD_TRY(lad_bytes_reserve(values, width, err));
            LAD_TRY(lad_number_store(number, dtype, values->data + values->size, err));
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

lad_status lad_table_read(lad_source *source, lad_cursor cursor, lad_array *array)
{
    while (cursor.line <= source->options->skip_rows && *cursor.at)
        lad_cursor_take_line(&cursor);
    lad_records top = {.cursor = cursor, .skip_columns = source->options->skip_columns};
    top.separator = lad_dialect_separator(source, top);
    table_reader in = {.source = source};
    LAD_TRY(find_layout(source, top, &in.layout));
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
