/* A big batch as one run for each slice. Such a request names no tensor, so it has no place in the order
 * of requests to keep. */
#include "client/lib/batch.h"
#include "client/lib/conn.h"
#include "client/lib/draft.h"

#include <inttypes.h>
#include <stdio.h>

/* The slices of all of a connection's jobs share one window. */
#define MOST_WINDOW_BYTES ((size_t)256 << 20)
enum { LEAST_SLICES_IN_WINDOW = 4 };

static const char *const phases[] = {"queue", "transfer", "compute"};

typedef struct slices {
    lad_series series;
    lad_batch batch;
    lad_request run;     /* has an entry for every output, and is aimed at each slice in turn */
    lad_request names;   /* a `free` of the shared inputs that have been put */
    int64_t sent, taken; /* matrices */
    size_t in_flight;
    int64_t timeout_ms;
    lad_deadline deadline;

    lad_tensor extras[LAD_EXTRA_COUNT];
    int64_t time_us[LAD_COUNT_OF(phases)];
} slices;

static size_t window_bytes(const lad_conn *conn)
{
    return conn->quota / 4 < MOST_WINDOW_BYTES ? conn->quota / 4 : MOST_WINDOW_BYTES;
}

static bool may_send(const lad_series *series)
{
    const lad_conn *conn = series->conn;
    const size_t bytes = ((const slices *)series)->batch.slice_bytes;
    /* Even huge matrices go two at a time, so that one is on its way while the other is worked on. */
    return conn->sliced_bytes == 0 || conn->sliced_bytes + bytes <= window_bytes(conn) ||
           (conn->sliced_bytes <= bytes && bytes <= conn->quota / 4);
}

static bool is_put_once(const slices *self, int input, const lad_item *item)
{
    return lad_batch_shares(&self->batch, input) &&
           lad_item_sent_bytes(item, &self->series.conn->regions) >= LAD_PAYLOAD_MIN_BYTES;
}

static lad_status put_shared_input(slices *self, lad_item *item, lad_error *err)
{
    const lad_temporary name = lad_conn_temporary(self->series.conn);
    lad_request *put = lad_request_new_put(name.text, &item->tensor);
    lad_request_add_text(&self->names, LAD_ROLE_NAME, NULL, LAD_ITEM_STRING, lad_text_of(name.text));
    lad_request_replace_by_name(&self->run, item, name.text);
    lad_status status = lad_request_validate(put, err);
    if (status == LAD_OK)
        status = lad_series_add(&self->series, put, true, err);
    lad_request_free(put);
    return status;
}

static lad_status aim_at_next_slice(slices *self, lad_error *err)
{
    const lad_batch *batch = &self->batch;
    const lad_plan_output *output = batch->plan.outputs;
    int input = 0;
    LAD_EACH_ITEM (item, &self->run) {
        if (item->role == LAD_ROLE_OUTPUT) {
            if (item->kind == LAD_ITEM_TENSOR)
                item->tensor = lad_batch_slice(batch, &output->tensor, output->core_rank, self->sent);
            output++;
        } else if (item->role == LAD_ROLE_INPUT) {
            const lad_plan_input *whole = &batch->inputs[input];
            if (is_put_once(self, input++, item))
                LAD_TRY(put_shared_input(self, item, err));
            else if (item->kind == LAD_ITEM_TENSOR)
                item->tensor = lad_batch_slice(batch, &whole->tensor, whole->core_rank, self->sent);
        }
    }
    return LAD_OK;
}

static lad_status miss_deadline(const slices *self, lad_error *err)
{
    return LAD_FAIL(err, LAD_DEADLINE_EXCEEDED, "not done within timeout_ms = %" PRId64, self->timeout_ms);
}

static lad_status send_slice(lad_series *series, lad_error *err)
{
    slices *self = (slices *)series;
    const int left_ms = lad_deadline_left_ms(self->deadline);
    if (left_ms == 0)
        return miss_deadline(self, err);
    if (left_ms > 0 && left_ms < INT_MAX)
        lad_request_timeout(&self->run, left_ms);
    LAD_TRY(aim_at_next_slice(self, err));
    LAD_TRY(lad_series_add(series, &self->run, true, err));
    self->in_flight++;
    series->conn->sliced_bytes += self->batch.slice_bytes;
    self->sent += lad_batch_matrices(&self->batch, self->sent);
    series->all_sent = self->sent == self->batch.plan.batch_count;
    return LAD_OK;
}

/* The daemon counts a failing matrix from the start of its slice. */
static lad_status explain(const slices *self, const lad_job *part, lad_error *err)
{
    static const char label[] = "batch index ";
    if (part->status == LAD_DEADLINE_EXCEEDED && lad_deadline_left_ms(self->deadline) >= 0 && part->message &&
        strstr(part->message, "timeout_ms"))
        return miss_deadline(self, err);
    const char *found = part->message ? strstr(part->message, label) : NULL;
    if (!found)
        return lad_job_outcome(part, err);
    const char *digits = found + strlen(label);
    char *rest;
    const uint64_t index = strtoull(digits, &rest, 10) + (uint64_t)self->taken;
    return LAD_FAIL(err, part->status, "%.*s%" PRIu64 "%s", (int)(digits - part->message), part->message,
                    index, rest);
}

