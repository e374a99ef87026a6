/* The kernels for small matrices, as the rest of the CPU backend sees them.
 *
 * kernels.c, like any other unit of kernels, is compiled once for each dtype and level of the instruction
 * set. */
#ifndef LAD_BACKENDS_CPU_SMALL_SMALL_H
#define LAD_BACKENDS_CPU_SMALL_SMALL_H

#include "backends/primitives.h"
#include "protocol/status.h"

/* No extent of a matrix may be longer. */
#define LAD_SMALL_MAX_ORDER 32
#define LAD_SMALL_MAX_EXPM_ORDER 16
#define LAD_SMALL_MAX_ROOT_ORDER 16
/* A product with fewer columns does not repay turning its left factor round. */
#define LAD_SMALL_FEW_COLUMNS 4
/* Names the highest level that may be used. */
#define LAD_SMALL_VARIABLE "LINALGD_SIMD"

/* Does matrices first .. end - 1 of a fused call, in less than 512 KiB of stack. */
typedef void lad_small_kernel(const lad_fused_args *args, int64_t first, int64_t end);

typedef struct lad_small_kernels {
    int lanes;
    void (*sqrtm)(const lad_call *call, int64_t first, int64_t end); /* of c128 alone, for every dtype */
    lad_small_kernel *cholesky, *lu, *det, *solve;
    lad_small_kernel *matmul; /* its output lies by columns */
    lad_small_kernel *expm;
} lad_small_kernels;

typedef struct lad_small_level {
    const char *name;
    const lad_small_kernels *f32, *f64, *c64, *c128;
    /* One that gives the same bits from fewer lanes, for a batch that fits them; or NULL. */
    const struct lad_small_level *narrower;
    int rank; /* its row in a LAD_LANE_TABLE */
} lad_small_level;

#define LAD_LANE_INSTANCES(type, unit, level) \
    extern const type unit##_##level##_f32, unit##_##level##_f64, unit##_##level##_c64, unit##_##level##_c128
#define LAD_LANE_LIST(unit, level) \
    &unit##_##level##_f32, &unit##_##level##_f64, &unit##_##level##_c64, &unit##_##level##_c128
#define LAD_LANE_ROW(unit, level)  \
    {                              \
        LAD_LANE_LIST(unit, level) \
    }

/* Defines the array `unit` of the instances that lad_add_lane_unit compiles, for LAD_LANE_INSTANCE. */
#ifdef __x86_64__
#define LAD_LANE_TABLE(type, unit)                                                                \
    LAD_LANE_INSTANCES(type, unit, baseline);                                                     \
    LAD_LANE_INSTANCES(type, unit, avx2);                                                         \
    LAD_LANE_INSTANCES(type, unit, avx512);                                                       \
    static const type *const unit[][4] = {LAD_LANE_ROW(unit, baseline), LAD_LANE_ROW(unit, avx2), \
                                          LAD_LANE_ROW(unit, avx512)}
#else
#define LAD_LANE_TABLE(type, unit)            \
    LAD_LANE_INSTANCES(type, unit, baseline); \
    static const type *const unit[][4] = {LAD_LANE_ROW(unit, baseline)}
#endif
#define LAD_LANE_INSTANCE(unit, level, dtype) ((unit)[(level)->rank][(dtype)-LAD_F32])

static inline const lad_small_kernels *lad_small_kernels_of(const lad_small_level *level, lad_dtype dtype)
{
    return dtype == LAD_F32   ? level->f32
           : dtype == LAD_F64 ? level->f64
           : dtype == LAD_C64 ? level->c64
                              : level->c128;
}

/* The narrowest level with the same bits that has a lane for each of `count` matrices, or else `level`. */
const lad_small_level *lad_small_level_for(const lad_small_level *level, lad_dtype dtype, int64_t count);

/* The best level that the processor has and the environment allows. */
lad_status lad_small_choose(const lad_small_level **level, lad_error *err);

#endif
