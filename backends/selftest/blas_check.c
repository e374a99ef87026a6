/* Each result must make two products of matrices equal, as in P A = L U. Both sides are applied to one random
 * vector (Freivalds' check), which takes O(n^2) steps and no call to the library. */
#include "backends/selftest/blas_check.h"

#include "backends/random.h"
#include "backends/selftest/operand.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_EXTENT = 811, MOST_ELEMENTS = 263 * 211, MOST_MATRICES = 6, MOST_START = 4093 };
/* In epsilons. One wrong element in the largest f32 matrix still comes to ten times as much. */
#define TOLERANCE 1000

/* Column-major and packed, unless it is a corner of another. The last fields say how a product reads it. */
typedef struct matrix {
    void *data;
    lad_dtype dtype;
    int64_t rows, columns, ld;
    lad_part part;
    bool unit_diagonal, adjoint;
    bool is_diagonal; /* its one column stands for a diagonal matrix */
} matrix;

typedef struct checker {
    const lad_backend *backend;
    lad_backend_context *context;
    lad_error *err;
    lad_dtype dtype;
    int matrices_used;
    int64_t draws;
    double probe[MOST_EXTENT];
    /* Parts of elements in [-1, 1), in each precision. Matrices are copied from here. */
    double doubles[MOST_START + 2 * MOST_ELEMENTS];
    float floats[MOST_START + 2 * MOST_ELEMENTS];
    lad_number room[MOST_MATRICES][MOST_ELEMENTS];
} checker;

static inline lad_number get(const matrix *a, int64_t row, int64_t column)
{
    const int64_t at = row + column * a->ld;
    switch (a->dtype) {
    case LAD_F32:
        return ((const float *)a->data)[at];
    case LAD_F64:
        return ((const double *)a->data)[at];
    case LAD_C64:
        return ((const float _Complex *)a->data)[at];
    default:
        return ((const lad_number *)a->data)[at];
    }
}

static inline void set(const matrix *a, int64_t row, int64_t column, lad_number value)
{
    const int64_t at = row + column * a->ld;
    if (a->dtype == LAD_F32)
        ((float *)a->data)[at] = (float)creal(value);
    else if (a->dtype == LAD_F64)
        ((double *)a->data)[at] = creal(value);
    else if (a->dtype == LAD_C64)
        ((float _Complex *)a->data)[at] = (float _Complex)value;
    else
        ((lad_number *)a->data)[at] = value;
}

static size_t bytes_of(const matrix *a)
{
    return (size_t)(a->rows * a->columns) * lad_dtype_bytes(a->dtype);
}

/* Random, also as an output, so that what a routine leaves unwritten is wrong. It lasts as long as its case.
 */
static matrix drawn(checker *c, lad_dtype dtype, int64_t rows, int64_t columns)
{
    const matrix a = {c->room[c->matrices_used++], dtype, rows, columns, .ld = rows};
    const int64_t start = ++c->draws * 997 % MOST_START;
    memcpy(a.data, lad_dtype_real(dtype) == LAD_F32 ? (void *)(c->floats + start) : c->doubles + start,
           bytes_of(&a));
    return a;
}

static matrix copy_of(checker *c, matrix a)
{
    a.data = memcpy(c->room[c->matrices_used++], a.data, bytes_of(&a));
    return a;
}

/* Hermitian and positive definite. Its triangles are well conditioned, with a unit diagonal too. */
static matrix drawn_positive(checker *c, int64_t n)
{
    const matrix a = drawn(c, c->dtype, n, n);
    const double scale = 1 / (3 * sqrt((double)n));
    for (int64_t j = 0; j < n; j++) {
        set(&a, j, j, 1.5 + creal(get(&a, j, j)) / 2);
        for (int64_t i = j + 1; i < n; i++) {
            const lad_number below = scale * get(&a, i, j);
            set(&a, i, j, below);
            set(&a, j, i, conj(below));
        }
    }
    return a;
}

static matrix drawn_diagonal(checker *c, lad_dtype dtype, int64_t n)
{
    matrix values = drawn(c, dtype, n, 1);
    values.is_diagonal = true;
    return values;
}

static matrix after(lad_trans trans, matrix a)
{
    a.adjoint = trans != LAD_TRANS_N;
    return a;
}

static matrix triangle(lad_part part, bool unit_diagonal, matrix a)
{
    a.part = part;
    a.unit_diagonal = unit_diagonal;
    return a;
}

static matrix corner(int64_t rows, int64_t columns, matrix a)
{
    a.rows = rows;
    a.columns = columns;
    return a;
}

typedef struct vector {
    lad_number at[MOST_EXTENT]; /* zero past its length */
} vector;

