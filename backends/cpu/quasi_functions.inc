/* The square root and the logarithm of a Schur form, in one type. */

#define BLOCK TYPED(block)

void FORTRAN(trsm)(const char *side, const char *part, const char *trans, const char *diagonal, const int *m,
                   const int *n, const T *alpha, const T *a, const int *lda, T *b, const int *ldb, size_t,
                   size_t, size_t, size_t);

/* Of the diagonal block that starts at i. Of a pair, the one above the real axis. */
static double _Complex TYPED(eigenvalue)(BLOCK t, int i)
{
    if (!TYPED(joins)(t, i + 1))
        return AT(t, i, i);
    return __builtin_complex(creal(AT(t, i, i)),
                             sqrt(fabs(creal(AT(t, i, i + 1)))) * sqrt(fabs(creal(AT(t, i + 1, i)))));
}

/* `to` = f of the diagonal block `own`. The two may be the same. */
static void TYPED(apply)(double _Complex (*f)(double _Complex), BLOCK own, BLOCK to)
{
    const double _Complex value = TYPED(eigenvalue)(own, 0), result = f(value);
    if (own.rows == 1) {
        AT(to, 0, 0) = (T)result;
        return;
    }
    AT(to, 0, 1) = (R)(creal(AT(own, 0, 1)) / cimag(value) * cimag(result));
    AT(to, 1, 0) = (R)(creal(AT(own, 1, 0)) / cimag(value) * cimag(result));
    AT(to, 0, 0) = AT(to, 1, 1) = (R)creal(result);
}

/* An eigenvalue whose modulus is below `least`, but not 0, makes it ILL_CONDITIONED. */
static int32_t TYPED(survey)(BLOCK t, double least)
{
    int32_t flags = 0;
    for (int i = 0; i < t.rows; i += 1 + TYPED(joins)(t, i + 1)) {
        const double _Complex value = TYPED(eigenvalue)(t, i);
        flags |= creal(value) < 0 && cimag(value) == 0 ? LAD_SPECTRUM_NEGATIVE : 0;
        flags |= value == 0 ? LAD_SPECTRUM_SINGULAR : cabs(value) < least ? LAD_SPECTRUM_ILL_CONDITIONED : 0;
    }
    return flags;
}

static void TYPED(take_root)(TYPED(equation) * e, BLOCK t)
{
    if (t.rows == 1 + TYPED(joins)(t, 1)) {
        TYPED(apply)(csqrt, t, t);
        return;
    }
    const TYPED(halves) h = TYPED(halve)(t);
    TYPED(take_root)(e, h.first);
    TYPED(take_root)(e, h.second);
    TYPED(solve)(e, h.first, h.second, h.corner);
}

/* Counts the eigenvalues in the diagonal blocks that have no entry over `bound`, and if it `clears`, makes
 * those blocks 0. */
static int TYPED(small_blocks)(BLOCK t, R bound, bool clears)
{
    int count = 0;
    for (int i = 0, order; i < t.rows; i += order) {
        order = 1 + TYPED(joins)(t, i + 1);
        const BLOCK own = TYPED(part)(t, i, i, order, order);
        if (TYPED(largest)(own) > bound)
            continue;
        count += order;
        for (int at = 0; clears && at < order * order; at++)
            AT(own, at % order, at / order) = 0;
    }
    return count;
}

static void TYPED(copy)(BLOCK to, BLOCK from)
{
    for (int j = 0; j < to.columns; j++) {
        lad_cpu_pause_point();
        memcpy(&AT(to, 0, j), &AT(from, 0, j), (size_t)to.rows * sizeof(T));
    }
}

/* Between two eigenvalues of 0, an entry that is only rounding counts as 0. Any other leaves no root.
 *
 * Rounding scatters a repeated eigenvalue of 0, and dividing by the roots of that noise can make the result
 * so large that its square is nowhere near t. The root of t without the noise then takes its place. It is not
 * the first choice, since a badly scaled matrix has tiny eigenvalues that are accurate. */
