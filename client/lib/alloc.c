/* lad_alloc and lad_free. */
#include "client/lib/transfer.h"

#include <stdlib.h>
#include <unistd.h>

enum { ALIGNMENT = 64, ATTACH_TIMEOUT_MS = 1000 };

/* Takes the descriptor. If the request cannot be made, the region is ordinary memory. */
static void attach(lad_conn *conn, lad_mapping *region, int fd)
{
    lad_passage *passage = malloc(sizeof *passage), **link = &conn->passages;
    const uint64_t at = conn->outbox.queued;
    region->name = lad_conn_temporary(conn);
    lad_request request;
    lad_request_init(&request, LAD_METHOD_ATTACH);
    lad_request_argument_string(&request, "region", region->name.text);
    lad_request_argument_bool(&request, "pin", true);
    lad_job *job;
    if (!passage || lad_conn_queue(conn, &request, NULL, &job, NULL) != LAD_OK) {
        free(passage);
        close(fd);
        return;
    }
    *passage = (lad_passage){.fd = fd, .at = at};
    while (*link)
        link = &(*link)->next;
    *link = passage;
    region->state = LAD_MAPPING_OFFERED;
    region->attach_id = job->id;
    lad_job_wait(job, ATTACH_TIMEOUT_MS, NULL);
    lad_job_free(job);
}

void *lad_alloc(lad_conn *conn, size_t bytes)
{
    if (!conn || bytes > SIZE_MAX / 2)
        return NULL;
    const size_t size = ((bytes > 0 ? bytes : 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    const bool alive = conn->loss.status == LAD_OK;
    void *memory = NULL;
    /* A daemon whose connection is lost may still be writing for jobs that it will never answer. */
    for (lad_mapping *region = conn->regions.first; region; region = region->next)
        if ((alive || region->state == LAD_MAPPING_PRIVATE) && (memory = lad_mapping_cut(region, size)))
            return memory;

    int fd;
    lad_mapping *added =
        lad_regions_add(&conn->regions, size, conn->regions.may_attach && alive && size <= conn->quota, &fd);
    if (!added)
        return NULL;
    memory = lad_mapping_cut(added, size);
    if (fd >= 0 && memory)
        attach(conn, added, fd);
    else if (fd >= 0)
        close(fd);
    if (!memory)
        lad_conn_drop_empty_regions(conn);
    return memory;
}

void lad_free(lad_conn *conn, void *memory)
{
    if (!conn)
        return;
    const uint64_t queued = conn->outbox.queued;
    lad_regions_free(&conn->regions, memory);
    lad_conn_drop_empty_regions(conn);
    if (conn->outbox.queued != queued)
        lad_conn_send(conn);
}
