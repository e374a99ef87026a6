/* The workspace of a call to LAPACK. */
#include "backends/cpu/lapack.h"

#include <limits.h>

static size_t array_bytes(double length, lad_dtype dtype)
{
    return ((size_t)length * lad_dtype_bytes(dtype) + 63) / 64 * 64;
}

static size_t total_bytes(lad_cpu_needs need, lad_dtype dtype)
{
    return array_bytes(need.work, dtype) + array_bytes(need.real_work, lad_dtype_real(dtype)) +
           array_bytes(need.staging, dtype) + array_bytes(need.integer_work, LAD_I32);
}

lad_cpu_arrays lad_cpu_arrays_of(const lad_cpu_item *item, lad_cpu_needs need)
{
    char *work = item->workspace, *real_work = work + array_bytes(need.work, item->dtype);
    char *staging = real_work + array_bytes(need.real_work, lad_dtype_real(item->dtype));
    return (lad_cpu_arrays){.work = work,
                            .real_work = real_work,
                            .staging = staging,
                            .integer_work = (int *)(staging + array_bytes(need.staging, item->dtype)),
                            .work_length = (int)need.work,
                            .real_work_length = (int)need.real_work,
                            .integer_work_length = (int)need.integer_work};
}

lad_cpu_batch lad_cpu_family_batch(lad_cpu_family family, const lad_call *call)
{
    const lad_cpu_needs need = family.needs_of(call->primitive, call->dtype, call->matrix);
    return (lad_cpu_batch){family.runners[call->primitive][call->dtype],
                           need.flops * (lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1),
                           total_bytes(need, call->dtype)};
}

bool lad_cpu_family_accepts(lad_cpu_family family, const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const lad_cpu_needs need = family.needs_of(call->primitive, call->dtype, args);
    return args->m <= INT_MAX && args->a.ld <= INT_MAX &&
           (call->primitive == LAD_ORMQR ? args->b.ld : args->n) <= INT_MAX && need.work <= INT_MAX &&
           need.real_work <= INT_MAX && need.integer_work <= INT_MAX && need.staging <= 0x1p52;
}
