#include "backends/selftest/residual.h"

#include "backends/selftest/arena.h"
#include "backends/selftest/reference.h"
#include "protocol/least.h"

#include <string.h>

/* In epsilons. One wrong element of an f32 matrix of order 211 comes to ten times as much. */
#define TOLERANCE 1000
/* For larger ones. LAPACK's LU of order 1031, which has the largest residual, reaches a sixteenth of it. */
#define TOLERANCE_PER_ORDER 4
#define OPERANDS 6
#define PROBE_VECTORS 5

/* One item of a batch. An operand that the primitive does not have has no rows. */
typedef union batch_item {
    struct {
        lad_test_factor a, b, c, values, pivots, info;
    };
    lad_test_factor operands[OPERANDS];
} batch_item;

/* Vectors of a length that no extent passes. The first is random. */
typedef struct random_probe {
    lad_number *vectors;
    int64_t length;
} random_probe;

static lad_test_factor packed(lad_dtype dtype, int64_t rows, int64_t columns)
{
    return (lad_test_factor){NULL, dtype, rows, columns, .ld = rows};
}

static lad_test_factor diagonal(lad_dtype dtype, int64_t n)
{
    return (lad_test_factor){NULL, dtype, n, 1, n, .is_diagonal = true};
}

/* Without data. */
static batch_item item_of(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const int64_t m = args->m, n = args->n, k = args->k, n_if_vectors = args->vectors ? n : 0;
    const lad_dtype real = lad_dtype_real(dtype);
    const lad_test_factor whole = packed(dtype, m, n), info = packed(LAD_I32, 1, 1);
    switch (primitive) {
    case LAD_GEMM:
        return (batch_item){.a = args->trans_a ? packed(dtype, k, m) : packed(dtype, m, k),
                            .b = args->trans_b ? packed(dtype, n, k) : packed(dtype, k, n),
                            .c = whole};
    case LAD_HERK:
        return (batch_item){.a = args->trans_a ? packed(dtype, k, n) : packed(dtype, n, k), .c = whole};
    case LAD_TRSM:
        return (batch_item){.a = args->right ? packed(dtype, n, n) : packed(dtype, m, m), .b = whole};
    case LAD_POTRF:
        return (batch_item){.a = whole, .info = info};
    case LAD_GETRF:
        return (batch_item){.a = whole, .pivots = packed(LAD_I32, n, 1), .info = info};
    case LAD_GEQRF:
        return (batch_item){.a = whole, .values = diagonal(dtype, n)};
    case LAD_ORGQR:
        return (batch_item){.a = whole, .values = diagonal(dtype, k)};
    case LAD_ORMQR:
        return (batch_item){.a = packed(dtype, m, k), .b = whole, .values = diagonal(dtype, k)};
    case LAD_SYEVD:
        return (batch_item){.a = whole, .values = diagonal(real, n), .info = info};
    case LAD_GEEV:
        return (batch_item){.a = whole,
                            .b = packed(lad_dtype_complex(dtype), n_if_vectors, n),
                            .values = diagonal(lad_dtype_complex(dtype), n),
                            .info = info};
    default:
        return (batch_item){.a = whole,
                            .b = packed(dtype, args->vectors ? m : 0, n),
                            .c = packed(dtype, n_if_vectors, n),
                            .values = diagonal(real, n),
                            .info = info};
    }
}

/* Hermitian and positive definite, and zero outside `part`. Its triangles are well conditioned, with a unit
 * diagonal too. */
static void make_positive(const lad_test_factor *a, lad_part part)
{
    const double scale = 1 / (3 * sqrt((double)a->rows));
    for (int64_t j = 0; j < a->rows; j++) {
        lad_factor_set(a, j, j, 1.5 + creal(lad_factor_get(a, j, j)) / 2);
        for (int64_t i = j + 1; i < a->rows; i++) {
            const lad_number below = scale * lad_factor_get(a, i, j);
            lad_factor_set(a, i, j, part == LAD_PART_UPPER ? 0 : below);
            lad_factor_set(a, j, i, part == LAD_PART_LOWER ? 0 : conj(below));
        }
    }
}

