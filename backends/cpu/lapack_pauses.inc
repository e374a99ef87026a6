/* The routines of one type that have pause points, beside gemm. */

SUBROUTINE(FORTRAN(larfg), 5) /* each column of a reduction or a QR, and each bulge of a QR sweep */
SUBROUTINE(FORTRAN(copy), 5)  /* permutations, and the columns of a block reflector */
SUBROUTINE(FORTRAN(swap), 5)  /* balancing and sorting */
#if PARTS == 1
FUNCTION(FORTRAN(nrm2), 3)     /* each eigenvector that is normalised */
FUNCTION(FORTRAN(lapy2), 2)    /* each sweep for eigenvalues alone */
SUBROUTINE(FORTRAN(lasq3), 20) /* each sweep for singular values alone */
SUBROUTINE(FORTRAN(laed4), 8)  /* each root of a secular equation */
SUBROUTINE(FORTRAN(lasd4), 9)
SUBROUTINE(FORTRAN(laln2), 18) /* back substitution for an eigenvector */
#else
/* Back substitution for an eigenvector. */
PAUSE_BEFORE(void, , FORTRAN(latrs), (POINTERS_11, size_t w, size_t x, size_t y, size_t z),
             (ARGUMENTS_11, w, x, y, z))
#endif

/* The passes over a whole matrix go a few columns at a time. */

LAD_CPU_REPLACES void FORTRAN(lacpy)(const char *part, const int *m, const int *n, const T *a, const int *lda,
                                     T *b, const int *ldb, size_t length)
{
    const int letter = toupper((unsigned char)*part), step = letter == 'U' ? *n : step_columns(*m, *n);
    for (int64_t first = 0; first < *n; first += step) {
        const int64_t row = letter == 'L' ? first : 0;
        const int rows = *m - (int)row, columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        LAD_CPU_REPLACED(FORTRAN(lacpy))
        (part, &rows, &columns, a + first * *lda + row, lda, b + first * *ldb + row, ldb, length);
    }
}

LAD_CPU_REPLACES void FORTRAN(laset)(const char *part, const int *m, const int *n, const T *value,
                                     const T *diagonal, T *a, const int *lda, size_t length)
{
    __typeof__(FORTRAN(laset)) *const set = LAD_CPU_REPLACED(FORTRAN(laset));
    const int letter = toupper((unsigned char)*part), step = step_columns(*m, *n);
    for (int64_t first = 0; first < *n; first += step) {
        const int above = (int)lad_least(first, *m), rows = *m - above;
        const int columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        if (letter != 'L' && above > 0)
            set("A", &above, &columns, value, value, a + first * *lda, lda, 1);
        set(part, &rows, &columns, value, diagonal, a + first * *lda + above, lda, length);
    }
}

LAD_CPU_REPLACES R FORTRAN(lange)(const char *norm, const int *m, const int *n, const T *a, const int *lda,
                                  R *work, size_t length)
{
    const int step = toupper((unsigned char)*norm) == 'M' ? step_columns(*m, *n) : *n;
    R largest = 0;
    for (int64_t first = 0; first < *n; first += step) {
        const int columns = (int)lad_least(step, *n - first);
        lad_cpu_pause_point();
        const R own =
            LAD_CPU_REPLACED(FORTRAN(lange))(norm, m, &columns, a + first * *lda, lda, work, length);
        largest = own > largest || isnan(own) ? own : largest;
    }
    return largest;
}
