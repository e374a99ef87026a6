/* Work on the disk, done off the loop's thread. One user's errands run one after another, in order; users
 * take turns step by step, on at most half of libuv's pool. Loop thread only, but for the steps. */
#ifndef LAD_DAEMON_SAVED_ERRANDS_H
#define LAD_DAEMON_SAVED_ERRANDS_H

#include "daemon/jobs/scheduler.h"

/* The most of a tensor that one step moves. */
#define LAD_STEP_BYTES ((size_t)32 << 20)

typedef struct lad_errand lad_errand;
/* Runs on another thread, and may block. */
typedef void lad_errand_step(lad_errand *errand);

struct lad_errand {
    lad_link link;
    /* Called at each of the errand's turns: its next step, or NULL if it has none left. */
    lad_errand_step *(*next)(lad_errand *errand);
    /* Optional: called once after that. The errand is its owner's again. */
    void (*end)(lad_errand *errand);
};

typedef struct lad_errands {
    lad_loop *loop;
    lad_link lines; /* that wait for a turn */
    lad_chore dispatch;
    size_t count;
    int steps;         /* under way */
    uint64_t moved_ms; /* when a step last began or ended, on the loop's clock */
} lad_errands;

/* One user's errands. */
typedef struct lad_errand_line {
    lad_link link, errands;
    lad_errands *all;
    lad_client *client; /* NULL for the daemon's own */
    uv_work_t work;
    lad_errand *current;
    lad_errand_step *step;
} lad_errand_line;

void lad_errands_init(lad_errands *all, lad_loop *loop);
void lad_errand_line_init(lad_errand_line *line, lad_errands *all, lad_client *client);
/* Calls nothing of the errand before it returns. */
void lad_errand_submit(lad_errand_line *line, lad_errand *errand);
/* Whether there are errands, and the disk has got on with one in the last `patience_ms`. */
bool lad_errands_are_moving(const lad_errands *all, uint64_t patience_ms);

#endif
