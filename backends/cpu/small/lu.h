/* FUSED_LU and FUSED_DET, a group at a time. */
#ifndef LAD_BACKENDS_CPU_SMALL_LU_H
#define LAD_BACKENDS_CPU_SMALL_LU_H

#include "backends/cpu/small/growth.h"
#include "backends/cpu/small/judge.h"
#include "backends/wide_product.h"

#define TINY_DETERMINANT 3

/* Factors a group of square matrices, and writes its info. True if no matrix can have failed. */
INLINE bool factor_square(const lad_fused_args *args, lane_group g, const grid *a, growth_limits limits,
                          mask *swaps, lookahead *ahead)
{
    mask stable = ~(mask){0};
    factor_and_measure(a, args->m, a, 0, limits, swaps, &stable, ahead);
    const bool sound = judge_diagonal(args, LAD_SYSTEM_GENERAL, g, a);
    if (in_every_lane(stable))
        return sound;
    mark_retries(args, LAD_SYSTEM_GENERAL, g, &stable);
    return false;
}

/* Likewise for m x n. No systems are solved from these factors, so only their columns have a limit. */
OUTLINE bool factor_rectangle(const lad_fused_args *args, lane_group g, const grid *a, real limit,
                              mask *swaps, lookahead *ahead)
{
    const ptrdiff_t m = args->m, n = args->n, r = lesser(m, n);
    const grid beside = from(*a, 0, r);
    vec before[MAX_ORDER];
    for (ptrdiff_t j = 0; j < n; j++) {
        before[j] = (vec){0};
        for (ptrdiff_t i = 0; i < m; i++)
            before[j] += size_of(AT(*a, i, j));
    }
    factor_general(a, m, r, &beside, n - r, swaps, ahead);
    substitute(a, &beside, r, n - r, UNUSED, ahead);

    mask stable = ~(mask){0}, zero_at = {0};
    for (ptrdiff_t j = n - 1; j >= 0; j--) {
        vec upper = {0}, lower = {0};
        for (ptrdiff_t i = 0; i < lesser(j + 1, m); i++)
            upper += size_of(AT(*a, i, j));
        for (ptrdiff_t i = j + 1; i < m; i++)
            lower += size_of(AT(*a, i, j));
        stable &= (upper * (1 / limit) <= before[j]) & (0 * (upper + lower + PARTS * before[j]) == 0);
        if (j < r)
            zero_at = (mask)pick(is_zero(AT(*a, j, j)), (vec)((mask){0} + (whole)(j + 1)), (vec)zero_at);
    }
    for (ptrdiff_t lane = 0; lane < g.count; lane++)
        args->info[g.first + lane] =
            stable[lane] ? (int32_t)zero_at[lane] : info_of_overflow(args, g.first + lane, n);
    return in_every_lane(stable);
}

OUTLINE void lu_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    num room[2][IMAGE_VECTORS];
    mask swaps[MAX_ORDER];
    const ptrdiff_t m = args->m, n = args->n, r = lesser(m, n);
    const bool turns = args->out.by_rows != args->a.by_rows;
    const route a = route_of(args->a, m, n, LAD_PART_ALL, room[0]),
                out = route_of(args->out, m, n, LAD_PART_ALL, room[turns]);
    const growth_limits limits = growth_limits_of(r);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->out);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        const bool sound = m == n ? factor_square(args, g, &a.image, limits, swaps, &ahead)
                                  : factor_rectangle(args, g, &a.image, limits.column, swaps, &ahead);
        for (ptrdiff_t lane = 0; lane < g.count; lane++)
            for (ptrdiff_t i = 0; i < r; i++)
                args->pivots[(first + lane) * r + i] = (int32_t)swaps[i][lane] + 1;
        if (turns)
            copy_grid(out.image, a.image, m, n);
        scatter(&out, g, &ahead);
        for (ptrdiff_t lane = 0; !sound && lane < g.count; lane++)
            if (args->info[first + lane] == LAD_INFO_NOT_FINITE)
                fill_failures_with_nan(args, (lane_group){first + lane, 1}, out.size);
    }
}

/* The product of a group's pivots, in double precision. */
typedef double double_lanes __attribute__((vector_size(LANES * sizeof(double))));
typedef struct pivot_product {
    double_lanes re, im;
    mask in_range; /* the lanes whose every pivot is within a factor of `reach` of 1 */
} pivot_product;

