/* Work that runs in steps: it gives what one call gives, and has pause points all the way. */
#include "tests/ops/paused_job.h"
#include "tests/support/check_main.h"

#include <complex.h>
#include <stdio.h>
#include <stdlib.h>

static lad_device device;
static lad_worker_context context;

static void open_device(const lad_backend *backend)
{
    lad_error err;
    ck_assert_msg(lad_device_open(&device, backend, 0, &err) == LAD_OK, "%s", err.message);
    device.memory.limit = SIZE_MAX / 4;
    ck_assert_msg(lad_worker_context_open(&context, &device, 1, &err) == LAD_OK, "%s", err.message);
}

/* Without the fused routines, which would take these small jobs whole. */
static void open_cpu(void)
{
    open_device(&lad_cpu_backend);
    for (size_t i = 0; i < lad_cpu_backend.routine_count; i++)
        if (lad_cpu_backend.routines[i].primitive >= LAD_FIRST_FUSED)
            device.switched_off[i] = LAD_DTYPES_ALL;
}

static void close_device(void)
{
    lad_worker_context_close(&context);
    lad_device_close(&device);
}

static double complex element_at(const lad_tensor *tensor, int64_t i)
{
    const void *data = tensor->data;
    if (!data)
        abort();
    return tensor->dtype == LAD_I32   ? ((const int32_t *)data)[i]
           : tensor->dtype == LAD_F32 ? ((const float *)data)[i]
           : tensor->dtype == LAD_F64 ? ((const double *)data)[i]
           : tensor->dtype == LAD_C64 ? ((const float complex *)data)[i]
                                      : ((const double complex *)data)[i];
}

static void expect_same_results(const paused_job *whole, const paused_job *stepped, const char *line)
{
    lad_tensor expected, found;
    for (int r = 0; r < LAD_RESULT_COUNT; r++) {
        if (!lad_task_result(&whole->task, r, &expected) || !lad_task_result(&stepped->task, r, &found))
            continue;
        double largest = 0, worst = 0;
        for (int64_t i = 0; i < lad_tensor_elements(&expected); i++) {
            const double complex want = element_at(&expected, i), got = element_at(&found, i);
            if (isnan(creal(want)) != isnan(creal(got)))
                ck_abort_msg("%s: result %d has a NaN in one run only, at %ld", line, r, (long)i);
            largest = fmax(largest, cabs(want));
            worst = fmax(worst, cabs(want - got));
        }
        const double bound = expected.dtype == LAD_I32 ? 0 : 2000 * lad_epsilon(expected.dtype) * largest;
        ck_assert_msg(worst <= bound, "%s: result %d is off by %g, and may be by %g", line, r, worst, bound);
    }
}

/* Runs the job whole and in steps. `spoil` may change its first input. Gives the stepped run's pause points.
 */
static int64_t compare(const char *line, double step_ns, void (*spoil)(double *a, int64_t n))
{
    static paused_job runs[2];
    for (int stepped = 0; stepped < 2; stepped++) {
        paused_job *run = &runs[stepped];
        paused_job_open(run, line);
        if (spoil) {
            spoil(lad_buffer_try_pin_host(run->inputs[0].buffer), run->job.inputs[0].tensor.shape[0]);
            lad_buffer_unpin(run->inputs[0].buffer, NULL);
        }
        paused_job_run(run, &context, stepped ? step_ns : 0);
    }
    expect_same_results(&runs[0], &runs[1], line);
    ck_assert_int_eq(runs[1].outcome.first_bad, spoil ? 0 : -1);
    paused_job_close(&runs[0]);
    paused_job_close(&runs[1]);
    return runs[1].pause_points;
}

/* So short that the algorithms go on halving to the end. */
#define SHORTEST_STEP_NS 1e-3

/* Smaller real ones would have kernels of their own on a GPU. */
static const char *const factorizations[] = {
    "cholesky c128[11,11]",    "cholesky c64[11,11] upper=true",
    "cholesky c128[3,6,6]col", "cholesky f32[33,33]col",
    "lu c128[11,11]",          "lu c64[13,6]",
    "lu f32[6,13]col",         "lu c128[3,6,6]",
};

START_TEST(factorizations_in_steps_give_the_same)
{
    for (size_t i = 0; i < LAD_COUNT_OF(factorizations); i++)
        ck_assert_int_gt(compare(factorizations[i], SHORTEST_STEP_NS, NULL), 20);
}
END_TEST

