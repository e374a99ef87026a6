#include "tests/ops/paused_job.h"

#include "protocol/random.h"

#include <check.h>

static void count_pause_point(lad_pause *pause)
{
    LAD_OWNER(pause, paused_job, pause)->pause_points++;
}

static void fill(char *data, const lad_tensor *tensor, uint64_t seed, bool heavy_diagonal)
{
    const int64_t n = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 1;
    heavy_diagonal &= tensor->rank >= 2 && tensor->shape[tensor->rank - 2] == n;
    for (int64_t i = 0; i < lad_tensor_elements(tensor); i++) {
        double drawn[2];
        lad_draw_uniform(seed, (uint64_t)i, 24, drawn);
        lad_number number = {.re = drawn[0] - 0.5};
        if (heavy_diagonal && i % (n * n) % (n + 1) == 0)
            number.re = (double)n;
        else if (lad_dtype_in(tensor->dtype, LAD_DTYPES_COMPLEX))
            number.im = drawn[0] * 4096 - floor(drawn[0] * 4096) - 0.5;
        uint64_t element[2] = {0};
        lad_number_store(number, tensor->dtype, element, NULL);
        memcpy(data + (size_t)i * lad_dtype_bytes(tensor->dtype), element, lad_dtype_bytes(tensor->dtype));
    }
}

void paused_job_open(paused_job *self, const char *line)
{
    *self = (paused_job){.pause = {.is_wanted = true, .suspend = count_pause_point}};
    ck_assert_msg(job_plan(&self->job, line) == LAD_OK, "%s", self->job.err.message);
    lad_memory_init(&self->memory);
    self->memory.host.limit = self->quota.memory.limit = self->quota.on_device[0].limit = SIZE_MAX / 4;
    self->task = (lad_task){.plan = self->job.plan,
                            .slicing.count = 1,
                            .memory = &self->memory,
                            .quota = &self->quota,
                            .inputs = self->inputs,
                            .most_sent_bytes = SIZE_MAX};
    for (int i = 0; i < self->task.plan.input_count; i++) {
        const lad_tensor *tensor = &self->job.inputs[i].tensor;
        void *data;
        if (self->job.inputs[i].is_number)
            continue;
        ck_assert_int_eq(lad_buffer_new(&self->memory, &self->quota, NULL, lad_tensor_size(tensor),
                                        &self->inputs[i].buffer, &data, &self->outcome.why),
                         LAD_OK);
        fill(data, tensor, (uint64_t)i, i == 0 && (strstr(line, "cholesky") || strstr(line, "triangular")));
        lad_buffer_unpin(self->inputs[i].buffer, NULL);
    }
}

void paused_job_run(paused_job *self, lad_worker_context *context, double step_ns)
{
    context->dispatcher.step_ns = step_ns;
    context->dispatcher.pause = step_ns > 0 ? &self->pause : NULL;
    lad_thread_pause = lad_device_is_host(context->device) ? context->dispatcher.pause : NULL;
    lad_task_run(&self->task, context, 0, false, &self->outcome);
    lad_thread_pause = NULL;
    ck_assert_msg(self->outcome.status == LAD_OK, "%s", self->outcome.why.error.message);
    if (!lad_device_is_host(context->device))
        lad_memory_sweep(&self->memory, context->device, 1, 0, false);
}

void paused_job_close(paused_job *self)
{
    lad_device *device = self->task.device;
    lad_task_destroy(&self->task);
    lad_memory_sweep(&self->memory, device, 1, 0, false);
    lad_memory_destroy(&self->memory);
}
