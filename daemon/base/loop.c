#include "daemon/base/loop.h"

static void expire_timers(uv_timer_t *uv_timer)
{
    lad_loop *loop = LAD_OWNER(uv_timer, lad_loop, uv_timer);
    loop->timer_ms = 0;
    while (loop->timers.top && loop->timers.top->time <= uv_now(&loop->uv)) {
        lad_timer *timer = LAD_OWNER(loop->timers.top, lad_timer, node);
        lad_timer_cancel(loop, timer);
        timer->expire(timer);
    }
}

static void finish_turn(uv_prepare_t *before_sleep)
{
    lad_loop *loop = LAD_OWNER(before_sleep, lad_loop, before_sleep);
    do {
        for (lad_list *link; (link = lad_list_pop(&loop->ready_list));) {
            lad_deferred *deferred = LAD_OWNER(link, lad_deferred, link);
            deferred->run(deferred);
        }
        loop->end_of_turn();
    } while (!lad_list_is_empty(&loop->ready_list));

    const lad_heap_node *next = loop->timers.top;
    if (next && (loop->timer_ms == 0 || next->time < loop->timer_ms)) {
        const uint64_t now = uv_now(&loop->uv);
        loop->timer_ms = next->time;
        uv_timer_start(&loop->uv_timer, expire_timers, next->time > now ? next->time - now : 0, 0);
    }
}

int lad_loop_init(lad_loop *loop, void (*end_of_turn)(void))
{
    *loop = (lad_loop){0};
    lad_list_init(&loop->ready_list);
    const int error = uv_loop_init(&loop->uv);
    if (error)
        return error;
    loop->end_of_turn = end_of_turn;
    uv_timer_init(&loop->uv, &loop->uv_timer);
    uv_prepare_init(&loop->uv, &loop->before_sleep);
    return uv_prepare_start(&loop->before_sleep, finish_turn);
}

void lad_loop_destroy(lad_loop *loop)
{
    if (!loop->end_of_turn)
        return;
    uv_close((uv_handle_t *)&loop->uv_timer, NULL);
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
