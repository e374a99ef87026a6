/* Borrows, time-outs, signals and lost connections. */
#include "tests/client/scripted.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

/* More than a socket holds, so that it is always caught halfway. */
#define BIG 6000000
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#define BIG_TENSOR "{dtype: 'u8', shape: [" TEXT(BIG) "], layout: 'row', data: <" TEXT(BIG) ">}"

static lad_tensor big_tensor(void)
{
    return lad_vector(LAD_U8, BIG, pattern_new(BIG));
}

/* Any later read of it then shows, with or without a sanitizer. */
static void scrap(lad_tensor tensor)
{
    explicit_bzero(tensor.data, BIG);
    free(tensor.data);
}

static void expect_drained(void)
{
    lad_job *job;
    EXPECT_FAILURE(lad_conn_wait_any(conn, -1, &job, &err), LAD_NOT_FOUND, "no job");
}

START_TEST(freed_jobs_still_send_their_inputs_whole)
{
    const lad_tensor started = big_tensor(), held = big_tensor(), waiting = big_tensor();
    lad_job *first = submit(conn, lad_request_new_put("a", &started));
    lad_job *second = submit(conn, lad_request_new_put("b", &held));
    lad_request *twice = request_for("add", waiting);
    lad_request_input(twice, &waiting);
    EXPECT_OK(lad_submit(conn, twice, NULL, &err));
    lad_request_free(twice);
    ck_assert_int_eq(lad_conn_events(conn), POLLIN | POLLOUT);
    lad_job_free(first);
    scrap(started);
    scrap(waiting);
    /* The job between them is still borrowed, not copied, so this change reaches the peer. */
    ((char *)held.data)[BIG - 1] ^= 1;

    ck_assert_str_eq(peer_hear(), "[0, 1, 'put', [{name: 'a', tensor: " BIG_TENSOR "}]]");
    ck_assert_ptr_nonnull(strstr(peer_hear(), " other>"));
    ck_assert_str_eq(peer_hear(), "[0, 3, 'run', [{op: 'add', spill: " PEER_SPILL ", inputs: [" BIG_TENSOR
                                  ", " BIG_TENSOR "]}]]");
    ck_assert_int_eq(lad_conn_events(conn), POLLIN);
    lad_job_free(second);
    scrap(held);
    peer_say("[1, 1, nil, nil] [1, 2, nil, nil] [1, 3, 'singular: unheard', nil]");
    expect_drained();
}
END_TEST

START_TEST(an_early_refusal_ends_the_borrow)
{
    const lad_tensor input = big_tensor();
    peer_say("[1, 1, 'quota_exceeded: no room', nil]");
    EXPECT_FAILURE(lad_put(conn, "a", &input, &err), LAD_QUOTA_EXCEEDED, "no room");
    scrap(input);
    ck_assert_str_eq(peer_hear(), "[0, 1, 'put', [{name: 'a', tensor: " BIG_TENSOR "}]]");
}
END_TEST

START_TEST(a_blocking_call_that_times_out_lets_go_and_cancels)
{
    EXPECT_OK(peer_connect((const char *[]){"timeout_ms", "20", NULL}, PEER_HELLO));
    const lad_tensor input = big_tensor();
    EXPECT_FAILURE(lad_cholesky(conn, &input, 0, &input, &err), LAD_TIMED_OUT, "within 20 ms");
    scrap(input);
    ck_assert_str_eq(peer_hear(),
                     "[0, 1, 'run', [{op: 'cholesky', spill: " PEER_SPILL ", inputs: [" BIG_TENSOR "]}]]");
    ck_assert_str_eq(peer_hear(), "[0, 2, 'cancel', [{id: 1}]]");
    peer_answer(1, BIG_TENSOR);
    peer_say("[1, 2, nil, {cancelled: false}]");
    expect_drained();
}
END_TEST

/* With _i set, the peer hangs up at that point instead. */
START_TEST(a_job_freed_halfway_through_its_result_writes_no_more)
{
    char *buffer = calloc(BIG, 1);
    const lad_tensor into = lad_vector(LAD_U8, BIG, buffer);
    lad_request *request = lad_request_new_get("a");
    lad_request_output(request, &into);
    lad_job *job = submit(conn, request);
    msgpack_sbuffer reply;
    msgpack_sbuffer_init(&reply);
    notation_pack("[1, 1, nil, " BIG_TENSOR "]", &reply);
    peer_write(reply.data, BIG / 2);
    EXPECT_FAILURE(lad_job_wait(job, 10, &err), LAD_TIMED_OUT, "");
    ck_assert_msg(is_pattern(buffer, BIG / 4), "the bytes did not land straight in the buffer");

    if (_i) {
        peer_hang_up();
        EXPECT_FAILURE(lad_job_wait(job, -1, &err), LAD_DISCONNECTED, "lost the connection");
    }
    lad_job_free(job);
    memset(buffer, 0, BIG);
    if (!_i) {
        peer_write(reply.data + BIG / 2, reply.size - BIG / 2);
        expect_drained();
    }
    ck_assert(buffer[0] == 0 && memcmp(buffer, buffer + 1, BIG - 1) == 0);
    msgpack_sbuffer_destroy(&reply);
    free(buffer);
}
END_TEST

START_TEST(a_wait_that_times_out_leaves_the_job_running)
{
    lad_job *job = submit(conn, lad_request_new_list()), *any;
    EXPECT_FAILURE(lad_job_wait(job, 0, &err), LAD_TIMED_OUT, "");
    EXPECT_FAILURE(lad_conn_wait_any(conn, 5, &any, &err), LAD_TIMED_OUT, "within 5 ms");
    ck_assert(!any && !lad_job_done(job));
    peer_say("[1, 1, nil, {}]");
    EXPECT_OK(lad_job_wait(job, INT64_MAX, &err));
    expect_drained();
    lad_job_free(job);
}
END_TEST

