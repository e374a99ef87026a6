/* The simulator bites. Each case runs twice in a child: done right it passes in silence, and with its one
 * mistake the process ends with a line that names it. */
#include "tests/sim/simcuda.h"
#include "tests/sim/tests/probes.h"
#include "tests/sim/tests/rig.h"
#include "tests/support/check_main.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static const dim3 single = {1, 1, 1};
static const double one = 1;
static double h_matrix[4] = {4, 2, 2, 5};
static char h_workspace[4096];

static void settle(const rig *r)
{
    MUST(cudaStreamSynchronize(r->stream));
}

static void *from_pool(const rig *r)
{
    void *d_memory;
    MUST(cudaMallocFromPoolAsync(&d_memory, 64, r->pool, r->stream));
    return d_memory;
}

static void refill_staging_buffer(rig *r, bool wrong)
{
    r->h_pinned[0] = 1;
    MUST(cudaMemcpyAsync(r->d_a, r->h_pinned, 8, cudaMemcpyHostToDevice, r->stream));
    if (!wrong)
        settle(r);
    r->h_pinned[0] = 2;
}

static void free_on_other_stream(rig *r, bool wrong)
{
    void *d_memory = from_pool(r);
    settle(r);
    probe_store(r->stream, single, single, d_memory, 0);
    if (!wrong)
        settle(r);
    MUST(cudaFreeAsync(d_memory, r->other_stream));
}

static void use_on_other_stream(rig *r, bool wrong)
{
    void *d_memory = from_pool(r);
    if (!wrong)
        settle(r);
    MUST(cudaMemsetAsync(d_memory, 0, 64, r->other_stream));
    MUST(cudaFreeAsync(d_memory, r->other_stream));
}

static void free_pinned_in_flight(rig *r, bool wrong)
{
    MUST(cudaMemcpyAsync(r->h_pinned, r->d_a, 8, cudaMemcpyDeviceToHost, r->stream));
    if (!wrong)
        settle(r);
    MUST(cudaFreeHost(r->h_pinned));
    r->h_pinned = NULL;
}

static char *register_page(size_t bytes, unsigned flags)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(cudaHostRegister(page, bytes, flags));
    return page;
}

static void unregister_in_flight(rig *r, bool wrong)
{
    char *page = register_page(4096, cudaHostRegisterPortable);
    MUST(cudaMemcpyAsync(page, r->d_a, 8, cudaMemcpyDeviceToHost, r->stream));
    if (!wrong)
        settle(r);
    MUST(cudaHostUnregister(page));
}

static void unmap_registered(rig *r, bool wrong)
{
    (void)r;
    char *page = register_page(4096, cudaHostRegisterPortable);
    if (wrong)
        munmap(page, 4096);
    MUST(cudaHostUnregister(page));
}

static void leave_registered(rig *r, bool wrong)
{
    (void)r;
    char *page = register_page(4096, cudaHostRegisterPortable);
    if (!wrong)
        MUST(cudaHostUnregister(page));
}

static void copy_past_registration(rig *r, bool wrong)
{
    char *page = register_page(64, cudaHostRegisterPortable);
    rig_upload(r, r->d_a, page, 64 + wrong);
    MUST(cudaHostUnregister(page));
}

static void register_for_other_device(rig *r, bool wrong)
{
    MUST(cudaSetDevice(1));
    char *page = register_page(4096, wrong ? cudaHostRegisterDefault : cudaHostRegisterPortable);
    MUST(cudaSetDevice(0));
    rig_upload(r, r->d_a, page, 8);
    MUST(cudaHostUnregister(page));
}

static void copy_from_wrong_peer(rig *r, bool wrong)
{
    void *d_other;
    MUST(cudaSetDevice(1));
    MUST(cudaMalloc(&d_other, 64));
    MUST(cudaSetDevice(0));
    MUST(cudaMemcpyPeerAsync(r->d_a, 0, wrong ? r->d_b : d_other, 1, 64, r->stream));
    settle(r);
    MUST(cudaFree(d_other));
}

