/* No turn of the loop does work in proportion to a user's names or jobs, and clients cannot tell. The loop
 * has no time to spend here, so each phase takes only the steps that come before it looks at the clock. */
#include "daemon/session/pending.h"
#include "tests/unit/session_rig.h"

#include <stdio.h>
#include <stdlib.h>

#define MANY 2000
#define MOST_PER_TURN 200

static client ada, ada_too, admin;
static lad_user *user;

static void start(void)
{
    start_core();
    core.loop.budget_ns = 0;
    open_client(&ada);
    open_client(&ada_too);
    open_client_as(&admin, "admin");
    admin.session->user->settings.admin = true;
    user = ada.session->user;
}

static void leave(client *self)
{
    close_client(self);
    self->session = NULL;
}

static void stop(void)
{
    client *const all[] = {&ada, &ada_too, &admin};
    for (size_t i = 0; i < LAD_COUNT_OF(all); i++)
        if (all[i]->session)
            leave(all[i]);
    stop_core();
}

static void turn(void)
{
    uv_run(&core.loop.uv, UV_RUN_NOWAIT);
}

/* From MANY or a little more, and never by much in one turn or before the first. */
static void expect_to_fall_in_parts(size_t (*figure)(void))
{
    for (size_t before = MANY, now = figure(); before > 0; before = now, turn(), now = figure())
        if (now + MOST_PER_TURN < before)
            ck_abort_msg("it fell from %zu to %zu in one turn", before, now);
}

static size_t lasting_names(void)
{
    return user->names.table.count;
}

static size_t kib_in_use(void)
{
    return user->quota.memory.used >> 10;
}

static size_t waiting_jobs(void)
{
    return user->jobs.activity.jobs.waiting;
}

typedef struct name {
    char text[16];
} name;

static name numbered(const char *prefix, int number)
{
    name made;
    snprintf(made.text, sizeof made.text, "%s%05d", prefix, number);
    return made;
}

static void send_names(client *self, const char *method, const char *prefix, int first, int count)
{
    const bool is_fail = strcmp(method, "fail") == 0;
    lad_outbox *out = begin(self, 0, method, 1 + is_fail);
    if (is_fail)
        lad_pack_string(lad_pack_key(out, "error"), "singular: so");
    lad_pack_array(lad_pack_key(out, "names"), (size_t)count);
    for (int i = first; i < first + count; i++)
        lad_pack_string(out, numbered(prefix, i).text);
    hand_over(self);
}

static void call_names(client *self, const char *method, const char *prefix, int first, int count)
{
    send_names(self, method, prefix, first, count);
    await_reply(self, 0);
}

static void send_with_text(client *self, const char *method, const char *key, const char *text)
{
    lad_outbox *out = begin(self, 0, method, key != NULL);
    if (key)
        lad_pack_string(lad_pack_key(out, key), text);
    hand_over(self);
}

static void open_upload(client *self, const char *tensor, int64_t count)
{
    lad_outbox *out = begin(self, 0, "put", 2);
    lad_pack_string(lad_pack_key(out, "name"), tensor);
    lad_pack_tensor_header(lad_pack_key(out, "tensor"),
                           &(lad_tensor){.dtype = LAD_F64, .rank = 1, .shape = {count}}, 0);
    hand_over(self);
}

static void send_negation(client *self, uint32_t id, const char *input, const char *keep, bool has_deadline)
{
    lad_outbox *out = begin(self, id, "run", 2 + (keep != NULL) + has_deadline);
    lad_pack_string(lad_pack_key(out, "op"), "negative");
    lad_pack_array(lad_pack_key(out, "inputs"), 1);
    lad_pack_string(out, input);
    if (keep) {
        lad_pack_array(lad_pack_key(out, "keep"), 1);
        lad_pack_string(out, keep);
    }
    if (has_deadline)
        lad_pack_uint(lad_pack_key(out, "timeout_ms"), 0);
    hand_over(self);
}

/* They wait for the upload of "@00000", which is on the other connection. */
static void send_many_jobs(bool as_chain, bool has_deadline)
{
    open_upload(&ada_too, "@00000", 1);
    await_reply(&ada_too, 0);
    for (uint32_t id = 0; id < MANY; id++)
        send_negation(&ada, id, as_chain && id > 0 ? "x" : "@00000", as_chain ? "x" : NULL, has_deadline);
}

static void finish_upload(void)
{
    lad_outbox *out = begin(&ada_too, 0, "write", 3);
    lad_pack_string(lad_pack_key(out, "name"), "@00000");
    lad_pack_uint(lad_pack_key(out, "offset"), 0);
    lad_pack_data(lad_pack_key(out, "data"), &(double){1}, sizeof(double), NULL);
    hand_over(&ada_too);
    await_reply(&ada_too, 0);
}

