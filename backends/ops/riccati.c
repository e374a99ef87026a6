/* Algebraic Riccati equations, from the stable subspace of Van Dooren's extended pencil, which inverts
 * neither r nor e. All of it is in double precision. */
#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/schur.h"
#include "backends/ops/operands.h"

#include <float.h>
#include <math.h>

/* How many roundings of its norm q or r may be from Hermitian. */
#define ASYMMETRY_ROUNDINGS 100
/* Of a subspace of orthonormal columns [u; v], u^H v must be Hermitian to this share of its norm, or to the
 * second bound. */
#define SUBSPACE_ASYMMETRY 0.1
#define SUBSPACE_ROUNDING 0x1p-43

typedef struct riccati {
    lad_stack a, b, q, r, e, s;
    bool discrete, has_e;
} riccati;

static riccati equation_of(lad_exec *x, const lad_slice *slice, lad_stack info)
{
    lad_stack in[6] = {{0}};
    for (int i = 0; i < slice->plan->input_count; i++) {
        const lad_stack given = lad_input(x, slice, i);
        in[i] = lad_stack_new(x, lad_dtype_double(given.dtype), slice->count, given.rows, given.cols);
        lad_stack_convert(x, in[i], given);
        lad_screen(x, in[i], info);
    }
    if (slice->plan->input_count < 5)
        lad_set_identity(x, in[4] = lad_stack_like(x, in[0]));
    if (slice->plan->input_count < 6)
        lad_stack_copy(x, in[5] = lad_stack_like(x, in[1]), lad_zero(in[1].dtype));
    return (riccati){in[0],
                     in[1],
                     in[2],
                     in[3],
                     in[4],
                     in[5],
                     slice->plan->options.discrete,
                     slice->plan->input_count >= 5};
}

static lad_stack times_number(lad_exec *x, lad_stack reals, double factor)
{
    return LAD_APPLY(x, MULTIPLY, reals, lad_scalar(reals.dtype, factor));
}

static void require_hermitian(lad_exec *x, lad_stack a, double share, double least, lad_stack info,
                              int32_t code)
{
    const size_t mark = x->used;
    const lad_stack bound =
        LAD_APPLY(x, MAXIMUM, times_number(x, lad_one_norm(x, a), share), lad_scalar(LAD_F64, least));
    const lad_stack asymmetry = lad_one_norm(x, LAD_APPLY(x, SUBTRACT, a, lad_adjoint(a)));
    lad_info_mark(x, info, LAD_APPLY(x, LESS, bound, asymmetry), code);
    x->used = mark;
}

/* The least singular value must be over a rounding of the 1-norm, or else of the 2-norm. */
static void require_regular(lad_exec *x, lad_stack a, bool by_one_norm, lad_stack info, int32_t code)
{
    if (lad_is_empty(a))
        return;
    const size_t mark = x->used;
    const lad_stack values = lad_stack_new(x, LAD_F64, a.count, a.rows, 1);
    lad_gesvd(x, lad_stack_clone(x, a), values, NULL, NULL, info);
    const lad_stack norm = by_one_norm ? lad_one_norm(x, a) : lad_block(values, 0, 0, 1, 1);
    const lad_stack least = lad_block(values, a.rows - 1, 0, 1, 1);
    lad_info_mark(x, info, LAD_APPLY(x, LESS_EQUAL, least, times_number(x, norm, DBL_EPSILON)), code);
    x->used = mark;
}

/* h - z j, whose rows and columns are those of the state, the costate and the control. */
typedef struct pencil {
    lad_stack h, j;
} pencil;

static void place(lad_exec *x, lad_stack whole, int64_t row, int64_t col, lad_stack part, bool negated)
{
    const lad_stack there = lad_block(whole, row, col, part.rows, part.cols);
    lad_stack_copy(x, there, part);
    if (negated)
        LAD_ASSIGN(x, there, NEGATIVE, there);
}

static pencil pencil_of(lad_exec *x, const riccati *eq)
{
    const int64_t n = eq->a.rows, order = 2 * n + eq->r.rows;
    const lad_stack h = lad_stack_new(x, eq->a.dtype, eq->a.count, order, order), j = lad_stack_like(x, h);
    lad_stack_copy(x, h, lad_zero(h.dtype));
    lad_stack_copy(x, j, lad_zero(h.dtype));
    place(x, h, 0, 0, eq->a, false);
    place(x, j, 0, 0, eq->e, false);
    place(x, h, n, 0, eq->q, true);
    place(x, h, 2 * n, 0, lad_adjoint(eq->s), false);
    /* In discrete time the costate runs backwards, so its columns change sides. */
    place(x, eq->discrete ? j : h, n, n, lad_adjoint(eq->a), !eq->discrete);
    place(x, eq->discrete ? h : j, n, n, lad_adjoint(eq->e), false);
    place(x, eq->discrete ? j : h, 2 * n, n, lad_adjoint(eq->b), eq->discrete);
    place(x, h, 0, 2 * n, eq->b, false);
    place(x, h, n, 2 * n, eq->s, true);
    place(x, h, 2 * n, 2 * n, eq->r, false);
    return (pencil){h, j};
}

