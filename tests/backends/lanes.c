/* The kernels for small matrices at every order, with batches around the width of a vector, at each level
 * that this processor runs. The width of AVX-512 is also tried in the baseline's instructions. */
#include "backends/cpu/cpu.h"
#include "backends/random.h"
#include "backends/selftest/trial.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SIZE (LAD_LANES_MAX_ORDER * LAD_LANES_MAX_ORDER)
#define MAX_COUNT 19

extern const lad_lanes_kernels lad_lanes_wide_32, lad_lanes_wide_64;
static const lad_lanes_level wide = {"wide", &lad_lanes_wide_32, &lad_lanes_wide_64, NULL};
static const char *const level_names[] = {"baseline", "wide",
#ifdef __x86_64__
                                          "avx2", "avx512"
#endif
};

/* False if the processor lacks the level. */
static bool open_at(const char *name, subject *s)
{
    const bool is_wide = strcmp(name, wide.name) == 0;
    setenv(LAD_LANES_VARIABLE, is_wide ? "baseline" : name, 1);
    *s = subject_open(&lad_cpu_backend, 1);
    if (is_wide)
        s->context->level = &wide;
    if (strcmp(s->context->level->name, name) == 0)
        return true;
    printf("skipped: this processor has no %s\n", name);
    subject_close(s);
    return false;
}

static int lanes_of(const subject *s, lad_dtype dtype)
{
    return (dtype == LAD_F32 ? s->context->level->f32 : s->context->level->f64)->lanes;
}

static void fail_trial(void *user, const lad_error *failure)
{
    ck_abort_msg("%s: %s", (const char *)user, failure->message);
}

static void try_order(const subject *s, lad_dtype dtype, int64_t n)
{
    const int64_t lanes = lanes_of(s, dtype), counts[] = {lanes + 1, 1, lanes - 1, 2, lanes, 2 * lanes + 1};
    const char *given = getenv("LINALGD_TEST_SEED");
    const uint64_t seed = 1 + (given ? strtoull(given, NULL, 10) : 0) * 1000 + (uint64_t)(n * 16 + lanes);
    /* The larger orders take the counts in turn. */
    for (size_t i = 0; i < (n <= 9 ? LAD_COUNT_OF(counts) : 2); i++) {
        const int64_t count = n <= 9 ? counts[i]
                              : i    ? 1
                                     : counts[n % 3 * 2],
                      other = 1 + (n * 7 + (int64_t)i) % 32;
        const struct {
            lad_primitive primitive;
            lad_trial_plan plan;
        } trials[] = {
            {LAD_FUSED_CHOLESKY, {count, n, n, n, 4, seed + i}},
            {LAD_FUSED_SOLVE, {count, n, 1, 1, 8, seed + i}},
            {LAD_FUSED_SOLVE, {lad_cpu_min(count, 3), n, i % 2 ? n : other, 1, n == 1 ? 32 : 8, seed + i}},
            {LAD_FUSED_MATMUL, {count, n, n, n, n == 1 ? 8 : 2, seed + i}},
            {LAD_FUSED_MATMUL, {count, n, 1 + (n + (int64_t)i) % 3, 1 + other % 8, 4, seed + i}},
            {LAD_FUSED_MATMUL, {lad_cpu_min(count, 3), other, 33 - other, n, 4, seed + i}},
        };
        for (size_t t = 0; t < LAD_COUNT_OF(trials); t++) {
            const lad_routine *routine = subject_routine(&lad_cpu_backend, trials[t].primitive);
            char label[64];
            snprintf(label, sizeof label, "%s in %s at %s", routine->name, lad_dtype_label(dtype),
                     s->context->level->name);
            const lad_status status =
                lad_trials_run(s->backend, s->context, routine, dtype, trials[t].plan, fail_trial, label);
            /* Only a thin product may be left to OpenBLAS. */
            ck_assert_msg(status == LAD_OK || t >= (n == 1 ? 3U : 4U), "%s declines order %d", label, (int)n);
        }
    }
}

START_TEST(every_order_keeps_the_contract)
{
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    for (int64_t n = 1; n <= LAD_LANES_MAX_ORDER; n++) {
        try_order(&s, LAD_F32, n);
        try_order(&s, LAD_F64, n);
    }
    subject_close(&s);
}
END_TEST

static void put(lad_dtype dtype, void *array, int64_t at, double value)
{
    if (dtype == LAD_F32)
        ((float *)array)[at] = (float)value;
    else
        ((double *)array)[at] = value;
}

