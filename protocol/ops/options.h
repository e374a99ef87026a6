/* Every option of every op, as one struct and the table that describes it. */
#ifndef LAD_PROTOCOL_OPS_OPTIONS_H
#define LAD_PROTOCOL_OPS_OPTIONS_H

#include "protocol/number.h"
#include "protocol/ops/expression.h"

#include <msgpack.h>

typedef enum lad_option_kind {
    LAD_OPTION_FLAG,   /* bool */
    LAD_OPTION_CHOICE, /* one of `choices` */
    LAD_OPTION_INTEGER,
    LAD_OPTION_REAL,   /* finite and not negative */
    LAD_OPTION_NUMBER, /* real, or [re, im] */
    LAD_OPTION_DTYPE,
    LAD_OPTION_SHAPE,     /* a list of integers */
    LAD_OPTION_AXES,      /* an integer, or a list of them */
    LAD_OPTION_RANGES,    /* a list of [start, stop] or nil */
    LAD_OPTION_EXPRESSION /* text, as expression.h reads it */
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

#define LAD_OPTION(id, row) LAD_OPT_##id,
typedef enum lad_option_id {
#include "protocol/ops/options.inc"
    LAD_OPT_COUNT
} lad_option_id;
#undef LAD_OPTION

extern const lad_option lad_option_table[LAD_OPT_COUNT];

/* The values of the choices, in the order of their words. The first is the default. */
enum { LAD_CHOSE_N, LAD_CHOSE_T, LAD_CHOSE_C };
enum { LAD_SIDES_RIGHT, LAD_SIDES_LEFT, LAD_SIDES_BOTH, LAD_SIDES_NONE };
enum { LAD_PRECISION_FULL, LAD_PRECISION_FAST };
enum { LAD_METRIC_EUCLIDEAN, LAD_METRIC_SQEUCLIDEAN, LAD_METRIC_CITYBLOCK, LAD_METRIC_COSINE };
enum { LAD_POLAR_RIGHT, LAD_POLAR_LEFT };
enum { LAD_SIDE_LEFT, LAD_SIDE_RIGHT };
enum { LAD_ASSUME_GENERAL, LAD_ASSUME_POSITIVE, LAD_ASSUME_DETECT };
enum { LAD_MODE_REDUCED, LAD_MODE_COMPLETE, LAD_MODE_R, LAD_MODE_RAW };
enum { LAD_DRIVER_AUTO, LAD_DRIVER_QR, LAD_DRIVER_SVD };
enum { LAD_SORT_NONE, LAD_SORT_LEFT, LAD_SORT_RIGHT, LAD_SORT_INSIDE, LAD_SORT_OUTSIDE };
enum { LAD_WHICH_LARGEST, LAD_WHICH_SMALLEST, LAD_WHICH_HIGHEST, LAD_WHICH_LOWEST, LAD_WHICH_ENDS };
enum { LAD_DISTRIBUTION_NORMAL, LAD_DISTRIBUTION_UNIFORM };
enum { LAD_CHOSE_LAST, LAD_CHOSE_SUM };
enum { LAD_COMBINE_REPLACE, LAD_COMBINE_ADD, LAD_COMBINE_MAX, LAD_COMBINE_MIN };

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
    struct {
        uint64_t words[(LAD_OPT_COUNT + 63) / 64];
    } given; /* bit i: the request set option i */
    bool upper, unit_diagonal, vectors, full, verify, condition, strict, keepdims, conjugate, validate;
    bool include_initial, descending, invert, equal_nan, only_values, inverse, endpoint, return_sign;
    bool discrete, balanced, hermitian, as_complex, zero_based, core;
    int sort;
    int trans, trans_a, trans_b, precision, side, assume, mode, driver, distribution, duplicates;
    int reduce, combine, metric;
    lad_dtype dtype;
    int which;
    int64_t max_iterations, basis;
    double tolerance, absolute_tolerance;
    int64_t jitter_tries, axis, along, kth, count, seed, max_entries;
    double cutoff;
    double rcond, jitter;
    lad_number alpha, beta, value, correction, start, stop, step;
    lad_integers shape, axes;
    int64_t type;
    lad_ranges ranges;
    lad_expression expression;
} lad_options;

extern const lad_options lad_default_options;

static inline bool lad_option_given(const lad_options *options, lad_option_id id)
{
    return (options->given.words[id / 64] >> id % 64 & 1) != 0;
}

static inline void lad_option_mark_given(lad_options *options, lad_option_id id)
{
    options->given.words[id / 64] |= UINT64_C(1) << id % 64;
}

/* Of which options are given, whatever their values. */
static inline uint64_t lad_options_hash(const lad_options *options)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < LAD_COUNT_OF(options->given.words); i++)
        hash = hash * 31 + options->given.words[i];
    return hash;
}

/* A flag as 0 or 1, or a choice as the position of its word. */
static inline int lad_option_chosen(const lad_option *option, const lad_options *options)
{
    const void *field = (const char *)options + option->offset;
    return option->kind == LAD_OPTION_FLAG ? *(const bool *)field : *(const int *)field;
}

/* Checks a value and writes it to the option's field. */
lad_status lad_option_decode(const lad_option *option, const msgpack_object *value, lad_options *options,
                             lad_error *err);

/* Whether least squares goes straight to the SVD. */
static inline bool lad_options_choose_svd(const lad_options *options)
{
    return lad_option_given(options, LAD_OPT_RCOND) || lad_option_given(options, LAD_OPT_CUTOFF) ||
           options->driver == LAD_DRIVER_SVD;
}

/* The part of an axis that `ranges` selects, with 0 <= start <= stop <= extent. */
lad_range lad_options_range(const lad_options *options, int axis, int64_t extent);
/* Bit i: `axes`, which a plan has checked, selects axis i. */
uint32_t lad_options_axes(const lad_options *options, int rank);

#endif
