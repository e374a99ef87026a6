/* `put`, and the `write`s that follow one without data. */
#include "daemon/session/methods/job_request.h"
#include "daemon/session/methods/operands.h"
#include "daemon/session/methods/preload.h"

#include <inttypes.h>
#include <stdlib.h>

/* A piece that did not land in its tensor is copied there: on the loop's thread up to this size. */
#define BRIEF_COPY_BYTES ((size_t)64 << 10)

typedef struct incoming_tensor {
    lad_text name;
    lad_pending pending;
    bool listed; /* in the session's uploads, and so open to more pieces */
    lad_future *future;
    lad_buffer *buffer;
    char *data;
    size_t received;
    int copies; /* of pieces, under way */
    lad_timer silence;
    lad_preload preload;
} incoming_tensor;

typedef struct piece_copy {
    uv_work_t work;
    lad_pending pending;
    incoming_tensor *target;
    lad_buffer *source;
    char *to;
    const char *from;
    size_t size;
} piece_copy;

static void unlist(incoming_tensor *self)
{
    lad_session *session = self->pending.session;
    if (self->listed)
        lad_table_remove(&session->uploads, self);
    self->listed = false;
    lad_timer_cancel(&session->core->loop, &self->silence);
}

static void end_when_done(incoming_tensor *self)
{
    if (self->received == lad_buffer_bytes(self->buffer))
        unlist(self);
    /* Once nothing more is arriving there is nothing to overlap with, and the job may as well upload the
     * rest. */
    if (self->future->state != LAD_FUTURE_PENDING || self->pending.session->uploads.count == 0)
        lad_preload_stop(&self->preload);
    if (self->copies == 0)
        lad_preload_advance(&self->preload, self->received);
    if (self->listed || self->copies > 0 || self->preload.working)
        return;
    lad_buffer_unpin(self->buffer, NULL);
    if (self->future->state == LAD_FUTURE_PENDING)
        lad_future_fulfil(self->future, &self->future->tensor, self->buffer);
    lad_future_release(self->future);
    lad_buffer_release(self->buffer);
    lad_shortage_relieve(&self->pending.session->user->jobs);
    lad_pending_end(&self->pending);
    free(self);
}

static void end_preload_step(lad_preload *preload)
{
    end_when_done(LAD_OWNER(preload, incoming_tensor, preload));
}

void lad_uploads_preload(lad_session *session, const lad_step_text *step, const lad_core_job *job)
{
    if (step->inputs.size > LAD_MAX_NAMED_INPUTS)
        return;
    incoming_tensor *open[LAD_MAX_NAMED_INPUTS] = {0};
    lad_buffer *arriving[LAD_MAX_NAMED_INPUTS] = {0};
    bool any_is_big = false, kept[LAD_MAX_OUTPUTS];
    for (uint32_t i = 0; i < step->inputs.size; i++) {
        lad_text name;
        incoming_tensor *found = lad_decode_text(&step->inputs.ptr[i], "", &name, NULL) == LAD_OK
                                     ? lad_table_find(&session->uploads, name)
                                     : NULL;
        if (!found || found->future != job->sources[i].future)
            continue;
        arriving[i] = found->buffer;
        open[i] =
            !found->preload.device && lad_buffer_bytes(found->buffer) >= LAD_PRELOAD_MIN_BYTES ? found : NULL;
        any_is_big |= open[i] != NULL;
    }
    for (int o = 0; o < LAD_MAX_OUTPUTS; o++)
        kept[o] = step->keep[o].data != NULL;
    lad_device *device = any_is_big ? lad_core_job_likely_device(job, arriving, kept) : NULL;
    for (uint32_t i = 0; i < step->inputs.size && !lad_device_is_host(device); i++) {
        if (open[i]) {
            open[i]->preload.device = device;
            end_when_done(open[i]);
        }
    }
}

static void fail(incoming_tensor *self, const lad_error *err)
{
    if (!self->listed)
        return;
    lad_future_fail(self->future, err);
    unlist(self);
    end_when_done(self);
}

static void give_up(incoming_tensor *self, lad_status status, const char *cause)
{
    lad_error err;
    lad_error_format(&err, status, "the upload of '%.*s' stopped at %zu of %zu bytes: %s",
                     LAD_TEXT_ARGS(self->name), self->received, lad_buffer_bytes(self->buffer), cause);
    fail(self, &err);
}

static void abort_upload(lad_pending *pending, const lad_error *err)
{
    give_up(LAD_OWNER(pending, incoming_tensor, pending), err->status, err->message);
}

static void lose_sender(lad_pending *pending)
{
    const bool ended = pending->session->state != LAD_SESSION_OPEN;
    give_up(LAD_OWNER(pending, incoming_tensor, pending), ended ? LAD_CANCELLED : LAD_UNAVAILABLE,
            ended ? "its connection has ended" : "the daemon is stopping");
}

