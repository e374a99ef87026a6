#include "client/lib/value.h"

#include "protocol/wire/decode.h"
#include "protocol/wire/whole_message.h"

/* Every piece starts at a multiple of this, so that short tensor data is aligned for any dtype. */
enum { PIECE_ALIGNMENT = 16 };

static size_t padded(size_t size)
{
    return (size + PIECE_ALIGNMENT - 1) & ~(size_t)(PIECE_ALIGNMENT - 1);
}

static bool is_container(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_ARRAY || object->type == MSGPACK_OBJECT_MAP;
}

/* Empty for anything but a str or bin. */
static lad_text text_of(const msgpack_object *object)
{
    return lad_value_is_text(object) ? lad_value_text(object) : (lad_text){"", 0};
}

static inline size_t text_room(const msgpack_object *object)
{
    const size_t size = text_of(object).size;
    return size < LAD_PAYLOAD_MIN_BYTES ? padded(size + 1) : 0;
}

static size_t container_room(const msgpack_object *object);

inline size_t lad_value_room(const msgpack_object *object)
{
    return is_container(object) ? container_room(object) : lad_value_is_text(object) ? text_room(object) : 0;
}

/* The frame reader has bounded the depth of this recursion and of the next. */
static size_t container_room(const msgpack_object *object)
{
    const uint32_t count = object->via.array.size;
    size_t room = padded(count * sizeof(lad_value));
    if (object->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; i < count; i++)
            room += lad_value_room(&object->via.array.ptr[i]);
    } else {
        for (uint32_t i = 0; i < count; i++)
            room += text_room(&object->via.map.ptr[i].key) + lad_value_room(&object->via.map.ptr[i].val);
    }
    return room;
}

/* Each of these takes its pieces from `room`, and gives what is left of it. */

static inline char *copy_text(const msgpack_object *object, const char **copy, char *room)
{
    const lad_text text = text_of(object);
    *copy = text.size >= LAD_PAYLOAD_MIN_BYTES ? text.data : room;
    if (text.size >= LAD_PAYLOAD_MIN_BYTES)
        return room;
    lad_text_copy(room, text);
    room[text.size] = '\0';
    return room + padded(text.size + 1);
}

static lad_value scalar_of(const msgpack_object *object)
{
    switch (object->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return (lad_value){.type = LAD_VALUE_BOOL, .flag = object->via.boolean};
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        if (object->via.u64 > INT64_MAX)
            return (lad_value){.type = LAD_VALUE_REAL, .real = (double)object->via.u64};
        return (lad_value){.type = LAD_VALUE_INT, .integer = (int64_t)object->via.u64};
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return (lad_value){.type = LAD_VALUE_INT, .integer = object->via.i64};
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return (lad_value){.type = LAD_VALUE_REAL, .real = object->via.f64};
    default:
        return (lad_value){.type = LAD_VALUE_NIL};
    }
}

static char *copy_container(const msgpack_object *object, lad_value *copy, char *room);

static LAD_INLINE char *copy_value(const msgpack_object *object, lad_value *copy, char *room)
{
    if (lad_value_is_text(object)) {
        *copy = (lad_value){.type = object->type == MSGPACK_OBJECT_STR ? LAD_VALUE_STRING : LAD_VALUE_BYTES,
                            .count = object->via.str.size};
        return copy_text(object, &copy->text, room);
    }
    if (is_container(object))
        return copy_container(object, copy, room);
    *copy = scalar_of(object);
    return room;
}

static char *copy_container(const msgpack_object *object, lad_value *copy, char *room)
{
    const bool is_map = object->type == MSGPACK_OBJECT_MAP;
    const uint32_t count = object->via.array.size;
    lad_value *entries = (void *)room;
    *copy = (lad_value){.type = is_map ? LAD_VALUE_MAP : LAD_VALUE_ARRAY, .count = count, .entries = entries};
    room += padded(count * sizeof *entries);
    for (uint32_t i = 0; !is_map && i < count; i++)
        room = copy_value(&object->via.array.ptr[i], &entries[i], room);
    for (uint32_t i = 0; is_map && i < count; i++) {
        room = copy_value(&object->via.map.ptr[i].val, &entries[i], room);
        room = copy_text(&object->via.map.ptr[i].key, &entries[i].key, room);
    }
    return room;
}

void lad_value_copy(const msgpack_object *object, lad_value *root, void *room)
{
    copy_value(object, root, room);
}

lad_value_type lad_value_type_of(const lad_value *value)
{
    return value ? value->type : LAD_VALUE_NIL;
}

bool lad_value_bool(const lad_value *value)
{
    return value && value->type == LAD_VALUE_BOOL && value->flag;
}

int64_t lad_value_int(const lad_value *value)
{
    return value && value->type == LAD_VALUE_INT ? value->integer : 0;
}

double lad_value_real(const lad_value *value)
{
    return value && value->type == LAD_VALUE_REAL ? value->real : (double)lad_value_int(value);
}

const char *lad_value_string(const lad_value *value)
{
    return value && (value->type == LAD_VALUE_STRING || value->type == LAD_VALUE_BYTES) ? value->text : NULL;
}

size_t lad_value_count(const lad_value *value)
{
    return value ? value->count : 0;
}

const lad_value *lad_value_at(const lad_value *value, size_t index)
{
    const bool has_entries = value && (value->type == LAD_VALUE_ARRAY || value->type == LAD_VALUE_MAP);
    return has_entries && index < value->count ? &value->entries[index] : NULL;
}

const char *lad_value_key(const lad_value *value, size_t index)
{
    const lad_value *entry = lad_value_at(value, index);
    return entry ? entry->key : NULL;
}

const lad_value *lad_value_find(const lad_value *value, const char *key)
{
    if (!value || value->type != LAD_VALUE_MAP || !key)
        return NULL;
    for (uint32_t i = 0; i < value->count; i++)
        if (strcmp(value->entries[i].key, key) == 0)
            return &value->entries[i];
    return NULL;
}
