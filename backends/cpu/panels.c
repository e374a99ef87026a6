#include "backends/cpu/panels.h"

#include "backends/cpu/helpers.h"

/* Reading an element takes as long as so many flops. */
#define ELEMENT_FLOPS 16
#define LEAST_PANEL_FLOPS 6e5
/* More than any short job has. */
#define MOST_FLOPS 2e9
/* Each panel packs the whole of the other operand, so a thinner one would slow a job that gets no help. */
#define LEAST_HALF INT64_C(32)
#define LEAST_PANEL INT64_C(96)
/* Cuts are at multiples of this, which suits the kernels' tiles and the lines of the cache. */
#define GRAIN 8

static bool is_cut_in_rows(const lad_call *call)
{
    return call->primitive == LAD_TRSM ? call->matrix->right : call->matrix->m > call->matrix->n;
}

int lad_cpu_panel_count(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch)
{
    const lad_matrix_args *args = call->matrix;
    if ((call->primitive != LAD_GEMM && call->primitive != LAD_TRSM) || args->count != 1 ||
        batch.workspace_bytes > 0 || batch.flops > MOST_FLOPS || context->cores == 1)
        return 1;
    const double read = call->primitive == LAD_GEMM ? (double)args->k * (double)(args->m + args->n) : 0;
    const int64_t by_work = (int64_t)((batch.flops + ELEMENT_FLOPS * read) / LEAST_PANEL_FLOPS),
                  side = is_cut_in_rows(call) ? args->m : args->n;
    if (by_work < 2 || side < 2 * LEAST_HALF)
        return 1;
    const int64_t by_side = side < 2 * LEAST_PANEL ? 2 : side / LEAST_PANEL;
    return (int)lad_least(lad_least(by_work, by_side), lad_least(context->cores, LAD_HELPERS_MOST_THREADS));
}

/* Where the panel of that index begins. */
static int64_t cut_at(int64_t side, int64_t index, int64_t count)
{
    return index == count ? side : (side * index / count + GRAIN / 2) / GRAIN * GRAIN;
}

/* Leaves out the first rows and columns of op(matrix). */
static void skip(lad_matrices *matrix, lad_trans trans, int64_t rows, int64_t columns, lad_dtype dtype)
{
    const bool plain = trans == LAD_TRANS_N;
    matrix->data =
        lad_cpu_element(*matrix, 0, plain ? rows : columns, plain ? columns : rows, lad_dtype_bytes(dtype));
}

void lad_cpu_narrow_to_panel(const lad_call *call, int64_t index, int64_t count, lad_matrix_args *args)
{
    *args = *call->matrix;
    const bool in_rows = is_cut_in_rows(call);
    int64_t *side = in_rows ? &args->m : &args->n;
    const int64_t first = cut_at(*side, index, count), rows = in_rows ? first : 0, columns = first - rows;
    *side = cut_at(*side, index + 1, count) - first;
    if (call->primitive == LAD_TRSM) {
        skip(&args->b, LAD_TRANS_N, rows, columns, call->dtype);
        return;
    }
    skip(&args->a, args->trans_a, rows, 0, call->dtype);
    skip(&args->b, args->trans_b, 0, columns, call->dtype);
    skip(&args->c, LAD_TRANS_N, rows, columns, call->dtype);
}
