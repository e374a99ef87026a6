/* What the library sends, and what it refuses to send. */
#include "tests/client/scripted.h"

#include <stdio.h>

static void expect_sent(lad_request *request, const char *text)
{
    lad_job_free(submit(conn, request));
    ck_assert_str_eq(peer_hear(), text);
}

START_TEST(hello_names_the_client_and_keeps_the_token_off_a_unix_socket)
{
    EXPECT_OK(peer_connect((const char *[]){"client", "tests", "token", "secret", "timeout_ms", NULL, NULL},
                           PEER_HELLO));
    ck_assert_str_eq(peer_last_heard(),
                     "[0, 0, 'hello', [{version: 1, client: 'tests', error_details: true}]]");
}
END_TEST

static const struct {
    const char *answer;
    lad_status status;
    const char *cause;
} bad_hellos[] = {
    {NULL, LAD_DISCONNECTED, "closed"},
    {"", LAD_TIMED_OUT, "no answer from unix:"},
    {"'HTTP/1.1 400'", LAD_DISCONNECTED, "not MessagePack-RPC"},
    {"[1, 0, 'quota_exceeded: too many connections', nil]", LAD_QUOTA_EXCEEDED, "too many connections"},
    {"[1, 0, nil, {version: 2, limits: {max_message: 100}}]", LAD_UNAVAILABLE, "version 2"},
    {"[1, 0, nil, {version: 1, limits: {max_message: -1}}]", LAD_INTERNAL, "max_message"},
    {"[1, 0, 'invalid_argument: hello has no such key', nil]", LAD_UNAVAILABLE, "older than this library"},
    {"[1, 0, nil, 7]", LAD_UNAVAILABLE, "version 0"},
};

START_TEST(a_bad_hello_gives_no_connection)
{
    const char *settings[] = {"connect_timeout_ms", bad_hellos[_i].status == LAD_TIMED_OUT ? "500" : "-1",
                              NULL};
    EXPECT_FAILURE(peer_connect(settings, bad_hellos[_i].answer), bad_hellos[_i].status,
                   bad_hellos[_i].cause);
    ck_assert_ptr_null(conn);
}
END_TEST

START_TEST(bad_addresses_and_settings_are_named)
{
    lad_conn *other;
    const char *gone = lad_conn_address(conn); /* the peer has removed its socket */
    EXPECT_FAILURE(lad_connect(gone, NULL, &other, &err), LAD_DISCONNECTED, "peer.sock: No such file");
    EXPECT_FAILURE(lad_connect("nowhere", NULL, &other, &err), LAD_INVALID_ARGUMENT, "unix:PATH");
    EXPECT_FAILURE(lad_connect(gone, (const char *[]){"tokn", "x", NULL}, &other, &err), LAD_INVALID_ARGUMENT,
                   "'tokn'");
    EXPECT_FAILURE(lad_connect(gone, (const char *[]){"timeout_ms", "1s", NULL}, &other, &err),
                   LAD_INVALID_ARGUMENT, "not '1s'");
    ck_assert_int_eq(lad_connect(gone, NULL, &other, NULL), LAD_DISCONNECTED);
    ck_assert_ptr_null(other);
}
END_TEST

START_TEST(inputs_of_every_kind_keep_their_order)
{
    void *bytes = pattern_new(8000);
    lad_tensor by_columns = lad_matrix(LAD_C64, 10, 100, bytes);
    by_columns.layout = LAD_COL_MAJOR;
    lad_request *request = request_for("op", lad_vector(LAD_I16, 3, bytes));
    lad_request_input_name(request, "@kept");
    lad_request_input_int(request, INT64_MIN);
    lad_request_input(request, &by_columns);
    lad_request_input_real(request, 2);
    lad_request_input_complex(request, 0.5, -1);
    lad_request_input(request, &(lad_tensor){.dtype = LAD_F32, .rank = 2, .shape = {0, 3}});
    expect_sent(request,
                "[0, 1, 'run', [{op: 'op', spill: " PEER_SPILL ", inputs: ["
                "{dtype: 'i16', shape: [3], layout: 'row', data: <6>}, '@kept', -9223372036854775808, "
                "{dtype: 'c64', shape: [10, 100], layout: 'col', data: <8000>}, 2.00, [0.50, -1.00], "
                "{dtype: 'f32', shape: [0, 3], layout: 'row', data: <0>}]}]]");
    free(bytes);
}
END_TEST

