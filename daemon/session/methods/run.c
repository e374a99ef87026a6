#include "daemon/session/methods/job_request.h"
#include "daemon/session/methods/pipelined_batch.h"
#include "daemon/session/methods/regions.h"
#include "daemon/session/methods/spill.h"

#include <inttypes.h>

/* A spilled result of a GPU stays there, so that its first pieces can leave while the rest come down. Up to
 * this size it comes down sooner whole than in pieces, each of which is a job. */
#define STAYS_ABOVE_BYTES ((size_t)8 << 20)

enum {
    LAYOUT = LAD_STEP_KEY_COUNT,
    DEVICE,
    PRIORITY,
    TIMEOUT,
    STREAM,
    INTO,
    SPILL,
    WINDOW,
    CONSUME,
    PEEK,
    KEY_COUNT
};
static const char *const keys[] = {LAD_STEP_KEYS, "layout", "device", "priority", "timeout_ms", "stream",
                                   "into",        "spill",  "window", "consume",  "peek",       NULL};

static lad_status decode_placement(const lad_session *session, const msgpack_object *const *values,
                                   lad_job_spec *spec, lad_text *stream, lad_error *err)
{
    spec->most_sent_bytes = lad_session_reply_room(session);
    if (values[LAYOUT])
        LAD_TRY(lad_decode_layout(values[LAYOUT], "layout", &spec->layout, err));
    if (values[PRIORITY])
        LAD_TRY(lad_decode_int(values[PRIORITY], "priority", -INT64_MAX, INT64_MAX, &spec->priority, err));
    spec->streamed = values[STREAM] != NULL;
    if (spec->streamed) {
        LAD_TRY(lad_decode_name(values[STREAM], "stream", stream, err));
        if (!spec->op->batched)
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "stream is for batched matrix ops, and %s is none",
                            spec->op->name);
        if (lad_table_find(&session->channels, *stream))
            return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "stream '%.*s' is the name of an open channel",
                            LAD_TEXT_ARGS(*stream));
    }
    return lad_decode_devices(session, values[DEVICE], &spec->devices, err);
}

static lad_status decode_into(lad_session *session, const msgpack_object *value, const lad_step_text *step,
                              lad_task *task, lad_refusal *why)
{
    msgpack_object_array places;
    LAD_TRY(lad_decode_array(value, "into", &places, &why->error));
    if (places.size != (uint32_t)step->output_count)
        return LAD_FAIL(&why->error, LAD_INVALID_ARGUMENT,
                        "into needs one entry for each of the %d outputs, and has %u", step->output_count,
                        places.size);
    for (int o = 0; o < step->output_count; o++) {
        if (places.ptr[o].type == MSGPACK_OBJECT_NIL)
            continue;
        if (step->keep[o].data)
            return LAD_FAIL(&why->error, LAD_INVALID_ARGUMENT, "output %d has an entry in both keep and into",
                            o);
        if (lad_decode_shared_place(session, &places.ptr[o], &task->results[o].buffer, why) != LAD_OK)
            return lad_error_prefix(&why->error, "output %d", o);
    }
    return LAD_OK;
}

static lad_status decode_operands(lad_message *message, const msgpack_object *into, const lad_step_text *step,
                                  lad_core_job *job)
{
    lad_error *err = &message->why.error;
    for (uint32_t i = 0; i < step->inputs.size; i++) {
        const msgpack_object *input = &step->inputs.ptr[i];
        if ((job->views && lad_decode_step_input(&input, &job->views[i], err) != LAD_OK) ||
            lad_decode_source(message, input, &job->sources[i]) != LAD_OK)
            return lad_error_prefix(err, "input %u", i);
    }
    return into ? decode_into(message->session, into, step, &job->task, &message->why) : LAD_OK;
}

/* True for a name of the connection, or a view of one. */
static bool find_own_name(const msgpack_object *input, lad_text *name)
{
    const msgpack_object *given = input->type == MSGPACK_OBJECT_MAP ? lad_map_find(input, "name") : input;
    return lad_decode_name(given, "", name, NULL) == LAD_OK && !lad_name_is_lasting(*name);
}

