/* Batches that go in slices. */
#include "tests/client/streams.h"

enum { COUNT = 30000, ORDER = 4, ELEMENTS = ORDER * ORDER };

static size_t elements_of(lad_tensor tensor)
{
    return lad_tensor_bytes(&tensor) / sizeof(double);
}

/* Matrix i is (i + 1)^2 times the identity. */
static lad_tensor squares(int64_t count)
{
    double *data = numbers((size_t)count * ELEMENTS);
    for (int64_t i = 0; i < count * ELEMENTS; i++) {
        const int64_t root = i / ELEMENTS + 1;
        data[i] = i % ELEMENTS % (ORDER + 1) == 0 ? (double)(root * root) : 0;
    }
    return batch(count, ORDER, ORDER, data);
}

static void expect_roots(const double *factors, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(factors[i * ELEMENTS + ELEMENTS - 1] / (double)(first + i + 1) - 1) < 1e-14))
            ck_abort_msg("factor %d is wrong", (int)(first + i));
}

#define SHAPE(n, ...)                                         \
    {                                                         \
        .dtype = LAD_F64, .rank = n, .shape = { __VA_ARGS__ } \
    }
static const struct {
    lad_tensor a, b;
    lad_layout layout;
} products[] = {
    {SHAPE(3, 5001, 3, 4), SHAPE(3, 5001, 4, 5), LAD_ROW_MAJOR},
    {SHAPE(3, 5001, 3, 4), SHAPE(3, 5001, 4, 5), LAD_COL_MAJOR},
    {SHAPE(3, 5001, 3, 4), SHAPE(1, 4), LAD_ROW_MAJOR},
    {SHAPE(2, 30, 30), SHAPE(3, 500, 30, 2), LAD_COL_MAJOR},
    {SHAPE(4, 3, 1, 4, 4), SHAPE(4, 3, 2001, 4, 4), LAD_ROW_MAJOR},
    {SHAPE(4, 3, 2001, 4, 4), SHAPE(3, 2001, 4, 4), LAD_ROW_MAJOR},
    {SHAPE(4, 701, 1, 4, 4), SHAPE(4, 1, 9, 4, 4), LAD_ROW_MAJOR},
    {SHAPE(6, 1, 2, 3, 901, 4, 4), SHAPE(5, 2, 1, 901, 4, 2), LAD_COL_MAJOR},
    {SHAPE(3, 3, 120, 110), SHAPE(3, 3, 110, 100), LAD_ROW_MAJOR},
};

START_TEST(slices_give_what_the_whole_job_gives)
{
    start(NARROW, UNIX);
    lad_tensor a = products[_i].a, b = products[_i].b;
    a.data = numbers(elements_of(a));
    b.data = numbers(elements_of(b));
    a.layout = products[_i].layout;
    EXPECT_OK(lad_put(conn, "a", &a, &err));
    lad_request *requests[] = {on_both("matmul", a, b), on_name("matmul", "a")};
    lad_request_input(requests[1], &b);
    lad_request_layout(requests[0], a.layout);
    lad_request_layout(requests[1], a.layout);
    lad_job *sliced = run(requests[0]), *whole = run(requests[1]);
    const lad_progress progress = lad_job_progress(sliced);
    ck_assert(progress.matrices > 0 && progress.matrices_done == progress.matrices);
    ck_assert_int_eq(progress.bytes_sent, progress.bytes_to_send);
    ck_assert_int_eq(progress.bytes_received, progress.bytes_to_receive);
    ck_assert_int_eq(lad_job_progress(whole).matrices, 0);

    const lad_tensor *actual = lad_job_output(sliced, 0), *expected = lad_job_output(whole, 0);
    ck_assert(actual->rank == expected->rank && actual->layout == expected->layout);
    expect_bytes(actual->shape, expected->shape, (size_t)actual->rank * sizeof(int64_t));
    for (size_t i = 0; i < elements_of(*actual); i++)
        if (((double *)actual->data)[i] != ((double *)expected->data)[i])
            ck_abort_msg("element %zu is wrong", i);
    ck_assert_str_eq(lad_job_device(sliced), "cpu");
    lad_job_free(sliced);
    lad_job_free(whole);
    ck_assert_uint_eq(names_in_daemon(), 1);
}
END_TEST

