/* Printing into memory. glibc's open_memstream drops what it has no room for, and reports nothing. */
#ifndef LAD_PROTOCOL_TEXT_STREAM_H
#define LAD_PROTOCOL_TEXT_STREAM_H

#include <stdbool.h>
#include <stdio.h>

/* It does not move while it is open. */
typedef struct lad_text_stream {
    FILE *file;
    char *text;
    size_t size;
    bool failed;
} lad_text_stream;

/* NULL if memory is short. */
FILE *lad_text_stream_open(lad_text_stream *stream);
/* Gives all that was printed, for the caller to free. NULL if memory was ever short, also in opening, or if
 * the text is not `wanted`. */
char *lad_text_stream_close(lad_text_stream *stream, bool wanted);

#endif
