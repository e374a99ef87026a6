#include "daemon/session/methods/operands.h"

#include "daemon/session/methods/regions.h"

/* Long enough for anybody, and short enough to add to a clock. */
#define MOST_TIMEOUT_MS (INT64_C(1) << 50)

lad_status lad_decode_lasting_name(const msgpack_object *args, const char *method, lad_text *name,
                                   lad_error *err)
{
    const msgpack_object *value;
    LAD_TRY(lad_decode_map(args, method, (const char *const[]){"name", NULL}, &value, err));
    LAD_TRY(lad_decode_name(value, "name", name, err));
    if (!lad_name_is_lasting(*name))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "only an @ name can be %sd, and '%.*s' is none", method,
                        LAD_TEXT_ARGS(*name));
    return LAD_OK;
}

lad_status lad_decode_timeout(const msgpack_object *value, int64_t *timeout_ms, lad_error *err)
{
    double ms = -1;
    if (value) {
        LAD_TRY(lad_decode_real(value, "timeout_ms", &ms, err));
        if (!(ms >= 0))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "timeout_ms must be at least 0, not %g", ms);
    }
    *timeout_ms = ms < (double)MOST_TIMEOUT_MS ? (int64_t)ms : MOST_TIMEOUT_MS;
    return LAD_OK;
}

lad_status lad_decode_devices(const lad_session *session, const msgpack_object *value, uint32_t *devices,
                              lad_error *err)
{
    lad_text name;
    *devices = (1U << session->core->devices.count) - 1;
    if (!value)
        return LAD_OK;
    LAD_TRY(lad_decode_text(value, "device", &name, err));
    return lad_devices_select(&session->core->devices, name, devices, err);
}

void lad_refused_keep(lad_message *message)
{
    const msgpack_object *keep = lad_map_find(message->args, "keep");
    if (!keep || keep->type != MSGPACK_OBJECT_ARRAY) {
        lad_bind_error(message->session, keep, &message->why.error);
        return;
    }
    for (uint32_t i = 0; i < keep->via.array.size; i++)
        lad_bind_error(message->session, &keep->via.array.ptr[i], &message->why.error);
}

static lad_status buffer_of(lad_message *message, const msgpack_object *map, lad_tensor *tensor,
                            lad_buffer **buffer)
{
    lad_session *session = message->session;
    lad_refusal *why = &message->why;
    if (lad_map_find(map, "region"))
        return lad_decode_shared_tensor(session, map, tensor, buffer, why);
    LAD_TRY(lad_decode_tensor(map, tensor, &why->error));
    if (!tensor->data)
        return LAD_FAIL(&why->error, LAD_INVALID_ARGUMENT, "data is missing");
    const size_t bytes = lad_tensor_size(tensor);
    lad_buffer *landed =
        bytes >= LAD_PAYLOAD_MIN_BYTES ? lad_frame_owner(&message->frame, tensor->data) : NULL;
    if (landed) {
        *buffer = lad_buffer_retain(landed);
        return LAD_OK;
    }
    void *data;
    LAD_TRY(lad_buffer_new(&session->core->memory, &session->user->quota, NULL, bytes, buffer, &data, why));
    memcpy(data, tensor->data, bytes);
    lad_buffer_unpin(*buffer, NULL);
    return LAD_OK;
}

lad_status lad_decode_future(lad_message *message, const msgpack_object *tensor, lad_future **future)
{
    lad_tensor header;
    lad_buffer *buffer;
    LAD_TRY(buffer_of(message, tensor, &header, &buffer));
    *future = lad_future_new(&message->session->core->loop);
    if (*future)
        lad_future_fulfil(*future, &header, buffer);
    lad_buffer_release(buffer);
    return *future ? LAD_OK : LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
}

lad_status lad_decode_source(lad_message *message, const msgpack_object *input, lad_job_source *source)
{
    lad_refusal *why = &message->why;
    *source = (lad_job_source){0};
    if (input->type == MSGPACK_OBJECT_MAP)
        return lad_decode_future(message, input, &source->future);
    if (lad_value_is_text(input)) {
        lad_text name;
        LAD_TRY(lad_decode_name(input, "the name", &name, &why->error));
        LAD_TRY(lad_look_up(message->session, name, &source->future, why));
        lad_future_retain(source->future);
        return LAD_OK;
    }
    if (lad_decode_number(input, "", &source->number, NULL) == LAD_OK)
        return LAD_OK;
    return LAD_FAIL(&why->error, LAD_INVALID_ARGUMENT, "expected a tensor, a name or a number, not %s",
                    lad_value_kind(input));
}

