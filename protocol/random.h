/* Counter-based random numbers (Philox 4x32-10, Salmon et al. 2011). An element depends only on the seed
 * and its position, so every device and thread count draws the same tensor. */
#ifndef LAD_PROTOCOL_RANDOM_H
#define LAD_PROTOCOL_RANDOM_H

#include "protocol/half.h"

#include <math.h>

LAD_PORTABLE void lad_philox(uint64_t seed, uint64_t position, uint64_t bits[2])
{
    uint32_t x0 = (uint32_t)position, x1 = (uint32_t)(position >> 32), x2 = 0, x3 = 0;
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    for (int turn = 0; turn < 10; turn++) {
        const uint64_t p = UINT64_C(0xd2511f53) * x0, q = UINT64_C(0xcd9e8d57) * x2;
        x0 = (uint32_t)(q >> 32) ^ x1 ^ key0;
        x1 = (uint32_t)q;
        x2 = (uint32_t)(p >> 32) ^ x3 ^ key1;
        x3 = (uint32_t)p;
        key0 += 0x9e3779b9U;
        key1 += 0xbb67ae85U;
    }
    bits[0] = (uint64_t)x1 << 32 | x0;
    bits[1] = (uint64_t)x3 << 32 | x2;
}

/* Both parts of an element, each in [0, 1) and exact in a type with `digits` bits of precision. */
LAD_PORTABLE void lad_draw_uniform(uint64_t seed, uint64_t position, int digits, double parts[2])
{
    uint64_t bits[2];
    lad_philox(seed, position, bits);
    for (int i = 0; i < 2; i++)
        parts[i] = (double)(bits[i] >> (64 - digits)) / (double)(UINT64_C(1) << digits);
}

/* A normal element of variance 1, by Box and Muller. A real one is parts[0]. */
LAD_PORTABLE void lad_draw_normal(uint64_t seed, uint64_t position, int is_complex, double parts[2])
{
    lad_draw_uniform(seed, position, 53, parts);
    const double radius = sqrt((is_complex ? -1 : -2) * log(1 - parts[0])),
                 angle = 6.283185307179586 * parts[1];
    parts[0] = radius * cos(angle);
    parts[1] = is_complex ? radius * sin(angle) : 0;
}

#endif
