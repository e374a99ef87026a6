/* For rows that are far apart, or that are read in bursts, which defeat the processor's own prefetching. */
#ifndef LAD_BACKENDS_CPU_PREFETCH_H
#define LAD_BACKENDS_CPU_PREFETCH_H

#include "backends/cpu/cpu.h"

#define LAD_CPU_LINE_BYTES 64

/* The bytes need not exist. */
LAD_CPU_INLINE void lad_cpu_prefetch(const void *first, int64_t bytes)
{
#pragma GCC unroll 8
    for (int64_t at = 0; at < bytes; at += LAD_CPU_LINE_BYTES)
        __builtin_prefetch((const char *)first + at, 0, 2);
}

#endif
