/* The CUDA backend's contexts, transfers and choices, through its table and seen from the simulator.
 * Each test has a process of its own, which fails at exit if anything is left alive. */
#include "backends/ops/dispatcher.h"
#include "backends/selftest/selftest.h"
#include "tests/sim/simcuda.h"
#include "tests/support/check_main.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define DEVICE_BYTES (128 * MIB)
#define OK(call) ck_assert_msg((call) == LAD_OK, "%s: %s", #call, err.message)

static const lad_backend *cuda;
static lad_backend_device *device;
static lad_backend_context *context;
static lad_error err;

static lad_status open_context(lad_backend_context **opened)
{
    return cuda->open_context(device, (lad_context_options){.threads = 1}, opened, &err);
}

static void set_up(void)
{
    setenv("LADSIM_MEMORY", "134217728", 1);
    void *module = dlopen(SIM_MODULE, RTLD_NOW);
    ck_assert_msg(module, "%s", dlerror());
    cuda = dlsym(module, LAD_MODULE_SYMBOL);
    ck_assert_ptr_nonnull(cuda);
    /* Not the device that is current by default, so that a call which forgets to select it shows. */
    lad_device_facts facts;
    OK(cuda->open_device(1, &device, &facts, &err));
    ck_assert_uint_eq(facts.memory_bytes, DEVICE_BYTES);
    OK(open_context(&context));
}

static void tear_down(void)
{
    cuda->close_context(context);
    cuda->close_device(device);
}

static void *allocate(size_t bytes)
{
    void *d_memory;
    OK(cuda->allocate(context, bytes, &d_memory, &err));
    return d_memory;
}

static lad_status finish(void)
{
    uint64_t compute_ns = 0;
    return cuda->finish(context, &compute_ns, &err);
}

static lad_status run(lad_primitive primitive, const lad_matrix_args *args)
{
    lad_call call = {.primitive = primitive, .dtype = LAD_F64, .matrix = args};
    /* So that even a small factorization goes through cuSOLVER. */
    uint32_t *off = calloc(cuda->routine_count, sizeof *off);
    for (size_t i = 0; i < cuda->routine_count; i++)
        off[i] = strcmp(cuda->routines[i].name, "potrf.kernel") == 0 ? LAD_DTYPES_ALL : 0;
    const lad_routine *routine = lad_dispatcher_choose(
        &(lad_dispatcher){.backend = cuda, .context = context, .switched_off = off}, &call);
    free(off);
    ck_assert_ptr_nonnull(routine);
    if (routine->workspace)
        LAD_TRY(routine->workspace(context, &call, &call.workspace_bytes, &err));
    if (call.workspace_bytes)
        LAD_TRY(cuda->allocate(context, call.workspace_bytes, &call.workspace, &err));
    const lad_status status = routine->run(context, &call, &err);
    if (call.workspace)
        cuda->free(context, call.workspace);
    return status;
}

static lad_status enqueue_cholesky(double *d_a, double *h_factor, int32_t *h_info)
{
    int32_t *d_info = (int32_t *)(d_a + 4);
    const lad_matrix_args args = {
        .count = 1, .m = 2, .n = 2, .a = {d_a, 2, 4}, .part = LAD_PART_LOWER, .info = d_info};
    LAD_TRY(cuda->upload(context, d_a, (double[]){4, 2, 0, 5}, 32, &err));
    LAD_TRY(run(LAD_POTRF, &args));
    LAD_TRY(cuda->download(context, h_factor, d_a, 32, &err));
    return cuda->download(context, h_info, d_info, sizeof *h_info, &err);
}