/* Info is all 0 in the slices that come without it. */
static lad_status join_extra(slices *self, size_t e, const lad_tensor *extra, lad_error *err)
{
    const lad_plan *plan = &self->batch.plan;
    lad_tensor *whole = &self->extras[e];
    if (!whole->data) {
        *whole = (lad_tensor){.dtype = extra->dtype, .rank = plan->batch_rank};
        memcpy(whole->shape, plan->batch_shape, (size_t)plan->batch_rank * sizeof *whole->shape);
        LAD_TRY(lad_block_back(&self->series.blocks, whole, err));
        memset(whole->data, 0, lad_tensor_size(whole));
    }
    const lad_tensor place = lad_batch_slice(&self->batch, whole, 0, self->taken);
    if (!lad_tensors_match(extra, &place))
        return LAD_MALFORMED(err, "a slice's %s has the wrong shape", lad_extra_kinds[e].name);
    memcpy(place.data, extra->data, lad_tensor_size(extra));
    return LAD_OK;
}

static void flatten_batch(lad_tensor *tensor, int core_rank, int64_t matrices)
{
    memmove(tensor->shape + 1, tensor->shape + tensor->rank - core_rank,
            (size_t)core_rank * sizeof *tensor->shape);
    tensor->shape[0] = matrices;
    tensor->rank = 1 + core_rank;
}

static lad_status stream_slice(const slices *self, const lad_job *part, int64_t matrices, lad_error *err)
{
    lad_answer *answer = part->answer;
    for (int o = 0; o < self->batch.plan.output_count; o++) {
        const lad_plan_output *whole = &self->batch.plan.outputs[o];
        const lad_tensor expected =
            lad_batch_slice(&self->batch, &whole->tensor, whole->core_rank, self->taken);
        if ((size_t)o >= answer->output_count || !lad_tensors_match(&answer->outputs[o], &expected))
            return LAD_MALFORMED(err, "a slice's output %d has the wrong shape", o);
        flatten_batch(&answer->outputs[o], whole->core_rank, matrices);
    }
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++)
        if (answer->extras[e].data)
            flatten_batch(&answer->extras[e], 0, matrices);
    lad_conn_hand_over(self->series.job, self->taken, answer);
    return LAD_OK;
}

/* What the daemon would have answered, but for the data. The device is the last slice's. */
static void pack_outline(const slices *self, const lad_job *last, lad_outbox *out)
{
    const lad_plan *plan = &self->batch.plan;
    lad_pack_map(out, 3);
    lad_pack_string(out, "outputs");
    lad_pack_array(out, (size_t)plan->output_count);
    for (int o = 0; o < plan->output_count; o++)
        lad_pack_tensor_header(out, &plan->outputs[o].tensor, 0);
    lad_pack_string(out, "device");
    lad_pack_string(out, lad_job_device(last));
    lad_pack_string(out, "time_us");
    lad_pack_map(out, LAD_COUNT_OF(phases));
    for (size_t i = 0; i < LAD_COUNT_OF(phases); i++) {
        lad_pack_string(out, phases[i]);
        lad_pack_int(out, self->time_us[i]);
    }
}

static lad_status make_answer(slices *self, const lad_job *last, lad_error *err)
{
    lad_draft outline;
    lad_draft_init(&outline);
    pack_outline(self, last, &outline.outbox);
    const msgpack_object *root = lad_draft_parse(&outline);
    const lad_status status = root ? lad_answer_of_outline(root, &self->series.answer, err)
                                   : LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate an answer");
    lad_draft_destroy(&outline);
    LAD_TRY(status);
    lad_answer *answer = self->series.answer;
    for (size_t o = 0; o < answer->output_count; o++)
        answer->outputs[o].data = self->batch.plan.outputs[o].tensor.data;
    memcpy(answer->extras, self->extras, sizeof self->extras);
    answer->payloads = self->series.blocks;
    self->series.blocks = NULL;
    return LAD_OK;
}

static lad_status take(lad_series *series, lad_job *part, lad_error *err)
{
    slices *self = (slices *)series;
    if (part->method != LAD_METHOD_RUN)
        return lad_job_outcome(part, err);
    self->in_flight--;
    series->conn->sliced_bytes -= self->batch.slice_bytes;
    if (part->status != LAD_OK)
        return explain(self, part, err);
    for (size_t e = 0; e < LAD_EXTRA_COUNT; e++)
        if (part->answer->extras[e].data)
            LAD_TRY(join_extra(self, e, &part->answer->extras[e], err));
    for (size_t i = 0; i < LAD_COUNT_OF(phases); i++)
        self->time_us[i] = (int64_t)((uint64_t)self->time_us[i] + (uint64_t)lad_job_time_us(part, phases[i]));
    const int64_t matrices = lad_batch_matrices(&self->batch, self->taken);
    if (series->job->stream)
        LAD_TRY(stream_slice(self, part, matrices, err));
    self->taken += matrices;
    series->job->progress.matrices_done = self->taken;
    return self->taken == self->batch.plan.batch_count ? make_answer(self, part, err) : LAD_OK;
}

