#include "daemon/core/future.h"

#include "daemon/base/kept_error.h"

#include <stdlib.h>

#define ADVICE_START "; `restore` returns '"

uint64_t lad_future_new_serial(void)
{
    static uint64_t last;
    return ++last;
}

lad_future *lad_future_new(lad_loop *loop)
{
    lad_future *value = malloc(sizeof *value);
    if (value) {
        *value = (lad_future){.references = 1, .loop = loop, .serial = lad_future_new_serial()};
        lad_list_init(&value->waiters);
    }
    return value;
}

lad_future *lad_future_retain(lad_future *value)
{
    if (value)
        value->references++;
    return value;
}

void lad_future_release(lad_future *value)
{
    if (!value || --value->references > 0)
        return;
    lad_buffer_release(value->buffer);
    lad_error_drop(value->error);
    free(value->advice);
    free(value);
}

void lad_future_set_shape(lad_future *value, const lad_tensor *tensor)
{
    value->has_shape = true;
    value->tensor = *tensor;
    value->tensor.data = NULL;
}

void lad_future_fulfil(lad_future *value, const lad_tensor *tensor, lad_buffer *buffer)
{
    lad_future_set_shape(value, tensor);
    value->buffer = lad_buffer_retain(buffer);
    value->state = LAD_FUTURE_READY;
    lad_loop_wake(value->loop, &value->waiters);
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
    return advised;
}

lad_status lad_future_advise_restore(lad_future *value, lad_text name, lad_error *err)
{
    lad_error advice;
    lad_error_format(&advice, LAD_OK, ADVICE_START "%.*s' to an older tensor", LAD_TEXT_ARGS(name));
    if (value->state == LAD_FUTURE_PENDING && (value->advice || (value->advice = strdup(advice.message))))
        return LAD_OK;
    *err = with_advice(value->error ? value->error : &lad_out_of_memory, advice.message);
    if (!value->error || value->error == &lad_out_of_memory)
        return err->status;
    lad_error_keep(&value->error, err);
    return LAD_OK;
}

void lad_future_fail(lad_future *value, const lad_error *err)
{
    if (value->state != LAD_FUTURE_PENDING)
        return;
    const lad_error kept = value->advice ? with_advice(err, value->advice) : *err;
    lad_error_keep(&value->error, &kept);
    value->has_shape = false;
    value->state = LAD_FUTURE_FAILED;
    lad_loop_wake(value->loop, &value->waiters);
}

typedef struct follower {
    lad_deferred deferred;
    lad_future *value, *first, *fallback;
    lad_account *account;
} follower;

#define FOLLOWER_BYTES (sizeof(follower) + 2 * sizeof(lad_future) + sizeof(lad_error))

lad_future *lad_future_ready_so_far(lad_future *value)
{
    while (value && value->state == LAD_FUTURE_PENDING)
        value = value->leader && value->leader->state == LAD_FUTURE_READY ? value->leader : value->fallback;
    return value && value->state == LAD_FUTURE_READY ? value : NULL;
}

void lad_future_mark_lasting(lad_future *value)
{
    for (; value && !value->lasting; value = value->leader)
        value->lasting = true;
}

static void follow(lad_deferred *deferred)
{
    follower *self = LAD_OWNER(deferred, follower, deferred);
    lad_future *source =
        self->first->state == LAD_FUTURE_FAILED && self->fallback ? self->fallback : self->first;
    if (source->state == LAD_FUTURE_PENDING) {
        lad_deferred_wait(deferred, &source->waiters);
        return;
    }
    self->value->serial = source->serial;
    self->value->leader = self->value->fallback = NULL;
    if (source->state == LAD_FUTURE_READY)
        lad_future_fulfil(self->value, &source->tensor, source->buffer);
    else
        lad_future_fail(self->value, source->error);
    lad_future_release(self->value);
    lad_future_release(self->first);
    lad_future_release(self->fallback);
    lad_account_refund(self->account, FOLLOWER_BYTES);
    free(self);
}

bool lad_future_follow(lad_future *value, lad_future *first, lad_future *fallback, lad_account *account)
{
    follower *self = malloc(sizeof *self);
    if (!self) {
        lad_future_fail(value, &lad_out_of_memory);
        return false;
    }
    *self = (follower){
        .value = value, .first = first, .fallback = lad_future_retain(fallback), .account = account};
    value->references++;
    first->references++;
    lad_account_impose(account, FOLLOWER_BYTES);
    value->leader = first;
    value->fallback = fallback;
    if (value->lasting)
        lad_future_mark_lasting(first);
    lad_deferred_init(&self->deferred, follow);
    follow(&self->deferred);
    return true;
}
