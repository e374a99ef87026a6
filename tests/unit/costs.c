/* Fitting and reading measured costs, on made-up times. */
#include "backends/cpu/cpu.h"
#include "daemon/engine/calibration/crossovers.h"
#include "tests/support/check_main.h"

#include <math.h>
#include <stdlib.h>

enum { GPU, CPU };

/* Both have the CPU's routines, but the first has memory of its own, as a GPU does. Nothing runs. */
static lad_costs *new_box(void)
{
    static lad_backend card;
    static lad_devices devices = {.count = 2};
    card = lad_cpu_backend;
    card.allocate = (__typeof__(card.allocate))abort;
    const lad_small_level level = {.f64 = &(lad_small_kernels){.lanes = 4}};
    for (int d = GPU; d <= CPU; d++)
        devices.at[d] = (lad_device){.index = d,
                                     .backend = d == GPU ? &card : &lad_cpu_backend,
                                     .facts.rates = lad_cpu_rates(1, &level)};
    return lad_costs_new(&devices, 1);
}

#define assert_near(actual, expected, share) ck_assert_double_eq_tol(actual, expected, (share) * (expected))

static double flops_of(lad_family family, int64_t order)
{
    lad_problem job;
    lad_probe_plan(&job, family, LAD_DOUBLE, order, 1);
    return job.plan.flops;
}

/* What measuring would find on a device with one fixed cost and one rate. */
static void pretend(lad_costs *costs, int device, lad_family family, double fixed_ns, double flops_per_ns)
{
    for (int64_t order = 2; order <= 256; order *= 2) {
        const double flops = flops_of(family, order), ns = flops / flops_per_ns;
        lad_curve_add(&costs->measured[device].curves[family][LAD_DOUBLE], flops, fixed_ns + ns, 65536,
                      fixed_ns + 65536 * ns);
    }
}

START_TEST(a_fit_finds_the_line_under_noise_over_six_decades)
{
    lad_sample samples[7];
    for (int i = 0; i < 7; i++) {
        const double bytes = 100 * pow(10, i);
        samples[i] = (lad_sample){bytes, (20000 + bytes / 25) * (i % 2 ? 1.05 : 0.95)};
    }
    const lad_line line = lad_line_fit(samples, 7);
    assert_near(line.fixed_ns, 20000, 0.05);
    assert_near(line.unit_ns, 0.04, 0.05);
}
END_TEST

START_TEST(a_fit_is_never_negative_or_flat)
{
    const lad_line falling = lad_line_fit((const lad_sample[]){{1, 1000}, {8, 900}}, 2);
    ck_assert_double_gt(falling.unit_ns, 0);
    assert_near(falling.fixed_ns, 950, 0.05);
    const lad_line steep = lad_line_fit((const lad_sample[]){{1, 100}, {8, 1000}}, 2);
    ck_assert_double_eq(steep.fixed_ns, 0);
    assert_near(steep.unit_ns, 110, 0.05);
}
END_TEST

START_TEST(a_curve_is_read_before_between_and_past_its_points)
{
    lad_curve curve = {0};
    lad_curve_add(&curve, 1000, 600, 11, 1600);
    lad_curve_add(&curve, 3000, 700, 1, 700);
    assert_near(lad_curve_at(&curve, 10).unit_ns, 100, 1e-9);
    assert_near(lad_curve_at(&curve, 2000).unit_ns, 150, 1e-9);
    assert_near(lad_curve_at(&curve, 13000).unit_ns, 700, 1e-9);
    assert_near(lad_curve_at(&curve, 13000).fixed_ns, 500, 1e-9);
    /* A last stretch that falls must not make large jobs free. */
    lad_curve_add(&curve, 6000, 620, 1, 620);
    assert_near(lad_curve_at(&curve, 606000).unit_ns, 120 + 3000, 1e-9);
}
END_TEST

START_TEST(each_probe_reads_its_own_curve)
{
    lad_costs *costs = new_box();
    pretend(costs, 0, (lad_family)_i, 5000, 2);
    for (int family = 0; family < LAD_FAMILY_COUNT; family++) {
        for (int precision = 0; precision < LAD_PRECISION_COUNT; precision++) {
            lad_problem job;
            lad_probe_plan(&job, (lad_family)family, precision, 100, 1);
            lad_line line;
            const bool known = lad_measured_line(&costs->measured[0], &job.plan, &line);
            ck_assert_int_eq(known, family == _i && precision == LAD_DOUBLE);
            if (known)
                assert_near(line.fixed_ns + line.unit_ns, 5000 + job.plan.flops / 2, 1e-6);
        }
    }
    free(costs);
}
END_TEST

/* The test changes the figures, as a daemon never does, so the forecasts made from them must go. */
static int64_t crossover(const lad_comparison *comparison)
{
    memset(comparison->costs->cache, 0, sizeof comparison->costs->cache);
    return lad_crossover(comparison);
}

START_TEST(crossovers_are_where_the_times_meet)
{
    lad_costs *costs = new_box();
    lad_comparison comparison = {costs, GPU, LAD_FAMILY_MATMUL, LAD_DOUBLE, false, false};
    ck_assert_int_eq(crossover(&comparison), LAD_CROSSOVER_UNKNOWN);
    /* The GPU's fixed cost is what it gains at order 400. */
    const double fixed_ns = flops_of(LAD_FAMILY_MATMUL, 400) * (1 / 50.0 - 1 / 5000.0);
    pretend(costs, CPU, LAD_FAMILY_MATMUL, 0, 50);
    pretend(costs, GPU, LAD_FAMILY_MATMUL, fixed_ns, 5000);
    assert_near((double)crossover(&comparison), 420, 0.05);
    comparison.batches = true;
    const double even = flops_of(LAD_FAMILY_MATMUL, 400) / flops_of(LAD_FAMILY_MATMUL, 16);
    assert_near((double)crossover(&comparison), 1.05 * even, 0.06);

    comparison.sent = true;
    ck_assert_int_eq(crossover(&comparison), LAD_CROSSOVER_UNKNOWN);
    costs->measured[GPU].bus.unit_ns = 1;
    ck_assert_int_eq(crossover(&comparison), LAD_CROSSOVER_NEVER);
    comparison.batches = false;
    ck_assert_int_gt(crossover(&comparison), 600);

    /* Orders 2 and 4 do not show that the GPU is never ahead. */
    costs->measured[GPU].curves[LAD_FAMILY_MATMUL][LAD_DOUBLE].count = 2;
    ck_assert_int_eq(crossover(&comparison), LAD_CROSSOVER_UNKNOWN);
    free(costs);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("costs");
    TCase *cases = tcase_create("costs");
    tcase_add_test(cases, a_fit_finds_the_line_under_noise_over_six_decades);
    tcase_add_test(cases, a_fit_is_never_negative_or_flat);
    tcase_add_test(cases, a_curve_is_read_before_between_and_past_its_points);
    tcase_add_loop_test(cases, each_probe_reads_its_own_curve, 0, LAD_FAMILY_COUNT);
    tcase_add_test(cases, crossovers_are_where_the_times_meet);
    suite_add_tcase(suite, cases);
    return suite;
}