/* Turns random operands into a well conditioned problem. */
static void prepare(lad_primitive primitive, const lad_matrix_args *args, const batch_item *item)
{
    if (primitive == LAD_TRSM || primitive == LAD_POTRF || primitive == LAD_SYEVD)
        make_positive(&item->a, primitive == LAD_POTRF ? args->part : LAD_PART_ALL);
    for (int64_t j = 0; (primitive == LAD_ORGQR || primitive == LAD_ORMQR) && j < args->k; j++)
        lad_factor_set(&item->values, j, 0,
                       lad_unitary_scalar(&item->a, j, cimag(lad_factor_get(&item->values, j, 0))));
}

/* Freivalds' check: how far the right product is from the left, relative to the left, when both are applied
 * to one random vector. Both have so many columns. */
static double probed_error(random_probe probe, int64_t columns, lad_product left, lad_product right)
{
    lad_number *x = probe.vectors + probe.length, *y = x + 2 * probe.length;
    for (int64_t i = 0; i < probe.length; i++)
        x[i] = y[i] = i < columns ? probe.vectors[i] : 0;
    lad_product_apply(&left, x, probe.length);
    lad_product_apply(&right, y, probe.length);
    double gap = 0, size = 0;
    for (int64_t i = 0; i < probe.length; i++) {
        gap += lad_squared_modulus(x[i] - y[i]);
        size += lad_squared_modulus(x[i]);
    }
    return sqrt(gap / size);
}

static double orthonormality_error(random_probe probe, lad_test_factor q)
{
    return probed_error(probe, q.columns, (lad_product){0}, LAD_PRODUCT(lad_factor_after(LAD_TRANS_C, q), q));
}

static void mirror(lad_part part, lad_test_factor a)
{
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = j + 1; i < a.rows; i++) {
            const int64_t row = part == LAD_PART_LOWER ? i : j, column = i + j - row;
            lad_factor_set(&a, column, row, conj(lad_factor_get(&a, row, column)));
        }
    }
}

/* `old` is what c held, which must remain outside the part. */
static double update_error(random_probe probe, const lad_matrix_args *args, lad_test_factor a,
                           lad_test_factor old, lad_test_factor c)
{
    for (int64_t j = 0; j < c.rows; j++) {
        for (int64_t i = 0; i < c.rows; i++) {
            if (args->part == LAD_PART_LOWER ? i >= j : i <= j)
                lad_factor_set(&old, i, j, lad_factor_get(&c, i, j));
            else if (lad_factor_get(&old, i, j) != lad_factor_get(&c, i, j))
                return NAN;
        }
    }
    mirror(args->part, old);
    const lad_trans other = args->trans_a == LAD_TRANS_N ? LAD_TRANS_C : LAD_TRANS_N;
    return probed_error(probe, c.rows,
                        LAD_PRODUCT(lad_factor_after(args->trans_a, a), lad_factor_after(other, a)),
                        LAD_PRODUCT(old));
}

static double cholesky_error(random_probe probe, lad_part part, lad_test_factor a, lad_test_factor result)
{
    mirror(part, a);
    /* Read whole, since its other triangle must be zero. */
    const lad_test_factor adjoint = lad_factor_after(LAD_TRANS_C, result);
    return probed_error(probe, a.rows, LAD_PRODUCT(a),
                        part == LAD_PART_LOWER ? LAD_PRODUCT(result, adjoint) : LAD_PRODUCT(adjoint, result));
}

