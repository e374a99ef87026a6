#include "daemon/store/value.h"

#include "daemon/base/kept_error.h"

#include <stdlib.h>

#define ADVICE_START "; `restore` returns '"

uint64_t lad_value_new_serial(void)
{
    static uint64_t last;
    return ++last;
}

lad_value *lad_value_new(lad_loop *loop)
{
    lad_value *value = malloc(sizeof *value);
    if (value) {
        *value = (lad_value){.references = 1, .loop = loop, .serial = lad_value_new_serial()};
        lad_list_init(&value->waiters);
    }
    return value;
}

lad_value *lad_value_retain(lad_value *value)
{
    if (value)
        value->references++;
    return value;
}

void lad_value_release(lad_value *value)
{
    if (!value || --value->references > 0)
        return;
    lad_buffer_release(value->buffer);
    lad_error_drop(value->error);
    free(value->advice);
    free(value);
}

void lad_value_set_shape(lad_value *value, const lad_tensor *tensor)
{
    value->has_shape = true;
    value->tensor = *tensor;
    value->tensor.data = NULL;
}

void lad_value_fulfil(lad_value *value, const lad_tensor *tensor, lad_buffer *buffer)
{
    lad_value_set_shape(value, tensor);
    value->buffer = lad_buffer_retain(buffer);
    value->state = LAD_VALUE_READY;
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

lad_status lad_value_advise_restore(lad_value *value, lad_text name, lad_error *err)
{
    lad_error advice;
    lad_error_format(&advice, LAD_OK, ADVICE_START "%.*s' to an older tensor", LAD_TEXT_ARGS(name));
    if (value->state == LAD_VALUE_PENDING && (value->advice || (value->advice = strdup(advice.message))))
        return LAD_OK;
    *err = with_advice(value->error ? value->error : &lad_out_of_memory, advice.message);
    if (!value->error || value->error == &lad_out_of_memory)
        return err->status;
    lad_error_keep(&value->error, err);
    return LAD_OK;
}

void lad_value_fail(lad_value *value, const lad_error *err)
{
    if (value->state != LAD_VALUE_PENDING)
        return;
    const lad_error kept = value->advice ? with_advice(err, value->advice) : *err;
    lad_error_keep(&value->error, &kept);
    value->has_shape = false;
    value->state = LAD_VALUE_FAILED;
    lad_loop_wake(value->loop, &value->waiters);
}

typedef struct follower {
    lad_chore chore;
    lad_value *value, *first, *fallback;
    lad_account *account;
} follower;

#define FOLLOWER_BYTES (sizeof(follower) + 2 * sizeof(lad_value) + sizeof(lad_error))

lad_value *lad_value_ready_so_far(lad_value *value)
{
    while (value && value->state == LAD_VALUE_PENDING)
        value = value->leader && value->leader->state == LAD_VALUE_READY ? value->leader : value->fallback;
    return value && value->state == LAD_VALUE_READY ? value : NULL;
}

void lad_value_mark_lasting(lad_value *value)
{
    for (; value && !value->lasting; value = value->leader)
        value->lasting = true;
}

static void follow(lad_chore *chore)
{
    follower *self = LAD_OWNER(chore, follower, chore);
    lad_value *source =
        self->first->state == LAD_VALUE_FAILED && self->fallback ? self->fallback : self->first;
    if (source->state == LAD_VALUE_PENDING) {
        lad_chore_wait(chore, &source->waiters);
        return;
    }
    self->value->serial = source->serial;
    self->value->leader = self->value->fallback = NULL;
    if (source->state == LAD_VALUE_READY)
        lad_value_fulfil(self->value, &source->tensor, source->buffer);
    else
        lad_value_fail(self->value, source->error);
    lad_value_release(self->value);
    lad_value_release(self->first);
    lad_value_release(self->fallback);
    lad_account_refund(self->account, FOLLOWER_BYTES);
    free(self);
}

bool lad_value_follow(lad_value *value, lad_value *first, lad_value *fallback, lad_account *account)
{
    follower *self = malloc(sizeof *self);
    if (!self) {
        lad_value_fail(value, &lad_out_of_memory);
        return false;
    }
    *self = (follower){
        .value = value, .first = first, .fallback = lad_value_retain(fallback), .account = account};
    value->references++;
    first->references++;
    lad_account_impose(account, FOLLOWER_BYTES);
    value->leader = first;
    value->fallback = fallback;
    if (value->lasting)
        lad_value_mark_lasting(first);
    lad_chore_init(&self->chore, follow);
    follow(&self->chore);
    return true;
}
