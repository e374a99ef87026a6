/* Polling for a moment before sleeping, since waking a core takes longer than a small job. A poller yields
 * between its tries: the thread that it waits for may be waiting for its core. */
#ifndef LAD_PROTOCOL_POLLING_H
#define LAD_PROTOCOL_POLLING_H

#include "protocol/clock.h"

#include <sched.h>
#include <stdbool.h>

/* Long enough for a client's next request, or a short job's answer. */
#define LAD_POLLING_NS (200 * LAD_NS_PER_US)
#define LAD_POLLING_LONGEST_PAUSE 63 /* one less than a power of two */
#define LAD_POLLING_LONGEST_REST_NS (200 * LAD_NS_PER_MS)

/* All zero at first. Each time that polling is in vain, it is tried half as often. */
typedef struct lad_polling {
    uint64_t until_ns;      /* 0 while it is not under way */
    unsigned pause, paused; /* occasions to let pass, and how many have */
    uint64_t rest_ns, rests_until_ns;
} lad_polling;

/* False if this occasion is to pass. */
static inline bool lad_polling_begin(lad_polling *self, uint64_t ns)
{
    if (self->paused < self->pause) {
        self->paused++;
        return false;
    }
    const uint64_t now_ns = lad_clock_ns();
    self->until_ns = now_ns < self->rests_until_ns ? 0 : now_ns + ns;
    return self->until_ns != 0;
}

/* What it waited for has come. */
static inline void lad_polling_succeed(lad_polling *self)
{
    self->until_ns = 0;
    self->pause /= 2;
}

/* A busy program keeps a core for milliseconds once it is given it, where a sleeper would be let in at once.
 * So polling then rests, and for longer while that keeps happening. */
static inline void lad_polling_rest(lad_polling *self, uint64_t from_ns, uint64_t now_ns)
{
    const bool is_again = from_ns < self->rests_until_ns + self->rest_ns;
    const uint64_t rest_ns = is_again ? 4 * self->rest_ns : 2 * (now_ns - from_ns);
    self->rest_ns = rest_ns < LAD_POLLING_LONGEST_REST_NS ? rest_ns : LAD_POLLING_LONGEST_REST_NS;
    self->rests_until_ns = now_ns + self->rest_ns;
}

/* Before each try. False once the time is up, which ends it. */
static inline bool lad_polling_goes_on(lad_polling *self)
{
    const uint64_t from_ns = lad_clock_ns();
    sched_yield();
    const uint64_t now_ns = lad_clock_ns();
    if (now_ns - from_ns > LAD_NS_PER_MS)
        lad_polling_rest(self, from_ns, now_ns);
    else if (now_ns <= self->until_ns)
        return true;
    self->until_ns = self->paused = 0;
    self->pause = (2 * self->pause + 1) & LAD_POLLING_LONGEST_PAUSE;
    return false;
}

#endif
