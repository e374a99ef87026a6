/* Holds every routine of a backend to backends/primitives.h, whatever it prefers, at awkward sizes.
 *
 *   test_contract                               the CPU
 *   LINALGD_TEST_MODULE=PATH test_contract      the CPU, then device 0 of that module
 *
 * CK_RUN_CASE=module leaves the CPU out, and LINALGD_TEST_ROUTINE=PATTERN all but the routines whose names
 * match. LINALGD_TEST_SEED=N draws other options and data. Every failing trial is printed. */
#include "backends/selftest/trial.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OF(primitive) (UINT64_C(1) << LAD_##primitive)
#define SPECTRA (OF(SYEVD) | OF(GEEV) | OF(GESVD))
#define SCHUR (OF(GEES) | OF(GGES) | OF(GEBAL) | OF(TRSYL) | OF(TRSQRT) | OF(TRLOG))
#define PAIRS (OF(GEQP3) | OF(SYEVX) | OF(GGEV) | OF(UPDATE_FACTOR))
#define FACTORS (OF(POTRF) | OF(GETRF) | OF(GEQRF) | OF(ORGQR) | OF(ORMQR))
#define PRODUCTS (OF(GEMM) | OF(HERK) | OF(TRSM) | OF(SQDIST))
#define PASSES (OF(LASWP) | OF(SCREEN) | OF(SCREEN_DIAGONAL) | OF(REPLACE) | OF(TRANSPOSE) | OF(LOGDET))
#define MATRICES (SPECTRA | FACTORS | PRODUCTS | PASSES)
#define NONZERO (OF(COUNT_NONZERO) | OF(GATHER_NONZERO))
#define PICKS (OF(GATHER) | OF(SCATTER))
#define INDEXING (OF(CHECK_INDICES) | OF(SEQUENCE) | PICKS | NONZERO)
#define ORDERING (OF(SCAN) | OF(SORT) | OF(SEARCH))
#define FUSED \
    (OF(FUSED_CHOLESKY) | OF(FUSED_LU) | OF(FUSED_DET) | OF(FUSED_SOLVE) | OF(FUSED_EXPM) | OF(FUSED_MATMUL))
#define TENSORS (OF(MAP) | OF(REDUCE) | OF(EVALUATE) | OF(RANDOM) | ORDERING | INDEXING)

/* Costly trials run in two dtypes, which between them have each precision and each kind. */
#define TWO_DTYPES (LAD_DTYPE_BIT(LAD_F64) | LAD_DTYPE_BIT(LAD_C64) | LAD_DTYPE_BIT(LAD_I32))
#define ONE_DTYPE (LAD_DTYPE_BIT(LAD_F32) | LAD_DTYPE_BIT(LAD_I64))
#define EVERY_TURN 0
#define LONG_BATCH 65539

typedef struct row {
    uint64_t primitives;
    uint32_t dtypes;
    int64_t count, m, n, k;
    int64_t turns;
} row;

