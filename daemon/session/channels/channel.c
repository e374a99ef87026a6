/* `open`, `infeed` and `close`: a channel's items, started when their turn comes and answered in order. */
#include "daemon/base/kept_error.h"
#include "daemon/session/channels/item.h"

#include <stdlib.h>

#define WINDOW_ITEMS 1024
#define MOST_WINDOW_BYTES ((size_t)256 << 20)
/* How many items without state run at once. */
#define OVERLAP 8

typedef struct kept_name {
    int slot;
    lad_future *future;
} kept_name;

typedef struct channel {
    lad_text name;
    lad_pending pending; /* gets the id of `close` */
    lad_channel_program program;
    lad_deferred pump;
    lad_list items;      /* unanswered, oldest first */
    lad_list *unstarted; /* the first of them that is not started, or the list itself */
    size_t count, started, bytes, window_bytes;
    bool over_window;
    uint64_t answered;

    bool closing;
    const lad_error *failure; /* the answer to `close`, if it was cut short */
    kept_name *keep;
    size_t keep_count;
} channel;

static void update_window(channel *self)
{
    lad_session *session = self->pending.session;
    const bool over = self->count > WINDOW_ITEMS || (self->count > 1 && self->bytes > self->window_bytes);
    session->channels_over_window += (size_t)over - (size_t)self->over_window;
    self->over_window = over;
}

static void settle_kept(channel *self, const kept_name *kept)
{
    static const lad_error no_tensor = {
        LAD_NOT_FOUND,
        "when its channel closed, this name stood for nothing, a bare number or shared memory"};
    lad_future *last = self->program.slots[kept->slot].future;
    if (self->failure || !last)
        lad_future_fail(kept->future, self->failure ? self->failure : &no_tensor);
    else
        lad_future_follow(kept->future, last, NULL, &self->pending.session->user->quota.memory);
    lad_future_release(kept->future);
}

static void end_channel(channel *self)
{
    lad_pending *pending = &self->pending;
    lad_session *session = pending->session;
    for (size_t i = 0; i < self->keep_count; i++)
        settle_kept(self, &self->keep[i]);
    if (pending->has_id && self->failure) {
        lad_session_refuse(session, pending->id, self->failure);
    } else if (pending->has_id) {
        lad_outbox *out = lad_session_reply(session, pending->id);
        lad_pack_map(out, 1);
        lad_pack_uint(lad_pack_key(out, "items"), self->answered);
    }
    lad_deferred_cancel(&self->pump);
    lad_table_remove(&session->channels, self);
    lad_account_refund(&session->user->quota.memory, sizeof *self + self->program.bytes);
    lad_channel_program_destroy(&self->program);
    lad_shortage_relieve(&session->user->jobs);
    lad_pending_end(pending);
    lad_error_drop(self->failure);
    free(self->keep);
    free(self);
}

static lad_channel_item *item_at(lad_list *link)
{
    return LAD_OWNER(link, lad_channel_item, link);
}

static void answer_finished(channel *self)
{
    lad_session *session = self->pending.session;
    while (self->started > 0 && item_at(self->items.next)->finished) {
        lad_channel_item *item = item_at(lad_list_pop(&self->items));
        lad_item_pack(item, self->name, self->answered++, lad_session_outbox(session));
        if (!item->error)
            lad_item_commit(item, &self->program);
        self->count--;
        self->started--;
        self->bytes -= item->bytes;
        lad_item_free(item);
        lad_shortage_relieve(&session->user->jobs);
    }
}

static void pump(lad_deferred *deferred)
{
    channel *self = LAD_OWNER(deferred, channel, pump);
    lad_backpressure *backpressure = &self->pending.session->backpressure;
    lad_loop *loop = &self->pending.session->core->loop;
    const size_t overlap = self->program.has_state ? 1 : OVERLAP;
    for (answer_finished(self); self->unstarted != &self->items && self->started < overlap;
         answer_finished(self)) {
        lad_channel_item *item = item_at(self->unstarted);
        if (backpressure->closed && !(item->finished && self->closing)) {
            if (lad_list_is_empty(&deferred->link))
                lad_deferred_wait(deferred, &backpressure->waiters);
            break;
        }
        if (!lad_loop_has_time(loop)) {
            lad_loop_post(loop, deferred);
            break;
        }
        self->unstarted = item->link.next;
        self->started++;
        if (!item->finished)
            lad_item_start(item);
    }
    update_window(self);
    if (self->closing && self->count == 0)
        end_channel(self);
}

