/* The primitives that pass once over the columns or the diagonal of each matrix: SCREEN, SCREEN_DIAGONAL,
 * REPLACE, LASWP and LOGDET. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/phase.h"
#include "backends/wide_product.h"

#include <string.h>

/* Columns first .. end - 1 of one matrix. */
typedef void column_pass(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end);

/* Threads that share a matrix may do this at once. */
static void mark_not_finite(int32_t *info)
{
    int32_t fine = 0;
    __atomic_compare_exchange_n(info, &fine, LAD_INFO_NOT_FINITE, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

static bool is_replaced(const lad_matrix_args *args, int64_t index)
{
    return args->info[index] < 0 || (args->info[index] > 0 && !args->only_not_finite);
}

#define TEMPLATE "backends/cpu/columns.inc"
#include "backends/cpu/each_dtype.inc"

typedef struct column_job {
    const lad_matrix_args *args;
    column_pass *pass;
    int64_t columns; /* of each matrix; 1 if the pass takes a matrix whole */
} column_job;

static void run_columns(const void *opaque, int64_t first, int64_t end)
{
    const column_job *job = opaque;
    for (int64_t index = first / job->columns, start = index * job->columns; start < end;
         index++, start += job->columns)
        job->pass(job->args, index, first > start ? first - start : 0, lad_least(job->columns, end - start));
}

static bool replaces_any(const lad_matrix_args *args)
{
    for (int64_t index = 0; index < args->count; index++)
        if (is_replaced(args, index))
            return true;
    return false;
}

/* As run_columns, for a screen that only reads packed matrices. Nearly always one run over them all finds
 * nothing. */
static void screen_together(const void *opaque, int64_t first, int64_t end)
{
    const column_job *job = opaque;
    int32_t found = 0;
    lad_matrix_args whole = *job->args;
    whole.info = &found;
    job->pass(&whole, 0, first, end);
    if (found)
        run_columns(job, first, end);
}

LAD_CPU_RUNNER(lad_cpu_run_columns)
{
    static column_pass *const passes[][LAD_C128 + 1] = {
        [LAD_LASWP] = {LAD_CPU_BY_DTYPE(swap_rows)},
        [LAD_SCREEN] = {LAD_CPU_BY_DTYPE(screen)},
        [LAD_SCREEN_DIAGONAL] = {LAD_CPU_BY_DTYPE(screen_diagonal)},
        [LAD_REPLACE] = {LAD_CPU_BY_DTYPE(replace)},
        [LAD_LOGDET] = {LAD_CPU_BY_DTYPE(logdet)}};
    static column_pass *const determinants[] = {LAD_CPU_BY_DTYPE(determinant)};
    const lad_matrix_args *args = call->matrix;
    if (call->primitive == LAD_REPLACE && !replaces_any(args))
        return LAD_OK;
    const bool diagonal = call->primitive == LAD_SCREEN_DIAGONAL || call->primitive == LAD_LOGDET;
    const bool multiplies = call->primitive == LAD_LOGDET && !args->values;
    const column_job job = {args, (multiplies ? determinants : passes[call->primitive])[call->dtype],
                            diagonal ? 1 : args->n};
    const double elements = (double)args->count * (double)args->n * (diagonal ? 8 : (double)args->m);
    const bool is_one_run = call->primitive == LAD_SCREEN && args->part == LAD_PART_ALL &&
                            !args->real_diagonal && !args->b.data && args->a.ld == args->m &&
                            args->a.stride == args->m * args->n;
    lad_cpu_split(context->threads, args->count * job.columns, elements,
                  is_one_run ? screen_together : run_columns, &job);
    return LAD_OK;
}
