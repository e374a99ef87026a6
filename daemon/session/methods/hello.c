#include "daemon/session/methods/methods.h"

static void pack_limits(lad_outbox *out, const lad_session *session)
{
    const lad_settings *settings = &session->core->settings;
    lad_pack_map(out, 7);
    lad_pack_uint(lad_pack_key(out, "max_message"), settings->max_message);
    lad_pack_uint(lad_pack_key(out, "max_elements"), LAD_MAX_MESSAGE_ELEMENTS);
    lad_pack_uint(lad_pack_key(out, "max_depth"), LAD_FRAME_MAX_DEPTH);
    lad_pack_uint(lad_pack_key(out, "max_inputs"), LAD_MAX_INPUTS);
    lad_pack_uint(lad_pack_key(out, "memory"), session->user->quota.memory.limit);
    lad_pack_uint(lad_pack_key(out, "connections"), session->user->settings.connections);
    lad_pack_uint(lad_pack_key(out, "regions"), session->origin.is_local ? settings->user_regions : 0);
}

/* The link has logged the client in, so a token changes nothing here. */
lad_status lad_method_hello(lad_message *message)
{
    static const char *const features[] = {"spill",         "fail",       "consume", "window",
                                           "error_details", "list_pages", "views",   "peek"};
    lad_session *session = message->session;
    const lad_core *core = session->core;
    lad_hello hello;
    LAD_TRY(lad_message_decode_hello(message, false, &hello));
    session->outbox.error_details |= hello.error_details;

    lad_outbox *out = lad_session_reply(session, message->id);
    lad_pack_map(out, 8);
    lad_pack_uint(lad_pack_key(out, "version"), LAD_PROTOCOL_VERSION);
    lad_pack_string(lad_pack_key(out, "server"), "linalgd " LAD_VERSION);
    lad_pack_string(lad_pack_key(out, "instance"), core->instance);
    lad_pack_text(lad_pack_key(out, "user"), session->user->name);
    lad_pack_array(lad_pack_key(out, "devices"), (size_t)core->devices.count);
    for (int d = 0; d < core->devices.count; d++) {
        lad_pack_map(out, 2);
        lad_pack_string(lad_pack_key(out, "name"), core->devices.at[d].name);
        lad_pack_string(lad_pack_key(out, "model"), core->devices.at[d].facts.model);
    }
    lad_pack_array(lad_pack_key(out, "ops"), lad_op_count);
    for (size_t i = 0; i < lad_op_count; i++)
        lad_pack_string(out, lad_ops[i].name);
    lad_pack_array(lad_pack_key(out, "features"), LAD_COUNT_OF(features) + core->settings.busy_poll);
    for (size_t i = 0; i < LAD_COUNT_OF(features); i++)
        lad_pack_string(out, features[i]);
    if (core->settings.busy_poll)
        lad_pack_string(out, "busy_poll");
    pack_limits(lad_pack_key(out, "limits"), session);
    return LAD_OK;
}
