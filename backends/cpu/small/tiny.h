/* The smallest orders, each compiled on its own so that a group stays in registers. At these sizes loops and
 * their bounds would cost more than the arithmetic. */
#ifndef LAD_BACKENDS_CPU_SMALL_TINY_H
#define LAD_BACKENDS_CPU_SMALL_TINY_H

#include "backends/cpu/small/product.h"
#include "backends/cpu/small/systems.h"

#if IS_RARE
#define TINY_CHOLESKY 4
#else
#define TINY_CHOLESKY 8
#endif
#define TINY_TRIANGLE 4
/* A column is at most two vectors. */
#if LANES == 2
#define TINY_PRODUCT 4
#else
#define TINY_PRODUCT 8
#endif

/* Whether any of the PIECE elements from `at` on is in the lower triangle. */
INLINE bool touches_lower(int n, bool by_rows, int at)
{
    const int line = at / n, first = at % n, last = first + PIECE - 1;
    return by_rows ? first <= line || last >= n : last >= line;
}

/* Elements of a run of `size`, which is a square of order n if only its lower triangle is wanted. */
INLINE void gather_run(vec *run, real *const matrix[LANES], int size, int n, bool by_rows)
{
    UNROLLED
    for (int i = 0; i < size; i += size < PIECE ? 1 : PIECE) {
        const int at = (int)lesser(i, size - PIECE);
        if (size < PIECE)
            run[i] = gather_element(matrix, i);
        else if (n == 0 || touches_lower(n, by_rows, at))
            gather_piece(run + at, matrix, at);
    }
}

/* Likewise. What is not wanted must be zero. */
INLINE void scatter_run(const vec *run, real *const matrix[LANES], int size, int n, bool by_rows)
{
    UNROLLED
    for (int i = 0; i < size; i += size < PIECE ? 1 : PIECE) {
        const int at = (int)lesser(i, size - PIECE);
        if (size < PIECE) {
            scatter_element(run[i], matrix, i);
        } else if (n == 0 || touches_lower(n, by_rows, at)) {
            scatter_piece(run + at, matrix, at);
        } else {
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                *(loose_piece *)(matrix[lane] + at) = (loose_piece){0};
        }
    }
}

typedef struct square {
    vec at[TINY_CHOLESKY][TINY_CHOLESKY];
} square;

INLINE void gather_lower(square *l, real *const matrix[LANES], int n, bool by_rows)
{
    vec run[TINY_CHOLESKY * TINY_CHOLESKY];
    gather_run(run, matrix, n * n, n, by_rows);
    EACH_CELL (n, r + 1)
        l->at[r][c] = run[by_rows ? r * n + c : c * n + r];
}

INLINE void scatter_lower(const square *l, real *const matrix[LANES], int n, bool by_rows)
{
    vec run[TINY_CHOLESKY * TINY_CHOLESKY];
    EACH_CELL (n, n)
        run[by_rows ? r * n + c : c * n + r] = c <= r ? l->at[r][c] : (vec){0};
    scatter_run(run, matrix, n * n, n, by_rows);
}

INLINE void cholesky_tiny(int n, const lad_fused_args *args, int64_t first, int64_t end)
{
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        if (end - first > LANES)
            look_at_once(args->a.data, args->out.data, (first + LANES) * n * n, (ptrdiff_t)LANES * n * n);
        real *matrix[LANES];
        find_matrices(matrix, args->a.data, (ptrdiff_t)n * n, g);
        square l;
        if (args->a.by_rows)
            gather_lower(&l, matrix, n, true);
        else
            gather_lower(&l, matrix, n, false);

        vec pivots[TINY_CHOLESKY];
        mask sound = ~(mask){0};
        UNROLLED
        for (int j = 0; j < n; j++) {
            UNROLLED
            for (int i = j; i < n; i++) {
                UNROLLED
                for (int k = 0; k < j; k++)
                    l.at[i][j] -= l.at[i][k] * l.at[j][k];
            }
            pivots[j] = l.at[j][j];
            sound &= is_positive_and_finite(pivots[j]);
            l.at[j][j] = root(pivots[j]);
            const vec reciprocal = 1 / l.at[j][j];
            UNROLLED
            for (int i = j + 1; i < n; i++)
                l.at[i][j] *= reciprocal;
        }

        const bool fine = conclude(args, LAD_SYSTEM_POSITIVE, g, sound, pivots, 1);
        find_matrices(matrix, args->out.data, (ptrdiff_t)n * n, g);
        if (args->out.by_rows)
            scatter_lower(&l, matrix, n, true);
        else
            scatter_lower(&l, matrix, n, false);
        if (!fine)
            fill_failures_with_nan(args, g, (ptrdiff_t)n * n);
    }
}

