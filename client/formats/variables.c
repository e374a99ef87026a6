#include "client/formats/variables.h"

#include <inttypes.h>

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
        return LAD_REFUSE_AT(source, 0, "the file has no variables");
    if (!variables->found)
        return LAD_REFUSE_AT(source, 0, "there is no variable \"%.60s\"; the file has %s",
                             source->options->variable, variables->names);
    if (!source->options->variable && variables->count > 1)
        return LAD_REFUSE_AT(source, 0,
                             "the file has %" PRId64 " variables; choose one, as FILE:NAME, from %s",
                             variables->count, variables->names);
    return LAD_OK;
}
