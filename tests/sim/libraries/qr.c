/* QR factorizations, and forming and applying their Q. */
#include "tests/sim/core/blocks.h"
#include "tests/sim/libraries/lapack.h"
#include "tests/sim/libraries/solver.h"

#include <stdlib.h>

SIM_ROUTINES(geqrf, geqrf, integer, integer, void *, integer, void *, void *, integer, int *);
SIM_ROUTINES(orgqr, ungqr, integer, integer, integer, void *, integer, void *, void *, integer, int *);
SIM_ROUTINES(ormqr, unmqr, letter, letter, integer, integer, integer, void *, integer, void *, void *,
             integer, void *, integer, int *, size_t, size_t);

enum { PANEL = 32 }; /* LAPACK's block size, for its own workspace */

static void compute_geqrf(const sim_job *job, void *const *operands)
{
    const sim_operand *a = &job->operands[0];
    void *work = sim_scratch(job->type, PANEL * a->columns);
    int unreported;
    geqrf[job->type](INT(a->rows), INT(a->columns), operands[0], INT(a->rows), operands[1], work,
                     INT(PANEL * a->columns), operands[2] ? operands[2] : &unreported);
    free(work);
}

static void describe_geqrf(int64_t m, int64_t n, const void *a, int64_t lda, const void *tau, sim_job *job)
{
    job->compute = compute_geqrf;
    job->operands[0] = sim_matrix("A", SIM_UPDATE, job->type, a, m, n, lda);
    job->operands[1] = sim_vector("tau", SIM_WRITE, job->type, tau, m < n ? m : n);
}

static int describe_xgeqrf(cusolverDnParams_t params, int64_t m, int64_t n, cudaDataType data_type,
                           const void *a, int64_t lda, cudaDataType tau_type, const void *tau,
                           cudaDataType compute_type, int *info, sim_job *job)
{
    SIM_TRY(sim_solver_job(params, data_type, compute_type, m + 16 * n, job));
    describe_geqrf(m, n, a, lda, tau, job);
    job->operands[2] = sim_info(info);
    return sim_require_type("dataTypeTau", tau_type, job->type);
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                             int64_t n, cudaDataType dataTypeA, const void *A, int64_t lda,
                                             cudaDataType dataTypeTau, const void *tau,
                                             cudaDataType computeType, size_t *workspaceInBytesOnDevice,
                                             size_t *workspaceInBytesOnHost)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_xgeqrf(params, m, n, dataTypeA, A, lda, dataTypeTau, tau, computeType, NULL, &job));
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m, int64_t n,
                                  cudaDataType dataTypeA, void *A, int64_t lda, cudaDataType dataTypeTau,
                                  void *tau, cudaDataType computeType, SIM_WORKSPACE_PARAMETERS, int *info)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_xgeqrf(params, m, n, dataTypeA, A, lda, dataTypeTau, tau, computeType, info, &job));
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}

/* Unlike the other factorizations' info, this one is a single int of the host's. */
static int submit_batch(cublasHandle_t handle, sim_type type, int m, int n, const void *a, int lda,
                        const void *tau, int *h_info, int count)
{
    SIM_TRY(sim_require_host_pointer("info", h_info));
    sim_job job = {.type = type, .count = count};
    describe_geqrf(m, n, a, lda, tau, &job);
    job.operands[0].indirect = job.operands[1].indirect = true;
    SIM_TRY(sim_job_submit(handle, SIM_BLAS_HANDLE, &job));
    *h_info = 0;
    return 0;
}

static void compute_orgqr(const sim_job *job, void *const *operands)
{
    const sim_operand *a = &job->operands[0];
    void *work = sim_scratch(job->type, PANEL * a->columns);
    orgqr[job->type](INT(a->rows), INT(a->columns), INT(job->operands[1].rows), operands[0], INT(a->rows),
                     operands[1], work, INT(PANEL * a->columns), operands[2]);
    free(work);
}

static int describe_orgqr(sim_type type, int m, int n, int k, const void *a, int lda, const void *tau,
                          int *info, sim_job *job)
{
    SIM_REQUIRE(m >= n && n >= k, "m = %d, n = %d and k = %d must not increase", m, n, k);
    *job = (sim_job){compute_orgqr, type, 1,
                     .operands = {sim_matrix("A", SIM_UPDATE, type, a, m, n, lda),
                                  sim_vector("tau", SIM_READ, type, tau, k), sim_info(info)}};
    /* This and ormqr's are about as cuSOLVER 12.0.4 answers. */
    job->device_workspace.needed =
        ((size_t)m * (size_t)(k < 128 ? k : 128) + 256 * (size_t)n + 32768) * sim_type_bytes(type);
    return 0;
}

