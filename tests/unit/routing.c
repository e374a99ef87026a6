/* Routing on boxes that are made up of a simulated card and a CPU of any size. No job runs. */
#include "daemon/core/jobs/routing.h"
#include "backends/cpu/cpu.h"
#include "daemon/core/jobs/dispatch.h"
#include "daemon/core/jobs/queues.h"
#include "daemon/core/jobs/scheduler.h"
#include "protocol/clock.h"
#include "tests/sim/simcuda.h"
#include "tests/support/check_main.h"

#include <cublas_v2.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GPU, CPU };
enum { ON_GPU = 1 << GPU, ON_CPU = 1 << CPU, ANYWHERE = ON_GPU | ON_CPU };
enum { AVX2 = 4, AVX512 = 8 }; /* doubles in a vector */

static lad_devices devices;
static lad_settings settings;
static lad_scheduler scheduler;
static lad_memory memory;
static lad_quota quotas[2];
static lad_user_jobs users[2], *user = users;
static lad_plan_input planned[LAD_MAX_NAMED_INPUTS];
static lad_operand inputs[LAD_MAX_NAMED_INPUTS];
static lad_core_job job;

static void open_box(const char *model, int cores, int lanes)
{
    setenv("LADSIM_MODELS", model, 1);
    lad_error err;
    const lad_backend *cuda;
    ck_assert_int_eq(lad_backend_load(SIM_MODULE, &cuda, &err), LAD_OK);
    ck_assert_int_eq(lad_device_open(&devices.at[GPU], cuda, 0, &err), LAD_OK);
    const lad_small_level level = {.f64 = &(lad_small_kernels){.lanes = lanes}};
    devices.at[CPU] =
        (lad_device){.index = CPU, .backend = &lad_cpu_backend, .facts.rates = lad_cpu_rates(cores, &level)};
    devices.costs = lad_costs_new(&devices, cores);
    devices.costs->learns = true;
    settings.max_job_time_ms = 3600000;
    static lad_loop loop;
    lad_list_init(&loop.ready_list);
    scheduler = (lad_scheduler){
        .loop = &loop, .settings = &settings, .devices = &devices, .lane_count = 2 * LAD_LANES_PER_DEVICE};
    for (int i = 0; i < scheduler.lane_count; i++) {
        lad_lane *lane = &scheduler.lanes[i];
        *lane = (lad_lane){.scheduler = &scheduler,
                           .device = &devices.at[i / LAD_LANES_PER_DEVICE],
                           .schedule = &scheduler.schedules[i / LAD_LANES_PER_DEVICE],
                           .worker_count = 1};
        lad_list_init(&lane->queues);
        lad_list_init(&lane->idle_workers);
    }
    lad_memory_init(&memory);
    memory.host.limit = quotas[0].memory.limit = SIZE_MAX / 2;
    for (int d = 0; d < 2; d++)
        lad_dispatch_init(&scheduler.schedules[d], lad_scheduler_lane(&scheduler, d, LAD_LANE_SHORT));
    for (int u = 0; u < 2; u++)
        lad_user_jobs_init(&users[u], &scheduler, "", &quotas[u]);
    lad_scheduler_lane(&scheduler, CPU, LAD_LANE_SHORT)->worker_count = cores;
}

static void close_box(void)
{
    lad_device_close(&devices.at[GPU]);
    free(devices.costs);
}

/* Switches off a primitive's routines, but for the one that is named. */
static void leave_only(int device, lad_primitive primitive, const char *name)
{
    const lad_backend *backend = devices.at[device].backend;
    for (size_t i = 0; i < backend->routine_count; i++)
        if (backend->routines[i].primitive == primitive && strcmp(backend->routines[i].name, name) != 0)
            devices.at[device].switched_off[i] = LAD_DTYPES_ALL;
}

/* Every input has the one shape, and no bytes need to move. */
static void describe(uint32_t allowed, const char *name, lad_dtype dtype, int64_t count, int64_t m, int64_t n)
{
    const lad_op *op = lad_op_find(lad_text_of(name));
    job = (lad_core_job){.user = user,
                         .devices = allowed,
                         .task = {.plan = {.op = op, .inputs = planned, .input_count = op->min_inputs},
                                  .quota = user->quota,
                                  .inputs = inputs,
                                  .kept = {true, true, true}}};
    for (int i = 0; i < op->min_inputs; i++)
        planned[i] = (lad_plan_input){.tensor = {.dtype = dtype, .rank = 3, .shape = {count, m, n}}};
    ck_assert_int_eq(lad_options_decode(op, NULL, &job.task.plan.options, NULL), LAD_OK);
}

