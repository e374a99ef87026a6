/* The reductions, with NumPy's meaning. */
#ifndef LAD_PROTOCOL_OPS_REDUCTIONS_H
#define LAD_PROTOCOL_OPS_REDUCTIONS_H

#include "protocol/tensor.h"

typedef enum lad_reduction {
    LAD_REDUCE_SUM,
    LAD_REDUCE_SUM_ABS,
    LAD_REDUCE_NORM,
    LAD_REDUCE_PROD,
    LAD_REDUCE_MEAN,
    LAD_REDUCE_VAR,
    LAD_REDUCE_STD,
    LAD_REDUCE_ANY,
    LAD_REDUCE_ALL,
    LAD_REDUCE_MAX,
    LAD_REDUCE_MIN,
    LAD_REDUCE_ARGMAX,
    LAD_REDUCE_ARGMIN,
    LAD_REDUCE_COUNT
} lad_reduction;

/* What a reduction takes as an op, and the lad_dtype_rule of its result. Macros, for the op table. */
#define LAD_REDUCTION_DTYPES(id)                                              \
    ((id) >= LAD_REDUCE_MAX                              ? LAD_DTYPES_ORDERED \
     : (id) >= LAD_REDUCE_ANY                            ? LAD_DTYPES_ALL     \
     : (id) <= LAD_REDUCE_SUM || (id) == LAD_REDUCE_PROD ? LAD_DTYPES_NUMBERS \
                                                         : LAD_DTYPES_FLOATING)
#define LAD_REDUCTION_RESULT(id)                                                                  \
    ((id) >= LAD_REDUCE_ARGMAX                                                     ? LAD_AS_INDEX \
     : (id) == LAD_REDUCE_ANY || (id) == LAD_REDUCE_ALL                            ? LAD_AS_BOOL  \
     : (id) == LAD_REDUCE_NORM || (id) == LAD_REDUCE_VAR || (id) == LAD_REDUCE_STD ? LAD_AS_REAL  \
                                                                                   : LAD_AS_DATA)

/* It measures distances from the mean. */
static inline bool lad_reduction_is_spread(lad_reduction reduction)
{
    return reduction == LAD_REDUCE_VAR || reduction == LAD_REDUCE_STD;
}

/* Such a reduction picks one element, and so needs one. */
static inline bool lad_reduction_is_extreme(lad_reduction reduction)
{
    return reduction >= LAD_REDUCE_MAX;
}

static inline bool lad_reduction_gives_place(lad_reduction reduction)
{
    return reduction == LAD_REDUCE_ARGMAX || reduction == LAD_REDUCE_ARGMIN;
}

#endif