static const row rows[] = {
    /* Many mixtures of options, at the smallest sizes and with one row or column. */
    {PRODUCTS | OF(SCREEN), LAD_DTYPES_ALL, 3, 5, 4, 3, 32},
    {MATRICES, LAD_DTYPES_ALL, 7, 3, 6, 5, 6},
    {MATRICES, LAD_DTYPES_ALL, 4, 1, 1, 1, EVERY_TURN},
    {PRODUCTS, LAD_DTYPES_ALL, 2, 19, 1, 7, 16},
    {PRODUCTS, LAD_DTYPES_ALL, 2, 1, 19, 7, 16},
    {FACTORS | OF(GESVD) | OF(LASWP), LAD_DTYPES_ALL, 2, 19, 1, 19, EVERY_TURN},
    /* Around a warp, a tile and a block of threads. */
    {MATRICES, LAD_DTYPES_ALL, 2, 32, 32, 32, 2},
    {MATRICES, LAD_DTYPES_ALL, 3, 31, 33, 35, EVERY_TURN},
    {OF(POTRF) | OF(GETRF), TWO_DTYPES, 2, 64, 64, 1, EVERY_TURN},
    {OF(POTRF) | OF(GETRF), LAD_DTYPES_ALL, 23, 14, 13, 1, EVERY_TURN},
    {MATRICES, TWO_DTYPES, 1, 97, 65, 70, EVERY_TURN},
    {FACTORS | PRODUCTS, TWO_DTYPES, 2, 130, 131, 129, 1},
    {PASSES, LAD_DTYPES_ALL, 2, 263, 257, 260, 2},
    {OF(POTRF), ONE_DTYPE, 2, 257, 257, 1, EVERY_TURN},
    {PASSES, ONE_DTYPE, 1, 3, 1030, 3, 1},
    /* Schur forms: one block, several halvings, and the multishift iterations. */
    {SCHUR | OF(FUSED_SQRTM), LAD_DTYPES_ALL, 4, 1, 1, 1, EVERY_TURN},
    {SCHUR | OF(FUSED_SQRTM), LAD_DTYPES_ALL, 19, 5, 6, 1, 8},
    {SCHUR | OF(FUSED_SQRTM), LAD_DTYPES_ALL, 2, 16, 37, 1, 2},
    {SCHUR & ~OF(TRLOG), TWO_DTYPES, 1, 41, 83, 1, 2},
    /* Subsets by either method, and factors of up to three panels. */
    {PAIRS, LAD_DTYPES_ALL, 4, 1, 1, 1, EVERY_TURN},
    {PAIRS, LAD_DTYPES_ALL, 7, 3, 6, 5, 6},
    {PAIRS, LAD_DTYPES_ALL, 2, 35, 32, 2, 4},
    {OF(UPDATE_FACTOR), TWO_DTYPES, 5, 70, 70, 3, EVERY_TURN},
    /* Long and thin. */
    {OF(GEQRF) | OF(ORGQR) | OF(ORMQR) | OF(GETRF) | OF(LASWP), TWO_DTYPES, 2, 1100, 3, 3, EVERY_TURN},
    {OF(LASWP), ONE_DTYPE, 2, 13000, 2, 13000, 2},
    {OF(GESVD), TWO_DTYPES, 1, 130, 9, 1, EVERY_TURN},
    {OF(ORMQR), LAD_DTYPES_ALL, 2, 512, 2, 35, EVERY_TURN},
    {OF(GESVD), LAD_DTYPES_ALL, 1, 58, 33, 1, EVERY_TURN},
    {OF(GESVD), TWO_DTYPES, 1, 66, 33, 1, EVERY_TURN},
    {OF(GEMM) | OF(SQDIST), LAD_DTYPES_ALL, 2, 3, 2, 2100, 2},
    {OF(GEMM) | OF(SQDIST), LAD_DTYPES_ALL, 1, 2100, 3, 2, 2},
    {OF(GEMM) | OF(SQDIST) | OF(ORMQR) | OF(LASWP) | OF(SCREEN) | OF(REPLACE), ONE_DTYPE, 1, 2, 70001, 2, 2},
    /* Batches that threads share, and batches past the limit of a grid's second dimension. */
    {MATRICES, TWO_DTYPES, 160, 4, 4, 3, 2},
    {OF(GEMM) | OF(SCREEN), ONE_DTYPE, LONG_BATCH, 1, 2, 1, 4},
    {MATRICES & ~OF(GEEV), ONE_DTYPE, LONG_BATCH, 2, 2, 2, 1},
    {FUSED, LAD_DTYPES_ALL, 19, 5, 4, 3, 32},
    {FUSED, LAD_DTYPES_ALL, 4, 35, 35, 3, EVERY_TURN},
    {FUSED, LAD_DTYPES_ALL, 203, 17, 18, 19, 2},
    {OF(FUSED_QR) | OF(FUSED_LSTSQ), LAD_DTYPES_ALL, 19, 5, 4, 3, 16},
    {OF(FUSED_QR) | OF(FUSED_LSTSQ), TWO_DTYPES, 67, 17, 18, 19, 4},
    {FUSED, ONE_DTYPE, LONG_BATCH, 2, 2, 2, 1},

    {TENSORS, LAD_DTYPES_ALL, 3, 7, 13, 1, EVERY_TURN},
    {TENSORS, LAD_DTYPES_ALL, 1, 1, 1, 1, 3},
    {TENSORS, TWO_DTYPES, 2, 3, 2, 6, EVERY_TURN},
    {TENSORS, LAD_DTYPES_LAPACK | LAD_DTYPES_INDEX, 1, 1, 1031, 1, EVERY_TURN},
    {TENSORS, LAD_DTYPES_ALL, 2, 67, 33, 1, 4},
    {OF(REDUCE), LAD_DTYPES_ALL, 5, 9, 11, 1, 32},
    {OF(REDUCE), TWO_DTYPES, 2, 40, 520, 1, 8},
    {OF(MAP), TWO_DTYPES, 1, 131, 259, 1, 8},
    {TENSORS & ~PICKS, ONE_DTYPE, LONG_BATCH, 1, 3, 1, 3},
    {PICKS, LAD_DTYPES_ALL, 3, 5, 4, 1, 20},
    /* Rows that are cut into pieces, runs of one index that a block takes, and work that threads share. */
    {PICKS, ONE_DTYPE, 2, 1, 8300, 1, EVERY_TURN},
    {OF(SCATTER), LAD_DTYPES_ALL, 1, 7001, 1, 1, 1},
    {OF(SCATTER), LAD_DTYPE_BIT(LAD_I64), 1, 1201, 90, 1, EVERY_TURN},
    {NONZERO, LAD_DTYPES_ALL, 3, 2100, 13, 1, EVERY_TURN},
    {NONZERO, LAD_DTYPES_ALL, 2, 3, 2, 6, EVERY_TURN},
    {OF(REDUCE), ONE_DTYPE, 1, 1, 1100003, 1, 1},
    {OF(REDUCE), ONE_DTYPE, 1, 2, 1000003, 1, 2},
};

