/* Sylvester's and Stein's equations between two Schur forms, in one type. */

#define BLOCK TYPED(block)
#define EQUATION TYPED(equation)

void FORTRAN(gemm)(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
                   const T *alpha, const T *a, const int *lda, const T *b, const int *ldb, const T *beta,
                   T *c, const int *ldc, size_t, size_t);

typedef struct BLOCK {
    T *at;
    int rows, columns, ld;
} BLOCK;

static BLOCK TYPED(part)(BLOCK a, int row, int column, int rows, int columns)
{
    return (BLOCK){&AT(a, row, column), rows, columns, a.ld};
}

/* The modulus, within a factor of 1.5. */
static R TYPED(size)(T value)
{
    return PARTS == 1 ? MATH(fabs)(MATH(creal)(value))
                      : MATH(fabs)(MATH(creal)(value)) + MATH(fabs)(MATH(cimag)(value));
}

/* How many rows of a column of a Schur form may have entries. */
static int TYPED(height)(BLOCK t, int column)
{
    return (int)lad_least(column + 2, t.rows);
}

/* Of the entries of a Schur form. Infinite if any is not finite. */
static R TYPED(largest)(BLOCK t)
{
    R largest = 0;
    for (int j = 0; j < t.columns; j++) {
        lad_cpu_pause_point();
        for (int i = 0; i < TYPED(height)(t, j); i++) {
            const R size = TYPED(size)(AT(t, i, j));
            if (!(size <= largest))
                largest = isnan(size) ? (R)INFINITY : size;
        }
    }
    return largest;
}

/* Whether rows i - 1 and i are one diagonal block. */
static bool TYPED(joins)(BLOCK t, int i)
{
    return i > 0 && i < t.rows && AT(t, i, i - 1) != 0;
}

/* c = alpha a b + beta c. */
static void TYPED(multiply)(T alpha, BLOCK a, BLOCK b, T beta, BLOCK c)
{
    FORTRAN(gemm)
    ("N", "N", &c.rows, &c.columns, &a.columns, &alpha, a.at, &a.ld, b.at, &b.ld, &beta, c.at, &c.ld, 1, 1);
}

/* The same for c = c + sign a b, where a has few columns. */
LAD_CPU_INLINE void TYPED(add_product)(R sign, BLOCK a, BLOCK b, BLOCK c)
{
    for (int j = 0; j < c.columns; j++) {
        for (int k = 0; k < a.columns; k++) {
            const T factor = sign * AT(b, k, j);
            for (int i = 0; i < c.rows; i++)
                AT(c, i, j) += AT(a, i, k) * factor;
        }
    }
}

typedef struct EQUATION {
    bool discrete;
    R least_divisor; /* a smaller one is raised to this */
    R negligible;    /* a divisor of 0 gives 0 for a dividend up to this */
    R least_seen;    /* of the divisors, before they were raised */
    T *room;         /* as large as c, if it is discrete */
} EQUATION;

LAD_CPU_INLINE T TYPED(divisor)(EQUATION *e, T pivot)
{
    const R size = TYPED(size)(pivot);
    e->least_seen = size < e->least_seen ? size : e->least_seen;
    return size < e->least_divisor ? e->least_divisor : pivot;
}

LAD_CPU_INLINE T TYPED(quotient)(const EQUATION *e, T dividend, T divisor)
{
    return divisor == 0 && TYPED(size)(dividend) <= e->negligible ? 0 : dividend / divisor;
}

/* Gaussian elimination with complete pivoting. The right-hand side is column n of the system. */
LAD_CPU_INLINE void TYPED(solve_system)(EQUATION *e, T system[4][5], int n, T x[4])
{
    int unknowns[4] = {0, 1, 2, 3};
    for (int k = 0; k < n; k++) {
        int row = k, column = k;
        R best = 0;
        for (int i = k; i < n; i++) {
            for (int j = k; j < n; j++) {
                const R size = TYPED(size)(system[i][unknowns[j]]);
                row = size > best ? i : row;
                column = size > best ? j : column;
                best = size > best ? size : best;
            }
        }
        const int unknown = unknowns[column];
        unknowns[column] = unknowns[k];
        unknowns[k] = unknown;
        for (int j = 0; j <= n; j++) {
            const T held = system[row][j];
            system[row][j] = system[k][j];
            system[k][j] = held;
        }
        system[k][unknown] = TYPED(divisor)(e, system[k][unknown]);
        for (int i = k + 1; i < n; i++) {
            const T factor = TYPED(quotient)(e, system[i][unknown], system[k][unknown]);
            for (int j = 0; j <= n; j++)
                system[i][j] -= factor * system[k][j];
        }
    }
    for (int k = n - 1; k >= 0; k--) {
        T rest = system[k][n];
        for (int j = k + 1; j < n; j++)
            rest -= system[k][unknowns[j]] * x[unknowns[j]];
        x[unknowns[k]] = TYPED(quotient)(e, rest, system[k][unknowns[k]]);
    }
}

/* The equation of two diagonal blocks, of orders m and n, as one system for c's entries. */
LAD_CPU_INLINE void TYPED(solve_blocks_of)(EQUATION *e, BLOCK a, BLOCK b, BLOCK c, int m, int n)
{
    const int order = m * n;
    T system[4][5], x[4];
    for (int row = 0; row < order; row++) {
        const int i = row % m, j = row / m;
        for (int column = 0; column < order; column++) {
            const int k = column % m, l = column / m;
            system[row][column] = e->discrete ? AT(a, i, k) * AT(b, l, j) - (R)(row == column)
                                              : (l == j ? AT(a, i, k) : 0) + (k == i ? AT(b, l, j) : 0);
        }
        system[row][order] = AT(c, i, j);
    }
    TYPED(solve_system)(e, system, order, x);
    for (int row = 0; row < order; row++)
        AT(c, row % m, row / m) = x[row];
}

