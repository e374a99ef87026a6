/* The primitives: all that a backend must know. Ops are composed from them once, in backends/ops.
 *
 * Every pointer is in the device's memory. Sizes and strides count elements. No extent and no count
 * is ever 0, and a count has no upper limit. A call may return before its work is done. */
#ifndef LAD_BACKENDS_PRIMITIVES_H
#define LAD_BACKENDS_PRIMITIVES_H

#include "backends/primitives/elementwise.h"
#include "backends/primitives/indexing.h"
#include "backends/primitives/ordering.h"
#include "backends/primitives/schur.h"
#include "protocol/ops/info.h"

#define LAD_PRIMITIVE_LIST(X)               \
    X(LAD_GEMM, gemm)                       \
    X(LAD_HERK, herk)                       \
    X(LAD_TRSM, trsm)                       \
    X(LAD_POTRF, potrf)                     \
    X(LAD_GETRF, getrf)                     \
    X(LAD_LASWP, laswp)                     \
    X(LAD_GEQRF, geqrf)                     \
    X(LAD_ORGQR, orgqr)                     \
    X(LAD_ORMQR, ormqr)                     \
    X(LAD_SYEVD, syevd)                     \
    X(LAD_GEEV, geev)                       \
    X(LAD_GESVD, gesvd)                     \
    X(LAD_GEES, gees)                       \
    X(LAD_GGES, gges)                       \
    X(LAD_GEBAL, gebal)                     \
    X(LAD_TRSYL, trsyl)                     \
    X(LAD_TRSQRT, trsqrt)                   \
    X(LAD_TRLOG, trlog)                     \
    X(LAD_SCREEN, screen)                   \
    X(LAD_SCREEN_DIAGONAL, screen_diagonal) \
    X(LAD_REPLACE, replace)                 \
    X(LAD_TRANSPOSE, transpose)             \
    X(LAD_LOGDET, logdet)                   \
    X(LAD_GEQP3, geqp3)                     \
    X(LAD_SYEVX, syevx)                     \
    X(LAD_GGEV, ggev)                       \
    X(LAD_UPDATE_FACTOR, update_factor)     \
    X(LAD_SQDIST, sqdist)                   \
    X(LAD_MAP, map)                         \
    X(LAD_REDUCE, reduce)                   \
    X(LAD_EVALUATE, evaluate)               \
    X(LAD_SCAN, scan)                       \
    X(LAD_SORT, sort)                       \
    X(LAD_SEARCH, search)                   \
    X(LAD_SEQUENCE, sequence)               \
    X(LAD_GATHER, gather)                   \
    X(LAD_RANDOM, random)                   \
    X(LAD_CHECK_INDICES, check_indices)     \
    X(LAD_SCATTER, scatter)                 \
    X(LAD_COUNT_NONZERO, count_nonzero)     \
    X(LAD_GATHER_NONZERO, gather_nonzero)   \
    X(LAD_FUSED_CHOLESKY, fused_cholesky)   \
    X(LAD_FUSED_LU, fused_lu)               \
    X(LAD_FUSED_DET, fused_det)             \
    X(LAD_FUSED_SQRTM, fused_sqrtm)         \
    X(LAD_FUSED_QR, fused_qr)               \
    X(LAD_FUSED_LSTSQ, fused_lstsq)         \
    X(LAD_FUSED_SOLVE, fused_solve)         \
    X(LAD_FUSED_EXPM, fused_expm)           \
    X(LAD_FUSED_MATMUL, fused_matmul)

typedef enum lad_primitive { LAD_PRIMITIVE_LIST(LAD_ENUMERATOR) LAD_PRIMITIVE_COUNT } lad_primitive;
/* A backend needs the primitives before this one. Where it has none of the others, or declines a call to
 * one, the op is composed instead. */
#define LAD_FIRST_FUSED LAD_FUSED_CHOLESKY

/* `count` column-major matrices, `stride` apart. One that is only read may have stride 0: all share it. */
typedef struct lad_matrices {
    void *data;
    int64_t ld, stride;
} lad_matrices;

