#include "daemon/core/future.h"

#include "daemon/base/kept_error.h"
#include "daemon/base/long_work.h"

#include <stdlib.h>

#define ADVICE_START "; `restore` returns '"
#define FOLLOWER_BYTES (2 * sizeof(lad_future) + sizeof(lad_error))

uint64_t lad_future_new_serial(void)
{
    static uint64_t last;
    return ++last;
}

lad_future *lad_future_new(lad_loop *loop)
{
    lad_future *future = malloc(sizeof *future);
    if (future) {
        *future = (lad_future){.references = 1, .loop = loop, .serial = lad_future_new_serial()};
        lad_list_init(&future->waiters);
        lad_list_init(&future->readers);
    }
    return future;
}

lad_future *lad_future_retain(lad_future *future)
{
    if (future)
        future->references++;
    return future;
}

void lad_future_release(lad_future *future)
{
    if (!future || --future->references > 0)
        return;
    lad_list_remove(&future->readers);
    lad_buffer_release(future->buffer);
    lad_error_drop(future->error);
    free(future->advice);
    free(future);
}

void lad_future_set_shape(lad_future *future, const lad_tensor *tensor)
{
    future->has_shape = true;
    future->tensor = *tensor;
    future->tensor.data = NULL;
}

void lad_future_fulfil(lad_future *future, const lad_tensor *tensor, lad_buffer *buffer)
{
    lad_future_set_shape(future, tensor);
    future->buffer = lad_buffer_retain(buffer);
    future->arrival = NULL;
    future->state = LAD_FUTURE_READY;
    lad_loop_wake(future->loop, &future->waiters);
}

/* The advice takes the place of any that came with the error from another name, and is never cut off. */
static lad_error with_advice(const lad_error *err, const char *advice)
{
    const char *older = strstr(err->message, ADVICE_START);
    const size_t length = older ? (size_t)(older - err->message) : strlen(err->message);
    const size_t room = sizeof err->message - 1 - strlen(advice);
    lad_error advised;
    lad_error_format(&advised, err->status, "%.*s%s", (int)(length < room ? length : room), err->message,
                     advice);
    lad_error_copy_details(&advised, err);
    return advised;
}

lad_status lad_future_advise_restore(lad_future *future, lad_text name, lad_error *err)
{
    lad_error advice;
    lad_error_format(&advice, LAD_OK, ADVICE_START "%.*s' to an older tensor", LAD_TEXT_ARGS(name));
    if (future->state == LAD_FUTURE_PENDING && (future->advice || (future->advice = strdup(advice.message))))
        return LAD_OK;
    *err = with_advice(future->error ? future->error : &lad_out_of_memory, advice.message);
    if (!future->error || future->error == &lad_out_of_memory)
        return err->status;
    lad_error_keep(&future->error, err);
    return LAD_OK;
}

void lad_future_fail(lad_future *future, const lad_error *err)
{
    if (future->state != LAD_FUTURE_PENDING)
        return;
    const lad_error kept = future->advice ? with_advice(err, future->advice) : *err;
    lad_error_keep(&future->error, &kept);
    future->has_shape = false;
    future->arrival = NULL;
    future->state = LAD_FUTURE_FAILED;
    lad_loop_wake(future->loop, &future->waiters);
}

lad_future *lad_future_ready_so_far(lad_future *future)
{
    while (future && future->state == LAD_FUTURE_PENDING)
        future =
            future->leader && future->leader->state == LAD_FUTURE_READY ? future->leader : future->fallback;
    return future && future->state == LAD_FUTURE_READY ? future : NULL;
}

static size_t unfinished_marks;

void lad_future_mark_lasting(lad_future *future)
{
    for (int steps = 1; future && !future->lasting; future = future->leader, steps++) {
        future->lasting = true;
        if (steps == LAD_PART_STEPS && future->leader) {
            future->marks_leader = true;
            unfinished_marks++;
            lad_loop_postpone(future->loop, &future->follow);
            return;
        }
    }
}

bool lad_future_marks_are_done(void)
{
    return unfinished_marks == 0;
}

static void follow(lad_deferred *deferred)
{
    lad_future *self = LAD_OWNER(deferred, lad_future, follow);
    lad_future *first = self->leader, *fallback = self->fallback;
    if (self->marks_leader) {
        self->marks_leader = false;
        unfinished_marks--;
        lad_future_mark_lasting(first);
    }
    lad_future *source = first->state == LAD_FUTURE_FAILED && fallback ? fallback : first;
    if (source->state == LAD_FUTURE_PENDING) {
        lad_deferred_wait(deferred, &source->waiters);
        return;
    }
    self->serial = source->serial;
    self->leader = self->fallback = NULL;
    if (source->state == LAD_FUTURE_READY)
        lad_future_fulfil(self, &source->tensor, source->buffer);
    else
        lad_future_fail(self, source->error);
    lad_account_refund(self->account, FOLLOWER_BYTES);
    lad_future_release(self);
    lad_future_release(first);
    lad_future_release(fallback);
}

void lad_future_follow(lad_future *future, lad_future *first, lad_future *fallback, lad_account *account)
{
    lad_future_retain(future);
    future->leader = lad_future_retain(first);
    future->fallback = lad_future_retain(fallback);
    future->account = account;
    lad_account_impose(account, FOLLOWER_BYTES);
    if (future->lasting)
        lad_future_mark_lasting(first);
    lad_deferred_init(&future->follow, follow);
    follow(&future->follow);
}