static void reuse_host_workspace(rig *r, bool wrong)
{
    rig_potrf(r, 0, h_workspace, r->d_info);
    if (!wrong)
        settle(r);
    memset(h_workspace, 0, sizeof h_workspace);
}

static void host_matrix(rig *r, bool wrong)
{
    MUST(rig_gemm(r, wrong ? h_matrix : r->d_a, 4, 1));
}

static void host_info(rig *r, bool wrong)
{
    static int h_info;
    rig_potrf(r, 0, h_workspace, wrong ? &h_info : r->d_info);
}

static void device_info(rig *r, bool wrong)
{
    int h_info;
    rig_upload(r, r->d_pointers, (double *[]){r->d_a, r->d_b}, 2 * sizeof(double *));
    MUST(cublasDgeqrfBatched(r->blas, 2, 2, r->d_pointers, 2, r->d_pointers + 1, wrong ? r->d_info : &h_info,
                             1));
}

static void host_pointer_in_array(rig *r, bool wrong)
{
    rig_upload(r, r->d_pointers, (double *[]){r->d_a, wrong ? h_matrix : r->d_b}, 2 * sizeof(double *));
    MUST(cusolverDnDpotrfBatched(r->solver, CUBLAS_FILL_MODE_LOWER, 2, r->d_pointers, 2, r->d_info, 2));
}

static void host_pointer_to_kernel(rig *r, bool wrong)
{
    probe_store(r->stream, single, single, wrong ? h_matrix : r->d_a, 0);
}

static void short_workspace(rig *r, bool wrong)
{
    rig_potrf(r, wrong, h_workspace, r->d_info);
}

static void host_touch(rig *r, bool wrong)
{
    MUST(cudaMemsetAsync(r->d_a, 0, 8, r->stream));
    settle(r);
    h_matrix[0] = *(volatile double *)(wrong ? r->d_a : r->h_pinned);
}

static void library_on_wrong_device(rig *r, bool wrong)
{
    MUST(cudaSetDevice(wrong));
    MUST(rig_gemm(r, r->d_a, 4, 1));
}

static void launch_on_wrong_device(rig *r, bool wrong)
{
    MUST(cudaSetDevice(wrong));
    probe_store(r->stream, single, single, r->d_a, 0);
}

static void memory_of_other_device(rig *r, bool wrong)
{
    void *d_memory;
    MUST(cudaSetDevice(wrong));
    MUST(cudaMalloc(&d_memory, 32));
    MUST(cudaSetDevice(0));
    MUST(rig_gemm(r, d_memory, 4, 1));
    MUST(cudaFree(d_memory));
}

static void handle_outlives_stream(rig *r, bool wrong)
{
    MUST(cudaStreamDestroy(r->stream));
    MUST(cudaStreamCreateWithFlags(&r->stream, cudaStreamNonBlocking));
    if (!wrong)
        MUST(cublasSetStream(r->blas, r->stream));
    MUST(rig_gemm(r, r->d_a, 4, 1));
}

static void library_overrun(rig *r, bool wrong)
{
    MUST(rig_gemm(r, r->d_a + RIG_ELEMENTS - 4 + wrong, 4, 1));
}

static void near_kernel_overrun(rig *r, bool wrong)
{
    probe_store(r->stream, single, single, r->d_a, RIG_ELEMENTS - 1 + wrong);
}

static void far_kernel_overrun(rig *r, bool wrong)
{
    probe_store(r->stream, single, single, r->d_a, wrong ? 2 * RIG_ELEMENTS : 0);
}

static void use_after_free(rig *r, bool wrong)
{
    double *d_memory = from_pool(r);
    MUST(cudaFreeAsync(d_memory, r->stream));
    probe_store(r->stream, single, single, wrong ? d_memory : r->d_a, 0);
}

static void default_stream(rig *r, bool wrong)
{
    MUST(cudaMemsetAsync(r->d_a, 0, 8, wrong ? NULL : r->stream));
}

static void tall_grid(rig *r, bool wrong)
{
    probe_store(r->stream, (dim3){1, 65535 + wrong, 1}, single, r->d_a, 0);
}

static void large_block(rig *r, bool wrong)
{
    probe_store(r->stream, single, (dim3){32, 32 + wrong, 1}, r->d_a, 0);
}