static void multiply(const matrix *a, vector *x)
{
    vector y = {0};
    for (int64_t i = 0; a->is_diagonal && i < a->rows; i++)
        y.at[i] = get(a, i, 0) * x->at[i];
    for (int64_t j = 0; !a->is_diagonal && j < a->columns; j++) {
        const int64_t first = a->part == LAD_PART_LOWER ? j + a->unit_diagonal : 0;
        const int64_t end = a->part == LAD_PART_UPPER ? j + !a->unit_diagonal : a->rows;
        lad_number sum = a->unit_diagonal ? x->at[j] : 0;
        for (int64_t i = first; a->adjoint && i < end; i++)
            sum += conj(get(a, i, j)) * x->at[i];
        for (int64_t i = first; !a->adjoint && i < end; i++)
            y.at[i] += get(a, i, j) * x->at[j];
        y.at[j] += sum;
    }
    *x = y;
}

typedef struct product {
    matrix factors[3]; /* as many as have data; none for the identity */
} product;
#define PRODUCT(...) ((product){{__VA_ARGS__}})

static lad_status require_equal(checker *c, int64_t columns, product left, product right)
{
    vector x = {0};
    for (int64_t i = 0; i < columns; i++)
        x.at[i] = c->probe[i];
    vector y = x;
    for (size_t f = LAD_COUNT_OF(left.factors); f-- > 0;) {
        if (left.factors[f].data)
            multiply(&left.factors[f], &x);
        if (right.factors[f].data)
            multiply(&right.factors[f], &y);
    }
    double gap = 0, size = 0;
    for (int i = 0; i < MOST_EXTENT; i++) {
        gap += creal((x.at[i] - y.at[i]) * conj(x.at[i] - y.at[i]));
        size += creal(x.at[i] * conj(x.at[i]));
    }
    const double error = sqrt(gap / size);
    if (error <= TOLERANCE * lad_trial_epsilon(c->dtype))
        return LAD_OK;
    return LAD_FAIL(c->err, LAD_INTERNAL, "its relative error is %.2g", error);
}

static lad_status require_orthonormal(checker *c, matrix q)
{
    return require_equal(c, q.columns, (product){0}, PRODUCT(after(LAD_TRANS_C, q), q));
}

static lad_matrices batch(matrix a)
{
    return (lad_matrices){a.data, a.ld, a.ld * a.columns};
}

static lad_status run(checker *c, lad_primitive primitive, lad_matrix_args args)
{
    const lad_routine *routine = c->backend->routines;
    while (routine->primitive != primitive)
        routine++;
    int32_t info = 0;
    args.count = 1;
    args.info = &info;
    args.alpha[0] = 1;
    lad_call call = {.primitive = primitive, .dtype = c->dtype, .matrix = &args};
    if (routine->workspace)
        LAD_TRY(routine->workspace(c->context, &call, &call.workspace_bytes, c->err));
    if (posix_memalign(&call.workspace, LAD_ALIGNMENT, call.workspace_bytes) != 0)
        return LAD_FAIL(c->err, LAD_QUOTA_EXCEEDED, "out of memory");
    const lad_status status = routine->run(c->context, &call, c->err);
    free(call.workspace);
    return status == LAD_OK && info != 0 ? LAD_FAIL(c->err, LAD_INTERNAL, "it gives info %d", info) : status;
}

static lad_status check_gemm(checker *c, lad_matrix_args args)
{
    const matrix a = args.trans_a ? drawn(c, c->dtype, args.k, args.m) : drawn(c, c->dtype, args.m, args.k),
                 b = args.trans_b ? drawn(c, c->dtype, args.n, args.k) : drawn(c, c->dtype, args.k, args.n),
                 ab = drawn(c, c->dtype, args.m, args.n);
    args.a = batch(a), args.b = batch(b), args.c = batch(ab);
    LAD_TRY(run(c, LAD_GEMM, args));
    return require_equal(c, args.n, PRODUCT(after(args.trans_a, a), after(args.trans_b, b)), PRODUCT(ab));
}

static lad_status check_trsm(checker *c, lad_matrix_args args)
{
    const matrix a = after(args.trans_a, triangle(args.part, args.unit_diagonal,
                                                  drawn_positive(c, args.right ? args.n : args.m))),
                 b = drawn(c, c->dtype, args.m, args.n), x = copy_of(c, b);
    args.a = batch(a), args.b = batch(x);
    LAD_TRY(run(c, LAD_TRSM, args));
    return require_equal(c, args.n, PRODUCT(b), args.right ? PRODUCT(x, a) : PRODUCT(a, x));
}

