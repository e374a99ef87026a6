/* The exponential of a matrix, by the method of backends/exponential.h. Each matrix has its own scaling and
 * degree. A step is taken if any matrix needs it, and leaves the others as they are. */
#include "backends/exponential.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/screen.h"
#include "backends/ops/fused.h"
#include "backends/ops/operands.h"

#include <math.h>

#define POWERS LAD_EXPM_POWERS
/* What a cost estimate assumes. */
#define USUAL_SQUARINGS 4

/* All but `a` and its powers have one element for each matrix. */
typedef struct exponential {
    lad_expm_method method;
    lad_stack a, powers[POWERS];
    lad_stack is_triangular, is_diagonal;
    lad_stack squarings, blocks; /* f64 */
} exponential;

static lad_stack number(double value)
{
    return lad_scalar(LAD_F64, value);
}

static lad_stack one_each(lad_exec *x, lad_dtype dtype, lad_stack a)
{
    return lad_stack_new(x, dtype, a.count, 1, 1);
}

/* Packed matrices as columns of reals. */
static lad_stack parts_of(lad_stack a)
{
    const int64_t parts = lad_dtype_in(a.dtype, LAD_DTYPES_COMPLEX) ? 2 : 1;
    return lad_stack_packed(a.data, lad_dtype_real(a.dtype), a.count, parts * a.rows * a.cols, 1);
}

/* Waits for the device. A dry run and a cost estimate get `assumed`. */
static int greatest(lad_exec *x, lad_stack numbers, int assumed)
{
    const size_t mark = x->used;
    const lad_stack wide = lad_stack_cast(x, numbers, LAD_F64);
    const lad_stack most =
        lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_stack_packed(wide.data, LAD_F64, 1, wide.count, 1));
    double h_most;
    const bool known = lad_exec_fetch(x, &h_most, most.data, sizeof h_most) && !x->meter;
    x->used = mark;
    return known ? (int)h_most : assumed;
}

/* c = a b, or c + a b. */
static void multiply(lad_exec *x, lad_stack c, bool adds, lad_stack a, lad_stack b)
{
    if (!lad_is_empty(c) && !lad_fused_matmul(x, &lad_default_options, &a, &b, adds ? &c : NULL, &c))
        lad_gemm(x, (lad_scaling){.alpha = {1}, .beta = {adds}}, a, b, c);
}

static void swap(lad_stack *a, lad_stack *b)
{
    const lad_stack held = *a;
    *a = *b;
    *b = held;
}

static void classify(lad_exec *x, exponential *e)
{
    const size_t mark = x->used;
    const lad_stack part = e->powers[1];
    lad_stack sizes[2];
    for (int upper = 0; upper < 2; upper++) {
        lad_copy_triangle(x, part, (lad_triangle){.of = e->powers[0], .upper = upper});
        lad_stack_copy(x, lad_diagonal(part), lad_zero(part.dtype));
        sizes[upper] = lad_reduce_matrices(x, LAD_REDUCE_SUM_ABS, parts_of(part));
    }
    LAD_COMPUTE(x, e->is_triangular, "logical_not(bool(minimum(a, b)))", sizes[0], sizes[1]);
    LAD_COMPUTE(x, e->is_diagonal, "logical_not(bool(maximum(a, b)))", sizes[0], sizes[1]);
    x->used = mark;
}

/* a = a 2^(times exponents). */
static void scale(lad_exec *x, lad_stack a, lad_stack exponents, int times)
{
    const size_t mark = x->used;
    const lad_stack parts = parts_of(a), factors = one_each(x, parts.dtype, a);
    LAD_COMPUTE(x, factors, "exp2(multiply(a, b))", exponents, number(times));
    LAD_ASSIGN(x, parts, MULTIPLY, parts, factors);
    x->used = mark;
}

/* The binary logarithm of the 1-norm. One that overflows counts as the largest number. */
static lad_stack log_norm(lad_exec *x, lad_stack a)
{
    const lad_stack logarithm = one_each(x, LAD_F64, a);
    const size_t mark = x->used;
    LAD_COMPUTE(x, logarithm, "log2(fmin(a, b))", lad_one_norm(x, a),
                number(lad_dtype_real(a.dtype) == LAD_F32 ? FLT_MAX : DBL_MAX));
    x->used = mark;
    return logarithm;
}

