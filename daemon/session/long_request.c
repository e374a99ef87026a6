#include "daemon/session/long_request.h"

#include "daemon/session/replies.h"

void lad_long_request_begin(lad_long_request *request, const lad_pending_kind *kind,
                            const lad_message *message, lad_user *changed)
{
    *request = (lad_long_request){.changed = changed};
    lad_deferred_init(&request->work.deferred, NULL);
    lad_pending_begin(&request->pending, kind, message->session, message, -1);
    message->session->long_requests++;
    if (changed) {
        changed->long_changes++;
        lad_shortage_count_sending(&changed->jobs, true);
    }
}

void lad_long_request_hold(lad_long_request *request, size_t bytes)
{
    request->held_bytes += bytes;
    request->pending.session->held_bytes += bytes;
    lad_session_count_overhead(request->pending.session);
}

void lad_long_request_end(lad_long_request *request)
{
    lad_session *session = request->pending.session;
    lad_user *changed = request->changed;
    lad_deferred_cancel(&request->work.deferred);
    if (changed)
        lad_shortage_count_sending(&changed->jobs, false);
    if (changed && --changed->long_changes == 0)
        LAD_LIST_EACH (link, &changed->sessions)
            lad_session_touch(LAD_OWNER(link, lad_session, among_users));
    session->long_requests--;
    session->held_bytes -= request->held_bytes;
    lad_session_count_overhead(session);
    lad_pending_end(&request->pending);
}
