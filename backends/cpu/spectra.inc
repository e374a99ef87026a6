/* One matrix of GEQP3, SYEVX and GGEV, in one type. */

#if PARTS == 2
#define SYTRD FORTRAN(hetrd)
#define ORMTR FORTRAN(unmtr)
#else
#define SYTRD FORTRAN(sytrd)
#define ORMTR FORTRAN(ormtr)
#endif

void FORTRAN(geqp3)(const int *m, const int *n, T *a, const int *lda, int *pivots, T *tau, T *work,
                    const int *work_length, IF_COMPLEX(R *real_work) int *info);
void SYTRD(const char *part, const int *n, T *a, const int *lda, R *d, R *e, T *tau, T *work,
           const int *work_length, int *info, size_t);
void ORMTR(const char *side, const char *part, const char *trans, const int *m, const int *n, T *a,
           const int *lda, const T *tau, T *c, const int *ldc, T *work, const int *work_length, int *info,
           size_t, size_t, size_t);
void FORTRAN(geev)(const char *left_job, const char *right_job, const int *n, T *a, const int *lda, T *w,
                   IF_REAL(T *w_imaginary) T *left, const int *ld_left, T *right, const int *ld_right,
                   T *work, const int *work_length, IF_COMPLEX(R *real_work) int *info, size_t, size_t);
void FORTRAN(ggev)(const char *left_job, const char *right_job, const int *n, T *a, const int *lda, T *b,
                   const int *ldb, T *alpha, IF_REAL(T *alpha_imaginary) T *beta, T *left, const int *ld_left,
                   T *right, const int *ld_right, T *work, const int *work_length,
                   IF_COMPLEX(R *real_work) int *info, size_t, size_t);

static void TYPED(geqp3)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_GEQP3, item);
    const int m = (int)args->m, n = (int)args->n, lda = (int)args->a.ld;
    int *pivots = args->pivots + item->index * args->pivots_stride, info;
    memset(pivots, 0, (size_t)n * sizeof *pivots);
    FORTRAN(geqp3)
    (&m, &n, LAD_CPU_MATRIX(item, a), &lda, pivots, LAD_CPU_VALUES(T, item), arrays.work, &arrays.work_length,
     IF_COMPLEX(arrays.real_work) & info);
    for (int j = 0; j < n; j++)
        pivots[j]--;
}

#if PARTS == 1

void FORTRAN(stebz)(const char *range, const char *order, const int *n, const R *above, const R *up_to,
                    const int *first, const int *last, const R *tolerance, const R *d, const R *e, int *found,
                    int *block_count, R *w, int *blocks, int *ends, R *work, int *integer_work, int *info,
                    size_t, size_t);
void FORTRAN(stein)(const int *n, const R *d, const R *e, const int *count, const R *w, const int *blocks,
                    const int *ends, R *z, const int *ldz, R *work, int *integer_work, int *failed,
                    int *info);
void FORTRAN(stedc)(const char *job, const int *n, R *d, R *e, R *z, const int *ldz, R *work,
                    const int *work_length, int *integer_work, const int *integer_work_length, int *info,
                    size_t);

/* How many eigenvalues of a tridiagonal matrix are at most `bound`, by the signs of its shifted pivots. */
static int TYPED(count_up_to)(int n, const R *d, const R *e, double bound)
{
    int count = 0;
    double pivot = 1;
    for (int i = 0; i < n; i++) {
        pivot = d[i] - bound - (i > 0 ? (double)e[i - 1] * e[i - 1] / pivot : 0);
        pivot = pivot == 0 ? -DBL_MIN : pivot;
        count += pivot < 0;
    }
    return count;
}

/* `count` eigenpairs, from index `first`, of the tridiagonal matrix at the start of the real workspace. Pair
 * j is entry places[j] of the values there, with that column of the matrix that follows them. Gives info. */
static int TYPED(tridiagonal_pairs)(int n, int first, int count, bool vectors, const lad_cpu_arrays *arrays,
                                    int *places)
{
    const int64_t order = n;
    R *d = arrays->real_work, *e = d + SUBDIAGONAL * order, *w = d + VALUES * order,
      *z = d + TRIDIAGONAL_COLUMNS * order, *work = z + (vectors ? order * order : 0);
    int *blocks = places + order, *ends = blocks + order, *integers = ends + order, info;
    if (count <= n / (vectors ? BISECTED_SHARE_WITH_VECTORS : BISECTED_SHARE) &&
        (double)count * n <= MOST_BISECTED_ELEMENTS) {
        const R zero = 0;
        int found, block_count;
        FORTRAN(stebz)
        ("I", "B", &n, &zero, &zero, &(int){first + 1}, &(int){first + count}, &zero, d, e, &found,
         &block_count, w, blocks, ends, work, integers, &info, 1, 1);
        if (info == 0 && found == count && vectors)
            FORTRAN(stein)(&n, d, e, &count, w, blocks, ends, z, &n, work, integers, integers + order, &info);
        if (info == 0 && found == count) { /* they ascend only within each block of the matrix */
            for (int j = 0; j < count; j++) {
                int i = j;
                for (; i > 0 && w[places[i - 1]] > w[j]; i--)
                    places[i] = places[i - 1];
                places[i] = j;
            }
            return 0;
        }
    }
    memcpy(w, d, (size_t)n * sizeof *w);
    FORTRAN(stedc)
    (vectors ? "I" : "N", &n, w, e, z, &n, work, &(int){arrays->real_work_length - (int)(work - d)}, blocks,
     &(int){arrays->integer_work_length - n}, &info, 1);
    for (int j = 0; j < count; j++)
        places[j] = first + j;
    return info;
}

