#include "client/cli/bench_tally.h"

#include <stdio.h>
#include <string.h>

const char *const cli_phase_names[CLI_PHASES] = {"queue", "transfer", "compute", "rest"};

static int bucket_of(int64_t ns)
{
    const int bits = 64 - __builtin_clzll((uint64_t)ns | 1);
    const int shift = bits > CLI_BUCKET_BITS + 1 ? bits - CLI_BUCKET_BITS - 1 : 0;
    return (shift << CLI_BUCKET_BITS) + (int)(ns >> shift);
}

static int64_t middle_of(int bucket)
{
    const int shift = bucket >> CLI_BUCKET_BITS > 1 ? (bucket >> CLI_BUCKET_BITS) - 1 : 0;
    return ((int64_t)(bucket - (shift << CLI_BUCKET_BITS)) << shift) + (INT64_C(1) << shift) / 2;
}

void cli_timings_add(cli_timings *timings, int64_t latency_ns, const double phase_ns[CLI_PHASES])
{
    if (timings->jobs++ == 0 || latency_ns < timings->least_ns)
        timings->least_ns = latency_ns;
    if (latency_ns > timings->most_ns)
        timings->most_ns = latency_ns;
    timings->latency_ns += (double)latency_ns;
    timings->buckets[bucket_of(latency_ns)]++;
    for (int phase = 0; phase < CLI_PHASES; phase++)
        timings->phase_ns[phase] += phase_ns[phase];
}

int64_t cli_timings_percentile(const cli_timings *timings, int per_mille)
{
    const int64_t rank = (timings->jobs * per_mille + 999) / 1000;
    if (rank <= 1 || rank >= timings->jobs)
        return rank <= 1 ? timings->least_ns : timings->most_ns;
    int bucket = 0;
    for (int64_t seen = timings->buckets[0]; seen < rank;)
        seen += timings->buckets[++bucket];
    const int64_t ns = middle_of(bucket);
    return ns < timings->least_ns ? timings->least_ns : ns > timings->most_ns ? timings->most_ns : ns;
}

/* NULL if the daemon names more devices than one can have. */
static cli_timings *timings_of(cli_tally *tally, const char *device)
{
    for (int d = 0; d < tally->device_count; d++)
        if (strncmp(tally->devices[d].device, device, sizeof tally->all.device - 1) == 0)
            return &tally->devices[d];
    if (tally->device_count == CLI_MOST_DEVICES)
        return NULL;
    cli_timings *timings = &tally->devices[tally->device_count++];
    snprintf(timings->device, sizeof timings->device, "%s", device);
    return timings;
}

void cli_tally_success(cli_tally *tally, const lad_job *job, int64_t latency_ns)
{
    double phase_ns[CLI_PHASES], rest_ns = (double)latency_ns;
    for (int phase = 0; phase < CLI_PHASE_REST; phase++) {
        phase_ns[phase] = 1e3 * (double)lad_job_time_us(job, cli_phase_names[phase]);
        rest_ns -= phase_ns[phase];
    }
    /* The times of slices that ran side by side add up to more than has passed. */
    phase_ns[CLI_PHASE_REST] = rest_ns > 0 ? rest_ns : 0;
    cli_timings_add(&tally->all, latency_ns, phase_ns);
    const char *device = lad_job_device(job);
    cli_timings *own = timings_of(tally, device ? device : "");
    if (own)
        cli_timings_add(own, latency_ns, phase_ns);
    const lad_progress moved = lad_job_progress(job);
    tally->bytes_sent += moved.bytes_sent;
    tally->bytes_received += moved.bytes_received;
}

void cli_tally_failure(cli_tally *tally, const lad_error *err)
{
#define STATUS_MARK(constant, code) 1,
    _Static_assert(sizeof((char[]){LAD_STATUS_LIST(STATUS_MARK)}) <= CLI_MOST_FAILURE_KINDS,
                   "each status has room");
    int kind = 0;
    while (kind < tally->failure_kinds && tally->failures[kind].first.status != err->status)
        kind++;
    if (kind == tally->failure_kinds)
        tally->failures[tally->failure_kinds++].first = *err;
    tally->failures[kind].count++;
    tally->failed++;
}