typedef enum lad_trans { LAD_TRANS_N, LAD_TRANS_T, LAD_TRANS_C } lad_trans;
typedef enum lad_part { LAD_PART_ALL, LAD_PART_LOWER, LAD_PART_UPPER } lad_part; /* with the diagonal */
typedef enum lad_vectors { LAD_VECTORS_NONE, LAD_VECTORS_THIN, LAD_VECTORS_FULL } lad_vectors;

/* The arguments of the primitives on matrices, in LAD_DTYPES_LAPACK unless stated. r = min(m, n).
 *
 * GEMM   c (m x n) = alpha op(a) op(b) + beta c, inner extent k. c is not read if beta is 0. Also f16
 *        and bf16, summed in f32. Only `fast` allows less than the dtype's precision inside.
 * HERK   The `part` of c (n x n, and m = n) = alpha op(a) op(a)^H + beta c, inner extent k. alpha and beta
 *        are real, and op is N or C. The other triangle stays as it is. c is not read if beta is 0.
 * TRSM   b (m x n) = alpha op(a)^-1 b, or alpha b op(a)^-1 if `right`. Uses only a's `part`, and with
 *        `unit_diagonal` not its diagonal: NaN elsewhere has no effect.
 * POTRF  a (n x n) = the Cholesky factor of its `part`. The other triangle is zero before and after.
 *        The imaginary parts of the diagonal are ignored. Writes info.
 * GETRF  a (m x n) = L and U; r pivots, counted from 1. Writes info; a singular matrix keeps its factors.
 * LASWP  Swaps row i of b (m x n) with row pivots[i] - 1 for i = 0 .. k - 1, or in the opposite order
 *        if `reverse`. A pivot outside 1 .. m swaps nothing.
 * GEQRF  a (m x n) = R and the reflectors; values = their r scalars.
 * ORGQR  a (m x n, m >= n >= k) = the first n columns of Q, from k reflectors in a and values.
 * ORMQR  b (m x n) = Q b, or Q^H b if trans_a is not N, from k reflectors in a (m x k) and values.
 * SYEVD  values = the n real eigenvalues, ascending, of the Hermitian matrix in a's `part`, the
 *        imaginary parts of its diagonal ignored; a = its eigenvectors, or garbage without `vectors`.
 * GEEV   values = the n eigenvalues of a; b = its right eigenvectors of 2-norm 1, if `vectors`. Both
 *        are complex for a real a too. Destroys a.
 * GESVD  For a (m x n, m >= n): values = n real singular values, descending; with `vectors`,
 *        b = U (m x n thin, m x m full) and c = V^H (n x n). Destroys a.
 *        These three write info, and get only finite input. Unless `sturdy`, SYEVD and GESVD may use a
 *        faster method that can fail where LAPACK's would not. Its info tells, but past
 *        LAD_MAX_UNPROBED_ORDER columns it may be merely inaccurate, and the caller must check.
 * GEQP3  As GEQRF, with the columns of a taken in the order that makes the moduli on R's diagonal descend.
 *        Writes n pivots: column j of Q R is column pivots[j] of a, counted from 0.
 * SYEVX  values = k of the real eigenvalues, ascending from index `first`, of the Hermitian matrix in the
 *        lower triangle of a (n x n), whose diagonal is real; with `vectors`, b (n x k) = their eigenvectors.
 *        With `by_value`, k = n, and they are those above alpha[0] and up to alpha[1], followed by zeros.
 *        One pivot for each matrix says how many there are. Destroys a. Ops compose it where it is lacking.
 * GGEV   values = n numerators and then n denominators of the eigenvalues w in a v = w b v, where b is the
 *        identity if b.data is NULL. The n rows of c = the n left eigenvectors if `left`, and then the right
 *        ones if `right`, of any length. values and c are complex for a real a too. Destroys a and b.
 *        These two write info, and get only finite input.
 * UPDATE_FACTOR  The lower triangle of a (n x n) = the Cholesky factor of a a^H + alpha b b^H, for b (n x k)
 *        and an alpha of 1 or -1. The diagonal of a may have any phases, and ends real and not negative. The
 *        other triangle is not used. Destroys b. Writes info: for -1, the order of the first leading minor
 *        that is not positive.
 *
 * Matrices that a factorization writes are packed: ld is their rows, and stride their size. So are the
 * values and pivots that it writes. Any other may be a part of a larger matrix.
 *
 * The host's POTRF and GETRF also factor a part of a larger matrix.
 *
 * These keep an info that is not 0, so that the first failure stands:
 * SCREEN  Sets info to LAD_INFO_NOT_FINITE where the `part` of a (m x n) has a NaN or an Inf, unless
 *         info is NULL. Unless b.data is NULL, b = that part, and zero outside it; b may be a.
 *         With `real_diagonal` the imaginary parts of the diagonal count as zero, and are written so.
 *         A complex number whose double overflows counts as Inf: libraries take its reciprocal for 0.
 * SCREEN_DIAGONAL  Sets info to the position, from 1, of the first zero on the diagonal of a (n x n). An
 * entry whose reciprocal overflows or vanishes may count as one, and must if TRSM cannot divide by it.
 *
 * REPLACE    Where info is negative, or positive too unless `only_not_finite`: a (m x n) = NaN (both
 *            parts of a complex number), or with `identity` ones on the diagonal and zeros elsewhere.
 * TRANSPOSE  a (n x n) = a^T, in place.
 * LOGDET     From GETRF's a (n x n) and pivots: b.data[i] = the determinant's sign (modulus 1, or 0),
 *            values[i] = the real logarithm of its modulus. Both are packed. If values is NULL,
 *            b.data[i] = the determinant itself, times 2 to the integer nearest the f64 c.data[i] unless
 *            c.data is NULL.
 * SQDIST     c (m x n) = squared distances between the columns of a (k x m) and of b (k x n), summed
 *            from the differences; with `absolute`, the sums of their moduli instead. f32 and f64. */
