/* What a backend tells of a device that it has opened. */
#ifndef LAD_BACKENDS_DEVICE_FACTS_H
#define LAD_BACKENDS_DEVICE_FACTS_H

#include "protocol/tensor.h"

/* Of one daemon, the CPU among them. */
#define LAD_MAX_DEVICES 17

/* Real flops per nanosecond, which is GFLOP/s. */
typedef struct lad_peak {
    double plain;    /* on the vector units */
    double products; /* in large matrix products, on tensor cores where those keep the precision */
} lad_peak;

/* Peak rates, worked out from the hardware's attributes and not measured. All are positive. They are for
 * the whole of a GPU, and for one core of the host. */
typedef struct lad_rates {
    int processors; /* a GPU's multiprocessors, or the host's cores */
    lad_peak half, f32, f64;
    double bytes_per_ns; /* of its own memory */
} lad_rates;

/* A complex dtype has the peak of its parts, and an integer that of f32. */
static inline lad_peak lad_rates_peak(const lad_rates *rates, lad_dtype dtype)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF))
        return rates->half;
    return lad_dtype_real(dtype) == LAD_F64 ? rates->f64 : rates->f32;
}

/* Cards have f64 units at a half of their f32 rate, or else at a 32nd or less. */
static inline bool lad_rates_weak_at_f64(const lad_rates *rates)
{
    return rates->f32.plain > 8 * rates->f64.plain;
}

typedef struct lad_device_facts {
    char model[128];     /* "NVIDIA H100 80GB HBM3" */
    char libraries[192]; /* versions of the driver and libraries */
    char warning[192];   /* for the log, or empty */
    size_t memory_bytes; /* free at the start; 0 for the host */
    lad_rates rates;
} lad_device_facts;

#endif
