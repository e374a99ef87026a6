#include "daemon/core/saved/notes.h"

#include "daemon/base/kept_error.h"
#include "daemon/base/log.h"
#include "daemon/core/saved/archive.h"

#include <errno.h>
#include <fcntl.h>

/* A disk that is stuck holds up replies for no longer than this. */
#define MOST_HOLD_MS 1000
/* For "code: message". */
#define TEXT_BYTES (2 * sizeof(lad_error))

typedef struct lad_note_write note_write;

static void release_replies(lad_timer *timer)
{
    lad_reply_hold *hold = LAD_OWNER(timer, lad_reply_hold, timer);
    lad_timer_cancel(hold->loop, timer);
    lad_loop_wake(hold->loop, &hold->waiters);
}

void lad_reply_hold_init(lad_reply_hold *hold, lad_loop *loop)
{
    *hold = (lad_reply_hold){.timer.expire = release_replies, .loop = loop};
    lad_list_init(&hold->waiters);
}

void lad_note_read(lad_saved_stream *stream, lad_error *error)
{
    char text[TEXT_BYTES];
    lad_error unused;
    if (stream->size <= sizeof text &&
        lad_saved_read_data(stream, text, sizeof text, &unused) == LAD_SAVED_GOOD)
        lad_error_parse(error, text, stream->size);
}

bool lad_note_remove(const lad_directory *directory, const char *stem)
{
    return lad_directory_remove(directory, stem, LAD_FILE_FAILED) &&
           lad_directory_remove(directory, stem, LAD_FILE_CHANGED);
}

/* The error's text is stored as a tensor of bytes. It is written in place, since a file that stays empty on a
 * full disk still says that the name has failed. */
static bool write_failure(const lad_directory *directory, const note_write *note)
{
    const lad_record *record = note->record;
    char text[TEXT_BYTES];
    const int size =
        snprintf(text, sizeof text, "%s: %s", lad_status_code(note->error.status), note->error.message);
    const lad_saved_header header =
        lad_saved_header_of(record->user->name, lad_record_name(record),
                            &(lad_tensor){.dtype = LAD_U8, .rank = 1, .shape = {size}});
    lad_saved_stream stream = {.file = lad_directory_open_file(directory, record->stem.data, LAD_FILE_FAILED,
                                                               O_WRONLY | O_CREAT | O_TRUNC)};
    if (!stream.file)
        return false;
    const bool written = lad_directory_remove(directory, record->stem.data, LAD_FILE_CHANGED) &&
                         lad_saved_write_header(&stream, &header) &&
                         lad_saved_write_data(&stream, text, sizeof text);
    return fclose(stream.file) == 0 && written;
}

static bool write_note(const lad_directory *directory, const note_write *note)
{
    const char *stem = note->record->stem.data;
    if (note->kind == LAD_NOTE_FAILED)
        return write_failure(directory, note);
    if (note->kind == LAD_NOTE_NONE)
        return lad_note_remove(directory, stem);
    return lad_directory_touch(directory, stem, LAD_FILE_CHANGED) &&
           lad_directory_remove(directory, stem, LAD_FILE_FAILED);
}

static void write_batch(lad_disk_job *disk_job)
{
    lad_archive *archive = LAD_OWNER(disk_job, lad_archive, notes.disk_job);
    lad_notes *self = &archive->notes;
    for (note_write *note = self->batch; note < self->batch + self->count; note++)
        note->cause = write_note(&archive->directory, note) ? 0 : errno;
    const int cause = lad_directory_sync(&archive->directory) ? 0 : errno;
    for (note_write *note = self->batch; cause && note < self->batch + self->count; note++)
        note->cause = cause;
}

