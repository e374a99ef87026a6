/* UPDATE_FACTOR. Each column of the factor meets every vector while it is in the cache. An update takes plane
 * rotations. A downdate takes hyperbolic ones, and makes the new vector from the new column, which keeps it
 * stable. */
#include "backends/cpu/lapack.h"

#include <complex.h>
#include <math.h>

#define TEMPLATE "backends/cpu/update_factor.inc"
#include "backends/cpu/each_dtype.inc"

lad_status lad_cpu_run_update_factor(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    static lad_cpu_item_runner *const runners[] = {LAD_CPU_BY_DTYPE(update_factor)};
    const double n = (double)call->matrix->n, flops = 12 * n * n * (double)call->matrix->k;
    return lad_cpu_batch_run(context, call, (lad_cpu_batch){runners[call->dtype], flops, 0}, err);
}
