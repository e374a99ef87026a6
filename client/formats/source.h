/* What the readers share: the file that their messages name, the choice of its variable, and a place in its
 * text. */
#ifndef LAD_FORMATS_SOURCE_H
#define LAD_FORMATS_SOURCE_H

#include "client/formats/formats.h"

typedef struct lad_source {
    lad_format format;
    const char *name;
    const lad_read_options *options;
    lad_error *err;       /* a reader gives only the cause; the place is put before it afterwards */
    int64_t line;         /* that the error is about; 0 for the file as a whole */
    const char *text_end; /* the NUL, once the file is known to be text */
} lad_source;

/* In text that ends with its only NUL. */
typedef struct lad_cursor {
    const char *at;
    int64_t line;
} lad_cursor;

/* The two arguments for "%.*s", cut short: a piece of a file, quoted in a message. */
#define LAD_EXCERPT(text) (int)((text).size < 60 ? (text).size : 60), (text).data

#define LAD_REFUSE(source, ...) LAD_FAIL((source)->err, LAD_INVALID_ARGUMENT, __VA_ARGS__)
#define LAD_REFUSE_AT(source, at, ...) ((source)->line = (at), LAD_REFUSE(source, __VA_ARGS__))
#define LAD_REFUSE_RANK(source) LAD_REFUSE(source, "the array has more than %d dimensions", LAD_MAX_RANK)

/* Puts the file and the line, unless that is 0, before a message. */
void lad_source_locate(const lad_source *source, int64_t line, lad_error *message);
void lad_source_note(const lad_source *source, int64_t line, const char *format, ...) LAD_PRINTF(3, 4);

/* For choosing one of a file's variables: the one that the user named, or else the only one. Starts zeroed.
 */
typedef struct lad_variables {
    int64_t count;
    bool found;
    char names[200];
} lad_variables;

/* Call it for each variable in turn. True if this is the one to read, unless a later one is. */
bool lad_variables_visit(lad_variables *variables, const lad_source *source, lad_text name);
/* Refuses the file, with a list of its variables, unless that has settled which to read. */
lad_status lad_variables_check(const lad_variables *variables, const lad_source *source);

/* The position of a word, in any letter case, in a list that ends with NULL; or -1. */
int lad_keyword_find(lad_text word, const char *const *keywords);

static inline bool lad_ends_line(char c)
{
    return c == '\n' || c == '\r' || c == '\0';
}

/* Gives the rest of the line and moves past its end: LF, CR or CRLF. */
static inline lad_text lad_cursor_take_line(lad_cursor *cursor)
{
    const lad_text line = {cursor->at, lad_ends_line(*cursor->at) ? 0 : strcspn(cursor->at, "\r\n")};
    const char *at = line.data + line.size;
    if (*at == '\r')
        at++;
    if (*at == '\n')
        at++;
    *cursor = (lad_cursor){at, cursor->line + 1};
    return line;
}

#endif
