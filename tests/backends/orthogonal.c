/* The kernels for eigh, svd, qr and least squares of small matrices, on hard input, at each level that this
 * processor runs. */
#include "backends/cpu/small/orthogonal.h"
#include "backends/cpu/cpu.h"
#include "backends/selftest/trial.h"
#include "tests/backends/hard_matrices.h"
#include "tests/backends/subject.h"
#include "tests/support/check_main.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ORDER LAD_SMALL_MAX_ORDER
#define MAX_SIZE (MAX_ORDER * MAX_ORDER)
#define MAX_RESIDUAL 30

LAD_LANE_TABLE(lad_orthogonal_kernels, lad_orthogonal);

static const int64_t orders[] = {1, 2, 3, 4, 5, 7, 8, 11, 16, 21, 32};
static subject cpu;

/* Gives false if the processor lacks the level. */
static bool open_at(int rank)
{
    setenv(LAD_SMALL_VARIABLE, (const char *[]){"baseline", "avx2", "avx512"}[rank], 1);
    cpu = subject_open(&lad_cpu_backend, 1);
    if (cpu.context->level->rank == rank)
        return true;
    subject_close(&cpu);
    return false;
}

static const lad_routine *routine_of(lad_primitive primitive)
{
    const lad_routine *routine = subject_routine(&lad_cpu_backend, primitive);
    while (routine->primitive != primitive || routine->run != lad_cpu_run_small_orthogonal)
        routine++;
    return routine;
}

static void run(lad_call call)
{
    static _Alignas(LAD_ALIGNMENT) char workspace[1 << 23];
    const lad_routine *routine = routine_of(call.primitive);
    lad_error err;
    call.workspace = workspace;
    if (routine->workspace)
        ck_assert_int_eq(routine->workspace(cpu.context, &call, &call.workspace_bytes, &err), LAD_OK);
    if (call.workspace_bytes > sizeof workspace || routine->run(cpu.context, &call, &err) != LAD_OK)
        ck_abort_msg("%s fails", routine->name);
}

static void fail_trial(void *user, const lad_error *failure)
{
    ck_abort_msg("%s: %s", (const char *)user, failure->message);
}

START_TEST(every_order_keeps_the_contract)
{
    static const lad_primitive primitives[] = {LAD_SYEVD, LAD_GESVD, LAD_FUSED_QR, LAD_FUSED_LSTSQ};
    if (!open_at(_i))
        return;
    for (size_t p = 0; p < LAD_COUNT_OF(primitives); p++) {
        const lad_routine *routine = routine_of(primitives[p]);
        for (int64_t n = 1; n <= MAX_ORDER; n++) {
            for (lad_dtype dtype = LAD_F32; dtype <= LAD_C128; dtype++) {
                const int64_t lanes = LAD_LANE_INSTANCE(lad_orthogonal, cpu.context->level, dtype)->lanes;
                const lad_trial_plan plan = {n <= 6 ? 2 * lanes + 1 : 2,
                                             (n + dtype) % 3 ? 1 + (n * 7 + dtype) % MAX_ORDER : n,
                                             n,
                                             1 + n * 5 % MAX_ORDER,
                                             n <= 6 ? 4 : 1,
                                             (uint64_t)(n * 8 + dtype)};
                if (lad_dtype_in(dtype, routine->dtypes))
                    ck_assert_int_eq(lad_trials_run(cpu.backend, cpu.context, routine, dtype, plan,
                                                    fail_trial, (void *)routine->name),
                                     LAD_OK);
            }
        }
    }
    subject_close(&cpu);
}
END_TEST

/* Packed matrices of any dtype. */
typedef struct batch {
    lad_number room[KINDS * MAX_SIZE];
} batch;

static lad_test_factor matrix_at(batch *b, lad_dtype dtype, int64_t rows, int64_t columns, int64_t index)
{
    return (lad_test_factor){(char *)b->room + (size_t)(index * rows * columns) * lad_dtype_bytes(dtype),
                             dtype, rows, columns, .ld = rows};
}

/* a = left diag(values) right, where eigh has no `right` and qr no values. */
typedef struct factors {
    batch left, values, right;
    int32_t info[KINDS];
} factors;

typedef struct problem {
    lad_primitive primitive;
    lad_dtype dtype;
    int64_t m, n;
    batch a;
} problem;

static int64_t inner_of(const problem *p)
{
    return lad_least(p->m, p->n);
}

