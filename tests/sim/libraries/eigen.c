/* cuSOLVER's eigenvalue routines. */
#include "tests/sim/libraries/jacobi.h"
#include "tests/sim/libraries/lapack.h"
#include "tests/sim/libraries/solver.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The real and the complex routines differ in their arguments. */
typedef void real_syevd(letter, letter, integer, void *, integer, void *, void *, integer, int *, integer,
                        int *, size_t, size_t);
typedef void complex_heevd(letter, letter, integer, void *, integer, void *, void *, integer, void *, integer,
                           int *, integer, int *, size_t, size_t);
typedef void real_geev(letter, letter, integer, void *, integer, void *, void *, void *, integer, void *,
                       integer, void *, integer, int *, size_t, size_t);
typedef void complex_geev(letter, letter, integer, void *, integer, void *, void *, integer, void *, integer,
                          void *, integer, void *, int *, size_t, size_t);
real_syevd ssyevd_, dsyevd_;
complex_heevd cheevd_, zheevd_;
real_geev sgeev_, dgeev_;
complex_geev cgeev_, zgeev_;

enum { VALUES, MATRIX, INFO, VECTORS }; /* of the operands */
enum { MAX_SYEV_BATCH = 32767 };

static void exchange(sim_type type, void *elements, int64_t i, int64_t j)
{
    const double complex held = sim_get(type, elements, i);
    sim_set(type, elements, i, sim_get(type, elements, j));
    sim_set(type, elements, j, held);
}

/* Eigenvalues that agree to within rounding come in any order. */
static void shuffle_clusters(const sim_job *job, void *values, void *vectors)
{
    const sim_type real = sim_real_type(job->type);
    const int64_t n = job->operands[MATRIX].rows;
    const double closeness = 4 * (real == SIM_S ? FLT_EPSILON : DBL_EPSILON);
    for (int64_t j = 0; j + 1 < n; j++) {
        const double value = creal(sim_get(real, values, j));
        if (creal(sim_get(real, values, j + 1)) - value > closeness * fabs(value))
            continue;
        exchange(real, values, j, j + 1);
        for (int64_t i = 0; i < n; i++)
            exchange(job->type, vectors, j * n + i, (j + 1) * n + i);
    }
}

static void compute_syevd(const sim_job *job, void *const *operands)
{
    const int64_t n = job->operands[MATRIX].rows, length = 2 * n * n + 38 * n + 1, integers = 5 * n + 3;
    const char *jobz = job->options, *uplo = job->options + 1;
    void *work = sim_scratch(job->type, length), *reals = sim_scratch(sim_real_type(job->type), length);
    int *iwork = sim_scratch(SIM_I32, integers);
    if (sim_is_complex(job->type))
        (job->type == SIM_C ? cheevd_ : zheevd_)(jobz, uplo, INT(n), operands[MATRIX], INT(n),
                                                 operands[VALUES], work, INT(length), reals, INT(length),
                                                 iwork, INT(integers), operands[INFO], 1, 1);
    else
        (job->type == SIM_S ? ssyevd_ : dsyevd_)(jobz, uplo, INT(n), operands[MATRIX], INT(n),
                                                 operands[VALUES], work, INT(length), iwork, INT(integers),
                                                 operands[INFO], 1, 1);
    free(iwork);
    free(reals);
    free(work);
    shuffle_clusters(job, operands[VALUES], operands[MATRIX]);
    if (*jobz == 'N')
        sim_destroy(&job->operands[MATRIX], operands[MATRIX]);
}

static int describe_hermitian(cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n, const void *a,
                              int64_t lda, const void *w, int *info, sim_job *job)
{
    job->needs_finite_input = true;
    job->operands[VALUES] = sim_vector("W", SIM_WRITE, sim_real_type(job->type), w, n);
    job->operands[MATRIX] = sim_matrix("A", SIM_UPDATE, job->type, a, n, n, lda);
    job->operands[INFO] = sim_info(info);
    SIM_TRY(sim_vectors_letter(jobz, &job->options[0]));
    return sim_fill_letter(uplo, &job->options[1]);
}

static int describe_syevd(cusolverDnParams_t params, cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                          cudaDataType data_type, const void *a, int64_t lda, cudaDataType w_type,
                          const void *w, cudaDataType compute_type, int *info, int64_t count, sim_job *job)
{
    SIM_REQUIRE(count <= MAX_SYEV_BATCH, "it fails on a batch of %ld", count);
    SIM_REQUIRE(n * lda * count <= INT32_MAX, "n x lda x batchSize is %ld, past INT32_MAX", n * lda * count);
    SIM_TRY(sim_solver_job(params, data_type, compute_type, count * (jobz ? n + 8 : 8) * n, job));
    job->compute = compute_syevd;
    job->count = count;
    SIM_TRY(sim_require_type("dataTypeW", w_type, sim_real_type(job->type)));
    return describe_hermitian(jobz, uplo, n, a, lda, w, info, job);
}

