/* Included once per dtype, with DTYPE, REAL, TYPED and SYEVD. */

EXPORT(TYPED(, gemm_), 2, const char *transa, const char *transb, const int *m, const int *n, const int *k,
       const void *alpha, const void *a, const int *lda, const void *b, const int *ldb, const void *beta,
       void *c, const int *ldc)
{
    BEGIN(TYPED(, gemm_), 1.0 * *m * *n * *k);
    if (!is_large || !offer_gemm(&call, *transa, *transb, *m, *n, *k, alpha, a, *lda, b, *ldb, beta, c, *ldc))
        real(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, ONE_LETTER, ONE_LETTER);
    lad_blas_end(&call);
}

EXPORT(TYPED(cblas_, gemm), 0, int layout, int transa, int transb, cblas_int m, cblas_int n, cblas_int k,
       SCALAR alpha, const void *a, cblas_int lda, const void *b, cblas_int ldb, SCALAR beta, void *c,
       cblas_int ldc)
{
    BEGIN(TYPED(cblas_, gemm), 1.0 * (int)m * (int)n * (int)k);
    if (!is_large ||
        !offer_cblas_gemm(&call, layout, transa, transb, (int)m, (int)n, (int)k, ADDRESS_OF(alpha), a,
                          (int)lda, b, (int)ldb, ADDRESS_OF(beta), c, (int)ldc))
        real(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    lad_blas_end(&call);
}

EXPORT(TYPED(, trsm_), 4, const char *side, const char *uplo, const char *trans, const char *diag,
       const int *m, const int *n, const void *alpha, const void *a, const int *lda, void *b, const int *ldb)
{
    BEGIN(TYPED(, trsm_), volume_around(*m, *n));
    if (!is_large || !offer_trsm(&call, *side, *uplo, *trans, *diag, *m, *n, alpha, a, *lda, b, *ldb))
        real(side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, ONE_LETTER, ONE_LETTER, ONE_LETTER,
             ONE_LETTER);
    lad_blas_end(&call);
}

EXPORT(TYPED(cblas_, trsm), 0, int layout, int side, int uplo, int trans, int diag, cblas_int m, cblas_int n,
       SCALAR alpha, const void *a, cblas_int lda, void *b, cblas_int ldb)
{
    BEGIN(TYPED(cblas_, trsm), volume_around((int)m, (int)n));
    if (!is_large || !offer_cblas_trsm(&call, layout, side, uplo, trans, diag, (int)m, (int)n,
                                       ADDRESS_OF(alpha), a, (int)lda, b, (int)ldb))
        real(layout, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb);
    lad_blas_end(&call);
}

EXPORT(TYPED(, potrf_), 1, const char *uplo, const int *n, void *a, const int *lda, int *info)
{
    BEGIN(TYPED(, potrf_), volume_around(*n, *n));
    if (is_large && offer_potrf(&call, *uplo, *n, a, *lda))
        *info = 0;
    else
        real(uplo, n, a, lda, info, ONE_LETTER);
    lad_blas_end(&call);
}

EXPORT(TYPED(, getrf_), 0, const int *m, const int *n, void *a, const int *lda, int *ipiv, int *info)
{
    BEGIN(TYPED(, getrf_), volume_around(*m, *n));
    if (is_large && offer_getrf(&call, *m, *n, a, *lda, ipiv))
        *info = 0;
    else
        real(m, n, a, lda, ipiv, info);
    lad_blas_end(&call);
}

EXPORT(TYPED(, gesv_), 0, const int *n, const int *nrhs, void *a, const int *lda, int *ipiv, void *b,
       const int *ldb, int *info)
{
    BEGIN(TYPED(, gesv_), (1.0 * *n + *nrhs) * *n * *n);
    if (is_large && offer_gesv(&call, *n, *nrhs, a, *lda, ipiv, b, *ldb))
        *info = 0;
    else
        real(n, nrhs, a, lda, ipiv, b, ldb, info);
    lad_blas_end(&call);
}

EXPORT(TYPED(, posv_), 1, const char *uplo, const int *n, const int *nrhs, void *a, const int *lda, void *b,
       const int *ldb, int *info)
{
    BEGIN(TYPED(, posv_), (1.0 * *n + *nrhs) * *n * *n);
    if (is_large && offer_posv(&call, *uplo, *n, *nrhs, a, *lda, b, *ldb))
        *info = 0;
    else
        real(uplo, n, nrhs, a, lda, b, ldb, info, ONE_LETTER);
    lad_blas_end(&call);
}

/* After the daemon's answer, a workspace query leaves in info and the work arrays what a real call would. */
EXPORT(SYEVD, 2, const char *jobz, const char *uplo, const int *n, void *a, const int *lda, void *w,
       void *work, const int *lwork, IF_COMPLEX(void *rwork, const int *lrwork, ) int *iwork,
       const int *liwork, int *info)
{
    BEGIN(SYEVD, volume_around(*n, *n));
    const int query = -1;
    if (is_large && offer_syevd(&call, *jobz, *uplo, *n, a, *lda, w, *lwork, LRWORK, *liwork))
        lwork = &query;
    real(jobz, uplo, n, a, lda, w, work, lwork, IF_COMPLEX(rwork, lrwork, ) iwork, liwork, info, ONE_LETTER,
         ONE_LETTER);
    lad_blas_end(&call);
}

EXPORT(TYPED(, gesdd_), 1, const char *jobz, const int *m, const int *n, void *a, const int *lda, void *s,
       void *u, const int *ldu, void *vt, const int *ldvt, void *work, const int *lwork,
       IF_COMPLEX(void *rwork, ) int *iwork, int *info)
{
    BEGIN(TYPED(, gesdd_), volume_around(*m, *n));
    const int query = -1;
    bool has_workspace = is_large && *lwork > 0 && gesdd_is_valid(*jobz, *m, *n, *lda, *ldu, *ldvt);
    if (has_workspace && *lwork < gesdd_ample_lwork(DTYPE, *jobz, *m, *n)) {
        REAL best[2] = {0};
        real(jobz, m, n, a, lda, s, u, ldu, vt, ldvt, best, &query, IF_COMPLEX(rwork, ) iwork, info,
             ONE_LETTER);
        has_workspace = *lwork >= (double)best[0];
    }
    if (has_workspace && offer_gesdd(&call, *jobz, *m, *n, a, *lda, s, u, *ldu, vt, *ldvt))
        lwork = &query;
    real(jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, IF_COMPLEX(rwork, ) iwork, info, ONE_LETTER);
    lad_blas_end(&call);
}

#undef DTYPE
#undef REAL
#undef TYPED
#undef SYEVD