/* That the next reply lists the first MANY numbers with each prefix, once each, and nothing else. */
static void expect_list(client *self, size_t prefixes)
{
    const msgpack_object_array tensors = lad_map_find(await_reply(self, 0), "tensors")->via.array;
    ck_assert_uint_eq(tensors.size, prefixes * MANY);
    bool seen[2][MANY] = {{false}};
    for (uint32_t i = 0; i < tensors.size; i++) {
        const lad_text text = lad_value_text(lad_map_find(&tensors.ptr[i], "name"));
        name copy = {""};
        memcpy(copy.text, text.data, text.size);
        const long number = strtol(copy.text + 1, NULL, 10);
        if (number >= MANY || seen[copy.text[0] == '@'][number])
            ck_abort_msg("%s should not be there", copy.text);
        seen[copy.text[0] == '@'][number] = true;
    }
}

START_TEST(a_whole_list_has_the_names_of_one_moment)
{
    call_names(&ada, "fail", "@", 0, MANY);
    call_names(&ada, "fail", "x", 0, MANY);
    send_with_text(&ada, "list", NULL, NULL);
    for (int i = 0; i < 2 * MANY / MOST_PER_TURN; i++) {
        ck_assert(!lad_session_takes_input(ada.session, false));
        ck_assert(lad_session_takes_input(ada_too.session, false));
        call_names(&ada_too, "free", "@", i, 1);
        call_names(&ada_too, "free", "@", MANY - 1 - i, 1);
        call_names(&ada_too, "fail", "@", MANY - 1, 2);
        call_names(&ada_too, "fail", "@", MANY / 2, 1);
    }
    ck_assert_ptr_null(lad_session_replies(ada.session));
    send_with_text(&admin, "free_user", "user", "ada");
    expect_list(&ada, 2);
    await_reply(&admin, 0);
    ck_assert(lad_session_takes_input(ada.session, false));
    ck_assert_uint_eq(ada.session->held_bytes + ada.session->outbox.owned_bytes, 0);
}
END_TEST

START_TEST(long_lists_take_memory_one_at_a_time_and_may_be_left)
{
    client third;
    open_client(&third);
    call_names(&ada, "fail", "@", 0, MANY);
    call_names(&third, "fail", "x", 0, 10 * MANY);
    send_with_text(&third, "list", NULL, NULL);
    send_with_text(&ada, "list", NULL, NULL);
    send_with_text(&ada_too, "list", NULL, NULL);
    while (third.session->held_bytes == 0)
        turn();
    ck_assert_uint_eq(ada.session->held_bytes + ada_too.session->held_bytes, 0);
    leave(&ada);
    leave(&third);
    expect_list(&ada_too, 1);
}
END_TEST

START_TEST(a_long_free_is_never_seen_half_done)
{
    call_names(&ada, "fail", "@", 0, MANY);
    send_names(&ada, "free", "@", 0, MANY);
    ck_assert(!lad_session_takes_input(ada.session, false));
    ck_assert(!lad_session_takes_input(ada_too.session, false));
    ck_assert(lad_session_takes_input(admin.session, false));
    if (_i)
        leave(&ada);
    expect_to_fall_in_parts(lasting_names);
    turn();
    ck_assert(lad_session_takes_input(ada_too.session, false));
}
END_TEST

START_TEST(a_long_fail_leaves_no_name_in_a_session_that_has_gone)
{
    lad_outbox *out = begin(&ada, 0, "fail", 2);
    lad_pack_string(lad_pack_key(out, "error"), "singular: so");
    lad_pack_array(lad_pack_key(out, "names"), MANY);
    for (int i = 0; i < MANY; i++)
        lad_pack_string(out, "x");
    hand_over(&ada);
    ck_assert(!lad_session_takes_input(ada.session, false));
    ck_assert(lad_session_takes_input(ada_too.session, false));
    leave(&ada);
    while (lad_loop_has_long_work(&core.loop))
        turn();
    ck_assert_uint_eq(kib_in_use(), 0);
}
END_TEST

START_TEST(an_admin_frees_a_user_in_parts)
{
    call_names(&ada, "fail", "@", 0, MANY / 2);
    call_names(&ada, "fail", "x", 0, MANY / 2);
    send_with_text(&admin, "free_user", "user", "ada");
    ck_assert(!lad_session_takes_input(ada_too.session, false));
    ck_assert(!lad_session_takes_input(admin.session, false));
    if (_i)
        leave(&ada);
    expect_to_fall_in_parts(kib_in_use);
    await_reply(&admin, 0);
}
END_TEST