static double lu_error(random_probe probe, lad_test_factor a, lad_test_factor lu, const int32_t *pivots)
{
    for (int64_t j = 0; j < a.columns; j++) {
        for (int64_t i = 0; i < a.columns; i++) {
            if (pivots[i] <= i || pivots[i] > a.rows)
                return NAN;
            const lad_number held = lad_factor_get(&a, i, j);
            lad_factor_set(&a, i, j, lad_factor_get(&a, pivots[i] - 1, j));
            lad_factor_set(&a, pivots[i] - 1, j, held);
        }
    }
    return probed_error(probe, a.columns, LAD_PRODUCT(a),
                        LAD_PRODUCT(lad_factor_triangle(LAD_PART_LOWER, true, lu),
                                    lad_factor_triangle(LAD_PART_UPPER, false, lu)));
}

static double sum_of_squares(const lad_test_factor *a)
{
    double sum = 0;
    for (int64_t i = 0; i < a->rows * a->columns; i++)
        sum += lad_squared_modulus(lad_factor_get(a, i, 0));
    return sum;
}

/* Eigenvalues sum to the trace. Singular values, and a Hermitian matrix's eigenvalues, have its norm. */
static double values_error(lad_primitive primitive, const lad_test_factor *a, const lad_test_factor *values)
{
    if (primitive != LAD_GEEV)
        return fabs(sum_of_squares(values) / sum_of_squares(a) - 1);
    lad_number gap = 0;
    for (int64_t i = 0; i < values->rows; i++)
        gap += lad_factor_get(values, i, 0) - lad_factor_get(a, i, i);
    return cabs(gap) / sqrt(sum_of_squares(a));
}

/* The larger, or NaN. */
static double worse(double x, double y)
{
    return x > y || isnan(x) ? x : y;
}

static double spectrum_error(lad_primitive primitive, lad_test_factor a, const batch_item *got,
                             random_probe probe)
{
    const lad_test_factor v = primitive == LAD_SYEVD ? got->a : got->b;
    if (primitive == LAD_GESVD)
        return worse(probed_error(probe, a.columns, LAD_PRODUCT(a), LAD_PRODUCT(v, got->values, got->c)),
                     worse(orthonormality_error(probe, v), orthonormality_error(probe, got->c)));
    return worse(probed_error(probe, a.columns, LAD_PRODUCT(a, v), LAD_PRODUCT(v, got->values)),
                 primitive == LAD_SYEVD ? orthonormality_error(probe, v) : 0);
}

/* The relative error of `got`, which may be NaN. Spoils `given`. */
static double item_error(lad_primitive primitive, const lad_matrix_args *args, const batch_item *given,
                         const batch_item *got, random_probe probe)
{
    const lad_test_factor a = given->a, b = given->b;
    const int64_t n = args->n;
    switch (primitive) {
    case LAD_GEMM:
        return probed_error(
            probe, n, LAD_PRODUCT(lad_factor_after(args->trans_a, a), lad_factor_after(args->trans_b, b)),
            LAD_PRODUCT(got->c));
    case LAD_HERK:
        return update_error(probe, args, a, given->c, got->c);
    case LAD_TRSM: {
        const lad_test_factor t =
            lad_factor_after(args->trans_a, lad_factor_triangle(args->part, args->unit_diagonal, a));
        return probed_error(probe, n, LAD_PRODUCT(b),
                            args->right ? LAD_PRODUCT(got->b, t) : LAD_PRODUCT(t, got->b));
    }
    case LAD_POTRF:
        return cholesky_error(probe, args->part, a, got->a);
    case LAD_GETRF:
        return lu_error(probe, a, got->a, got->pivots.data);
    case LAD_GEQRF:
        return worse(probed_error(probe, n, LAD_PRODUCT(a),
                                  LAD_PRODUCT(lad_factor_q(got->a, got->values),
                                              lad_factor_triangle(LAD_PART_UPPER, false, got->a))),
                     orthonormality_error(probe, lad_factor_q(got->a, got->values)));
    case LAD_ORGQR:
        return probed_error(probe, n, LAD_PRODUCT(lad_factor_q(a, given->values)), LAD_PRODUCT(got->a));
    case LAD_ORMQR:
        return probed_error(probe, n,
                            LAD_PRODUCT(lad_factor_after(args->trans_a, lad_factor_q(a, given->values)), b),
                            LAD_PRODUCT(got->b));
    default:
        return args->vectors ? spectrum_error(primitive, a, got, probe)
                             : values_error(primitive, &a, &got->values);
    }
}