/* Gives the device. */
static int route_described(void)
{
    ck_assert_int_eq(lad_plan_make(&job.task.plan, NULL), LAD_OK);
    const int64_t calls = simcuda_count("calls");
    lad_route(&job);
    ck_assert_int_eq(simcuda_count("calls"), calls);
    return job.lane->device->index;
}

static int route(uint32_t allowed, const char *name, lad_dtype dtype, int64_t count, int64_t m, int64_t n)
{
    describe(allowed, name, dtype, count, m, n);
    return route_described();
}

static bool is_in_long_lane(void)
{
    return job.lane == lad_scheduler_lane(&scheduler, job.lane->device->index, LAD_LANE_LONG);
}

static double transfer_ns(void)
{
    return lad_estimate_on(devices.costs, lad_forecasts_of(devices.costs, &job.task.plan), &job.task, GPU, 0)
        .transfer_ns;
}

static int route_product(uint32_t allowed, lad_dtype dtype)
{
    return route(allowed, "matmul", dtype, 1, 8192, 8192);
}

/* Reports the job that was routed last, several times over. */
static void take(double ns)
{
    for (int i = 0; i < LAD_CORRECTION_SAMPLES; i++)
        lad_route_learn(
            &(lad_work_item){.job = &job, .outcome = {.first_bad = -1, .compute_ns = (uint64_t)ns}});
}

/* From NVIDIA's data sheets: GFLOP/s of products, with tensor cores in f16 and f64, and GB/s. */
static const struct sheet {
    const char *model;
    double f16, f32, f64, bandwidth;
} sheets[] = {
    {"H100", 989e3, 67e3, 67e3, 3350},
    {"A100", 312e3, 19.5e3, 19.5e3, 2039},
    {"RTX4090", 330e3, 82.6e3, 1.29e3, 1008},
    {"L4", 121e3, 30.3e3, 470, 300},
    {"T4", 65e3, 8.1e3, 254, 320},
};

START_TEST(a_cards_rates_are_those_of_its_data_sheet)
{
    const struct sheet *sheet = &sheets[_i];
    open_box(sheet->model, 1, AVX2);
    const lad_rates *rates = &devices.at[GPU].facts.rates;
    ck_assert_double_eq_tol(rates->half.products / sheet->f16, 1, 0.1);
    ck_assert_double_eq_tol(rates->f32.products / sheet->f32, 1, 0.02);
    ck_assert_double_eq_tol(rates->f64.products / sheet->f64, 1, 0.02);
    ck_assert_double_eq_tol(rates->bytes_per_ns / sheet->bandwidth, 1, 0.02);
    ck_assert_int_eq(lad_rates_weak_at_f64(rates), sheet->f64 < sheet->f32);
}
END_TEST

START_TEST(a_card_that_gives_no_attribute_still_has_rates)
{
    simcuda_fail("cudaDeviceGetAttribute", _i + 1, 1);
    open_box("A100", 2, AVX2);
    ck_assert_int_eq(simcuda_count("failures_injected"), 1);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), GPU);
}
END_TEST

static const struct box {
    const char *model;
    int cores, lanes, for_f64;
} boxes[] = {
    {"H100", 64, AVX512, GPU},  {"A100", 64, AVX512, GPU},    {"RTX4090", 8, AVX2, GPU},
    {"RTX4090", 32, AVX2, GPU}, {"RTX4090", 32, AVX512, CPU}, {"L4", 4, AVX2, GPU},
    {"L4", 32, AVX2, CPU},      {"T4", 16, AVX2, CPU},
};

START_TEST(each_dtype_goes_where_it_is_quicker)
{
    const struct box *box = &boxes[_i];
    open_box(box->model, box->cores, box->lanes);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), box->for_f64);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_C128), box->for_f64);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F32), GPU);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_C64), GPU);
}
END_TEST