static void TYPED(trsqrt)(const lad_cpu_item *item)
{
    const int n = (int)item->args->n;
    const BLOCK t = {LAD_CPU_MATRIX(item, a), n, n, n};
    int32_t *flags = &item->args->pivots[item->index];
    *flags = TYPED(survey)(t, 0);
    if (PARTS == 1 && *flags & LAD_SPECTRUM_NEGATIVE)
        return;
    const R epsilon = (R)lad_epsilon(item->dtype);
    TYPED(equation) e = {.negligible = 4 * (R)n * epsilon * TYPED(largest)(t), .least_seen = (R)INFINITY};
    const lad_cpu_arrays arrays = lad_cpu_arrays_of(item, needs_of(LAD_TRSQRT, item->dtype, item->args));
    const BLOCK cleared = {arrays.staging, n, n, n};
    const bool may_be_noise = TYPED(small_blocks)(t, e.negligible, false) > 1;
    if (may_be_noise)
        TYPED(copy)(cleared, t);
    TYPED(take_root)(&e, t);
    if (may_be_noise) {
        TYPED(small_blocks)(cleared, e.negligible, true);
        TYPED(take_root)(&(TYPED(equation)){.negligible = e.negligible}, cleared);
        if (TYPED(largest)(cleared) < TYPED(largest)(t) / MOST_GROWTH_FROM_NOISE) {
            TYPED(copy)(t, cleared);
            *flags |= LAD_SPECTRUM_SINGULAR;
        }
    }
    if (!(*flags & LAD_SPECTRUM_SINGULAR) && e.least_seen < epsilon * TYPED(largest)(t))
        *flags |= LAD_SPECTRUM_ILL_CONDITIONED;
}

/* Whether the approximant serves for t - I. The 1-norms of its 4th and 5th powers decide, and are bounded by
 * those of the powers of its moduli. `sums` has room for two rows. */
static bool TYPED(is_near_identity)(BLOCK t, R *sums)
{
    R *next = sums + t.rows;
    for (int j = 0; j < t.rows; j++) {
        if (TYPED(size)(AT(t, j, j) - 1) > PADE_RADIUS)
            return false;
        sums[j] = 1;
    }
    for (int power = 1; power <= 5; power++) {
        for (int j = 0; j < t.rows; j++) {
            lad_cpu_pause_point();
            R sum = 0;
            for (int i = 0; i < TYPED(height)(t, j); i++)
                sum += sums[i] * TYPED(size)(AT(t, i, j) - (R)(i == j));
            next[j] = sum / (R)PADE_RADIUS;
            if (power >= 4 && !(next[j] <= 1))
                return false;
        }
        memcpy(sums, next, (size_t)t.rows * sizeof(R));
    }
    return true;
}

/* to = factor x + shift I, for some columns of a Schur form x from `first` on. */
static void TYPED(copy_columns)(BLOCK to, BLOCK x, int first, R factor, R shift)
{
    for (int j = 0; j < to.columns; j++) {
        lad_cpu_pause_point();
        for (int i = 0; i < to.rows; i++)
            AT(to, i, j) = factor * AT(x, i, first + j);
        AT(to, first + j, j) += shift;
    }
}

/* Does to b the row operations that clear the subdiagonal of I + node x. x is small, so none needs a pivot.
 */
static void TYPED(clear_subdiagonal)(BLOCK x, R node, BLOCK b)
{
    for (int i = 1; i < b.rows; i++) {
        if (!TYPED(joins)(x, i))
            continue;
        const T factor = node * AT(x, i, i - 1) / (1 + node * AT(x, i - 1, i - 1));
        for (int j = 0; j < b.columns; j++)
            AT(b, i, j) -= factor * AT(b, i - 1, j);
    }
}

