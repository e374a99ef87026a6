#include "client/blas/call.h"

#include "client/blas/exchange.h"
#include "client/blas/settings.h"
#include "protocol/status.h"

#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>

/* Below this order, no routine takes longer here than the round trip to a GPU. */
#define LEAST_ORDER 128.0
/* The daemon has so long for a call, and so many times what it should take here and on the link. */
#define TIMEOUT_NS 1e10
#define TIMEOUT_FACTOR 4

_Atomic double lad_blas_least_volume;

/* The frame of the call that the real library is doing for us. The calls that it makes in turn lie below
 * that, and stay here: the outer call was kept here, or has failed in the daemon. A flag would stay set for
 * good when R's xerbla jumps past us. */
static _Thread_local uintptr_t declined_frame;

/* What a BLAS routine does not change, and our own work would. */
typedef struct caller_state {
    int error_number, cancellation;
    fenv_t floating_point;
} caller_state;

static void save(caller_state *state)
{
    state->error_number = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state->cancellation);
    feholdexcept(&state->floating_point);
}

static void restore(const caller_state *state)
{
    fesetenv(&state->floating_point);
    pthread_setcancelstate(state->cancellation, NULL);
    errno = state->error_number;
}

void lad_blas_prepare(lad_blas_symbol *symbol)
{
    caller_state state;
    save(&state);
    const double min_flops = lad_blas_settings_get()->min_flops;
    lad_blas_least_volume = min_flops < 0 ? pow(LEAST_ORDER, 3) : min_flops / LAD_BLAS_MOST_FLOPS_PER_VOLUME;
    lad_blas_resolve(symbol);
    restore(&state);
}

static bool is_about_the_matrix(lad_status status)
{
    return status == LAD_NOT_FINITE || status == LAD_NOT_POSITIVE_DEFINITE || status == LAD_SINGULAR ||
           status == LAD_NO_CONVERGENCE;
}

/* `remote_ns` is the estimate that the call's time corrects, or 0 if none was made. */
static lad_status send_on(lad_blas_link *link, const lad_blas_plan *plan, double bytes, double remote_ns,
                          lad_error *err)
{
    const uint64_t started_ns = lad_clock_ns();
    const double local_ns = lad_blas_local_ns(&plan->work, started_ns);
    const double asked_ms = lad_blas_settings_get()->timeout_ms;
    const double usual_ms =
        (TIMEOUT_NS + TIMEOUT_FACTOR * (local_ns + lad_blas_route_ns(link->route, bytes))) / 1e6;
    const size_t kept_before = link->kept_bytes;
    const lad_status status = lad_blas_exchange(link, plan, asked_ms >= 0 ? asked_ms : usual_ms, err);
    /* The first use of new room goes mostly on page faults, which later calls are spared. */
    if (remote_ns > 0 &&
        (status == LAD_OK ? link->kept_bytes == kept_before : !is_about_the_matrix(status))) {
        const uint64_t now_ns = lad_clock_ns();
        /* A call that the daemon refuses, or does not finish, costs its time here on top. */
        const double wasted_ns = status == LAD_OK ? 0 : 4 * local_ns;
        lad_blas_learn_remote(&plan->work, remote_ns, (double)(now_ns - started_ns) + wasted_ns, now_ns);
    }
    return status;
}

/* The daemon is not asked about a call that the link alone makes too slow. */
static lad_status estimate_remote(lad_blas_link *link, const lad_blas_plan *plan, double bytes,
                                  double *remote_ns, lad_error *err)
{
    LAD_TRY(lad_blas_link_measure(link, err));
    const double link_ns = lad_blas_route_ns(link->route, bytes);
    double daemon_ns = INFINITY;
    if (lad_blas_is_quicker(&plan->work, link_ns, lad_clock_ns()))
        LAD_TRY(lad_blas_ask(link, plan, &daemon_ns, err));
    *remote_ns = link_ns + daemon_ns;
    return LAD_OK;
}

/* Gives NULL if the daemon did the call, and otherwise why not, perhaps in `err`. */
static const char *try_daemon(const lad_blas_plan *plan, lad_error *err)
{
    const lad_blas_work *work = &plan->work;
    const double min_flops = lad_blas_settings_get()->min_flops, bytes = (double)lad_blas_plan_bytes(plan);
    const bool by_time = min_flops < 0;
    if (fegetround() != FE_TONEAREST)
        return "the daemon only rounds to nearest";
    if (lad_blas_flops(work) < min_flops)
        return "under LINALGD_BLAS_MIN_FLOPS";
    if (by_time && !lad_blas_is_quicker(work, lad_blas_route_ns(LAD_BLAS_SAME_BOX, bytes), lad_clock_ns()))
        return "quicker than on any daemon";
    lad_blas_link *link = lad_blas_link_take();
    if (!link)
        return "no daemon";

    double remote_ns = 0;
    lad_status status = by_time ? estimate_remote(link, plan, bytes, &remote_ns, err) : LAD_OK;
    const bool goes = status == LAD_OK && (!by_time || lad_blas_is_quicker(work, remote_ns, lad_clock_ns()));
    if (goes)
        status = send_on(link, plan, bytes, remote_ns, err);
    lad_blas_link_release(link, status == LAD_OK || is_about_the_matrix(status) ? NULL : err);
    if (status != LAD_OK)
        return err->message;
    return goes ? NULL : "quicker than on this daemon";
}

bool lad_blas_offer(lad_blas_call *call, const lad_blas_plan *plan)
{
    if (call->frame < declined_frame)
        return false;
    declined_frame = 0;
    caller_state state;
    save(&state);
    lad_blas_time_library(call->symbol);
    lad_error err;
    const char *reason = try_daemon(plan, &err);
    if (lad_blas_settings_get()->verbose)
        lad_blas_say("%s, %.3g flops: %s%s", call->symbol->name, lad_blas_flops(&plan->work),
                     reason ? "here: " : "sent", reason ? reason : "");
    if (reason) {
        declined_frame = call->frame;
        call->is_declined = true;
        call->work = plan->work;
        /* A matrix that failed will stop early here too, and its time tells nothing. */
        call->started_ns = reason == err.message ? 0 : lad_clock_ns();
    }
    restore(&state);
    return !reason;
}

void lad_blas_conclude(const lad_blas_call *call)
{
    declined_frame = 0;
    if (!call->started_ns)
        return;
    caller_state state;
    save(&state);
    const uint64_t now_ns = lad_clock_ns();
    lad_blas_learn_local(&call->work, (double)(now_ns - call->started_ns), now_ns);
    restore(&state);
}
