/* Reading the state directory at the start. Loop thread only. */
#include "daemon/base/kept_error.h"
#include "daemon/base/log.h"
#include "daemon/core/core.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

static const lad_error crashed = {LAD_UNAVAILABLE,
                                  "this name's latest tensor was lost when the daemon crashed"};
static const lad_error cause_unknown = {LAD_UNAVAILABLE, "this name's latest tensor was not kept, as the "
                                                         "daemon's disk was full or failed when it stopped"};

/* A file's header, and what reading it found. */
typedef struct found_file {
    lad_saved_header header;
    lad_saved_verdict verdict;
    lad_error cause;
} found_file;

static void take_note(lad_record *record, lad_note_kind kind, const lad_error *error)
{
    record->note.kind = kind;
    lad_error_keep(&record->note.error, error);
}

static void take_tensor(const lad_directory *directory, lad_record *record, lad_file *file,
                        const found_file *found)
{
    if (found->verdict == LAD_SAVED_GOOD) {
        lad_record_set(record, file, &found->header.tensor);
    } else if (found->verdict == LAD_SAVED_DAMAGED) {
        lad_directory_set_aside(directory, record->stem.data, file->kind, &found->cause);
        lad_record_set_damaged(record, file, found->cause.message);
        if (file == &record->shutdown) {
            lad_error err;
            lad_error_format(&err, LAD_INTERNAL, "this name's shutdown copy is damaged: %s",
                             found->cause.message);
            take_note(record, LAD_NOTE_CHANGED, &err);
        }
    } else {
        lad_log(LAD_LOG_WARNING, "%s/%s is left untouched: %s", directory->path,
                lad_file_name_of(record->stem.data, file->kind).text, found->cause.message);
        lad_file_set_fault(file, LAD_FILE_FOREIGN, found->cause.message);
    }
}

static lad_status read_file(lad_core *core, lad_record *record, lad_file_kind kind, lad_error *err)
{
    const lad_directory *directory = &core->archive.directory;
    if (kind == LAD_FILE_PARTIAL)
        lad_directory_remove(directory, record->stem.data, kind);
    if (kind == LAD_FILE_CHANGED)
        take_note(record, LAD_NOTE_CHANGED, &crashed);
    if (kind == LAD_FILE_PARTIAL || kind == LAD_FILE_CHANGED)
        return LAD_OK;
    lad_saved_stream stream;
    found_file found;
    lad_error failure = cause_unknown;
    found.verdict =
        lad_directory_read(directory, record->stem.data, kind, &stream, &found.header, &found.cause);
    if (kind == LAD_FILE_FAILED && found.verdict == LAD_SAVED_GOOD)
        lad_note_read(&stream, &failure);
    if (stream.file)
        fclose(stream.file);
    if (found.header.name_size > 0) {
        lad_user *user = lad_users_get(core, found.header.user);
        if (!user)
            return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
        lad_record_set_name(record, user, lad_saved_name(&found.header));
    }

    if (kind == LAD_FILE_DAMAGED) {
        lad_log(LAD_LOG_WARNING, "%s/%s.damaged was set aside earlier", directory->path, record->stem.data);
        lad_record_set_damaged(record, &record->saved,
                               found.verdict == LAD_SAVED_DAMAGED ? found.cause.message : NULL);
    } else if (kind != LAD_FILE_FAILED) {
        take_tensor(directory, record, kind == LAD_FILE_TENSOR ? &record->saved : &record->shutdown, &found);
    } else if (record->note.kind == LAD_NOTE_NONE) {
        take_note(record, LAD_NOTE_FAILED, &failure);
    }
    return LAD_OK;
}

/* After a crash `restore` returns to the saved copy, and to an outdated shutdown copy only for want of one.
 */
static void recover_from_crash(const lad_directory *directory, lad_record *record)
{
    const char *stem = record->stem.data;
    if (record->saved.state == LAD_FILE_GOOD && record->shutdown.state == LAD_FILE_GOOD &&
        lad_directory_remove(directory, stem, LAD_FILE_SHUTDOWN))
        lad_record_set(record, &record->shutdown, NULL);
    if (lad_record_newest(record)->state == LAD_FILE_ABSENT && lad_note_remove(directory, stem))
        record->note.kind = LAD_NOTE_NONE;
}

/* Once all its files are read, the name is back. */
static void end_record(lad_archive *archive, lad_record *record)
{
    if (!record)
        return;
    if (record->note.kind == LAD_NOTE_CHANGED)
        recover_from_crash(&archive->directory, record);
    const bool failed = record->note.kind != LAD_NOTE_NONE;
    if (record->user && failed)
        lad_log_about(LAD_LOG_WARNING, (lad_log_fields){.user = record->user->name.data},
                      "'%.*s' of user %s is back as failed: %s", LAD_TEXT_ARGS(lad_record_name(record)),
                      record->user->name.data, record->note.error->message);
    lad_refusal why;
    if (record->user && (failed || lad_record_newest(record)->state != LAD_FILE_ABSENT) &&
        lad_archive_bind(archive, record, &why) != LAD_OK)
        lad_log(LAD_LOG_WARNING, "the name of %s is not listed until it is asked for: %s", record->stem.data,
                why.error.message);
    lad_archive_let_go(archive, record);
}

/* The entries are sorted, so the files of one stem come together, in the order of their kinds. */
static lad_status read_files(lad_core *core, struct dirent **entries, int count, lad_error *err)
{
    lad_record *record = NULL;
    for (int i = 0; i < count; i++) {
        lad_stem stem;
        lad_file_kind kind;
        if (!lad_file_name_parse(entries[i]->d_name, &stem, &kind))
            continue;
        if (!record || strcmp(record->stem.data, stem.text) != 0) {
            end_record(&core->archive, record);
            record = lad_archive_hold(&core->archive, stem.text);
        }
        LAD_TRY(record ? read_file(core, record, kind, err) : LAD_FAIL(err, LAD_INTERNAL, "out of memory"));
    }
    end_record(&core->archive, record);
    return LAD_OK;
}

lad_status lad_archive_scan(lad_core *core, lad_error *err)
{
    const lad_directory *directory = &core->archive.directory;
    if (!directory->path)
        return LAD_OK;
    struct dirent **entries;
    int count = scandirat(directory->fd, ".", &entries, NULL, alphasort);
    if (count < 0)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "state_directory %s: %s", directory->path, strerror(errno));
    const lad_status status = read_files(core, entries, count, err);
    while (count > 0)
        free(entries[--count]);
    free(entries);
    LAD_TRY(status);
    /* The last daemon may have died between a rename and its sync, and that tensor now counts as saved. */
    lad_directory_sync(directory);
    core->archive.free_bytes = lad_directory_free_bytes(directory);
    lad_archive_set_budget(&core->archive, &core->settings);
    lad_log(LAD_LOG_INFO, "names in %s: %zu", directory->path, core->archive.records.count);
    return LAD_OK;
}
