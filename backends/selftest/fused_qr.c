/* The cases of FUSED_QR and FUSED_LSTSQ. Every third matrix is spoilt, and each operand may lie by rows. */
#include "backends/selftest/cases.h"

/* Also sets the call's argument. The operand's own rows and columns are those of its memory. */
static lad_test_operand *operand_new(lad_trial *t, const char *name, int64_t rows, int64_t columns,
                                     lad_packed *argument)
{
    const bool by_rows = lad_choose(t, name, 2) && rows > 1 && columns > 1;
    lad_test_operand *x = lad_matrices_new(t, name, t->dtype, by_rows ? columns : rows,
                                           by_rows ? rows : columns, LAD_PLACE_PACKED);
    *argument = (lad_packed){x->device.data, x->device.stride, by_rows};
    return x;
}

static int64_t place(const lad_test_operand *x, lad_packed argument, int64_t index, int64_t row,
                     int64_t column)
{
    return argument.by_rows ? lad_at(x, index, column, row) : lad_at(x, index, row, column);
}

/* a = Q R, with reflectors and a triangle that are the only ones that GEQRF's rules allow. */
typedef struct known_qr {
    lad_test_factor both, q, r; /* `both` is as GEQRF leaves it */
    lad_number *taus, *column;
} known_qr;

static known_qr known_new(lad_trial *t, int64_t m, int64_t n)
{
    lad_number *room = lad_trial_allocate(t, m * n + n + 2 * (m + n), sizeof *room), *taus = room + m * n;
    const lad_test_factor both = {room, LAD_C128, m, n, .ld = m};
    return (known_qr){both, lad_factor_q(both, (lad_test_factor){taus, .rows = lad_least(m, n)}),
                      lad_factor_triangle(LAD_PART_UPPER, false, both), taus, taus + n};
}

/* The real part of a scalar is at least 1, so reflectors are short. R is far from singular. */
static void draw_known(lad_trial *t, const known_qr *known)
{
    const int64_t m = known->both.rows, n = known->both.columns;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            lad_factor_set(&known->both, i, j,
                           i == j ? (j % 2 ? -2 : 2) + creal(lad_draw(t)) : lad_draw(t) / (double)(m + n));
    for (int64_t j = 0; j < lad_least(m, n); j++)
        known->taus[j] =
            j == m - 1 && !t->is_complex ? 0 : lad_unitary_scalar(&known->q, j, t->is_complex ? 0.25 : 0);
}

static void expect_or_nan(lad_trial *t, lad_test_operand *x, int64_t at, lad_number value, bool is_nan)
{
    lad_expect(x, at, is_nan ? LAD_NUMBER(NAN, t->is_complex ? NAN : 0) : value,
               is_nan || value == 0 ? LAD_SAME_VALUE : lad_rounding(t, t->plan.m + t->plan.n));
}

void lad_case_fused_qr(lad_trial *t)
{
    enum { REDUCED, COMPLETE, ONLY_R, RAW };
    const int mode = lad_choose(t, "mode", 4);
    const int64_t m = t->plan.m, n = t->plan.n, r = lad_least(m, n), k = mode % 2 ? m : r;
    lad_test_operand *info = lad_trial_info(t);
    lad_fused_args *args = &t->fused;
    *args = (lad_fused_args){t->plan.count, m, n, k, .info = info->device.data};
    lad_test_operand *a = operand_new(t, "a", m, n, &args->a), *out = operand_new(t, "out", k, n, &args->out),
                     *q = mode < ONLY_R ? operand_new(t, "c", m, k, &args->c) : NULL,
                     *taus = mode == RAW ? operand_new(t, "b", r, 1, &args->b) : NULL;
    const known_qr known = known_new(t, m, n);
    for (int64_t index = 0; index < t->plan.count; index++) {
        const bool spoilt = index % 3 == 1;
        draw_known(t, &known);
        for (int64_t j = 0; j < n; j++) {
            lad_product_column(LAD_PRODUCT(known.q), known.r, j, known.column);
            for (int64_t i = 0; i < m; i++)
                lad_give(a, place(a, args->a, index, i, j), known.column[i]);
            for (int64_t i = 0; i < k; i++)
                expect_or_nan(t, out, place(out, args->out, index, i, j),
                              i <= j || taus ? lad_factor_get(&known.both, i, j) : 0, spoilt);
        }
        for (int64_t j = 0; q && j < k; j++) {
            lad_product_column(LAD_PRODUCT(known.q), (lad_test_factor){0}, j, known.column);
            for (int64_t i = 0; i < m; i++)
                expect_or_nan(t, q, place(q, args->c, index, i, j), known.column[i], spoilt);
        }
        for (int64_t j = 0; taus && j < r; j++)
            expect_or_nan(t, taus, index * r + j, known.taus[j], spoilt);
        if (spoilt)
            lad_give(a, index * m * n + lad_draw_below(t, m * n), index % 2 ? NAN : INFINITY);
        lad_expect(info, index, spoilt ? LAD_INFO_NOT_FINITE : 0, LAD_SAME_BYTES);
    }
}

