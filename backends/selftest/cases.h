/* What the cases, one for each primitive, are written with. A case fills in a trial's operands and
 * arguments, and says what it expects. Where the answer is not unique it names a judge. */
#ifndef LAD_BACKENDS_SELFTEST_CASES_H
#define LAD_BACKENDS_SELFTEST_CASES_H

#include "backends/selftest/arena.h"
#include "backends/selftest/reference.h"
#include "backends/selftest/trial.h"
#include "protocol/least.h"

#define LAD_TRIAL_GUARD_BYTES 64

typedef struct lad_trial lad_trial;

struct lad_trial {
    lad_trial_plan plan;
    lad_dtype dtype;
    bool is_complex, extreme;
    bool padded; /* a matrix that may be a part of a larger one is so */
    lad_call call;
    union {
        lad_matrix_args matrix;
        lad_map_args map;
        lad_reduce_args reduce;
        lad_evaluate_args evaluate;
        lad_scan_args scan;
        lad_sort_args sort;
        lad_search_args search;
        lad_sequence_args sequence;
        lad_gather_args gather;
        lad_random_args random;
        lad_sparse_args sparse;
        lad_fused_args fused;
    };
    /* Runs if the operands are as expected, and may use the six fields below. */
    void (*judge)(lad_trial *t, int64_t index);
    lad_test_operand *a, *b, *c, *values;
    lad_number *numbers;
    lad_number *column; /* room for lad_product_column */

    int turn, turns_needed, choices;
    uint64_t draws;
    char options[160];
    lad_error failure;
    lad_test_arena arena;
    lad_test_operand operands[6];
    size_t operand_count;
    unsigned char after_workspace[LAD_TRIAL_GUARD_BYTES];
    lad_trial *next;
};

typedef void lad_case(lad_trial *t);
#define LAD_DECLARE_CASE(constant, name) lad_case lad_case_##name;
LAD_PRIMITIVE_LIST(LAD_DECLARE_CASE)

/* One of 0 .. count - 1 for the option `name`, which a failure's message gives. */
int lad_choose(lad_trial *t, const char *name, int count);
int64_t lad_draw_below(lad_trial *t, int64_t bound);
/* Each part is in [-1, 1). Real unless the trial is complex. */
lad_number lad_draw(lad_trial *t);
/* The error allowed in a result of size 1 that has `terms` terms. */
double lad_rounding(const lad_trial *t, int64_t terms);
/* For judges: fails the trial, saying `what`, unless error <= tolerance. */
void lad_require(lad_trial *t, const char *what, int64_t index, double error, double tolerance);

/* The functions below leave the case at once if memory runs out. What they give ends with the trial. */

typedef enum lad_placing {
    LAD_PLACE_PACKED,
    LAD_PLACE_PART,  /* with gaps, if the trial is padded */
    LAD_PLACE_SHARED /* likewise, and one matrix for the whole batch */
} lad_placing;

/* A batch that holds NaN, or garbage if the dtype has none. */
lad_test_operand *lad_matrices_new(lad_trial *t, const char *name, lad_dtype dtype, int64_t rows,
                                   int64_t columns, lad_placing placing);
/* A batch in the trial's dtype, filled by lad_draw. */
lad_test_operand *lad_matrices_drawn(lad_trial *t, const char *name, int64_t rows, int64_t columns,
                                     lad_placing placing);
lad_test_operand *lad_vector_new(lad_trial *t, const char *name, lad_dtype dtype, int64_t length);
/* These three also set the call's arguments. info is expected to be 0. */
lad_test_operand *lad_values_new(lad_trial *t, lad_dtype dtype, int64_t length);
lad_test_operand *lad_pivots_new(lad_trial *t, int64_t length, bool shared);
lad_test_operand *lad_trial_info(lad_trial *t);
/* Zeroed memory on the host. */
static inline void *lad_trial_allocate(lad_trial *t, int64_t count, size_t element_bytes)
{
    return lad_arena_on_host(&t->arena, (size_t)count * element_bytes);
}

/* One matrix of an operand's image. */
static inline lad_test_factor lad_factor_of(const lad_test_operand *x, char *image, int64_t index)
{
    return (lad_test_factor){lad_bytes_at(x, image, lad_at(x, index, 0, 0)), x->dtype, x->rows, x->columns,
                             .ld = x->device.ld};
}

/* The same matrix of numbers that lie as the operand's elements do. */
static inline lad_test_factor lad_factor_like(const lad_test_operand *x, lad_number *numbers, int64_t index)
{
    return (lad_test_factor){numbers + lad_at(x, index, 0, 0), LAD_C128, x->rows, x->columns,
                             .ld = x->device.ld};
}

static inline lad_placing lad_shared_if(bool shared)
{
    return shared ? LAD_PLACE_SHARED : LAD_PLACE_PART;
}

/* Makes the trial's matrices square, or at least as tall as wide. */
static inline int64_t lad_make_square(lad_trial *t)
{
    return t->matrix.m = t->matrix.n;
}

static inline void lad_make_tall(lad_trial *t)
{
    t->matrix.n = lad_least(t->plan.m, t->plan.n);
    t->matrix.m = t->plan.m + t->plan.n - t->matrix.n;
}

/* The shape of a trial on tensors, and ways to lay it out. */
typedef struct lad_extents {
    int rank;
    int64_t shape[LAD_MAX_RANK], elements;
} lad_extents;

typedef enum lad_form {
    LAD_FORM_PACKED,
    LAD_FORM_GAPS,         /* after each row, each matrix and so on */
    LAD_FORM_SPREAD,       /* a gap after each element */
    LAD_FORM_COLUMN_MAJOR, /* the forms before this one have their smallest stride last */
    LAD_FORM_REVERSED,     /* the first dimension runs fastest */
    LAD_FORM_ONE_ROW,      /* this and the next repeat elements */
    LAD_FORM_ONE_COLUMN,
    LAD_FORM_COUNT
} lad_form;

lad_extents lad_extents_of(const lad_trial *t);
/* Sets the strides of that form, and gives the number of elements that they span. */
int64_t lad_lay_out(const lad_extents *extents, lad_form form, int64_t stride[LAD_MAX_RANK]);
/* The offset of the element at `position`, counted with the last dimension fastest. */
int64_t lad_locate(const lad_extents *extents, const int64_t *stride, int64_t position);

#endif
