/* What a row of the op table holds. Validation, planning, the `hello` reply and the command line's help read
 * it, and scripts/generate-ops makes the Python package's rules, the manual's tables and the tests' jobs of
 * it. */
#ifndef LAD_PROTOCOL_OPS_OP_H
#define LAD_PROTOCOL_OPS_OP_H

#include "protocol/ops/functions.h"
#include "protocol/ops/options.h"
#include "protocol/ops/reductions.h"

/* These size arrays on the stack. A row with more does not compile until they are raised. */
#define LAD_MAX_NAMED_INPUTS 6
#define LAD_MAX_OUTPUTS 3
#define LAD_MAX_INPUTS 1024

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

/* Where the outputs' shapes come from. */
typedef enum lad_shaping {
    LAD_SHAPED_BY_RULE,      /* the op's own */
    LAD_SHAPED_BY_SIGNATURE, /* the operands' core dimensions, after the batches have been broadcast */
    LAD_SHAPED_BY_BROADCAST,
    LAD_SHAPED_BY_REDUCTION, /* the input's, and the options `axis` and `keepdims` */
    LAD_SHAPED_BY_OPTION,    /* `shape` */
    LAD_SHAPED_BY_UPDATE     /* the whole tensor of the first input, which the op changes a part of */
} lad_shaping;

/* The letters of a signature. r is the lesser of m and n in the first input. */
typedef enum lad_dim { LAD_DIM_NONE, LAD_DIM_M, LAD_DIM_N, LAD_DIM_K, LAD_DIM_R, LAD_DIM_COUNT } lad_dim;

/* An input or output, with its part of the signature. */
typedef struct lad_op_operand {
    const char *name;
    lad_dtype_rule dtype;
    int rank; /* of its core */
    lad_dim dims[2];
    const lad_option *transposed_by; /* the dims change places unless this choice has its default */
    /* Of an input. */
    const char *mismatch; /* words for an error that lists two inputs and then their two extents */
    lad_dim optional;     /* an input with one dimension lacks this, and then so do the outputs */
    bool broadcasts;      /* its core dimensions may be 1, or missing */
    bool may_be_number;
    /* Of an output, unless the op's rule chooses. */
    lad_layout layout;
} lad_op_operand;

/* The outputs that an op gives when a flag or choice has a certain value. */
typedef struct lad_op_form {
    const lad_option *option;
    int value, output_count;
    lad_op_operand outputs[LAD_MAX_OUTPUTS];
} lad_op_form;

struct lad_plan;

typedef struct lad_op {
    const char *name;
    const char *summary;
    lad_op_operand inputs[LAD_MAX_NAMED_INPUTS];
    int named_inputs; /* the last of them repeats up to max_inputs */
    int min_inputs, max_inputs;
    uint32_t dtypes;                  /* that its data may have */
    const lad_op_form *forms;         /* the first that applies counts; the last has no option */
    const lad_option *const *options; /* NULL-terminated */
    lad_shaping shaping;
    lad_function function;   /* of an op that is shaped by broadcast */
    lad_reduction reduction; /* of one that is shaped by reduction, or of a scan */
    bool strided;            /* it reads a view where it lies; any other op gets a packed copy */
    bool batched;            /* it has a signature, so it runs in slices and can stream */
    bool iterative;          /* its time depends on the values */
    bool open_ended;         /* by any factor, so its jobs go to a long lane and are not merged */
    bool may_retry;          /* see lad_plan */
    lad_family family;       /* the cost model has one curve for each */
    lad_status failure;      /* what info > 0 means; LAD_OK if the op has no info */
    /* The cost: operations for each element of the result, or for each byte that a reduction reads. With a
     * signature and no rule, operations for each of m n r, and `passes` over m n elements outside GEMM. */
    double flops, passes;
    /* Optional. What the fields above cannot say: see rules.h. */
    lad_status (*rule)(struct lad_plan *plan, lad_error *err);
    const char *examples; /* jobs that succeed, in the notation of tests/support/op_examples.py */
} lad_op;

static inline const lad_op_operand *lad_op_input(const lad_op *op, int input)
{
    return &op->inputs[input < op->named_inputs ? input : op->named_inputs - 1];
}

static inline const lad_op_form *lad_op_form_of(const lad_op *op, const lad_options *options)
{
    const lad_op_form *form = op->forms;
    while (form->option && lad_option_chosen(form->option, options) != form->value)
        form++;
    return form;
}

/* Reads an op's options, which may be NULL, over their defaults. */
lad_status lad_options_decode(const lad_op *op, const msgpack_object *map, lad_options *options,
                              lad_error *err);
/* Sets one option from its value, as an entry of that map would. */
lad_status lad_options_set(const lad_op *op, lad_text name, const msgpack_object *value, lad_options *options,
                           lad_error *err);
/* These need no shapes, so a job can be checked this far before its inputs exist. */
int lad_op_output_count(const lad_op *op, const lad_options *options);
lad_status lad_op_check_input_count(const lad_op *op, size_t count, lad_error *err);

#endif