static void abort_items(channel *self, const lad_error *err)
{
    lad_loop_count(&self->pending.session->core->loop, self->count);
    LAD_LIST_EACH (link, &self->items)
        lad_item_abort(item_at(link), err);
}

static void start_closing(lad_pending *pending)
{
    channel *self = LAD_OWNER(pending, channel, pending);
    self->closing = true;
    lad_loop_post(&self->pending.session->core->loop, &self->pump);
}

static void abort_channel(lad_pending *pending, const lad_error *err)
{
    channel *self = LAD_OWNER(pending, channel, pending);
    if (!self->failure)
        lad_error_keep(&self->failure, err);
    abort_items(self, err);
    start_closing(pending);
}

static bool is_lasting(lad_pending *pending)
{
    channel *self = LAD_OWNER(pending, channel, pending);
    bool lasting = false;
    for (size_t i = 0; i < self->keep_count; i++)
        lasting |= self->keep[i].future->lasting;
    if (!lasting)
        return false;
    for (int slot = 0; slot < self->program.slot_count; slot++)
        lad_future_mark_lasting(self->program.slots[slot].future);
    LAD_LIST_EACH (link, &self->items)
        lad_item_each_future(item_at(link), lad_future_mark_lasting);
    return true;
}

static lad_status add_channel(lad_message *message, lad_text name, const lad_channel_program *program)
{
    static const lad_pending_kind kind = {
        .abort = abort_channel, .input_ended = start_closing, .is_lasting = is_lasting};
    lad_session *session = message->session;
    lad_account *account = &session->user->quota.memory;
    LAD_TRY(lad_account_charge(account, sizeof(channel) + program->bytes, &message->why));
    channel *self = lad_table_add(&session->channels, name, sizeof *self);
    if (!self) {
        lad_account_refund(account, sizeof(channel) + program->bytes);
        return LAD_FAIL(&message->why.error, LAD_INTERNAL, "out of memory");
    }
    self->program = *program;
    self->unstarted = &self->items;
    self->window_bytes = account->limit / 8 < MOST_WINDOW_BYTES ? account->limit / 8 : MOST_WINDOW_BYTES;
    lad_list_init(&self->items);
    lad_deferred_init(&self->pump, pump);
    lad_pending_begin(&self->pending, &kind, session, NULL, -1);

    lad_outbox *out = lad_session_reply(session, message->id);
    lad_pack_map(out, 2);
    lad_pack_uint(lad_pack_key(out, "window"), WINDOW_ITEMS);
    lad_pack_uint(lad_pack_key(out, "window_bytes"), self->window_bytes);
    return LAD_OK;
}

lad_status lad_method_open(lad_message *message)
{
    enum { CHANNEL, INFEED, STEPS, OUTFEED, DEVICE, LAYOUT, PRIORITY, KEY_COUNT };
    static const char *const keys[] = {"channel", "infeed", "steps",    "outfeed",
                                       "device",  "layout", "priority", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    lad_text name;
    LAD_TRY(lad_decode_map(message->args, "open", keys, values, err));
    LAD_TRY(lad_decode_name(values[CHANNEL], "channel", &name, err));
    const channel *older = lad_table_find(&message->session->channels, name);
    if (older)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "channel '%.*s' is %s", LAD_TEXT_ARGS(name),
                        older->closing ? "still closing" : "open already");

    lad_channel_program program;
    lad_status status = lad_channel_program_decode(message, &program);
    if (status == LAD_OK)
        status = add_channel(message, name, &program);
    if (status != LAD_OK)
        lad_channel_program_destroy(&program);
    return status;
}

static lad_status find_open(lad_message *message, const msgpack_object *value, channel **self)
{
    lad_text name;
    LAD_TRY(lad_decode_name(value, "channel", &name, &message->why.error));
    *self = lad_table_find(&message->session->channels, name);
    if (!*self || (*self)->closing)
        return LAD_FAIL(&message->why.error, LAD_NOT_FOUND, "no channel '%.*s' is open", LAD_TEXT_ARGS(name));
    return LAD_OK;
}

