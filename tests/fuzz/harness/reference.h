/* What a byte stream means as MessagePack-RPC, by msgpack-c and without the product's reader. */
#ifndef LAD_TESTS_FUZZ_HARNESS_REFERENCE_H
#define LAD_TESTS_FUZZ_HARNESS_REFERENCE_H

#include "tests/fuzz/harness/target.h"

#include <msgpack.h>

/* The limits of docs/protocol.md. */
enum { FUZZ_MOST_DEPTH = 16, FUZZ_PAYLOAD_BYTES = 4096 };

typedef struct fuzz_value {
    msgpack_object root; /* its strings point into the input */
    size_t bytes, elements;
    size_t payloads, payload_bytes; /* strs and bins of FUZZ_PAYLOAD_BYTES or more */
    int depth;
} fuzz_value;

/* Takes one whole value off the input. False, taking nothing, if msgpack-c finds none. */
bool fuzz_take_value(lad_text *input, msgpack_zone *zone, fuzz_value *value);
/* Whether the value is a request, a reply or a notification. */
bool fuzz_is_message(const fuzz_value *value);
/* The bytes of a str or bin; NULL data for anything else. */
lad_text fuzz_text_of(const msgpack_object *object);
/* The first entry with that key. NULL if there is none, or `map` is NULL or no map. */
msgpack_object *fuzz_entry(const msgpack_object *map, const char *key);
/* What the data of a map with a dtype and a shape should take. False for any other value. */
bool fuzz_bytes_of_tensor(const msgpack_object *map, size_t *bytes);

/* An array's elements, or a map's keys and values in turn. */
size_t fuzz_child_count(const msgpack_object *object);
msgpack_object *fuzz_child(const msgpack_object *object, size_t index);

#endif
