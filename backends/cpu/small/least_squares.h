/* FUSED_LSTSQ, with a matrix in each lane. The tall one of a and a^H is Q R, and then
 *
 *     tall   R x = Q^H b
 *     wide   R^H y = b, x = Q y
 *
 * The Frobenius norm of R^-1 bounds the least singular value from below, and so proves the rank. */
#ifndef LAD_BACKENDS_CPU_SMALL_LEAST_SQUARES_H
#define LAD_BACKENDS_CPU_SMALL_LEAST_SQUARES_H

#include "backends/cpu/small/reflectors.h"

/* Of a column's squared length, so that no square in the bound underflows. */
#define LEAST_COLUMN_SQUARES 0x1p-800
#define MOST_COLUMN_SQUARES 0x1p800
/* Covers the rounding errors of a bound. */
#define BOUND_MARGIN 2
#define SUBSTITUTED_AT_ONCE 4

INLINE void substitute_few(grid l, ptrdiff_t n, grid c, int columns)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        num sums[SUBSTITUTED_AT_ONCE];
        UNROLLED
        for (int j = 0; j < columns; j++)
            sums[j] = AT(c, i, j);
        for (ptrdiff_t k = 0; k < i; k++) {
            const num entry = AT(l, i, k);
            UNROLLED
            for (int j = 0; j < columns; j++)
                sums[j] = minus_product(sums[j], AT(c, k, j), entry);
        }
        UNROLLED
        for (int j = 0; j < columns; j++)
            AT(c, i, j) = divided(sums[j], RE(AT(l, i, i)));
    }
}

/* c = l^-1 c, for a lower triangle with a real diagonal. */
OUTLINE void substitute(grid l, ptrdiff_t n, grid c, ptrdiff_t columns, bool is_identity)
{
    for (ptrdiff_t j = 0; j < columns;) {
        const ptrdiff_t top = is_identity ? j : 0;
        const bool is_full = j + SUBSTITUTED_AT_ONCE <= columns;
        if (is_full)
            substitute_few(from(l, top, top), n - top, from(c, top, j), SUBSTITUTED_AT_ONCE);
        else
            substitute_few(from(l, top, top), n - top, from(c, top, j), 1);
        j += is_full ? SUBSTITUTED_AT_ONCE : 1;
    }
}

/* `inverse` is R^-T. False for NaN. */
INLINE mask has_full_rank(const lad_fused_args *args, grid r, grid inverse, ptrdiff_t n)
{
    vec of_r = {0}, of_inverse = {0}, of_scaled_inverse = {0};
    mask is_in_range = ~(mask){0};
    for (ptrdiff_t j = 0; j < n; j++) {
        const vec column = squares_of(&AT(r, 0, j), r.down, j + 1),
                  row = squares_of(&AT(inverse, j, j), inverse.down, n - j);
        is_in_range &= (column > LEAST_COLUMN_SQUARES) & (column < MOST_COLUMN_SQUARES);
        of_r += column;
        of_inverse += row;
        of_scaled_inverse += column * row;
    }
    const real least = BOUND_MARGIN * args->alpha, share = BOUND_MARGIN * args->beta;
    return is_in_range & (root(of_scaled_inverse) * least < 1) & (root(of_r) * share * root(of_inverse) < 1);
}

/* A wide a is factored as a^T, which makes its system that of conj(x) and conj(b). The pseudo-inverse of a
 * tall a is the transpose of a^T's. */
static void lstsq_groups(const lad_call *call, int64_t first, int64_t end)
{
    const lad_fused_args *args = call->fused;
    const ptrdiff_t m = args->m, n = args->n, k = args->k, length = greater(m, n), order = lesser(m, n);
    const bool is_wide = m < n, inverts = args->b.data == NULL;
    num factors[IMAGE_VECTORS], sides[IMAGE_VECTORS], results[IMAGE_VECTORS], taus[MAX_ORDER];
    const route a = route_of(args->a, m, n, LAD_PART_ALL, factors),
                b = route_of(args->b, m, k, LAD_PART_ALL, sides),
                out = route_of(args->out, n, k, LAD_PART_ALL, results);
    reflectors q = {is_wide ? transposed(a.image) : a.image, length, order, .taus = taus};
    const grid x = inverts && !is_wide ? transposed(out.image) : out.image;
    const grid inverse = inverts ? x : (grid){results, 1, order | 1};
    const ptrdiff_t columns = inverts ? order : k;
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->b);
    look_at(&ahead, args->out);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        q.is_alone = g.count == 1;
        look_further(&ahead);
        gather(&a, g, &ahead);
        factor_qr(&q, order, &ahead);
        set_identity(&inverse, inverts ? length : order, order);
        substitute(transposed(q.a), order, inverse, order, true);
        const mask is_sure = has_full_rank(args, q.a, inverse, order);
        if (!inverts) {
            gather(&b, g, &ahead);
            if (is_wide) {
                substitute(transposed(q.a), order, b.image, k, false);
            } else {
                multiply_by_q(&q, BY_ADJOINT, &b.image, k, &ahead);
                substitute(half_turned(q.a, order), order, upside_down(b.image, order), k, false);
            }
            for (ptrdiff_t j = 0; j < k; j++)
                for (ptrdiff_t i = order; i < n; i++)
                    AT(x, i, j) = ZERO;
            copy_grid(x, b.image, order, k);
        }
        if (inverts || is_wide) {
            conjugate_grid(x, order, columns);
            multiply_by_q(&q, BY_Q, &x, columns, &ahead);
            conjugate_grid(x, length, columns);
        }
        put_failures(args->info, g, ~is_sure | (poison_of(&out.image, n, k) != 0), LAD_INFO_RETRY);
        scatter(&out, g, &ahead);
    }
}

#endif
