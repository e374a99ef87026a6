/* Jobs that are short of memory. They wait only for what running jobs and outgoing replies will give
 * back, and try again one at a time, oldest first. When nothing more will come free, the oldest fails. */
#include "daemon/core/jobs/job_private.h"

#include <stdlib.h>

/* A job that has run this long is taken to have its memory, and holds up its user's other jobs no more. */
#define RETRY_MS 250

static bool is_own(const lad_client *client, const lad_account *account)
{
    return (uintptr_t)account - (uintptr_t)client->quota < sizeof *client->quota;
}

static bool is_moving(const lad_activity *activity)
{
    return activity->jobs.queued + activity->jobs.running + activity->sending > 0;
}

static const lad_activity *scope_of(const lad_client *client, const lad_account *account)
{
    return is_own(client, account) ? &client->activity : &client->scheduler->activity;
}

bool lad_shortage_may_clear(const lad_client *client, const lad_refusal *why)
{
    if (why->error.status != LAD_QUOTA_EXCEEDED || !why->account)
        return false;
    const lad_activity *scope = scope_of(client, why->account);
    return is_moving(scope) || scope->jobs.awaiting_memory > 0;
}

void lad_shortage_note_attempt(lad_core_job *job)
{
    lad_client *client = job->client;
    job->tried_at = client->scheduler->activity.releases;
    if (client->retrying == job)
        lad_timer_set(client->scheduler->loop, &client->retry_timer, RETRY_MS);
}

void lad_shortage_relieve(lad_client *client)
{
    lad_scheduler *scheduler = client->scheduler;
    client->activity.releases = ++scheduler->activity.releases;
    lad_loop_wake(scheduler->loop, &scheduler->memory_waiters);
}

void lad_shortage_count_sending(lad_client *client, bool sending)
{
    const uint64_t step = sending ? 1 : UINT64_MAX;
    client->activity.sending += step;
    client->scheduler->activity.sending += step;
    if (!sending)
        lad_shortage_relieve(client);
}

static lad_core_job *job_at(lad_list *link)
{
    return LAD_OWNER(link, lad_core_job, in_awaiting_memory);
}

static void try_again(lad_core_job *job)
{
    lad_list_remove(&job->in_awaiting_memory);
    job->client->retrying = job;
    lad_core_job_set_state(job, LAD_JOB_QUEUED);
    lad_scheduler_enqueue(job);
}

static lad_core_job *first_untried(lad_client *client)
{
    LAD_LIST_EACH (link, &client->awaiting_memory)
        if (!job_at(link)->shortage)
            return job_at(link);
    return NULL;
}

static void retry_oldest(lad_deferred *deferred)
{
    lad_client *client = LAD_OWNER(deferred, lad_client, retry_oldest);
    lad_scheduler *scheduler = client->scheduler;
    if (client->retrying || lad_list_is_empty(&client->awaiting_memory))
        return;
    lad_core_job *oldest = job_at(client->awaiting_memory.next);
    if (!oldest->shortage) {
        try_again(oldest);
        return;
    }
    const lad_activity *scope = scope_of(client, oldest->shortage->account);
    const uint64_t waited_ms = uv_now(&scheduler->loop->uv) - oldest->awaiting_since_ms;
    const bool may_wait = waited_ms < scheduler->settings->memory_wait_ms;
    lad_core_job *younger;
    if (may_wait && scope->releases > oldest->tried_at) {
        try_again(oldest);
    } else if (may_wait && is_moving(scope)) {
        lad_deferred_wait(deferred, &scheduler->memory_waiters);
        lad_timer_set(scheduler->loop, &client->wait_timer, scheduler->settings->memory_wait_ms - waited_ms);
    } else if (may_wait && (younger = first_untried(client))) {
        /* It may be this one's inputs that take the room. */
        try_again(younger);
    } else {
        const lad_error err = oldest->shortage->error;
        lad_shortage_remove(oldest);
        lad_core_job_pass_on(oldest, &err);
    }
}

static void end_memory_wait(lad_timer *timer)
{
    lad_client *client = LAD_OWNER(timer, lad_client, wait_timer);
    lad_loop_post(client->scheduler->loop, &client->retry_oldest);
}

static void end_retry(lad_timer *timer)
{
    lad_client *client = LAD_OWNER(timer, lad_client, retry_timer);
    if (client->retrying && client->retrying->in_flight > 0) {
        client->retrying = NULL;
        lad_loop_post(client->scheduler->loop, &client->retry_oldest);
    }
}

void lad_shortage_init(lad_client *client)
{
    lad_list_init(&client->awaiting_memory);
    lad_deferred_init(&client->retry_oldest, retry_oldest);
    client->wait_timer.expire = end_memory_wait;
    client->retry_timer.expire = end_retry;
}

void lad_shortage_add(lad_core_job *job, const lad_refusal *why)
{
    lad_client *client = job->client;
    lad_loop *loop = client->scheduler->loop;
    const bool is_first_failure = why && !job->shortage;
    if (is_first_failure) {
        job->awaiting_since_ms = uv_now(&loop->uv);
        job->shortage = malloc(sizeof *why);
        if (!job->shortage) {
            lad_core_job_abort(job, &why->error);
            return;
        }
    }
    if (why)
        *job->shortage = *why;

    /* A job that has tried is usually the oldest, and one that has not is usually the youngest. */
    lad_list *place = &client->awaiting_memory;
    if (why)
        for (place = place->next;
             place != &client->awaiting_memory && job_at(place)->arrival_ns < job->arrival_ns;)
            place = place->next;
    lad_list_append(place, &job->in_awaiting_memory);
    lad_core_job_set_state(job, LAD_JOB_AWAITING_MEMORY);
    /* Others may have been counting on this job to go ahead. A second failure is no news to them. */
    if (client->retrying == job)
        client->retrying = NULL;
    else if (is_first_failure)
        lad_shortage_relieve(client);
    lad_loop_wake(loop, &client->scheduler->memory_waiters);
    lad_loop_post(loop, &client->retry_oldest);
}

void lad_shortage_remove(lad_core_job *job)
{
    lad_client *client = job->client;
    if (client->retrying != job && !job->shortage && lad_list_is_empty(&job->in_awaiting_memory))
        return;
    if (client->retrying == job)
        client->retrying = NULL;
    lad_list_remove(&job->in_awaiting_memory);
    free(job->shortage);
    job->shortage = NULL;
    lad_loop_post(client->scheduler->loop, &client->retry_oldest);
}
