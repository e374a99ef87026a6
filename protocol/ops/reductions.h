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
