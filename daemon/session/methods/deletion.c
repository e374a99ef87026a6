#include "daemon/session/methods/deletion.h"

#include <stdlib.h>

typedef struct deletion_request {
    lad_deletion deletion;
    lad_pending pending;
    size_t charged;
    lad_record *records[];
} deletion_request;

static void answer(lad_deletion *deletion, const lad_error *err)
{
    deletion_request *request = LAD_OWNER(deletion, deletion_request, deletion);
    lad_session *session = request->pending.session;
    lad_session_conclude(session, request->pending.id, err);
    lad_account_refund(&session->user->quota.memory, request->charged);
    lad_pending_end(&request->pending);
    free(request);
}

lad_status lad_deletion_request_new(lad_message *message, lad_user *user, size_t most,
                                    lad_deletion **deletion)
{
    lad_account *payer = &message->session->user->quota.memory;
    const size_t bytes = sizeof(deletion_request) + most * sizeof(lad_record *);
    /* Freeing is how a user gets memory back, so the first in line costs none. */
    const bool is_first = lad_list_is_empty(&user->disk_jobs.disk_jobs);
    const size_t charged = is_first ? 0 : bytes;
    if (!is_first)
        LAD_TRY(lad_account_charge_bookkeeping(payer, charged, &message->why));
    deletion_request *request = malloc(bytes);
    if (!request) {
        lad_account_refund(payer, charged);
        return LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    }
    request->charged = charged;
    request->deletion = (lad_deletion){.archive = &message->session->core->archive,
                                       .user = user,
                                       .records = request->records,
                                       .done = answer};
    *deletion = &request->deletion;
    return LAD_OK;
}

void lad_free_name(lad_names *names, lad_text name, lad_deletion *deletion)
{
    lad_record *record = deletion ? lad_archive_find(deletion->archive, deletion->user, name) : NULL;
    lad_binding *binding = lad_names_find(names, name);
    if (record) /* `name` may be the binding's own */
        lad_record_set_name(record, deletion->user, name);
    if (binding)
        lad_names_unbind(names, binding);
    if (record)
        lad_deletion_add(deletion, record, lad_record_name(record));
}

void lad_deletion_request_submit(lad_deletion *deletion, lad_session *session, uint32_t id)
{
    if (!deletion) {
        lad_session_conclude(session, id, NULL);
        return;
    }
    lad_pending_begin(&LAD_OWNER(deletion, deletion_request, deletion)->pending, &lad_pending_unstoppable,
                      session, &(lad_message){.id = id}, -1);
    if (deletion->count > 0)
        lad_deletion_submit(deletion);
    else
        answer(deletion, NULL);
}
