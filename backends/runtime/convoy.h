/* Tasks that differ only in data, in the hands of one worker, which runs them through a merger. */
#ifndef LAD_BACKENDS_RUNTIME_CONVOY_H
#define LAD_BACKENDS_RUNTIME_CONVOY_H

#include "backends/runtime/task.h"

#define LAD_MAX_CONVOY 128

typedef struct lad_passenger {
    lad_task *task; /* of one slice, and not begun */
    bool served;    /* it has its results, on the host; otherwise it is untouched */
    int64_t first_bad;
} lad_passenger;

typedef struct lad_convoy {
    int count;
    uint32_t common; /* bit i: all have the same buffer for input i */
    lad_passenger passengers[LAD_MAX_CONVOY];
} lad_convoy;

/* Only a lost device is a failure. Whatever else goes wrong may be one passenger's fault, or for want of the
 * room that the batch takes, and leaves passengers unserved. */
void lad_convoy_run(lad_convoy *convoy, lad_seat *seat, lad_outcome *outcome);

#endif