/* Constant orders make the commonest cases twice as quick. */
static void TYPED(solve_blocks)(EQUATION *e, BLOCK a, BLOCK b, BLOCK c)
{
    if (c.rows == 1 && c.columns == 1)
        TYPED(solve_blocks_of)(e, a, b, c, 1, 1);
    else if (PARTS == 1 && c.rows == 2 && c.columns == 2)
        TYPED(solve_blocks_of)(e, a, b, c, 2, 2);
    else
        TYPED(solve_blocks_of)(e, a, b, c, c.rows, c.columns);
}

static void TYPED(substitute)(EQUATION *e, BLOCK a, BLOCK b, BLOCK c)
{
    for (int j = 0, width; j < c.columns; j += width) {
        width = 1 + TYPED(joins)(b, j + 1);
        const BLOCK x = TYPED(part)(c, 0, j, c.rows, width), b_own = TYPED(part)(b, j, j, width, width);
        /* What a multiplies: these columns of x, or of x b. */
        const BLOCK multiplied = e->discrete ? (BLOCK){e->room, c.rows, width, c.rows} : x;
        if (e->discrete)
            memset(e->room, 0, (size_t)c.rows * (size_t)width * sizeof(T));
        TYPED(add_product)
        (e->discrete ? 1 : -1, TYPED(part)(c, 0, 0, c.rows, j), TYPED(part)(b, 0, j, j, width), multiplied);
        for (int end = c.rows, i; end > 0; end = i) {
            i = end - 1 - TYPED(joins)(a, end - 1);
            const BLOCK a_own = TYPED(part)(a, i, i, end - i, end - i),
                        x_own = TYPED(part)(x, i, 0, end - i, width),
                        own = TYPED(part)(multiplied, i, 0, end - i, width);
            if (e->discrete)
                TYPED(add_product)(-1, a_own, own, x_own);
            TYPED(solve_blocks)(e, a_own, b_own, x_own);
            if (e->discrete)
                TYPED(add_product)(1, x_own, b_own, own);
            TYPED(add_product)(-1, TYPED(part)(a, 0, i, i, end - i), own, TYPED(part)(x, 0, 0, i, width));
        }
    }
}

/* A Schur form of at least two diagonal blocks, as [first corner; 0 second]. */
typedef struct TYPED(halves) {
    BLOCK first, corner, second;
} TYPED(halves);

static TYPED(halves) TYPED(halve)(BLOCK t)
{
    const int half = t.rows / 2 + TYPED(joins)(t, t.rows / 2), rest = t.rows - half;
    return (TYPED(halves)){TYPED(part)(t, 0, 0, half, half), TYPED(part)(t, 0, half, half, rest),
                           TYPED(part)(t, half, half, rest, rest)};
}

/* a b, in the equation's room. */
static BLOCK TYPED(product)(const EQUATION *e, BLOCK a, BLOCK b)
{
    const BLOCK product = {e->room, a.rows, b.columns, a.rows};
    TYPED(multiply)(1, a, b, 0, product);
    return product;
}

static void TYPED(solve)(EQUATION *e, BLOCK a, BLOCK b, BLOCK c)
{
    if (c.rows <= LEAF && c.columns <= LEAF) {
        TYPED(substitute)(e, a, b, c);
    } else if (c.rows >= c.columns) {
        const TYPED(halves) h = TYPED(halve)(a);
        const BLOCK top = TYPED(part)(c, 0, 0, h.first.rows, c.columns),
                    bottom = TYPED(part)(c, h.first.rows, 0, h.second.rows, c.columns);
        TYPED(solve)(e, h.second, b, bottom);
        TYPED(multiply)(-1, h.corner, e->discrete ? TYPED(product)(e, bottom, b) : bottom, 1, top);
        TYPED(solve)(e, h.first, b, top);
    } else {
        const TYPED(halves) h = TYPED(halve)(b);
        const BLOCK left = TYPED(part)(c, 0, 0, c.rows, h.first.rows),
                    right = TYPED(part)(c, 0, h.first.rows, c.rows, h.second.rows);
        TYPED(solve)(e, a, h.first, left);
        TYPED(multiply)(-1, e->discrete ? TYPED(product)(e, a, left) : left, h.corner, 1, right);
        TYPED(solve)(e, a, h.second, right);
    }
}

static void TYPED(trsyl)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    const int m = (int)args->m, n = (int)args->n;
    const BLOCK a = {LAD_CPU_MATRIX(item, a), m, m, m}, b = {LAD_CPU_MATRIX(item, b), n, n, n};
    const double unit = args->discrete ? 1 : MATH(fmax)(TYPED(largest)(a), TYPED(largest)(b));
    EQUATION e = {.discrete = args->discrete,
                  .least_divisor =
                      (R)fmax(unit * lad_epsilon(item->dtype), sizeof(R) == 4 ? FLT_MIN : DBL_MIN),
                  .least_seen = (R)INFINITY,
                  .room = lad_cpu_arrays_of(item, needs_of(LAD_TRSYL, item->dtype, args)).staging};
    TYPED(solve)(&e, a, b, (BLOCK){LAD_CPU_MATRIX(item, c), m, n, m});
    args->pivots[item->index] = e.least_seen < e.least_divisor;
}

#undef BLOCK
#undef EQUATION