static void divergent_barrier(rig *r, bool wrong)
{
    probe_barriers(r->stream, wrong);
}

static void stride_zero(rig *r, bool wrong)
{
    MUST(rig_gemm(r, r->d_a, wrong ? 0 : 4, 2));
}

static void large_batch(rig *r, bool wrong)
{
    int lwork;
    gesvdjInfo_t params;
    MUST(cusolverDnCreateGesvdjInfo(&params));
    MUST(cusolverDnDgesvdjBatched_bufferSize(r->solver, CUSOLVER_EIG_MODE_VECTOR, 2, 2, NULL, 2, NULL, NULL,
                                             2, NULL, 2, &lwork, params, 65535 + wrong));
    MUST(cusolverDnDestroyGesvdjInfo(params));
}

static void empty_call(rig *r, bool wrong)
{
    MUST(cublasDtrsm_64(r->blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 2,
                        !wrong, &one, r->d_a, 2, r->d_b, 2));
}

static void gesvd(const rig *r, int64_t m, int64_t n, double corner, int device_dirt, int host_dirt)
{
    MUST(cudaMemsetAsync(r->d_work, device_dirt, RIG_BYTES, r->stream));
    memset(h_workspace, host_dirt, sizeof h_workspace);
    rig_upload(r, r->d_a, (double[]){corner, 1, 1, 1}, 32);
    MUST(cusolverDnXgesvd(r->solver, NULL, 'N', 'N', m, n, CUDA_R_64F, r->d_a, m, CUDA_R_64F, r->d_b,
                          CUDA_R_64F, NULL, m, CUDA_R_64F, NULL, n, CUDA_R_64F, r->d_work, RIG_BYTES,
                          h_workspace, sizeof h_workspace, r->d_info));
}

static void wide_svd(rig *r, bool wrong)
{
    gesvd(r, 2 - wrong, 2, 1, 0, 0);
}

static void infinite_svd(rig *r, bool wrong)
{
    gesvd(r, 2, 2, wrong ? INFINITY : 1, 0, 0);
}

static void dirty_device_workspace(rig *r, bool wrong)
{
    gesvd(r, 2, 2, 1, wrong, 0);
}

static void dirty_host_workspace(rig *r, bool wrong)
{
    gesvd(r, 2, 2, 1, 0, wrong);
}

static void leak_memory(rig *r, bool wrong)
{
    void *d_memory = from_pool(r);
    if (!wrong)
        MUST(cudaFreeAsync(d_memory, r->stream));
}

static void leak_handle(rig *r, bool wrong)
{
    (void)r;
    cublasHandle_t blas;
    MUST(cublasCreate(&blas));
    if (!wrong)
        MUST(cublasDestroy(blas));
}

/* ASan stops the write itself; otherwise it is found when the memory is freed. */
#ifdef __SANITIZE_ADDRESS__
#define NEAR_OVERRUN "use-after-poison"
#else
#define NEAR_OVERRUN "overrun: something wrote past the end of an allocation of 8000 bytes"
#endif

