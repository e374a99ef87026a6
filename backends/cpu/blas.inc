/* One tile of GEMM, HERK or TRSM in one type. A packed vector goes to the level-2 routine, which reads the
 * matrix once where the level-3 one would first copy it. */

/* Fortran takes the length of each letter after the other arguments. */
void FORTRAN(gemv)(const char *trans, const int *m, const int *n, const T *alpha, const T *a, const int *lda,
                   const T *x, const int *x_step, const T *beta, T *y, const int *y_step, size_t);
void FORTRAN(trsm)(const char *side, const char *part, const char *trans, const char *diagonal, const int *m,
                   const int *n, const T *alpha, const T *a, const int *lda, T *b, const int *ldb, size_t,
                   size_t, size_t, size_t);
void FORTRAN(trsv)(const char *part, const char *trans, const char *diagonal, const int *n, const T *a,
                   const int *lda, T *x, const int *x_step, size_t, size_t, size_t);

#if PARTS == 2
#define HERK FORTRAN(herk)
#else
#define HERK FORTRAN(syrk)
#endif
void HERK(const char *part, const char *trans, const int *n, const int *k, const R *alpha, const T *a,
          const int *lda, const R *beta, T *c, const int *ldc, size_t, size_t);

void FORTRAN(gemm)(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                   const T *alpha, const T *a, const int *lda, const T *b, const int *ldb, const T *beta,
                   T *c, const int *ldc, size_t a_length, size_t b_length);

static T TYPED(scalar)(const double value[2])
{
    const R parts[2] = {(R)value[0], (R)value[1]};
    T scalar;
    memcpy(&scalar, parts, sizeof scalar);
    return scalar;
}

static bool TYPED(conjugates)(lad_trans trans)
{
    return PARTS == 2 && trans == LAD_TRANS_C;
}

/* t->c, of `length` elements, from op(matrix) times x. */
static void TYPED(multiply_vector)(const blas_tile *t, int length, lad_matrices matrix, lad_trans trans,
                                   const T *x)
{
    const int step = 1, ld = narrow_ld(matrix);
    const bool plain = trans == LAD_TRANS_N;
    const T alpha = TYPED(scalar)(t->alpha);
    T beta = TYPED(scalar)(t->beta);
    if (beta == 0) { /* gemv scales its output first, and whether 0 times NaN is 0 depends on the kernel */
        memset(t->c.data, 0, (size_t)length * sizeof(T));
        beta = 1;
    }
    FORTRAN(gemv)
    (&trans_letters[trans], plain ? &length : &t->k, plain ? &t->k : &length, &alpha, matrix.data, &ld, x,
     &step, &beta, t->c.data, &step, 1);
}

static void TYPED(update)(const lad_matrix_args *args, const blas_tile *t)
{
    const int lda = narrow_ld(t->a), ldc = narrow_ld(t->c);
    HERK(args->part == LAD_PART_UPPER ? "U" : "L", &trans_letters[args->trans_a], &t->n, &t->k,
         &(R){(R)t->alpha[0]}, t->a.data, &lda, &(R){(R)t->beta[0]}, t->c.data, &ldc, 1, 1);
}

static void TYPED(multiply)(const lad_matrix_args *args, const blas_tile *t)
{
    const lad_trans trans_a = args->trans_a, trans_b = args->trans_b;
    /* A row goes first, so that the product of two vectors gets the kernel that sums in lanes. */
    if (t->m == 1 && t->c.ld == 1 && !TYPED(conjugates)(trans_a) && !TYPED(conjugates)(trans_b) &&
        (trans_a != LAD_TRANS_N || t->a.ld == 1)) {
        TYPED(multiply_vector)(t, t->n, t->b, flipped(trans_b), t->a.data);
    } else if (t->n == 1 && !TYPED(conjugates)(trans_b) && (trans_b == LAD_TRANS_N || t->b.ld == 1)) {
        TYPED(multiply_vector)(t, t->m, t->a, trans_a, t->b.data);
    } else {
        const int lda = narrow_ld(t->a), ldb = narrow_ld(t->b), ldc = narrow_ld(t->c);
        const T alpha = TYPED(scalar)(t->alpha), beta = TYPED(scalar)(t->beta);
        FORTRAN(gemm)
        (&trans_letters[trans_a], &trans_letters[trans_b], &t->m, &t->n, &t->k, &alpha, t->a.data, &lda,
         t->b.data, &ldb, &beta, t->c.data, &ldc, 1, 1);
    }
}

