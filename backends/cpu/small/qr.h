/* FUSED_QR, with a matrix in each lane. */
#ifndef LAD_BACKENDS_CPU_SMALL_QR_H
#define LAD_BACKENDS_CPU_SMALL_QR_H

#include "backends/cpu/small/reflectors.h"

OUTLINE void scatter_or_nan(const route *to, ptrdiff_t rows, ptrdiff_t columns, const mask *fails,
                            lane_group g, lookahead *ahead)
{
    if (!in_every_lane(~*fails))
        for (ptrdiff_t j = 0; j < columns; j++)
            for (ptrdiff_t i = 0; i < rows; i++)
                AT(to->image, i, j) = choose(*fails, constant(NAN, NAN), AT(to->image, i, j));
    scatter(to, g, ahead);
}

/* Copies R, and gives its poison. A reflector that is not finite shows on the diagonal. */
INLINE vec copy_r(grid to, grid a, ptrdiff_t rows, ptrdiff_t columns)
{
    vec poison = {0};
    for (ptrdiff_t j = 0; j < columns; j++) {
        vec own = {0};
        ptrdiff_t i = 0;
        for (; i < lesser(j + 1, rows); i++)
            own = poisoned(own, AT(to, i, j) = AT(a, i, j));
        for (; i < rows; i++)
            AT(to, i, j) = ZERO;
        poison += own;
    }
    return poison;
}

static void qr_groups(const lad_call *call, int64_t first, int64_t end)
{
    const lad_fused_args *args = call->fused;
    const ptrdiff_t m = args->m, n = args->n, r = lesser(m, n);
    const bool is_raw = args->b.data != NULL;
    num factors[IMAGE_VECTORS], results[IMAGE_VECTORS], taus[MAX_ORDER];
    const route a = route_of(args->a, m, n, LAD_PART_ALL, factors),
                to_r = route_of(args->out, args->k, n, LAD_PART_ALL, results),
                to_q = route_of(args->c, m, args->k, LAD_PART_ALL, results),
                to_taus = route_of(args->b, r, 1, LAD_PART_ALL, taus);
    reflectors q = {a.image, m, r, .taus = taus};
    lookahead ahead;
    look_from(&ahead, first, end, LANES);
    look_at(&ahead, args->a);
    look_at(&ahead, args->out);
    look_at(&ahead, args->c);
    for (; first < end; first += LANES) {
        const lane_group g = group_at(first, end);
        q.is_alone = g.count == 1;
        look_further(&ahead);
        gather(&a, g, &ahead);
        vec poison = LANE_COMPLEX ? poison_of(&a.image, m, n) : (vec){0};
        factor_qr(&q, n, &ahead);
        poison += copy_r(to_r.image, a.image, args->k, n);
        if (is_raw)
            copy_grid(to_r.image, a.image, m, n);
        const mask fails = poison != 0;
        scatter_or_nan(&to_r, args->k, n, &fails, g, &ahead);
        if (is_raw)
            scatter_or_nan(&to_taus, r, 1, &fails, g, &ahead);
        if (args->c.data) {
            set_identity(&to_q.image, m, args->k);
            multiply_by_q(&q, FORMING_Q, &to_q.image, args->k, &ahead);
            scatter_or_nan(&to_q, m, args->k, &fails, g, &ahead);
        }
        put_failures(args->info, g, fails, LAD_INFO_NOT_FINITE);
    }
}

#endif
