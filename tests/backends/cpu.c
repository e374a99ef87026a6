/* The CPU backend against the traps of OpenBLAS, LAPACK and OpenMP. */
#include "backends/selftest/trial.h"
#include "protocol/half.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <cblas.h>
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CALLERS 6
#define PAST_32_BITS ((INT64_C(1) << 31) + 5)

static subject cpu;

static void open_cpu(void)
{
    cpu = subject_open(&lad_cpu_backend, 2);
}

static void close_cpu(void)
{
    subject_close(&cpu);
}

static void must_run(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    lad_error err;
    const lad_call call = {primitive, dtype, .matrix = args};
    ck_assert_msg(subject_call(cpu.context, call, &err) == LAD_OK, "%s", err.message);
}

static void keep_failure(void *user, const lad_error *failure)
{
    *(lad_error *)user = *failure;
}

typedef struct caller {
    pthread_t thread;
    int number;
    lad_error failure;
} caller;

/* Each caller has data of its own, so another's answer is a wrong one. The first is the wide one. */
static void *call_repeatedly(void *opaque)
{
    static const lad_primitive primitives[] = {LAD_GEMM, LAD_POTRF, LAD_TRSM, LAD_GETRF, LAD_SYEVD};
    caller *self = opaque;
    lad_backend_context *context;
    const lad_context_options options = {.threads = self->number == 0 ? 2 : 1};
    if (lad_cpu_backend.open_context(cpu.device, options, &context, &self->failure) != LAD_OK)
        return NULL;
    const int64_t n = self->number == 0 ? 70 : 24;
    const lad_trial_plan plan = {1, n, n, n, self->number == 0 ? 3 : 30, (uint64_t)self->number + 1};
    for (size_t i = 0; i < LAD_COUNT_OF(primitives); i++)
        lad_trials_run(&lad_cpu_backend, context, subject_routine(&lad_cpu_backend, primitives[i]), LAD_F64,
                       plan, keep_failure, &self->failure);
    lad_cpu_backend.close_context(context);
    return NULL;
}

