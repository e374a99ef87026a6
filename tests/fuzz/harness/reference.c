#include "tests/fuzz/harness/reference.h"

#include "protocol/tensor.h"

size_t fuzz_child_count(const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_MAP)
        return 2 * (size_t)object->via.map.size;
    return object->type == MSGPACK_OBJECT_ARRAY ? object->via.array.size : 0;
}

msgpack_object *fuzz_child(const msgpack_object *object, size_t index)
{
    if (object->type == MSGPACK_OBJECT_ARRAY)
        return &object->via.array.ptr[index];
    msgpack_object_kv *entry = &object->via.map.ptr[index / 2];
    return index % 2 ? &entry->val : &entry->key;
}

lad_text fuzz_text_of(const msgpack_object *object)
{
    if (!object || (object->type != MSGPACK_OBJECT_STR && object->type != MSGPACK_OBJECT_BIN))
        return (lad_text){NULL, 0};
    return (lad_text){object->via.str.size ? object->via.str.ptr : "", object->via.str.size};
}

msgpack_object *fuzz_entry(const msgpack_object *map, const char *key)
{
    for (size_t i = 0; map && map->type == MSGPACK_OBJECT_MAP && i < fuzz_child_count(map); i += 2)
        if (lad_text_is(fuzz_text_of(fuzz_child(map, i)), key))
            return fuzz_child(map, i + 1);
    return NULL;
}

bool fuzz_bytes_of_tensor(const msgpack_object *map, size_t *bytes)
{
    const msgpack_object *shape = fuzz_entry(map, "shape");
    lad_tensor tensor = {0};
    if (!shape || shape->type != MSGPACK_OBJECT_ARRAY || shape->via.array.size > LAD_MAX_RANK ||
        !lad_dtype_parse(fuzz_text_of(fuzz_entry(map, "dtype")), &tensor.dtype))
        return false;
    for (; (size_t)tensor.rank < fuzz_child_count(shape); tensor.rank++) {
        const msgpack_object *extent = fuzz_child(shape, (size_t)tensor.rank);
        tensor.shape[tensor.rank] = extent->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? extent->via.i64 : -1;
    }
    return lad_tensor_checked_bytes(&tensor, bytes);
}

static void measure(const msgpack_object *object, int depth, fuzz_value *value)
{
    depth += object->type == MSGPACK_OBJECT_ARRAY || object->type == MSGPACK_OBJECT_MAP;
    value->depth = depth > value->depth ? depth : value->depth;
    value->elements += fuzz_child_count(object);
    if (fuzz_text_of(object).size >= FUZZ_PAYLOAD_BYTES) {
        value->payloads++;
        value->payload_bytes += fuzz_text_of(object).size;
    }
    for (size_t i = 0; i < fuzz_child_count(object); i++)
        measure(fuzz_child(object, i), depth, value);
}

bool fuzz_take_value(lad_text *input, msgpack_zone *zone, fuzz_value *value)
{
    *value = (fuzz_value){0};
    if (input->size == 0 || msgpack_unpack(input->data, input->size, &value->bytes, zone, &value->root) <=
                                MSGPACK_UNPACK_CONTINUE)
        return false;
    measure(&value->root, 0, value);
    fuzz_take(input, value->bytes);
    return true;
}

static bool is_count(const msgpack_object *object, uint64_t most)
{
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= most;
}

bool fuzz_is_message(const fuzz_value *value)
{
    if (value->root.type != MSGPACK_OBJECT_ARRAY || value->depth > FUZZ_MOST_DEPTH)
        return false;
    const msgpack_object_array parts = value->root.via.array;
    if (parts.size == 3)
        return is_count(&parts.ptr[0], 2) && parts.ptr[0].via.u64 == 2;
    return parts.size == 4 && is_count(&parts.ptr[0], 1) && is_count(&parts.ptr[1], UINT32_MAX);
}
