/* Turns between two users, played out in ticks of a clock of the test's own. */
#include "daemon/core/jobs/turns.h"
#include "tests/support/check_main.h"

#define TICK_NS 250000
#define TICKS 80000
#define STEP_TICKS 100
#define SLICE_TICKS 8

typedef struct user {
    double weight;
    bool is_long;
    int job_ticks, gap_ticks; /* with 0 for a job, the work has no end */
    int arrives;

    lad_share share;
    int left, back_at;
    int64_t core_ticks;
} user;

static int64_t slices_of(const user *one, int cores)
{
    return one->job_ticks == 0 && !one->is_long ? 4 * cores : 1;
}

/* The scheduler in small: long work stops only at the end of a step, and short work at the end of a slice. */
static void play(user users[2], int cores)
{
    lad_turns turns;
    lad_turns_init(&turns, false, cores);
    user *wide = NULL;
    int step_left = 0, narrow[2] = {0}, slice_left[2] = {0};
    for (int u = 0; u < 2; u++) {
        lad_share_init(&users[u].share, &users[u].weight);
        users[u].back_at = users[u].arrives + 1;
    }
    for (int tick = 1; tick < TICKS; tick++) {
        for (user *one = users; one < users + 2; one++) {
            if (tick == one->back_at) {
                one->left = one->job_ticks ? one->job_ticks : TICKS;
                lad_turns_count(&turns, &one->share, one->is_long, slices_of(one, cores));
            }
        }
        lad_turns_update(&turns, (uint64_t)tick * TICK_NS);
        bool keeps_waiting = false;
        for (int i = 0, first = users[1].share.virtual_ns < users[0].share.virtual_ns; i < 2; i++) {
            const int u = i ^ first;
            user *one = &users[u];
            if (one->left > 0 && one->is_long && !wide && lad_turns_allow_long(&turns, &one->share)) {
                wide = one;
                step_left = STEP_TICKS;
            }
            if (one->left > 0 && !one->is_long && narrow[u] == 0) {
                while (narrow[u] < slices_of(one, cores) && narrow[0] + narrow[1] < cores &&
                       lad_turns_allow_short(&turns, &one->share, cores - narrow[0] - narrow[1]))
                    narrow[u]++;
                if (narrow[u] > 0)
                    lad_turns_start_short(&turns, &one->share);
                slice_left[u] = SLICE_TICKS;
            }
            keeps_waiting |= one->left > 0 && one != wide && narrow[u] == 0;
        }
        const int rest = cores - narrow[0] - narrow[1];
        if (wide || keeps_waiting)
            lad_turns_charge(&turns, wide ? &wide->share : turns.owner, (double)TICK_NS * rest / cores);
        for (int u = 0; u < 2; u++) {
            user *one = &users[u];
            if (one != wide && narrow[u] == 0)
                continue;
            lad_turns_charge(&turns, &one->share, (double)TICK_NS * narrow[u] / cores);
            one->core_ticks += tick > users[1].arrives ? (one == wide ? rest : narrow[u]) : 0;
            if (--one->left == 0) {
                lad_turns_count(&turns, &one->share, one->is_long, -slices_of(one, cores));
                one->back_at = tick + 1 + one->gap_ticks;
            }
            if (one == wide && (one->left == 0 || --step_left == 0))
                wide = NULL;
            else if (one != wide && (one->left == 0 || --slice_left[u] == 0))
                narrow[u] = 0;
        }
    }
}

#define ENDLESS_LONG(w)                \
    {                                  \
        .weight = (w), .is_long = true \
    }
#define ENDLESS_SHORT(w) \
    {                    \
        .weight = (w)    \
    }
#define LOOP(w, long, job, gap)                                                  \
    {                                                                            \
        .weight = (w), .is_long = (long), .job_ticks = (job), .gap_ticks = (gap) \
    }

static const struct {
    int cores;
    user users[2];
    double least[2]; /* of the rate that each has alone */
} scenes[] = {
    {8, {ENDLESS_LONG(1), ENDLESS_LONG(3)}, {0.24, 0.74}},
    {8, {ENDLESS_LONG(1), ENDLESS_SHORT(3)}, {0.2, 0.72}},
    {8, {ENDLESS_SHORT(1), ENDLESS_LONG(3)}, {0.23, 0.72}},
    {8, {ENDLESS_SHORT(3), ENDLESS_LONG(1)}, {0.72, 0.2}},
    {8, {ENDLESS_SHORT(1), ENDLESS_SHORT(3)}, {0.24, 0.74}},
    /* One who waits for each answer. */
    {8, {ENDLESS_LONG(1), LOOP(1, true, 12, 2)}, {0.48, 0.48}},
    {8, {ENDLESS_LONG(1), LOOP(100, true, 12, 2)}, {0.009, 0.97}},
    {8, {ENDLESS_SHORT(1), LOOP(100, true, 12, 2)}, {0.009, 0.97}},
    {2, {ENDLESS_SHORT(1), LOOP(100, false, 2, 1)}, {0.4, 0.97}},
    /* A turn is not held for one who is seldom back soon, nor taken for a small part of a big box. */
    {8, {ENDLESS_LONG(1), LOOP(100, true, 12, 400)}, {0.95, 0.75}},
    {64, {ENDLESS_LONG(1), LOOP(1, false, 2, 1)}, {0.98, 0.99}},
    /* Time that nobody else wanted is no debt. */
    {8, {ENDLESS_LONG(1), {.weight = 1, .is_long = true, .arrives = TICKS / 2}}, {0.48, 0.48}},
};

