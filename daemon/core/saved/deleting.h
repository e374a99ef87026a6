/* Deleting the saved copies of names that were freed. Loop thread only. */
#ifndef LAD_DAEMON_CORE_SAVED_DELETING_H
#define LAD_DAEMON_CORE_SAVED_DELETING_H

#include "daemon/core/saved/archive.h"

typedef struct lad_deletion {
    /* The owner sets these and zeroes the rest. */
    lad_archive *archive;
    lad_user *user;
    lad_record **records; /* with room for all that will be added */
    /* Called once the files are gone for good; `err` is NULL for success. */
    void (*done)(struct lad_deletion *deletion, const lad_error *err);

    lad_disk_job disk_job;
    uint64_t order;
    size_t count, removed, settled;
    bool over;
    int cause; /* an errno, or 0 */
    lad_error err;
} lad_deletion;

/* From now on the record's files do not count, nor does any save that arrived before. A foreign file stays,
 * and the error says so. */
void lad_deletion_add(lad_deletion *deletion, lad_record *record, lad_text name);
void lad_deletion_submit(lad_deletion *deletion);

#endif
