#include "daemon/core/saved/shutdown.h"

#include "daemon/base/log.h"
#include "daemon/core/core.h"

#include <stdlib.h>

const lad_error lad_stopped = {LAD_UNAVAILABLE, "the daemon stopped before this was done"};

/* A name whose last good tensor the disk lacks. */
typedef struct entry {
    lad_heap_node node;
    lad_record *record;
    lad_future *good;
    lad_error failure; /* of the name itself, or LAD_OK */
} entry;

static void log_loss(const lad_user *user, lad_text name, const char *cause)
{
    lad_log_about(LAD_LOG_ERROR, (lad_log_fields){.event = "tensor_lost", .user = user->name.data},
                  "'%.*s' of user %s is not kept: %s", LAD_TEXT_ARGS(name), user->name.data, cause);
}

static void note_state(lad_archive *archive, lad_record *record, const lad_error *failure)
{
    const bool failed = failure->status != LAD_OK;
    lad_note_set(archive, record, failed ? LAD_NOTE_FAILED : LAD_NOTE_NONE, failed ? failure : NULL);
}

/* A program that is told `not_found` may start afresh, and would then save over the older copy. */
static void note_loss(lad_archive *archive, lad_record *record, const lad_error *failure, const char *cause)
{
    lad_error err;
    lad_error_format(
        &err, lad_record_newest(record)->state == LAD_FILE_ABSENT ? LAD_NOT_FOUND : LAD_UNAVAILABLE,
        "'%.*s' was not kept when the daemon stopped: %s%s%s", LAD_TEXT_ARGS(lad_record_name(record)), cause,
        failure->status != LAD_OK ? "; the name had failed before: " : "", failure->message);
    lad_note_set(archive, record, LAD_NOTE_FAILED, &err);
}

static void give_up(lad_archive *archive, lad_record *record, const lad_error *failure, const char *cause)
{
    log_loss(record->user, lad_record_name(record), cause);
    note_loss(archive, record, failure, cause);
}

static void enlist(lad_core *core, lad_record *record, lad_future *good, const lad_error *failure)
{
    entry *self = malloc(sizeof *self);
    if (!self) {
        give_up(&core->archive, record, failure, "out of memory");
        return;
    }
    /* Those on the host go first, and so make room for the downloads. The smallest go first, so that a disk
     * that fills up or a kill costs the fewest names. */
    *self = (entry){
        .node = {.rank = !lad_buffer_is_at(good->buffer, NULL), .time = lad_buffer_bytes(good->buffer)},
        .record = record,
        .good = lad_future_retain(good),
        .failure = *failure};
    record->holds++;
    lad_heap_insert(&core->shutdown.unwritten, &self->node);
    note_loss(&core->archive, record, failure, "it was ended before it had written this");
}

static void take_name(lad_core *core, lad_user *user, const lad_binding *binding)
{
    static const lad_error none = {LAD_OK, ""};
    lad_archive *archive = &core->archive;
    lad_future *future = binding->future;
    const bool ready = future->state == LAD_FUTURE_READY;
    lad_future *good = ready ? future : lad_future_ready_so_far(binding->last_good);
    const lad_error *failure = ready || lad_binding_is_unloaded(binding) ? &none
                               : future->state == LAD_FUTURE_FAILED      ? future->error
                                                                         : &lad_stopped;
    lad_record *record = archive->directory.path ? lad_archive_hold_name(archive, user, binding->name) : NULL;
    if (!record) {
        log_loss(user, binding->name,
                 archive->directory.path ? "out of memory" : "there is no state_directory");
        return;
    }
    lad_error err;
    if (!good || lad_file_holds(lad_record_newest(record), good))
        note_state(archive, record, failure);
    else if (record->shutdown.state == LAD_FILE_FOREIGN &&
             lad_record_explain(record, &record->shutdown, &err) != LAD_OK)
        give_up(archive, record, failure, err.message);
    else
        enlist(core, record, good, failure);
    lad_archive_let_go(archive, record);
}

static bool take_next_name(lad_long_work *work)
{
    lad_core *core = LAD_OWNER(work, lad_core, shutdown.taking);
    lad_user *user = core->shutdown.user;
    if (!user)
        return false;
    lad_binding *binding = lad_table_any(&user->names.table);
    if (binding) {
        take_name(core, user, binding);
        lad_names_unbind(&user->names, binding);
    } else {
        core->shutdown.user = lad_table_after(&core->users, user->name);
    }
    return true;
}

void lad_shutdown_begin(lad_core *core)
{
    core->shutdown.begun = true;
    core->shutdown.user = lad_table_any(&core->users);
    lad_long_work_start(&core->shutdown.taking, &core->loop, take_next_name);
}

static void end_entry(lad_saving *saving, const lad_error *err)
{
    lad_core *core = saving->core;
    entry *self = LAD_OWNER(core->shutdown.unwritten.top, entry, node);
    lad_heap_remove(&core->shutdown.unwritten, &self->node);
    if (err) {
        lad_error cause = *err;
        if (saving->lost_device)
            lad_error_prefix(&cause, "its only copy was on %s, a GPU that was lost",
                             saving->lost_device->name);
        give_up(&core->archive, self->record, &self->failure, cause.message);
    } else {
        note_state(&core->archive, self->record, &self->failure);
    }
    lad_archive_let_go(&core->archive, self->record);
    lad_future_release(self->good);
    free(self);
    lad_shutdown_write(core);
}

bool lad_shutdown_write(lad_core *core)
{
    lad_shutdown *self = &core->shutdown;
    if (!self->unwritten.top)
        return false;
    const entry *next = LAD_OWNER(self->unwritten.top, entry, node);
    self->saving = (lad_saving){.core = core, .done = end_entry};
    lad_saving_start(&self->saving, next->record, &next->record->shutdown, next->good);
    return true;
}