/* A whole job. If it says that it succeeded, its answer must be right. */
static lad_status cholesky(void)
{
    double factor[4] = {0};
    int32_t info = -7;
    void *d_memory;
    LAD_TRY(cuda->allocate(context, 36, &d_memory, &err));
    const lad_status enqueued = enqueue_cholesky(d_memory, factor, &info);
    cuda->free(context, d_memory);
    LAD_TRY(finish());
    LAD_TRY(enqueued);
    ck_assert(factor[0] == 2 && factor[1] == 1 && factor[2] == 0 && factor[3] == 2);
    ck_assert_int_eq(info, 0);
    return LAD_OK;
}

START_TEST(a_context_at_a_dead_streams_address_inherits_nothing)
{
    const void *address = simcuda_newest_stream();
    const int64_t handles = simcuda_count("handles_created"), alive = simcuda_count("live_*");
    OK(cholesky());
    const int64_t queries = simcuda_count("*_bufferSize");
    ck_assert_int_gt(queries, 0);
    /* The old context ends with work and a download outstanding. */
    double abandoned[4] = {0};
    int32_t abandoned_info = 0;
    void *d_memory = allocate(36);
    OK(enqueue_cholesky(d_memory, abandoned, &abandoned_info));
    cuda->free(context, d_memory);
    cuda->close_context(context);
    abandoned[0] = -1;
    ck_assert_int_eq(simcuda_count("live_*"), simcuda_count("live_pools"));

    OK(open_context(&context));
    ck_assert_ptr_eq(simcuda_newest_stream(), address);
    ck_assert_int_eq(simcuda_count("streams_created"), 2);
    ck_assert_int_eq(simcuda_count("handles_created"), 2 * handles);
    /* A handle of the old stream would be a violation here. */
    OK(cholesky());
    ck_assert_int_eq(simcuda_count("*_bufferSize"), 2 * queries);
    ck_assert_double_eq(abandoned[0], -1);
    ck_assert_int_eq(simcuda_count("live_*"), alive);
}
END_TEST

START_TEST(a_context_that_fails_to_open_leaks_nothing)
{
    const int64_t alive = simcuda_count("live_*"), before = simcuda_count("calls");
    lad_backend_context *opened;
    OK(open_context(&opened));
    const int64_t calls = simcuda_count("calls") - before;
    cuda->close_context(opened);
    ck_assert_int_gt(calls, 10);
    for (int64_t nth = 1; nth <= calls; nth++) {
        simcuda_fail("*", nth, 3);
        ck_assert_msg(open_context(&opened) != LAD_OK, "the failure of call %ld went unnoticed", nth);
        ck_assert_int_eq(simcuda_count("failures_injected"), nth);
        ck_assert_msg(simcuda_count("live_*") == alive, "call %ld leaks: %s", nth, err.message);
    }
    OK(cholesky());
}
END_TEST

START_TEST(out_of_memory_leaves_the_context_usable)
{
    void *d_held = allocate(DEVICE_BYTES / 2), *d_refused;
    ck_assert_int_eq(cuda->allocate(context, DEVICE_BYTES / 2, &d_refused, &err), LAD_QUOTA_EXCEEDED);
    OK(cholesky());
    cuda->free(context, d_held);
    cuda->free(context, allocate(DEVICE_BYTES / 2));
    OK(finish());
    ck_assert_int_ge(simcuda_count("pool_bytes"), DEVICE_BYTES / 2);
    cuda->trim(context);
    ck_assert_int_eq(simcuda_count("pool_bytes"), 0);
}
END_TEST

static const char *const calls_of_a_job[] = {
    "cudaSetDevice",       "cudaMallocFromPoolAsync", "cudaMemcpyAsync", "cusolverDnXpotrf_bufferSize",
    "cusolverDnXpotrf",    "cudaLaunchKernel",        "cudaEventRecord", "cudaEventQuery",
    "cudaEventElapsedTime"};

START_TEST(a_sticky_error_loses_the_device)
{
    simcuda_fail(calls_of_a_job[_i], 1, cudaErrorIllegalAddress);
    ck_assert_int_eq(cholesky(), LAD_DEVICE_LOST);
    ck_assert_int_eq(cholesky(), LAD_DEVICE_LOST);
    ck_assert_int_eq(finish(), LAD_DEVICE_LOST);
}
END_TEST

