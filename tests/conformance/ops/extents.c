/* The shapes that ops are tried on. Backends change routine at orders 32 and 64 and at batches of 8. */
#include "tests/conformance/ops/subjects.h"

/* Both inputs have this batch. */
#define BATCH(...) DIMS(__VA_ARGS__), DIMS(__VA_ARGS__)
#define SINGLE \
    {0},       \
    {          \
        0      \
    }

const extent matrix_extents[] = {
    {CROSSED, 5, 5, 3, BATCH(2)},
    {CROSSED, 6, 3, 2, SINGLE},
    {CROSSED, 3, 6, 2, SINGLE},
    /* Empty, and of order 1. */
    {LIGHT, 0, 0, 2, SINGLE},
    {LIGHT, 0, 0, 2, BATCH(3)},
    {LIGHT, 3, 3, 0, BATCH(2)},
    {LIGHT, 0, 3, 2, BATCH(2)},
    {LIGHT, 3, 0, 2, BATCH(2)},
    {LIGHT, 3, 3, 2, BATCH(0)},
    {LIGHT, 3, 3, 2, DIMS(2, 0), DIMS(1)},
    {LIGHT, 3, 3, 2, {0}, DIMS(0)},
    {LIGHT, 1, 1, 1, SINGLE},
    {LIGHT, 1, 1, 4, BATCH(9)},
    {LIGHT, 1, 7, 1, BATCH(3)},
    {LIGHT, 7, 1, 3, BATCH(3)},
    /* Small and odd. */
    {LIGHT, 2, 2, 2, BATCH(1)},
    {LIGHT, 7, 7, 7, SINGLE},
    {LIGHT, 4, 4, 1, BATCH(2, 1, 3)},
    {LIGHT, 3, 3, 2, BATCH(1, 2, 1, 2, 1, 2)},
    {LIGHT, 8, 8, 3, BATCH(9)},
    {LIGHT, 17, 17, 5, BATCH(2)},
    {LIGHT, 13, 4, 3, BATCH(9)},
    {LIGHT, 4, 13, 5, BATCH(9)},
    /* Vectors. */
    {LIGHT, 7, 7, VECTOR, SINGLE},
    {LIGHT, 4, 4, VECTOR, DIMS(4), {0}},
    {LIGHT, 9, 4, VECTOR, DIMS(2, 3), {0}},
    {LIGHT, 4, 9, VECTOR, SINGLE},
    /* Broadcasts. */
    {LIGHT, 5, 5, 2, DIMS(3, 1), DIMS(1, 4)},
    {LIGHT, 3, 3, 4, DIMS(1, 4), DIMS(3, 1)},
    {LIGHT, 3, 3, 1, DIMS(2, 1, 3), DIMS(4, 1)},
    {LIGHT, 6, 6, 3, {0}, DIMS(9)},
    {LIGHT, 6, 6, 1, DIMS(1), DIMS(2, 5)},
    {LIGHT, 6, 6, 3, DIMS(9), {0}},
    {LIGHT, 7, 4, 2, DIMS(3, 1), DIMS(1, 4)},
    {LIGHT, 4, 7, 2, {0}, DIMS(5)},
    {MEDIUM, 65, 65, 3, {0}, DIMS(9)},
    {MEDIUM, 33, 33, 2, DIMS(2, 1), DIMS(3)},
    /* Around the thresholds. */
    {MEDIUM, 31, 31, 33, SINGLE},
    {MEDIUM, 32, 32, 2, BATCH(9)},
    {MEDIUM, 33, 33, 1, BATCH(8)},
    {MEDIUM, 32, 17, 3, BATCH(3)},
    {MEDIUM, 17, 33, 3, BATCH(3)},
    {MEDIUM, 63, 63, 5, BATCH(2)},
    {MEDIUM, 64, 64, 65, SINGLE},
    {HEAVY, 64, 64, 3, BATCH(8)},
    {HEAVY, 65, 65, 9, BATCH(9)},
    {MEDIUM, 130, 9, 2, BATCH(2)},
    {MEDIUM, 35, 70, 2, SINGLE},
    {HEAVY, 131, 131, 4, SINGLE},
    /* Past the libraries' limits on batches and right-hand sides, and cut into slices. */
    {HEAVY, 2, 2, 1, BATCH(65541)},
    {HEAVY, 2, 2, 1, DIMS(3, 1), DIMS(1, 7001)},
    {HEAVY, 2, 2, 70001, DIMS(2), DIMS(1)},
    {HEAVY, 1, 1, 524291, DIMS(1), DIMS(2)},
    {STREAMED, 2, 2, 1, BATCH(3, 7001)},
    {BULKY, 12, 12, 12, BATCH(3, 5001)},
    {LARGE, 129, 129, 130, BATCH(3)},
    {LARGE, 256, 256, 7, BATCH(2)},
    {LARGE, 301, 301, 64, SINGLE},
    {LARGE, 400, 150, 5, SINGLE},
    {LARGE, 140, 333, 5, SINGLE},
    {LARGE, 200, 200, 2, {0}, DIMS(11)},
    {LARGE, 16, 16, 4, BATCH(600)},
    {LARGE, 3, 2, 1, BATCH(65541)},
    {0},
};

