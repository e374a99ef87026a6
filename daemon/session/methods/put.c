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
    bool is_timed; /* by upload_timeout, as it is unless the client has left the pace to the daemon */
    lad_arrival arrival;
    char *data;
    size_t bytes, received;
    lad_list held_writes; /* oldest first */
    int copies;           /* of pieces, under way */
    lad_timer silence;
    lad_preload preload;
} incoming_tensor;

/* A `write` into a window is answered only when its bytes have been given back. That tells the client when to
 * send more, so reading never has to pause. */
typedef struct held_write {
    lad_list link;
    uint32_t id;
    size_t end;
} held_write;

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

static void answer_held_writes(incoming_tensor *self)
{
    lad_session *session = self->pending.session;
    LAD_LIST_EACH (link, &self->held_writes) {
        held_write *held = LAD_OWNER(link, held_write, link);
        if (self->listed && held->end > self->arrival.released)
            return;
        lad_session_conclude(session, held->id, self->future->error);
        lad_account_refund(&session->user->quota.memory, sizeof *held);
        lad_list_remove(link);
        free(held);
    }
}

/* After any change: tells the jobs and the client what is new, and ends the upload if it is done. */
static void update(incoming_tensor *self)
{
    lad_session *session = self->pending.session;
    lad_arrival *arrival = &self->arrival;
    const bool has_failed = self->future->state != LAD_FUTURE_PENDING;
    if (has_failed || self->received == self->bytes)
        unlist(self);
    answer_held_writes(self);
    if (self->copies == 0)
        arrival->landed = self->received;
    lad_loop_wake(&session->core->loop, &arrival->waiters);

    self->preload.device = self->bytes >= LAD_PRELOAD_MIN_BYTES ? arrival->wanted : NULL;
    /* Once nothing more is arriving there is nothing to overlap with, and the job may as well upload the
     * rest. */
    if (has_failed || session->uploads.count == 0)
        lad_preload_stop(&self->preload);
    lad_preload_advance(&self->preload, arrival->landed);
    if (self->listed || self->copies > 0 || self->preload.working)
        return;
    lad_deferred_cancel(&arrival->changed);
    lad_buffer_unpin(arrival->buffer, NULL);
    if (!has_failed)
        lad_future_fulfil(self->future, &self->future->tensor, arrival->buffer);
    lad_future_release(self->future);
    lad_buffer_release(arrival->buffer);
    lad_shortage_relieve(&self->pending.session->user->jobs);
    lad_pending_end(&self->pending);
    free(self);
}

static void notice_change(lad_deferred *deferred)
{
    update(LAD_OWNER(deferred, incoming_tensor, arrival.changed));
}

static void fail(incoming_tensor *self, const lad_error *err)
{
    if (!self->listed)
        return;
    lad_future_fail(self->future, err);
    update(self);
}

static void give_up(incoming_tensor *self, lad_status status, const char *cause)
{
    lad_error err;
    lad_error_format(&err, status, "the upload of '%.*s' stopped at %zu of %zu bytes: %s",
                     LAD_TEXT_ARGS(self->name), self->received, self->bytes, cause);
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
    if (under_way || awaits_its_turn || session->awaits_memory || session->stalled ||
        lad_session_is_busy(session))
        lad_timer_set(loop, timer, timeout_ms);
    else
        give_up(self, LAD_DEADLINE_EXCEEDED, "no piece came within upload_timeout");
}

static void expect_piece(incoming_tensor *self)
{
    lad_core *core = self->pending.session->core;
    if (self->is_timed)
        lad_timer_set(&core->loop, &self->silence, core->settings.upload_timeout_ms);
    update(self);
}

void lad_upload_cancel(lad_session *session, lad_text name)
{
    incoming_tensor *older = lad_table_find(&session->uploads, name);
    if (older)
        give_up(older, LAD_CANCELLED, "the name was put again, or freed");
}

void lad_consume_name(lad_session *session, lad_text name, const lad_error *refusal)
{
    incoming_tensor *open = lad_table_find(&session->uploads, name);
    if (refusal && open && open->arrival.window > 0)
        fail(open, refusal);
    lad_binding *binding = lad_names_find(&session->names, name);
    if (binding)
        lad_names_unbind(&session->names, binding);
}

