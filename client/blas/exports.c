/* The exported routines, in each of the four dtypes. */
#include "client/blas/routines.h"

#define EXPORTED __attribute__((visibility("default")))
#define STRING(name) #name
#define NAME_OF(name) STRING(name)

/* Opens the body of an exported routine, with `call` and whether it `is_large`. */
#define BEGIN(routine, volume)                                  \
    static lad_blas_symbol symbol = {.name = NAME_OF(routine)}; \
    lad_blas_call call;                                         \
    const bool is_large = lad_blas_begin(&call, &symbol, DTYPE, volume)

/* Fortran passes the length of each string after the other arguments. Callers in C leave those out, so ours
 * are not declared, while the real library, which may rely on them, gets ONE_LETTER for each. */
#define ONE_LETTER ((size_t)1)

/* As wide as its register or stack slot, so that it reaches a real library with 64-bit integers whole. Only
 * the low half is ours to read. */
typedef intptr_t cblas_int;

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
        return lad_blas_gemm(call, of_b, of_a, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc);
    return layout == COLUMN_MAJOR &&
           lad_blas_gemm(call, of_a, of_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

static bool offer_cblas_trsm(lad_blas_call *call, int layout, int side, int uplo, int trans, int diag, int m,
                             int n, const void *alpha, const void *a, int lda, void *b, int ldb)
{
    const bool mirrored = layout == ROW_MAJOR;
    return (mirrored || layout == COLUMN_MAJOR) &&
           lad_blas_trsm(call, letter_of(side, LEFT, mirrored ? "RL" : "LR"),
                         letter_of(uplo, UPPER, mirrored ? "LU" : "UL"), letter_of(trans, NO_TRANS, "NTC"),
                         letter_of(diag, NON_UNIT, "NU"), mirrored ? n : m, mirrored ? m : n, alpha, a, lda,
                         b, ldb);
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
