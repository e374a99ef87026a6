/* Runs trials, and judges them. */
#include "backends/selftest/cases.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How much of a workspace is filled with NaN beforehand. */
#define MAX_DIRTY_BYTES ((size_t)4 << 20)

#define CASE(constant, name) lad_case_##name,
static lad_case *const cases[] = {LAD_PRIMITIVE_LIST(CASE)};

/* Everything up to the wait for the device. */
static void enqueue(lad_trial *t, const lad_routine *routine)
{
    lad_test_arena *arena = &t->arena;
    if (routine->primitive < LAD_MAP)
        t->column = lad_trial_allocate(t, 2 * (t->plan.m + t->plan.n + t->plan.k), sizeof *t->column);
    cases[routine->primitive](t);
    if (routine->accepts && !routine->accepts(&t->call))
        lad_arena_require(arena, LAD_UNAVAILABLE);
    if (routine->workspace)
        lad_arena_require(
            arena, routine->workspace(arena->context, &t->call, &t->call.workspace_bytes, &t->failure));

    const size_t bytes = t->call.workspace_bytes, dirty = bytes < MAX_DIRTY_BYTES ? bytes : MAX_DIRTY_BYTES;
    char *workspace = t->call.workspace = lad_arena_on_device(arena, bytes + LAD_TRIAL_GUARD_BYTES);
    char *garbage =
        memset(lad_arena_on_host(arena, dirty + LAD_TRIAL_GUARD_BYTES), 0xff, dirty + LAD_TRIAL_GUARD_BYTES);
    lad_arena_transfer(arena, true, workspace, garbage, dirty);
    lad_arena_transfer(arena, true, workspace + bytes, garbage, LAD_TRIAL_GUARD_BYTES);
    free(arena->h_blocks[--arena->h_block_count]);

    const lad_test_operand *const end = t->operands + t->operand_count;
    for (const lad_test_operand *x = t->operands; x < end; x++)
        lad_arena_transfer(arena, true, lad_bytes_at(x, x->device.data, -x->guard),
                           lad_bytes_at(x, x->given, -x->guard), lad_guarded_bytes(x));
    lad_arena_require(arena, routine->run(arena->context, &t->call, &t->failure));
    for (const lad_test_operand *x = t->operands; x < end; x++)
        lad_arena_transfer(arena, false, lad_bytes_at(x, x->got, -x->guard),
                           lad_bytes_at(x, x->device.data, -x->guard), lad_guarded_bytes(x));
    lad_arena_transfer(arena, false, t->after_workspace, workspace + bytes, LAD_TRIAL_GUARD_BYTES);
}

/* `t` is zeroed, and so are all the arguments in its union. */
static void start(lad_trial *t, const lad_backend *backend, lad_backend_context *context,
                  const lad_routine *routine, lad_dtype dtype, lad_trial_plan plan, int turn)
{
    t->plan = plan;
    t->dtype = dtype;
    t->is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    t->extreme = plan.seed != 0;
    t->call = (lad_call){routine->primitive, dtype, .matrix = &t->matrix};
    t->turn = turn;
    t->turns_needed = 2;
    t->draws = (uint64_t)(turn * LAD_DTYPE_COUNT + (int)dtype) << 40;
    t->arena = (lad_test_arena){backend, context, .failure = &t->failure};
    if (routine->primitive < LAD_MAP)
        t->matrix = (lad_matrix_args){.count = plan.count, .m = plan.m, .n = plan.n, .k = plan.k};
    t->padded = t->extreme ? lad_draw_below(t, 2) : turn % 2;
    if (!setjmp(t->arena.leave))
        enqueue(t, routine);
}

static void judge(lad_trial *t)
{
    for (int i = 0; i < LAD_TRIAL_GUARD_BYTES; i++)
        if (t->after_workspace[i] != 0xff)
            lad_error_format(&t->failure, LAD_INTERNAL, "wrote past its workspace");
    for (size_t i = 0; i < t->operand_count && t->failure.status == LAD_OK; i++)
        lad_operand_compare(&t->operands[i], &t->failure);
    for (int64_t index = 0; t->judge && index < t->plan.count && t->failure.status == LAD_OK; index++)
        t->judge(t, index);
}

lad_status lad_trials_run(const lad_backend *backend, lad_backend_context *context,
                          const lad_routine *routine, lad_dtype dtype, lad_trial_plan plan,
                          lad_trial_reporter *report, void *user)
{
    lad_trial *started = NULL, **link = &started;
    lad_error common = {LAD_OK, ""};
    for (int turn = 0, turns = plan.turns ? plan.turns : 1; turn < turns; turn++) {
        lad_trial *t = *link = calloc(1, sizeof *t);
        if (!t) {
            lad_error_format(&common, LAD_QUOTA_EXCEEDED, "the host is out of memory");
            break;
        }
        link = &t->next;
        start(t, backend, context, routine, dtype, plan, turn);
        if (!plan.turns && t->turns_needed > turns)
            turns = t->turns_needed;
    }
    uint64_t compute_ns = 0;
    if (backend->finish)
        backend->finish(context, &compute_ns, &common);
    if (common.status != LAD_OK)
        report(user, &common);

    bool accepted = common.status != LAD_OK, lost = common.status == LAD_DEVICE_LOST;
    while (started) {
        lad_trial *t = started;
        if (common.status == LAD_OK && t->failure.status == LAD_OK)
            judge(t);
        accepted |= t->failure.status != LAD_UNAVAILABLE;
        lost |= t->failure.status == LAD_DEVICE_LOST;
        if (t->failure.status != LAD_OK && t->failure.status != LAD_UNAVAILABLE) {
            lad_error_prefix(&t->failure,
                             "count %" PRId64 ", m %" PRId64 ", n %" PRId64 ", k %" PRId64 "%s%s", plan.count,
                             plan.m, plan.n, plan.k, t->padded ? ", padded" : "", t->options);
            report(user, &t->failure);
        }
        started = t->next;
        lad_arena_release(&t->arena);
        free(t);
    }
    return lost ? LAD_DEVICE_LOST : accepted ? LAD_OK : LAD_UNAVAILABLE;
}
