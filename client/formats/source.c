#include "client/formats/source.h"

#include <inttypes.h>
#include <strings.h>

/* A long name loses its start, so that the cause still fits in the message. */
static lad_status prefix_place(lad_error *err, const char *name, int64_t line)
{
    const size_t size = strlen(name), cut = size > 200 ? size - 200 : 0;
    const char *dots = cut ? "..." : "";
    return line ? lad_error_prefix(err, "%s%s:%" PRId64, dots, name + cut, line)
                : lad_error_prefix(err, "%s%s", dots, name + cut);
}

lad_status lad_source_locate(const lad_source *source, int64_t line, lad_status status)
{
    return status == LAD_OK ? LAD_OK : prefix_place(source->err, source->name, line);
}

void lad_source_note(const lad_source *source, int64_t line, const char *format, ...)
{
    if (!source->options->note)
        return;
    lad_error note;
    va_list args;
    va_start(args, format);
    lad_error_vformat(&note, LAD_OK, format, args);
    va_end(args);
    prefix_place(&note, source->name, line);
    source->options->note(note.message);
}

int lad_keyword_find(lad_text word, const char *const *keywords)
{
    for (int i = 0; keywords[i]; i++)
        if (strlen(keywords[i]) == word.size && !strncasecmp(keywords[i], word.data, word.size))
            return i;
    return -1;
}

lad_text lad_cursor_take_line(lad_cursor *cursor)
{
    const lad_text line = {cursor->at, strcspn(cursor->at, "\r\n")};
    cursor->at += line.size;
    cursor->at += *cursor->at == '\r';
    cursor->at += *cursor->at == '\n';
    cursor->line++;
    return line;
}
