/* Which of the CPU's lanes a job of a skewed shape gets, and what a slice of it is taken to cost. Nothing
 * runs. */
#include "backends/cpu/cpu.h"
#include "daemon/engine/cost/model.h"
#include "tests/support/check_main.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CORES 8
#define TENSOR(type, ...)                                                                               \
    {                                                                                                   \
        .dtype = LAD_##type, .rank = LAD_COUNT_OF(((int64_t[]){__VA_ARGS__})), .shape = { __VA_ARGS__ } \
    }

typedef struct job_case {
    const char *op;
    lad_tensor inputs[2];
    const char *option, *value;
    lad_ranges ranges;
} job_case;

static lad_devices devices = {.count = 1};
static lad_plan_input planned[2];
static lad_operand inputs[2];
static lad_task task;
static double slice_ns;

static void open_cpu(void)
{
    const lad_small_level avx512 = {.f64 = &(lad_small_kernels){.lanes = 8}};
    devices.at[0] = (lad_device){.backend = &lad_cpu_backend, .facts.rates = lad_cpu_rates(CORES, &avx512)};
    devices.costs = lad_costs_new(&devices, CORES);
}

static void close_cpu(void)
{
    free(devices.costs);
}

static bool is_long(const job_case *job)
{
    const lad_op *op = lad_op_find(lad_text_of(job->op));
    task = (lad_task){.plan = {.op = op, .inputs = planned, .input_count = op->min_inputs}, .inputs = inputs};
    lad_options *options = &task.plan.options;
    for (int i = 0; i < op->min_inputs; i++)
        planned[i] = (lad_plan_input){.tensor = job->inputs[i]};
    ck_assert_int_eq(lad_options_decode(op, NULL, options, NULL), LAD_OK);
    if (job->option) {
        const msgpack_object value = {MSGPACK_OBJECT_STR,
                                      {.str = {(uint32_t)strlen(job->value), job->value}}};
        ck_assert_int_eq(lad_options_set(op, lad_text_of(job->option), &value, options, NULL), LAD_OK);
    }
    if (job->ranges.count > 0) {
        options->ranges = job->ranges;
        lad_option_mark_given(options, LAD_OPT_RANGES);
    }
    lad_error err;
    ck_assert_msg(lad_plan_make(&task.plan, &err) == LAD_OK, "%s", err.message);
    const lad_estimate estimate =
        lad_estimate_on(devices.costs, lad_forecasts_of(devices.costs, &task.plan), &task, 0, 0);
    task.slicing = lad_estimate_slicing(&estimate, false);
    slice_ns = lad_estimate_slice_ns(&estimate, 1e18);
    return estimate.is_long;
}

/* Each slice factors the shared matrix anew, however many right-hand sides the whole job spreads that over.
 */
START_TEST(a_shared_matrix_never_makes_a_slice_of_the_short_lane_long)
{
    static const job_case ops[] = {{.op = "solve"},
                                   {.op = "lstsq"},
                                   {"lstsq", .option = "driver", "svd"},
                                   {.op = "cholesky_solve"},
                                   {.op = "matmul"}};
    static const lad_dtype dtypes[] = {LAD_F32, LAD_F64, LAD_C128};
    job_case job = ops[_i];
    for (size_t d = 0; d < LAD_COUNT_OF(dtypes); d++) {
        for (int64_t n = 8; n < 3000; n += n / 4) {
            for (int64_t batch = 10; batch <= 10000000; batch *= 100) {
                job.inputs[0] = (lad_tensor){.dtype = dtypes[d], .rank = 2, .shape = {n, n}};
                job.inputs[1] = (lad_tensor){.dtype = dtypes[d], .rank = 3, .shape = {batch, n, 1}};
                const bool waits_its_turn = is_long(&job);
                ck_assert_msg(waits_its_turn ? n > 32 : slice_ns < 1e7, "order %ld, batch %ld: %g ms", n,
                              batch, slice_ns / 1e6);
            }
        }
    }
}
END_TEST

START_TEST(slices_are_long_enough_to_repay_factoring_the_shared_matrix)
{
    ck_assert(is_long(
        &(job_case){"lstsq", .inputs = {TENSOR(F64, 1000, 1000), TENSOR(F64, 1000, 1)}, "driver", "svd"}));
    const double factoring_ns = slice_ns;
    ck_assert(is_long(&(job_case){"lstsq", .inputs = {TENSOR(F64, 1000, 1000), TENSOR(F64, 1000000, 1000, 1)},
                                  "driver", "svd"}));
    ck_assert_double_gt(slice_ns, 4 * factoring_ns);
}
END_TEST