static void end(lad_series *series)
{
    slices *self = (slices *)series;
    series->conn->sliced_bytes -= self->in_flight * self->batch.slice_bytes;
    if (self->names.item_count > 0) {
        lad_uploads_make_way(series->conn, &self->names);
        lad_conn_tell(series->conn, &self->names);
    }
    lad_request_destroy(&self->names);
    lad_request_destroy(&self->run);
}

/* Gives every output a buffer for the slices to land in, unless they are streamed. */
static lad_status prepare_outputs(slices *self, lad_error *err)
{
    lad_plan *plan = &self->batch.plan;
    lad_request *run = &self->run;
    const bool streams = run->stream != NULL;
    run->stream = NULL;
    while (run->error.status == LAD_OK && run->role_counts[LAD_ROLE_OUTPUT] < (size_t)plan->output_count)
        lad_request_output(run, NULL);
    LAD_TRY(lad_request_validate(run, err));
    lad_plan_output *output = plan->outputs;
    LAD_EACH_ITEM (item, run) {
        if (item->role != LAD_ROLE_OUTPUT || streams)
            continue;
        LAD_TRY(lad_block_back(&self->series.blocks, &output++->tensor, err));
        item->kind = LAD_ITEM_TENSOR;
    }
    return LAD_OK;
}

static int64_t crossing_bytes(const lad_conn *conn, const lad_tensor *tensor)
{
    return lad_regions_locate(&conn->regions, tensor, &(lad_place){0}) ? 0 : (int64_t)lad_tensor_size(tensor);
}

static void foresee_progress(const slices *self, lad_progress *progress)
{
    const lad_batch *batch = &self->batch;
    const lad_conn *conn = self->series.conn;
    *progress = (lad_progress){.matrices = batch->plan.batch_count};
    for (int o = 0; o < batch->plan.output_count; o++)
        progress->bytes_to_receive += crossing_bytes(conn, &batch->plan.outputs[o].tensor);
    for (int i = 0; i < batch->plan.input_count; i++) {
        const lad_plan_input *input = &batch->inputs[i];
        const bool once =
            lad_batch_shares(batch, i) && lad_tensor_size(&input->tensor) >= LAD_PAYLOAD_MIN_BYTES;
        for (int64_t first = 0; !input->is_number && first < (once ? 1 : progress->matrices);
             first += lad_batch_matrices(batch, first)) {
            const lad_tensor part = lad_batch_slice(batch, &input->tensor, input->core_rank, first);
            progress->bytes_to_send += crossing_bytes(conn, &part);
        }
    }
}

lad_status lad_slices_start(lad_conn *conn, const lad_request *request, lad_job **job, lad_error *err)
{
    static const lad_series_kind kind = {
        .rank = LAD_RANK_SLICES, .may_send = may_send, .send = send_slice, .take = take, .end = end};
    const size_t share = window_bytes(conn) / LEAST_SLICES_IN_WINDOW;
    const lad_batch_limits limits = {.regions = &conn->regions,
                                     .whole_bytes = conn->whole_bytes < conn->quota / 8 ? conn->whole_bytes
                                                                                        : conn->quota / 8,
                                     .slice_bytes = conn->whole_bytes < share ? conn->whole_bytes : share,
                                     .quota = conn->quota};
    lad_batch batch;
    *job = NULL;
    if (!lad_batch_cut(&batch, request, &limits))
        return LAD_OK;
    slices *self = calloc(1, sizeof *self);
    if (!self)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a batch's slices");
    self->batch = batch;
    self->batch.plan.inputs = self->batch.inputs;
    const lad_item *timeout = lad_request_argument(request, "timeout_ms");
    self->timeout_ms = timeout && timeout->kind == LAD_ITEM_NUMBER ? (int64_t)timeout->number.integer : -1;
    self->deadline = lad_deadline_after(self->timeout_ms);
    lad_request_init(&self->names, LAD_METHOD_FREE);
    lad_request_copy(&self->run, request);

    lad_status status = prepare_outputs(self, err);
    if (status == LAD_OK)
        status = lad_conn_enrol(conn, request, &conn->regions, job, err);
    if (status != LAD_OK) {
        lad_request_destroy(&self->run);
        lad_block_free(self->series.blocks);
        free(self);
        return status;
    }
    lad_series_begin(&self->series, &kind, *job);
    foresee_progress(self, &(*job)->progress);
    return LAD_OK;
}
