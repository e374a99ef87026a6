/* What the composed ops ask of a backend. Each call is a pass over memory, or a launch on a GPU, so these
 * lists hold the ops to their speed without a clock. The backend here only takes notes. */
#include "backends/ops/compose.h"
#include "tests/ops/job.h"
#include "tests/support/check_main.h"

#include <stdio.h>

/* Calls on fewer elements than this are bookkeeping, and scratch under this many bytes holds no matrix. */
#define LARGE 5000

static char notes[512];

/* Notes a large call by name, with its count if that is not 1. REPLACE touches only matrices that failed. */
static lad_status take_note(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    (void)context;
    (void)err;
    int64_t count = 1, elements = 1;
    if (call->primitive == LAD_MAP) {
        for (int axis = 0; axis < call->map->rank; axis++)
            elements *= call->map->shape[axis];
    } else if (call->primitive < LAD_MAP && call->primitive != LAD_REPLACE &&
               call->primitive != LAD_SCREEN_DIAGONAL) {
        count = call->matrix->count;
        elements = count * call->matrix->m * call->matrix->n;
    }
    if (elements < LARGE)
        return LAD_OK;
    char *at = notes + strlen(notes);
    at += sprintf(at, "%s%s", at == notes ? "" : " ", lad_primitive_name(call->primitive));
    if (count > 1)
        sprintf(at, "*%d", (int)count);
    return LAD_OK;
}

/* BLOCKS lie in matrices that are twice as wide. */
typedef enum holding { KEPT, DISPOSABLE, ONE_TENSOR, BLOCKS } holding;

/* Addresses that are far apart, and that nothing reads. */
static void *address(int number)
{
    return (void *)((uintptr_t)(number + 1) << 40); /* NOLINT(performance-no-int-to-ptr) */
}

/* Runs a job, with each output over a disposable input where the plan allows it. Gives its scratch. */
static size_t run(const char *line, holding inputs_are)
{
    test_job job;
    ck_assert_msg(job_plan(&job, line) == LAD_OK, "%s", job.err.message);
    const lad_plan *plan = &job.plan;
    lad_slice_input inputs[LAD_MAX_NAMED_INPUTS];
    lad_slice slice = {.plan = plan,
                       .inputs = inputs,
                       .count = plan->batch_count,
                       .info = address(10),
                       .findings = address(11)};
    memcpy(slice.batch_shape, plan->batch_shape, sizeof slice.batch_shape);
    for (int o = 0; o < plan->output_count; o++) {
        slice.outputs[o] = plan->outputs[o].tensor;
        slice.outputs[o].data = address(5 + o);
    }
    for (int i = 0; i < plan->input_count; i++) {
        inputs[i] = (lad_slice_input){.tensor = plan->inputs[i].tensor,
                                      .disposable = inputs_are == DISPOSABLE && !plan->may_retry,
                                      .repeats_first = inputs_are == ONE_TENSOR && i == 1,
                                      .is_strided = inputs_are == BLOCKS && plan->inputs[i].tensor.rank == 2,
                                      .strides = {2 * plan->inputs[i].tensor.shape[1], 1}};
        inputs[i].tensor.data = address(inputs_are == ONE_TENSOR ? 0 : i);
        for (int o = 0; o < plan->output_count; o++)
            if (inputs[i].disposable && plan->outputs[o].overwrites >> i & 1)
                slice.outputs[o].data = address(i);
    }

    lad_routine routines[LAD_FIRST_FUSED];
    for (int p = 0; p < LAD_FIRST_FUSED; p++)
        routines[p] = (lad_routine){"note", (lad_primitive)p, LAD_DTYPES_ALL, .run = take_note};
    const lad_backend backend = {.routines = routines, .routine_count = LAD_FIRST_FUSED};
    const lad_dispatcher dispatcher = {.backend = &backend};
    lad_exec dry_run = lad_exec_dry_run(&dispatcher, &job.err);
    lad_composition_of(plan->op)->run(&dry_run, &slice);
    lad_exec x = lad_exec_real_run(&dispatcher, address(12), dry_run.peak, &job.err);
    notes[0] = '\0';
    lad_composition_of(plan->op)->run(&x, &slice);
    ck_assert_msg(dry_run.status == LAD_OK && x.status == LAD_OK, "%s", job.err.message);
    return dry_run.peak;
}

