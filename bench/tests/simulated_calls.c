/* The calls for the simulated CUDA, which the direct contender makes and the backend never does. */
#include "tests/sim/libraries/lapack.h"
#include "tests/sim/libraries/solver.h"

#include <stdlib.h>

SIM_ROUTINES(getrs, getrs, letter, integer, integer, const void *, integer, const int *, void *, integer,
             int *, size_t);

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const double *alpha, const double *A, int lda, const double *B,
                           int ldb, const double *beta, double *C, int ldc)
{
    return cublasGemmEx_64(handle, transa, transb, m, n, k, alpha, A, CUDA_R_64F, lda, B, CUDA_R_64F, ldb,
                           beta, C, CUDA_R_64F, ldc, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
}

static void compute_getrs(const sim_job *job, void *const *operands)
{
    const sim_operand *b = &job->operands[2];
    int *pivots = sim_scratch(SIM_I32, b->rows);
    for (int64_t i = 0; i < b->rows; i++)
        pivots[i] = (int)((const int64_t *)operands[1])[i];
    getrs[job->type](job->options, INT(b->rows), INT(b->columns), operands[0], INT(b->rows), pivots,
                     operands[2], INT(b->rows), operands[3], 1);
    free(pivots);
}

cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cublasOperation_t trans, int64_t n, int64_t nrhs, cudaDataType dataTypeA,
                                  const void *A, int64_t lda, const int64_t *ipiv, cudaDataType dataTypeB,
                                  void *B, int64_t ldb, int *info)
{
    SIM_CALL();
    (void)params;
    sim_job job = {.compute = compute_getrs, .count = 1};
    SIM_TRY(sim_type_of(dataTypeA, &job.type));
    SIM_TRY(sim_require_type("B", dataTypeB, job.type));
    SIM_TRY(sim_operation_letter(trans, &job.options[0]));
    job.operands[0] = sim_matrix("A", SIM_READ, job.type, A, n, n, lda);
    job.operands[1] = sim_vector("ipiv", SIM_READ, SIM_I64, ipiv, n);
    job.operands[2] = sim_matrix("B", SIM_UPDATE, job.type, B, n, nrhs, ldb);
    job.operands[3] = sim_info(info);
    return sim_job_submit(handle, SIM_SOLVER_HANDLE, &job);
}

static void compute_getrs_batched(const sim_job *job, void *const *operands)
{
    const sim_operand *b = &job->operands[2];
    int info;
    getrs[job->type](job->options, INT(b->rows), INT(b->columns), operands[0], INT(b->rows), operands[1],
                     operands[2], INT(b->rows), &info, 1);
}

cublasStatus_t cublasDgetrsBatched(cublasHandle_t handle, cublasOperation_t trans, int n, int nrhs,
                                   const double *const Aarray[], int lda, const int *devIpiv,
                                   double *const Barray[], int ldb, int *info, int batchSize)
{
    SIM_CALL();
    sim_job job = {compute_getrs_batched, SIM_D, batchSize,
                   .operands = {sim_indirect(sim_matrix("A", SIM_READ, SIM_D, Aarray, n, n, lda)),
                                sim_vector("ipiv", SIM_READ, SIM_I32, devIpiv, n),
                                sim_indirect(sim_matrix("B", SIM_UPDATE, SIM_D, Barray, n, nrhs, ldb))}};
    SIM_TRY(sim_operation_letter(trans, &job.options[0]));
    *info = 0;
    return sim_job_submit(handle, SIM_BLAS_HANDLE, &job);
}