START_TEST(a_looped_batch_is_costed_sliced_and_routed_by_its_calls)
{
    open_box("H100", 2, AVX2);
    leave_only(GPU, LAD_GESVD, "gesvd.looped");
    route(ON_GPU, "svd", LAD_F64, 1, 40, 3);
    const double one_ns = (double)job.slice_ns;
    route(ON_GPU, "svd", LAD_F64, 2000, 40, 3);
    ck_assert_double_gt((double)job.slice_ns * (double)job.task.slicing.count, 2000 * one_ns / 2);
    ck_assert_int_ge(job.task.slicing.count, 100);
    ck_assert_int_eq(route(ANYWHERE, "svd", LAD_F64, 2000, 40, 3), CPU);
}
END_TEST

START_TEST(a_calibration_counts_only_for_jobs_that_run_as_its_own_did)
{
    open_box("H100", 2, AVX2);
    lad_curve_add(&devices.costs->measured[GPU].curves[LAD_FAMILY_SVD][LAD_DOUBLE], 1e9, 1000, 1001, 2000);
    route(ON_GPU, "svd", LAD_F64, 2000, 8, 8);
    ck_assert_uint_lt(job.slice_ns, 10000);
    /* Only tall matrices go through QR. */
    leave_only(GPU, LAD_GEQRF, "geqrf.looped");
    ck_assert_int_eq(route(ANYWHERE, "svd", LAD_F64, 2000, 40, 3), CPU);
}
END_TEST

START_TEST(the_routines_that_are_left_decide)
{
    open_box("H100", 2, AVX2);
    if (_i > 0)
        leave_only(GPU, LAD_GETRF, _i == 1 ? "getrf.looped" : "none");
    ck_assert_int_eq(route(ANYWHERE, "lu", LAD_F64, 5000, 48, 48), _i == 0 ? GPU : CPU);
    ck_assert_int_eq(route(ANYWHERE, "lu", LAD_F64, 1, 8192, 8192), _i < 2 ? GPU : CPU);
}
END_TEST

START_TEST(the_faster_routines_are_costed_as_faster)
{
    static const struct {
        const char *op, *plain;
        lad_primitive primitive;
        int64_t count, m, n;
    } cases[] = {
        {"svd", "gesvd.looped", LAD_GESVD, 1, 4096, 4096},
        {"svd", "gesvd.looped", LAD_GESVD, 2000, 40, 3},
        {"eigh", "syevd.looped", LAD_SYEVD, 10000, 3, 3},
    };
    double ns[2];
    open_box("H100", 2, AVX2);
    for (int plain = 0; plain < 2; plain++) {
        route(ON_GPU, cases[_i].op, LAD_F64, cases[_i].count, cases[_i].m, cases[_i].n);
        ns[plain] = (double)job.slice_ns * (double)job.task.slicing.count;
        leave_only(GPU, cases[_i].primitive, cases[_i].plain);
        free(devices.costs);
        devices.costs = lad_costs_new(&devices, 2);
    }
    ck_assert_double_lt(ns[0], ns[1] / (cases[_i].count > 1 ? 100 : 2));
}
END_TEST

START_TEST(least_squares_is_not_charged_for_a_fallback_that_it_seldom_takes)
{
    open_box("H100", 2, AVX2);
    route(ON_GPU, "svd", LAD_F64, 1, 2048, 2048);
    const uint64_t svd_ns = job.slice_ns;
    route(ON_GPU, "lstsq", LAD_F64, 1, 2048, 2048);
    ck_assert_uint_lt(job.slice_ns, svd_ns / 2);
}
END_TEST

START_TEST(measured_times_move_their_own_kind_of_work)
{
    open_box("L4", 4, AVX2);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), GPU);
    take(20.0 * (double)job.slice_ns);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), CPU);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_C128), GPU);
    ck_assert_int_eq(route(ANYWHERE, "cholesky", LAD_F64, 1, 16384, 16384), GPU);
}
END_TEST

START_TEST(measured_times_neither_refuse_a_job_nor_shorten_its_allowance)
{
    open_box("L4", 4, AVX2);
    route_product(ON_GPU, LAD_F64);
    const uint64_t builtin_ns = job.slice_ns;
    take((double)builtin_ns / 20);
    route_product(ON_GPU, LAD_F64);
    ck_assert_uint_eq(job.slice_ns, builtin_ns);

    /* The CPU now seems quicker, but is over the limit. */
    take(20.0 * (double)builtin_ns);
    settings.max_job_time_ms = 2 * builtin_ns / LAD_NS_PER_MS;
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), GPU);
    ck_assert_uint_eq(job.slice_ns / LAD_NS_PER_MS, settings.max_job_time_ms);
}
END_TEST

