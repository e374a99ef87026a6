/* Channels. An item is a job that an outfeed answers. */
#include "client/lib/conn.h"

#include <inttypes.h>

struct lad_channel {
    lad_conn *conn; /* NULL once that is closed */
    lad_channel *next;
    lad_temporary name;
    lad_layout layout;
    lad_job *opening;
    int64_t window, window_bytes; /* 0 until it is open */
    lad_job_queue items;          /* until the caller takes them */
    lad_job *first_unanswered;
    int64_t unanswered, unanswered_bytes;
    bool closed, freed;
};

lad_job *lad_channels_claim_item(lad_conn *conn, lad_text name)
{
    lad_channel *channel = conn->first_channel;
    while (channel && !lad_text_is(name, channel->name.text))
        channel = channel->next;
    lad_job *item = channel ? channel->first_unanswered : NULL;
    if (item) {
        channel->first_unanswered = item->next;
        channel->unanswered--;
        channel->unanswered_bytes -= item->progress.bytes_to_send;
    }
    return item;
}

static void destroy(lad_channel *channel)
{
    while (channel->items.first)
        lad_job_free(lad_job_queue_pop(&channel->items));
    lad_job_free(channel->opening);
    free(channel);
}

void lad_channels_sweep(lad_conn *conn)
{
    for (lad_channel **link = &conn->first_channel, *channel; (channel = *link);) {
        if (channel->freed && channel->unanswered == 0) {
            *link = channel->next;
            destroy(channel);
        } else {
            link = &channel->next;
        }
    }
}

void lad_channels_orphan(lad_conn *conn)
{
    for (lad_channel *channel; (channel = conn->first_channel);) {
        conn->first_channel = channel->next;
        channel->conn = NULL;
        if (channel->freed)
            destroy(channel);
    }
}

static lad_status check_request(const lad_request *request, lad_method method, const char *maker,
                                lad_error *err)
{
    LAD_TRY(lad_request_validate(request, err));
    if (request->method != method)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the request is not from lad_request_new_%s", maker);
    return LAD_OK;
}

static lad_status queue(lad_channel *channel, const lad_request *request, lad_job **job, lad_error *err)
{
    lad_conn *conn = channel->conn;
    const lad_packing packing = {.regions = &conn->regions, .channel = channel->name.text};
    LAD_TRY(lad_conn_check_size(conn, request, &packing, err));
    LAD_TRY(lad_conn_queue(conn, request, &packing, job, err));
    (*job)->inner = true;
    lad_conn_send_if_due(conn);
    return LAD_OK;
}

lad_status lad_channel_open(lad_conn *conn, const lad_request *request, lad_channel **channel, lad_error *err)
{
    if (!channel)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the place for the channel is NULL");
    *channel = NULL;
    LAD_TRY(lad_conn_check_alive(conn, err));
    LAD_TRY(check_request(request, LAD_METHOD_OPEN, "channel", err));
    lad_channel *made = malloc(sizeof *made);
    if (!made)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a channel");
    *made = (lad_channel){.conn = conn,
                          .next = conn->first_channel,
                          .name = lad_conn_temporary(conn),
                          .layout = request->layout};
    const lad_status status = queue(made, request, &made->opening, err);
    if (status == LAD_OK)
        *channel = conn->first_channel = made;
    else
        free(made);
    return status;
}

static lad_status check_usable(const lad_channel *channel, lad_error *err)
{
    if (!channel)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the channel is NULL");
    if (!channel->conn)
        return LAD_FAIL(err, LAD_DISCONNECTED, "the channel's connection has been closed");
    if (channel->closed)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the channel is closed");
    return lad_conn_check_alive(channel->conn, err);
}

typedef struct newcomer {
    lad_channel *channel;
    int64_t bytes;
} newcomer;

/* Also true once there is no point in waiting. */
static bool has_room(const lad_conn *conn, const void *subject)
{
    const newcomer *item = subject;
    const lad_channel *channel = item->channel;
    if (conn->loss.status != LAD_OK || channel->unanswered == 0)
        return channel->opening->done;
    return channel->unanswered < channel->window &&
           channel->unanswered_bytes + item->bytes <= channel->window_bytes;
}

lad_status lad_channel_feed(lad_channel *channel, const lad_request *item, int64_t timeout_ms, lad_error *err)
{
    LAD_TRY(check_usable(channel, err));
    LAD_TRY(check_request(item, LAD_METHOD_INFEED, "item", err));
    if (item->has_layout && item->layout != channel->layout)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the item's buffers are not in the channel's layout");
    lad_conn *conn = channel->conn;
    const newcomer waiting = {channel, (int64_t)lad_request_sent_bytes(item, &conn->regions)};
    if (!has_room(conn, &waiting)) {
        LAD_TRY(lad_conn_await(conn, has_room, &waiting, timeout_ms, err));
        LAD_TRY(check_usable(channel, err));
    }
    LAD_TRY(lad_job_outcome(channel->opening, err));
    if (channel->window == 0) {
        channel->window = lad_value_int(lad_value_find(lad_job_value(channel->opening), "window"));
        channel->window_bytes =
            lad_value_int(lad_value_find(lad_job_value(channel->opening), "window_bytes"));
    }

    lad_job *job;
    LAD_TRY(queue(channel, item, &job, err));
    lad_job_queue_push(&channel->items, job);
    if (channel->unanswered++ == 0)
        channel->first_unanswered = job;
    channel->unanswered_bytes += job->progress.bytes_to_send;
    return LAD_OK;
}

lad_status lad_channel_next(lad_channel *channel, int64_t timeout_ms, lad_job **result, lad_error *err)
{
    if (!channel || !result)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the channel, or the place for its result, is NULL");
    *result = NULL;
    lad_job *item = channel->items.first;
    if (!item)
        return LAD_FAIL(err, LAD_NOT_FOUND, "every item's result has been taken");
    if (!item->done)
        LAD_TRY(lad_conn_await(channel->conn, lad_conn_job_is_done, item, timeout_ms, err));
    *result = lad_job_queue_pop(&channel->items);
    return LAD_OK;
}

lad_status lad_channel_close(lad_channel *channel, const char *const *keep, size_t count, bool discard,
                             lad_job **job, lad_error *err)
{
    if (job)
        *job = NULL;
    LAD_TRY(check_usable(channel, err));
    lad_request request;
    lad_request_init(&request, LAD_METHOD_CLOSE);
    lad_request_argument_string(&request, "channel", channel->name.text);
    lad_request_argument_bool(&request, "discard", discard);
    for (size_t i = 0; i < count; i++)
        lad_request_keep(&request, keep ? keep[i] : NULL);
    const lad_status status = lad_submit(channel->conn, &request, job, err);
    lad_request_destroy(&request);
    channel->closed = status == LAD_OK;
    lad_conn_send(channel->conn);
    return status;
}

void lad_channel_free(lad_channel *channel)
{
    if (!channel)
        return;
    lad_conn *conn = channel->conn;
    if (!conn) {
        destroy(channel);
        return;
    }
    /* Also after a close, which the daemon refuses if it keeps a name that the channel does not have. */
    channel->closed = false;
    lad_channel_close(channel, NULL, 0, true, NULL, NULL);
    for (lad_job *item = channel->items.first; item; item = item->next)
        if (!item->done)
            lad_conn_finish(conn, item, NULL);
    channel->freed = true;
    lad_channels_sweep(conn);
}
