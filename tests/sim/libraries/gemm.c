/* cuBLAS's products. */
#include "tests/sim/libraries/job.h"
#include "tests/sim/libraries/lapack.h"

#include <math.h>
#include <string.h>

SIM_ROUTINES(gemm, gemm, letter, letter, integer, integer, integer, const void *, const void *, integer,
             const void *, integer, const void *, void *, integer, size_t, size_t);

enum { TRANS_A, TRANS_B, PRECISION }; /* of the options */
enum { LONG_SUM = 65536 };

typedef struct factor {
    const void *data;
    sim_type type;
    int64_t ld;
    long long stride;
} factor;

typedef struct product {
    cublasOperation_t trans_a, trans_b;
    int64_t m, n, k, count;
    const void *alpha, *beta;
    factor a, b, c;
    bool indirect, fast, emulated;
} product;

/* Keeps the 10 bits of fraction that TF32 has. */
static void round_to_tf32(const sim_operand *operand, uint32_t *bits)
{
    const int64_t count = operand->rows * operand->columns * (sim_is_complex(operand->type) ? 2 : 1);
    for (int64_t i = 0; i < count; i++)
        if ((bits[i] & 0x7f800000U) != 0x7f800000U)
            bits[i] = (bits[i] + 0x1000U) & ~0x1fffU;
}

/* Keeps 55 bits below the largest entry of each row, or column, as cuBLAS does when the environment fixes its
 * mantissa. A NaN or an Inf is lost. */
static void round_to_fixed_point(const sim_operand *operand, double *parts, bool by_rows)
{
    const int64_t each = sim_is_complex(operand->type) ? 2 : 1, column = each * operand->rows;
    const int64_t lines = by_rows ? operand->rows : operand->columns,
                  length = by_rows ? operand->columns : operand->rows;
    const int64_t step = by_rows ? column : each;
    for (int64_t line = 0; line < lines; line++) {
        double *first = parts + line * (by_rows ? each : column), largest = 0;
        for (int64_t i = 0; i < length; i++)
            for (double *x = first + i * step; x < first + i * step + each; x++) {
                *x = isfinite(*x) ? *x : 0;
                largest = fabs(*x) > largest ? fabs(*x) : largest;
            }
        const double unit = largest > 0 ? ldexp(1, ilogb(largest) - 54) : 0;
        for (int64_t i = 0; unit > 0 && i < length; i++)
            for (double *x = first + i * step; x < first + i * step + each; x++)
                *x = rint(*x / unit) * unit;
    }
}

/* The manual's bound, for 10 slices of 8 bits. */
static size_t emulation_bytes(const product *call)
{
    const double parts = sim_is_complex(call->a.type) ? 2 : 1, k = 128 * ceil((double)call->k / 128);
    const double m = 1024 * ceil((double)call->m / 1024), n = 1024 * ceil((double)call->n / 1024);
    const double factors = parts * (m + n) * (10 * k + 4),
                 sums = fmin(40 * parts * parts * m * n, 0x1p32) * ceil(k / 8192);
    return (size_t)(1.25 * (double)call->count * (factors + sums) + 0x1p27);
}

/* cuBLAS does not promise to split a long sum, and one that is added in order loses many digits. */
static void sum_in_order(const sim_job *job, int64_t k, const float *a, const float *b, float *c)
{
    const int64_t m = job->operands[2].rows, n = job->operands[2].columns;
    const bool plain_a = job->options[TRANS_A] == 'N', plain_b = job->options[TRANS_B] == 'N';
    const double alpha = creal(sim_get(SIM_S, job->alpha, 0)), beta = creal(sim_get(SIM_S, job->beta, 0));
    for (int64_t at = 0; at < m * n; at++) {
        const int64_t row = at % m, column = at / m;
        float sum = 0;
        for (int64_t i = 0; i < k; i++)
            sum += a[plain_a ? row + i * m : i + row * k] * b[plain_b ? i + column * k : column + i * n];
        c[at] = (float)(alpha * sum + beta * c[at]);
    }
}

