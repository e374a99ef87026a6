/* The figures need only be right to a small factor, and err towards staying here. */
#include "client/blas/estimate.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#define MARGIN 1.25
/* A quicker call cannot gain enough to be worth a connection or a question. */
#define LEAST_SENT_NS 1e6
/* In f64. A core of any tuned library reaches this, and the reference BLAS does not. */
#define TUNED_FLOPS_PER_NS 10.0
#define THREAD_SCALING 0.8
/* What was measured is dropped after this long and so many times its own length, so that a side that was
 * busy once gets another turn. */
#define MEMORY_NS 3e10
#define MEMORY_FACTOR 30

static const struct library_cost {
    double flops_per_cube, flops_per_volume; /* in real arithmetic */
    double share;                            /* of the rate of a product */
    double ns_per_entry;                     /* the scalar work, which threads do not share */
} costs[LAD_BLAS_KIND_COUNT] = {
    [LAD_BLAS_GEMM] = {0, 2, 1, 0},
    [LAD_BLAS_TRSM] = {0, 1, 0.8, 0},
    [LAD_BLAS_POTRF] = {1.0 / 3, 0, 0.7, 1},
    [LAD_BLAS_GETRF] = {-1.0 / 3, 1, 0.7, 3},
    [LAD_BLAS_GESV] = {2.0 / 3, 2, 0.7, 3},
    [LAD_BLAS_POSV] = {1.0 / 3, 2, 0.7, 1},
    [LAD_BLAS_EIGENVALUES] = {4.0 / 3, 0, 0.3, 30},
    [LAD_BLAS_EIGENVECTORS] = {4, 0, 0.5, 80},
    [LAD_BLAS_SINGULAR_VALUES] = {-4.0 / 3, 4, 0.3, 40},
    [LAD_BLAS_SINGULAR_VECTORS] = {4, 6, 0.5, 150},
};

/* Measured time over the model's, for calls of one kind and dtype whose flops are within a factor of 8.
 * Threads that race here lose a measurement, no more. */
typedef struct correction {
    _Atomic double factor;
    _Atomic uint64_t until_ns;
} correction;

enum { LOCAL, REMOTE, SIDE_COUNT, DTYPE_COUNT = LAD_C128 - LAD_F32 + 1, SIZE_COUNT = 18 };

static correction corrections[SIDE_COUNT][LAD_BLAS_KIND_COUNT][DTYPE_COUNT][SIZE_COUNT];
static _Atomic double core_flops_per_ns, library_flops_per_ns;

double lad_blas_flops(const lad_blas_work *work)
{
    const struct library_cost *cost = &costs[work->kind];
    return (cost->flops_per_cube * work->order * work->order * work->order +
            cost->flops_per_volume * work->volume) *
           (lad_dtype_in(work->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1);
}

bool lad_blas_library_is_tuned(void)
{
    return core_flops_per_ns >= TUNED_FLOPS_PER_NS;
}

void lad_blas_assume_library(double flops_per_ns, int threads)
{
    library_flops_per_ns =
        flops_per_ns * (flops_per_ns >= TUNED_FLOPS_PER_NS ? pow(threads, THREAD_SCALING) : 1);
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
    product *gemm = (product *)lad_blas_neighbour((const void *)symbol->function, "dgemm_");
    double *a = gemm ? calloc(2, sizeof(double[ENTRIES])) : NULL;
    if (!a)
        return TUNED_FLOPS_PER_NS;
    for (int i = 0; i < ENTRIES; i++)
        a[i] = 1;
    const int n = ORDER;
    const double one = 1;
    double best_ns = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t started_ns = lad_clock_ns();
        gemm("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, a + ENTRIES, &n, 1, 1);
        best_ns = fmin(best_ns, (double)(lad_clock_ns() - started_ns));
    }
    free(a);
    return 2.0 * ENTRIES * ORDER / fmax(best_ns, 1e3);
}

void lad_blas_time_library(const lad_blas_symbol *symbol)
{
    if (core_flops_per_ns == 0)
        lad_blas_assume_library(time_one_core(symbol), count_threads());
}

static correction *correction_of(int side, const lad_blas_work *work)
{
    const int size = ilogb(fmax(lad_blas_flops(work), 1)) / 3;
    return &corrections[side][work->kind][work->dtype - LAD_F32][size < SIZE_COUNT ? size : SIZE_COUNT - 1];
}

static double factor_of(int side, const lad_blas_work *work, uint64_t now_ns)
{
    const correction *known = correction_of(side, work);
    return now_ns < known->until_ns ? known->factor : 1;
}

/* Goes half of the way, on a scale of ratios, so that one cold or disturbed call does not decide. */
static void correct(int side, const lad_blas_work *work, double expected_ns, double taken_ns, uint64_t now_ns)
{
    correction *known = correction_of(side, work);
    known->factor = factor_of(side, work, now_ns) * sqrt(fmax(taken_ns, 1) / expected_ns);
    known->until_ns = now_ns + (uint64_t)fmin(MEMORY_NS + MEMORY_FACTOR * taken_ns, 1e18);
}

double lad_blas_local_ns(const lad_blas_work *work, uint64_t now_ns)
{
    const struct library_cost *cost = &costs[work->kind];
    const double f64_flops = lad_blas_flops(work) / (lad_dtype_real(work->dtype) == LAD_F32 ? 2 : 1);
    return (f64_flops / (library_flops_per_ns * cost->share) +
            work->order * work->order * cost->ns_per_entry) *
           factor_of(LOCAL, work, now_ns);
}

bool lad_blas_is_quicker(const lad_blas_work *work, double remote_ns, uint64_t now_ns)
{
    return fmax(MARGIN * remote_ns * factor_of(REMOTE, work, now_ns), LEAST_SENT_NS) <
           lad_blas_local_ns(work, now_ns);
}

void lad_blas_learn_local(const lad_blas_work *work, double taken_ns, uint64_t now_ns)
{
    correct(LOCAL, work, lad_blas_local_ns(work, now_ns), taken_ns, now_ns);
}

void lad_blas_learn_remote(const lad_blas_work *work, double remote_ns, double taken_ns, uint64_t now_ns)
{
    correct(REMOTE, work, remote_ns * factor_of(REMOTE, work, now_ns), taken_ns, now_ns);
}