/* As cuSOLVER 12.0.4 answers, to within a percent. */
static size_t syev_batch_bytes(const sim_job *job)
{
    const int64_t n = job->operands[MATRIX].rows;
    return (size_t)(job->count * (3 * n * n + 770 * n + 65536)) * sim_type_bytes(job->type);
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                             cudaDataType dataTypeA, const void *A, int64_t lda,
                                             cudaDataType dataTypeW, const void *W, cudaDataType computeType,
                                             size_t *workspaceInBytesOnDevice, size_t *workspaceInBytesOnHost)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(
        describe_syevd(params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType, NULL, 1, &job));
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                  cudaDataType dataTypeA, void *A, int64_t lda, cudaDataType dataTypeW,
                                  void *W, cudaDataType computeType, SIM_WORKSPACE_PARAMETERS, int *info)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(
        describe_syevd(params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType, info, 1, &job));
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}

cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                                   cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                                   cudaDataType dataTypeA, const void *A, int64_t lda,
                                                   cudaDataType dataTypeW, const void *W,
                                                   cudaDataType computeType, size_t *workspaceInBytesOnDevice,
                                                   size_t *workspaceInBytesOnHost, int64_t batchSize)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_syevd(params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType, NULL,
                           batchSize, &job));
    job.device_workspace.needed = syev_batch_bytes(&job);
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                        cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                        cudaDataType dataTypeA, void *A, int64_t lda, cudaDataType dataTypeW,
                                        void *W, cudaDataType computeType, SIM_WORKSPACE_PARAMETERS,
                                        int *info, int64_t batchSize)
{
    SIM_CALL();
    sim_job job;
    SIM_TRY(describe_syevd(params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType, info,
                           batchSize, &job));
    job.device_workspace.needed = syev_batch_bytes(&job);
    job.needs_zeroed_workspace = true;
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}

static void compute_syevj(const sim_job *job, void *const *operands)
{
    compute_syevd(job, operands);
    sim_jacobi_finish(job, operands[VALUES], operands[INFO]);
}

