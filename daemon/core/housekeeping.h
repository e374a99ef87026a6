/* Sets the memory budgets, and off the loop's thread registers memory and gives it back to the kernel and the
 * drivers. */
#ifndef LAD_DAEMON_CORE_HOUSEKEEPING_H
#define LAD_DAEMON_CORE_HOUSEKEEPING_H

#include "daemon/base/loop.h"

struct lad_core;

typedef struct lad_housekeeping {
    uv_work_t work;
    bool working, idle;  /* whether a sweep is under way, and of which kind */
    size_t wanted_bytes; /* for which it makes room */
    lad_timer soon, quiet;
    uint64_t seen_mark, swept_mark;
} lad_housekeeping;

void lad_housekeeping_set_budgets(struct lad_core *core);
/* At the end of each turn of the loop. An idle daemon sets no timer. */
void lad_housekeeping_update(struct lad_core *core);

#endif
