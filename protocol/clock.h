#ifndef LAD_PROTOCOL_CLOCK_H
#define LAD_PROTOCOL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define LAD_NS_PER_US UINT64_C(1000)
#define LAD_NS_PER_MS UINT64_C(1000000)

static inline uint64_t lad_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * LAD_NS_PER_MS + (uint64_t)now.tv_nsec;
}

#endif
