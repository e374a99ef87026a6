/* LU and Cholesky of an image, in blocks that threads share. */
#include "backends/cpu/tiles/image.h"

/* The rows of an update that a thread takes at least: whole tiles in every dtype. */
#define BAND_ROWS INT64_C(8)
/* Beyond this inner extent a strip of the other factor would leave the first cache. */
#define MOST_DEPTH INT64_C(128)
/* Cholesky goes in bands of this many rows, which are whole strips in every dtype, unless it is small. */
#define CHOLESKY_BAND INT64_C(96)
#define MOST_UNBANDED_ORDER 256

/* What the factored columns (LU) or rows (Cholesky) `done` do to so many vectors from `left` on. */
typedef struct elimination {
    const lad_image *image;
    lad_interval done;
    int64_t left, vectors;
} elimination;

static void solve_beside(const void *opaque, int64_t first, int64_t end)
{
    const elimination *e = opaque;
    const lad_tile_kernels *k = e->image->kernels;
    const lad_lines a = e->image->lines;
    const int64_t top = e->done.first;
    const lad_tile_triangle l = {
        {lad_lines_at(k, a, top, top).data, a.step, 1, false}, e->done.end - top, false, true};
    for (int64_t v = first * LAD_TILES_STRIP; v < end * LAD_TILES_STRIP; v += LAD_TILES_STRIP)
        k->solve(&l, NULL, lad_lines_at(k, a, top, e->left + v * k->width),
                 lad_least(LAD_TILES_STRIP, e->vectors - v));
}

static void update_below(const void *opaque, int64_t first, int64_t end)
{
    const elimination *e = opaque;
    const lad_tile_kernels *k = e->image->kernels;
    const lad_lines a = e->image->lines;
    const int64_t top = e->done.end + first * BAND_ROWS,
                  rows = lad_least((end - first) * BAND_ROWS, e->image->rows - top);
    for (int64_t inner = e->done.first; inner < e->done.end; inner += MOST_DEPTH)
        k->multiply(&(lad_tile_product){lad_lines_at(k, a, top, e->left),
                                        {lad_lines_at(k, a, top, inner).data, a.step, 1, false},
                                        lad_lines_at(k, a, inner, e->left),
                                        rows,
                                        lad_least(MOST_DEPTH, e->done.end - inner),
                                        e->vectors,
                                        -1,
                                        false});
}

static void divide(const elimination *e, int64_t count, int64_t products, lad_cpu_range *range)
{
    const lad_image *image = e->image;
    if (image->threads == 1)
        range(e, 0, count);
    else
        lad_cpu_split(image->threads, count,
                      (double)(products * e->vectors * image->kernels->parts) /
                          LAD_TILES_PRODUCTS_PER_ELEMENT,
                      range, e);
}

static void eliminate(const lad_image *image, lad_interval done, int64_t end)
{
    const int64_t width = image->kernels->width, left = lad_rounded_up(done.end, width);
    if (left >= end)
        return;
    lad_cpu_pause_point();
    const elimination e = {image, done, left, lad_cpu_pieces(end - left, width)};
    const int64_t depth = done.end - done.first, below = image->rows - done.end;
    divide(&e, lad_cpu_pieces(e.vectors, LAD_TILES_STRIP), depth * depth / 2, solve_beside);
    if (below > 0)
        divide(&e, lad_cpu_pieces(below, BAND_ROWS), depth * below, update_below);
}

/* The second half has whole strips where it can. */
static int32_t factor_columns(const lad_image *image, lad_interval own,
                              int32_t *pivots) // NOLINT(misc-no-recursion)
{
    const lad_tile_kernels *k = image->kernels;
    const int64_t vectors = lad_cpu_pieces(own.end - own.first, k->width);
    if (vectors == 1)
        return k->factor_panel(image->lines, image->rows, lad_cpu_pieces(image->columns, k->width), own.first,
                               own.end - own.first, pivots, image->panel, &image->ahead);
    const int64_t later =
        vectors <= LAD_TILES_STRIP ? vectors - 1 : lad_rounded_up(vectors / 2 - 1, LAD_TILES_STRIP);
    const lad_interval first = {own.first, own.first + (vectors - later) * k->width};
    const int32_t info = factor_columns(image, first, pivots);
    if (info < 0)
        return info;
    eliminate(image, first, own.end);
    const int32_t rest = factor_columns(image, (lad_interval){first.end, own.end}, pivots);
    return rest < 0 || info == 0 ? rest : info;
}

int32_t lad_image_lu(const lad_image *image, int32_t *pivots)
{
    const lad_interval pivoted = {0, lad_least(image->rows, image->columns)};
    const int32_t info = factor_columns(image, pivoted, pivots);
    if (info >= 0)
        eliminate(image, pivoted, image->columns);
    return info;
}

/* Strips of the band `done`, which takes the updates of all rows above. Beside its corner it is then solved
 * for. */
static void finish_band(const void *opaque, int64_t first, int64_t end)
{
    const elimination *e = opaque;
    const lad_tile_kernels *k = e->image->kernels;
    const lad_lines a = e->image->lines;
    const int64_t top = e->done.first, rows = e->done.end - top;
    const bool is_beside = e->left > top;
    const lad_tile_triangle adjoint = {
        {lad_lines_at(k, a, top, top).data, 1, a.step, true}, rows, false, false};
    _Alignas(double) char reciprocals[CHOLESKY_BAND * LAD_MAX_ELEMENT_BYTES];
    if (is_beside)
        k->reciprocals(&adjoint, reciprocals);
    for (int64_t v = first * LAD_TILES_STRIP; v < end * LAD_TILES_STRIP; v += LAD_TILES_STRIP) {
        const int64_t left = e->left + v * k->width, vectors = lad_least(LAD_TILES_STRIP, e->vectors - v);
        const lad_lines strip = lad_lines_at(k, a, top, left);
        const int64_t own_rows = lad_least(rows, left + vectors * k->width - top);
        for (int64_t inner = 0; inner < top; inner += MOST_DEPTH)
            k->multiply(&(lad_tile_product){strip,
                                            {lad_lines_at(k, a, inner, top).data, 1, a.step, true},
                                            lad_lines_at(k, a, inner, left),
                                            own_rows,
                                            lad_least(MOST_DEPTH, top - inner),
                                            vectors,
                                            -1,
                                            false});
        if (is_beside)
            k->solve(&adjoint, reciprocals, strip, vectors);
    }
}

static void finish_columns(const lad_image *image, lad_interval band, lad_interval columns)
{
    const elimination e = {image, band, columns.first,
                           lad_cpu_pieces(columns.end - columns.first, image->kernels->width)};
    divide(&e, lad_cpu_pieces(e.vectors, LAD_TILES_STRIP),
           (band.end - band.first) * (band.first + columns.first) / 2, finish_band);
}

int32_t lad_image_cholesky(const lad_image *image)
{
    const lad_tile_kernels *k = image->kernels;
    const int64_t n = image->rows;
    if (n <= MOST_UNBANDED_ORDER)
        return k->cholesky(image->lines, n, &image->ahead);
    for (int64_t top = 0; top < n; top += CHOLESKY_BAND) {
        const lad_interval band = {top, lad_least(top + CHOLESKY_BAND, n)};
        lad_cpu_pause_point();
        finish_columns(image, band, band);
        const int32_t info =
            k->cholesky(lad_lines_at(k, image->lines, top, top), band.end - top, &(lad_tile_lookahead){0});
        if (info != 0)
            return (int32_t)top + info;
        if (band.end < n)
            finish_columns(image, band, (lad_interval){band.end, n});
    }
    return 0;
}
