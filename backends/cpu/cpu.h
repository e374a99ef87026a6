/* What the files of the CPU backend share: the context, the division of work among threads, and the
 * functions of the routine table. */
#ifndef LAD_BACKENDS_CPU_CPU_H
#define LAD_BACKENDS_CPU_CPU_H

#include "backends/backend.h"
#include "backends/cpu/small/small.h"
#include "backends/pause.h"
#include "protocol/least.h"

struct lad_backend_context {
    int threads;
    int cores; /* of the machine. Workspace depends on this alone, so any context can do a dry run. */
    const lad_small_level *level;
    bool needs_permit; /* to call OpenBLAS; see openblas_limits.h */
};

/* Compiles a function for AVX2 as well, and picks when the program loads. The picking would run before a
 * sanitizer is ready. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define LAD_CPU_CLONED __attribute__((target_clones("avx2", "default")))
/* For AVX-512 too, where arithmetic outweighs the traffic. An older compiler cannot pick by the level, which
 * adds the instructions on bytes and the conversions of 64-bit integers. */
#if __GNUC__ >= 12
#define LAD_CPU_CLONED_WIDE __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define LAD_CPU_CLONED_WIDE __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
#else
#define LAD_CPU_CLONED
#define LAD_CPU_CLONED_WIDE
#endif
#define LAD_CPU_INLINE static inline __attribute__((always_inline))
/* The loop that follows has independent turns, even if it writes the array that it reads. */
#ifdef __clang_analyzer__
#define LAD_CPU_SIMD /* clang-tidy 14 takes any two loops under the pragma for the same */
#else
#define LAD_CPU_SIMD _Pragma("omp simd")
#endif

/* Marks a routine that takes the place of OpenBLAS's, for LAPACK's calls too. */
#define LAD_CPU_REPLACES __attribute__((visibility("default")))

/* False for a library that was linked to call its own routines directly, past those of replaced.c. */
bool lad_cpu_lapack_has_pause_points(void);

void lad_cpu_pause(void);
/* As lad_pause_point, and does nothing among several threads. */
static inline void lad_cpu_pause_point(void)
{
    if (lad_pause_is_wanted(lad_thread_pause))
        lad_cpu_pause();
}

/* How many pieces of `size` cover `extent`. */
static inline int64_t lad_cpu_pieces(int64_t extent, int64_t size)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no caller has a size of 0 */
    return extent <= size ? 1 : (extent - 1) / size + 1;
}

/* The offset of the element that comes at `position` when the last dimension runs fastest. */
static inline int64_t lad_cpu_offset(int64_t position, int rank, const int64_t *shape, const int64_t *stride)
{
    int64_t offset = 0;
    for (int d = rank - 1; d > 0; d--) {
        offset += position % shape[d] * stride[d];
        position /= shape[d];
    }
    return offset + position * stride[0];
}

static inline void *lad_cpu_element(lad_matrices matrices, int64_t index, int64_t row, int64_t column,
                                    size_t element_bytes)
{
    return (char *)matrices.data +
           (index * matrices.stride + column * matrices.ld + row) * (int64_t)element_bytes;
}

/* Does items first .. end - 1 of a job. Other threads do other items of it meanwhile. */
typedef void lad_cpu_range(const void *job, int64_t first, int64_t end);
/* Does `count` items, which together touch about `elements` elements; on several threads if that pays.
 * There are pause points between them. */
void lad_cpu_split(int threads, int64_t count, double elements, lad_cpu_range *range, const void *job);

/* One matrix of a batch, with the workspace and the threads that are its alone. */
typedef struct lad_cpu_item {
    const lad_matrix_args *args;
    lad_dtype dtype;
    int64_t index;
    void *workspace;
    int threads;
} lad_cpu_item;

/* A primitive that calls OpenBLAS on each matrix, and what one matrix costs. */
typedef struct lad_cpu_batch {
    void (*run)(const lad_cpu_item *item);
    double flops;
    size_t workspace_bytes;
} lad_cpu_batch;

size_t lad_cpu_batch_workspace(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch);
/* Spreads small matrices over the threads, and gives a big one all of them. */
lad_status lad_cpu_batch_run(const lad_backend_context *context, const lad_call *call, lad_cpu_batch batch,
                             lad_error *err);

