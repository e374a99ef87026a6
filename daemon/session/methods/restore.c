/* `restore`. */
#include "daemon/core/saved/loading.h"
#include "daemon/session/methods/operands.h"

#include <stdlib.h>

/* The last good tensor may not be known yet, when `restore` follows a job that is still running. */
typedef struct restore_request {
    lad_pending pending;
    lad_deferred deferred;
    lad_future *future;
    bool from_disk;
    size_t name_size;
    char name[LAD_MAX_NAME_BYTES];
} restore_request;

static void end_restore(lad_pending *pending, const lad_error *err)
{
    restore_request *request = LAD_OWNER(pending, restore_request, pending);
    if (err)
        lad_session_refuse(pending->session, pending->id, err);
    else
        lad_pack_description(lad_session_reply(pending->session, pending->id),
                             (lad_text){request->name, request->name_size}, &request->future->tensor);
    lad_deferred_cancel(&request->deferred);
    lad_future_release(request->future);
    lad_account_refund(&pending->session->user->quota.memory, sizeof *request);
    lad_pending_end(pending);
    free(request);
}

static void await_restored(lad_deferred *deferred)
{
    restore_request *request = LAD_OWNER(deferred, restore_request, deferred);
    if (request->future->state == LAD_FUTURE_PENDING) {
        lad_deferred_wait(deferred, &request->future->waiters);
        return;
    }
    lad_error err;
    lad_error_format(&err, LAD_NOT_FOUND, "'%.*s' has no good tensor to return to", (int)request->name_size,
                     request->name);
    if (request->from_disk && request->future->state == LAD_FUTURE_FAILED)
        err = *request->future->error;
    end_restore(&request->pending, request->future->state == LAD_FUTURE_READY ? NULL : &err);
}

static lad_status restore_name(lad_message *message, lad_text name, lad_binding **binding)
{
    lad_session *session = message->session;
    LAD_TRY(lad_recall_binding(session, name, binding, &message->why));
    LAD_TRY(lad_load_saved(session->core, session->user, *binding, session->payer, &message->why));
    lad_binding_restore(*binding);
    lad_usage_touch(&(*binding)->usage);
    lad_note_update(&session->core->archive, session->user, name);
    return LAD_OK;
}

lad_status lad_method_restore(lad_message *message)
{
    static const lad_pending_kind kind = {.abort = end_restore};
    lad_session *session = message->session;
    lad_error *err = &message->why.error;
    lad_text name;
    LAD_TRY(lad_decode_lasting_name(message->args, "restore", &name, err));
    restore_request *request =
        lad_account_new_record(&session->user->quota.memory, sizeof *request, &message->why);
    if (!request)
        return err->status;
    lad_binding *binding;
    const lad_status status = restore_name(message, name, &binding);
    if (status != LAD_OK) {
        lad_account_refund(&session->user->quota.memory, sizeof *request);
        free(request);
        return status;
    }
    request->from_disk = binding->on_disk;
    request->future = lad_future_retain(binding->future);
    request->name_size = name.size;
    memcpy(request->name, name.data, name.size);
    lad_deferred_init(&request->deferred, await_restored);
    lad_pending_begin(&request->pending, &kind, session, message, -1);
    await_restored(&request->deferred);
    return LAD_OK;
}
