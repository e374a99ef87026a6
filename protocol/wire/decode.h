/* Typed reading of parsed values. `what` names the value in the message of a LAD_INVALID_ARGUMENT.
 * A str passes for a bin and a bin for a str, and an integer for a float. */
#ifndef LAD_PROTOCOL_WIRE_DECODE_H
#define LAD_PROTOCOL_WIRE_DECODE_H

#include "protocol/number.h"
#include "protocol/text.h"

#include <msgpack.h>

/* "a string", "an integer" and so on, for messages. */
const char *lad_value_kind(const msgpack_object *value);

static inline bool lad_value_is_text(const msgpack_object *value)
{
    return value && (value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_BIN);
}

/* Of a str or a bin, which lie alike. */
static inline lad_text lad_value_text(const msgpack_object *value)
{
    return value->via.str.size ? (lad_text){value->via.str.ptr, value->via.str.size} : (lad_text){"", 0};
}

/* The value for `key`; NULL if there is none, or it is nil, or `map` is NULL or no map. */
static LAD_INLINE const msgpack_object *lad_map_find(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    const size_t size = strlen(key);
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        if (lad_value_is_text(&entry->key) && entry->key.via.str.size == size &&
            (size == 0 || memcmp(entry->key.via.str.ptr, key, size) == 0))
            return entry->val.type == MSGPACK_OBJECT_NIL ? NULL : &entry->val;
    }
    return NULL;
}

/* Sorts a map's values by the NULL-terminated `keys`: values[i] is NULL where keys[i] is absent or nil.
 * A key that is unknown or repeated is an error. A NULL `map` is an empty one. */
lad_status lad_decode_map(const msgpack_object *map, const char *what, const char *const *keys,
                          const msgpack_object **values, lad_error *err);

/* Each of these calls a NULL `value` missing. */
lad_status lad_decode_text(const msgpack_object *value, const char *what, lad_text *out, lad_error *err);
lad_status lad_decode_bool(const msgpack_object *value, const char *what, bool *out, lad_error *err);
lad_status lad_decode_int(const msgpack_object *value, const char *what, int64_t least, int64_t most,
                          int64_t *out, lad_error *err);
lad_status lad_decode_real(const msgpack_object *value, const char *what, double *out, lad_error *err);
/* An integer, a float, a bool or [re, im]. */
lad_status lad_decode_number(const msgpack_object *value, const char *what, lad_number *out, lad_error *err);
lad_status lad_decode_array(const msgpack_object *value, const char *what, msgpack_object_array *out,
                            lad_error *err);
/* The position of a string among the NULL-terminated `choices`. */
lad_status lad_decode_choice(const msgpack_object *value, const char *what, const char *const *choices,
                             int *out, lad_error *err);
lad_status lad_decode_dtype(const msgpack_object *value, const char *what, lad_dtype *out, lad_error *err);
lad_status lad_decode_layout(const msgpack_object *value, const char *what, lad_layout *out, lad_error *err);
lad_status lad_decode_shape(const msgpack_object *value, const char *what, int *rank, int64_t *shape,
                            lad_error *err);

/* A tensor's dtype, shape and layout, with its size checked and out->data NULL. Other keys pass. */
lad_status lad_decode_tensor_header(const msgpack_object *value, lad_tensor *out, lad_error *err);
/* A tensor with no unknown key. out->data borrows from the message and may be unaligned; it is NULL
 * only if the map has no `data`. */
lad_status lad_decode_tensor(const msgpack_object *value, lad_tensor *out, lad_error *err);

#endif
