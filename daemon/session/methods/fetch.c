#include "daemon/session/methods/fetch.h"

#include "daemon/session/methods/operands.h"
#include "daemon/session/methods/spill.h"

#include <inttypes.h>

static void take_result(lad_core_job *job, const lad_error *err)
{
    lad_fetch *fetch = job->owner;
    fetch->job = NULL;
    if (!err) {
        fetch->buffer = lad_buffer_retain(job->task.results[0].buffer);
        fetch->tensor.data = (char *)lad_buffer_try_pin_host(fetch->buffer) + fetch->lead;
    }
    fetch->done(fetch, err);
}

static lad_range cover(const lad_fetch *fetch, int64_t origin, int64_t unit)
{
    const int64_t start = fetch->offset - origin;
    return (lad_range){start / unit, (start + fetch->size + unit - 1) / unit};
}

/* Views the tensor so that the wanted order is row-major, and picks the smallest box that holds the
 * range: elements if the order stays, else rows of one matrix, else whole matrices. */
static void choose_box(lad_fetch *fetch, bool same_order, lad_ranges *ranges)
{
    const lad_tensor *tensor = &fetch->tensor;
    const int64_t element = (int64_t)lad_dtype_bytes(tensor->dtype), elements = lad_tensor_elements(tensor);
    if (same_order) {
        fetch->view = (lad_tensor){.dtype = tensor->dtype, .rank = 1, .shape = {elements}};
        *ranges = (lad_ranges){1, {cover(fetch, 0, element)}};
        fetch->lead = (size_t)(fetch->offset % element);
        return;
    }
    const int64_t *last_two = tensor->shape + tensor->rank - 2;
    const int64_t rows = last_two[fetch->layout == LAD_COL_MAJOR],
                  columns = last_two[fetch->layout != LAD_COL_MAJOR];
    const int64_t row = columns * element, matrix = rows * row;
    fetch->view = (lad_tensor){.dtype = tensor->dtype,
                               .layout = LAD_COL_MAJOR,
                               .rank = 3,
                               .shape = {elements / (rows * columns), rows, columns}};
    *ranges = (lad_ranges){1, {cover(fetch, 0, matrix)}};
    fetch->lead = (size_t)(fetch->offset % matrix);
    if (ranges->at[0].stop - ranges->at[0].start == 1) {
        ranges->at[ranges->count++] = cover(fetch, ranges->at[0].start * matrix, row);
        fetch->lead %= (size_t)row;
    }
}

static lad_status prepare_copy(lad_fetch *fetch, bool same_order, lad_refusal *why)
{
    static const lad_job_hooks hooks = {.finished = take_result};
    lad_job_spec spec = lad_copying_spec(fetch->session);
    choose_box(fetch, same_order, &spec.options.ranges);
    lad_core_job *job;
    LAD_TRY(lad_core_job_new(fetch->payer, &spec, 1, &job, why));
    job->hooks = &hooks;
    job->owner = fetch;
    job->backpressure = &fetch->session->backpressure;
    job->read_as = &fetch->view;
    job->task.is_range = same_order;
    job->task.range_offset = (size_t)fetch->offset - fetch->lead;
    job->sources[0].future = fetch->future;
    job->task.results[0].buffer = fetch->into ? lad_buffer_retain(fetch->into) : NULL;
    fetch->future = NULL;
    fetch->job = job;
    return LAD_OK;
}

static lad_status check_range(lad_fetch *fetch, lad_error *err)
{
    const int64_t total = (int64_t)lad_tensor_size(&fetch->tensor);
    if (fetch->offset > total || fetch->size > total - fetch->offset)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT,
                        "%" PRId64 " bytes at offset %" PRId64 " pass the end of a tensor of %" PRId64
                        " bytes",
                        fetch->size < 0 ? 0 : fetch->size, fetch->offset, total);
    if (fetch->size < 0)
        fetch->size = total - fetch->offset;
    if (!fetch->into && (size_t)fetch->size > lad_session_reply_room(fetch->session))
        return LAD_FAIL(err, LAD_TOO_LARGE,
                        "%" PRId64 " bytes are asked for, and max_message leaves room for %zu: `get` them in "
                        "pieces, with offset and size",
                        fetch->size, lad_session_reply_room(fetch->session));
    return LAD_OK;
}

/* From a future that has settled. Leaves a job in `job` if the bytes must be copied. */
static lad_status locate(lad_fetch *fetch, lad_refusal *why)
{
    const lad_future *future = fetch->future;
    if (future->state == LAD_FUTURE_FAILED)
        return (why->error = *future->error).status;
    fetch->tensor = future->tensor;
    fetch->tensor.layout = fetch->layout;
    if (fetch->may_spill && lad_tensor_size(&future->tensor) > fetch->spill_above)
        return lad_spill(fetch->session, &future->tensor, future->buffer, &fetch->spilled, why);
    LAD_TRY(check_range(fetch, &why->error));
    const bool same_order = future->tensor.layout == fetch->layout ||
                            lad_tensor_layouts_agree(&future->tensor) || fetch->size == 0;
    /* Shared memory may have changed by the time that the reply leaves, so it is never lent. */
    const bool lendable = same_order && !fetch->into && !lad_buffer_is_shared(future->buffer);
    char *bytes = lendable ? lad_buffer_try_pin_host(future->buffer) : NULL;
    if (!bytes)
        return prepare_copy(fetch, same_order, why);
    fetch->buffer = lad_buffer_retain(future->buffer);
    fetch->tensor.data = bytes + fetch->offset;
    return LAD_OK;
}

static void proceed(lad_deferred *deferred)
{
    lad_fetch *fetch = LAD_OWNER(deferred, lad_fetch, deferred);
    lad_refusal why;
    if (fetch->future->state == LAD_FUTURE_PENDING)
        lad_deferred_wait(deferred, &fetch->future->waiters);
    else if (locate(fetch, &why) != LAD_OK)
        fetch->done(fetch, &why.error);
    else if (fetch->job)
        lad_core_job_submit(fetch->job);
    else
        fetch->done(fetch, NULL);
}

void lad_fetch_start(lad_fetch *fetch)
{
    lad_deferred_init(&fetch->deferred, proceed);
    proceed(&fetch->deferred);
}

void lad_fetch_abort(lad_fetch *fetch, const lad_error *err)
{
    lad_deferred_cancel(&fetch->deferred);
    if (fetch->job)
        lad_core_job_abort(fetch->job, err);
    else
        fetch->done(fetch, err);
}

void lad_fetch_pack(const lad_fetch *fetch, lad_outbox *out)
{
    if (fetch->spilled) {
        lad_pack_spilled(out, &fetch->tensor, fetch->spilled);
        return;
    }
    lad_pack_tensor_header(out, &fetch->tensor, !fetch->into);
    if (!fetch->into)
        lad_pack_loan(out, fetch->buffer, fetch->tensor.data, (size_t)fetch->size);
}

void lad_fetch_destroy(lad_fetch *fetch)
{
    if (fetch->buffer)
        lad_buffer_unpin(fetch->buffer, NULL);
    lad_buffer_release(fetch->buffer);
    lad_buffer_release(fetch->into);
    lad_future_release(fetch->future);
}
