/* The calls on a channel. */
#include "client/lib/channel.h"

#include "client/lib/transfer.h"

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
    *made = (lad_channel){.conn = conn, .name = lad_conn_temporary(conn), .layout = request->layout};
    lad_list_init(&made->items);
    const lad_status status = queue(made, request, &made->opening, err);
    if (status == LAD_OK) {
        lad_list_append(&conn->channels, &made->link);
        *channel = made;
    } else {
        free(made);
    }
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

typedef struct next_item {
    lad_channel *channel;
    int64_t bytes;
} next_item;

/* Also true once there is no point in waiting. */
static bool has_room(const void *subject)
{
    const next_item *item = subject;
    const lad_channel *channel = item->channel;
    if (channel->conn->loss.status != LAD_OK || channel->unanswered == 0)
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
    const next_item waiting = {channel, (int64_t)lad_request_sent_bytes(item, &conn->regions)};
    if (!has_room(&waiting)) {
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
    lad_list_append(&channel->items, &job->link);
    if (channel->unanswered++ == 0)
        channel->first_unanswered = &job->link;
    channel->unanswered_bytes += job->progress.bytes_to_send;
    return LAD_OK;
}

lad_status lad_channel_next(lad_channel *channel, int64_t timeout_ms, lad_job **result, lad_error *err)
{
    if (!channel || !result)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the channel, or the place for its result, is NULL");
    *result = NULL;
    if (lad_list_is_empty(&channel->items))
        return LAD_FAIL(err, LAD_NOT_FOUND, "every item's result has been taken");
    lad_job *item = lad_job_at(channel->items.next);
    if (!item->done)
        LAD_TRY(lad_conn_await(channel->conn, lad_conn_job_is_done, item, timeout_ms, err));
    *result = lad_job_at(lad_list_pop(&channel->items));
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
        lad_channel_destroy(channel);
        return;
    }
    /* Also after a close, which the daemon refuses if it keeps a name that the channel does not have. */
    channel->closed = false;
    lad_channel_close(channel, NULL, 0, true, NULL, NULL);
    LAD_LIST_EACH (link, &channel->items)
        if (!lad_job_at(link)->done)
            lad_conn_finish(conn, lad_job_at(link), NULL);
    channel->freed = true;
    lad_channels_sweep(conn);
}
