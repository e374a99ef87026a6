/* Kept batches of small matrices against the array libraries, each in a process of its own, at every order.
 */
#include "bench/groups/group.h"
#include "bench/support.h"

#include <stdio.h>

#define LARGEST_ORDER 32
#define QUICK_ORDERS 3
/* Of a batch's largest operand, which makes 2 MiB. */
#define BATCH_ELEMENTS (1 << 18)
#define QUICK_ELEMENTS (1 << 11)
/* So that threads get equal pieces, for which JAX compiles once. */
#define COUNT_STEP 16
#define RACE_SECONDS 0.08
#define MIN_ROUNDS 3
/* Under this speed-up the verdict hangs on the figure, so a longer race is run, and that one counts. */
#define CLOSE_CALL 1.2
#define LONGER 3

static const char *const peers[] = {"numpy", "torch", "jax"};
static const struct {
    const char *name;
    bench_task task;
    bool has_right_hand_side;
} ops[] = {{"cholesky", BENCH_CHOLESKY, false},
           {"triangular_solve", BENCH_TRIANGULAR_SOLVE, true},
           {"cholesky_solve", BENCH_CHOLESKY_SOLVE, true},
           {"solve", BENCH_SOLVE, true},
           {"inv", BENCH_INV, false},
           {"matmul", BENCH_MATMUL, false}};

#define PEER_OF(row) (peers[(row) % LAD_COUNT_OF(peers)])
#define OP_OF(row) (ops[(row) / LAD_COUNT_OF(peers)])

static const char *row_name(size_t row)
{
    static char name[48];
    if (row >= LAD_COUNT_OF(ops) * LAD_COUNT_OF(peers))
        return NULL;
    snprintf(name, sizeof name, "%s.%s", OP_OF(row).name, PEER_OF(row));
    return name;
}

/* The peer's time over the daemon's. */
static double speed_up_at(int n, size_t row, bench_team *peer, const bench_context *context)
{
    const int columns = OP_OF(row).has_right_hand_side && n < BENCH_FEW ? BENCH_FEW : n;
    const int fitting = (context->quick ? QUICK_ELEMENTS : BATCH_ELEMENTS) / (n * columns);
    bench_problem problem;
    bench_problem_create(&problem, OP_OF(row).task, n, fitting - fitting % COUNT_STEP);
    const bench_setup setup = {.problem = &problem,
                               .daemon = context->daemon,
                               .device = "cpu",
                               .kept_on = "cpu",
                               .jobs = 1,
                               .link = BENCH_UNIX};
    const bench_entrant entrants[2] = {{&bench_daemon, setup}, bench_team_entrant(peer, setup)};
    const double seconds = RACE_SECONDS * context->pace;
    bench_race_result result = bench_race(entrants, seconds, context->quick ? 1 : MIN_ROUNDS);
    if (!context->quick && 1 / result.ratio < CLOSE_CALL)
        result = bench_race(entrants, LONGER * seconds, LONGER * MIN_ROUNDS);
    bench_record(context, &problem, &result, peer->total.note);
    bench_problem_destroy(&problem);
    return 1 / result.ratio;
}

static bench_outcome run_row(size_t row, const bench_context *context)
{
    bench_team peer = bench_python_team(context, "cpu", PEER_OF(row));
    if (!bench_team_start(&peer))
        return bench_skip(row_name(row), &peer);
    const int orders = context->quick ? QUICK_ORDERS : LARGEST_ORDER;
    double speed_ups[LARGEST_ORDER] = {0};
    int worst = 0, behind = 0;
    for (int i = 0; i < orders; i++) {
        speed_ups[i] = speed_up_at(i + 1, row, &peer, context);
        worst = speed_ups[i] < speed_ups[worst] ? i : worst;
        behind += speed_ups[i] <= 1;
    }
    bench_team_end(&peer);
    const double least = bench_quantile(speed_ups, orders, 0);
    printf("%-22s %7.2f %5d %7.2f %7.2f %14d  ", row_name(row), least, worst + 1,
           bench_quantile(speed_ups, orders, 0.5), bench_quantile(speed_ups, orders, 1), behind);
    return bench_verdict(context, 1, behind == 0);
}

const bench_group bench_batch_rows = {
    .name = "cpu.batches",
    .heading =
        "kept f64 batches of 2 MiB at every order from 1 to 32; solves have 8 right-hand sides.\n"
        "A peer has as many threads as the daemon, and takes the fastest of several ways at each order.\n"
        "The figures are speed-ups: its time over the daemon's, whose round trip is counted.\n"
        "row                      worst  at n  median    best  orders behind  goal",
    .row_limit_s = 600,
    .row_name = row_name,
    .run_row = run_row,
};