START_TEST(a_shared_operand_is_sent_once)
{
    start(NARROW "user_memory = 8M\n", TCP);
    const lad_tensor a = lad_matrix(LAD_F64, 100, 100, numbers(10000)),
                     b = batch(2000, 100, 2, numbers(400000));
    lad_job *job = run(on_both("matmul", a, b));
    ck_assert_int_eq(lad_job_progress(job).matrices, 2000);
    ck_assert_int_eq(lad_job_progress(job).bytes_sent, 80000 + 3200000);
    double last = 0;
    for (int k = 0; k < 100; k++)
        last += ((double *)a.data)[9900 + k] * ((double *)b.data)[399801 + 2 * k];
    ck_assert_double_eq(((double *)lad_job_output(job, 0)->data)[399999], last);
    lad_job_free(job);
    ck_assert_uint_eq(names_in_daemon(), 0);
}
END_TEST

START_TEST(batches_larger_than_the_quota_work_in_place)
{
    start("[limits]\nuser_memory = 2M\n", _i);
    const lad_tensor a = squares(COUNT), b = squares(COUNT);
    lad_job *first = submit(conn, into(request_for("cholesky", a), a));
    finish(submit(conn, into(request_for("cholesky", b), b)));
    finish(first);
    expect_roots(a.data, 0, COUNT);
    expect_roots(b.data, 0, COUNT);
}
END_TEST

START_TEST(results_come_back_while_a_batch_goes_up_and_memory_stays_bounded)
{
    start(NARROW "user_memory = 4M\n", _i);
    lad_conn *watcher = connect_by(_i);
    const lad_tensor a = squares(COUNT);
    lad_job *all[3];
    for (int i = 0; i < 3; i++)
        all[i] = submit(conn, request_for("cholesky", a));
    int64_t done_before_all_was_sent = 0;
    while (!lad_job_done(all[2])) {
        lad_job_wait(all[2], 0, NULL);
        const lad_progress progress = lad_job_progress(all[0]);
        if (progress.bytes_sent < progress.bytes_to_send)
            done_before_all_was_sent = progress.matrices_done;
        ck_assert_int_lt(memory_used(watcher), (1 << 20) + (200 << 10));
    }
    ck_assert_int_gt(done_before_all_was_sent, COUNT / 2);
    for (int i = 0; i < 3; i++) {
        EXPECT_OK(lad_job_wait(all[i], -1, &err));
        expect_roots(lad_job_output(all[i], 0)->data, 0, COUNT);
        lad_job_free(all[i]);
    }
    lad_conn_close(watcher);
}
END_TEST

START_TEST(matrices_larger_than_a_message_pass_a_quota_that_holds_few)
{
    start(NARROW "user_memory = 2M\n", TCP);
    const int64_t rows = _i ? 40000 : 12000;
    const lad_tensor a = batch(12, rows, 2, numbers(24 * (size_t)rows)),
                     two = batch(1, 2, 2, (double[]){2, 0, 0, 2});
    lad_job *job = run(on_both("matmul", a, two));
    for (size_t i = 0; i < elements_of(a); i++)
        if (((double *)lad_job_output(job, 0)->data)[i] != 2 * ((double *)a.data)[i])
            ck_abort_msg("element %zu is wrong", i);
    lad_job_free(job);
}
END_TEST

/* Each b is larger than the quota, and is read three times. */
static const lad_tensor repeated[] = {SHAPE(3, 6000, 4, 4), SHAPE(5, 2, 1, 3000, 4, 4),
                                      SHAPE(5, 2000, 1, 3, 4, 4)};

