/* The figures need only be right to a small factor, and err towards staying here. */
#include "client/blas/estimate.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#define MARGIN 1.25
/* In f64. A core of any tuned library reaches this, and the reference BLAS does not. */
#define TUNED_FLOPS_PER_NS 10.0
#define THREAD_SCALING 0.8
/* In f64, and between a workstation's card and a server's. */
#define GPU_FLOPS_PER_NS 5000.0
#define GPU_NS_PER_JOB 1e5
#define BUS_BYTES_PER_NS 8.0
/* What was measured is dropped after this long and so many times its own length, so that a side that was
 * busy once gets another turn. */
#define MEMORY_NS 3e10
#define MEMORY_FACTOR 30

static const struct cost {
    double flops_per_cube, flops_per_volume; /* in real arithmetic */
    double cpu_share, gpu_share;             /* of the rate of a product */
    double cpu_ns_per_entry;                 /* the scalar work, which threads do not share */
    double gpu_ns_per_column;                /* the chain of dependent steps */
} costs[LAD_BLAS_KIND_COUNT] = {
    [LAD_BLAS_GEMM] = {0, 2, 1, 1, 0, 0},
    [LAD_BLAS_TRSM] = {0, 1, 0.8, 0.7, 0, 0},
    [LAD_BLAS_POTRF] = {1.0 / 3, 0, 0.7, 0.7, 1, 2e3},
    [LAD_BLAS_GETRF] = {-1.0 / 3, 1, 0.7, 0.5, 3, 6e3},
    [LAD_BLAS_GESV] = {2.0 / 3, 2, 0.7, 0.5, 3, 6e3},
    [LAD_BLAS_POSV] = {1.0 / 3, 2, 0.7, 0.7, 1, 2e3},
    [LAD_BLAS_EIGENVALUES] = {4.0 / 3, 0, 0.3, 0.2, 30, 2e4},
    [LAD_BLAS_EIGENVECTORS] = {4, 0, 0.5, 0.4, 80, 2.5e4},
    [LAD_BLAS_SINGULAR_VALUES] = {-4.0 / 3, 4, 0.3, 0.1, 40, 7e4},
    [LAD_BLAS_SINGULAR_VECTORS] = {4, 6, 0.5, 0.1, 150, 1.5e5},
};

/* Measured time over the model's, for calls of one kind and dtype whose flops are within a factor of 8.
 * Threads that race here lose a measurement, no more. */
typedef struct correction {
    _Atomic double factor;
    _Atomic int64_t until_ns;
} correction;

enum { LOCAL, REMOTE, SIDE_COUNT, DTYPE_COUNT = LAD_C128 - LAD_F32 + 1, SIZE_COUNT = 18 };

static correction corrections[SIDE_COUNT][LAD_BLAS_KIND_COUNT][DTYPE_COUNT][SIZE_COUNT];
static _Atomic double core_flops_per_ns, library_flops_per_ns;

double lad_blas_flops(const lad_blas_work *work)
{
    const struct cost *cost = &costs[work->kind];
    return (cost->flops_per_cube * work->order * work->order * work->order +
            cost->flops_per_volume * work->volume) *
           (lad_blas_is_complex(work->dtype) ? 4 : 1);
}

void lad_blas_assume_library(double flops_per_ns, int threads)
{
    const bool is_tuned = flops_per_ns >= TUNED_FLOPS_PER_NS;
    library_flops_per_ns = flops_per_ns * (is_tuned ? pow(threads, THREAD_SCALING) : 1);
    core_flops_per_ns = flops_per_ns;
}

static int count_threads(void)
{
    cpu_set_t cores;
    const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    const char *text = getenv("OPENBLAS_NUM_THREADS");
    text = text ? text : getenv("OMP_NUM_THREADS");
    const long asked = text ? strtol(text, NULL, 10) : 0;
    return asked > 0 && asked < count ? (int)asked : count;
}