/* For one right-hand side. An upper triangle is a lower one read backwards. */
INLINE void triangle_tiny(int n, bool upper, const lad_fused_args *args, int64_t first, int64_t end)
{
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        real *matrix[LANES];
        vec a[TINY_TRIANGLE * TINY_TRIANGLE], x[TINY_TRIANGLE], pivots[TINY_TRIANGLE];
        find_matrices(matrix, args->a.data, (ptrdiff_t)n * n, g);
        gather_run(a, matrix, n * n, 0, false);
        find_matrices(matrix, args->b.data, args->b.stride, g);
        gather_run(x, matrix, n, 0, false);
        mask sound = ~(mask){0};
        EACH_CELL (n, r + 1) {
            const int i = upper ? n - 1 - r : r, j = upper ? n - 1 - c : c;
            if (c < r) {
                x[i] -= (args->a.by_rows ? a[i * n + j] : a[j * n + i]) * x[j];
            } else {
                pivots[i] = a[i * n + i];
                sound &= pivots[i] != 0;
                x[i] /= pivots[i];
            }
        }
        const bool fine = conclude(args, LAD_SYSTEM_TRIANGLE, g, sound, pivots, 1);
        find_matrices(matrix, args->out.data, n, g);
        scatter_run(x, matrix, n, 0, false);
        if (!fine)
            fill_failures_with_nan(args, g, n);
    }
}

/* PIECE right-hand sides, which are n pieces `pitch` apart from `offset` on. l has RECIPROCALS. */
INLINE void substitute_piece(int n, bool upper, bool by_rows, vec l[][TINY_TRIANGLE], real *const b[LANES],
                             real *const out[LANES], ptrdiff_t offset, ptrdiff_t pitch)
{
    vec x[TINY_TRIANGLE * PIECE];
    UNROLLED
    for (ptrdiff_t i = 0; i < n; i++)
        gather_piece(x + i * PIECE, b, offset + i * pitch);
    UNROLLED
    for (int j = 0; j < PIECE; j++) {
#define X(r) x[(upper ? n - 1 - (r) : (r)) * (by_rows ? PIECE : 1) + j * (by_rows ? 1 : n)]
        EACH_CELL (n, r + 1)
            X(r) = c < r ? X(r) - l[r][c] * X(c) : X(r) * l[r][r];
#undef X
    }
    UNROLLED
    for (ptrdiff_t i = 0; i < n; i++)
        scatter_piece(x + i * PIECE, out, offset + i * pitch);
}

/* For right-hand sides that come in whole pieces and lie as the output does. */
INLINE void triangle_tiny_wide(int n, bool upper, const lad_fused_args *args, int64_t first, int64_t end)
{
    const ptrdiff_t columns = args->n;
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        real *b[LANES], *out[LANES];
        vec a[TINY_TRIANGLE * TINY_TRIANGLE], l[TINY_TRIANGLE][TINY_TRIANGLE];
        find_matrices(b, args->a.data, (ptrdiff_t)n * n, g);
        gather_run(a, b, n * n, 0, false);
        mask fit = ~(mask){0};
        EACH_CELL (n, r + 1) {
            const int i = upper ? n - 1 - r : r, j = upper ? n - 1 - c : c;
            l[r][c] = args->a.by_rows ? a[i * n + j] : a[j * n + i];
            if (r == c) {
                fit &= has_reciprocal(l[r][r]);
                l[r][r] = 1 / l[r][r];
            }
        }
        if (!in_every_lane(fit)) {
            solve_groups(args, first, first + g.count);
            continue;
        }
        clear_info(args, g);
        find_matrices(b, args->b.data, args->b.stride, g);
        find_matrices(out, args->out.data, n * columns, g);
        look_at_once(b[0], out[0], n * columns * LANES, n * columns * LANES);
        for (ptrdiff_t left = 0; left < columns; left += PIECE) {
            if (args->b.by_rows)
                substitute_piece(n, upper, true, l, b, out, left, columns);
            else
                substitute_piece(n, upper, false, l, b, out, left * n, PIECE);
        }
    }
}

static void triangle_of_order_4_wide(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (args->upper)
        triangle_tiny_wide(4, true, args, first, end);
    else
        triangle_tiny_wide(4, false, args, first, end);
}

/* A triangle of order 1 divides its right-hand sides, which then are the lanes. A factor does so twice. */
static void divide_each(const lad_fused_args *args, int64_t first, int64_t end)
{
    const ptrdiff_t n = args->n;
    const bool twice = args->system == LAD_SYSTEM_FACTOR;
    for (int64_t index = first; index < end; index++) {
        const real given = ((const real *)args->a.data)[index], divisor = given == 0 ? NAN : given;
        const real *b = (const real *)args->b.data + index * args->b.stride;
        real *out = (real *)args->out.data + index * n;
        args->info[index] = given == 0;
        ptrdiff_t j = 0;
        for (; j + LANES <= n; j += LANES) {
            const vec once = *(const loose_vec *)(b + j) / divisor;
            *(loose_vec *)(out + j) = twice ? once / divisor : once;
        }
        for (; j < n; j++)
            out[j] = twice ? b[j] / divisor / divisor : b[j] / divisor;
    }
}

