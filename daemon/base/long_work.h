/* Work that grows with a user's names or jobs, done in parts so that no turn of the loop is long. Loop thread
 * only. */
#ifndef LAD_DAEMON_BASE_LONG_WORK_H
#define LAD_DAEMON_BASE_LONG_WORK_H

#include "daemon/base/loop.h"

/* The most steps in one part. */
#define LAD_PART_STEPS 64

typedef struct lad_long_work lad_long_work;
/* Does some microseconds of the work. False if that was the last, and then the work may have been freed. */
typedef bool lad_long_work_step(lad_long_work *work);

struct lad_long_work {
    lad_deferred deferred; /* cancel this to stop it between two parts */
    lad_loop *loop;
    lad_long_work_step *step;
};

/* Does the first part before it returns, so a little work is usually done at once. */
void lad_long_work_start(lad_long_work *work, lad_loop *loop, lad_long_work_step *step);
/* The same, for work of a known size: if that is no more than a part, it is sure to be done at once. */
void lad_long_work_start_counted(lad_long_work *work, lad_loop *loop, lad_long_work_step *step, size_t steps);

#endif