static const job_case slow_jobs[] = {
    /* Each element that they take is in a cache line of its own. */
    {"slice", .inputs = {TENSOR(I8, 2000000, 4096)}, .ranges = {2, {{0, INT64_MAX}, {0, 1}}}},
    {"slice", .inputs = {TENSOR(F32, 1000000, 64)}, .ranges = {2, {{0, INT64_MAX}, {0, 1}}}},
    /* The result is 16 times as large. */
    {"cast", .inputs = {TENSOR(I8, 5000000)}, "dtype", "c128"},
    {"sqrt", .inputs = {TENSOR(C64, 500000)}},
    /* Single points leave most of each vector idle. */
    {"sqdist", .inputs = {TENSOR(F64, 400, 1, 400), TENSOR(F64, 250, 400)}},
    /* The matrix is empty, but the right-hand side is read. */
    {"lstsq", .inputs = {TENSOR(F64, 100000000, 0), TENSOR(F64, 100000000)}},
};

START_TEST(a_job_is_long_by_what_it_touches)
{
    ck_assert(is_long(&slow_jobs[_i]));
}
END_TEST

static const job_case quick_jobs[] = {
    {"slice", .inputs = {TENSOR(F64, 1000000, 1000)}, .ranges = {1, {{0, 1}}}},
    {"slice", .inputs = {TENSOR(F64, 100000, 30, 30)}, .ranges = {1, {{7, 8}}}},
    {"slice", .inputs = {TENSOR(F64, 1000, 1000000)}, .ranges = {2, {{0, INT64_MAX}, {0, 1}}}},
    {"diagonal", .inputs = {TENSOR(F64, 1000, 1000000)}},
    {"diagonal", .inputs = {TENSOR(F64, 2, 500, 1000000)}},
    {"solve", .inputs = {TENSOR(F64, 20000, 20000), TENSOR(F64, 0, 20000, 1)}},
    {"matmul", .inputs = {TENSOR(F64, 20000, 20000), TENSOR(F64, 20000, 0)}},
};

START_TEST(a_job_that_touches_little_of_a_big_tensor_is_brief)
{
    ck_assert(!is_long(&quick_jobs[_i]));
    ck_assert_double_lt(slice_ns, 2e4);
}
END_TEST

/* Integers may be indices, so they are not read where a client can change them. */
START_TEST(copying_a_big_input_out_of_shared_memory_is_long)
{
    enum { BYTES = 1 << 30 };
    static lad_memory memory;
    static lad_quota quota;
    lad_memory_init(&memory);
    memory.host.limit = quota.memory.limit = SIZE_MAX / 2;
    const int fd = memfd_create("input", 0);
    lad_refusal why;
    ck_assert_int_eq(ftruncate(fd, BYTES), 0);
    ck_assert_int_eq(lad_buffer_map(&memory, &quota, fd, BYTES, false, &inputs[0].buffer, &why), LAD_OK);
    ck_assert(!is_long(&(job_case){"slice", .inputs = {TENSOR(F64, BYTES / 8)}, .ranges = {1, {{0, 1}}}}));
    ck_assert(is_long(&(job_case){"slice", .inputs = {TENSOR(I64, BYTES / 8)}, .ranges = {1, {{0, 1}}}}));
    ck_assert(
        is_long(&(job_case){"matmul", .inputs = {TENSOR(I64, BYTES / 8 / 4, 2, 2), TENSOR(I64, 2, 2)}}));
    /* A batch's slices copy their own parts. */
    ck_assert(!is_long(&(job_case){"eigh", .inputs = {TENSOR(F64, BYTES / 8 / 64, 8, 8)}}));
    ck_assert_uint_eq(lad_task_bytes_made_private(&task), 0);
    lad_buffer_release(inputs[0].buffer);
    inputs[0].buffer = NULL;
    lad_memory_destroy(&memory);
    close(fd);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_lanes");
    TCase *cases = tcase_create("cpu_lanes");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, open_cpu, close_cpu);
    tcase_add_loop_test(cases, a_shared_matrix_never_makes_a_slice_of_the_short_lane_long, 0, 5);
    tcase_add_test(cases, slices_are_long_enough_to_repay_factoring_the_shared_matrix);
    tcase_add_loop_test(cases, a_job_is_long_by_what_it_touches, 0, LAD_COUNT_OF(slow_jobs));
    tcase_add_loop_test(cases, a_job_that_touches_little_of_a_big_tensor_is_brief, 0,
                        LAD_COUNT_OF(quick_jobs));
    tcase_add_test(cases, copying_a_big_input_out_of_shared_memory_is_long);
    suite_add_tcase(suite, cases);
    return suite;
}
