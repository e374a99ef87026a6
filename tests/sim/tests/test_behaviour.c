/* Where the simulator is unkind without any violation, how it runs kernels, and its controls. */
#include "tests/sim/simcuda.h"
#include "tests/sim/tests/probes.h"
#include "tests/sim/tests/rig.h"
#include "tests/support/check_main.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double positive[4] = {4, 2, 0, 5};
static char h_workspace[4096];

START_TEST(work_waits_until_it_is_reported_complete)
{
    rig r = rig_open();
    double pageable = 1;
    MUST(cudaMemsetAsync(r.d_a, 0, 8, r.stream));
    for (int turn = 0; turn < 2; turn++) {
        pageable = r.h_pinned[0] = 1;
        MUST(cudaMemcpyAsync(r.h_pinned, r.d_a, 8, cudaMemcpyDeviceToHost, r.stream));
        MUST(cudaEventRecord(r.event, r.stream));
        MUST(cudaMemcpyAsync(&pageable, r.d_a, 8, cudaMemcpyDeviceToHost, r.stream));
        MUST(cudaStreamSynchronize(r.other_stream));
        ck_assert_int_eq(cudaEventQuery(r.event), cudaErrorNotReady);
        for (bool stale = true; stale; stale = cudaEventQuery(r.event) == cudaErrorNotReady)
            ck_assert_double_eq(r.h_pinned[0], 1);
        ck_assert_double_eq(r.h_pinned[0], 0);
        ck_assert_double_eq(pageable, 1);
        MUST(cudaStreamSynchronize(r.stream));
        ck_assert_double_eq(pageable, 0);
    }
    ck_assert_int_eq(simcuda_count("synchronizations"), 4);
    ck_assert_int_eq(simcuda_count("pageable_copies"), 2);
    rig_close(&r);
}
END_TEST

START_TEST(a_freed_address_comes_back_on_any_stream_with_garbage)
{
    rig r = rig_open();
    void *d_first, *d_second;
    MUST(cudaMallocFromPoolAsync(&d_first, 8, r.pool, r.other_stream));
    MUST(cudaMemsetAsync(d_first, 0, 8, r.other_stream));
    MUST(cudaFreeAsync(d_first, r.other_stream));
    MUST(cudaStreamSynchronize(r.other_stream));
    MUST(cudaMallocFromPoolAsync(&d_second, 8, r.pool, r.stream));
    ck_assert_ptr_eq(d_second, d_first);
    double value;
    rig_download(&r, &value, d_second, 8);
    ck_assert_double_nan(value);
    MUST(cudaFreeAsync(d_second, r.stream));
    rig_close(&r);
}
END_TEST

START_TEST(a_large_allocation_is_garbage_wherever_it_was_not_written)
{
    enum { COUNT = (9 << 20) / sizeof(double) + 1 };
    static double values[COUNT];
    rig r = rig_open();
    for (int turn = 0; turn < 2; turn++) {
        double *d_large;
        MUST(cudaMalloc((void **)&d_large, sizeof values));
        MUST(cudaMemsetAsync(d_large + turn, 0, sizeof(double), r.stream));
        rig_download(&r, values, d_large, sizeof values);
        int numbers = 0;
        for (int i = 0; i < COUNT; i++)
            numbers += !isnan(values[i]);
        ck_assert_int_eq(numbers, 1);
        ck_assert_double_eq(values[turn], 0);
        MUST(cudaFree(d_large));
    }
    rig_close(&r);
}
END_TEST

START_TEST(cholesky_passes_nan_and_litters)
{
    rig r = rig_open();
    double a[4];
    int info[2];
    rig_upload(&r, r.d_a, positive, sizeof positive);
    rig_potrf(&r, 0, h_workspace, r.d_info);
    rig_download(&r, a, r.d_a, sizeof a);
    ck_assert_mem_eq(a, ((double[]){2, 1, 0, 2}), sizeof a);
    rig_download(&r, a, r.d_work, sizeof a);
    ck_assert_double_nan(a[0]);

    rig_upload(&r, r.d_a, positive, sizeof positive);
    rig_upload(&r, r.d_b, (double[]){4, 2, 0, NAN}, sizeof a);
    rig_upload(&r, r.d_pointers, (double *[]){r.d_a, r.d_b}, 2 * sizeof(double *));
    MUST(cusolverDnDpotrfBatched(r.solver, CUBLAS_FILL_MODE_LOWER, 2, r.d_pointers, 2, r.d_info, 2));
    rig_download(&r, a, r.d_a, sizeof a);
    rig_download(&r, info, r.d_info, sizeof info);
    ck_assert(a[0] == 2 && a[1] == 1 && a[2] != 0 && a[3] == 2);
    ck_assert(info[0] == 0 && info[1] == 0);
    rig_close(&r);
}
END_TEST

