/* SYEVD and GESVD, with a matrix in each lane. Reflectors make it a real band, rotations make that diagonal,
 * and the reflectors then turn the band's real vectors into the matrix's. */
#ifndef LAD_BACKENDS_CPU_SMALL_SPECTRUM_H
#define LAD_BACKENDS_CPU_SMALL_SPECTRUM_H

#include "backends/cpu/small/rotations.h"

/* Scales a matrix, or its lower triangle, by a power of 2, and gives the factor that undoes it. */
OUTLINE vec scale_to_top(const grid *of, ptrdiff_t rows, ptrdiff_t columns, bool is_hermitian,
                         bool conjugates)
{
    const grid a = *of;
    vec largest = {0};
    for (ptrdiff_t j = 0; j < columns; j++) {
        vec own = {0};
        if (LANE_COMPLEX && is_hermitian)
            AT(a, j, j) = from_real(RE(AT(a, j, j)));
        for (ptrdiff_t i = is_hermitian ? j : 0; i < rows; i++)
            own = higher(own, size_of(AT(a, i, j)));
        largest = higher(largest, own);
    }
    const vec unit = power_below(largest, TOP_ENTRY * LEAST_NORMAL) / TOP_ENTRY, factor = 1 / unit,
              of_imaginary = conjugates ? -factor : factor;
    for (ptrdiff_t j = 0; j < columns; j++)
        for (ptrdiff_t i = is_hermitian ? j : 0; i < rows; i++)
            AT(a, i, j) = num_of(RE(AT(a, i, j)) * factor, IM(AT(a, i, j)) * of_imaginary);
    return unit;
}

/* The lower triangle of a (n x n) becomes that of H^H a H = a - v w^H - w v^H. */
INLINE void reflect_both_sides(grid a, ptrdiff_t n, const num *v, num tau)
{
    num w[MAX_ORDER];
    for (ptrdiff_t j = 0; j < n; j++)
        w[j] = scaled(v[j], RE(AT(a, j, j)));
    vec overlap = {0};
    for (ptrdiff_t j = n - 1; j >= 0; j--) {
        const num along = v[j];
        num sum = w[j];
        for (ptrdiff_t i = j + 1; i < n; i++) {
            const num entry = AT(a, i, j);
            w[i] = plus_product(w[i], entry, along);
            sum = plus_product(sum, conjugate(entry), v[i]);
        }
        w[j] = sum;
    }
    for (ptrdiff_t j = 0; j < n; j++)
        overlap = plus_dot(overlap, w[j], v[j]);
    overlap *= squared(tau) / -2;
    for (ptrdiff_t j = 0; j < n; j++)
        w[j] = plus_scaled(plus_product(ZERO, w[j], tau), v[j], overlap);
    for (ptrdiff_t j = 0; j < n; j++) {
        const num of_v = conjugate(w[j]), of_w = conjugate(v[j]);
        for (ptrdiff_t i = j; i < n; i++)
            AT(a, i, j) = minus_product(minus_product(AT(a, i, j), v[i], of_v), w[i], of_w);
    }
}

/* The reflectors start one row below the diagonal of a. */
OUTLINE void tridiagonalize(const grid *of, num *taus, band *b, lookahead *ahead)
{
    const grid a = *of;
    num v[MAX_ORDER];
    v[0] = ONE;
    for (ptrdiff_t k = 0; k + 1 < b->n; k++) {
        const ptrdiff_t length = b->n - k - 1;
        look_ahead(ahead);
        taus[k] = make_reflector(&AT(a, k + 1, k), a.down, length);
        b->e[k] = RE(AT(a, k + 1, k));
        for (ptrdiff_t i = 1; i < length; i++)
            v[i] = AT(a, k + 1 + i, k);
        if (length > 1)
            reflect_both_sides(from(a, k + 1, k + 1), length, v, taus[k]);
    }
    for (ptrdiff_t k = 0; k < b->n; k++)
        b->d[k] = RE(AT(a, k, k));
}

/* a = Q B P^T, where P's reflectors are in the transpose of a, and start one row below its diagonal. */
OUTLINE void bidiagonalize(const reflectors *q, const reflectors *p, band *b, lookahead *ahead)
{
    for (ptrdiff_t k = 0; k < b->n; k++) {
        look_ahead(ahead);
        clear_column(q, k, b->n);
        b->d[k] = RE(AT(q->a, k, k));
        if (k < p->count) {
            clear_column(p, k, q->rows);
            b->e[k] = RE(AT(p->a, k, k));
        }
    }
}

/* The first n x n entries of x = the band's vectors on one side. A band that was reversed was transposed too.
 * Adding 0 clears the signs of zeros, which depend on how many sweeps the other lanes took. */
OUTLINE void take_vectors(const grid *to, const band *b, const vec *own, const vec *other)
{
    const grid x = *to;
    const mask is_reversed = b->is_reversed;
    for (ptrdiff_t j = 0, n = b->n; j < n; j++, own += b->pitch, other += b->pitch) {
        if (b->is_alone)
            for (ptrdiff_t i = 0; i < n; i++)
                AT(x, i, j) = constant(
                    (is_reversed[0] ? ((const real *)other)[n - 1 - i] : ((const real *)own)[i]) + 0, 0);
        else
            for (ptrdiff_t i = 0; i < n; i++)
                AT(x, i, j) = from_real(pick(is_reversed, other[n - 1 - i], own[i]) + 0);
    }
}

