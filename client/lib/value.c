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

/* Of a container. A map's keys and values are one run of objects. */
static size_t count_objects(const msgpack_object *object)
{
    return (size_t)object->via.array.size << (object->type == MSGPACK_OBJECT_MAP);
}

static bool is_short_text(const msgpack_object *object)
{
    return lad_value_is_text(object) && object->via.str.size < LAD_PAYLOAD_MIN_BYTES;
}

/* The frame reader has bounded the depth of this recursion and of the next. */
static size_t room_for(const msgpack_object *objects, size_t count)
{
    size_t room = padded(count * sizeof *objects);
    for (const msgpack_object *object = objects; count-- > 0; object++) {
        if (is_short_text(object))
            room += padded(object->via.str.size + 1);
        else if (is_container(object))
            room += room_for(object->via.array.ptr, count_objects(object));
    }
    return room;
}

/* Puts the objects at the start of `room` and their pieces after them, and gives what is left of it. */
static char *copy_objects(const msgpack_object *objects, size_t count, char *room)
{
    msgpack_object *copy = (void *)room;
    room += padded(count * sizeof *copy);
    for (const msgpack_object *object = objects; count-- > 0; object++, copy++) {
        *copy = *object;
        if (is_short_text(object)) {
            const lad_text text = {object->via.str.ptr, object->via.str.size};
            copy->via.str.ptr = room;
            lad_text_copy(room, text);
            room[text.size] = '\0';
            room += padded(text.size + 1);
        } else if (is_container(object)) {
            copy->via.array.ptr = (void *)room;
            room = copy_objects(object->via.array.ptr, count_objects(object), room);
        }
    }
    return room;
}

size_t lad_value_room(const msgpack_object *object)
{
    return room_for(object, 1);
}

const msgpack_object *lad_value_copy(const msgpack_object *object, void *room)
{
    copy_objects(object, 1, room);
    return room;
}

lad_value_type lad_value_type_of(const lad_value *value)
{
    static const lad_value_type types[] = {
        [MSGPACK_OBJECT_NIL] = LAD_VALUE_NIL,
        [MSGPACK_OBJECT_BOOLEAN] = LAD_VALUE_BOOL,
        [MSGPACK_OBJECT_POSITIVE_INTEGER] = LAD_VALUE_INT,
        [MSGPACK_OBJECT_NEGATIVE_INTEGER] = LAD_VALUE_INT,
        [MSGPACK_OBJECT_FLOAT32] = LAD_VALUE_REAL,
        [MSGPACK_OBJECT_FLOAT64] = LAD_VALUE_REAL,
        [MSGPACK_OBJECT_STR] = LAD_VALUE_STRING,
        [MSGPACK_OBJECT_BIN] = LAD_VALUE_BYTES,
        [MSGPACK_OBJECT_ARRAY] = LAD_VALUE_ARRAY,
        [MSGPACK_OBJECT_MAP] = LAD_VALUE_MAP,
        [MSGPACK_OBJECT_EXT] = LAD_VALUE_NIL,
    };
    if (!value)
        return LAD_VALUE_NIL;
    const bool is_huge =
        value->object.type == MSGPACK_OBJECT_POSITIVE_INTEGER && value->object.via.u64 > INT64_MAX;
    return is_huge ? LAD_VALUE_REAL : types[value->object.type];
}

bool lad_value_bool(const lad_value *value)
{
    return lad_value_type_of(value) == LAD_VALUE_BOOL && value->object.via.boolean;
}

int64_t lad_value_int(const lad_value *value)
{
    return lad_value_type_of(value) == LAD_VALUE_INT ? value->object.via.i64 : 0;
}

double lad_value_real(const lad_value *value)
{
    double real;
    return value && lad_decode_real(&value->object, "", &real, NULL) == LAD_OK ? real : 0;
}

const char *lad_value_string(const lad_value *value)
{
    return value && lad_value_is_text(&value->object) ? value->object.via.str.ptr : NULL;
}

/* A text's size lies where a container's does. */
size_t lad_value_count(const lad_value *value)
{
    return lad_value_string(value) || (value && is_container(&value->object)) ? value->object.via.array.size
                                                                              : 0;
}

const lad_value *lad_value_at(const lad_value *value, size_t index)
{
    if (index >= lad_value_count(value) || !is_container(&value->object))
        return NULL;
    const msgpack_object_union *via = &value->object.via;
    return lad_value_of(value->object.type == MSGPACK_OBJECT_MAP ? &via->map.ptr[index].val
                                                                 : &via->array.ptr[index]);
}

static const char *key_of(const msgpack_object_kv *entry)
{
    return lad_value_is_text(&entry->key) ? entry->key.via.str.ptr : "";
}

const char *lad_value_key(const lad_value *value, size_t index)
{
    const bool has_key = index < lad_value_count(value) && value->object.type == MSGPACK_OBJECT_MAP;
    return has_key ? key_of(&value->object.via.map.ptr[index]) : NULL;
}

const lad_value *lad_value_find(const lad_value *value, const char *key)
{
    if (!value || value->object.type != MSGPACK_OBJECT_MAP || !key)
        return NULL;
    const msgpack_object_kv *entry = value->object.via.map.ptr;
    for (uint32_t left = value->object.via.map.size; left > 0; left--, entry++)
        if (strcmp(key_of(entry), key) == 0)
            return lad_value_of(&entry->val);
    return NULL;
}
