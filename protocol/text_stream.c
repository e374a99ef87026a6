#include "protocol/text_stream.h"

#include <stdlib.h>
#include <string.h>

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    lad_text_stream *stream = cookie;
    char *grown = realloc(stream->text, stream->size + size + 1);
    if (!grown) {
        stream->failed = true;
        return 0;
    }
    memcpy(grown + stream->size, bytes, size);
    stream->size += size;
    grown[stream->size] = '\0';
    stream->text = grown;
    return (ssize_t)size;
}

FILE *lad_text_stream_open(lad_text_stream *stream)
{
    *stream = (lad_text_stream){0};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    return stream->file;
}

char *lad_text_stream_close(lad_text_stream *stream, bool wanted)
{
    if (stream->file && fclose(stream->file) == 0 && !stream->failed && wanted)
        return stream->text ? stream->text : calloc(1, 1);
    free(stream->text);
    return NULL;
}
