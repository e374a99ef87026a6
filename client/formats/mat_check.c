/* Before version 7.3 a MAT-file is a header and a row of elements, each with a tag of its type and size. */
#include "client/formats/mat_check.h"

#include <matio.h>

enum { HEADER_BYTES = 128, VERSION_AT = 124, ENDIANNESS_AT = 126, TAG_BYTES = 8, MAX_DEPTH = 64 };

typedef struct element {
    uint32_t type;
    lad_text data;
    bool swapped;
} element;

bool lad_is_mat(const lad_bytes *bytes)
{
    const char *marks[] = {"\0\1IM", "\1\0MI", "\0\2IM", "\2\0MI"};
    for (size_t i = 0; bytes->size >= HEADER_BYTES && i < LAD_COUNT_OF(marks); i++)
        if (memcmp(bytes->data + VERSION_AT, marks[i], 4) == 0)
            return true;
    return false;
}

static uint32_t word_at(const element *in, size_t index)
{
    uint32_t word;
    memcpy(&word, in->data.data + 4 * index, sizeof word);
    return in->swapped ? __builtin_bswap32(word) : word;
}

/* Takes the first element out of another's data. A small one shares eight bytes with its tag. */
static bool take_element(element *from, element *taken)
{
    if (from->data.size < TAG_BYTES)
        return false;
    const uint32_t first = word_at(from, 0), small_size = first >> 16;
    const size_t start = small_size ? 4 : TAG_BYTES, size = small_size ? small_size : word_at(from, 1);
    if (size > from->data.size - start)
        return false;
    *taken = (element){first & 0xffff, {from->data.data + start, size}, from->swapped};
    size_t step = taken->type == MAT_T_COMPRESSED ? start + size : (start + size + 7) / 8 * 8;
    step = step < from->data.size ? step : from->data.size;
    from->data = (lad_text){from->data.data + step, from->data.size - step};
    return true;
}

/* A dense array has flags, sizes, a name, and as many numbers as the sizes say, twice if it is complex. */
static bool is_consistent(element matrix, int depth)
{
    static const unsigned char widths[] = {
        [MAT_T_INT8] = 1,   [MAT_T_UINT8] = 1,  [MAT_T_INT16] = 2,  [MAT_T_UINT16] = 2, [MAT_T_INT32] = 4,
        [MAT_T_UINT32] = 4, [MAT_T_SINGLE] = 4, [MAT_T_DOUBLE] = 8, [MAT_T_INT64] = 8,  [MAT_T_UINT64] = 8};
    element flags, sizes, part;
    if (matrix.data.size == 0)
        return true;
    if (depth > MAX_DEPTH || !take_element(&matrix, &flags) || flags.data.size < 4 ||
        !take_element(&matrix, &sizes) || !take_element(&matrix, &part))
        return false;
    const uint32_t class = word_at(&flags, 0) & 0xff;
    if (class < MAT_C_DOUBLE || class > MAT_C_UINT64) {
        while (class == MAT_C_STRUCT && take_element(&matrix, &part))
            if (part.type == MAT_T_MATRIX && !is_consistent(part, depth + 1))
                return false;
        return true;
    }
    double count = 1;
    for (size_t axis = 0; axis < sizes.data.size / 4; axis++)
        count *= word_at(&sizes, axis);
    for (int parts = word_at(&flags, 0) & MAT_F_COMPLEX ? 2 : 1; parts > 0; parts--)
        if (!take_element(&matrix, &part) || part.type >= sizeof widths ||
            (double)part.data.size != count * widths[part.type] || !widths[part.type])
            return false;
    return matrix.data.size == 0;
}

static lad_status check_variable(element variable, size_t max_bytes, lad_error *err)
{
    lad_bytes plain = {0};
    lad_status status = LAD_OK;
    bool whole = true;
    if (variable.type == MAT_T_COMPRESSED) {
        status = lad_bytes_inflate(variable.data, max_bytes, &plain, err);
        whole = take_element(&(element){0, {plain.data, plain.size}, variable.swapped}, &variable);
    }
    if (status == LAD_OK && !(whole && is_consistent(variable, 0)))
        status =
            LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                     "the variable's data does not match its sizes: the file is damaged, or this is a sparse "
                     "logical matrix, which Octave saves rightly only as text");
    lad_bytes_free(&plain);
    return status;
}

lad_status lad_mat_check(const lad_source *source, const lad_bytes *bytes, int64_t variable)
{
    element file = {
        0, {bytes->data + HEADER_BYTES, bytes->size - HEADER_BYTES}, bytes->data[ENDIANNESS_AT] == 'M'};
    if (bytes->data[VERSION_AT + !file.swapped] == MAT_FT_MAT73 >> 8)
        return LAD_OK;
    for (int64_t i = 0; file.data.size > 0; i++) {
        element next;
        if (!take_element(&file, &next))
            return LAD_REFUSE_AT(source, 0, "the MAT-file is truncated");
        if (i == variable)
            LAD_TRY(
                lad_source_locate(source, 0, check_variable(next, source->options->max_bytes, source->err)));
    }
    return LAD_OK;
}
