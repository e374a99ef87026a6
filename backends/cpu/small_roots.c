/* FUSED_SQRTM: which calls the kernel takes, and their division among threads. */
#include "backends/cpu/cpu.h"

bool lad_cpu_small_roots_accepts(const lad_call *call)
{
    return call->fused->m <= LAD_SMALL_MAX_ROOT_ORDER;
}

typedef struct roots_job {
    const lad_small_kernels *kernels;
    const lad_call *call;
} roots_job;

static void run_groups(const void *opaque, int64_t first, int64_t end)
{
    const roots_job *job = opaque;
    const int64_t lanes = job->kernels->lanes;
    job->kernels->sqrtm(job->call, first * lanes, lad_least(end * lanes, job->call->fused->count));
}

LAD_CPU_RUNNER(lad_cpu_run_small_roots)
{
    const roots_job job = {context->level->c128, call};
    const double n = (double)call->fused->m;
    lad_cpu_split(context->threads, lad_cpu_pieces(call->fused->count, job.kernels->lanes),
                  (double)call->fused->count * n * n * (n + 16), run_groups, &job);
    return LAD_OK;
}
