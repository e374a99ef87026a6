/* Sessions on a real core, driven through daemon/session/interface.h with no socket. */
#include "tests/unit/session_rig.h"

#define QUOTA_BYTES (1 << 20)
#define BIG_ELEMENTS 100000 /* one such f64 tensor fits the quota, and two do not */

static void start_small_core(void)
{
    start_core();
    core.settings.user_memory = QUOTA_BYTES;
    core.settings.user_connections = 2;
}

static void pack_list_of(lad_outbox *out, const char *key, const char *name)
{
    lad_pack_string(out, key);
    lad_pack_array(out, 1);
    lad_pack_string(out, name);
}

/* Keeps, as `name`, a vector whose elements are all 2.5. */
static void send_filling(client *self, uint32_t id, const char *name, int64_t count)
{
    lad_outbox *out = begin(self, id, "run", 3);
    lad_pack_string(out, "op");
    lad_pack_string(out, "full");
    pack_list_of(out, "keep", name);
    lad_pack_string(out, "options");
    lad_pack_map(out, 2);
    lad_pack_string(out, "shape");
    lad_pack_shape(out, 1, &count);
    lad_pack_string(out, "value");
    msgpack_pack_double(&out->packer, 2.5);
    hand_over(self);
}

static void send_get(client *self, uint32_t id, const char *name)
{
    lad_outbox *out = begin(self, id, "get", 1);
    lad_pack_string(out, "name");
    lad_pack_string(out, name);
    hand_over(self);
}

static void expect_filled(client *self, uint32_t id, int64_t count)
{
    lad_tensor tensor;
    lad_error err;
    ck_assert_int_eq(lad_decode_tensor(await_reply(self, id), &tensor, &err), LAD_OK);
    ck_assert_int_eq(lad_tensor_elements(&tensor), count);
    double last;
    memcpy(&last, (char *)tensor.data + lad_tensor_size(&tensor) - sizeof last, sizeof last);
    ck_assert_double_eq(last, 2.5);
}

START_TEST(a_job_is_answered_and_its_result_read)
{
    client ada;
    open_client(&ada);
    send_filling(&ada, 1, "x", 3);
    send_get(&ada, 2, "x");
    ck_assert(!lad_session_is_answered(ada.session));
    await_reply(&ada, 1);
    expect_filled(&ada, 2, 3);
    ck_assert(lad_session_is_answered(ada.session));
    close_client(&ada);
}
END_TEST

START_TEST(work_for_an_at_name_outlives_the_link)
{
    client first, second;
    open_client(&first);
    send_filling(&first, 1, "@x", BIG_ELEMENTS);
    close_client(&first);
    open_client(&second);
    send_get(&second, 1, "@x");
    expect_filled(&second, 1, BIG_ELEMENTS);
    close_client(&second);
}
END_TEST

START_TEST(a_message_that_waits_for_memory_owns_its_bytes)
{
    client ada;
    open_client(&ada);
    send_filling(&ada, 1, "x", BIG_ELEMENTS);
    await_reply(&ada, 1);
    send_get(&ada, 2, "x");
    pack_list_of(begin(&ada, 3, "free", 1), "names", "x");
    hand_over(&ada);

    lad_outbox *out = begin(&ada, 4, "put", 2);
    lad_pack_string(out, "name");
    lad_pack_string(out, "waits for the unsent reply");
    lad_pack_string(out, "tensor");
    lad_pack_tensor_header(out, &(lad_tensor){.dtype = LAD_F64, .rank = 1, .shape = {BIG_ELEMENTS}}, 0);
    hand_over(&ada);
    begin(&ada, 5, "list", 0);
    hand_over(&ada);
    ck_assert(!lad_session_takes_input(ada.session, false));

    expect_filled(&ada, 2, BIG_ELEMENTS);
    await_reply(&ada, 3);
    lad_text name;
    ck_assert_int_eq(lad_decode_text(lad_map_find(await_reply(&ada, 4), "name"), "", &name, NULL), LAD_OK);
    ck_assert(lad_text_is(name, "waits for the unsent reply"));
    await_reply(&ada, 5);
    ck_assert(lad_session_takes_input(ada.session, false));
    close_client(&ada);
}
END_TEST

/* As an eviction would: the first call frees the tensor of the client in `context`. */
static int calls_for_room;
static bool free_x(void *context, const lad_waiter *waiter)
{
    ck_assert_ptr_eq(waiter->why.account, &waiter->user->quota->memory);
    ck_assert_uint_ge(waiter->why.bytes, BIG_ELEMENTS * sizeof(double));
    if (calls_for_room++ > 0)
        return false;
    pack_list_of(begin(context, 2, "free", 1), "names", "x");
    hand_over(context);
    return true;
}

START_TEST(room_is_made_before_a_job_or_a_message_is_refused)
{
    client idle, ada;
    open_client(&idle);
    open_client(&ada);
    send_filling(&idle, 1, "x", BIG_ELEMENTS);
    await_reply(&idle, 1);
    calls_for_room = 0;
    core.scheduler.make_room = free_x;
    core.scheduler.make_room_context = &idle;
    if (_i == 0) {
        send_filling(&ada, 1, "y", BIG_ELEMENTS);
    } else {
        lad_outbox *out = begin(&ada, 1, "put", 2);
        lad_pack_string(lad_pack_key(out, "name"), "y");
        lad_pack_tensor_header(lad_pack_key(out, "tensor"),
                               &(lad_tensor){.dtype = LAD_F64, .rank = 1, .shape = {BIG_ELEMENTS}}, 0);
        hand_over(&ada);
    }
    while (calls_for_room == 0)
        uv_run(&core.loop.uv, UV_RUN_NOWAIT);
    await_reply(&idle, 2);
    await_reply(&ada, 1);
    ck_assert_int_eq(calls_for_room, 1);
    close_client(&idle);
    close_client(&ada);
}
END_TEST

START_TEST(a_detached_session_gives_back_its_memory_and_its_place)
{
    client first, second;
    open_client(&first);
    open_client(&second);
    send_filling(&first, 1, "x", BIG_ELEMENTS);
    await_reply(&first, 1);
    lad_session *third;
    lad_error err;
    ck_assert_int_eq(lad_session_open(&core, "ada", &(lad_origin){0}, NULL, &third, &err),
                     LAD_QUOTA_EXCEEDED);
    close_client(&first);
    open_client(&first);
    send_filling(&second, 1, "x", BIG_ELEMENTS);
    await_reply(&second, 1);
    close_client(&first);
    close_client(&second);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("session");
    TCase *cases = tcase_create("without a socket");
    tcase_add_checked_fixture(cases, start_small_core, stop_core);
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_job_is_answered_and_its_result_read);
    tcase_add_test(cases, work_for_an_at_name_outlives_the_link);
    tcase_add_test(cases, a_message_that_waits_for_memory_owns_its_bytes);
    tcase_add_loop_test(cases, room_is_made_before_a_job_or_a_message_is_refused, 0, 2);
    tcase_add_test(cases, a_detached_session_gives_back_its_memory_and_its_place);
    suite_add_tcase(suite, cases);
    return suite;
}
