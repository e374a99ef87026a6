/* Parses a small message that has arrived whole, in one pass. That is several times quicker than bounding it
 * first and then handing it to msgpack-c, which remains the way of everything else. */
#ifndef LAD_PROTOCOL_WIRE_WHOLE_MESSAGE_H
#define LAD_PROTOCOL_WIRE_WHOLE_MESSAGE_H

#include <msgpack.h>
#include <stdbool.h>

#define LAD_FRAME_MAX_DEPTH 16
/* A bin or str of this size or more is a payload. */
#define LAD_PAYLOAD_MIN_BYTES 4096

/* Parses the value at the start of `bytes`, copies it to `home`, which has room for `size` bytes, and gives
 * its length. Strings point into `home`, and containers into `zone`.
 *
 * Gives 0, and judges nothing, if the value is cut short or past a limit, or holds a payload, an extension,
 * or a container with a 32-bit count. */
size_t lad_parse_whole(const void *bytes, size_t size, size_t max_elements, char *home, msgpack_zone *zone,
                       msgpack_object *value);

#endif
