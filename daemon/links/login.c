#include "daemon/links/login.h"

#include "daemon/links/certificates.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>

#define MOST_MESSAGES 16
#define MOST_BAD_TOKENS 3
#define MAX_INLINE_BYTES ((size_t)8 << 20)

static lad_status report_refusal(lad_link *link, const char *user, const lad_error *err)
{
    lad_incident_report(&link->all->incidents, LAD_INCIDENT_LOGIN_REFUSED, link->socket.fd, user,
                        err->message);
    return err->status;
}

static void set_user_limits(lad_link *link)
{
    lad_frame_reader_set_limits(link->reader, (lad_frame_limits){link->all->core->settings.max_message,
                                                                 MAX_INLINE_BYTES, LAD_MAX_MESSAGE_ELEMENTS});
}

static lad_status log_in(lad_link *link, const char *user, lad_origin origin, lad_error *err)
{
    origin.is_local = link->socket.is_local;
    origin.is_balanced = lad_socket_is_balanced(&link->socket);
    const lad_status status =
        lad_session_open(link->all->core, user, &origin, &link->update, &link->session, err);
    if (status != LAD_OK)
        return status == LAD_QUOTA_EXCEEDED ? report_refusal(link, user, err) : status;
    set_user_limits(link);
    lad_link_set_state(link, LAD_LINK_SERVING);
    return LAD_OK;
}

static lad_status find_certified_user(const lad_link *link, const char **user, lad_error *err)
{
    return lad_certificate_user(link->socket.tls, link->all->tls, &link->all->core->settings, user, err);
}

/* A client asks this before it trusts a tcp: address with its token. It is no login, and is not logged. */
static lad_status answer_probe(lad_link *link, lad_error *err)
{
    if (link->socket.tls)
        return LAD_FAIL(err, LAD_UNAUTHENTICATED,
                        "this port speaks TLS, and a proxy in front of it does not");
    lad_outbox *out = &link->login.replies;
    link->login.messages++;
    lad_pack_result(out, link->message.frame.id);
    lad_pack_map(out, 1);
    lad_pack_string(lad_pack_key(out, "port"), "linalgd tcp");
    return LAD_OK;
}

static void end_delay(lad_timer *timer)
{
    lad_link *link = LAD_OWNER(timer, lad_link, login.delay);
    lad_link_set_state(link, link->login.bad_tokens == MOST_BAD_TOKENS ? LAD_LINK_DRAINING
                                                                       : LAD_LINK_UNAUTHENTICATED);
}

static void refuse_token(lad_link *link)
{
    static const lad_error unknown = {LAD_UNAUTHENTICATED, "no user has that token"};
    report_refusal(link, NULL, &unknown);
    lad_link_flush(link); /* earlier replies need not wait */
    lad_pack_error_reply(&link->login.replies, link->message.frame.id, &unknown);
    link->login.bad_tokens++;
    link->login.delay.expire = end_delay;
    lad_link_set_state(link, LAD_LINK_DELAYING);
}

static lad_status take_hello(lad_link *link, lad_error *err)
{
    const lad_core *core = link->all->core;
    const char *user;
    lad_hello hello;
    LAD_TRY(lad_message_unwrap(&link->message));
    LAD_TRY(lad_core_check_serving(core, err));
    LAD_TRY(lad_message_decode_hello(&link->message, link->login.messages == 0, &hello));
    if (hello.is_probe)
        return answer_probe(link, err);
    if (hello.token.size == 0 && lad_certificate_was_shown(link->socket.tls)) {
        if (find_certified_user(link, &user, err) == LAD_OK)
            return log_in(link, user, (lad_origin){.by_certificate = true}, err);
        report_refusal(link, NULL, err);
        return LAD_UNAUTHENTICATED;
    }
    if (hello.token.size == 0) {
        report_refusal(link, NULL, &(lad_error){LAD_UNAUTHENTICATED, "it gave no token"});
        return LAD_FAIL(err, LAD_UNAUTHENTICATED, "a connection over the network needs a token");
    }
    const lad_user_settings *holder = lad_users_match_token(&core->settings, hello.token);
    if (holder)
        return log_in(link, holder->name, (lad_origin){.token_sha256 = holder->token_sha256}, err);
    refuse_token(link);
    return LAD_OK;
}

