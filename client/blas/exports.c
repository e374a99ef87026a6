/* The exported routines, in each of the four dtypes. */
#include "client/blas/call.h"

#define STRING(name) #name
#define NAME_OF(name) STRING(name)
#define JOIN(first, second) first##second
#define REAL_TYPE_OF(routine) JOIN(real_, routine)

/* Fortran passes the length of each string after the other arguments. Callers in C leave those out, so ours
 * are not declared, while the real library, which may rely on them, gets ONE_LETTER for each. */
#define ONE_LETTER ((size_t)1)
#define LENGTHS_0
#define LENGTHS_1 , size_t
#define LENGTHS_2 LENGTHS_1 LENGTHS_1
#define LENGTHS_4 LENGTHS_2 LENGTHS_2

/* The head of an exported routine that has so many strings among its parameters. */
#define EXPORT(routine, strings, ...)                                  \
    typedef void REAL_TYPE_OF(routine)(__VA_ARGS__ LENGTHS_##strings); \
    __attribute__((visibility("default"))) void routine(__VA_ARGS__)

/* Opens its body, with `call`, whether it `is_large`, and the `real` routine. */
#define BEGIN(routine, volume)                                           \
    static lad_blas_symbol symbol = {.name = NAME_OF(routine)};          \
    lad_blas_call call;                                                  \
    const bool is_large = lad_blas_begin(&call, &symbol, DTYPE, volume); \
    REAL_TYPE_OF(routine) *const real = (REAL_TYPE_OF(routine) *)symbol.function

/* As wide as its register or stack slot, so that it reaches a real library with 64-bit integers whole. Only
 * the low half is ours to read. */
typedef intptr_t cblas_int;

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

/* Each of these says a routine as a plan. The arguments are BLAS's and LAPACK's, column-major and by value.
 * It gives what lad_blas_offer gives, or false without an offer: for a bad argument, which is the real
 * library's to report, and for a call with no arithmetic, which may leave arrays unread that we would read.
 * None is inlined, so that a small call does not pay for a plan's stack. */
#define OFFER static __attribute__((noinline)) bool

OFFER offer_gemm(lad_blas_call *call, char transa, char transb, int m, int n, int k, const void *alpha,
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

OFFER offer_trsm(lad_blas_call *call, char side, char uplo, char trans, char diag, int m, int n,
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

OFFER offer_potrf(lad_blas_call *call, char uplo, int n, void *a, int lda)
{
    const lad_blas_array A = triangle(call, uplo, n, a, lda);
    return is_either(uplo, 'U', 'L') && is_valid(A) &&
           lad_blas_offer(call, &(lad_blas_plan){{LAD_BLAS_POTRF, call->dtype, n, 0}, {cholesky(A, uplo)}});
}

OFFER offer_getrf(lad_blas_call *call, int m, int n, void *a, int lda, int *ipiv)
{
    const lad_blas_array A = matrix(call, m, n, a, lda);
    const double order = m < n ? m : n;
    const lad_blas_work work = {LAD_BLAS_GETRF, call->dtype, order, order * m * n};
    return is_valid(A) && lad_blas_offer(call, &(lad_blas_plan){work, {lu(A, ipiv)}});
}

OFFER offer_gesv(lad_blas_call *call, int n, int nrhs, void *a, int lda, int *ipiv, void *b, int ldb)
{
    const lad_blas_array A = matrix(call, n, n, a, lda), B = matrix(call, n, nrhs, b, ldb);
    const lad_blas_plan plan = {{LAD_BLAS_GESV, call->dtype, n, 1.0 * n * n * nrhs},
                                {lu(A, ipiv), {"lu_solve", .inputs = {B}, .outputs = {B}}}};
    return is_valid(A) && is_valid(B) && lad_blas_offer(call, &plan);
}

OFFER offer_posv(lad_blas_call *call, char uplo, int n, int nrhs, void *a, int lda, void *b, int ldb)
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

/* Also heevd; `lrwork` counts only there. */
OFFER offer_syevd(lad_blas_call *call, char jobz, char uplo, int n, void *a, int lda, void *w, int lwork,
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

/* gesdd's least workspace differs between versions, and may be under the manual's. So its caller first checks
 * the other arguments, and can then ask the real library without reaching xerbla. */
static bool gesdd_is_valid(char jobz, int m, int n, int lda, int ldu, int ldvt)
{
    if (m < 1 || n < 1 || lda < m || ldu < 1 || ldvt < 1)
        return false;
    if (is(jobz, 'O'))
        return m >= n ? ldvt >= n : ldu >= m;
    if (is_either(jobz, 'A', 'S'))
        return ldu >= m && ldvt >= (is(jobz, 'S') && m < n ? m : n);
    return is(jobz, 'N');
}

static int64_t gesdd_ample_lwork(lad_dtype dtype, char jobz, int m, int n)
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

OFFER offer_gesdd(lad_blas_call *call, char jobz, int m, int n, void *a, int lda, void *s, void *u, int ldu,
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

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, NO_TRANS = 111, UPPER = 121, NON_UNIT = 131, LEFT = 141 };

/* The Fortran letter for a CBLAS constant, where `letters` are those from the constant `first` on. */
static char letter_of(int constant, int first, const char *letters)
{
    for (; *letters; letters++)
        if (constant == first++)
            return *letters;
    return '?';
}

static double volume_around(int m, int n)
{
    return 1.0 * m * n * (m > n ? m : n);
}

/* A row-major matrix is its own transpose in column-major, and (A B)' = B' A'. */
static bool offer_cblas_gemm(lad_blas_call *call, int layout, int transa, int transb, int m, int n, int k,
                             const void *alpha, const void *a, int lda, const void *b, int ldb,
                             const void *beta, void *c, int ldc)
{
    const char of_a = letter_of(transa, NO_TRANS, "NTC"), of_b = letter_of(transb, NO_TRANS, "NTC");
    if (layout == ROW_MAJOR)
        return offer_gemm(call, of_b, of_a, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc);
    return layout == COLUMN_MAJOR &&
           offer_gemm(call, of_a, of_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

static bool offer_cblas_trsm(lad_blas_call *call, int layout, int side, int uplo, int trans, int diag, int m,
                             int n, const void *alpha, const void *a, int lda, void *b, int ldb)
{
    const bool mirrored = layout == ROW_MAJOR;
    return (mirrored || layout == COLUMN_MAJOR) &&
           offer_trsm(call, letter_of(side, LEFT, mirrored ? "RL" : "LR"),
                      letter_of(uplo, UPPER, mirrored ? "LU" : "UL"), letter_of(trans, NO_TRANS, "NTC"),
                      letter_of(diag, NON_UNIT, "NU"), mirrored ? n : m, mirrored ? m : n, alpha, a, lda, b,
                      ldb);
}

/* CBLAS takes a real scalar by value, and a complex one by its address. */
#define SCALAR REAL
#define ADDRESS_OF(scalar) (&(scalar))
#define IF_COMPLEX(...)
#define LRWORK 0

#define DTYPE LAD_F32
#define REAL float
#define TYPED(prefix, name) prefix##s##name
#define SYEVD ssyevd_
#include "client/blas/exports.inc"

#define DTYPE LAD_F64
#define REAL double
#define TYPED(prefix, name) prefix##d##name
#define SYEVD dsyevd_
#include "client/blas/exports.inc"

#undef SCALAR
#undef ADDRESS_OF
#undef IF_COMPLEX
#undef LRWORK
#define SCALAR const void *
#define ADDRESS_OF(scalar) (scalar)
#define IF_COMPLEX(...) __VA_ARGS__
#define LRWORK (*lrwork)

#define DTYPE LAD_C64
#define REAL float
#define TYPED(prefix, name) prefix##c##name
#define SYEVD cheevd_
#include "client/blas/exports.inc"

#define DTYPE LAD_C128
#define REAL double
#define TYPED(prefix, name) prefix##z##name
#define SYEVD zheevd_
#include "client/blas/exports.inc"
