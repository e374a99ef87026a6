/* Channels. */
#include "tests/client/streams.h"

static lad_channel *open_with(lad_request *program, lad_request *step, const char *outfeed)
{
    lad_channel *channel;
    lad_request_step(program, step);
    lad_request_outfeed(program, outfeed, NULL);
    EXPECT_OK(lad_channel_open(conn, program, &channel, &err));
    lad_request_free(program);
    lad_request_free(step);
    return channel;
}

static lad_request *fed_with_x(const lad_port *declared)
{
    lad_request *program = lad_request_new_channel();
    lad_request_infeed(program, "x", declared);
    return program;
}

/* total += x, from 0. */
static lad_channel *open_adder(const lad_port *declared)
{
    EXPECT_OK(lad_put(conn, "total", &(lad_tensor){.dtype = LAD_F64, .data = &(double){0}}, &err));
    lad_request *step = keeping(on_name("add", "total"), "total");
    lad_request_input_name(step, "x");
    return open_with(fed_with_x(declared), step, "total");
}

static lad_status feed(lad_channel *channel, lad_request *item, int64_t timeout_ms)
{
    const lad_status status = lad_channel_feed(channel, item, timeout_ms, &err);
    lad_request_free(item);
    return status;
}

static lad_request *number_item(double x, int64_t repeat)
{
    lad_request *item = lad_request_new_item();
    lad_request_input_real(item, x);
    lad_request_repeat(item, repeat);
    return item;
}

static lad_request *tensor_item(lad_tensor x)
{
    lad_request *item = lad_request_new_item();
    lad_request_input(item, &x);
    return item;
}

static lad_job *next(lad_channel *channel, lad_status outcome, const char *cause)
{
    lad_job *result;
    EXPECT_OK(lad_channel_next(channel, -1, &result, &err));
    EXPECT_FAILURE(lad_job_wait(result, 0, &err), outcome, cause);
    return result;
}

static void expect_next(lad_channel *channel, double first_element)
{
    lad_job *result = next(channel, LAD_OK, "");
    ck_assert_double_eq(*(double *)lad_job_output(result, 0)->data, first_element);
    lad_job_free(result);
}

START_TEST(state_passes_from_item_to_item_and_out_at_the_close)
{
    start(NULL, _i);
    lad_channel *channel = open_adder(NULL);
    enum { ITEMS = 3000 };
    for (int i = 0; i < ITEMS; i++)
        EXPECT_OK(feed(channel, number_item(1, 2), -1));
    EXPECT_OK(lad_channel_close(channel, (const char *[]){"total"}, 1, false, NULL, &err));
    double total;
    EXPECT_OK(lad_get(conn, "total", &(lad_tensor){.dtype = LAD_F64, .data = &total}, &err));
    ck_assert_double_eq(total, 2 * ITEMS);
    EXPECT_FAILURE(feed(channel, number_item(1, 1), -1), LAD_INVALID_ARGUMENT, "closed");
    lad_conn_close(conn);
    conn = NULL;
    for (int i = 1; i <= ITEMS; i++)
        expect_next(channel, 2 * i);
    lad_job *none;
    EXPECT_FAILURE(lad_channel_next(channel, -1, &none, &err), LAD_NOT_FOUND, "");
    lad_channel_free(channel);
}
END_TEST

START_TEST(a_bad_item_fails_alone)
{
    start(NARROW, UNIX);
    lad_channel *channel = open_adder(&(lad_port){LAD_F64, 1, (int64_t[]){LAD_ANY}, (int64_t[]){2}});
    const double ones[] = {1, 1, 1};
    EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_F64, 1, ones)), -1));
    EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_F64, 3, ones)), -1));
    EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_I64, 2, ones)), -1));
    EXPECT_FAILURE(feed(channel, tensor_item(lad_vector(LAD_F64, 9000, numbers(9000))), -1), LAD_TOO_LARGE,
                   "max_message");
    EXPECT_FAILURE(feed(channel, lad_request_new_list(), -1), LAD_INVALID_ARGUMENT, "lad_request_new_item");
    EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_F64, 2, ones)), -1));
    expect_next(channel, 1);
    lad_job_free(next(channel, LAD_INVALID_ARGUMENT, "at most 2"));
    lad_job_free(next(channel, LAD_INVALID_ARGUMENT, "declared as f64"));
    expect_next(channel, 2);
    lad_channel_free(channel);
}
END_TEST

