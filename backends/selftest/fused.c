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

static lad_number given(packed_operand s, int64_t index, int64_t row, int64_t column)
{
    return lad_given(s.of, cell(s, index, row, column));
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

static lad_number not_a_number(const lad_trial *t)
{
    return LAD_NUMBER(NAN, t->is_complex ? NAN : 0);
}

static lad_number conjugate_if(bool does, lad_number z)
{
    return does ? conj(z) : z;
}

/* A factor that is complex only in a complex trial. */
static lad_number set_factor(const lad_trial *t, double *re, double *im, lad_number value)
{
    *re = creal(value);
    *im = t->is_complex ? cimag(value) : 0;
    return LAD_NUMBER(*re, *im);
}

static lad_test_operand *begin(lad_trial *t, int64_t order, int64_t columns)
{
    lad_test_operand *info = lad_trial_info(t);
    t->fused = (lad_fused_args){
        .count = t->plan.count, .m = order, .n = columns, .info = info->device.data, .alpha = 1};
    return info;
}

static void swap_rows(lad_number *by_rows, int64_t columns, int64_t i, int64_t other)
{
    for (int64_t j = 0; j < columns; j++) {
        const lad_number held = by_rows[i * columns + j];
        by_rows[i * columns + j] = by_rows[other * columns + j];
        by_rows[other * columns + j] = held;
    }
}

/* Draws factors (m x n, by rows) and their pivots, and writes P L U into s. L's entries below the diagonal
 * are small, so that partial pivoting finds just these. */
static void make_factors(lad_trial *t, int64_t m, int64_t n, lad_number *lu, int64_t *pivots, lad_number *s)
{
    const int64_t r = lad_least(m, n);
    for (int64_t at = 0; at < m * n; at++)
        lu[at] = at / n == at % n ? 2 + lad_draw(t) : lad_draw(t) / (double)(m + n);
    for (int64_t at = 0; at < m * n; at++) {
        const int64_t i = at / n, j = at % n;
        s[at] = j >= i ? lu[at] : 0;
        for (int64_t k = 0; k < i && k <= j; k++)
            s[at] += lu[i * n + k] * lu[k * n + j];
    }
    for (int64_t i = r - 1; i >= 0; i--) {
        pivots[i] = i + lad_draw_below(t, m - i);
        swap_rows(s, n, i, pivots[i]);
    }
}

/* As make_system, for one that is given as its LU factors. */
static void make_factored(lad_trial *t, packed_operand a, lad_test_operand *pivots, int64_t index,
                          lad_number *s, lad_number *lu, int64_t *chosen)
{
    const int64_t n = t->fused.m;
    make_factors(t, n, n, lu, chosen, s);
    for (int64_t i = 0; i < n; i++) {
        const bool is_wild = chosen[i] == i && lad_draw_below(t, 2);
        lad_give(pivots, index * n + i,
                 (double)((is_wild ? i % 2 * (n + 1) : chosen[i] + 1) - t->fused.zero_based));
        for (int64_t j = 0; j < n; j++)
            lad_give(a.of, cell(a, index, i, j),
                     conjugate_if(t->fused.conjugates_a, lu[t->fused.transposed ? j * n + i : i * n + j]));
    }
    memcpy(lu, s, (size_t)(n * n) * sizeof *s);
    for (int64_t at = 0; t->fused.transposed && at < n * n; at++)
        s[at] = lu[at % n * n + at / n];
}

/* Gives matrix `index` of a, and writes the whole of the system that it stands for into s, and the lower
 * triangle that it is made from into l. Both are by rows. All are far from singular. */
static void make_system(lad_trial *t, packed_operand a, int64_t index, lad_number *s, lad_number *l)
{
    const lad_fused_args *args = &t->fused;
    const int64_t n = args->m;
    const lad_system system = args->system;
    const bool is_hermitian = system == LAD_SYSTEM_POSITIVE;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++)
            l[i * n + j] = j < i || system == LAD_SYSTEM_GENERAL ? lad_draw(t) / (double)n : 0;
        l[i * n + i] = args->unit_diagonal ? 1 : 2 + (is_hermitian ? creal(lad_draw(t)) : lad_draw(t));
    }
    /* Shuffled rows and zeros among them leave no way round pivoting. */
    for (int64_t i = 1; system == LAD_SYSTEM_GENERAL && i < n; i++) {
        const int64_t other = lad_draw_below(t, i + 1);
        l[i * n + i - 1] = 0;
        swap_rows(l, n, i, other);
    }
    const bool squared = system == LAD_SYSTEM_FACTOR || is_hermitian;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            const lad_number own = args->upper ? l[j * n + i] : l[i * n + j];
            lad_number sum = 0;
            for (int64_t k = 0; squared && k <= lad_least(i, j); k++)
                sum += l[i * n + k] * conj(l[j * n + k]);
            s[i * n + j] = squared ? sum : own;
            const lad_number entry = !is_hermitian ? own : i == j ? LAD_NUMBER(creal(sum), NAN) : sum;
            if (system == LAD_SYSTEM_GENERAL || (i == j ? !args->unit_diagonal : (i < j) == args->upper))
                lad_give(a.of, cell(a, index, i, j), conjugate_if(args->conjugates_a, entry));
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
    const double bad = (double[]){NAN, INFINITY, -INFINITY}[lad_draw_below(t, 3)];
    const bool is_imaginary = t->is_complex && i != j && lad_draw_below(t, 2);
    lad_give(a.of, cell(a, index, i, j), is_imaginary ? LAD_NUMBER(0, bad) : bad);
    return LAD_INFO_NOT_FINITE;
}