START_TEST(a_broadcast_operand_may_be_larger_than_the_quota)
{
    start(NARROW "user_memory = 700K\n", UNIX);
    lad_tensor a = {LAD_F64, LAD_ROW_MAJOR, 4, {3, 1, 4, 4}, numbers(48)}, b = repeated[_i];
    b.data = numbers(elements_of(b));
    lad_job *job = run(on_both("matmul", a, b));
    const double *x = a.data, *y = b.data, *product = lad_job_output(job, 0)->data;
    const int64_t inner = b.shape[b.rank - 3];
    for (int64_t m = 0; m < 18000; m++) {
        const double *left = x + m / inner % 3 * 16, *right = y + (m / inner / 3 * inner + m % inner) * 16;
        if (product[m * 16] !=
            left[0] * right[0] + left[1] * right[4] + left[2] * right[8] + left[3] * right[12])
            ck_abort_msg("product %d is wrong", (int)m);
    }
    ck_assert_int_eq(lad_job_progress(job).bytes_sent, lad_job_progress(job).bytes_to_send);
    lad_job_free(job);
}
END_TEST

START_TEST(a_batch_outlasts_a_pause_of_its_client)
{
    start(NARROW "upload_timeout = 20ms\n", UNIX);
    lad_job *job = submit(conn, request_for("cholesky", squares(COUNT)));
    EXPECT_OK(lad_conn_step(conn, &err));
    for (int i = 0; i < 100; i++)
        pause_briefly();
    finish(job);
}
END_TEST

START_TEST(a_batch_that_waits_for_its_turn_can_be_stopped)
{
    start(NARROW "user_memory = 2M\n", UNIX);
    const lad_tensor a = squares(COUNT);
    lad_job *all[4];
    for (int i = 0; i < 4; i++)
        all[i] = submit(conn, request_for("cholesky", a));
    EXPECT_OK(lad_conn_step(conn, &err));
    EXPECT_OK(lad_job_cancel(all[1], &err));
    EXPECT_FAILURE(lad_job_wait(all[1], 0, &err), LAD_CANCELLED, "");
    lad_job_free(all[1]);
    lad_job_free(all[2]);
    finish(all[3]);
    finish(all[0]);
    EXPECT_FAILURE(lad_conn_wait_any(conn, -1, all, &err), LAD_NOT_FOUND, "");
}
END_TEST

START_TEST(an_output_that_would_overrun_its_input_is_not_sliced)
{
    start(NARROW, UNIX);
    const lad_tensor a = squares(2 * (int64_t)COUNT), input = batch(COUNT, ORDER, ORDER, a.data);
    const lad_tensor later = batch(COUNT, ORDER, ORDER, (double *)a.data + (size_t)COUNT / 2 * ELEMENTS);
    EXPECT_OK(lad_cholesky(conn, &input, 0, &later, &err));
    expect_roots(later.data, 0, COUNT);
}
END_TEST

START_TEST(failures_are_told_by_their_place_in_the_whole_batch)
{
    start(NARROW, UNIX);
    const lad_tensor a = {LAD_F64, LAD_ROW_MAJOR, 4, {3, COUNT / 3, ORDER, ORDER}, squares(COUNT).data};
    ((double *)a.data)[17777 * ELEMENTS + 5] = ((double *)a.data)[(size_t)18999 * ELEMENTS] = -1;
    lad_job *job = submit(conn, request_for("cholesky", a));
    EXPECT_FAILURE(lad_job_wait(job, -1, &err), LAD_NOT_POSITIVE_DEFINITE,
                   "batch index 17777 is not positive");
    lad_job_wait(job, 0, &err);
    ck_assert_int_eq(lad_error_batch_index(&err), 17777);
    ck_assert_int_eq(lad_get(conn, "missing", &a, &err), LAD_NOT_FOUND);
    ck_assert_int_eq(lad_error_batch_index(&err), -1);
    lad_job_free(job);

    lad_request *request = request_for("cholesky", a);
    lad_request_check(request, false);
    lad_request_option_bool(request, "verify", true);
    job = run(request);
    const lad_tensor *info = lad_job_info(job), *residual = lad_job_report(job, "residual");
    ck_assert(info->rank == 2 && info->shape[1] == COUNT / 3 && residual->shape[0] == 3);
    for (int i = 0; i < COUNT; i++) {
        const int expected = i == 17777 ? 2 : i == 18999;
        if (((int32_t *)info->data)[i] != expected || (((double *)residual->data)[i] < 30) == (expected != 0))
            ck_abort_msg("matrix %d is misreported", i);
    }
    ck_assert_int_gt(lad_job_time_us(job, "compute"), 0);
    lad_job_free(job);
}
END_TEST

