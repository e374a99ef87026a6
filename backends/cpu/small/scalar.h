/* A number in each lane: real, or complex if LANE_COMPLEX is 1. A kernel written on `num` serves both.
 *
 * Every sum of products here has one way to be contracted, so that its bits do not depend on its place. */
#ifndef LAD_BACKENDS_CPU_SMALL_SCALAR_H
#define LAD_BACKENDS_CPU_SMALL_SCALAR_H

#include "backends/cpu/small/vector.h"

INLINE vec higher(vec a, vec b)
{
    return pick(a > b, a, b);
}

#if LANE_COMPLEX

/* The reals in an element. */
#define PARTS 2

typedef struct num {
    vec re, im;
} num;

/* A real number drops `im`. */
INLINE num num_of(vec re, vec im)
{
    return (num){re, im};
}

INLINE vec real_part(num a)
{
    return a.re;
}

INLINE vec imaginary_part(num a)
{
    return a.im;
}

#else

#define PARTS 1

typedef vec num;

INLINE num num_of(vec re, vec im)
{
    (void)im;
    return re;
}

INLINE vec real_part(num a)
{
    return a;
}

INLINE vec imaginary_part(num a)
{
    (void)a;
    return (vec){0};
}

#endif

#define RE real_part
#define IM imaginary_part

INLINE num from_real(vec re)
{
    return num_of(re, (vec){0});
}

/* The same number in every lane. */
INLINE num constant(real re, real im)
{
    return num_of(splat(re), splat(im));
}

#define ZERO constant(0, 0)
#define ONE constant(1, 0)

INLINE num plus(num a, num b)
{
    return num_of(RE(a) + RE(b), IM(a) + IM(b));
}

INLINE num minus(num a, num b)
{
    return num_of(RE(a) - RE(b), IM(a) - IM(b));
}

INLINE num negated(num a)
{
    return num_of(-RE(a), -IM(a));
}

INLINE num conjugate(num a)
{
    return num_of(RE(a), -IM(a));
}

INLINE num scaled(num a, vec factor)
{
    return num_of(RE(a) * factor, IM(a) * factor);
}

INLINE num divided(num a, vec by)
{
    return num_of(RE(a) / by, IM(a) / by);
}

/* sum + a factor */
INLINE num plus_scaled(num sum, num a, vec factor)
{
    return num_of(RE(sum) + RE(a) * factor, IM(sum) + IM(a) * factor);
}

/* sum + a b */
INLINE num plus_product(num sum, num a, num b)
{
    const num half = plus_scaled(sum, a, RE(b));
    return LANE_COMPLEX ? num_of(RE(half) - IM(a) * IM(b), IM(half) + RE(a) * IM(b)) : half;
}

/* sum - a b */
INLINE num minus_product(num sum, num a, num b)
{
    const num half = num_of(RE(sum) - RE(a) * RE(b), IM(sum) - IM(a) * RE(b));
    return LANE_COMPLEX ? num_of(RE(half) + IM(a) * IM(b), IM(half) - RE(a) * IM(b)) : half;
}

INLINE num product_of(num a, num b)
{
    return LANE_COMPLEX ? plus_product(ZERO, a, b) : scaled(a, RE(b));
}

/* sum + the real part of a conj(b) */
INLINE vec plus_dot(vec sum, num a, num b)
{
    return LANE_COMPLEX ? sum + RE(a) * RE(b) + IM(a) * IM(b) : sum + RE(a) * RE(b);
}

/* The square of the modulus, which may leave the range. */
INLINE vec squared(num a)
{
    return LANE_COMPLEX ? plus_dot((vec){0}, a, a) : RE(a) * RE(a);
}

/* |re| + |im|, by which LAPACK chooses pivots. NaN if either part is. */
INLINE vec size_of(num a)
{
    return LANE_COMPLEX ? magnitude(RE(a)) + magnitude(IM(a)) : magnitude(RE(a));
}

/* At any scale. Not finite if a is not. */
INLINE vec modulus(num a)
{
    if (!LANE_COMPLEX)
        return size_of(a);
    const vec re = magnitude(RE(a)), im = magnitude(IM(a));
    const vec large = pick(re > im, re, im),
              ratio = pick(re > im, im, re) / pick(large == 0, splat(1), large);
    return large * root(1 + ratio * ratio);
}

INLINE mask is_zero(num a)
{
    return LANE_COMPLEX ? (RE(a) == 0) & (IM(a) == 0) : RE(a) == 0;
}

INLINE num choose(mask where, num yes, num no)
{
    return num_of(pick(where, RE(yes), RE(no)), pick(where, IM(yes), IM(no)));
}

/* What divides by b: x / b is (x turn) / length. This is Smith's method, which squares nothing, so a step
 * leaves the range only if the quotient does. A small b has a long turn, so that subnormal numbers keep their
 * digits. A real b gives the bits of real division. */
typedef struct divider {
    num turn;
    vec length;
} divider;

INLINE divider divider_of(num b)
{
    if (!LANE_COMPLEX)
        return (divider){ONE, RE(b)};
    const mask is_flat = magnitude(RE(b)) >= magnitude(IM(b));
    const vec large = pick(is_flat, RE(b), IM(b)), small = pick(is_flat, IM(b), RE(b));
    const vec unit = pick(magnitude(large) > 1, splat((real)0.5),
                          pick(magnitude(large) < EPSILON / 2, splat(1 / EPSILON), splat(1))),
              ratio = small / large * unit;
    const num turned = num_of(pick(is_flat, unit, ratio), pick(is_flat, ratio, unit));
    return (divider){conjugate(turned), plus_dot((vec){0}, b, turned)};
}

INLINE num divided_by(num a, divider b)
{
    return divided(LANE_COMPLEX ? product_of(a, b.turn) : a, b.length);
}

INLINE num quotient(num a, num b)
{
    return divided_by(a, divider_of(b));
}

INLINE num reciprocal_of(num b)
{
    const divider d = divider_of(b);
    return divided(d.turn, d.length);
}

#endif
