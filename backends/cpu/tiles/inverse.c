/* The inverse of a matrix whose image has been factored, a strip of columns at a time. */
#include "backends/cpu/tiles/image.h"

#include <stdatomic.h>

typedef struct inversion {
    const lad_image *factors;
    bool has_l;
    lad_lines x;
    const void *reciprocals;
    lad_sheet out;
    atomic_bool *overflows;
} inversion;

/* Strips of x = U^-1 L^-1, or U^-1. An inverse triangle's zeros are skipped. */
static void invert_strips(const void *opaque, int64_t first, int64_t end)
{
    const inversion *job = opaque;
    const lad_tile_kernels *k = job->factors->kernels;
    const int64_t n = job->factors->rows, width = LAD_TILES_STRIP * k->width;
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char room[LAD_TILES_MAX_ORDER * LAD_TILES_STRIP_BYTES];
    for (int64_t left = first * width; left < end * width; left += width) {
        const int64_t sides = lad_least(width, n - left), vectors = lad_cpu_pieces(sides, k->width);
        const lad_lines x = {room, vectors * k->width};
        k->clear(x, n, vectors);
        for (int64_t side = 0; side < sides; side++)
            k->set_one(lad_lines_at(k, x, left + side, side).data);
        lad_tile_triangle l = lad_image_triangle(job->factors, false, true),
                          u = lad_image_triangle(job->factors, true, false);
        l.of.data = lad_lines_at(k, job->factors->lines, left, left).data;
        l.order -= left;
        if (job->has_l)
            k->solve(&l, NULL, lad_lines_at(k, x, left, 0), vectors);
        else
            u.order = left + sides;
        k->solve(&u, job->reciprocals, x, vectors);
        if (!k->are_finite(room, n * x.step))
            *job->overflows = true;
        k->copy(lad_lines_at(k, job->x, 0, left), x, n, x.step, false);
    }
}

static void share_strips(const inversion *job, double triangles, lad_cpu_range *range)
{
    const lad_tile_kernels *k = job->factors->kernels;
    const int64_t n = job->factors->rows;
    lad_cpu_split(job->factors->threads, lad_cpu_pieces(n, LAD_TILES_STRIP * k->width),
                  lad_tiles_elements(k, triangles, n, n), range, job);
}

static void invert_triangles(inversion job)
{
    _Alignas(double) char reciprocals[LAD_TILES_MAX_ORDER * LAD_MAX_ELEMENT_BYTES];
    const lad_tile_triangle u = lad_image_triangle(job.factors, true, false);
    job.factors->kernels->reciprocals(&u, reciprocals);
    job.reciprocals = reciprocals;
    share_strips(&job, job.has_l ? 4.0 / 3 : 1.0 / 3, invert_strips);
}

bool lad_image_invert(const lad_image *lu, const int32_t *pivots, void *room, lad_sheet out)
{
    const int64_t n = lu->rows;
    const lad_lines x = {room, lu->lines.step};
    atomic_bool overflows = false;
    invert_triangles((inversion){lu, true, x, .overflows = &overflows});

    /* The swaps of a's rows are undone in the inverse's columns. */
    int32_t from[LAD_TILES_MAX_ORDER];
    for (int32_t j = 0; j < n; j++)
        from[j] = j;
    for (int64_t j = n - 1; j >= 0; j--) {
        const int32_t held = from[j];
        from[j] = from[pivots[j] - 1];
        from[pivots[j] - 1] = held;
    }
    lu->kernels->permute(out.by_rows ? out.lines : lu->lines, x, n, from);
    if (!out.by_rows)
        lad_image_store(lu, out);
    return !overflows;
}

/* Strips of conj(x) x^T, where the image holds x^T. An entry and its mirror image sum the same terms alike.
 */
static void multiply_strips(const void *opaque, int64_t first, int64_t end)
{
    const inversion *job = opaque;
    const lad_tile_kernels *k = job->factors->kernels;
    const int64_t n = job->factors->rows, width = LAD_TILES_STRIP * k->width;
    const bool by_rows = job->out.by_rows;
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char room[LAD_TILES_MAX_ORDER * LAD_TILES_STRIP_BYTES];
    for (int64_t left = first * width; left < end * width; left += width) {
        const int64_t sides = lad_least(width, n - left), vectors = lad_cpu_pieces(sides, k->width);
        const lad_lines strip = {room, vectors * k->width};
        k->multiply(&(lad_tile_product){strip,
                                        {lad_lines_at(k, job->x, 0, left).data, job->x.step, 1, true},
                                        lad_lines_at(k, job->factors->lines, left, left),
                                        n,
                                        n - left,
                                        vectors,
                                        1,
                                        true});
        if (!k->are_finite(room, n * strip.step))
            *job->overflows = true;
        k->copy(lad_lines_at(k, job->out.lines, by_rows ? 0 : left, by_rows ? left : 0), strip, n, sides,
                !by_rows);
    }
}

/* It is L^T that is inverted, since the errors of L's inverse would not cancel in the residual. */
bool lad_image_invert_positive(const lad_image *factor, void *room, lad_sheet out)
{
    atomic_bool overflows = false;
    const inversion job = {factor, false, {room, factor->lines.step}, NULL, out, &overflows};
    invert_triangles(job);
    lad_image_load(factor, (lad_sheet){job.x, false});
    share_strips(&job, 1, multiply_strips);
    return !overflows;
}
