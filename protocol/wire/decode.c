#include "protocol/wire/decode.h"

#include "protocol/tensor.h"

#include <inttypes.h>
#include <stdio.h>

const char *lad_value_kind(const msgpack_object *value)
{
    static const char *const kinds[] = {
        [MSGPACK_OBJECT_NIL] = "nil",
        [MSGPACK_OBJECT_BOOLEAN] = "a bool",
        [MSGPACK_OBJECT_POSITIVE_INTEGER] = "an integer",
        [MSGPACK_OBJECT_NEGATIVE_INTEGER] = "an integer",
        [MSGPACK_OBJECT_FLOAT32] = "a float",
        [MSGPACK_OBJECT_FLOAT64] = "a float",
        [MSGPACK_OBJECT_STR] = "a string",
        [MSGPACK_OBJECT_BIN] = "a string",
        [MSGPACK_OBJECT_ARRAY] = "a list",
        [MSGPACK_OBJECT_MAP] = "a map",
        [MSGPACK_OBJECT_EXT] = "an extension value",
    };
    return kinds[value->type];
}

static void describe_mismatch(const msgpack_object *value, const char *what, const char *wanted,
                              lad_error *err)
{
    if (value)
        lad_error_format(err, LAD_INVALID_ARGUMENT, "%s must be %s, not %s", what, wanted,
                         lad_value_kind(value));
    else
        lad_error_format(err, LAD_INVALID_ARGUMENT, "%s is missing", what);
}
#define MISMATCH(value, what, wanted, err) (describe_mismatch(value, what, wanted, err), LAD_INVALID_ARGUMENT)

static bool has_type(const msgpack_object *value, msgpack_object_type type)
{
    return value && value->type == type;
}

static int position(lad_text text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (text.size > 0 && words[i][0] == text.data[0] && lad_text_is(text, words[i]))
            return i;
    return -1;
}

typedef struct word_list {
    char text[256];
} word_list;

static word_list list_words(const char *const *words)
{
    word_list list = {"none"};
    for (size_t i = 0, at = 0; words[i] && at < sizeof list.text; i++)
        at += (size_t)snprintf(list.text + at, sizeof list.text - at, "%s%s", i ? ", " : "", words[i]);
    return list;
}

lad_status lad_decode_map(const msgpack_object *map, const char *what, const char *const *keys,
                          const msgpack_object **values, lad_error *err)
{
    for (size_t i = 0; keys[i]; i++)
        values[i] = NULL;
    if (!map)
        return LAD_OK;
    if (map->type != MSGPACK_OBJECT_MAP)
        return MISMATCH(map, what, "a map", err);
    uint64_t seen = 0;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        if (!lad_value_is_text(&entry->key))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a key of %s is %s, not a string", what,
                            lad_value_kind(&entry->key));
        const lad_text key = lad_value_text(&entry->key);
        const int at = position(key, keys);
        if (at < 0)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "unknown key '%.*s' in %s, which takes: %s",
                            LAD_TEXT_ARGS(key), what, list_words(keys).text);
        if (seen >> at & 1)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "key '%s' comes twice in %s", keys[at], what);
        seen |= UINT64_C(1) << at;
        values[at] = entry->val.type == MSGPACK_OBJECT_NIL ? NULL : &entry->val;
    }
    return LAD_OK;
}

lad_status lad_decode_text(const msgpack_object *value, const char *what, lad_text *out, lad_error *err)
{
    if (!lad_value_is_text(value))
        return MISMATCH(value, what, "a string", err);
    *out = lad_value_text(value);
    return LAD_OK;
}

lad_status lad_decode_bool(const msgpack_object *value, const char *what, bool *out, lad_error *err)
{
    if (!has_type(value, MSGPACK_OBJECT_BOOLEAN))
        return MISMATCH(value, what, "true or false", err);
    *out = value->via.boolean;
    return LAD_OK;
}

static bool is_integer(const msgpack_object *value)
{
    return has_type(value, MSGPACK_OBJECT_POSITIVE_INTEGER) ||
           has_type(value, MSGPACK_OBJECT_NEGATIVE_INTEGER);
}

lad_status lad_decode_int(const msgpack_object *value, const char *what, int64_t least, int64_t most,
                          int64_t *out, lad_error *err)
{
    if (!is_integer(value))
        return MISMATCH(value, what, "an integer", err);
    if (value->type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->via.u64 > INT64_MAX)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s must be at most %" PRId64 ", not %" PRIu64, what, most,
                        value->via.u64);
    const int64_t number = value->via.i64;
    if (number < least || number > most)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s must be at %s %" PRId64 ", not %" PRId64, what,
                        number < least ? "least" : "most", number < least ? least : most, number);
    *out = number;
    return LAD_OK;
}

lad_status lad_decode_real(const msgpack_object *value, const char *what, double *out, lad_error *err)
{
    if (is_integer(value))
        *out =
            value->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? (double)value->via.u64 : (double)value->via.i64;
    else if (has_type(value, MSGPACK_OBJECT_FLOAT32) || has_type(value, MSGPACK_OBJECT_FLOAT64))
        *out = value->via.f64;
    else
        return MISMATCH(value, what, "a number", err);
    return LAD_OK;
}

