/* The reductions, with NumPy's meaning. */
#ifndef LAD_PROTOCOL_OPS_REDUCTIONS_H
#define LAD_PROTOCOL_OPS_REDUCTIONS_H

#include "protocol/tensor.h"

typedef enum lad_reduction {
    /* LAD_DTYPES_LAPACK. */
    LAD_REDUCE_SUM,     /* carried in f64, without overflow on the way */
    LAD_REDUCE_SUM_ABS, /* this and the next give the real dtype */
    LAD_REDUCE_NORM,    /* 2-norm; squares neither overflow nor underflow on the way */
    LAD_REDUCE_PROD,
    LAD_REDUCE_MEAN,
    LAD_REDUCE_VAR,
    LAD_REDUCE_STD,
    LAD_REDUCE_ANY,
    LAD_REDUCE_ALL,
    /* LAD_DTYPES_ORDERED. A NaN wins. */
    LAD_REDUCE_MAX,
    LAD_REDUCE_MIN,
    LAD_REDUCE_ARGMAX, /* this and the next give the least place that has the extreme, as i64 */
    LAD_REDUCE_ARGMIN,
    LAD_REDUCE_COUNT
} lad_reduction;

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
