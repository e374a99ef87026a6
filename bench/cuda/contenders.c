/* What a careful program would do with the GPU to itself: handles, workspaces and buffers made beforehand,
 * column-major data, the lower triangle, and one spinning wait for each run. */
#include "bench/contenders/contender.h"
#include "bench/cuda/triangle.h"
#include "bench/support.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <stdlib.h>

#define MAX_BUFFERS 16

/* The runtime and both libraries give 0 for success. */
#define REQUIRE(call) require_success((int)(call), #call)

typedef struct cuda_state {
    const bench_setup *setup;
    cudaStream_t stream;
    void *d_buffers[MAX_BUFFERS];
    int buffer_count;

    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    cusolverDnParams_t params;
    double *d_in[BENCH_MAX_OPERANDS], *d_out[BENCH_MAX_OPERANDS], *d_factors, **d_matrices, **d_sides;
    void *d_pivots; /* of 64 bits for cuSOLVER, and of 32 for cuBLAS */
    int *d_info, *h_info;
    void *d_work, *h_work;
    size_t d_work_bytes, h_work_bytes;

    size_t copy_bytes;
} cuda_state;

static void require_success(int code, const char *call)
{
    if (code != 0)
        bench_fail("%.*s gave status %d", (int)strcspn(call, "("), call, code);
}

static void *device_buffer(cuda_state *self, size_t bytes)
{
    REQUIRE(cudaMalloc(&self->d_buffers[self->buffer_count], bytes ? bytes : 1));
    return self->d_buffers[self->buffer_count++];
}

static void open_stream(cuda_state *self, const bench_setup *setup)
{
    self->setup = setup;
    REQUIRE(cudaSetDevice(0));
    REQUIRE(cudaStreamCreateWithFlags(&self->stream, cudaStreamNonBlocking));
}

static void close_stream(void *state)
{
    const cuda_state *self = state;
    for (int i = 0; i < self->buffer_count; i++)
        REQUIRE(cudaFree(self->d_buffers[i]));
    REQUIRE(cudaStreamDestroy(self->stream));
}

static void upload_inputs(const cuda_state *self)
{
    const bench_problem *problem = self->setup->problem;
    for (int i = 0; i < problem->input_count; i++)
        REQUIRE(cudaMemcpyAsync(self->d_in[i], problem->inputs[i].data, lad_tensor_size(&problem->inputs[i]),
                                cudaMemcpyHostToDevice, self->stream));
}

static void download_outputs(const cuda_state *self)
{
    const bench_problem *problem = self->setup->problem;
    for (int i = 0; i < problem->output_count; i++)
        REQUIRE(cudaMemcpyAsync(problem->outputs[i].data, self->d_out[i],
                                lad_tensor_size(&problem->outputs[i]), cudaMemcpyDeviceToHost, self->stream));
}

/* The device's array of the addresses of a batch's matrices, which have `columns` columns. */
static double **list_matrices(cuda_state *self, double *d_first, size_t columns)
{
    const size_t count = (size_t)self->setup->problem->count, n = (size_t)self->setup->problem->n;
    double **h_matrices = bench_allocate(count * sizeof *h_matrices);
    for (size_t i = 0; i < count; i++)
        h_matrices[i] = d_first + i * n * columns;
    double **d_matrices = device_buffer(self, count * sizeof *h_matrices);
    REQUIRE(cudaMemcpyAsync(d_matrices, h_matrices, count * sizeof *h_matrices, cudaMemcpyHostToDevice,
                            self->stream));
    REQUIRE(cudaStreamSynchronize(self->stream));
    free(h_matrices);
    return d_matrices;
}

static void prepare_workspace(cuda_state *self)
{
    const bench_problem *problem = self->setup->problem;
    const int64_t n = problem->n;
    self->d_factors = self->d_out[0];
    if (problem->task == BENCH_SOLVE || problem->task == BENCH_SVD)
        self->d_factors = device_buffer(self, lad_tensor_size(&problem->inputs[0]));
    self->d_pivots = problem->task == BENCH_LU
                         ? self->d_out[1]
                         : device_buffer(self, (size_t)(n * problem->count) * sizeof(int64_t));
    if (problem->count > 1) {
        self->d_matrices = list_matrices(self, self->d_factors, (size_t)n);
        if (problem->task == BENCH_SOLVE)
            self->d_sides = list_matrices(self, self->d_out[0], BENCH_FEW);
    } else if (problem->task == BENCH_SVD) {
        REQUIRE(cusolverDnXgesvd_bufferSize(self->solver, self->params, 'S', 'S', n, n, CUDA_R_64F,
                                            self->d_factors, n, CUDA_R_64F, self->d_out[1], CUDA_R_64F,
                                            self->d_out[0], n, CUDA_R_64F, self->d_out[2], n, CUDA_R_64F,
                                            &self->d_work_bytes, &self->h_work_bytes));
    } else if (problem->task == BENCH_CHOLESKY) {
        REQUIRE(cusolverDnXpotrf_bufferSize(self->solver, self->params, CUBLAS_FILL_MODE_LOWER, n, CUDA_R_64F,
                                            self->d_out[0], n, CUDA_R_64F, &self->d_work_bytes,
                                            &self->h_work_bytes));
    } else if (problem->task == BENCH_SOLVE) {
        REQUIRE(cusolverDnXgetrf_bufferSize(self->solver, self->params, n, n, CUDA_R_64F, self->d_factors, n,
                                            CUDA_R_64F, &self->d_work_bytes, &self->h_work_bytes));
    } else if (problem->task == BENCH_EIGH) {
        REQUIRE(cusolverDnXsyevd_bufferSize(self->solver, self->params, CUSOLVER_EIG_MODE_VECTOR,
                                            CUBLAS_FILL_MODE_LOWER, n, CUDA_R_64F, self->d_out[1], n,
                                            CUDA_R_64F, self->d_out[0], CUDA_R_64F, &self->d_work_bytes,
                                            &self->h_work_bytes));
    }
    self->d_work = device_buffer(self, self->d_work_bytes);
    self->h_work = bench_allocate(self->h_work_bytes);
}