/* A product of n such pivots has a square that is a normal double. */
INLINE real reach_of(ptrdiff_t n)
{
    return (real)ldexp(1, (int)lesser(480 / n, LANE_BITS == 32 ? 126 : 480));
}

INLINE void take_pivot(pivot_product *p, bool is_first, num pivot, mask is_swapped, real reach)
{
    const mask in_range = (size_of(pivot) <= reach) & (size_of(pivot) * reach >= 1);
    pivot = choose(is_swapped, negated(pivot), pivot);
    const double_lanes re = __builtin_convertvector(RE(pivot), double_lanes),
                       im = __builtin_convertvector(IM(pivot), double_lanes);
    if (is_first)
        *p = (pivot_product){re, im, in_range};
    else if (LANE_COMPLEX)
        *p =
            (pivot_product){0 + p->re * re - p->im * im, 0 + p->re * im + p->im * re, p->in_range & in_range};
    else
        *p = (pivot_product){p->re * re, im, p->in_range & in_range};
}

/* x = its logarithm, for positive normal numbers. With x = 2^e m and m near 1, that of m is 2 atanh(s) for
 * s = (m - 1) / (m + 1). */
INLINE void take_logarithms(double_lanes *x)
{
    typedef uint64_t words __attribute__((vector_size(sizeof(double_lanes))));
    const double_lanes none = {0};
    const words least = (words)(none + M_SQRT1_2), exponent = ((words)*x - least + (words)(none + 1)) >> 52;
    const double_lanes m = (double_lanes)((words)*x - ((exponent - 1023) << 52)), s = (m - 1) / (m + 1);
    const double_lanes e = (double_lanes)(exponent | (words)(none + 0x1p52)) - (0x1p52 + 1023), z = s * s;
    double_lanes series = none;
    UNROLLED
    for (int k = 21; k > 0; k -= 2)
        series = series * z + 2.0 / k;
    *x = 0 + s * series + e * M_LN2;
}

/* Writes the determinants, or their signs and logarithms, which are right where the product is in range. A
 * part that is zero has no sign. */
OUTLINE void put_products(const lad_fused_args *args, lane_group g, const pivot_product *p)
{
    double_lanes re = p->re + 0, im = p->im + 0;
    real spare[LANES * PARTS];
    if (args->c.data) {
        double_lanes length = 0 + re * re + im * im;
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            length[lane] = LANE_COMPLEX ? __builtin_sqrt(length[lane]) : __builtin_fabs(re[lane]);
        re /= length;
        im /= length;
        take_logarithms(&length);
        real *logarithms = (real *)args->c.data + g.first;
        *(loose_vec *)(g.count < LANES ? spare : logarithms) = __builtin_convertvector(length, vec);
        if (g.count < LANES)
            memcpy(logarithms, spare, (size_t)g.count * sizeof *spare);
    }
    real *out = (real *)args->out.data + g.first * PARTS, *to = g.count < LANES ? spare : out;
    const vec parts[2] = {__builtin_convertvector(re, vec), __builtin_convertvector(im, vec)};
    UNROLLED
    for (int at = 0; at < LANES * PARTS; at++)
        to[at] = parts[at % PARTS][at / PARTS];
    if (g.count < LANES)
        memcpy(out, spare, (size_t)g.count * PARTS * sizeof *spare);
}

/* Writes over those whose product is not in range, or that have failed. */
OUTLINE void put_wide_products(const lad_fused_args *args, lane_group g, const pivot_product *p,
                               const grid *lu, const mask *swaps)
{
    for (ptrdiff_t lane = 0; lane < g.count; lane++) {
        const int64_t index = g.first + lane;
        const int32_t info = args->info[index] = (int32_t)lesser(args->info[index], 0);
        if (p->in_range[lane] && info == 0)
            continue;
        lad_wide x = info ? (lad_wide){NAN, NAN, 0} : (lad_wide){1, 0, 0};
        for (ptrdiff_t i = 0; info == 0 && i < args->m; i++) {
            const real *pivot = (const real *)&AT(*lu, i, i) + lane;
            const double sign = swaps[i][lane] == i ? 1 : -1;
            x = lad_wide_times(x, lad_wide_of(sign * pivot[0], LANE_COMPLEX ? sign * pivot[LANES] : 0, 0),
                               LANE_COMPLEX);
        }
        if (args->c.data) {
            const double length = LANE_COMPLEX ? sqrt(x.re * x.re + x.im * x.im) : fabs(x.re);
            ((real *)args->c.data)[index] = (real)(log(length) + x.exponent * M_LN2);
            x = length == 0 ? (lad_wide){0} : (lad_wide){x.re / length, x.im / length, 0};
        }
        for (int part = 0; part < PARTS; part++)
            ((real *)args->out.data)[index * PARTS + part] =
                (real)lad_wide_part(part ? x.im : x.re, x.exponent);
    }
}