/* The tall one of a and a^H is Q R, so its pseudo-inverse p has R p = Q^H. Writes p by rows. */
static void invert_known(const known_qr *known, lad_number *p)
{
    const int64_t length = known->both.rows;
    for (int64_t i = known->both.columns - 1; i >= 0; i--) {
        lad_product_column(LAD_PRODUCT(known->q), (lad_test_factor){0}, i, known->column);
        for (int64_t j = 0; j < length; j++) {
            lad_number sum = conj(known->column[j]);
            for (int64_t k = i + 1; k < known->both.columns; k++)
                sum -= lad_factor_get(&known->both, i, k) * p[k * length + j];
            p[i * length + j] = sum / creal(lad_factor_get(&known->both, i, i));
        }
    }
}

void lad_case_fused_lstsq(lad_trial *t)
{
    const int kind = lad_choose(t, "kind", 4);
    const bool inverts = kind & 1;
    const int64_t m = kind & 2 ? t->plan.n : t->plan.m, n = t->plan.m + t->plan.n - m,
                  k = inverts ? m : t->plan.k, order = lad_least(m, n), length = m + n - order;
    lad_test_operand *info = lad_trial_info(t);
    lad_fused_args *args = &t->fused;
    *args = (lad_fused_args){t->plan.count, m, n, k, .info = info->device.data, .alpha = 1e-9, .beta = 1e-6};
    lad_test_operand *a = operand_new(t, "a", m, n, &args->a), *out = operand_new(t, "out", n, k, &args->out),
                     *b = inverts ? NULL : operand_new(t, "b", m, k, &args->b);
    const known_qr known = known_new(t, length, order);
    lad_number *p = lad_trial_allocate(t, m * n, sizeof *p);
    for (int64_t index = 0; index < t->plan.count; index++) {
        const bool spoilt = index % 3 == 1;
        draw_known(t, &known);
        invert_known(&known, p);
        if (spoilt)
            lad_factor_set(&known.both, order - 1, order - 1, index % 2 ? (order > 1) * 1e-7 : NAN);
        for (int64_t j = 0; j < order; j++) {
            lad_product_column(LAD_PRODUCT(known.q), known.r, j, known.column);
            for (int64_t i = 0; i < length; i++)
                lad_give(a, m < n ? place(a, args->a, index, j, i) : place(a, args->a, index, i, j),
                         m < n ? conj(known.column[i]) : known.column[i]);
        }
        for (int64_t j = 0; j < k; j++) {
            for (int64_t i = 0; i < m; i++) {
                known.column[i] = b ? lad_draw(t) : i == j;
                if (b)
                    lad_give(b, place(b, args->b, index, i, j), known.column[i]);
            }
            for (int64_t i = 0; i < n; i++) {
                lad_number sum = 0;
                for (int64_t e = 0; e < m; e++)
                    sum += (m < n ? conj(p[e * length + i]) : p[i * length + e]) * known.column[e];
                lad_expect(out, place(out, args->out, index, i, j), sum,
                           spoilt ? LAD_ANY_VALUE : lad_rounding(t, m + n));
            }
        }
        lad_expect(info, index, spoilt ? LAD_INFO_RETRY : 0, LAD_SAME_BYTES);
    }
}
