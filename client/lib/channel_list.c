#include "client/lib/channel.h"

#include <stdlib.h>

lad_job *lad_channels_claim_item(lad_conn *conn, lad_text name)
{
    LAD_LIST_EACH (link, &conn->channels) {
        lad_channel *channel = LAD_OWNER(link, lad_channel, link);
        if (channel->unanswered == 0 || !lad_text_is(name, channel->name.text))
            continue;
        lad_job *item = lad_job_at(channel->first_unanswered);
        channel->first_unanswered = item->link.next;
        channel->unanswered--;
        channel->unanswered_bytes -= item->progress.bytes_to_send;
        return item;
    }
    return NULL;
}

void lad_channel_destroy(lad_channel *channel)
{
    LAD_LIST_EACH (link, &channel->items)
        lad_job_release(lad_job_at(link));
    lad_job_release(channel->opening);
    lad_list_remove(&channel->link);
    free(channel);
}

void lad_channels_sweep(lad_conn *conn)
{
    LAD_LIST_EACH (link, &conn->channels) {
        lad_channel *channel = LAD_OWNER(link, lad_channel, link);
        if (channel->freed && channel->unanswered == 0)
            lad_channel_destroy(channel);
    }
}

void lad_channels_orphan(lad_conn *conn)
{
    for (struct lad_list *link; (link = lad_list_pop(&conn->channels));) {
        lad_channel *channel = LAD_OWNER(link, lad_channel, link);
        channel->conn = NULL;
        if (channel->freed)
            lad_channel_destroy(channel);
    }
}
