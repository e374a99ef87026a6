/* The kernels for matrices of middling order, as the rest of the CPU backend sees them.
 *
 * They work on an *image*: a copy of a matrix by rows, each row aligned and padded with zeros to whole
 * vectors. kernels.c is compiled once for each dtype and level of the instruction set. Steps count elements.
 */
#ifndef LAD_BACKENDS_CPU_TILES_TILES_H
#define LAD_BACKENDS_CPU_TILES_TILES_H

#include "backends/primitives.h"

/* Of a triangle with several right-hand sides, and of a square that is factored. */
#define LAD_TILES_MAX_ORDER 1024
/* A tile of sums is this many vectors wide, and so is a strip of right-hand sides. */
#define LAD_TILES_STRIP 3
#define LAD_TILES_MAX_VECTOR_BYTES 64
#define LAD_TILES_STRIP_BYTES ((int64_t)LAD_TILES_STRIP * LAD_TILES_MAX_VECTOR_BYTES)
/* QR sums down a column in pieces of so many terms. In one run, the error could grow as the length. */
#define LAD_TILES_PIECE INT64_C(64)

/* Lines of consecutive elements, `step` apart. */
typedef struct lad_lines {
    void *data;
    int64_t step;
} lad_lines;

/* A matrix that is read where it lies, an entry at a time. */
typedef struct lad_entries {
    const void *data;
    int64_t down, across;
    bool conjugate;
} lad_entries;

/* The rest of its matrix is not read. One of `down` and `across` is 1. */
typedef struct lad_tile_triangle {
    lad_entries of;
    int64_t order;
    bool upper, unit_diagonal;
} lad_tile_triangle;

/* x += alpha t y, or x = alpha t y, for `rows` lines of x and `depth` lines of y, each of so many vectors. */
typedef struct lad_tile_product {
    lad_lines x;
    lad_entries t;
    lad_lines y;
    int64_t rows, depth, vectors;
    double alpha;
    bool overwrites;
} lad_tile_product;

/* first .. end - 1 */
typedef struct lad_interval {
    int64_t first, end;
} lad_interval;

/* The 1-norms of a square image's rows and columns, in the kernels' own form. */
typedef struct lad_tile_norms {
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char rows[LAD_TILES_MAX_ORDER * sizeof(double)],
        columns[LAD_TILES_MAX_ORDER * LAD_MAX_ELEMENT_BYTES];
} lad_tile_norms;

/* Packed squares that a factorization asks memory for, a line for each pivot. Either may be NULL. */
typedef struct lad_tile_lookahead {
    const char *in, *out;
    int64_t line_bytes;
    lad_part part; /* of `in`, if its lines were rows */
} lad_tile_lookahead;

typedef struct lad_tile_kernels {
    int64_t width, bytes, parts; /* the elements in a vector, and the size and the reals of one */

    void (*set_one)(void *element);
    void (*clear)(lad_lines lines, int64_t count, int64_t vectors);
    /* The first `count` elements of a vector. */
    void (*clear_start)(void *vector, int64_t count);
    void (*conjugate)(void *elements, int64_t count);
    /* As LASWP, on `count` packed lines of one element or of whole vectors. */
    void (*swap_lines)(lad_lines lines, int64_t count, const int32_t *pivots);
    /* Copies `count` lines of `length` elements; with `turns`, into `length` lines of `count`. */
    void (*copy)(lad_lines to, lad_lines from, int64_t count, int64_t length, bool turns);
    /* Element j of each of the `order` lines becomes its element from[j]. */
    void (*permute)(lad_lines to, lad_lines image, int64_t order, const int32_t *from);
    /* As SCREEN judges them. */
    bool (*are_finite)(const void *elements, int64_t count);
    /* The same of its real parts. */
    bool (*has_finite_diagonal)(lad_lines image, int64_t order);

    void (*multiply)(const lad_tile_product *product);
    /* Those of the diagonal, packed. */
    void (*reciprocals)(const lad_tile_triangle *t, void *out);
    /* x = t^-1 x, for lines of so many vectors. A unit diagonal needs no reciprocals. */
    void (*solve)(const lad_tile_triangle *t, const void *reciprocals, lad_lines x, int64_t vectors);

    /* For one packed right-hand side x, and a t that is not conjugated: x[rows] -= t[rows, columns]
     * x[columns]. The interval that runs along t's lines has whole vectors. */
    void (*subtract_one)(const lad_entries *t, void *x, lad_interval rows, lad_interval columns);
    /* x = t^-1 x, likewise. */
    void (*solve_one)(const lad_tile_triangle *t, void *x);

    /* The upper triangle becomes U, where it was that of U^H U. Gives the order of the first minor that is
     * not positive and finite, or 0. What lies below the diagonal has no effect, and becomes garbage. */
    int32_t (*cholesky)(lad_lines image, int64_t order, const lad_tile_lookahead *ahead);
    /* LU with partial pivoting of the vector of columns that starts on the diagonal at `first`, with `count`
     * pivots. It swaps whole rows of `vectors` vectors. The image's rows are padded with rows of zeros to a
     * multiple of `width`, and `room` has a vector for each, and `width` more. Gives the position of the
     * first zero pivot, or 0; or -1 if a pivot's reciprocal is out of range. */
    int32_t (*factor_panel)(lad_lines image, int64_t rows, int64_t vectors, int64_t first, int64_t count,
                            int32_t *pivots, void *room, const lad_tile_lookahead *ahead);
    /* As GEQRF, with `count` reflectors, on `width` columns that are lines of so many vectors. */
    void (*factor_qr_panel)(lad_lines panel, int64_t vectors, int64_t count, void *scalars);
    /* Puts ones on such a panel's diagonal, and zeros in the place of R. */
    void (*write_out_reflectors)(lad_lines panel);
    /* False if the norm of a row is not finite, as SCREEN judges numbers. */
    bool (*measure)(lad_lines image, int64_t order, lad_tile_norms *norms);
    /* Whether L and U are finite, and within backends/growth_limits.h of what was measured. Destroys that. */
    bool (*is_stable)(lad_lines image, int64_t order, const int32_t *pivots, lad_tile_norms *norms);
} lad_tile_kernels;

#endif