START_TEST(several_outputs_and_shared_memory_mix)
{
    start(NARROW, UNIX);
    const lad_tensor a = squares(COUNT);
    const lad_tensor lu = batch(COUNT, ORDER, ORDER, lad_alloc(conn, lad_tensor_bytes(&a)));
    lad_job *job = run(into(request_for("lu", a), lu));
    expect_bytes(lu.data, a.data, lad_tensor_bytes(&a));
    ck_assert_int_eq(((int32_t *)lad_job_output(job, 1)->data)[COUNT * ORDER - 1], ORDER);
    ck_assert_int_eq(lad_job_progress(job).matrices, COUNT);
    ck_assert_int_lt(lad_job_progress(job).bytes_received, (int64_t)lad_tensor_bytes(&a) / 4);
    ck_assert_ptr_null(lad_job_info(job));
    lad_job_free(job);
}
END_TEST

static int64_t streamed;

static void take_slice(void *cancels, int64_t offset, const lad_job *slice)
{
    const lad_tensor *factors = lad_job_output(slice, 0);
    ck_assert(offset == streamed && factors->rank == 3);
    expect_roots(factors->data, offset, factors->shape[0]);
    streamed += factors->shape[0];
    if (cancels)
        EXPECT_OK(lad_job_cancel(lad_job_context(slice), &err));
}

START_TEST(a_stream_gets_the_slices_in_order_until_it_cancels)
{
    start(NARROW, UNIX);
    const lad_tensor a = {LAD_F64, LAD_ROW_MAJOR, 4, {3, COUNT / 3, ORDER, ORDER}, squares(COUNT).data};
    lad_request *request = request_for("cholesky", a);
    lad_request_stream(request, take_slice, _i ? &streamed : NULL);
    streamed = 0;
    lad_job *job = submit(conn, request);
    lad_job_set_context(job, job);
    EXPECT_FAILURE(lad_job_wait(job, -1, &err), _i ? LAD_CANCELLED : LAD_OK, "");
    ck_assert(_i ? streamed > 0 && streamed < 1000 : streamed == COUNT && !lad_job_output(job, 0)->data);
    lad_job_free(job);
}
END_TEST

START_TEST(one_deadline_covers_all_slices)
{
    start(NARROW "user_memory = 2M\n", UNIX);
    lad_request *request = request_for("cholesky", squares(COUNT));
    lad_request_timeout(request, 100);
    lad_job *job = submit(conn, request);
    /* Each slice alone is in good time. */
    while (lad_job_wait(job, 0, NULL) == LAD_TIMED_OUT)
        for (int i = 0; i < 10; i++)
            pause_briefly();
    EXPECT_FAILURE(lad_job_wait(job, 0, &err), LAD_DEADLINE_EXCEEDED, "timeout_ms = 100");
    lad_job_free(job);
}
END_TEST

START_TEST(a_deadline_counts_the_wait_for_earlier_batches)
{
    start(NARROW "user_memory = 2M\n", UNIX);
    lad_job *first = submit(conn, request_for("cholesky", squares(COUNT)));
    lad_request *request = request_for("cholesky", squares(COUNT / 10));
    lad_request_timeout(request, 500);
    lad_job *second = submit(conn, request);
    EXPECT_OK(lad_conn_step(conn, &err));
    for (int i = 0; i < 250; i++)
        pause_briefly();
    EXPECT_FAILURE(lad_job_wait(second, -1, &err), LAD_DEADLINE_EXCEEDED, "timeout_ms = 500");
    lad_job_free(second);
    finish(first);
}
END_TEST