static void open_direct(void *state, const bench_setup *setup)
{
    cuda_state *self = state;
    const bench_problem *problem = setup->problem;
    const bool takes_many =
        problem->task == BENCH_CHOLESKY || problem->task == BENCH_SOLVE || problem->task == BENCH_LU;
    if (setup->jobs > 1 || (problem->count > 1 ? !takes_many : problem->task == BENCH_LU))
        bench_fail("there is no direct call for %d of %s", problem->count, problem->op);
    open_stream(self, setup);
    REQUIRE(cublasCreate(&self->blas));
    REQUIRE(cublasSetStream(self->blas, self->stream));
    REQUIRE(cusolverDnCreate(&self->solver));
    REQUIRE(cusolverDnSetStream(self->solver, self->stream));
    REQUIRE(cusolverDnCreateParams(&self->params));
    for (int i = 0; i < problem->input_count; i++)
        self->d_in[i] = device_buffer(self, lad_tensor_size(&problem->inputs[i]));
    for (int i = 0; i < problem->output_count; i++)
        self->d_out[i] = device_buffer(self, lad_tensor_size(&problem->outputs[i]));
    /* One more, for the solve that follows a factorization. */
    self->d_info = device_buffer(self, ((size_t)problem->count + 1) * sizeof *self->d_info);
    self->h_info = bench_allocate((size_t)problem->count * sizeof *self->h_info);
    memset(self->h_info, 0, (size_t)problem->count * sizeof *self->h_info);
    prepare_workspace(self);
    upload_inputs(self);
    REQUIRE(cudaStreamSynchronize(self->stream));
}

static void copy_input(const cuda_state *self, int index, double *d_to)
{
    REQUIRE(cudaMemcpyAsync(d_to, self->d_in[index], lad_tensor_size(&self->setup->problem->inputs[index]),
                            cudaMemcpyDeviceToDevice, self->stream));
}

static void start_cholesky(const cuda_state *self, int n, int count)
{
    double *d_lower = self->d_out[0];
    REQUIRE(bench_copy_lower(self->stream, n, count, self->d_in[0], d_lower));
    if (count == 1) {
        REQUIRE(cusolverDnXpotrf(self->solver, self->params, CUBLAS_FILL_MODE_LOWER, n, CUDA_R_64F, d_lower,
                                 n, CUDA_R_64F, self->d_work, self->d_work_bytes, self->h_work,
                                 self->h_work_bytes, self->d_info));
        return;
    }
    /* The batched routine uses the other triangle as scratch. */
    REQUIRE(cusolverDnDpotrfBatched(self->solver, CUBLAS_FILL_MODE_LOWER, n, self->d_matrices, n,
                                    self->d_info, count));
    REQUIRE(bench_copy_lower(self->stream, n, count, d_lower, d_lower));
}

static void start_batched_lu(const cuda_state *self, int n, int count)
{
    copy_input(self, 0, self->d_factors);
    REQUIRE(cublasDgetrfBatched(self->blas, n, self->d_matrices, n, self->d_pivots, self->d_info, count));
}

static void start_solve(const cuda_state *self, int n, int count)
{
    copy_input(self, 1, self->d_out[0]);
    if (count > 1) {
        int h_info;
        start_batched_lu(self, n, count);
        REQUIRE(cublasDgetrsBatched(self->blas, CUBLAS_OP_N, n, BENCH_FEW,
                                    (const double *const *)self->d_matrices, n, self->d_pivots, self->d_sides,
                                    n, &h_info, count));
        return;
    }
    copy_input(self, 0, self->d_factors);
    REQUIRE(cusolverDnXgetrf(self->solver, self->params, n, n, CUDA_R_64F, self->d_factors, n, self->d_pivots,
                             CUDA_R_64F, self->d_work, self->d_work_bytes, self->h_work, self->h_work_bytes,
                             self->d_info));
    REQUIRE(cusolverDnXgetrs(self->solver, self->params, CUBLAS_OP_N, n, BENCH_FEW, CUDA_R_64F,
                             self->d_factors, n, self->d_pivots, CUDA_R_64F, self->d_out[0], n,
                             self->d_info + 1));
}