bool lad_upload_fail(lad_session *session, lad_text name, const lad_error *err)
{
    incoming_tensor *open = lad_table_find(&session->uploads, name);
    if (open)
        fail(open, err);
    return open != NULL;
}

/* A window of one matrix cannot be made smaller, so it may take all that is free. */
static lad_status check_room(const lad_quota *quota, const lad_tensor *tensor, size_t window,
                             lad_refusal *why)
{
    size_t matrix_bytes = lad_dtype_bytes(tensor->dtype);
    for (int axis = tensor->rank > 2 ? tensor->rank - 2 : 0; axis < tensor->rank; axis++)
        matrix_bytes *= (size_t)tensor->shape[axis];
    const size_t room = lad_task_window_room(quota);
    if (window <= room || window <= matrix_bytes)
        return LAD_OK;
    why->account = &quota->memory;
    why->bytes = window;
    return LAD_FAIL(&why->error, LAD_QUOTA_EXCEEDED, "%s has room for a window of %s, not %s",
                    quota->memory.label, lad_size_format(room).text, lad_size_format(window).text);
}

static lad_status open_upload(lad_message *message, lad_text name, const lad_tensor *tensor, size_t window)
{
    static const lad_pending_kind kind = {.abort = abort_upload, .input_ended = lose_sender};
    lad_session *session = message->session;
    lad_buffer *buffer;
    lad_future *future = NULL;
    void *data;
    const size_t bytes = lad_tensor_size(tensor);
    const bool is_timed = window == 0;
    if (window >= bytes)
        window = 0;
    LAD_TRY(check_room(&session->user->quota, tensor, window, &message->why));
    LAD_TRY(lad_buffer_new(&session->core->memory, &session->user->quota, NULL, window > 0 ? window : bytes,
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
        .arrival = {.buffer = buffer, .window = window},
        .data = data,
        .bytes = bytes,
        .is_timed = is_timed,
        .silence.expire = notice_silence,
        .preload = {.loop = &session->core->loop, .buffer = buffer, .stepped = &self->arrival.changed}};
    lad_list_init(&self->held_writes);
    lad_list_init(&self->arrival.waiters);
    lad_deferred_init(&self->arrival.changed, notice_change);
    lad_future_set_shape(future, tensor);
    future->arrival = &self->arrival;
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
    LAD_TRY(lad_job_request_new(message, &spec, 1, name, &request));
    request->reply = describe_copy;
    request->job->sources[0].future = lad_future_retain(shared);
    lad_job_request_submit(request, message, (lad_text[LAD_MAX_OUTPUTS]){name}, -1);
    return LAD_OK;
}

lad_status lad_method_put(lad_message *message)
{
    enum { NAME, TENSOR, WINDOW, KEY_COUNT };
    static const char *const keys[] = {"name", "tensor", "window", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_session *session = message->session;
    lad_error *err = &message->why.error;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, "put", keys, values, err));
    LAD_TRY(lad_decode_name(values[NAME], "name", &name, err));
    lad_upload_cancel(session, name);

    const bool in_pieces = !lad_map_find(values[TENSOR], "data") && !lad_map_find(values[TENSOR], "region");
    int64_t window = 0;
    if (values[WINDOW] && (!in_pieces || lad_name_is_lasting(name)))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "window is for a tensor without data, under a name without @");
    if (values[WINDOW])
        LAD_TRY(lad_decode_int(values[WINDOW], "window", 1, INT64_MAX, &window, err));
    if (in_pieces) {
        lad_tensor tensor;
        LAD_TRY(lad_decode_tensor(values[TENSOR], &tensor, err));
        static const lad_error ended = {LAD_CANCELLED, "its upload ended before it began"};
        LAD_TRY(message->is_superseded ? lad_check_name(session, name, err)
                                       : open_upload(message, name, &tensor, (size_t)window));
        if (message->is_superseded)
            lad_bind_error(session, values[NAME], &ended);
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
    if (lad_value_is_text(name))
        lad_upload_cancel(message->session, lad_value_text(name));
    lad_bind_error(message->session, name, &message->why.error);
}

