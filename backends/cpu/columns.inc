/* The passes of columns.c in one type. */

#if PARTS == 1

/* Copies `count` reals unless `to` is NULL, and tells whether all are finite once multiplied by `headroom`.
 * y - y is +0 for a finite y and NaN for any other, and the bits of those can be gathered in any order, so
 * the loop vectorises. */
LAD_CPU_INLINE bool TYPED(copy_finite)(R *to, const R *from, int64_t count, R headroom)
{
    typedef __typeof__(_Generic((R)0, float : (uint32_t)0, double : (uint64_t)0)) word;
    word seen = 0;
    for (int64_t i = 0; i < count; i++) {
        const R x = from[i], y = x * headroom, difference = y - y; // NOLINT(misc-redundant-expression)
        word bits;
        memcpy(&bits, &difference, sizeof bits);
        seen |= bits;
        if (to)
            to[i] = x;
    }
    return seen == 0;
}

#endif

/* Rows top .. bottom - 1 of a column. */
LAD_CPU_INLINE bool TYPED(screen_rows)(T *to, const T *from, int64_t top, int64_t bottom)
{
    const R *parts = (const R *)(from + top);
    if (!to || to == from)
        return REAL_TYPED(copy_finite)(NULL, parts, (bottom - top) * PARTS, PARTS);
    return REAL_TYPED(copy_finite)((R *)(to + top), parts, (bottom - top) * PARTS, PARTS);
}

LAD_CPU_INLINE bool TYPED(screen_column)(const lad_matrix_args *args, T *to, const T *from, int64_t column)
{
    const int64_t m = args->m, top = args->part == LAD_PART_LOWER ? lad_least(column, m) : 0,
                  bottom = args->part == LAD_PART_UPPER ? lad_least(column + 1, m) : m;
    if (to && top > 0)
        memset(to, 0, (size_t)top * sizeof(T));
    bool finite;
    if (PARTS == 2 && args->real_diagonal && column < m) {
        const R diagonal = *(const R *)(from + column);
        finite = TYPED(screen_rows)(to, from, top, column);
        finite &= TYPED(screen_rows)(to, from, column + 1, bottom);
        finite &= isfinite(diagonal * PARTS) != 0;
        if (to)
            to[column] = diagonal;
    } else {
        finite = TYPED(screen_rows)(to, from, top, bottom);
    }
    if (to && bottom < m)
        memset(to + bottom, 0, (size_t)(m - bottom) * sizeof(T));
    return finite;
}

LAD_CPU_CLONED static void TYPED(screen)(const lad_matrix_args *args, int64_t index, int64_t first,
                                         int64_t end)
{
    const T *a = lad_cpu_element(args->a, index, 0, 0, sizeof(T));
    T *b = args->b.data ? lad_cpu_element(args->b, index, 0, 0, sizeof(T)) : NULL;
    bool finite = true;
    if (args->part == LAD_PART_ALL && !(PARTS == 2 && args->real_diagonal) && args->a.ld == args->m &&
        (!b || args->b.ld == args->m)) {
        finite = TYPED(screen_rows)(b, a, first * args->m, end * args->m);
    } else {
        for (int64_t j = first; j < end; j++)
            finite &= TYPED(screen_column)(args, b ? b + j * args->b.ld : NULL, a + j * args->a.ld, j);
    }
    if (!finite && args->info)
        mark_not_finite(&args->info[index]);
}

static void TYPED(screen_diagonal)(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end)
{
    (void)first, (void)end;
    const T *a = lad_cpu_element(args->a, index, 0, 0, sizeof(T));
    for (int64_t i = 0; i < args->n && args->info[index] == 0; i++)
        if (a[i * (args->a.ld + 1)] == 0)
            args->info[index] = (int32_t)(i + 1);
}

static void TYPED(replace)(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end)
{
    if (!is_replaced(args, index))
        return;
    const R filling = args->identity ? 0 : NAN;
    for (int64_t j = first; j < end; j++) {
        R *parts = lad_cpu_element(args->a, index, 0, j, sizeof(T));
        for (int64_t i = 0; i < args->m * PARTS; i++)
            parts[i] = filling;
        if (args->identity && j < args->m)
            parts[j * PARTS] = 1;
    }
}

/* LAPACK's laswp trusts its pivots. */
static void TYPED(swap_rows)(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end)
{
    const int32_t *pivots = args->pivots + index * args->pivots_stride;
    const int64_t m = args->m, k = lad_least(args->k, m), step = args->reverse ? -1 : 1;
    for (int64_t j = first; j < end; j++) {
        T *column = lad_cpu_element(args->b, index, 0, j, sizeof(T));
        const T *next = j + 1 < end ? column + args->b.ld : column;
        for (int64_t turn = 0, i = args->reverse ? k - 1 : 0; turn < k; turn++, i += step) {
            const int64_t other = (int64_t)pivots[i] - 1;
            if (other < 0 || other >= m)
                continue;
            __builtin_prefetch(next + other, 1, 2);
            const T held = column[i];
            column[i] = column[other];
            column[other] = held;
        }
    }
}

/* The product of the pivots, with the sign of the row swaps. */
static lad_wide TYPED(wide_determinant)(const lad_matrix_args *args, int64_t index, double exponent)
{
    const T *a = lad_cpu_element(args->a, index, 0, 0, sizeof(T));
    const int32_t *pivots = args->pivots + index * args->pivots_stride;
    lad_wide product = {1, 0, exponent};
    int64_t swaps = 0;
    for (int64_t i = 0; i < args->n; i++) {
        const double _Complex pivot = a[i * (args->a.ld + 1)];
        product = lad_wide_times(product, lad_wide_of(creal(pivot), cimag(pivot), 0), PARTS == 2);
        swaps += pivots[i] != i + 1;
    }
    const double sign = (double)(1 - 2 * (swaps & 1));
    return (lad_wide){sign * product.re, PARTS == 2 ? sign * product.im : 0, product.exponent};
}

static void TYPED(logdet)(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end)
{
    (void)first, (void)end;
    const lad_wide product = TYPED(wide_determinant)(args, index, 0);
    const double _Complex value = LAD_CPU_COMPLEX(product.re, product.im);
    int shift;
    const double fraction = 2 * frexp(cabs(value), &shift);
    /* A determinant near 1 must not be the difference of two large terms. */
    const double exponent = product.exponent + shift - 1;
    ((T *)args->b.data)[index] = value == 0 ? 0 : (T)lad_cpu_phase(value);
    ((R *)args->values)[index] = (R)(exponent == -1 ? log(fraction / 2) : log(fraction) + exponent * M_LN2);
}

static void TYPED(determinant)(const lad_matrix_args *args, int64_t index, int64_t first, int64_t end)
{
    (void)first, (void)end;
    const lad_wide product =
        TYPED(wide_determinant)(args, index, args->c.data ? ((const double *)args->c.data)[index] : 0);
    for (int part = 0; part < PARTS; part++)
        ((R *)args->b.data)[index * PARTS + part] =
            (R)lad_wide_part(part ? product.im : product.re, product.exponent);
}