START_TEST(each_user_keeps_their_share_of_their_rate_alone)
{
    user users[2] = {scenes[_i].users[0], scenes[_i].users[1]};
    play(users, scenes[_i].cores);
    for (int u = 0; u < 2; u++) {
        const user *one = &users[u];
        const double duty = one->job_ticks ? (double)one->job_ticks / (one->job_ticks + one->gap_ticks) : 1;
        const double cores = one->is_long || one->job_ticks == 0 ? scenes[_i].cores : 1;
        const double kept = (double)one->core_ticks / (duty * cores * (TICKS - users[1].arrives));
        ck_assert_msg(kept >= scenes[_i].least[u], "user %d keeps %.3f", u, kept);
    }
}
END_TEST

START_TEST(on_a_gpu_work_of_either_length_stops_when_its_user_is_far_ahead)
{
    const double weight = 1;
    lad_turns turns;
    lad_share ada, bob;
    lad_turns_init(&turns, true, 2);
    lad_share_init(&ada, &weight);
    lad_share_init(&bob, &weight);
    lad_turns_count(&turns, &ada, true, 1);
    lad_turns_count(&turns, &bob, false, 1);
    lad_turns_charge(&turns, &ada, 1e9);
    lad_turns_update(&turns, 1);
    ck_assert(lad_turns_allow_long(&turns, &ada) && lad_turns_allow_short(&turns, &bob, 2));

    lad_turns_count(&turns, &bob, false, 2);
    lad_turns_update(&turns, 2);
    ck_assert(lad_turns_allow_long(&turns, &ada) && lad_turns_allow_short(&turns, &bob, 2));
    lad_turns_charge(&turns, &ada, 1e9);
    lad_turns_update(&turns, 3);
    ck_assert(!lad_turns_allow_long(&turns, &ada) && !lad_turns_allow_short(&turns, &ada, 2));
    lad_turns_charge(&turns, &bob, 2e9);
    lad_turns_update(&turns, 4);
    ck_assert(lad_turns_allow_long(&turns, &ada) && !lad_turns_allow_short(&turns, &bob, 2));
}
END_TEST

START_TEST(cores_that_a_heavy_owner_leaves_are_no_debt_and_go_by_weight)
{
    const double weights[] = {100, 1, 3};
    lad_turns turns;
    lad_share shares[3], *owner = shares;
    int slices[3] = {0};
    lad_turns_init(&turns, false, 2);
    for (int u = 0; u < 3; u++) {
        lad_share_init(&shares[u], &weights[u]);
        lad_turns_count(&turns, &shares[u], false, 1);
    }
    /* For a minute the owner has one core of the two. */
    uint64_t now_ns = 1;
    for (; now_ns < UINT64_C(60000000000); now_ns += 2000000) {
        lad_turns_update(&turns, now_ns);
        const int next = shares[1].virtual_ns < shares[2].virtual_ns ? 1 : 2;
        lad_turns_start_short(&turns, &shares[next]);
        lad_turns_charge(&turns, &shares[next], 1e6);
        lad_turns_charge(&turns, owner, 1e6);
        slices[next]++;
    }
    ck_assert_double_eq_tol((double)slices[2] / slices[1], 3, 0.01);

    lad_turns_count(&turns, owner, true, 1);
    lad_turns_charge(&turns, owner, 1e9);
    lad_turns_update(&turns, now_ns);
    ck_assert(turns.owner == owner && lad_turns_allow_short(&turns, &shares[1], 2) &&
              lad_turns_allow_short(&turns, &shares[2], 2));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("turns");
    TCase *all = tcase_create("turns");
    tcase_add_loop_test(all, each_user_keeps_their_share_of_their_rate_alone, 0,
                        sizeof scenes / sizeof *scenes);
    tcase_add_test(all, on_a_gpu_work_of_either_length_stops_when_its_user_is_far_ahead);
    tcase_add_test(all, cores_that_a_heavy_owner_leaves_are_no_debt_and_go_by_weight);
    suite_add_tcase(suite, all);
    return suite;
}