static lad_status check_potrf(checker *c, lad_matrix_args args)
{
    const matrix a = drawn_positive(c, args.n), factor = triangle(args.part, false, copy_of(c, a)),
                 adjoint = after(LAD_TRANS_C, factor);
    const bool lower = args.part == LAD_PART_LOWER;
    for (int64_t j = 0; j < args.n; j++)
        for (int64_t i = 0; i < j; i++)
            set(&factor, lower ? i : j, lower ? j : i, 0);
    args.a = batch(factor);
    LAD_TRY(run(c, LAD_POTRF, args));
    return require_equal(c, args.n, PRODUCT(a), lower ? PRODUCT(factor, adjoint) : PRODUCT(adjoint, factor));
}

static lad_status check_getrf(checker *c, lad_matrix_args args)
{
    const matrix a = drawn(c, c->dtype, args.n, args.n), lu = copy_of(c, a);
    int32_t pivots[MOST_EXTENT] = {0};
    args.a = batch(lu), args.pivots = pivots;
    LAD_TRY(run(c, LAD_GETRF, args));
    for (int64_t i = 0; i < args.n; i++) {
        if (pivots[i] <= i || pivots[i] > args.n)
            return LAD_FAIL(c->err, LAD_INTERNAL, "a pivot is out of range");
        for (int64_t j = 0; j < args.n; j++) {
            const lad_number held = get(&a, i, j);
            set(&a, i, j, get(&a, pivots[i] - 1, j));
            set(&a, pivots[i] - 1, j, held);
        }
    }
    return require_equal(c, args.n, PRODUCT(a),
                         PRODUCT(triangle(LAD_PART_LOWER, true, lu), triangle(LAD_PART_UPPER, false, lu)));
}

/* GEQRF, then ORGQR with all its reflectors, and ORMQR with the first k. */
static lad_status check_qr(checker *c, lad_matrix_args args)
{
    const matrix a = drawn(c, c->dtype, args.m, args.n), factored = copy_of(c, a),
                 b = drawn(c, c->dtype, args.m, args.k), reflected = copy_of(c, b);
    args.a = batch(factored), args.values = drawn_diagonal(c, c->dtype, args.n).data;
    LAD_TRY(run(c, LAD_GEQRF, args));
    const matrix q = copy_of(c, factored);
    lad_matrix_args forming = args;
    forming.a = batch(q), forming.k = args.n;
    LAD_TRY(run(c, LAD_ORGQR, forming));
    LAD_TRY(require_equal(c, args.n, PRODUCT(a), PRODUCT(q, triangle(LAD_PART_UPPER, false, factored))));
    LAD_TRY(require_orthonormal(c, q));

    args.b = batch(reflected), args.n = args.k, args.trans_a = LAD_TRANS_C;
    LAD_TRY(run(c, LAD_ORMQR, args));
    return require_equal(c, args.k, PRODUCT(after(LAD_TRANS_C, corner(args.m, args.k, q)), b),
                         PRODUCT(corner(args.k, args.k, reflected)));
}

static lad_status check_syevd(checker *c, lad_matrix_args args)
{
    const matrix a = drawn_positive(c, args.n), v = copy_of(c, a),
                 w = drawn_diagonal(c, lad_dtype_real(c->dtype), args.n);
    args.a = batch(v), args.values = w.data, args.vectors = LAD_VECTORS_THIN;
    LAD_TRY(run(c, LAD_SYEVD, args));
    LAD_TRY(require_orthonormal(c, v));
    return require_equal(c, args.n, PRODUCT(a, v), PRODUCT(v, w));
}

static lad_status check_geev(checker *c, lad_matrix_args args)
{
    const matrix a = drawn(c, c->dtype, args.n, args.n),
                 v = drawn(c, lad_dtype_complex(c->dtype), args.n, args.n),
                 w = drawn_diagonal(c, v.dtype, args.n);
    args.a = batch(copy_of(c, a)), args.b = batch(v), args.values = w.data, args.vectors = LAD_VECTORS_THIN;
    LAD_TRY(run(c, LAD_GEEV, args));
    return require_equal(c, args.n, PRODUCT(a, v), PRODUCT(v, w));
}

static lad_status check_gesvd(checker *c, lad_matrix_args args)
{
    const matrix a = drawn(c, c->dtype, args.m, args.n), u = drawn(c, c->dtype, args.m, args.n),
                 s = drawn_diagonal(c, lad_dtype_real(c->dtype), args.n),
                 vh = drawn(c, c->dtype, args.n, args.n);
    args.a = batch(copy_of(c, a)), args.b = batch(u), args.c = batch(vh), args.values = s.data;
    args.vectors = LAD_VECTORS_THIN;
    LAD_TRY(run(c, LAD_GESVD, args));
    LAD_TRY(require_orthonormal(c, u));
    LAD_TRY(require_orthonormal(c, vh));
    return require_equal(c, args.n, PRODUCT(a), PRODUCT(u, s, vh));
}

