/* The basis V grows by a block at a time, and is kept orthonormal in full. With Q for the next block, and E
 * for the identity's last block of columns:
 *
 *     eigenvalues       a V = V T + Q R E^H                          T is Hermitian
 *     singular values   a V = U T,   a^H U = V T^H + Q R E^H         T is block triangular
 *
 * So R times the last rows of T's vectors gives the residuals. Nothing is squared, and small singular values
 * are as accurate as large ones. A block has at least as many columns as values are wanted, so that every
 * copy of a repeated value is found. A product with a block of 20 takes about as long as two with a vector.
 */
#include "backends/ops/algebra/lanczos.h"

#include "backends/ops/algebra/lapack.h"
#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/ranking.h"
#include "backends/ops/algebra/scaling.h"
#include "protocol/least.h"

#include <math.h>

#define LEAST_WIDTH 8
#define LEAST_ORDER 200
/* The basis in blocks, unless it would pass half the order, and the share of it that a restart keeps. */
#define BLOCKS 16
#define LEAST_BLOCKS 8
#define KEPT_SHARE 0.375
/* Sooner, an exact eigenvector may have turned up while a better value is still hidden. */
#define STEPS_BEFORE_TEST 4
#define GPU_STEPS_PER_TEST 4
/* A test waits until the products since the last have taken this many operations for each cube of T's order.
 */
#define FLOPS_BETWEEN_TESTS 200.0
/* The whole decomposition takes about as long as products with this many times the order in columns. */
#define COLUMNS_PER_ORDER 3
#define SPARE_STEPS 50
/* A start vector is blurred by this much, or an exact but unwanted eigenvector would end the search. */
#define START_BLUR 0.01
/* Of the Cholesky factor that ends the making of a block. A smaller one would cost the basis digits. */
#define LEAST_PIVOT 0.05
/* In roundings of the matrix's norm. */
#define LEAST_RESIDUAL 2

typedef struct lanczos_search {
    const lad_lanczos *problem;
    bool is_singular;
    int64_t width, capacity;
    int64_t size;    /* T's order; Q follows that many columns of v */
    int64_t coupled; /* the first column of the basis in which Q's product can have more than rounding */
    lad_stack v, u, t, r;
    lad_stack scale; /* the greatest norm of a product so far */
    lad_stack info;  /* not 0 once anything has left the range, or the basis has lost its orthogonality */
    uint64_t seed;
    bool was_near; /* the last test found residuals that rounding could account for */
} lanczos_search;

/* The best of T's values and vectors. */
typedef struct ritz {
    lad_stack values, left, right;
    lad_stack reach; /* f64: a modulus that a value at the spectrum's other end may yet attain, or -Inf */
} ritz;

static int64_t width_for(int64_t count)
{
    return count < LEAST_WIDTH ? LEAST_WIDTH : count;
}

bool lad_lanczos_suits(int64_t order, int64_t count)
{
    return order >= LEAST_ORDER && width_for(count) <= order / 2 / LEAST_BLOCKS;
}

static lad_stack columns(lad_stack a, int64_t first, int64_t count)
{
    return lad_block(a, 0, first, a.rows, count);
}

static void multiply(lad_exec *x, lad_stack a, lad_stack b, lad_stack c)
{
    lad_gemm(x, (lad_scaling){.alpha = {1}}, a, b, c);
}

/* Fills the packed q with new random columns of about that length. */
static void randomize(lad_exec *x, lanczos_search *s, lad_stack q, double length)
{
    const lad_dtype real = lad_dtype_real(q.dtype);
    const lad_stack parts = lad_stack_packed(q.data, real, 1, q.rows * (real == q.dtype ? 1 : 2), q.cols);
    const lad_random_args args = {
        .out = q.data, .count = parts.rows * parts.cols, .seed = s->seed++, .uniform = true};
    lad_exec_call(x, (lad_call){.primitive = LAD_RANDOM, .dtype = real, .random = &args});
    LAD_ASSIGN(x, parts, SUBTRACT, parts, lad_scalar(real, 0.5));
    lad_multiply_by(x, parts, lad_scalar(real, length * sqrt(12 / (double)parts.rows)));
}

