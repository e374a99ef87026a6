/* The cases of the fused primitives. Each matrix is made from its answer, and every third one is spoilt. */
#include "backends/selftest/cases.h"

/* A packed operand that lies either way. */
typedef struct packed_operand {
    lad_test_operand *of;
    bool by_rows;
} packed_operand;

static int64_t cell(packed_operand s, int64_t index, int64_t row, int64_t column)
{
    return s.by_rows ? lad_at(s.of, index, column, row) : lad_at(s.of, index, row, column);
}

static double given(packed_operand s, int64_t index, int64_t row, int64_t column)
{
    return creal(lad_given(s.of, cell(s, index, row, column)));
}

/* Holds NaN. Also sets the call's argument. */
static packed_operand packed_new(lad_trial *t, const char *name, int64_t rows, int64_t columns, bool shared,
                                 lad_packed *argument)
{
    const bool by_rows = lad_choose(t, name, 2) && rows > 1 && columns > 1, padded = t->padded;
    t->padded = padded && !shared; /* which would give a shared matrix gaps */
    lad_test_operand *x =
        lad_matrices_new(t, name, t->dtype, by_rows ? columns : rows, by_rows ? rows : columns,
                         shared ? LAD_PLACE_SHARED : LAD_PLACE_PACKED);
    t->padded = padded;
    *argument = (lad_packed){x->device.data, x->device.stride, by_rows};
    return (packed_operand){x, by_rows};
}

/* The output, which is at times the memory of an input of its shape. */
static packed_operand output_new(lad_trial *t, int64_t rows, int64_t columns, packed_operand input,
                                 bool may_turn)
{
    if (!input.of || input.of->count != t->plan.count || lad_choose(t, "in place", 3) != 2)
        return packed_new(t, "out", rows, columns, false, &t->fused.out);
    const bool turns = may_turn && rows == columns && rows > 1 && lad_choose(t, "turned", 2);
    t->fused.out = (lad_packed){input.of->device.data, rows * columns, input.by_rows != turns};
    return (packed_operand){input.of, t->fused.out.by_rows};
}

static double draw(lad_trial *t)
{
    return creal(lad_draw(t));
}

static lad_test_operand *begin(lad_trial *t, int64_t order, int64_t columns)
{
    lad_test_operand *info = lad_trial_info(t);
    t->fused = (lad_fused_args){
        .count = t->plan.count, .m = order, .n = columns, .info = info->device.data, .alpha = 1};
    return info;
}

/* Gives matrix `index` of a, and writes the whole of the system that it stands for into s, and the lower
 * triangle that it is made from into l. Both are by rows. All are far from singular. */
static void make_system(lad_trial *t, packed_operand a, int64_t index, double *s, double *l)
{
    const lad_fused_args *args = &t->fused;
    const int64_t n = args->m;
    const lad_system system = args->system;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            l[i * n + j] = i == j                                  ? (args->unit_diagonal ? 1 : 2 + draw(t))
                           : j < i || system == LAD_SYSTEM_GENERAL ? draw(t) / (double)n
                                                                   : 0;
    /* Shuffled rows and zeros among them leave no way round pivoting. */
    for (int64_t i = 1; system == LAD_SYSTEM_GENERAL && i < n; i++) {
        const int64_t other = lad_draw_below(t, i + 1);
        l[i * n + i - 1] = 0;
        for (int64_t j = 0; j < n; j++) {
            const double held = l[i * n + j];
            l[i * n + j] = l[other * n + j];
            l[other * n + j] = held;
        }
    }
    const bool squared = system == LAD_SYSTEM_FACTOR || system == LAD_SYSTEM_POSITIVE;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            const double own = args->upper ? l[j * n + i] : l[i * n + j];
            double sum = 0;
            for (int64_t k = 0; squared && k <= lad_least(i, j); k++)
                sum += l[i * n + k] * l[j * n + k];
            s[i * n + j] = squared ? sum : own;
            if (system == LAD_SYSTEM_GENERAL || (i == j ? !args->unit_diagonal : (i < j) == args->upper))
                lad_give(a.of, cell(a, index, i, j), system == LAD_SYSTEM_POSITIVE ? sum : own);
        }
    }
}

/* Gives the info that is due. */
static int64_t spoil(lad_trial *t, packed_operand a, int64_t index)
{
    const lad_system system = t->fused.system;
    if (t->fused.unit_diagonal || (t->plan.count == 1 ? lad_draw_below(t, 3) : index % 3) != 1)
        return 0;
    const int64_t n = t->fused.m, p = lad_draw_below(t, n);
    const int64_t kind =
        system == LAD_SYSTEM_POSITIVE || system == LAD_SYSTEM_GENERAL ? lad_draw_below(t, 4) : 0;
    for (int64_t i = 0; kind < 3 && i < n; i++)
        if (i == p || system == LAD_SYSTEM_GENERAL)
            lad_give(a.of, cell(a, index, i, p), system == LAD_SYSTEM_POSITIVE ? -1 : 0);
    if (kind < 2)
        return p + 1;
    /* What is not finite counts, before or after a breakdown. */
    const int64_t i = lad_draw_below(t, n), j = lad_draw_below(t, system == LAD_SYSTEM_GENERAL ? n : i + 1);
    lad_give(a.of, cell(a, index, i, j), (double[]){NAN, INFINITY, -INFINITY}[lad_draw_below(t, 3)]);
    return LAD_INFO_NOT_FINITE;
}

