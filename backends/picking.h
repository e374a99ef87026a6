/* What the CPU and the GPU share of GATHER and SCATTER. */
#ifndef LAD_BACKENDS_PICKING_H
#define LAD_BACKENDS_PICKING_H

#include "backends/primitives.h"
#include "protocol/half.h"

/* A stretch of `indexed`, from the offset `lowest` on. */
typedef struct lad_reach {
    int64_t lowest, length;
} lad_reach;

/* What the positions within `shape` can pick, in elements of size `unit`. */
static inline lad_reach lad_reach_of(const lad_gather_args *args, const int64_t *shape, int64_t unit)
{
    lad_reach reach = {0, unit};
    for (int d = -args->index_count; d < args->rank; d++) {
        const int64_t distance = unit * (d < 0 ? (args->index[-1 - d].extent - 1) * args->index[-1 - d].step
                                               : (shape[d] - 1) * args->indexed.stride[d]);
        reach.lowest += distance < 0 ? distance : 0;
        reach.length += distance < 0 ? -distance : distance;
    }
    return reach;
}

/* An index as counted from the start. It is in range if this is below the extent. */
LAD_PORTABLE uint64_t lad_index_from_start(int64_t index, int64_t extent)
{
    return (uint64_t)index + (uint64_t)(index < 0 ? extent : 0);
}

LAD_PORTABLE int64_t lad_index_at(const void *indices, lad_dtype dtype, int64_t offset)
{
    return dtype == LAD_I32 ? ((const int32_t *)indices)[offset] : ((const int64_t *)indices)[offset];
}

/* Whether MAXIMUM or MINIMUM keeps the first of two numbers. A NaN stays, and takes the place of any other.
 */
#define LAD_KEEPS(combine, held, value) \
    (((combine) == LAD_FN_MAXIMUM ? (held) >= (value) : (held) <= (value)) || (held) != (held))

/* A sum is made in `summed`, which wraps if it is an integer. */
#define LAD_COMBINE_AS(type, summed, parts)                                                              \
    {                                                                                                    \
        type x[parts], y[parts];                                                                         \
        memcpy(x, held, sizeof x);                                                                       \
        memcpy(y, value, sizeof y);                                                                      \
        for (int part = 0; part < (parts); part++)                                                       \
            x[part] = combine == LAD_FN_ADD                  ? (type)((summed)x[part] + (summed)y[part]) \
                      : LAD_KEEPS(combine, x[part], y[part]) ? x[part]                                   \
                                                             : y[part];                                  \
        memcpy(held, x, sizeof x);                                                                       \
        return;                                                                                          \
    }

LAD_PORTABLE uint16_t lad_combine_halves(bool is_f16, lad_function combine, uint16_t held, uint16_t value)
{
    const float x = is_f16 ? lad_f16_to_float(held) : lad_bf16_to_float(held),
                y = is_f16 ? lad_f16_to_float(value) : lad_bf16_to_float(value);
    if (combine == LAD_FN_ADD)
        return is_f16 ? lad_f16_from_double(x + y) : lad_bf16_from_double(x + y);
    return LAD_KEEPS(combine, x, y) ? held : value;
}

/* held = combine(held, value), for ADD, MAXIMUM and MINIMUM. It is meant for a constant dtype. */
LAD_PORTABLE __attribute__((always_inline)) void lad_combine(lad_dtype dtype, lad_function combine,
                                                             void *held, const void *value)
{
    switch (dtype) {
    case LAD_F16:
    case LAD_BF16:
        *(uint16_t *)held =
            lad_combine_halves(dtype == LAD_F16, combine, *(uint16_t *)held, *(const uint16_t *)value);
        return;
    case LAD_F32:
        LAD_COMBINE_AS(float, float, 1)
    case LAD_F64:
        LAD_COMBINE_AS(double, double, 1)
    case LAD_C64:
        LAD_COMBINE_AS(float, float, 2)
    case LAD_C128:
        LAD_COMBINE_AS(double, double, 2)
    case LAD_I8:
        LAD_COMBINE_AS(int8_t, uint8_t, 1)
    case LAD_I16:
        LAD_COMBINE_AS(int16_t, uint16_t, 1)
    case LAD_I32:
        LAD_COMBINE_AS(int32_t, uint32_t, 1)
    case LAD_I64:
        LAD_COMBINE_AS(int64_t, uint64_t, 1)
    case LAD_U8:
        LAD_COMBINE_AS(uint8_t, uint8_t, 1)
    case LAD_U16:
        LAD_COMBINE_AS(uint16_t, uint16_t, 1)
    case LAD_U32:
        LAD_COMBINE_AS(uint32_t, uint32_t, 1)
    case LAD_U64:
        LAD_COMBINE_AS(uint64_t, uint64_t, 1)
    case LAD_BOOL: {
        const int trues = (*(uint8_t *)held != 0) + (*(const uint8_t *)value != 0);
        *(uint8_t *)held = trues > (combine == LAD_FN_MINIMUM);
    }
    }
}

#endif