static int describe_syevj(sim_type type, cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, const void *a,
                          int lda, const void *w, int *info, syevjInfo_t params, int count, sim_job *job)
{
    sim_object *object;
    SIM_TRY(sim_object_find(params, SIM_JACOBI_PARAMS, &object));
    *job = (sim_job){compute_syevj, type, count, .needs_zeroed_workspace = true};
    /* As cuSOLVER 12.0.4 answers up to order 32. */
    job->device_workspace.needed =
        (size_t)(count * ((int64_t)n * (n + 2) + 1026) + 1028) * sim_type_bytes(type);
    sim_jacobi_prepare(job);
    return describe_hermitian(jobz, uplo, n, a, lda, w, info, job);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T and REAL are types
#define JACOBI_ENTRY_POINTS(L, T, REAL, NAME)                                                           \
    cusolverStatus_t cusolverDn##L##NAME##Batched_bufferSize(                                           \
        cusolverDnHandle_t handle, cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, const T *A,    \
        int lda, const REAL *W, int *lwork, syevjInfo_t params, int batchSize)                          \
    {                                                                                                   \
        SIM_CALL();                                                                                     \
        sim_job job;                                                                                    \
        SIM_TRY(describe_syevj(SIM_##L, jobz, uplo, n, A, lda, W, NULL, params, batchSize, &job));      \
        return sim_legacy_needs(handle, &job, lwork);                                                   \
    }                                                                                                   \
    cusolverStatus_t cusolverDn##L##NAME##Batched(                                                      \
        cusolverDnHandle_t handle, cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, T *A, int lda, \
        REAL *W, T *work, int lwork, int *info, syevjInfo_t params, int batchSize)                      \
    {                                                                                                   \
        SIM_CALL();                                                                                     \
        sim_job job;                                                                                    \
        SIM_TRY(describe_syevj(SIM_##L, jobz, uplo, n, A, lda, W, info, params, batchSize, &job));      \
        return sim_legacy_submit(handle, &job, work, lwork);                                            \
    }
// NOLINTEND(bugprone-macro-parentheses)
JACOBI_ENTRY_POINTS(S, float, float, syevj)
JACOBI_ENTRY_POINTS(D, double, double, syevj)
JACOBI_ENTRY_POINTS(C, cuComplex, float, heevj)
JACOBI_ENTRY_POINTS(Z, cuDoubleComplex, double, heevj)

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *info)
{
    SIM_CALL();
    *info = sim_object_create(SIM_JACOBI_PARAMS);
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroySyevjInfo(syevjInfo_t info)
{
    SIM_CALL();
    return sim_object_release(info, SIM_JACOBI_PARAMS);
}

/* A real matrix has real vectors, a conjugate pair's in two columns, whichever type its values have. */
static void compute_geev(const sim_job *job, void *const *operands)
{
    const sim_type type = job->type, values_type = job->operands[VALUES].type;
    const int64_t n = job->operands[MATRIX].rows, length = 34 * n;
    void *work = sim_scratch(type, length);
    char *reals = sim_scratch(sim_real_type(type), 2 * n);
    if (sim_is_complex(type)) {
        (type == SIM_C ? cgeev_ : zgeev_)("N", job->options, INT(n), operands[MATRIX], INT(n),
                                          operands[VALUES], NULL, INT(1), operands[VECTORS], INT(n), work,
                                          INT(length), reals, operands[INFO], 1, 1);
    } else {
        char *parts = values_type == type ? operands[VALUES] : reals;
        (type == SIM_S ? sgeev_ : dgeev_)("N", job->options, INT(n), operands[MATRIX], INT(n), parts,
                                          parts + (size_t)n * sim_type_bytes(type), NULL, INT(1),
                                          operands[VECTORS], INT(n), work, INT(length), operands[INFO], 1, 1);
        for (int64_t i = 0; values_type != type && i < n; i++)
            sim_set(values_type, operands[VALUES], i,
                    sim_get(type, parts, i) + I * sim_get(type, parts, n + i));
    }
    free(reals);
    free(work);
    sim_destroy(&job->operands[MATRIX], operands[MATRIX]);
}

static int describe_geev(cusolverDnParams_t params, cusolverEigMode_t jobvl, cusolverEigMode_t jobvr,
                         int64_t n, cudaDataType data_type, const void *a, int64_t lda, cudaDataType w_type,
                         const void *w, cudaDataType vl_type, int64_t ldvl, cudaDataType vr_type,
                         const void *vr, int64_t ldvr, cudaDataType compute_type, int *info, sim_job *job)
{
    SIM_REQUIRE(jobvl == CUSOLVER_EIG_MODE_NOVECTOR, "it has no left eigenvectors");
    SIM_REQUIRE(ldvl >= 1 && ldvr >= 1, "ldvl and ldvr are %ld and %ld, but at least 1", ldvl, ldvr);
    SIM_TRY(sim_solver_job(params, data_type, compute_type, (jobvr ? n + 8 : 8) * n, job));
    SIM_TRY(sim_require_type("dataTypeVL", vl_type, job->type));
    SIM_TRY(sim_require_type("dataTypeVR", vr_type, job->type));
    sim_type values_type;
    SIM_TRY(sim_type_of(w_type, &values_type));
    SIM_REQUIRE(values_type == job->type || sim_real_type(values_type) == job->type,
                "dataTypeW cannot be %d with this type of A", w_type);
    job->compute = compute_geev;
    job->needs_finite_input = job->needs_zeroed_workspace = true;
    job->operands[VALUES] =
        sim_vector("W", SIM_WRITE, values_type, w, sim_is_complex(values_type) ? n : 2 * n);
    job->operands[MATRIX] = sim_matrix("A", SIM_UPDATE, job->type, a, n, n, lda);
    job->operands[INFO] = sim_info(info);
    job->operands[VECTORS] = sim_matrix("VR", jobvr ? SIM_WRITE : SIM_UNUSED, job->type, vr, n, n, ldvr);
    return sim_vectors_letter(jobvr, job->options);
}

cusolverStatus_t cusolverDnXgeev_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                            cusolverEigMode_t jobvl, cusolverEigMode_t jobvr, int64_t n,
                                            cudaDataType dataTypeA, const void *A, int64_t lda,
                                            cudaDataType dataTypeW, const void *W, cudaDataType dataTypeVL,
                                            const void *VL, int64_t ldvl, cudaDataType dataTypeVR,
                                            const void *VR, int64_t ldvr, cudaDataType computeType,
                                            size_t *workspaceInBytesOnDevice, size_t *workspaceInBytesOnHost)
{
    SIM_CALL();
    (void)VL;
    sim_job job;
    SIM_TRY(describe_geev(params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, ldvl,
                          dataTypeVR, VR, ldvr, computeType, NULL, &job));
    return sim_solver_needs(handle, &job, workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

/* With LADSIM_GEEV_RACES a call takes a while, and fails if another thread's is under way. */
static bool meets_another_geev(void)
{
    static int under_way;
    if (!getenv("LADSIM_GEEV_RACES"))
        return false;
    const bool meets = under_way++ > 0;
    sim_unlock();
    usleep(20000);
    sim_lock();
    under_way--;
    return meets;
}

cusolverStatus_t cusolverDnXgeev(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                 cusolverEigMode_t jobvl, cusolverEigMode_t jobvr, int64_t n,
                                 cudaDataType dataTypeA, void *A, int64_t lda, cudaDataType dataTypeW,
                                 void *W, cudaDataType dataTypeVL, void *VL, int64_t ldvl,
                                 cudaDataType dataTypeVR, void *VR, int64_t ldvr, cudaDataType computeType,
                                 SIM_WORKSPACE_PARAMETERS, int *info)
{
    SIM_CALL();
    (void)VL;
    sim_job job;
    SIM_TRY(describe_geev(params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, ldvl,
                          dataTypeVR, VR, ldvr, computeType, info, &job));
    if (meets_another_geev())
        return CUSOLVER_STATUS_INTERNAL_ERROR;
    return sim_solver_submit(handle, &job, SIM_WORKSPACE_ARGUMENTS);
}