/* Whether the first input's name, once the consumed ones are gone, will not stand for it any more. */
static bool ends_first_name(const lad_session *session, const lad_step_text *step)
{
    lad_text name;
    return find_own_name(&step->inputs.ptr[0], &name) &&
           ((step->keep[0].size == name.size && memcmp(step->keep[0].data, name.data, name.size) == 0) ||
            !lad_table_find(&session->names.table, name));
}

static lad_status decode_consumed(const msgpack_object *entry, msgpack_object_array inputs, lad_text *name,
                                  lad_error *err)
{
    int64_t index;
    LAD_TRY(lad_decode_int(entry, "an entry of consume", 0, INT64_MAX, &index, err));
    if (index >= inputs.size || !find_own_name(&inputs.ptr[index], name))
        return LAD_FAIL(
            err, LAD_INVALID_ARGUMENT,
            "consume has %" PRId64 ", which is not the index of an input that is a name without @", index);
    return LAD_OK;
}

static lad_status check_consume(const msgpack_object *value, msgpack_object_array inputs, lad_error *err)
{
    msgpack_object_array entries;
    LAD_TRY(lad_decode_array(value, "consume", &entries, err));
    for (uint32_t i = 0; i < entries.size; i++)
        LAD_TRY(decode_consumed(&entries.ptr[i], inputs, &(lad_text){0}, err));
    return LAD_OK;
}

/* Acts on the entries that make sense, so it serves for a refused request too. */
static void consume(const lad_message *message, const lad_error *refusal)
{
    msgpack_object_array entries, inputs;
    if (lad_decode_array(lad_map_find(message->args, "consume"), "", &entries, NULL) != LAD_OK ||
        lad_decode_array(lad_map_find(message->args, "inputs"), "", &inputs, NULL) != LAD_OK)
        return;
    lad_text name;
    for (uint32_t i = 0; i < entries.size; i++)
        if (decode_consumed(&entries.ptr[i], inputs, &name, NULL) == LAD_OK)
            lad_consume_name(message->session, name, refusal);
}

void lad_refused_run(lad_message *message)
{
    consume(message, &message->why.error);
    lad_refused_keep(message);
}

lad_status lad_method_run(lad_message *message)
{
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    lad_job_spec spec = {0};
    lad_step_text step;
    lad_text stream = {"", 0};
    int64_t timeout_ms, window = 0;
    LAD_TRY(lad_decode_map(message->args, "run", keys, values, err));
    LAD_TRY(lad_decode_step(values, &spec, &step, err));
    LAD_TRY(decode_placement(message->session, values, &spec, &stream, err));
    LAD_TRY(lad_decode_timeout(values[TIMEOUT], &timeout_ms, err));
    if (values[WINDOW] && !spec.streamed)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "window is for a run with stream");
    if (values[WINDOW])
        LAD_TRY(lad_decode_int(values[WINDOW], "window", 1, INT64_MAX, &window, err));
    if (values[CONSUME])
        LAD_TRY(check_consume(values[CONSUME], step.inputs, err));
    bool peeks = false;
    if (values[PEEK])
        LAD_TRY(lad_decode_bool(values[PEEK], "peek", &peeks, err));
    size_t spill_above;
    LAD_TRY(lad_decode_spill(message->session, spec.streamed ? NULL : values[SPILL], &spill_above, err));
    if (spill_above != SIZE_MAX)
        spec.most_sent_bytes = SIZE_MAX;
    if (!values[LAD_KEY_KEEP] && !values[INTO] && !values[CONSUME] && !spec.streamed && !spec.has_views &&
        lad_run_pipelined_batch(message, &spec, &step, spill_above))
        return LAD_OK;

    lad_job_request *request;
    LAD_TRY(lad_job_request_new(message, &spec, (int)step.inputs.size, stream, &request));
    request->spill_above = spill_above;
    request->peeks = peeks;
    request->job->task.result_window = (size_t)window;
    request->job->task.stays_above = spill_above > STAYS_ABOVE_BYTES ? spill_above : STAYS_ABOVE_BYTES;
    const lad_status status = decode_operands(message, values[INTO], &step, request->job);
    if (status != LAD_OK) {
        lad_job_request_discard(request);
        return status;
    }
    if (values[CONSUME])
        consume(message, NULL);
    request->job->ends_target_name =
        spec.op->shaping == LAD_SHAPED_BY_UPDATE && ends_first_name(message->session, &step);
    lad_job_request_submit(request, message, step.keep, timeout_ms);
    return LAD_OK;
}
