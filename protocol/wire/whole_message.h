/* Parses a message whose bytes are all there, in one pass. That is several times quicker than msgpack-c's
 * parser, which also allocates whatever a container declares. */
#ifndef LAD_PROTOCOL_WIRE_WHOLE_MESSAGE_H
#define LAD_PROTOCOL_WIRE_WHOLE_MESSAGE_H

#include "protocol/wire/frame.h"

#define LAD_FRAME_MAX_DEPTH 16
/* A bin or str of this size or more is a payload. */
#define LAD_PAYLOAD_MIN_BYTES 4096

/* Parses the value at the start of `bytes`, and gives its length. Strings point to their places in the
 * store's bytes, and containers into its zone. Of a payload `bytes` has only the header, and the store the
 * rest.
 *
 * Gives 0, and judges nothing, if the value is cut short or past a limit, or lacks a payload or memory. */
size_t lad_parse_whole(const void *bytes, size_t size, size_t max_elements, lad_frame_store *store,
                       msgpack_object *value);

#endif
