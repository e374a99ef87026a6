#include "daemon/core/saved/saving.h"
#include "daemon/session/methods/operands.h"

#include <stdlib.h>

typedef struct save_request {
    lad_pending pending;
    bool answered;
    lad_saving saving;
} save_request;

#define REQUEST_BYTES (sizeof(save_request) + sizeof(lad_record) + sizeof(lad_stem))

static void answer(save_request *request, const lad_error *err)
{
    lad_pending *pending = &request->pending;
    if (request->answered)
        return;
    request->answered = true;
    lad_session_conclude(pending->session, pending->id, err);
    lad_pending_end(pending);
}

static void end_request(lad_saving *saving, const lad_error *err)
{
    save_request *request = LAD_OWNER(saving, save_request, saving);
    answer(request, err);
    lad_account_refund(&saving->user->quota.memory, REQUEST_BYTES);
    free(request);
}

static void make_uncancellable(lad_saving *saving)
{
    save_request *request = LAD_OWNER(saving, save_request, saving);
    if (!request->answered)
        lad_pending_make_unstoppable(&request->pending);
}

static void abort_request(lad_pending *pending, const lad_error *err)
{
    save_request *request = LAD_OWNER(pending, save_request, pending);
    /* The end of the drain spares a save that has its tensor. */
    if (pending->session->core->out_of_time && request->saving.future->state == LAD_FUTURE_READY)
        return;
    answer(request, err);
    lad_saving_abort(&request->saving);
}

/* What it waits for is an @ name's future, and so lasting already. */
static bool is_lasting(lad_pending *pending)
{
    (void)pending;
    return true;
}

static lad_status start(lad_message *message, lad_record *record)
{
    static const lad_pending_kind kind = {.abort = abort_request, .is_lasting = is_lasting};
    lad_session *session = message->session;
    lad_future *future;
    LAD_TRY(lad_record_check_writable(record, &message->why.error));
    LAD_TRY(lad_look_up(session, lad_record_name(record), &future, &message->why));
    save_request *request =
        lad_account_new_record(&session->user->quota.memory, REQUEST_BYTES, &message->why);
    if (!request)
        return message->why.error.status;
    *request = (save_request){
        .saving = {.core = session->core, .committing = make_uncancellable, .done = end_request}};
    lad_saving_start(&request->saving, record, &record->saved, future);
    lad_pending_begin(&request->pending, &kind, session, message, -1);
    return LAD_OK;
}

static bool is_saved_and_unloaded(const lad_session *session, lad_text name)
{
    const lad_binding *binding = lad_names_find(&session->user->names, name);
    if (!binding || !lad_binding_is_unloaded(binding))
        return false;
    const lad_file *file = lad_archive_find_current(&session->core->archive, session->user, binding);
    return file && file->kind == LAD_FILE_TENSOR;
}

lad_status lad_method_save(lad_message *message)
{
    lad_session *session = message->session;
    lad_archive *archive = &session->core->archive;
    lad_error *err = &message->why.error;
    lad_text name;
    LAD_TRY(lad_decode_lasting_name(message->args, "save", &name, err));
    LAD_TRY(lad_check_direct(session, err));
    if (!archive->directory.path)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "this daemon cannot save, as it has no state_directory");
    if (is_saved_and_unloaded(session, name)) {
        lad_note_update(archive, session->user, name);
        lad_pack_nil(lad_session_reply(session, message->id));
        return LAD_OK;
    }
    lad_record *record = lad_archive_hold_name(archive, session->user, name);
    if (!record)
        return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    const lad_status status = start(message, record);
    lad_archive_let_go(archive, record);
    return status;
}
