/* GEMM, HERK and TRSM. The first and last go tile by tile where a size passes 32 bits. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/thin.h"
#include "backends/cpu/tiles/primitives.h"

#include <complex.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define MAX_TILE (INT64_C(1) << 30)
/* Halves are widened a tile at a time, which bounds the workspace at 48 MiB. */
#define HALF_TILE INT64_C(2048)
/* Right-hand sides solved at a time, in workspace, where b's leading dimension passes 32 bits. */
#define STAGED_SIDES INT64_C(256)

static const char trans_letters[] = {[LAD_TRANS_N] = 'N', [LAD_TRANS_T] = 'T', [LAD_TRANS_C] = 'C'};

/* One call of the BLAS: sizes that fit, and the first element of each operand. */
typedef struct blas_tile {
    int m, n, k;
    lad_matrices a, b, c;
    const double *alpha, *beta;
} blas_tile;

/* A tile of an operand whose leading dimension does not fit has one column, so any other will do. */
static int narrow_ld(lad_matrices matrix)
{
    return (int)lad_least(matrix.ld, INT_MAX);
}

static lad_trans flipped(lad_trans trans)
{
    return trans == LAD_TRANS_N ? LAD_TRANS_T : LAD_TRANS_N;
}

#define TEMPLATE "backends/cpu/blas.inc"
#include "backends/cpu/each_dtype.inc"

typedef void tile_routine(const lad_matrix_args *args, const blas_tile *t);
static tile_routine *const multiply[] = {LAD_CPU_BY_DTYPE(multiply)};
static tile_routine *const update[] = {LAD_CPU_BY_DTYPE(update)};
static void (*const solve[])(const lad_cpu_item *item, const blas_tile *t) = {LAD_CPU_BY_DTYPE(solve)};

/* The part of op(matrices) that starts at (row, column). */
static lad_matrices part_at(const lad_cpu_item *item, lad_matrices matrices, lad_trans trans, int64_t row,
                            int64_t column)
{
    const bool plain = trans == LAD_TRANS_N;
    return (lad_matrices){lad_cpu_element(matrices, item->index, plain ? row : column, plain ? column : row,
                                          lad_dtype_bytes(item->dtype)),
                          matrices.ld, 0};
}

static void convert(const lad_cpu_item *item, int rows, int columns, lad_matrices to, lad_dtype to_dtype,
                    lad_matrices from, lad_dtype from_dtype)
{
    const lad_map_args map = {.function = LAD_FN_CAST,
                              .out_dtype = to_dtype,
                              .input_count = 1,
                              .rank = 2,
                              .shape = {columns, rows},
                              .out = {.data = to.data, .stride = {to.ld, 1}},
                              .in = {{.data = from.data, .stride = {from.ld, 1}}}};
    lad_cpu_map(item->threads, from_dtype, &map);
}

/* A packed f32 copy in `room` of halves that are rows x columns after `trans`. */
static lad_matrices widened(const lad_cpu_item *item, float *room, lad_matrices halves, lad_trans trans,
                            int rows, int columns)
{
    const bool plain = trans == LAD_TRANS_N;
    const lad_matrices wide = {room, plain ? rows : columns, 0};
    convert(item, (int)wide.ld, plain ? columns : rows, wide, LAD_F32, halves, item->dtype);
    return wide;
}

typedef struct extents {
    int64_t m, n, k;
} extents;

static extents gemm_tile_extents(const lad_matrix_args *args, lad_dtype dtype)
{
    const bool half = lad_dtype_in(dtype, LAD_DTYPES_HALF);
    const int64_t most = half ? HALF_TILE : MAX_TILE;
    extents size = {lad_least(args->m, most), lad_least(args->n, most), lad_least(args->k, most)};
    if (half)
        return size;
    if (args->a.ld > INT_MAX)
        *(args->trans_a == LAD_TRANS_N ? &size.k : &size.m) = 1;
    if (args->b.ld > INT_MAX)
        *(args->trans_b == LAD_TRANS_N ? &size.n : &size.k) = 1;
    if (args->c.ld > INT_MAX)
        size.n = 1;
    return size;
}

