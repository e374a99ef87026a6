/* Bytes in use against a limit. Any thread. */
#ifndef LAD_DAEMON_ENGINE_ACCOUNT_H
#define LAD_DAEMON_ENGINE_ACCOUNT_H

#include "backends/device_facts.h"
#include "protocol/status.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct lad_account {
    atomic_size_t used, limit;
    atomic_size_t used_when_limited; /* more than the limit, if that was lowered below what was in use */
    char label[80];                  /* "the memory of user ada" */
    /* Records are refused, too, while this account is well past its limit. May be NULL. */
    struct lad_account *host;
    atomic_size_t records_ever; /* of such a host: the bytes of all that have been allowed */
} lad_account;

/* One user's accounts. It outlives all that is charged to it. */
typedef struct lad_quota {
    lad_account memory; /* every tensor once, wherever it lives, and the workspace of running jobs */
    lad_account on_device[LAD_MAX_DEVICES];
    atomic_size_t mappings; /* of shared files: the kernel allows a process only so many */
} lad_quota;

/* An error that, for LAD_QUOTA_EXCEEDED, also tells which account was short, so that the caller can
 * judge whether to wait. `account` is NULL if waiting cannot help. */
typedef struct lad_refusal {
    lad_error error;
    const lad_account *account;
    size_t bytes; /* that were asked of it */
} lad_refusal;

/* What is in use may stay, and can still be read. */
void lad_account_set_limit(lad_account *account, size_t limit);
/* `why` may be NULL. */
lad_status lad_account_charge(lad_account *account, size_t bytes, lad_refusal *why);
/* For a request's or a name's own small record. It may go a little past the limit, so that a user who is
 * at the limit can still read their tensors and be told what failed. */
lad_status lad_account_charge_bookkeeping(lad_account *account, size_t bytes, lad_refusal *why);
/* Charges for such a record, and allocates it zeroed. NULL, with the refusal in `why`, if either fails. */
void *lad_account_new_record(lad_account *account, size_t bytes, lad_refusal *why);

/* Says that `bytes` more do not fit beside `used`. */
lad_status lad_account_refuse(const lad_account *account, size_t bytes, size_t used, lad_error *err);
/* Refuses what the account could not hold even if it were empty. */
lad_status lad_account_check_size(const lad_account *account, size_t bytes, lad_error *err);

/* For a small record that cannot be refused. The charges that come after it are. */
static inline void lad_account_impose(lad_account *account, size_t bytes)
{
    atomic_fetch_add_explicit(&account->used, bytes, memory_order_relaxed);
}

static inline void lad_account_refund(lad_account *account, size_t bytes)
{
    atomic_fetch_sub_explicit(&account->used, bytes, memory_order_relaxed);
}

/* "1.5 GiB", for messages. */
typedef struct lad_size_text {
    char text[24];
} lad_size_text;
lad_size_text lad_size_format(size_t bytes);

#endif