/* sum = sum + weight (I + node x)^-1 x, a few columns at a time, and only in the rows that have entries. */
static void TYPED(add_fraction)(BLOCK x, R node, R weight, BLOCK sum, T *matrix_room, T *panel_room)
{
    const int n = x.rows;
    const BLOCK divisor = {matrix_room, n, n, n};
    TYPED(copy_columns)(divisor, x, 0, node, 1);
    TYPED(clear_subdiagonal)(x, node, divisor);
    for (int first = 0; first < n; first += PANEL) {
        const int columns = (int)lad_least(PANEL, n - first);
        const BLOCK panel = {panel_room, TYPED(height)(x, first + columns - 1), columns, n};
        TYPED(copy_columns)(panel, x, first, weight, 0);
        TYPED(clear_subdiagonal)(x, node, panel);
        for (int end = panel.rows, top; end > 0; end = top) {
            top = (end - 1) / PANEL * PANEL;
            const BLOCK solved = TYPED(part)(panel, top, 0, end - top, columns);
            FORTRAN(trsm)
            ("L", "U", "N", "N", &solved.rows, &columns, &(T){1}, &AT(divisor, top, top), &n, solved.at, &n,
             1, 1, 1, 1);
            TYPED(multiply)
            (-1, TYPED(part)(divisor, 0, top, top, solved.rows), solved, 1,
             TYPED(part)(panel, 0, 0, top, columns));
        }
        for (int j = 0; j < columns; j++)
            for (int i = 0; i < panel.rows; i++)
                AT(sum, i, first + j) += AT(panel, i, j);
    }
}

/* Roots are taken until the approximant serves. Subtracting I from them costs the diagonal blocks their
 * digits, so those come straight from the eigenvalues. */
static void TYPED(trlog)(const lad_cpu_item *item)
{
    const lad_cpu_arrays arrays = lad_cpu_arrays_of(item, needs_of(LAD_TRLOG, item->dtype, item->args));
    const int n = (int)item->args->n;
    const BLOCK t = {LAD_CPU_MATRIX(item, a), n, n, n}, x = {arrays.staging, n, n, n};
    int32_t *flags = &item->args->pivots[item->index];
    *flags = TYPED(survey)(t, LAD_LEAST_LOGARITHM_ARGUMENT);
    if (PARTS == 1 && *flags & LAD_SPECTRUM_NEGATIVE)
        return;
    /* With so short a step between columns, three diagonals take 3 n elements. */
    const BLOCK band = {arrays.work, n, n, 2};
    for (int j = 0; j < n; j++) {
        if (AT(t, j, j) == 0 && !TYPED(joins)(t, j) && !TYPED(joins)(t, j + 1))
            AT(t, j, j) = (R)LAD_LEAST_LOGARITHM_ARGUMENT;
        for (int i = j - (j > 0); i < TYPED(height)(t, j); i++)
            AT(band, i, j) = AT(t, i, j);
    }

    int roots = 0;
    for (; !TYPED(is_near_identity)(t, arrays.real_work); roots++) {
        if (roots == MOST_ROOTS || isinf(TYPED(largest)(t))) {
            AT(t, 0, 0) = (R)NAN;
            return;
        }
        TYPED(take_root)(&(TYPED(equation)){0}, t);
    }
    TYPED(copy_columns)(x, t, 0, 1, -1);
    TYPED(copy_columns)(t, x, 0, 0, 0);
    for (size_t k = 0; k < LAD_COUNT_OF(gauss_rule); k++)
        TYPED(add_fraction)
    (x, (R)((1 + gauss_rule[k].node) / 2), (R)ldexp(gauss_rule[k].weight, roots - 1), t,
     x.at + (int64_t)n * n, band.at + 4 * (int64_t)n);
    for (int i = 0, order; i < n; i += order) {
        order = 1 + TYPED(joins)(band, i + 1);
        TYPED(apply)(clog, TYPED(part)(band, i, i, order, order), TYPED(part)(t, i, i, order, order));
    }
}

#undef BLOCK
