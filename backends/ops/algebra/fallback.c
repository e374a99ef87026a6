#include "backends/ops/algebra/fallback.h"

#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"
#include "protocol/least.h"

#include <float.h>
#include <math.h>

/* With this many random vectors, an error looks a tenth of its size once in 5000 times. */
#define PROBES 4
/* Rounding errors grow about as the root of a sum's length. This many times that is let pass. */
#define TOLERANCE 8
#define FETCHED_AT_ONCE 4096
/* Fixed point keeps 55 bits below the largest entry of each row of a and column of b. If at most this share
 * of each is small beside that entry, a quarter of any sum's terms are large, and its error is under 2^-36
 * times its entry of |a| |b|. */
#define MAX_SMALL_SHARE 0.375
#define SMALL_ENTRY 0x1p-8

void lad_redo_failed(lad_exec *x, lad_stack failed, lad_redo *redo, const void *problem)
{
    const size_t mark = x->used;
    const bool any = lad_any_positive(x, lad_stack_cast(x, failed, LAD_BOOL));
    x->used = mark;
    if (any && x->is_dry_run)
        redo(x, problem, 0);
    for (int64_t first = 0; any && first < failed.count; first += FETCHED_AT_ONCE) {
        int32_t h_failed[FETCHED_AT_ONCE];
        const lad_stack some = lad_substack(failed, first, lad_least(failed.count - first, FETCHED_AT_ONCE));
        if (!lad_exec_fetch(x, h_failed, some.data, (size_t)some.count * sizeof *h_failed))
            return;
        for (int64_t i = 0; i < some.count; i++)
            if (h_failed[i] != 0)
                redo(x, problem, first + i);
    }
}

static double tolerance(int64_t length, lad_dtype dtype)
{
    return TOLERANCE * sqrt((double)length) * lad_epsilon(dtype);
}

/* Marks each matrix with an entry that is true. */
static void mark_any(lad_exec *x, lad_stack wrong, lad_stack failed)
{
    lad_info_mark(x, failed, lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_stack_cast(x, wrong, LAD_F32)), 1);
}

/* Marks where the norm of `error` is not within `bound` times `size`, or `size` has overflowed. */
static void mark_large(lad_exec *x, lad_stack error, lad_stack size, double bound, lad_stack failed)
{
    lad_screen(x, size, failed);
    lad_info_mark(x, failed, lad_not_below(x, lad_relative(x, lad_frobenius_norm(x, error), size), bound), 1);
}

static void probe_orthogonality(lad_exec *x, lad_stack q, lad_stack failed)
{
    const lad_stack v = lad_stack_probe(x, q.dtype, q.cols, PROBES);
    const lad_stack error = lad_times(x, lad_adjoint(q), lad_times(x, q, v));
    LAD_ASSIGN(x, error, SUBTRACT, error, v);
    mark_large(x, error, lad_frobenius_norm(x, v), tolerance(q.rows, q.dtype), failed);
}

void lad_probe_svd(lad_exec *x, lad_stack a, lad_stack u, lad_stack s, lad_stack vh, lad_stack failed)
{
    const size_t mark = x->used;
    const int64_t n = a.cols;
    /* Of length 1, so that a v has the size of a singular value, and is within range if they are. */
    const lad_stack v = lad_stack_probe(x, a.dtype, n, PROBES);
    lad_normalize_columns(x, v);
    const lad_stack error = lad_times(x, a, v), turned = lad_times(x, vh, v);
    lad_multiply_by(x, turned, s);
    lad_subtract_product(x, error, lad_block(u, 0, 0, u.rows, n), turned);
    mark_large(x, error, lad_frobenius_norm(x, s), sqrt(PROBES / (double)n) * tolerance(a.rows, a.dtype),
               failed);
    x->used = mark;
    probe_orthogonality(x, u, failed);
    probe_orthogonality(x, vh, failed);
    mark_any(x, LAD_APPLY(x, LESS, lad_block(s, 0, 0, n - 1, 1), lad_block(s, 1, 0, n - 1, 1)), failed);
    mark_any(x, lad_below(x, s, 0), failed);
    x->used = mark;
}

/* c = alpha a b + beta addend. Without beta the addend is empty. */
typedef struct checked_product {
    lad_scaling scaling;
    lad_stack a, b, c, addend;
} checked_product;

/* A backend has a routine of its own for that, which takes workspace only on a card where it does emulate. A
 * cost estimate cannot ask, and goes by the card's rates. */
static bool is_emulated(lad_exec *x, lad_stack a, lad_stack c)
{
    if (lad_is_empty(a) || lad_is_empty(c) || x->status != LAD_OK)
        return false;
    const lad_matrices left = {a.data, a.rows, a.stride}, right = {a.data, a.cols, a.stride};
    lad_matrix_args args = {
        .count = 1, .m = c.rows, .n = c.cols, .k = a.cols, .a = left, .b = right, .c = left};
    const lad_call call = {.primitive = LAD_GEMM, .dtype = c.dtype, .matrix = &args};
    const lad_routine *native = lad_dispatcher_choose(x->dispatcher, &call);
    args.fast = true;
    const lad_routine *fast = lad_dispatcher_choose(x->dispatcher, &call);
    if (!fast || fast == native || !fast->workspace)
        return false;
    if (x->meter)
        return lad_rates_weak_at_f64(x->meter->rates);
    size_t bytes = 0;
    x->status = fast->workspace(x->dispatcher->context, &call, &bytes, x->err);
    return bytes > 0;
}

