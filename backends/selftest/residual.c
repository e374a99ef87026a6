#include "backends/selftest/residual.h"

#include "backends/selftest/arena.h"
#include "backends/selftest/identities.h"
#include "protocol/least.h"

#include <string.h>

/* In epsilons. One wrong element of an f32 matrix of order 211 comes to ten times as much. */
#define TOLERANCE 1000
/* For larger ones. LAPACK's LU of order 1031, which has the largest residual, reaches a sixteenth of it. */
#define TOLERANCE_PER_ORDER 4
#define OPERANDS LAD_COUNT_OF(((lad_item *)NULL)->operands)

/* A call whose operands lie one after another in one block. */
typedef struct block_layout {
    const lad_residual_case *which;
    lad_item item;
    size_t offsets[OPERANDS], steps[OPERANDS], bytes;
} block_layout;

static block_layout lay_out(const lad_residual_case *which, lad_dtype dtype)
{
    block_layout l = {which, .item = lad_item_of(which->primitive, dtype, &which->args)};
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

static lad_item item_in(const block_layout *l, char *block, int64_t index)
{
    lad_item item = l->item;
    for (size_t i = 0; i < OPERANDS; i++)
        if (item.operands[i].rows > 0)
            item.operands[i].data = block + l->offsets[i] + (size_t)index * l->steps[i];
    return item;
}

static lad_matrices batch_of(lad_test_factor x)
{
    return x.data ? (lad_matrices){x.data, x.ld, x.ld * x.columns} : (lad_matrices){0};
}

static lad_matrix_args args_of(const lad_residual_case *which, lad_item first)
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
    const block_layout unplaced = {which, .item = lad_item_of(which->primitive, dtype, &which->args)};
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
static void fill(const block_layout *l, char *block, lad_freivalds probe)
{
    uint64_t state = 1;
    memset(block, 0xff, l->bytes);
    for (int64_t index = 0; index < l->which->args.count; index++) {
        const lad_item item = item_in(l, block, index);
        for (const lad_test_factor *x = item.operands; x < item.operands + OPERANDS; x++) {
            const bool is_complex = lad_dtype_in(x->dtype, LAD_DTYPES_COMPLEX);
            const int64_t elements = x->dtype == LAD_I32 ? 0 : x->rows * x->columns;
            for (int64_t i = 0; i < elements; i++) {
                const double real = draw(&state);
                lad_factor_set(x, i, 0, LAD_NUMBER(real, is_complex ? draw(&state) : 0));
            }
        }
        lad_item_prepare(l->which->primitive, &l->which->args, &item);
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
        return 2 * lad_trial_epsilon(LAD_BF16);
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF)) /* summed in f32, and rounded once */
        return 2 * lad_trial_epsilon(dtype);
    return fmax(TOLERANCE, TOLERANCE_PER_ORDER * (double)lad_least(args->m, args->n)) *
           lad_trial_epsilon(dtype);
}

static lad_status judge(const block_layout *l, char *given, char *got, lad_freivalds probe, lad_error *err)
{
    const lad_matrix_args *args = &l->which->args;
    for (int64_t index = 0; index < args->count; index++) {
        const lad_item before = item_in(l, given, index), after = item_in(l, got, index);
        const int32_t *info = after.info.data;
        if (info && *info != 0)
            return LAD_FAIL(err, LAD_INTERNAL, "it gives info %d", *info);
        const double error = lad_item_error(l->which->primitive, args, &before, &after, probe);
        if (!(error <= tolerance_of(before.a.dtype, args)))
            return LAD_FAIL(err, LAD_INTERNAL, "its relative error is %.2g", error);
    }
    return LAD_OK;
}

/* A call with its operands on the host, before and after. */
typedef struct residual_test {
    lad_test_arena arena;
    block_layout layout;
    lad_freivalds probe;
    char *given, *got;
} residual_test;

/* Everything up to the wait for the device. */
static void enqueue(residual_test *t, const lad_routine *routine, lad_dtype dtype)
{
    lad_test_arena *arena = &t->arena;
    if (setjmp(arena->leave))
        return;
    const block_layout *l = &t->layout;
    t->given = lad_arena_on_host(arena, 2 * l->bytes + LAD_FREIVALDS_VECTORS * (size_t)t->probe.length *
                                                           sizeof(lad_number));
    t->got = t->given + l->bytes;
    t->probe.vectors = (lad_number *)(t->got + l->bytes);
    fill(l, t->given, t->probe);

    char *d_block = lad_arena_on_device(arena, l->bytes);
    const lad_matrix_args args = args_of(l->which, item_in(l, d_block, 0));
    lad_call call = {l->which->primitive, dtype, .matrix = &args};
    if (routine->workspace)
        lad_arena_require(arena,
                          routine->workspace(arena->context, &call, &call.workspace_bytes, arena->failure));
    call.workspace = lad_arena_on_device(arena, call.workspace_bytes);
    lad_arena_transfer(arena, true, d_block, t->given, l->bytes);
    lad_arena_require(arena, routine->run(arena->context, &call, arena->failure));
    lad_arena_transfer(arena, false, t->got, d_block, l->bytes);
}

lad_status lad_residual_check(const lad_backend *backend, lad_backend_context *context,
                              const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                              lad_error *err)
{
    const int64_t longer = which->args.m > which->args.n ? which->args.m : which->args.n;
    residual_test t = {{backend, context, .failure = err},
                       lay_out(which, dtype),
                       .probe.length = longer > which->args.k ? longer : which->args.k};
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
