#include "client/formats/bytes.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define STEP_BYTES ((size_t)1 << 18)

lad_status lad_bytes_reserve(lad_bytes *bytes, size_t extra, lad_error *err)
{
    if (extra <= bytes->capacity - bytes->size)
        return LAD_OK;
    const size_t growth = extra > bytes->size / 2 ? extra : bytes->size / 2;
    char *data = growth <= SIZE_MAX - bytes->size ? realloc(bytes->data, bytes->size + growth) : NULL;
    if (!data)
        return LAD_FAIL(err, LAD_NO_MEMORY, "the file does not fit in memory");
    bytes->data = data;
    bytes->capacity = bytes->size + growth;
    return LAD_OK;
}

void lad_bytes_free(lad_bytes *bytes)
{
    free(bytes->data);
    *bytes = (lad_bytes){0};
}

static bool starts_with(const lad_bytes *bytes, const char *mark)
{
    return bytes->size >= strlen(mark) && memcmp(bytes->data, mark, strlen(mark)) == 0;
}

static lad_status inflate_all(z_stream *stream, const lad_bytes *packed, lad_bytes *plain, size_t max_bytes,
                              lad_error *err)
{
    stream->next_in = (Bytef *)packed->data;
    const Bytef *end = stream->next_in + packed->size;
    for (;;) {
        LAD_TRY(lad_bytes_reserve(plain, STEP_BYTES, err));
        const size_t left = (size_t)(end - stream->next_in);
        stream->avail_in = (uInt)(left < STEP_BYTES ? left : STEP_BYTES);
        stream->next_out = (Bytef *)plain->data + plain->size;
        stream->avail_out = STEP_BYTES;
        const int result = inflate(stream, Z_NO_FLUSH);
        plain->size += STEP_BYTES - stream->avail_out;
        if (plain->size > max_bytes)
            return LAD_FAIL(err, LAD_NO_MEMORY, "the file unpacks to more than %zu bytes", max_bytes);
        if (result == Z_STREAM_END && stream->next_in == end)
            return LAD_OK;
        if (result == Z_STREAM_END) /* Another member follows. */
            inflateReset(stream);
        else if (result == Z_BUF_ERROR)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the gzip data is truncated");
        else if (result != Z_OK)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the gzip data is damaged: %s",
                            stream->msg ? stream->msg : zError(result));
    }
}

lad_status lad_bytes_gunzip(lad_bytes *bytes, size_t max_bytes, lad_error *err)
{
    if (!starts_with(bytes, "\x1f\x8b"))
        return LAD_OK;
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return LAD_FAIL(err, LAD_NO_MEMORY, "no memory to unpack the file");
    lad_bytes plain = {0};
    const lad_status status = inflate_all(&stream, bytes, &plain, max_bytes, err);
    inflateEnd(&stream);
    lad_bytes_free(bytes);
    *bytes = plain;
    return status;
}

static lad_status from_utf16(lad_bytes *bytes, lad_error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "this system cannot read UTF-16; save the file as UTF-8");
    lad_bytes text = {0};
    lad_status status = lad_bytes_reserve(&text, bytes->size / 2 * 3, err);
    char *in = bytes->data, *out = text.data;
    size_t in_left = bytes->size, out_left = text.capacity;
    if (status == LAD_OK && iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
        status = LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the UTF-16 text is truncated or damaged at byte %zu",
                          bytes->size - in_left);
    iconv_close(converter);
    text.size = text.capacity - out_left;
    lad_bytes_free(bytes);
    *bytes = text;
    return status;
}

lad_status lad_bytes_to_text(lad_bytes *bytes, lad_error *err)
{
    if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff")) {
        LAD_TRY(from_utf16(bytes, err));
    } else if (starts_with(bytes, "\xef\xbb\xbf")) {
        bytes->size -= 3;
        memmove(bytes->data, bytes->data + 3, bytes->size);
    }
    if (bytes->size > 0 && bytes->data[bytes->size - 1] == '\x1a') /* Windows's `copy` ends a file so. */
        bytes->size--;
    LAD_TRY(lad_bytes_reserve(bytes, 1, err));
    bytes->data[bytes->size] = '\0';
    return LAD_OK;
}