START_TEST(only_a_fast_product_loses_precision)
{
    rig r = rig_open();
    const float x = 1 + 0x1p-20F, one = 1, zero = 0;
    rig_upload(&r, r.d_a, (float[]){x, 1}, 8);
    MUST(cublasGemmEx_64(r.blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, r.d_a, CUDA_R_32F, 1,
                         (float *)r.d_a + 1, CUDA_R_32F, 1, &zero, r.d_b, CUDA_R_32F, 1,
                         _i ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    float product;
    rig_download(&r, &product, r.d_b, 4);
    ck_assert_float_eq(product, _i ? 1 : x);
    rig_close(&r);
}
END_TEST

START_TEST(blocks_and_threads_run_out_of_order)
{
    rig r = rig_open();
    int turns[6];
    MUST(cudaMemsetAsync(r.d_a, 0, 4, r.stream));
    probe_order(r.stream, 2, 3, (int *)r.d_a, r.d_info);
    rig_download(&r, turns, r.d_info, sizeof turns);
    ck_assert_mem_eq(turns, ((int[]){5, 4, 3, 0, 1, 2}), sizeof turns);
    rig_close(&r);
}
END_TEST

static int wrong_sums(const rig *r, int threads, bool with_barrier)
{
    int sums[5], wrong = 0;
    probe_sum(r->stream, 5, (unsigned)threads, with_barrier, r->d_info);
    rig_download(r, sums, r->d_info, sizeof sums);
    for (int block = 0; block < 5; block++)
        wrong += sums[block] != block * threads + threads * (threads - 1) / 2;
    return wrong;
}

START_TEST(a_barrier_works_and_its_absence_shows)
{
    rig r = rig_open();
    for (int threads = 32; threads <= 1024; threads *= 2)
        ck_assert_int_eq(wrong_sums(&r, threads, true), 0);
    ck_assert_int_gt(wrong_sums(&r, 128, false), 0);
    rig_close(&r);
}
END_TEST

START_TEST(shuffles_and_votes_skip_threads_that_returned)
{
    rig r = rig_open();
    int out[4][36];
    probe_exchange(r.stream, r.d_info);
    rig_download(&r, out, r.d_info, sizeof out);
    for (int t = 0; t < 36; t++) {
        ck_assert_int_eq(out[0][t], t ^ 1);
        ck_assert_int_eq(out[1][t], t / 4 * 4 + 2);
        ck_assert_int_eq(out[2][t], t == 31 ? t : t == 35 ? 0x7ff77ff7 : t + 1);
        ck_assert_int_eq(out[3][t], 2);
    }
    rig_close(&r);
}
END_TEST

static void *work_on_own_stream(void *failures)
{
    rig r = rig_open();
    for (int i = 1; i <= 100; i++) {
        double product;
        rig_upload(&r, r.d_a, (double[]){i, 0, 0, 0}, 32);
        MUST(rig_gemm(&r, r.d_a, 4, 1));
        *(int *)failures += wrong_sums(&r, 64, true);
        rig_download(&r, &product, r.d_b, 8);
        *(int *)failures += product != i * i;
    }
    rig_close(&r);
    return NULL;
}

START_TEST(threads_call_in_at_once)
{
    setenv("LADSIM_KEYS", _i ? "1" : "0", 1);
    pthread_t threads[6];
    int failures[6] = {0};
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work_on_own_stream, &failures[i]), 0);
    for (int i = 0; i < 6; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(failures[i], 0);
    }
}
END_TEST

START_TEST(the_environment_shapes_the_machine)
{
    setenv("LADSIM_DEVICES", "3", 1);
    setenv("LADSIM_MEMORY", "1000", 1);
    int count;
    void *d_memory;
    MUST(cudaGetDeviceCount(&count));
    ck_assert_int_eq(count, 3);
    ck_assert_int_eq(cudaMalloc(&d_memory, 1001), cudaErrorMemoryAllocation);
    MUST(cudaMalloc(&d_memory, 1000));
    ck_assert_int_eq(cudaGetLastError(), cudaErrorMemoryAllocation);
    ck_assert_int_eq(cudaGetLastError(), cudaSuccess);
    MUST(cudaFree(d_memory));
}
END_TEST

/* Sets the variable to the name of a new file. */
static FILE *name_file(const char *variable, char *path)
{
    FILE *file = fdopen(mkstemp(path), "rb");
    ck_assert_ptr_nonnull(file);
    setenv(variable, path, 1);
    return file;
}

START_TEST(a_failure_waits_for_its_file_and_then_sticks)
{
    char path[] = "/tmp/simcuda-arm-XXXXXX";
    fclose(name_file("LADSIM_ARM_FILE", path));
    unlink(path);
    setenv("LADSIM_FAIL", "cublasGemmStridedBatchedEx:2:700", 1);
    rig r = rig_open();
    for (int i = 0; i < 3; i++)
        MUST(rig_gemm(&r, r.d_a, 4, 1));
    FILE *armed = fopen(path, "wx");
    ck_assert_ptr_nonnull(armed);
    fclose(armed);
    const cublasStatus_t first = rig_gemm(&r, r.d_a, 4, 1), second = rig_gemm(&r, r.d_a, 4, 1);
    unlink(path);
    ck_assert_int_eq(first, CUBLAS_STATUS_SUCCESS);
    ck_assert_int_eq(second, CUBLAS_STATUS_EXECUTION_FAILED);
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(cudaGetLastError(), cudaErrorIllegalAddress);
        ck_assert_int_eq(cudaStreamSynchronize(r.other_stream), cudaErrorIllegalAddress);
    }
}
END_TEST

