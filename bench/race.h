/* Times two contenders in turn, so that whatever else the machine does falls on both alike. */
#ifndef LAD_BENCH_RACE_H
#define LAD_BENCH_RACE_H

#include "bench/contenders/contender.h"

typedef struct bench_entrant {
    const bench_contender *contender;
    bench_setup setup;
} bench_entrant;

/* A team that has started takes the place of a contender. It outlives the race, and may run in another. */
static inline bench_entrant bench_team_entrant(struct bench_team *team, bench_setup setup)
{
    setup.team = team;
    return (bench_entrant){NULL, setup};
}

typedef struct bench_race_result {
    double seconds[2]; /* medians, for one job */
    /* Of the first's time over the second's in the same round: the median, and the quartiles. */
    double ratio, ratio_low, ratio_high;
    int rounds;
} bench_race_result;

/* Takes about `seconds`, but at least `min_rounds`, and then checks both contenders' results. */
bench_race_result bench_race(const bench_entrant entrants[2], double seconds, int min_rounds);
/* One run, which is checked and not timed. */
void bench_run_checked(const bench_entrant *entrant);

#endif
