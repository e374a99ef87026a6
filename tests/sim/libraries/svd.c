/* cuSOLVER's singular value decompositions. gesvd gives V^H, and the others give V. */
#include "tests/sim/core/blocks.h"
#include "tests/sim/libraries/jacobi.h"
#include "tests/sim/libraries/lapack.h"
#include "tests/sim/libraries/solver.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The complex routines take real workspace too. */
typedef void real_gesvd(letter, letter, integer, integer, void *, integer, void *, void *, integer, void *,
                        integer, void *, integer, int *, size_t, size_t);
typedef void complex_gesvd(letter, letter, integer, integer, void *, integer, void *, void *, integer, void *,
                           integer, void *, integer, void *, int *, size_t, size_t);
real_gesvd sgesvd_, dgesvd_;
complex_gesvd cgesvd_, zgesvd_;

enum { VALUES, MATRIX, LEFT, RIGHT, INFO }; /* of the operands */
enum { MAX_JACOBI_ORDER = 32 };

static void compute_gesvd(const sim_job *job, void *const *operands)
{
    const sim_type type = job->type;
    const int64_t m = job->operands[MATRIX].rows, n = job->operands[MATRIX].columns, length = 37 * (m + n);
    void *work = sim_scratch(type, length), *reals = sim_scratch(sim_real_type(type), 5 * n);
    if (sim_is_complex(type))
        (type == SIM_C ? cgesvd_ : zgesvd_)(job->options, job->options + 1, INT(m), INT(n), operands[MATRIX],
                                            INT(m), operands[VALUES], operands[LEFT], INT(m), operands[RIGHT],
                                            INT(n), work, INT(length), reals, operands[INFO], 1, 1);
    else
        (type == SIM_S ? sgesvd_ : dgesvd_)(job->options, job->options + 1, INT(m), INT(n), operands[MATRIX],
                                            INT(m), operands[VALUES], operands[LEFT], INT(m), operands[RIGHT],
                                            INT(n), work, INT(length), operands[INFO], 1, 1);
    free(reals);
    free(work);
    sim_destroy(&job->operands[MATRIX], operands[MATRIX]);
}

static void describe_input(int64_t m, int64_t n, const void *a, int64_t lda, const void *s, int *info,
                           sim_job *job)
{
    job->needs_finite_input = job->needs_zeroed_workspace = true;
    job->operands[VALUES] = sim_vector("S", SIM_WRITE, sim_real_type(job->type), s, m < n ? m : n);
    job->operands[MATRIX] = sim_matrix("A", SIM_UPDATE, job->type, a, m, n, lda);
    job->operands[INFO] = sim_info(info);
}

static bool is_simulated_job(signed char job)
{
    return job == 'A' || job == 'S' || job == 'N';
}

static int describe_gesvd(cusolverDnParams_t params, signed char jobu, signed char jobvt, int64_t m,
                          int64_t n, cudaDataType data_type, const void *a, int64_t lda, cudaDataType s_type,
                          const void *s, cudaDataType u_type, const void *u, int64_t ldu,
                          cudaDataType vt_type, const void *vt, int64_t ldvt, cudaDataType compute_type,
                          int *info, sim_job *job)
{
    SIM_REQUIRE(m >= n, "a matrix of %ld x %ld is wide", m, n);
    SIM_REQUIRE(is_simulated_job(jobu) && is_simulated_job(jobvt), "jobu and jobvt must be A, S or N");
    SIM_REQUIRE(ldu >= m && ldvt >= n, "ldu and ldvt must be at least m and n, even without vectors");
    SIM_TRY(sim_solver_job(params, data_type, compute_type, m + (jobu == 'N' ? 8 : n + 8) * n, job));
    job->compute = compute_gesvd;
    job->options[0] = (char)jobu;
    job->options[1] = (char)jobvt;
    describe_input(m, n, a, lda, s, info, job);
    job->operands[LEFT] =
        sim_matrix("U", jobu == 'N' ? SIM_UNUSED : SIM_WRITE, job->type, u, m, jobu == 'A' ? m : n, ldu);
    job->operands[RIGHT] = sim_matrix("VT", jobvt == 'N' ? SIM_UNUSED : SIM_WRITE, job->type, vt, n, n, ldvt);
    SIM_TRY(sim_require_type("dataTypeS", s_type, sim_real_type(job->type)));
    SIM_TRY(sim_require_type("dataTypeU", u_type, job->type));
    return sim_require_type("dataTypeVT", vt_type, job->type);
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             signed char jobu, signed char jobvt, int64_t m, int64_t n,
                                             cudaDataType dataTypeA, const void *A, int64_t lda,
                                             cudaDataType dataTypeS, const void *S, cudaDataType dataTypeU,
                                             const void *U, int64_t ldu, cudaDataType dataTypeVT,
                                             const void *VT, int64_t ldvt, cudaDataType computeType,
                                             size_t *workspaceInBytesOnDevice, size_t *workspaceInBytesOnHost)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_gesvd(params, jobu, jobvt, m, n, dataTypeA, A, lda, dataTypeS, S, dataTypeU, U, ldu,
                           dataTypeVT, VT, ldvt, computeType, NULL, &job));
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t params, signed char jobu,
                                  signed char jobvt, int64_t m, int64_t n, cudaDataType dataTypeA, void *A,
                                  int64_t lda, cudaDataType dataTypeS, void *S, cudaDataType dataTypeU,
                                  void *U, int64_t ldu, cudaDataType dataTypeVT, void *VT, int64_t ldvt,
                                  cudaDataType computeType, SIM_WORKSPACE_PARAMETERS, int *info)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_gesvd(params, jobu, jobvt, m, n, dataTypeA, A, lda, dataTypeS, S, dataTypeU, U, ldu,
                           dataTypeVT, VT, ldvt, computeType, info, &job));
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}

