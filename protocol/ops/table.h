/* The ops. One row drives validation, planning, the `hello` reply and the command line's help. */
#ifndef LAD_PROTOCOL_OPS_TABLE_H
#define LAD_PROTOCOL_OPS_TABLE_H

#include "protocol/ops/options.h"
#include "protocol/text.h"

#define LAD_MAX_NAMED_INPUTS 3
#define LAD_MAX_INPUTS 1024
#define LAD_MAX_OUTPUTS 3

/* Ops whose time follows their nominal flops in the same way. */
typedef enum lad_family {
    LAD_FAMILY_ELEMENTWISE, /* and every op that no other family has */
    LAD_FAMILY_MATMUL,
    LAD_FAMILY_CHOLESKY,
    LAD_FAMILY_LU,
    LAD_FAMILY_VECTOR_SOLVE,
    LAD_FAMILY_MATRIX_SOLVE,
    LAD_FAMILY_QR,
    LAD_FAMILY_EIGH,
    LAD_FAMILY_EIG,
    LAD_FAMILY_SVD,
    LAD_FAMILY_COUNT
} lad_family;

struct lad_plan;

typedef struct lad_op {
    const char *name;
    const char *summary;
    const char *inputs[LAD_MAX_NAMED_INPUTS]; /* names; the last one repeats up to max_inputs */
    int min_inputs, max_inputs;
    const char *outputs[LAD_MAX_OUTPUTS]; /* all that it can give; see lad_op_output_count */
    const lad_option *const *options;     /* NULL-terminated */
    uint32_t dtypes;                      /* that its data inputs may have */
    uint32_t data_inputs;                 /* bit i: named input i has the op's one dtype */
    uint32_t number_inputs;               /* bit i: named input i may be a bare number */
    bool batched;                         /* a matrix op: it runs in slices and can stream */
    bool iterative;                       /* its time depends on the values */
    lad_family family;                    /* the cost model has one curve for each */
    lad_status failure;                   /* what info > 0 means; LAD_OK if the op has no info */
    lad_status (*rule)(struct lad_plan *plan, lad_error *err);
} lad_op;

extern const lad_op lad_ops[];
extern const size_t lad_op_count;

/* NULL if there is no such op. */
const lad_op *lad_op_find(lad_text name);

#endif