/* Kinds 0 .. 3 are the systems, 4 is Cholesky and 5 a product. b is a itself. */
static void run_kind(const subject *s, int kind, lad_dtype dtype, int64_t count, int64_t n, int64_t columns,
                     void *a, void *out, int32_t *info)
{
    const lad_fused_args args = {count,
                                 n,
                                 kind < 4 ? columns : n,
                                 n,
                                 .a = {a, n * n},
                                 .b = {a, n * (kind < 4 ? columns : n)},
                                 .out = {out, n * (kind < 4 ? columns : n)},
                                 .info = info,
                                 .alpha = 1,
                                 .system = (lad_system)(kind % 4)};
    const lad_primitive primitive = kind < 4    ? LAD_FUSED_SOLVE
                                    : kind == 4 ? LAD_FUSED_CHOLESKY
                                                : LAD_FUSED_MATMUL;
    lad_error err;
    if (subject_call(s->context, (lad_call){primitive, dtype, .fused = &args}, &err) != LAD_OK)
        ck_abort_msg("%s", err.message);
}

/* Matrices 1, 5, 9 ... are all NaN, and 2, 6, 10 ... all zero. */
static void fill_batch(lad_dtype dtype, int64_t n, void *a)
{
    for (int64_t at = 0; at < MAX_COUNT * n * n; at++) {
        double parts[2];
        lad_draw_uniform(7, (uint64_t)at, 24, parts);
        const int64_t turn = at / (n * n) % 4;
        put(dtype, a, at,
            turn == 1   ? NAN
            : turn == 2 ? 0
                        : parts[0] + (at % (n * n) % (n + 1) ? 0 : (double)n));
    }
}

START_TEST(a_result_is_the_same_alone_as_among_failures)
{
    static double a[MAX_COUNT * MAX_SIZE], together[MAX_COUNT * MAX_SIZE], alone[MAX_SIZE];
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    for (lad_dtype dtype = LAD_F32; dtype <= LAD_F64; dtype++) {
        for (int64_t n = 1; n <= LAD_LANES_MAX_ORDER; n += n < 9 ? 1 : 11) {
            fill_batch(dtype, n, a);
            const size_t bytes = (size_t)(n * n) * lad_dtype_bytes(dtype);
            for (int kind = 0; kind < 6; kind++) {
                int32_t info[MAX_COUNT] = {0}, own_info = 0;
                run_kind(&s, kind, dtype, MAX_COUNT, n, n, a, together, info);
                for (size_t i = 0; i < MAX_COUNT; i += 3) {
                    run_kind(&s, kind, dtype, 1, n, n, (char *)a + i * bytes, alone, &own_info);
                    const bool is_nan = i % 4 == 1; /* whose payload is no part of the result */
                    if (own_info != info[i] ||
                        (!is_nan && memcmp(alone, (char *)together + i * bytes, bytes) != 0))
                        ck_abort_msg("kind %d, order %d, matrix %zu differs", kind, (int)n, i);
                }
            }
        }
    }
    subject_close(&s);
}
END_TEST

/* 49 times its reciprocal is not 1, and the reciprocal of a subnormal number overflows. */
START_TEST(pivots_are_divided_by)
{
    subject s = subject_open(&lad_cpu_backend, 1);
    for (int64_t n = 2; n <= 7; n++) {
        double a[49] = {0}, x[7] = {0};
        int32_t info = -1;
        for (int64_t i = 0; i < n; i++)
            a[i * (n + 1)] = i % 2 ? 49 : 0x1p-1060;
        run_kind(&s, LAD_SYSTEM_GENERAL, LAD_F64, 1, n, 1, a, x, &info);
        ck_assert(info == 0 && x[0] == 1 && x[1] == 0);
        a[0] = a[1] = a[n] = a[n + 1] = 49;
        run_kind(&s, LAD_SYSTEM_GENERAL, LAD_F64, 1, n, 1, a, x, &info);
        ck_assert(info == 2 && isnan(x[0]));
    }
    subject_close(&s);
}
END_TEST

START_TEST(an_unknown_level_is_refused)
{
    const lad_lanes_level *level;
    lad_error err;
    setenv(LAD_LANES_VARIABLE, "avx3", 1);
    ck_assert_int_eq(lad_lanes_choose(&level, &err), LAD_INVALID_ARGUMENT);
    unsetenv(LAD_LANES_VARIABLE);
    ck_assert_msg(strstr(err.message, "LINALGD_SIMD is \"avx3\""), "%s", err.message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lanes");
    TCase *tests = tcase_create("lanes");
    tcase_add_test(tests, pivots_are_divided_by);
    tcase_add_test(tests, an_unknown_level_is_refused);
    tcase_add_loop_test(tests, every_order_keeps_the_contract, 0, LAD_COUNT_OF(level_names));
    tcase_add_loop_test(tests, a_result_is_the_same_alone_as_among_failures, 0, LAD_COUNT_OF(level_names));
    suite_add_tcase(suite, tests);
    return suite;
}
