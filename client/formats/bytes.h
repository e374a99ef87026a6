/* A file's bytes in memory, and the two wrappings that they may come in: gzip and UTF-16. */
#ifndef LAD_FORMATS_BYTES_H
#define LAD_FORMATS_BYTES_H

#include "protocol/status.h"
#include "protocol/text.h"

/* Starts zeroed. `data` comes from malloc. */
typedef struct lad_bytes {
    char *data;
    size_t size, capacity;
} lad_bytes;

/* Asks for large pages under a large block from malloc, which makes its first use several times quicker. */
void lad_prefer_large_pages(void *block, size_t size);

/* Makes room for `extra` more bytes. */
lad_status lad_bytes_reserve(lad_bytes *bytes, size_t extra, lad_error *err);
void lad_bytes_free(lad_bytes *bytes);

/* Appends what gzip or zlib data unpacks to. The caller frees *plain, after a failure too. */
lad_status lad_bytes_inflate(lad_text packed, size_t max_bytes, lad_bytes *plain, lad_error *err);
/* Unpacks bytes that start as gzip does, and leaves others alone. */
lad_status lad_bytes_gunzip(lad_bytes *bytes, size_t max_bytes, lad_error *err);
/* Converts what a byte-order mark declares to be UTF-16, and puts a NUL after the end. */
lad_status lad_bytes_to_text(lad_bytes *bytes, lad_error *err);

#endif
