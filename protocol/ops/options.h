/* Every option of every op, as one struct and the table that describes it. */
#ifndef LAD_PROTOCOL_OPS_OPTIONS_H
#define LAD_PROTOCOL_OPS_OPTIONS_H

#include "protocol/number.h"

typedef enum lad_option_kind {
    LAD_OPTION_FLAG,   /* bool */
    LAD_OPTION_CHOICE, /* one of `choices` */
    LAD_OPTION_INTEGER,
    LAD_OPTION_REAL,   /* finite and not negative */
    LAD_OPTION_NUMBER, /* real, or [re, im] */
    LAD_OPTION_DTYPE,
    LAD_OPTION_SHAPE, /* a list of integers */
    LAD_OPTION_AXES,  /* an integer, or a list of them */
    LAD_OPTION_RANGES /* a list of [start, stop] or nil */
} lad_option_kind;

typedef struct lad_option {
    const char *name;
    const char *const *choices; /* NULL-terminated */
    const char *help;           /* one line, ending with the default */
    size_t offset;              /* of its field in lad_options */
    int64_t least, most;        /* of its integers; both 0 for any 64 bits */
    lad_option_kind kind;
    bool required;
} lad_option;

/* The rows of lad_option_table. Rows may share a name, if no op has both. */
typedef enum lad_option_id {
    LAD_OPT_TRANS_A,
    LAD_OPT_TRANS_B,
    LAD_OPT_ALPHA,
    LAD_OPT_BETA,
    LAD_OPT_PRECISION,
    LAD_OPT_UPPER,
    LAD_OPT_SIDE,
    LAD_OPT_TRANS,
    LAD_OPT_UNIT_DIAGONAL,
    LAD_OPT_ASSUME,
    LAD_OPT_MODE,
    LAD_OPT_DRIVER,
    LAD_OPT_RCOND,
    LAD_OPT_VECTORS,
    LAD_OPT_FULL,
    LAD_OPT_VERIFY,
    LAD_OPT_CONDITION,
    LAD_OPT_STRICT,
    LAD_OPT_JITTER,
    LAD_OPT_JITTER_TRIES,
    LAD_OPT_AXES,
    LAD_OPT_KEEPDIMS,
    LAD_OPT_CONJUGATE,
    LAD_OPT_SHAPE,
    LAD_OPT_NEW_SHAPE,
    LAD_OPT_RANGES,
    LAD_OPT_AXIS,
    LAD_OPT_DTYPE,
    LAD_OPT_NEW_DTYPE,
    LAD_OPT_VALUE,
    LAD_OPT_DISTRIBUTION,
    LAD_OPT_SEED,
    LAD_OPT_VALIDATE,
    LAD_OPT_DUPLICATES,
    LAD_OPT_MAX_ENTRIES,
    LAD_OPT_COUNT
} lad_option_id;

extern const lad_option lad_option_table[LAD_OPT_COUNT];

/* The values of the choices, in the order of their words. The first is the default. */
enum { LAD_CHOSE_N, LAD_CHOSE_T, LAD_CHOSE_C };
enum { LAD_PRECISION_FULL, LAD_PRECISION_FAST };
enum { LAD_SIDE_LEFT, LAD_SIDE_RIGHT };
enum { LAD_ASSUME_GENERAL, LAD_ASSUME_POSITIVE };
enum { LAD_MODE_REDUCED, LAD_MODE_COMPLETE, LAD_MODE_R };
enum { LAD_DRIVER_AUTO, LAD_DRIVER_QR, LAD_DRIVER_SVD };
enum { LAD_DISTRIBUTION_NORMAL, LAD_DISTRIBUTION_UNIFORM };
enum { LAD_CHOSE_LAST, LAD_CHOSE_SUM };

typedef struct lad_integers {
    int count;
    int64_t at[LAD_MAX_RANK];
} lad_integers;

typedef struct lad_range {
    int64_t start, stop;
} lad_range;

typedef struct lad_ranges {
    int count;
    lad_range at[LAD_MAX_RANK];
} lad_ranges;

typedef struct lad_options {
    uint64_t given; /* bit i: the request set option i */
    bool upper, unit_diagonal, vectors, full, verify, condition, strict, keepdims, conjugate, validate;
    int trans, trans_a, trans_b, precision, side, assume, mode, driver, distribution, duplicates;
    lad_dtype dtype;
    int64_t jitter_tries, axis, seed, max_entries;
    double rcond, jitter;
    lad_number alpha, beta, value;
    lad_integers shape, axes;
    lad_ranges ranges;
} lad_options;

static inline bool lad_option_given(const lad_options *options, lad_option_id id)
{
    return (options->given >> id & 1) != 0;
}

/* Whether least squares goes straight to the SVD. */
static inline bool lad_options_choose_svd(const lad_options *options)
{
    return lad_option_given(options, LAD_OPT_RCOND) || options->driver == LAD_DRIVER_SVD;
}

/* The part of an axis that `ranges` selects, with 0 <= start <= stop <= extent. */
lad_range lad_options_range(const lad_options *options, int axis, int64_t extent);
/* Bit i: `axes`, which a plan has checked, selects axis i. */
uint32_t lad_options_axes(const lad_options *options, int rank);

#endif
