#include "client/cli/receipts.h"

#include <inttypes.h>
#include <math.h>

/* A longer batch is summed up. */
#define MAX_LISTED 8

static void print_failures(const lad_plan *plan, const lad_tensor *info)
{
    const int64_t count = lad_tensor_elements(info);
    int64_t failed = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t code = (int32_t)lad_element_get(info, lad_element_offset(info, i)).integer;
        if (code == 0 || ++failed > MAX_LISTED)
            continue;
        lad_error why;
        lad_plan_explain_info(plan, i, code, &why);
        fprintf(stderr, "linalg: info %" PRId32 ": %s\n", code, why.message);
    }
    if (count > 1)
        fprintf(stderr, "linalg: %" PRId64 " of %" PRId64 " matrices failed\n", failed, count);
}

static void print_report(const char *name, const lad_tensor *report)
{
    const int64_t count = lad_tensor_elements(report);
    double least = NAN, most = NAN;
    int64_t nans = 0;
    fprintf(stderr, "linalg: %s:", name);
    for (int64_t i = 0; i < count; i++) {
        const double value = lad_element_get(report, lad_element_offset(report, i)).re;
        least = fmin(least, value);
        most = fmax(most, value);
        nans += isnan(value) != 0;
        if (count <= MAX_LISTED)
            fprintf(stderr, " %.3g", value);
    }
    if (count > MAX_LISTED)
        fprintf(stderr, " %.3g to %.3g over %" PRId64 " matrices", least, most, count - nans);
    if (count > MAX_LISTED && nans > 0)
        fprintf(stderr, ", and nan for %" PRId64, nans);
    fputc('\n', stderr);
}

void cli_print_receipts(const lad_plan *plan, const lad_job *job)
{
    if (lad_job_info(job))
        print_failures(plan, lad_job_info(job));
    for (int i = 0; i < LAD_REPORT_COUNT; i++) {
        const lad_tensor *report = lad_job_report(job, lad_report_names[i]);
        if (report)
            print_report(lad_report_names[i], report);
    }
    int64_t seed;
    if (lad_job_seed(job, &seed))
        fprintf(stderr, "linalg: seed: %" PRId64 "\n", seed);
}

void cli_print_timing(const lad_job *job)
{
    if (!lad_job_device(job))
        return;
    lad_error line;
    lad_error_format(&line, LAD_OK, "ran on %s: queue %.3f ms, transfer %.3f ms, compute %.3f ms",
                     lad_job_device(job), (double)lad_job_time_us(job, "queue") / 1e3,
                     (double)lad_job_time_us(job, "transfer") / 1e3,
                     (double)lad_job_time_us(job, "compute") / 1e3);
    cli_note(line.message);
}