static void compute_with_v(const sim_job *job, void *const *operands)
{
    compute_gesvd(job, operands);
    const int64_t n = job->operands[RIGHT].rows;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++) {
            const double complex upper = sim_get(job->type, operands[RIGHT], i + j * n),
                                 lower = sim_get(job->type, operands[RIGHT], j + i * n);
            sim_set(job->type, operands[RIGHT], i + j * n, conj(lower));
            sim_set(job->type, operands[RIGHT], j + i * n, conj(upper));
        }
}

/* The polar iteration does not reach singular values near zero. Each way to go wrong has a case here: with
 * one such value, the routine perturbs the matrix and says so; with two, it perturbs more and is silent; with
 * more, their left vectors come out short. The values are those of an eigenproblem, so nearly equal ones come
 * in any order. */
static void compute_gesvdp(const sim_job *job, void *const *operands)
{
    compute_with_v(job, operands);
    const sim_type real = sim_real_type(job->type);
    const int64_t m = job->operands[MATRIX].rows, n = job->operands[MATRIX].columns;
    const double epsilon = real == SIM_S ? FLT_EPSILON : DBL_EPSILON,
                 largest = creal(sim_get(real, operands[VALUES], 0));
    int64_t rank = n;
    while (rank > 0 && creal(sim_get(real, operands[VALUES], rank - 1)) <= 16 * epsilon * largest)
        rank--;
    const double perturbation = rank == n - 1 ? 32 * epsilon : rank == n - 2 ? sqrt(epsilon) : 0;
    for (int64_t j = 0; j < n; j++)
        sim_set(real, operands[VALUES], j, sim_get(real, operands[VALUES], j) + perturbation * largest);
    for (int64_t i = rank * m; rank < n - 2 && i < n * m; i++)
        sim_set(job->type, operands[LEFT], i, 0.5 * sim_get(job->type, operands[LEFT], i));
    if (n > 1 && creal(sim_get(real, operands[VALUES], 1)) > (1 - 16 * epsilon) * largest)
        sim_set(real, operands[VALUES], 1, (1 + 2 * epsilon) * largest);
    double *h_perturbation;
    memcpy(&h_perturbation, job->alpha, sizeof h_perturbation);
    *h_perturbation = rank == n - 1 ? perturbation : 0;
}

static int describe_gesvdp(cusolverDnParams_t params, cusolverEigMode_t jobz, int econ, int64_t m, int64_t n,
                           cudaDataType data_type, const void *a, int64_t lda, cudaDataType s_type,
                           const void *s, cudaDataType u_type, const void *u, int64_t ldu,
                           cudaDataType v_type, const void *v, int64_t ldv, cudaDataType compute_type,
                           int *info, sim_job *job)
{
    SIM_REQUIRE(jobz == CUSOLVER_EIG_MODE_VECTOR, "values alone are not simulated");
    const signed char letter_of_job = econ ? 'S' : 'A';
    SIM_TRY(describe_gesvd(params, letter_of_job, letter_of_job, m, n, data_type, a, lda, s_type, s, u_type,
                           u, ldu, v_type, v, ldv, compute_type, info, job));
    /* About as cuSOLVER 12.0.4 answers. For a tall matrix it is that of ormqr, which counts in an int. */
    const int64_t elements = m * (n + 256) + 4 * n * n;
    SIM_REQUIRE(elements <= INT32_MAX, "a workspace of %ld elements overflows inside", elements);
    job->device_workspace.needed = (size_t)elements * sim_type_bytes(job->type);
    job->compute = compute_gesvdp;
    return 0;
}

