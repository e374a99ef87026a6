#include "daemon/core/jobs/work_item.h"

#include "protocol/clock.h"

#include <stdlib.h>

static void perform(lad_work_item *work, lad_worker_context *worker_context)
{
    if (work->batch)
        lad_merged_batch_run(work->batch, worker_context, &work->outcome);
    else
        lad_task_run(work->task, worker_context, work->slice, work->only_begin, &work->outcome);
}

void lad_work_item_run(lad_work_item *work, lad_worker_context *worker_context)
{
    if (work->helpers)
        lad_helpers_borrow(work->helpers, worker_context->dispatcher.context, work->threads);
    perform(work, worker_context);
    if (work->helpers)
        work->helped_ns = lad_helpers_return(work->helpers, worker_context->dispatcher.context);
    work->elapsed_ns = lad_clock_ns() - work->started_ns;
}

static void perform_assignment(void *closure)
{
    lad_assignment *self = closure;
    perform(&self->work, &self->context);
}

static void suspend(lad_pause *pause)
{
    const uint64_t start_ns = lad_clock_ns();
    lad_fiber_suspend(LAD_OWNER(pause, lad_assignment, pause)->fiber);
    pause->paused_ns += lad_clock_ns() - start_ns;
}

lad_assignment *lad_assignment_new(bool may_pause)
{
    lad_assignment *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    lad_list_init(&self->link);
    self->pause.suspend = suspend;
    if (may_pause && !(self->fiber = lad_fiber_new(LAD_WORKER_STACK_BYTES, perform_assignment, self))) {
        free(self);
        return NULL;
    }
    return self;
}

void lad_assignment_free(lad_assignment *assignment)
{
    if (assignment)
        lad_fiber_free(assignment->fiber);
    free(assignment);
}

void lad_assignment_run(lad_assignment *assignment, lad_worker_context *worker_context)
{
    lad_work_item *work = &assignment->work;
    lad_worker_context *seen = &assignment->context;
    if (!assignment->fiber) {
        lad_work_item_run(work, worker_context);
        return;
    }
    if (!assignment->is_paused) {
        *seen = *worker_context;
        seen->dispatcher.pause = &assignment->pause;
        assignment->pause.paused_ns = 0;
    }
    seen->dispatcher.context = worker_context->dispatcher.context;
    seen->spare_scratch = worker_context->spare_scratch;

    lad_thread_pause = lad_device_is_host(seen->device) ? &assignment->pause : NULL;
    assignment->is_paused = !lad_fiber_run(assignment->fiber);
    lad_thread_pause = NULL;
    work->elapsed_ns = lad_clock_ns() - work->started_ns;
}

void lad_assignment_abandon(lad_assignment *assignment)
{
    lad_work_item *work = &assignment->work;
    lad_task_release_held(&assignment->context);
    if (work->batch)
        lad_merger_close(&work->batch->merger);
    lad_fiber_abandon(assignment->fiber);
    assignment->is_paused = false;
    work->outcome = (lad_outcome){.status = LAD_CANCELLED, .why.error = {LAD_CANCELLED, "it was stopped"}};
}
