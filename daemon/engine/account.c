#include "daemon/engine/account.h"

#include <stdio.h>
#include <stdlib.h>

#define BOOKKEEPING_OVERDRAFT ((size_t)1 << 20)
#define HOST_OVERDRAFT ((size_t)8 << 20)

lad_status lad_account_refuse(const lad_account *account, size_t bytes, size_t used, lad_error *err)
{
    return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "%s more would pass the limit of %s on %s, with %s in use",
                    lad_size_format(bytes).text, lad_size_format(account->limit).text, account->label,
                    lad_size_format(used).text);
}

lad_status lad_account_check_size(const lad_account *account, size_t bytes, lad_error *err)
{
    return bytes <= account->limit ? LAD_OK : lad_account_refuse(account, bytes, account->used, err);
}

static lad_status refuse(const lad_account *account, size_t bytes, size_t used, lad_refusal *why)
{
    if (!why)
        return LAD_QUOTA_EXCEEDED;
    why->account = bytes <= account->limit ? account : NULL;
    why->bytes = bytes;
    return lad_account_refuse(account, bytes, used, &why->error);
}

static lad_status charge(lad_account *account, size_t bytes, size_t overdraft, lad_refusal *why)
{
    const size_t limit = atomic_load_explicit(&account->limit, memory_order_relaxed);
    size_t used = atomic_load_explicit(&account->used, memory_order_relaxed);
    while (bytes <= limit && used <= limit - bytes + overdraft)
        if (atomic_compare_exchange_weak(&account->used, &used, used + bytes))
            return LAD_OK;
    return refuse(account, bytes, used, why);
}

lad_status lad_account_charge(lad_account *account, size_t bytes, lad_refusal *why)
{
    return charge(account, bytes, 0, why);
}

static size_t held_past_limit(const lad_account *account)
{
    const size_t limit = account->limit, held = account->used_when_limited;
    return held > limit ? held - limit : 0;
}

lad_status lad_account_charge_bookkeeping(lad_account *account, size_t bytes, lad_refusal *why)
{
    lad_account *host = account->host;
    if (host) {
        /* It learns what records really take by measuring the heap. */
        if (host->used > host->limit + HOST_OVERDRAFT + held_past_limit(host))
            return refuse(host, bytes, host->used, why);
        atomic_fetch_add_explicit(&host->records_ever, bytes, memory_order_relaxed);
    }
    return charge(account, bytes, BOOKKEEPING_OVERDRAFT + held_past_limit(account), why);
}

void *lad_account_new_record(lad_account *account, size_t bytes, lad_refusal *why)
{
    if (lad_account_charge_bookkeeping(account, bytes, why) != LAD_OK)
        return NULL;
    void *record = calloc(1, bytes);
    if (!record) {
        lad_account_refund(account, bytes);
        lad_error_format(&why->error, LAD_INTERNAL, "out of memory");
    }
    return record;
}

void lad_account_set_limit(lad_account *account, size_t limit)
{
    account->used_when_limited = account->used;
    account->limit = limit;
}

lad_size_text lad_size_format(size_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    lad_size_text out;
    snprintf(out.text, sizeof out.text, "%.4g %s", amount, units[unit]);
    return out;
}
