#include "bench/race.h"

#include "bench/peers/team.h"
#include "bench/support.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define MAX_ROUNDS 200
/* A short job is repeated until a sample lasts this long, or this share of the race. */
#define SAMPLE_SECONDS 0.02
#define SAMPLE_SHARE 0.05
/* No shorter than a tick of the kernel, which is how often a running thread's time is added up. */
#define SETTLE_STEP_NS 10000000
#define MAX_SETTLE_STEPS 30

typedef struct runner {
    const bench_entrant *entrant;
    void *state;
    double sample_seconds;
    int repeats;
    double samples[MAX_ROUNDS];
} runner;

/* Of this process, the daemon and any workers. */
static double processor_seconds(const bench_entrant entrants[2])
{
    double used = bench_processor_seconds(0) + bench_processor_seconds(entrants[0].setup.daemon->pid);
    for (int i = 0; i < 2; i++) {
        const bench_team *team = entrants[i].setup.team;
        for (int w = 0; team && w < team->size; w++)
            used += bench_processor_seconds(team->workers[w].pid);
    }
    return used;
}

/* An OpenMP team spins for a while after its work, and would take cores from the next contender. So this
 * waits until all are idle. */
static void settle(const bench_entrant entrants[2])
{
    double used = processor_seconds(entrants);
    for (int step = 0; step < MAX_SETTLE_STEPS; step++) {
        nanosleep(&(struct timespec){.tv_nsec = SETTLE_STEP_NS}, NULL);
        const double before = used;
        used = processor_seconds(entrants);
        if (1e9 * (used - before) < 0.2 * SETTLE_STEP_NS)
            return;
    }
}

/* A team repeats by itself, so that no order travels between its runs. A larger one takes longer to start
 * and to stop, and gets a longer sample. */
static double time_runs(const runner *self, int repeats)
{
    bench_team *team = self->entrant->setup.team;
    if (team)
        return bench_team_work(team, repeats > 1 ? self->sample_seconds * team->size : 0);
    const double start = bench_seconds();
    for (int i = 0; i < repeats; i++)
        self->entrant->contender->run(self->state);
    return (bench_seconds() - start) / repeats;
}

static void open_runner(runner *self, const bench_entrant *entrant)
{
    *self = (runner){.entrant = entrant, .repeats = 1};
    if (entrant->setup.team) {
        bench_team_assign(entrant->setup.team, &entrant->setup);
        return;
    }
    self->state = bench_allocate(entrant->contender->state_bytes);
    memset(self->state, 0, entrant->contender->state_bytes);
    entrant->contender->open(self->state, &entrant->setup);
}

static void warm_up(runner *self, const bench_entrant *entrant, double sample_seconds)
{
    open_runner(self, entrant);
    /* A kept output is made while the last one still exists, so it takes two runs to touch every buffer. */
    time_runs(self, 1);
    const double once = time_runs(self, 1);
    self->repeats = once < sample_seconds ? (int)ceil(sample_seconds / fmin(once, time_runs(self, 2))) : 1;
    self->sample_seconds = sample_seconds;
}

static void take_sample(runner *self, const bench_entrant entrants[2], int round)
{
    settle(entrants);
    if (self->repeats > 1)
        time_runs(self, 1);
    self->samples[round] = time_runs(self, self->repeats) / self->entrant->setup.jobs;
}

static void check_and_close(runner *self)
{
    if (self->entrant->setup.team) {
        bench_team_check(self->entrant->setup.team);
        return;
    }
    const bench_contender *contender = self->entrant->contender;
    const bench_problem *problem = self->entrant->setup.problem;
    if (contender->collect) {
        bench_problem_fill_nan(problem);
        contender->run(self->state);
        contender->collect(self->state);
        bench_problem_check(problem, contender->name);
    }
    contender->close(self->state);
    free(self->state);
}

void bench_run_checked(const bench_entrant *entrant)
{
    runner self;
    open_runner(&self, entrant);
    check_and_close(&self);
}

bench_race_result bench_race(const bench_entrant entrants[2], double seconds, int min_rounds)
{
    runner runners[2];
    for (int i = 0; i < 2; i++)
        warm_up(&runners[i], &entrants[i], fmin(SAMPLE_SECONDS, SAMPLE_SHARE * seconds));

    double ratios[MAX_ROUNDS];
    int round = 0;
    const double deadline = bench_seconds() + seconds;
    for (; round < min_rounds || (round < MAX_ROUNDS && bench_seconds() < deadline); round++) {
        for (int turn = 0; turn < 2; turn++)
            take_sample(&runners[(round + turn) % 2], entrants, round);
        ratios[round] = runners[0].samples[round] / runners[1].samples[round];
    }

    bench_race_result result = {.ratio = bench_quantile(ratios, round, 0.5),
                                .ratio_low = bench_quantile(ratios, round, 0.25),
                                .ratio_high = bench_quantile(ratios, round, 0.75),
                                .rounds = round};
    for (int i = 0; i < 2; i++) {
        result.seconds[i] = bench_quantile(runners[i].samples, round, 0.5);
        check_and_close(&runners[i]);
    }
    return result;
}