static const struct {
    const char *job;
    holding inputs_are;
    bool takes_scratch;
    const char *calls;
} jobs[] = {
    /* No layout or transposition costs a copy. */
    {"matmul f64[90,90] f64[90,90]col", KEPT, false, "gemm"},
    {"matmul c128[90,90]col c128[90,90] trans_b=c", KEPT, false, "gemm"},
    {"matmul c128[9000,90] c128[90] trans_b=c", KEPT, false, "gemm"},
    {"matmul f64[90,90] f64[90,90] f64[90,90]col", DISPOSABLE, false, "gemm"},
    {"cholesky f64[90,90]", KEPT, false, "screen potrf"},
    {"cholesky c64[7,90,90]col upper=true", KEPT, false, "screen*7 potrf*7"},
    {"triangular_solve f64[90,90] f64[90,90]col side=right trans=t", KEPT, false, "map trsm screen"},
    {"eigh f64[90,90]", KEPT, false, "screen syevd screen"},
    {"transpose f64[90,90]", DISPOSABLE, false, ""},
    /* A batch against one matrix is one call, and that matrix is factored once. */
    {"matmul f64[90,9000] f64[90] trans_a=t", BLOCKS, false, "gemm"},
    {"matmul f64[90,90] f64[90,90]", BLOCKS, false, "gemm"},
    {"matmul f64[90,900]col f64[900,90]", ONE_TENSOR, true, "herk screen map"},
    {"matmul c128[900,90] c128[900,90] trans_a=c", ONE_TENSOR, true, "herk screen map map"},
    {"matmul c128[900,90] c128[900,90] trans_a=t", ONE_TENSOR, false, "gemm"},
    {"matmul f64[90,90] f64[90,90]", ONE_TENSOR, false, "gemm"},
    {"matmul f32[50,20,30] f32[30,40]", KEPT, false, "gemm"},
    {"matmul f32[20,30] f32[500,30,1]", KEPT, false, "gemm"},
    {"matmul f32[50,20,30] f32[50,30,40]", KEPT, false, "gemm*50"},
    {"solve f64[90,90]col f64[100,90,1]", KEPT, true, "screen getrf screen map laswp trsm trsm screen*100"},
    {"solve f64[2,1,90,90]col f64[3,90,1] assume=positive", KEPT, true, "screen*2 potrf*2 map"},
    {"cholesky_solve f64[90,90] f64[100,90,1]", KEPT, false, "map trsm trsm screen*100"},
    {"cholesky_solve f64[90,90]col f64[100,90,1]col upper=true", KEPT, false, "map trsm trsm screen*100"},
    {"cholesky_solve c128[90,90] c128[100,90,1]", KEPT, false, "map trsm map trsm map screen*100"},
    {"triangular_solve f32[90,90] f32[100,90,1]col", KEPT, false, "map trsm screen*100"},
    {"triangular_solve f64[1,90,90]col f64[100,90,1] trans=t", KEPT, false, "map trsm screen*100"},
    {"lu_solve f64[90,90] i32[90] f64[100,90,1]", KEPT, false, "map laswp trsm trsm screen*100"},
    {"lu_solve f64[90,90]col i32[90] f64[100,90,1]col trans=t", KEPT, false,
     "map trsm trsm laswp screen*100"},
    /* What may be needed for a retry is copied once, in the pass that screens it. */
    {"solve f64[90,90]col f64[90] assume=positive", DISPOSABLE, true, "screen potrf"},
    {"lu f64[90,90]col", DISPOSABLE, false, "screen getrf screen"},
    {"solve f64[90,90]col f64[90]", DISPOSABLE, true, "screen getrf screen"},
    /* A Gaussian process never holds a second kernel matrix. */
    {"sqdist f64[90,3] f64[90,3]", KEPT, false, "sqdist"},
    {"multiply f64[90,90] -0.5", DISPOSABLE, false, "map"},
    {"exp f64[90,90]", DISPOSABLE, false, "map"},
    {"add_diagonal f64[90,90] 0.01", DISPOSABLE, false, ""},
    {"cholesky f64[90,90]", DISPOSABLE, false, "screen potrf"},
    {"cholesky_solve f64[90,90] f64[90]", KEPT, false, ""},
    {"cholesky_update f64[90,90]col f64[90]", DISPOSABLE, false, "screen update_factor screen"},
};

START_TEST(makes_only_the_calls_it_needs)
{
    const size_t scratch_bytes = run(jobs[_i].job, jobs[_i].inputs_are);
    ck_assert_str_eq(notes, jobs[_i].calls);
    ck_assert_msg((scratch_bytes >= LARGE) == jobs[_i].takes_scratch, "%zu bytes of scratch", scratch_bytes);
}
END_TEST

Suite *test_suite(void)
{
    TCase *calls = tcase_create("calls");
    tcase_add_loop_test(calls, makes_only_the_calls_it_needs, 0, LAD_COUNT_OF(jobs));
    Suite *suite = suite_create("op calls");
    suite_add_tcase(suite, calls);
    return suite;
}
