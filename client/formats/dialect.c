#include "client/formats/dialect.h"

#include "client/formats/numerals.h"

#include <ctype.h>
#include <strings.h>

/* How much text the choice of a separator looks at, once it has seen numbers. */
#define SAMPLE_BYTES 65536
#define CHOOSE_A_MARK "; choose with --decimal point or --decimal comma"

static bool reads_with(lad_text text, char decimal_mark)
{
    lad_number number;
    return lad_numeral_parse(text, decimal_mark, &number) != LAD_NUMERAL_INVALID;
}

/* Full-width digits too, which East Asian keyboards give. */
static bool starts_digit(const unsigned char *at)
{
    return (at[0] >= '0' && at[0] <= '9') ||
           (at[0] == 0xef && at[1] == 0xbc && at[2] >= 0x90 && at[2] <= 0x99);
}

/* In UTF-8, signs and currencies start with 0xc2 or 0xe2, and the world's scripts with the bytes around. */
static bool starts_letter(unsigned char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte > 0xc2 && byte < 0xee && byte != 0xe2);
}

static bool looks_like_value(lad_text word)
{
    static const char *const missing[] = {"na", "n/a", "null", "none", "missing", ".",
                                          "-",  "--",  "?",    "true", "false"};
    for (size_t i = 0; i < LAD_COUNT_OF(missing); i++)
        if (word.size == strlen(missing[i]) && !strncasecmp(word.data, missing[i], word.size))
            return true;
    /* A name has a letter before its first digit. */
    for (size_t i = 0; i < word.size; i++) {
        if (starts_digit((const unsigned char *)word.data + i))
            return true;
        if (starts_letter((unsigned char)word.data[i]))
            break;
    }
    return lad_is_spreadsheet_error(word.data);
}

lad_census lad_census_of(const lad_records *records)
{
    lad_census census = {.counts_from_zero = records->end - records->first >= 2};
    for (lad_cells cells = lad_cells_of(records); lad_cells_next(&cells);) {
        const lad_text text = cells.cell.text;
        census.has_quotes |= cells.cell.quoted;
        census.counts_from_zero =
            census.counts_from_zero &&
            lad_text_is(
                text,
                lad_numeral_format((lad_number){.re = (double)(cells.column - 1 - cells.first)}, 17).text);
        if (reads_with(text, '.') || reads_with(text, ',')) {
            census.numbers++;
        } else if (text.size > 0) {
            census.leads_with_word |= census.numbers == 0;
            census.words++;
            census.lookalikes += looks_like_value(text);
        }
    }
    return census;
}

/* Clean rows decide. Rows with only some numbers break ties, so that a broken table gets a fitting message.
 */
static int64_t score(const lad_source *source, lad_records records)
{
    int64_t total = 0;
    const char *first_numbers = NULL;
    while ((!first_numbers || records.cursor.at - first_numbers < SAMPLE_BYTES) &&
           lad_records_next(&records)) {
        const lad_census census = lad_census_of(&records);
        if (census.numbers > 0 && !first_numbers)
            first_numbers = records.start.at;
        const bool commas_are_decimal =
            records.separator == ',' && source->options->decimal_mark == ',' && !census.has_quotes;
        if (records.count >= 2 && census.numbers > 0 && !commas_are_decimal)
            total += census.words == 0 ? SAMPLE_BYTES : 1;
    }
    return total;
}

char lad_dialect_separator(const lad_source *source, lad_records records)
{
    char best = '\t';
    int64_t best_score = 0;
    for (const char *candidate = "\t;, "; *candidate; candidate++) {
        records.separator = *candidate;
        const int64_t candidate_score = strchr(records.cursor.at, *candidate) ? score(source, records) : 0;
        if (candidate_score > best_score) {
            best = *candidate;
            best_score = candidate_score;
        }
    }
    return best;
}

bool lad_dialect_has_padded_cell(lad_text row)
{
    for (size_t i = 1; i + 2 < row.size; i++)
        if (row.data[i] == ',' && row.data[i + 1] == '0' && isdigit((unsigned char)row.data[i - 1]) &&
            isdigit((unsigned char)row.data[i + 2]))
            return true;
    return false;
}

/* How many numbers a row has if only a comma with a space after it separates. 0 if it cannot be read so. */
static int64_t count_numbers_around_commas(lad_text row, char decimal_mark)
{
    for (int64_t count = 1;; count++) {
        const char *gap = memmem(row.data, row.size, ", ", 2);
        const size_t size = gap ? (size_t)(gap - row.data) : row.size;
        if (!reads_with((lad_text){row.data, size}, decimal_mark))
            return 0;
        if (!gap)
            return count;
        row = (lad_text){gap + 2, row.size - size - 2};
    }
}

