#include "daemon/engine/calibration/crossovers.h"

#include "daemon/core/jobs/routing.h"
#include "daemon/engine/calibration/probe_job.h"

#include <inttypes.h>

#define BATCH_ORDER 16
#define MOST_ORDER 16384
#define MOST_BATCH 1000000

static const char legend[] =
    "fixed is the cost of the smallest job, reach the largest order that was timed, and GFLOP/s the rate\n"
    "there, by the op's nominal cost. A GPU is faster than the CPU from the order or batch shown, with\n"
    "inputs and outputs sent or kept. Sizes past a reach are extrapolated; - is not known.\n";

int64_t lad_crossover(const lad_contest *contest)
{
    const lad_line bus = contest->costs->devices[contest->gpu].bus;
    int64_t from = LAD_CROSSOVER_NEVER;
    for (int64_t size = 1; size <= (contest->batches ? MOST_BATCH : MOST_ORDER); size += 1 + size / 12) {
        lad_probe_job job;
        lad_probe_job_plan(&job, contest->family, contest->precision, contest->batches ? BATCH_ORDER : size,
                           contest->batches ? size : 1);
        lad_line cpu, gpu;
        if (!lad_costs_of_plan(contest->costs, contest->cpu, &job.task.plan, &cpu) ||
            !lad_costs_of_plan(contest->costs, contest->gpu, &job.task.plan, &gpu) ||
            (contest->sent && bus.unit_ns == 0))
            return from > 0 ? from : LAD_CROSSOVER_UNKNOWN;
        const double matrices = contest->batches && job.task.plan.op->batched ? (double)size : 1;
        const double cpu_ns = cpu.fixed_ns + lad_route_shared_ns(cpu.unit_ns, matrices, contest->cpu_threads);
        const double gpu_ns = gpu.fixed_ns + matrices * gpu.unit_ns +
                              (contest->sent ? bus.unit_ns * lad_probe_job_bytes(&job) : 0);
        if (gpu_ns >= cpu_ns)
            from = LAD_CROSSOVER_NEVER;
        else if (from == LAD_CROSSOVER_NEVER)
            from = size;
    }
    return from;
}

static void print_curve(FILE *out, const lad_curve *curve)
{
    if (curve->count == 0) {
        fprintf(out, " %10s %6s %9s", "-", "-", "-");
        return;
    }
    const int last = curve->count - 1;
    fprintf(out, " %7.1f us %6d %9.2f", curve->lines[0].fixed_ns / 1e3, LAD_FIRST_ORDER << last,
            curve->flops[last] / (curve->lines[last].fixed_ns + curve->lines[last].unit_ns));
}

static void print_crossovers(FILE *out, lad_contest contest)
{
    for (int column = 0; column < 4; column++) {
        contest.batches = column >= 2;
        contest.sent = column % 2 == 0;
        const int64_t from = lad_crossover(&contest);
        if (from > 0)
            fprintf(out, " %8" PRId64, from);
        else
            fprintf(out, " %8s", from == LAD_CROSSOVER_NEVER ? "never" : "-");
    }
}

static void print_device(FILE *out, const lad_device *device, lad_contest contest, bool against_cpu)
{
    const lad_device_costs *costs = &contest.costs->devices[device->index];
    fprintf(out, "%s: %s\n", device->name, device->facts.model);
    if (costs->bus.unit_ns > 0)
        fprintf(out, "transfers take %.1f us, and then go at %.3g GB/s\n", costs->bus.fixed_ns / 1e3,
                1 / costs->bus.unit_ns);
    if (against_cpu)
        fprintf(out, "%46s %17s %17s\n", "", "from order", "from batch, n=16");
    fprintf(out, "%-12s %5s %10s %6s %9s", "family", "dtype", "fixed", "reach", "GFLOP/s");
    if (against_cpu)
        fprintf(out, " %8s %8s %8s %8s", "sent", "kept", "sent", "kept");
    for (contest.family = 0; contest.family < LAD_FAMILY_COUNT; contest.family++) {
        for (contest.precision = 0; contest.precision < LAD_PRECISION_COUNT; contest.precision++) {
            fprintf(out, "\n%-12s %5s", lad_family_names[contest.family],
                    lad_dtype_label(lad_precision_dtypes[contest.precision]));
            print_curve(out, &costs->curves[contest.family][contest.precision]);
            if (against_cpu)
                print_crossovers(out, contest);
        }
    }
    fputs("\n\n", out);
}

void lad_crossovers_print(FILE *out, const lad_costs *costs, const lad_devices *devices, int cpu_threads)
{
    const int last = devices->count - 1;
    for (int d = 0; d <= last; d++)
        print_device(out, &devices->at[d],
                     (lad_contest){.costs = costs, .gpu = d, .cpu = last, .cpu_threads = cpu_threads},
                     d < last && lad_device_is_host(&devices->at[last]));
    fputs(legend, out);
}