/* Whether the diagonal has an entry whose reciprocal, by which OpenBLAS multiplies, is out of range. */
static bool TYPED(has_extreme_diagonal)(lad_matrices a, int order)
{
    const R least = _Generic((R)0, float : FLT_MIN, double : DBL_MIN);
    bool found = false;
    for (int64_t i = 0; i < order; i++) {
        const R *parts = (const R *)((const T *)a.data + i * (a.ld + 1));
        const R size = MATH(fabs)(parts[0]) + (PARTS == 2 ? MATH(fabs)(parts[PARTS - 1]) : 0);
        found |= (size > 0 && size < least) || size > 1 / least;
    }
    return found;
}

/* Plain substitution, in a range so wide that no step overflows. */
static void TYPED(solve_by_dividing)(const lad_matrix_args *args, const blas_tile *t)
{
    const bool transposes = (args->trans_a != LAD_TRANS_N) != args->right;
    const bool upwards = (args->part == LAD_PART_UPPER) != transposes;
    const int64_t order = args->right ? t->n : t->m, sides = args->right ? t->m : t->n;
    const int64_t down = transposes ? t->a.ld : 1, across = transposes ? 1 : t->a.ld;
    const int64_t step = args->right ? t->b.ld : 1;
    for (int64_t side = 0; side < sides; side++) {
        T *x = (T *)t->b.data + side * (args->right ? 1 : t->b.ld);
        for (int64_t turn = 0; turn < order; turn++) {
            const int64_t i = upwards ? order - 1 - turn : turn;
            lad_cpu_pause_point();
            __typeof__((T)0 * 1.0L) sum = x[i * step];
            sum *= TYPED(scalar)(t->alpha);
            for (int64_t earlier = 0; earlier <= turn; earlier++) {
                const int64_t j = upwards ? order - 1 - earlier : earlier;
                __typeof__(sum) entry = ((const T *)t->a.data)[i * down + j * across];
                if (TYPED(conjugates)(args->trans_a))
                    entry = (__typeof__(sum))conjl(entry);
                sum = j == i ? sum / entry : sum - entry * x[j * step];
            }
            x[i * step] = (T)sum;
        }
    }
}

static void TYPED(scale)(const blas_tile *t, T alpha)
{
    for (int64_t j = 0; alpha != 1 && j < t->n; j++)
        for (int64_t i = 0; i < t->m; i++)
            ((T *)t->b.data)[i + j * t->b.ld] *= alpha;
}

static void TYPED(solve)(const lad_cpu_item *item, const blas_tile *t)
{
    const lad_matrix_args *args = item->args;
    const int order = args->right ? t->n : t->m;
    if (!args->unit_diagonal && TYPED(scalar)(t->alpha) != 0 && TYPED(has_extreme_diagonal)(t->a, order)) {
        TYPED(solve_by_dividing)(args, t);
        return;
    }
    const char *part = args->part == LAD_PART_UPPER ? "U" : "L", *diagonal = args->unit_diagonal ? "U" : "N";
    const int step = 1, lda = narrow_ld(t->a), ldb = narrow_ld(t->b);
    const T alpha = TYPED(scalar)(t->alpha);
    if (alpha != 0 && lad_tiles_take_trsm(item->dtype, args)) {
        TYPED(scale)(t, alpha);
        lad_tiles_trsm(item, t->a, t->b, args->right ? t->m : t->n);
        return;
    }
    const bool is_vector =
        args->right ? t->m == 1 && ldb == 1 && !TYPED(conjugates)(args->trans_a) : t->n == 1;
    if (!is_vector || alpha == 0) {
        FORTRAN(trsm)
        (args->right ? "R" : "L", part, &trans_letters[args->trans_a], diagonal, &t->m, &t->n, &alpha,
         t->a.data, &lda, t->b.data, &ldb, 1, 1, 1, 1);
        return;
    }
    T *x = t->b.data;
    TYPED(scale)(t, alpha);
    const lad_trans trans = args->right ? flipped(args->trans_a) : args->trans_a;
    int rest = order;
    /* This one case would hand the end of x to the kernel that reads past it. */
    if (PARTS == 2 && trans == LAD_TRANS_N && args->part == LAD_PART_UPPER && order > 1) {
        const T *last_column = (const T *)t->a.data + --rest * t->a.ld, minus_one = -1, one = 1;
        if (!args->unit_diagonal)
            x[rest] /= last_column[rest];
        FORTRAN(gemv)("N", &rest, &step, &minus_one, last_column, &lda, x + rest, &step, &one, x, &step, 1);
    }
    FORTRAN(trsv)(part, &trans_letters[trans], diagonal, &rest, t->a.data, &lda, x, &step, 1, 1, 1);
}

#undef HERK
