/* `free` and `fail`, which do the same to each name of a list. A long list is done in parts. */
#include "daemon/session/long_request.h"
#include "daemon/session/methods/deletion.h"
#include "daemon/session/methods/lookup.h"

#include <stdlib.h>

typedef struct name_list {
    lad_session *session;
    uint32_t id;
    msgpack_object_array names; /* that are left */
    void (*act)(const struct name_list *list, const msgpack_object *name);
    size_t lasting;         /* how many are @ names */
    lad_deletion *deletion; /* of `free`; may be NULL */
    lad_error failure;      /* of `fail` */
} name_list;

typedef struct long_list {
    lad_long_request request;
    name_list list;
    lad_frame_store *store; /* that the names lie in */
} long_list;

/* False if none was left, and then the request is answered. */
static bool take_name(name_list *list)
{
    if (list->names.size > 0) {
        list->names.size--;
        list->act(list, list->names.ptr++);
        return true;
    }
    lad_shortage_relieve(&list->session->user->jobs);
    lad_deletion_request_submit(list->deletion, list->session, list->id);
    return false;
}

static bool take_name_of_long_list(lad_long_work *work)
{
    long_list *self = LAD_OWNER(work, long_list, request.work);
    if (take_name(&self->list))
        return true;
    lad_frame_store_free(self->store);
    lad_long_request_end(&self->request);
    free(self);
    return false;
}

static void take_names(lad_message *message, name_list *list)
{
    lad_session *session = message->session;
    /* Without memory to do it in parts, it is still done: freeing is how memory comes back. */
    long_list *self = list->names.size > LAD_PART_STEPS ? malloc(sizeof *self) : NULL;
    if (!self) {
        lad_loop_count(&session->core->loop, list->names.size);
        while (take_name(list))
            continue;
        return;
    }
    *self = (long_list){.list = *list, .store = message->frame.store};
    message->frame.store = NULL;
    lad_long_request_begin(&self->request, &lad_pending_unstoppable, message,
                           list->lasting > 0 ? session->user : NULL);
    lad_long_request_hold(&self->request, self->store->size);
    lad_long_work_start(&self->request.work, &session->core->loop, take_name_of_long_list);
}

static void free_name(const name_list *list, const msgpack_object *name)
{
    lad_session *session = list->session;
    const lad_text text = lad_value_text(name);
    lad_upload_cancel(session, text);
    lad_free_name(lad_names_for(session, text), text, list->deletion);
}

/* Or more. While a long list is being freed, any @ name may get a file. */
static size_t count_saved(const name_list *list)
{
    const lad_archive *archive = &list->session->core->archive;
    if (list->names.size > LAD_PART_STEPS)
        return archive->directory.path ? list->lasting : 0;
    size_t count = 0;
    for (uint32_t i = 0; i < list->names.size; i++)
        count += lad_archive_find(archive, list->session->user, lad_value_text(&list->names.ptr[i])) != NULL;
    return count;
}

lad_status lad_method_free(lad_message *message)
{
    lad_session *session = message->session;
    lad_error *err = &message->why.error;
    const msgpack_object *value;
    name_list list = {.session = session, .id = message->id, .act = free_name};
    LAD_TRY(lad_decode_map(message->args, "free", (const char *const[]){"names", NULL}, &value, err));
    LAD_TRY(lad_decode_array(value, "names", &list.names, err));
    for (uint32_t i = 0; i < list.names.size; i++) {
        lad_text name;
        LAD_TRY(lad_decode_name(&list.names.ptr[i], "an entry of names", &name, err));
        LAD_TRY(lad_check_name(session, name, err));
        list.lasting += lad_name_is_lasting(name);
    }
    const size_t saved = count_saved(&list);
    if (saved > 0)
        LAD_TRY(lad_deletion_request_new(message, session->user, saved, &list.deletion));
    take_names(message, &list);
    return LAD_OK;
}

static void fail_name(const name_list *list, const msgpack_object *name)
{
    lad_text text;
    if (lad_decode_name(name, "", &text, NULL) != LAD_OK ||
        (list->session->state == LAD_SESSION_CLOSED && !lad_name_is_lasting(text)))
        return;
    if (!lad_upload_fail(list->session, text, &list->failure))
        lad_bind_error(list->session, name, &list->failure);
}

lad_status lad_method_fail(lad_message *message)
{
    enum { NAMES, ERROR, KEY_COUNT };
    static const char *const keys[] = {"names", "error", NULL};
    const msgpack_object *values[KEY_COUNT];
    lad_error *err = &message->why.error;
    name_list list = {.session = message->session, .id = message->id, .act = fail_name};
    lad_text text;
    LAD_TRY(lad_decode_map(message->args, "fail", keys, values, err));
    LAD_TRY(lad_decode_array(values[NAMES], "names", &list.names, err));
    LAD_TRY(lad_decode_text(values[ERROR], "error", &text, err));
    for (uint32_t i = 0; i < list.names.size; i++) {
        lad_text name;
        if (lad_decode_name(&list.names.ptr[i], "", &name, NULL) != LAD_OK)
            continue;
        LAD_TRY(lad_check_name(message->session, name, err));
        list.lasting += lad_name_is_lasting(name);
    }
    lad_error_parse(&list.failure, text.size > 0 ? text.data : "", text.size);
    take_names(message, &list);
    return LAD_OK;
}
