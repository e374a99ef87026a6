#include "client/blas/routines.h"

/* As LAPACK's LSAME: either case, whatever the locale. */
static bool is(char letter, char capital)
{
    return letter == capital || letter == capital + ('a' - 'A');
}

static bool is_either(char letter, char one, char other)
{
    return is(letter, one) || is(letter, other);
}

/* NULL for a bad letter. */
static const char *transposition(char letter)
{
    return is(letter, 'N') ? "n" : is(letter, 'T') ? "t" : is(letter, 'C') ? "c" : NULL;
}

static bool is_zero(const lad_blas_call *call, const void *number)
{
    return lad_blas_component(call->dtype, number, 0) == 0 && lad_blas_component(call->dtype, number, 1) == 0;
}

static lad_blas_array matrix(const lad_blas_call *call, int rows, int columns, const void *data, int stride)
{
    return (lad_blas_array){2, call->dtype, LAD_BLAS_WHOLE, rows, columns, stride, (void *)data};
}

static lad_blas_array triangle(const lad_blas_call *call, char uplo, int n, const void *data, int stride)
{
    lad_blas_array array = matrix(call, n, n, data, stride);
    array.part = is(uplo, 'U') ? LAD_BLAS_UPPER : LAD_BLAS_LOWER;
    return array;
}

static lad_blas_array vector(lad_dtype dtype, int length, void *data)
{
    return (lad_blas_array){1, dtype, LAD_BLAS_WHOLE, length, 1, length, data};
}

/* It has entries, and its columns do not overlap. */
static bool is_valid(lad_blas_array array)
{
    return array.rows > 0 && array.columns > 0 && array.stride >= array.rows;
}

static lad_blas_option upper_option(char uplo)
{
    return (lad_blas_option){"upper", .flag = is(uplo, 'U')};
}

bool lad_blas_gemm(lad_blas_call *call, char transa, char transb, int m, int n, int k, const void *alpha,
                   const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc)
{
    const lad_blas_array A = is(transa, 'N') ? matrix(call, m, k, a, lda) : matrix(call, k, m, a, lda);
    const lad_blas_array B = is(transb, 'N') ? matrix(call, k, n, b, ldb) : matrix(call, n, k, b, ldb);
    const lad_blas_array C = matrix(call, m, n, c, ldc);
    if (!transposition(transa) || !transposition(transb) || !is_valid(A) || !is_valid(B) || !is_valid(C) ||
        is_zero(call, alpha))
        return false;
    const bool reads_c = !is_zero(call, beta);
    const lad_blas_step product = {"matmul",
                                   {A, B, reads_c ? C : (lad_blas_array){0}},
                                   {C},
                                   {{"trans_a", .choice = transposition(transa)},
                                    {"trans_b", .choice = transposition(transb)},
                                    {"alpha", .number = alpha},
                                    {reads_c ? "beta" : NULL, .number = beta}}};
    return lad_blas_offer(call,
                          &(lad_blas_plan){{LAD_BLAS_GEMM, call->dtype, 0, 1.0 * m * n * k}, {product}});
}

bool lad_blas_trsm(lad_blas_call *call, char side, char uplo, char trans, char diag, int m, int n,
                   const void *alpha, const void *a, int lda, void *b, int ldb)
{
    lad_blas_array A = triangle(call, uplo, is(side, 'L') ? m : n, a, lda);
    const lad_blas_array B = matrix(call, m, n, b, ldb);
    if (!is_either(side, 'L', 'R') || !is_either(uplo, 'U', 'L') || !transposition(trans) ||
        !is_either(diag, 'U', 'N') || !is_valid(A) || !is_valid(B) || is_zero(call, alpha))
        return false;
    if (is(diag, 'U'))
        A.part = is(uplo, 'U') ? LAD_BLAS_ABOVE_DIAGONAL : LAD_BLAS_BELOW_DIAGONAL;
    const lad_blas_step solving = {"triangular_solve",
                                   {A, B},
                                   {B},
                                   {{"side", .choice = is(side, 'L') ? "left" : "right"},
                                    upper_option(uplo),
                                    {"trans", .choice = transposition(trans)},
                                    {"unit_diagonal", .flag = is(diag, 'U')},
                                    {"alpha", .number = alpha}}};
    const lad_blas_work work = {LAD_BLAS_TRSM, call->dtype, 0, 1.0 * m * n * A.rows};
    return lad_blas_offer(call, &(lad_blas_plan){work, {solving}});
}

static lad_blas_step cholesky(lad_blas_array A, char uplo)
{
    return (lad_blas_step){"cholesky", {A}, {A}, {upper_option(uplo)}};
}

static lad_blas_step lu(lad_blas_array A, int *ipiv)
{
    const int order = A.rows < A.columns ? A.rows : A.columns;
    return (lad_blas_step){"lu", .inputs = {A}, .outputs = {A, vector(LAD_I32, order, ipiv)}};
}

bool lad_blas_potrf(lad_blas_call *call, char uplo, int n, void *a, int lda)
{
    const lad_blas_array A = triangle(call, uplo, n, a, lda);
    return is_either(uplo, 'U', 'L') && is_valid(A) &&
           lad_blas_offer(call, &(lad_blas_plan){{LAD_BLAS_POTRF, call->dtype, n, 0}, {cholesky(A, uplo)}});
}

bool lad_blas_getrf(lad_blas_call *call, int m, int n, void *a, int lda, int *ipiv)
{
    const lad_blas_array A = matrix(call, m, n, a, lda);
    const double order = m < n ? m : n;
    const lad_blas_work work = {LAD_BLAS_GETRF, call->dtype, order, order * m * n};
    return is_valid(A) && lad_blas_offer(call, &(lad_blas_plan){work, {lu(A, ipiv)}});
}

