#include "daemon/links/login.h"
#include "daemon/session/methods/methods.h"
#include "protocol/wire/decode.h"

static void pack_limits(lad_outbox *out, const lad_peer *peer)
{
    const struct {
        const char *name;
        uint64_t value;
    } limits[] = {
        {"max_message", peer->server->settings.max_message},
        {"max_elements", LAD_MAX_MESSAGE_ELEMENTS},
        {"max_depth", LAD_FRAME_MAX_DEPTH},
        {"max_inputs", LAD_MAX_INPUTS},
        {"memory", peer->user->quota.memory.limit},
        {"connections", peer->user->settings.connections},
        {"regions", peer->socket.is_local ? peer->server->settings.user_regions : 0},
    };
    lad_pack_map(out, LAD_COUNT_OF(limits));
    for (size_t i = 0; i < LAD_COUNT_OF(limits); i++) {
        lad_pack_string(out, limits[i].name);
        lad_pack_uint(out, limits[i].value);
    }
}

static void greet(lad_peer *peer, uint32_t id)
{
    const lad_server *server = peer->server;
    lad_outbox *out = lad_peer_reply(peer, id);
    lad_pack_map(out, 8);
    lad_pack_string(out, "version");
    lad_pack_uint(out, LAD_PROTOCOL_VERSION);
    lad_pack_string(out, "server");
    lad_pack_string(out, "linalgd " LAD_VERSION);
    lad_pack_string(out, "instance");
    lad_pack_string(out, server->instance);
    lad_pack_string(out, "user");
    lad_pack_text(out, peer->user->name);
    lad_pack_string(out, "devices");
    lad_pack_array(out, (size_t)server->devices.count);
    for (int d = 0; d < server->devices.count; d++) {
        lad_pack_map(out, 2);
        lad_pack_string(out, "name");
        lad_pack_string(out, server->devices.at[d].name);
        lad_pack_string(out, "model");
        lad_pack_string(out, server->devices.at[d].facts.model);
    }
    lad_pack_string(out, "ops");
    lad_pack_array(out, lad_op_count);
    for (size_t i = 0; i < lad_op_count; i++)
        lad_pack_string(out, lad_ops[i].name);
    lad_pack_string(out, "features");
    lad_pack_array(out, 2);
    lad_pack_string(out, "spill");
    lad_pack_string(out, "fail");
    lad_pack_string(out, "limits");
    pack_limits(out, peer);
}

/* A client asks this before it trusts a tcp: address with its token. It is no login, and is not logged. */
static lad_status answer_probe(lad_peer *peer, uint32_t id, lad_error *err)
{
    if (peer->user || peer->unauthenticated_messages > 0)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "a probe must be the first message over the network");
    if (peer->socket.tls)
        return LAD_FAIL(err, LAD_UNAUTHENTICATED,
                        "this port speaks TLS, and a proxy in front of it does not");
    peer->unauthenticated_messages++;
    lad_outbox *out = lad_peer_reply(peer, id);
    lad_pack_map(out, 1);
    lad_pack_string(out, "port");
    lad_pack_string(out, "linalgd tcp");
    return LAD_OK;
}

lad_status lad_method_hello(lad_message *message)
{
    enum { VERSION, TOKEN, CLIENT, PROBE, KEY_COUNT };
    static const char *const keys[] = {"version", "token", "client", "probe", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_peer *peer = message->peer;
    lad_error *err = &message->why.error;
    lad_text token = {"", 0}, client;
    bool probe = false;
    LAD_TRY(lad_decode_map(message->args, "hello", keys, values, err));
    if (values[VERSION])
        LAD_TRY(lad_decode_int(values[VERSION], "version", 1, INT64_MAX, &(int64_t){0}, err));
    if (values[CLIENT])
        LAD_TRY(lad_decode_text(values[CLIENT], "client", &client, err));
    if (values[TOKEN])
        LAD_TRY(lad_decode_text(values[TOKEN], "token", &token, err));
    if (values[PROBE])
        LAD_TRY(lad_decode_bool(values[PROBE], "probe", &probe, err));
    if (probe)
        return answer_probe(peer, message->id, err);

    /* Once a connection has its user, a token changes nothing and is not looked at. */
    if (!peer->user && token.size == 0 && lad_certificate_was_shown(peer->socket.tls)) {
        LAD_TRY(lad_login_by_certificate(peer, err));
    } else if (!peer->user) {
        if (token.size == 0) {
            lad_incident_login_refused(peer, NULL, "it gave no token");
            return LAD_FAIL(err, LAD_UNAUTHENTICATED, "a connection over the network needs a token");
        }
        const char *name = lad_users_match_token(&peer->server->settings, token);
        if (!name) {
            lad_login_refuse_slowly(peer, message->id,
                                    &(lad_error){LAD_UNAUTHENTICATED, "no user has that token"});
            return LAD_OK;
        }
        LAD_TRY(lad_login(peer, name, err));
        peer->token_sha256 = peer->user->settings.token_sha256;
    }
    greet(peer, message->id);
    return LAD_OK;
}