/* bound = weight |a| v + kept bound. */
static void add_moduli(lad_exec *x, double weight, lad_stack a, lad_stack v, double kept, lad_stack bound)
{
    const size_t mark = x->used;
    a.conjugate = false;
    lad_gemm(x, (lad_scaling){.alpha = {weight}, .beta = {kept}}, LAD_APPLY(x, ABS, a), v, bound);
    x->used = mark;
}

/* Marks each matrix that has a column with too many small entries for fixed point. */
static void mark_uneven(lad_exec *x, lad_stack a, lad_stack uneven)
{
    const size_t mark = x->used;
    a.conjugate = false;
    const lad_stack sizes = LAD_APPLY(x, ABS, a), least = lad_reduce_columns(x, LAD_REDUCE_MAX, sizes);
    lad_multiply_by(x, least, lad_scalar(LAD_F64, SMALL_ENTRY));
    lad_stack_convert(x, sizes, LAD_APPLY(x, LESS, sizes, least));
    const lad_stack counts = lad_reduce_columns(x, LAD_REDUCE_SUM, sizes);
    mark_any(x, lad_above(x, counts, MAX_SMALL_SHARE * (double)a.rows), uneven);
    x->used = mark;
}

/* Holds the error to |a| |b|, as a native product's is, but only for each row as a whole. Each column of b
 * counts alike. */
static void probe_product(lad_exec *x, const checked_product *p, lad_stack failed)
{
    const lad_scaling *by = &p->scaling;
    const lad_stack lengths = lad_transposed(lad_reduce_columns(x, LAD_REDUCE_NORM, p->b));
    LAD_ASSIGN(x, lengths, WHERE, lad_above(x, lengths, 0), lengths, lad_scalar(LAD_F64, 1));
    LAD_ASSIGN(x, lengths, MINIMUM, lengths, lad_scalar(LAD_F64, DBL_MAX));
    const lad_stack v = lad_stack_new(x, p->c.dtype, p->b.count, p->c.cols, PROBES);
    lad_stack_copy(x, v, lad_stack_probe(x, v.dtype, v.rows, v.cols));
    lad_divide_by(x, v, lengths);

    const lad_stack error = lad_times(x, p->c, v), sizes = LAD_APPLY(x, ABS, v);
    lad_gemm(x, (lad_scaling){{by->alpha[0], by->alpha[1]}, .beta = {-1}}, p->a, lad_times(x, p->b, v),
             error);
    const lad_stack inner = lad_stack_new(x, LAD_F64, p->b.count, p->b.rows, PROBES),
                    bound = lad_stack_new(x, LAD_F64, error.count, error.rows, PROBES);
    add_moduli(x, 1, p->b, sizes, 0, inner);
    add_moduli(x, hypot(by->alpha[0], by->alpha[1]), p->a, inner, 0, bound);
    if (!lad_is_empty(p->addend)) {
        lad_gemm(x, (lad_scaling){{by->beta[0], by->beta[1]}, .beta = {1}}, p->addend, v, error);
        add_moduli(x, hypot(by->beta[0], by->beta[1]), p->addend, sizes, 1, bound);
    }
    lad_screen(x, bound, failed);
    const lad_stack share = lad_relative(x, LAD_APPLY(x, ABS, error), bound);
    mark_any(x, lad_not_below(x, share, tolerance(p->a.cols, LAD_F64)), failed);
}

static void redo_product(lad_exec *x, const void *problem, int64_t index)
{
    const checked_product *p = problem;
    if (!lad_is_empty(p->addend))
        lad_stack_copy(x, lad_matrix_at(p->c, index), lad_matrix_at(p->addend, index));
    lad_gemm(x, p->scaling, lad_matrix_at(p->a, index), lad_matrix_at(p->b, index),
             lad_matrix_at(p->c, index));
}

void lad_gemm_checked(lad_exec *x, lad_scaling scaling, lad_stack a, lad_stack b, lad_stack c)
{
    const bool in_double = lad_dtype_real(c.dtype) == LAD_F64;
    lad_scaling native = scaling;
    native.fast = scaling.fast && !in_double;
    if (!scaling.fast || !in_double || !is_emulated(x, a, c)) {
        lad_gemm(x, native, a, b, c);
        return;
    }
    const size_t mark = x->used;
    const lad_stack failed = lad_info_new(x, c.count);
    mark_uneven(x, lad_transposed(a), failed);
    mark_uneven(x, b, failed);
    const bool uneven = lad_any_positive(x, failed), adds = scaling.beta[0] != 0 || scaling.beta[1] != 0;
    if (uneven)
        lad_gemm(x, native, a, b, c);
    if (!uneven || x->is_dry_run) {
        const checked_product p = {native, a, b, c, adds ? lad_stack_clone(x, c) : (lad_stack){0}};
        lad_gemm(x, scaling, a, b, c);
        probe_product(x, &p, failed);
        lad_redo_failed(x, failed, redo_product, &p);
    }
    x->used = mark;
}
