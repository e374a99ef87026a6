#include "backends/ops/algebra/steps.h"

#include "backends/ops/algebra/view.h"
#include "protocol/least.h"

/* Libraries are fastest on blocks whose extents are multiples of this. */
#define BLOCK_GRAIN INT64_C(64)
/* A triangle is not halved below this order while it has several right-hand sides to part instead. */
#define LEAST_HALVED_ORDER 256
/* Halving a wider matrix is quicker than OpenBLAS's own LU, which fetches each column again for every panel's
 * row swaps. */
#define WIDEST_HOST_LU 128
/* A host that fuses a factorization of this order has kernels that are quicker than its library up to there.
 */
#define HOST_KERNEL_ORDER 1024
#define PIVOTS_AT_ONCE 1024

typedef struct stepper {
    lad_exec *x;
    lad_dtype dtype;
    bool on_host;
} stepper;

static lad_call call_of(const stepper *s, lad_primitive primitive, const lad_matrix_args *args)
{
    return (lad_call){.primitive = primitive, .dtype = s->dtype, .matrix = args};
}

static void run(const stepper *s, lad_primitive primitive, const lad_matrix_args *args)
{
    lad_exec_call(s->x, call_of(s, primitive, args));
}

/* 0 for a call that fails, or would. */
static double steps_in(const stepper *s, lad_primitive primitive, const lad_matrix_args *args)
{
    const lad_dispatcher *dispatcher = s->x->dispatcher;
    const lad_call call = call_of(s, primitive, args);
    const lad_routine *routine = s->x->status == LAD_OK ? lad_dispatcher_choose(dispatcher, &call) : NULL;
    return routine ? lad_dispatcher_time_ns(dispatcher, routine, &call) / dispatcher->step_ns : 0;
}

bool lad_has_middling_kernels(const lad_exec *x, lad_dtype dtype)
{
    const lad_fused_args args = {.count = 1, .m = HOST_KERNEL_ORDER, .n = HOST_KERNEL_ORDER, .alpha = 1};
    return lad_dispatcher_choose(x->dispatcher, &(lad_call){LAD_FUSED_LU, dtype, .fused = &args}) != NULL;
}

static bool is_quicker_in_halves(const stepper *s, lad_primitive primitive, const lad_matrix_args *args)
{
    if (!s->on_host || args->count > 1)
        return false;
    if (primitive == LAD_GETRF)
        return args->n > WIDEST_HOST_LU && (args->m > HOST_KERNEL_ORDER || args->n > HOST_KERNEL_ORDER ||
                                            !lad_has_middling_kernels(s->x, s->dtype));
    const int64_t order = args->right ? args->n : args->m;
    return (primitive == LAD_POTRF || (primitive == LAD_TRSM && lad_least(args->m, args->n) > 1)) &&
           order > HOST_KERNEL_ORDER && lad_has_middling_kernels(s->x, s->dtype);
}

static bool is_one_call(const stepper *s, lad_primitive primitive, const lad_matrix_args *args)
{
    return !is_quicker_in_halves(s, primitive, args) && steps_in(s, primitive, args) <= 1;
}

static int64_t half_of(int64_t extent)
{
    return extent < 2 * BLOCK_GRAIN ? extent / 2 : (extent / BLOCK_GRAIN + 1) / 2 * BLOCK_GRAIN;
}

/* The block of op(matrix) that starts at (row, column). */
static lad_matrices block_at(const stepper *s, lad_matrices matrix, lad_trans trans, int64_t row,
                             int64_t column)
{
    const int64_t offset = trans == LAD_TRANS_N ? row + column * matrix.ld : column + row * matrix.ld;
    matrix.data = (char *)matrix.data + offset * (int64_t)lad_dtype_bytes(s->dtype);
    return matrix;
}

static lad_matrices at(const stepper *s, lad_matrices matrix, int64_t row, int64_t column)
{
    return block_at(s, matrix, LAD_TRANS_N, row, column);
}

