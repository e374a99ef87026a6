/* `cancel_user` and `free_user`: what an admin may do to anybody. */
#include "daemon/base/log.h"
#include "daemon/session/methods/deletion.h"
#include "daemon/session/methods/operands.h"

static lad_status find_target(lad_message *message, const char *method, lad_user **user)
{
    lad_session *session = message->session;
    lad_core *core = session->core;
    lad_error *err = &message->why.error;
    /* Before the look-up, which would tell who has an account. */
    if (!session->user->settings.admin)
        return LAD_FAIL(err, LAD_PERMISSION_DENIED, "`%s` is for admins, and %s is none", method,
                        session->user->name.data);
    const msgpack_object *value;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, method, (const char *const[]){"user", NULL}, &value, err));
    LAD_TRY(lad_decode_text(value, "user", &name, err));
    *user = lad_table_find(&core->users, name);
    const lad_user_settings *section = *user ? NULL : lad_settings_find_user(&core->settings, name);
    if (section)
        *user = lad_users_get(core, section->name);
    if (*user)
        return LAD_OK;
    return section ? LAD_FAIL(err, LAD_INTERNAL, "out of memory")
                   : LAD_FAIL(err, LAD_NOT_FOUND, "there is no user '%.*s'", LAD_TEXT_ARGS(name));
}

static size_t cancel_work(lad_session *session, const lad_error *why)
{
    size_t count = 0;
    LAD_LIST_EACH (link, &session->pendings)
        count += LAD_OWNER(link, lad_pending, link)->kind->abort != NULL;
    lad_session_abort_all(session, why);
    return count;
}

lad_status lad_method_cancel_user(lad_message *message)
{
    lad_session *session = message->session;
    const char *admin = session->user->name.data;
    lad_user *user;
    LAD_TRY(find_target(message, "cancel_user", &user));
    lad_error why;
    lad_error_format(&why, LAD_CANCELLED, "%s, an admin, cancelled all work of %s", admin, user->name.data);
    size_t count = 0;
    /* Closed sessions too, whose work for an @ name goes on. */
    LAD_LIST_EACH (link, &session->core->sessions)
        if (LAD_OWNER(link, lad_session, link)->user == user)
            count += cancel_work(LAD_OWNER(link, lad_session, link), &why);
    lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = "user_cancelled", .user = user->name.data},
                  "%s (requests, uploads and channels: %zu)", why.message, count);
    lad_outbox *out = lad_session_reply(session, message->id);
    lad_pack_map(out, 1);
    lad_pack_uint(lad_pack_key(out, "cancelled"), count);
    return LAD_OK;
}

static size_t free_own_names(lad_session *session)
{
    const size_t count = session->names.table.count;
    lad_session_retain(session);
    for (const lad_text *upload; (upload = lad_table_any(&session->uploads));)
        lad_upload_cancel(session, *upload);
    lad_names_clear(&session->names);
    lad_session_release(session);
    return count;
}

lad_status lad_method_free_user(lad_message *message)
{
    lad_session *session = message->session;
    lad_core *core = session->core;
    lad_user *user;
    LAD_TRY(find_target(message, "free_user", &user));
    LAD_TRY(lad_check_direct(session, &message->why.error));
    size_t count = user->names.table.count;
    /* The admin pays, as the user may well be past their quota. */
    lad_deletion *deletion = NULL;
    if (count > 0 && core->archive.records.count > 0)
        LAD_TRY(lad_deletion_request_new(message, user, count, &deletion));
    LAD_LIST_EACH (link, &core->sessions)
        if (LAD_OWNER(link, lad_session, link)->user == user)
            count += free_own_names(LAD_OWNER(link, lad_session, link));
    for (lad_binding *binding; (binding = lad_table_any(&user->names.table));) {
        lad_record *record = deletion ? lad_archive_find(&core->archive, user, binding->name) : NULL;
        if (record)
            lad_deletion_add(deletion, record, binding->name);
        lad_names_unbind(&user->names, binding);
    }
    lad_shortage_relieve(&user->jobs);
    lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = "user_freed", .user = user->name.data},
                  "%s, an admin, freed all tensors of %s (names: %zu)", session->user->name.data,
                  user->name.data, count);
    lad_deletion_request_submit(deletion, message);
    return LAD_OK;
}