lad_status lad_decode_step_input(const msgpack_object **input, lad_tensor_view *view, lad_error *err)
{
    if (!lad_value_is_view(*input))
        return LAD_OK;
    LAD_TRY(lad_view_decode(*input, view, input, err));
    return lad_decode_name(*input, "name", &(lad_text){0}, err);
}

static lad_status decode_keep(const msgpack_object *value, const lad_op *op, lad_step_text *step,
                              lad_error *err)
{
    msgpack_object_array names;
    LAD_TRY(lad_decode_array(value, "keep", &names, err));
    if (names.size != (uint32_t)step->output_count)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "keep needs one entry for each output: %s gives %d here, and keep has %u", op->name,
                        step->output_count, names.size);
    for (int o = 0; o < step->output_count; o++) {
        lad_text *name = &step->keep[o];
        if (names.ptr[o].type == MSGPACK_OBJECT_NIL)
            continue;
        LAD_TRY(lad_decode_name(&names.ptr[o], "an entry of keep", name, err));
        for (const lad_text *other = step->keep; other < name; other++)
            if (other->size == name->size && memcmp(other->data, name->data, name->size) == 0)
                return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "keep has the name '%.*s' twice",
                                LAD_TEXT_ARGS(*name));
    }
    return LAD_OK;
}

lad_status lad_decode_step(const msgpack_object *const *values, lad_job_spec *spec, lad_step_text *step,
                           lad_error *err)
{
    lad_text name;
    LAD_TRY(lad_decode_text(values[LAD_KEY_OP], "op", &name, err));
    spec->op = lad_op_find(name);
    if (!spec->op)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "there is no op '%.*s'; `hello` lists them",
                        LAD_TEXT_ARGS(name));
    LAD_TRY(lad_options_decode(spec->op, values[LAD_KEY_OPTIONS], &spec->options, err));
    if (values[LAD_KEY_VERIFY])
        LAD_TRY(
            lad_options_set(spec->op, lad_text_of("verify"), values[LAD_KEY_VERIFY], &spec->options, err));
    spec->check = true;
    if (values[LAD_KEY_CHECK])
        LAD_TRY(lad_decode_bool(values[LAD_KEY_CHECK], "check", &spec->check, err));

    *step = (lad_step_text){.output_count = lad_op_output_count(spec->op, &spec->options)};
    if (values[LAD_KEY_INPUTS])
        LAD_TRY(lad_decode_array(values[LAD_KEY_INPUTS], "inputs", &step->inputs, err));
    LAD_TRY(lad_op_check_input_count(spec->op, step->inputs.size, err));
    for (uint32_t i = 0; i < step->inputs.size; i++)
        spec->has_views |= lad_value_is_view(&step->inputs.ptr[i]);
    return values[LAD_KEY_KEEP] ? decode_keep(values[LAD_KEY_KEEP], spec->op, step, err) : LAD_OK;
}

lad_job_spec lad_copying_spec(const lad_session *session)
{
    lad_job_spec spec = {.op = lad_op_find(lad_text_of("slice")), .most_sent_bytes = SIZE_MAX};
    lad_option_mark_given(&spec.options, LAD_OPT_RANGES); /* with no range, so all of it */
    lad_decode_devices(session, NULL, &spec.devices, NULL);
    return spec;
}

void lad_pack_loan(lad_outbox *out, lad_buffer *buffer, const void *data, size_t size)
{
    const bool lent = size >= LAD_PAYLOAD_MIN_BYTES;
    if (lent)
        lad_buffer_try_pin_host(lad_buffer_retain(buffer));
    lad_pack_data(lad_pack_key(out, "data"), data, size, lent ? buffer : NULL);
}

void lad_pack_description(lad_outbox *out, lad_text name, const lad_tensor *tensor)
{
    lad_pack_tensor_header(out, tensor, 1);
    lad_pack_text(lad_pack_key(out, "name"), name);
}

void lad_pack_outfeed(lad_outbox *out, lad_text channel, uint64_t seq, size_t more)
{
    lad_pack_notification(out, "outfeed");
    lad_pack_map(out, 2 + more);
    lad_pack_string(out, "channel");
    if (channel.data)
        lad_pack_text(out, channel);
    else
        lad_pack_nil(out);
    lad_pack_uint(lad_pack_key(out, "seq"), seq);
}
