/* The kernels for small matrices at every order, with batches around the width of a vector, at each level
 * that this processor runs. The width of AVX-512 is also tried in the baseline's instructions. */
#include "backends/cpu/cpu.h"
#include "backends/selftest/operand.h"
#include "backends/selftest/trial.h"
#include "protocol/random.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_SIZE (LAD_SMALL_MAX_ORDER * LAD_SMALL_MAX_ORDER)
#define MAX_COUNT 19

LAD_LANE_INSTANCES(lad_small_kernels, lad_small, wide);
static const lad_small_level wide = {"wide", LAD_LANE_LIST(lad_small, wide), NULL, 0};
static const char *const level_names[] = {"baseline", "wide",
#ifdef __x86_64__
                                          "avx2", "avx512"
#endif
};

/* False if the processor lacks the level. */
static bool open_at(const char *name, subject *s)
{
    const bool is_wide = strcmp(name, wide.name) == 0;
    setenv(LAD_SMALL_VARIABLE, is_wide ? "baseline" : name, 1);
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
    return lad_small_kernels_of(s->context->level, dtype)->lanes;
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
            {LAD_FUSED_LU, {count, n, other, n, 2, seed + i}},
            {LAD_FUSED_DET, {count, n, n, n, 2, seed + i}},
            {LAD_FUSED_SOLVE, {count, n, 1, 1, 12, seed + i}},
            {LAD_FUSED_SOLVE, {lad_least(count, 3), n, i % 2 ? n : other, 1, n == 1 ? 36 : 12, seed + i}},
            {LAD_FUSED_MATMUL, {count, n, n, n, n == 1 ? 8 : 2, seed + i}},
            {LAD_FUSED_MATMUL, {count, n, 1 + (n + (int64_t)i) % 3, 1 + other % 8, 4, seed + i}},
            {LAD_FUSED_MATMUL, {lad_least(count, 3), other, 33 - other, n, 4, seed + i}},
        };
        for (size_t t = 0; t < LAD_COUNT_OF(trials); t++) {
            const lad_routine *routine = subject_routine(&lad_cpu_backend, trials[t].primitive);
            char label[64];
            snprintf(label, sizeof label, "%s in %s at %s", routine->name, lad_dtype_label(dtype),
                     s->context->level->name);
            const lad_status status =
                lad_trials_run(s->backend, s->context, routine, dtype, trials[t].plan, fail_trial, label);
            /* Only a thin product may be left to OpenBLAS. */
            ck_assert_msg(status == LAD_OK || t >= (n == 1 ? 5U : 6U), "%s declines order %d", label, (int)n);
        }
    }
}

static void try_function(const subject *s, lad_primitive primitive, int64_t max_order, lad_dtype dtype)
{
    const lad_routine *routine = subject_routine(&lad_cpu_backend, primitive);
    for (int64_t n = 1; n <= max_order; n++) {
        const lad_trial_plan plan = {lanes_of(s, lad_dtype_real(dtype)) + 1, n, n, n, 2, (uint64_t)n};
        ck_assert_int_eq(
            lad_trials_run(s->backend, s->context, routine, dtype, plan, fail_trial, (void *)routine->name),
            LAD_OK);
    }
}

static void try_functions(const subject *s, lad_dtype dtype)
{
    try_function(s, LAD_FUSED_EXPM, LAD_SMALL_MAX_EXPM_ORDER, dtype);
    try_function(s, LAD_FUSED_SQRTM, LAD_SMALL_MAX_ROOT_ORDER, dtype);
}

START_TEST(every_order_keeps_the_contract)
{
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    for (int64_t n = 1; n <= LAD_SMALL_MAX_ORDER; n++) {
        try_order(&s, LAD_F32, n);
        try_order(&s, LAD_F64, n);
        /* No complex kernel is for one order, so the levels and dtypes take the larger ones in turn. */
        if (n <= 4 || (n + _i) % 7 == 0 || n == LAD_SMALL_MAX_ORDER)
            try_order(&s, (n + _i) % 2 ? LAD_C64 : LAD_C128, n);
    }
    for (lad_dtype dtype = LAD_F32; dtype <= LAD_C128; dtype++)
        try_functions(&s, dtype);
    subject_close(&s);
}
END_TEST

static void put(lad_dtype dtype, void *array, int64_t at, lad_number value)
{
    lad_encode(dtype, (char *)array + (size_t)at * lad_dtype_bytes(dtype), creal(value), cimag(value));
}

