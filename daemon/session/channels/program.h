/* What `open` describes: a channel's names as numbered slots, and its steps over them. */
#ifndef LAD_DAEMON_SESSION_CHANNELS_PROGRAM_H
#define LAD_DAEMON_SESSION_CHANNELS_PROGRAM_H

#include "daemon/session/methods/operands.h"

#define LAD_MAX_CHANNEL_STEPS 256
#define LAD_MAX_SLOTS 1024

/* An entry of `infeed` or `outfeed`, with what it declares. An extent of -1 is free. */
typedef struct lad_channel_port {
    int slot;
    lad_text name;
    bool has_dtype;
    lad_dtype dtype;
    int rank; /* -1 if neither shape is declared */
    int64_t shape[LAD_MAX_RANK], max_shape[LAD_MAX_RANK];
} lad_channel_port;

typedef struct lad_step_input {
    int slot; /* -1 for a constant */
    lad_job_source constant;
} lad_step_input;

typedef struct lad_step {
    lad_job_spec spec;
    int input_count, output_count;
    lad_step_input *inputs;
    lad_tensor_view *views;       /* one for each input, if it has any */
    int outputs[LAD_MAX_OUTPUTS]; /* slots; -1 for an output that nothing reads */
} lad_step;

typedef struct lad_channel_program {
    lad_table names;
    int slot_count, infeed_count, outfeed_count, step_count;
    lad_channel_port *infeed, *outfeed;
    lad_step *steps;
    lad_job_source *slots; /* as the last good item left them, and at first as `open` found them */
    lad_layout layout;
    bool has_state; /* an item reads what the one before it wrote */
    size_t bytes;   /* that all this takes */
} lad_channel_program;

/* From an `open` whose keys have been checked. On failure the program still needs destroying. */
lad_status lad_channel_program_decode(lad_message *message, lad_channel_program *program);
void lad_channel_program_destroy(lad_channel_program *program);

/* -1 if the channel has no such name. */
int lad_channel_program_slot(const lad_channel_program *program, lad_text name);
/* `tensor` is NULL for a bare number, which has no dtype and rank 0. */
lad_status lad_port_check(const lad_channel_port *port, const char *side, const lad_tensor *tensor,
                          lad_error *err);
/* Retains the new source before it releases the old. */
void lad_slot_assign(lad_job_source *slot, lad_job_source content);

#endif
