/* Tensors larger than a message, and the end of a connection. */
#include "tests/client/streams.h"

#include <poll.h>

enum { ROWS = 1100, COLUMNS = 900, N = ROWS * COLUMNS, BYTES = N * sizeof(double) };

static lad_tensor big(void)
{
    return lad_matrix(LAD_F64, ROWS, COLUMNS, numbers(N));
}

static void expect_kept(const char *name, const lad_tensor *expected)
{
    lad_job *job = run(lad_request_new_get(name));
    expect_bytes(lad_job_output(job, 0)->data, expected->data, lad_tensor_bytes(expected));
    lad_job_free(job);
}

static void expect_outcome(lad_job *job, lad_status status, const char *cause)
{
    EXPECT_FAILURE(lad_job_wait(job, -1, &err), status, cause);
    ck_assert_ptr_null(lad_job_output(job, 0));
    lad_job_free(job);
}

static void expect_sum(const double *actual, const lad_tensor *a, const lad_tensor *b)
{
    for (int i = 0; i < N; i++)
        if (actual[i] != ((double *)a->data)[i] + ((double *)b->data)[i])
            ck_abort_msg("element %d is wrong", i);
}

START_TEST(a_tensor_goes_up_and_comes_back_in_either_layout)
{
    start(NARROW, _i);
    const lad_tensor a = big();
    lad_tensor back = big();
    lad_job *put = run(lad_request_new_put("a", &a));
    ck_assert_int_eq(lad_job_output(put, 0)->shape[1], COLUMNS);
    lad_job_free(put);
    expect_kept("a", &a);
    back.layout = LAD_COL_MAJOR;
    EXPECT_OK(lad_get(conn, "a", &back, &err));
    for (int i = 0; i < N; i++)
        if (((double *)back.data)[i % COLUMNS * ROWS + i / COLUMNS] != ((double *)a.data)[i])
            ck_abort_msg("element %d is wrong", i);
    back.shape[0]--;
    EXPECT_FAILURE(lad_get(conn, "a", &back, &err), LAD_INVALID_ARGUMENT, "its buffer is");
    ck_assert_uint_eq(names_in_daemon(), 1);
}
END_TEST

START_TEST(every_size_around_a_message_passes)
{
    start(NARROW, UNIX);
    const double *data = numbers(20000);
    static const int64_t edges[] = {61440, 65536, 122880};
    for (size_t e = 0; e < sizeof edges / sizeof *edges; e++) {
        for (int64_t size = edges[e] - 17; size <= edges[e] + 17; size++) {
            const lad_tensor bytes = lad_vector(LAD_U8, size, data);
            lad_request *request = request_for("reshape", bytes);
            lad_request_option_ints(request, "shape", &size, 1);
            finish(submit(conn, keeping(request, "a")));
            expect_kept("a", &bytes);
        }
    }
}
END_TEST

START_TEST(a_run_has_its_inputs_and_outputs_cut)
{
    start(NARROW, _i);
    const lad_tensor a = big(), b = big();
    lad_job *job = run(on_both("add", a, b));
    expect_sum(lad_job_output(job, 0)->data, &a, &b);
    const lad_progress progress = lad_job_progress(job);
    ck_assert(progress.bytes_sent == (int64_t)2 * BYTES && progress.bytes_to_send == progress.bytes_sent);
    ck_assert(progress.bytes_received == BYTES && progress.bytes_to_receive == BYTES);
    finish(submit(conn, into(on_both("add", a, b), a)));
    expect_bytes(a.data, lad_job_output(job, 0)->data, BYTES);
    lad_job_free(job);

    expect_outcome(submit(conn, on_both("solve", a, b)), LAD_INVALID_ARGUMENT, "must be square");
    ck_assert_uint_eq(names_in_daemon(), 0);
    WAIT_UNTIL(memory_used(conn) < 100000);
}
END_TEST