START_TEST(another_error_fails_one_job)
{
    const int64_t alive = simcuda_count("live_*");
    simcuda_fail(calls_of_a_job[_i], 1, 1);
    ck_assert_int_eq(cholesky(), LAD_INTERNAL);
    OK(cholesky());
    ck_assert_int_eq(simcuda_count("live_*"), alive);
}
END_TEST

START_TEST(finishing_twice_waits_once)
{
    OK(cholesky());
    const int64_t calls = simcuda_count("calls");
    OK(finish());
    ck_assert_int_eq(simcuda_count("calls"), calls);
}
END_TEST

START_TEST(an_unknown_version_is_not_blamed_on_the_next_launch)
{
    lad_backend_device *other;
    lad_device_facts facts;
    simcuda_fail("cudaRuntimeGetVersion", 1, cudaErrorInvalidValue);
    OK(cuda->open_device(0, &other, &facts, &err));
    ck_assert_int_eq(cudaGetLastError(), cudaSuccess);
    cuda->close_device(other);
}
END_TEST

/* Sends pieces of these sizes, back to back and so at odd addresses, and fetches them in one go. */
static void round_trip(const size_t *sizes, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sizes[i];
    unsigned char *sent = malloc(total + 1), *staged = malloc(total + 1), *received = calloc(total + 1, 1);
    ck_assert(sent && staged && received);
    for (size_t i = 0; i < total; i++)
        staged[i] = sent[i] = (unsigned char)((i + total) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    char *d_memory = allocate(total);
    for (size_t i = 0, at = 0; i < count; at += sizes[i++]) {
        OK(cuda->upload(context, d_memory + at, staged + at, sizes[i], &err));
        memset(staged + at, 0, sizes[i]);
    }
    for (size_t i = 0, at = 0; i < count; at += sizes[i++])
        OK(cuda->download(context, received + at, d_memory + at, sizes[i], &err));
    cuda->free(context, d_memory);
    OK(finish());
    ck_assert_msg(memcmp(received, sent, total) == 0 && received[total] == 0, "%zu bytes changed", total);
    free(received);
    free(staged);
    free(sent);
}

START_TEST(transfers_come_back_bit_for_bit)
{
    const size_t sizes[] = {1, 255, 257, 4097, MIB - 1, MIB, 3, MIB + 1, 4 * MIB, 4 * MIB + 1, 9 * MIB + 13};
    for (size_t i = 0; i < LAD_COUNT_OF(sizes); i++)
        round_trip(&sizes[i], 1);
    round_trip(sizes, LAD_COUNT_OF(sizes));
    size_t crumbs[700];
    for (size_t i = 0; i < LAD_COUNT_OF(crumbs); i++)
        crumbs[i] = 1 + i * 37 % 301;
    round_trip(crumbs, LAD_COUNT_OF(crumbs));
    ck_assert_int_eq(simcuda_count("bytes_downloaded"), simcuda_count("bytes_uploaded"));
    ck_assert_int_eq(simcuda_count("pageable_copies"), 0);
}
END_TEST

START_TEST(a_warm_job_synchronizes_once_and_creates_nothing)
{
    static const char *const unchanged[] = {"*_created",      "*Create*",     "cudaMalloc",
                                            "cudaMallocHost", "*_bufferSize", "cudaStreamSynchronize",
                                            "pageable_copies"};
    OK(cholesky());
    int64_t before[LAD_COUNT_OF(unchanged)];
    for (size_t i = 0; i < LAD_COUNT_OF(unchanged); i++)
        before[i] = simcuda_count(unchanged[i]);
    for (int job = 0; job < 4; job++) {
        const int64_t waits = simcuda_count("synchronizations");
        OK(cholesky());
        ck_assert_int_eq(simcuda_count("synchronizations"), waits + 1);
    }
    for (size_t i = 0; i < LAD_COUNT_OF(unchanged); i++)
        ck_assert_msg(simcuda_count(unchanged[i]) == before[i], "%s has grown", unchanged[i]);
}
END_TEST

/* A longer slice would be a violation. */
static const struct {
    int64_t count, order, single_calls, batched_calls;
} solves[] = {{1, 64, 1, 0},    {8, 64, 8, 0},    {9, 64, 0, 1},    {8, 63, 0, 1},
              {65535, 2, 0, 1}, {65536, 2, 0, 2}, {140000, 1, 0, 3}};

/* Matrix i is (i + 1) I, and its right-hand side makes every unknown i + 2. */
START_TEST(trsm_loops_only_for_a_few_large_matrices)
{
    const int64_t count = solves[_i].count, n = solves[_i].order;
    const size_t b_bytes = (size_t)(count * n) * sizeof(double), a_bytes = b_bytes * (size_t)n;
    double *a = calloc(1, a_bytes), *b = malloc(b_bytes);
    ck_assert(a && b);
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < n; j++) {
            a[i * n * n + j * (n + 1)] = (double)(i + 1);
            b[i * n + j] = (double)((i + 1) * (i + 2));
        }
    const lad_matrix_args args = {.count = count,
                                  .m = n,
                                  .n = 1,
                                  .a = {allocate(a_bytes), n, n * n},
                                  .b = {allocate(b_bytes), n, n},
                                  .alpha = {1},
                                  .part = LAD_PART_LOWER};
    OK(cuda->upload(context, args.a.data, a, a_bytes, &err));
    OK(cuda->upload(context, args.b.data, b, b_bytes, &err));
    OK(run(LAD_TRSM, &args));
    OK(cuda->download(context, b, args.b.data, b_bytes, &err));
    cuda->free(context, args.a.data);
    cuda->free(context, args.b.data);
    OK(finish());

    ck_assert_int_eq(simcuda_count("cublasDtrsm_v2"), solves[_i].single_calls);
    ck_assert_int_eq(simcuda_count("cublasDtrsmBatched"), solves[_i].batched_calls);
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < n; j++)
            wrong += !(fabs(b[i * n + j] - (double)(i + 2)) < 1e-9);
    ck_assert_int_eq(wrong, 0);
    free(b);
    free(a);
}
END_TEST

