/* An op as the suite knows it: how to make a case of it, on which shapes, and how to judge the answer. */
#ifndef LAD_TESTS_CONFORMANCE_SUBJECT_H
#define LAD_TESTS_CONFORMANCE_SUBJECT_H

#include "tests/conformance/reference/array.h"

#define MAX_INPUTS 6
#define MAX_OUTPUTS 3
/* In place of a size: the operand has one dimension less. */
#define VECTOR (-1)

typedef struct trial trial;
typedef struct item item;
typedef void prepare_fn(trial *t);
typedef void judge_fn(trial *t, const item *one);

/* How many cases an extent is worth. */
typedef enum weight {
    END_OF_EXTENTS,
    CROSSED, /* every combination of dtype, layouts and options */
    LIGHT,
    MEDIUM,
    HEAVY,    /* one dtype, never streamed */
    STREAMED, /* one dtype, and the CPU must send several slices */
    BULKY,    /* enough bytes that a GPU cuts the batch too; whole, then streamed */
    LARGE     /* only at the thorough scale */
} weight;

/* The shapes of a case. For a matrix op, a is first x m x n and its right-hand side is second x . x k. */
typedef struct extent {
    weight weight;
    int64_t m, n, k;
    dims first, second;
} extent;

enum {
    SQUARE = 1 << 0,     /* skips extents with m != n */
    ONE_INPUT = 1 << 1,  /* skips extents that differ only in the second input */
    STREAMS = 1 << 2,    /* a batched matrix op */
    FACTORIZES = 1 << 3, /* NaN or Inf in the first input fails that matrix */
    SOLVES = 1 << 4,     /* the last input is a right-hand side */
    IN_BULK = 1 << 5,    /* runs bulky extents at the default scale too */
    LOOPED = 1 << 6,     /* a real GPU takes one matrix at a time, too slowly for the long batches */
    SPECIAL = 1 << 7,    /* a few cases that the op's main subject does not reach */
    FUSED = 1 << 8,      /* asks for no receipt, which would keep the job from a backend's fused routines */
    UPDATES = 1 << 9     /* its output is the first input's whole tensor */
};

#define BIT(dtype) (1U << (dtype))
#define REAL_TYPES (BIT(LAD_F32) | BIT(LAD_F64))
#define FLOAT_TYPES (REAL_TYPES | BIT(LAD_C64) | BIT(LAD_C128))
#define HALF_TYPES (BIT(LAD_F16) | BIT(LAD_BF16))
#define ALL_TYPES (BIT(DTYPE_COUNT) - 1)

typedef struct subject {
    const char *op;
    prepare_fn *prepare;
    judge_fn *judge; /* of each matrix; NULL compares the outputs with the values that `prepare` gave */
    const extent *extents;
    unsigned dtypes, traits;
    int variant; /* for a `prepare` that serves several ops */
} subject;

#endif