OUTLINE void determinant_groups(const lad_fused_args *args, int64_t first, int64_t end)
{
    num room[IMAGE_VECTORS];
    mask swaps[MAX_ORDER];
    const ptrdiff_t n = args->m;
    const route a = route_of(args->a, n, n, LAD_PART_ALL, room);
    const growth_limits limits = growth_limits_of(n);
    const real reach = reach_of(n);
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        look_further(&ahead);
        gather(&a, g, &ahead);
        const bool sound = factor_square(args, g, &a.image, limits, swaps, &ahead);
        pivot_product p;
        take_pivot(&p, true, AT(a.image, 0, 0), swaps[0] != 0, reach);
        for (ptrdiff_t i = 1; i < n; i++)
            take_pivot(&p, false, AT(a.image, i, i), swaps[i] != (whole)i, reach);
        put_products(args, g, &p);
        if (!sound || !in_every_lane(p.in_range))
            put_wide_products(args, g, &p, &a.image, swaps);
    }
}

/* The same steps with the group in registers. One that needs a closer look goes to the general kernel. */
INLINE void determinant_tiny(int n, const lad_fused_args *args, int64_t first, int64_t end)
{
    /* Under the limit by more than the order of summing can change. */
    const real spread = growth_limits_of(n).row * (real)0.99, reach = reach_of(n);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        real *matrix[LANES];
        num run[TINY_DETERMINANT * TINY_DETERMINANT], a[TINY_DETERMINANT][TINY_DETERMINANT];
        find_matrices(matrix, args->a.data, (ptrdiff_t)n * n * PARTS, g);
        UNROLLED
        for (int at = 0; at < n * n * PARTS; at += PIECE)
            gather_piece((vec *)run + lesser(at, n * n * PARTS - PIECE), matrix,
                         lesser(at, n * n * PARTS - PIECE));
        if (args->a.by_rows)
            EACH_CELL (n, n)
                a[r][c] = run[r * n + c];
        else
            EACH_CELL (n, n)
                a[r][c] = run[c * n + r];
        vec least = splat(INFINITY), total = {0}, row = {0};
        EACH_CELL (n, n) {
            row = c ? row + size_of(a[r][c]) : size_of(a[r][c]);
            if (c == n - 1)
                least = pick(row < least, row, least);
        }
        pivot_product p;
        UNROLLED
        for (int k = 0; k < n; k++) {
            mask chosen = {0};
            vec largest = size_of(a[k][k]);
            UNROLLED
            for (int i = k + 1; i < n; i++) {
                const mask better = size_of(a[i][k]) > largest;
                chosen = (mask)pick(better, (vec)((mask){0} + i), (vec)chosen);
                largest = pick(better, size_of(a[i][k]), largest);
            }
            EACH_CELL (n - k - 1, n - k)
                swap_where(chosen == k + 1 + r, &a[k][k + c], &a[k + 1 + r][k + c]);
            take_pivot(&p, k == 0, a[k][k], chosen != 0, reach);
            const eliminator e = eliminator_of(a[k][k]);
            EACH_CELL (n - k - 1, n - k)
                a[k + 1 + r][k + c] = c ? minus_product(a[k + 1 + r][k + c], a[k + 1 + r][k], a[k][k + c])
                                        : multiplier(a[k + 1 + r][k], e);
            UNROLLED
            for (int j = k; j < n; j++)
                total += size_of(a[k][j]);
        }
        if (in_every_lane(p.in_range & (total <= spread * least) & (total <= reach))) {
            clear_info(args, g);
            put_products(args, g, &p);
        } else {
            determinant_groups(args, first, first + g.count);
        }
    }
}

static void determinant(const lad_fused_args *args, int64_t first, int64_t end)
{
    if (!IS_RARE && args->m == 2)
        determinant_tiny(2, args, first, end);
    else if (!IS_RARE && args->m == 3)
        determinant_tiny(3, args, first, end);
    else
        determinant_groups(args, first, end);
}

#endif