static void add_item(channel *self, lad_channel_item *item)
{
    item->on_finished = &self->pump;
    lad_list_append(&self->items, &item->link);
    if (self->unstarted == &self->items)
        self->unstarted = &item->link;
    self->count++;
    self->bytes += item->bytes;
    update_window(self);
    lad_loop_post(&self->pending.session->core->loop, &self->pump);
}

lad_status lad_method_infeed(lad_message *message)
{
    enum { CHANNEL, TENSORS, REPEAT, KEY_COUNT };
    static const char *const keys[] = {"channel", "tensors", "repeat", NULL};
    const msgpack_object *values[KEY_COUNT];
    channel *self;
    lad_channel_item *item;
    LAD_TRY(lad_decode_map(message->args, "infeed", keys, values, &message->why.error));
    LAD_TRY(find_open(message, values[CHANNEL], &self));
    LAD_TRY(lad_item_new(message, &self->program, values[TENSORS], values[REPEAT], &item));
    add_item(self, item);
    return LAD_OK;
}

void lad_refused_infeed(lad_message *message)
{
    lad_session *session = message->session;
    lad_text name;
    if (lad_decode_name(lad_map_find(message->args, "channel"), "", &name, NULL) != LAD_OK)
        name = (lad_text){NULL, 0};
    channel *self = name.data ? lad_table_find(&session->channels, name) : NULL;
    if (!self) {
        lad_outbox *out = lad_session_outbox(session);
        lad_pack_outfeed(out, name, 0, 1);
        lad_pack_error(lad_pack_key(out, "error"), &message->why.error);
        return;
    }
    /* No quota pays for a refused item, so a client that floods the channel with them is cut off. */
    lad_channel_item *item = lad_session_check_overhead(session, session->refused_bytes, NULL) == LAD_OK
                                 ? lad_item_new_failed(session, &self->program, &message->why.error)
                                 : NULL;
    if (item)
        add_item(self, item);
    else
        lad_session_close(session);
}

static lad_status decode_keep(channel *self, const msgpack_object_array *names, lad_error *err)
{
    for (uint32_t i = 0; i < names->size; i++) {
        lad_text name;
        LAD_TRY(lad_decode_name(&names->ptr[i], "an entry of keep", &name, err));
        if (lad_channel_program_slot(&self->program, name) < 0)
            return LAD_FAIL(err, LAD_NOT_FOUND, "channel '%.*s' has no name '%.*s'",
                            LAD_TEXT_ARGS(self->name), LAD_TEXT_ARGS(name));
    }
    self->keep = calloc(names->size + 1, sizeof *self->keep);
    return self->keep ? LAD_OK : LAD_FAIL(err, LAD_INTERNAL, "out of memory");
}

lad_status lad_method_close(lad_message *message)
{
    enum { CHANNEL, KEEP, DISCARD, KEY_COUNT };
    static const char *const keys[] = {"channel", "keep", "discard", NULL};
    static const lad_error discarded = {LAD_CANCELLED, "the channel was closed with discard"};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    msgpack_object_array names = {0};
    bool discard = false;
    channel *self;
    LAD_TRY(lad_decode_map(message->args, "close", keys, values, err));
    LAD_TRY(find_open(message, values[CHANNEL], &self));
    if (values[DISCARD])
        LAD_TRY(lad_decode_bool(values[DISCARD], "discard", &discard, err));
    if (values[KEEP])
        LAD_TRY(lad_decode_array(values[KEEP], "keep", &names, err));
    LAD_TRY(decode_keep(self, &names, err));

    lad_pending_take_id(&self->pending, message->id);
    for (uint32_t i = 0; i < names.size; i++) {
        const lad_text name = lad_value_text(&names.ptr[i]);
        kept_name *kept = &self->keep[self->keep_count];
        kept->slot = lad_channel_program_slot(&self->program, name);
        if (lad_bind_pending(message->session, name, &kept->future, &message->why) != LAD_OK)
            lad_pending_abort(&self->pending, err);
        self->keep_count += kept->future != NULL;
    }
    if (discard)
        abort_items(self, &discarded);
    start_closing(&self->pending);
    return LAD_OK;
}