/* Where the next piece belongs; NULL if it would pass the end of the tensor or of its window. */
static char *find_place(const incoming_tensor *self, size_t size)
{
    const size_t window = self->arrival.window, at = window > 0 ? self->received % window : self->received;
    if (size > self->bytes - self->received ||
        (window > 0 && (size > window - at || self->received + size - self->arrival.released > window)))
        return NULL;
    return self->data + at;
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
    payload->data = self ? find_place(self, payload->size) : NULL;
    if (!payload->data)
        return false;
    payload->owner = lad_buffer_retain(self->arrival.buffer);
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
    if (copy->pending.has_id)
        lad_pack_nil(lad_session_reply(copy->pending.session, copy->pending.id));
    lad_buffer_release(copy->source);
    copy->target->copies--;
    update(copy->target);
    lad_pending_end(&copy->pending);
    free(copy);
}

static lad_status start_copy(lad_message *message, incoming_tensor *self, char *to, lad_text data)
{
    lad_session *session = message->session;
    piece_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    *copy = (piece_copy){.target = self,
                         .source = lad_buffer_retain(lad_frame_owner(&message->frame, data.data)),
                         .to = to,
                         .from = data.data,
                         .size = data.size};
    self->copies++;
    lad_pending_begin(&copy->pending, &lad_pending_unstoppable, session,
                      self->arrival.window > 0 ? NULL : message, -1);
    uv_queue_work(&session->core->loop.uv, &copy->work, copy_piece, finish_copy);
    return LAD_OK;
}

static lad_status explain_missing_upload(lad_session *session, lad_text name, lad_error *err)
{
    lad_binding *binding;
    LAD_TRY(lad_find_binding(session, name, &binding, err));
    const lad_future *future = binding->future;
    if (future->state == LAD_FUTURE_FAILED && !lad_binding_is_unloaded(binding))
        return (*err = *future->error).status;
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "'%.*s' expects no more bytes on this connection",
                    LAD_TEXT_ARGS(name));
}

static lad_status refuse_piece(const incoming_tensor *self, int64_t offset, size_t size, lad_error *err)
{
    if ((size_t)offset != self->received || size > self->bytes - self->received)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "a piece of %zu bytes at offset %" PRId64
                        " does not fit '%.*s', which has %zu of its %zu",
                        size, offset, LAD_TEXT_ARGS(self->name), self->received, self->bytes);
    return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                    "a piece of %zu bytes at offset %" PRId64
                    " overruns the window of '%.*s': at most %zu bytes "
                    "may be unanswered, and no piece may cross a multiple of that",
                    size, offset, LAD_TEXT_ARGS(self->name), self->arrival.window);
}

static lad_status hold_write(lad_message *message, incoming_tensor *self, size_t end)
{
    held_write *held =
        lad_account_new_record(&message->session->user->quota.memory, sizeof *held, &message->why);
    if (!held)
        return message->why.error.status;
    *held = (held_write){.id = message->id, .end = end};
    lad_list_append(&self->held_writes, &held->link);
    return LAD_OK;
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
    char *to = (size_t)offset == self->received ? find_place(self, data.size) : NULL;
    if (!to)
        return refuse_piece(self, offset, data.size, err);

    const bool is_held = self->arrival.window > 0,
               copies_later = data.data != to && data.size > BRIEF_COPY_BYTES;
    if (is_held)
        LAD_TRY(hold_write(message, self, self->received + data.size));
    if (copies_later && start_copy(message, self, to, data) != LAD_OK) {
        fail(self, err); /* which answers a write that is held */
        return is_held ? LAD_OK : err->status;
    }
    if (!copies_later && data.data != to)
        memcpy(to, data.data, data.size);
    if (!copies_later && !is_held)
        lad_pack_nil(lad_session_reply(message->session, message->id));
    self->received += data.size;
    if (data.size > 0) {
        message->session->piece_ms = uv_now(&message->session->core->loop.uv);
        lad_sequence_note_progress(message->session->sequence);
    }
    expect_piece(self);
    return LAD_OK;
}

void lad_refused_write(lad_message *message)
{
    const msgpack_object *name = lad_map_find(message->args, "name");
    incoming_tensor *self =
        lad_value_is_text(name) ? lad_table_find(&message->session->uploads, lad_value_text(name)) : NULL;
    if (self)
        fail(self, &message->why.error);
}
