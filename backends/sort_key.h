/* The order of SORT and SEARCH in every dtype, as that of unsigned keys. It is NumPy's: -0 ties with 0, NaNs
 * tie and come last, and complex numbers go by their real parts first. A descending order turns the numbers
 * round, and keeps NaNs last. */
#ifndef LAD_BACKENDS_SORT_KEY_H
#define LAD_BACKENDS_SORT_KEY_H

#include "backends/order.h"

typedef struct lad_sort_order {
    lad_order of_part;
    int part_bytes, parts;
} lad_sort_order;

/* As many bits as the element has, from the top of `high` on. The rest are 0. */
typedef struct lad_sort_key {
    uint64_t high, low;
} lad_sort_key;

static inline lad_sort_order lad_sort_order_of(lad_dtype dtype, bool descending)
{
    const lad_dtype part = lad_dtype_real(dtype);
    const lad_sort_order order = {lad_order_of(part, descending ? LAD_REDUCE_MIN : LAD_REDUCE_MAX),
                                  (int)lad_dtype_bytes(part), part == dtype ? 1 : 2};
    return order;
}

#define LAD_RETURN_TIED_KEY(type)                                   \
    do {                                                            \
        const type bits = ((const type *)data)[index];              \
        const type key = LAD_ORDER_KEY(type, order->of_part, bits); \
        return LAD_ORDER_TIED(type, order->of_part, key);           \
    } while (0)

/* The signed key of a real element, or of a part of a complex one. */
LAD_PORTABLE int64_t lad_part_key(const lad_sort_order *order, const void *data, int64_t index)
{
    if (order->part_bytes == 8)
        LAD_RETURN_TIED_KEY(int64_t);
    if (order->part_bytes == 4)
        LAD_RETURN_TIED_KEY(int32_t);
    if (order->part_bytes == 2)
        LAD_RETURN_TIED_KEY(int16_t);
    LAD_RETURN_TIED_KEY(int8_t);
}

LAD_PORTABLE uint64_t lad_raised_key(const lad_sort_order *order, int64_t part_key)
{
    return (uint64_t)part_key << (64 - 8 * order->part_bytes) ^ UINT64_C(1) << 63;
}

LAD_PORTABLE lad_sort_key lad_sort_key_at(const lad_sort_order *order, const void *data, int64_t index)
{
    int64_t first = lad_part_key(order, data, index * order->parts);
    lad_sort_key key = {lad_raised_key(order, first), 0};
    if (order->parts == 1)
        return key;
    /* After the numbers come x + NaN i by x, then NaN + y i by y, then NaN + NaN i. */
    const int64_t nan = order->of_part.first_nan;
    int64_t second = lad_part_key(order, data, 2 * index + 1);
    if (first == nan) {
        first = nan + 1;
    } else if (second == nan) {
        second = first;
        first = nan;
    }
    key.high = lad_raised_key(order, first);
    if (order->part_bytes == 8)
        key.low = lad_raised_key(order, second);
    else
        key.high |= lad_raised_key(order, second) >> 32;
    return key;
}

LAD_PORTABLE bool lad_key_is_nan(const lad_sort_order *order, lad_sort_key key)
{
    return order->of_part.magnitude && key.high >= lad_raised_key(order, order->of_part.first_nan);
}

/* Whether a search for `value` goes on beyond `key`. */
LAD_PORTABLE bool lad_key_is_passed(lad_sort_key key, lad_sort_key value, bool passes_ties)
{
    return (key.high < value.high) |
           ((key.high == value.high) & ((key.low < value.low) | (passes_ties & (key.low == value.low))));
}

/* Whether the element at `place`, where a search for `value` has ended on the left, equals it. */
LAD_PORTABLE bool lad_key_is_at(const lad_sort_order *order, const void *sorted, int64_t place,
                                lad_sort_key value)
{
    const lad_sort_key key = lad_sort_key_at(order, sorted, place);
    return (key.high == value.high) & (key.low == value.low) & !lad_key_is_nan(order, value);
}

#endif