static const lad_routine *choice(lad_primitive primitive, lad_matrix_args args)
{
    const lad_dispatcher dispatcher = {.backend = cuda};
    return lad_dispatcher_choose(&dispatcher,
                                 &(lad_call){.primitive = primitive, .dtype = LAD_F64, .matrix = &args});
}

static const struct {
    lad_primitive primitive;
    lad_matrix_args args;
    const char *routine;
} choices[] = {
    {LAD_GETRF, {.count = 1000, .m = 512, .n = 512}, "getrf.batched"},
    {LAD_GETRF, {.count = 1000, .m = 513, .n = 513}, "getrf.looped"},
    {LAD_SYEVD, {.count = 1, .m = 32769, .n = 32769}, "syevd.looped"},
    {LAD_GESVD, {.count = 1, .m = 4096, .n = 4096, .vectors = LAD_VECTORS_THIN}, "gesvd.polar"},
    {LAD_GESVD, {.count = 1, .m = 4096, .n = 4096, .vectors = LAD_VECTORS_NONE}, "gesvd.looped"},
    {LAD_GESVD, {.count = 1, .m = 19000, .n = 19000, .vectors = LAD_VECTORS_THIN}, "gesvd.looped"},
    {LAD_GESVD, {.count = 1, .m = 5000000, .n = 256, .vectors = LAD_VECTORS_THIN}, "gesvd.looped"},
};