START_TEST(a_channel_that_is_refused_says_why)
{
    start(NULL, UNIX);
    lad_channel *channel = open_with(fed_with_x(NULL), keeping(on_name("abs", "missing"), "y"), "y");
    EXPECT_FAILURE(feed(channel, number_item(1, 1), -1), LAD_NOT_FOUND, "step 0: input 0");
    lad_channel_free(channel);

    lad_request *program = fed_with_x(NULL), *step = request_for("abs", lad_vector(LAD_F64, 1, NULL));
    lad_request_step(program, step);
    EXPECT_FAILURE(lad_channel_open(conn, program, &channel, &err), LAD_INVALID_ARGUMENT,
                   "step 0: input 0 has no data");
    lad_request_free(program);
    lad_request_free(step);
    expect_refused(conn, lad_request_new_item(), LAD_INVALID_ARGUMENT, "lad_channel_feed");
}
END_TEST

START_TEST(a_result_has_buffers_info_and_receipts)
{
    start(NULL, UNIX);
    /* A step's own tensors are copied. */
    double *scale = fill(malloc(1000 * sizeof(double)), 1000);
    scale[0] = 4;
    scale[1] = -4;
    lad_request *program = fed_with_x(NULL), *first = keeping(on_name("multiply", "x"), "a");
    lad_request_input(first, &(lad_tensor){LAD_F64, LAD_ROW_MAJOR, 3, {1000, 1, 1}, scale});
    lad_request_step(program, first);
    lad_request_free(first);
    free(scale);
    lad_request *second = keeping(on_name("cholesky", "a"), "l");
    lad_request_check(second, false);
    lad_request_option_bool(second, "verify", true);
    lad_channel *channel = open_with(program, second, "l");

    double *roots = numbers(1000), *shared = lad_alloc(conn, sizeof(double));
    *shared = 9;
    EXPECT_OK(feed(channel, into(tensor_item(lad_vector(LAD_F64, 1, shared)), batch(1000, 1, 1, roots)), -1));
    lad_job *result = next(channel, LAD_OK, "");
    ck_assert(roots[0] == 6 && isnan(roots[1]));
    ck_assert_int_eq(lad_job_progress(result).bytes_sent, 0);
    expect_bytes(lad_job_step_report(result, 1, "info")->data, (int32_t[]){0, 1}, 8);
    ck_assert_double_lt(*(double *)lad_job_step_report(result, 1, "residual")->data, 30);
    ck_assert(!lad_job_step_report(result, 0, "info") && !lad_job_step_report(result, 2, "info") &&
              !lad_job_step_report(result, 1, "rcond"));
    lad_job_free(result);
    lad_channel_free(channel);
}
END_TEST

START_TEST(feeding_stops_at_the_window_and_discard_answers_every_item)
{
    /* An eighth of the quota is the window's bytes: ten such tensors. */
    start("[limits]\nuser_memory = 8M\n", TCP);
    const lad_tensor wide = lad_vector(LAD_F64, 13000, numbers(13000));
    lad_channel *channel = open_adder(NULL);
    EXPECT_OK(feed(channel, number_item(1, INT64_MAX), -1));
    int fed = 1;
    while (feed(channel, _i ? tensor_item(wide) : number_item(1, 1), 0) == LAD_OK)
        fed++;
    ck_assert_int_eq(err.status, LAD_TIMED_OUT);
    ck_assert_int_eq(fed, _i ? 11 : 1024);
    lad_job *closing;
    EXPECT_FAILURE(lad_channel_next(channel, 0, &closing, &err), LAD_TIMED_OUT, "");
    EXPECT_OK(lad_channel_close(channel, NULL, 0, true, &closing, &err));
    for (int i = 0; i < fed; i++)
        lad_job_free(next(channel, LAD_CANCELLED, "discard"));
    finish(closing);
    lad_channel_free(channel);
}
END_TEST

