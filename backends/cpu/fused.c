/* The fused primitives: which calls the kernels for small matrices take, and their division among threads. */
#include "backends/cpu/cpu.h"

#include <fenv.h>
#include <math.h>

/* Past this many elements, gemv multiplies a matrix that lies by rows sooner than it can be gathered. */
#define MAX_GATHERED_FOR_FEW_COLUMNS 256
/* An exponential takes as long as so many products, and so needs pause points on one thread too. */
#define EXPM_PASSES 30
#define LU_PASSES 2

static int64_t parts_of(const lad_call *call)
{
    return lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
}

static lad_packed turned(lad_packed operand, int64_t rows, int64_t columns)
{
    operand.by_rows = !operand.by_rows && rows > 1 && columns > 1;
    return operand;
}

/* The same product with an output that lies by columns and is no row, if need be as out^T = b^T a^T. */
static lad_fused_args upright(const lad_fused_args *args)
{
    lad_fused_args flipped = *args;
    if (args->out.by_rows || args->m == 1) {
        flipped.m = args->n;
        flipped.n = args->m;
        flipped.a = turned(args->b, args->k, args->n);
        flipped.b = turned(args->a, args->m, args->k);
        flipped.conjugates_a = args->conjugates_b;
        flipped.conjugates_b = args->conjugates_a;
        flipped.c = turned(args->c, args->m, args->n);
        flipped.out = turned(args->out, args->m, args->n);
    }
    return flipped;
}

bool lad_cpu_fused_accepts(const lad_call *call)
{
    const lad_fused_args *args = call->fused;
    if (call->primitive == LAD_FUSED_EXPM)
        return args->m <= LAD_SMALL_MAX_EXPM_ORDER;
    if (args->m > LAD_SMALL_MAX_ORDER || args->n > LAD_SMALL_MAX_ORDER || args->k > LAD_SMALL_MAX_ORDER)
        return false;
    /* A matrix that a batch shares is better factored once, and applied to all the columns in one call. */
    if (call->primitive != LAD_FUSED_MATMUL)
        return args->count == 1 || args->a.stride != 0;
    const lad_fused_args product = upright(args);
    if (product.n == 1 && product.count > 1 && product.a.stride == 0)
        return false;
    return !product.a.by_rows || product.n >= LAD_SMALL_FEW_COLUMNS ||
           product.m * product.k <= MAX_GATHERED_FOR_FEW_COLUMNS;
}

typedef struct fused_job {
    lad_small_kernel *kernel;
    const lad_fused_args *args;
    int64_t lanes;
    const lad_call *call;
} fused_job;

__attribute__((cold)) static void mark_overflows(const lad_call *call, int64_t first, int64_t end)
{
    const lad_fused_args *args = call->fused;
    const int64_t reals = args->m * args->n * parts_of(call);
    for (int64_t at = first * reals; at < end * reals; at++) {
        const double x = lad_dtype_real(call->dtype) == LAD_F32 ? ((float *)args->out.data)[at]
                                                                : ((double *)args->out.data)[at];
        int32_t *info = &args->info[at / reals];
        if (!isfinite(x) && *info == 0)
            *info = LAD_INFO_RETRY;
    }
}

/* The processor's own flag tells of an overflow, so solutions are searched only when there has been one. */
static void run_matrices(const fused_job *job, int64_t first, int64_t end)
{
    const bool solves = job->call->primitive == LAD_FUSED_SOLVE;
    if (solves && fetestexcept(FE_OVERFLOW))
        feclearexcept(FE_OVERFLOW);
    job->kernel(job->args, first, end);
    if (solves && fetestexcept(FE_OVERFLOW))
        mark_overflows(job->call, first, end);
}

static void run_groups(const void *opaque, int64_t first, int64_t end)
{
    const fused_job *job = opaque;
    run_matrices(job, first * job->lanes, lad_least(end * job->lanes, job->args->count));
}

/* A level's vectors are too wide for a short batch, and for a product whose columns fill only narrower ones.
 */
static const lad_small_kernels *kernels_for(const lad_small_level *level, const lad_call *call,
                                            const lad_fused_args *args)
{
    if (call->primitive == LAD_FUSED_MATMUL && call->dtype == LAD_F32 && level->narrower &&
        args->m > level->narrower->f32->lanes && args->m < level->f32->lanes &&
        (!args->a.by_rows || args->n >= LAD_SMALL_FEW_COLUMNS))
        level = level->narrower;
    return lad_small_kernels_of(lad_small_level_for(level, call->dtype, args->count), call->dtype);
}

static lad_small_kernel *kernel_of(const lad_small_kernels *kernels, lad_primitive primitive)
{
    switch (primitive) {
    case LAD_FUSED_CHOLESKY:
        return kernels->cholesky;
    case LAD_FUSED_LU:
        return kernels->lu;
    case LAD_FUSED_DET:
        return kernels->det;
    case LAD_FUSED_MATMUL:
        return kernels->matmul;
    case LAD_FUSED_EXPM:
        return kernels->expm;
    default:
        return kernels->solve;
    }
}

LAD_CPU_RUNNER(lad_cpu_run_fused)
{
    lad_fused_args product;
    const lad_fused_args *args = call->fused;
    if (call->primitive == LAD_FUSED_MATMUL) {
        product = upright(args);
        args = &product;
    }
    const lad_small_kernels *kernels = kernels_for(context->level, call, args);
    const fused_job job = {kernel_of(kernels, call->primitive), args, kernels->lanes, call};
    const bool is_expm = call->primitive == LAD_FUSED_EXPM;
    const bool pivots = call->primitive == LAD_FUSED_LU || call->primitive == LAD_FUSED_DET ||
                        (call->primitive == LAD_FUSED_SOLVE && args->system == LAD_SYSTEM_GENERAL);
    const double passes = (double)(parts_of(call) * (is_expm ? EXPM_PASSES : pivots ? LU_PASSES : 1));
    if ((context->threads == 1 && !is_expm) || args->count <= job.lanes)
        run_matrices(&job, 0, args->count);
    else
        lad_cpu_split(context->threads, lad_cpu_pieces(args->count, job.lanes),
                      passes * (double)args->count * (double)(args->m * (args->m + args->n + args->k)),
                      run_groups, &job);
    return LAD_OK;
}