START_TEST(large_matrices_avoid_what_is_slow_or_unsafe_for_them)
{
    const lad_routine *routine = choice(choices[_i].primitive, choices[_i].args);
    ck_assert_ptr_nonnull(routine);
    ck_assert_str_eq(routine->name, choices[_i].routine);
}
END_TEST

/* One that does not tell its version counts as the oldest. */
static void make_cusolver_old(void)
{
    simcuda_fail("cusolverGetProperty", 1, 1);
}

START_TEST(an_old_cusolver_gets_no_eigenproblem_past_its_limit)
{
    make_cusolver_old();
    ck_assert_ptr_null(choice(LAD_SYEVD, (lad_matrix_args){.count = 1, .m = 32769, .n = 32769}));
    ck_assert_ptr_nonnull(choice(LAD_SYEVD, (lad_matrix_args){.count = 1, .m = 32768, .n = 32768}));
}
END_TEST

START_TEST(an_svd_that_the_polar_query_refuses_is_made_by_the_other_method)
{
    enum { N = 256, AREA = N * N };
    static double h_a[AREA], h_values[N];
    for (size_t i = 0; i < N; i++)
        h_a[i * (N + 1)] = (double)(i + 1);
    double *d_a = allocate(sizeof(double) * (3 * AREA + N + 1)), *d_values = d_a + (size_t)3 * AREA;
    const lad_matrix_args args = {.count = 1,
                                  .m = N,
                                  .n = N,
                                  .a = {d_a, N, AREA},
                                  .b = {d_a + AREA, N, AREA},
                                  .c = {d_a + (size_t)2 * AREA, N, AREA},
                                  .values = d_values,
                                  .values_stride = N,
                                  .info = (int32_t *)(d_values + N),
                                  .vectors = LAD_VECTORS_THIN};
    lad_call call = {LAD_GESVD, LAD_F64, .matrix = &args};
    const lad_routine *routine = choice(LAD_GESVD, args);
    ck_assert_str_eq(routine->name, "gesvd.polar");

    const int not_supported = 9;
    simcuda_fail("cusolverDnXgesvdp_bufferSize", 1, not_supported);
    OK(routine->workspace(context, &call, &call.workspace_bytes, &err));
    call.workspace = allocate(call.workspace_bytes);
    OK(cuda->upload(context, d_a, h_a, sizeof h_a, &err));
    simcuda_fail("cusolverDnXgesvdp_bufferSize", 1, not_supported);
    OK(routine->run(context, &call, &err));
    OK(cuda->download(context, h_values, d_values, sizeof h_values, &err));
    cuda->free(context, call.workspace);
    cuda->free(context, d_a);
    OK(finish());
    ck_assert_int_eq(simcuda_count("cusolverDnXgesvdp"), 0);
    for (size_t i = 0; i < N; i++)
        ck_assert_double_eq_tol(h_values[i], (double)(N - i), 1e-10);
}
END_TEST

/* Of a 1 x 1 matrix, a few times over. */
static lad_status find_eigenvalues(lad_backend_context *own, char *d_memory, lad_error *why)
{
    const lad_matrix_args args = {.count = 1,
                                  .m = 1,
                                  .n = 1,
                                  .a = {d_memory, 1, 1},
                                  .values = d_memory + 16,
                                  .values_stride = 1,
                                  .info = (int32_t *)d_memory + 8};
    lad_call call = {
        .primitive = LAD_GEEV, .dtype = LAD_F64, .matrix = &args, .workspace = d_memory + LAD_ALIGNMENT};
    const lad_routine *routine = choice(LAD_GEEV, args);
    LAD_TRY(routine->workspace(own, &call, &call.workspace_bytes, why));
    for (int turn = 0; turn < 4; turn++) {
        LAD_TRY(cuda->upload(own, d_memory, &(double){3}, sizeof(double), why));
        LAD_TRY(routine->run(own, &call, why));
    }
    return LAD_OK;
}