static double product_of_positive(const rig *r)
{
    double product;
    rig_upload(r, r->d_a, positive, sizeof positive);
    MUST(rig_gemm(r, r->d_a, 4, 1));
    rig_download(r, &product, r->d_b, 8);
    return product;
}

START_TEST(a_call_can_answer_wrongly)
{
    setenv("LADSIM_WRONG", "cublasGemm*", 1);
    rig r = rig_open();
    ck_assert_double_ne(product_of_positive(&r), 20);
    simcuda_wrong("cusolver*");
    ck_assert_double_eq(product_of_positive(&r), 20);
    rig_close(&r);
}
END_TEST

static int64_t counter_in(FILE *file, const char *name)
{
    simcuda_counter record;
    for (off_t at = 0; pread(fileno(file), &record, sizeof record, at) > 0 && *record.name;
         at += sizeof record)
        if (strcmp(record.name, name) == 0)
            return record.value;
    return -1;
}

START_TEST(a_file_shows_the_counters)
{
    char path[] = "/tmp/simcuda-counters-XXXXXX";
    FILE *file = name_file("LADSIM_COUNTERS", path);
    rig r = rig_open();
    unlink(path);
    product_of_positive(&r);
    ck_assert_int_eq(counter_in(file, "bytes_uploaded"), 32);
    ck_assert_int_eq(counter_in(file, "bytes_downloaded"), 8);
    ck_assert_int_eq(counter_in(file, "cudaMemcpyAsync"), 2);
    ck_assert_int_eq(counter_in(file, "live_handles"), 2);
    rig_close(&r);
    ck_assert_int_eq(counter_in(file, "live_handles"), 0);
    ck_assert_int_eq(counter_in(file, "handles_created"), 2);
    fclose(file);
}
END_TEST

START_TEST(registration_is_counted_and_can_be_refused)
{
    static char memory[3][4096];
    setenv("LADSIM_REGISTRABLE", "8192", 1);
    rig r = rig_open();
    ck_assert_int_eq(cudaHostRegister(memory, 0, 0), cudaErrorInvalidValue);
    ck_assert_int_eq(cudaHostRegister(r.h_pinned, 8, 0), cudaErrorInvalidValue);
    ck_assert_int_eq(cudaHostRegister(memory, sizeof memory, 0), cudaErrorMemoryAllocation);
    MUST(cudaHostRegister(memory, 8192, 0));
    ck_assert_int_eq(cudaHostRegister(memory[1], 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
    ck_assert_int_eq(cudaHostUnregister(memory[1]), cudaErrorHostMemoryNotRegistered);
    ck_assert_int_eq(cudaGetLastError(), cudaErrorHostMemoryNotRegistered);
    rig_upload(&r, r.d_a, memory[1], 16);
    rig_download(&r, r.h_pinned, r.d_a, 8);
    rig_download(&r, memory[2], r.d_a, 4);
    ck_assert_int_eq(simcuda_count("bytes_direct"), 16);
    ck_assert_int_eq(simcuda_count("bytes_staged"), 8);
    ck_assert_int_eq(simcuda_count("pageable_copies"), 1);
    MUST(cudaHostUnregister(memory));
    setenv("LADSIM_REGISTRABLE", "0", 1);
    ck_assert_int_eq(cudaHostRegister(memory, 4096, 0), cudaErrorNotSupported);
    rig_close(&r);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated CUDA: behaviour");
    TCase *tests = tcase_create("behaviour");
    tcase_add_test(tests, work_waits_until_it_is_reported_complete);
    tcase_add_test(tests, a_freed_address_comes_back_on_any_stream_with_garbage);
    tcase_add_test(tests, a_large_allocation_is_garbage_wherever_it_was_not_written);
    tcase_add_test(tests, cholesky_passes_nan_and_litters);
    tcase_add_loop_test(tests, only_a_fast_product_loses_precision, 0, 2);
    tcase_add_test(tests, blocks_and_threads_run_out_of_order);
    tcase_add_test(tests, a_barrier_works_and_its_absence_shows);
    tcase_add_test(tests, shuffles_and_votes_skip_threads_that_returned);
    tcase_add_loop_test(tests, threads_call_in_at_once, 0, 2);
    tcase_add_test(tests, the_environment_shapes_the_machine);
    tcase_add_test(tests, a_failure_waits_for_its_file_and_then_sticks);
    tcase_add_test(tests, a_call_can_answer_wrongly);
    tcase_add_test(tests, a_file_shows_the_counters);
    tcase_add_test(tests, registration_is_counted_and_can_be_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
