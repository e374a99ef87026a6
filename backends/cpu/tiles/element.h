/* Elements of PARTS reals, alone and in vectors. The parts of a complex number lie side by side. */
#ifndef LAD_BACKENDS_CPU_TILES_ELEMENT_H
#define LAD_BACKENDS_CPU_TILES_ELEMENT_H

#include "backends/cpu/small/vector.h"
#include "backends/cpu/tiles/tiles.h"

#define PARTS TILE_PARTS
/* The elements in a vector. */
#define WIDTH (LANES / PARTS)

/* Lists f(x, lane) for each lane. */
#define FOUR_LANES(f, x, first) f(x, first), f(x, (first) + 1), f(x, (first) + 2), f(x, (first) + 3)
#if LANES == 4
#define LIST_LANES(f, x) FOUR_LANES(f, x, 0)
#elif LANES == 8
#define LIST_LANES(f, x) FOUR_LANES(f, x, 0), FOUR_LANES(f, x, 4)
#else
#define LIST_LANES(f, x) FOUR_LANES(f, x, 0), FOUR_LANES(f, x, 4), FOUR_LANES(f, x, 8), FOUR_LANES(f, x, 12)
#endif

#define LANE_ACROSS(distance, lane) ((lane) ^ (distance))
#define LANE_OF_PART(part, lane) ((lane) / PARTS * PARTS + (part))
#define ELEMENT_OF_LANE(unused, lane) ((lane) / PARTS)
#define ALTERNATE_LANE(unused, lane) ((lane) % 2 * LANES + (lane))
#define SIGN_OF_LANE(unused, lane) ((lane) % 2 ? 1 : -1)
/* Each lane changes places with the one whose number differs in one bit. */
#define EXCHANGED(v, distance) SHUFFLE(v, v, LIST_LANES(LANE_ACROSS, distance))
#define POSITIONS ((mask){LIST_LANES(ELEMENT_OF_LANE, 0)})

/* Leaves in every lane of v what `join` makes of them all. */
#define FOLD(v, join)                               \
    do {                                            \
        (v) = join(v, EXCHANGED(v, 1));             \
        (v) = join(v, EXCHANGED(v, 2));             \
        if (LANES > 4)                              \
            (v) = join(v, EXCHANGED(v, 4 % LANES)); \
        if (LANES > 8)                              \
            (v) = join(v, EXCHANGED(v, 8 % LANES)); \
    } while (0)

/* `im` is 0 in a real dtype, and never computed with. */
typedef struct tile_element {
    real re, im;
} element;

INLINE element element_at(const real *at)
{
    return (element){at[0], PARTS == 2 ? at[PARTS - 1] : 0};
}

INLINE void set_element(real *at, element x)
{
    at[PARTS - 1] = x.im;
    at[0] = x.re;
}

INLINE vec vector_at(const real *at)
{
    return *(const loose_vec *)at;
}

INLINE void set_vector(real *at, vec v)
{
    *(loose_vec *)at = v;
}

INLINE real *line_of(lad_lines lines, ptrdiff_t line)
{
    return (real *)lines.data + line * lines.step * PARTS;
}

INLINE const real *entry_of(const lad_entries *t, ptrdiff_t row, ptrdiff_t column)
{
    return (const real *)t->data + (row * t->down + column * t->across) * PARTS;
}

INLINE ptrdiff_t vectors_in(ptrdiff_t elements)
{
    return (elements + WIDTH - 1) / WIDTH;
}

INLINE vec times_i(vec v)
{
    return EXCHANGED(v, 1) * (vec){LIST_LANES(SIGN_OF_LANE, 0)};
}

INLINE vec times(vec v, element x)
{
    return PARTS == 2 ? v * x.re + times_i(v) * x.im : v * x.re;
}

INLINE vec less_product(vec from, vec v, element x)
{
    return PARTS == 2 ? from - v * x.re - times_i(v) * x.im : from - v * x.re;
}

INLINE element product_of(element a, element b)
{
    return PARTS == 2 ? (element){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}
                      : (element){a.re * b.re, 0};
}

INLINE real modulus_of(real x)
{
    return _Generic(x, float : __builtin_fabsf, double : __builtin_fabs)(x);
}

/* Dividing by the larger part first keeps every step in range. */
INLINE element reciprocal_of(element x)
{
    if (PARTS == 1)
        return (element){1 / x.re, 0};
    const bool is_flat = modulus_of(x.re) >= modulus_of(x.im);
    const real large = is_flat ? x.re : x.im, small = is_flat ? x.im : x.re;
    const real ratio = small / large, scale = 1 / (large + small * ratio);
    return is_flat ? (element){scale, -ratio * scale} : (element){ratio * scale, -scale};
}

INLINE vec added(vec a, vec b)
{
    return a + b;
}

INLINE real total_of(vec v)
{
    FOLD(v, added);
    return v[0];
}

#endif
