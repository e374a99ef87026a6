/* Householder reflectors H = I - tau v v^H, with a matrix in each lane.
 *
 * They are LAPACK's: v starts with a 1 that is not stored, H^H x is real and has the sign opposite to x's
 * first entry, and tau is 0 if x is real and has nothing after that entry. */
#ifndef LAD_BACKENDS_CPU_SMALL_REFLECTORS_H
#define LAD_BACKENDS_CPU_SMALL_REFLECTORS_H

#include "backends/cpu/small/image.h"

/* A sum of squares in this range has lost nothing that counts, and has room to grow fourfold. */
#define LEAST_SQUARES (LEAST_NORMAL / EPSILON / EPSILON)
#define MOST_SQUARES (1 / LEAST_NORMAL / 2)
/* Columns whose sums are in registers at once. */
#define REFLECTED_AT_ONCE (8 / PARTS)
/* Columns that stay in the first-level cache while all the reflectors pass. */
#define PANEL_COLUMNS (8 / PARTS)
/* With fewer columns or reflectors, spreading one matrix over the lanes costs more than it saves. */
#define LEAST_SPREAD 8

/* The power of 2 at or below a size, but no less than `least`, and one that has a reciprocal. */
INLINE vec power_below(vec size, real least)
{
    const vec power = (vec)((mask)size & (mask)splat(INFINITY)), most = splat(1 / LEAST_NORMAL);
    return higher(pick(power < most, power, most), splat(least));
}

INLINE vec with_sign_of(vec size, vec sign)
{
    return (vec)((mask)size | ((mask)sign & ~WHOLE_MAX));
}

INLINE vec squares_of(const num *x, ptrdiff_t step, ptrdiff_t count)
{
    vec sum = {0};
    for (ptrdiff_t i = 0; i < count; i++)
        sum = plus_dot(sum, x[i * step], x[i * step]);
    return sum;
}

/* Turns the first column of x into H^H x's first entry, followed by the rest of v. Gives tau. */
OUTLINE num make_reflector(num *x, ptrdiff_t step, ptrdiff_t length)
{
    if (!LANE_COMPLEX && length == 1)
        return ZERO;
    const vec rest = squares_of(x + step, step, length - 1);
    vec squares = plus_dot(rest, *x, *x), unit = splat(1);
    const mask is_usual = ((length > 1 ? rest : squares) >= LEAST_SQUARES) & (squares <= MOST_SQUARES);
    mask is_done = length > 1 ? (mask){0} : IM(*x) == 0;
    if (__builtin_expect(!in_every_lane(is_usual), 0)) {
        vec sizes = magnitude(IM(*x));
        for (ptrdiff_t i = 1; i < length; i++)
            sizes += size_of(x[i * step]);
        is_done = sizes == 0;
        unit = pick(is_usual, unit, power_below(sizes + magnitude(RE(*x)), LEAST_NORMAL));
        for (ptrdiff_t i = 0; i < length; i++)
            x[i * step] = scaled(x[i * step], 1 / unit);
        squares = pick(is_usual, squares, squares_of(x, step, length));
    }
    const vec beta = pick(is_done, RE(*x), -with_sign_of(root(squares), RE(*x)));
    const num gap = choose(is_done, ONE, minus(*x, from_real(beta)));
    const num factor = LANE_COMPLEX ? divided(conjugate(gap), squared(gap)) : from_real(1 / RE(gap));
    for (ptrdiff_t i = 1; i < length; i++)
        x[i * step] = product_of(x[i * step], factor);
    *x = from_real(beta * unit);
    return choose(is_done, ZERO, divided(gap, -beta));
}

/* The first column of `v`, with `length` entries. */
typedef struct reflector {
    const num *v, *tau;
    ptrdiff_t step, length;
    bool adjoint;
} reflector;

INLINE void reflect_few(const reflector *h, grid c, int columns)
{
    const num tau = h->adjoint ? conjugate(*h->tau) : *h->tau, *v = h->v;
    const ptrdiff_t step = h->step, length = h->length;
    num sums[REFLECTED_AT_ONCE];
    UNROLLED
    for (int j = 0; j < columns; j++)
        sums[j] = AT(c, 0, j);
    for (ptrdiff_t i = 1; i < length; i++) {
        const num entry = conjugate(v[i * step]);
        UNROLLED
        for (int j = 0; j < columns; j++)
            sums[j] = plus_product(sums[j], AT(c, i, j), entry);
    }
    UNROLLED
    for (int j = 0; j < columns; j++) {
        sums[j] = plus_product(ZERO, sums[j], tau);
        AT(c, 0, j) = minus(AT(c, 0, j), sums[j]);
    }
    for (ptrdiff_t i = 1; i < length; i++) {
        const num entry = v[i * step];
        UNROLLED
        for (int j = 0; j < columns; j++)
            AT(c, i, j) = minus_product(AT(c, i, j), sums[j], entry);
    }
}

OUTLINE void reflect_columns(const reflector *h, const grid *c, ptrdiff_t columns)
{
    ptrdiff_t j = 0;
    for (; j + REFLECTED_AT_ONCE <= columns; j += REFLECTED_AT_ONCE)
        reflect_few(h, from(*c, 0, j), REFLECTED_AT_ONCE);
    if (REFLECTED_AT_ONCE > 4 && columns & 4)
        reflect_few(h, from(*c, 0, j), 4);
    if (columns & 2)
        reflect_few(h, from(*c, 0, columns & ~3), 2);
    if (columns & 1)
        reflect_few(h, from(*c, 0, columns - 1), 1);
}

/* Q = H_0 H_1 ..., where H_k lies in column k of `a` from the diagonal down. */
typedef struct reflectors {
    grid a;
    ptrdiff_t rows, count;
    num *taus;
    bool is_alone; /* all lanes hold one matrix */
} reflectors;

