/* Householder QR of an image, a vector of columns at a time.
 *
 * A panel's reflectors multiply to I - V T V^H. T's inverse is the upper triangle of V^H V with the
 * reciprocals of the scalars on its diagonal, so T is applied by substitution and never formed. */
#include "backends/cpu/tiles/image.h"

#include <string.h>

#define VECTOR_BYTES LAD_TILES_MAX_VECTOR_BYTES
#define MOST_WIDTH (VECTOR_BYTES / sizeof(float))

typedef struct panel_reflection {
    const lad_image *image;
    int64_t first, count, height; /* the panel's place on the diagonal, its reflectors, and its vectors */
    lad_lines home, panel;
    int64_t left, vectors; /* of the columns that it acts on */
    lad_tile_triangle inverse;
    _Alignas(VECTOR_BYTES) char gram[MOST_WIDTH * VECTOR_BYTES], scalars[VECTOR_BYTES];
} reflection;

static void take_panel(reflection *r, const lad_image *image, int64_t first, int64_t reflectors)
{
    const lad_tile_kernels *k = image->kernels;
    r->image = image;
    r->first = first;
    r->count = lad_least(k->width, reflectors - first);
    r->height = lad_cpu_pieces(image->rows - first, k->width);
    r->home = lad_lines_at(k, image->lines, first, first);
    r->panel = (lad_lines){image->panel, (r->height | 1) * k->width};
    k->copy(r->panel, r->home, r->height * k->width, k->width, true);
}

/* to = V^H y */
static void project(const reflection *r, lad_lines to, lad_lines y, int64_t vectors)
{
    const lad_tile_kernels *k = r->image->kernels;
    const int64_t rows = r->image->rows - r->first;
    for (int64_t top = 0; top < rows; top += LAD_TILES_PIECE)
        k->multiply(&(lad_tile_product){to,
                                        {lad_lines_at(k, r->panel, 0, top).data, r->panel.step, 1, true},
                                        lad_lines_at(k, y, top, 0),
                                        r->count,
                                        lad_least(LAD_TILES_PIECE, rows - top),
                                        vectors,
                                        1,
                                        top == 0});
}

static void reflect_strips(const void *opaque, int64_t first, int64_t end)
{
    const reflection *r = opaque;
    const lad_tile_kernels *k = r->image->kernels;
    _Alignas(VECTOR_BYTES) char room[MOST_WIDTH * LAD_TILES_STRIP * VECTOR_BYTES];
    const lad_lines shares = {room, LAD_TILES_STRIP * k->width};
    for (int64_t v = first * LAD_TILES_STRIP; v < end * LAD_TILES_STRIP; v += LAD_TILES_STRIP) {
        const int64_t vectors = lad_least(LAD_TILES_STRIP, r->vectors - v);
        const lad_lines strip = lad_lines_at(k, r->image->lines, r->first, r->left + v * k->width);
        project(r, shares, strip, vectors);
        k->solve(&r->inverse, r->scalars, shares, vectors);
        k->multiply(&(lad_tile_product){strip,
                                        {r->panel.data, 1, r->panel.step, false},
                                        shares,
                                        r->image->rows - r->first,
                                        r->count,
                                        vectors,
                                        -1,
                                        false});
    }
}

/* Readies a panel that holds reflectors to be applied, or its adjoint. Its home then holds V. */
static void prepare(reflection *r, const void *scalars, bool adjoint)
{
    const lad_tile_kernels *k = r->image->kernels;
    k->write_out_reflectors(r->panel);
    k->copy(r->home, r->panel, k->width, r->height * k->width, true);
    project(r, (lad_lines){r->gram, k->width}, r->home, 1);
    r->inverse = (lad_tile_triangle){{r->gram, k->width, 1, false}, r->count, !adjoint, false};
    memcpy(r->scalars, (const char *)scalars + r->first * k->bytes, (size_t)(r->count * k->bytes));
    if (adjoint)
        k->conjugate(r->scalars, r->count);
}

static void reflect_from(reflection *r, int64_t left)
{
    const lad_image *image = r->image;
    if (left >= image->columns)
        return;
    r->left = left;
    r->vectors = lad_cpu_pieces(image->columns - left, image->kernels->width);
    const int64_t products = 2 * r->count * (image->rows - r->first) * r->vectors * image->kernels->parts;
    lad_cpu_split(image->threads, lad_cpu_pieces(r->vectors, LAD_TILES_STRIP),
                  (double)products / LAD_TILES_PRODUCTS_PER_ELEMENT, reflect_strips, r);
}

void lad_image_qr(const lad_image *image, void *scalars)
{
    const lad_tile_kernels *k = image->kernels;
    const int64_t reflectors = lad_least(image->rows, image->columns);
    reflection r;
    _Alignas(VECTOR_BYTES) char room[MOST_WIDTH * VECTOR_BYTES];
    const lad_lines corner = {room, k->width};
    for (int64_t first = 0; first < reflectors; first += k->width) {
        take_panel(&r, image, first, reflectors);
        k->factor_qr_panel(r.panel, r.height, r.count, (char *)scalars + first * k->bytes);
        k->copy(corner, r.panel, k->width, k->width, true);
        prepare(&r, scalars, true);
        k->copy(r.home, corner, k->width, k->width, false);
        reflect_from(&r, first + k->width);
    }
}

/* From the last panel to the first, so that each acts only on the corner that is not yet the identity's. */
void lad_image_form_q(const lad_image *image, const void *scalars, int64_t reflectors)
{
    const lad_tile_kernels *k = image->kernels;
    reflection r;
    for (int64_t first = (image->columns - 1) / k->width * k->width; first >= 0; first -= k->width) {
        if (first < reflectors) {
            take_panel(&r, image, first, reflectors);
            prepare(&r, scalars, false);
        }
        k->clear(lad_lines_at(k, image->lines, 0, first), image->rows, 1);
        for (int64_t j = first; j < lad_least(first + k->width, image->columns); j++)
            k->set_one(lad_lines_at(k, image->lines, j, j).data);
        if (first < reflectors)
            reflect_from(&r, first);
    }
}
