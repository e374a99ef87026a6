/* What the readers share: the file that their messages name, and a place in its text. */
#ifndef LAD_FORMATS_SOURCE_H
#define LAD_FORMATS_SOURCE_H

#include "client/formats/formats.h"

typedef struct lad_source {
    lad_format format;
    const char *name;
    const lad_read_options *options;
    lad_error *err;
} lad_source;

/* In text that ends with its only NUL. */
typedef struct lad_cursor {
    const char *at;
    int64_t line;
} lad_cursor;

/* The two arguments for "%.*s", cut short: a piece of a file, quoted in a message. */
#define LAD_EXCERPT(text) (int)((text).size < 60 ? (text).size : 60), (text).data

/* Refuses the file, for a cause at `line`; 0 stands for the file as a whole. */
#define LAD_REFUSE_AT(source, line, ...)                                 \
    (lad_error_format((source)->err, LAD_INVALID_ARGUMENT, __VA_ARGS__), \
     lad_source_locate(source, line, LAD_INVALID_ARGUMENT), LAD_INVALID_ARGUMENT)
#define LAD_REFUSE_RANK(source, line) \
    LAD_REFUSE_AT(source, line, "the array has more than %d dimensions", LAD_MAX_RANK)

/* Gives `status`. If that is a failure, it puts the file and the line before the source's error. */
lad_status lad_source_locate(const lad_source *source, int64_t line, lad_status status);
void lad_source_note(const lad_source *source, int64_t line, const char *format, ...) LAD_PRINTF(3, 4);

/* The position of a word, in any letter case, in a list that ends with NULL; or -1. */
int lad_keyword_find(lad_text word, const char *const *keywords);

/* Gives the rest of the line and moves past its end: LF, CR or CRLF. */
lad_text lad_cursor_take_line(lad_cursor *cursor);

#endif