/* The logarithm of the rate, from those of the powers' norms. -Inf or NaN where the series ends. */
static lad_stack log_rate(lad_exec *x, const exponential *e, const lad_stack *norms)
{
    const lad_stack rate = one_each(x, LAD_F64, e->a);
    const size_t mark = x->used;
    const lad_stack moduli = LAD_APPLY(x, ABS, e->powers[POWERS - 1]), bound = lad_stack_like(x, rate),
                    weights = lad_stack_new(x, moduli.dtype, moduli.count, moduli.rows, 1),
                    sums = lad_stack_like(x, weights);
    lad_stack_copy(x, weights, lad_scalar(weights.dtype, 1));
    lad_stack_copy(x, bound, number(0));
    lad_stack_copy(x, rate, number(-INFINITY));
    for (int block = 1; block <= e->method.blocks + 1; block++) {
        multiply(x, sums, false, lad_transposed(moduli), weights);
        const lad_stack most = lad_reduce_matrices(x, LAD_REDUCE_MAX, sums);
        LAD_ASSIGN(x, weights, DIVIDE, sums, most);
        LAD_COMPUTE(x, bound, "add(a, log2(f64(b)))", bound, most);
        const int terms = block < e->method.blocks ? 0 : block == e->method.blocks ? POWERS : 1;
        for (int r = 0; r < terms; r++)
            LAD_COMPUTE(x, rate, "fmax(a, divide(add(b, subtract(c, d)), e))", rate, bound, norms[r],
                        norms[0], number(POWERS * block + r));
    }
    x->used = mark;
    return rate;
}

/* Fewer blocks serve if they reach the greater of the roots of the last two powers' norms, which bounds the
 * roots of all powers from the sixth on. */
static void choose_blocks(lad_exec *x, const exponential *e, const lad_stack *norms, lad_stack exponents)
{
    lad_stack_copy(x, e->blocks, number(e->method.blocks));
    for (int blocks = e->method.blocks - 1; blocks >= 2; blocks--)
        LAD_COMPUTE(x, e->blocks, "where(less(add(maximum(divide(a, b), divide(c, d)), e), f), g, h)",
                    norms[POWERS - 2], number(POWERS - 1), norms[POWERS - 1], number(POWERS), exponents,
                    number(log2(e->method.reach[blocks])), number(blocks), e->blocks);
}

/* Makes the scaled powers from the first, and sets the squarings and blocks. */
static void make_powers(lad_exec *x, const exponential *e)
{
    const size_t mark = x->used;
    const lad_stack range = number(e->method.range), halvings = one_each(x, LAD_F64, e->a),
                    exponents = lad_stack_like(x, halvings);
    lad_stack norms[POWERS] = {log_norm(x, e->powers[0])};
    /* A diagonal matrix has only closed forms, and so is scaled to 0. */
    LAD_COMPUTE(x, halvings, "where(a, b, maximum(ceil(subtract(c, d)), e))", e->is_diagonal,
                number(INFINITY), norms[0], range, number(0));
    scale(x, e->powers[0], halvings, -1);
    LAD_ASSIGN(x, halvings, WHERE, e->is_diagonal, number(0), halvings);
    LAD_ASSIGN(x, norms[0], SUBTRACT, norms[0], halvings);
    for (int r = 1; r < POWERS; r++) {
        multiply(x, e->powers[r], false, e->powers[0], e->powers[r - 1]);
        norms[r] = log_norm(x, e->powers[r]);
    }
    LAD_COMPUTE(x, exponents, "fmax(fmin(floor(subtract(a, b)), minimum(c, d)), e)",
                number(log2(e->method.reach[e->method.blocks])), log_rate(x, e, norms), halvings, range,
                number(-2 * e->method.range));
    LAD_ASSIGN(x, e->squarings, SUBTRACT, halvings, exponents);
    choose_blocks(x, e, norms, exponents);
    for (int r = 0; r < POWERS; r++)
        scale(x, e->powers[r], exponents, r + 1);
    x->used = mark;
}

static void sum_series(lad_exec *x, const exponential *e, lad_stack *sum, lad_stack *spare)
{
    const lad_dtype real = lad_dtype_real(e->a.dtype);
    const lad_stack *p = e->powers, is_used = one_each(x, real, e->a);
    for (int blocks = greatest(x, e->blocks, e->method.blocks), block = blocks - 1; block >= 0; block--) {
        lad_stack c[POWERS];
        for (int r = 0; r < POWERS; r++)
            c[r] = lad_scalar(real, lad_expm_coefficient(POWERS * block + r + 1));
        LAD_COMPUTE(x, is_used, "less(a, b)", number(block), e->blocks);
        swap(sum, spare);
        LAD_COMPUTE(
            x, parts_of(*sum),
            "multiply(i, add(add(add(multiply(d, h), multiply(c, g)), multiply(b, f)), multiply(a, e)))",
            parts_of(p[0]), parts_of(p[1]), parts_of(p[2]), parts_of(p[3]), c[0], c[1], c[2], c[3], is_used);
        if (block < blocks - 1)
            multiply(x, *sum, true, p[POWERS - 1], *spare);
    }
    LAD_ASSIGN(x, lad_diagonal(*sum), ADD, lad_diagonal(*sum), lad_scalar(sum->dtype, 1));
}

