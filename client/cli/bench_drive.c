#include "client/cli/bench_drive.h"

#include "client/cli/meter.h"
#include "client/cli/watch.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

/* The longest wait. A Ctrl-C that comes just before one is seen after it. */
#define TURN_NS INT64_C(100000000)

typedef struct driver {
    const cli_load *load;
    cli_rig *rig;
    cli_tally *tally;
    struct pollfd *watched;
    int64_t start_ns, stop_ns, most_jobs;
    int64_t issued, in_flight, turn; /* `turn` is the pipeline that gets the next job, if it has room */
    bool lost;
} driver;

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t next_due_ns(const driver *self)
{
    return self->start_ns + (int64_t)fmin((double)self->issued * 1e9 / self->load->rate, 0x1p62);
}

static bool has_more(const driver *self, int64_t now_ns)
{
    return self->issued < self->most_jobs && now_ns < self->stop_ns && !self->lost;
}

static bool has_room(const driver *self)
{
    return self->in_flight < self->rig->count * self->rig->depth;
}

static void note_failure(driver *self, const lad_error *err)
{
    cli_tally_failure(self->tally, err);
    self->lost |= err->status == LAD_DISCONNECTED;
}

static void issue(driver *self, int64_t due_ns)
{
    cli_pipeline *pipeline;
    do {
        pipeline = &self->rig->pipelines[self->turn];
        self->turn = (self->turn + 1) % self->rig->count;
    } while (!pipeline->first_free);
    cli_slot *slot = pipeline->first_free;
    lad_error err;
    self->issued++;
    if (lad_submit(pipeline->conn, slot->request, &slot->job, &err) != LAD_OK) {
        note_failure(self, &err);
        return;
    }
    lad_job_set_context(slot->job, slot);
    slot->due_ns = due_ns;
    pipeline->first_free = slot->next_free;
    pipeline->in_flight++;
    self->in_flight++;
}

/* At a fixed rate a job's time runs from when it was due, so that a stall counts against every job that it
 * held up, and not only those in flight. */
static void issue_what_is_due(driver *self)
{
    while (has_room(self) && !cli_interrupted()) {
        const int64_t now_ns = read_ns(CLOCK_MONOTONIC);
        const int64_t due_ns = self->load->rate > 0 ? next_due_ns(self) : now_ns;
        if (!has_more(self, now_ns) || due_ns > now_ns)
            return;
        issue(self, due_ns);
    }
}

static void collect(driver *self, cli_pipeline *pipeline)
{
    lad_error err;
    for (lad_job *job;
         pipeline->in_flight > 0 && lad_conn_wait_any(pipeline->conn, 0, &job, NULL) == LAD_OK;) {
        cli_slot *slot = lad_job_context(job);
        if (lad_job_wait(job, 0, &err) == LAD_OK)
            cli_tally_success(self->tally, job, read_ns(CLOCK_MONOTONIC) - slot->due_ns);
        else
            note_failure(self, &err);
        lad_job_free(job);
        *slot = (cli_slot){.next_free = pipeline->first_free, .request = slot->request};
        pipeline->first_free = slot;
        pipeline->in_flight--;
        self->in_flight--;
    }
}

static void await(driver *self, int64_t now_ns)
{
    int64_t until_ns = now_ns + TURN_NS;
    if (self->load->rate > 0 && has_more(self, now_ns) && has_room(self)) {
        const int64_t due_ns = next_due_ns(self) < self->stop_ns ? next_due_ns(self) : self->stop_ns;
        until_ns = due_ns < now_ns ? now_ns : due_ns < until_ns ? due_ns : until_ns;
    }
    for (int64_t i = 0; i < self->rig->count; i++) {
        const cli_pipeline *pipeline = &self->rig->pipelines[i];
        self->watched[i] = (struct pollfd){.fd = pipeline->in_flight > 0 ? lad_conn_fd(pipeline->conn) : -1,
                                           .events = lad_conn_events(pipeline->conn)};
    }
    ppoll(self->watched, (nfds_t)self->rig->count, &(struct timespec){.tv_nsec = until_ns - now_ns}, NULL);
    for (int64_t i = 0; i < self->rig->count; i++)
        if (self->watched[i].revents)
            collect(self, &self->rig->pipelines[i]);
}

static void run(driver *self)
{
    for (issue_what_is_due(self); !cli_interrupted() && !self->lost; issue_what_is_due(self)) {
        const int64_t now_ns = read_ns(CLOCK_MONOTONIC);
        if (self->in_flight == 0 && !has_more(self, now_ns))
            return;
        cli_meter_show((cli_reading){.phase = "measuring"});
        await(self, now_ns);
    }
}

static int64_t count_unsent(const driver *self, int64_t end_ns)
{
    const int64_t open_ns = (end_ns < self->stop_ns ? end_ns : self->stop_ns) - self->start_ns;
    const double due = fmin(ceil((double)open_ns * self->load->rate / 1e9), (double)self->most_jobs);
    return (int64_t)fmax(due - (double)self->issued, 0);
}

lad_status cli_drive(const cli_load *load, cli_rig *rig, cli_tally *tally, lad_error *err)
{
    driver self = {
        .load = load, .rig = rig, .tally = tally, .most_jobs = load->jobs ? load->jobs : INT64_MAX};
    self.watched = calloc((size_t)rig->count, sizeof *self.watched);
    if (!self.watched)
        return LAD_FAIL(err, LAD_NO_MEMORY, "out of memory");
    /* The kernel may otherwise end a wait 50 us late, which would count as latency. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    cli_interrupt_catch();
    const int64_t cpu_before_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    self.start_ns = read_ns(CLOCK_MONOTONIC);
    self.stop_ns = load->duration_ms ? self.start_ns + load->duration_ms * 1000000 : INT64_MAX;
    run(&self);
    const int64_t end_ns = read_ns(CLOCK_MONOTONIC);
    tally->own_cpu_seconds = (double)(read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns) / 1e9;
    tally->seconds = (double)(end_ns - self.start_ns) / 1e9;
    tally->unfinished = self.in_flight;
    tally->unsent = count_unsent(&self, end_ns);
    tally->interrupted = cli_interrupted();
    cli_interrupt_release();
    cli_meter_clear();
    free(self.watched);
    return LAD_OK;
}