/* The CPU's kernels take 2 to 16 matrices at once, and treat one right-hand side apart. */
#define SYSTEMS(n, columns, count)          \
    {                                       \
        MEDIUM, n, n, columns, BATCH(count) \
    }
#define ODD(n, count) SYSTEMS(n, 1, count), SYSTEMS(n, n, 2)
#define EVEN(n, count) SYSTEMS(n, n, count), SYSTEMS(n, 1, 2)
#define FOUR_ORDERS(n, a, b, c, d) ODD(n, a), EVEN((n) + 1, b), ODD((n) + 2, c), EVEN((n) + 3, d)

const extent small_orders[] = {
    FOUR_ORDERS(1, 33, 17, 31, 16), FOUR_ORDERS(5, 15, 8, 17, 9), FOUR_ORDERS(9, 7, 4, 5, 9),
    FOUR_ORDERS(13, 3, 8, 1, 17),   FOUR_ORDERS(17, 5, 3, 4, 9),  FOUR_ORDERS(21, 1, 5, 3, 7),
    FOUR_ORDERS(25, 4, 1, 5, 3),    FOUR_ORDERS(29, 3, 5, 9, 5),  {0},
};

const extent few_matrices[] = {
    {LIGHT, 5, 5, 2, SINGLE},
    {LIGHT, 4, 4, 3, BATCH(3, 4)},
    {LIGHT, 3, 3, 2, DIMS(3, 1), DIMS(1, 4)},
    {LIGHT, 7, 4, 2, BATCH(3)},
    {LIGHT, 4, 7, 2, BATCH(3)},
    {MEDIUM, 33, 33, 2, BATCH(3)},
    {MEDIUM, 65, 65, 2, BATCH(2)},
    {HEAVY, 2, 2, 1, BATCH(20001)},
    {MEDIUM, 14, 14, 1, BATCH(19)},
    {0},
};

#define SHAPES(weight, ...)          \
    {                                \
        weight, 0, 0, 1, __VA_ARGS__ \
    }

const extent tensor_extents[] = {
    SHAPES(CROSSED, BATCH(2, 3, 5)),
    SHAPES(LIGHT, SINGLE),
    SHAPES(LIGHT, BATCH(0)),
    SHAPES(LIGHT, BATCH(3, 0, 2)),
    SHAPES(LIGHT, BATCH(1)),
    SHAPES(LIGHT, BATCH(37)),
    SHAPES(LIGHT, BATCH(7, 1)),
    SHAPES(LIGHT, BATCH(6, 6)),
    SHAPES(LIGHT, BATCH(2, 1, 2, 3, 1, 2, 3, 2)),
    SHAPES(LIGHT, DIMS(3, 1), DIMS(1, 4)),
    SHAPES(LIGHT, DIMS(4, 5), {0}),
    SHAPES(LIGHT, {0}, DIMS(2, 3, 4)),
    SHAPES(LIGHT, DIMS(5), DIMS(2, 3, 5)),
    SHAPES(LIGHT, DIMS(2, 1, 3, 4), DIMS(5, 3, 1)),
    SHAPES(LIGHT, DIMS(1, 4), DIMS(0, 1)),
    SHAPES(MEDIUM, BATCH(2, 33, 65)),
    SHAPES(MEDIUM, DIMS(67, 1), DIMS(131)),
    SHAPES(HEAVY, BATCH(65541, 2, 2)),
    SHAPES(HEAVY, BATCH(301, 257)),
    SHAPES(LARGE, BATCH(3, 100003)),
    {0},
};