void lad_case_fused_cholesky(lad_trial *t)
{
    const int64_t n = t->plan.m;
    lad_test_operand *info = begin(t, n, n);
    t->fused.system = LAD_SYSTEM_POSITIVE;
    const packed_operand a = packed_new(t, "a", n, n, false, &t->fused.a), out = output_new(t, n, n, a, true);
    double *s = lad_trial_allocate(t, 2 * n * n, sizeof *s), *l = s + n * n;
    for (int64_t index = 0; index < t->plan.count; index++) {
        make_system(t, a, index, s, l);
        const int64_t due = spoil(t, a, index);
        lad_expect(info, index, (double)due, LAD_SAME_BYTES);
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < n; j++)
                lad_expect(out.of, cell(out, index, i, j), due ? NAN : l[i * n + j],
                           due || j > i ? LAD_SAME_VALUE : lad_rounding(t, n));
    }
}

/* a = P L U for an L whose entries below the diagonal are under 1, so that partial pivoting finds just these.
 */
void lad_case_fused_lu(lad_trial *t)
{
    const int64_t n = t->plan.m;
    lad_test_operand *info = begin(t, n, n),
                     *pivots = lad_matrices_new(t, "pivots", LAD_I32, n, 1, LAD_PLACE_PACKED);
    t->fused.system = LAD_SYSTEM_GENERAL;
    t->fused.pivots = pivots->device.data;
    const packed_operand a = packed_new(t, "a", n, n, false, &t->fused.a),
                         out = packed_new(t, "out", n, n, false, &t->fused.out);
    double *lu = lad_trial_allocate(t, n * n, sizeof *lu);
    int64_t *rows = lad_trial_allocate(t, n, sizeof *rows);
    for (int64_t index = 0; index < t->plan.count; index++) {
        for (int64_t at = 0; at < n * n; at++)
            lu[at] = at / n == at % n ? 2 + draw(t) : draw(t) / (double)n;
        for (int64_t i = 0; i < n; i++)
            rows[i] = i;
        for (int64_t i = 0; i < n; i++) {
            const int64_t other = i + lad_draw_below(t, n - i), row = rows[other];
            rows[other] = rows[i];
            lad_expect(pivots, index * n + i, (double)other + 1, LAD_SAME_BYTES);
            for (int64_t j = 0; j < n; j++) {
                double sum = j >= i ? lu[i * n + j] : 0;
                for (int64_t k = 0; k < i && k <= j; k++)
                    sum += lu[i * n + k] * lu[k * n + j];
                lad_give(a.of, cell(a, index, row, j), sum);
                lad_expect(out.of, cell(out, index, i, j), lu[i * n + j], lad_rounding(t, n));
            }
        }
        lad_expect(info, index, 0, LAD_SAME_BYTES);
    }
}

/* Judges an inverse by its residual. t->numbers has the systems, of which a spoilt one starts with NaN. */
static void judge_inverse(lad_trial *t, int64_t index)
{
    const int64_t n = t->fused.m;
    const double *s = (const double *)t->numbers + index * n * n;
    const packed_operand out = {t->c, t->fused.out.by_rows};
    for (int64_t j = 0; j < n && !isnan(s[0]); j++) {
        for (int64_t i = 0; i < n; i++) {
            double sum = i == j ? -t->fused.alpha : 0;
            for (int64_t k = 0; k < n; k++)
                sum += s[i * n + k] * creal(lad_got(out.of, cell(out, index, k, j)));
            lad_require(t, "the inverse's residual", index, fabs(sum), lad_rounding(t, n));
        }
    }
}

