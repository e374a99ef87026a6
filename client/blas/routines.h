/* Each routine as a plan. The arguments are BLAS's and LAPACK's, column-major and by value.
 *
 * Each gives what lad_blas_offer gives, or false without an offer: for a bad argument, which is the real
 * library's to report, and for a call with no arithmetic, which may leave arrays unread that we would read.
 */
#ifndef LAD_CLIENT_BLAS_ROUTINES_H
#define LAD_CLIENT_BLAS_ROUTINES_H

#include "client/blas/call.h"

bool lad_blas_gemm(lad_blas_call *call, char transa, char transb, int m, int n, int k, const void *alpha,
                   const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc);
bool lad_blas_trsm(lad_blas_call *call, char side, char uplo, char trans, char diag, int m, int n,
                   const void *alpha, const void *a, int lda, void *b, int ldb);
bool lad_blas_potrf(lad_blas_call *call, char uplo, int n, void *a, int lda);
bool lad_blas_getrf(lad_blas_call *call, int m, int n, void *a, int lda, int *ipiv);
bool lad_blas_gesv(lad_blas_call *call, int n, int nrhs, void *a, int lda, int *ipiv, void *b, int ldb);
bool lad_blas_posv(lad_blas_call *call, char uplo, int n, int nrhs, void *a, int lda, void *b, int ldb);
/* Also heevd; `lrwork` counts only there. */
bool lad_blas_syevd(lad_blas_call *call, char jobz, char uplo, int n, void *a, int lda, void *w, int lwork,
                    int lrwork, int liwork);

/* gesdd's least workspace differs between versions, and may be under the manual's. So its caller first
 * checks the other arguments, and can then ask the real library without reaching xerbla. */
bool lad_blas_gesdd_is_valid(char jobz, int m, int n, int lda, int ldu, int ldvt);
int64_t lad_blas_gesdd_ample_lwork(lad_dtype dtype, char jobz, int m, int n);
bool lad_blas_gesdd(lad_blas_call *call, char jobz, int m, int n, void *a, int lda, void *s, void *u, int ldu,
                    void *vt, int ldvt);

#endif