START_TEST(cancel_names_the_job)
{
    lad_job *job = submit(conn, lad_request_new("op"));
    EXPECT_OK(lad_job_cancel(job, &err));
    ck_assert_int_eq(lad_conn_events(conn), POLLIN);
    peer_hear();
    ck_assert_str_eq(peer_hear(), "[0, 2, 'cancel', [{id: 1}]]");
    peer_say("[1, 2, nil, {cancelled: true}] [1, 1, 'cancelled: as asked', nil]");
    EXPECT_FAILURE(lad_job_wait(job, -1, &err), LAD_CANCELLED, "as asked");
    EXPECT_OK(lad_job_cancel(job, &err));
    expect_drained();
    lad_job_free(job);
}
END_TEST

START_TEST(writing_to_a_closed_peer_keeps_its_last_words_and_raises_no_signal)
{
    signal(SIGPIPE, SIG_DFL);
    const lad_tensor input = big_tensor();
    lad_job *answered = submit(conn, lad_request_new_list());
    peer_say("[1, 1, 'too_large: last words', nil]");
    peer_hang_up();
    lad_job *unsent = submit(conn, lad_request_new_put("a", &input)), *any;
    EXPECT_FAILURE(lad_job_wait(unsent, -1, &err), LAD_DISCONNECTED, "lost the connection to unix:");
    scrap(input);
    EXPECT_OK(lad_conn_wait_any(conn, -1, &any, &err));
    ck_assert_ptr_eq(any, answered);
    EXPECT_FAILURE(lad_job_wait(answered, -1, &err), LAD_TOO_LARGE, "last words");
    EXPECT_FAILURE(lad_conn_wait_any(conn, -1, &any, &err), LAD_DISCONNECTED, "lost");
    EXPECT_FAILURE(lad_conn_step(conn, &err), LAD_DISCONNECTED, "lost");
    ck_assert_int_ge(fcntl(lad_conn_fd(conn), F_GETFD), FD_CLOEXEC);
    lad_job_free(answered);
    lad_job_free(unsent);
}
END_TEST

START_TEST(jobs_outlive_their_connection)
{
    lad_job *finished = submit(conn, lad_request_new_get("a")), *open = submit(conn, lad_request_new_list());
    lad_job_free(submit(conn, lad_request_new_list()));
    peer_say("[1, 1, nil, {dtype: 'u8', shape: [5000], data: <5000>}]");
    EXPECT_OK(lad_conn_step(conn, &err));
    peer_close();
    EXPECT_OK(lad_job_wait(finished, -1, &err));
    ck_assert(is_pattern(lad_job_output(finished, 0)->data, 5000));
    EXPECT_FAILURE(lad_job_wait(open, -1, &err), LAD_DISCONNECTED, "this program closed it");
    EXPECT_OK(lad_job_cancel(open, &err));
    lad_job_free(finished);
    lad_job_free(open);
}
END_TEST

START_TEST(it_reads_while_it_writes)
{
    const lad_tensor input = big_tensor();
    lad_job *get = submit(conn, lad_request_new_get("a")),
            *put = submit(conn, lad_request_new_put("b", &input));
    /* The peer reads nothing until the whole of its reply has been taken. */
    peer_say("[1, 1, nil, " BIG_TENSOR "]");
    EXPECT_OK(lad_job_wait(get, -1, &err));
    ck_assert(is_pattern(lad_job_output(get, 0)->data, BIG));
    ck_assert_int_eq(lad_conn_events(conn), POLLIN | POLLOUT);
    lad_job_free(get);
    lad_job_free(put);
    scrap(input);
}
END_TEST

static volatile sig_atomic_t alarms;
static msgpack_sbuffer late_reply;

/* Each of many interruptions brings one more byte of the reply. */
static void on_alarm(int number)
{
    (void)number;
    if ((size_t)alarms < late_reply.size)
        peer_write(late_reply.data + alarms, 1);
    alarms++;
}

/* Waits in recv, in poll, and on a descriptor that an event loop has made non-blocking. */
START_TEST(signals_do_not_end_a_wait)
{
    notation_pack("[1, 1, nil, 'patience']", &late_reply);
    if (_i == 2)
        ck_assert_int_eq(fcntl(lad_conn_fd(conn), F_SETFL, O_NONBLOCK), 0);
    lad_job *job = submit(conn, lad_request_new_status());
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    const lad_status status = lad_job_wait(job, _i == 1 ? 200000 : -1, &err);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    EXPECT_OK(status);
    ck_assert_str_eq(lad_value_string(lad_job_value(job)), "patience");
    lad_job_free(job);
    msgpack_sbuffer_destroy(&late_reply);
    late_reply = (msgpack_sbuffer){0};
    alarms = 0;
}
END_TEST

void add_lifetime_tests(TCase *tests)
{
    tcase_add_test(tests, freed_jobs_still_send_their_inputs_whole);
    tcase_add_test(tests, an_early_refusal_ends_the_borrow);
    tcase_add_test(tests, a_blocking_call_that_times_out_lets_go_and_cancels);
    tcase_add_loop_test(tests, a_job_freed_halfway_through_its_result_writes_no_more, 0, 2);
    tcase_add_test(tests, a_wait_that_times_out_leaves_the_job_running);
    tcase_add_test(tests, cancel_names_the_job);
    tcase_add_test(tests, writing_to_a_closed_peer_keeps_its_last_words_and_raises_no_signal);
    tcase_add_test(tests, jobs_outlive_their_connection);
    tcase_add_test(tests, it_reads_while_it_writes);
    tcase_add_loop_test(tests, signals_do_not_end_a_wait, 0, 3);
}
