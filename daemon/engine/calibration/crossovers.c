#include "daemon/engine/calibration/crossovers.h"

#include <inttypes.h>

#define BATCH_ORDER 16
#define MOST_ORDER 16384
#define MOST_BATCH 1000000

static const char legend[] =
    "fixed is the cost of the smallest job, reach the largest order that was timed, and GFLOP/s the rate\n"
    "there, by the op's nominal cost. A GPU is faster than the CPU from the order or batch shown, with\n"
    "inputs and outputs sent or kept. Sizes past a reach are extrapolated; - is not known.\n";

int64_t lad_crossover(const lad_comparison *comparison)
{
    lad_costs *costs = comparison->costs;
    lad_operand resident[LAD_MAX_NAMED_INPUTS] = {0};
    int64_t from = LAD_CROSSOVER_NEVER;
    for (int64_t size = 1; size <= (comparison->batches ? MOST_BATCH : MOST_ORDER); size += 1 + size / 12) {
        lad_problem probe;
        lad_probe_plan(&probe, comparison->family, comparison->precision,
                       comparison->batches ? BATCH_ORDER : size, comparison->batches ? size : 1);
        lad_task task = {.plan = probe.plan, .inputs = comparison->sent ? NULL : resident};
        memset(task.kept, !comparison->sent, sizeof task.kept);
        lad_forecasts *forecasts = lad_forecasts_of(costs, &task.plan);
        const lad_estimate gpu = lad_estimate_on(costs, forecasts, &task, comparison->gpu, 0),
                           cpu = lad_estimate_on(costs, forecasts, &task, costs->devices->count - 1, 0);
        if (!gpu.forecast->calibrated || !cpu.forecast->calibrated ||
            (comparison->sent && costs->measured[comparison->gpu].bus.unit_ns == 0))
            return from > 0 ? from : LAD_CROSSOVER_UNKNOWN;
        if (gpu.compute_ns + gpu.transfer_ns >= cpu.compute_ns)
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

static void print_crossovers(FILE *out, lad_comparison comparison)
{
    for (int column = 0; column < 4; column++) {
        comparison.batches = column >= 2;
        comparison.sent = column % 2 == 0;
        const int64_t from = lad_crossover(&comparison);
        if (from > 0)
            fprintf(out, " %8" PRId64, from);
        else
            fprintf(out, " %8s", from == LAD_CROSSOVER_NEVER ? "never" : "-");
    }
}

static void print_device(FILE *out, const lad_device *device, lad_comparison comparison, bool against_cpu)
{
    const lad_device_costs *costs = &comparison.costs->measured[device->index];
    fprintf(out, "%s: %s\n", device->name, device->facts.model);
    if (costs->bus.unit_ns > 0)
        fprintf(out, "transfers take %.1f us, and then go at %.3g GB/s\n", costs->bus.fixed_ns / 1e3,
                1 / costs->bus.unit_ns);
    if (against_cpu)
        fprintf(out, "%46s %17s %17s\n", "", "from order", "from batch, n=16");
    fprintf(out, "%-12s %5s %10s %6s %9s", "family", "dtype", "fixed", "reach", "GFLOP/s");
    if (against_cpu)
        fprintf(out, " %8s %8s %8s %8s", "sent", "kept", "sent", "kept");
    for (comparison.family = 0; comparison.family < LAD_FAMILY_COUNT; comparison.family++) {
        for (comparison.precision = 0; comparison.precision < LAD_PRECISION_COUNT; comparison.precision++) {
            fprintf(out, "\n%-12s %5s", lad_family_names[comparison.family],
                    lad_dtype_label(lad_precision_dtypes[comparison.precision]));
            print_curve(out, &costs->curves[comparison.family][comparison.precision]);
            if (against_cpu)
                print_crossovers(out, comparison);
        }
    }
    fputs("\n\n", out);
}

void lad_crossovers_print(FILE *out, lad_costs *costs)
{
    const lad_devices *devices = costs->devices;
    const int last = devices->count - 1;
    for (int d = 0; d <= last; d++)
        print_device(out, &devices->at[d], (lad_comparison){.costs = costs, .gpu = d},
                     d < last && lad_device_is_host(&devices->at[last]));
    fputs(legend, out);
}
