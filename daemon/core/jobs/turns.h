/* Whose turn it is on one device. Each user has one account there, of the device's time over their weight,
 * whatever the length of their jobs. Of the users who have a claim, the one who has had least gets the turn.
 * Long work is a claim, and so is enough short work to fill half of the CPU, or more than a GPU's workers
 * take at once.
 *
 * A user who waits for each answer has nothing queued at the moment of choice. So a claim outlasts its work
 * by a moment, unless the user is seldom back so soon. They pay for what stays idle meanwhile.
 *
 * It knows no jobs and reads no clock. Loop thread only. */
#ifndef LAD_DAEMON_CORE_JOBS_TURNS_H
#define LAD_DAEMON_CORE_JOBS_TURNS_H

#include "protocol/list.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum lad_claim { LAD_CLAIM_NONE, LAD_CLAIM_SHORT, LAD_CLAIM_LONG } lad_claim;

/* One user's account on one device. */
typedef struct lad_share {
    lad_list link;
    const double *weight;
    double virtual_ns;
    int64_t short_slices, long_slices; /* queued, running or paused */

    lad_claim claim;
    bool is_held;           /* the claim has outlasted its work */
    uint64_t idle_since_ns; /* when that work ended; 0 while there is some */
    double usual_gap_ns;    /* until there was more */
} lad_share;

typedef struct lad_turns {
    bool is_gpu;
    int short_workers;
    lad_list shares;  /* that have work or a claim */
    lad_share *owner; /* of the turn; NULL if nobody has a claim */
    double floor_ns;  /* the least account with a claim, which never falls */
} lad_turns;

void lad_turns_init(lad_turns *turns, bool is_gpu, int short_workers);
void lad_share_init(lad_share *share, const double *weight);
/* Adds to the counts of a user's slices, or takes from them. lad_turns_update must follow. */
void lad_turns_count(lad_turns *turns, lad_share *share, bool is_long, int64_t slices);
/* Limits the credit of a user who has been away. For work that is never counted. */
void lad_turns_catch_up(const lad_turns *turns, lad_share *share);
/* For time of the whole device, which may be negative. */
void lad_turns_charge(lad_turns *turns, lad_share *share, double ns);
/* Before a short slice of theirs is first charged. */
void lad_turns_start_short(lad_turns *turns, lad_share *share);
void lad_turns_update(lad_turns *turns, uint64_t now_ns);

/* Whether the user's long work may run now. */
bool lad_turns_allow_long(const lad_turns *turns, const lad_share *share);
/* Whether one of their short slices may start, on one of so many idle workers. */
bool lad_turns_allow_short(const lad_turns *turns, const lad_share *share, int idle_workers);
/* Whether they have had so much more than the owner that none of their work may run beside the owner's. */
bool lad_turns_is_far_ahead(const lad_turns *turns, const lad_share *share);

#endif