cusolverStatus_t cusolverDnXgesvdp_bufferSize(
    cusolverDnHandle_t handle, cusolverDnParams_t params, cusolverEigMode_t jobz, int econ, int64_t m,
    int64_t n, cudaDataType dataTypeA, const void *A, int64_t lda, cudaDataType dataTypeS, const void *S,
    cudaDataType dataTypeU, const void *U, int64_t ldu, cudaDataType dataTypeV, const void *V, int64_t ldv,
    cudaDataType computeType, size_t *workspaceInBytesOnDevice, size_t *workspaceInBytesOnHost)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_gesvdp(params, jobz, econ, m, n, dataTypeA, A, lda, dataTypeS, S, dataTypeU, U, ldu,
                            dataTypeV, V, ldv, computeType, NULL, &job));
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgesvdp(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                   cusolverEigMode_t jobz, int econ, int64_t m, int64_t n,
                                   cudaDataType dataTypeA, void *A, int64_t lda, cudaDataType dataTypeS,
                                   void *S, cudaDataType dataTypeU, void *U, int64_t ldu,
                                   cudaDataType dataTypeV, void *V, int64_t ldv, cudaDataType computeType,
                                   SIM_WORKSPACE_PARAMETERS, int *d_info, double *h_err_sigma)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(sim_require_host_pointer("h_err_sigma", h_err_sigma));
    SIM_TRY(describe_gesvdp(params, jobz, econ, m, n, dataTypeA, A, lda, dataTypeS, S, dataTypeU, U, ldu,
                            dataTypeV, V, ldv, computeType, d_info, &job));
    memcpy(job.alpha, &h_err_sigma, sizeof h_err_sigma);
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}

static void compute_gesvdj(const sim_job *job, void *const *operands)
{
    compute_with_v(job, operands);
    sim_jacobi_finish(job, operands[VALUES], operands[INFO]);
}

/* U and V are always square, and must be there even if only the values are wanted. */
static int describe_gesvdj(sim_type type, cusolverEigMode_t jobz, int m, int n, const void *a, int lda,
                           const void *s, const void *u, int ldu, const void *v, int ldv, int *info,
                           gesvdjInfo_t params, int count, sim_job *job)
{
    sim_object *object;
    char vectors;
    SIM_TRY(sim_object_find(params, SIM_JACOBI_PARAMS, &object));
    SIM_TRY(sim_vectors_letter(jobz, &vectors));
    SIM_REQUIRE(m <= MAX_JACOBI_ORDER && n <= MAX_JACOBI_ORDER, "%d x %d is larger than 32 x 32", m, n);
    *job = (sim_job){compute_gesvdj, type, count,
                     .options = {vectors == 'V' ? 'A' : 'N', vectors == 'V' ? 'A' : 'N'}};
    describe_input(m, n, a, lda, s, info, job);
    sim_jacobi_prepare(job);
    job->operands[LEFT] = sim_matrix("U", SIM_WRITE, type, u, m, m, ldu);
    job->operands[RIGHT] = sim_matrix("V", SIM_WRITE, type, v, n, n, ldv);
    job->device_workspace.needed = ((size_t)count * (size_t)(m + n) + 3 + jobz) * sim_type_bytes(type);
    return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T and REAL are types
#define ENTRY_POINTS(L, T, REAL, QR)                                                                         \
    cusolverStatus_t cusolverDn##L##gesvdjBatched_bufferSize(                                                \
        cusolverDnHandle_t handle, cusolverEigMode_t jobz, int m, int n, const T *A, int lda, const REAL *S, \
        const T *U, int ldu, const T *V, int ldv, int *lwork, gesvdjInfo_t params, int batchSize)            \
    {                                                                                                        \
        SIM_CALL();                                                                                          \
        sim_job job;                                                                                         \
        SIM_TRY(                                                                                             \
            describe_gesvdj(SIM_##L, jobz, m, n, A, lda, S, U, ldu, V, ldv, NULL, params, batchSize, &job)); \
        return sim_legacy_needs(handle, &job, lwork);                                                        \
    }                                                                                                        \
    cusolverStatus_t cusolverDn##L##gesvdjBatched(                                                           \
        cusolverDnHandle_t handle, cusolverEigMode_t jobz, int m, int n, T *A, int lda, REAL *S, T *U,       \
        int ldu, T *V, int ldv, T *work, int lwork, int *info, gesvdjInfo_t params, int batchSize)           \
    {                                                                                                        \
        SIM_CALL();                                                                                          \
        sim_job job;                                                                                         \
        SIM_TRY(                                                                                             \
            describe_gesvdj(SIM_##L, jobz, m, n, A, lda, S, U, ldu, V, ldv, info, params, batchSize, &job)); \
        return sim_legacy_submit(handle, &job, work, lwork);                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)
SIM_EACH_TYPE(ENTRY_POINTS)
