/* The people who share the box. A user, once seen, lasts as long as the daemon. Loop thread only. */
#ifndef LAD_DAEMON_CORE_USERS_H
#define LAD_DAEMON_CORE_USERS_H

#include "daemon/base/settings/settings.h"
#include "daemon/core/jobs/scheduler.h"
#include "daemon/core/names.h"
#include "daemon/core/saved/notes.h"

typedef struct lad_user {
    lad_text name;              /* terminated */
    lad_user_settings settings; /* with the daemon's defaults filled in */
    lad_quota quota;
    lad_names names;
    lad_user_jobs client;
    lad_account disk;
    lad_disk_job_line disk_jobs;
    lad_reply_hold reply_hold;
    size_t connections;
    size_t overhead; /* the sum of their connections' */
} lad_user;

struct lad_server;

/* NULL if memory is short. */
lad_user *lad_users_get(struct lad_server *server, const char *name);
/* The name of the user whose token this is, or NULL. The time taken tells nothing about any token. */
const char *lad_users_match_token(const lad_settings *settings, lad_text token);
/* Gives a user the limits of the server's current settings. */
void lad_user_apply_settings(struct lad_server *server, lad_user *user);
/* Lets go of every user's tensors, and so must come before the devices close. */
void lad_users_destroy(struct lad_server *server);

#endif
