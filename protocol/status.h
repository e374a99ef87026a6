/* Naming statuses and describing errors. */
#ifndef LAD_PROTOCOL_STATUS_H
#define LAD_PROTOCOL_STATUS_H

#include <linalgd/types.h>
#include <stdarg.h>

#define LAD_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define LAD_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function if `call` gives anything but LAD_OK. */
#define LAD_TRY(call)               \
    do {                            \
        lad_status tried_ = (call); \
        if (tried_ != LAD_OK)       \
            return tried_;          \
    } while (0)

/* Fills *err, which may be NULL, and gives `code`. A macro, so that analysers see the value. */
#define LAD_FAIL(err, code, ...) (lad_error_format(err, code, __VA_ARGS__), (code))

const char *lad_status_code(lad_status status);

/* The message is always valid UTF-8: stray bytes and control characters become '?'. */
void lad_error_format(lad_error *err, lad_status status, const char *format, ...) LAD_PRINTF(3, 4);
void lad_error_vformat(lad_error *err, lad_status status, const char *format, va_list args) LAD_PRINTF(3, 0);
/* Puts "prefix: " before the message and gives the error's status. */
lad_status lad_error_prefix(lad_error *err, const char *format, ...) LAD_PRINTF(2, 3);
/* For building a message: formats onto the end of a string, and cuts what does not fit. */
void lad_append(char *string, size_t capacity, const char *format, ...) LAD_PRINTF(3, 4);
#define LAD_APPEND(array, ...) lad_append(array, sizeof(array), __VA_ARGS__)

/* What an error tells as data: the flat batch index of the matrix at fault, and the step of a channel. */
typedef enum lad_detail {
    LAD_DETAIL_BATCH_INDEX,
    LAD_DETAIL_STEP,
    LAD_DETAIL_INDEXED_AXIS,
    LAD_DETAIL_COUNT
} lad_detail;
/* Their keys on the wire. */
extern const char *const lad_detail_keys[LAD_DETAIL_COUNT];
/* -1 if the error has no such detail. Copying or prefixing an error keeps its details; formatting clears
 * them.
 */
int64_t lad_error_detail(const lad_error *err, lad_detail detail);
/* `err` may be NULL. */
void lad_error_set_detail(lad_error *err, lad_detail detail, int64_t value);
void lad_error_copy_details(lad_error *err, const lad_error *from);

/* Reads the wire's "code: message". An unknown code is LAD_INTERNAL with the whole text. */
void lad_error_parse(lad_error *err, const char *text, size_t size);

#endif