OUTLINE void put_values(const lad_matrix_args *args, band *b, const vec *unit, lane_group g)
{
    real *values[LANES];
    find_matrices(values, args->values, args->values_stride, g);
    for (ptrdiff_t k = 0; k < b->n; k++)
        scatter_element(b->d[k] * *unit, values, k);
    put_failures(args->info, g, b->fails, LAD_INFO_RETRY);
}

INLINE lad_packed packed_of(lad_matrices operand)
{
    return (lad_packed){operand.data, operand.stride, false};
}

/* An upper triangle is taken as the lower one that mirrors it. */
static void syevd_groups(const lad_call *call, int64_t first, int64_t end)
{
    const lad_matrix_args *args = call->matrix;
    const ptrdiff_t n = args->n;
    const bool is_upper = args->part == LAD_PART_UPPER;
    num factors[IMAGE_VECTORS], results[IMAGE_VECTORS], taus[MAX_ORDER];
    vec turned[IMAGE_VECTORS];
    const route in = route_of(packed_of(args->a), n, n, args->part, factors),
                again = route_of(packed_of(args->a), n, n, LAD_PART_ALL, factors),
                out = route_of(packed_of(args->a), n, n, LAD_PART_ALL, results);
    const grid a = is_upper ? transposed(in.image) : in.image, below = from(out.image, 1, 0);
    reflectors q = {from(a, 1, 0), n - 1, n - 1, .taus = taus};
    band b;
    b.left = args->vectors == LAD_VECTORS_NONE ? NULL : turned;
    b.right = NULL;
    b.n = n;
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, packed_of(args->a));
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        q.is_alone = b.is_alone = g.count == 1;
        look_further(&ahead);
        gather(&in, g, &ahead);
        const vec unit = scale_to_top(&a, n, n, true, is_upper);
        tridiagonalize(&a, taus, &b, &ahead);
        diagonalize_tridiagonal(&b);
        sort_band(&b, false);
        put_values(args, &b, &unit, g);
        if (!b.left)
            continue;
        take_vectors(&out.image, &b, b.left, b.left);
        multiply_by_q(&q, BY_Q, &below, n, &ahead);
        if (!in_every_lane(~b.fails)) {
            gather(&again, g, &ahead);
            for (ptrdiff_t j = 0; j < n; j++)
                for (ptrdiff_t i = 0; i < n; i++)
                    AT(out.image, i, j) = choose(b.fails, AT(again.image, i, j), AT(out.image, i, j));
        }
        scatter(&out, g, &ahead);
    }
}

INLINE void make_values_positive(band *b)
{
    for (ptrdiff_t j = 0; j < b->n; j++) {
        const mask sign = (mask)b->d[j] & ~WHOLE_MAX;
        b->d[j] = magnitude(b->d[j]);
        for (ptrdiff_t i = 0; b->right && i < b->height; i++)
            b->right[i + j * b->pitch] = (vec)((mask)b->right[i + j * b->pitch] ^ sign);
    }
}

static void gesvd_groups(const lad_call *call, int64_t first, int64_t end)
{
    const lad_matrix_args *args = call->matrix;
    const ptrdiff_t m = args->m, n = args->n, u_columns = args->vectors == LAD_VECTORS_FULL ? m : n;
    const bool has_vectors = args->vectors != LAD_VECTORS_NONE;
    num factors[IMAGE_VECTORS], results[IMAGE_VECTORS], taus[2][MAX_ORDER];
    vec turned[2][IMAGE_VECTORS];
    const route a = route_of(packed_of(args->a), m, n, LAD_PART_ALL, factors),
                u = route_of(packed_of(args->b), m, u_columns, LAD_PART_ALL, results),
                vh = route_of(packed_of(args->c), n, n, LAD_PART_ALL, results);
    const grid v = transposed(vh.image), below = from(v, 1, 0);
    reflectors q = {a.image, m, n, .taus = taus[0]},
               p = {from(transposed(a.image), 1, 0), n - 1, n - 1, .taus = taus[1]};
    band b;
    b.left = has_vectors ? turned[0] : NULL;
    b.right = has_vectors ? turned[1] : NULL;
    b.n = n;
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, packed_of(args->a));
    look_at(&ahead, packed_of(args->b));
    look_at(&ahead, packed_of(args->c));
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        q.is_alone = p.is_alone = b.is_alone = g.count == 1;
        look_further(&ahead);
        gather(&a, g, &ahead);
        const vec unit = scale_to_top(&a.image, m, n, false, false);
        bidiagonalize(&q, &p, &b, &ahead);
        diagonalize_bidiagonal(&b);
        make_values_positive(&b);
        sort_band(&b, true);
        put_values(args, &b, &unit, g);
        if (!has_vectors)
            continue;
        if (m > n)
            set_identity(&u.image, m, u_columns);
        take_vectors(&u.image, &b, b.left, b.right);
        multiply_by_q(&q, BY_Q, &u.image, u_columns, &ahead);
        scatter(&u, g, &ahead);
        take_vectors(&v, &b, b.right, b.left);
        multiply_by_q(&p, BY_Q, &below, n, &ahead);
        scatter(&vh, g, &ahead);
    }
}

#endif
