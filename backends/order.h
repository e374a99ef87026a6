/* MAX, MIN, ARGMAX and ARGMIN in every real dtype are one search, for the greatest of signed integer keys. */
#ifndef LAD_BACKENDS_ORDER_H
#define LAD_BACKENDS_ORDER_H

#include "protocol/half.h"
#include "protocol/ops/functions.h"

/* How an element's bits, read as a signed integer of its width, become its key. Floating numbers in order
 * have NaNs at both ends. Their keys are shifted down until those at the lower end wrap round to the upper.
 */
typedef struct lad_order {
    int64_t top;       /* the greatest key */
    int64_t magnitude; /* the bits below the sign of a floating dtype; else 0 */
    int64_t flip;      /* turns an unsigned order into a signed one, and the least into the greatest */
    int64_t shift;     /* how many NaNs have each sign */
    int64_t first_nan, lower_zero; /* keys; `top` and 0 unless the dtype is floating */
    bool is_bool, gives_place;
} lad_order;

static inline lad_order lad_order_of(lad_dtype dtype, lad_reduction reduction)
{
    const int64_t top = INT64_MAX >> (64 - 8 * lad_dtype_bytes(dtype));
    const bool floating = !lad_dtype_in(dtype, LAD_DTYPES_EXACT);
    const int fraction = dtype == LAD_F64 ? 52 : dtype == LAD_F32 ? 23 : dtype == LAD_F16 ? 10 : 7;
    const int64_t shift = floating ? (INT64_C(1) << fraction) - 1 : 0;
    const bool is_unsigned = dtype >= LAD_U8 && dtype <= LAD_U64;
    const bool least = reduction == LAD_REDUCE_MIN || reduction == LAD_REDUCE_ARGMIN;
    const lad_order order = {top,
                             floating ? top : 0,
                             (is_unsigned ? ~top : 0) ^ (least ? -1 : 0),
                             shift,
                             top - 2 * shift + floating,
                             -shift - floating,
                             dtype == LAD_BOOL,
                             lad_reduction_gives_place(reduction)};
    return order;
}

/* These compute in the signed `type`, which is as narrow as the element, so that a loop vectorises. */
#define LAD_ORDER_KEY(type, order, bits)                                                                     \
    ((type)((uint64_t)(type)((sizeof(type) == 1 && (order).is_bool ? (type)((bits) != 0) : (bits)) ^         \
                             ((bits) < 0 ? (type)((order).flip ^ (order).magnitude) : (type)(order).flip)) - \
            (uint64_t)(order).shift))
/* The least key that ties with `key` when a place is sought: all NaNs tie, and so do -0 and 0. */
#define LAD_ORDER_TIED(type, order, key)                                 \
    ((type)((key) > (type)(order).first_nan   ? (type)(order).first_nan  \
            : (key) == (type)(-(order).shift) ? (type)(order).lower_zero \
                                              : (key)))

/* The bits of the element that has that key, or of a quiet NaN for any NaN. */
#define LAD_ORDER_UNSHIFTED(type, order, key) \
    ((type)((type)((uint64_t)(key) + (uint64_t)(order).shift) ^ (type)(order).flip))
#define LAD_ORDER_BITS(type, order, key)                          \
    ((type)((order).magnitude && (key) >= (type)(order).first_nan \
                ? (type)(order).top                               \
                : LAD_ORDER_UNSHIFTED(type, order, key) ^         \
                      (LAD_ORDER_UNSHIFTED(type, order, key) < 0 ? (type)(order).magnitude : 0)))

LAD_PORTABLE int64_t lad_order_bits(const lad_order *order, int64_t key)
{
    return LAD_ORDER_BITS(int64_t, *order, key);
}

#endif