static void orthonormalize(lad_exec *x, const lanczos_search *s, lad_stack q)
{
    lad_screen(x, q, s->info);
    lad_orgqr(x, q, q, lad_geqrf(x, q, s->info));
}

/* Takes out of w what lies in the basis, and gives its coordinates. */
static lad_stack project(lad_exec *x, lad_stack basis, lad_stack w)
{
    const lad_stack coordinates = lad_times(x, lad_adjoint(basis), w);
    lad_subtract_product(x, w, basis, coordinates);
    return coordinates;
}

/* Writes the block q after the first `size` columns of the basis, so that w = basis h + q r. Destroys w.
 * Noise below the products' rounding gives q new directions where w has too few, as at an invariant subspace.
 */
static void extend(lad_exec *x, lanczos_search *s, lad_stack basis, int64_t size, int64_t coupled,
                   lad_stack w, lad_stack h, lad_stack r)
{
    const size_t mark = x->used;
    const lad_stack old = columns(basis, 0, size), q = columns(basis, size, w.cols);
    LAD_ASSIGN(x, s->scale, MAXIMUM, s->scale, lad_reduce_matrices(x, LAD_REDUCE_NORM, w));
    const lad_stack large = project(x, columns(basis, coupled, size - coupled), w);
    const lad_stack of_large = lad_block(h, coupled, 0, size - coupled, h.cols);
    lad_stack_copy(x, h, project(x, old, w));
    LAD_ASSIGN(x, of_large, ADD, of_large, large);

    randomize(x, s, q, lad_epsilon(w.dtype) / 2 / sqrt((double)w.cols));
    LAD_ASSIGN(x, q, ADD, q, LAD_APPLY(x, DIVIDE, w, lad_stack_cast(x, s->scale, w.dtype)));
    orthonormalize(x, s, q);
    /* That magnifies what is left of the basis in q, but leaves it conditioned well enough for Cholesky. */
    project(x, old, q);
    const lad_stack gram = lad_times(x, lad_adjoint(q), q);
    lad_load_hermitian(x, gram, gram, false, s->info);
    lad_potrf(x, gram, false, s->info);
    const lad_stack least = lad_reduce_columns(x, LAD_REDUCE_MIN, LAD_APPLY(x, ABS, lad_diagonal(gram)));
    lad_info_mark(x, s->info, lad_below(x, least, LEAST_PIVOT), 1);
    lad_trsm(x, (lad_triangle){.of = lad_conjugated(gram)}, NULL, lad_transposed(q));
    multiply(x, lad_adjoint(q), w, r);
    x->used = mark;
}

/* w = a^H u. BLAS conjugates only what it transposes, so a row-major a leaves that to the blocks. */
static void multiply_by_adjoint(lad_exec *x, lad_stack a, lad_stack u, lad_stack w)
{
    if (lad_is_column_major(a)) {
        multiply(x, lad_adjoint(a), u, w);
        return;
    }
    multiply(x, lad_transposed(a), lad_conjugated(u), w);
    lad_stack_copy(x, w, lad_conjugated(w));
}

static void step(lad_exec *x, lanczos_search *s)
{
    const size_t mark = x->used;
    const lad_stack a = s->problem->a, q = columns(s->v, s->size, s->width), w = lad_stack_like(x, q);
    const int64_t size = s->size, grown = size + s->width;
    const lad_stack h = lad_block(s->t, 0, size, grown, s->width);
    if (s->is_singular) {
        extend(x, s, s->u, size, s->coupled, lad_times(x, a, q), lad_block(h, 0, 0, size, s->width),
               lad_block(h, size, 0, s->width, s->width));
        multiply_by_adjoint(x, a, columns(s->u, size, s->width), w);
        extend(x, s, s->v, grown, size, w, lad_stack_like(x, h), s->r);
    } else {
        if (s->problem->inverse) {
            lad_stack_copy(x, w, q);
            lad_factored_solve(x, s->problem->inverse, NULL, w);
        } else {
            multiply(x, a, q, w);
        }
        extend(x, s, s->v, grown, s->coupled, w, h, s->r);
    }
    s->coupled = size;
    s->size = grown;
    x->used = mark;
}