static void notice_silence(lad_timer *timer)
{
    incoming_tensor *self = LAD_OWNER(timer, incoming_tensor, silence);
    lad_session *session = self->pending.session;
    lad_loop *loop = &session->core->loop;
    const uint64_t timeout_ms = session->core->settings.upload_timeout_ms;
    /* A long piece may still be coming, and a client that is not being read cannot be blamed. */
    const bool under_way =
        session->input.is_midway && uv_now(&loop->uv) - session->input.heard_ms < timeout_ms;
    const bool awaits_its_turn = uv_now(&loop->uv) - session->piece_ms < timeout_ms;
    if (under_way || awaits_its_turn || session->awaits_memory || session->stalled)
        lad_timer_set(loop, timer, timeout_ms);
    else
        give_up(self, LAD_DEADLINE_EXCEEDED, "no piece came within upload_timeout");
}

static void expect_piece(incoming_tensor *self)
{
    lad_core *core = self->pending.session->core;
    lad_timer_set(&core->loop, &self->silence, core->settings.upload_timeout_ms);
    end_when_done(self);
}

void lad_upload_cancel(lad_session *session, lad_text name)
{
    incoming_tensor *older = lad_table_find(&session->uploads, name);
    if (older)
        give_up(older, LAD_CANCELLED, "the name was put again, or freed");
}

lad_status lad_method_fail(lad_message *message)
{
    enum { NAMES, ERROR, KEY_COUNT };
    static const char *const keys[] = {"names", "error", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error, failure;
    msgpack_object_array names;
    lad_text text;
    LAD_TRY(lad_decode_map(message->args, "fail", keys, values, err));
    LAD_TRY(lad_decode_array(values[NAMES], "names", &names, err));
    LAD_TRY(lad_decode_text(values[ERROR], "error", &text, err));
    for (uint32_t i = 0; i < names.size; i++) {
        lad_text name;
        if (lad_decode_name(&names.ptr[i], "", &name, NULL) == LAD_OK)
            LAD_TRY(lad_check_name(message->session, name, err));
    }
    lad_error_parse(&failure, text.size > 0 ? text.data : "", text.size);
    for (uint32_t i = 0; i < names.size; i++) {
        const bool is_name = lad_decode_name(&names.ptr[i], "", &text, NULL) == LAD_OK;
        incoming_tensor *open = is_name ? lad_table_find(&message->session->uploads, text) : NULL;
        if (open)
            fail(open, &failure);
        else
            lad_bind_error(message->session, &names.ptr[i], &failure);
    }
    lad_shortage_relieve(&message->session->user->jobs);
    lad_pack_nil(lad_session_reply(message->session, message->id));
    return LAD_OK;
}

static lad_status open_upload(lad_message *message, lad_text name, const lad_tensor *tensor)
{
    static const lad_pending_kind kind = {.abort = abort_upload, .input_ended = lose_sender};
    lad_session *session = message->session;
    lad_buffer *buffer;
    lad_future *future = NULL;
    void *data;
    LAD_TRY(lad_buffer_new(&session->core->memory, &session->user->quota, NULL, lad_tensor_size(tensor),
                           &buffer, &data, &message->why));
    incoming_tensor *self = NULL;
    lad_status status = lad_bind_pending(session, name, &future, &message->why);
    if (status == LAD_OK && !(self = lad_table_add(&session->uploads, name, sizeof *self)))
        status = LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    if (status != LAD_OK) {
        if (future)
            lad_future_fail(future, &message->why.error);
        lad_future_release(future);
        lad_buffer_release(buffer);
        return status;
    }
    *self = (incoming_tensor){
        .name = self->name,
        .listed = true,
        .future = future,
        .buffer = buffer,
        .data = data,
        .silence.expire = notice_silence,
        .preload = {.loop = &session->core->loop, .buffer = buffer, .stepped = end_preload_step}};
    lad_future_set_shape(future, tensor);
    lad_pending_begin(&self->pending, &kind, session, NULL, -1);
    expect_piece(self);
    return LAD_OK;
}

static void describe_copy(lad_job_request *request, lad_outbox *out)
{
    lad_pack_description(out, (lad_text){request->name, request->name_size},
                         &request->job->task.plan.outputs[0].tensor);
}

/* The client can still change shared memory, so what is kept is a copy. */
static lad_status put_copy(lad_message *message, lad_text name, lad_future *shared)
{
    const lad_job_spec spec = lad_copying_spec(message->session);
    lad_job_request *request;
    LAD_TRY(lad_job_request_new(message, &spec, 1, name, describe_copy, &request));
    request->job->sources[0].future = lad_future_retain(shared);
    lad_job_request_submit(request, message, (lad_text[LAD_MAX_OUTPUTS]){name}, -1);
    return LAD_OK;
}

lad_status lad_method_put(lad_message *message)
{
    enum { NAME, TENSOR, KEY_COUNT };
    static const char *const keys[] = {"name", "tensor", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_session *session = message->session;
    lad_error *err = &message->why.error;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, "put", keys, values, err));
    LAD_TRY(lad_decode_name(values[NAME], "name", &name, err));
    lad_upload_cancel(session, name);

    if (!lad_map_find(values[TENSOR], "data") && !lad_map_find(values[TENSOR], "region")) {
        lad_tensor tensor;
        LAD_TRY(lad_decode_tensor(values[TENSOR], &tensor, err));
        LAD_TRY(open_upload(message, name, &tensor));
        lad_pack_description(lad_session_reply(session, message->id), name, &tensor);
        return LAD_OK;
    }
    lad_future *future;
    LAD_TRY(lad_decode_future(message, values[TENSOR], &future));
    const bool shared = lad_buffer_is_shared(future->buffer);
    const lad_status status =
        shared ? put_copy(message, name, future) : lad_bind(session, name, future, &message->why);
    if (status == LAD_OK && !shared)
        lad_pack_description(lad_session_reply(session, message->id), name, &future->tensor);
    lad_future_release(future);
    return status;
}