/* The inner extent stays whole, so each element is summed as in one call. */
static void multiply(const stepper *s, lad_matrix_args first)
{
    if (s->on_host || first.m * first.n == 1 || steps_in(s, LAD_GEMM, &first) <= 1) {
        run(s, LAD_GEMM, &first);
        return;
    }
    lad_matrix_args second = first;
    if (first.m > first.n) {
        second.m -= first.m = half_of(first.m);
        second.a = block_at(s, first.a, first.trans_a, first.m, 0);
        second.c = at(s, first.c, first.m, 0);
    } else {
        second.n -= first.n = half_of(first.n);
        second.b = block_at(s, first.b, first.trans_b, 0, first.n);
        second.c = at(s, first.c, 0, first.n);
    }
    multiply(s, first);
    multiply(s, second);
}

static lad_matrix_args subtraction(int64_t m, int64_t n, int64_t k, lad_matrices a, lad_matrices b,
                                   lad_matrices c)
{
    return (lad_matrix_args){
        .count = 1, .m = m, .n = n, .k = k, .a = a, .b = b, .c = c, .alpha = {-1}, .beta = {1}};
}

static void solve(const stepper *s, lad_matrix_args whole);

static void solve_by_sides(const stepper *s, lad_matrix_args first)
{
    lad_matrix_args second = first;
    if (first.right)
        second.m -= first.m = half_of(first.m);
    else
        second.n -= first.n = half_of(first.n);
    second.b = at(s, first.b, first.right ? first.m : 0, first.right ? 0 : first.n);
    solve(s, first);
    solve(s, second);
}

static void solve_by_halves(const stepper *s, lad_matrix_args whole)
{
    const bool lower = whole.part == LAD_PART_LOWER, right = whole.right;
    const int64_t order = right ? whole.n : whole.m, half = half_of(order);
    lad_matrix_args halves[2] = {whole, whole};
    *(right ? &halves[0].n : &halves[0].m) = half;
    *(right ? &halves[1].n : &halves[1].m) = order - half;
    halves[1].a = at(s, whole.a, half, half);
    halves[1].b = at(s, whole.b, right ? 0 : half, right ? half : 0);
    const bool forwards = (lower == (whole.trans_a == LAD_TRANS_N)) != right;
    lad_matrix_args first = halves[!forwards], second = halves[forwards];
    solve(s, first);

    const lad_matrices corner = at(s, whole.a, lower ? half : 0, lower ? 0 : half);
    lad_matrix_args update = subtraction(second.m, second.n, right ? first.n : first.m,
                                         right ? first.b : corner, right ? corner : first.b, second.b);
    *(right ? &update.trans_b : &update.trans_a) = whole.trans_a;
    memcpy(update.beta, whole.alpha, sizeof update.beta);
    multiply(s, update);
    second.alpha[0] = 1;
    second.alpha[1] = 0;
    solve(s, second);
}

static void solve(const stepper *s, lad_matrix_args whole)
{
    const int64_t order = whole.right ? whole.n : whole.m, sides = whole.right ? whole.m : whole.n;
    /* With an alpha of 0 the triangle is not read. */
    const bool may_halve = order > 1 && (whole.alpha[0] != 0 || whole.alpha[1] != 0);
    if ((sides == 1 && !may_halve) || is_one_call(s, LAD_TRSM, &whole))
        run(s, LAD_TRSM, &whole);
    else if (may_halve && (order >= sides || order >= LEAST_HALVED_ORDER))
        solve_by_halves(s, whole);
    else
        solve_by_sides(s, whole);
}