/* Scales the pencil by powers of two, with the costate's the reciprocals of the state's, so that it is still
 * that of a Riccati equation. Gives the state's, d: the solution is diag(d) times the new one times diag(d).
 */
static lad_stack balance(lad_exec *x, pencil p, int64_t n, lad_stack info)
{
    const lad_stack scales = lad_stack_new(x, LAD_F64, p.h.count, p.h.rows, 1);
    const size_t mark = x->used;
    const lad_stack sizes = LAD_APPLY(x, ABS, p.h);
    LAD_ASSIGN(x, sizes, ADD, sizes, LAD_APPLY(x, ABS, p.j));
    lad_stack_copy(x, lad_diagonal(sizes), lad_zero(LAD_F64));
    lad_screen(x, sizes, info);
    lad_replace_nonfinite(x, sizes, info);
    LAD_ASSIGN(x, scales, LOG2, lad_gebal(x, sizes));
    LAD_ASSIGN(x, scales, ROUND, scales);
    const lad_stack state = lad_block(scales, 0, 0, n, 1), costate = lad_block(scales, n, 0, n, 1);
    LAD_ASSIGN(x, state, ROUND, times_number(x, LAD_APPLY(x, SUBTRACT, costate, state), 0.5));
    LAD_ASSIGN(x, costate, NEGATIVE, state);
    LAD_ASSIGN(x, scales, EXP2, scales);
    const lad_stack factors = LAD_APPLY(x, DIVIDE, scales, lad_transposed(scales));
    lad_multiply_by(x, p.h, factors);
    lad_multiply_by(x, p.j, factors);
    x->used = mark;
    return state;
}

/* Orthonormal columns [u; v] with x = v u^-1. A QR factorization of the control's columns removes them. */
static lad_stack stable_subspace(lad_exec *x, const riccati *eq, pencil p, lad_stack info)
{
    const int64_t n = eq->a.rows, k = eq->r.rows;
    const lad_stack e = eq->has_e ? lad_stack_clone(x, lad_block(p.j, 0, 0, n, n)) : eq->e;
    if (k > 0) {
        const lad_stack control = lad_stack_clone(x, lad_block(p.h, 0, 2 * n, p.h.rows, k));
        lad_screen(x, control, info);
        const lad_stack scalars = lad_geqrf(x, control, info);
        lad_reflect(x, control, scalars, true, lad_block(p.h, 0, 0, p.h.rows, 2 * n));
        lad_reflect(x, control, scalars, true, lad_block(p.j, 0, 0, p.h.rows, 2 * n));
    }
    const lad_stack h = lad_stack_clone(x, lad_block(p.h, k, 0, 2 * n, 2 * n)),
                    j = lad_stack_clone(x, lad_block(p.j, k, 0, 2 * n, 2 * n));
    const lad_stack z = lad_gges(x, h, j, eq->discrete ? LAD_REGION_INSIDE : LAD_REGION_LEFT, info);
    const lad_stack subspace = lad_stack_clone(x, lad_block(z, 0, 0, 2 * n, n));
    if (eq->has_e) {
        lad_gemm(x, (lad_scaling){.alpha = {1}}, e, lad_block(z, 0, 0, n, n),
                 lad_block(subspace, 0, 0, n, n));
        lad_screen(x, subspace, info);
        lad_orgqr(x, subspace, subspace, lad_geqrf(x, subspace, info));
    }
    return subspace;
}

/* A new stack, a^-1 b. It is not finite where a is singular. */
static lad_stack divided(lad_exec *x, lad_stack a, lad_stack b, lad_stack info)
{
    const lad_stack lu = lad_stack_clone(x, a), quotient = lad_stack_clone(x, b);
    const lad_stack pivots = lad_stack_new(x, LAD_I32, a.count, a.rows, 1);
    lad_getrf(x, lu, pivots, info, 0);
    const lad_factored factors = lad_factored_lu(lu, pivots);
    lad_factored_solve(x, &factors, NULL, quotient);
    return quotient;
}