/* Puts the closed forms into the triangular matrices of `result`, which has been squared `done` times. */
static void mend(lad_exec *x, const exponential *e, lad_stack result, int done)
{
    const size_t mark = x->used;
    const int64_t rest = e->a.rows - 1;
    const lad_stack factors = one_each(x, e->a.dtype, e->a);
    LAD_COMPUTE(x, factors, "exp2(minimum(subtract(a, b), c))", number(done), e->squarings, number(0));
    const lad_stack d = LAD_APPLY(x, MULTIPLY, lad_diagonal(e->a), factors);
    LAD_COMPUTE(x, lad_diagonal(result), "where(a, exp(b), c)", e->is_triangular, d, lad_diagonal(result));
    for (int lower = 0; lower < 2 && rest > 0 && x->status == LAD_OK; lower++) {
        const lad_stack beside = lad_diagonal(lad_block(result, lower, !lower, rest, rest));
        LAD_COMPUTE(x, beside,
                    "rises = greater(real(b), real(a)); high = where(rises, b, a); gap = "
                    "subtract(where(rises, a, b), high);"
                    "slope = where(bool(gap), divide(expm1(gap), gap), g);"
                    "where(logical_and(e, bool(c)), multiply(multiply(multiply(c, d), slope), exp(high)), f)",
                    lad_block(d, 0, 0, rest, 1), lad_block(d, 1, 0, rest, 1),
                    lad_diagonal(lad_block(e->a, lower, !lower, rest, rest)), factors, e->is_triangular,
                    beside, lad_scalar(d.dtype, 1));
    }
    x->used = mark;
}

static void square(lad_exec *x, const exponential *e, lad_stack *result, lad_stack *spare)
{
    const int most = greatest(x, e->squarings, USUAL_SQUARINGS);
    const int least = -greatest(x, LAD_APPLY(x, NEGATIVE, e->squarings), x->meter ? -most : 0);
    const bool mends = greatest(x, e->is_triangular, !x->meter);
    for (int done = 0; x->status == LAD_OK; done++) {
        if (mends)
            mend(x, e, *result, done);
        if (done == most)
            break;
        swap(result, spare);
        multiply(x, *result, false, *spare, *spare);
        if (done >= least)
            LAD_COMPUTE(x, *result, "where(less(a, b), c, d)", number(done), e->squarings, *result, *spare);
    }
}

static void run_expm(lad_exec *x, const lad_slice *slice)
{
    const lad_stack given = lad_input(x, slice, 0), home = lad_output(slice, 0);
    if (!lad_is_empty(home) && lad_fused_expm(x, given, home, lad_info(slice)))
        return;
    const lad_stack info = lad_cleared_info(x, slice);
    if (lad_is_empty(home))
        return;
    /* The exponential of the transpose is the transpose of the exponential. */
    const bool flips = !lad_is_column_major(home);
    const lad_stack out = flips ? lad_transposed(home) : home;
    exponential e = {.method = lad_expm_method_for(lad_dtype_real(out.dtype) == LAD_F32),
                     .a = flips ? lad_transposed(given) : given,
                     .is_triangular = one_each(x, LAD_BOOL, out),
                     .is_diagonal = one_each(x, LAD_BOOL, out),
                     .squarings = one_each(x, LAD_F64, out),
                     .blocks = one_each(x, LAD_F64, out)};
    for (int r = 0; r < POWERS; r++)
        e.powers[r] = lad_stack_like(x, out);
    if (x->status != LAD_OK)
        return;
    lad_load(x, e.powers[0], e.a, info);
    lad_replace_nonfinite(x, e.powers[0], info);
    classify(x, &e);
    lad_stack result = out, spare = lad_stack_like(x, out);
    if (greatest(x, LAD_APPLY(x, LOGICAL_NOT, e.is_diagonal), true)) {
        make_powers(x, &e);
        sum_series(x, &e, &result, &spare);
        square(x, &e, &result, &spare);
    } else {
        lad_stack_copy(x, out, lad_zero(out.dtype));
        LAD_ASSIGN(x, lad_diagonal(out), EXP, lad_diagonal(e.a));
    }
    lad_load(x, out, result, info);
    lad_fill_nan(x, out, info);
}
LAD_COMPOSE(expm, .run = run_expm);