static void update_hermitian(const stepper *s, lad_matrix_args first)
{
    if (first.n == 1 || steps_in(s, LAD_HERK, &first) <= 1) {
        run(s, LAD_HERK, &first);
        return;
    }
    lad_matrix_args second = first;
    if (first.k > first.n / 2) {
        second.k -= first.k = half_of(first.k);
        second.a = block_at(s, first.a, first.trans_a, 0, first.k);
        second.beta[0] = 1;
    } else {
        const bool lower = first.part == LAD_PART_LOWER;
        second.m = second.n -= first.m = first.n = half_of(first.n);
        second.a = block_at(s, first.a, first.trans_a, first.n, 0);
        second.c = at(s, first.c, first.n, first.n);
        const lad_matrix_args *rows = lower ? &second : &first, *columns = lower ? &first : &second;
        multiply(s, (lad_matrix_args){.count = 1,
                                      .m = rows->n,
                                      .n = columns->n,
                                      .k = first.k,
                                      .a = rows->a,
                                      .b = columns->a,
                                      .c = at(s, first.c, lower ? first.n : 0, lower ? 0 : first.n),
                                      .alpha = {first.alpha[0]},
                                      .beta = {first.beta[0]},
                                      .trans_a = first.trans_a,
                                      .trans_b = first.trans_a == LAD_TRANS_N ? LAD_TRANS_C : LAD_TRANS_N});
    }
    update_hermitian(s, first);
    update_hermitian(s, second);
}

static void copy(const stepper *s, const lad_matrix_args *args, lad_matrices to, lad_matrices from)
{
    const lad_view there = {s->dtype, 2, {args->n, args->m}, {.data = to.data, .stride = {to.ld, 1}}};
    lad_view here = there;
    here.at = (lad_strided){.data = from.data, .stride = {from.ld, 1}};
    lad_view_copy(s->x, there, here);
}

/* One call of POTRF or GETRF on a block. Gives its info, which is 0 in a dry run. */
static int32_t factor_block(const stepper *s, lad_primitive primitive, lad_matrix_args args)
{
    const size_t mark = s->x->used;
    const lad_matrices block = args.a;
    const bool packs = !s->on_host && block.ld != args.m;
    args.a.stride = block.ld * args.n;
    args.pivots_stride = lad_least(args.m, args.n);
    if (packs) {
        args.a = (lad_matrices){lad_exec_take(s->x, args.m * args.n, lad_dtype_bytes(s->dtype)), args.m,
                                args.m * args.n};
        copy(s, &args, args.a, block);
    }
    run(s, primitive, &args);
    if (packs)
        copy(s, &args, block, args.a);
    s->x->used = mark;
    int32_t h_info = 0;
    lad_exec_fetch(s->x, &h_info, args.info, sizeof h_info);
    return h_info;
}

static int32_t moved(int32_t info, int64_t by)
{
    return info > 0 ? info + (int32_t)by : info;
}

static int32_t cholesky(const stepper *s, lad_matrix_args first)
{
    if (first.n == 1 || is_one_call(s, LAD_POTRF, &first))
        return factor_block(s, LAD_POTRF, first);
    const bool lower = first.part == LAD_PART_LOWER;
    lad_matrix_args second = first;
    second.m = second.n -= first.m = first.n = half_of(first.n);
    second.a = at(s, first.a, first.n, first.n);
    const int32_t info = cholesky(s, first);
    if (info != 0)
        return info;

    const lad_matrices corner = at(s, first.a, lower ? first.n : 0, lower ? 0 : first.n);
    solve(s, (lad_matrix_args){.count = 1,
                               .m = lower ? second.n : first.n,
                               .n = lower ? first.n : second.n,
                               .a = first.a,
                               .b = corner,
                               .alpha = {1},
                               .trans_a = LAD_TRANS_C,
                               .part = first.part,
                               .right = lower});
    lad_matrix_args update = subtraction(second.n, second.n, first.n, corner, (lad_matrices){0}, second.a);
    update.trans_a = lower ? LAD_TRANS_N : LAD_TRANS_C;
    update.part = first.part;
    update_hermitian(s, update);
    return moved(cholesky(s, second), first.n);
}

/* Applies the row swaps of a factored block to `columns` beside it. */
static void swap_rows(const stepper *s, const lad_matrix_args *factored, lad_matrices b, int64_t columns)
{
    run(s, LAD_LASWP,
        &(lad_matrix_args){.count = 1,
                           .m = factored->m,
                           .n = columns,
                           .k = lad_least(factored->m, factored->n),
                           .b = b,
                           .pivots = factored->pivots});
}