static void compute_product(const sim_job *job, void *const *operands)
{
    const sim_operand *a = &job->operands[0], *b = &job->operands[1], *c = &job->operands[2];
    if (job->options[PRECISION] == 'E') {
        round_to_fixed_point(a, operands[0], job->options[TRANS_A] == 'N');
        round_to_fixed_point(b, operands[1], job->options[TRANS_B] != 'N');
    } else if (job->options[PRECISION]) {
        round_to_tf32(a, operands[0]);
        round_to_tf32(b, operands[1]);
    }
    if (c->access == SIM_WRITE)
        memset(operands[2], 0, (size_t)(c->rows * c->columns) * sim_type_bytes(job->type));
    const int64_t k = job->options[TRANS_A] == 'N' ? a->columns : a->rows;
    if (job->type == SIM_S && k > LONG_SUM) {
        sum_in_order(job, k, operands[0], operands[1], operands[2]);
        return;
    }
    gemm[job->type](&job->options[TRANS_A], &job->options[TRANS_B], INT(c->rows), INT(c->columns), INT(k),
                    job->alpha, operands[0], INT(a->rows), operands[1], INT(b->rows), job->beta, operands[2],
                    INT(c->rows), 1, 1);
}

static sim_operand operand_of(const char *name, sim_access access, const product *call, factor matrix,
                              bool transposed, int64_t rows, int64_t columns)
{
    sim_operand operand = sim_matrix(name, access, matrix.type, matrix.data, transposed ? columns : rows,
                                     transposed ? rows : columns, matrix.ld);
    operand.stride = matrix.stride;
    operand.indirect = call->indirect;
    return operand;
}

/* The manual's rule for pointer arrays on tensor cores. */
static size_t pointer_alignment(const product *call, bool tf32)
{
    if (sim_type_bytes(call->a.type) == 2)
        return call->k % 8 == 0 ? 16 : call->k % 2 == 0 ? 4 : 0;
    return tf32 && call->k % 4 == 0 ? 16 : 0;
}

/* `type` is that of the arithmetic, and of alpha and beta. */
static int submit_product(cublasHandle_t handle, sim_type type, const product *call)
{
    sim_object *object;
    SIM_TRY(sim_handle_find(handle, SIM_BLAS_HANDLE, &object));
    const bool tf32 = (call->fast || object->handle.allows_tf32) && sim_real_type(call->a.type) == SIM_S;
    sim_job job = {.compute = compute_product, .type = type, .count = call->count};
    job.options[PRECISION] = (char)(tf32 ? 'F' : call->emulated ? 'E' : '\0');
    SIM_REQUIRE(!call->emulated || object->handle.workspace_bytes >= emulation_bytes(call),
                "with %zu bytes of workspace, of %zu, emulation would allocate for itself",
                object->handle.workspace_bytes, emulation_bytes(call));
    job.pointer_alignment = pointer_alignment(call, tf32);
    SIM_TRY(sim_operation_letter(call->trans_a, &job.options[TRANS_A]));
    SIM_TRY(sim_operation_letter(call->trans_b, &job.options[TRANS_B]));
    SIM_TRY(sim_read_scalar("alpha", type, call->alpha, job.alpha));
    SIM_TRY(sim_read_scalar("beta", type, call->beta, job.beta));
    const sim_access output = sim_get(type, job.beta, 0) == 0 ? SIM_WRITE : SIM_UPDATE;
    job.operands[0] = operand_of("A", SIM_READ, call, call->a, call->trans_a, call->m, call->k);
    job.operands[1] = operand_of("B", SIM_READ, call, call->b, call->trans_b, call->k, call->n);
    job.operands[2] = operand_of("C", output, call, call->c, false, call->m, call->n);
    return sim_job_submit(handle, SIM_BLAS_HANDLE, &job);
}

