/* MAX, MIN, ARGMAX and ARGMIN in every real dtype are one search, for the greatest of signed integer keys. */
#ifndef LAD_BACKENDS_ORDER_H
#define LAD_BACKENDS_ORDER_H

#include "protocol/half.h"
#include "protocol/ops/functions.h"

/* How an element's bits, read as a signed integer of its width, become its key. */
typedef struct lad_order {
    int64_t top;       /* the greatest key, which every NaN has */
    int64_t magnitude; /* the bits below the sign of a floating dtype; else 0 */
    int64_t infinity;
    int64_t flip; /* turns an unsigned order into a signed one, and the least into the greatest */
    bool is_bool;
    bool gives_place; /* then -0 ties with 0 */
} lad_order;

static inline lad_order lad_order_of(lad_dtype dtype, lad_reduction reduction)
{
    const int64_t top = INT64_MAX >> (64 - 8 * lad_dtype_bytes(dtype));
    const int fraction = dtype == LAD_F64 ? 52 : dtype == LAD_F32 ? 23 : dtype == LAD_F16 ? 10 : 7;
    const int64_t magnitude = lad_dtype_in(dtype, LAD_DTYPES_EXACT) ? 0 : top;
    const bool is_unsigned = dtype >= LAD_U8 && dtype <= LAD_U64;
    const bool least = reduction == LAD_REDUCE_MIN || reduction == LAD_REDUCE_ARGMIN;
    const lad_order order = {top,
                             magnitude,
                             magnitude >> fraction << fraction,
                             (is_unsigned ? ~top : 0) ^ (least ? -1 : 0),
                             dtype == LAD_BOOL,
                             lad_reduction_gives_place(reduction)};
    return order;
}

/* In the arithmetic of the signed `type`, which may be as narrow as the element, so that a loop vectorises.
 */
#define LAD_ORDER_KEY(type, order, bits)                                                   \
    ((type)((bits) & (type)(order).magnitude) > (type)(order).infinity ? (type)(order).top \
     : sizeof(bits) == 1 && (order).is_bool                                                \
         ? (type)(((bits) != 0) ^ (type)(order).flip)                                      \
         : (type)(((bits) < 0 ? (type)(((bits) ^ (type)(order).magnitude) +                \
                                       (type)((order).magnitude & (order).gives_place))    \
                              : (bits)) ^                                                  \
                  (type)(order).flip))

/* The bits of an element that has that key, unless the order `gives_place`. */
LAD_PORTABLE int64_t lad_order_bits(const lad_order *order, int64_t key)
{
    const int64_t bits = key ^ order->flip;
    return order->magnitude && key == order->top ? key : bits < 0 ? bits ^ order->magnitude : bits;
}

#endif
