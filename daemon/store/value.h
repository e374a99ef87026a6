/* A tensor that may not exist yet. It settles once, to a buffer or to an error, and then never changes.
 * Loop thread only. */
#ifndef LAD_DAEMON_STORE_VALUE_H
#define LAD_DAEMON_STORE_VALUE_H

#include "backends/runtime/buffer.h"
#include "daemon/base/loop.h"
#include "protocol/text.h"

typedef enum lad_value_state { LAD_VALUE_PENDING, LAD_VALUE_READY, LAD_VALUE_FAILED } lad_value_state;

typedef struct lad_value {
    size_t references;
    lad_loop *loop;
    uint64_t serial; /* values that stand for the very same tensor share it */
    lad_value_state state;
    bool has_shape;    /* always, once ready */
    lad_tensor tensor; /* without `data` */
    lad_buffer *buffer;
    const lad_error *error;
    lad_link waiters;                    /* chores to wake when it settles */
    bool lasting;                        /* an @ name waits for it, so its making outlives the connection */
    struct lad_value *leader, *fallback; /* the values that it follows, while it is pending */
    char *advice;                        /* to add to its error */
} lad_value;

/* One that no value has had. */
uint64_t lad_value_new_serial(void);
/* A pending value with one reference; NULL if memory is short. */
lad_value *lad_value_new(lad_loop *loop);
lad_value *lad_value_retain(lad_value *value);
/* Accepts NULL. */
void lad_value_release(lad_value *value);

void lad_value_set_shape(lad_value *value, const lad_tensor *tensor);
/* Settles a pending value, which takes its own reference to the buffer. */
void lad_value_fulfil(lad_value *value, const lad_tensor *tensor, lad_buffer *buffer);
/* Does nothing to a value that has settled. */
void lad_value_fail(lad_value *value, const lad_error *err);

/* Makes the pending `value` settle as `first` does, or, if that fails, as `fallback` does. `fallback`
 * may be NULL. Until then `account` pays for holding them. False if memory is short, and then `value` has
 * failed. */
bool lad_value_follow(lad_value *value, lad_value *first, lad_value *fallback, lad_account *account);
/* What the value would settle as if all that is pending failed: a ready value, or NULL. */
lad_value *lad_value_ready_so_far(lad_value *value);
/* Has the value's error, now or when it fails, say that `restore` helps `name`. Short of memory for that, it
 * fails and says so itself. */
lad_status lad_value_advise_restore(lad_value *value, lad_text name, lad_error *err);
/* And what it follows. Accepts NULL. */
void lad_value_mark_lasting(lad_value *value);

#endif
