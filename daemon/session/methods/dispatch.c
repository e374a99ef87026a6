#include "daemon/session/methods/methods.h"
#include "daemon/session/methods/regions.h"
#include "protocol/wire/decode.h"

#define MOST_UNAUTHENTICATED_MESSAGES 16

typedef struct method_row {
    const char *name;
    lad_method *handle;
    lad_aftermath *refused;
    bool is_notification;
    bool while_stopping; /* it starts no new work */
} method_row;

static const method_row methods[] = {
    {"run", lad_method_run, lad_refused_keep, false, false},
    {"infeed", lad_method_infeed, lad_refused_infeed, true, false},
    {"write", lad_method_write, lad_refused_write, false, false},
    {"put", lad_method_put, lad_refused_put, false, false},
    {"get", lad_method_get, NULL, false, true},
    {"free", lad_method_free, NULL, false, true},
    {"fail", lad_method_fail, NULL, false, true},
    {"hello", lad_method_hello, NULL, false, false},
    {"cancel", lad_method_cancel, NULL, false, true},
    {"list", lad_method_list, NULL, false, true},
    {"restore", lad_method_restore, NULL, false, true},
    {"save", lad_method_save, NULL, false, false},
    {"status", lad_method_status, NULL, false, true},
    {"cancel_user", lad_method_cancel_user, NULL, false, true},
    {"free_user", lad_method_free_user, NULL, false, true},
    {"open", lad_method_open, NULL, false, false},
    {"close", lad_method_close, lad_refused_keep, false, true},
    {"attach", lad_method_attach, lad_refused_attach, false, false},
    {"detach", lad_method_detach, NULL, false, true},
};

static lad_status find_method(const lad_frame *frame, const method_row **row, lad_error *err)
{
    lad_text name;
    LAD_TRY(lad_decode_text(&frame->method, "the method", &name, err));
    for (const method_row *method = methods; method < methods + LAD_COUNT_OF(methods); method++) {
        if (method->is_notification == (frame->type == LAD_FRAME_NOTIFICATION) &&
            lad_text_is(name, method->name)) {
            *row = method;
            return LAD_OK;
        }
    }
    if (lad_text_is(name, "infeed"))
        return LAD_FAIL(err, LAD_UNKNOWN_METHOD, "`infeed` is a notification, not a request");
    return LAD_FAIL(err, LAD_UNKNOWN_METHOD, "there is no method '%.*s'", LAD_TEXT_ARGS(name));
}

static lad_status unwrap_args(const lad_frame *frame, lad_message *message)
{
    const msgpack_object_array *list = &frame->args.via.array;
    if (frame->args.type == MSGPACK_OBJECT_ARRAY && list->size <= 1) {
        if (list->size == 0 || list->ptr->type == MSGPACK_OBJECT_NIL)
            return LAD_OK;
        if (list->ptr->type == MSGPACK_OBJECT_MAP) {
            message->args = list->ptr;
            return LAD_OK;
        }
    }
    return LAD_FAIL(&message->why.error, LAD_INVALID_ARGUMENT,
                    "the arguments must be a list that holds one map");
}

static lad_status call(const method_row *row, const lad_frame *frame, lad_message *message)
{
    const lad_peer *peer = message->peer;
    const lad_server *server = peer->server;
    lad_error *err = &message->why.error;
    LAD_TRY(unwrap_args(frame, message));
    if (frame->dropped_payload)
        return LAD_FAIL(err, peer->landing.error.status, "%s", peer->landing.error.message);
    if (server->stopping && !row->while_stopping)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "the daemon is %s",
                        server->failed ? "restarting after it lost a device" : "stopping");
    return row->handle(message);
}

static void meet_unauthenticated(const lad_frame *frame, lad_message *message)
{
    lad_peer *peer = message->peer;
    const method_row *row = NULL;
    lad_error *err = &message->why.error;
    if (peer->socket.is_local)
        *err = peer->landing.error;
    else if (peer->socket.is_misdirected)
        lad_error_format(err, LAD_UNAUTHENTICATED, "this port speaks TLS, so its address starts with tls:");
    else if (find_method(frame, &row, NULL) != LAD_OK || row->handle != lad_method_hello)
        lad_error_format(err, LAD_UNAUTHENTICATED, "send `hello` with a token first");
    else if (call(row, frame, message) == LAD_OK)
        return;
    if (frame->type == LAD_FRAME_REQUEST)
        lad_peer_refuse(peer, frame->id, err);
    if (peer->socket.is_local || peer->socket.is_misdirected ||
        ++peer->unauthenticated_messages == MOST_UNAUTHENTICATED_MESSAGES)
        lad_peer_end_input(peer);
}

void lad_methods_dispatch(lad_peer *peer, const lad_frame *frame)
{
    lad_message message;
    message.peer = peer;
    message.id = frame->id;
    message.args = NULL;
    message.why.account = NULL;
    if (!peer->user) {
        meet_unauthenticated(frame, &message);
        return;
    }
    const method_row *row = NULL;
    if (frame->type != LAD_FRAME_REPLY && find_method(frame, &row, &message.why.error) == LAD_OK) {
        if (call(row, frame, &message) == LAD_OK || lad_peer_retry_later(peer, &message.why))
            return;
        if (row->refused)
            row->refused(&message);
    }
    if (frame->type == LAD_FRAME_REQUEST)
        lad_peer_refuse(peer, frame->id, &message.why.error);
}

void lad_methods_forget(lad_peer *peer)
{
    lad_names_clear(&peer->names);
    lad_regions_clear(peer);
}
