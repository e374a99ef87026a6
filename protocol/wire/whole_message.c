#include "protocol/wire/whole_message.h"

#include "protocol/wire/token.h"

/* A map's keys and values are filled in as one run of objects. */
_Static_assert(sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object), "an entry is two objects");

typedef struct cursor {
    const unsigned char *bytes;
    size_t at, size;
    const char *home;
    const lad_frame_store *store;
    size_t payloads_taken;
} cursor;

static inline bool take_body(cursor *in, msgpack_object_type type, uint64_t size, msgpack_object *value)
{
    if (size > in->size - in->at)
        return false;
    value->type = type;
    value->via.bin.size = (uint32_t)size;
    value->via.bin.ptr = in->home + in->at;
    in->at += size;
    return true;
}

static inline bool take_text(cursor *in, msgpack_object_type type, uint64_t size, msgpack_object *value)
{
    if (size < LAD_PAYLOAD_MIN_BYTES)
        return take_body(in, type, size, value);
    if (in->payloads_taken == in->store->payload_count)
        return false;
    const char *data = in->store->payloads[in->payloads_taken++].data;
    *value =
        (msgpack_object){data ? MSGPACK_OBJECT_BIN : MSGPACK_OBJECT_NIL, {.bin = {(uint32_t)size, data}}};
    return true;
}

static inline void set_integer(msgpack_object *value, int64_t number)
{
    value->type = number < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER;
    value->via.i64 = number;
}

static inline void set_float(msgpack_object *value, size_t width, uint64_t bits)
{
    const union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)bits};
    *value = width == sizeof narrow ? (msgpack_object){MSGPACK_OBJECT_FLOAT32, {.f64 = narrow.number}}
                                    : (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.u64 = bits}};
}

/* The objects of one container that are still to be filled in. */
typedef struct run {
    msgpack_object *next, *end;
} run;

typedef struct nesting {
    run outer[LAD_FRAME_MAX_DEPTH];
    int depth;
    size_t elements_left;
    msgpack_zone *zone;
} nesting;

static inline bool open_container(nesting *open, run *items, bool is_map, uint64_t length,
                                  msgpack_object *value)
{
    const uint64_t count = length << is_map;
    if (count > open->elements_left || open->depth == LAD_FRAME_MAX_DEPTH)
        return false;
    open->elements_left -= count;
    value->type = is_map ? MSGPACK_OBJECT_MAP : MSGPACK_OBJECT_ARRAY;
    value->via.array = (msgpack_object_array){(uint32_t)length, NULL};
    if (count == 0)
        return true;
    /* Every size is a multiple of the alignment. */
    msgpack_object *first = msgpack_zone_malloc_no_align(open->zone, count * sizeof *first);
    if (!first)
        return false;
    value->via.array.ptr = first;
    open->outer[open->depth++] = *items;
    *items = (run){first, first + count};
    return true;
}

/* A value whose first byte is 0xc1 or 0xc4 to 0xdf. Nothing reads an extension, so only its kind is
 * meaningful. */
static inline bool take_long_form(cursor *in, nesting *open, run *items, unsigned first,
                                  msgpack_object *value)
{
    const token start = token_of((unsigned char)first);
    if (start.width > in->size - in->at)
        return false;
    const uint64_t number = number_of(start, in->bytes + in->at - 1);
    in->at += start.width;
    if (start.kind == BYTES)
        return take_text(in, first < 0xd9 ? MSGPACK_OBJECT_BIN : MSGPACK_OBJECT_STR, number, value);
    if (start.kind == UNSIGNED)
        *value = (msgpack_object){MSGPACK_OBJECT_POSITIVE_INTEGER, {.u64 = number}};
    else if (start.kind == OTHER_SCALAR)
        set_float(value, start.width, number);
    else if (start.kind == SIGNED)
        set_integer(value, (int64_t)(number << (64 - 8 * start.width)) >> (64 - 8 * start.width));
    else if (start.kind == EXTENSION)
        return take_body(in, MSGPACK_OBJECT_EXT, 1 + number, value);
    else
        return start.kind != INVALID && open_container(open, items, start.kind == MAP, number, value);
    return true;
}

size_t lad_parse_whole(const void *bytes, size_t size, size_t max_elements, lad_frame_store *store,
                       msgpack_object *value)
{
    cursor in = {bytes, 0, size, store->bytes, store, 0};
    nesting open;
    open.depth = 0;
    /* Each element takes a byte, so a declared count cannot ask for more memory than the bytes justify. */
    open.elements_left = max_elements < size ? max_elements : size;
    open.zone = &store->zone;
    run items = {value, value + 1};
    for (;;) {
        while (items.next == items.end) {
            if (open.depth == 0)
                return in.at;
            items = open.outer[--open.depth];
        }
        if (in.at == in.size)
            return 0;
        msgpack_object *next = items.next++;
        const unsigned first = in.bytes[in.at++];
        bool taken = true;
        if (first - 0xa0 < 0x20)
            taken = take_body(&in, MSGPACK_OBJECT_STR, first - 0xa0, next);
        else if (first < 0x80 || first >= 0xe0)
            set_integer(next, first < 0x80 ? (int64_t)first : (int64_t)first - 0x100);
        else if (first < 0xa0)
            taken = open_container(&open, &items, first < 0x90, first & 0x0f, next);
        else if (first < 0xc4 && first != 0xc1)
            *next = (msgpack_object){first == 0xc0 ? MSGPACK_OBJECT_NIL : MSGPACK_OBJECT_BOOLEAN,
                                     {first == 0xc3}};
        else
            taken = take_long_form(&in, &open, &items, first, next);
        if (!taken)
            return 0;
    }
}