static lad_number get(lad_dtype dtype, const void *array, int64_t at)
{
    return lad_decode(dtype, (const char *)array + (size_t)at * lad_dtype_bytes(dtype));
}

static void call_fused(const subject *s, lad_primitive primitive, lad_dtype dtype, const lad_fused_args *args)
{
    lad_error err;
    if (subject_call(s->context, (lad_call){primitive, dtype, .fused = args}, &err) != LAD_OK)
        ck_abort_msg("%s", err.message);
}

/* Kinds 0 .. 3 are the systems, 4 is Cholesky, 5 a product and 6 the determinant. b is a itself. */
static void run_kind(const subject *s, int kind, lad_dtype dtype, int64_t count, int64_t n, int64_t columns,
                     void *a, void *out, int32_t *info)
{
    const lad_fused_args args = {count,
                                 n,
                                 kind < 4 ? columns : n,
                                 n,
                                 .a = {a, n * n},
                                 .b = {a, n * (kind < 4 ? columns : n)},
                                 .out = {out, kind == 6 ? 1 : n * (kind < 4 ? columns : n)},
                                 .info = info,
                                 .alpha = 1,
                                 .system = (lad_system)(kind % 4)};
    const lad_primitive primitive = kind < 4    ? LAD_FUSED_SOLVE
                                    : kind == 4 ? LAD_FUSED_CHOLESKY
                                    : kind == 5 ? LAD_FUSED_MATMUL
                                                : LAD_FUSED_DET;
    call_fused(s, primitive, dtype, &args);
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
                        : LAD_NUMBER(parts[0], parts[1]) + (at % (n * n) % (n + 1) ? 0 : (double)n));
    }
}