START_TEST(info_and_results_of_unknown_size_are_joined)
{
    start(NARROW, UNIX);
    const lad_tensor a = batch(N, 1, 1, numbers(N));
    lad_request *request = keeping(request_for("cholesky", a), "l");
    lad_request_check(request, false);
    lad_job *job = run(request), *sparse = run(request_for("dense_to_sparse", a));
    const double *values = lad_job_output(sparse, 1)->data;
    for (int i = 0; i < N; i++) {
        const double x = ((double *)a.data)[i];
        if (((int32_t *)lad_job_info(job)->data)[i] != (x <= 0) || (x != 0 && *values++ != x))
            ck_abort_msg("element %d is wrong", i);
    }
    lad_job_free(job);
    lad_job_free(sparse);
    ck_assert_uint_eq(names_in_daemon(), 1);
}
END_TEST

START_TEST(a_chain_means_what_it_would_in_whole_messages)
{
    start(NARROW, _i);
    const lad_tensor first = big(), second = big(), third = big();
    lad_request *add = on_name("add", "a");
    lad_request_input(add, &third);
    lad_job *chain[] = {submit(conn, lad_request_new_put("a", &first)),
                        submit(conn, lad_request_new_get("a")),
                        submit(conn, lad_request_new_put("a", &second)),
                        submit(conn, add),
                        submit(conn, lad_request_new_get("a")),
                        submit(conn, lad_request_new_free((const char *[]){"a"}, 1))};
    for (int i = 5; i >= 0; i--)
        EXPECT_OK(lad_job_wait(chain[i], -1, &err));
    expect_bytes(lad_job_output(chain[1], 0)->data, first.data, BYTES);
    expect_sum(lad_job_output(chain[3], 0)->data, &second, &third);
    expect_bytes(lad_job_output(chain[4], 0)->data, second.data, BYTES);
    for (int i = 0; i < 6; i++)
        lad_job_free(chain[i]);
    ck_assert_uint_eq(names_in_daemon(), 0);
}
END_TEST

START_TEST(a_small_job_passes_big_ones)
{
    start(NARROW, UNIX);
    const lad_tensor a = big();
    lad_job *up[] = {submit(conn, lad_request_new_put("a", &a)), submit(conn, lad_request_new_put("b", &a))};
    ck_assert_uint_eq(names_in_daemon(), 2);
    ck_assert_int_lt(lad_job_progress(up[0]).bytes_sent, BYTES);
    finish(up[0]);
    finish(up[1]);
    lad_job *down = submit(conn, lad_request_new_get("a"));
    WAIT_UNTIL(lad_conn_step(conn, &err) == LAD_OK && lad_job_progress(down).bytes_received > 0);
    names_in_daemon();
    ck_assert(!lad_job_done(down));
    finish(down);
}
END_TEST

START_TEST(an_event_loop_drives_more_uploads_than_the_quota_holds)
{
    start(NARROW "user_memory = 40M\n", _i);
    const lad_tensor a = big();
    double total = 0;
    for (int i = 0; i < N; i++)
        total += ((double *)a.data)[i];
    int left = 12;
    for (int i = 0; i < left; i++)
        submit(conn, request_for("sum", a));
    while (left > 0) {
        ck_assert_int_eq(poll(&(struct pollfd){lad_conn_fd(conn), lad_conn_events(conn), 0}, 1, 60000), 1);
        EXPECT_OK(lad_conn_step(conn, &err));
        for (lad_job *job; lad_conn_wait_any(conn, 0, &job, NULL) == LAD_OK; lad_job_free(job), left--) {
            EXPECT_OK(lad_job_wait(job, 0, &err));
            ck_assert_double_eq(*(double *)lad_job_output(job, 0)->data, total);
        }
    }
}
END_TEST

START_TEST(what_waits_for_an_upload_does_not_fill_the_quota_ahead_of_it)
{
    start(NARROW "user_memory = 16M\n", UNIX);
    const lad_tensor a = big(), row = lad_vector(LAD_F64, 6000, numbers(6000));
    lad_job *jobs[400];
    jobs[0] = submit(conn, keeping(request_for("sum", a), "total"));
    for (int i = 1; i < 400; i++) {
        lad_request *request = request_for("add", row);
        lad_request_input_name(request, "total");
        jobs[i] = submit(conn, keeping(request, "shifted"));
    }
    for (int i = 0; i < 400; i++)
        finish(jobs[i]);
}
END_TEST