/* A column in f64, for some of T's left vectors. */
static lad_stack residual_norms(lad_exec *x, const lanczos_search *s, lad_stack vectors)
{
    const lad_stack last = lad_block(vectors, s->size - s->width, 0, s->width, vectors.cols);
    return lad_in_double(x, lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, lad_times(x, s->r, last))));
}

/* The largest moduli may lie at both ends, and an isolated value at one converges long before a crowd at the
 * other has shown how far it extends. This is the modulus plus the residual of the best value that is not
 * wanted, at the end opposite the least that is. */
static lad_stack reach_of_rival(lad_exec *x, const lanczos_search *s, const ritz *all, lad_stack best)
{
    const lad_stack values = lad_in_double(x, all->values), keys = lad_stack_like(x, values);
    const lad_stack least =
        lad_picked_entries(x, values, lad_block(best, s->problem->values.rows - 1, 0, 1, 1));
    LAD_COMPUTE(x, keys, "key = where(less(b, c), a, negative(a)); where(less(key, abs(b)), key, d)", values,
                least, lad_zero(LAD_F64), lad_scalar(LAD_F64, -INFINITY));
    const lad_stack rival = lad_best_positions(x, keys, LAD_WHICH_HIGHEST, 1);
    return LAD_APPLY(x, ADD, lad_picked_entries(x, keys, rival),
                     residual_norms(x, s, lad_picked_columns(x, all->left, rival)));
}

static ritz decompose(lad_exec *x, const lanczos_search *s, int64_t count)
{
    const lad_stack t = lad_block(s->t, 0, 0, s->size, s->size), work = lad_stack_like(x, t);
    ritz all = {lad_stack_new(x, lad_dtype_real(t.dtype), 1, s->size, 1), work, work,
                lad_scalar(LAD_F64, -INFINITY)};
    if (s->is_singular) {
        const lad_stack adjoint = lad_stack_like(x, t);
        all.left = lad_stack_like(x, t);
        lad_load(x, work, t, s->info);
        lad_gesvd(x, work, all.values, &all.left, &adjoint, s->info);
        lad_stack_copy(x, all.right, lad_adjoint(adjoint));
    } else {
        lad_load_hermitian(x, work, t, true, s->info);
        lad_syevd(x, work, true, all.values, true, s->info);
    }
    const lad_stack best = lad_best_positions(x, all.values, s->problem->which, count);
    const lad_stack right = lad_picked_columns(x, all.right, best);
    const bool has_rival = !s->is_singular && s->problem->which == LAD_WHICH_LARGEST;
    return (ritz){lad_picked_entries(x, all.values, best),
                  s->is_singular ? lad_picked_columns(x, all.left, best) : right, right,
                  has_rival ? reach_of_rival(x, s, &all, best) : all.reach};
}

/* For each wanted value, in f64: its residual in roundings of the matrix's norm, or 0 if the tolerance allows
 * it. What a rival may exceed it by counts as a residual. The greatest column of T stands for that norm,
 * unless one of the values is greater. */