START_TEST(concurrent_callers_get_their_own_answers)
{
    caller callers[CALLERS] = {0};
    for (int i = 0; i < CALLERS; i++) {
        callers[i].number = i;
        ck_assert_int_eq(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i].thread, NULL);
    for (int i = 0; i < CALLERS; i++)
        ck_assert_msg(callers[i].failure.status == LAD_OK, "%s", callers[i].failure.message);
}
END_TEST

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    ck_assert_ptr_nonnull(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* How many threads a batch, a big product and a big pass start, on a thread that has started none. */
static void *count_new_threads(void *opaque)
{
    static const lad_trial_plan plans[] = {
        {400, 4, 4, 4, 1, 1}, {1, 90, 90, 90, 1, 1}, {1, 400, 400, 1, 1, 1}};
    int *threads = opaque;
    subject s = subject_open(&lad_cpu_backend, *threads);
    ck_assert_int_eq(omp_get_max_threads(), *threads);
    const int before = count_threads();
    lad_error failure = {LAD_OK, ""};
    for (size_t i = 0; i < LAD_COUNT_OF(plans); i++)
        lad_trials_run(s.backend, s.context, subject_routine(s.backend, i < 2 ? LAD_GEMM : LAD_SCREEN),
                       LAD_F64, plans[i], keep_failure, &failure);
    ck_assert_msg(failure.status == LAD_OK, "%s", failure.message);
    ck_assert_int_eq(omp_get_max_threads(), *threads);
    *threads = count_threads() - before;
    subject_close(&s);
    return NULL;
}

START_TEST(a_context_uses_as_many_threads_as_it_was_given)
{
    pthread_t thread;
    int threads = _i;
    ck_assert_int_eq(pthread_create(&thread, NULL, count_new_threads, &threads), 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq(threads, _i - 1);
}
END_TEST

static lad_matrix_args factorization(int64_t m, int64_t n, lad_vectors vectors)
{
    return (lad_matrix_args){
        .count = 1, .m = m, .n = n, .k = n, .a = {NULL, m, 0}, .b = {NULL, m, 0}, .vectors = vectors};
}

static size_t workspace_of(const subject *s, lad_primitive primitive, lad_dtype dtype, lad_matrix_args args)
{
    const lad_call call = {primitive, dtype, .matrix = &args};
    size_t bytes = 0;
    ck_assert_int_eq(subject_routine(s->backend, primitive)->workspace(s->context, &call, &bytes, NULL),
                     LAD_OK);
    return bytes;
}

/* LAPACK's own query says 16,779,420 here, one less than it then demands. */
START_TEST(single_precision_workspace_does_not_round_down)
{
    const int64_t n = 2895;
    const size_t bytes = workspace_of(&cpu, LAD_SYEVD, LAD_F32, factorization(n, n, LAD_VECTORS_THIN));
    ck_assert_uint_ge(bytes, 16779421 * sizeof(float) + (3 + 5 * n) * sizeof(int));
    ck_assert_uint_lt(bytes, 17500000 * sizeof(float));
}
END_TEST

START_TEST(workspace_is_the_same_on_any_context)
{
    subject narrow = subject_open(&lad_cpu_backend, 1);
    lad_matrix_args args = factorization(20, 20, LAD_VECTORS_THIN);
    args.count = 1000;
    ck_assert_uint_eq(workspace_of(&narrow, LAD_GESVD, LAD_C64, args),
                      workspace_of(&cpu, LAD_GESVD, LAD_C64, args));
    subject_close(&narrow);
}
END_TEST

static const struct {
    lad_primitive primitive;
    lad_dtype dtype;
    int64_t m, n;
    lad_vectors vectors;
    bool accepted;
} limits[] = {
    {LAD_SYEVD, LAD_F64, 32000, 32000, LAD_VECTORS_THIN, true},
    {LAD_SYEVD, LAD_F64, 32767, 32767, LAD_VECTORS_THIN, false},
    {LAD_SYEVD, LAD_C64, 32767, 32767, LAD_VECTORS_THIN, false},
    {LAD_SYEVD, LAD_F64, 100000, 100000, LAD_VECTORS_NONE, true},
    {LAD_GESVD, LAD_F64, 23000, 23000, LAD_VECTORS_THIN, true},
    {LAD_GESVD, LAD_F64, 26754, 26754, LAD_VECTORS_THIN, false},
    {LAD_GESVD, LAD_C128, 21000, 21000, LAD_VECTORS_THIN, false},
    {LAD_GESVD, LAD_C128, 1000000000, 20, LAD_VECTORS_THIN, true},
    {LAD_GESVD, LAD_F32, INT_MAX, INT_MAX, LAD_VECTORS_FULL, false},
    {LAD_POTRF, LAD_F64, 100000, 100000, LAD_VECTORS_NONE, true},
    {LAD_GETRF, LAD_F32, PAST_32_BITS, 1, LAD_VECTORS_NONE, false},
    {LAD_GETRF, LAD_F32, 1, PAST_32_BITS, LAD_VECTORS_NONE, false},
    {LAD_GEQRF, LAD_F32, 100, 40000000, LAD_VECTORS_NONE, false},
    {LAD_TRSM, LAD_F32, 2, PAST_32_BITS, LAD_VECTORS_NONE, true},
    {LAD_ORMQR, LAD_F32, 2, PAST_32_BITS, LAD_VECTORS_NONE, true},
};

START_TEST(what_32_bits_cannot_hold_is_declined)
{
    const lad_matrix_args args = factorization(limits[_i].m, limits[_i].n, limits[_i].vectors);
    const lad_call call = {limits[_i].primitive, limits[_i].dtype, .matrix = &args};
    ck_assert_int_eq(subject_routine(&lad_cpu_backend, call.primitive)->accepts(&call), limits[_i].accepted);
}
END_TEST

/* The columns of one matrix lie 8 GiB apart, in address space that is otherwise untouched. */
START_TEST(a_leading_dimension_may_pass_32_bits)
{
    const size_t bytes = (PAST_32_BITS + 2) * sizeof(float);
    float *far =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(far, MAP_FAILED);
    float x[] = {1, 2, 3, 4}, lower[] = {2, 1, 0, 4}, product[4] = {0};
    const lad_matrices spread = {far, PAST_32_BITS, 0}, packed = {product, 2, 0};
    lad_matrix_args args = {
        .count = 1, .m = 2, .n = 2, .k = 2, .a = {x, 2, 0}, .b = {lower, 2, 0}, .c = spread, .alpha = {1}};
    must_run(LAD_GEMM, LAD_F32, &args);
    ck_assert(far[0] == 5 && far[1] == 8 && far[PAST_32_BITS] == 12 && far[PAST_32_BITS + 1] == 16);

    args.a = args.b = spread, args.c = packed, args.trans_a = LAD_TRANS_T;
    must_run(LAD_GEMM, LAD_F32, &args);
    ck_assert(product[0] == 89 && product[1] == 188 && product[2] == 188 && product[3] == 400);
    args.trans_a = LAD_TRANS_N, args.trans_b = LAD_TRANS_T;
    must_run(LAD_GEMM, LAD_F32, &args);
    ck_assert(product[0] == 169 && product[1] == 232 && product[2] == 232 && product[3] == 320);

    args.a = (lad_matrices){lower, 2, 0}, args.right = true, args.part = LAD_PART_LOWER;
    must_run(LAD_TRSM, LAD_F32, &args);
    ck_assert(far[0] == 1 && far[1] == 2 && far[PAST_32_BITS] == 3 && far[PAST_32_BITS + 1] == 4);
    munmap(far, bytes);
}
END_TEST

/* LAPACK's ormqr would fault here: it puts ones on the diagonal for a while. */
/* Large ones are mirrored first. The eigenvalues of the matrix min(i, j) have a closed form. */
START_TEST(an_upper_triangle_gives_its_eigenvalues_and_keeps_its_padding)
{
    enum { MOST = 141, LD = MOST + 3 };
    static double a[LD * MOST], values[MOST];
    const int64_t n = (int64_t[]){127, 128, MOST}[_i];
    for (int64_t column = 0; column < n; column++)
        for (int64_t row = 0; row < LD; row++)
            a[row + column * LD] = row <= column ? (double)row + 1 : NAN;
    int32_t info = -1;
    const lad_matrix_args args = {.count = 1,
                                  .m = n,
                                  .n = n,
                                  .a = {a, LD, 0},
                                  .values = values,
                                  .info = &info,
                                  .part = LAD_PART_UPPER,
                                  .vectors = LAD_VECTORS_FULL};
    lad_error err;
    ck_assert_int_eq(subject_call(cpu.context, (lad_call){LAD_SYEVD, LAD_F64, .matrix = &args}, &err),
                     LAD_OK);
    ck_assert_int_eq(info, 0);
    for (int64_t k = 0; k < n; k++) {
        const double chord = 2 * sin((double)(2 * (n - k) - 1) * M_PI / (double)(4 * n + 2));
        ck_assert_double_eq_tol(values[k], 1 / (chord * chord), 1e-9);
        ck_assert_double_nan(a[n + k * LD]);
    }
}
END_TEST

START_TEST(reflectors_are_only_read)
{
    double *a = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(a, MAP_FAILED);
    a[0] = 9, a[1] = 1, a[2] = 1;
    ck_assert_int_eq(mprotect(a, 4096, PROT_READ), 0);
    double b[] = {3, 5};
    must_run(LAD_ORMQR, LAD_F64,
             &(lad_matrix_args){
                 .count = 1, .m = 2, .n = 1, .k = 1, .a = {a, 2, 0}, .b = {b, 2, 0}, .values = a + 2});
    ck_assert(b[0] == -5 && b[1] == -3);
    munmap(a, 4096);
}
END_TEST

/* A leading dimension of 0 is a bad argument to the BLAS and to LAPACK, on whichever thread. */
START_TEST(a_bad_argument_is_an_error_and_prints_nothing)
{
    FILE *printed = tmpfile();
    ck_assert_ptr_nonnull(printed);
    const int real_output = dup(STDOUT_FILENO);
    dup2(fileno(printed), STDOUT_FILENO);
    double x[4] = {0};
    const lad_matrix_args args = {.count = _i % 2 ? 1000 : 1,
                                  .m = 2,
                                  .n = 2,
                                  .k = 2,
                                  .a = {x, 0, 0},
                                  .b = {x, 2, 0},
                                  .c = {x, 2, 0},
                                  .values = x};
    lad_error err;
    const lad_status status =
        subject_call(cpu.context, (lad_call){_i < 2 ? LAD_GEMM : LAD_GEQRF, LAD_F64, .matrix = &args}, &err);
    fflush(stdout);
    dup2(real_output, STDOUT_FILENO);
    close(real_output);
    ck_assert_int_eq(lseek(fileno(printed), 0, SEEK_END), 0);
    fclose(printed);
    ck_assert_int_eq(status, LAD_INTERNAL);
    ck_assert_str_eq(err.message, _i < 2 ? "OpenBLAS refused argument 8 of DGEMM"
                                         : "OpenBLAS refused argument 4 of DGEQRF");

    x[0] = 4;
    int32_t info = 1;
    must_run(LAD_POTRF, LAD_F64, &(lad_matrix_args){.count = 1, .n = 1, .a = {x, 1, 1}, .info = &info});
    ck_assert(info == 0 && x[0] == 2);
}
END_TEST

/* Every entry is finite, but a modulus is not. That must neither hang, nor fail the other matrix, nor pass
 * for a finite result. */
START_TEST(an_overflowing_modulus_stays_with_its_matrix)
{
    static const lad_primitive primitives[] = {LAD_GESVD, LAD_SYEVD, LAD_GEEV};
    double a[2][9][2] = {0}, values[12];
    for (int i = 0; i < 9; i++)
        a[0][i][0] = a[0][i][1] = 1.5e308;
    a[1][0][0] = a[1][4][0] = a[1][8][0] = 2;
    int32_t info[2];
    const bool complex_values = primitives[_i] == LAD_GEEV;
    lad_matrix_args args = factorization(3, 3, LAD_VECTORS_NONE);
    args.count = 2, args.a = (lad_matrices){a, 3, 9}, args.part = LAD_PART_LOWER;
    args.values = values, args.values_stride = 3, args.info = info;
    must_run(primitives[_i], LAD_C128, &args);
    ck_assert(info[0] != 0 || !isfinite(values[0] + values[1] + values[2]));
    ck_assert(info[1] == 0 && values[complex_values ? 6 : 3] == 2);
}
END_TEST

/* Stands in front of OpenBLAS's own, so that a test can claim another flavour. */
static int claimed_flavour = -1;

int openblas_get_parallel(void)
{
    int (*real)(void) = (int (*)(void))dlsym(RTLD_NEXT, "openblas_get_parallel");
    return claimed_flavour >= 0 ? claimed_flavour : real();
}

START_TEST(the_flavour_of_openblas_is_checked)
{
    ck_assert(strstr(cpu.facts.libraries, "OpenBLAS") && cpu.facts.model[0]);
    ck_assert_str_eq(cpu.facts.warning, "");

    lad_backend_device *device;
    lad_device_facts facts;
    lad_error err;
    claimed_flavour = OPENBLAS_SEQUENTIAL;
    ck_assert_int_eq(lad_cpu_backend.open_device(0, &device, &facts, &err), LAD_UNAVAILABLE);
    ck_assert_ptr_nonnull(strstr(err.message, "serial"));

    claimed_flavour = OPENBLAS_THREAD;
    ck_assert_int_eq(lad_cpu_backend.open_device(0, &device, &facts, &err), LAD_OK);
    ck_assert_ptr_nonnull(strstr(facts.warning, "pthread"));
    ck_assert_int_eq(openblas_get_num_threads(), 1);
    lad_cpu_backend.close_device(device);
    claimed_flavour = -1;
}
END_TEST

START_TEST(exp_does_not_depend_on_position)
{
    enum { LENGTH = 37 };
    double out[LENGTH] = {1};
    lad_map_args map = {LAD_FN_EXP, LAD_F64, 1, 1, {LENGTH}, .out = {.data = out, .stride = {1}}};
    for (int turn = 0; turn < 200; turn++) {
        const double x = turn * -0.37;
        memcpy(map.in[0].constant, &x, sizeof x);
        ck_assert_int_eq(subject_call(cpu.context, (lad_call){LAD_MAP, LAD_F64, .map = &map}, NULL), LAD_OK);
        ck_assert(out[0] == out[LENGTH - 1]);
    }
}
END_TEST

static void map_doubles(lad_function function, lad_dtype out_dtype, int64_t count, void *out, double *x,
                        double *y)
{
    const lad_map_args map = {
        function, out_dtype, y ? 2 : 1, 1, {count}, .out = {out, {1}}, .in = {{x, {1}}, {y, {1}}}};
    ck_assert_int_eq(subject_call(cpu.context, (lad_call){LAD_MAP, LAD_F64, .map = &map}, NULL), LAD_OK);
}

/* Every half, the tie above it, and the doubles on either side of that tie. */
START_TEST(a_cast_to_a_half_rounds_once)
{
    enum { COUNT = 4 << 16 };
    static double x[COUNT];
    static uint16_t halves[COUNT];
    float (*const widen)(uint16_t) = _i ? lad_bf16_to_float : lad_f16_to_float;
    for (size_t bits = 0; bits < COUNT / 4; bits++) {
        const double own = widen((uint16_t)bits), next = widen((uint16_t)(bits + 1));
        const double tie = own + (isinf(next) ? own - widen((uint16_t)(bits - 1)) : next - own) / 2;
        memcpy(x + 4 * bits, (double[]){own, tie, nextafter(tie, 0), nextafter(tie, 2 * tie)}, 4 * sizeof *x);
    }
    memcpy(x + COUNT - 4, (double[]){1e300, -1e-300, 7e4, -1e39}, 4 * sizeof *x);
    map_doubles(LAD_FN_CAST, _i ? LAD_BF16 : LAD_F16, COUNT, halves, x, NULL);
    for (int i = 0; i < COUNT; i++)
        if (halves[i] != (_i ? lad_bf16_from_double(x[i]) : lad_f16_from_double(x[i])))
            ck_abort_msg("%a becomes %#x", x[i], halves[i]);
}
END_TEST

START_TEST(whole_powers_are_exact)
{
    enum { COUNT = 41 * 9 };
    double x[COUNT], y[COUNT], powers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int base = i / 9 - 20;
        x[i] = base;
        y[i] = i % 9;
    }
    map_doubles(LAD_FN_POWER, LAD_F64, COUNT, powers, x, y);
    for (int i = 0; i < COUNT; i++)
        ck_assert(powers[i] == (y[i] == 0 ? 1 : powers[i - 1] * x[i]));
}
END_TEST

/* OpenBLAS would wait for ever for the threads that it was promised. */
START_TEST(a_context_asks_for_no_team_that_openmp_refuses)
{
    const int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(0);
    subject alone = subject_open(&lad_cpu_backend, 2);
    const int threads = omp_get_max_threads();
    subject_close(&alone);
    omp_set_max_active_levels(levels);
    ck_assert_int_eq(threads, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu");
    TCase *tests = tcase_create("cpu");
    tcase_add_checked_fixture(tests, open_cpu, close_cpu);
    tcase_add_test(tests, concurrent_callers_get_their_own_answers);
    tcase_add_loop_test(tests, a_context_uses_as_many_threads_as_it_was_given, 1, 3);
    tcase_add_test(tests, single_precision_workspace_does_not_round_down);
    tcase_add_test(tests, workspace_is_the_same_on_any_context);
    tcase_add_loop_test(tests, what_32_bits_cannot_hold_is_declined, 0, LAD_COUNT_OF(limits));
    tcase_add_test(tests, a_leading_dimension_may_pass_32_bits);
    tcase_add_loop_test(tests, an_upper_triangle_gives_its_eigenvalues_and_keeps_its_padding, 0, 3);
    tcase_add_test(tests, reflectors_are_only_read);
    tcase_add_loop_test(tests, a_bad_argument_is_an_error_and_prints_nothing, 0, 4);
    tcase_add_loop_test(tests, an_overflowing_modulus_stays_with_its_matrix, 0, 3);
    tcase_add_test(tests, the_flavour_of_openblas_is_checked);
    tcase_add_test(tests, exp_does_not_depend_on_position);
    tcase_add_loop_test(tests, a_cast_to_a_half_rounds_once, 0, 2);
    tcase_add_test(tests, whole_powers_are_exact);
    tcase_add_test(tests, a_context_asks_for_no_team_that_openmp_refuses);
    suite_add_tcase(suite, tests);
    return suite;
}
