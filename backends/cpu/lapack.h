/* What the files that call LAPACK share. Each says what one matrix of a call needs and which function does
 * it, and LAD_CPU_LAPACK_FAMILY makes the entries of the routine table from that.
 *
 * LAPACK's own workspace queries are not used: in single precision they round down, and past 32 bits they
 * wrap without a word. Sizes are the documented minimum plus room for the blocked algorithms. */
#ifndef LAD_BACKENDS_CPU_LAPACK_H
#define LAD_BACKENDS_CPU_LAPACK_H

#include "backends/cpu/cpu.h"

/* LAPACK's largest block of columns, and the triangular factor that some routines keep beside it. */
#define LAD_LAPACK_BLOCK 64
#define LAD_LAPACK_BLOCK_FACTOR (LAD_LAPACK_BLOCK * (LAD_LAPACK_BLOCK + 1))

/* What one matrix needs. The lengths count elements, in doubles because those cannot wrap. */
typedef struct lad_cpu_needs {
    double flops;                         /* if it were real */
    double work, real_work, integer_work; /* LAPACK's work, rwork and iwork */
    double staging;                       /* ours, of the call's dtype */
} lad_cpu_needs;

/* A matrix's workspace, divided. */
typedef struct lad_cpu_arrays {
    void *work, *real_work, *staging;
    int *integer_work;
    int work_length, real_work_length, integer_work_length;
} lad_cpu_arrays;

lad_cpu_arrays lad_cpu_arrays_of(const lad_cpu_item *item, lad_cpu_needs need);

typedef void lad_cpu_item_runner(const lad_cpu_item *item);

typedef struct lad_cpu_family {
    lad_cpu_needs (*needs_of)(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args);
    lad_cpu_item_runner *const (*runners)[LAD_C128 + 1]; /* by primitive and dtype */
} lad_cpu_family;

lad_cpu_batch lad_cpu_family_batch(lad_cpu_family family, const lad_call *call);
/* Whether m, a's ld and the lengths fit LAPACK's integers. So must n, unless the primitive is ORMQR. */
bool lad_cpu_family_accepts(lad_cpu_family family, const lad_call *call);

/* Defines lad_cpu_NAME_accepts, lad_cpu_NAME_workspace and lad_cpu_run_NAME, which cpu.h declares. */
#define LAD_CPU_LAPACK_FAMILY(name, needs_of, runners)                                                       \
    static const lad_cpu_family name##_family = {needs_of, runners};                                         \
    bool lad_cpu_##name##_accepts(const lad_call *call)                                                      \
    {                                                                                                        \
        return lad_cpu_family_accepts(name##_family, call);                                                  \
    }                                                                                                        \
    lad_status lad_cpu_##name##_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes, \
                                          lad_error *err __attribute__((unused)))                            \
    {                                                                                                        \
        *bytes = lad_cpu_batch_workspace(context, call, lad_cpu_family_batch(name##_family, call));          \
        return LAD_OK;                                                                                       \
    }                                                                                                        \
    lad_status lad_cpu_run_##name(lad_backend_context *context, const lad_call *call, lad_error *err)        \
    {                                                                                                        \
        return lad_cpu_batch_run(context, call, lad_cpu_family_batch(name##_family, call), err);             \
    }

/* In a template of each_dtype.inc: the item's own matrix of a, b or c, and its values. */
#define LAD_CPU_MATRIX(item, which) \
    ((T *)(item)->args->which.data + (item)->index * (item)->args->which.stride)
#define LAD_CPU_VALUES(type, item) \
    ((type *)(item)->args->values + (item)->index * (item)->args->values_stride)
/* Arguments that only the complex routine has, or only the real one, with their comma. */
#define IF_COMPLEX(...) LAD_CPU_IF_PARTS(2, PARTS, __VA_ARGS__)
#define IF_REAL(...) LAD_CPU_IF_PARTS(1, PARTS, __VA_ARGS__)
#define LAD_CPU_IF_PARTS(wanted, parts, ...) LAD_CPU_IF_PARTS_ARE(wanted, parts, __VA_ARGS__)
#define LAD_CPU_IF_PARTS_ARE(wanted, parts, ...) LAD_CPU_IF_##wanted##_IS_##parts(__VA_ARGS__)
#define LAD_CPU_IF_1_IS_1(...) __VA_ARGS__,
#define LAD_CPU_IF_2_IS_2(...) __VA_ARGS__,
#define LAD_CPU_IF_1_IS_2(...)
#define LAD_CPU_IF_2_IS_1(...)

static inline const char *lad_cpu_part_letter(const lad_matrix_args *args)
{
    return args->part == LAD_PART_UPPER ? "U" : "L";
}

static inline const char *lad_cpu_vectors_letter(const lad_matrix_args *args)
{
    return args->vectors == LAD_VECTORS_NONE ? "N" : "V";
}

#endif