START_TEST(one_users_times_move_nobody_elses_work)
{
    open_box("L4", 4, AVX2);
    route_product(ANYWHERE, LAD_F64);
    const uint64_t builtin_ns = job.slice_ns;
    take(20.0 * (double)builtin_ns);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), CPU);
    user = &users[1];
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F64), GPU);
    ck_assert_uint_eq(job.slice_ns, builtin_ns);
}
END_TEST

START_TEST(a_long_queue_sends_only_its_own_user_to_a_slow_device)
{
    open_box("H100", 4, AVX2);
    route_product(ON_GPU, LAD_F32);
    lad_core_job queued = job;
    queued.slice_ns = 3600 * UINT64_C(1000000000);
    queued.alone = true;
    lad_queue_add(&queued);
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F32), CPU);
    user = &users[1];
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F32), GPU);
    /* With so small a share of the card, the CPU is quicker after all. */
    users[0].weight = 10000;
    ck_assert_int_eq(route_product(ANYWHERE, LAD_F32), CPU);
}
END_TEST

START_TEST(a_batch_that_cannot_be_cut_keeps_out_of_the_short_lane)
{
    open_box("L4", 4, AVX2);
    for (int can_cut = 0; can_cut < 2; can_cut++) {
        describe(1U << _i, "lu_solve", LAD_F64, 100000, 64, 64);
        planned[1].tensor =
            (lad_tensor){LAD_I32, can_cut ? LAD_ROW_MAJOR : LAD_COL_MAJOR, 2, {100000, 64}, NULL};
        route_described();
        ck_assert_int_eq(job.task.slicing.count > 1, can_cut);
        ck_assert_int_eq(is_in_long_lane(), !can_cut);
    }
}
END_TEST

START_TEST(slices_that_a_shared_matrix_makes_long_keep_out_of_the_short_lane)
{
    open_box("L4", 4, AVX2);
    for (int64_t n = 50; n <= 3200; n += n / 4) {
        describe(1U << _i, "matmul", LAD_F64, 1, n, n);
        planned[1].tensor = (lad_tensor){.dtype = LAD_F64, .rank = 3, .shape = {100000, n, 1}};
        route_described();
        ck_assert(is_in_long_lane() || job.slice_ns < 1.5 * LAD_LONG_SLICE_NS);
        ck_assert(n > 300 || !is_in_long_lane());
    }
}
END_TEST

START_TEST(fast_precision_draws_products_to_a_card_that_emulates_them)
{
    open_box("L4", 32, AVX2);
    describe(ANYWHERE, "matmul", LAD_F64, 1, 8192, 8192);
    const msgpack_object fast = {MSGPACK_OBJECT_STR, {.str = {4, "fast"}}};
    lad_plan *plan = &job.task.plan;
    ck_assert_int_eq(lad_options_set(plan->op, lad_text_of("precision"), &fast, &plan->options, NULL),
                     LAD_OK);
    ck_assert_int_eq(route_described(), CUBLAS_VERSION >= 130100 ? GPU : CPU);
}
END_TEST

START_TEST(measured_transfers_correct_the_rate_of_the_bus)
{
    open_box("H100", 4, AVX2);
    describe(ANYWHERE, "add", LAD_F64, 1, 2048, 2048);
    job.task.inputs = NULL;
    job.task.kept[0] = false;
    ck_assert_int_eq(route_described(), CPU);
    const double builtin_ns = transfer_ns();

    /* The time of moving an input that stays is not told apart, so it must not count. */
    for (int all_staged = 0; all_staged < 2; all_staged++) {
        lad_task ran = job.task;
        ran.inputs = (lad_operand[]){{.staged = true}, {.staged = all_staged}};
        ran.results[0].staged = true;
        const lad_outcome outcome = {.first_bad = -1, .transfer_ns = (uint64_t)(builtin_ns / 6)};
        for (int i = 0; i < LAD_CORRECTION_SAMPLES; i++)
            lad_costs_learn(devices.costs, &ran, GPU, 0, &outcome, 0);
        ck_assert_double_eq_tol(builtin_ns / transfer_ns(), all_staged ? 6 : 1, 0.1);
    }
    ck_assert_int_eq(route_described(), GPU);
}
END_TEST