static const struct {
    void (*run)(rig *r, bool wrong);
    const char *message;
} cases[] = {
    {refill_staging_buffer, "cudaMemcpyAsync: missing synchronization: the host changed the source"},
    {free_on_other_stream, "cudaFreeAsync: missing synchronization"},
    {use_on_other_stream, "cudaMemsetAsync: missing synchronization"},
    {free_pinned_in_flight, "cudaFreeHost: missing synchronization"},
    {unregister_in_flight, "cudaHostUnregister: missing synchronization"},
    {unmap_registered, "4096 bytes were unmapped while they were registered"},
    {leave_registered, "leak at exit: live_registered_bytes"},
    {copy_past_registration, "overrun: the source takes 65 bytes"},
    {register_for_other_device, "the source is registered for device 1 alone"},
    {copy_from_wrong_peer, "the source is memory of device 0, not of device 1"},
    {reuse_host_workspace, "cusolverDnXpotrf: the host workspace was freed or shared"},
    {host_matrix, "A is a host pointer, not a device pointer"},
    {host_info, "cusolverDnXpotrf: info is a host pointer"},
    {device_info, "cublasDgeqrfBatched: info is a device pointer"},
    {host_pointer_in_array, "cusolverDnDpotrfBatched: A is a host pointer"},
    {host_pointer_to_kernel, "is a host pointer, not a device pointer"},
    {short_workspace, "cusolverDnXpotrf: short workspace"},
    {host_touch, "the host touched device memory"},
    {library_on_wrong_device, "the cuBLAS handle is of device 0, but the current device is 1"},
    {launch_on_wrong_device, "store: the stream is of device 0, but the current device is 1"},
    {memory_of_other_device, "A is memory of device 1, not of device 0"},
    {handle_outlives_stream, "the handle's stream has been destroyed"},
    {library_overrun, "overrun: A takes 32 bytes at offset 7976 of an allocation of 8000"},
    {near_kernel_overrun, NEAR_OVERRUN},
    {far_kernel_overrun, "store: overrun: offset 16000 of an allocation of 8000 bytes"},
    {use_after_free, "has been freed"},
    {default_stream, "the default stream"},
    {tall_grid, "a grid cannot be 1 x 65536 x 1"},
    {large_block, "a block cannot be 32 x 33 x 1"},
    {divergent_barrier, "meet: threads of a block wait at two barriers"},
    {stride_zero, "A has the stride 0"},
    {large_batch, "a batch of 65536"},
    {empty_call, "B is 2 x 0"},
    {wide_svd, "a matrix of 1 x 2 is wide"},
    {infinite_svd, "A has a NaN or an Inf"},
    {dirty_device_workspace, "a workspace that is not zeroed"},
    {dirty_host_workspace, "the host workspace is not zeroed"},
    {leak_memory, "leak at exit: live_device_bytes = 64"},
    {leak_handle, "leak at exit: live_handles = 1"},
};
enum { CASE_COUNT = sizeof cases / sizeof *cases };

static void run_case(int variant)
{
    rig r = rig_open();
    cases[variant / 2].run(&r, variant % 2);
    rig_close(&r);
}

static void check_case(int index)
{
    char text[8192];
    int status = rig_in_child(run_case, 2 * index, text, sizeof text);
    ck_assert_msg(status == 0 && !*text, "done right, it ended with %#x: %.900s", status, text);
    status = rig_in_child(run_case, 2 * index + 1, text, sizeof text);
    ck_assert_msg(status != 0 && strstr(text, cases[index].message), "no \"%s\" in: %.900s",
                  cases[index].message, text);
    if (strstr(text, "simcuda: leak"))
        ck_assert_int_eq(WEXITSTATUS(status), SIMCUDA_LEAK_STATUS);
}

START_TEST(a_mistake_is_named)
{
    check_case(_i);
}
END_TEST

START_TEST(memory_is_guarded_without_protection_keys)
{
    setenv("LADSIM_KEYS", "0", 1);
    for (int i = 0; i < CASE_COUNT; i++)
        if (cases[i].run == host_touch || cases[i].run == far_kernel_overrun ||
            cases[i].run == use_after_free)
            check_case(i);
}
END_TEST

START_TEST(a_recorded_violation_fails_only_its_call)
{
    rig r = rig_open();
    simcuda_record_violations();
    ck_assert_int_ne(rig_gemm(&r, h_matrix, 4, 1), CUBLAS_STATUS_SUCCESS);
    ck_assert_str_eq(simcuda_take_violation(),
                     "cublasGemmStridedBatchedEx_64: A is a host pointer, not a device pointer");
    ck_assert_int_eq(rig_gemm(&r, r.d_a, 4, 1), CUBLAS_STATUS_SUCCESS);
    rig_close(&r);
    ck_assert_str_eq(simcuda_take_violation(), "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated CUDA: violations");
    TCase *tests = tcase_create("violations");
    tcase_add_loop_test(tests, a_mistake_is_named, 0, CASE_COUNT);
    tcase_add_test(tests, memory_is_guarded_without_protection_keys);
    tcase_add_test(tests, a_recorded_violation_fails_only_its_call);
    suite_add_tcase(suite, tests);
    return suite;
}
