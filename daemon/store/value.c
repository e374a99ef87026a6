#include "daemon/store/value.h"

#include "daemon/base/kept_error.h"

#include <stdlib.h>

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

void lad_value_fail(lad_value *value, const lad_error *err)
{
    if (value->state != LAD_VALUE_PENDING)
        return;
    lad_error_keep(&value->error, err);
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
    self->value->leader = NULL;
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
    if (value->lasting)
        lad_value_mark_lasting(first);
    lad_chore_init(&self->chore, follow);
    follow(&self->chore);
    return true;
}
