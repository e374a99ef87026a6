#include "daemon/session/methods/pipelined_batch.h"

#include "daemon/engine/merger.h"
#include "daemon/session/methods/run_reply.h"
#include "protocol/clock.h"

#define MOST_MEMBERS 256
/* A few microseconds for one job, and a fraction of a millisecond for all. */
#define MOST_JOB_FLOPS 1.5e5
#define MOST_BATCH_FLOPS 1e7
/* Replies are written whether or not the client reads them. */
#define MOST_REPLY_BYTES ((size_t)8 << 10)

/* What follows the id in a message, and where each input's data lies in that. */
typedef struct pattern {
    lad_text body;
    int input_count;
    struct hole {
        size_t at, size; /* a size of 0 for an input that is a name */
    } holes[LAD_MAX_NAMED_INPUTS];
} pattern;

typedef struct member {
    uint32_t id;
    const char *body;
} member;

/* Steps over the start of a request, in the forms that encoders choose. */
static bool take_id(lad_text *bytes, uint32_t *id)
{
    const unsigned char *at = (const unsigned char *)bytes->data;
    if (bytes->size < 3 + sizeof *id || at[0] != 0x94 || at[1] != LAD_FRAME_REQUEST ||
        (at[2] >= 0x80 && (at[2] < 0xcc || at[2] > 0xce)))
        return false;
    const size_t width = at[2] < 0x80 ? 0 : 1U << (at[2] - 0xcc);
    *id = width ? 0 : at[2];
    for (size_t i = 0; i < width; i++)
        *id = *id << 8 | at[3 + i];
    *bytes = (lad_text){bytes->data + 3 + width, bytes->size - 3 - width};
    return true;
}

static bool make_pattern(lad_text message, const msgpack_object_array *inputs, pattern *form)
{
    *form = (pattern){.body = message, .input_count = (int)inputs->size};
    if (!take_id(&form->body, &(uint32_t){0}))
        return false;
    bool any = false;
    for (int i = 0; i < form->input_count; i++) {
        const msgpack_object *data = lad_map_find(&inputs->ptr[i], "data");
        if (lad_value_is_text(data) && data->via.bin.size > 0)
            form->holes[i] = (struct hole){(size_t)(data->via.bin.ptr - form->body.data), data->via.bin.size};
        any |= form->holes[i].size > 0;
    }
    return any;
}

static bool take_matching_message(const pattern *form, lad_text *ahead, member *found)
{
    lad_text rest = *ahead;
    if (!take_id(&rest, &found->id) || rest.size < form->body.size)
        return false;
    size_t at = 0;
    for (const struct hole *hole = form->holes; hole < form->holes + form->input_count; hole++) {
        if (hole->size == 0)
            continue;
        if (memcmp(rest.data + at, form->body.data + at, hole->at - at) != 0)
            return false;
        at = hole->at + hole->size;
    }
    if (memcmp(rest.data + at, form->body.data + at, form->body.size - at) != 0)
        return false;
    found->body = rest.data;
    *ahead = (lad_text){rest.data + form->body.size, rest.size - form->body.size};
    return true;
}

/* One member, as a task that never runs and holds no reference. */
typedef struct model {
    lad_task task;
    lad_plan_input planned[LAD_MAX_NAMED_INPUTS];
    lad_operand inputs[LAD_MAX_NAMED_INPUTS];
    uint32_t common;
} model;

static bool take_kept_input(lad_session *session, const msgpack_object *input, model *one, int index)
{
    lad_text name;
    lad_binding *binding;
    if (lad_decode_name(input, "", &name, NULL) != LAD_OK ||
        lad_find_binding(session, name, &binding, NULL) != LAD_OK || lad_binding_is_unloaded(binding))
        return false;
    const lad_future *future = binding->future;
    if (future->state != LAD_FUTURE_READY || !lad_buffer_is_at(future->buffer, NULL))
        return false;
    lad_usage_touch(&binding->usage);
    one->planned[index].tensor = future->tensor;
    one->inputs[index].buffer = future->buffer;
    one->common |= 1U << index;
    return true;
}

