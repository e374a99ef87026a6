#include "daemon/core/saved/deleting.h"

#include "daemon/base/log.h"

#include <errno.h>

#define RECORDS_PER_STEP 64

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

static void settle_record(lad_deletion *self, size_t index)
{
    lad_record *record = self->records[index];
    record->order = self->order;
    record->deletions--;
    if (index < self->removed) {
        if (record->saved.state != LAD_FILE_FOREIGN)
            lad_record_set(record, &record->saved, NULL);
        if (record->shutdown.state != LAD_FILE_FOREIGN)
            lad_record_set(record, &record->shutdown, NULL);
        lad_note_update(self->archive, self->user, lad_record_name(record));
    }
    lad_archive_let_go(self->archive, record);
}

static void do_nothing(lad_disk_job *disk_job)
{
    (void)disk_job;
}

/* The records are settled in steps too, and the user's next disk job waits for the last. */
static lad_disk_job_step *next_step(lad_disk_job *disk_job)
{
    lad_deletion *self = LAD_OWNER(disk_job, lad_deletion, disk_job);
    if (!self->over)
        return remove_some;
    for (int i = 0; i < RECORDS_PER_STEP && self->settled < self->count; i++)
        settle_record(self, self->settled++);
    return self->settled < self->count ? do_nothing : NULL;
}

static void end_deletion(lad_disk_job *disk_job)
{
    lad_deletion *self = LAD_OWNER(disk_job, lad_deletion, disk_job);
    if (self->cause) {
        lad_error_format(&self->err, LAD_INTERNAL,
                         "the names are freed, but their saved copies may come back: %s",
                         strerror(self->cause));
        lad_log(LAD_LOG_ERROR, "cannot delete from %s: %s", self->archive->directory.path,
                strerror(self->cause));
    }
    self->done(self, self->err.status == LAD_OK ? NULL : &self->err);
}

void lad_deletion_add(lad_deletion *deletion, lad_record *record, lad_text name)
{
    lad_record_set_name(record, deletion->user, name);
    lad_record_check_writable(record, &deletion->err);
    lad_record_charge_evicted(record, false);
    record->holds++;
    record->deletions++;
    deletion->records[deletion->count++] = record;
}

void lad_deletion_submit(lad_deletion *deletion)
{
    deletion->order = ++deletion->archive->last_order;
    deletion->disk_job = (lad_disk_job){.next = next_step, .end = end_deletion};
    lad_disk_job_submit(&deletion->user->disk_jobs, &deletion->disk_job);
}
