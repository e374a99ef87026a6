/* NumPy's .npy: a magic string, a version, a Python dict that describes the array, and its bytes. */
#include "client/formats/codecs.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6

/* NumPy's letter for each dtype; its size in bytes follows in a `descr`. It has none for bf16. */
static const char kinds[LAD_DTYPE_COUNT] = {
    [LAD_F16] = 'f', [LAD_F32] = 'f', [LAD_F64] = 'f', [LAD_C64] = 'c', [LAD_C128] = 'c',
    [LAD_I8] = 'i',  [LAD_I16] = 'i', [LAD_I32] = 'i', [LAD_I64] = 'i', [LAD_U8] = 'u',
    [LAD_U16] = 'u', [LAD_U32] = 'u', [LAD_U64] = 'u', [LAD_BOOL] = 'b'};

typedef struct npy_header {
    const lad_source *source;
    const char *at; /* in a NUL-terminated copy of the dict */
    lad_tensor *tensor;
    bool big_endian, fortran_order;
} npy_header;

static bool skip(npy_header *head, const char *word)
{
    head->at += strspn(head->at, " \t\r\n");
    if (strncmp(head->at, word, strlen(word)) != 0)
        return false;
    head->at += strlen(word);
    return true;
}

static bool take_string(npy_header *head, lad_text *string)
{
    const char *end = skip(head, "'") || skip(head, "\"") ? strchr(head->at, head->at[-1]) : NULL;
    if (!end)
        return false;
    *string = (lad_text){head->at, (size_t)(end - head->at)};
    head->at = end + 1;
    return true;
}

static lad_status malformed(const npy_header *head)
{
    return LAD_REFUSE(head->source, "the .npy header is malformed at \"%.30s\"", head->at);
}

static lad_status take_descr(npy_header *head)
{
    lad_text descr;
    if (skip(head, "["))
        return LAD_REFUSE(head->source, "the array has named fields; save a plain array of numbers");
    if (!take_string(head, &descr))
        return malformed(head);
    const size_t marked = descr.size > 0 && strchr("<>|=", descr.data[0]);
    const lad_text type = {descr.data + marked, descr.size - marked};
    head->big_endian = descr.data[0] == '>';
    for (int dtype = 0; dtype < LAD_DTYPE_COUNT; dtype++) {
        char code[8];
        snprintf(code, sizeof code, "%c%d", kinds[dtype], (int)lad_dtype_bytes((lad_dtype)dtype));
        if (kinds[dtype] && lad_text_is(type, code)) {
            head->tensor->dtype = (lad_dtype)dtype;
            return LAD_OK;
        }
    }
    if (type.data[0] == 'O')
        return LAD_REFUSE(head->source, "the array holds pickled Python objects, which are never loaded");
    return LAD_REFUSE(head->source, "NumPy's dtype '%.*s' is not supported", LAD_EXCERPT(descr));
}

static lad_status take_order(npy_header *head)
{
    head->fortran_order = skip(head, "True");
    return head->fortran_order || skip(head, "False") ? LAD_OK : malformed(head);
}

static lad_status take_shape(npy_header *head)
{
    if (!skip(head, "("))
        return malformed(head);
    for (bool more = true; !skip(head, ")"); more = skip(head, ",")) {
        if (!more || *head->at < '0' || *head->at > '9')
            return malformed(head);
        if (head->tensor->rank == LAD_MAX_RANK)
            return LAD_REFUSE_RANK(head->source);
        char *end;
        errno = 0;
        head->tensor->shape[head->tensor->rank++] = strtoll(head->at, &end, 10);
        if (errno)
            return malformed(head);
        head->at = end + (*end == 'L'); /* Python 2 marks a long integer. */
    }
    return LAD_OK;
}

static lad_status take_dict(npy_header *head)
{
    static const struct {
        const char *name;
        lad_status (*take)(npy_header *head);
    } keys[] = {{"descr", take_descr}, {"fortran_order", take_order}, {"shape", take_shape}};
    bool seen[LAD_COUNT_OF(keys)] = {false};
    if (!skip(head, "{"))
        return malformed(head);
    for (bool more = true; !skip(head, "}"); more = skip(head, ",")) {
        lad_text name;
        if (!more || !take_string(head, &name) || !skip(head, ":"))
            return malformed(head);
        size_t key = 0;
        while (key < LAD_COUNT_OF(keys) && !lad_text_is(name, keys[key].name))
            key++;
        if (key == LAD_COUNT_OF(keys) || seen[key])
            return LAD_REFUSE(head->source, "the .npy header has the unknown or repeated key '%.*s'",
                              LAD_EXCERPT(name));
        seen[key] = true;
        LAD_TRY(keys[key].take(head));
    }
    for (size_t key = 0; key < LAD_COUNT_OF(keys); key++)
        if (!seen[key])
            return LAD_REFUSE(head->source, "the .npy header lacks '%s'", keys[key].name);
    return LAD_OK;
}

