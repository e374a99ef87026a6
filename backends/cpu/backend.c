/* The CPU as a device, and its table of routines. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/openblas_limits.h"

#include <cblas.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(blasint) == sizeof(int), "the backend calls OpenBLAS with 32-bit integers");

struct lad_backend_device {
    int cores;
    const lad_small_level *level;
};

/* Only some architectures name their model in /proc/cpuinfo. */
static void describe_processor(char *model, size_t size)
{
    snprintf(model, size, "%s", openblas_get_corename());
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256], name[128];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "model name : %127[^\n]", name) == 1) {
            snprintf(model, size, "%s", name);
            break;
        }
    }
    fclose(file);
}

static lad_status open_device(int ordinal, lad_backend_device **device, lad_device_facts *facts,
                              lad_error *err)
{
    if (ordinal != 0)
        return LAD_FAIL(err, LAD_NOT_FOUND, "there is no CPU device %d", ordinal);
    const int flavour = openblas_get_parallel();
    if (flavour == OPENBLAS_SEQUENTIAL)
        return LAD_FAIL(err, LAD_UNAVAILABLE,
                        "this is the serial flavour of OpenBLAS, which gives wrong answers to concurrent "
                        "callers; install the OpenMP flavour (libopenblas0-openmp)");

    const lad_small_level *level;
    LAD_TRY(lad_small_choose(&level, err));

    *facts = (lad_device_facts){.rates = lad_cpu_rates(omp_get_num_procs(), level)};
    describe_processor(facts->model, sizeof facts->model);
    snprintf(facts->libraries, sizeof facts->libraries, "%s; %s kernels", openblas_get_config(), level->name);
    if (flavour == OPENBLAS_THREAD) {
        /* Its one pool of threads makes every small job wait for the big one ahead of it. */
        openblas_set_num_threads(1);
        snprintf(facts->warning, sizeof facts->warning,
                 "this is the pthread flavour of OpenBLAS, so each matrix gets one core; install the OpenMP "
                 "flavour (libopenblas0-openmp)");
    } else if (!lad_cpu_lapack_has_pause_points()) {
        snprintf(facts->warning, sizeof facts->warning,
                 "this OpenBLAS was linked with -Bsymbolic, so qr, eig, eigh and svd cannot be paused or "
                 "cancelled once they run; install the distribution's (libopenblas0-openmp)");
    }

    *device = malloc(sizeof **device);
    if (!*device)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "out of memory for the CPU device");
    **device = (lad_backend_device){facts->rates.processors, level};
    return LAD_OK;
}

static void close_device(lad_backend_device *device)
{
    free(device);
}

static lad_status open_context(lad_backend_device *device, lad_context_options options,
                               lad_backend_context **context, lad_error *err)
{
    *context = malloc(sizeof **context);
    if (!*context)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "out of memory for a CPU context");
    /* OpenBLAS divides its work for exactly this many, and would spin for ever on a smaller team. */
    const int64_t largest_team = omp_get_max_active_levels() > 0 ? omp_get_thread_limit() : 1;
    const int threads =
        options.threads < 1
            ? 1
            : (int)lad_least(options.threads, lad_least(largest_team, lad_openblas_most_threads()));
    **context = (lad_backend_context){
        .threads = threads, .cores = device->cores, .level = device->level, .needs_permit = options.urgent};
    omp_set_dynamic(0);
    omp_set_num_threads(threads);
    return LAD_OK;
}

static void close_context(lad_backend_context *context)
{
    free(context);
}

#define ROUTINE(...)                      \
    {                                     \
        __VA_ARGS__, .cost = lad_cpu_cost \
    }
