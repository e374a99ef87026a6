#include "daemon/core/saved/disk_jobs.h"

/* Of the four threads that logins and sweeps need too. */
#define MOST_STEPS 2

static void await_turn(lad_disk_job_line *line)
{
    lad_list_append(&line->all->lines, &line->link);
    lad_loop_post(line->all->loop, &line->all->dispatch);
}

static void take_step(uv_work_t *work)
{
    const lad_disk_job_line *line = LAD_OWNER(work, lad_disk_job_line, work);
    line->step(line->current);
}

static void end_step(uv_work_t *work, int status)
{
    (void)status;
    lad_disk_job_line *line = LAD_OWNER(work, lad_disk_job_line, work);
    line->all->steps--;
    line->all->moved_ms = uv_now(work->loop);
    await_turn(line);
}

static void take_turn(lad_disk_job_line *line)
{
    lad_disk_jobs *all = line->all;
    lad_disk_job *disk_job = line->current = LAD_OWNER(line->disk_jobs.next, lad_disk_job, link);
    line->step = disk_job->next(disk_job);
    if (line->step) {
        all->steps++;
        all->moved_ms = uv_now(&all->loop->uv);
        uv_queue_work(&all->loop->uv, &line->work, take_step, end_step);
        return;
    }
    lad_list_remove(&disk_job->link);
    all->count--;
    if (!lad_list_is_empty(&line->disk_jobs))
        await_turn(line);
    if (disk_job->end)
        disk_job->end(disk_job);
    if (line->jobs)
        lad_shortage_count_sending(line->jobs, false);
}

static void dispatch(lad_deferred *deferred)
{
    lad_disk_jobs *all = LAD_OWNER(deferred, lad_disk_jobs, dispatch);
    for (lad_list *link; all->steps < MOST_STEPS && (link = lad_list_pop(&all->lines));)
        take_turn(LAD_OWNER(link, lad_disk_job_line, link));
}

void lad_disk_jobs_init(lad_disk_jobs *all, lad_loop *loop)
{
    *all = (lad_disk_jobs){.loop = loop};
    lad_list_init(&all->lines);
    lad_deferred_init(&all->dispatch, dispatch);
}

void lad_disk_job_line_init(lad_disk_job_line *line, lad_disk_jobs *all, lad_user_jobs *jobs)
{
    *line = (lad_disk_job_line){.all = all, .jobs = jobs};
    lad_list_init(&line->disk_jobs);
}

void lad_disk_job_submit(lad_disk_job_line *line, lad_disk_job *disk_job)
{
    if (lad_list_is_empty(&line->disk_jobs))
        await_turn(line);
    lad_list_append(&line->disk_jobs, &disk_job->link);
    line->all->count++;
    /* Like a reply on its way, a disk job lets go of its memory without a word from any client. */
    if (line->jobs)
        lad_shortage_count_sending(line->jobs, true);
}

bool lad_disk_jobs_are_moving(const lad_disk_jobs *all, uint64_t timeout_ms)
{
    return all->count > 0 && (all->steps == 0 || uv_now(&all->loop->uv) - all->moved_ms < timeout_ms);
}
