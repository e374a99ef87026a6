/* The moment at which a time-out ends. */
#ifndef LAD_CLIENT_LIB_DEADLINE_H
#define LAD_CLIENT_LIB_DEADLINE_H

#include "protocol/clock.h"

#include <limits.h>

typedef struct lad_deadline {
    int64_t at_us; /* on the monotonic clock; negative for never */
} lad_deadline;

static inline int64_t lad_deadline_now_us(void)
{
    return (int64_t)(lad_clock_ns() / LAD_NS_PER_US);
}

static inline lad_deadline lad_deadline_after(int64_t timeout_ms)
{
    if (timeout_ms < 0 || timeout_ms > INT64_MAX / 2000)
        return (lad_deadline){-1};
    return (lad_deadline){lad_deadline_now_us() + timeout_ms * 1000};
}

/* As poll takes it: rounded up, 0 once it has passed, and -1 for never. */
static inline int lad_deadline_left_ms(lad_deadline deadline)
{
    if (deadline.at_us < 0)
        return -1;
    const int64_t left_ms = (deadline.at_us - lad_deadline_now_us() + 999) / 1000;
    return left_ms <= 0 ? 0 : left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

#endif
