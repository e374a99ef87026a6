#include "client/cli/bench_report.h"

#include "client/cli/print_value.h"

#include <inttypes.h>

static const struct percentile {
    const char *name;
    int per_mille;
} percentiles[] = {{"min", 0}, {"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};

typedef struct throughput {
    double jobs, matrices, gflops, bytes_sent, bytes_received; /* a second */
} throughput;

/* The leading terms for a real matrix of order n and k columns of b. The plan's flops will not do: they are a
 * cost, with overheads that are many times the arithmetic of a small matrix. */
static const struct flop_count {
    const char *op;
    double of_cube, of_columns; /* times n^3, and times n^2 k */
} flop_counts[] = {
    {"matmul", 0, 2},        {"cholesky", 1.0 / 3, 0}, {"triangular_solve", 0, 1}, {"cholesky_solve", 0, 2},
    {"lu", 2.0 / 3, 0},      {"lu_solve", 0, 2},       {"solve", 2.0 / 3, 2},      {"inv", 2, 0},
    {"slogdet", 2.0 / 3, 0}, {"qr", 4.0 / 3, 0},
};

/* Of one job, by the usual count; 0 if the op has none. */
static double flops_of(const lad_problem *problem)
{
    const lad_plan *plan = &problem->plan;
    const lad_tensor *a = &problem->inputs[0].tensor;
    const double order = (double)a->shape[a->rank - 1];
    for (const struct flop_count *count = flop_counts; count < flop_counts + LAD_COUNT_OF(flop_counts);
         count++) {
        if (strcmp(plan->op->name, count->op) != 0)
            continue;
        const bool forms_q = plan->op->family == LAD_FAMILY_QR && plan->output_count == 2;
        const double cubes = count->of_cube * (forms_q                                       ? 2
                                               : plan->options.assume == LAD_ASSUME_POSITIVE ? 0.5
                                                                                             : 1);
        return (cubes * order + count->of_columns * (double)problem->columns) * order * order *
               (double)plan->batch_count * (lad_dtype_in(a->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1);
    }
    return 0;
}

static throughput throughput_of(const lad_problem *problem, const cli_tally *tally)
{
    const double jobs = (double)tally->all.jobs / tally->seconds;
    return (throughput){jobs, jobs * (double)problem->plan.batch_count, jobs * flops_of(problem) / 1e9,
                        (double)tally->bytes_sent / tally->seconds,
                        (double)tally->bytes_received / tally->seconds};
}

/* Enough for three digits. */
static int decimals_for(double value)
{
    return value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 || value == 0 ? 2 : 3;
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_time(double ns)
{
    const double value = ns >= 1e9 ? ns / 1e9 : ns >= 1e6 ? ns / 1e6 : ns / 1e3;
    printf(" %7.*f %-2s", decimals_for(value), value, ns >= 1e9 ? "s" : ns >= 1e6 ? "ms" : "us");
}

static void print_setup(const cli_load *load, const lad_problem *problem)
{
    printf("%s, %s, order %" PRId64, CLI_DASHED(problem->plan.op->name), load->dtype, load->order);
    if (problem->columns)
        printf(", %" PRId64 " column%s", problem->columns, plural(problem->columns));
    printf(", batch %" PRId64 "; inputs %s; %" PRId64 " connection%s, depth %" PRId64, load->batch,
           cli_input_modes[load->inputs], load->connections, plural(load->connections), load->depth);
    if (load->rate > 0)
        printf("; %g jobs/s offered", load->rate);
    puts("\n");
}

static void print_totals(const lad_problem *problem, const cli_tally *tally)
{
    printf("jobs        %" PRId64 " done in %.3f s, %" PRId64 " failed", tally->all.jobs, tally->seconds,
           tally->failed);
    if (tally->unfinished)
        printf(", %" PRId64 " unfinished", tally->unfinished);
    if (tally->unsent)
        printf(", %" PRId64 " due but never sent", tally->unsent);
    const throughput rate = throughput_of(problem, tally);
    printf("\nthroughput  %.*f jobs/s, %.*f matrices/s", decimals_for(rate.jobs), rate.jobs,
           decimals_for(rate.matrices), rate.matrices);
    if (flops_of(problem) > 0)
        printf(", %.*f GFLOP/s", decimals_for(rate.gflops), rate.gflops);
    printf("\nsocket      %s/s sent, %s/s received\n", cli_format_bytes(rate.bytes_sent).text,
           cli_format_bytes(rate.bytes_received).text);
    printf("generator   %.0f%% of one core\n", 100 * tally->own_cpu_seconds / tally->seconds);
    for (const cli_failure *failure = tally->failures; failure < tally->failures + tally->failure_kinds;
         failure++)
        printf("failed      %" PRId64 " %s, the first: %s\n", failure->count,
               lad_status_name(failure->first.status), failure->first.message);
}

static void print_latencies(const cli_timings *timings)
{
    for (size_t i = 0; i < LAD_COUNT_OF(percentiles); i++)
        print_time((double)cli_timings_percentile(timings, percentiles[i].per_mille));
}

static void print_means(const cli_timings *timings)
{
    print_time(timings->latency_ns / (double)timings->jobs);
    for (int phase = 0; phase < CLI_PHASES; phase++)
        print_time(timings->phase_ns[phase] / (double)timings->jobs);
}

static void print_by_device(const cli_tally *tally, void (*print_figures)(const cli_timings *timings))
{
    putchar('\n');
    for (int d = 0; d < tally->device_count + (tally->device_count > 1); d++) {
        const cli_timings *timings = d < tally->device_count ? &tally->devices[d] : &tally->all;
        lad_error name; /* which makes the daemon's text printable */
        lad_error_format(&name, LAD_OK, "%s", d < tally->device_count ? timings->device : "all");
        printf("%-8s %9" PRId64, name.message, timings->jobs);
        print_figures(timings);
        putchar('\n');
    }
}

void cli_report_text(const cli_load *load, const lad_problem *problem, const cli_tally *tally)
{
    print_setup(load, problem);
    print_totals(problem, tally);
    if (tally->all.jobs == 0)
        return;
    printf("\n%-8s %9s", "latency", "jobs");
    for (size_t i = 0; i < LAD_COUNT_OF(percentiles); i++)
        printf(" %10s", percentiles[i].name);
    print_by_device(tally, print_latencies);
    printf("\n%-8s %9s %10s", "mean", "jobs", "latency");
    for (int phase = 0; phase < CLI_PHASES; phase++)
        printf(" %10s", cli_phase_names[phase]);
    print_by_device(tally, print_means);
}

static void print_json_timings(const cli_timings *timings)
{
    if (timings->jobs == 0) {
        fputs("\"latency_us\": null, \"time_us\": null", stdout);
        return;
    }
    printf("\"latency_us\": {\"mean\": %.3f", timings->latency_ns / 1e3 / (double)timings->jobs);
    for (size_t i = 0; i < LAD_COUNT_OF(percentiles); i++)
        printf(", \"%s\": %.3f", percentiles[i].name,
               (double)cli_timings_percentile(timings, percentiles[i].per_mille) / 1e3);
    fputs("}, \"time_us\": {", stdout);
    for (int phase = 0; phase < CLI_PHASES; phase++)
        printf("%s\"%s\": %.3f", phase ? ", " : "", cli_phase_names[phase],
               timings->phase_ns[phase] / 1e3 / (double)timings->jobs);
    putchar('}');
}

static void print_json_setup(const cli_load *load, const lad_problem *problem)
{
    printf("\"load\": {\"op\": \"%s\", \"dtype\": \"%s\", \"order\": %" PRId64 ", \"columns\": %" PRId64
           ", \"batch\": %" PRId64 ", \"inputs\": \"%s\", \"connections\": %" PRId64 ", \"depth\": %" PRId64
           ", \"rate\": %.9g}",
           problem->plan.op->name, load->dtype, load->order, problem->columns, load->batch,
           cli_input_modes[load->inputs], load->connections, load->depth, load->rate);
}

void cli_report_json(const cli_load *load, const lad_problem *problem, const cli_tally *tally)
{
    putchar('{');
    print_json_setup(load, problem);
    printf(", \"seconds\": %.9f, \"generator_cpu_seconds\": %.9f, \"interrupted\": %s", tally->seconds,
           tally->own_cpu_seconds, tally->interrupted ? "true" : "false");
    printf(", \"jobs\": {\"done\": %" PRId64 ", \"failed\": %" PRId64 ", \"unfinished\": %" PRId64
           ", \"unsent\": %" PRId64 ", \"warm_up\": %" PRId64 "}",
           tally->all.jobs, tally->failed, tally->unfinished, tally->unsent, load->connections);
    const throughput rate = throughput_of(problem, tally);
    printf(", \"per_second\": {\"jobs\": %.9g, \"matrices\": %.9g, \"gflop\": ", rate.jobs, rate.matrices);
    if (flops_of(problem) > 0)
        printf("%.9g", rate.gflops);
    else
        fputs("null", stdout);
    printf(", \"bytes_sent\": %.9g, \"bytes_received\": %.9g}, ", rate.bytes_sent, rate.bytes_received);
    print_json_timings(&tally->all);
    fputs(", \"devices\": [", stdout);
    for (int d = 0; d < tally->device_count; d++) {
        printf("%s{\"name\": ", d ? ", " : "");
        cli_print_json_string(lad_text_of(tally->devices[d].device));
        printf(", \"jobs\": %" PRId64 ", ", tally->devices[d].jobs);
        print_json_timings(&tally->devices[d]);
        putchar('}');
    }
    fputs("], \"failures\": [", stdout);
    for (int kind = 0; kind < tally->failure_kinds; kind++) {
        const cli_failure *failure = &tally->failures[kind];
        printf("%s{\"code\": \"%s\", \"jobs\": %" PRId64 ", \"first_message\": ", kind ? ", " : "",
               lad_status_name(failure->first.status), failure->count);
        cli_print_json_string(lad_text_of(failure->first.message));
        putchar('}');
    }
    puts("]}");
}