void lad_case_fused_cholesky(lad_trial *t)
{
    const int64_t n = t->plan.m;
    lad_test_operand *info = begin(t, n, n);
    t->fused.system = LAD_SYSTEM_POSITIVE;
    const packed_operand a = packed_new(t, "a", n, n, false, &t->fused.a), out = output_new(t, n, n, a, true);
    lad_number *s = lad_trial_allocate(t, 2 * n * n, sizeof *s), *l = s + n * n;
    for (int64_t index = 0; index < t->plan.count; index++) {
        make_system(t, a, index, s, l);
        const int64_t due = spoil(t, a, index);
        lad_expect(info, index, (double)due, LAD_SAME_BYTES);
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < n; j++)
                lad_expect(out.of, cell(out, index, i, j), due ? not_a_number(t) : l[i * n + j],
                           due || j > i ? LAD_SAME_VALUE : lad_rounding(t, n));
    }
}

void lad_case_fused_lu(lad_trial *t)
{
    const int64_t m = t->plan.m, n = lad_choose(t, "oblong", 2) ? t->plan.n : m, r = lad_least(m, n);
    lad_test_operand *info = begin(t, m, n),
                     *pivots = lad_matrices_new(t, "pivots", LAD_I32, r, 1, LAD_PLACE_PACKED);
    t->fused.system = LAD_SYSTEM_GENERAL;
    t->fused.pivots = pivots->device.data;
    const packed_operand a = packed_new(t, "a", m, n, false, &t->fused.a),
                         out = packed_new(t, "out", m, n, false, &t->fused.out);
    lad_number *lu = lad_trial_allocate(t, 2 * m * n, sizeof *lu), *s = lu + m * n;
    int64_t *chosen = lad_trial_allocate(t, r, sizeof *chosen);
    for (int64_t index = 0; index < t->plan.count; index++) {
        make_factors(t, m, n, lu, chosen, s);
        const bool fails = m != n && index % 3 == 1;
        if (fails)
            s[lad_draw_below(t, m * n)] = INFINITY;
        for (int64_t i = 0; i < r; i++)
            lad_expect(pivots, index * r + i, (double)chosen[i] + 1, fails ? LAD_ANY_VALUE : LAD_SAME_BYTES);
        for (int64_t at = 0; at < m * n; at++) {
            lad_give(a.of, cell(a, index, at / n, at % n), s[at]);
            lad_expect(out.of, cell(out, index, at / n, at % n), fails ? not_a_number(t) : lu[at],
                       fails ? LAD_SAME_VALUE : lad_rounding(t, r));
        }
        lad_expect(info, index, fails ? LAD_INFO_NOT_FINITE : 0, LAD_SAME_BYTES);
    }
}

