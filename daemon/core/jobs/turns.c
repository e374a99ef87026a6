#include "daemon/core/jobs/turns.h"

/* The next three are the device's time, and so are divided by a weight.
 *
 * How far the owner may get ahead before the turn passes, since each change costs warm caches. */
#define TURN_NS 2e7
/* How far behind the others a user who comes back may start. It is more than a turn, so they get the next. */
#define CREDIT_NS 5e7
/* More than a turn and a step of long work come to, so a user's own long work does not stop their short. */
#define FAR_AHEAD_NS 1.5e8

/* About what a user waits for the end of another's step, which is what holding their turn saves. */
#define HOLD_NS 1.5e7
/* One long gap among short ones does not end the holding, and two do. */
#define GAP_LIMIT_NS (3 * HOLD_NS)
#define GAP_WEIGHT 0.25

void lad_turns_init(lad_turns *turns, bool is_gpu, int short_workers)
{
    *turns = (lad_turns){.is_gpu = is_gpu, .short_workers = short_workers};
    lad_list_init(&turns->shares);
}

void lad_share_init(lad_share *share, const double *weight)
{
    *share = (lad_share){.weight = weight};
    lad_list_init(&share->link);
}

void lad_turns_count(lad_turns *turns, lad_share *share, bool is_long, int64_t slices)
{
    *(is_long ? &share->long_slices : &share->short_slices) += slices;
    if (lad_list_is_empty(&share->link))
        lad_list_append(&turns->shares, &share->link);
}

void lad_turns_catch_up(const lad_turns *turns, lad_share *share)
{
    const double least_ns = turns->floor_ns - CREDIT_NS / *share->weight;
    if (share->virtual_ns < least_ns)
        share->virtual_ns = least_ns;
}

void lad_turns_charge(lad_turns *turns, lad_share *share, double ns)
{
    if (!turns->owner && turns->floor_ns < share->virtual_ns)
        turns->floor_ns = share->virtual_ns;
    share->virtual_ns += ns / *share->weight;
}

/* Beside an owner with short work, others get the cores that it leaves, however far ahead they are. That is
 * no debt, or it would grow without end. All who are ahead move back together, to keep their order. */
void lad_turns_start_short(lad_turns *turns, lad_share *share)
{
    if (!lad_turns_is_far_ahead(turns, share))
        return;
    const double from_ns = share->virtual_ns,
                 excess_ns = from_ns - turns->owner->virtual_ns - FAR_AHEAD_NS / *share->weight;
    LAD_LIST_EACH (link, &turns->shares) {
        lad_share *other = LAD_OWNER(link, lad_share, link);
        if (other->virtual_ns >= from_ns)
            other->virtual_ns -= excess_ns;
    }
}

static void raise_floor(lad_turns *turns)
{
    const lad_share *least = NULL;
    LAD_LIST_EACH (link, &turns->shares) {
        const lad_share *share = LAD_OWNER(link, lad_share, link);
        if (share->claim != LAD_CLAIM_NONE && (!least || share->virtual_ns < least->virtual_ns))
            least = share;
    }
    if (least && turns->floor_ns < least->virtual_ns)
        turns->floor_ns = least->virtual_ns;
}

static lad_claim claim_of_work(const lad_turns *turns, const lad_share *share)
{
    const bool fills = turns->is_gpu ? share->short_slices > turns->short_workers
                                     : share->short_slices >= (turns->short_workers + 1) / 2;
    return share->long_slices > 0 ? LAD_CLAIM_LONG : fills ? LAD_CLAIM_SHORT : LAD_CLAIM_NONE;
}

static void renew_claim(const lad_turns *turns, lad_share *share, uint64_t now_ns)
{
    const lad_claim claim = claim_of_work(turns, share);
    if (claim == LAD_CLAIM_NONE && share->idle_since_ns == 0)
        share->idle_since_ns = share->claim != LAD_CLAIM_NONE ? now_ns : 0;
    const double gap_ns = share->idle_since_ns ? (double)(now_ns - share->idle_since_ns) : -1;
    share->is_held =
        claim == LAD_CLAIM_NONE && gap_ns >= 0 && gap_ns < HOLD_NS && share->usual_gap_ns < HOLD_NS;
    if (!share->is_held)
        share->claim = claim;
    if (claim != LAD_CLAIM_NONE && gap_ns >= 0) {
        share->usual_gap_ns +=
            GAP_WEIGHT * ((gap_ns < GAP_LIMIT_NS ? gap_ns : GAP_LIMIT_NS) - share->usual_gap_ns);
        share->idle_since_ns = 0;
    }
}

/* Short work goes slice by slice to whoever has had least, so among such work nobody gets a whole turn ahead.
 */
static bool may_take_turn(const lad_share *share, const lad_share *owner)
{
    if (share->claim == LAD_CLAIM_NONE || !owner)
        return share->claim != LAD_CLAIM_NONE;
    const double weight = *owner->weight > *share->weight ? *owner->weight : *share->weight;
    return owner->virtual_ns - share->virtual_ns > (owner->claim == LAD_CLAIM_LONG ? TURN_NS / weight : 0);
}

void lad_turns_update(lad_turns *turns, uint64_t now_ns)
{
    /* Before the new claims, whose accounts may be from long ago. */
    raise_floor(turns);
    LAD_LIST_EACH (link, &turns->shares) {
        lad_share *share = LAD_OWNER(link, lad_share, link);
        lad_turns_catch_up(turns, share);
        renew_claim(turns, share, now_ns);
        if (share->claim == LAD_CLAIM_NONE && share->short_slices == 0)
            lad_list_remove(link);
    }
    if (turns->owner && turns->owner->claim == LAD_CLAIM_NONE)
        turns->owner = NULL;
    lad_share *next = NULL;
    LAD_LIST_EACH (link, &turns->shares) {
        lad_share *share = LAD_OWNER(link, lad_share, link);
        if (may_take_turn(share, turns->owner) && (!next || share->virtual_ns < next->virtual_ns))
            next = share;
    }
    if (next)
        turns->owner = next;
}

bool lad_turns_is_far_ahead(const lad_turns *turns, const lad_share *share)
{
    return turns->owner && share->virtual_ns - turns->owner->virtual_ns > FAR_AHEAD_NS / *share->weight;
}

/* A GPU overlaps one user's transfers with another's arithmetic. The CPU has one worker for long work. */
bool lad_turns_allow_long(const lad_turns *turns, const lad_share *share)
{
    return share == turns->owner || (turns->is_gpu && !lad_turns_is_far_ahead(turns, share));
}

bool lad_turns_allow_short(const lad_turns *turns, const lad_share *share, int idle_workers)
{
    const lad_share *owner = turns->owner;
    if (!owner || share == owner)
        return true;
    if (turns->is_gpu)
        return !lad_turns_is_far_ahead(turns, share);
    /* OpenBLAS's threads wait for each other, so they lose far more than the cores that are taken. */
    if (owner->claim == LAD_CLAIM_LONG)
        return 2 * share->short_slices <= turns->short_workers && !lad_turns_is_far_ahead(turns, share);
    return idle_workers > (owner->is_held ? 1 : 0);
}
