#include "protocol/status.h"

#include "protocol/text.h"

#include <stdio.h>
#include <string.h>

#define CODE(constant, code) code,
static const char *const codes[] = {LAD_STATUS_LIST(CODE)};

const char *const lad_detail_keys[LAD_DETAIL_COUNT] = {"batch_index", "step", "indexed_axis"};

/* The ABI fixes the fields of lad_error, so the details lie in the last bytes of `message`, after the text's
 * NUL. Each is stored plus 1, which makes zeroed bytes mean none. A text that reaches them has no details. */
enum {
    DETAILS_BYTES = LAD_DETAIL_COUNT * sizeof(uint64_t),
    DETAILS_AT = sizeof((lad_error){0}).message - DETAILS_BYTES
};

static bool has_room_for_details(const lad_error *err)
{
    return memchr(err->message, '\0', DETAILS_AT) != NULL;
}

int64_t lad_error_detail(const lad_error *err, lad_detail detail)
{
    uint64_t stored = 0;
    if (has_room_for_details(err))
        memcpy(&stored, err->message + DETAILS_AT + detail * sizeof stored, sizeof stored);
    return (int64_t)(stored - 1);
}

void lad_error_set_detail(lad_error *err, lad_detail detail, int64_t value)
{
    if (!err || value < 0)
        return;
    if (!has_room_for_details(err)) {
        memset(err->message + DETAILS_AT - 1, 0, DETAILS_BYTES + 1);
        lad_text_make_printable(err->message);
    }
    const uint64_t stored = (uint64_t)value + 1;
    memcpy(err->message + DETAILS_AT + detail * sizeof stored, &stored, sizeof stored);
}

void lad_error_copy_details(lad_error *err, const lad_error *from)
{
    for (lad_detail detail = 0; detail < LAD_DETAIL_COUNT; detail++)
        lad_error_set_detail(err, detail, lad_error_detail(from, detail));
}

const char *lad_status_code(lad_status status)
{
    return (size_t)status < LAD_COUNT_OF(codes) ? codes[status] : "unknown";
}

void lad_error_vformat(lad_error *err, lad_status status, const char *format, va_list args)
{
    if (!err)
        return;
    err->status = status;
    memset(err->message + DETAILS_AT, 0, DETAILS_BYTES);
    vsnprintf(err->message, sizeof err->message, format, args);
    lad_text_make_printable(err->message);
}

void lad_error_format(lad_error *err, lad_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    lad_error_vformat(err, status, format, args);
    va_end(args);
}

lad_status lad_error_prefix(lad_error *err, const char *format, ...)
{
    const lad_error cause = *err;
    lad_error prefix;
    va_list args;
    va_start(args, format);
    lad_error_vformat(&prefix, cause.status, format, args);
    va_end(args);
    lad_error_format(err, cause.status, "%s: %s", prefix.message, cause.message);
    lad_error_copy_details(err, &cause);
    return cause.status;
}

void lad_error_parse(lad_error *err, const char *text, size_t size)
{
    const size_t kept = size < 2 * sizeof err->message ? size : 2 * sizeof err->message;
    for (size_t status = LAD_OK + 1; status <= LAD_INTERNAL; status++) {
        const size_t length = strlen(codes[status]);
        if (kept >= length + 2 && !memcmp(text, codes[status], length) && !memcmp(text + length, ": ", 2)) {
            lad_error_format(err, (lad_status)status, "%.*s", (int)(kept - length - 2), text + length + 2);
            return;
        }
    }
    lad_error_format(err, LAD_INTERNAL, "%.*s", (int)kept, text);
}

void lad_append(char *string, size_t capacity, const char *format, ...)
{
    const size_t at = strlen(string);
    va_list args;
    va_start(args, format);
    vsnprintf(string + at, capacity - at, format, args);
    va_end(args);
}
