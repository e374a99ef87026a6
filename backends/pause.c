#include "backends/pause.h"

#include "protocol/clock.h"

#include <string.h>

#define COPY_STEP_BYTES ((size_t)32 << 20)

_Thread_local lad_pause *lad_thread_pause;

uint64_t lad_pause_clock_ns(const lad_pause *pause)
{
    return lad_clock_ns() - (pause ? pause->paused_ns : 0);
}

void lad_copy_in_steps(lad_pause *pause, void *to, const void *from, size_t bytes)
{
    size_t done = 0;
    for (; bytes - done > COPY_STEP_BYTES; done += COPY_STEP_BYTES) {
        memcpy((char *)to + done, (const char *)from + done, COPY_STEP_BYTES);
        lad_pause_point(pause);
    }
    memcpy((char *)to + done, (const char *)from + done, bytes - done);
}