lad_status lad_decode_number(const msgpack_object *value, const char *what, lad_number *out, lad_error *err)
{
    *out = (lad_number){0};
    if (has_type(value, MSGPACK_OBJECT_BOOLEAN)) {
        *out = (lad_number){.re = value->via.boolean, .is_integer = true, .integer = value->via.boolean};
        return LAD_OK;
    }
    if (has_type(value, MSGPACK_OBJECT_ARRAY) && value->via.array.size == 2) {
        out->is_complex = true;
        LAD_TRY(lad_decode_real(&value->via.array.ptr[0], what, &out->re, err));
        return lad_decode_real(&value->via.array.ptr[1], what, &out->im, err);
    }
    if (is_integer(value)) {
        out->is_integer = true;
        out->integer = value->via.u64;
    }
    return lad_decode_real(value, what, &out->re, NULL) == LAD_OK
               ? LAD_OK
               : MISMATCH(value, what, "a number or [re, im]", err);
}

lad_status lad_decode_array(const msgpack_object *value, const char *what, msgpack_object_array *out,
                            lad_error *err)
{
    if (!has_type(value, MSGPACK_OBJECT_ARRAY))
        return MISMATCH(value, what, "a list", err);
    *out = value->via.array;
    return LAD_OK;
}

lad_status lad_decode_choice(const msgpack_object *value, const char *what, const char *const *choices,
                             int *out, lad_error *err)
{
    lad_text text;
    LAD_TRY(lad_decode_text(value, what, &text, err));
    const int at = position(text, choices);
    if (at < 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s is '%.*s', and must be one of: %s", what,
                        LAD_TEXT_ARGS(text), list_words(choices).text);
    *out = at;
    return LAD_OK;
}

lad_status lad_decode_dtype(const msgpack_object *value, const char *what, lad_dtype *out, lad_error *err)
{
#define LABEL(constant, name, bytes) name,
    static const char *const labels[] = {LAD_DTYPE_LIST(LABEL) NULL};
    int at;
    LAD_TRY(lad_decode_choice(value, what, labels, &at, err));
    *out = (lad_dtype)at;
    return LAD_OK;
}

lad_status lad_decode_layout(const msgpack_object *value, const char *what, lad_layout *out, lad_error *err)
{
    static const char *const labels[] = {[LAD_ROW_MAJOR] = "row", [LAD_COL_MAJOR] = "col", NULL};
    int at;
    LAD_TRY(lad_decode_choice(value, what, labels, &at, err));
    *out = (lad_layout)at;
    return LAD_OK;
}

lad_status lad_decode_shape(const msgpack_object *value, const char *what, int *rank, int64_t *shape,
                            lad_error *err)
{
    msgpack_object_array extents;
    LAD_TRY(lad_decode_array(value, what, &extents, err));
    if (extents.size > LAD_MAX_RANK)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "%s has %u dimensions, and may have %d", what,
                        extents.size, LAD_MAX_RANK);
    *rank = (int)extents.size;
    for (uint32_t i = 0; i < extents.size; i++)
        if (lad_decode_int(&extents.ptr[i], "an extent", 0, INT64_MAX, &shape[i], err) != LAD_OK)
            return err ? lad_error_prefix(err, "%s[%u]", what, i) : LAD_INVALID_ARGUMENT;
    return LAD_OK;
}

static lad_status decode_header(const msgpack_object *dtype, const msgpack_object *shape,
                                const msgpack_object *layout, lad_tensor *out, lad_error *err)
{
    *out = (lad_tensor){0};
    LAD_TRY(lad_decode_dtype(dtype, "dtype", &out->dtype, err));
    LAD_TRY(lad_decode_shape(shape, "shape", &out->rank, out->shape, err));
    if (layout)
        LAD_TRY(lad_decode_layout(layout, "layout", &out->layout, err));
    size_t bytes;
    if (!lad_tensor_checked_bytes(out, &bytes))
        return LAD_FAIL(err, LAD_TOO_LARGE, "shape %s is beyond any memory", LAD_SHAPE_TEXT(out));
    return LAD_OK;
}

lad_status lad_decode_tensor_header(const msgpack_object *value, lad_tensor *out, lad_error *err)
{
    if (!has_type(value, MSGPACK_OBJECT_MAP))
        return MISMATCH(value, "a tensor", "a map", err);
    return decode_header(lad_map_find(value, "dtype"), lad_map_find(value, "shape"),
                         lad_map_find(value, "layout"), out, err);
}

lad_status lad_decode_tensor(const msgpack_object *value, lad_tensor *out, lad_error *err)
{
    enum { DTYPE, SHAPE, LAYOUT, DATA, KEY_COUNT };
    static const char *const keys[] = {"dtype", "shape", "layout", "data", NULL};
    const msgpack_object *values[KEY_COUNT];
    if (!value)
        return MISMATCH(value, "tensor", "a map", err);
    LAD_TRY(lad_decode_map(value, "a tensor", keys, values, err));
    LAD_TRY(decode_header(values[DTYPE], values[SHAPE], values[LAYOUT], out, err));
    if (!values[DATA])
        return LAD_OK;
    if (!lad_value_is_text(values[DATA]))
        return MISMATCH(values[DATA], "data", "bytes", err);
    const lad_text data = lad_value_text(values[DATA]);
    if (data.size != lad_tensor_size(out))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "data has %zu bytes, but %s of shape %s takes %zu",
                        data.size, lad_dtype_label(out->dtype), LAD_SHAPE_TEXT(out), lad_tensor_size(out));
    out->data = (void *)data.data;
    return LAD_OK;
}
