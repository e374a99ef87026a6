/* Householder reflectors in a panel that has been turned, so that its columns lie along the vectors. */
#ifndef LAD_BACKENDS_CPU_TILES_REFLECTOR_H
#define LAD_BACKENDS_CPU_TILES_REFLECTOR_H

#include "backends/cpu/tiles/factor.h"

#define PIECE_REALS (LAD_TILES_PIECE * LANES)

/* The first vector of reflector `c`, whose leading 1 is not stored. */
INLINE vec head_of_reflector(const real *column, ptrdiff_t c)
{
    return pick(POSITIONS == (whole)c, spread((element){1, 0}),
                only(POSITIONS > (whole)c, vector_at(column)));
}

/* As LAPACK's larfg, from element `c` on; gives the scalar. Scaling by a power of two keeps the squares in
 * range. */
INLINE element make_reflector(real *column, ptrdiff_t length, ptrdiff_t c)
{
    const mask below = POSITIONS > (whole)c;
    const element first = element_at(column + c * PARTS);
    const vec head = only(below, vector_at(column));
    vec largest = larger_of(magnitude(head), splat(modulus_of(first.im)));
    for (ptrdiff_t at = LANES; at < length; at += LANES)
        largest = larger_of(magnitude(vector_at(column + at)), largest);
    FOLD(largest, larger_of);
    if (largest[0] == 0)
        return (element){0, 0};
    largest = larger_of(splat(modulus_of(first.re)), larger_of(largest, splat(LEAST_NORMAL)));
    const real unit = only((mask)splat(INFINITY), largest)[0], scale = 1 / unit;
    vec squares = (head * scale) * (head * scale);
    for (ptrdiff_t at = LANES; at < length;) {
        vec piece = {0};
        for (const ptrdiff_t end = lesser(at + PIECE_REALS, length); at < end; at += LANES) {
            const vec scaled = vector_at(column + at) * scale;
            piece += scaled * scaled;
        }
        squares += piece;
    }
    const element alpha = {first.re * scale, first.im * scale};
    const real norm = SQRT(total_of(squares) + alpha.re * alpha.re + alpha.im * alpha.im);
    const real beta = signbit(alpha.re) ? norm : -norm;
    const element reciprocal = reciprocal_of((element){alpha.re - beta, alpha.im});
    const vec above = pick(POSITIONS == (whole)c, spread((element){beta * unit, 0}), vector_at(column));
    set_vector(column, pick(below, times(head * scale, reciprocal), above));
    for (ptrdiff_t at = LANES; at < length; at += LANES)
        set_vector(column + at, times(vector_at(column + at) * scale, reciprocal));
    return (element){(beta - alpha.re) / beta, -alpha.im / beta};
}

static void factor_qr_panel(lad_lines panel, int64_t vectors, int64_t count, void *scalars)
{
    const ptrdiff_t length = vectors * LANES;
    for (ptrdiff_t c = 0; c < count; c++) {
        real *column = line_of(panel, c);
        const element tau = make_reflector(column, length, c);
        set_element((real *)scalars + c * PARTS, tau);
        const vec head = head_of_reflector(column, c);
        for (ptrdiff_t j = c + 1; j < WIDTH; j++) {
            real *later = line_of(panel, j);
            vec re = head * vector_at(later), im = times_i(head) * vector_at(later);
            for (ptrdiff_t at = LANES; at < length;) {
                vec piece_re = {0}, piece_im = {0};
                for (const ptrdiff_t end = lesser(at + PIECE_REALS, length); at < end; at += LANES) {
                    piece_re += vector_at(column + at) * vector_at(later + at);
                    piece_im += times_i(vector_at(column + at)) * vector_at(later + at);
                }
                re += piece_re;
                im += piece_im;
            }
            const element share =
                product_of((element){tau.re, -tau.im}, (element){total_of(re), total_of(im)});
            set_vector(later, less_product(vector_at(later), head, share));
            for (ptrdiff_t at = LANES; at < length; at += LANES)
                set_vector(later + at, less_product(vector_at(later + at), vector_at(column + at), share));
        }
    }
}

static void write_out_reflectors(lad_lines panel)
{
    for (ptrdiff_t c = 0; c < WIDTH; c++)
        set_vector(line_of(panel, c), head_of_reflector(line_of(panel, c), c));
}

#endif