void lad_case_fused_solve(lad_trial *t)
{
    lad_fused_args *args = &t->fused;
    const int kind = lad_choose(t, "kind of system", 8);
    const bool inverts = kind >= 4;
    const int64_t n = t->plan.m, columns = inverts ? n : t->plan.n;
    lad_test_operand *info = begin(t, n, columns);
    args->system = (lad_system)(kind % 4);
    if (args->system == LAD_SYSTEM_TRIANGLE) {
        args->upper = lad_choose(t, "upper", 3) == 1;
        args->unit_diagonal = lad_choose(t, "unit", 3) == 1;
        args->alpha = lad_choose(t, "unscaled", 3) ? 1 : -2;
    }
    const packed_operand a = packed_new(t, "a", n, n, false, &args->a),
                         b = inverts ? (packed_operand){0} : packed_new(t, "b", n, columns, false, &args->b),
                         out = output_new(t, n, columns, inverts ? a : b, true);
    double *systems = lad_trial_allocate(t, (t->plan.count + 1) * n * n + n * columns, sizeof *systems);
    double *l = systems + t->plan.count * n * n, *x = l + n * n;
    for (int64_t index = 0; index < t->plan.count; index++) {
        double *s = systems + index * n * n;
        make_system(t, a, index, s, l);
        const int64_t due = spoil(t, a, index);
        lad_expect(info, index, (double)due, LAD_SAME_BYTES);
        for (int64_t at = 0; !inverts && at < n * columns; at++)
            x[at] = draw(t);
        for (int64_t at = 0; !inverts && at < n * columns; at++) {
            double sum = 0;
            for (int64_t k = 0; k < n; k++)
                sum += s[at / columns * n + k] * x[k * columns + at % columns];
            lad_give(b.of, cell(b, index, at / columns, at % columns), sum / args->alpha);
        }
        for (int64_t at = 0; at < n * columns; at++)
            lad_expect(out.of, cell(out, index, at / columns, at % columns), due ? NAN : x[at],
                       due       ? LAD_SAME_VALUE
                       : inverts ? LAD_ANY_VALUE
                                 : lad_rounding(t, n));
        s[0] = due ? NAN : s[0];
    }
    t->c = out.of;
    t->numbers = (lad_number *)systems;
    t->judge = inverts ? judge_inverse : NULL;
}

/* a = shift I + u v^T, whose exponential is exp(shift) (I + u v^T (exp(t) - 1) / t) for t = v^T u. It is
 * triangular where u has one entry. */
void lad_case_fused_expm(lad_trial *t)
{
    const int64_t n = t->plan.m;
    lad_test_operand *info = begin(t, n, n);
    const packed_operand a = packed_new(t, "a", n, n, false, &t->fused.a),
                         out = packed_new(t, "out", n, n, false, &t->fused.out);
    lad_number *u = lad_trial_allocate(t, 2 * n, sizeof *u), *v = u + n;
    for (int64_t index = 0; index < t->plan.count; index++) {
        const int64_t kind = lad_draw_below(t, 4), spoilt = kind == 0 ? lad_draw_below(t, n * n) : -1;
        const lad_number shift = 4 * lad_draw(t);
        lad_number trace = 0, slope = 1;
        for (int64_t i = 0; i < n; i++) {
            u[i] = kind == 1 && i > 0 ? 0 : lad_draw(t);
            v[i] = lad_draw(t) / (double)n;
            trace += u[i] * v[i];
        }
        for (int k = 30; k > 1; k--)
            slope = 1 + slope * trace / k;
        for (int64_t at = 0; at < n * n; at++) {
            const int64_t i = at / n, j = at % n;
            lad_give(a.of, cell(a, index, i, j), at == spoilt ? INFINITY : (i == j) * shift + u[i] * v[j]);
            lad_expect(out.of, cell(out, index, i, j),
                       kind == 0 ? LAD_NUMBER(NAN, t->is_complex ? NAN : 0)
                                 : cexp(shift) * ((i == j) + slope * u[i] * v[j]),
                       kind == 0 ? LAD_SAME_VALUE : 32 * exp(creal(shift)) * lad_rounding(t, n));
        }
        lad_expect(info, index, kind == 0 ? LAD_INFO_NOT_FINITE : 0, LAD_SAME_BYTES);
    }
}

static packed_operand packed_drawn(lad_trial *t, const char *name, int64_t rows, int64_t columns, bool shared,
                                   lad_packed *argument)
{
    const packed_operand s = packed_new(t, name, rows, columns, shared, argument);
    for (lad_test_place p = lad_places(s.of); lad_next_place(&p);)
        lad_give(s.of, p.at, lad_draw(t));
    return s;
}

void lad_case_fused_matmul(lad_trial *t)
{
    const int64_t m = t->plan.m, n = t->plan.n, k = t->plan.k;
    lad_fused_args *args = &t->fused;
    const bool adds = lad_choose(t, "adds", 2);
    const int shared = lad_choose(t, "shared", 7);
    *args = (lad_fused_args){t->plan.count, m, n, k, .alpha = lad_choose(t, "scaled", 3) == 1 ? -0.75 : 1,
                             .beta = 0.5};
    const packed_operand a = packed_drawn(t, "a", m, k, shared == 4, &args->a),
                         b = packed_drawn(t, "b", k, n, shared == 5, &args->b),
                         c = adds ? packed_drawn(t, "c", m, n, shared == 6, &args->c) : (packed_operand){0},
                         out = output_new(t, m, n, c, false);
    for (int64_t index = 0; index < t->plan.count; index++) {
        for (int64_t at = 0; at < m * n; at++) {
            const int64_t i = at / n, j = at % n;
            double sum = 0;
            for (int64_t inner = 0; inner < k; inner++)
                sum += given(a, index, i, inner) * given(b, index, inner, j);
            lad_expect(out.of, cell(out, index, i, j),
                       args->alpha * sum + (adds ? args->beta * given(c, index, i, j) : 0),
                       lad_rounding(t, k));
        }
    }
}
