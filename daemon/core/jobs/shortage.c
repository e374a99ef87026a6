#include "daemon/core/jobs/shortage.h"

#include "daemon/core/jobs/queues.h"

#include <stdlib.h>

/* A job that has run this long is taken to have its memory, and holds up its user's other jobs no more. */
#define RETRY_MS 250

static bool is_own(const lad_user_jobs *user, const lad_account *account)
{
    bool own = account == &user->quota->memory;
    for (int d = 0; d < LAD_MAX_DEVICES; d++)
        own |= account == &user->quota->on_device[d];
    return own;
}

static bool may_release_memory(const lad_scheduler *scheduler, const lad_activity *activity)
{
    return activity->jobs.queued + activity->jobs.running + activity->sending > 0 ||
           lad_memory_owes_room(scheduler->memory);
}

static const lad_activity *scope_of(const lad_user_jobs *user, const lad_account *account)
{
    return is_own(user, account) ? &user->activity : &user->scheduler->activity;
}

bool lad_shortage_may_clear(const lad_user_jobs *user, const lad_refusal *why)
{
    if (why->error.status != LAD_QUOTA_EXCEEDED || !why->account)
        return false;
    const lad_activity *scope = scope_of(user, why->account);
    return may_release_memory(user->scheduler, scope) || scope->jobs.awaiting_memory > 0;
}

void lad_shortage_note_attempt(lad_core_job *job)
{
    lad_user_jobs *user = job->user;
    job->tried_at = user->scheduler->activity.releases;
    if (user->retrying == job)
        lad_timer_set(user->scheduler->loop, &user->retry_timer, RETRY_MS);
}

void lad_shortage_relieve(lad_user_jobs *user)
{
    lad_scheduler *scheduler = user->scheduler;
    user->activity.releases = ++scheduler->activity.releases;
    lad_loop_wake(scheduler->loop, &scheduler->memory_waiters);
}

void lad_shortage_count_sending(lad_user_jobs *user, bool sending)
{
    const uint64_t step = sending ? 1 : UINT64_MAX;
    user->activity.sending += step;
    user->scheduler->activity.sending += step;
    if (!sending)
        lad_shortage_relieve(user);
}

static lad_core_job *job_at(lad_list *link)
{
    return LAD_OWNER(link, lad_core_job, in_awaiting_memory);
}

static void try_again(lad_core_job *job)
{
    lad_list_remove(&job->in_awaiting_memory);
    job->user->retrying = job;
    lad_core_job_set_state(job, LAD_JOB_QUEUED);
    lad_queue_add(job);
}

static lad_core_job *first_untried(lad_user_jobs *user)
{
    LAD_LIST_EACH (link, &user->awaiting_memory)
        if (!job_at(link)->shortage)
            return job_at(link);
    return NULL;
}

lad_core_job *lad_shortage_retry(lad_user_jobs *user)
{
    lad_scheduler *scheduler = user->scheduler;
    if (user->retrying || lad_list_is_empty(&user->awaiting_memory))
        return NULL;
    lad_core_job *oldest = job_at(user->awaiting_memory.next);
    if (!oldest->shortage) {
        try_again(oldest);
        return NULL;
    }
    const lad_activity *scope = scope_of(user, oldest->shortage->account);
    const uint64_t waited_ms = uv_now(&scheduler->loop->uv) - oldest->awaiting_since_ms;
    const bool may_wait = waited_ms < scheduler->settings->memory_wait_ms;
    lad_core_job *younger;
    if (may_wait && scope->releases > oldest->tried_at) {
        try_again(oldest);
    } else if (may_wait && may_release_memory(scheduler, scope)) {
        lad_deferred_wait(&user->retry_oldest, &scheduler->memory_waiters);
        lad_timer_set(scheduler->loop, &user->wait_timer, scheduler->settings->memory_wait_ms - waited_ms);
    } else if (may_wait && (younger = first_untried(user))) {
        /* It may be this one's inputs that take the room. */
        try_again(younger);
    } else {
        return oldest;
    }
    return NULL;
}

static void end_memory_wait(lad_timer *timer)
{
    lad_user_jobs *user = LAD_OWNER(timer, lad_user_jobs, wait_timer);
    lad_loop_post(user->scheduler->loop, &user->retry_oldest);
}

static void end_retry(lad_timer *timer)
{
    lad_user_jobs *user = LAD_OWNER(timer, lad_user_jobs, retry_timer);
    if (user->retrying && user->retrying->in_flight > 0) {
        user->retrying = NULL;
        lad_loop_post(user->scheduler->loop, &user->retry_oldest);
    }
}

void lad_shortage_init(lad_user_jobs *user, void (*retry)(lad_deferred *deferred))
{
    lad_list_init(&user->awaiting_memory);
    lad_deferred_init(&user->retry_oldest, retry);
    user->wait_timer.expire = end_memory_wait;
    user->retry_timer.expire = end_retry;
}

void lad_shortage_destroy(lad_user_jobs *user)
{
    lad_deferred_cancel(&user->retry_oldest);
    lad_timer_cancel(user->scheduler->loop, &user->wait_timer);
    lad_timer_cancel(user->scheduler->loop, &user->retry_timer);
}

bool lad_shortage_add(lad_core_job *job, const lad_refusal *why)
{
    lad_user_jobs *user = job->user;
    lad_loop *loop = user->scheduler->loop;
    const bool is_first_failure = why && !job->shortage;
    if (is_first_failure) {
        job->awaiting_since_ms = uv_now(&loop->uv);
        job->shortage = malloc(sizeof *why);
        if (!job->shortage)
            return false;
    }
    if (why)
        *job->shortage = *why;

    /* A job that has tried is usually the oldest, and one that has not is usually the youngest. */
    lad_list *place = &user->awaiting_memory;
    if (why)
        for (place = place->next;
             place != &user->awaiting_memory && job_at(place)->arrival_ns < job->arrival_ns;)
            place = place->next;
    lad_list_append(place, &job->in_awaiting_memory);
    lad_core_job_set_state(job, LAD_JOB_AWAITING_MEMORY);
    /* Others may have been counting on this job to go ahead. A second failure is no news to them. */
    if (user->retrying == job)
        user->retrying = NULL;
    else if (is_first_failure)
        lad_shortage_relieve(user);
    lad_loop_wake(loop, &user->scheduler->memory_waiters);
    lad_loop_post(loop, &user->retry_oldest);
    return true;
}

void lad_shortage_remove(lad_core_job *job)
{
    lad_user_jobs *user = job->user;
    if (user->retrying != job && !job->shortage && lad_list_is_empty(&job->in_awaiting_memory))
        return;
    if (user->retrying == job)
        user->retrying = NULL;
    lad_list_remove(&job->in_awaiting_memory);
    free(job->shortage);
    job->shortage = NULL;
    lad_loop_post(user->scheduler->loop, &user->retry_oldest);
}