static lad_stack residuals(lad_exec *x, const lanczos_search *s, const ritz *best)
{
    const int64_t count = s->problem->values.rows;
    const lad_stack norms = residual_norms(x, s, columns(best->left, 0, count));
    const lad_stack sizes = lad_in_double(x, LAD_APPLY(x, ABS, lad_block(best->values, 0, 0, count, 1)));
    LAD_ASSIGN(x, norms, MAXIMUM, norms, LAD_APPLY(x, SUBTRACT, best->reach, sizes));
    const lad_stack of_t = lad_reduce_columns(x, LAD_REDUCE_NORM, lad_block(s->t, 0, 0, s->size, s->size));
    const lad_stack norm = LAD_APPLY(x, MAXIMUM, lad_reduce_matrices(x, LAD_REDUCE_MAX, sizes),
                                     lad_in_double(x, lad_reduce_matrices(x, LAD_REDUCE_MAX, of_t)));
    lad_multiply_by(x, sizes, lad_scalar(LAD_F64, s->problem->options->tolerance));
    const lad_stack allowed = LAD_APPLY(x, LESS_EQUAL, norms, sizes);
    lad_divide_by(x, norms, norm);
    lad_divide_by(x, norms, lad_scalar(LAD_F64, lad_epsilon(s->t.dtype)));
    return LAD_APPLY(x, WHERE, allowed, lad_zero(LAD_F64), norms);
}

static void deliver(lad_exec *x, const lanczos_search *s, const ritz *best, lad_stack has_converged)
{
    const lad_lanczos *p = s->problem;
    const int64_t count = p->values.rows;
    LAD_ASSIGN(x, p->values, WHERE, has_converged, lad_block(best->values, 0, 0, count, 1),
               lad_scalar(p->values.dtype, NAN));
    multiply(x, columns(s->v, 0, s->size), columns(best->right, 0, count), p->right);
    if (s->is_singular)
        multiply(x, columns(s->u, 0, s->size), columns(best->left, 0, count), p->left);
}

static void rotate(lad_exec *x, lad_stack basis, lad_stack vectors)
{
    const size_t mark = x->used;
    lad_stack_copy(x, columns(basis, 0, vectors.cols),
                   lad_times(x, columns(basis, 0, vectors.rows), vectors));
    x->used = mark;
}

static void restart(lad_exec *x, lanczos_search *s, const ritz *best)
{
    const int64_t kept = best->values.rows;
    rotate(x, s->v, best->right);
    if (s->is_singular)
        rotate(x, s->u, best->left);
    lad_stack_copy(x, columns(s->v, kept, s->width), columns(s->v, s->size, s->width));
    lad_stack_copy(x, s->t, lad_zero(s->t.dtype));
    lad_stack_convert(x, lad_diagonal(lad_block(s->t, 0, 0, kept, kept)), best->values);
    s->size = kept;
    s->coupled = 0;
}

typedef enum verdict { GO_ON, DELIVERED, BROKEN } verdict;

/* Waits for the device. Delivers the values if they have converged or this `is_last`, and else restarts a
 * basis that is full. A dry run does both. */
static verdict test(lad_exec *x, lanczos_search *s, bool is_last)
{
    const size_t mark = x->used;
    const bool is_full = s->size == s->capacity;
    const int64_t kept = (int64_t)(KEPT_SHARE * (double)s->capacity / (double)s->width) * s->width;
    const ritz best = decompose(x, s, is_full ? kept : s->problem->values.rows);
    const lad_stack errors = residuals(x, s, &best);
    const lad_stack worst =
        LAD_APPLY(x, WHERE, lad_stack_cast(x, s->info, LAD_BOOL), lad_scalar(LAD_F64, NAN),
                  lad_reduce_matrices(x, LAD_REDUCE_MAX, errors));
    double h_worst = NAN;
    lad_exec_fetch(x, &h_worst, worst.data, sizeof h_worst);

    /* Rounding splits a repeated value into a cluster, which it would take long to resolve. */
    const double rounding = sqrt((double)s->v.rows),
                 enough = s->was_near || is_last ? rounding : LEAST_RESIDUAL;
    s->was_near = h_worst <= rounding;
    const verdict found = x->is_dry_run                 ? GO_ON
                          : isnan(h_worst)              ? BROKEN
                          : h_worst < enough || is_last ? DELIVERED
                                                        : GO_ON;
    if (found == DELIVERED || x->is_dry_run)
        deliver(x, s, &best, lad_below(x, errors, enough));
    if (found == GO_ON && is_full)
        restart(x, s, &best);
    x->used = mark;
    return found;
}

