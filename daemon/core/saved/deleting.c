#include "daemon/core/saved/deleting.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <stdlib.h>

#define RECORDS_PER_STEP 64

struct lad_deletion {
    lad_disk_job disk_job;
    lad_pending pending;
    lad_archive *archive;
    lad_user *user;
    lad_account *payer;
    uint64_t work;
    size_t charged, count, removed;
    bool over;
    int cause; /* an errno, or 0 */
    lad_error err;
    lad_record *records[];
};

static bool remove_file(const lad_directory *directory, const lad_record *record, const lad_file *file)
{
    return file->state == LAD_FILE_FOREIGN || lad_directory_remove(directory, record->stem.data, file->kind);
}

/* Oldest first, so that a crash in between brings back nothing older than the name was. */
static bool remove_files(const lad_directory *directory, const lad_record *record)
{
    return lad_directory_remove(directory, record->stem.data, LAD_FILE_DAMAGED) &&
           remove_file(directory, record, &record->saved) &&
           remove_file(directory, record, &record->shutdown) &&
           lad_directory_remove(directory, record->stem.data, LAD_FILE_FAILED);
}

static void forget_file(lad_record *record, lad_file *file)
{
    if (file->state != LAD_FILE_FOREIGN)
        lad_record_set(record, file, NULL);
}

static void remove_some(lad_disk_job *disk_job)
{
    lad_deletion *self = LAD_OWNER(disk_job, lad_deletion, disk_job);
    const lad_directory *directory = &self->archive->directory;
    for (int i = 0; i < RECORDS_PER_STEP && self->removed < self->count && !self->cause; i++) {
        if (remove_files(directory, self->records[self->removed]))
            self->removed++;
        else
            self->cause = errno;
    }
    self->over = self->cause || self->removed == self->count;
    if (self->over && !lad_directory_sync(directory) && !self->cause)
        self->cause = errno;
}

static lad_disk_job_step *next_step(lad_disk_job *disk_job)
{
    return LAD_OWNER(disk_job, lad_deletion, disk_job)->over ? NULL : remove_some;
}

static void answer(lad_deletion *self)
{
    lad_pending *pending = &self->pending;
    if (self->cause) {
        lad_error_format(&self->err, LAD_INTERNAL,
                         "the names are freed, but their saved copies may come back: %s",
                         strerror(self->cause));
        lad_log(LAD_LOG_ERROR, "cannot delete from %s: %s", self->archive->directory.path,
                strerror(self->cause));
    }
    lad_peer_conclude(pending->peer, pending->id, self->err.status == LAD_OK ? NULL : &self->err);
    lad_pending_end(pending);
}

static void end_deletion(lad_disk_job *disk_job)
{
    lad_deletion *self = LAD_OWNER(disk_job, lad_deletion, disk_job);
    for (size_t i = 0; i < self->count; i++) {
        lad_record *record = self->records[i];
        record->work = self->work;
        record->deletions--;
        if (i < self->removed) {
            forget_file(record, &record->saved);
            forget_file(record, &record->shutdown);
            lad_note_update(self->archive, self->user, lad_record_name(record));
        }
        lad_archive_let_go(self->archive, record);
    }
    answer(self);
    lad_account_refund(self->payer, self->charged);
    free(self);
}

lad_status lad_deletion_new(lad_server *server, lad_user *user, lad_account *payer, size_t most,
                            lad_deletion **deletion, lad_refusal *why)
{
    const size_t bytes = sizeof(lad_deletion) + most * sizeof(lad_record *);
    /* Freeing is how a user gets memory back, so the first in line costs none. */
    const bool first = lad_list_is_empty(&user->disk_jobs.disk_jobs);
    const size_t charged = first ? 0 : bytes;
    if (!first)
        LAD_TRY(lad_account_charge_bookkeeping(payer, charged, why));
    *deletion = malloc(bytes);
    if (!*deletion) {
        lad_account_refund(payer, charged);
        return LAD_FAIL(&why->error, LAD_INTERNAL, "out of memory");
    }
    **deletion = (lad_deletion){.disk_job = {.next = next_step, .end = end_deletion},
                                .archive = &server->archive,
                                .user = user,
                                .payer = payer,
                                .work = ++server->archive.work_items,
                                .charged = charged};
    return LAD_OK;
}

void lad_deletion_add(lad_deletion *deletion, lad_record *record, lad_text name)
{
    lad_record_set_name(record, deletion->user, name);
    lad_record_check_writable(record, &deletion->err);
    record->holds++;
    record->deletions++;
    deletion->records[deletion->count++] = record;
}

void lad_deletion_submit(lad_deletion *deletion, lad_peer *peer, uint32_t id)
{
    lad_pending_begin(&deletion->pending, &lad_pending_unstoppable, peer, &id, -1);
    lad_disk_job_submit(&deletion->user->disk_jobs, &deletion->disk_job);
}