/* With `kernel_alone`, LAPACK gets no turn. */
static void decompose(problem *p, int64_t first, int64_t count, bool kernel_alone, factors *f)
{
    static batch copy;
    const int64_t m = p->m, n = p->n, r = inner_of(p);
    void *a = p->primitive == LAD_SYEVD ? f->left.room : copy.room;
    memcpy(a, matrix_at(&p->a, p->dtype, m, n, first).data,
           (size_t)(count * m * n) * lad_dtype_bytes(p->dtype));
    const lad_matrix_args matrix = {count,
                                    m,
                                    n,
                                    .a = {a, m, m * n},
                                    .b = {f->left.room, m, m * r},
                                    .c = {f->right.room, n, n * n},
                                    .values = f->values.room,
                                    .values_stride = n,
                                    .info = f->info,
                                    .part = n % 2 ? LAD_PART_UPPER : LAD_PART_LOWER,
                                    .vectors = LAD_VECTORS_THIN};
    const lad_fused_args fused = {
        count,          m, n, r, .a = {a, m * n}, .c = {f->left.room, m * r}, .out = {f->right.room, r * n},
        .info = f->info};
    const lad_call call = {p->primitive, p->dtype, .matrix = &matrix};
    const lad_orthogonal_kernels *kernels = LAD_LANE_INSTANCE(lad_orthogonal, cpu.context->level, p->dtype);
    if (p->primitive == LAD_FUSED_QR)
        run((lad_call){p->primitive, p->dtype, .fused = &fused});
    else if (kernel_alone)
        (p->primitive == LAD_SYEVD ? kernels->syevd : kernels->gesvd)(&call, 0, count);
    else
        run(call);
}

static void require(bool holds, const problem *p, int kind, const char *what)
{
    if (!holds)
        ck_abort_msg("%s in %s at %s, %d x %d, kind %d: %s", routine_of(p->primitive)->name,
                     lad_dtype_label(p->dtype), cpu.context->level->name, (int)p->m, (int)p->n, kind, what);
}

static void copy_out(lad_number *to, lad_test_factor from, bool adjoint, double scale)
{
    for (int64_t j = 0; j < from.columns; j++)
        for (int64_t i = 0; i < from.rows; i++)
            if (adjoint)
                to[j + i * from.columns] = conj(lad_factor_get(&from, i, j)) * scale;
            else
                to[i + j * from.rows] = lad_factor_get(&from, i, j) * scale;
}

/* The Frobenius norm of target - x y. Without a target it is the identity. */
static double distance(const lad_number *target, const lad_number *x, const lad_number *y, int64_t m,
                       int64_t inner, int64_t n)
{
    double squares = 0;
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < m; i++) {
            lad_number sum = target ? target[i + j * m] : i == j;
            for (int64_t k = 0; k < inner; k++)
                sum -= x[i + k * m] * y[k + j * inner];
            squares += lad_squared_modulus(sum);
        }
    }
    return sqrt(squares);
}

static void judge(problem *p, factors *f, int kind)
{
    const int64_t m = p->m, n = p->n, r = inner_of(p);
    const bool is_qr = p->primitive == LAD_FUSED_QR;
    const double bound = MAX_RESIDUAL * (double)m * lad_epsilon(p->dtype),
                 unit = 1 / hard_matrix_scale(kind, p->dtype);
    const lad_test_factor left = matrix_at(&f->left, p->dtype, m, r, kind),
                          right =
                              p->primitive == LAD_SYEVD ? left : matrix_at(&f->right, p->dtype, r, n, kind),
                          values = matrix_at(&f->values, lad_dtype_real(p->dtype), r, 1, kind);
    lad_number a[MAX_SIZE], x[MAX_SIZE], y[MAX_SIZE], adjoint[MAX_SIZE];
    require(f->info[kind] == 0, p, kind, "info");
    copy_out(a, matrix_at(&p->a, p->dtype, m, n, kind), false, unit);
    copy_out(x, left, false, 1);
    copy_out(adjoint, left, true, 1);
    require(distance(NULL, adjoint, x, r, m, r) < bound, p, kind, "orthogonality on the left");
    copy_out(y, right, p->primitive == LAD_SYEVD, is_qr ? unit : 1);
    copy_out(adjoint, right, true, 1);
    require(p->primitive != LAD_GESVD || distance(NULL, y, adjoint, n, n, n) < bound, p, kind,
            "orthogonality on the right");
    for (int64_t k = 0; !is_qr && k < r; k++) {
        const double value = creal(lad_factor_get(&values, k, 0)),
                     next = k + 1 < r ? creal(lad_factor_get(&values, k + 1, 0)) : NAN;
        require(p->primitive == LAD_SYEVD ? !(next < value) : !(next > value) && !signbit(value), p, kind,
                "the order");
        for (int64_t i = 0; i < m; i++)
            x[i + k * m] *= value * unit;
    }
    require(distance(a, x, y, m, r, n) <= bound * distance(a, x, y, m, 0, n), p, kind, "the residual");
}

