/* What a composed op runs on: a dispatcher, a stack of scratch memory, and an error that sticks.
 *
 * An op runs twice. The dry run touches no memory; it finds out whether the backend accepts every
 * call, and how much scratch they need. So the real run starts only when it can finish, and an input
 * is never half overwritten by a job that then moves to another device.
 *
 * After the first failure every function here does nothing, so ops need not check each step. */
#ifndef LAD_BACKENDS_OPS_EXEC_H
#define LAD_BACKENDS_OPS_EXEC_H

#include "backends/ops/dispatcher.h"
#include "protocol/ops/fast_methods.h"

/* Sums the costs of a cost estimate's calls. */
typedef struct lad_cost_meter {
    const lad_rates *rates;
    int threads;
    lad_cost sum;
    const lad_routine *costliest; /* of the call that costs most; NULL before the first */
    double costliest_ns;
} lad_cost_meter;

typedef struct lad_exec {
    const lad_dispatcher *dispatcher;
    bool is_dry_run;
    lad_cost_meter
        *meter; /* makes a dry run a cost estimate, which sizes no workspace and so needs no context */
    char *scratch;
    size_t capacity, peak;
    size_t used; /* an op may save this and set it back, which frees what it took since */
    uint64_t compute_ns;
    double queued_ns;   /* the estimate for what a GPU has been given since the last pause point */
    bool may_take_less; /* some of its workspace would not be needed with `only_sturdy` */
    unsigned methods;   /* a bit for each lad_fast_method whose result was kept; the reply names them */
    lad_status status;  /* LAD_UNAVAILABLE if the backend declines */
    lad_error *err;
} lad_exec;

lad_exec lad_exec_dry_run(const lad_dispatcher *dispatcher, lad_error *err);
/* `scratch` is in the device's memory, aligned, and has the dry run's `peak` bytes. */
lad_exec lad_exec_real_run(const lad_dispatcher *dispatcher, void *scratch, size_t capacity, lad_error *err);

/* Aligned scratch for `count` elements, holding garbage. Never NULL, and never to be read by the host. */
void *lad_exec_take(lad_exec *x, int64_t count, size_t element_bytes);
/* Chooses a routine, gives it its workspace, and runs it. The work may be paused first. */
void lad_exec_call(lad_exec *x, lad_call call);
void lad_exec_fail(lad_exec *x, lad_status status, const char *format, ...) LAD_PRINTF(3, 4);
/* For a dry run that takes a loop's body once. lad_exec_count_as makes a cost estimate count what was called
 * since `before` that many times. */
lad_cost lad_exec_cost_so_far(const lad_exec *x);
void lad_exec_count_as(lad_exec *x, lad_cost before, double times);

void lad_exec_upload(lad_exec *x, void *d_to, const void *h_from, size_t bytes);
/* h_to is written by the next lad_exec_finish. */
void lad_exec_download(lad_exec *x, void *h_to, const void *d_from, size_t bytes);
/* Waits for the device, after a failure too. */
void lad_exec_finish(lad_exec *x);
/* Downloads and waits, for an op whose next step depends on values. False, with h_to unwritten, in a
 * dry run or after a failure: the op then goes through each step that it might take, once. A cost estimate
 * fetches zeros, so that it takes the steps of an input in which nothing is found. */
bool lad_exec_fetch(lad_exec *x, void *h_to, const void *d_from, size_t bytes);

#endif
