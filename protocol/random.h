/* Counter-based random numbers (Philox 4x32-10, Salmon et al. 2011). An element depends only on the seed
 * and its position, so every device and thread count draws the same tensor. */
#ifndef LAD_PROTOCOL_RANDOM_H
#define LAD_PROTOCOL_RANDOM_H

#include "protocol/half.h"

#include <math.h>

#define LAD_PHILOX_TURNS 10
/* One turn on the four words x. Each is the low half of a 64-bit integer, or of each lane of a vector.
 * `times` gives the whole product of such a word and a constant. */
#define LAD_PHILOX_TURN(type, x, seed, turn, times)                                  \
    do {                                                                             \
        const type p = times((x)[0], 0xd2511f53U), q = times((x)[2], 0xcd9e8d57U);   \
        (x)[0] = q >> 32 ^ (x)[1] ^ ((seed) + (uint64_t)(turn)*0x9e3779b9U);         \
        (x)[1] = q;                                                                  \
        (x)[2] = p >> 32 ^ (x)[3] ^ (((seed) >> 32) + (uint64_t)(turn)*0xbb67ae85U); \
        (x)[3] = p;                                                                  \
    } while (0)
/* Part 0 or 1 of the bits, after the last turn. */
#define LAD_PHILOX_BITS(x, part) ((x)[2 * (part) + 1] << 32 | ((x)[2 * (part)] & UINT32_MAX))
#define LAD_PHILOX_TIMES(word, constant) ((uint64_t)(uint32_t)(word) * (constant))

LAD_PORTABLE void lad_philox(uint64_t seed, uint64_t position, uint64_t bits[2])
{
    uint64_t x[4] = {position, position >> 32, 0, 0};
    for (int turn = 0; turn < LAD_PHILOX_TURNS; turn++)
        LAD_PHILOX_TURN(uint64_t, x, seed, turn, LAD_PHILOX_TIMES);
    for (int64_t part = 0; part < 2; part++)
        bits[part] = LAD_PHILOX_BITS(x, part);
}

/* In [0, 1), and exact in a type with `digits` bits of precision. */
LAD_PORTABLE double lad_uniform_of(uint64_t bits, int digits)
{
    return (double)(int64_t)(bits >> (64 - digits)) * (1 / (double)(UINT64_C(1) << digits));
}

/* Both parts of an element. */
LAD_PORTABLE void lad_draw_uniform(uint64_t seed, uint64_t position, int digits, double parts[2])
{
    uint64_t bits[2];
    lad_philox(seed, position, bits);
    for (int i = 0; i < 2; i++)
        parts[i] = lad_uniform_of(bits[i], digits);
}

/* Box and Muller turn two uniform numbers u and v into a point whose coordinates are normal. This takes
 * log(1 - u), and the next takes v. */
LAD_PORTABLE double lad_normal_radius(double logarithm, int is_complex)
{
    return sqrt((is_complex ? -1 : -2) * logarithm);
}

LAD_PORTABLE double lad_normal_angle(double uniform)
{
    return 6.283185307179586 * uniform;
}

/* A normal element of variance 1. A real one is parts[0]. */
LAD_PORTABLE void lad_draw_normal(uint64_t seed, uint64_t position, int is_complex, double parts[2])
{
    lad_draw_uniform(seed, position, 53, parts);
    const double radius = lad_normal_radius(log(1 - parts[0]), is_complex),
                 angle = lad_normal_angle(parts[1]);
    parts[0] = radius * cos(angle);
    parts[1] = is_complex ? radius * sin(angle) : 0;
}

#endif
