#include "client/formats/bytes.h"

#include <iconv.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define STEP_BYTES ((size_t)1 << 18)
#define LARGE_BLOCK_BYTES ((size_t)4 << 20)

void lad_prefer_large_pages(void *block, size_t size)
{
    if (!block || size < LARGE_BLOCK_BYTES)
        return;
    /* Advice on only a part of its pages would split the block's mapping, and realloc would have to copy it.
     */
    const size_t before = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
}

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
    lad_prefer_large_pages(data, bytes->capacity);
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

static lad_status inflate_all(z_stream *stream, lad_text packed, lad_bytes *plain, size_t max_bytes,
                              lad_error *err)
{
    stream->next_in = (Bytef *)packed.data;
    const Bytef *end = stream->next_in + packed.size;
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
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the compressed data is truncated");
        else if (result != Z_OK)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the compressed data is damaged: %s",
                            stream->msg ? stream->msg : zError(result));
    }
}

lad_status lad_bytes_inflate(lad_text packed, size_t max_bytes, lad_bytes *plain, lad_error *err)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + 32) != Z_OK)
        return LAD_FAIL(err, LAD_NO_MEMORY, "no memory to unpack the file");
    const lad_status status = inflate_all(&stream, packed, plain, max_bytes, err);
    inflateEnd(&stream);
    return status;
}

lad_status lad_bytes_gunzip(lad_bytes *bytes, size_t max_bytes, lad_error *err)
{
    if (!starts_with(bytes, "\x1f\x8b"))
        return LAD_OK;
    lad_bytes plain = {0};
    const lad_status status = lad_bytes_inflate((lad_text){bytes->data, bytes->size}, max_bytes, &plain, err);
    lad_bytes_free(bytes);
    *bytes = plain;
    return status;
}

lad_status lad_bytes_to_text(lad_bytes *bytes, lad_error *err)
{
    if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff")) {
        lad_bytes text = {0};
        LAD_TRY(lad_bytes_reserve(&text, bytes->size / 2 * 3, err));
        char *in = bytes->data, *out = text.data;
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        const bool converted =
            iconv(converter, &in, &bytes->size, &out, &(size_t){text.capacity}) != (size_t)-1;
        iconv_close(converter);
        lad_bytes_free(bytes);
        *bytes = (lad_bytes){text.data, (size_t)(out - text.data), text.capacity};
        if (!converted)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the UTF-16 text is truncated or damaged");
    }
    LAD_TRY(lad_bytes_reserve(bytes, 1, err));
    bytes->data[bytes->size] = '\0';
    return LAD_OK;
}