START_TEST(an_upload_past_the_quota_fails_its_name)
{
    start(NARROW "user_memory = 4M\n", UNIX);
    const lad_tensor a = big();
    EXPECT_FAILURE(lad_put(conn, "a", &a, &err), LAD_QUOTA_EXCEEDED, "");
    expect_outcome(submit(conn, keeping(request_for("sum", a), "b")), LAD_QUOTA_EXCEEDED, "");
    expect_outcome(submit(conn, lad_request_new_get("a")), LAD_QUOTA_EXCEEDED, "");
    expect_outcome(submit(conn, lad_request_new_get("b")), LAD_QUOTA_EXCEEDED, "");
    ck_assert_uint_eq(names_in_daemon(), 2);
}
END_TEST

START_TEST(a_request_refused_here_leaves_no_older_value)
{
    start(NARROW, UNIX);
    const lad_tensor one = lad_vector(LAD_F64, 1, (double[]){1}), broken = lad_vector(LAD_F64, 1, NULL);
    EXPECT_OK(lad_put(conn, "a", &one, &err));
    EXPECT_OK(lad_put(conn, "@b", &one, &err));
    expect_refused(conn, keeping(request_for("abs", broken), "a"), LAD_INVALID_ARGUMENT,
                   "input 0 has no data");
    expect_refused(conn, lad_request_new_put("@b", &broken), LAD_INVALID_ARGUMENT, "has no data");
    EXPECT_FAILURE(lad_get(conn, "a", &one, &err), LAD_INVALID_ARGUMENT, "input 0 has no data");
    EXPECT_FAILURE(lad_get(conn, "@b", &one, &err), LAD_INVALID_ARGUMENT, "has no data");
    EXPECT_OK(lad_restore(conn, "@b", &err));

    lad_request *wordy = keeping(request_for("abs", one), "@b");
    lad_request_option_ints(wordy, "axis", (int64_t *)numbers(20000), 20000);
    expect_refused(conn, wordy, LAD_TOO_LARGE, "max_message is 65536");
    EXPECT_FAILURE(lad_get(conn, "@b", &one, &err), LAD_TOO_LARGE, "max_message is 65536");
}
END_TEST

START_TEST(cancel_stops_an_upload_or_a_download)
{
    start(NARROW, UNIX);
    const lad_tensor old = big(), a = big();
    EXPECT_OK(lad_put(conn, "@a", &old, &err));
    lad_request *requests[] = {lad_request_new_get("@a"), keeping(request_for("abs", a), "@a"),
                               lad_request_new_put("@a", &a)};
    for (int i = 0; i < 3; i++) {
        lad_job *job = submit(conn, requests[i]);
        WAIT_UNTIL(lad_conn_step(conn, &err) == LAD_OK &&
                   lad_job_progress(job).bytes_sent + lad_job_progress(job).bytes_received > 0);
        EXPECT_OK(lad_job_cancel(job, &err));
        EXPECT_FAILURE(lad_job_wait(job, -1, &err), LAD_CANCELLED, "");
        ck_assert_int_lt(lad_job_progress(job).bytes_sent + lad_job_progress(job).bytes_received, BYTES / 2);
        lad_job_free(job);
        if (i > 0)
            EXPECT_FAILURE(lad_get(conn, "@a", &a, &err), LAD_CANCELLED, "");
        ck_assert_uint_eq(names_in_daemon(), 1);
    }
    EXPECT_OK(lad_restore(conn, "@a", &err));
    expect_kept("@a", &old);
    WAIT_UNTIL(memory_used(conn) < BYTES + 100000);
}
END_TEST

START_TEST(a_job_may_be_freed_at_any_point)
{
    start(NARROW, UNIX);
    const lad_tensor a = big(), scratch = big();
    for (int steps = 0; steps < 200; steps = 3 * steps + 1) {
        lad_tensor input = a;
        input.data = memcpy(malloc(BYTES), a.data, BYTES);
        lad_job *up = submit(conn, lad_request_new_put("a", &input));
        lad_job *down[] = {submit(conn, into(lad_request_new_get("a"), scratch)),
                           submit(conn, on_name("abs", "a"))};
        for (int i = 0; i < steps; i++)
            lad_job_wait(down[0], 1, NULL);
        lad_job_free(up);
        lad_job_free(down[0]);
        lad_job_free(down[1]);
        free(memset(input.data, 0, BYTES));
        memset(scratch.data, 0, BYTES);
        expect_kept("a", &a);
        EXPECT_FAILURE(lad_conn_wait_any(conn, -1, &up, &err), LAD_NOT_FOUND, "");
        ck_assert_uint_eq(names_in_daemon(), 1);
        ck_assert(!((char *)scratch.data)[0] &&
                  memcmp(scratch.data, (char *)scratch.data + 1, BYTES - 1) == 0);
    }
}
END_TEST

