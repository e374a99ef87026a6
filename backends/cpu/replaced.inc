/* The replaced routines of one type. */

SUBROUTINE(FORTRAN(larfg), 5) /* each column of a reduction or a QR, and each bulge of a QR sweep */
SUBROUTINE(FORTRAN(copy), 5)  /* permutations, and the columns of a block reflector */
SUBROUTINE(FORTRAN(swap), 5)  /* balancing and sorting */
SUBROUTINE(FORTRAN(rot), 7)   /* each step of QZ, and each exchange in a Schur form */
#if PARTS == 1
FUNCTION(FORTRAN(nrm2), 3)     /* each eigenvector that is normalised */
FUNCTION(FORTRAN(lapy2), 2)    /* each sweep for eigenvalues alone */
SUBROUTINE(FORTRAN(lasq3), 20) /* each sweep for singular values alone */
SUBROUTINE(FORTRAN(laed4), 8)  /* each root of a secular equation */
SUBROUTINE(FORTRAN(lasd4), 9)
SUBROUTINE(FORTRAN(laln2), 18) /* back substitution for an eigenvector */
SUBROUTINE(FORTRAN(ladiv), 6)  /* the same, for a pair of complex matrices */
#else
/* Back substitution for an eigenvector. */
PAUSE_BEFORE(void, , FORTRAN(latrs), (POINTERS_11, size_t w, size_t x, size_t y, size_t z),
             (ARGUMENTS_11, w, x, y, z))
#endif

LAD_CPU_REPLACES void FORTRAN(gemm)(const char *trans_a, const char *trans_b, const int *m, const int *n,
                                    const int *k, const T *alpha, const T *a, const int *lda, const T *b,
                                    const int *ldb, const T *beta, T *c, const int *ldc, size_t a_length,
                                    size_t b_length)
{
    __typeof__(FORTRAN(gemm)) *const gemm = REPLACED(FORTRAN(gemm));
    if (!goes_in_steps() || *m < 1 || *n < 1 || *k < 1) {
        gemm(trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, a_length, b_length);
        return;
    }
    const bool plain_a = is_letter(trans_a, 'N'), plain_b = is_letter(trans_b, 'N');
    const product_size step = product_step((product_size){*m, *n, *k}, PARTS);
    const T one = 1;
    for (int64_t j = 0; j < *n; j += step.n) {
        for (int64_t i = 0; i < *m; i += step.m) {
            for (int64_t l = 0; l < *k; l += step.k) {
                const int rows = (int)lad_least(step.m, *m - i), columns = (int)lad_least(step.n, *n - j),
                          depth = (int)lad_least(step.k, *k - l);
                lad_cpu_pause_point();
                gemm(trans_a, trans_b, &rows, &columns, &depth, alpha,
                     a + (plain_a ? i + l * *lda : l + i * *lda), lda,
                     b + (plain_b ? l + j * *ldb : j + l * *ldb), ldb, l == 0 ? beta : &one, c + i + j * *ldc,
                     ldc, 1, 1);
            }
        }
    }
}

/* The passes over a whole matrix go a few columns at a time. */

/* OpenBLAS's complex kernel for a plain matrix reads one step past x, which for a row of a matrix is a column
 * past that matrix, where nothing may be mapped. So x's last element goes apart. */
LAD_CPU_REPLACES void FORTRAN(gemv)(const char *trans, const int *m, const int *n, const T *alpha, const T *a,
                                    const int *lda, const T *x, const int *x_step, const T *beta, T *y,
                                    const int *y_step, size_t length)
{
    __typeof__(FORTRAN(gemv)) *const gemv = REPLACED(FORTRAN(gemv));
    if (*n < 1 || *x_step < 1 || *y_step < 1 || (PARTS == 1 && !lad_thread_pause)) {
        gemv(trans, m, n, alpha, a, lda, x, x_step, beta, y, y_step, length);
        return;
    }
    const bool plain = is_letter(trans, 'N'), parts_last = PARTS == 2 && plain;
    const int step = step_columns(*m / READS_PER_WRITE, *n), one_column = 1;
    const int64_t end = *n - parts_last;
    const T one = 1;
    for (int64_t first = 0; first < end; first += step) {
        const int columns = (int)lad_least(step, end - first);
        lad_cpu_pause_point();
        gemv(trans, m, &columns, alpha, a + first * *lda, lda, plain ? x + first * *x_step : x, x_step,
             plain && first > 0 ? &one : beta, plain ? y : y + first * *y_step, y_step, length);
    }
    if (parts_last)
        gemv(trans, m, &one_column, alpha, a + end * *lda, lda, (const T[2]){x[end * *x_step]}, &one_column,
             end > 0 ? &one : beta, y, y_step, length);
}

#if PARTS == 2
#define GER FORTRAN(gerc)
#else
#define GER FORTRAN(ger)
#endif

LAD_CPU_REPLACES void GER(const int *m, const int *n, const T *alpha, const T *x, const int *x_step,
                          const T *y, const int *y_step, T *a, const int *lda)
{
    const int step = *y_step < 1 ? *n : step_columns(*m / READS_PER_WRITE, *n);
    for (int64_t first = 0; first < *n; first += step) {
        const int columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        REPLACED(GER)(m, &columns, alpha, x, x_step, y + first * *y_step, y_step, a + first * *lda, lda);
    }
}

#undef GER

LAD_CPU_REPLACES void FORTRAN(lacpy)(const char *part, const int *m, const int *n, const T *a, const int *lda,
                                     T *b, const int *ldb, size_t length)
{
    const int step = is_letter(part, 'U') ? *n : step_columns(*m, *n);
    for (int64_t first = 0; first < *n; first += step) {
        const int64_t row = is_letter(part, 'L') ? first : 0;
        const int rows = *m - (int)row, columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        REPLACED(FORTRAN(lacpy))
        (part, &rows, &columns, a + first * *lda + row, lda, b + first * *ldb + row, ldb, length);
    }
}

LAD_CPU_REPLACES void FORTRAN(laset)(const char *part, const int *m, const int *n, const T *value,
                                     const T *diagonal, T *a, const int *lda, size_t length)
{
    __typeof__(FORTRAN(laset)) *const set = REPLACED(FORTRAN(laset));
    const int step = step_columns(*m, *n);
    for (int64_t first = 0; first < *n; first += step) {
        const int above = (int)lad_least(first, *m), rows = *m - above;
        const int columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        if (!is_letter(part, 'L') && above > 0)
            set("A", &above, &columns, value, value, a + first * *lda, lda, 1);
        set(part, &rows, &columns, value, diagonal, a + first * *lda + above, lda, length);
    }
}

LAD_CPU_REPLACES R FORTRAN(lange)(const char *norm, const int *m, const int *n, const T *a, const int *lda,
                                  R *work, size_t length)
{
    const int step = is_letter(norm, 'M') ? step_columns(*m, *n) : *n;
    R largest = 0;
    for (int64_t first = 0; first < *n; first += step) {
        const int columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        const R own = REPLACED(FORTRAN(lange))(norm, m, &columns, a + first * *lda, lda, work, length);
        largest = own > largest || isnan(own) ? own : largest;
    }
    return largest;
}
