/* What is built on the kernels, for any dtype: loading and storing images, their factors, and substitution.
 * No result depends on the number of threads. */
#ifndef LAD_BACKENDS_CPU_TILES_IMAGE_H
#define LAD_BACKENDS_CPU_TILES_IMAGE_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/tiles/tiles.h"

/* lad_cpu_split counts elements. One stands for so much of a tile's arithmetic, in multiply-adds of a vector.
 */
#define LAD_TILES_PRODUCTS_PER_ELEMENT 2.0

/* For the substitution through so many triangles. */
static inline double lad_tiles_elements(const lad_tile_kernels *k, double triangles, int64_t order,
                                        int64_t sides)
{
    return triangles * (double)(order * (order + k->width) * k->parts) / 2 *
           (double)lad_cpu_pieces(sides, k->width) / LAD_TILES_PRODUCTS_PER_ELEMENT;
}

/* NULL at a level whose work is left to OpenBLAS, and for a dtype that is not LAPACK's. */
const lad_tile_kernels *lad_tile_kernels_of(lad_dtype dtype);

/* A caller's matrix. */
typedef struct lad_sheet {
    lad_lines lines;
    bool by_rows;
} lad_sheet;

typedef struct lad_image {
    const lad_tile_kernels *kernels;
    lad_lines lines;
    int64_t rows, columns;
    void *panel;
    int threads;
    lad_tile_lookahead ahead;
} lad_image;

static inline int64_t lad_rounded_up(int64_t extent, int64_t grain)
{
    return lad_cpu_pieces(extent, grain) * grain;
}

static inline lad_lines lad_lines_at(const lad_tile_kernels *kernels, lad_lines lines, int64_t line,
                                     int64_t element)
{
    return (lad_lines){(char *)lines.data + (line * lines.step + element) * kernels->bytes, lines.step};
}

/* The same at any level, and a multiple of the alignment that `room` needs. */
size_t lad_image_bytes(lad_dtype dtype, int64_t rows, int64_t columns);
lad_image lad_image_in(void *room, const lad_tile_kernels *kernels, int64_t rows, int64_t columns,
                       int threads);

void lad_image_load(const lad_image *image, lad_sheet from);
void lad_image_store(const lad_image *image, lad_sheet to);
/* The upper triangle of a square. Storing it puts zeros below. */
void lad_image_load_upper(const lad_image *image, lad_sheet from);
void lad_image_store_upper(const lad_image *image, lad_sheet to);

/* As the kernel of that name. */
int32_t lad_image_cholesky(const lad_image *image);
/* As GETRF, and gives its info; or gives up with -1 at a pivot whose reciprocal is out of range. */
int32_t lad_image_lu(const lad_image *image, int32_t *pivots);

/* As GEQRF and ORGQR. */
void lad_image_qr(const lad_image *image, void *scalars);
void lad_image_form_q(const lad_image *image, const void *scalars, int64_t reflectors);

static inline lad_tile_triangle lad_image_triangle(const lad_image *image, bool upper, bool unit_diagonal)
{
    return (lad_tile_triangle){
        {image->lines.data, image->lines.step, 1, false}, image->rows, upper, unit_diagonal};
}

/* Row swaps, unless `pivots` is NULL, and then one or two triangles. */
typedef struct lad_tile_system {
    const lad_tile_kernels *kernels;
    const int32_t *pivots;
    int count;
    lad_tile_triangle triangles[2];
} lad_tile_system;

/* out = the solution for `sides` columns of b, which out may be. With `watches`, gives false if a finite
 * column has a solution that is not. */
bool lad_tiles_solve(const lad_tile_system *system, int threads, lad_sheet out, lad_sheet b, int64_t sides,
                     bool watches);
/* x = t^-1 x for a packed x, of any order. */
void lad_tiles_solve_one(const lad_tile_kernels *kernels, int threads, lad_tile_triangle t, void *x);
/* From a square's LU, which it destroys, with `room` for a second image. Gives whether the inverse is finite.
 */
bool lad_image_invert(const lad_image *lu, const int32_t *pivots, void *room, lad_sheet out);
/* The same from the transpose of a lower Cholesky factor. The inverse is exactly Hermitian. */
bool lad_image_invert_positive(const lad_image *factor, void *room, lad_sheet out);

#endif