static lad_status read_header(npy_header *head, const lad_bytes *bytes, size_t *data_offset)
{
    const lad_source *source = head->source;
    const unsigned char *start = (const unsigned char *)bytes->data;
    if (memcmp(start, MAGIC, bytes->size < MAGIC_BYTES ? bytes->size : MAGIC_BYTES) != 0)
        return LAD_REFUSE(source, "not a .npy file: it does not start with \\x93NUMPY%s",
                          start[0] == 'P' ? " (a .npz archive needs that ending)" : "");
    if (bytes->size < MAGIC_BYTES + 2 + sizeof(uint32_t))
        return LAD_REFUSE(source, "the file is truncated inside its header");
    const int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return LAD_REFUSE(source, ".npy version %d.%d is not supported", major, minor);

    uint32_t length = 0;
    const size_t length_bytes = major == 1 ? 2 : 4, dict_offset = MAGIC_BYTES + 2 + length_bytes;
    memcpy(&length, start + MAGIC_BYTES + 2, length_bytes);
    if (length > bytes->size - dict_offset)
        return LAD_REFUSE(source, "the file is truncated inside its header");
    char *dict = strndup(bytes->data + dict_offset, length);
    if (!dict)
        return LAD_REFUSE(source, "the header does not fit in memory");
    head->at = dict;
    const lad_status status = take_dict(head);
    free(dict);
    *data_offset = dict_offset + length;
    return status;
}

static LAD_INLINE void swap_words(char *data, size_t size, size_t width)
{
    for (char *at = data; at < data + size; at += width) {
        uint64_t word = 0;
        memcpy(&word, at, width);
        word = __builtin_bswap64(word) >> (64 - 8 * width);
        memcpy(at, &word, width);
    }
}

static void swap_bytes(char *data, size_t size, size_t width)
{
    if (width == 8)
        swap_words(data, size, 8);
    else if (width == 4)
        swap_words(data, size, 4);
    else if (width == 2)
        swap_words(data, size, 2);
}

lad_status lad_npy_read(const lad_source *source, lad_bytes *bytes, lad_array *array)
{
    lad_tensor *tensor = &array->tensor;
    npy_header head = {.source = source, .tensor = tensor};
    size_t offset, size;
    LAD_TRY(read_header(&head, bytes, &offset));
    const size_t present = bytes->size - offset;
    if (!lad_tensor_checked_bytes(tensor, &size))
        return LAD_REFUSE(source, "the shape %s is too large", LAD_SHAPE_TEXT(tensor));
    if (size > present)
        return LAD_REFUSE(source, "the file is truncated: %s %s takes %zu bytes, and %zu are there",
                          lad_dtype_label(tensor->dtype), LAD_SHAPE_TEXT(tensor), size, present);
    if (size < present)
        lad_source_note(source, 0, "skipped %zu bytes after the array", present - size);

    char *data = bytes->data + offset;
    if (head.big_endian)
        swap_bytes(data, size, lad_dtype_bytes(lad_dtype_real(tensor->dtype)));
    for (size_t i = 0, bools = tensor->dtype == LAD_BOOL ? size : 0; i < bools; i++)
        data[i] = (char)(data[i] != 0);
    /* NumPy pads the header so that the elements are aligned where they lie. */
    array->header_bytes = offset % alignof(max_align_t) ? 0 : offset;
    tensor->data = array->header_bytes ? data : memmove(bytes->data, data, size);
    *bytes = (lad_bytes){0};
    if (!head.fortran_order)
        return LAD_OK;
    return lad_array_from_fortran_order(array, source->err);
}

/* NumPy has no order for a batch of matrices that each lie by columns. */
static int write_by_rows(const lad_tensor *tensor, FILE *stream)
{
    const size_t width = lad_dtype_bytes(tensor->dtype);
    const int64_t count = lad_tensor_elements(tensor);
    int failure = 0;
    for (int64_t i = 0; i < count && !failure; i++)
        failure = lad_stream_write(
            stream, (const char *)tensor->data + (size_t)lad_element_offset(tensor, i) * width, width);
    return failure;
}

int lad_npy_write(const lad_tensor *tensor, FILE *stream)
{
    const size_t width = lad_dtype_bytes(tensor->dtype);
    const bool by_columns = tensor->layout == LAD_COL_MAJOR && !lad_tensor_layouts_agree(tensor);
    const lad_shape_text shape = lad_shape_format(tensor->rank, tensor->shape);
    char dict[sizeof shape.text + 64];
    const int length =
        snprintf(dict, sizeof dict, "{'descr': '%c%c%zu', 'fortran_order': %s, 'shape': (%.*s%s), }",
                 width == 1 ? '|' : '<', kinds[tensor->dtype], width,
                 by_columns && tensor->rank == 2 ? "True" : "False", (int)strlen(shape.text) - 2,
                 shape.text + 1, tensor->rank == 1 ? "," : "");
    /* Spaces and a newline bring the data to a multiple of 64 bytes. */
    const int before = MAGIC_BYTES + 4, padded = (before + length + 64) / 64 * 64 - before;
    fprintf(stream, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded & 0xff, padded >> 8, padded - 1, dict);

    return by_columns && tensor->rank > 2 ? write_by_rows(tensor, stream)
                                          : lad_stream_write(stream, tensor->data, lad_tensor_size(tensor));
}