/* Copies a block of three dimensions. Strides count elements, and those of `from` may be 0. */
void lad_cpu_copy_block(size_t element_bytes, const int64_t extent[3], void *to, const int64_t to_stride[3],
                        const void *from, const int64_t from_stride[3]);

/* `count` packed elements of each operand of a MAP. */
typedef struct lad_cpu_span {
    lad_function function;
    lad_dtype dtype, out_dtype;
    int64_t count;
    void *out;
    const void *in[3];
} lad_cpu_span;

void lad_cpu_apply(const lad_cpu_span *span);
void lad_cpu_cast(const lad_cpu_span *span);
void lad_cpu_map(int threads, lad_dtype dtype, const lad_map_args *args);

lad_rates lad_cpu_rates(int cores, const lad_small_level *level);
/* How many numbers of a dtype's precision are in a vector of the processor that has those rates. */
double lad_cpu_lanes_at(const lad_rates *rates, lad_dtype dtype);
lad_cost lad_cpu_cost(const lad_routine *routine, const lad_call *call, const lad_rates *rates, int threads);

typedef bool lad_cpu_accepts(const lad_call *call);
typedef lad_status lad_cpu_sizer(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                 lad_error *err);
typedef lad_status lad_cpu_runner(lad_backend_context *context, const lad_call *call, lad_error *err);

lad_cpu_accepts lad_cpu_schur_accepts, lad_cpu_quasi_triangular_accepts, lad_cpu_small_roots_accepts;
lad_cpu_sizer lad_cpu_schur_workspace, lad_cpu_quasi_triangular_workspace;
lad_cpu_runner lad_cpu_run_schur, lad_cpu_run_quasi_triangular, lad_cpu_run_small_roots;

lad_cpu_accepts lad_cpu_herk_accepts, lad_cpu_trsm_accepts, lad_cpu_lapack_accepts, lad_cpu_fused_accepts;
lad_cpu_sizer lad_cpu_blas_workspace, lad_cpu_lapack_workspace, lad_cpu_reduce_workspace,
    lad_cpu_evaluate_workspace, lad_cpu_scan_workspace, lad_cpu_sort_workspace;
lad_cpu_runner lad_cpu_run_blas, lad_cpu_run_lapack, lad_cpu_run_columns, lad_cpu_run_transpose,
    lad_cpu_run_sqdist, lad_cpu_run_map, lad_cpu_run_reduce, lad_cpu_run_random, lad_cpu_run_check_indices,
    lad_cpu_run_scatter, lad_cpu_run_count_nonzero, lad_cpu_run_gather_nonzero, lad_cpu_run_fused,
    lad_cpu_run_evaluate, lad_cpu_run_scan, lad_cpu_run_sort, lad_cpu_run_search, lad_cpu_run_sequence,
    lad_cpu_run_gather;

/* LAPACK's SYEVD and GESVD prefer only the calls that the kernels for small matrices do not accept. */
lad_cpu_accepts lad_cpu_small_orthogonal_accepts, lad_cpu_is_past_lanes;
lad_cpu_runner lad_cpu_run_small_orthogonal;
lad_cost lad_cpu_small_orthogonal_cost(const lad_routine *routine, const lad_call *call,
                                       const lad_rates *rates, int threads);

bool lad_cpu_has_tiles(void);
lad_cpu_accepts lad_cpu_tiles_accepts;
lad_cpu_sizer lad_cpu_tiles_workspace;
lad_cpu_runner lad_cpu_run_tiles;

lad_cpu_accepts lad_cpu_spectra_accepts;
lad_cpu_sizer lad_cpu_spectra_workspace;
lad_cpu_runner lad_cpu_run_spectra, lad_cpu_run_update_factor;

/* The head of a runner that cannot fail. */
#define LAD_CPU_RUNNER(name)                                                                    \
    lad_status name(lad_backend_context *context __attribute__((unused)), const lad_call *call, \
                    lad_error *err __attribute__((unused)))

/* An initializer, indexed by dtype, of what each_dtype.inc made of TYPED(name). */
#define LAD_CPU_BY_DTYPE(name) \
    [LAD_F32] = name##_s, [LAD_F64] = name##_d, [LAD_C64] = name##_c, [LAD_C128] = name##_z

#endif