typedef struct tally {
    const lad_routine *routine;
    lad_dtype dtype;
    int failures;
} tally;

static void report(void *user, const lad_error *failure)
{
    tally *seen = user;
    seen->failures++;
    printf("FAILED %s in %s: %s\n", seen->routine->name, lad_dtype_label(seen->dtype), failure->message);
    fflush(stdout);
}

static uint64_t seed_of_row(size_t i)
{
    const char *given = getenv("LINALGD_TEST_SEED");
    return (given ? strtoull(given, NULL, 10) : 0) * LAD_COUNT_OF(rows) + i + 1;
}

static void try_in_dtype(const subject *s, tally *seen)
{
    bool accepted = false;
    for (size_t i = 0; i < LAD_COUNT_OF(rows); i++) {
        const row *r = &rows[i];
        if (!(r->primitives >> seen->routine->primitive & 1) || !lad_dtype_in(seen->dtype, r->dtypes))
            continue;
        /* A loop over the batch has no such limit to cross, and on a GPU would take minutes. */
        if (r->count == LONG_BATCH &&
            fnmatch("*.@(looped|transposed)", seen->routine->name, FNM_EXTMATCH) == 0)
            continue;
        const lad_trial_plan plan = {r->count, r->m, r->n, r->k, (int)r->turns, seed_of_row(i)};
        const lad_status status =
            lad_trials_run(s->backend, s->context, seen->routine, seen->dtype, plan, report, seen);
        ck_assert_msg(status != LAD_DEVICE_LOST, "%s lost the device", seen->routine->name);
        accepted |= status == LAD_OK;
    }
    if (!accepted && (!seen->routine->is_present || seen->routine->is_present()))
        report(seen, &(lad_error){LAD_UNAVAILABLE, "accepts no trial"});
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void try_backend(const lad_backend *backend)
{
    const char *pattern = getenv("LINALGD_TEST_ROUTINE");
    subject s = subject_open(backend, 2);
    printf("%s: %s; %s\n", backend->name, s.facts.model, s.facts.libraries);
    int failures = 0, tried = 0;
    for (size_t i = 0; i < backend->routine_count; i++) {
        tally seen = {.routine = &backend->routines[i]};
        if (pattern && fnmatch(pattern, seen.routine->name, FNM_EXTMATCH) != 0)
            continue;
        const double start = seconds_now();
        for (seen.dtype = 0; seen.dtype < LAD_DTYPE_COUNT; seen.dtype++)
            if (lad_dtype_in(seen.dtype, seen.routine->dtypes))
                try_in_dtype(&s, &seen);
        printf("%-24s %-6s %5.2f s\n", seen.routine->name, seen.failures ? "FAILED" : "ok",
               seconds_now() - start);
        fflush(stdout);
        failures += seen.failures;
        tried++;
    }
    subject_close(&s);
    ck_assert_int_gt(tried, 0);
    ck_assert_msg(failures == 0, "%d trials failed on %s", failures, backend->name);
}

START_TEST(the_cpu_keeps_the_contract)
{
    for (lad_primitive primitive = 0; primitive < LAD_PRIMITIVE_COUNT; primitive++)
        ck_assert_ptr_nonnull(subject_routine(&lad_cpu_backend, primitive));
    try_backend(&lad_cpu_backend);
}
END_TEST

START_TEST(the_module_keeps_the_contract)
{
    void *module = dlopen(getenv("LINALGD_TEST_MODULE"), RTLD_NOW);
    ck_assert_msg(module != NULL, "%s", dlerror());
    const lad_backend *backend = dlsym(module, LAD_MODULE_SYMBOL);
    ck_assert_msg(backend && backend->abi_version == LAD_BACKEND_ABI_VERSION, "not a module of this version");
    try_backend(backend);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("contract");
    TCase *cpu = tcase_create("cpu");
    tcase_add_test(cpu, the_cpu_keeps_the_contract);
    suite_add_tcase(suite, cpu);
    if (getenv("LINALGD_TEST_MODULE")) {
        setenv("CK_FORK", "no", 1); /* so that a tool that watches this process sees the device's work */
        TCase *module = tcase_create("module");
        tcase_add_test(module, the_module_keeps_the_contract);
        suite_add_tcase(suite, module);
    }
    return suite;
}