static void add_to_pivots(const stepper *s, int32_t *pivots, int64_t count, int64_t rows)
{
    int32_t h_pivots[PIVOTS_AT_ONCE];
    for (int64_t first = 0; first < count; first += PIVOTS_AT_ONCE) {
        const size_t length = (size_t)lad_least(PIVOTS_AT_ONCE, count - first);
        if (!lad_exec_fetch(s->x, h_pivots, pivots + first, length * sizeof *pivots))
            return;
        for (size_t i = 0; i < length; i++)
            h_pivots[i] += (int32_t)rows;
        lad_exec_upload(s->x, pivots + first, h_pivots, length * sizeof *pivots);
    }
}

static int32_t lu(const stepper *s, lad_matrix_args left)
{
    if (left.n == 1 || is_one_call(s, LAD_GETRF, &left))
        return factor_block(s, LAD_GETRF, left);
    lad_matrix_args rest = left;
    left.n = lad_least(left.m, half_of(left.n));
    rest.m -= left.n;
    rest.n -= left.n;
    const int32_t info = lu(s, left);
    const lad_matrices top = at(s, left.a, 0, left.n), bottom = at(s, left.a, left.n, 0);
    swap_rows(s, &left, top, rest.n);
    solve(s, (lad_matrix_args){.count = 1,
                               .m = left.n,
                               .n = rest.n,
                               .a = left.a,
                               .b = top,
                               .alpha = {1},
                               .part = LAD_PART_LOWER,
                               .unit_diagonal = true});
    if (rest.m == 0)
        return info;

    rest.a = at(s, left.a, left.n, left.n);
    rest.pivots += left.n;
    multiply(s, subtraction(rest.m, rest.n, left.n, bottom, top, rest.a));
    const int32_t later = moved(lu(s, rest), left.n);
    swap_rows(s, &rest, bottom, left.n);
    add_to_pivots(s, rest.pivots, lad_least(rest.m, rest.n), left.n);
    return info != 0 ? info : later;
}

static lad_matrices skipping(const stepper *s, lad_matrices matrices, int64_t count)
{
    return matrices.data ? at(s, matrices, count * matrices.stride, 0) : matrices;
}

static void run_batch(const stepper *s, lad_primitive primitive, lad_matrix_args first)
{
    if (is_one_call(s, primitive, &first)) {
        run(s, primitive, &first);
    } else if (first.count > 1) {
        lad_matrix_args second = first;
        second.count -= first.count /= 2;
        second.a = skipping(s, first.a, first.count);
        second.b = skipping(s, first.b, first.count);
        second.c = skipping(s, first.c, first.count);
        second.pivots = first.pivots ? first.pivots + first.count * first.pivots_stride : NULL;
        second.info = first.info ? first.info + first.count : NULL;
        run_batch(s, primitive, first);
        run_batch(s, primitive, second);
    } else if (primitive == LAD_GEMM || primitive == LAD_HERK || primitive == LAD_TRSM) {
        (primitive == LAD_GEMM ? multiply : primitive == LAD_HERK ? update_hermitian : solve)(s, first);
    } else {
        const int32_t h_info = (primitive == LAD_POTRF ? cholesky : lu)(s, first);
        lad_exec_upload(s->x, first.info, &h_info, sizeof h_info);
    }
}

void lad_call_in_steps(lad_exec *x, lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const stepper s = {x, dtype, lad_backend_is_host(x->dispatcher->backend)};
    /* The host's GEMM has pause points of its own. */
    const bool divides = primitive == LAD_HERK || primitive == LAD_TRSM || primitive == LAD_POTRF ||
                         primitive == LAD_GETRF || (primitive == LAD_GEMM && !s.on_host);
    if (divides && x->dispatcher->pause)
        run_batch(&s, primitive, *args);
    else
        run(&s, primitive, args);
}