/* Commas that seem to separate may be inside numbers: "1,5" or "1,234.5" on every line, or "1,5, 2,5". In a
 * .csv file they do separate, unless something else in it speaks against that. */
static lad_status check_inner_commas(const lad_source *source, lad_records rows, bool under_one_name,
                                     char decimal_mark)
{
    bool doubtful = under_one_name || source->format != LAD_FORMAT_CSV;
    lad_records example = {0};
    int64_t width = 0;
    while (lad_records_next(&rows)) {
        if (rows.first == rows.end)
            continue;
        const int64_t count = count_numbers_around_commas(rows.text, decimal_mark);
        if (count == 0 || (width && count != width))
            return LAD_OK;
        width = count;
        doubtful |= count > 1 || count == rows.count || lad_dialect_has_padded_cell(rows.text);
        if (count < rows.count && !example.line)
            example = rows;
    }
    if (!doubtful || !example.line)
        return LAD_OK;
    if (width == 1 && decimal_mark == ',')
        return LAD_REFUSE_AT(source, example.line,
                             "\"%.*s\" may be two numbers, or one with a decimal comma" CHOOSE_A_MARK,
                             LAD_EXCERPT(example.text));
    return LAD_REFUSE_AT(
        source, example.line,
        "\"%.*s\" may have commas inside its numbers; put those in quotes, or pass --decimal "
        "point to split at every comma",
        LAD_EXCERPT(example.text));
}

/* Whether the space at `gap` stands where a thousands mark could: after the one to three digits that start a
 * number, and before exactly three. No digit follows the row. */
static bool may_group_digits(lad_text row, const char *gap)
{
    const char *start = gap;
    while (start > row.data && isdigit((unsigned char)start[-1]))
        start--;
    return gap - start >= 1 && gap - start <= 3 && (start == row.data || !strchr(".,", start[-1])) &&
           strspn(gap + 1, "0123456789") == 3;
}

/* Spaces that seem to separate may all be inside numbers, as in "1 234,5". Alone that is how any table of
 * integers may look, so it takes another sign too: a tab, a decimal comma, or a group like "050". */
static lad_status check_inner_spaces(const lad_source *source, lad_records rows)
{
    lad_records example = {0};
    bool doubtful = false;
    while (lad_records_next(&rows)) {
        const lad_text row = rows.text;
        for (const char *at = row.data; at < row.data + row.size; at++) {
            if (*at == ' ' && !may_group_digits(row, at))
                return LAD_OK;
            if (*at == ' ' && !example.line)
                example = rows;
            doubtful |= *at == '\t' || *at == ',' || (*at == ' ' && at[1] == '0');
        }
    }
    if (!doubtful || !example.line)
        return LAD_OK;
    return LAD_REFUSE_AT(
        source, example.line,
        "\"%.*s\" may have spaces inside its numbers; take those out, or pass --decimal point "
        "or --decimal comma to split at every space",
        LAD_EXCERPT(example.text));
}

lad_status lad_dialect_decimal_mark(const lad_source *source, lad_records rows, bool under_one_name,
                                    char *mark)
{
    *mark = source->options->decimal_mark;
    if (*mark)
        return LAD_OK;
    if (rows.separator == ',') {
        LAD_TRY(check_inner_commas(source, rows, under_one_name, ','));
        LAD_TRY(check_inner_commas(source, rows, under_one_name, '.'));
    } else if (rows.separator == ' ') {
        LAD_TRY(check_inner_spaces(source, rows));
    }

    /* The first number that reads in only one way decides. "1.234" raises a doubt only between
     * semicolons, which are the sign of a country that writes decimal commas. */
    lad_text doubtful = {0};
    int64_t doubtful_line = 0;
    while (lad_records_next(&rows)) {
        for (lad_cells cells = lad_cells_of(&rows); lad_cells_next(&cells);) {
            const lad_text text = cells.cell.text;
            const bool has_comma = memchr(text.data, ',', text.size);
            if (!has_comma && !memchr(text.data, '.', text.size))
                continue;
            const bool with_point = reads_with(text, '.');
            if (with_point != reads_with(text, ',')) {
                *mark = with_point ? '.' : ',';
                return LAD_OK;
            }
            if (with_point && !doubtful_line && (has_comma || rows.separator == ';')) {
                doubtful = text;
                doubtful_line = rows.line;
            }
        }
    }
    *mark = '.';
    if (doubtful_line)
        return LAD_REFUSE_AT(source, doubtful_line,
                             "\"%.*s\" may have a decimal mark or a thousands mark" CHOOSE_A_MARK,
                             LAD_EXCERPT(doubtful));
    return LAD_OK;
}
