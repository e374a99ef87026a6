#include "daemon/engine/account.h"

#include <stdio.h>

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

lad_status lad_account_refuse_for_now(const lad_account *account, size_t bytes, lad_refusal *why)
{
    return refuse(account, bytes, account->used, why);
}

lad_status lad_account_overdraw(lad_account *account, size_t bytes, size_t overdraft, lad_refusal *why)
{
    size_t used;
    if (lad_account_try(account, bytes, overdraft, &used))
        return LAD_OK;
    return refuse(account, bytes, used, why);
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
