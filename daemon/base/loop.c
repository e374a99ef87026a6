#include "daemon/base/loop.h"

#include "protocol/clock.h"

#include <poll.h>

#define BUDGET_NS (500 * LAD_NS_PER_US)
#define MOST_POSTED_WAITERS 64

void lad_loop_read_clock(lad_loop *loop)
{
    struct lad_phase *phase = &loop->phase;
    const uint64_t now_ns = lad_clock_ns();
    phase->steps = 0;
    if (phase->end_ns == 0)
        phase->end_ns = now_ns + loop->budget_ns;
    else
        phase->is_over = now_ns >= phase->end_ns;
}

bool lad_loop_has_events(const lad_loop *loop)
{
    return poll(&(struct pollfd){.fd = uv_backend_fd(&loop->uv), .events = POLLIN}, 1, 0) != 0;
}

static void begin_phase(lad_loop *loop)
{
    loop->phase = (struct lad_phase){0};
}

void lad_loop_wake_some(lad_loop *loop, lad_list *waiters)
{
    for (int i = 0; i < MOST_POSTED_WAITERS && !lad_list_is_empty(waiters); i++)
        lad_list_append(&loop->ready_list, lad_list_pop(waiters));
    if (!lad_list_is_empty(waiters) && lad_list_is_empty(&loop->post_woken.link))
        lad_loop_post(loop, &loop->post_woken);
    if (waiters != &loop->woken)
        lad_list_splice(&loop->woken, waiters);
}

static void post_woken(lad_deferred *deferred)
{
    lad_loop *loop = LAD_OWNER(deferred, lad_loop, post_woken);
    lad_loop_wake(loop, &loop->woken);
}

static void expire_timers(uv_timer_t *uv_timer)
{
    lad_loop *loop = LAD_OWNER(uv_timer, lad_loop, uv_timer);
    loop->timer_ms = 0;
    begin_phase(loop);
    while (loop->timers.top && loop->timers.top->time <= uv_now(&loop->uv) && lad_loop_has_time(loop)) {
        lad_timer *timer = LAD_OWNER(loop->timers.top, lad_timer, node);
        lad_timer_cancel(loop, timer);
        timer->expire(timer);
    }
}

static void run_list(lad_loop *loop, lad_list *list)
{
    begin_phase(loop);
    while (!lad_list_is_empty(list) && lad_loop_has_time(loop)) {
        lad_deferred *deferred = LAD_OWNER(lad_list_pop(list), lad_deferred, link);
        deferred->run(deferred);
    }
}

/* What these post again runs in the next turn. */
static void run_last_list(lad_loop *loop)
{
    lad_list due;
    lad_list_init(&due);
    lad_list_splice(&due, &loop->last_list);
    run_list(loop, &due);
    lad_list_splice(&due, &loop->last_list);
    lad_list_splice(&loop->last_list, &due);
}

/* While an idle handle is active, libuv polls without sleeping. */
static void stay_awake(uv_idle_t *awake)
{
    (void)awake;
}

static void finish_turn(uv_prepare_t *before_sleep)
{
    lad_loop *loop = LAD_OWNER(before_sleep, lad_loop, before_sleep);
    run_list(loop, &loop->ready_list);
    if (!lad_list_is_empty(&loop->last_list))
        run_last_list(loop);
    run_list(loop, &loop->background_list);
    loop->end_of_turn();
    if (lad_list_is_empty(&loop->ready_list) && lad_list_is_empty(&loop->last_list) &&
        !lad_loop_has_long_work(loop))
        uv_idle_stop(&loop->awake);
    else
        uv_idle_start(&loop->awake, stay_awake);
    begin_phase(loop);

    const lad_heap_node *next = loop->timers.top;
    if (next && (loop->timer_ms == 0 || next->time < loop->timer_ms)) {
        const uint64_t now = uv_now(&loop->uv);
        loop->timer_ms = next->time;
        uv_timer_start(&loop->uv_timer, expire_timers, next->time > now ? next->time - now : 0, 0);
    }
}

int lad_loop_init(lad_loop *loop, void (*end_of_turn)(void))
{
    *loop = (lad_loop){.budget_ns = BUDGET_NS};
    lad_list_init(&loop->background_list);
    lad_list_init(&loop->ready_list);
    lad_list_init(&loop->woken);
    lad_deferred_init(&loop->post_woken, post_woken);
    lad_list_init(&loop->last_list);
    const int error = uv_loop_init(&loop->uv);
    if (error)
        return error;
    loop->end_of_turn = end_of_turn;
    uv_timer_init(&loop->uv, &loop->uv_timer);
    uv_idle_init(&loop->uv, &loop->awake);
    uv_prepare_init(&loop->uv, &loop->before_sleep);
    return uv_prepare_start(&loop->before_sleep, finish_turn);
}

void lad_loop_destroy(lad_loop *loop)
{
    if (!loop->end_of_turn)
        return;
    uv_close((uv_handle_t *)&loop->uv_timer, NULL);
    uv_close((uv_handle_t *)&loop->awake, NULL);
    uv_close((uv_handle_t *)&loop->before_sleep, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
}

void lad_timer_set(lad_loop *loop, lad_timer *timer, uint64_t after_ms)
{
    lad_timer_cancel(loop, timer);
    /* The loop's clock rounds down, so one more keeps a timer from expiring early. */
    timer->node.time = uv_now(&loop->uv) + after_ms + 1;
    timer->is_set = true;
    lad_heap_insert(&loop->timers, &timer->node);
}

void lad_timer_cancel(lad_loop *loop, lad_timer *timer)
{
    if (timer->is_set)
        lad_heap_remove(&loop->timers, &timer->node);
    timer->is_set = false;
}