/* Multiplies columns first .. end - 1 of c by H_k, or by its adjoint. */
INLINE void reflect(const reflectors *q, ptrdiff_t k, bool adjoint, grid c, ptrdiff_t first, ptrdiff_t end)
{
    if (first >= end || (!LANE_COMPLEX && k == q->rows - 1))
        return;
    const grid part = from(c, k, first);
    reflect_columns(&(reflector){&AT(q->a, k, k), &q->taus[k], q->a.down, q->rows - k, adjoint}, &part,
                    end - first);
}

/* Makes H_k, and applies its adjoint to the columns after k and before `end`. */
INLINE void clear_column(const reflectors *q, ptrdiff_t k, ptrdiff_t end)
{
    q->taus[k] = make_reflector(&AT(q->a, k, k), q->a.down, q->rows - k);
    reflect(q, k, true, q->a, k + 1, end);
}

typedef enum q_use { BY_Q, BY_ADJOINT, FORMING_Q /* BY_Q, where c is the identity */ } q_use;

OUTLINE void reflect_panels(const reflectors *q, q_use use, const grid *c, ptrdiff_t columns,
                            lookahead *ahead)
{
    for (ptrdiff_t first = 0; first < columns; first += PANEL_COLUMNS) {
        const ptrdiff_t end = lesser(first + PANEL_COLUMNS, columns);
        const ptrdiff_t count = use == FORMING_Q ? lesser(q->count, end) : q->count;
        for (ptrdiff_t turn = 0; turn < count; turn++) {
            const ptrdiff_t k = use == BY_ADJOINT ? turn : count - 1 - turn;
            look_ahead(ahead);
            reflect(q, k, use == BY_ADJOINT, *c, use == FORMING_Q ? greater(first, k) : first, end);
        }
    }
}

/* Gives each lane a column of the one matrix. Columns do not mix, so each gets the bits that it would anyway.
 */
OUTLINE void reflect_spread(const reflectors *q, q_use use, grid c, ptrdiff_t columns, lookahead *ahead)
{
    num room[IMAGE_VECTORS / LANES];
    const ptrdiff_t rows = q->rows, width = (columns + LANES - 1) / LANES;
    const grid spread = {room, 1, rows | 1};
    for (ptrdiff_t j = 0; j < width * LANES; j++) {
        const num *given = &AT(c, 0, lesser(j, columns - 1));
        for (ptrdiff_t i = 0; i < rows; i++)
            for (int part = 0; part < PARTS; part++)
                ((vec *)&AT(spread, i, j / LANES))[part][j % LANES] =
                    ((const vec *)(given + i * c.down))[part][0];
    }
    reflect_panels(q, use == FORMING_Q ? BY_Q : use, &spread, width, ahead);
    for (ptrdiff_t j = 0; j < columns; j++) {
        for (ptrdiff_t i = 0; i < rows; i++) {
            const vec *parts = (const vec *)&AT(spread, i, j / LANES);
            AT(c, i, j) = constant(parts[0][j % LANES], parts[PARTS - 1][j % LANES]);
        }
    }
}

INLINE void multiply_by_q(const reflectors *q, q_use use, const grid *c, ptrdiff_t columns, lookahead *ahead)
{
    if (q->is_alone && columns >= LEAST_SPREAD && q->count >= LEAST_SPREAD)
        reflect_spread(q, use, *c, columns, ahead);
    else
        reflect_panels(q, use, c, columns, ahead);
}

/* Leaves R on and above the diagonal. */
OUTLINE void factor_qr(const reflectors *q, ptrdiff_t columns, lookahead *ahead)
{
    const ptrdiff_t width = q->is_alone ? LEAST_SPREAD : PANEL_COLUMNS;
    for (ptrdiff_t first = 0; first < columns; first += width) {
        const ptrdiff_t end = lesser(first + width, columns);
        const grid panel = from(q->a, 0, first);
        if (first > 0)
            multiply_by_q(&(reflectors){q->a, q->rows, lesser(first, q->count), q->taus, q->is_alone},
                          BY_ADJOINT, &panel, end - first, ahead);
        for (ptrdiff_t k = first; k < lesser(end, q->count); k++) {
            look_ahead(ahead);
            clear_column(q, k, end);
        }
    }
}

OUTLINE void set_identity(const grid *c, ptrdiff_t rows, ptrdiff_t columns)
{
    const grid g = *c;
    for (ptrdiff_t j = 0; j < columns; j++) {
        for (ptrdiff_t i = 0; i < rows; i++)
            AT(g, i, j) = ZERO;
        if (j < rows)
            AT(g, j, j) = ONE;
    }
}

/* Adds nothing to `poison` if x is finite, and else makes it NaN. A complex number must stay so if doubled.
 */
INLINE vec poisoned(vec poison, num x)
{
    return LANE_COMPLEX ? poison + 0 * (RE(x) + RE(x)) + 0 * (IM(x) + IM(x)) : poison + 0 * RE(x);
}

OUTLINE vec poison_of(const grid *c, ptrdiff_t rows, ptrdiff_t columns)
{
    vec poison = {0};
    for (ptrdiff_t j = 0; j < columns; j++) {
        vec own = {0};
        for (ptrdiff_t i = 0; i < rows; i++)
            own = poisoned(own, AT(*c, i, j));
        poison += own;
    }
    return poison;
}

/* 0, or `code` where a lane fails. */
INLINE void put_failures(int32_t *info, lane_group g, mask fails, int32_t code)
{
    for (ptrdiff_t lane = 0; lane < g.count; lane++)
        info[g.first + lane] = (int32_t)fails[lane] & code;
}

#endif
