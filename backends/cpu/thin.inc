/* The thin product in one real type. */
#if PARTS == 1

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))
#define SPAN (VECTORS * LANES)

typedef T TYPED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

/* out += alpha left right, all column-major. Meanwhile the line at `ahead` is fetched for each term, as it
 * moves on by ahead_step. */
typedef struct TYPED(tile) {
    T *out, alpha;
    const T *left, *right, *ahead;
    int64_t out_ld, left_ld, right_ld, ahead_step, depth;
} TYPED(tile);

WIDE LAD_CPU_INLINE void TYPED(add_fixed)(const TYPED(tile) * t, int64_t first, int vectors, int lines)
{
    TYPED(vector) sums[LINES][VECTORS] = {0};
    const T *left = t->left, *right = t->right + first * t->right_ld, *ahead = t->ahead;
    const int64_t left_ld = t->left_ld, right_ld = t->right_ld, ahead_step = t->ahead_step;
    for (int64_t d = 0, depth = t->depth; d < depth; d++, left += left_ld, ahead += ahead_step) {
        const TYPED(vector) *column = (const TYPED(vector) *)left;
        __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 8
        for (int line = 0; line < lines; line++) {
#pragma GCC unroll 3
            for (int v = 0; v < vectors; v++)
                sums[line][v] += column[v] * right[line * right_ld + d];
        }
    }
    T *out = t->out + first * t->out_ld;
    const T alpha = t->alpha;
    const int64_t out_ld = t->out_ld;
#pragma GCC unroll 8
    for (int line = 0; line < lines; line++) {
#pragma GCC unroll 3
        for (int v = 0; v < vectors; v++)
            ((TYPED(vector) *)(out + line * out_ld))[v] += alpha * sums[line][v];
    }
}

WIDE LAD_CPU_INLINE void TYPED(add_lines)(TYPED(tile) * t, int vectors, int64_t lines)
{
    int64_t done = 0;
    for (; lines - done >= LINES; done += LINES, t->ahead += LANES)
        TYPED(add_fixed)(t, done, vectors, LINES);
    for (; lines - done >= LINES / 2; done += LINES / 2, t->ahead += LANES)
        TYPED(add_fixed)(t, done, vectors, LINES / 2);
    for (; done < lines; done++, t->ahead += LANES)
        TYPED(add_fixed)(t, done, vectors, 1);
}

/* For an `out` with that many columns, and up to SPAN rows. Those are rounded up to whole vectors. */
WIDE static void TYPED(add_tile)(TYPED(tile) t, int64_t rows, int64_t lines)
{
    if (rows > 2 * LANES)
        TYPED(add_lines)(&t, 3, lines);
    else if (rows > LANES)
        TYPED(add_lines)(&t, 2, lines);
    else
        TYPED(add_lines)(&t, 1, lines);
}

/* c += alpha a^T b, as the transpose of b^T a. Only b is copied. */
WIDE static void TYPED(add_dots)(const lad_matrix_args *args, const T *a, const T *b, T *c, int64_t rows)
{
    _Alignas(VECTOR_BYTES) T panel[DOT_DEPTH * SPAN], sums[LINES * SPAN];
    const int64_t lda = args->a.ld;
    for (int64_t d = 0; d < args->k; d += DOT_DEPTH)
        for (int64_t column = 0; column < args->n; column += SPAN) {
            const int64_t depth = lad_least(DOT_DEPTH, args->k - d),
                          width = lad_least(SPAN, args->n - column);
            const int64_t ld = lad_cpu_pieces(width, LANES) * LANES;
            for (int64_t e = 0; e < depth; e++)
                for (int64_t j = 0; j < ld; j++)
                    panel[e * ld + j] = j < width ? b[(column + j) * args->b.ld + d + e] : 0;
            for (int64_t row = 0; row < rows; row += LINES) {
                const int64_t lines = lad_least(LINES, rows - row);
                const T *here = a + row * lda + d,
                        *next = row + LINES < rows ? here + LINES * lda : a + d + depth;
                memset(sums, 0, sizeof sums);
                /* Each run of terms fetches one of the next lines. */
                for (int64_t e = 0, line = 0; e < depth; e += DOT_DEPTH / LINES, line++) {
                    const TYPED(tile) t = {sums,
                                           (T)args->alpha[0],
                                           panel + e * ld,
                                           here + e,
                                           next + line * lda,
                                           SPAN,
                                           ld,
                                           lda,
                                           LINES,
                                           lad_least(DOT_DEPTH / LINES, depth - e)};
                    TYPED(add_tile)(t, width, lines);
                }
                for (int64_t j = 0; j < width; j++)
                    for (int64_t i = 0; i < lines; i++)
                        c[(column + j) * args->c.ld + row + i] += sums[i * SPAN + j];
            }
        }
}

/* c += alpha a b. */
WIDE static void TYPED(add_columns)(const lad_matrix_args *args, const T *a, const T *b, T *c, int64_t rows)
{
    const int64_t lda = args->a.ld, ldc = args->c.ld, whole = rows / LANES * LANES;
    for (int64_t d = 0; d < args->k; d += AXPY_DEPTH) {
        const int64_t depth = lad_least(AXPY_DEPTH, args->k - d);
        for (int64_t row = 0; row < whole; row += SPAN) {
            const T *here = a + d * lda + row;
            const TYPED(tile) t = {c + row, (T)args->alpha[0], here, b + d, here + 2 * SPAN, ldc,
                                   lda,     args->b.ld,        lda,  depth};
            TYPED(add_tile)(t, lad_least(SPAN, whole - row), args->n);
        }
        for (int64_t row = whole; row < rows; row++)
            for (int64_t j = 0; j < args->n; j++) {
                T sum = 0;
                for (int64_t e = d; e < d + depth; e++)
                    sum += a[e * lda + row] * b[j * args->b.ld + e];
                c[j * ldc + row] += (T)args->alpha[0] * sum;
            }
    }
}

WIDE static void TYPED(run_items)(const void *opaque, int64_t first, int64_t end)
{
    const thin_job *job = opaque;
    const lad_matrix_args *args = job->args;
    const T beta = (T)args->beta[0];
    for (int64_t item = first; item < end; item++) {
        const int64_t index = item / job->row_items, row = item % job->row_items * job->item_rows;
        const int64_t rows = lad_least(job->item_rows, args->m - row);
        const T *b = lad_cpu_element(args->b, index, 0, 0, sizeof(T));
        T *c = lad_cpu_element(args->c, index, row, 0, sizeof(T));
        for (int64_t j = 0; j < args->n && beta != 1; j++)
            for (T *entry = c + j * args->c.ld, *last = entry + rows; entry < last; entry++)
                *entry = beta == 0 ? 0 : beta * *entry;
        if (args->trans_a == LAD_TRANS_N)
            TYPED(add_columns)(args, lad_cpu_element(args->a, index, row, 0, sizeof(T)), b, c, rows);
        else
            TYPED(add_dots)(args, lad_cpu_element(args->a, index, 0, row, sizeof(T)), b, c, rows);
    }
}

#undef LANES
#undef SPAN
#endif
