/* A reply, a streamed slice or an item's result, checked against its request and copied out of the message.
 */
#ifndef LAD_CLIENT_LIB_ANSWER_H
#define LAD_CLIENT_LIB_ANSWER_H

#include "client/lib/block.h"
#include "client/lib/job.h"
#include "client/lib/value.h"

#define LAD_MALFORMED(err, ...) LAD_FAIL(err, LAD_INTERNAL, "the daemon's answer is malformed: " __VA_ARGS__)

/* Info and the receipts. */
enum { LAD_EXTRA_COUNT = 4 };
typedef struct lad_extra_kind {
    const char *name;
    lad_dtype dtype;
} lad_extra_kind;
extern const lad_extra_kind lad_extra_kinds[LAD_EXTRA_COUNT];

/* A tensor of the answer whose data is still to be got. That is NULL, unless it has a buffer. */
typedef struct lad_spill {
    const char *name;
    lad_tensor *tensor;
} lad_spill;

/* One allocation: the tree's pieces and the outputs follow. */
typedef struct lad_answer {
    const msgpack_object *root;
    lad_block *payloads; /* that the tree refers to; freed with it */
    size_t output_count;
    lad_tensor *outputs;
    lad_tensor extras[LAD_EXTRA_COUNT]; /* with NULL data where absent */
    size_t step_count;
    lad_tensor *step_extras; /* of an item: as many again for each step */
    size_t spill_count;
    lad_spill spills[LAD_MAX_OUTPUTS + LAD_EXTRA_COUNT];
    _Alignas(max_align_t) char room[];
} lad_answer;

/* Each sets *answer only on success, and leaves its `payloads` for the caller to fill in. Reading a
 * reply copies short outputs into the job's buffers; long ones have landed there already. */
lad_status lad_answer_of_reply(const lad_job *job, lad_recycler *recycler, const msgpack_object *result,
                               lad_answer **answer, lad_error *err);
lad_status lad_answer_of_slice(const lad_job *job, lad_recycler *recycler, const msgpack_object *outfeed,
                               lad_answer **answer, lad_error *err);
lad_status lad_answer_of_item(const lad_job *job, lad_recycler *recycler, const msgpack_object *outfeed,
                              lad_answer **answer, lad_error *err);
void lad_answer_free(lad_answer *answer);

#endif
