/* `cancel_user` and `free_user`: what an admin may do to anybody. */
#include "daemon/base/log.h"
#include "daemon/core/saved/deleting.h"
#include "daemon/session/methods/operands.h"

static lad_status find_target(lad_message *message, const char *method, lad_user **user)
{
    lad_peer *peer = message->peer;
    lad_server *server = peer->server;
    lad_error *err = &message->why.error;
    /* Before the look-up, which would tell who has an account. */
    if (!peer->user->settings.admin)
        return LAD_FAIL(err, LAD_PERMISSION_DENIED, "`%s` is for admins, and %s is none", method,
                        peer->user->name.data);
    const msgpack_object *value;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, method, (const char *const[]){"user", NULL}, &value, err));
    LAD_TRY(lad_decode_text(value, "user", &name, err));
    *user = lad_table_find(&server->users, name);
    const lad_user_settings *section = *user ? NULL : lad_settings_find_user(&server->settings, name);
    if (section)
        *user = lad_users_get(server, section->name);
    if (*user)
        return LAD_OK;
    return section ? LAD_FAIL(err, LAD_INTERNAL, "out of memory")
                   : LAD_FAIL(err, LAD_NOT_FOUND, "there is no user '%.*s'", LAD_TEXT_ARGS(name));
}

/* Closed connections too, whose work for an @ name goes on. Gives the sum of what `visit` gives. */
static size_t each_peer_of(lad_server *server, const lad_user *user,
                           size_t (*visit)(lad_peer *peer, const lad_error *why), const lad_error *why)
{
    size_t total = 0;
    LAD_LIST_EACH (link, &server->peers) {
        lad_peer *peer = LAD_OWNER(link, lad_peer, link);
        if (peer->user != user)
            continue;
        total += visit(lad_peer_retain(peer), why);
        lad_peer_release(peer);
    }
    return total;
}

static size_t cancel_work(lad_peer *peer, const lad_error *why)
{
    size_t count = 0;
    LAD_LIST_EACH (link, &peer->pendings)
        count += !LAD_OWNER(link, lad_pending, link)->kind->uncancellable;
    lad_peer_abort_all(peer, why);
    return count;
}

lad_status lad_method_cancel_user(lad_message *message)
{
    lad_peer *peer = message->peer;
    const char *admin = peer->user->name.data;
    lad_user *user;
    LAD_TRY(find_target(message, "cancel_user", &user));
    lad_error why;
    lad_error_format(&why, LAD_CANCELLED, "%s, an admin, cancelled all work of %s", admin, user->name.data);
    const size_t count = each_peer_of(peer->server, user, cancel_work, &why);
    lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = "user_cancelled", .user = user->name.data},
                  "%s (requests, uploads and channels: %zu)", why.message, count);
    lad_outbox *out = lad_peer_reply(peer, message->id);
    lad_pack_map(out, 1);
    lad_pack_string(out, "cancelled");
    lad_pack_uint(out, count);
    return LAD_OK;
}

static size_t free_own_names(lad_peer *peer, const lad_error *unused)
{
    (void)unused;
    const size_t count = peer->names.table.count;
    for (const lad_text *upload; (upload = lad_table_any(&peer->uploads));)
        lad_upload_cancel(peer, *upload);
    lad_names_clear(&peer->names);
    return count;
}

lad_status lad_method_free_user(lad_message *message)
{
    lad_peer *peer = message->peer;
    lad_server *server = peer->server;
    lad_user *user;
    LAD_TRY(find_target(message, "free_user", &user));
    LAD_TRY(lad_check_direct(peer, &message->why.error));
    size_t count = user->names.table.count;
    /* The admin pays, as the user may well be past their quota. */
    lad_deletion *deletion = NULL;
    if (count > 0 && server->archive.records.count > 0)
        LAD_TRY(lad_deletion_new(server, user, &peer->user->quota.memory, count, &deletion, &message->why));
    count += each_peer_of(server, user, free_own_names, NULL);
    for (lad_binding *binding; (binding = lad_table_any(&user->names.table));) {
        lad_record *record = deletion ? lad_archive_find(&server->archive, user, binding->name) : NULL;
        if (record)
            lad_deletion_add(deletion, record, binding->name);
        lad_names_unbind(&user->names, binding);
    }
    lad_shortage_relieve(&user->client);
    lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.event = "user_freed", .user = user->name.data},
                  "%s, an admin, freed all tensors of %s (names: %zu)", peer->user->name.data,
                  user->name.data, count);
    if (deletion)
        lad_deletion_submit(deletion, peer, message->id);
    else
        lad_pack_nil(lad_peer_reply(peer, message->id));
    return LAD_OK;
}