/* A call whose operands lie one after another in one block. */
typedef struct block_layout {
    const lad_residual_case *which;
    batch_item item;
    size_t offsets[OPERANDS], steps[OPERANDS], bytes;
} block_layout;

static block_layout lay_out(const lad_residual_case *which, lad_dtype dtype)
{
    block_layout l = {which, .item = item_of(which->primitive, dtype, &which->args)};
    for (size_t i = 0; i < OPERANDS; i++) {
        const lad_test_factor *x = &l.item.operands[i];
        const size_t bytes = (size_t)(x->rows * x->columns) * lad_dtype_bytes(x->dtype);
        l.offsets[i] = l.bytes;
        l.steps[i] = which->shares_b && x == &l.item.b ? 0 : bytes;
        /* OpenBLAS's kernels read a little past the end. */
        l.bytes +=
            ((bytes + (size_t)(which->args.count - 1) * l.steps[i]) / LAD_ALIGNMENT + 2) * LAD_ALIGNMENT;
    }
    return l;
}

static batch_item item_in(const block_layout *l, char *block, int64_t index)
{
    batch_item item = l->item;
    for (size_t i = 0; i < OPERANDS; i++)
        if (item.operands[i].rows > 0)
            item.operands[i].data = block + l->offsets[i] + (size_t)index * l->steps[i];
    return item;
}

static lad_matrices batch_of(lad_test_factor x)
{
    return x.data ? (lad_matrices){x.data, x.ld, x.ld * x.columns} : (lad_matrices){0};
}

static lad_matrix_args args_of(const lad_residual_case *which, batch_item first)
{
    lad_matrix_args args = which->args;
    args.a = batch_of(first.a), args.b = batch_of(first.b), args.c = batch_of(first.c);
    args.b.stride *= !which->shares_b;
    args.values = first.values.data, args.values_stride = first.values.rows;
    args.pivots = first.pivots.data, args.pivots_stride = first.pivots.rows;
    args.info = first.info.data;
    args.alpha[0] = 1;
    return args;
}

bool lad_residual_suits(const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                        bool must_prefer)
{
    static _Alignas(LAD_ALIGNMENT) char nowhere;
    const block_layout unplaced = {which, .item = item_of(which->primitive, dtype, &which->args)};
    const lad_matrix_args args = args_of(which, item_in(&unplaced, &nowhere, 0));
    const lad_call call = {which->primitive, dtype, .matrix = &args};
    return (!routine->accepts || routine->accepts(&call)) &&
           (!must_prefer || !routine->prefers || routine->prefers(&call));
}

/* In [-1, 1), from Knuth's congruential generator. Philox would take longer than the check. */
static double draw(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(int64_t)*state * 0x1p-63;
}

/* Outputs are random too, so that what a routine leaves unwritten is wrong. */
static void fill(const block_layout *l, char *block, random_probe probe)
{
    uint64_t state = 1;
    memset(block, 0xff, l->bytes);
    for (int64_t index = 0; index < l->which->args.count; index++) {
        const batch_item item = item_in(l, block, index);
        for (const lad_test_factor *x = item.operands; x < item.operands + OPERANDS; x++) {
            const lad_test_factor parts = {x->data, .dtype = lad_dtype_real(x->dtype)};
            const int64_t count =
                x->dtype == LAD_I32 ? 0 : x->rows * x->columns * (parts.dtype == x->dtype ? 1 : 2);
            for (int64_t i = 0; i < count; i++)
                lad_factor_set(&parts, i, 0, draw(&state));
        }
        prepare(l->which->primitive, &l->which->args, &item);
    }
    /* Far from 0, so that every column counts. */
    for (int64_t i = 0; i < probe.length; i++) {
        const double x = draw(&state);
        probe.vectors[i] = x + copysign(1, x);
    }
}

