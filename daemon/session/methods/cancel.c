#include "daemon/session/methods/methods.h"
#include "protocol/wire/decode.h"

lad_status lad_method_cancel(lad_message *message)
{
    static const lad_error cancelled = {LAD_CANCELLED, "the client cancelled the request"};
    const msgpack_object *value;
    int64_t id;
    LAD_TRY(lad_decode_map(message->args, "cancel", (const char *const[]){"id", NULL}, &value,
                           &message->why.error));
    LAD_TRY(lad_decode_int(value, "id", 0, UINT32_MAX, &id, &message->why.error));
    lad_pending *pending = lad_pending_find(message->session, (uint32_t)id);
    const bool stoppable = pending && pending->kind->abort && !pending->is_aborted;
    if (stoppable)
        lad_pending_abort(pending, &cancelled);
    lad_outbox *out = lad_session_reply(message->session, message->id);
    lad_pack_map(out, 1);
    lad_pack_bool(lad_pack_key(out, "cancelled"), stoppable);
    return LAD_OK;
}
