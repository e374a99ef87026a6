/* Included once per dtype, with DTYPE, REAL, TYPED and SYEVD. */

EXPORTED void TYPED(, gemm_)(const char *transa, const char *transb, const int *m, const int *n, const int *k,
                             const void *alpha, const void *a, const int *lda, const void *b, const int *ldb,
                             const void *beta, void *c, const int *ldc)
{
    typedef void real(const char *, const char *, const int *, const int *, const int *, const void *,
                      const void *, const int *, const void *, const int *, const void *, void *, const int *,
                      size_t, size_t);
    BEGIN(TYPED(, gemm_), 1.0 * *m * *n * *k);
    if (!is_large ||
        !lad_blas_gemm(&call, *transa, *transb, *m, *n, *k, alpha, a, *lda, b, *ldb, beta, c, *ldc))
        ((real *)call.real)(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, ONE_LETTER,
                            ONE_LETTER);
    lad_blas_end(&call);
}

EXPORTED void TYPED(cblas_, gemm)(int layout, int transa, int transb, cblas_int m, cblas_int n, cblas_int k,
                                  SCALAR alpha, const void *a, cblas_int lda, const void *b, cblas_int ldb,
                                  SCALAR beta, void *c, cblas_int ldc)
{
    typedef void real(int, int, int, cblas_int, cblas_int, cblas_int, SCALAR, const void *, cblas_int,
                      const void *, cblas_int, SCALAR, void *, cblas_int);
    BEGIN(TYPED(cblas_, gemm), 1.0 * (int)m * (int)n * (int)k);
    if (!is_large ||
        !offer_cblas_gemm(&call, layout, transa, transb, (int)m, (int)n, (int)k, ADDRESS_OF(alpha), a,
                          (int)lda, b, (int)ldb, ADDRESS_OF(beta), c, (int)ldc))
        ((real *)call.real)(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, trsm_)(const char *side, const char *uplo, const char *trans, const char *diag,
                             const int *m, const int *n, const void *alpha, const void *a, const int *lda,
                             void *b, const int *ldb)
{
    typedef void real(const char *, const char *, const char *, const char *, const int *, const int *,
                      const void *, const void *, const int *, void *, const int *, size_t, size_t, size_t,
                      size_t);
    BEGIN(TYPED(, trsm_), volume_around(*m, *n));
    if (!is_large || !lad_blas_trsm(&call, *side, *uplo, *trans, *diag, *m, *n, alpha, a, *lda, b, *ldb))
        ((real *)call.real)(side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, ONE_LETTER, ONE_LETTER,
                            ONE_LETTER, ONE_LETTER);
    lad_blas_end(&call);
}

EXPORTED void TYPED(cblas_, trsm)(int layout, int side, int uplo, int trans, int diag, cblas_int m,
                                  cblas_int n, SCALAR alpha, const void *a, cblas_int lda, void *b,
                                  cblas_int ldb)
{
    typedef void real(int, int, int, int, int, cblas_int, cblas_int, SCALAR, const void *, cblas_int, void *,
                      cblas_int);
    BEGIN(TYPED(cblas_, trsm), volume_around((int)m, (int)n));
    if (!is_large || !offer_cblas_trsm(&call, layout, side, uplo, trans, diag, (int)m, (int)n,
                                       ADDRESS_OF(alpha), a, (int)lda, b, (int)ldb))
        ((real *)call.real)(layout, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, potrf_)(const char *uplo, const int *n, void *a, const int *lda, int *info)
{
    typedef void real(const char *, const int *, void *, const int *, int *, size_t);
    BEGIN(TYPED(, potrf_), volume_around(*n, *n));
    if (is_large && lad_blas_potrf(&call, *uplo, *n, a, *lda))
        *info = 0;
    else
        ((real *)call.real)(uplo, n, a, lda, info, ONE_LETTER);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, getrf_)(const int *m, const int *n, void *a, const int *lda, int *ipiv, int *info)
{
    typedef void real(const int *, const int *, void *, const int *, int *, int *);
    BEGIN(TYPED(, getrf_), volume_around(*m, *n));
    if (is_large && lad_blas_getrf(&call, *m, *n, a, *lda, ipiv))
        *info = 0;
    else
        ((real *)call.real)(m, n, a, lda, ipiv, info);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, gesv_)(const int *n, const int *nrhs, void *a, const int *lda, int *ipiv, void *b,
                             const int *ldb, int *info)
{
    typedef void real(const int *, const int *, void *, const int *, int *, void *, const int *, int *);
    BEGIN(TYPED(, gesv_), (1.0 * *n + *nrhs) * *n * *n);
    if (is_large && lad_blas_gesv(&call, *n, *nrhs, a, *lda, ipiv, b, *ldb))
        *info = 0;
    else
        ((real *)call.real)(n, nrhs, a, lda, ipiv, b, ldb, info);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, posv_)(const char *uplo, const int *n, const int *nrhs, void *a, const int *lda,
                             void *b, const int *ldb, int *info)
{
    typedef void real(const char *, const int *, const int *, void *, const int *, void *, const int *, int *,
                      size_t);
    BEGIN(TYPED(, posv_), (1.0 * *n + *nrhs) * *n * *n);
    if (is_large && lad_blas_posv(&call, *uplo, *n, *nrhs, a, *lda, b, *ldb))
        *info = 0;
    else
        ((real *)call.real)(uplo, n, nrhs, a, lda, b, ldb, info, ONE_LETTER);
    lad_blas_end(&call);
}

/* After the daemon's answer, a workspace query leaves in info and the work arrays what a real call would. */
EXPORTED void SYEVD(const char *jobz, const char *uplo, const int *n, void *a, const int *lda, void *w,
                    void *work, const int *lwork, IF_COMPLEX(void *rwork, const int *lrwork, ) int *iwork,
                    const int *liwork, int *info)
{
    typedef void real(const char *, const char *, const int *, void *, const int *, void *, void *,
                      const int *, IF_COMPLEX(void *, const int *, ) int *, const int *, int *, size_t,
                      size_t);
    BEGIN(SYEVD, volume_around(*n, *n));
    const int query = -1;
    if (is_large && lad_blas_syevd(&call, *jobz, *uplo, *n, a, *lda, w, *lwork, LRWORK, *liwork))
        lwork = &query;
    ((real *)call.real)(jobz, uplo, n, a, lda, w, work, lwork, IF_COMPLEX(rwork, lrwork, ) iwork, liwork,
                        info, ONE_LETTER, ONE_LETTER);
    lad_blas_end(&call);
}

EXPORTED void TYPED(, gesdd_)(const char *jobz, const int *m, const int *n, void *a, const int *lda, void *s,
                              void *u, const int *ldu, void *vt, const int *ldvt, void *work,
                              const int *lwork, IF_COMPLEX(void *rwork, ) int *iwork, int *info)
{
    typedef void real(const char *, const int *, const int *, void *, const int *, void *, void *,
                      const int *, void *, const int *, void *, const int *, IF_COMPLEX(void *, ) int *,
                      int *, size_t);
    BEGIN(TYPED(, gesdd_), volume_around(*m, *n));
    const int query = -1;
    bool has_workspace = is_large && *lwork > 0 && lad_blas_gesdd_is_valid(*jobz, *m, *n, *lda, *ldu, *ldvt);
    if (has_workspace && *lwork < lad_blas_gesdd_ample_lwork(DTYPE, *jobz, *m, *n)) {
        REAL best[2] = {0};
        ((real *)call.real)(jobz, m, n, a, lda, s, u, ldu, vt, ldvt, best, &query, IF_COMPLEX(rwork, ) iwork,
                            info, ONE_LETTER);
        has_workspace = *lwork >= (double)best[0];
    }
    if (has_workspace && lad_blas_gesdd(&call, *jobz, *m, *n, a, *lda, s, u, *ldu, vt, *ldvt))
        lwork = &query;
    ((real *)call.real)(jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, IF_COMPLEX(rwork, ) iwork, info,
                        ONE_LETTER);
    lad_blas_end(&call);
}

#undef DTYPE
#undef REAL
#undef TYPED
#undef SYEVD
