/* A session from its link's side: it opens, takes messages for as long as it may, and is detached. */
#include "daemon/session/methods/methods.h"
#include "daemon/session/methods/regions.h"

#include <inttypes.h>
#include <stdlib.h>

/* How far a client may get ahead of its replies. */
#define MOST_PENDING 16384
#define MOST_PENDING_BYTES ((size_t)1 << 30)

/* While it has an upload open, its requests may be waiting for its next `write`. Once it has vanished, its
 * work is cancelled only at the end of its input. */
static bool drains_by_itself(const lad_session *session)
{
    return session->uploads.count == 0 && !session->drops_replies;
}

bool lad_session_takes_input(const lad_session *session, bool is_midway)
{
    if (session->state != LAD_SESSION_OPEN || session->awaits_memory || lad_session_is_busy(session))
        return false;
    const bool too_many =
        session->pending_count - session->channels.count >= MOST_PENDING || session->channels_over_window > 0;
    return is_midway || (!session->stalled && !(too_many && drains_by_itself(session)));
}

void lad_session_note_input(lad_session *session, lad_input_progress progress)
{
    session->input = progress;
}

static void await_memory(lad_session *session)
{
    session->awaits_memory = true;
    if (lad_list_is_empty(&session->update.link))
        lad_deferred_wait(&session->update, &session->core->scheduler.memory_waiters);
}

static void end_memory_wait(lad_timer *timer)
{
    lad_session *session = LAD_OWNER(timer, lad_session, memory_timer);
    session->memory_timed_out = true;
    lad_session_touch(session);
}

/* Pauses the input, if the shortage may clear by itself and this message has not waited too long. */
static bool wait_for_memory(lad_session *session, const lad_refusal *why)
{
    if (session->memory_timed_out || !lad_shortage_may_clear(&session->user->jobs, why))
        return false;
    if (!session->memory_timer.is_set)
        lad_timer_set(&session->core->loop, &session->memory_timer, session->core->settings.memory_wait_ms);
    await_memory(session);
    return true;
}

static bool is_too_far_ahead(const lad_session *session, size_t more_bytes)
{
    const size_t share = session->user->quota.memory.limit / 4;
    return session->pending_bytes > 0 && drains_by_itself(session) &&
           session->pending_bytes + more_bytes > (share < MOST_PENDING_BYTES ? share : MOST_PENDING_BYTES);
}

void lad_session_land(lad_session *session, lad_message *message, lad_text method, lad_text name,
                      lad_payload *payload)
{
    if (message->why.error.status != LAD_OK)
        return;
    if (method.data) {
        message->is_infeed = lad_text_is(method, "infeed");
        if (lad_text_is(method, "write") && lad_upload_land(session, name, payload))
            return;
    }
    lad_buffer *buffer;
    lad_refusal why;
    if (!message->is_infeed && is_too_far_ahead(session, payload->size)) {
        payload->postponed = true;
        await_memory(session);
    } else if (lad_buffer_new(&session->core->memory, &session->user->quota, NULL, payload->size, &buffer,
                              &payload->data, &why) == LAD_OK) {
        lad_buffer_unpin(buffer, NULL);
        payload->owner = buffer;
        message->payload_bytes += payload->size;
    } else if (wait_for_memory(session, &why)) {
        payload->postponed = true;
    } else {
        message->why.error = why.error;
    }
}

/* False if the message has to wait for memory. */
static bool try_message(lad_session *session, lad_message *message)
{
    const uint64_t queued = session->outbox.queued;
    const bool was_backed_up = session->backpressure.closed;
    if (!lad_methods_dispatch(message, wait_for_memory))
        return false;
    /* What a channel's window promises to take, and what adds no reply, is still read. */
    if (session->backpressure.closed && was_backed_up &&
        (message->frame.type == LAD_FRAME_REQUEST || session->outbox.queued != queued))
        session->stalled = true;
    /* Only now are the inputs the job's alone, and free to be overwritten. */
    if (message->frame.store)
        lad_frame_store_release_payloads(message->frame.store);
    lad_timer_cancel(&session->core->loop, &session->memory_timer);
    session->memory_timed_out = false;
    return true;
}

void lad_session_handle(lad_session *session, lad_message *message)
{
    message->session = session;
    message->id = message->frame.id;
    if (try_message(session, message))
        return;
    session->waiting = *message;
    session->waiting.following = (lad_text){NULL, 0};
    message->frame.store = NULL;
    message->has_descriptor = false;
}

static void drop_waiting(lad_session *session)
{
    lad_frame_store_free(session->waiting.frame.store);
    session->waiting.frame.store = NULL;
    lad_message_reset(&session->waiting);
}

static void update(lad_deferred *deferred)
{
    lad_session *session = LAD_OWNER(deferred, lad_session, update);
    if (session->awaits_memory && session->state != LAD_SESSION_CLOSED && !lad_session_is_busy(session)) {
        session->awaits_memory = false;
        session->waiting.why.account = NULL;
        if (session->waiting.frame.store && try_message(session, &session->waiting))
            drop_waiting(session);
        lad_loop_post(&session->core->loop, session->on_change);
    }
    if (session->drops_replies)
        lad_session_note_sent(session, 0);
}

static void return_loan(void *buffer)
{
    lad_buffer_unpin(buffer, NULL);
    lad_buffer_release(buffer);
}

lad_status lad_session_open(lad_core *core, const char *user_name, const lad_origin *origin,
                            lad_deferred *on_change, lad_session **session, lad_error *err)
{
    lad_user *user = lad_users_get(core, user_name);
    if (user && user->connections >= user->settings.connections)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "user %s has %zu connections, and may have %" PRIu64,
                        user_name, user->connections, user->settings.connections);
    lad_session *made = user ? malloc(sizeof *made) : NULL;
    if (!made)
        return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    *made = (lad_session){.core = core,
                          .user = user,
                          .origin = *origin,
                          .references = 1,
                          .on_change = on_change,
                          .names.account = &user->quota.memory,
                          .memory_timer.expire = end_memory_wait};
    lad_deferred_init(&made->update, update);
    lad_list_init(&made->pendings);
    lad_list_init(&made->backpressure.waiters);
    lad_outbox_init(&made->outbox, return_loan);
    made->outbox.spare = &core->spare_outbox;
    lad_list_append(&core->sessions, &made->link);
    lad_list_append(&user->sessions, &made->among_users);
    user->connections++;
    *session = made;
    return LAD_OK;
}

static bool free_next_name(lad_long_work *work)
{
    lad_session *session = LAD_OWNER(work, lad_session, freeing);
    if (lad_names_unbind_first(&session->names))
        return true;
    lad_shortage_count_sending(&session->user->jobs, false);
    lad_session_release(session);
    return false;
}

void lad_session_detach(lad_session *session)
{
    session->on_change = NULL;
    lad_session_close(session);
    lad_timer_cancel(&session->core->loop, &session->memory_timer);
    drop_waiting(session);
    lad_regions_clear(session);
    /* Like a reply on its way, the names give their memory back without a word from any client. */
    lad_shortage_count_sending(&session->user->jobs, true);
    lad_long_work_start(&session->freeing, &session->core->loop, free_next_name);
}