void lad_refused_put(lad_message *message)
{
    const msgpack_object *name = lad_map_find(message->args, "name");
    lad_text text;
    if (lad_decode_text(name, "", &text, NULL) == LAD_OK)
        lad_upload_cancel(message->session, text);
    lad_bind_error(message->session, name, &message->why.error);
}

/* Where the name comes after the data, the only open upload is a safe guess: the bytes land where nothing
 * has been written yet, and a piece that is refused does not count. */
bool lad_upload_land(lad_session *session, lad_text name, lad_payload *payload)
{
    incoming_tensor *self = NULL;
    if (name.data)
        self = lad_table_find(&session->uploads, name);
    else if (session->uploads.count == 1)
        self = lad_table_any(&session->uploads);
    if (!self || payload->size > lad_buffer_bytes(self->buffer) - self->received)
        return false;
    payload->data = self->data + self->received;
    payload->owner = lad_buffer_retain(self->buffer);
    return true;
}

static void copy_piece(uv_work_t *work)
{
    const piece_copy *copy = LAD_OWNER(work, piece_copy, work);
    memcpy(copy->to, copy->from, copy->size);
}

static void finish_copy(uv_work_t *work, int status)
{
    (void)status;
    piece_copy *copy = LAD_OWNER(work, piece_copy, work);
    lad_pack_nil(lad_session_reply(copy->pending.session, copy->pending.id));
    lad_buffer_release(copy->source);
    copy->target->copies--;
    end_when_done(copy->target);
    lad_pending_end(&copy->pending);
    free(copy);
}

static lad_status start_copy(lad_message *message, incoming_tensor *self, lad_text data)
{
    lad_session *session = message->session;
    piece_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    *copy = (piece_copy){.target = self,
                         .source = lad_buffer_retain(lad_frame_owner(&message->frame, data.data)),
                         .to = self->data + self->received,
                         .from = data.data,
                         .size = data.size};
    self->copies++;
    lad_pending_begin(&copy->pending, &lad_pending_unstoppable, session, message, -1);
    uv_queue_work(&session->core->loop.uv, &copy->work, copy_piece, finish_copy);
    return LAD_OK;
}

static lad_status explain_missing_upload(lad_session *session, lad_text name, lad_error *err)
{
    lad_binding *binding;
    LAD_TRY(lad_find_binding(session, name, &binding, err));
    const lad_future *future = binding->future;
    if (future->state == LAD_FUTURE_FAILED && !lad_binding_is_unloaded(binding))
        return LAD_FAIL(err, future->error->status, "%s", future->error->message);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "'%.*s' expects no more bytes on this connection",
                    LAD_TEXT_ARGS(name));
}

lad_status lad_method_write(lad_message *message)
{
    enum { NAME, OFFSET, DATA, KEY_COUNT };
    static const char *const keys[] = {"name", "offset", "data", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    lad_text name, data;
    int64_t offset;
    LAD_TRY(lad_decode_map(message->args, "write", keys, values, err));
    LAD_TRY(lad_decode_name(values[NAME], "name", &name, err));
    LAD_TRY(lad_decode_int(values[OFFSET], "offset", 0, INT64_MAX, &offset, err));
    LAD_TRY(lad_decode_text(values[DATA], "data", &data, err));
    incoming_tensor *self = lad_table_find(&message->session->uploads, name);
    if (!self)
        return explain_missing_upload(message->session, name, err);
    const size_t total = lad_buffer_bytes(self->buffer);
    if ((size_t)offset != self->received || data.size > total - self->received)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "a piece of %zu bytes at offset %" PRId64
                        " does not fit '%.*s', which has %zu of its %zu",
                        data.size, offset, LAD_TEXT_ARGS(name), self->received, total);

    char *to = self->data + self->received;
    if (data.data != to && data.size > BRIEF_COPY_BYTES) {
        LAD_TRY(start_copy(message, self, data));
    } else {
        if (data.data != to)
            memcpy(to, data.data, data.size);
        lad_pack_nil(lad_session_reply(message->session, message->id));
    }
    self->received += data.size;
    if (data.size > 0)
        message->session->piece_ms = uv_now(&message->session->core->loop.uv);
    expect_piece(self);
    return LAD_OK;
}

void lad_refused_write(lad_message *message)
{
    lad_text name;
    if (lad_decode_text(lad_map_find(message->args, "name"), "", &name, NULL) != LAD_OK)
        return;
    incoming_tensor *self = lad_table_find(&message->session->uploads, name);
    if (self)
        fail(self, &message->why.error);
}
