/* A note is a small file which says that a name does not stand for its tensor on disk, so that no start takes
 * an older tensor for the current one. While a user's notes are being written their replies wait, so the disk
 * never contradicts what a client has been told. Loop thread only, but where noted. */
#ifndef LAD_DAEMON_CORE_SAVED_NOTES_H
#define LAD_DAEMON_CORE_SAVED_NOTES_H

#include "daemon/core/saved/directory.h"
#include "daemon/core/saved/disk_jobs.h"

#define LAD_NOTES_PER_STEP 64

typedef enum lad_note_kind {
    LAD_NOTE_NONE,
    LAD_NOTE_CHANGED, /* the name was bound again, and only a crash leaves it at that */
    LAD_NOTE_FAILED   /* the name stood for an error when the daemon stopped */
} lad_note_kind;

/* Of one record: what the disk has, or is about to. */
typedef struct lad_note {
    lad_note_kind kind;
    const lad_error *error; /* that the name comes back with; NULL for a change by this daemon */
    bool in_doubt;          /* the disk may have another */
    int writes;             /* queued or under way */
    lad_list link;          /* in the queue, or empty */
} lad_note;

/* Of one user. */
typedef struct lad_reply_hold {
    size_t notes;    /* queued or being written */
    lad_timer timer; /* set while the replies wait */
    lad_list waiters;
    lad_loop *loop;
} lad_reply_hold;

typedef struct lad_notes {
    lad_list queue;
    lad_disk_job_line line;
    lad_disk_job disk_job;
    /* The step's own. */
    struct lad_note_write {
        struct lad_record *record;
        lad_note_kind kind;
        lad_error error;
        int cause; /* an errno, or 0 */
    } batch[LAD_NOTES_PER_STEP];
    size_t count;
} lad_notes;

struct lad_archive;
struct lad_user;

void lad_notes_init(lad_notes *notes, lad_disk_jobs *disk_jobs);
void lad_reply_hold_init(lad_reply_hold *hold, lad_loop *loop);

/* `error` is for LAD_NOTE_FAILED, and else NULL. The record must have its name. */
void lad_note_set(struct lad_archive *archive, struct lad_record *record, lad_note_kind kind,
                  const lad_error *error);
/* After a change to a name or to its files: has the note say whether the two agree. */
void lad_note_update(struct lad_archive *archive, struct lad_user *user, lad_text name);

/* Any thread. Reads the error after a good header, and leaves *error alone if it cannot. */
void lad_note_read(lad_saved_stream *stream, lad_error *error);
/* Any thread. False leaves the cause in errno. */
bool lad_note_remove(const lad_directory *directory, const char *stem);

#endif