START_TEST(every_kind_of_triangular_solve_in_steps_gives_the_same)
{
    char line[200];
    for (int kind = 0; kind < 96; kind++) {
        const bool right = kind & 1;
        const int sides = kind & 16 ? 6 : 1;
        snprintf(line, sizeof line,
                 "triangular_solve c128[3,3]%s c128[%d,%d]%s side=%s upper=%s trans=%c alpha=2",
                 kind & 2 ? "col" : "", right ? sides : 3, right ? 3 : sides, kind & 4 ? "col" : "",
                 right ? "right" : "left", kind & 8 ? "true" : "false", "ntc"[kind / 32]);
        ck_assert_int_gt(compare(line, SHORTEST_STEP_NS, NULL), 4);
    }
}
END_TEST

static void make_minor_30_fail(double *a, int64_t n)
{
    a[29 * (n + 1)] = -1;
}

static void zero_columns_24_and_31(double *a, int64_t n)
{
    for (int64_t row = 0; row < n; row++)
        a[row * n + 23] = a[row * n + 30] = 0;
}

START_TEST(info_counts_from_the_first_row_of_the_whole_matrix)
{
    const double step_ns = lad_device_is_host(&device) ? 1e3 : 4e3;
    ck_assert_int_gt(compare("cholesky f64[41,41]", step_ns, make_minor_30_fail), 8);
    ck_assert_int_gt(compare("lu f64[41,41]", step_ns, zero_columns_24_and_31), 8);
}
END_TEST

START_TEST(blocks_of_several_grains_give_the_same)
{
    const double step_ns = 2e4;
    ck_assert_int_gt(compare("cholesky f64[203,203]", step_ns, NULL), 5);
    ck_assert_int_gt(compare("lu f64[203,170]", step_ns, NULL), 3);
}
END_TEST

/* Each has so many pause points only if they are inside its longest call. */
static const struct {
    const char *line;
    int64_t least;
} long_on_the_cpu[] = {
    {"matmul f32[1700,1500] f32[1300,1500] f32[1700,1300] trans_b=t beta=0.5", 5},
    {"matmul c64[800,900]col c64[800,700] trans_a=c", 4},
    {"qr f64[660,650]", 100},
    {"eigh f64[100,100] vectors=false", 200},
    {"svd c128[90,80] vectors=false", 200},
    {"eig f64[60,60] vectors=false", 500},
    {"random shape=[1500000] seed=1 distribution=uniform", 4},
    {"sqdist f64[300,100] f64[300,100]", 8},
};

START_TEST(long_calls_on_the_cpu_have_pause_points)
{
    ck_assert_int_ge(compare(long_on_the_cpu[_i].line, 1e9, NULL), long_on_the_cpu[_i].least);
}
END_TEST

static TCase *case_of_steps(const char *name, void (*open)(void))
{
    TCase *steps = tcase_create(name);
    tcase_set_timeout(steps, 120);
    tcase_add_checked_fixture(steps, open, close_device);
    tcase_add_test(steps, factorizations_in_steps_give_the_same);
    tcase_add_test(steps, every_kind_of_triangular_solve_in_steps_gives_the_same);
    tcase_add_test(steps, info_counts_from_the_first_row_of_the_whole_matrix);
    tcase_add_test(steps, blocks_of_several_grains_give_the_same);
    return steps;
}

static void open_gpu(void)
{
    const lad_backend *backend;
    lad_error err;
    ck_assert_msg(lad_backend_load(getenv("LINALGD_TEST_MODULE"), &backend, &err) == LAD_OK, "%s",
                  err.message);
    open_device(backend);
}

START_TEST(products_in_steps_give_the_same)
{
    ck_assert_int_ge(
        compare("matmul c128[7,5] c128[9,7] c128[5,9] trans_a=c trans_b=t", SHORTEST_STEP_NS, NULL), 45);
    ck_assert_int_ge(compare("matmul c64[3,4,5] c64[5,6]col", SHORTEST_STEP_NS, NULL), 72);
    ck_assert_int_eq(compare("matmul c64[3,4,5] c64[5,6]col", 1e9, NULL), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("steps");
    TCase *cpu = case_of_steps("cpu", open_cpu);
    tcase_add_loop_test(cpu, long_calls_on_the_cpu_have_pause_points, 0, LAD_COUNT_OF(long_on_the_cpu));
    suite_add_tcase(suite, cpu);
    if (getenv("LINALGD_TEST_MODULE")) {
        TCase *gpu = case_of_steps("module", open_gpu);
        tcase_add_test(gpu, products_in_steps_give_the_same);
        suite_add_tcase(suite, gpu);
    }
    return suite;
}
