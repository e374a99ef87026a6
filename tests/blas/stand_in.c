/* A "real library" with integers of type INTEGER, and a speed that a test can choose. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum { GAUGED_ORDER = 64 };

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

void scopy_(const INTEGER *n, const float *x, const INTEGER *incx, float *y, const INTEGER *incy)
{
    for (int64_t i = 0; i < *n; i++)
        y[i * *incy] = x[i * *incx];
}

/* Only for untransposed square matrices without padding, of an order that fits 32 bits. */
void dgemm_(const char *transa, const char *transb, const int32_t *m, const int32_t *n, const int32_t *k,
            const double *alpha, const double *a, const int32_t *lda, const double *b, const int32_t *ldb,
            const double *beta, double *c, const int32_t *ldc)
{
    (void)transa, (void)transb, (void)m, (void)k, (void)lda, (void)ldb, (void)ldc;
    const char *gauge_us = getenv("STAND_IN_GAUGE_US");
    if (gauge_us && *n == GAUGED_ORDER) {
        for (const double end_us = now_us() + strtod(gauge_us, NULL); now_us() < end_us;)
            continue;
        return;
    }
    for (int j = 0; j < *n; j++)
        for (int i = 0; i < *n; i++) {
            c[i + j * *n] *= *beta;
            for (int l = 0; l < *n; l++)
                c[i + j * *n] += *alpha * a[i + l * *n] * b[l + j * *n];
        }
}
