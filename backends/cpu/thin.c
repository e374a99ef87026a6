/* A large real matrix times a few columns. OpenBLAS first copies the matrix into panels, which takes longer
 * than the arithmetic. This reads it once, where it lies. The tiles of sums need the 32 registers of AVX-512.
 */
#include "backends/cpu/thin.h"

#include <string.h>

#ifdef __x86_64__

#define MOST_COLUMNS 48
#define LEAST_SIDE 64
/* An item has no pause point. */
#define MOST_TERMS (1 << 18)
#define LEAST_ELEMENTS (1 << 17)
#define VECTOR_BYTES 64
/* A tile of sums. */
#define VECTORS 3
#define LINES 8
/* The rows of c in an item, and the terms that are summed in registers: for a matrix that is transposed, and
 * for one that is not. */
#define DOT_ROWS INT64_C(256)
#define DOT_DEPTH INT64_C(256)
#define AXPY_ROWS INT64_C(1008)
#define AXPY_DEPTH INT64_C(16)

#define WIDE __attribute__((target("avx512f,fma")))

typedef struct thin_job {
    const lad_matrix_args *args;
    int64_t item_rows, row_items;
} thin_job;

#define TEMPLATE "backends/cpu/thin.inc"
#include "backends/cpu/each_dtype.inc"

bool lad_cpu_multiply_thin(int threads, const lad_call *call)
{
    if (lad_cpu_multiply_vector(threads, call))
        return true;
    const lad_matrix_args *args = call->matrix;
    const double elements = (double)args->count * (double)args->m * (double)args->k;
    if (args->n < 2 || args->n > MOST_COLUMNS || args->m < LEAST_SIDE || args->k < LEAST_SIDE ||
        args->k > MOST_TERMS || elements < LEAST_ELEMENTS || args->trans_b != LAD_TRANS_N ||
        args->alpha[0] == 0 || !lad_dtype_in(call->dtype, LAD_DTYPES_REAL) ||
        !__builtin_cpu_supports("avx512f"))
        return false;
    const int64_t rows = args->trans_a == LAD_TRANS_N ? AXPY_ROWS : DOT_ROWS;
    const thin_job job = {args, rows, lad_cpu_pieces(args->m, rows)};
    lad_cpu_split(threads, args->count * job.row_items, elements,
                  call->dtype == LAD_F32 ? run_items_s : run_items_d, &job);
    return true;
}

#else

bool lad_cpu_multiply_thin(int threads, const lad_call *call)
{
    return lad_cpu_multiply_vector(threads, call);
}

#endif