START_TEST(max_job_time_does_not_count_a_pause_of_the_client)
{
    start(NARROW "user_memory = 2M\nmax_job_time = 1s\n", UNIX);
    lad_job *job = submit(conn, request_for("cholesky", squares(COUNT / 5)));
    while (lad_job_progress(job).matrices_done == 0)
        EXPECT_OK(lad_conn_step(conn, &err));
    for (int i = 0; i < 600; i++)
        pause_briefly();
    finish(job);
}
END_TEST

START_TEST(batches_pass_a_quota_that_is_nearly_full)
{
    start(NARROW "user_memory = 8M\n", _i);
    const lad_tensor ballast = lad_vector(LAD_F64, 950000, numbers(950000));
    EXPECT_OK(lad_put(conn, "ballast", &ballast, &err));
    const lad_tensor a = squares(COUNT);
    lad_job *first = submit(conn, request_for("cholesky", squares(COUNT)));
    finish(submit(conn, into(request_for("cholesky", a), a)));
    expect_roots(a.data, 0, COUNT);
    EXPECT_OK(lad_job_wait(first, -1, &err));
    expect_roots(lad_job_output(first, 0)->data, 0, COUNT);
    const lad_progress progress = lad_job_progress(first);
    ck_assert_int_eq(progress.bytes_sent, (int64_t)lad_tensor_bytes(&a));
    ck_assert_int_eq(progress.bytes_to_receive, (int64_t)lad_tensor_bytes(&a));
    lad_job_free(first);

    const lad_tensor too_big = batch(3, 400, 400, numbers(480000));
    EXPECT_FAILURE(lad_cholesky(conn, &too_big, 0, &too_big, &err), LAD_QUOTA_EXCEEDED, "");
    ck_assert_uint_eq(names_in_daemon(), 1);
}
END_TEST

START_TEST(batches_of_many_connections_share_one_quota)
{
    enum { CONNECTIONS = 8 };
    start(NARROW "user_memory = 4M\n", UNIX);
    const lad_tensor a = squares(COUNT);
    lad_conn *conns[CONNECTIONS];
    lad_job *all[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++) {
        conns[i] = connect_by(UNIX);
        lad_request *request = request_for("cholesky", a);
        lad_request_option_bool(request, "verify", true);
        all[i] = submit(conns[i], request);
    }
    for (int done = 0; done < CONNECTIONS;) {
        done = 0;
        for (int i = 0; i < CONNECTIONS; i++)
            done += lad_job_wait(all[i], 1, NULL) != LAD_TIMED_OUT;
    }
    for (int i = 0; i < CONNECTIONS; i++) {
        EXPECT_OK(lad_job_wait(all[i], 0, &err));
        expect_roots(lad_job_output(all[i], 0)->data, 0, COUNT);
        lad_job_free(all[i]);
        lad_conn_close(conns[i]);
    }
}
END_TEST

/* An iterative routine works on a copy of shared memory, and there is no room for a whole one. */
START_TEST(a_batch_in_shared_memory_is_copied_slice_by_slice)
{
    start(NARROW "user_memory = 6M\n", UNIX);
    const lad_tensor own = squares(COUNT);
    const size_t bytes = lad_tensor_bytes(&own);
    const lad_tensor a = batch(COUNT, ORDER, ORDER, memcpy(lad_alloc(conn, bytes), own.data, bytes));
    lad_job *job = run(request_for("eigh", a));
    ck_assert_int_eq(lad_job_progress(job).bytes_sent, 0);
    const double *values = lad_job_output(job, 0)->data;
    for (int64_t i = 0; i < COUNT; i++)
        if (!(fabs(values[i * ORDER] / (double)((i + 1) * (i + 1)) - 1) < 1e-14))
            ck_abort_msg("eigenvalue %d is wrong", (int)i);
    expect_bytes(a.data, own.data, bytes);
    lad_job_free(job);
}
END_TEST

