/* One matrix of each, in one type. A real routine gives the parts of its eigenvalues apart. */

#if PARTS == 2
#define SELECTOR(name, region)             \
    static int TYPED(name)(const T *value) \
    {                                      \
        return lies_in(region, *value);    \
    }
#else
#define SELECTOR(name, region)                                               \
    static int TYPED(name)(const T *re, const T *im)                         \
    {                                                                        \
        return lies_in(region, __builtin_complex((double)*re, (double)*im)); \
    }
#endif
SELECTOR(is_left, LAD_REGION_LEFT)
SELECTOR(is_right, LAD_REGION_RIGHT)
SELECTOR(is_inside, LAD_REGION_INSIDE)
SELECTOR(is_outside, LAD_REGION_OUTSIDE)
#undef SELECTOR
typedef __typeof__(TYPED(is_left)) TYPED(selector);

void FORTRAN(gees)(const char *job, const char *sort, TYPED(selector) * select, const int *n, T *a,
                   const int *lda, int *selected, T *w, IF_REAL(T *w_imaginary) T *z, const int *ldz, T *work,
                   const int *work_length, IF_COMPLEX(R *real_work) int *flags, int *info, size_t, size_t);
void FORTRAN(gges3)(const char *left_job, const char *right_job, const char *sort, void *select, const int *n,
                    T *a, const int *lda, T *b, const int *ldb, int *selected, T *alpha,
                    IF_REAL(T *alpha_imaginary) T *beta, T *left, const int *ld_left, T *right,
                    const int *ld_right, T *work, const int *work_length, IF_COMPLEX(R *real_work) int *flags,
                    int *info, size_t, size_t, size_t);
void FORTRAN(tgsen)(const int *job, const int *wants_left, const int *wants_right, const int *select,
                    const int *n, T *a, const int *lda, T *b, const int *ldb, T *alpha,
                    IF_REAL(T *alpha_imaginary) T *beta, T *left, const int *ld_left, T *right,
                    const int *ld_right, int *selected, R *left_norm, R *right_norm, R *separations, T *work,
                    const int *work_length, int *integer_work, const int *integer_work_length, int *info);
void FORTRAN(gebal)(const char *job, const int *n, T *a, const int *lda, int *low, int *high, R *scales,
                    int *info, size_t);

static void TYPED(gees)(const lad_cpu_item *item)
{
    static TYPED(selector) *const selectors[] = {[LAD_REGION_LEFT] = TYPED(is_left),
                                                 [LAD_REGION_RIGHT] = TYPED(is_right),
                                                 [LAD_REGION_INSIDE] = TYPED(is_inside),
                                                 [LAD_REGION_OUTSIDE] = TYPED(is_outside)};
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = lad_cpu_arrays_of(item, needs_of(LAD_GEES, item->dtype, args));
    const int n = (int)args->n;
    T *w = arrays.staging;
    FORTRAN(gees)
    ("V", args->region == LAD_REGION_NONE ? "N" : "S", selectors[args->region], &n, LAD_CPU_MATRIX(item, a),
     &n, &args->pivots[item->index], w, IF_REAL(w + n) LAD_CPU_MATRIX(item, b), &n, arrays.work,
     &arrays.work_length, IF_COMPLEX(arrays.real_work) arrays.integer_work, &args->info[item->index], 1, 1);
}

static void TYPED(gges)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const lad_cpu_arrays arrays = lad_cpu_arrays_of(item, needs_of(LAD_GGES, item->dtype, args));
    const int n = (int)args->n, no = 0, yes = 1;
    T *a = LAD_CPU_MATRIX(item, a), *b = LAD_CPU_MATRIX(item, b), *z = LAD_CPU_MATRIX(item, c), unused;
    T *beta = arrays.staging, *alpha = beta + n;
    int *select = arrays.integer_work, *info = &args->info[item->index], selected;
    /* The blocked iteration reads shifts from these before it has written them all. */
    for (int64_t i = 0; i < 3 * args->n; i++)
        beta[i] = 0;
    FORTRAN(gges3)
    ("N", "V", "N", NULL, &n, a, &n, b, &n, &selected, alpha, IF_REAL(alpha + n) beta, &unused, &yes, z, &n,
     arrays.work, &arrays.work_length, IF_COMPLEX(arrays.real_work) select, info, 1, 1, 1);
    if (*info != 0)
        return;
    for (int i = 0; i < n; i++)
        select[i] = lies_strictly_in(args->region, alpha[i] + (PARTS == 1 ? alpha[n + i] * I : 0), beta[i]);
    R estimates[4];
    FORTRAN(tgsen)
    (&no, &no, &yes, select, &n, a, &n, b, &n, alpha, IF_REAL(alpha + n) beta, &unused, &yes, z, &n,
     &selected, estimates, estimates + 1, estimates + 2, arrays.work, &arrays.work_length, select + n, &yes,
     info);
    *info = *info == 0 ? 0 : n + 2;
}

static void TYPED(gebal)(const lad_cpu_item *item)
{
    const int n = (int)item->args->n;
    int low, high, info;
    FORTRAN(gebal)("S", &n, LAD_CPU_MATRIX(item, a), &n, &low, &high, LAD_CPU_VALUES(R, item), &info, 1);
}
