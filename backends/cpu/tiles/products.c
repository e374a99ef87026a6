/* GEMM and HERK of middling extents. OpenBLAS copies both factors and clears c first;
 * this copies only a, a strip at a time, and reads b where it lies. The lines are c's columns. */
#include "backends/cpu/tiles/image.h"
#include "backends/cpu/tiles/primitives.h"

#include <string.h>

#define MOST_DEPTH INT64_C(256)
/* Of an item, so that many threads have work. */
#define MOST_COLUMNS 512
#define LEAST_SIDE 24
/* Up to so many products, OpenBLAS's real kernels for AVX-512 copy nothing. */
#define MOST_UNCOPIED_PRODUCTS 1e6
/* The columns of c that go through a buffer at a time, where a strip ends within a vector. A strip has no
 * more rows. */
#define STAGED_COLUMNS INT64_C(64)

typedef struct strips {
    const lad_tile_kernels *kernels;
    const lad_matrix_args *args;
    int64_t per_block, blocks; /* strips in a block of c's columns, and blocks in a matrix */
} strips;

/* Some of the lines of a product. */
static lad_tile_product lines_of(const lad_tile_kernels *k, lad_tile_product p, int64_t first, int64_t end)
{
    p.x = lad_lines_at(k, p.x, first, 0);
    p.t.data = (const char *)p.t.data + first * p.t.down * k->bytes;
    p.rows = end - first;
    return p;
}

/* Writes `length` elements of each line; or that `part` of a square, with a real diagonal. */
static void multiply_staged(const lad_tile_kernels *k, lad_tile_product p, int64_t length, lad_part part)
{
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char room[STAGED_COLUMNS * LAD_TILES_STRIP_BYTES];
    const lad_lines home = p.x;
    p.x = (lad_lines){room, p.y.step};
    if (!p.overwrites) {
        k->clear(p.x, p.rows, p.vectors);
        k->copy(p.x, home, p.rows, length, false);
    }
    k->multiply(&p);
    if (part == LAD_PART_ALL) {
        k->copy(home, p.x, p.rows, length, false);
        return;
    }
    for (int64_t j = 0; j < length; j++) {
        const int64_t first = part == LAD_PART_LOWER ? j : 0, end = part == LAD_PART_LOWER ? length : j + 1;
        if (k->parts == 2)
            memset((char *)lad_lines_at(k, p.x, j, j).data + k->bytes / 2, 0, (size_t)k->bytes / 2);
        memcpy(lad_lines_at(k, home, j, first).data, lad_lines_at(k, p.x, j, first).data,
               (size_t)((end - first) * k->bytes));
    }
}

/* For the strip of c's rows that starts at `top`. */
static void multiply_lines(const lad_tile_kernels *k, lad_tile_product p, int64_t top, int64_t length,
                           lad_part part)
{
    if (part != LAD_PART_ALL) {
        multiply_staged(k, lines_of(k, p, top, top + length), length, part);
        p = part == LAD_PART_LOWER ? lines_of(k, p, 0, top) : lines_of(k, p, top + length, p.rows);
    }
    if (length == p.y.step) {
        k->multiply(&p);
        return;
    }
    for (int64_t first = 0; first < p.rows; first += STAGED_COLUMNS)
        multiply_staged(k, lines_of(k, p, first, lad_least(first + STAGED_COLUMNS, p.rows)), length,
                        LAD_PART_ALL);
}