/* The daemon writes to no shared memory that it reads, so these results cross the socket. */
START_TEST(a_batch_in_shared_memory_works_in_place)
{
    start("[limits]\nuser_memory = 6M\n", UNIX);
    const lad_tensor own = squares(COUNT);
    const size_t bytes = lad_tensor_bytes(&own);
    const lad_tensor a = batch(COUNT, ORDER, ORDER, memcpy(lad_alloc(conn, bytes), own.data, bytes));
    EXPECT_OK(lad_cholesky(conn, &a, 0, &a, &err));
    expect_roots(a.data, 0, COUNT);
}
END_TEST

START_TEST(a_batch_that_is_stopped_leaves_nothing_behind)
{
    start(NARROW "user_memory = 4M\n", UNIX);
    const lad_tensor a = lad_matrix(LAD_F64, 200, 200, numbers(40000)),
                     b = batch(2000, 200, 2, numbers(800000));
    for (int64_t bytes = 0; bytes < 1000000; bytes += 150000) {
        lad_job *job = submit(conn, on_both("matmul", a, b));
        while (lad_job_progress(job).bytes_sent < bytes)
            EXPECT_OK(lad_conn_step(conn, &err));
        if (_i) {
            EXPECT_OK(lad_job_cancel(job, &err));
            EXPECT_FAILURE(lad_job_wait(job, -1, &err), LAD_CANCELLED, "");
        }
        ck_assert_int_lt(lad_job_progress(job).matrices_done, 2000);
        lad_job_free(job);
        ck_assert_uint_eq(names_in_daemon(), 0);
    }
    finish(submit(conn, on_both("matmul", a, b)));
}
END_TEST

void add_slice_tests(TCase *tests)
{
    tcase_add_loop_test(tests, slices_give_what_the_whole_job_gives, 0, sizeof products / sizeof *products);
    tcase_add_test(tests, a_shared_operand_is_sent_once);
    tcase_add_loop_test(tests, batches_larger_than_the_quota_work_in_place, UNIX, TCP + 1);
    tcase_add_loop_test(tests, results_come_back_while_a_batch_goes_up_and_memory_stays_bounded, UNIX,
                        TCP + 1);
    tcase_add_loop_test(tests, matrices_larger_than_a_message_pass_a_quota_that_holds_few, 0, 2);
    tcase_add_loop_test(tests, a_broadcast_operand_may_be_larger_than_the_quota, 0, 3);
    tcase_add_test(tests, a_batch_outlasts_a_pause_of_its_client);
    tcase_add_test(tests, a_batch_that_waits_for_its_turn_can_be_stopped);
    tcase_add_test(tests, an_output_that_would_overrun_its_input_is_not_sliced);
    tcase_add_test(tests, failures_are_told_by_their_place_in_the_whole_batch);
    tcase_add_test(tests, several_outputs_and_shared_memory_mix);
    tcase_add_loop_test(tests, a_stream_gets_the_slices_in_order_until_it_cancels, 0, 2);
    tcase_add_test(tests, one_deadline_covers_all_slices);
    tcase_add_test(tests, a_deadline_counts_the_wait_for_earlier_batches);
    tcase_add_test(tests, max_job_time_does_not_count_a_pause_of_the_client);
    tcase_add_loop_test(tests, batches_pass_a_quota_that_is_nearly_full, UNIX, TCP + 1);
    tcase_add_test(tests, batches_of_many_connections_share_one_quota);
    tcase_add_test(tests, a_batch_in_shared_memory_is_copied_slice_by_slice);
    tcase_add_test(tests, a_batch_in_shared_memory_works_in_place);
    tcase_add_loop_test(tests, a_batch_that_is_stopped_leaves_nothing_behind, 0, 2);
}