void lad_login_handle(lad_link *link)
{
    const lad_frame *frame = &link->message.frame;
    const bool cannot_log_in = link->socket.is_local || link->socket.is_misdirected;
    /* On a Unix socket this already says why the account was refused. */
    lad_error *err = &link->message.why.error;
    if (link->socket.is_misdirected)
        lad_error_format(err, LAD_UNAUTHENTICATED, "this port speaks TLS, so its address starts with tls:");
    else if (!cannot_log_in && !lad_message_is_request(&link->message, "hello"))
        lad_error_format(err, LAD_UNAUTHENTICATED, "send `hello` with a token first");
    else if (!cannot_log_in && take_hello(link, err) == LAD_OK)
        return;
    if (frame->type == LAD_FRAME_REQUEST)
        lad_pack_error_reply(&link->login.replies, frame->id, err);
    if (cannot_log_in || ++link->login.messages == MOST_MESSAGES)
        lad_link_set_state(link, LAD_LINK_DRAINING);
}

static void review_link(lad_link *link)
{
    lad_error err;
    const char *user;
    if (!link->session)
        return;
    if ((!lad_session_origin(link->session)->by_certificate ||
         find_certified_user(link, &user, &err) == LAD_OK) &&
        lad_session_check_origin(link->session, &err) == LAD_OK) {
        set_user_limits(link);
        lad_link_touch(link);
        return;
    }
    lad_link_report_cut(link, err.message);
    lad_session_abort_all(link->session, &err);
    lad_link_flush(link);
    lad_link_set_state(link, LAD_LINK_CLOSED);
}

/* A closed session's work for an @ name may still go on. */
static void review_session(lad_session *session)
{
    lad_error err;
    if (lad_session_check_origin(session, &err) != LAD_OK)
        lad_session_abort_all(session, &err);
}

void lad_login_review(lad_links *links)
{
    lad_links_each(links, review_link);
    lad_sessions_each(links->core, review_session);
}

typedef struct lookup {
    uv_work_t work;
    lad_link *link;
    uid_t uid;
    int error;
    char name[LAD_MAX_USER_NAME + 1];
} lookup;

/* Whether an errno says that the answer is unknown, as opposed to that there is no such account. */
static bool is_transient(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == EIO || error == EAGAIN;
}

static bool ask_name_service(lookup *self)
{
    char strings[16384];
    struct passwd entry, *found = NULL;
    const int error = getpwuid_r(self->uid, &entry, strings, sizeof strings, &found);
    self->error = is_transient(error) ? error : 0;
    return found && snprintf(self->name, sizeof self->name, "%s", found->pw_name) < (int)sizeof self->name;
}

/* The name service may ask another machine. An account without a usable name goes by its number, after a
 * character that no account's name has. That is another user, with other tensors and limits, so it must not
 * come of a transient failure; and a later source's "not found" hides an earlier one's. */
static void find_account(uv_work_t *work)
{
    lookup *self = LAD_OWNER(work, lookup, work);
    if (ask_name_service(self) || self->error)
        return;
    FILE *probe = fopen("/", "re");
    if (probe)
        fclose(probe);
    if (!probe && is_transient(errno))
        self->error = errno;
    else if (!ask_name_service(self))
        snprintf(self->name, sizeof self->name, "uid:%u", self->uid);
}

static void use_account(uv_work_t *work, int status)
{
    (void)status;
    lookup *self = LAD_OWNER(work, lookup, work);
    lad_link *link = self->link;
    /* A refusal is kept for the first request, which has an id to answer under. */
    lad_error *err = &link->message.why.error;
    if (self->error)
        lad_error_format(err, LAD_UNAVAILABLE, "cannot look up the account of uid %u: %s", self->uid,
                         strerror(self->error));
    else if (link->state == LAD_LINK_LOOKING_UP)
        log_in(link, self->name, (lad_origin){0}, err);
    lad_link_set_state(link, LAD_LINK_UNAUTHENTICATED);
    lad_link_release(link);
    free(self);
}

void lad_login_begin(lad_link *link)
{
    if (!link->socket.is_local) {
        lad_link_set_state(link, LAD_LINK_UNAUTHENTICATED);
        return;
    }
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    lookup *self = getsockopt(link->socket.fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0
                       ? malloc(sizeof *self)
                       : NULL;
    if (!self) {
        lad_link_set_state(link, LAD_LINK_CLOSED);
        return;
    }
    *self = (lookup){.link = link, .uid = credentials.uid};
    link->references++;
    lad_link_touch(link);
    uv_queue_work(&link->all->core->loop.uv, &self->work, find_account, use_account);
}