static void compute_ormqr(const sim_job *job, void *const *operands)
{
    const sim_operand *a = &job->operands[0], *c = &job->operands[2];
    const int64_t length = PANEL * (job->options[0] == 'L' ? c->columns : c->rows) + 4160;
    void *work = sim_scratch(job->type, length);
    ormqr[job->type](job->options, job->options + 1, INT(c->rows), INT(c->columns), INT(a->columns),
                     operands[0], INT(a->rows), operands[1], operands[2], INT(c->rows), work, INT(length),
                     operands[3], 1, 1);
    free(work);
}

static int describe_ormqr(sim_type type, cublasSideMode_t side, cublasOperation_t trans, int m, int n, int k,
                          const void *a, int lda, const void *tau, const void *c, int ldc, int *info,
                          sim_job *job)
{
    const int order = side == CUBLAS_SIDE_LEFT ? m : n;
    SIM_REQUIRE(k <= order, "a Q of order %d cannot have %d reflectors", order, k);
    SIM_REQUIRE(trans != (sim_is_complex(type) ? CUBLAS_OP_T : CUBLAS_OP_C),
                "a real Q is transposed by CUBLAS_OP_T, and a complex one by CUBLAS_OP_C");
    *job = (sim_job){compute_ormqr, type, 1,
                     .operands = {sim_matrix("A", SIM_READ, type, a, order, k, lda),
                                  sim_vector("tau", SIM_READ, type, tau, k),
                                  sim_matrix("C", SIM_UPDATE, type, c, m, n, ldc), sim_info(info)}};
    job->device_workspace.needed =
        (((size_t)m + (size_t)k) * ((size_t)k + 256) + 512 * (size_t)n + 65536 + trans) *
        sim_type_bytes(type);
    SIM_TRY(sim_side_letter(side, &job->options[0]));
    return sim_operation_letter(trans, &job->options[1]);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define ENTRY_POINTS(L, T, REAL, QR)                                                                        \
    cublasStatus_t cublas##L##geqrfBatched(cublasHandle_t handle, int m, int n, T *const Aarray[], int lda, \
                                           T *const TauArray[], int *info, int batchSize)                   \
    {                                                                                                       \
        SIM_CALL();                                                                                         \
        return submit_batch(handle, SIM_##L, m, n, Aarray, lda, TauArray, info, batchSize);                 \
    }                                                                                                       \
    cusolverStatus_t cusolverDn##L##QR##gqr_bufferSize(cusolverDnHandle_t handle, int m, int n, int k,      \
                                                       const T *A, int lda, const T *tau, int *lwork)       \
    {                                                                                                       \
        SIM_CALL();                                                                                         \
        sim_job job;                                                                                        \
        SIM_TRY(describe_orgqr(SIM_##L, m, n, k, A, lda, tau, NULL, &job));                                 \
        return sim_legacy_needs(handle, &job, lwork);                                                       \
    }                                                                                                       \
    cusolverStatus_t cusolverDn##L##QR##gqr(cusolverDnHandle_t handle, int m, int n, int k, T *A, int lda,  \
                                            const T *tau, T *work, int lwork, int *info)                    \
    {                                                                                                       \
        SIM_CALL();                                                                                         \
        sim_job job;                                                                                        \
        SIM_TRY(describe_orgqr(SIM_##L, m, n, k, A, lda, tau, info, &job));                                 \
        return sim_legacy_submit(handle, &job, work, lwork);                                                \
    }                                                                                                       \
    cusolverStatus_t cusolverDn##L##QR##mqr_bufferSize(                                                     \
        cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t trans, int m, int n, int k,     \
        const T *A, int lda, const T *tau, const T *C, int ldc, int *lwork)                                 \
    {                                                                                                       \
        SIM_CALL();                                                                                         \
        sim_job job;                                                                                        \
        SIM_TRY(describe_ormqr(SIM_##L, side, trans, m, n, k, A, lda, tau, C, ldc, NULL, &job));            \
        return sim_legacy_needs(handle, &job, lwork);                                                       \
    }                                                                                                       \
    cusolverStatus_t cusolverDn##L##QR##mqr(                                                                \
        cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t trans, int m, int n, int k,     \
        const T *A, int lda, const T *tau, T *C, int ldc, T *work, int lwork, int *devInfo)                 \
    {                                                                                                       \
        SIM_CALL();                                                                                         \
        sim_job job;                                                                                        \
        SIM_TRY(describe_ormqr(SIM_##L, side, trans, m, n, k, A, lda, tau, C, ldc, devInfo, &job));         \
        return sim_legacy_submit(handle, &job, work, lwork);                                                \
    }
// NOLINTEND(bugprone-macro-parentheses)
SIM_EACH_TYPE(ENTRY_POINTS)