START_TEST(feeding_reads_while_it_waits)
{
    start("[limits]\nuser_memory = 8M\nreply_backlog = 64K\n", _i);
    enum { ITEMS = 100, LENGTH = 30000 };
    const double *data = numbers(ITEMS + LENGTH);
    lad_channel *channel = open_with(fed_with_x(NULL), keeping(on_name("negative", "x"), "y"), "y");
    for (int i = 0; i < ITEMS; i++)
        EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_F64, LENGTH, data + i)), -1));
    for (int i = 0; i < ITEMS; i++)
        expect_next(channel, -data[i]);
    lad_channel_free(channel);
}
END_TEST

START_TEST(a_channel_may_be_freed_with_items_under_way)
{
    start(NULL, UNIX);
    lad_channel *channel = open_adder(NULL);
    double *data = fill(malloc(1 << 23), 1 << 20);
    EXPECT_OK(feed(channel, number_item(1, INT64_MAX), -1));
    EXPECT_OK(feed(channel, tensor_item(lad_vector(LAD_F64, 1 << 20, data)), -1));
    lad_channel_free(channel);
    free(data);
    lad_job *none;
    EXPECT_FAILURE(lad_conn_wait_any(conn, -1, &none, &err), LAD_NOT_FOUND, "");
    WAIT_UNTIL(memory_used(conn) < 100000);
}
END_TEST

static lad_request *noise(const int64_t *seed)
{
    lad_request *request = lad_request_new("random");
    lad_request_option_ints(request, "shape", (int64_t[]){3}, 1);
    if (seed)
        lad_request_option_int(request, "seed", *seed);
    return request;
}

/* Frees the job. */
static void expect_noise(lad_job *job, int64_t seed)
{
    lad_job *again = run(noise(&seed));
    ck_assert(!lad_job_seed(again, &seed));
    expect_bytes(lad_job_output(again, 0)->data, lad_job_output(job, 0)->data, 3 * sizeof(double));
    lad_job_free(again);
    lad_job_free(job);
}

START_TEST(a_seed_that_the_daemon_drew_gives_its_numbers_again)
{
    start(NULL, UNIX);
    int64_t seed;
    lad_job *job = run(noise(NULL));
    ck_assert(lad_job_seed(job, &seed) && !lad_job_step_seed(job, 0, &seed));
    expect_noise(job, seed);

    lad_channel *channel = open_with(fed_with_x(NULL), keeping(noise(NULL), "y"), "y");
    EXPECT_OK(feed(channel, number_item(0, 3), -1));
    job = next(channel, LAD_OK, "");
    ck_assert(lad_job_step_seed(job, 0, &seed) && !lad_job_step_seed(job, 1, &seed) &&
              !lad_job_seed(job, &seed));
    expect_noise(job, seed + 2);
    lad_channel_free(channel);
}
END_TEST

void add_channel_tests(TCase *tests)
{
    tcase_add_loop_test(tests, state_passes_from_item_to_item_and_out_at_the_close, UNIX, TCP + 1);
    tcase_add_test(tests, a_bad_item_fails_alone);
    tcase_add_test(tests, a_seed_that_the_daemon_drew_gives_its_numbers_again);
    tcase_add_test(tests, a_channel_that_is_refused_says_why);
    tcase_add_test(tests, a_result_has_buffers_info_and_receipts);
    tcase_add_loop_test(tests, feeding_stops_at_the_window_and_discard_answers_every_item, 0, 2);
    tcase_add_loop_test(tests, feeding_reads_while_it_waits, UNIX, TCP + 1);
    tcase_add_test(tests, a_channel_may_be_freed_with_items_under_way);
}