static void *eigenvalue_thread(void *own)
{
    lad_error why;
    void *d_memory;
    ck_assert_int_eq(cuda->allocate(own, MIB, &d_memory, &why), LAD_OK);
    ck_assert_msg(find_eigenvalues(own, d_memory, &why) == LAD_OK, "%s", why.message);
    cuda->free(own, d_memory);
    return NULL;
}

START_TEST(threads_take_turns_at_an_old_cusolvers_geev)
{
    setenv("LADSIM_GEEV_RACES", "1", 1);
    lad_backend_context *other;
    OK(open_context(&other));
    make_cusolver_old();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, eigenvalue_thread, other), 0);
    eigenvalue_thread(context);
    pthread_join(thread, NULL);
    cuda->close_context(other);
    ck_assert_int_eq(simcuda_count("cusolverDnXgeev"), 8);
}
END_TEST

static const struct {
    const char *call, *routine;
    lad_dtype dtype;
} wrong_answers[] = {{"cublasDtrsm_v2", "trsm.looped", LAD_F64},
                     {"cusolverDnCpotrfBatched", "potrf.batched", LAD_C64},
                     {"cusolverDnSgesvdjBatched", "gesvd.batched", LAD_F32}};

static void ignore_verdict(void *user, const lad_routine *routine, lad_dtype dtype, const lad_error *failure)
{
    (void)user, (void)routine, (void)dtype, (void)failure;
}

START_TEST(the_self_test_switches_off_only_what_answers_wrongly)
{
    uint32_t *switched_off = calloc(cuda->routine_count, sizeof *switched_off);
    simcuda_wrong(wrong_answers[_i].call);
    OK(lad_selftest_run(cuda, context, switched_off, ignore_verdict, NULL, &err));
    for (size_t i = 0; i < cuda->routine_count; i++) {
        const bool wrong = strcmp(cuda->routines[i].name, wrong_answers[_i].routine) == 0;
        ck_assert_msg(switched_off[i] == (wrong ? LAD_DTYPE_BIT(wrong_answers[_i].dtype) : 0),
                      "%s is off for the dtypes %#x", cuda->routines[i].name, switched_off[i]);
    }
    free(switched_off);
    ck_assert_int_gt(simcuda_count(wrong_answers[_i].call), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("the CUDA backend on the simulator");
    TCase *tests = tcase_create("backend");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_context_at_a_dead_streams_address_inherits_nothing);
    tcase_add_test(tests, a_context_that_fails_to_open_leaks_nothing);
    tcase_add_test(tests, out_of_memory_leaves_the_context_usable);
    tcase_add_test(tests, finishing_twice_waits_once);
    tcase_add_test(tests, an_unknown_version_is_not_blamed_on_the_next_launch);
    tcase_add_loop_test(tests, a_sticky_error_loses_the_device, 0, LAD_COUNT_OF(calls_of_a_job));
    tcase_add_loop_test(tests, another_error_fails_one_job, 0, LAD_COUNT_OF(calls_of_a_job));
    tcase_add_test(tests, transfers_come_back_bit_for_bit);
    tcase_add_test(tests, a_warm_job_synchronizes_once_and_creates_nothing);
    tcase_add_loop_test(tests, trsm_loops_only_for_a_few_large_matrices, 0, LAD_COUNT_OF(solves));
    tcase_add_loop_test(tests, the_self_test_switches_off_only_what_answers_wrongly, 0,
                        LAD_COUNT_OF(wrong_answers));
    tcase_add_loop_test(tests, large_matrices_avoid_what_is_slow_or_unsafe_for_them, 0,
                        LAD_COUNT_OF(choices));
    tcase_add_test(tests, an_old_cusolver_gets_no_eigenproblem_past_its_limit);
    tcase_add_test(tests, an_svd_that_the_polar_query_refuses_is_made_by_the_other_method);
    tcase_add_test(tests, threads_take_turns_at_an_old_cusolvers_geev);
    suite_add_tcase(suite, tests);
    return suite;
}