/* The tile of c that starts at (row, column), summed over the whole inner extent. */
static void gemm_tile(const lad_cpu_item *item, extents size, int64_t row, int64_t column)
{
    static const double one[2] = {1, 0};
    const lad_matrix_args *args = item->args;
    const bool half = lad_dtype_in(item->dtype, LAD_DTYPES_HALF);
    const lad_matrices c = part_at(item, args->c, LAD_TRANS_N, row, column);
    blas_tile t = {.m = (int)lad_least(size.m, args->m - row),
                   .n = (int)lad_least(size.n, args->n - column),
                   .c = half ? (lad_matrices){item->workspace, size.m, 0} : c,
                   .alpha = args->alpha,
                   .beta = args->beta};
    if (half && args->beta[0] != 0)
        convert(item, t.m, t.n, t.c, LAD_F32, c, item->dtype);
    for (int64_t inner = 0; inner < args->k; inner += size.k) {
        t.k = (int)lad_least(size.k, args->k - inner);
        t.a = part_at(item, args->a, args->trans_a, row, inner);
        t.b = part_at(item, args->b, args->trans_b, inner, column);
        if (half) {
            float *room = (float *)item->workspace + size.m * size.n;
            t.a = widened(item, room, t.a, args->trans_a, t.m, t.k);
            t.b = widened(item, room + size.m * size.k, t.b, args->trans_b, t.k, t.n);
        }
        multiply[half ? LAD_F32 : item->dtype](args, &t);
        t.beta = one;
    }
    if (half)
        convert(item, t.m, t.n, c, item->dtype, t.c, LAD_F32);
}

static void gemm(const lad_cpu_item *item)
{
    const extents size = gemm_tile_extents(item->args, item->dtype);
    for (int64_t column = 0; column < item->args->n; column += size.n)
        for (int64_t row = 0; row < item->args->m; row += size.m)
            gemm_tile(item, size, row, column);
}

static void herk(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    update[item->dtype](args, &(blas_tile){.n = (int)args->n,
                                           .k = (int)args->k,
                                           .a = part_at(item, args->a, LAD_TRANS_N, 0, 0),
                                           .c = part_at(item, args->c, LAD_TRANS_N, 0, 0),
                                           .alpha = args->alpha,
                                           .beta = args->beta});
}

static int64_t trsm_order(const lad_matrix_args *args)
{
    return args->right ? args->n : args->m;
}

static void trsm(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const bool staged = args->b.ld > INT_MAX;
    const int64_t sides = args->right ? args->m : args->n, step = staged ? STAGED_SIDES : MAX_TILE;
    for (int64_t side = 0; side < sides; side += step) {
        const int width = (int)lad_least(step, sides - side), order = (int)trsm_order(args);
        const lad_matrices b = part_at(item, args->b, args->right ? LAD_TRANS_T : LAD_TRANS_N, 0, side);
        blas_tile t = {.m = args->right ? width : order,
                       .n = args->right ? order : width,
                       .a = part_at(item, args->a, LAD_TRANS_N, 0, 0),
                       .b = b,
                       .alpha = args->alpha};
        if (staged) {
            t.b = (lad_matrices){item->workspace, t.m, 0};
            convert(item, t.m, t.n, t.b, item->dtype, b, item->dtype);
        }
        solve[item->dtype](item, &t);
        if (staged)
            convert(item, t.m, t.n, b, item->dtype, t.b, item->dtype);
    }
}

static lad_cpu_batch batch_of(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const double outputs = (double)args->m * (double)args->n,
                 weight = lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1;
    if (call->primitive == LAD_HERK)
        return (lad_cpu_batch){herk, weight * outputs * (double)args->k, 0};
    if (call->primitive == LAD_TRSM) {
        const int64_t staged = args->b.ld > INT_MAX ? STAGED_SIDES * trsm_order(args) : 0;
        return (lad_cpu_batch){trsm, weight * outputs * (double)trsm_order(args),
                               (size_t)staged * lad_dtype_bytes(call->dtype)};
    }
    lad_cpu_batch batch = {gemm, 2 * weight * outputs * (double)args->k, 0};
    if (lad_dtype_in(call->dtype, LAD_DTYPES_HALF)) {
        const extents size = gemm_tile_extents(args, call->dtype);
        batch.workspace_bytes = (size_t)(size.m * size.n + (size.m + size.n) * size.k) * sizeof(float);
    }
    return batch;
}

bool lad_cpu_herk_accepts(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    return args->k <= INT_MAX && args->a.ld <= INT_MAX && args->c.ld <= INT_MAX;
}

bool lad_cpu_trsm_accepts(const lad_call *call)
{
    return trsm_order(call->matrix) <= INT_MAX && call->matrix->a.ld <= INT_MAX;
}

lad_status lad_cpu_blas_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                  lad_error *err)
{
    (void)err;
    *bytes = lad_cpu_batch_workspace(context, call, batch_of(call));
    return LAD_OK;
}

lad_status lad_cpu_run_blas(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    if (call->primitive == LAD_GEMM && lad_cpu_multiply_thin(context->threads, call))
        return LAD_OK;
    if (call->primitive != LAD_TRSM && lad_tiles_multiply(context->threads, call))
        return LAD_OK;
    return lad_cpu_batch_run(context, call, batch_of(call), err);
}
