/* One case: an op's inputs and options, what should come back, what did, and the verdict. */
#ifndef LAD_TESTS_CONFORMANCE_TRIAL_H
#define LAD_TESTS_CONFORMANCE_TRIAL_H

#include "tests/conformance/harness/subject.h"
#include "tests/conformance/reference/generate.h"
#include "tests/conformance/reference/scratch.h"

#define MAX_OPTIONS 10
#define MAX_CHOICES 16
/* LAPACK's own threshold for a scaled residual. */
#define RESIDUAL_LIMIT 30

/* Counts through every combination of the choices that a case makes. */
typedef struct odometer {
    int digit[MAX_CHOICES], base[MAX_CHOICES], used;
} odometer;

typedef enum delivery { INLINE, BARE_NUMBER, PUT, MADE_ON_DEVICE } delivery;

typedef struct operand {
    array x;
    dims batch; /* for a matrix op, x is a batch of rows x cols */
    int64_t rows, cols;
    lad_layout layout;
    delivery sent;
    const char *home; /* the device of MADE_ON_DEVICE */
    const char *name; /* if kept */
    /* A view's tensor has one more element in each row, and perhaps an axis in reverse. */
    bool is_view;
    int reversed_axis;
} operand;

typedef struct result {
    operand expected; /* dtype and shape; values too if the op has no judge of its own */
    array unit;       /* the error of each element that counts as 1; without it they must be exact */
    array has_signs;  /* if given, true for each element whose zeros must have the right sign */
    array got;
} result;

typedef enum option_kind { FLAG, INTEGER, NUMBER, WORD, INTEGERS, RANGES } option_kind;

typedef struct option {
    const char *key;
    option_kind kind;
    value number;
    const char *word;
    int64_t integers[2 * LAD_MAX_RANK];
    int count;
} option;

/* What an op takes its first input for. */
typedef enum structure { GENERAL, HERMITIAN, POSITIVE, TRIANGULAR, PACKED_LU } structure;
typedef enum checking { CHECK_BY_DEFAULT, CHECKED, UNCHECKED } checking;
typedef enum report { RESIDUAL, RCOND, JITTER, REPORT_COUNT } report;
extern const char *const report_names[REPORT_COUNT];

struct trial {
    const subject *subject;
    const extent *extent;
    lad_dtype dtype;
    int number; /* within its test */
    scratch_block *mark;
    source random;
    odometer *crossing; /* NULL: every choice is drawn */
    bool plain;         /* well-conditioned data at full precision, and nothing that is refused */

    const char *device;
    operand inputs[MAX_INPUTS];
    option options[MAX_OPTIONS];
    result outputs[MAX_OUTPUTS];
    int input_count, option_count, output_count;
    lad_layout layout;
    checking check;
    bool streamed;

    dims batch;
    structure structure;
    bool upper;
    operand spectra; /* of the first input, where it was made from them */
    operand ideal;   /* what the op should take that input for, where it differs */

    /* The error that the job should end in, and what its message should hold. */
    lad_status refusal;
    const char *cause, *kind;
    int64_t position; /* the number after `cause`; negative for none */
    /* A matrix that was spoiled on purpose, and its judge. */
    int64_t odd_one;
    judge_fn *judge_odd_one;
    int odd_input, odd_info;

    lad_error outcome;
    array info, reports[REPORT_COUNT];
    int slices;

    const char *complaint_kind; /* NULL if it passed */
    char complaint[768];
    int64_t judged_matrix;
    double worst;
};

/* One matrix of the batch. */
struct item {
    matrix in[MAX_INPUTS], out[MAX_OUTPUTS], spectrum, ideal;
    int info;
    double reports[REPORT_COUNT];
};

/* A choice in [0, count): one that crossed extents go through in full, and one that is always drawn. */
int cross(trial *t, int count);
int draw(trial *t, int count);
bool one_in(trial *t, int count);
/* Moves to the next combination; false after the last. */
bool odometer_advance(odometer *meter);

/* Each rounds the values to their dtype. */
operand *add_input(trial *t, array x);
operand *add_matrices(trial *t, operand matrices);
result *expect(trial *t, array x);
/* `core` is the shape of each matrix's share: a scalar, a vector or a matrix. */
void expect_each(trial *t, lad_dtype dtype, dims core);
void expect_refusal(trial *t, lad_status status, const char *cause, int64_t position);

operand matrices_new(lad_dtype dtype, dims batch, dims core);
matrix matrix_at(const operand *matrices, int64_t index);

/* An option at its default is sometimes left out. The default of a flag is given, that of words is first. */
bool set_flag(trial *t, const char *key, bool on, bool by_default);
int set_word(trial *t, const char *key, const char *const *words, int chosen);
option *set_option(trial *t, option setting);
void set_integer(trial *t, const char *key, int64_t integer);
void set_dims(trial *t, const char *key, dims integers);
bool flag_is_on(const trial *t, const char *key);
bool word_is(const trial *t, const char *key, const char *word);
value number_of(const trial *t, const char *key, value by_default);

/* Only the first complaint of a case is kept. Both return whether all is well. */
bool require(trial *t, bool holds, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Fails unless error / unit is under the limit, or the error is exactly 0. NaN fails. */
bool require_small(trial *t, const char *what, double error, double unit);

#endif