START_TEST(a_request_waits_for_the_names_of_a_connection_that_has_gone)
{
    lad_account_set_limit(&user->quota.memory, (MANY + 100) << 10);
    call_names(&ada, "fail", "x", 0, MANY);
    leave(&ada);
    ck_assert_uint_gt(kib_in_use(), MANY - MOST_PER_TURN);
    open_upload(&ada_too, "big", (MANY << 10) / sizeof(double));
    await_reply(&ada_too, 0);
}
END_TEST

START_TEST(a_stop_takes_the_names_in_parts)
{
    call_names(&ada, "fail", "@", 0, MANY);
    ck_assert(freopen("/dev/null", "w", stderr)); /* each is logged as lost */
    lad_shutdown_begin(&core);
    expect_to_fall_in_parts(lasting_names);
    turn();
}
END_TEST

enum { WOKEN, CHAINED, OVERDUE, CANCELLED, LEFT, ENDING_COUNT };

START_TEST(many_requests_end_in_parts)
{
    send_many_jobs(_i == CHAINED, _i == OVERDUE);
    if (_i == CANCELLED)
        send_with_text(&admin, "cancel_user", "user", "ada");
    else if (_i == LEFT)
        leave(&ada);
    else if (_i != OVERDUE)
        send_names(&ada_too, "free", "@", 0, 1);
    expect_to_fall_in_parts(waiting_jobs);
    if (_i == CANCELLED)
        ck_assert_uint_eq(lad_map_find(await_reply(&admin, 0), "cancelled")->via.u64, MANY + 1);
    for (uint32_t id = 0; _i <= CHAINED && id < MANY; id++)
        if (next_reply(&ada)[1].via.u64 != id)
            ck_abort_msg("request %u is out of order", id);
}
END_TEST

START_TEST(a_bystander_does_not_queue_behind_a_long_list_of_waiters)
{
    send_many_jobs(false, false);
    send_names(&ada_too, "free", "@", 0, 1);
    open_upload(&admin, "x00000", 1);
    send_negation(&admin, 1, "x00000", NULL, false);
    send_names(&admin, "free", "x", 0, 1);
    while (admin.session->pending_count > 0)
        turn();
    ck_assert_uint_gt(waiting_jobs(), MANY - MOST_PER_TURN);
}
END_TEST

START_TEST(a_cancel_finds_the_index_of_many_requests_made)
{
    send_many_jobs(false, false);
    ck_assert(LAD_OWNER(ada.session->pendings.previous, lad_pending, link)->is_indexed);
    ck_assert_uint_eq(lad_pending_find(ada.session, 7)->id, 7);
}
END_TEST

/* The @ name follows a long chain of futures, as the closes of many channels make one, down to a job. */
START_TEST(work_that_an_at_name_needs_from_afar_outlives_its_connection)
{
    open_upload(&ada_too, "@00000", 1);
    await_reply(&ada_too, 0);
    send_negation(&ada, 1, "@00000", "x", false);
    lad_future *first = lad_names_find(&ada.session->names, lad_text_of("x"))->future;
    lad_future *last = lad_future_retain(first);
    for (int i = 0; i < MANY; i++) {
        lad_future *follower = lad_future_new(&core.loop);
        lad_future_follow(follower, last, NULL, &user->quota.memory);
        lad_future_release(last);
        last = follower;
    }
    ck_assert_int_eq(lad_names_bind(&ada.session->names, lad_text_of("y"), last, &(lad_refusal){0}), LAD_OK);
    lad_future_release(last);
    send_negation(&ada, 2, "y", "@result", false);
    leave(&ada);
    turn();
    ck_assert(!first->lasting);
    while (lad_loop_has_long_work(&core.loop))
        turn();
    finish_upload();
    send_with_text(&ada_too, "get", "name", "@result");
    await_reply(&ada_too, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("long work");
    TCase *cases = tcase_create("in parts");
    tcase_add_checked_fixture(cases, start, stop);
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_whole_list_has_the_names_of_one_moment);
    tcase_add_test(cases, long_lists_take_memory_one_at_a_time_and_may_be_left);
    tcase_add_loop_test(cases, a_long_free_is_never_seen_half_done, 0, 2);
    tcase_add_test(cases, a_long_fail_leaves_no_name_in_a_session_that_has_gone);
    tcase_add_loop_test(cases, an_admin_frees_a_user_in_parts, 0, 2);
    tcase_add_test(cases, a_request_waits_for_the_names_of_a_connection_that_has_gone);
    tcase_add_test(cases, a_stop_takes_the_names_in_parts);
    tcase_add_loop_test(cases, many_requests_end_in_parts, 0, ENDING_COUNT);
    tcase_add_test(cases, a_bystander_does_not_queue_behind_a_long_list_of_waiters);
    tcase_add_test(cases, a_cancel_finds_the_index_of_many_requests_made);
    tcase_add_test(cases, work_that_an_at_name_needs_from_afar_outlives_its_connection);
    suite_add_tcase(suite, cases);
    return suite;
}
