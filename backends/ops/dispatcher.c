#include "backends/ops/dispatcher.h"

const char *lad_primitive_name(lad_primitive primitive)
{
#define NAME(constant, name) #name,
    static const char *const names[] = {LAD_PRIMITIVE_LIST(NAME)};
    return names[primitive];
}

const lad_routine *lad_dispatcher_choose(const lad_dispatcher *dispatcher, const lad_call *call)
{
    const lad_routine *fallback = NULL;
    for (size_t i = 0; i < dispatcher->backend->routine_count; i++) {
        const lad_routine *routine = &dispatcher->backend->routines[i];
        if (routine->primitive != call->primitive || !lad_dtype_in(call->dtype, routine->dtypes) ||
            (dispatcher->switched_off && lad_dtype_in(call->dtype, dispatcher->switched_off[i])) ||
            (dispatcher->only_sturdy && lad_dispatcher_may_skip(dispatcher, routine)) ||
            (routine->accepts && !routine->accepts(call)))
            continue;
        if (!routine->prefers || routine->prefers(call))
            return routine;
        if (!fallback)
            fallback = routine;
    }
    return fallback;
}
