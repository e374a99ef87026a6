/* The moment at which a time-out ends. */
#ifndef LAD_CLIENT_LIB_DEADLINE_H
#define LAD_CLIENT_LIB_DEADLINE_H

#include "protocol/clock.h"
#include "protocol/least.h"

#include <limits.h>

typedef struct lad_deadline {
    uint64_t at_ns; /* by lad_clock_ns; 0 for never */
} lad_deadline;

static inline lad_deadline lad_deadline_after(int64_t timeout_ms)
{
    if (timeout_ms < 0 || (uint64_t)timeout_ms > INT64_MAX / LAD_NS_PER_MS)
        return (lad_deadline){0};
    return (lad_deadline){lad_clock_ns() + (uint64_t)timeout_ms * LAD_NS_PER_MS};
}

/* As poll takes it: rounded up, 0 once it has passed, and -1 for never. */
static inline int lad_deadline_left_ms(lad_deadline deadline)
{
    if (deadline.at_ns == 0)
        return -1;
    const int64_t left_ns = (int64_t)(deadline.at_ns - lad_clock_ns());
    return left_ns <= 0 ? 0 : (int)lad_least((left_ns - 1) / (int64_t)LAD_NS_PER_MS + 1, INT_MAX);
}

#endif