static void multiply_strip(const strips *s, int64_t index, int64_t block, int64_t top)
{
    const lad_tile_kernels *k = s->kernels;
    const lad_matrix_args *args = s->args;
    const size_t bytes = (size_t)k->bytes;
    const bool turns = args->trans_a != LAD_TRANS_N, plain_b = args->trans_b == LAD_TRANS_N;
    const int64_t length = lad_least(LAD_TILES_STRIP * k->width, args->m - top);
    const int64_t vectors = lad_cpu_pieces(length, k->width),
                  step = lad_cpu_pieces(args->k, lad_cpu_pieces(args->k, MOST_DEPTH));
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char room[MOST_DEPTH * LAD_TILES_STRIP_BYTES];
    const int64_t columns = lad_rounded_up(lad_cpu_pieces(args->n, s->blocks), k->width);
    const lad_lines y = {room, vectors * k->width};
    for (int64_t inner = 0; inner < args->k; inner += step) {
        const int64_t depth = lad_least(step, args->k - inner);
        if (length < y.step)
            k->clear(lad_lines_at(k, y, 0, y.step - k->width), depth, 1);
        k->copy(y,
                (lad_lines){lad_cpu_element(args->a, index, turns ? inner : top, turns ? top : inner, bytes),
                            args->a.ld},
                turns ? length : depth, turns ? depth : length, turns);
        if (args->trans_a == LAD_TRANS_C)
            k->conjugate(room, depth * y.step);
        const lad_tile_product p = {
            .x = {lad_cpu_element(args->c, index, top, 0, bytes), args->c.ld},
            .t = {lad_cpu_element(args->b, index, plain_b ? inner : 0, plain_b ? 0 : inner, bytes),
                  plain_b ? args->b.ld : 1, plain_b ? 1 : args->b.ld, args->trans_b == LAD_TRANS_C},
            .y = y,
            .rows = args->n,
            .depth = depth,
            .vectors = vectors,
            .alpha = args->alpha[0],
            .overwrites = inner == 0 && args->beta[0] == 0};
        multiply_lines(k, lines_of(k, p, block * columns, lad_least((block + 1) * columns, args->n)), top,
                       length, args->part);
    }
}

static void multiply_strips(const void *opaque, int64_t first, int64_t end)
{
    const strips *s = opaque;
    for (int64_t item = first; item < end; item++)
        multiply_strip(s, item / s->per_block / s->blocks, item / s->per_block % s->blocks,
                       item % s->per_block * LAD_TILES_STRIP * s->kernels->width);
}

static bool suits(const lad_call *call)
{
    const lad_matrix_args *args = call->matrix;
    const double products = (double)args->m * (double)args->n * (double)args->k;
    /* Every entry is summed alike here, so such a product is exactly Hermitian. */
    const bool is_own_adjoint = call->primitive == LAD_HERK || args->a.data == args->b.data;
    return lad_dtype_in(call->dtype, is_own_adjoint || products > MOST_UNCOPIED_PRODUCTS
                                         ? LAD_DTYPES_LAPACK
                                         : LAD_DTYPES_COMPLEX) &&
           lad_least(args->m, lad_least(args->n, args->k)) >= LEAST_SIDE && args->m <= LAD_TILES_MAX_ORDER &&
           args->n <= LAD_TILES_MAX_ORDER && args->k <= LAD_TILES_MAX_ORDER && args->alpha[0] != 0 &&
           args->alpha[1] == 0 && (args->beta[0] == 0 || args->beta[0] == 1) && args->beta[1] == 0;
}

bool lad_tiles_multiply(int threads, const lad_call *call)
{
    const lad_tile_kernels *k = suits(call) ? lad_tile_kernels_of(call->dtype) : NULL;
    if (!k)
        return false;
    lad_matrix_args args = *call->matrix;
    if (call->primitive == LAD_HERK) {
        args.b = args.a;
        args.trans_b = args.trans_a == LAD_TRANS_N ? LAD_TRANS_C : LAD_TRANS_N;
    } else {
        args.part = LAD_PART_ALL;
    }
    const strips s = {k, &args, lad_cpu_pieces(args.m, LAD_TILES_STRIP * k->width),
                      args.part == LAD_PART_ALL ? lad_cpu_pieces(args.n, MOST_COLUMNS) : 1};
    const int64_t products =
        lad_cpu_pieces(args.m, k->width) * args.n * args.k * k->parts / (args.part == LAD_PART_ALL ? 1 : 2);
    lad_cpu_split(threads, args.count * s.blocks * s.per_block,
                  (double)args.count * (double)products / LAD_TILES_PRODUCTS_PER_ELEMENT, multiply_strips,
                  &s);
    return true;
}