/* Extents are odd, so that the kernels' edges run too. OpenBLAS has other kernels for products with
 * m n k up to a million, and cuts an extent into blocks of up to 768. LAPACK's QR is blocked past 128
 * columns, and its eigenvalues and SVD are divided and conquered past 25. */
static const struct {
    const char *name;
    lad_status (*check)(checker *c, lad_matrix_args args);
    lad_matrix_args args;
} cases[] = {
    {"gemm", check_gemm, {.m = 263, .n = 211, .k = 203}},
    {"gemm", check_gemm, {.m = MOST_EXTENT, .n = 41, .k = 37, .trans_b = LAD_TRANS_C}},
    {"gemm",
     check_gemm,
     {.m = 37, .n = MOST_EXTENT, .k = 41, .trans_a = LAD_TRANS_C, .trans_b = LAD_TRANS_C}},
    {"gemm", check_gemm, {.m = 41, .n = 37, .k = MOST_EXTENT, .trans_a = LAD_TRANS_C}},
    {"gemm", check_gemm, {.m = 79, .n = 47, .k = 43}},
    {"gemm", check_gemm, {.m = 131, .n = 1, .k = 79}},
    {"gemm", check_gemm, {.m = 79, .n = 1, .k = 131, .trans_a = LAD_TRANS_C}},
    {"trsm", check_trsm, {.m = 101, .n = 47, .part = LAD_PART_LOWER, .unit_diagonal = true}},
    {"trsm", check_trsm, {.m = 101, .n = 47, .part = LAD_PART_LOWER, .trans_a = LAD_TRANS_C}},
    {"trsm", check_trsm, {.m = 47, .n = 101, .part = LAD_PART_UPPER, .right = true}},
    {"trsm", check_trsm, {.m = 47, .n = 101, .part = LAD_PART_UPPER, .right = true, .trans_a = LAD_TRANS_C}},
    {"trsm", check_trsm, {.m = 79, .n = 1, .part = LAD_PART_UPPER}},
    {"potrf", check_potrf, {.m = 139, .n = 139, .part = LAD_PART_LOWER}},
    {"potrf", check_potrf, {.m = 139, .n = 139, .part = LAD_PART_UPPER}},
    {"getrf", check_getrf, {.m = 211, .n = 211}},
    {"qr", check_qr, {.m = 133, .n = 129, .k = 35}},
    {"syevd", check_syevd, {.m = 47, .n = 47, .part = LAD_PART_LOWER}},
    {"geev", check_geev, {.m = 37, .n = 37}},
    {"gesvd", check_gesvd, {.m = 53, .n = 41}},
};

static void draw_numbers(checker *c)
{
    for (size_t i = 0; i < LAD_COUNT_OF(c->doubles); i++) {
        uint64_t bits[2];
        lad_philox(0, i, bits);
        c->doubles[i] = (double)(int64_t)bits[0] * 0x1p-63;
        c->floats[i] = (float)c->doubles[i];
    }
    /* Far from 0, so that every column counts. */
    for (int i = 0; i < MOST_EXTENT; i++)
        c->probe[i] = c->doubles[i] + copysign(1, c->doubles[i]);
}

static lad_status check_dtype(checker *c, lad_blas_case *current)
{
    for (size_t i = 0; i < LAD_COUNT_OF(cases); i++) {
        const lad_matrix_args args = cases[i].args;
        snprintf(current->text, sizeof current->text, "%s in %s (%d x %d)", cases[i].name,
                 lad_dtype_label(c->dtype), (int)args.m, (int)args.n);
        c->matrices_used = 0;
        LAD_TRY(cases[i].check(c, args));
    }
    return LAD_OK;
}

lad_status lad_blas_check(const lad_backend *backend, lad_backend_context *context, lad_blas_case *current,
                          lad_error *err)
{
    checker *c = malloc(sizeof *c);
    if (!c)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "out of memory");
    c->backend = backend, c->context = context, c->err = err, c->draws = 0;
    draw_numbers(c);
    lad_status status = LAD_OK;
    for (c->dtype = 0; c->dtype < LAD_DTYPE_COUNT && status == LAD_OK; c->dtype++)
        if (lad_dtype_in(c->dtype, LAD_DTYPES_LAPACK))
            status = check_dtype(c, current);
    free(c);
    return status;
}