#endif

/* Divides a lower triangle by the power of two that brings its largest part near 1, and gives the exponent.
 */
LAD_CPU_CLONED static int TYPED(scale_triangle)(T *a, int64_t n)
{
    R largest = 0;
    for (int64_t j = 0; j < n; j++) {
        const R *parts = (R *)(a + j * (n + 1));
        lad_cpu_pause_point();
#pragma omp simd reduction(max : largest)
        for (int64_t i = 0; i < PARTS * (n - j); i++)
            largest = MATH(fabs)(parts[i]) > largest ? MATH(fabs)(parts[i]) : largest;
    }
    if (largest == 0 || (largest > 0x1p-12 && largest < 0x1p12))
        return 0;
    const int exponent = MATH(ilogb)(largest);
    const R half = MATH(ldexp)(1, -exponent / 2), other_half = MATH(ldexp)(1, exponent / 2 - exponent);
    for (int64_t j = 0; j < n; j++) {
        R *parts = (R *)(a + j * (n + 1));
        lad_cpu_pause_point();
        LAD_CPU_SIMD
        for (int64_t i = 0; i < PARTS * (n - j); i++)
            parts[i] = parts[i] * half * other_half;
    }
    return exponent;
}

static void TYPED(syevx)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_SYEVX, item);
    const int n = (int)args->n;
    const bool vectors = args->vectors != LAD_VECTORS_NONE;
    T *a = LAD_CPU_MATRIX(item, a);
    R *d = arrays.real_work, *e = d + SUBDIAGONAL * args->n, *w = d + VALUES * args->n,
      *z = d + TRIDIAGONAL_COLUMNS * args->n;
    int first = (int)args->first, count = (int)args->k, *places = arrays.integer_work,
        *info = &args->info[item->index];
    const int exponent = TYPED(scale_triangle)(a, n);
    SYTRD("L", &n, a, &n, d, e, arrays.staging, arrays.work, &arrays.work_length, info, 1);
    if (args->by_value) {
        first = REAL_TYPED(count_up_to)(n, d, e, ldexp(args->alpha[0], -exponent));
        count = REAL_TYPED(count_up_to)(n, d, e, ldexp(args->alpha[1], -exponent)) - first;
        count = count > 0 ? count : 0;
    }
    args->pivots[item->index] = count;
    *info = count > 0 ? REAL_TYPED(tridiagonal_pairs)(n, first, count, vectors, &arrays, places) : 0;
    for (int64_t j = 0; j < args->k; j++)
        LAD_CPU_VALUES(R, item)[j] = j < count ? MATH(ldexp)(w[places[j]], exponent) : 0;
    if (!vectors)
        return;
    T *v = LAD_CPU_MATRIX(item, b);
    for (int64_t j = 0; j < args->k; j++) {
        lad_cpu_pause_point();
        for (int64_t i = 0; i < n; i++)
            v[i + j * n] = j < count ? z[i + places[j] * args->n] : 0;
    }
    ORMTR("L", "L", "N", &n, &count, a, &n, arrays.staging, v, &n, arrays.work, &arrays.work_length,
          &(int){0}, 1, 1, 1);
}

static void TYPED(ggev)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = arrays_of(LAD_GGEV, item);
    const int n = (int)args->n, sides = args->left + args->right;
    const int64_t order = n;
    const char *left_job = args->left ? "V" : "N", *right_job = args->right ? "V" : "N";
    R _Complex *w = LAD_CPU_VALUES(R _Complex, item),
               *v = sides ? lad_cpu_element(args->c, item->index, 0, 0, sizeof *v) : w;
#if PARTS == 2
    T *alpha = w, *beta = w + order, *left = v;
#else
    T *alpha = arrays.real_work, *imaginary = alpha + order, *beta = imaginary + order,
      *left = arrays.staging;
#endif
    T *a = LAD_CPU_MATRIX(item, a), *right = left + (sides == 2 ? order * order : 0);
    int *info = &args->info[item->index];
    for (int64_t j = 0; j < n; j++)
        beta[j] = 1;
    if (args->b.data)
        FORTRAN(ggev)
    (left_job, right_job, &n, a, &n, LAD_CPU_MATRIX(item, b), &n, alpha, IF_REAL(imaginary) beta, left, &n,
     right, &n, arrays.work, &arrays.work_length, IF_COMPLEX(arrays.real_work) info, 1, 1);
    else FORTRAN(geev)(left_job, right_job, &n, a, &n, alpha, IF_REAL(imaginary) left, &n, right, &n,
                       arrays.work, &arrays.work_length, IF_COMPLEX(arrays.real_work) info, 1, 1);
#if PARTS == 1
    /* The vectors of a conjugate pair come as two columns: the real part, then the imaginary. */
    bool is_second = false;
    for (int64_t j = 0; j < n && *info == 0; j++) {
        const bool is_first = !is_second && imaginary[j] != 0 && j + 1 < n;
        w[j] = __builtin_complex(alpha[j], imaginary[j]);
        w[order + j] = beta[j];
        lad_cpu_pause_point();
        for (int64_t side = 0; side < sides; side++)
            for (int64_t at = (side * n + j) * n, end = at + n; at < end; at++)
                v[at] = is_second ? __builtin_complex(left[at - n], -left[at])
                                  : __builtin_complex(left[at], is_first ? left[at + n] : 0);
        is_second = is_first;
    }
#endif
}

#undef SYTRD
#undef ORMTR
