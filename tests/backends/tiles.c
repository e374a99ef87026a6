/* The kernels for matrices of middling order, at each level of the instruction set that the machine has. */
#include "backends/cpu/tiles/image.h"
#include "backends/selftest/trial.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const levels[] = {"baseline", "avx2", "avx512"};
static subject cpu;
static lad_dtype dtype;

#ifdef __x86_64__
#define LEVELS 3
#else
#define LEVELS 1
#endif
#define DTYPES 4

static void open_turn(int turn)
{
    dtype = (lad_dtype[]){LAD_F32, LAD_F64, LAD_C64, LAD_C128}[turn % DTYPES];
    setenv(LAD_SMALL_VARIABLE, levels[turn / DTYPES], 1);
    cpu = subject_open(&lad_cpu_backend, 2);
}

static void close_turn(void)
{
    subject_close(&cpu);
    unsetenv(LAD_SMALL_VARIABLE);
}

static void fail_trial(void *user, const lad_error *failure)
{
    const lad_routine *routine = user;
    ck_abort_msg("%s in %s with %s: %s", routine->name, lad_dtype_label(dtype), cpu.facts.libraries,
                 failure->message);
}

static void try(const char *name, lad_trial_plan plan)
{
    const lad_routine *routine = cpu.backend->routines;
    while (strcmp(routine->name, name) != 0)
        routine++;
    lad_trials_run(cpu.backend, cpu.context, routine, dtype, plan, fail_trial, (void *)routine);
}

/* Either side of whole vectors, tiles and strips. */
START_TEST(primitives_keep_the_contract_at_the_edges_of_blocks)
{
    static const int64_t orders[] = {12, 15, 16, 17, 24, 25, 31, 33, 48, 49, 66};
    open_turn(_i);
    for (size_t i = 0; i < LAD_COUNT_OF(orders); i++) {
        const int64_t n = orders[i], other = orders[(i + 4) % LAD_COUNT_OF(orders)];
        const uint64_t seed = (uint64_t)(100 * _i) + i + 1;
        try("potrf", (lad_trial_plan){2, n, n, n, 2, seed});
        try("getrf", (lad_trial_plan){2, n, other, n, 1, seed});
        try("trsm", (lad_trial_plan){1, n, other, n, 4, seed});
        try("trsm", (lad_trial_plan){1, n, (int64_t)i % 3 + 1, n, 4, seed});
    }
    /* A real product is taken from a million terms on. The second has two passes over its inner extent. */
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        try("gemm", (lad_trial_plan){2, 29, 26, 25, 24, (uint64_t)_i + 1});
    try("gemm", (lad_trial_plan){1, 53, 71, 267, 6, (uint64_t)_i + 1});
    /* One side, in halves. */
    try("trsm", (lad_trial_plan){1, 203, 1, 1, 8, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 1, 197, 1, 4, (uint64_t)_i + 1});
    try("trsm", (lad_trial_plan){1, 195, 2, 1, 4, (uint64_t)_i + 1});
    close_turn();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tiles");
    TCase *tests = tcase_create("tiles");
    tcase_add_loop_test(tests, primitives_keep_the_contract_at_the_edges_of_blocks, DTYPES * (LEVELS > 1),
                        DTYPES * LEVELS);
    suite_add_tcase(suite, tests);
    return suite;
}