/* Where only the logarithm must be in range, every other matrix is tiny. */
void lad_case_fused_det(lad_trial *t)
{
    const int64_t n = t->plan.m;
    const bool is_whole = lad_choose(t, "whole", 2);
    lad_test_operand *info = begin(t, n, n), *out = lad_vector_new(t, "out", t->dtype, t->plan.count),
                     *logarithms = lad_vector_new(t, "logarithms", lad_dtype_real(t->dtype), t->plan.count);
    t->fused.system = LAD_SYSTEM_GENERAL;
    t->fused.out = (lad_packed){.data = out->device.data, .stride = 1};
    t->fused.c = (lad_packed){.data = is_whole ? NULL : logarithms->device.data, .stride = 1};
    const packed_operand a = packed_new(t, "a", n, n, false, &t->fused.a);
    lad_number *lu = lad_trial_allocate(t, 2 * n * n, sizeof *lu), *s = lu + n * n;
    int64_t *chosen = lad_trial_allocate(t, n, sizeof *chosen);
    const bool spoils = lad_choose(t, "spoilt", 3) == 1;
    for (int64_t index = 0; index < t->plan.count; index++) {
        const double scale = spoils && !is_whole && index % 2 ? 0x1p-90 : 1;
        make_factors(t, n, n, lu, chosen, s);
        for (int64_t at = 0; at < n * n; at++)
            lad_give(a.of, cell(a, index, at / n, at % n), scale * s[at]);
        const int64_t due = spoils ? spoil(t, a, index) : 0;
        lad_number value = due < 0 ? not_a_number(t) : due == 0;
        for (int64_t i = 0; !due && i < n; i++)
            value *= chosen[i] == i ? lu[i * (n + 1)] : -lu[i * (n + 1)];
        const double size = cabs(value), logarithm = log(size) + (double)n * log(scale);
        lad_expect(info, index, (double)lad_least(due, 0), LAD_SAME_BYTES);
        lad_expect(out, index, is_whole || due ? value : value / size,
                   due ? LAD_SAME_VALUE : lad_rounding(t, n) * (is_whole ? size : 1));
        if (!is_whole)
            lad_expect(logarithms, index, logarithm,
                       due ? LAD_SAME_VALUE : lad_rounding(t, n) * (1 - log(scale)));
    }
}

/* Judges an inverse by its residual, and rcond by that inverse. t->numbers has the systems, of which a spoilt
 * one starts with NaN. */
static void judge_inverse(lad_trial *t, int64_t index)
{
    const int64_t n = t->fused.m;
    const lad_number *s = t->numbers + index * n * n;
    const packed_operand out = {t->c, t->fused.out.by_rows};
    double norm = 0, inverse_norm = 0;
    if (isnan(creal(s[0])))
        return;
    for (int64_t j = 0; j < n; j++) {
        double column = 0, inverse_column = 0;
        for (int64_t i = 0; i < n; i++) {
            lad_number sum = i == j ? -LAD_NUMBER(t->fused.alpha, t->fused.alpha_im) : 0;
            for (int64_t k = 0; k < n; k++)
                sum += s[i * n + k] * lad_got(out.of, cell(out, index, k, j));
            lad_require(t, "the inverse's residual", index, cabs(sum), lad_rounding(t, n));
            column += cabs(s[i * n + j]);
            inverse_column += cabs(lad_got(out.of, cell(out, index, i, j)));
        }
        norm = fmax(norm, column);
        inverse_norm = fmax(inverse_norm, inverse_column);
    }
    if (t->values)
        lad_require(t, "rcond", index, cabs(lad_got(t->values, index) * norm * inverse_norm - 1),
                    lad_rounding(t, n));
}