START_TEST(closing_hands_over_what_an_at_name_needs)
{
    start(NARROW, _i);
    const lad_tensor a = big();
    lad_job *held[] = {submit(conn, lad_request_new_put("a", &a)),
                       submit(conn, keeping(on_name("conj", "a"), "@a"))};
    lad_conn_close(conn);
    lad_job_free(held[0]);
    lad_job_free(held[1]);
    conn = connect_by(_i);
    expect_kept("@a", &a);
}
END_TEST

START_TEST(closing_stops_other_work_at_once)
{
    start(NULL, _i);
    lad_conn *leaver = connect_by(_i);
    const lad_tensor a = big();
    EXPECT_OK(lad_put(leaver, "x", &a, &err));
    lad_request *step = keeping(on_name("sin", "x"), "x"), *program = lad_request_new_channel(),
                *item = lad_request_new_item();
    lad_request_step(program, step);
    lad_request_repeat(item, INT64_MAX);
    lad_channel *endless;
    EXPECT_OK(lad_channel_open(leaver, program, &endless, &err));
    EXPECT_OK(lad_channel_feed(endless, item, -1, &err));
    WAIT_UNTIL(jobs(conn, "done") > 0);
    lad_conn_close(leaver);
    WAIT_UNTIL(memory_used(conn) < 100000);
    lad_channel_free(endless);
    lad_request_free(step);
    lad_request_free(program);
    lad_request_free(item);
}
END_TEST

START_TEST(a_lost_connection_fails_every_kind_of_job)
{
    start(NARROW, UNIX);
    const lad_tensor a = big();
    EXPECT_OK(lad_put(conn, "a", &a, &err));
    lad_job *all[3] = {submit(conn, lad_request_new_get("a"))};
    WAIT_UNTIL(lad_conn_step(conn, &err) == LAD_OK && lad_job_progress(all[0]).bytes_received > 0);
    all[1] =
        submit(conn, on_both("matmul", batch(9, 100, 1100, a.data), lad_matrix(LAD_F64, 1100, 100, a.data)));
    EXPECT_OK(lad_conn_step(conn, &err));
    all[2] = submit(conn, request_for("abs", a));
    lad_conn_close(conn);
    conn = NULL;
    for (int i = 0; i < 3; i++)
        expect_outcome(all[i], LAD_DISCONNECTED, "closed it");
}
END_TEST

void add_piece_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_tensor_goes_up_and_comes_back_in_either_layout, UNIX, TCP + 1);
    tcase_add_test(tests, every_size_around_a_message_passes);
    tcase_add_loop_test(tests, a_run_has_its_inputs_and_outputs_cut, UNIX, TCP + 1);
    tcase_add_test(tests, info_and_results_of_unknown_size_are_joined);
    tcase_add_loop_test(tests, a_chain_means_what_it_would_in_whole_messages, UNIX, TCP + 1);
    tcase_add_test(tests, a_small_job_passes_big_ones);
    tcase_add_loop_test(tests, an_event_loop_drives_more_uploads_than_the_quota_holds, UNIX, TCP + 1);
    tcase_add_test(tests, what_waits_for_an_upload_does_not_fill_the_quota_ahead_of_it);
    tcase_add_test(tests, an_upload_past_the_quota_fails_its_name);
    tcase_add_test(tests, a_request_refused_here_leaves_no_older_value);
    tcase_add_test(tests, cancel_stops_an_upload_or_a_download);
    tcase_add_test(tests, a_job_may_be_freed_at_any_point);
    tcase_add_loop_test(tests, closing_hands_over_what_an_at_name_needs, UNIX, TCP + 1);
    tcase_add_loop_test(tests, closing_stops_other_work_at_once, UNIX, TCP + 1);
    tcase_add_test(tests, a_lost_connection_fails_every_kind_of_job);
}
