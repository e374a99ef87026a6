#include "daemon/session/methods/fetch.h"
#include "daemon/session/methods/operands.h"
#include "daemon/session/methods/regions.h"
#include "daemon/session/methods/spill.h"

#include <stdlib.h>

typedef struct get_request {
    lad_pending pending;
    lad_fetch fetch;
} get_request;

static void answer(lad_fetch *fetch, const lad_error *err)
{
    get_request *request = LAD_OWNER(fetch, get_request, fetch);
    if (err)
        lad_session_refuse(fetch->session, request->pending.id, err);
    else
        lad_fetch_pack(fetch, lad_session_reply(fetch->session, request->pending.id));
    lad_fetch_destroy(fetch);
    lad_account_refund(&fetch->session->user->quota.memory, sizeof *request);
    lad_shortage_relieve(&fetch->session->user->jobs);
    lad_payer_release(fetch->payer);
    lad_pending_end(&request->pending);
    free(request);
}

static void abort_request(lad_pending *pending, const lad_error *err)
{
    lad_fetch_abort(&LAD_OWNER(pending, get_request, pending)->fetch, err);
}

static lad_status decode(lad_message *message, lad_fetch *fetch, int64_t *timeout_ms)
{
    enum { NAME, LAYOUT, TIMEOUT, OFFSET, SIZE, INTO, SPILL, KEY_COUNT };
    static const char *const keys[] = {"name", "layout", "timeout_ms", "offset",
                                       "size", "into",   "spill",      NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    lad_text name;
    lad_future *future;
    LAD_TRY(lad_decode_map(message->args, "get", keys, values, err));
    LAD_TRY(lad_decode_name(values[NAME], "name", &name, err));
    LAD_TRY(lad_decode_timeout(values[TIMEOUT], timeout_ms, err));
    if (values[LAYOUT])
        LAD_TRY(lad_decode_layout(values[LAYOUT], "layout", &fetch->layout, err));
    if (values[OFFSET])
        LAD_TRY(lad_decode_int(values[OFFSET], "offset", 0, INT64_MAX, &fetch->offset, err));
    if (values[SIZE])
        LAD_TRY(lad_decode_int(values[SIZE], "size", 0, INT64_MAX, &fetch->size, err));
    if (values[INTO] && (values[OFFSET] || values[SIZE]))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "into takes the whole tensor, and so no offset or size");
    LAD_TRY(lad_decode_spill(message->session, values[SPILL], &fetch->spill_above, err));
    fetch->may_spill = values[SPILL] && !values[INTO] && !values[OFFSET] && !values[SIZE];
    LAD_TRY(lad_look_up(message->session, name, &future, &message->why));
    if (values[INTO])
        LAD_TRY(lad_decode_shared_place(message->session, values[INTO], &fetch->into, &message->why));
    fetch->future = lad_future_retain(future);
    return LAD_OK;
}

lad_status lad_method_get(lad_message *message)
{
    static const lad_pending_kind kind = {.abort = abort_request};
    lad_session *session = message->session;
    lad_fetch fetch = {.session = session, .payer = message->payer, .size = -1, .done = answer};
    int64_t timeout_ms;
    LAD_TRY(decode(message, &fetch, &timeout_ms));
    get_request *request =
        lad_account_new_record(&session->user->quota.memory, sizeof *request, &message->why);
    if (!request) {
        lad_fetch_destroy(&fetch);
        return message->why.error.status;
    }
    request->fetch = fetch;
    lad_payer_retain(fetch.payer);
    lad_pending_begin(&request->pending, &kind, session, message, timeout_ms);
    lad_fetch_start(&request->fetch);
    return LAD_OK;
}