static bool is_same(batch *together, batch *alone, lad_dtype dtype, int64_t size, int kind)
{
    return memcmp(matrix_at(together, dtype, size, 1, kind).data, alone->room,
                  (size_t)size * lad_dtype_bytes(dtype)) == 0;
}

/* A batch has one matrix of each kind. The kernels must not leave those before CONSTANT to LAPACK. */
static void try_kinds(problem *p)
{
    static factors together, alone;
    const int64_t r = inner_of(p);
    for (int kind = 0; kind < KINDS; kind++) {
        const lad_test_factor a = matrix_at(&p->a, p->dtype, p->m, p->n, kind);
        hard_matrix_fill(&a, kind, p->primitive == LAD_SYEVD);
    }
    decompose(p, 0, CONSTANT, true, &together);
    for (int kind = 0; kind < CONSTANT; kind++)
        require(together.info[kind] == 0, p, kind, "it is left to LAPACK");
    decompose(p, 0, KINDS, false, &together);
    for (int kind = 0; kind < KINDS; kind++) {
        judge(p, &together, kind);
        decompose(p, kind, 1, false, &alone);
        require(is_same(&together.left, &alone.left, p->dtype, p->m * r, kind) &&
                    (p->primitive == LAD_SYEVD ||
                     is_same(&together.right, &alone.right, p->dtype, r * p->n, kind)) &&
                    (p->primitive == LAD_FUSED_QR ||
                     is_same(&together.values, &alone.values, lad_dtype_real(p->dtype), r, kind)),
                p, kind, "its bits differ when it is alone");
    }
}

START_TEST(hard_matrices_are_decomposed_alike_alone_and_together)
{
    static problem p;
    if (!open_at(_i))
        return;
    for (p.dtype = LAD_F32; p.dtype <= LAD_C128; p.dtype++) {
        for (size_t o = 0; o < LAD_COUNT_OF(orders); o++) {
            const int64_t order = orders[o], longer = lad_least(order + (order + p.dtype) % 3, MAX_ORDER);
            p.primitive = LAD_SYEVD;
            p.m = p.n = order;
            try_kinds(&p);
            p.primitive = LAD_GESVD;
            p.m = longer;
            try_kinds(&p);
            p.primitive = LAD_FUSED_QR;
            p.m = o % 2 ? longer : order;
            p.n = longer + order - p.m;
            try_kinds(&p);
        }
    }
    subject_close(&cpu);
}
END_TEST

/* The moduli of the values multiply to a determinant that is known, and each must have its digits for that.
 */
static void require_product(problem *p, int kind, double log2_product)
{
    static factors f;
    decompose(p, 0, 1, false, &f);
    const lad_test_factor values = matrix_at(&f.values, lad_dtype_real(p->dtype), p->n, 1, 0);
    double ratio = 1;
    for (int64_t k = 0; k < p->n; k++) {
        int exponent;
        ratio *= frexp(cabs(lad_factor_get(&values, k, 0)), &exponent);
        log2_product -= exponent;
    }
    require(fabs(ratio / exp2(log2_product) - 1) < 200 * (double)p->n * lad_epsilon(p->dtype), p, kind,
            "a small value has lost its digits");
}

/* b is bidiagonal, and eigh gets b^T b. It is graded down, graded up, or has a block that is far too small
 * for the kernel; or it hides its one small singular value behind a diagonal of ones. */
static void try_small_values(problem *p, int kind)
{
    const int64_t n = p->n;
    const double depth = (lad_dtype_real(p->dtype) == LAD_F32 ? 1 : 8) * (kind == TINY_BLOCK ? 50 : 24);
    const lad_test_factor a = matrix_at(&p->a, p->dtype, n, n, 0);
    double d[MAX_ORDER], e[MAX_ORDER], log2_product = 0;
    for (int64_t k = 0; k < n; k++) {
        const double place = (double)(kind == GRADED_UP ? n - 1 - k : k) / (double)n;
        const double exponent = kind == TINY_BLOCK ? (k ? -depth - 10 : 0)
                                : kind == CONSTANT ? 0
                                                   : -round(depth * place);
        d[k] = exp2(exponent);
        log2_product += exponent;
    }
    for (int64_t k = 0; k + 1 < n; k++)
        e[k] = kind == CONSTANT ? 2 : kind == TINY_BLOCK && k == 0 ? 0 : fmin(d[k], d[k + 1]) / 2;
    const bool squares = p->primitive == LAD_SYEVD;
    memset(p->a.room, 0, sizeof(lad_number[MAX_SIZE]));
    for (int64_t k = 0; k < n; k++) {
        lad_factor_set(&a, k, k, squares ? d[k] * d[k] + (k ? e[k - 1] * e[k - 1] : 0) : d[k]);
        if (k + 1 < n)
            lad_factor_set(&a, k, k + 1, squares ? d[k] * e[k] : e[k]);
        if (k + 1 < n && squares)
            lad_factor_set(&a, k + 1, k, d[k] * e[k]);
    }
    require_product(p, kind, (1 + squares) * log2_product);
}

