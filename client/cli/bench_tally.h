/* What became of the jobs of `linalg bench`, in memory that does not grow with their number. */
#ifndef LAD_CLI_BENCH_TALLY_H
#define LAD_CLI_BENCH_TALLY_H

#include <linalgd.h>

/* The daemon times all but the last, which is the remainder of the latency. */
enum { CLI_PHASE_QUEUE, CLI_PHASE_TRANSFER, CLI_PHASE_COMPUTE, CLI_PHASE_REST, CLI_PHASES };
extern const char *const cli_phase_names[CLI_PHASES];

/* Each power of two has 128 buckets, so a percentile is right to within 0.4%. */
enum { CLI_BUCKET_BITS = 7, CLI_BUCKETS = (64 - CLI_BUCKET_BITS + 1) << CLI_BUCKET_BITS };
enum { CLI_MOST_DEVICES = 32, CLI_MOST_FAILURE_KINDS = 32 };

/* Of jobs that succeeded. */
typedef struct cli_timings {
    char device[24];
    int64_t jobs, least_ns, most_ns;
    double latency_ns, phase_ns[CLI_PHASES]; /* sums */
    int64_t buckets[CLI_BUCKETS];
} cli_timings;

typedef struct cli_failure {
    lad_error first;
    int64_t count;
} cli_failure;

/* Starts zeroed. It is too large for the stack. */
typedef struct cli_tally {
    cli_timings all, devices[CLI_MOST_DEVICES];
    cli_failure failures[CLI_MOST_FAILURE_KINDS]; /* one for each status that was met */
    int device_count, failure_kinds;
    int64_t failed, unfinished, unsent; /* the last were due, and found no room before the end */
    int64_t bytes_sent, bytes_received;
    double seconds, own_cpu_seconds;
    bool interrupted;
} cli_tally;

void cli_tally_success(cli_tally *tally, const lad_job *job, int64_t latency_ns);
void cli_tally_failure(cli_tally *tally, const lad_error *err);

void cli_timings_add(cli_timings *timings, int64_t latency_ns, const double phase_ns[CLI_PHASES]);
/* The least latency that `per_mille` thousandths of the jobs kept to. There must be a job. */
int64_t cli_timings_percentile(const cli_timings *timings, int per_mille);

#endif