static bool make_model(lad_session *session, const lad_job_spec *spec, const lad_step_text *step,
                       const pattern *form, model *one)
{
    *one = (model){.task = {.plan = {.op = spec->op, .options = spec->options, .check = spec->check},
                            .memory = &session->core->memory,
                            .quota = &session->user->quota}};
    lad_plan *plan = &one->task.plan;
    plan->inputs = one->planned;
    plan->input_count = form->input_count;
    one->task.inputs = one->inputs;
    for (int i = 0; i < form->input_count; i++) {
        const msgpack_object *input = &step->inputs.ptr[i];
        lad_error unread;
        if (form->holes[i].size > 0 ? lad_decode_tensor(input, &one->planned[i].tensor, &unread) != LAD_OK
                                    : !take_kept_input(session, input, one, i))
            return false;
        one->planned[i].tensor.data = NULL;
    }
    if (lad_plan_make(plan, NULL) != LAD_OK || !lad_merger_takes(plan) || plan->flops > MOST_JOB_FLOPS)
        return false;
    for (int o = 0; o < plan->output_count; o++)
        if (lad_plan_takes_layout(plan, o))
            plan->outputs[o].tensor.layout = spec->layout;
    return true;
}

/* Gives how many failed. */
static uint64_t answer(lad_session *session, const lad_merger *merger, lad_task *one, const member *members,
                       int count, uint64_t compute_ns)
{
    lad_run_results results = {.task = one, .compute_ns = compute_ns / (uint64_t)count};
    lad_outbox *out = lad_session_outbox(session);
    uint64_t failed = 0;
    one->device = merger->task.device;
    for (int r = 0; r < LAD_RESULT_COUNT; r++)
        one->results[r].buffer = merger->task.results[r].buffer;
    for (int m = 0; m < count; m++) {
        for (int r = 0; r < LAD_RESULT_COUNT; r++)
            one->results[r].data = lad_merger_result(merger, m, r);
        const int64_t first_bad = lad_merger_first_bad(merger, m);
        results.flagged = first_bad >= 0;
        if (results.flagged && one->plan.check) {
            lad_error err;
            lad_task_explain(one, 0, first_bad, &err);
            lad_pack_error_reply(out, members[m].id, &err);
            failed++;
        } else {
            lad_pack_result(out, members[m].id);
            lad_pack_run_results(out, &results);
        }
    }
    return failed;
}

static bool run(lad_session *session, const pattern *form, model *one, const member *members, int count)
{
    lad_user_jobs *jobs = &session->user->jobs;
    const uint64_t start_ns = lad_clock_ns();
    lad_merger merger;
    if (!lad_merger_open(&merger, &one->task, one->common, count))
        return false;
    if (!lad_task_pin_on_host(&merger.task)) {
        lad_merger_close(&merger);
        return false;
    }
    for (int m = 0; m < count; m++)
        for (int i = 0; i < form->input_count; i++)
            if (form->holes[i].size > 0)
                lad_merger_fill(&merger, m, i, members[m].body + form->holes[i].at);
    lad_outcome outcome;
    lad_task_run(&merger.task, &jobs->scheduler->own_context, 0, false, &outcome);
    const uint64_t elapsed_ns = lad_clock_ns() - start_ns;
    lad_job_counts counts = {0};
    if (outcome.status == LAD_OK) {
        counts.merged = (uint64_t)count;
        counts.failed = answer(session, &merger, &one->task, members, count, outcome.compute_ns);
        counts.done = counts.merged - counts.failed;
    }
    lad_merger_close(&merger);
    lad_scheduler_note_own_work(jobs, &counts, elapsed_ns);
    return outcome.status == LAD_OK;
}

bool lad_run_pipelined_batch(lad_message *message, const lad_job_spec *spec, const lad_step_text *step,
                             size_t spill_above)
{
    lad_session *session = message->session;
    lad_text ahead = message->following;
    pattern form;
    member members[MOST_MEMBERS];
    if (ahead.size == 0 || !message->frame.whole.data || !spec->op->batched || spec->op->iterative ||
        !make_pattern(message->frame.whole, &step->inputs, &form) ||
        !take_matching_message(&form, &ahead, &members[1]))
        return false;
    model one;
    if (!session->core->settings.merge_jobs || session->backpressure.closed ||
        !lad_scheduler_has_own_time(&session->user->jobs, spec->devices) ||
        !make_model(session, spec, step, &form, &one))
        return false;
    const size_t sent = lad_task_sent_bytes(&one.task);
    if (sent > MOST_REPLY_BYTES || sent > spill_above)
        return false;

    members[0] = (member){message->id, form.body.data};
    int count = 2;
    while (count < MOST_MEMBERS && count * one.task.plan.flops < MOST_BATCH_FLOPS &&
           take_matching_message(&form, &ahead, &members[count]))
        count++;
    if (!run(session, &form, &one, members, count))
        return false;
    message->following = ahead;
    return true;
}
