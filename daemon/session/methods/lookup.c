#include "daemon/session/methods/lookup.h"

#include "daemon/base/kept_error.h"
#include "daemon/core/saved/loading.h"
#include "daemon/session/methods/operands.h"

lad_status lad_check_direct(const lad_peer *peer, lad_error *err)
{
    if (!lad_socket_is_balanced(&peer->socket))
        return LAD_OK;
    return LAD_FAIL(
        err, LAD_INVALID_ARGUMENT,
        "@ names live in one daemon, and this connection came through a load balancer, which may send "
        "the next one to another; connect to one box by its own address, or use names without @");
}

lad_status lad_check_name(const lad_peer *peer, lad_text name, lad_error *err)
{
    return lad_name_is_lasting(name) ? lad_check_direct(peer, err) : LAD_OK;
}

lad_names *lad_names_for(lad_peer *peer, lad_text name)
{
    return lad_name_is_lasting(name) ? &peer->user->names : &peer->names;
}

lad_status lad_find_binding(lad_peer *peer, lad_text name, lad_binding **binding, lad_error *err)
{
    LAD_TRY(lad_check_name(peer, name, err));
    *binding = lad_names_find(lad_names_for(peer, name), name);
    return *binding ? LAD_OK : LAD_FAIL(err, LAD_NOT_FOUND, "no tensor is named '%.*s'", LAD_TEXT_ARGS(name));
}

lad_status lad_recall_binding(lad_peer *peer, lad_text name, lad_binding **binding, lad_refusal *why)
{
    if (lad_find_binding(peer, name, binding, NULL) == LAD_OK)
        return LAD_OK;
    LAD_TRY(lad_check_name(peer, name, &why->error));
    LAD_TRY(lad_recall_saved(peer->server, peer->user, name, why));
    return lad_find_binding(peer, name, binding, &why->error);
}

static bool can_restore(const lad_peer *peer, const lad_binding *binding)
{
    if (!binding->last_good)
        return false;
    if (binding->has_older && binding->last_good->state != LAD_FUTURE_FAILED)
        return binding->last_good != binding->value;
    lad_record *record = lad_archive_find_live(&peer->server->archive, peer->user, binding->name);
    return record && !binding->on_disk && lad_record_newest(record)->state == LAD_FILE_GOOD;
}

lad_status lad_look_up(lad_peer *peer, lad_text name, lad_future **value, lad_refusal *why)
{
    lad_binding *binding;
    LAD_TRY(lad_recall_binding(peer, name, &binding, why));
    if (lad_binding_is_unloaded(binding))
        LAD_TRY(lad_load_saved(peer->server, peer->user, binding, why));
    *value = binding->value;
    if ((*value)->state != LAD_FUTURE_READY && can_restore(peer, binding))
        return lad_future_advise_restore(*value, name, &why->error);
    return LAD_OK;
}

lad_status lad_bind(lad_peer *peer, lad_text name, lad_future *value, lad_refusal *why)
{
    LAD_TRY(lad_check_name(peer, name, &why->error));
    const lad_status status = lad_names_bind(lad_names_for(peer, name), name, value, why);
    if (status == LAD_OK)
        lad_note_update(&peer->server->archive, peer->user, name);
    return status;
}

/* A failure that takes no memory, and is never freed. */
static lad_future *value_of_no_memory(lad_peer *peer)
{
    static lad_future value = {.references = 1, .state = LAD_FUTURE_FAILED, .error = &lad_out_of_memory};
    if (!value.loop) {
        value.loop = &peer->server->loop;
        value.serial = lad_future_new_serial();
        lad_list_init(&value.waiters);
    }
    return &value;
}

/* `value` is NULL if memory was short. A name that exists can always be bound to a failure, which hides its
 * older tensor, and its saved one, and leaves both for `restore`. */
static lad_status bind_new(lad_peer *peer, lad_text name, lad_future *value, lad_refusal *why)
{
    const lad_status status =
        value ? lad_bind(peer, name, value, why) : LAD_FAIL(&why->error, LAD_INTERNAL, "out of memory");
    if (status == LAD_INTERNAL)
        lad_bind(peer, name, value_of_no_memory(peer), &(lad_refusal){0});
    return status;
}

lad_status lad_bind_pending(lad_peer *peer, lad_text name, lad_future **value, lad_refusal *why)
{
    *value = lad_future_new(&peer->server->loop);
    return bind_new(peer, name, *value, why);
}

void lad_bind_error(lad_peer *peer, const msgpack_object *name, const lad_error *err)
{
    lad_text text;
    lad_refusal unused;
    if (lad_decode_name(name, "", &text, NULL) != LAD_OK)
        return;
    lad_future *value = lad_future_new(&peer->server->loop);
    if (value)
        lad_future_fail(value, err);
    bind_new(peer, text, value, &unused);
    lad_future_release(value);
}
