/* One matrix of each factorization, in one type. */

#if PARTS == 2
#define ORGQR FORTRAN(ungqr)
#define SYEVD FORTRAN(heevd)
#else
#define ORGQR FORTRAN(orgqr)
#define SYEVD FORTRAN(syevd)
#endif

/* Fortran takes the length of each letter after the other arguments. */
void FORTRAN(potrf)(const char *part, const int *n, T *a, const int *lda, int *info, size_t);
void FORTRAN(getrf)(const int *m, const int *n, T *a, const int *lda, int *pivots, int *info);
void FORTRAN(geqrf)(const int *m, const int *n, T *a, const int *lda, T *tau, T *work, const int *work_length,
                    int *info);
void ORGQR(const int *m, const int *n, const int *k, T *a, const int *lda, const T *tau, T *work,
           const int *work_length, int *info);
void FORTRAN(larft)(const char *order, const char *storage, const int *m, const int *k, const T *v,
                    const int *ldv, const T *tau, T *t, const int *ldt, size_t, size_t);
void FORTRAN(larfb)(const char *side, const char *trans, const char *order, const char *storage, const int *m,
                    const int *n, const int *k, const T *v, const int *ldv, const T *t, const int *ldt, T *c,
                    const int *ldc, T *work, const int *ldwork, size_t, size_t, size_t, size_t);
void SYEVD(const char *job, const char *part, const int *n, T *a, const int *lda, R *w, T *work,
           const int *work_length, IF_COMPLEX(R *real_work, const int *real_work_length) int *integer_work,
           const int *integer_work_length, int *info, size_t, size_t);
void FORTRAN(gesdd)(const char *job, const int *m, const int *n, T *a, const int *lda, R *s, T *u,
                    const int *ldu, T *vh, const int *ldvh, T *work, const int *work_length,
                    IF_COMPLEX(R *real_work) int *integer_work, int *info, size_t);

/* The item's matrix a, without imaginary parts on its diagonal. */
static T *TYPED(hermitian)(const lad_cpu_item *item)
{
    T *a = LAD_CPU_MATRIX(item, a);
    for (int64_t i = 0; PARTS == 2 && i < item->args->n; i++)
        ((R *)(a + i * (item->args->a.ld + 1)))[1] = 0;
    return a;
}

static void TYPED(potrf)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const int n = (int)args->n, lda = (int)args->a.ld;
    if (lad_tiles_potrf(item))
        return;
    FORTRAN(potrf)(lad_cpu_part_letter(args), &n, TYPED(hermitian)(item), &lda, &args->info[item->index], 1);
}

static void TYPED(getrf)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const int m = (int)args->m, n = (int)args->n, lda = (int)args->a.ld;
    if (lad_tiles_getrf(item))
        return;
    FORTRAN(getrf)
    (&m, &n, LAD_CPU_MATRIX(item, a), &lda, args->pivots + item->index * args->pivots_stride,
     &args->info[item->index]);
}

static void TYPED(geqrf)(const lad_cpu_item *item)
{
    if (lad_tiles_geqrf(item))
        return;
    const lad_cpu_arrays arrays = arrays_of(LAD_GEQRF, item);
    const int m = (int)item->args->m, n = (int)item->args->n, lda = (int)item->args->a.ld;
    int info;
    FORTRAN(geqrf)
    (&m, &n, LAD_CPU_MATRIX(item, a), &lda, LAD_CPU_VALUES(T, item), arrays.work, &arrays.work_length, &info);
}

static void TYPED(orgqr)(const lad_cpu_item *item)
{
    if (lad_tiles_orgqr(item))
        return;
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_ORGQR, item);
    const int m = (int)args->m, n = (int)args->n, k = (int)args->k, lda = (int)args->a.ld;
    int info;
    ORGQR(&m, &n, &k, LAD_CPU_MATRIX(item, a), &lda, LAD_CPU_VALUES(T, item), arrays.work,
          &arrays.work_length, &info);
}

/* LAPACK's own ormqr writes to the reflectors while it works, and other threads may be reading them. */
static void TYPED(ormqr)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_ORMQR, item);
    const int lda = (int)args->a.ld, ldb = (int)args->b.ld;
    const bool plain = args->trans_a == LAD_TRANS_N;
    const char *adjoint = PARTS == 2 ? "C" : "T";
    const int64_t blocks = lad_cpu_pieces(args->k, REFLECTOR_BLOCK);
    for (int64_t turn = 0; turn < blocks; turn++) {
        const int64_t first = (plain ? blocks - 1 - turn : turn) * REFLECTOR_BLOCK;
        const int m = (int)(args->m - first), k = (int)lad_least(REFLECTOR_BLOCK, args->k - first);
        const T *v = LAD_CPU_MATRIX(item, a) + first * (args->a.ld + 1);
        FORTRAN(larft)("F", "C", &m, &k, v, &lda, LAD_CPU_VALUES(T, item) + first, arrays.staging, &k, 1, 1);
        for (int64_t column = 0; column < args->n; column += COLUMN_BLOCK) {
            const int n = (int)lad_least(COLUMN_BLOCK, args->n - column);
            FORTRAN(larfb)
            ("L", plain ? "N" : adjoint, "F", "C", &m, &n, &k, v, &lda, arrays.staging, &k,
             LAD_CPU_MATRIX(item, b) + column * ldb + first, &ldb, arrays.work, &n, 1, 1, 1, 1);
        }
    }
}

