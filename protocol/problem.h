/* Random test problems, for the benchmarks and for calibration. They are the same in every run. */
#ifndef LAD_PROTOCOL_PROBLEM_H
#define LAD_PROTOCOL_PROBLEM_H

#include "protocol/ops/plan.h"

typedef enum lad_structure {
    LAD_STRUCTURE_GENERAL,
    LAD_STRUCTURE_HERMITIAN,
    LAD_STRUCTURE_LOWER, /* the other triangle is zero */
    LAD_STRUCTURE_UPPER
} lad_structure;

/* How to fill a matrix or a batch. With only a seed, the entries are those of the op `random`, uniform in
 * [0, 1). An i32 tensor gets pivots. */
typedef struct lad_recipe {
    uint64_t seed;
    double radius;   /* if not 0, the entries are uniform in [-radius, radius) */
    double shift;    /* added to the diagonal */
    int64_t below;   /* which begins in this row */
    bool swaps_rows; /* the shift goes on another cyclic diagonal, so that LU must pivot */
    lad_structure structure;
} lad_recipe;

/* Fills one of so many equal parts of a tensor that is not empty, so that threads can share the work. */
void lad_recipe_fill(const lad_recipe *recipe, const lad_tensor *tensor, int part, int parts);

typedef struct lad_problem_size {
    lad_dtype dtype;
    int64_t order, batch;
    int64_t columns; /* of the input b. 0 stands for the order in a product, and for 1 in a solve */
} lad_problem_size;

/* An op on square matrices. It points into itself, so it must stay where it was planned. */
typedef struct lad_problem {
    lad_plan plan;
    lad_plan_input inputs[LAD_MAX_NAMED_INPUTS];
    int64_t columns; /* 0 if the op has no input b */
    double input_bytes, output_bytes;
} lad_problem;

/* Allocates nothing. NULL `options` are the op's defaults. */
lad_status lad_problem_plan(lad_problem *problem, const lad_op *op, const lad_options *options,
                            lad_problem_size size, lad_error *err);
/* Writes values for that input on which the op succeeds. */
void lad_problem_fill(const lad_problem *problem, int input, void *data);

#endif
