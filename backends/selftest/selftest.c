#include "backends/selftest/selftest.h"

#include "backends/selftest/residual.h"
#include "backends/selftest/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Kernels for small matrices have code of their own for each order, or for a few at a time. */
#define MAX_SMALL_ORDER 32

/* A routine is tried at the first of these that it accepts. A case is built before it is offered, so the
 * cheap ones come first. */
static const lad_trial_plan plans[] = {
    {.count = 3, .m = 5, .n = 4, .k = 3},   {.count = 1, .m = 5, .n = 4, .k = 3},
    {.count = 3, .m = 32, .n = 32, .k = 2}, {.count = 2, .m = 33, .n = 33, .k = 1},
    {.count = 2, .m = 96, .n = 64, .k = 1}, {.count = 2, .m = 288, .n = 256, .k = 1},
    {.count = 3, .m = 1, .n = 1, .k = 1},
};

/* The first failure stands, unless a later one tells that the device is lost. */
static void remember(void *user, const lad_error *failure)
{
    lad_error *first = user;
    if (first->status == LAD_OK || (failure->status == LAD_DEVICE_LOST && first->status != LAD_DEVICE_LOST))
        *first = *failure;
}

/* A routine in one dtype, and how it has fared. */
typedef struct tested_routine {
    const lad_backend *backend;
    lad_backend_context *context;
    const lad_routine *routine;
    lad_dtype dtype;
    lad_error failure;
} tested_routine;

/* Gives whether the routine accepted the plan. After a failure nothing more runs. */
static bool try_plan(tested_routine *s, lad_trial_plan plan)
{
    return s->failure.status != LAD_OK || lad_trials_run(s->backend, s->context, s->routine, s->dtype, plan,
                                                         remember, &s->failure) != LAD_UNAVAILABLE;
}

static bool try_first_plan(tested_routine *s)
{
    for (size_t i = 0; i < LAD_COUNT_OF(plans); i++)
        if (try_plan(s, plans[i]))
            return true;
    return false;
}

static void try_each_small_order(tested_routine *s)
{
    for (int64_t n = 1; n <= MAX_SMALL_ORDER; n++)
        try_plan(s, (lad_trial_plan){
                        .count = 3, .m = n, .n = s->routine->primitive == LAD_FUSED_SOLVE ? 1 : n, .k = n});
    try_plan(s, (lad_trial_plan){.count = 263, .m = 3, .n = 3, .k = 3});
    if (s->routine->primitive == LAD_FUSED_SOLVE) /* right-hand sides in several passes */
        try_plan(s, (lad_trial_plan){.count = 3, .m = 3, .n = 11, .k = 3});
}

static void try_shapes(tested_routine *s, const lad_shapes *shapes)
{
    for (size_t i = 0; i < shapes->count && s->failure.status == LAD_OK; i++) {
        const lad_matrix_args *args = &shapes->at[i].args;
        lad_error err;
        if (lad_residual_check(s->backend, s->context, s->routine, s->dtype, &shapes->at[i], &err) == LAD_OK)
            continue;
        lad_error_prefix(&err, "count %" PRId64 ", m %" PRId64 ", n %" PRId64 ", k %" PRId64, args->count,
                         args->m, args->n, args->k);
        s->failure = err;
    }
}

static bool takes_only_small_matrices(const tested_routine *s)
{
    const lad_residual_case past = {
        s->routine->primitive, .args = {.count = 3, .m = 127, .n = 127, .k = 127, .part = LAD_PART_UPPER}};
    return !lad_residual_suits(s->routine, s->dtype, &past, false);
}

static void try_routine(tested_routine *s, bool thorough)
{
    const lad_primitive primitive = s->routine->primitive;
    const lad_shapes shapes = lad_shapes_of(s->routine, s->dtype);
    const bool tried = try_first_plan(s);
    if (!tried && shapes.count == 0 && (!s->routine->is_present || s->routine->is_present()))
        lad_error_format(&s->failure, LAD_UNAVAILABLE, "accepts none of the self-test's shapes");
    if (thorough || !tried)
        try_shapes(s, &shapes);
    if (!thorough)
        return;
    if (primitive >= LAD_FIRST_FUSED || (lad_has_shapes(primitive) && takes_only_small_matrices(s)))
        try_each_small_order(s);
    else if (!lad_has_shapes(primitive)) /* several blocks and tiles, and sums in two passes */
        try_plan(s, (lad_trial_plan){.count = 2, .m = 131, .n = 67, .k = primitive < LAD_MAP ? 37 : 1});
}

bool lad_selftest_is_quick(void)
{
    const char *setting = getenv("LINALGD_SELF_TEST");
    return setting && strcmp(setting, "quick") == 0;
}

lad_status lad_selftest_run(const lad_backend *backend, lad_backend_context *context, uint32_t *switched_off,
                            lad_selftest_listener *listener, void *user, lad_error *err)
{
    /* The host's libraries are checked at larger sizes by lad_blas_check. */
    const bool thorough = backend->allocate && !lad_selftest_is_quick();
    for (size_t i = 0; i < backend->routine_count; i++) {
        const lad_routine *routine = &backend->routines[i];
        for (lad_dtype dtype = 0; dtype < LAD_DTYPE_COUNT; dtype++) {
            if (!lad_dtype_in(dtype, routine->dtypes & ~switched_off[i]))
                continue;
            tested_routine s = {backend, context, routine, dtype, {LAD_OK, ""}};
            try_routine(&s, thorough);
            if (s.failure.status != LAD_OK)
                switched_off[i] |= LAD_DTYPE_BIT(dtype);
            if (listener)
                listener(user, routine, dtype, s.failure.status == LAD_OK ? NULL : &s.failure);
            if (s.failure.status == LAD_DEVICE_LOST)
                return LAD_FAIL(err, LAD_DEVICE_LOST, "%s in %s: %s", routine->name, lad_dtype_label(dtype),
                                s.failure.message);
        }
    }
    return LAD_OK;
}