START_TEST(small_values_of_a_band_keep_their_digits)
{
    static problem p;
    if (!open_at(_i))
        return;
    for (p.dtype = LAD_F32; p.dtype <= LAD_C128; p.dtype++) {
        for (p.m = p.n = 2; p.n <= 24; p.m = p.n += 1 + p.n / 4) {
            p.primitive = LAD_SYEVD;
            try_small_values(&p, GRADED_DOWN);
            try_small_values(&p, GRADED_UP);
            try_small_values(&p, TINY_BLOCK);
            p.primitive = LAD_GESVD;
            try_small_values(&p, GRADED_DOWN);
            try_small_values(&p, GRADED_UP);
            try_small_values(&p, TINY_BLOCK);
            try_small_values(&p, CONSTANT);
        }
    }
    subject_close(&cpu);
}
END_TEST

/* a's own columns are the right-hand sides, so a tall one's solution is the identity. */
static void solve(problem *p, int64_t first, int64_t count, factors *f)
{
    const lad_packed a = {matrix_at(&p->a, p->dtype, p->m, p->n, first).data, p->m * p->n, false};
    const lad_fused_args args = {
        count, p->m, p->n, p->n, a, a, .out = {f->left.room, p->n * p->n}, .info = f->info, .alpha = 1e-4};
    run((lad_call){LAD_FUSED_LSTSQ, p->dtype, .fused = &args});
}

START_TEST(least_squares_are_solved_only_where_the_rank_is_clear)
{
    static problem p = {LAD_FUSED_LSTSQ, .m = 13, .n = 9};
    static factors together, alone;
    if (!open_at(_i))
        return;
    for (p.dtype = LAD_F64; p.dtype <= LAD_C128; p.dtype += LAD_C128 - LAD_F64) {
        for (int kind = 0; kind < KINDS; kind++) {
            const lad_test_factor a = matrix_at(&p.a, p.dtype, p.m, p.n, kind);
            hard_matrix_fill(&a, kind, false);
        }
        solve(&p, 0, KINDS, &together);
        for (int kind = 0; kind < KINDS; kind++) {
            const bool is_solved = together.info[kind] == 0;
            if (kind == RANDOM || kind == ORTHOGONAL || kind == TWO_CLUSTERS)
                require(is_solved, &p, kind, "it is left to a retry");
            if (kind == ZEROS || kind == HALF_RANK || kind == GEOMETRIC || kind == HALF_GEOMETRIC ||
                kind == CONSTANT)
                require(together.info[kind] == LAD_INFO_RETRY, &p, kind, "it is taken to have full rank");
            solve(&p, kind, 1, &alone);
            require(alone.info[0] == together.info[kind] &&
                        (!is_solved || is_same(&together.left, &alone.left, p.dtype, p.n * p.n, kind)),
                    &p, kind, "its bits differ when it is alone");
            lad_number x[MAX_SIZE], a[MAX_SIZE];
            copy_out(x, matrix_at(&alone.left, p.dtype, p.n, p.n, 0), false, 1);
            copy_out(a, matrix_at(&p.a, p.dtype, p.m, p.n, kind), false,
                     1 / hard_matrix_scale(kind, p.dtype));
            require(!is_solved || distance(a, a, x, p.m, p.n, p.n) <=
                                      MAX_RESIDUAL * DBL_EPSILON * distance(a, a, x, p.m, 0, p.n),
                    &p, kind, "the residual");
        }
    }
    subject_close(&cpu);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("orthogonal");
    TCase *tests = tcase_create("orthogonal");
    const int levels = LAD_COUNT_OF(lad_orthogonal);
    tcase_add_loop_test(tests, every_order_keeps_the_contract, 0, levels);
    tcase_add_loop_test(tests, hard_matrices_are_decomposed_alike_alone_and_together, 0, levels);
    tcase_add_loop_test(tests, small_values_of_a_band_keep_their_digits, 0, levels);
    tcase_add_loop_test(tests, least_squares_are_solved_only_where_the_rank_is_clear, 0, levels);
    tcase_set_timeout(tests, 120);
    suite_add_tcase(suite, tests);
    return suite;
}
