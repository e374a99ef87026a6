#include "backends/selftest/residual.h"

#include "backends/selftest/identities.h"
#include "protocol/least.h"

#include <stdlib.h>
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

/* A call, and where it runs. */
typedef struct placed_call {
    const lad_backend *backend;
    lad_backend_context *context;
    const lad_routine *routine;
    lad_call call;
    lad_matrix_args args;
    lad_error *err;
} placed_call;

static lad_status place(placed_call *at, const block_layout *l, char *block)
{
    at->args = args_of(l->which, item_in(l, block, 0));
    at->call.matrix = &at->args;
    return at->routine->workspace
               ? at->routine->workspace(at->context, &at->call, &at->call.workspace_bytes, at->err)
               : LAD_OK;
}

static lad_status run_on_host(placed_call *at, const block_layout *l, const char *given, char *got)
{
    LAD_TRY(place(at, l, memcpy(got, given, l->bytes)));
    if (posix_memalign(&at->call.workspace, LAD_ALIGNMENT, at->call.workspace_bytes) != 0)
        return LAD_FAIL(at->err, LAD_QUOTA_EXCEEDED, "the host is out of memory");
    const lad_status status = at->routine->run(at->context, &at->call, at->err);
    free(at->call.workspace);
    return status;
}

static lad_status enqueue(placed_call *at, const block_layout *l, const char *h_given, char *h_got,
                          void **d_block)
{
    const lad_backend *backend = at->backend;
    LAD_TRY(backend->allocate(at->context, l->bytes, d_block, at->err));
    LAD_TRY(place(at, l, *d_block));
    LAD_TRY(backend->allocate(at->context, at->call.workspace_bytes, &at->call.workspace, at->err));
    LAD_TRY(backend->upload(at->context, *d_block, h_given, l->bytes, at->err));
    LAD_TRY(at->routine->run(at->context, &at->call, at->err));
    return backend->download(at->context, h_got, *d_block, l->bytes, at->err);
}

static lad_status run_on_device(placed_call *at, const block_layout *l, const char *h_given, char *h_got)
{
    void *d_block = NULL;
    lad_error late;
    lad_status status = enqueue(at, l, h_given, h_got, &d_block);
    const lad_status finished = at->backend->finish(at->context, &(uint64_t){0}, &late);
    if (finished != LAD_OK && (status == LAD_OK || finished == LAD_DEVICE_LOST)) {
        *at->err = late;
        status = finished;
    }
    at->backend->free(at->context, at->call.workspace);
    at->backend->free(at->context, d_block);
    return status;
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

lad_status lad_residual_check(const lad_backend *backend, lad_backend_context *context,
                              const lad_routine *routine, lad_dtype dtype, const lad_residual_case *which,
                              lad_error *err)
{
    const block_layout l = lay_out(which, dtype);
    const int64_t longer = which->args.m > which->args.n ? which->args.m : which->args.n;
    lad_freivalds probe = {.length = longer > which->args.k ? longer : which->args.k};
    const size_t vector_bytes = LAD_FREIVALDS_VECTORS * (size_t)probe.length * sizeof *probe.vectors;
    void *memory;
    if (posix_memalign(&memory, LAD_ALIGNMENT, 2 * l.bytes + vector_bytes) != 0)
        return LAD_FAIL(err, LAD_QUOTA_EXCEEDED, "the host is out of memory");
    char *given = memory, *got = given + l.bytes;
    probe.vectors = (lad_number *)(got + l.bytes);
    fill(&l, given, probe);

    placed_call at = {backend, context, routine, {.primitive = which->primitive, .dtype = dtype}, .err = err};
    lad_status status = (backend->allocate ? run_on_device : run_on_host)(&at, &l, given, got);
    if (status == LAD_OK)
        status = judge(&l, given, got, probe, err);
    free(memory);
    return status;
}
