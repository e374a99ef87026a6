/* The loop over OpenBLAS in one precision: T is the type, and BLAS(name) gives a routine's Fortran name. */

/* Fortran takes the length of each letter after the other arguments. */
void BLAS(gemm)(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                const T *alpha, const T *a, const int *lda, const T *b, const int *ldb, const T *beta, T *c,
                const int *ldc, size_t, size_t);
void BLAS(trsm)(const char *side, const char *part, const char *trans, const char *diagonal, const int *m,
                const int *n, const T *alpha, const T *a, const int *lda, T *b, const int *ldb, size_t,
                size_t, size_t, size_t);
void BLAS(trsv)(const char *part, const char *trans, const char *diagonal, const int *n, const T *a,
                const int *lda, T *x, const int *step, size_t, size_t, size_t);
void BLAS(potrf)(const char *part, const int *n, T *a, const int *lda, int *info, size_t);
void BLAS(gesv)(const int *n, const int *columns, T *a, const int *lda, int *pivots, T *b, const int *ldb,
                int *info);

/* For one column trsv is much quicker than trsm, and so than potrs. */
static void BLAS(substitute)(const char *trans, int n, int columns, const T *a, T *x)
{
    const int step = 1;
    const T one = 1;
    if (columns == 1)
        BLAS(trsv)("L", trans, "N", &n, a, &n, x, &step, 1, 1, 1);
    else
        BLAS(trsm)("L", "L", trans, "N", &n, &columns, &one, a, &n, x, &n, 1, 1, 1, 1);
}

/* Gives LAPACK's info. */
static int BLAS(compute)(bench_task task, int n, int columns, const T *a, const T *b, T *x)
{
    const size_t size = (size_t)n * (size_t)n * sizeof(T), result = (size_t)n * (size_t)columns * sizeof(T);
    const T one = 1, zero = 0;
    int info = 0;
    if (task == BENCH_MATMUL) {
        BLAS(gemm)("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, x, &n, 1, 1);
        return 0;
    }
    if (b)
        memcpy(x, b, result);
    else
        memset(x, 0, result);
    if (task == BENCH_CHOLESKY) {
        for (ptrdiff_t j = 0; j < n; j++)
            memcpy(x + j * (n + 1), a + j * (n + 1), (size_t)(n - j) * sizeof(T));
        BLAS(potrf)("L", &n, x, &n, &info, 1);
    } else if (task == BENCH_SOLVE || task == BENCH_INV) {
        T factors[BENCH_SMALL_MAX_ORDER * BENCH_SMALL_MAX_ORDER];
        int pivots[BENCH_SMALL_MAX_ORDER];
        memcpy(factors, a, size);
        for (ptrdiff_t j = 0; task == BENCH_INV && j < n; j++)
            x[j * (n + 1)] = 1;
        BLAS(gesv)(&n, &columns, factors, &n, pivots, x, &n, &info);
    } else {
        BLAS(substitute)("N", n, columns, a, x);
        if (task == BENCH_CHOLESKY_SOLVE)
            BLAS(substitute)("T", n, columns, a, x);
    }
    return info;
}

static void BLAS(loop)(const bench_small_batch *batch)
{
    const T *a = batch->a.data, *b = batch->b.data;
    T *x = batch->out.data;
    const ptrdiff_t size = (ptrdiff_t)batch->n * batch->n, result = (ptrdiff_t)batch->n * batch->columns;
    for (ptrdiff_t i = 0; i < batch->count; i++)
        if (BLAS(compute)(batch->task, batch->n, batch->columns, a + i * size, b ? b + i * result : NULL,
                          x + i * result) != 0)
            bench_fail("OpenBLAS finds matrix %td singular", i);
}

#undef T
#undef BLAS
