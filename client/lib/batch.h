/* A big batch that names no tensor. The daemon cuts it into slices and streams their results, so the library
 * only says how much of each operand the daemon may hold at a time, and joins what comes back. */
#ifndef LAD_CLIENT_LIB_BATCH_H
#define LAD_CLIENT_LIB_BATCH_H

#include "client/lib/answer.h"

typedef struct lad_batch {
    int64_t matrices;
    lad_tensor inputs[LAD_MAX_NAMED_INPUTS]; /* as the daemon is told of them; see lad_batch_find_bytes */
    bool ordered[LAD_MAX_NAMED_INPUTS];      /* the slices read this input from front to back */
    size_t windows[LAD_MAX_NAMED_INPUTS];    /* all its bytes, for an input that the daemon holds whole */
    size_t result_window, matrix_result_bytes;
    size_t held_bytes; /* the most that the daemon holds at a time */
    size_t quota;      /* that it was planned for */
    size_t output_count;
    lad_tensor outputs[LAD_MAX_OUTPUTS]; /* with NULL data where the caller gave no buffer */
    char *extras[LAD_EXTRA_COUNT];       /* joined so far; NULL until a slice has one */
} lad_batch;

/* How much of the quota all of a connection's batches may take. */
size_t lad_batch_allowance(size_t quota);
/* False if the request should go whole: it moves at most `whole_bytes`, say, or the daemon will refuse it. */
bool lad_batch_plan(lad_batch *batch, const lad_request *request, const lad_regions *regions,
                    size_t whole_bytes, size_t quota, uint64_t round_trip_ns);
/* A broadcast input that is too big to hold is sent as often as it is read: `told` is then `own` with its
 * repeats spelt out. Gives byte `at` of `told`, and in *left how many from there on lie together. */
const char *lad_batch_find_bytes(const lad_tensor *told, const lad_tensor *own, size_t at, size_t *left);
/* Gives every output of the request a buffer, from `blocks` where the caller gave none. */
lad_status lad_batch_back_outputs(lad_batch *batch, lad_request *run, lad_block **blocks, lad_error *err);

/* Where `size` bytes of the next slice's output belong; NULL if they have no buffer, or overrun it. */
void *lad_batch_place(const lad_batch *batch, const lad_job *job, size_t output, size_t size);
/* Copies what has not landed in its place, and counts the bytes. */
lad_status lad_batch_join_slice(lad_batch *batch, lad_job *job, const lad_answer *slice, lad_error *err);
/* Fills in the data of the run's reply. */
lad_status lad_batch_complete(const lad_batch *batch, const lad_job *job, lad_answer *reply, lad_error *err);

#endif
