#include "daemon/links/login.h"

#include "daemon/links/peer_private.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>

#define BAD_TOKEN_DELAY_MS 250
#define MOST_BAD_TOKENS 3

lad_status lad_login(lad_peer *peer, const char *user_name, lad_error *err)
{
    lad_server *server = peer->server;
    lad_user *user = lad_users_get(server, user_name);
    if (!user)
        return LAD_FAIL(err, LAD_INTERNAL, "out of memory");
    if (user->connections >= user->settings.connections) {
        lad_error_format(err, LAD_QUOTA_EXCEEDED, "user %s has %zu connections, and may have %" PRIu64,
                         user_name, user->connections, user->settings.connections);
        lad_incident_login_refused(peer, user_name, err->message);
        return LAD_QUOTA_EXCEEDED;
    }
    user->connections++;
    server->unauthenticated_count--;
    peer->user = user;
    peer->names.account = &user->quota.memory;
    lad_list_remove(&peer->link);
    lad_list_append(&server->peers, &peer->link);
    lad_timer_cancel(&server->loop, &peer->timer);
    lad_intake_admit(peer);
    return LAD_OK;
}

lad_status lad_login_by_certificate(lad_peer *peer, lad_error *err)
{
    const char *name;
    if (lad_certificate_user(peer->socket.tls, peer->server->tls, &peer->server->settings, &name, err) !=
        LAD_OK) {
        lad_incident_login_refused(peer, NULL, err->message);
        return LAD_UNAUTHENTICATED;
    }
    LAD_TRY(lad_login(peer, name, err));
    peer->by_certificate = true;
    return LAD_OK;
}

/* A closed connection, whose work for an @ name may go on, has only its user's name left to judge. */
static lad_status review_certificate(const lad_peer *peer, lad_error *err)
{
    const lad_server *server = peer->server;
    const char *name;
    return peer->closed ? lad_certificate_find_user(peer->user->name, &server->settings, &name, err)
                        : lad_certificate_user(peer->socket.tls, server->tls, &server->settings, &name, err);
}

void lad_login_review(lad_peer *peer)
{
    static const lad_error revoked = {LAD_UNAUTHENTICATED, "the token of this connection was revoked"};
    lad_error err;
    if (!peer->user)
        return;
    if (peer->token_sha256.is_set &&
        memcmp(&peer->token_sha256, &peer->user->settings.token_sha256, sizeof(lad_digest)) != 0) {
        lad_peer_expel(peer, &revoked);
    } else if (peer->by_certificate && review_certificate(peer, &err) != LAD_OK) {
        lad_peer_expel(peer, &err);
    } else if (!peer->closed) {
        lad_intake_admit(peer);
        lad_peer_touch(peer);
    }
}

typedef struct lookup {
    uv_work_t work;
    lad_peer *peer;
    uid_t uid;
    int error;
    char name[LAD_MAX_USER_NAME + 1];
} lookup;

/* Whether an errno says that the answer is unknown, as opposed to that there is no such account. */
static bool is_passing(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == EIO || error == EAGAIN;
}

static bool ask_name_service(lookup *self)
{
    char strings[16384];
    struct passwd entry, *found = NULL;
    const int error = getpwuid_r(self->uid, &entry, strings, sizeof strings, &found);
    self->error = is_passing(error) ? error : 0;
    return found && snprintf(self->name, sizeof self->name, "%s", found->pw_name) < (int)sizeof self->name;
}

/* The name service may ask another machine. An account without a usable name goes by its number, after a
 * character that no account's name has. That is another user, with other tensors and limits, so it must not
 * come of a passing failure; and a later source's "not found" hides an earlier one's. */
static void find_account(uv_work_t *work)
{
    lookup *self = LAD_OWNER(work, lookup, work);
    if (ask_name_service(self) || self->error)
        return;
    FILE *probe = fopen("/", "re");
    if (probe)
        fclose(probe);
    if (!probe && is_passing(errno))
        self->error = errno;
    else if (!ask_name_service(self))
        snprintf(self->name, sizeof self->name, "uid:%u", self->uid);
}

static void use_account(uv_work_t *work, int status)
{
    (void)status;
    lookup *self = LAD_OWNER(work, lookup, work);
    lad_peer *peer = self->peer;
    /* A refusal is kept for the first request, which has an id to answer under. */
    if (self->error)
        lad_error_format(&peer->landing.error, LAD_UNAVAILABLE, "cannot look up the account of uid %u: %s",
                         self->uid, strerror(self->error));
    else if (!peer->closed)
        lad_login(peer, self->name, &peer->landing.error);
    peer->held = false;
    lad_peer_touch(peer);
    lad_peer_release(peer);
    free(self);
}

void lad_login_by_account(lad_peer *peer)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    lookup *self = getsockopt(peer->socket.fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0
                       ? malloc(sizeof *self)
                       : NULL;
    if (!self) {
        lad_peer_close(peer);
        return;
    }
    *self = (lookup){.peer = lad_peer_retain(peer), .uid = credentials.uid};
    peer->held = true;
    uv_queue_work(&peer->server->loop.uv, &self->work, find_account, use_account);
}

typedef struct slow_refusal {
    lad_pending pending;
    lad_error err;
} slow_refusal;

static void refuse_now(lad_pending *pending, const lad_error *unused)
{
    (void)unused;
    slow_refusal *self = LAD_OWNER(pending, slow_refusal, pending);
    lad_peer *peer = pending->peer;
    lad_peer_refuse(peer, pending->id, &self->err);
    peer->held = false;
    lad_pending_end(pending);
    free(self);
}

void lad_login_refuse_slowly(lad_peer *peer, uint32_t id, const lad_error *err)
{
    static const lad_pending_kind kind = {.abort = refuse_now};
    lad_incident_login_refused(peer, NULL, err->message);
    slow_refusal *self = malloc(sizeof *self);
    if (!self) {
        lad_peer_close(peer);
        return;
    }
    self->err = *err;
    lad_pending_begin(&self->pending, &kind, peer, &id, BAD_TOKEN_DELAY_MS);
    peer->held = true;
    if (++peer->bad_tokens == MOST_BAD_TOKENS)
        lad_peer_end_input(peer);
}