START_TEST(options_and_arguments_take_their_last_value)
{
    lad_request *request = lad_request_new("op");
    lad_request_option_string(request, "flag", "replaced");
    lad_request_option_bool(request, "flag", true);
    lad_request_option_int(request, "seed", 7);
    lad_request_option_real(request, "rcond", 0.25);
    lad_request_option_complex(request, "alpha", 1, 2);
    lad_request_option_string(request, "device", "an option, not the argument");
    lad_request_option_ints(request, "shape", (int64_t[]){2, -3}, 2);
    lad_request_option_ints(request, "axis", NULL, 0);
    lad_request_option_ranges(request, "ranges", (int64_t[]){0, LAD_END, 1, 4}, 2);
    lad_request_device(request, "cpu");
    lad_request_device(request, "cuda:1");
    lad_request_check(request, false);
    lad_request_priority(request, -2);
    lad_request_timeout(request, 1500);
    lad_request_layout(request, LAD_COL_MAJOR);
    lad_request_output(request, NULL);
    lad_request_keep(request, "v");
    expect_sent(request,
                "[0, 1, 'run', [{op: 'op', device: 'cuda:1', check: false, priority: -2, "
                "timeout_ms: 1500, keep: [nil, 'v'], options: {flag: true, seed: 7, rcond: 0.25, "
                "alpha: [1.00, 2.00], device: 'an option, not the argument', shape: [2, -3], axis: [], "
                "ranges: [nil, [1, 4]]}, layout: 'col', spill: " PEER_SPILL ", inputs: []}]]");
}
END_TEST

START_TEST(the_other_methods_have_their_arguments)
{
    void *bytes = pattern_new(32);
    lad_tensor matrix = lad_matrix(LAD_F64, 2, 2, bytes);
    expect_sent(
        lad_request_new_put("a", &matrix),
        "[0, 1, 'put', [{name: 'a', tensor: {dtype: 'f64', shape: [2, 2], layout: 'row', data: <32>}}]]");
    lad_request *get = lad_request_new_get("a");
    matrix.layout = LAD_COL_MAJOR;
    lad_request_output(get, &matrix);
    lad_request_timeout(get, -1);
    expect_sent(get, "[0, 2, 'get', [{name: 'a', timeout_ms: nil, layout: 'col', spill: " PEER_SPILL "}]]");
    expect_sent(lad_request_new_free((const char *[]){"a", "@b"}, 2),
                "[0, 3, 'free', [{names: ['a', '@b']}]]");
    expect_sent(lad_request_new_restore("@b"), "[0, 4, 'restore', [{name: '@b'}]]");
    expect_sent(lad_request_new_list(), "[0, 5, 'list', [{}]]");
    expect_sent(lad_request_new_status(), "[0, 6, 'status', [{}]]");
    expect_sent(lad_request_new_save("@b"), "[0, 7, 'save', [{name: '@b'}]]");
    free(bytes);
}
END_TEST

START_TEST(a_long_request_outgrows_its_first_room)
{
    char expected[4096] = "[0, 1, 'run', [{op: 'concatenate', spill: " PEER_SPILL ", inputs: [", name[32];
    lad_request *request = lad_request_new("concatenate");
    for (int i = 0; i < 200; i++) {
        snprintf(name, sizeof name, "piece-%d", i);
        lad_request_input_name(request, name);
        const size_t at = strlen(expected);
        snprintf(expected + at, sizeof expected - at, "'%s'%s", name, i < 199 ? ", " : "]}]]");
    }
    expect_sent(request, expected);
}
END_TEST

static void ignore_slice(void *context, int64_t offset, const lad_job *slice)
{
    (void)context, (void)offset, (void)slice;
}

static void expect_invalid(lad_request *request, const char *cause)
{
    expect_refused(conn, request, LAD_INVALID_ARGUMENT, cause);
}