typedef struct lad_matrix_args {
    int64_t count, m, n, k, first;
    lad_matrices a, b, c;
    void *values;
    int64_t values_stride;
    int32_t *pivots;
    int64_t pivots_stride;
    int32_t *info; /* one per matrix */
    double alpha[2], beta[2];
    lad_trans trans_a, trans_b;
    lad_part part;
    lad_region region;
    bool discrete;
    lad_vectors vectors;
    bool right, unit_diagonal, fast, sturdy, reverse, real_diagonal, identity, only_not_finite;
    bool absolute;
    bool left, by_value;
} lad_matrix_args;

#define LAD_MAX_UNPROBED_ORDER 32

/* RANDOM  Element i of the packed `out` is drawn by protocol/random.h from the seed and i. */
typedef struct lad_random_args {
    void *out;
    int64_t count;
    uint64_t seed;
    bool uniform;
} lad_random_args;

/* Packed matrices, `stride` apart: their size, or 0 if all share one input. A vector lies by columns. */
typedef struct lad_packed {
    void *data;
    int64_t stride;
    bool by_rows;
} lad_packed;

/* What the matrix of a system is given as. The first three use one triangle, and NaN elsewhere has no
 * effect. */
typedef enum lad_system {
    LAD_SYSTEM_TRIANGLE, /* lower unless `upper`; with `unit_diagonal` its diagonal is not used */
    LAD_SYSTEM_FACTOR,   /* its lower Cholesky factor */
    LAD_SYSTEM_POSITIVE, /* its lower triangle, with its diagonal taken as real, for Cholesky */
    LAD_SYSTEM_GENERAL,  /* itself, to be factored with partial pivoting */
    /* GETRF's factors and packed pivots, of which one outside 1 .. m swaps nothing. With `transposed` the
     * system is the transpose of their product, and a is the transpose of the factors. */
    LAD_SYSTEM_LU
} lad_system;