void lad_case_fused_solve(lad_trial *t)
{
    lad_fused_args *args = &t->fused;
    /* Four systems with a b and four without; LU as it is and transposed; and two inverses with rcond. */
    const int kind = lad_choose(t, "kind of system", 12);
    const bool is_lu = kind / 2 == 4, inverts = kind >= 4 && !is_lu;
    const int64_t n = t->plan.m, columns = inverts ? n : t->plan.n;
    lad_test_operand *info = begin(t, n, columns), *pivots = NULL;
    args->system = is_lu ? LAD_SYSTEM_LU : (lad_system)(kind % 4);
    args->transposed = kind == 9;
    lad_number alpha = 1;
    if (args->system == LAD_SYSTEM_TRIANGLE) {
        args->upper = lad_choose(t, "upper", 3) == 1;
        args->unit_diagonal = lad_choose(t, "unit", 3) == 1;
        if (!lad_choose(t, "unscaled", 3))
            alpha = set_factor(t, &args->alpha, &args->alpha_im, LAD_NUMBER(-2, 0.5));
    } else if (is_lu) {
        pivots = lad_matrices_new(t, "pivots", LAD_I32, n, 1, LAD_PLACE_PACKED);
        args->pivots = pivots->device.data;
        args->zero_based = lad_choose(t, "zero based", 3) == 2;
    } else if (kind >= 10) {
        t->values = lad_vector_new(t, "rcond", LAD_F64, t->plan.count);
        args->rcond = t->values->device.data;
    }
    const packed_operand a = packed_new(t, "a", n, n, false, &args->a),
                         b = inverts ? (packed_operand){0} : packed_new(t, "b", n, columns, false, &args->b),
                         out = output_new(t, n, columns, inverts ? a : b, true);
    args->conjugates_a = t->is_complex && lad_choose(t, "conjugate", 3) == 1;
    lad_number *systems = lad_trial_allocate(t, (t->plan.count + 1) * n * n + n * columns, sizeof *systems);
    lad_number *l = systems + t->plan.count * n * n, *x = l + n * n;
    int64_t *chosen = lad_trial_allocate(t, n, sizeof *chosen);
    for (int64_t index = 0; index < t->plan.count; index++) {
        lad_number *s = systems + index * n * n;
        if (is_lu)
            make_factored(t, a, pivots, index, s, l, chosen);
        else
            make_system(t, a, index, s, l);
        const int64_t due = spoil(t, a, index);
        lad_expect(info, index, (double)due, LAD_SAME_BYTES);
        if (t->values)
            lad_expect(t->values, index, NAN, due ? LAD_SAME_VALUE : LAD_ANY_VALUE);
        for (int64_t at = 0; !inverts && at < n * columns; at++)
            x[at] = lad_draw(t);
        for (int64_t at = 0; !inverts && at < n * columns; at++) {
            lad_number sum = 0;
            for (int64_t k = 0; k < n; k++)
                sum += s[at / columns * n + k] * x[k * columns + at % columns];
            lad_give(b.of, cell(b, index, at / columns, at % columns), sum / alpha);
        }
        for (int64_t at = 0; at < n * columns; at++)
            lad_expect(out.of, cell(out, index, at / columns, at % columns), due ? not_a_number(t) : x[at],
                       due       ? LAD_SAME_VALUE
                       : inverts ? LAD_ANY_VALUE
                                 : lad_rounding(t, n));
        s[0] = due ? NAN : s[0];
    }
    t->c = out.of;
    t->numbers = systems;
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
                       kind == 0 ? not_a_number(t) : cexp(shift) * ((i == j) + slope * u[i] * v[j]),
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
    *args = (lad_fused_args){t->plan.count, m, n, k, .alpha = 1};
    const lad_number alpha = set_factor(t, &args->alpha, &args->alpha_im,
                                        lad_choose(t, "scaled", 3) == 1 ? LAD_NUMBER(-0.75, 0.5) : 1),
                     beta = set_factor(t, &args->beta, &args->beta_im, LAD_NUMBER(0.5, -0.25));
    const packed_operand a = packed_drawn(t, "a", m, k, shared == 4, &args->a),
                         b = packed_drawn(t, "b", k, n, shared == 5, &args->b),
                         c = adds ? packed_drawn(t, "c", m, n, shared == 6, &args->c) : (packed_operand){0},
                         out = output_new(t, m, n, c, false);
    const int conjugates = t->is_complex ? lad_choose(t, "conjugates", 4) : 0;
    args->conjugates_a = conjugates & 1;
    args->conjugates_b = conjugates & 2;
    for (int64_t index = 0; index < t->plan.count; index++) {
        for (int64_t at = 0; at < m * n; at++) {
            const int64_t i = at / n, j = at % n;
            lad_number sum = 0;
            for (int64_t inner = 0; inner < k; inner++)
                sum += conjugate_if(args->conjugates_a, given(a, index, i, inner)) *
                       conjugate_if(args->conjugates_b, given(b, index, inner, j));
            lad_expect(out.of, cell(out, index, i, j),
                       alpha * sum + (adds ? beta * given(c, index, i, j) : 0), lad_rounding(t, k));
        }
    }
}
