/* SYEVD, GESVD, FUSED_QR and FUSED_LSTSQ in lanes: which calls the kernels take, what they cost, and their
 * division among threads. */
#include "backends/call_work.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/small/orthogonal.h"

/* What a group takes, however many of its lanes are in use. */
#define GROUP_NS 60.0
#define NS_PER_ELEMENT 2.0
#define NS_PER_FLOP 0.1
/* An iteration makes about one rotation on each side for each element of the square. */
#define ROTATION_NS 24.0
/* In lad_cpu_split's measure of work. */
#define ELEMENTS_PER_NS 4.0

LAD_LANE_TABLE(lad_orthogonal_kernels, lad_orthogonal);

static bool is_fused(const lad_call *call)
{
    return call->primitive >= LAD_FIRST_FUSED;
}

bool lad_cpu_small_orthogonal_accepts(const lad_call *call)
{
    if (!is_fused(call))
        return call->matrix->m <= LAD_SMALL_MAX_ORDER;
    const lad_fused_args *args = call->fused;
    /* A matrix that a batch shares is better factored once. */
    return args->m <= LAD_SMALL_MAX_ORDER && args->n <= LAD_SMALL_MAX_ORDER &&
           args->k <= LAD_SMALL_MAX_ORDER && (args->count == 1 || args->a.stride != 0);
}

bool lad_cpu_is_past_lanes(const lad_call *call)
{
    return !lad_cpu_small_orthogonal_accepts(call);
}

static double group_ns(const lad_call *call, lad_work work)
{
    const double sides = call->primitive == LAD_GESVD ? 2 : call->primitive == LAD_SYEVD;
    return GROUP_NS + work.elements * NS_PER_ELEMENT + work.flops * NS_PER_FLOP +
           sides * work.columns * work.columns * ROTATION_NS;
}

lad_cost lad_cpu_small_orthogonal_cost(const lad_routine *routine __attribute__((unused)),
                                       const lad_call *call, const lad_rates *rates, int threads)
{
    const lad_work work = lad_work_of(call);
    const double ns = group_ns(call, work), lanes = lad_cpu_lanes_at(rates, call->dtype);
    return (lad_cost){.fixed_ns = ns * (1 - 1 / lanes),
                      .parallel_ns = ns * work.count / lanes / fmin(threads, rates->processors)};
}

typedef struct orthogonal_job {
    lad_orthogonal_kernel *kernel;
    const lad_call *call;
    int64_t count, lanes;
} orthogonal_job;

static void run_groups(const void *opaque, int64_t first, int64_t end)
{
    const orthogonal_job *job = opaque;
    job->kernel(job->call, first * job->lanes, lad_least(end * job->lanes, job->count));
}

static lad_matrices from_matrix(lad_matrices operand, int64_t first, lad_dtype dtype)
{
    if (operand.data)
        operand.data = lad_cpu_element(operand, first, 0, 0, lad_dtype_bytes(dtype));
    return operand;
}

/* LAPACK takes each run of matrices that the kernel has left. */
static lad_status finish_with_lapack(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    const lad_matrix_args *all = call->matrix;
    for (int64_t first = 0; first < all->count; first++) {
        if (all->info[first] != LAD_INFO_RETRY)
            continue;
        lad_matrix_args some = *all;
        for (some.count = 1; first + some.count < all->count; some.count++)
            if (all->info[first + some.count] != LAD_INFO_RETRY)
                break;
        some.a = from_matrix(all->a, first, call->dtype);
        some.b = from_matrix(all->b, first, call->dtype);
        some.c = from_matrix(all->c, first, call->dtype);
        some.values = from_matrix((lad_matrices){all->values, .stride = all->values_stride}, first,
                                  lad_dtype_real(call->dtype))
                          .data;
        some.info += first;
        lad_call part = *call;
        part.matrix = &some;
        LAD_TRY(lad_cpu_run_lapack(context, &part, err));
        first += some.count;
    }
    return LAD_OK;
}

lad_status lad_cpu_run_small_orthogonal(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    const int64_t count = is_fused(call) ? call->fused->count : call->matrix->count;
    const lad_orthogonal_kernels *kernels = LAD_LANE_INSTANCE(
        lad_orthogonal, lad_small_level_for(context->level, call->dtype, count), call->dtype);
    const orthogonal_job job = {call->primitive == LAD_SYEVD      ? kernels->syevd
                                : call->primitive == LAD_GESVD    ? kernels->gesvd
                                : call->primitive == LAD_FUSED_QR ? kernels->qr
                                                                  : kernels->lstsq,
                                call, count, kernels->lanes};
    const int64_t groups = lad_cpu_pieces(count, job.lanes);
    lad_cpu_split(context->threads, groups,
                  (double)groups * group_ns(call, lad_work_of(call)) * ELEMENTS_PER_NS, run_groups, &job);
    return is_fused(call) ? LAD_OK : finish_with_lapack(context, call, err);
}