/* The best of several products, each so short that it runs on one thread and is seldom interrupted. */
static double time_one_core(const lad_blas_symbol *symbol)
{
    enum { ORDER = 64, ENTRIES = ORDER * ORDER, ROUNDS = 8 };
    typedef void product(const char *, const char *, const int *, const int *, const int *, const double *,
                         const double *, const int *, const double *, const int *, const double *, double *,
                         const int *, size_t, size_t);
    product *gemm = (product *)lad_blas_neighbour(symbol, "dgemm_");
    double *a = gemm ? calloc(2, sizeof(double[ENTRIES])) : NULL;
    if (!a)
        return TUNED_FLOPS_PER_NS;
    for (int i = 0; i < ENTRIES; i++)
        a[i] = 1;
    const int n = ORDER;
    const double one = 1;
    double best_ns = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t started_ns = lad_blas_now_ns();
        gemm("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, a + ENTRIES, &n, 1, 1);
        best_ns = fmin(best_ns, (double)(lad_blas_now_ns() - started_ns));
    }
    free(a);
    return 2.0 * ENTRIES * ORDER / fmax(best_ns, 1e3);
}

void lad_blas_gauge_library(const lad_blas_symbol *symbol)
{
    if (core_flops_per_ns == 0)
        lad_blas_assume_library(time_one_core(symbol), count_threads());
}

static correction *correction_of(int side, const lad_blas_work *work)
{
    const int size = ilogb(fmax(lad_blas_flops(work), 1)) / 3;
    return &corrections[side][work->kind][work->dtype - LAD_F32][size < SIZE_COUNT ? size : SIZE_COUNT - 1];
}

static double factor_of(int side, const lad_blas_work *work, int64_t now_ns)
{
    const correction *known = correction_of(side, work);
    return now_ns < known->until_ns ? known->factor : 1;
}

/* Goes half of the way, on a scale of ratios, so that one cold or disturbed call does not decide. */
static void correct(int side, const lad_blas_work *work, double expected_ns, double taken_ns, int64_t now_ns)
{
    correction *known = correction_of(side, work);
    known->factor = factor_of(side, work, now_ns) * sqrt(fmax(taken_ns, 1) / expected_ns);
    known->until_ns = now_ns + (int64_t)fmin(MEMORY_NS + MEMORY_FACTOR * taken_ns, 1e18);
}

static double f64_flops(const lad_blas_work *work)
{
    return lad_blas_flops(work) / (lad_blas_is_single(work->dtype) ? 2 : 1);
}

double lad_blas_local_ns(const lad_blas_work *work, int64_t now_ns)
{
    const struct cost *cost = &costs[work->kind];
    return (f64_flops(work) / (library_flops_per_ns * cost->cpu_share) +
            work->order * work->order * cost->cpu_ns_per_entry) *
           factor_of(LOCAL, work, now_ns);
}

/* A daemon's CPU is taken for one like ours with a tuned library, so it beats only an untuned one. */
static double compute_ns(const lad_blas_work *work, bool has_gpu, double bytes, int64_t now_ns)
{
    const struct cost *cost = &costs[work->kind];
    const double cpu_ns = lad_blas_local_ns(work, now_ns) * fmin(core_flops_per_ns / TUNED_FLOPS_PER_NS, 1);
    const double gpu_ns = GPU_NS_PER_JOB + bytes / BUS_BYTES_PER_NS + work->order * cost->gpu_ns_per_column +
                          f64_flops(work) / (GPU_FLOPS_PER_NS * cost->gpu_share);
    return has_gpu ? fmin(cpu_ns, gpu_ns) : cpu_ns;
}

static double modelled_ns(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                          int64_t now_ns)
{
    return route->round_trip_ns + bytes / route->bytes_per_ns +
           compute_ns(work, route->has_gpu, bytes, now_ns);
}

double lad_blas_remote_ns(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                          int64_t now_ns)
{
    return modelled_ns(work, route, bytes, now_ns) * factor_of(REMOTE, work, now_ns);
}

bool lad_blas_is_quicker(const lad_blas_work *work, const lad_blas_route *route, double bytes, int64_t now_ns)
{
    return MARGIN * lad_blas_remote_ns(work, route, bytes, now_ns) < lad_blas_local_ns(work, now_ns);
}

bool lad_blas_could_be_quicker(const lad_blas_work *work, double bytes, int64_t now_ns)
{
    return lad_blas_is_quicker(work, &LAD_BLAS_SAME_BOX(true), bytes, now_ns);
}

void lad_blas_learn_local(const lad_blas_work *work, double taken_ns, int64_t now_ns)
{
    correct(LOCAL, work, lad_blas_local_ns(work, now_ns), taken_ns, now_ns);
}

void lad_blas_learn_remote(const lad_blas_work *work, const lad_blas_route *route, double bytes,
                           double taken_ns, int64_t now_ns)
{
    correct(REMOTE, work, lad_blas_remote_ns(work, route, bytes, now_ns), taken_ns, now_ns);
}
