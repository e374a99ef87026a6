/* Asking for names: one, a page, or all of them page by page. */
#include "client/lib/answer.h"
#include "client/lib/conn.h"
#include "protocol/wire/decode.h"

#include <stdlib.h>

enum { PAGE_NAMES = 1000 };

lad_request *lad_request_new_list_name(const char *name)
{
    lad_request *request = lad_request_new_list();
    lad_request_argument_string(request, "name", name);
    return request;
}

static const lad_value *cursor_of(const lad_job *page)
{
    return lad_value_find(lad_job_value(page), "next");
}

lad_request *lad_request_new_list_page(const lad_job *previous, int limit)
{
    lad_request *request = lad_request_new_list();
    const lad_value *cursor = cursor_of(previous);
    lad_request_argument_int(request, "limit", limit);
    if (request && lad_value_string(cursor))
        lad_request_add_text(request, LAD_ROLE_ARGUMENT, "after", LAD_ITEM_STRING,
                             (lad_text){lad_value_string(cursor), lad_value_count(cursor)});
    else if (request && previous)
        lad_error_format(&request->error, LAD_INVALID_ARGUMENT,
                         "the previous job is no page with a \"next\"");
    return request;
}

/* The pages so far, each with the one before as its context, and their entries. */
typedef struct pages {
    lad_job *last;
    msgpack_object_array entries;
} pages;

static lad_status add_page(lad_conn *conn, pages *all, lad_error *err)
{
    lad_request *request = lad_request_new_list_page(all->last, PAGE_NAMES);
    lad_job *page;
    const lad_status status = lad_run(conn, request, &page, err);
    lad_request_free(request);
    LAD_TRY(status);
    page->context = all->last;
    all->last = page;
    msgpack_object_array more;
    if (lad_decode_array(lad_map_find(page->answer->root, "tensors"), "", &more, NULL) != LAD_OK ||
        page->answer->payloads || (more.size == 0 && cursor_of(page)) ||
        more.size > UINT32_MAX - all->entries.size)
        return LAD_MALFORMED(err, "it is no page of names");
    if (more.size == 0)
        return LAD_OK;
    msgpack_object *grown = reallocarray(all->entries.ptr, all->entries.size + more.size, sizeof *grown);
    if (!grown)
        return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate a list of %u names",
                        all->entries.size + more.size);
    memcpy(grown + all->entries.size, more.ptr, more.size * sizeof *grown);
    all->entries = (msgpack_object_array){all->entries.size + more.size, grown};
    return LAD_OK;
}

/* Gives the last page the answer that a whole list has. */
static lad_status join_pages(lad_conn *conn, const pages *all, lad_error *err)
{
    static const char key[] = "tensors";
    msgpack_object_kv tensors = {{MSGPACK_OBJECT_STR, {.str = {sizeof key - 1, key}}},
                                 {MSGPACK_OBJECT_ARRAY, {.array = all->entries}}};
    const msgpack_object result = {MSGPACK_OBJECT_MAP, {.map = {1, &tensors}}};
    lad_answer *whole;
    LAD_TRY(lad_answer_of_reply(all->last, conn->recycler, &result, &whole, err));
    lad_answer_free(all->last->answer);
    all->last->answer = whole;
    return LAD_OK;
}

lad_status lad_list(lad_conn *conn, lad_job **job, lad_error *err)
{
    pages all = {0};
    lad_status status;
    do
        status = add_page(conn, &all, err);
    while (status == LAD_OK && cursor_of(all.last));
    if (status == LAD_OK && all.last->context)
        status = join_pages(conn, &all, err);
    lad_job *kept = job && status == LAD_OK ? all.last : NULL;
    for (lad_job *page = all.last, *earlier; page; page = earlier) {
        earlier = page->context;
        page->context = NULL;
        if (page != kept)
            lad_job_free(page);
    }
    free(all.entries.ptr);
    if (job)
        *job = kept;
    return status;
}
