/* ORMQR from cuBLAS's products, a panel of reflectors at a time. It serves tall matrices, for which
 * cuSOLVER's wants 256 columns of workspace more than it has reflectors.
 *
 * The sums down the columns are cut into pieces, which are added in double. That keeps single precision
 * accurate, and fills the GPU although the results are small. */
#include "backends/cuda/routines.h"

#define MAX_WIDTH 32
#define PIECE 256

bool lad_cuda_ormqr_accepts_blocks(const lad_call *call)
{
    lad_matrix_args product = *call->matrix;
    product.c = product.b;
    return lad_cuda_gemm_accepts(&(lad_call){.dtype = call->dtype, .matrix = &product});
}

bool lad_cuda_ormqr_prefers_blocks(const lad_call *call)
{
    return call->matrix->k < LAD_ORMQR_LOOP_MIN_REFLECTORS || !lad_cuda_ormqr_accepts_loop(call);
}

typedef struct panel_work {
    lad_panel panel;
    int64_t whole, pieces; /* of PIECE rows; and with the shorter one at the end, if any */
    int64_t elements;      /* of a matrix's products */
    void *d_terms;         /* for each matrix and piece, its term of those */
    void **d_pointers;
    void *d_sum_work;
} panel_work;

static lad_matrices vectors_of(const lad_matrix_args *s, const panel_work *r)
{
    return (lad_matrices){r->panel.d_vectors, s->m, s->m * r->panel.width};
}

/* Neighbouring pieces of one length. */
typedef struct piece_run {
    int64_t first, count, rows;
} piece_run;

/* Writes those pieces' terms of V^H x, which has that many of the products' columns from `column` on. */
static lad_status multiply_pieces(const lad_library_call *call, const lad_matrix_args *s, const panel_work *r,
                                  piece_run run, lad_matrices x, int64_t column, int64_t columns)
{
    if (run.count == 0)
        return LAD_OK;
    const int64_t width = r->panel.width;
    const lad_matrices terms = {r->d_terms, width, r->pieces * r->elements};
    const lad_matrix_args product = {
        .count = s->count * run.count,
        .m = width,
        .n = columns,
        .k = run.rows,
        .a = lad_matrices_from(vectors_of(s, r), run.first * PIECE, call->dtype),
        .b = lad_matrices_from(x, run.first * PIECE, call->dtype),
        .c = lad_matrices_from(terms, run.first * r->elements + column * width, call->dtype),
        .alpha = {1},
        .trans_a = LAD_TRANS_C,
    };
    const lad_batch_list operands = {
        s->count, run.count, {product.a, product.b, product.c}, {PIECE, PIECE, r->elements}};
    LAD_TRY(lad_fill_pointers(call, r->d_pointers, operands));
    return lad_gemm_by_pointers(call, &product, r->d_pointers);
}

static lad_reduce_args sum_of_terms(const panel_work *r, lad_dtype dtype, int64_t count)
{
    return (lad_reduce_args){
        .reduction = LAD_REDUCE_SUM,
        .out_dtype = dtype,
        .in = r->d_terms,
        .out = r->panel.d_products,
        .kept_rank = 2,
        .reduced_rank = 1,
        .kept_shape = {count, r->elements},
        .kept_stride = {r->pieces * r->elements, 1},
        .out_stride = {r->elements, 1},
        .reduced_shape = {r->pieces},
        .reduced_stride = {r->elements},
    };
}

static size_t bytes_to_sum(const lad_library_call *call, const panel_work *r, int64_t count)
{
    const lad_reduce_args sum = sum_of_terms(r, call->dtype, count);
    return lad_kernel_reduce_bytes(&(lad_call){.dtype = call->dtype, .reduce = &sum});
}

static lad_status apply_panel(const lad_library_call *call, const lad_matrix_args *s, const panel_work *r)
{
    const int64_t width = r->panel.width;
    LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_unpack_panel, s, &r->panel));
    const piece_run runs[] = {{0, r->whole, PIECE}, {r->whole, r->pieces - r->whole, s->m % PIECE}};
    for (size_t i = 0; i < LAD_COUNT_OF(runs); i++) {
        LAD_TRY(multiply_pieces(call, s, r, runs[i], vectors_of(s, r), 0, width));
        LAD_TRY(multiply_pieces(call, s, r, runs[i], s->b, width, s->n));
    }
    const lad_reduce_args sum = sum_of_terms(r, call->dtype, s->count);
    LAD_TRY(lad_check_runtime(
        call,
        lad_kernel_reduce(call->stream,
                          &(lad_call){.dtype = call->dtype, .reduce = &sum, .workspace = r->d_sum_work})));
    LAD_TRY(LAD_RUN_KERNEL(call, lad_kernel_weigh_panel, s, &r->panel));

    const lad_matrix_args update = {
        .count = s->count,
        .m = s->m,
        .n = s->n,
        .k = width,
        .a = vectors_of(s, r),
        .b = lad_matrices_from((lad_matrices){r->panel.d_products, width, r->elements}, width * width,
                               call->dtype),
        .c = s->b,
        .alpha = {-1},
        .beta = {1},
    };
    /* No operand is shared, so this takes no workspace. */
    lad_library_call updating = *call;
    updating.args = &update;
    return lad_cuda_gemm_strided(&updating);
}

lad_status lad_cuda_ormqr_blocked(lad_library_call *call)
{
    const lad_matrix_args *args = call->args;
    const size_t element_bytes = lad_dtype_bytes(call->dtype);
    const int64_t panels = (args->k - 1) / MAX_WIDTH + 1, width = (args->k - 1) / panels + 1;
    /* Each matrix of a slice has a copy of the panel, which would be out of proportion to a shared one. */
    const int64_t length =
        args->a.stride == 0 ? 1 : lad_sub_batch_length(call, args->m * width, LAD_MAX_BATCH);
    panel_work r = {.panel.width = width,
                    .whole = args->m / PIECE,
                    .pieces = (args->m - 1) / PIECE + 1,
                    .elements = width * (width + args->n)};
    r.panel.d_vectors = lad_take_workspace(call, length * args->m * width, element_bytes);
    r.panel.d_products = lad_take_workspace(call, length * r.elements, element_bytes);
    r.d_terms = lad_take_workspace(call, length * r.pieces * r.elements, element_bytes);
    r.d_pointers = lad_take_workspace(call, 3 * length * r.pieces, sizeof(void *));
    r.d_sum_work = lad_take_workspace(call, 1,
                                      bytes_to_sum(call, &r, length) +
                                          bytes_to_sum(call, &r, lad_last_length(args->count, length)));
    for (int64_t i = 0; !call->sizing && i < args->count; i += length) {
        const lad_matrix_args s = lad_sub_batch(call, i, length);
        for (int64_t turn = 0; turn < panels; turn++) {
            r.panel.first = width * (args->trans_a == LAD_TRANS_N ? panels - 1 - turn : turn);
            LAD_TRY(apply_panel(call, &s, &r));
        }
    }
    return LAD_OK;
}