START_TEST(a_result_is_the_same_alone_as_among_failures)
{
    static lad_number a[MAX_COUNT * MAX_SIZE], together[MAX_COUNT * MAX_SIZE], alone[MAX_SIZE];
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    for (lad_dtype dtype = LAD_F32; dtype <= LAD_C128; dtype++) {
        for (int64_t n = 1; n <= (dtype <= LAD_F64 ? LAD_SMALL_MAX_ORDER : 9); n += n < 9 ? 1 : 11) {
            fill_batch(dtype, n, a);
            const size_t bytes = (size_t)(n * n) * lad_dtype_bytes(dtype);
            for (int kind = 0; kind < 7; kind++) {
                const size_t out_bytes = kind == 6 ? lad_dtype_bytes(dtype) : bytes;
                int32_t info[MAX_COUNT] = {0}, own_info = 0;
                run_kind(&s, kind, dtype, MAX_COUNT, n, n, a, together, info);
                for (size_t i = 0; i < MAX_COUNT; i += 3) {
                    run_kind(&s, kind, dtype, 1, n, n, (char *)a + i * bytes, alone, &own_info);
                    const bool is_nan = i % 4 == 1; /* whose payload is no part of the result */
                    if (own_info != info[i] ||
                        (!is_nan && memcmp(alone, (char *)together + i * out_bytes, out_bytes) != 0))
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
        for (int subnormal = 1; subnormal >= 0; subnormal--) {
            for (int64_t i = 0; i < n; i++)
                a[i * (n + 1)] = subnormal ? 0x1p-1060 : 49;
            run_kind(&s, LAD_SYSTEM_GENERAL, LAD_F64, 1, n, 1, a, x, &info);
            ck_assert(info == 0 && x[0] == 1 && x[1] == 0);
        }
        a[0] = a[1] = a[n] = a[n + 1] = 49;
        run_kind(&s, LAD_SYSTEM_GENERAL, LAD_F64, 1, n, 1, a, x, &info);
        ck_assert(info == 2 && isnan(x[0]));
    }
    subject_close(&s);
}
END_TEST

/* a x = a, so x is the identity. The reciprocal of the first scale overflows, and the last one's is
 * subnormal. */
static void solve_scaled(const subject *s, lad_dtype dtype, int64_t n, lad_system system)
{
    static lad_number a[3 * MAX_SIZE], x[3 * MAX_SIZE], alone[MAX_SIZE];
    const bool single = lad_dtype_real(dtype) == LAD_F32;
    const double scales[] = {single ? 0x1p-140 : 0x1p-1060, 49, single ? 0x7p125 : 0x7p1021};
    /* A factored matrix may have half the range, and a triangle all of it. */
    const lad_number turn = dtype == lad_dtype_real(dtype) ? 1
                            : system == LAD_SYSTEM_GENERAL ? LAD_NUMBER(0.125, -0.25)
                                                           : LAD_NUMBER(1, 1);
    int32_t info[3];
    for (int64_t at = 0; at < 3 * n * n; at++)
        put(dtype, a, at, at % (n * n) % (n + 1) ? 0 : turn * scales[at / (n * n)]);
    run_kind(s, (int)system, dtype, 3, n, n, a, x, info);
    ck_assert(info[0] == 0 && info[1] == 0 && info[2] == 0);
    const size_t bytes = (size_t)(n * n) * lad_dtype_bytes(dtype);
    run_kind(s, (int)system, dtype, 1, n, n, (char *)a + bytes, alone, info);
    ck_assert(memcmp(alone, (char *)x + bytes, bytes) == 0);
    for (int64_t at = 0; at < n * n; at++)
        if (get(dtype, x, at) != (at % (n + 1) == 0) || get(dtype, x, 2 * n * n + at) != (at % (n + 1) == 0))
            ck_abort_msg("order %d in %s: entry %d is wrong", (int)n, lad_dtype_label(dtype), (int)at);
}

START_TEST(extreme_pivots_are_divided_by_in_every_column)
{
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    for (lad_dtype dtype = LAD_F32; dtype <= LAD_C128; dtype++) {
        for (int64_t n = 2; n <= (dtype <= LAD_F64 ? LAD_SMALL_MAX_ORDER : 5); n += n < 5 ? 1 : 9) {
            solve_scaled(&s, dtype, n, LAD_SYSTEM_TRIANGLE);
            solve_scaled(&s, dtype, n, LAD_SYSTEM_GENERAL);
        }
    }
    subject_close(&s);
}
END_TEST

/* Dividing a complex number by itself need not give exactly 1. */
START_TEST(equal_complex_rows_cancel)
{
    subject s = subject_open(&lad_cpu_backend, 1);
    for (int64_t n = 2; n <= 9; n++) {
        lad_number a[81], determinant = 1;
        int32_t info = -1;
        for (int64_t at = 0; at < n * n; at++)
            a[at] = at % n == n - 1 ? a[at - n + 1]
                                    : LAD_NUMBER(sin((double)(1 + at * at)), cos((double)(3 * at + n)));
        run_kind(&s, 6, LAD_C128, 1, n, n, a, &determinant, &info);
        ck_assert_msg(info == 0 && determinant == 0, "order %d", (int)n);
    }
    subject_close(&s);
}
END_TEST

/* The inverse of the bidiagonal matrix with 1 and t has the powers of -t in its last column. */
START_TEST(a_solve_gives_its_condition_or_is_retried)
{
    subject s = subject_open(&lad_cpu_backend, 1);
    lad_number a[2 * 16] = {0}, b[4] = {0}, x[2 * 4];
    for (int i = 0; i < 2 * 16; i++)
        a[i] = i % 16 % 5 == 0 ? 1 : i % 16 % 5 == 4 ? LAD_NUMBER(3, 4) * (i < 16 ? 1 : 1e100) : 0;
    double rcond[2];
    int32_t info[2];
    call_fused(&s, LAD_FUSED_SOLVE, LAD_C128,
               &(lad_fused_args){2, 4, 1, .a = {a, 16}, .b = {b, 0}, .out = {x, 4}, .info = info, .alpha = 1,
                                 .system = LAD_SYSTEM_GENERAL, .rcond = rcond});
    ck_assert(info[0] == 0 && info[1] == LAD_INFO_RETRY);
    ck_assert_double_eq_tol(1 / rcond[0], 6 * (1 + 5 + 25 + 125), 1e-10);
    subject_close(&s);
}
END_TEST

#define FENCED_BYTES ((size_t)256 << 10)

/* FENCED_BYTES, with a page that faults on either side. */
static char *fenced(void)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, FENCED_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(start != MAP_FAILED && mprotect(start + page, FENCED_BYTES, PROT_READ | PROT_WRITE) == 0);
    return start + page;
}

/* An alpha of 2 takes the general kernels, and changes no digit. Each bit of `options` is a choice. */
static void compare_with_general(const subject *s, lad_dtype dtype, int64_t n, int64_t columns,
                                 unsigned options, char *const rooms[3])
{
    static double noise[MAX_SIZE + 7], doubled[MAX_COUNT * MAX_SIZE];
    for (size_t at = 0; noise[LAD_COUNT_OF(noise) - 1] == 0; at++)
        noise[at] = sin((double)(1 + at * at));
    const bool is_product = columns == 0, at_end = options & 1, in_place = !is_product && options & 2;
    columns = is_product ? n : columns;
    const int64_t count = n <= 8 ? MAX_COUNT : 3, sizes[] = {n * n, n * columns, n * columns};
    lad_packed operands[3];
    for (int i = 0; i < 3; i++) {
        const size_t bytes = (size_t)(count * sizes[i]) * lad_dtype_bytes(dtype);
        const bool by_rows = sizes[i] > n && options >> (is_product ? 2 : 2 + i) & 1;
        operands[i] = (lad_packed){rooms[i] + (at_end ? FENCED_BYTES - bytes : 0), sizes[i], by_rows};
        for (int64_t at = 0; i < 2 && at < count * sizes[i]; at++)
            put(dtype, operands[i].data, at,
                noise[(size_t)(at + i) % LAD_COUNT_OF(noise)] +
                    (i == 0 && at % (n * n) % (n + 1) == 0 ? 9 : 0));
    }
    int32_t info[MAX_COUNT];
    const lad_primitive primitive = is_product ? LAD_FUSED_MATMUL : LAD_FUSED_SOLVE;
    lad_fused_args args = {count,
                           n,
                           columns,
                           n,
                           operands[0],
                           operands[1],
                           .out = operands[2],
                           .info = info,
                           .alpha = 2,
                           .system = options >> 5 == 2 ? LAD_SYSTEM_FACTOR : LAD_SYSTEM_TRIANGLE,
                           .upper = options >> 5 == 1};
    args.out.data = doubled;
    call_fused(s, primitive, dtype, &args);
    args.alpha = 1;
    args.out.data = operands[in_place ? 1 : 2].data;
    call_fused(s, primitive, dtype, &args);
    for (int64_t at = 0; at < count * sizes[2]; at++)
        if (2 * get(dtype, args.out.data, at) != get(dtype, doubled, at))
            ck_abort_msg("%s, %d x %d, options %u: entry %d differs", lad_dtype_label(dtype), (int)n,
                         (int)columns, options, (int)at);
}

START_TEST(special_kernels_match_the_general_and_stay_in_bounds)
{
    static const int64_t columns[] = {0, 1, 8, 14, 20};
    subject s;
    if (!open_at(level_names[_i], &s))
        return;
    char *const rooms[] = {fenced(), fenced(), fenced()};
    for (lad_dtype dtype = LAD_F32; dtype <= LAD_F64; dtype++)
        for (int64_t n = 2; n <= LAD_SMALL_MAX_ORDER; n++)
            for (size_t c = 0; c < LAD_COUNT_OF(columns); c++)
                /* The larger orders take the options in turn. */
                for (unsigned options = n <= 5 ? 0 : (unsigned)n % 5 * !!columns[c];
                     options < (columns[c] ? 96U : 8U); options += n <= 5 || !columns[c] ? 1 : 5)
                    compare_with_general(&s, dtype, n, columns[c], options, rooms);
    subject_close(&s);
}
END_TEST

START_TEST(an_unknown_level_is_refused)
{
    const lad_small_level *level;
    lad_error err;
    setenv(LAD_SMALL_VARIABLE, "avx3", 1);
    ck_assert_int_eq(lad_small_choose(&level, &err), LAD_INVALID_ARGUMENT);
    unsetenv(LAD_SMALL_VARIABLE);
    ck_assert_msg(strstr(err.message, "LINALGD_SIMD is \"avx3\""), "%s", err.message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lanes");
    TCase *tests = tcase_create("lanes");
    tcase_add_test(tests, pivots_are_divided_by);
    tcase_add_test(tests, equal_complex_rows_cancel);
    tcase_add_test(tests, a_solve_gives_its_condition_or_is_retried);
    tcase_add_test(tests, an_unknown_level_is_refused);
    tcase_add_loop_test(tests, every_order_keeps_the_contract, 0, LAD_COUNT_OF(level_names));
    tcase_add_loop_test(tests, a_result_is_the_same_alone_as_among_failures, 0, LAD_COUNT_OF(level_names));
    tcase_add_loop_test(tests, extreme_pivots_are_divided_by_in_every_column, 0, LAD_COUNT_OF(level_names));
    tcase_add_loop_test(tests, special_kernels_match_the_general_and_stay_in_bounds, 0,
                        LAD_COUNT_OF(level_names));
    suite_add_tcase(suite, tests);
    return suite;
}
