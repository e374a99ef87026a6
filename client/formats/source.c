#include "client/formats/source.h"

#include <inttypes.h>
#include <strings.h>

/* A long name loses its start, so that the cause still fits in the message. */
void lad_source_locate(const lad_source *source, int64_t line, lad_error *message)
{
    const size_t size = strlen(source->name), cut = size > 200 ? size - 200 : 0;
    if (line)
        lad_error_prefix(message, "%s%s:%" PRId64, cut ? "..." : "", source->name + cut, line);
    else
        lad_error_prefix(message, "%s%s", cut ? "..." : "", source->name + cut);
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
    lad_source_locate(source, line, &note);
    source->options->note(note.message);
}

bool lad_variables_visit(lad_variables *variables, const lad_source *source, lad_text name)
{
    char *names = variables->names;
    const size_t used = strlen(names), room = sizeof variables->names - used;
    if ((size_t)snprintf(names + used, room, "%s%.*s", variables->count++ ? ", " : "", LAD_TEXT_ARGS(name)) >=
        room)
        memcpy(names + sizeof variables->names - sizeof "...", "...", sizeof "...");
    const bool chosen = !source->options->variable || lad_text_is(name, source->options->variable);
    variables->found |= chosen;
    return chosen;
}

lad_status lad_variables_check(const lad_variables *variables, const lad_source *source)
{
    if (variables->count == 0)
        return LAD_REFUSE(source, "the file has no variables");
    if (!variables->found)
        return LAD_REFUSE(source, "there is no variable \"%.60s\"; the file has %s",
                          source->options->variable, variables->names);
    if (!source->options->variable && variables->count > 1)
        return LAD_REFUSE(source, "the file has %" PRId64 " variables; choose one, as FILE:NAME, from %s",
                          variables->count, variables->names);
    return LAD_OK;
}

int lad_keyword_find(lad_text word, const char *const *keywords)
{
    for (int i = 0; keywords[i]; i++)
        if (word.size > 0 && (*word.data | 0x20) == (*keywords[i] | 0x20) &&
            strlen(keywords[i]) == word.size && !strncasecmp(keywords[i], word.data, word.size))
            return i;
    return -1;
}
