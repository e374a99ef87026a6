#include "daemon/links/overhead.h"

#define FREE_BYTES ((size_t)64 << 10)
/* Room for the largest message and a full outbox, however small the user's memory is. */
#define LEAST_BOUND ((size_t)32 << 20)

void lad_overhead_count(lad_peer *peer)
{
    if (!peer->user)
        return;
    const size_t bytes = peer->closed ? 0
                                      : peer->outbox.capacity + lad_frame_reader_inline_bytes(peer->reader) +
                                            peer->refused_bytes;
    const size_t overhead = bytes > FREE_BYTES ? bytes - FREE_BYTES : 0;
    peer->user->overhead += overhead - peer->overhead;
    peer->overhead = overhead;
}

lad_status lad_overhead_check(const lad_peer *peer, size_t bytes, lad_error *err)
{
    if (bytes <= FREE_BYTES || !peer->user)
        return LAD_OK;
    const lad_user *user = peer->user;
    const size_t share = user->quota.memory.limit / 8, bound = share > LEAST_BOUND ? share : LEAST_BOUND;
    if (user->overhead <= bound)
        return LAD_OK;
    return LAD_FAIL(err, LAD_QUOTA_EXCEEDED,
                    "the connections of user %s hold %s of unfinished messages and unread replies, and may "
                    "hold %s",
                    user->name.data, lad_size_format(user->overhead).text, lad_size_format(bound).text);
}