static bool is_test_due(const lad_exec *x, const lanczos_search *s, int64_t steps, int64_t untested)
{
    if (steps < STEPS_BEFORE_TEST)
        return false;
    if (x->is_dry_run && !x->meter) /* the scratch that it needs is not always greatest for the greatest T */
        return true;
    const lad_stack a = s->problem->a;
    const double flops = 2.0 * (double)a.rows * (double)a.cols * (double)(s->width * untested);
    return flops >= FLOPS_BETWEEN_TESTS * pow((double)s->size, 3) &&
           (lad_backend_is_host(x->dispatcher->backend) || untested >= GPU_STEPS_PER_TEST);
}

static lanczos_search begin(lad_exec *x, const lad_lanczos *p)
{
    const lad_dtype dtype = p->a.dtype;
    const int64_t order = p->a.cols, width = width_for(p->values.rows);
    const int64_t asked = (p->options->basis + width - 1) / width;
    const int64_t capacity = width * lad_least(asked > BLOCKS ? asked : BLOCKS, order / 2 / width);
    /* Away from the seeds that a user would pick, whose matrix would then be made of the same numbers. */
    lanczos_search s = {p, p->left.cols > 0, width, capacity,
                        .seed = ((uint64_t)p->options->seed + 1) * UINT64_C(0xd1b54a32d192ed03)};
    s.v = lad_stack_new(x, dtype, 1, order, capacity + width);
    s.u = lad_stack_new(x, dtype, 1, p->a.rows, s.is_singular ? capacity : 0);
    s.t = lad_stack_new(x, dtype, 1, capacity, capacity);
    s.r = lad_stack_new(x, dtype, 1, width, width);
    s.scale = lad_stack_clone(x, lad_least_normal(dtype));
    s.info = lad_info_new(x, 1);
    if (x->status != LAD_OK)
        return s;
    lad_stack_copy(x, s.t, lad_zero(dtype));
    const lad_stack q = columns(s.v, 0, width), first = columns(q, 0, 1);
    randomize(x, &s, q, START_BLUR);
    if (p->start.data) {
        const lad_stack start = lad_stack_clone(x, p->start),
                        norm = lad_reduce_columns(x, LAD_REDUCE_NORM, start);
        lad_divide_by(x, start, LAD_APPLY(x, MAXIMUM, norm, lad_least_normal(dtype)));
        LAD_ASSIGN(x, first, ADD, first, start);
    }
    orthonormalize(x, &s, q);
    return s;
}

bool lad_lanczos_run(lad_exec *x, const lad_lanczos *problem)
{
    const size_t mark = x->used;
    lanczos_search s = begin(x, problem);
    const int64_t most_steps = SPARE_STEPS + COLUMNS_PER_ORDER * problem->a.cols / s.width;
    /* A dry run fills the basis once, and a cost estimate does so in at most BLOCKS steps. */
    const int64_t dry_steps = x->meter ? lad_least(BLOCKS, s.capacity / s.width) : s.capacity / s.width;
    verdict found = GO_ON;
    for (int64_t steps = 1, untested = 1, cycles = 0;
         found == GO_ON && x->status == LAD_OK && steps <= (x->is_dry_run ? dry_steps : most_steps);
         steps++, untested++) {
        step(x, &s);
        const bool is_full = s.size == s.capacity;
        if (is_full || is_test_due(x, &s, steps, untested)) {
            found = test(x, &s, is_full && ++cycles == problem->options->max_iterations);
            untested = 0;
        }
    }
    x->used = mark;
    return found == DELIVERED;
}