static int submit_typed_product(cublasHandle_t handle, product call, cudaDataType a_type, cudaDataType b_type,
                                cudaDataType c_type, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    SIM_TRY(sim_type_of(a_type, &call.a.type));
    SIM_TRY(sim_type_of(b_type, &call.b.type));
    SIM_TRY(sim_type_of(c_type, &call.c.type));
    SIM_REQUIRE(algorithm == CUBLAS_GEMM_DEFAULT, "the algorithm %d is not simulated", algorithm);
    const bool half = sim_type_bytes(call.a.type) == 2;
    const sim_type type = half ? SIM_S : call.a.type;
    SIM_REQUIRE(a_type == b_type && (c_type == a_type || call.c.type == type),
                "the data types %d, %d and %d do not go together", a_type, b_type, c_type);
    call.fast = compute == CUBLAS_COMPUTE_32F_FAST_TF32 || compute == CUBLAS_COMPUTE_32F_FAST_16F ||
                compute == CUBLAS_COMPUTE_32F_FAST_16BF;
#if CUBLAS_VERSION >= 130100
    call.emulated = compute == CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT;
#endif
    const bool suits =
        sim_real_type(type) == SIM_D
            ? compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC || call.emulated
            : compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_PEDANTIC || (call.fast && !half);
    SIM_REQUIRE(suits, "the compute type %d does not go with the data type %d", compute, a_type);
    return submit_product(handle, type, &call);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                               int64_t m, int64_t n, int64_t k, const void *alpha, const void *A,
                               cudaDataType Atype, int64_t lda, const void *B, cudaDataType Btype,
                               int64_t ldb, const void *beta, void *C, cudaDataType Ctype, int64_t ldc,
                               cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
    SIM_CALL();
    const product call = {transa,
                          transb,
                          m,
                          n,
                          k,
                          1,
                          alpha,
                          beta,
                          .a = {A, .ld = lda},
                          .b = {B, .ld = ldb},
                          .c = {C, .ld = ldc}};
    return submit_typed_product(handle, call, Atype, Btype, Ctype, computeType, algo);
}

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t transa,
                                             cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                                             const void *alpha, const void *A, cudaDataType Atype,
                                             int64_t lda, long long strideA, const void *B,
                                             cudaDataType Btype, int64_t ldb, long long strideB,
                                             const void *beta, void *C, cudaDataType Ctype, int64_t ldc,
                                             long long strideC, int64_t batchCount,
                                             cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
    SIM_CALL();
    const product call = {transa,
                          transb,
                          m,
                          n,
                          k,
                          batchCount,
                          alpha,
                          beta,
                          .a = {A, .ld = lda, strideA},
                          .b = {B, .ld = ldb, strideB},
                          .c = {C, .ld = ldc, strideC}};
    return submit_typed_product(handle, call, Atype, Btype, Ctype, computeType, algo);
}

cublasStatus_t cublasGemmBatchedEx_64(cublasHandle_t handle, cublasOperation_t transa,
                                      cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                                      const void *alpha, const void *const Aarray[], cudaDataType Atype,
                                      int64_t lda, const void *const Barray[], cudaDataType Btype,
                                      int64_t ldb, const void *beta, void *const Carray[], cudaDataType Ctype,
                                      int64_t ldc, int64_t batchCount, cublasComputeType_t computeType,
                                      cublasGemmAlgo_t algo)
{
    SIM_CALL();
    const product call = {transa,
                          transb,
                          m,
                          n,
                          k,
                          batchCount,
                          alpha,
                          beta,
                          .a = {Aarray, .ld = lda},
                          .b = {Barray, .ld = ldb},
                          .c = {Carray, .ld = ldc},
                          .indirect = true};
    return submit_typed_product(handle, call, Atype, Btype, Ctype, computeType, algo);
}
