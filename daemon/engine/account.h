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
    atomic_uint mark;       /* see lad_quota_mark */
    atomic_size_t marked_bytes;
} lad_quota;

/* An error that, for LAD_QUOTA_EXCEEDED, also tells which account was short, so that the caller can
 * judge whether to wait. `account` is NULL if waiting cannot help. */
typedef struct lad_refusal {
    lad_error error;
    const lad_account *account;
    size_t bytes; /* that were asked of it, with what a job had to give back because it got no more */
} lad_refusal;

/* What is in use may stay, and can still be read. */
void lad_account_set_limit(lad_account *account, size_t limit);
/* Charges `bytes`, if that passes the limit by `overdraft` at most. Otherwise *used is what was in the way.
 */
static inline bool lad_account_try(lad_account *account, size_t bytes, size_t overdraft, size_t *used)
{
    const size_t limit = atomic_load_explicit(&account->limit, memory_order_relaxed);
    *used = atomic_load_explicit(&account->used, memory_order_relaxed);
    while (bytes <= limit && *used <= limit - bytes + overdraft)
        if (atomic_compare_exchange_weak(&account->used, used, *used + bytes))
            return true;
    return false;
}

/* The same with a refusal. `why` may be NULL. */
lad_status lad_account_overdraw(lad_account *account, size_t bytes, size_t overdraft, lad_refusal *why);

static inline lad_status lad_account_charge(lad_account *account, size_t bytes, lad_refusal *why)
{
    return lad_account_try(account, bytes, 0, &(size_t){0}) ? LAD_OK
                                                            : lad_account_overdraw(account, bytes, 0, why);
}

/* Says that `bytes` more do not fit beside `used`. */
lad_status lad_account_refuse(const lad_account *account, size_t bytes, size_t used, lad_error *err);
/* The same beside what is in use now, for a caller who may wait. */
lad_status lad_account_refuse_for_now(const lad_account *account, size_t bytes, lad_refusal *why);
/* Refuses what the account could not hold even if it were empty. */
lad_status lad_account_check_size(const lad_account *account, size_t bytes, lad_error *err);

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