START_TEST(mistakes_in_building_surface_at_submit)
{
    double data[4];
    expect_invalid(lad_request_new(NULL), "op is NULL");
    expect_invalid(request_for("op", lad_vector(LAD_F64, 1, NULL)), "input 0 has no data");
    expect_invalid(request_for("op", lad_vector(LAD_F64, -1, data)), "negative");
    expect_invalid(request_for("op", lad_matrix(LAD_F64, INT64_MAX, 4, data)), "too large");
    expect_invalid(request_for("op", lad_vector((lad_dtype)99, 1, data)), "dtype");
    expect_invalid(request_for("op", (lad_tensor){.rank = 9}), "0 to 8 dimensions");
    expect_invalid(request_for("op", (lad_tensor){.layout = (lad_layout)2}), "layout");
    expect_invalid(lad_request_new_put("a", NULL), "the tensor is NULL");
    expect_invalid(lad_request_new_free(NULL, 1), "a name is NULL");

    lad_request *request = lad_request_new_list();
    lad_request_input_real(request, 1);
    lad_request_device(request, NULL);
    expect_invalid(request, "a list request takes no inputs");
    request = lad_request_new("op");
    lad_request_option_int(request, NULL, 1);
    expect_invalid(request, "key is NULL");
    request = lad_request_new_get("a");
    lad_request_output(request, NULL);
    lad_request_output(request, NULL);
    expect_invalid(request, "one output");

    const lad_tensor rows = lad_matrix(LAD_F64, 2, 2, data);
    request = lad_request_new("op");
    lad_request_output(request, &rows);
    lad_request_layout(request, LAD_COL_MAJOR);
    expect_invalid(request, "share one layout");
    request = lad_request_new("op");
    lad_request_output(request, &rows);
    lad_request_stream(request, ignore_slice, NULL);
    expect_invalid(request, "no output buffers");

    EXPECT_FAILURE(lad_cholesky(conn, &rows, LAD_RIGHT, &rows, &err), LAD_INVALID_ARGUMENT, "flags 0x2");
    EXPECT_FAILURE(lad_triangular_solve(conn, &rows, &rows, LAD_TRANSPOSED | LAD_ADJOINT, &rows, &err),
                   LAD_INVALID_ARGUMENT, "exclude");
    EXPECT_FAILURE(lad_matmul(conn, &rows, NULL, &rows, &err), LAD_INVALID_ARGUMENT, "input 1 is NULL");
    EXPECT_FAILURE(lad_get(conn, "a", NULL, &err), LAD_INVALID_ARGUMENT, "buffer");
    EXPECT_FAILURE(lad_get(NULL, "a", &rows, &err), LAD_INVALID_ARGUMENT, "connection is NULL");
    /* Of all these, only the put has a name, which must now stand for its error. */
    ck_assert_str_eq(peer_hear(),
                     "[0, 1, 'fail', [{error: 'invalid_argument: the tensor is NULL', names: ['a']}]]");
    expect_sent(lad_request_new_list(), "[0, 2, 'list', [{}]]");
}
END_TEST

START_TEST(max_message_is_kept_to_the_byte)
{
    /* Tensors can go in pieces, so it is an option that makes this request too long. The real
     * `spill` follows from max_message, and takes as many bytes as this one. */
    const char *run = "[0, 1, 'run', [{op: 'op', options: {text: <9000>}, spill: 5000, inputs: []}]]";
    msgpack_sbuffer message;
    msgpack_sbuffer_init(&message);
    notation_pack(run, &message);
    char hello[128];
    snprintf(hello, sizeof hello, "[1, 0, nil, {version: 1, limits: {max_message: %zu}}]", message.size);
    msgpack_sbuffer_destroy(&message);
    EXPECT_OK(peer_connect(NULL, hello));

    char text[9002] = "";
    lad_request *request = lad_request_new("op");
    lad_request_option_string(request, "text", memset(text, 0xff, 9001));
    expect_refused(conn, request, LAD_TOO_LARGE, "max_message");
    request = lad_request_new("op");
    lad_request_option_string(request, "text", text + 1);
    lad_job_free(submit(conn, request));
    ck_assert_ptr_nonnull(strstr(peer_hear(), "[0, 1, 'run', [{op: 'op', options: {text: <9000"));
}
END_TEST

START_TEST(names_and_sizes_need_no_connection)
{
    ck_assert_str_eq(lad_version(), LAD_VERSION);
    ck_assert_str_eq(lad_status_name(LAD_NOT_POSITIVE_DEFINITE), "not_positive_definite");
    ck_assert_str_eq(lad_status_name((lad_status)999), "unknown");
    ck_assert_str_eq(lad_dtype_name(LAD_BF16), "bf16");
    ck_assert_uint_eq(lad_tensor_bytes(&(lad_tensor){.dtype = LAD_C128, .rank = 2, .shape = {3, 5}}), 240);
    ck_assert_uint_eq(lad_tensor_bytes(&(lad_tensor){.rank = 1, .shape = {-1}}), SIZE_MAX);
}
END_TEST

void add_request_tests(TCase *tests)
{
    tcase_add_test(tests, hello_names_the_client_and_keeps_the_token_off_a_unix_socket);
    tcase_add_loop_test(tests, a_bad_hello_gives_no_connection, 0, COUNT_OF(bad_hellos));
    tcase_add_test(tests, bad_addresses_and_settings_are_named);
    tcase_add_test(tests, inputs_of_every_kind_keep_their_order);
    tcase_add_test(tests, options_and_arguments_take_their_last_value);
    tcase_add_test(tests, the_other_methods_have_their_arguments);
    tcase_add_test(tests, a_long_request_outgrows_its_first_room);
    tcase_add_test(tests, mistakes_in_building_surface_at_submit);
    tcase_add_test(tests, max_message_is_kept_to_the_byte);
    tcase_add_test(tests, names_and_sizes_need_no_connection);
}
