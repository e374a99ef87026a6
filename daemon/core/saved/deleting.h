/* Deleting the saved copies of names that were freed. Loop thread only. */
#ifndef LAD_DAEMON_CORE_SAVED_DELETING_H
#define LAD_DAEMON_CORE_SAVED_DELETING_H

#include "daemon/links/peer.h"

typedef struct lad_deletion lad_deletion;

/* With room for `most` of the user's records, which is charged to `payer`. */
lad_status lad_deletion_new(lad_server *server, lad_user *user, lad_account *payer, size_t most,
                            lad_deletion **deletion, lad_refusal *why);
/* From now on the record's files do not count, nor does any save that arrived before. A foreign file stays,
 * and the answer says so. */
void lad_deletion_add(lad_deletion *deletion, lad_record *record, lad_text name);
/* Once the files are gone for good, answers the request with nil, and frees the deletion. */
void lad_deletion_submit(lad_deletion *deletion, lad_peer *peer, uint32_t id);

#endif
