#include "daemon/session/methods/spill.h"

#include "daemon/session/methods/operands.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct spill_name {
    char text[32];
} spill_name;

static lad_text format_name(spill_name *name, uint64_t number)
{
    snprintf(name->text, sizeof name->text, "~spilled %" PRIu64, number);
    return lad_text_of(name->text);
}

lad_status lad_decode_spill(const lad_session *session, const msgpack_object *value, size_t *above,
                            lad_error *err)
{
    int64_t bytes;
    *above = SIZE_MAX;
    if (!value)
        return LAD_OK;
    LAD_TRY(lad_decode_int(value, "spill", 0, INT64_MAX, &bytes, err));
    *above =
        (size_t)bytes < lad_session_reply_room(session) ? (size_t)bytes : lad_session_reply_room(session);
    return LAD_OK;
}

lad_status lad_spill(lad_session *session, const lad_tensor *tensor, lad_buffer *buffer, uint64_t *number,
                     lad_refusal *why)
{
    if (session->state == LAD_SESSION_CLOSED)
        return LAD_FAIL(&why->error, LAD_CANCELLED, "the connection has closed");
    spill_name room;
    lad_text name;
    do
        name = format_name(&room, ++session->spills);
    while (lad_names_find(&session->names, name));
    lad_future *future = lad_future_new(&session->core->loop);
    if (!future)
        return LAD_FAIL(&why->error, LAD_INTERNAL, "out of memory");
    lad_future_fulfil(future, tensor, buffer);
    const lad_status status = lad_names_bind(&session->names, name, future, why);
    lad_future_release(future);
    *number = status == LAD_OK ? session->spills : 0;
    return status;
}

void lad_unspill(lad_session *session, uint64_t number)
{
    spill_name room;
    if (number > 0)
        lad_names_unbind(&session->names, lad_names_find(&session->names, format_name(&room, number)));
}

void lad_pack_spilled(lad_outbox *out, const lad_tensor *tensor, uint64_t number)
{
    spill_name room;
    lad_pack_tensor_header(out, tensor, 1);
    lad_pack_text(lad_pack_key(out, "spilled"), format_name(&room, number));
}
