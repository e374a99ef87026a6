#include "daemon/session/methods/methods.h"

static void pack_limits(lad_outbox *out, const lad_session *session)
{
    const struct {
        const char *name;
        uint64_t value;
    } limits[] = {
        {"max_message", session->core->settings.max_message},
        {"max_elements", LAD_MAX_MESSAGE_ELEMENTS},
        {"max_depth", LAD_FRAME_MAX_DEPTH},
        {"max_inputs", LAD_MAX_INPUTS},
        {"memory", session->user->quota.memory.limit},
        {"connections", session->user->settings.connections},
        {"regions", session->origin.is_local ? session->core->settings.user_regions : 0},
    };
    lad_pack_map(out, LAD_COUNT_OF(limits));
    for (size_t i = 0; i < LAD_COUNT_OF(limits); i++) {
        lad_pack_string(out, limits[i].name);
        lad_pack_uint(out, limits[i].value);
    }
}

static void greet(lad_session *session, uint32_t id)
{
    const lad_core *core = session->core;
    lad_outbox *out = lad_session_reply(session, id);
    lad_pack_map(out, 8);
    lad_pack_string(out, "version");
    lad_pack_uint(out, LAD_PROTOCOL_VERSION);
    lad_pack_string(out, "server");
    lad_pack_string(out, "linalgd " LAD_VERSION);
    lad_pack_string(out, "instance");
    lad_pack_string(out, core->instance);
    lad_pack_string(out, "user");
    lad_pack_text(out, session->user->name);
    lad_pack_string(out, "devices");
    lad_pack_array(out, (size_t)core->devices.count);
    for (int d = 0; d < core->devices.count; d++) {
        lad_pack_map(out, 2);
        lad_pack_string(out, "name");
        lad_pack_string(out, core->devices.at[d].name);
        lad_pack_string(out, "model");
        lad_pack_string(out, core->devices.at[d].facts.model);
    }
    lad_pack_string(out, "ops");
    lad_pack_array(out, lad_op_count);
    for (size_t i = 0; i < lad_op_count; i++)
        lad_pack_string(out, lad_ops[i].name);
    lad_pack_string(out, "features");
    static const char *const features[] = {"spill", "fail", "consume", "window", "error_details"};
    lad_pack_array(out, LAD_COUNT_OF(features));
    for (size_t i = 0; i < LAD_COUNT_OF(features); i++)
        lad_pack_string(out, features[i]);
    lad_pack_string(out, "limits");
    pack_limits(out, session);
}

/* The link has logged the client in, so a token changes nothing here. */
lad_status lad_method_hello(lad_message *message)
{
    lad_hello hello;
    LAD_TRY(lad_message_decode_hello(message, false, &hello));
    message->session->outbox.error_details |= hello.error_details;
    greet(message->session, message->id);
    return LAD_OK;
}
