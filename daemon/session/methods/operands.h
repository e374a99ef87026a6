/* The parts of a request that several methods share: names, inputs, and the description of a job. */
#ifndef LAD_DAEMON_SESSION_METHODS_OPERANDS_H
#define LAD_DAEMON_SESSION_METHODS_OPERANDS_H

#include "daemon/session/methods/lookup.h"

/* The arguments of a method that takes an @ name and nothing else. */
lad_status lad_decode_lasting_name(const msgpack_object *args, const char *method, lad_text *name,
                                   lad_error *err);
/* -1 if `value` is NULL. */
lad_status lad_decode_timeout(const msgpack_object *value, int64_t *timeout_ms, lad_error *err);
/* Every device if `value` is NULL. */
lad_status lad_decode_devices(const lad_session *session, const msgpack_object *value, uint32_t *devices,
                              lad_error *err);

/* A ready future from a tensor in the message. A payload becomes its buffer without a copy. */
lad_status lad_decode_future(lad_message *message, const msgpack_object *tensor, lad_future **future);
/* A tensor, a name or a bare number. The source holds a reference. */
lad_status lad_decode_source(lad_message *message, const msgpack_object *input, lad_job_source *source);

/* If *input is a view, reads it into `view`, and leaves its name in *input. */
lad_status lad_decode_step_input(const msgpack_object **input, lad_tensor_view *view, lad_error *err);

/* The keys that `run` and a channel's step have in common, in this order at the head of their lists. */
#define LAD_STEP_KEYS "op", "inputs", "options", "keep", "check", "verify"
enum {
    LAD_KEY_OP,
    LAD_KEY_INPUTS,
    LAD_KEY_OPTIONS,
    LAD_KEY_KEEP,
    LAD_KEY_CHECK,
    LAD_KEY_VERIFY,
    LAD_STEP_KEY_COUNT
};

typedef struct lad_step_text {
    msgpack_object_array inputs;
    lad_text keep[LAD_MAX_OUTPUTS]; /* `data` is NULL for an output that is not kept */
    int output_count;
} lad_step_text;

/* Fills the op, options, `check` and `has_views` of a spec, and checks the counts of inputs and outputs. */
lad_status lad_decode_step(const msgpack_object *const *values, lad_job_spec *spec, lad_step_text *step,
                           lad_error *err);

/* In put.c. Unbinds a name of the session that a run has read, or would have but for a `refusal`. Its upload
 * goes on, unless it has a window and the run was refused. */
void lad_consume_name(lad_session *session, lad_text name, const lad_error *refusal);

/* The spec of a job that copies the given ranges of its one input: all of it, as it stands. */
lad_job_spec lad_copying_spec(const lad_session *session);

/* Packs the host's bytes of `buffer` as a tensor's entry `data`. The caller has them pinned. */
void lad_pack_loan(lad_outbox *out, lad_buffer *buffer, const void *data, size_t size);
/* The entries name, dtype, shape and layout, as a map. */
void lad_pack_description(lad_outbox *out, lad_text name, const lad_tensor *tensor);
/* Starts an outfeed with `channel` and `seq`; `more` entries must follow. `channel.data` may be NULL. */
void lad_pack_outfeed(lad_outbox *out, lad_text channel, uint64_t seq, size_t more);

#endif
