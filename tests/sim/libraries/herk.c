/* cuBLAS's products of a matrix and its adjoint. */
#include "tests/sim/libraries/job.h"
#include "tests/sim/libraries/lapack.h"

SIM_ROUTINES(syrk, herk, letter, letter, integer, integer, const void *, const void *, integer, const void *,
             void *, integer, size_t, size_t);

enum { FILL, TRANS }; /* of the options */

static void compute_update(const sim_job *job, void *const *operands)
{
    const sim_operand *a = &job->operands[0], *c = &job->operands[1];
    syrk[job->type](&job->options[FILL], &job->options[TRANS], INT(c->rows),
                    INT(job->options[TRANS] == 'N' ? a->columns : a->rows), job->alpha, operands[0],
                    INT(a->rows), job->beta, operands[1], INT(c->rows), 1, 1);
}

static int submit_update(cublasHandle_t handle, sim_type type, cublasFillMode_t fill, cublasOperation_t trans,
                         int64_t n, int64_t k, const void *alpha, const void *a, int64_t lda,
                         const void *beta, const void *c, int64_t ldc)
{
    const bool plain = trans == CUBLAS_OP_N;
    sim_job job = {compute_update, type, 1,
                   .operands = {sim_matrix("A", SIM_READ, type, a, plain ? n : k, plain ? k : n, lda),
                                sim_matrix("C", SIM_UPDATE, type, c, n, n, ldc)}};
    SIM_TRY(sim_fill_letter(fill, &job.options[FILL]));
    SIM_TRY(sim_operation_letter(trans, &job.options[TRANS]));
    SIM_REQUIRE(trans != CUBLAS_OP_T || !sim_is_complex(type), "herk does not take a plain transpose");
    SIM_TRY(sim_read_scalar("alpha", sim_real_type(type), alpha, job.alpha));
    SIM_TRY(sim_read_scalar("beta", sim_real_type(type), beta, job.beta));
    return sim_job_submit(handle, SIM_BLAS_HANDLE, &job);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T and REAL are types
#define ENTRY_POINT(L, name, T, REAL)                                                                        \
    cublasStatus_t cublas##L##name##_v2_64(cublasHandle_t handle, cublasFillMode_t uplo,                     \
                                           cublasOperation_t trans, int64_t n, int64_t k, const REAL *alpha, \
                                           const T *A, int64_t lda, const REAL *beta, T *C, int64_t ldc)     \
    {                                                                                                        \
        SIM_CALL();                                                                                          \
        return submit_update(handle, SIM_##L, uplo, trans, n, k, alpha, A, lda, beta, C, ldc);               \
    }
// NOLINTEND(bugprone-macro-parentheses)
ENTRY_POINT(S, syrk, float, float)
ENTRY_POINT(D, syrk, double, double)
ENTRY_POINT(C, herk, cuComplex, float)
ENTRY_POINT(Z, herk, cuDoubleComplex, double)
