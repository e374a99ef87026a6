/* A parsed message, copied into a tree that outlives it. */
#ifndef LAD_CLIENT_LIB_VALUE_H
#define LAD_CLIENT_LIB_VALUE_H

#include <linalgd.h>
#include <msgpack.h>

/* The same as its object, but that each text is aligned and ends in a NUL. */
struct lad_value {
    msgpack_object object;
};

/* Accepts NULL. */
static inline const lad_value *lad_value_of(const msgpack_object *copy)
{
    return (const lad_value *)copy;
}

/* The room that lad_value_copy needs. */
size_t lad_value_room(const msgpack_object *object);
/* Builds the tree in `room`, which is aligned as by malloc. Payloads are referred to, not copied. */
const msgpack_object *lad_value_copy(const msgpack_object *object, void *room);

#endif