static void end_write(lad_archive *archive, const note_write *note)
{
    lad_record *record = note->record;
    lad_user *user = record->user;
    if (note->cause) {
        record->note.in_doubt = true;
        lad_log_about(LAD_LOG_ERROR, (lad_log_fields){.user = user->name.data},
                      "cannot write the note on '%.*s' of user %s to %s: %s",
                      LAD_TEXT_ARGS(lad_record_name(record)), user->name.data, archive->directory.path,
                      strerror(note->cause));
    }
    record->note.writes--;
    /* An evicted copy that is out of date is deleted only now. */
    lad_binding *binding =
        record->shutdown.evicted ? lad_names_find(&user->names, lad_record_name(record)) : NULL;
    if (binding && binding->usage.user && binding->last_good->state == LAD_FUTURE_READY)
        lad_loop_post(user->reply_hold.loop, &binding->usage.review);
    if (--user->reply_hold.notes == 0)
        release_replies(&user->reply_hold.timer);
    lad_archive_let_go(archive, record);
}

static lad_disk_job_step *next_step(lad_disk_job *disk_job)
{
    lad_archive *archive = LAD_OWNER(disk_job, lad_archive, notes.disk_job);
    lad_notes *self = &archive->notes;
    for (size_t i = 0; i < self->count; i++)
        end_write(archive, &self->batch[i]);
    self->count = 0;
    for (lad_list *link; self->count < LAD_NOTES_PER_STEP && (link = lad_list_pop(&self->queue));) {
        lad_record *record = LAD_OWNER(link, lad_record, note.link);
        note_write *note = &self->batch[self->count++];
        *note = (note_write){.record = record, .kind = record->note.kind};
        if (record->note.error)
            note->error = *record->note.error;
    }
    return self->count > 0 ? write_batch : NULL;
}

void lad_notes_init(lad_notes *notes, lad_disk_jobs *disk_jobs)
{
    lad_list_init(&notes->queue);
    lad_disk_job_line_init(&notes->line, disk_jobs, NULL);
    notes->disk_job = (lad_disk_job){.next = next_step};
}

static void enqueue(lad_notes *self, lad_record *record)
{
    lad_reply_hold *hold = &record->user->reply_hold;
    hold->notes++;
    record->note.writes++;
    if (!hold->timer.is_set)
        lad_timer_set(hold->loop, &hold->timer, MOST_HOLD_MS);
    record->holds++;
    lad_list_append(&self->queue, &record->note.link);
    if (lad_list_is_empty(&self->line.disk_jobs))
        lad_disk_job_submit(&self->line, &self->disk_job);
}

static bool is_same_error(const lad_error *a, const lad_error *b)
{
    return a && a->status == b->status && strcmp(a->message, b->message) == 0;
}

void lad_note_set(lad_archive *archive, lad_record *record, lad_note_kind kind, const lad_error *error)
{
    lad_note *note = &record->note;
    const bool same = !note->in_doubt && note->kind == kind && (!error || is_same_error(note->error, error));
    note->kind = kind;
    note->in_doubt = false;
    if (error) {
        lad_error_keep(&note->error, error);
    } else {
        lad_error_drop(note->error);
        note->error = NULL;
    }
    if (!same && lad_list_is_empty(&note->link))
        enqueue(&archive->notes, record);
}

void lad_note_update(lad_archive *archive, lad_user *user, lad_text name)
{
    lad_record *record = lad_archive_find(archive, user, name);
    if (!record)
        return;
    lad_record_set_name(record, user, name);
    const lad_binding *binding = lad_names_find(&user->names, name);
    const lad_file *file = lad_record_newest(record);
    /* A freed name keeps its note for as long as its tensor may come back. */
    if (!binding && (file->state == LAD_FILE_GOOD || record->deletions > 0))
        return;
    const bool changed = binding && (file->state != LAD_FILE_ABSENT || record->saves > 0) &&
                         !lad_binding_is_unloaded(binding) && !lad_file_holds(file, binding->future);
    lad_note_set(archive, record, changed ? LAD_NOTE_CHANGED : LAD_NOTE_NONE, NULL);
}