START_TEST(a_result_for_shared_memory_crosses_the_bus_too)
{
    open_box("H100", 4, AVX2);
    route(ON_GPU, "add", LAD_F64, 1, 64, 64);
    job.task.kept[0] = false;
    const double sent_ns = transfer_ns();
    const int fd = memfd_create("result", 0);
    lad_buffer *region;
    lad_refusal why;
    ck_assert_int_eq(ftruncate(fd, 32768), 0);
    ck_assert_int_eq(lad_buffer_map(&memory, quotas, fd, 32768, false, &region, &why), LAD_OK);
    ck_assert_int_eq(lad_buffer_window(region, 0, 32768, &job.task.results[0].buffer, &why), LAD_OK);
    ck_assert_double_gt(sent_ns, 0);
    ck_assert_double_eq(transfer_ns(), sent_ns);
    lad_buffer_release(job.task.results[0].buffer);
    lad_buffer_release(region);
}
END_TEST

START_TEST(an_input_on_another_card_crosses_once_if_the_cards_can_copy)
{
    enum { OTHER = 2, BYTES = 8 * 64 * 64 };
    open_box("H100,H100", 4, AVX2);
    lad_device *other = &devices.at[OTHER];
    lad_worker_context context;
    lad_refusal why;
    void *data;
    ck_assert_int_eq(lad_device_open(other, devices.at[GPU].backend, 1, &why.error), LAD_OK);
    other->index = OTHER;
    other->memory.limit = quotas[0].on_device[OTHER].limit = SIZE_MAX / 2;
    ck_assert_int_eq(lad_worker_context_open(&context, other, 1, &why.error), LAD_OK);
    ck_assert_int_eq(lad_buffer_new(&memory, quotas, &context, BYTES, &inputs[0].buffer, &data, &why),
                     LAD_OK);
    ck_assert_int_eq(lad_device_finish(other, context.dispatcher.context, LAD_OK, &why.error), LAD_OK);
    /* A tensor that is both inputs moves once. */
    inputs[1].buffer = inputs[0].buffer;
    route(ON_GPU, "add", LAD_F64, 1, 64, 64);
    ck_assert_double_eq_tol(transfer_ns(), 2 * BYTES / 8.0, 1);
    devices.at[GPU].peers_verified = 1U << OTHER;
    ck_assert_double_eq_tol(transfer_ns(), BYTES / 8.0, 1);
    lad_buffer_release(inputs[0].buffer);
    lad_memory_sweep(&memory, other, 1, 0, true);
    lad_worker_context_close(&context);
    lad_device_close(other);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("routing");
    TCase *cases = tcase_create("routing");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, NULL, close_box);
    tcase_add_loop_test(cases, a_cards_rates_are_those_of_its_data_sheet, 0, LAD_COUNT_OF(sheets));
    tcase_add_loop_test(cases, a_card_that_gives_no_attribute_still_has_rates, 0, 7);
    tcase_add_loop_test(cases, each_dtype_goes_where_it_is_quicker, 0, LAD_COUNT_OF(boxes));
    tcase_add_test(cases, a_looped_batch_is_costed_sliced_and_routed_by_its_calls);
    tcase_add_test(cases, a_calibration_counts_only_for_jobs_that_run_as_its_own_did);
    tcase_add_loop_test(cases, the_routines_that_are_left_decide, 0, 3);
    tcase_add_loop_test(cases, the_faster_routines_are_costed_as_faster, 0, 3);
    tcase_add_test(cases, least_squares_is_not_charged_for_a_fallback_that_it_seldom_takes);
    tcase_add_test(cases, measured_times_move_their_own_kind_of_work);
    tcase_add_test(cases, measured_times_neither_refuse_a_job_nor_shorten_its_allowance);
    tcase_add_test(cases, one_users_times_move_nobody_elses_work);
    tcase_add_test(cases, a_long_queue_sends_only_its_own_user_to_a_slow_device);
    tcase_add_loop_test(cases, a_batch_that_cannot_be_cut_keeps_out_of_the_short_lane, GPU, CPU + 1);
    tcase_add_loop_test(cases, slices_that_a_shared_matrix_makes_long_keep_out_of_the_short_lane, GPU,
                        CPU + 1);
    tcase_add_test(cases, fast_precision_draws_products_to_a_card_that_emulates_them);
    tcase_add_test(cases, measured_transfers_correct_the_rate_of_the_bus);
    tcase_add_test(cases, a_result_for_shared_memory_crosses_the_bus_too);
    tcase_add_test(cases, an_input_on_another_card_crosses_once_if_the_cards_can_copy);
    suite_add_tcase(suite, cases);
    return suite;
}