#define FAMILY_ROUTINE(label, constant, family)                                        \
    ROUTINE(label, constant, LAD_DTYPES_LAPACK, .accepts = lad_cpu_##family##_accepts, \
            .workspace = lad_cpu_##family##_workspace, .run = lad_cpu_run_##family)
#define LAPACK_ROUTINE(label, constant) FAMILY_ROUTINE(label, constant, lapack)
#define SPECTRUM_ROUTINE(label, constant)                                            \
    ROUTINE(label, constant, LAD_DTYPES_LAPACK, .accepts = lad_cpu_lapack_accepts,   \
            .prefers = lad_cpu_is_past_lanes, .workspace = lad_cpu_lapack_workspace, \
            .run = lad_cpu_run_lapack)
#define ORTHOGONAL_ROUTINE(label, constant, dtypes, sizer)                                                  \
    {                                                                                                       \
        label, constant, dtypes, .accepts = lad_cpu_small_orthogonal_accepts, .workspace = (sizer),         \
                                 .run = lad_cpu_run_small_orthogonal, .cost = lad_cpu_small_orthogonal_cost \
    }
#define TILES_ROUTINE(label, constant)                                            \
    ROUTINE(label, constant, LAD_DTYPES_LAPACK, .accepts = lad_cpu_tiles_accepts, \
            .workspace = lad_cpu_tiles_workspace, .run = lad_cpu_run_tiles, .is_present = lad_cpu_has_tiles)
#define FUSED_ROUTINE(label, constant) \
    ROUTINE(label, constant, LAD_DTYPES_LAPACK, .accepts = lad_cpu_fused_accepts, .run = lad_cpu_run_fused)

/* The search for a routine starts at the top, so those for which its cost matters come first. */
static const lad_routine routines[] = {
    FUSED_ROUTINE("cholesky.lanes", LAD_FUSED_CHOLESKY),
    FUSED_ROUTINE("solve.lanes", LAD_FUSED_SOLVE),
    FUSED_ROUTINE("matmul.lanes", LAD_FUSED_MATMUL),
    FUSED_ROUTINE("lu.lanes", LAD_FUSED_LU),
    FUSED_ROUTINE("det.lanes", LAD_FUSED_DET),
    FUSED_ROUTINE("expm.lanes", LAD_FUSED_EXPM),
    ROUTINE("map", LAD_MAP, LAD_DTYPES_ALL, .run = lad_cpu_run_map),
    TILES_ROUTINE("cholesky.tiles", LAD_FUSED_CHOLESKY),
    TILES_ROUTINE("solve.tiles", LAD_FUSED_SOLVE),
    TILES_ROUTINE("lu.tiles", LAD_FUSED_LU),
    TILES_ROUTINE("det.tiles", LAD_FUSED_DET),
    ROUTINE("screen", LAD_SCREEN, LAD_DTYPES_LAPACK, .run = lad_cpu_run_columns),
    ROUTINE("replace", LAD_REPLACE, LAD_DTYPES_LAPACK, .run = lad_cpu_run_columns),
    ROUTINE("gemm", LAD_GEMM, LAD_DTYPES_LAPACK | LAD_DTYPES_HALF, .workspace = lad_cpu_blas_workspace,
            .run = lad_cpu_run_blas),
    ROUTINE("herk", LAD_HERK, LAD_DTYPES_LAPACK, .accepts = lad_cpu_herk_accepts, .run = lad_cpu_run_blas),
    ROUTINE("trsm", LAD_TRSM, LAD_DTYPES_LAPACK, .accepts = lad_cpu_trsm_accepts,
            .workspace = lad_cpu_blas_workspace, .run = lad_cpu_run_blas),
    LAPACK_ROUTINE("potrf", LAD_POTRF),
    LAPACK_ROUTINE("getrf", LAD_GETRF),
    LAPACK_ROUTINE("geqrf", LAD_GEQRF),
    LAPACK_ROUTINE("orgqr", LAD_ORGQR),
    LAPACK_ROUTINE("ormqr", LAD_ORMQR),
    ORTHOGONAL_ROUTINE("qr.lanes", LAD_FUSED_QR, LAD_DTYPES_LAPACK, NULL),
    ORTHOGONAL_ROUTINE("lstsq.lanes", LAD_FUSED_LSTSQ, LAD_DTYPE_BIT(LAD_F64) | LAD_DTYPE_BIT(LAD_C128),
                       NULL),
    SPECTRUM_ROUTINE("syevd", LAD_SYEVD),
    ORTHOGONAL_ROUTINE("syevd.lanes", LAD_SYEVD, LAD_DTYPES_LAPACK, lad_cpu_lapack_workspace),
    LAPACK_ROUTINE("geev", LAD_GEEV),
    FAMILY_ROUTINE("gees", LAD_GEES, schur),
    FAMILY_ROUTINE("gges", LAD_GGES, schur),
    FAMILY_ROUTINE("gebal", LAD_GEBAL, schur),
    FAMILY_ROUTINE("trsyl", LAD_TRSYL, quasi_triangular),
    FAMILY_ROUTINE("trsqrt", LAD_TRSQRT, quasi_triangular),
    FAMILY_ROUTINE("trlog", LAD_TRLOG, quasi_triangular),
    ROUTINE("sqrtm.lanes", LAD_FUSED_SQRTM, LAD_DTYPES_LAPACK, .accepts = lad_cpu_small_roots_accepts,
            .run = lad_cpu_run_small_roots),
    SPECTRUM_ROUTINE("gesvd", LAD_GESVD),
    ORTHOGONAL_ROUTINE("gesvd.lanes", LAD_GESVD, LAD_DTYPES_LAPACK, lad_cpu_lapack_workspace),
    ROUTINE("laswp", LAD_LASWP, LAD_DTYPES_LAPACK, .run = lad_cpu_run_columns),
    ROUTINE("screen_diagonal", LAD_SCREEN_DIAGONAL, LAD_DTYPES_LAPACK, .run = lad_cpu_run_columns),
    ROUTINE("logdet", LAD_LOGDET, LAD_DTYPES_LAPACK, .run = lad_cpu_run_columns),
    ROUTINE("transpose", LAD_TRANSPOSE, LAD_DTYPES_LAPACK, .run = lad_cpu_run_transpose),
    FAMILY_ROUTINE("geqp3", LAD_GEQP3, spectra),
    FAMILY_ROUTINE("syevx", LAD_SYEVX, spectra),
    FAMILY_ROUTINE("ggev", LAD_GGEV, spectra),
    ROUTINE("update_factor", LAD_UPDATE_FACTOR, LAD_DTYPES_LAPACK, .run = lad_cpu_run_update_factor),
    ROUTINE("sqdist", LAD_SQDIST, LAD_DTYPES_REAL, .run = lad_cpu_run_sqdist),
    ROUTINE("reduce", LAD_REDUCE, LAD_DTYPES_ALL, .workspace = lad_cpu_reduce_workspace,
            .run = lad_cpu_run_reduce),
    ROUTINE("evaluate", LAD_EVALUATE, LAD_DTYPES_ALL, .workspace = lad_cpu_evaluate_workspace,
            .run = lad_cpu_run_evaluate),
    ROUTINE("scan", LAD_SCAN, LAD_DTYPES_ALL, .workspace = lad_cpu_scan_workspace, .run = lad_cpu_run_scan),
    ROUTINE("sort", LAD_SORT, LAD_DTYPES_ALL, .workspace = lad_cpu_sort_workspace, .run = lad_cpu_run_sort),
    ROUTINE("search", LAD_SEARCH, LAD_DTYPES_ALL, .run = lad_cpu_run_search),
    ROUTINE("sequence", LAD_SEQUENCE, LAD_DTYPES_NUMBERS, .run = lad_cpu_run_sequence),
    ROUTINE("gather", LAD_GATHER, LAD_DTYPES_ALL, .run = lad_cpu_run_gather),
    ROUTINE("random", LAD_RANDOM, LAD_DTYPES_LAPACK, .run = lad_cpu_run_random),
    ROUTINE("check_indices", LAD_CHECK_INDICES, LAD_DTYPES_INDEX, .run = lad_cpu_run_check_indices),
    ROUTINE("scatter", LAD_SCATTER, LAD_DTYPES_ALL, .run = lad_cpu_run_scatter),
    ROUTINE("count_nonzero", LAD_COUNT_NONZERO, LAD_DTYPE_BIT(LAD_BOOL), .run = lad_cpu_run_count_nonzero),
    ROUTINE("gather_nonzero", LAD_GATHER_NONZERO, LAD_DTYPE_BIT(LAD_BOOL), .run = lad_cpu_run_gather_nonzero),
};

const lad_backend lad_cpu_backend = {
    .abi_version = LAD_BACKEND_ABI_VERSION,
    .name = "cpu",
    .routines = routines,
    .routine_count = LAD_COUNT_OF(routines),
    .open_device = open_device,
    .close_device = close_device,
    .open_context = open_context,
    .close_context = close_context,
};