static void start_arithmetic(const cuda_state *self, const bench_problem *problem)
{
    const int n = problem->n;
    const double one = 1, zero = 0;
    switch (problem->task) {
    case BENCH_MATMUL:
        REQUIRE(cublasDgemm(self->blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, self->d_in[0], n,
                            self->d_in[1], n, &zero, self->d_out[0], n));
        return;
    case BENCH_CHOLESKY:
        start_cholesky(self, n, problem->count);
        break;
    case BENCH_SOLVE:
        start_solve(self, n, problem->count);
        break;
    case BENCH_LU:
        start_batched_lu(self, n, problem->count);
        break;
    case BENCH_SVD:
        copy_input(self, 0, self->d_factors);
        /* cuSOLVER has given wrong vectors from a workspace that was not cleared. */
        REQUIRE(cudaMemsetAsync(self->d_work, 0, self->d_work_bytes, self->stream));
        memset(self->h_work, 0, self->h_work_bytes);
        REQUIRE(cusolverDnXgesvd(self->solver, self->params, 'S', 'S', n, n, CUDA_R_64F, self->d_factors, n,
                                 CUDA_R_64F, self->d_out[1], CUDA_R_64F, self->d_out[0], n, CUDA_R_64F,
                                 self->d_out[2], n, CUDA_R_64F, self->d_work, self->d_work_bytes,
                                 self->h_work, self->h_work_bytes, self->d_info));
        break;
    case BENCH_EIGH:
        copy_input(self, 0, self->d_out[1]);
        REQUIRE(cusolverDnXsyevd(self->solver, self->params, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                                 n, CUDA_R_64F, self->d_out[1], n, CUDA_R_64F, self->d_out[0], CUDA_R_64F,
                                 self->d_work, self->d_work_bytes, self->h_work, self->h_work_bytes,
                                 self->d_info));
        break;
    default:
        bench_fail("there is no direct call for %s", problem->op);
    }
    REQUIRE(cudaMemcpyAsync(self->h_info, self->d_info, (size_t)problem->count * sizeof *self->h_info,
                            cudaMemcpyDeviceToHost, self->stream));
}

static void run_direct(void *state)
{
    const cuda_state *self = state;
    const bench_problem *problem = self->setup->problem;
    if (!self->setup->kept_on)
        upload_inputs(self);
    start_arithmetic(self, problem);
    if (!self->setup->kept_on)
        download_outputs(self);
    REQUIRE(cudaStreamSynchronize(self->stream));
    for (int i = 0; i < problem->count; i++)
        if (self->h_info[i] != 0)
            bench_fail("the direct %s gave info %d", problem->op, self->h_info[i]);
}

static void collect_direct(void *state)
{
    const cuda_state *self = state;
    if (self->setup->kept_on)
        download_outputs(self);
    REQUIRE(cudaStreamSynchronize(self->stream));
}

static void close_direct(void *state)
{
    const cuda_state *self = state;
    REQUIRE(cusolverDnDestroyParams(self->params));
    REQUIRE(cusolverDnDestroy(self->solver));
    REQUIRE(cublasDestroy(self->blas));
    free(self->h_info);
    free(self->h_work);
    close_stream(state);
}

static void open_copy(void *state, const bench_setup *setup)
{
    cuda_state *self = state;
    const bench_problem *problem = setup->problem;
    open_stream(self, setup);
    /* A copy reads each byte and writes it. */
    for (int i = 0; i < problem->input_count; i++)
        self->copy_bytes += lad_tensor_size(&problem->inputs[i]) / 2;
    for (int i = 0; i < problem->output_count; i++)
        self->copy_bytes += lad_tensor_size(&problem->outputs[i]) / 2;
    self->d_in[0] = device_buffer(self, self->copy_bytes);
    self->d_out[0] = device_buffer(self, self->copy_bytes);
    REQUIRE(cudaMemsetAsync(self->d_in[0], 0x5a, self->copy_bytes, self->stream));
}

static void run_copy(void *state)
{
    const cuda_state *self = state;
    for (int job = 0; job < self->setup->jobs; job++)
        REQUIRE(cudaMemcpyAsync(self->d_out[0], self->d_in[0], self->copy_bytes, cudaMemcpyDeviceToDevice,
                                self->stream));
    REQUIRE(cudaStreamSynchronize(self->stream));
}

__attribute__((visibility("default"))) const bench_cuda_module bench_cuda = {
    .direct = {"direct", sizeof(cuda_state), open_direct, run_direct, collect_direct, close_direct},
    .copy = {"copy", sizeof(cuda_state), open_copy, run_copy, NULL, close_stream},
};
