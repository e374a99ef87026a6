/* `free`, `list` and `restore`. */
#include "daemon/core/saved/loading.h"
#include "daemon/session/methods/deletion.h"
#include "daemon/session/methods/operands.h"

#include <stdlib.h>

/* The most that an entry of `list` takes besides its name. */
#define ENTRY_BYTES 192

lad_status lad_method_free(lad_message *message)
{
    lad_session *session = message->session;
    lad_error *err = &message->why.error;
    const msgpack_object *value;
    msgpack_object_array list;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, "free", (const char *const[]){"names", NULL}, &value, err));
    LAD_TRY(lad_decode_array(value, "names", &list, err));
    const lad_archive *archive = &session->core->archive;
    size_t records = 0;
    for (uint32_t i = 0; i < list.size; i++) {
        LAD_TRY(lad_decode_name(&list.ptr[i], "an entry of names", &name, err));
        LAD_TRY(lad_check_name(session, name, err));
        records += lad_archive_find(archive, session->user, name) != NULL;
    }
    lad_deletion *deletion = NULL;
    if (records > 0)
        LAD_TRY(lad_deletion_request_new(message, session->user, records, &deletion));
    for (uint32_t i = 0; i < list.size; i++) {
        lad_decode_text(&list.ptr[i], "", &name, NULL);
        lad_upload_cancel(session, name);
        lad_names *names = lad_names_for(session, name);
        lad_binding *binding = lad_names_find(names, name);
        if (binding)
            lad_names_unbind(names, binding);
        lad_record *record = deletion ? lad_archive_find(archive, session->user, name) : NULL;
        if (record)
            lad_deletion_add(deletion, record, name);
    }
    lad_shortage_relieve(&session->user->jobs);
    lad_deletion_request_submit(deletion, message);
    return LAD_OK;
}

static void measure_entry(void *entry, void *total)
{
    *(size_t *)total += ENTRY_BYTES + ((const lad_binding *)entry)->name.size;
}

static void pack_entry(void *entry, void *context)
{
    static const char *const states[] = {"pending", "ready", "failed"};
    const lad_binding *binding = entry;
    const lad_future *future = binding->future;
    lad_session *session = context;
    lad_outbox *out = &session->outbox;
    const lad_file *file = lad_archive_find_current(&session->core->archive, session->user, binding);
    const lad_tensor *tensor = file ? &file->tensor : future->has_shape ? &future->tensor : NULL;
    if (tensor) {
        lad_pack_tensor_header(out, tensor, 4);
        lad_pack_uint(lad_pack_key(out, "bytes"), lad_tensor_size(tensor));
    } else {
        lad_pack_map(out, 3);
    }
    lad_pack_text(lad_pack_key(out, "name"), binding->name);
    lad_pack_string(lad_pack_key(out, "state"), states[file ? LAD_FUTURE_READY : future->state]);
    lad_pack_bool(lad_pack_key(out, "saved"), file && file->kind == LAD_FILE_TENSOR);
}

lad_status lad_method_list(lad_message *message)
{
    lad_session *session = message->session;
    const lad_table *tables[] = {&session->user->names.table, &session->names.table};
    const size_t count = tables[0]->count + tables[1]->count;
    LAD_TRY(lad_decode_map(message->args, "list", (const char *const[]){NULL}, NULL, &message->why.error));
    LAD_TRY(lad_check_direct(session, &message->why.error));
    size_t bytes = 0;
    for (size_t i = 0; i < LAD_COUNT_OF(tables); i++)
        lad_table_each(tables[i], measure_entry, &bytes);
    if (bytes > lad_session_reply_room(session))
        return LAD_FAIL(&message->why.error, LAD_TOO_LARGE, "a list of %zu tensors does not fit max_message",
                        count);
    LAD_TRY(lad_session_check_overhead(session, bytes, &message->why.error));
    lad_outbox *out = lad_session_reply(session, message->id);
    lad_pack_map(out, 1);
    lad_pack_array(lad_pack_key(out, "tensors"), count);
    for (size_t i = 0; i < LAD_COUNT_OF(tables); i++)
        lad_table_each(tables[i], pack_entry, session);
    lad_session_count_overhead(session);
    return LAD_OK;
}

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
    LAD_TRY(lad_load_saved(session->core, session->user, *binding, &message->why));
    lad_binding_restore(*binding);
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