static double tolerance_of(lad_dtype dtype, const lad_matrix_args *args)
{
    if (lad_may_round_inputs(dtype, args))
        return 2 * lad_epsilon(LAD_BF16);
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF)) /* summed in f32, and rounded once */
        return 2 * lad_epsilon(dtype);
    return fmax(TOLERANCE, TOLERANCE_PER_ORDER * (double)lad_least(args->m, args->n)) * lad_epsilon(dtype);
}

static lad_status judge(const block_layout *l, char *given, char *got, random_probe probe, lad_error *err)
{
    const lad_matrix_args *args = &l->which->args;
    for (int64_t index = 0; index < args->count; index++) {
        const batch_item before = item_in(l, given, index), after = item_in(l, got, index);
        const int32_t *info = after.info.data;
        if (info && *info != 0)
            return LAD_FAIL(err, LAD_INTERNAL, "it gives info %d", *info);
        const double error = item_error(l->which->primitive, args, &before, &after, probe);
        if (!(error <= tolerance_of(before.a.dtype, args)))
            return LAD_FAIL(err, LAD_INTERNAL, "its relative error is %.2g", error);
    }
    return LAD_OK;
}

/* A call with its operands on the host, before and after. */
typedef struct residual_test {
    lad_test_arena arena;
    block_layout layout;
    random_probe probe;
    char *given, *got;
} residual_test;

/* Everything up to the wait for the device. */
static void enqueue(residual_test *t, const lad_routine *routine, lad_dtype dtype)
{
    lad_test_arena *arena = &t->arena;
    if (setjmp(arena->leave))
        return;
    const block_layout *l = &t->layout;
    t->given = lad_arena_on_host(arena, l->bytes);
    t->probe.vectors = lad_arena_on_host(arena, PROBE_VECTORS * (size_t)t->probe.length * sizeof(lad_number));
    fill(l, t->given, t->probe);

    char *d_block = lad_arena_on_device(arena, l->bytes);
    t->got = arena->backend->allocate ? lad_arena_on_host(arena, l->bytes) : d_block;
    const lad_matrix_args args = args_of(l->which, item_in(l, d_block, 0));
    lad_call call = {l->which->primitive, dtype, .matrix = &args};
    if (routine->workspace)
        lad_arena_require(arena,
                          routine->workspace(arena->context, &call, &call.workspace_bytes, arena->failure));
    call.workspace = lad_arena_on_device(arena, call.workspace_bytes);
    lad_arena_transfer(arena, true, d_block, t->given, l->bytes);
    lad_arena_require(arena, routine->run(arena->context, &call, arena->failure));
    if (t->got != d_block)
        lad_arena_transfer(arena, false, t->got, d_block, l->bytes);
}

lad_status lad_residual_check(const lad_backend *backend, lad_backend_context *context,
                              const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                              lad_error *err)
{
    residual_test t = {{backend, context, .failure = err},
                       lay_out(which, dtype),
                       .probe.length = lad_longer(lad_longer(which->args.m, which->args.n), which->args.k)};
    enqueue(&t, routine, dtype);
    lad_error late;
    const lad_status finished = backend->finish ? backend->finish(context, &(uint64_t){0}, &late) : LAD_OK;
    if (finished != LAD_OK && (err->status == LAD_OK || finished == LAD_DEVICE_LOST))
        *err = late;
    const lad_status status =
        err->status != LAD_OK ? err->status : judge(&t.layout, t.given, t.got, t.probe, err);
    lad_arena_release(&t.arena);
    return status;
}