static lad_stack solve(lad_exec *x, const riccati *eq, bool balanced, lad_stack info)
{
    const int64_t n = eq->a.rows;
    const pencil p = pencil_of(x, eq);
    const lad_stack scales = balanced ? balance(x, p, n, info) : lad_scalar(LAD_F64, 1);
    const lad_stack subspace = stable_subspace(x, eq, p, info);
    const lad_stack u = lad_block(subspace, 0, 0, n, n), v = lad_block(subspace, n, 0, n, n);
    require_regular(x, u, false, info, LAD_INFO_NO_SOLUTION);
    require_hermitian(x, lad_times(x, lad_adjoint(u), v), SUBSPACE_ASYMMETRY, SUBSPACE_ROUNDING, info,
                      LAD_INFO_ON_THE_BOUNDARY);
    const lad_stack solution = divided(x, lad_adjoint(u), lad_adjoint(v), info);
    lad_multiply_by(x, solution, times_number(x, scales, 0.5));
    lad_multiply_by(x, solution, lad_transposed(scales));
    return LAD_APPLY(x, ADD, solution, lad_adjoint(solution));
}

/* The sum of an equation's terms, and of bounds on their norms. */
typedef struct terms {
    lad_stack sum, scale;
} terms;

/* Adds sign left^H middle right. */
static void add_term(lad_exec *x, terms to, double sign, lad_stack left, lad_stack middle, lad_stack right)
{
    const size_t mark = x->used;
    lad_gemm(x, (lad_scaling){.alpha = {sign}, .beta = {1}}, lad_adjoint(left), lad_times(x, middle, right),
             to.sum);
    const lad_stack size = lad_one_norm(x, middle);
    lad_multiply_by(x, size, lad_one_norm(x, lad_adjoint(left)));
    lad_multiply_by(x, size, lad_one_norm(x, right));
    LAD_ASSIGN(x, to.scale, ADD, to.scale, size);
    x->used = mark;
}

static terms terms_from(lad_exec *x, lad_stack first)
{
    return (terms){lad_stack_clone(x, first), lad_one_norm(x, first)};
}

static lad_stack residual_of(lad_exec *x, const riccati *eq, lad_stack out, lad_stack info)
{
    const lad_stack solution = lad_in_double(x, out);
    const terms all = terms_from(x, eq->q), coupling = terms_from(x, lad_adjoint(eq->s)),
                weight = terms_from(x, eq->r);
    add_term(x, all, 1, eq->a, solution, eq->discrete ? eq->a : eq->e);
    add_term(x, all, eq->discrete ? -1 : 1, eq->e, solution, eq->discrete ? eq->e : eq->a);
    add_term(x, coupling, 1, eq->b, solution, eq->discrete ? eq->a : eq->e);
    if (eq->discrete)
        add_term(x, weight, 1, eq->b, solution, eq->b);
    const lad_stack gain = divided(x, weight.sum, coupling.sum, info);
    add_term(x, all, -1, gain, weight.sum, gain);
    return lad_in_roundings(x, lad_relative(x, lad_one_norm(x, all.sum), all.scale), out.rows + eq->r.rows,
                            out.dtype);
}

static void run_riccati(lad_exec *x, const lad_slice *slice)
{
    const lad_stack out = lad_output(slice, 0), info = lad_cleared_info(x, slice);
    const riccati eq = equation_of(x, slice, info);
    const double rounding = ASYMMETRY_ROUNDINGS * lad_epsilon(out.dtype);
    require_hermitian(x, eq.q, rounding, 0, info, LAD_INFO_Q_NOT_HERMITIAN);
    require_hermitian(x, eq.r, rounding, 0, info, LAD_INFO_R_NOT_HERMITIAN);
    if (!eq.discrete)
        require_regular(x, eq.r, true, info, LAD_INFO_R_SINGULAR);
    if (eq.has_e)
        require_regular(x, eq.e, true, info, LAD_INFO_E_SINGULAR);
    const size_t mark = x->used;
    if (!lad_is_empty(out))
        lad_stack_convert(x, out, solve(x, &eq, slice->plan->options.balanced, info));
    lad_info_mark(x, info, lad_not_finite(x, out), LAD_INFO_NO_SOLUTION);
    lad_fill_nan(x, out, info);
    x->used = mark;
    if (slice->plan->options.verify)
        lad_report_put(x, slice, LAD_REPORT_RESIDUAL, residual_of(x, &eq, out, info));
}
LAD_COMPOSE(riccati, .run = run_riccati);
