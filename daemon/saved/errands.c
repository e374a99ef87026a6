#include "daemon/saved/errands.h"

/* Of the four threads that logins and sweeps need too. */
#define MOST_STEPS 2

static void await_turn(lad_errand_line *line)
{
    lad_list_append(&line->all->lines, &line->link);
    lad_loop_post(line->all->loop, &line->all->dispatch);
}

static void take_step(uv_work_t *work)
{
    const lad_errand_line *line = LAD_OWNER(work, lad_errand_line, work);
    line->step(line->current);
}

static void end_step(uv_work_t *work, int status)
{
    (void)status;
    lad_errand_line *line = LAD_OWNER(work, lad_errand_line, work);
    line->all->steps--;
    line->all->moved_ms = uv_now(work->loop);
    await_turn(line);
}

static void take_turn(lad_errand_line *line)
{
    lad_errands *all = line->all;
    lad_errand *errand = line->current = LAD_OWNER(line->errands.next, lad_errand, link);
    line->step = errand->next(errand);
    if (line->step) {
        all->steps++;
        all->moved_ms = uv_now(&all->loop->uv);
        uv_queue_work(&all->loop->uv, &line->work, take_step, end_step);
        return;
    }
    lad_list_remove(&errand->link);
    all->count--;
    if (!lad_list_is_empty(&line->errands))
        await_turn(line);
    if (errand->end)
        errand->end(errand);
    if (line->client)
        lad_shortage_count_departing(line->client, false);
}

static void dispatch(lad_chore *chore)
{
    lad_errands *all = LAD_OWNER(chore, lad_errands, dispatch);
    for (lad_link *link; all->steps < MOST_STEPS && (link = lad_list_pop(&all->lines));)
        take_turn(LAD_OWNER(link, lad_errand_line, link));
}

void lad_errands_init(lad_errands *all, lad_loop *loop)
{
    *all = (lad_errands){.loop = loop};
    lad_list_init(&all->lines);
    lad_chore_init(&all->dispatch, dispatch);
}

void lad_errand_line_init(lad_errand_line *line, lad_errands *all, lad_client *client)
{
    *line = (lad_errand_line){.all = all, .client = client};
    lad_list_init(&line->errands);
}

void lad_errand_submit(lad_errand_line *line, lad_errand *errand)
{
    if (lad_list_is_empty(&line->errands))
        await_turn(line);
    lad_list_append(&line->errands, &errand->link);
    line->all->count++;
    /* Like a reply on its way, an errand lets go of its memory without a word from any client. */
    if (line->client)
        lad_shortage_count_departing(line->client, true);
}

bool lad_errands_are_moving(const lad_errands *all, uint64_t patience_ms)
{
    return all->count > 0 && (all->steps == 0 || uv_now(&all->loop->uv) - all->moved_ms < patience_ms);
}
