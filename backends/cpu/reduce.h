/* What each kind of reduction gives reduce.c, which feeds it the tiles of a walk. */
#ifndef LAD_BACKENDS_CPU_REDUCE_H
#define LAD_BACKENDS_CPU_REDUCE_H

#include "backends/cpu/cpu.h"

/* The most results that are computed together, and the most 8-byte words that one has while it grows. */
#define LAD_CPU_LANES INT64_C(1024)
#define LAD_CPU_STATE_WORDS 3
/* The most elements in a tile. */
#define LAD_CPU_MOST_TERMS 16384

/* The results that are computed together. */
typedef struct lad_cpu_group {
    const lad_reduce_args *over;
    lad_dtype dtype;        /* of the terms */
    int64_t width;          /* how many they are */
    const double *centres;  /* packed; NULL unless the reduction has them */
    double shrink, stretch; /* what a sum scales its terms by, before and after it takes away the centre */
    /* Starts a state, and feeds it all the terms of the group. */
    void (*total)(const struct lad_cpu_group *g, void *state);
    struct lad_cpu_feed *feed;
} lad_cpu_group;

/* `count` further terms for each result of a group, in packed rows that are `stride` apart. A row lies either
 * `across` the results, or along the terms of one. */
typedef struct lad_cpu_terms {
    const void *data;
    int64_t count, stride;
    bool across;
    int64_t place, place_stride; /* of the first term, and from one to the next */
} lad_cpu_terms;

/* A state is aligned, and has at most LAD_CPU_STATE_WORDS words for each result of the group. */
typedef struct lad_cpu_reducer {
    void (*start)(const lad_cpu_group *g, void *state);
    /* Gives true if no later term can change the results. */
    bool (*take)(const lad_cpu_group *g, const lad_cpu_terms *terms, void *state);
    void (*join)(const lad_cpu_group *g, void *state, const void *later);
    /* Writes the packed results, by way of the group's `total`. Their dtype is i64 for integers and places,
     * the terms' for an extreme, and else f64 or c128. */
    void (*finish)(lad_cpu_group *g, void *results);
    int least_row; /* a row that is shorter is not worth a loop of its own */
} lad_cpu_reducer;

typedef union lad_cpu_state {
    _Alignas(64) double reals[LAD_CPU_STATE_WORDS * LAD_CPU_LANES];
    int64_t words[LAD_CPU_STATE_WORDS * LAD_CPU_LANES];
} lad_cpu_state;

/* SUM, MEAN, NORM, VAR and STD in LAD_DTYPES_LAPACK. */
extern const lad_cpu_reducer lad_cpu_sums;
/* PROD in f64 and c128. */
extern const lad_cpu_reducer lad_cpu_products;
/* SUM in i64 and bool, and PROD in i64. */
extern const lad_cpu_reducer lad_cpu_integers;
const lad_cpu_reducer *lad_cpu_extremes(lad_dtype dtype);

#endif
