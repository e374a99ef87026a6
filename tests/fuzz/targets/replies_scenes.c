#include "tests/fuzz/targets/replies_scenes.h"

#include "tests/fuzz/harness/target.h"

#include <inttypes.h>
#include <stdlib.h>

/* LONG elements of f64 are a payload, and VAST ones more than a message. */
enum { SHORT = 2, LONG = 512, VAST = 2048, BATCH = 256, ITEMS = 3, STEPS = 2 };

static void absorb(stage *play, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        play->digest = (play->digest ^ word) * 0x100000001b3 + 1;
    }
}

static void absorb_tensor(stage *play, const lad_tensor *tensor)
{
    if (!tensor)
        return;
    FUZZ_REQUIRE(lad_tensor_bytes(tensor) != SIZE_MAX, "an output is no tensor");
    absorb(play, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    if (tensor->data)
        absorb(play, tensor->data, lad_tensor_bytes(tensor));
}

static void absorb_value(stage *play, const lad_value *value)
{
    const int64_t scalars[] = {lad_value_type_of(value), lad_value_int(value), lad_value_bool(value)};
    absorb(play, scalars, sizeof scalars);
    if (lad_value_string(value)) {
        absorb(play, lad_value_string(value), lad_value_count(value));
        return;
    }
    for (size_t i = 0; i < lad_value_count(value); i++) {
        const char *key = lad_value_key(value, i);
        absorb(play, key, key ? strlen(key) : 0);
        absorb_value(play, lad_value_at(value, i));
    }
}

static void absorb_results(stage *play, const lad_job *job)
{
    static const char *const receipts[] = {"residual", "rcond", "jitter"};
    for (size_t i = 0; i < lad_job_output_count(job); i++)
        absorb_tensor(play, lad_job_output(job, i));
    absorb_tensor(play, lad_job_info(job));
    for (size_t i = 0; i < LAD_COUNT_OF(receipts); i++)
        absorb_tensor(play, lad_job_report(job, receipts[i]));
    for (size_t step = 0; step <= STEPS; step++)
        absorb_tensor(play, lad_job_step_report(job, step, "info"));
    absorb_value(play, lad_job_value(job));
}

static void take_slice(void *context, int64_t offset, const lad_job *slice)
{
    struct stream_worker_context *worker_context = context;
    const lad_tensor *first = lad_job_output(slice, 0);
    FUZZ_REQUIRE(offset == worker_context->matrices, "a slice at %" PRId64 " follows %" PRId64, offset,
                 worker_context->matrices);
    FUZZ_REQUIRE(first && first->rank > 0 && first->data, "a slice has no batch");
    worker_context->matrices += first->shape[0];
    absorb_results(worker_context->stage, slice);
}

/* Zeros for an input, or room for an output. It is freed as soon as nothing may borrow it. */
static lad_tensor buffer(stage *play, lad_tensor tensor, unsigned char filler)
{
    tensor.data = malloc(lad_tensor_bytes(&tensor));
    FUZZ_REQUIRE(tensor.data && play->buffer_count < STAGE_MOST, "no room for a buffer");
    play->buffers[play->buffer_count++] = memset(tensor.data, filler, lad_tensor_bytes(&tensor));
    return tensor;
}

static lad_request *with_input(stage *play, lad_request *request, lad_tensor shape)
{
    const lad_tensor input = buffer(play, shape, 0);
    lad_request_input(request, &input);
    return request;
}

static lad_request *with_output(stage *play, lad_request *request, int64_t length)
{
    const lad_tensor output = buffer(play, lad_vector(LAD_F64, length, NULL), play->filler);
    lad_request_output(request, &output);
    return request;
}

static lad_request *op_on_name(const char *op)
{
    lad_request *request = lad_request_new(op);
    lad_request_input_name(request, "x");
    return request;
}

static lad_request *big_batch(stage *play)
{
    return with_input(play, lad_request_new("cholesky"),
                      (lad_tensor){LAD_F64, LAD_ROW_MAJOR, 3, {BATCH, 2, 2}, NULL});
}

static lad_request *streamed(stage *play, lad_request *request, unsigned scene)
{
    play->contexts[scene].stage = play;
    lad_request_stream(request, take_slice, &play->contexts[scene]);
    return request;
}

/* A hello's limits may be too small for it, and then there is no job. */
static void submit(stage *play, lad_request *request)
{
    lad_error err;
    if (lad_submit(play->conn, request, &play->jobs[play->job_count], &err) == LAD_OK)
        play->job_count++;
    else
        fuzz_require_clear(&err);
    lad_request_free(request);
}

static void open_channel(stage *play)
{
    lad_request *channel = lad_request_new_channel(), *step = op_on_name("negative");
    lad_request_keep(step, "x");
    lad_request_infeed(channel, "x", NULL);
    for (int i = 0; i < STEPS; i++)
        lad_request_step(channel, step);
    lad_request_outfeed(channel, "x", NULL);
    lad_channel_open(play->conn, channel, &play->channel, NULL);
    lad_request_free(step);
    lad_request_free(channel);
}

void stage_open(stage *play, unsigned scene)
{
    lad_request *request;
    lad_tensor tensor;
    switch (scene) {
    case 0:
        submit(play, op_on_name("svd"));
        submit(play, lad_request_new_list());
        break;
    case 1:
        request = with_output(play, with_output(play, op_on_name("svd"), SHORT), LONG);
        lad_request_keep(request, "kept");
        submit(play, request);
        break;
    case 2:
        submit(play, lad_request_new_get("x"));
        submit(play, with_output(play, lad_request_new_get("x"), LONG));
        break;
    case 3:
        submit(play, with_output(play, lad_request_new_get("x"), VAST));
        break;
    case 4:
        submit(play, streamed(play, op_on_name("cholesky"), scene));
        break;
    case 5:
        tensor = buffer(play, lad_vector(LAD_F64, VAST, NULL), 0);
        submit(play, lad_request_new_put("@x", &tensor));
        submit(play, with_input(play, lad_request_new("sum"), lad_vector(LAD_F64, VAST, NULL)));
        break;
    case 6:
        submit(play, big_batch(play));
        break;
    case 7:
        submit(play, streamed(play, big_batch(play), scene));
        break;
    default:
        open_channel(play);
    }
}

void stage_feed(stage *play)
{
    for (bool has_room = true; has_room && play->channel && play->items_fed < ITEMS;) {
        lad_request *item = lad_request_new_item();
        lad_request_input_real(item, 1);
        if (play->items_fed > 0)
            with_output(play, item, play->items_fed == 1 ? SHORT : LONG);
        has_room = lad_channel_feed(play->channel, item, 0, NULL) == LAD_OK;
        lad_request_free(item);
        if (!has_room && play->items_fed > 0)
            free(play->buffers[--play->buffer_count]);
        play->items_fed += has_room;
        if (play->items_fed == ITEMS &&
            lad_channel_close(play->channel, NULL, 0, false, &play->jobs[play->job_count], NULL) == LAD_OK)
            play->job_count++;
    }
}

void stage_lose_interest(stage *play, bool cancels)
{
    for (size_t i = 0; cancels && i < play->job_count; i++)
        lad_job_cancel(play->jobs[i], NULL);
    if (cancels)
        return;
    while (play->job_count > 0)
        lad_job_free(play->jobs[--play->job_count]);
    lad_channel_free(play->channel);
    play->channel = NULL;
    while (play->buffer_count > 0)
        free(play->buffers[--play->buffer_count]);
}

static bool judge(stage *play, lad_job *job)
{
    lad_error err;
    FUZZ_REQUIRE(lad_job_done(job), "a job outlasts its connection");
    const lad_status status = lad_job_wait(job, 0, &err);
    absorb(play, &status, sizeof status);
    if (status == LAD_OK)
        absorb_results(play, job);
    else if (*err.message)
        fuzz_require_clear(&err);
    return status == LAD_OK;
}

review stage_close(stage *play)
{
    bool succeeded = true;
    for (lad_job *item; play->channel && lad_channel_next(play->channel, 0, &item, NULL) == LAD_OK;) {
        succeeded &= judge(play, item);
        lad_job_free(item);
        play->items_fed--;
    }
    FUZZ_REQUIRE(!play->channel || play->items_fed == 0, "%d items have no result", play->items_fed);
    absorb_value(play, lad_conn_hello(play->conn));
    lad_conn_close(play->conn);
    for (size_t i = 0; i < play->job_count; i++)
        succeeded &= judge(play, play->jobs[i]);
    stage_lose_interest(play, false);
    return (review){play->digest, succeeded};
}