/* Products of single numbers, where the batch itself is a vector. */
static void multiply_numbers(const lad_fused_args *args, int64_t first, int64_t end)
{
    const real *a = args->a.data, *b = args->b.data;
    real *out = args->out.data;
    /* Like any other sum of products, it starts from +0. */
    for (; first + LANES <= end; first += LANES)
        *(loose_vec *)(out + first) = *(const loose_vec *)(a + first) * *(const loose_vec *)(b + first) + 0;
    for (; first < end; first++)
        out[first] = a[first] * b[first] + 0;
}

INLINE bool is_tiny_product(const lad_fused_args *args)
{
    return args->m > 1 && args->m <= TINY_PRODUCT && args->n == args->m && args->k == args->m &&
           args->alpha == 1 && !args->c.data && !args->a.by_rows && !args->b.by_rows && args->a.stride != 0;
}

/* A column that is shorter than a vector is read and written with what follows it, which is then written
 * again. So the last matrices, which too little follows, are left to the general kernel. */
INLINE void product_tiny(ptrdiff_t n, const lad_fused_args *args, int64_t first, int64_t end)
{
    const ptrdiff_t vectors = n > LANES ? 2 : 1, size = n * n, columns = vectors == 2 && n > 6 ? 4 : n;
    const int64_t safe_end = n < LANES ? end - (LANES - n + size - 1) / size : end;
    const ptrdiff_t b_stride = args->b.stride;
    const real *a = (const real *)args->a.data + first * size,
               *b = (const real *)args->b.data + first * b_stride;
    real *out = (real *)args->out.data + first * size;
    for (; first < safe_end; first++, a += size, b += b_stride, out += size) {
        UNROLLED
        for (ptrdiff_t left = 0; left < n; left += columns) {
            vec sum[TINY_PRODUCT][2];
            EACH_CELL (columns, vectors)
                sum[r][c] = (vec){0};
            UNROLLED
            for (int k = 0; k < n; k++)
                EACH_CELL (columns, vectors)
                    if (left + r < n)
                        sum[r][c] +=
                            *(const loose_vec *)(a + k * n + c * (n - LANES)) * b[(left + r) * n + k];
            EACH_CELL (columns, vectors)
                if (left + r < n)
                    *(loose_vec *)(out + (left + r) * n + c * (n - LANES)) = sum[r][c];
        }
    }
    if (first < end)
        multiply(args, first, end);
}

#define PRODUCT_OF_ORDER(n)                                                                  \
    static void product_of_order_##n(const lad_fused_args *args, int64_t first, int64_t end) \
    {                                                                                        \
        product_tiny(n, args, first, end);                                                   \
    }
#define CHOLESKY_OF_ORDER(n)                                                                  \
    static void cholesky_of_order_##n(const lad_fused_args *args, int64_t first, int64_t end) \
    {                                                                                         \
        cholesky_tiny(n, args, first, end);                                                   \
    }
#define TRIANGLE_OF_ORDER(n)                                                                  \
    static void triangle_of_order_##n(const lad_fused_args *args, int64_t first, int64_t end) \
    {                                                                                         \
        if ((n) > 1 && args->upper)                                                           \
            triangle_tiny(n, true, args, first, end);                                         \
        else                                                                                  \
            triangle_tiny(n, false, args, first, end);                                        \
    }
#define UP_TO_4(f) f(1) f(2) f(3) f(4)
#define UP_TO_8(f) UP_TO_4(f) f(5) f(6) f(7) f(8)
#define UP_TO_NUMBER(last, f) UP_TO_##last(f)
#define UP_TO(last, f) UP_TO_NUMBER(last, f)

UP_TO(TINY_CHOLESKY, CHOLESKY_OF_ORDER)
UP_TO(TINY_TRIANGLE, TRIANGLE_OF_ORDER)
UP_TO(TINY_PRODUCT, PRODUCT_OF_ORDER)

#define CHOLESKY_ENTRY(n) [n] = cholesky_of_order_##n,
#define TRIANGLE_ENTRY(n) [n] = triangle_of_order_##n,
#define PRODUCT_ENTRY(n) [n] = product_of_order_##n,
static lad_small_kernel *const tiny_products[] = {UP_TO(TINY_PRODUCT, PRODUCT_ENTRY)};
static lad_small_kernel *const tiny_choleskys[] = {UP_TO(TINY_CHOLESKY, CHOLESKY_ENTRY)};
static lad_small_kernel *const tiny_triangles[] = {UP_TO(TINY_TRIANGLE, TRIANGLE_ENTRY)};

#endif