bool lad_blas_gesv(lad_blas_call *call, int n, int nrhs, void *a, int lda, int *ipiv, void *b, int ldb)
{
    const lad_blas_array A = matrix(call, n, n, a, lda), B = matrix(call, n, nrhs, b, ldb);
    const lad_blas_plan plan = {{LAD_BLAS_GESV, call->dtype, n, 1.0 * n * n * nrhs},
                                {lu(A, ipiv), {"lu_solve", .inputs = {B}, .outputs = {B}}}};
    return is_valid(A) && is_valid(B) && lad_blas_offer(call, &plan);
}

bool lad_blas_posv(lad_blas_call *call, char uplo, int n, int nrhs, void *a, int lda, void *b, int ldb)
{
    const lad_blas_array A = triangle(call, uplo, n, a, lda), B = matrix(call, n, nrhs, b, ldb);
    const lad_blas_plan plan = {{LAD_BLAS_POSV, call->dtype, n, 1.0 * n * n * nrhs},
                                {cholesky(A, uplo), {"cholesky_solve", {B}, {B}, {upper_option(uplo)}}}};
    return is_either(uplo, 'U', 'L') && is_valid(A) && is_valid(B) && lad_blas_offer(call, &plan);
}

/* False for a query too, whose lengths are -1. */
static bool has_eigen_workspace(bool is_complex, bool vectors, double n, int lwork, int lrwork, int liwork)
{
    if (n == 1)
        return lwork >= 1 && liwork >= 1 && (!is_complex || lrwork >= 1);
    if (!vectors)
        return liwork >= 1 && (is_complex ? lwork >= n + 1 && lrwork >= n : lwork >= 2 * n + 1);
    return liwork >= 3 + 5 * n && (is_complex ? lwork >= 2 * n + n * n && lrwork >= 1 + 5 * n + 2 * n * n
                                              : lwork >= 1 + 6 * n + 2 * n * n);
}

bool lad_blas_syevd(lad_blas_call *call, char jobz, char uplo, int n, void *a, int lda, void *w, int lwork,
                    int lrwork, int liwork)
{
    const lad_blas_array A = triangle(call, uplo, n, a, lda);
    const bool vectors = is(jobz, 'V');
    if (!is_either(jobz, 'V', 'N') || !is_either(uplo, 'U', 'L') || !is_valid(A) ||
        !has_eigen_workspace(lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX), vectors, n, lwork, lrwork,
                             liwork))
        return false;
    const lad_blas_step step = {"eigh",
                                {A},
                                {vector(lad_dtype_real(call->dtype), n, w),
                                 vectors ? matrix(call, n, n, a, lda) : (lad_blas_array){0}},
                                {upper_option(uplo), {"vectors", .flag = vectors}}};
    const lad_blas_work work = {vectors ? LAD_BLAS_EIGENVECTORS : LAD_BLAS_EIGENVALUES, call->dtype, n, 0};
    return lad_blas_offer(call, &(lad_blas_plan){work, {step}});
}

bool lad_blas_gesdd_is_valid(char jobz, int m, int n, int lda, int ldu, int ldvt)
{
    if (m < 1 || n < 1 || lda < m || ldu < 1 || ldvt < 1)
        return false;
    if (is(jobz, 'O'))
        return m >= n ? ldvt >= n : ldu >= m;
    if (is_either(jobz, 'A', 'S'))
        return ldu >= m && ldvt >= (is(jobz, 'S') && m < n ? m : n);
    return is(jobz, 'N');
}

int64_t lad_blas_gesdd_ample_lwork(lad_dtype dtype, char jobz, int m, int n)
{
    const int64_t least = m < n ? m : n, most = m < n ? n : m;
    if (is(jobz, 'N'))
        return lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 2 * least + most
                                                       : 3 * least + (most > 7 * least ? most : 7 * least);
    if (least > UINT16_MAX)
        return INT64_MAX;
    const int64_t square = least * least, overwriting = is(jobz, 'O') ? square : 0;
    const int64_t extra = is(jobz, 'S') ? least : most;
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return square + overwriting + 2 * least + extra;
    return overwriting ? 3 * least + (most > 5 * square + 4 * least ? most : 5 * square + 4 * least)
                       : 4 * square + 6 * least + extra;
}

bool lad_blas_gesdd(lad_blas_call *call, char jobz, int m, int n, void *a, int lda, void *s, void *u, int ldu,
                    void *vt, int ldvt)
{
    const int least = m < n ? m : n, most = m < n ? n : m;
    const bool vectors = !is(jobz, 'N'), full = is(jobz, 'A');
    const lad_blas_array A = matrix(call, m, n, a, lda), S = vector(lad_dtype_real(call->dtype), least, s);
    /* With 'O', the factor that has the shape of A takes its place. */
    const lad_blas_array U = is(jobz, 'O') && m >= n ? A : matrix(call, m, full ? m : least, u, ldu);
    const lad_blas_array VT = is(jobz, 'O') && m < n ? A : matrix(call, full ? n : least, n, vt, ldvt);
    const lad_blas_step with_vectors = {"svd", {A}, {U, S, VT}, {{"full", .flag = full}}};
    const lad_blas_step values_alone = {"svd", {A}, {S}, {{"vectors", .flag = false}}};
    const lad_blas_work work = {vectors ? LAD_BLAS_SINGULAR_VECTORS : LAD_BLAS_SINGULAR_VALUES, call->dtype,
                                least, 1.0 * m * n * (full ? most : least)};
    return lad_blas_offer(call, &(lad_blas_plan){work, {vectors ? with_vectors : values_alone}});
}