static void TYPED(mirror_upper)(T *a, int64_t n, int64_t ld)
{
    for (int64_t first = 0; first < n; first += MIRRORED_COLUMNS) {
        lad_cpu_pause_point();
        for (int64_t row = first + 1; row < n; row++)
            for (int64_t column = first; column < lad_least(first + MIRRORED_COLUMNS, row); column++)
                a[row + column * ld] = a[column + row * ld];
    }
}

static void TYPED(syevd)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_SYEVD, item);
    const int n = (int)args->n, lda = (int)args->a.ld;
    T *a = TYPED(hermitian)(item);
    const bool mirrors = PARTS == 1 && args->part == LAD_PART_UPPER && n >= LEAST_MIRRORED_ORDER;
    if (mirrors)
        TYPED(mirror_upper)(a, n, lda);
    SYEVD(lad_cpu_vectors_letter(args), mirrors ? "L" : lad_cpu_part_letter(args), &n, a, &lda,
          LAD_CPU_VALUES(R, item), arrays.work, &arrays.work_length,
          IF_COMPLEX(arrays.real_work, &arrays.real_work_length) arrays.integer_work,
          &arrays.integer_work_length, &args->info[item->index], 1, 1);
}

static void TYPED(gesvd)(const lad_cpu_item *item)
{
    static const char jobs[] = {[LAD_VECTORS_NONE] = 'N', [LAD_VECTORS_THIN] = 'S', [LAD_VECTORS_FULL] = 'A'};
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_GESVD, item);
    const int m = (int)args->m, n = (int)args->n, lda = (int)args->a.ld;
    const bool vectors = args->vectors != LAD_VECTORS_NONE;
    FORTRAN(gesdd)
    (&jobs[args->vectors], &m, &n, LAD_CPU_MATRIX(item, a), &lda, LAD_CPU_VALUES(R, item),
     vectors ? LAD_CPU_MATRIX(item, b) : NULL, &m, vectors ? LAD_CPU_MATRIX(item, c) : NULL, &n, arrays.work,
     &arrays.work_length, IF_COMPLEX(arrays.real_work) arrays.integer_work, &args->info[item->index], 1);
}

#if PARTS == 2

void FORTRAN(geev)(const char *left_job, const char *right_job, const int *n, T *a, const int *lda, T *w,
                   T *left, const int *ld_left, T *right, const int *ld_right, T *work,
                   const int *work_length, R *real_work, int *info, size_t, size_t);

static void TYPED(geev)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_GEEV, item);
    const int n = (int)args->n, lda = (int)args->a.ld;
    FORTRAN(geev)
    ("N", lad_cpu_vectors_letter(args), &n, LAD_CPU_MATRIX(item, a), &lda, LAD_CPU_VALUES(T, item), NULL, &n,
     args->vectors == LAD_VECTORS_NONE ? NULL : LAD_CPU_MATRIX(item, b), &n, arrays.work, &arrays.work_length,
     arrays.real_work, &args->info[item->index], 1, 1);
}

#else

void FORTRAN(geev)(const char *left_job, const char *right_job, const int *n, T *a, const int *lda, T *w_real,
                   T *w_imaginary, T *left, const int *ld_left, T *right, const int *ld_right, T *work,
                   const int *work_length, int *info, size_t, size_t);

/* `imaginary` may be NULL, for zeros. */
static void TYPED(interleave)(R *parts, int64_t n, const R *real, const R *imaginary, R sign)
{
    for (int64_t i = 0; i < n; i++) {
        parts[2 * i] = real[i];
        parts[2 * i + 1] = imaginary ? sign * imaginary[i] : 0;
    }
}

static void TYPED(geev)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_GEEV, item);
    const int n = (int)args->n, lda = (int)args->a.ld;
    R *real = arrays.real_work, *imaginary = real + n, *packed = arrays.staging;
    FORTRAN(geev)
    ("N", lad_cpu_vectors_letter(args), &n, LAD_CPU_MATRIX(item, a), &lda, real, imaginary, NULL, &n, packed,
     &n, arrays.work, &arrays.work_length, &args->info[item->index], 1, 1);
    if (args->info[item->index] != 0)
        return;
    TYPED(interleave)((R *)args->values + 2 * item->index * args->values_stride, n, real, imaginary, 1);

    /* A conjugate pair of eigenvectors comes as two columns: the real part, then the imaginary. */
    for (int64_t j = 0; args->vectors != LAD_VECTORS_NONE && j < n; j++) {
        R *vector = lad_cpu_element(args->b, item->index, 0, j, 2 * sizeof(R));
        const R *column = packed + j * n;
        lad_cpu_pause_point();
        const bool is_pair = imaginary[j] != 0 && j + 1 < n;
        TYPED(interleave)(vector, n, column, is_pair ? column + n : NULL, 1);
        if (is_pair) {
            TYPED(interleave)(vector + 2 * args->b.ld, n, column, column + n, -1);
            j++;
        }
    }
}

#endif

#undef ORGQR
#undef SYEVD