/* The fused primitives each do a whole op in one pass, in LAD_DTYPES_LAPACK. alpha is never 0. A complex
 * NaN is so in both parts.
 *
 * FUSED_CHOLESKY  out (m x m) = the Cholesky factor of a's lower triangle, with zeros above.
 * FUSED_SOLVE     out (m x n) = alpha s^-1 b, for the `system` s in a (m x m). If b.data is NULL, b is the
 *                 identity. With `rcond`, the system is POSITIVE or GENERAL and alpha is 1: rcond[i] = the
 *                 reciprocal of its condition number in the 1-norm, or NaN if it fails. It is retried if that
 *                 number is out of range.
 *                 These two write info, and fill the out of a matrix that fails with NaN, unless it is to be
 *                 retried. info is LAD_INFO_NOT_FINITE if what is factored has a NaN or an Inf, or if that
 *                 breaks the factors. It is LAD_INFO_RETRY for a finite GENERAL system whose factors leave
 *                 the range or pass a limit of backends/growth_limits.h. Else it is the position, from 1, of
 *                 the first failing minor, zero pivot or zero on the diagonal; else LAD_INFO_RETRY if a
 *                 solution overflows; else 0. out may be the memory of an input of its shape, lying either
 *                 way.
 * FUSED_LU        out (m x n) = L and U of a, and packed pivots for each matrix, as GETRF gives them. Its
 *                 info is a GENERAL system's, but a singular matrix keeps its factors. Only a square matrix
 *                 has a limit for its rows.
 * FUSED_DET       out = the determinant of each a (m x m); or its sign, with the real logarithm of its
 * modulus in c, unless c.data is NULL. info is FUSED_LU's, but 0 for a zero pivot. Failures are NaN.
 * FUSED_EXPM      out (m x m) = the exponential of a, as backends/exponential.h says.
 *                 info is LAD_INFO_NOT_FINITE, and out is NaN, where a or out is not finite; else 0.
 * FUSED_MATMUL    out (m x n) = alpha a b + beta c, inner extent k, without c if c.data is NULL. out may be
 *                 the memory of c, if they lie alike.
 *
 * These two rest on Householder QR of a (m x n), which may hold anything. r = min(m, n).
 * FUSED_QR        Of complex dtypes too, and without alpha. out (k x n) = GEQRF's R among zeros, where k is r
 *                 or m, and c (m x k) = ORGQR's Q unless c.data is NULL. If b.data is not NULL, out keeps the
 *                 reflectors, and b = their r scalars. info is LAD_INFO_NOT_FINITE, and the outputs are NaN,
 *                 where SCREEN would refuse a or R; else 0. An output of a's size may be the memory of a.
 * FUSED_LSTSQ     Of f64 and c128 alone. out (n x k) = a^+ b, for b (m x k), which is the identity if b.data
 *                 is NULL. info is 0 only if out is finite and a's least singular value is sure to exceed
 * beta times the largest, and also alpha once the columns (the rows, if m < n) have length 1. Else it is
 * LAD_INFO_RETRY, and out holds garbage. */
typedef struct lad_fused_args {
    int64_t count, m, n, k;
    lad_packed a, b, c, out;
    int32_t *info, *pivots;
    double alpha, beta;
    lad_system system;
    bool upper, unit_diagonal, transposed;
    bool zero_based; /* the pivots of an LU system count from 0 */
    /* A complex a of a solve or a product, or b of a product, stands for its conjugate. */
    bool conjugates_a, conjugates_b;
    double alpha_im, beta_im; /* the imaginary parts */
    double *rcond;
} lad_fused_args;

typedef struct lad_call {
    lad_primitive primitive;
    lad_dtype dtype;
    union {
        const lad_matrix_args *matrix;
        const lad_map_args *map;
        const lad_reduce_args *reduce;
        const lad_evaluate_args *evaluate;
        const lad_scan_args *scan;
        const lad_sort_args *sort;
        const lad_search_args *search;
        const lad_sequence_args *sequence;
        const lad_gather_args *gather; /* SCATTER's too */
        const lad_random_args *random;
        const lad_sparse_args *sparse;
        const lad_fused_args *fused;
    };
    /* As much as the routine asked for, aligned to LAD_ALIGNMENT, holding garbage. */
    void *workspace;
    size_t workspace_bytes;
} lad_call;

#define LAD_ALIGNMENT 256

#endif
