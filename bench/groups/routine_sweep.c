/* Every routine of the CUDA module against the others for its primitive, over order and count. */
#include "backends/ops/dispatcher.h"
#include "bench/groups/group.h"
#include "bench/routines/probe_call.h"
#include "bench/support.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define MIN_ORDER 8
#define MAX_BATCH_ELEMENTS (INT64_C(1) << 26)
#define QUICK_MAX_ORDER 16
#define QUICK_BATCH_ELEMENTS 512
#define MAX_RIVALS 6

#define TABLE_SECONDS 4.0
#define CELL_SECONDS 0.01
#define MAX_ROUNDS 5
/* A run that lasts this long, as was foreseen, has no need of a warm-up. */
#define LONG_RUN_SECONDS 0.03
/* A routine that is this far behind, and falling back, is given up for larger counts. */
#define HOPELESS_LOSS 10

static const bench_variant variants[] = {
    {"gemm", LAD_GEMM, .max_order = 2048},
    {"gemm-shared", LAD_GEMM, .max_order = 2048, .shared_a = true},
    {"trsm", LAD_TRSM, .max_order = 2048, .part = LAD_PART_LOWER},
    {"trsm-vector", LAD_TRSM, .max_order = 2048, .part = LAD_PART_LOWER, .one_column = true},
    {"potrf-lower", LAD_POTRF, .max_order = 4096, .part = LAD_PART_LOWER},
    {"potrf-upper", LAD_POTRF, .max_order = 4096, .part = LAD_PART_UPPER},
    {"getrf", LAD_GETRF, .max_order = 1024},
    {"geqrf", LAD_GEQRF, .max_order = 512},
    {"orgqr", LAD_ORGQR, .max_order = 512},
    {"ormqr", LAD_ORMQR, .max_order = 512},
    {"ormqr-vector", LAD_ORMQR, .max_order = 512, .one_column = true},
    {"syevd", LAD_SYEVD, .max_order = 1024, .part = LAD_PART_LOWER},
    {"gesvd", LAD_GESVD, .max_order = 32},
};

static const int64_t counts[] = {1, 2, 4, 8, 32, 128, 1024, 16384};
#define COLUMNS LAD_COUNT_OF(counts)

typedef enum standing { DECLINES, SKIPPED, TIMED, FAILED } standing;

typedef struct rival {
    const lad_routine *routine;
    standing standing; /* in the current cell */
    /* Measured, or else foreseen; 0 where unknown. Columns that this order has not reached hold the last's.
     */
    double seconds[COLUMNS];
    double loss[COLUMNS]; /* its time over the fastest's */
    double samples[MAX_ROUNDS];
    int sample_count;
    char first_failure[sizeof(lad_error) + 64];
} rival;

typedef struct sweep_table {
    rival rivals[MAX_RIVALS];
    int rival_count;
    double longest_run; /* that is foreseen and still tried */
    /* What the module's own choice loses. */
    double worst_loss, log_loss_sum;
    int64_t worst_order, worst_count;
    int judged_cells, unjudged_cells;
} sweep_table;

static char letter_of(const lad_routine *routine)
{
    const char *dot = strchr(routine->name, '.');
    return (char)toupper(dot ? dot[1] : routine->name[0]);
}

/* Time grows at most as the cube of the order and in proportion to the count. A batched routine is all but
 * flat until it fills the GPU, which shows in its last step. */
static double foresee(const rival *self, size_t column)
{
    const double by_order = 8 * self->seconds[column];
    if (column == 0)
        return by_order;
    double growth = (double)counts[column] / (double)counts[column - 1];
    if (column > 1 && self->seconds[column - 1] < 1.3 * self->seconds[column - 2])
        growth = sqrt(growth);
    const double by_count = growth * self->seconds[column - 1];
    return by_order > 0 && by_order < by_count ? by_order : by_count;
}

static bool is_hopeless(const rival *self, size_t column)
{
    return column > 1 && self->seconds[column] > CELL_SECONDS && self->loss[column - 1] > HOPELESS_LOSS &&
           self->loss[column - 1] >= self->loss[column - 2];
}

static void take_sample(rival *self, const bench_probe_call *probe_call, size_t column, bool is_first)
{
    double seconds;
    lad_error err;
    lad_status status = bench_probe_call_time(probe_call, self->routine, counts[column], &seconds, &err);
    if (status == LAD_OK && is_first)
        status = bench_probe_call_check(probe_call, counts[column], &err);
    if (status == LAD_DEVICE_LOST)
        bench_fail("%s: %s", self->routine->name, err.message);
    if (status != LAD_OK) {
        self->standing = FAILED;
        if (!self->first_failure[0])
            snprintf(self->first_failure, sizeof self->first_failure, "%lld of order %lld: %s",
                     (long long)counts[column], (long long)probe_call->n, err.message);
    } else if (!is_first || (seconds > LONG_RUN_SECONDS && seconds < 1.2 * self->seconds[column])) {
        self->samples[self->sample_count++] = seconds;
    }
}

static void measure_cell(sweep_table *table, const bench_probe_call *probe_call, size_t column,
                         const lad_routine *choice, double pace)
{
    rival *const end = table->rivals + table->rival_count;
    for (rival *r = table->rivals; r < end; r++) {
        r->sample_count = 0;
        r->seconds[column] = foresee(r, column);
        if (!bench_probe_call_choose(probe_call, r->routine, counts[column]))
            r->standing = DECLINES;
        else if (r->seconds[column] > table->longest_run || (r->routine != choice && is_hopeless(r, column)))
            r->standing = SKIPPED;
        else
            r->standing = TIMED;
        if (r->standing == TIMED)
            take_sample(r, probe_call, column, true);
    }
    const double deadline = bench_seconds() + CELL_SECONDS * pace;
    for (int round = 0; round < MAX_ROUNDS; round++)
        for (rival *r = table->rivals; r < end; r++)
            if (r->standing == TIMED && r->sample_count <= round &&
                (round == 0 || bench_seconds() + r->samples[0] < deadline))
                take_sample(r, probe_call, column, false);
    for (rival *r = table->rivals; r < end; r++)
        if (r->standing == TIMED)
            r->seconds[column] = bench_quantile(r->samples, r->sample_count, 0.5);
}

/* Gives the fastest time, or infinity if no routine was timed. */
static double rank_cell(sweep_table *table, size_t column)
{
    double fastest = INFINITY;
    for (int i = 0; i < table->rival_count; i++)
        if (table->rivals[i].standing == TIMED)
            fastest = fmin(fastest, table->rivals[i].seconds[column]);
    for (int i = 0; i < table->rival_count; i++)
        table->rivals[i].loss[column] = table->rivals[i].seconds[column] / fastest;
    return fastest;
}

static void judge_choice(sweep_table *table, const rival *chosen, int64_t order, size_t column)
{
    if (chosen->standing != TIMED) {
        table->unjudged_cells++;
        return;
    }
    const double loss = chosen->loss[column];
    table->judged_cells++;
    table->log_loss_sum += log(loss);
    if (loss > table->worst_loss) {
        table->worst_loss = loss;
        table->worst_order = order;
        table->worst_count = counts[column];
    }
}

static int cell_width(const sweep_table *table)
{
    return 5 + 5 * table->rival_count;
}

static void print_cell(const sweep_table *table, size_t column, double fastest, const lad_routine *choice)
{
    printf("|");
    int width = isinf(fastest) ? 0 : printf("%s", bench_format_time(fastest).text);
    for (const rival *r = table->rivals; r < table->rivals + table->rival_count; r++) {
        if (r->standing == DECLINES)
            continue;
        width += printf(" %s%c", r->routine == choice ? "*" : "", letter_of(r->routine));
        if (r->standing != TIMED)
            width += printf(r->standing == FAILED ? "!" : "?");
        else if (r->loss[column] > 1)
            width += printf("%.*f", r->loss[column] < 9.95, r->loss[column]);
    }
    printf("%*s", width < cell_width(table) ? cell_width(table) - width : 0, "");
}

static void sweep_counts(sweep_table *table, const bench_probe_call *probe_call, size_t columns, double pace)
{
    printf("%5lld ", (long long)probe_call->n);
    for (size_t column = 0; column < columns; column++) {
        const lad_routine *choice = bench_probe_call_choose(probe_call, NULL, counts[column]);
        measure_cell(table, probe_call, column, choice, pace);
        print_cell(table, column, rank_cell(table, column), choice);
        for (int i = 0; i < table->rival_count; i++)
            if (table->rivals[i].routine == choice)
                judge_choice(table, &table->rivals[i], probe_call->n, column);
    }
    printf("\n");
}

static void begin_table(sweep_table *table, const bench_variant *variant, const bench_rig *gpu,
                        lad_dtype dtype)
{
    *table = (sweep_table){0};
    printf("%s, %s:", variant->name, lad_dtype_label(dtype));
    for (size_t i = 0; i < gpu->backend->routine_count; i++) {
        const lad_routine *routine = &gpu->backend->routines[i];
        if (routine->primitive != variant->primitive)
            continue;
        if (table->rival_count == MAX_RIVALS)
            bench_fail("%s has more than %d routines", variant->name, MAX_RIVALS);
        table->rivals[table->rival_count++].routine = routine;
        printf(" %c %s", letter_of(routine), routine->name);
    }
    printf("\norder ");
    for (size_t column = 0; column < COLUMNS; column++)
        printf("|%-*lld", column + 1 < COLUMNS ? cell_width(table) : 0, (long long)counts[column]);
    printf("\n");
}

static bench_outcome end_table(const sweep_table *table)
{
    if (table->judged_cells > 0)
        printf("the choice loses %.2fx on average and %.2fx at worst (%lld of order %lld); %d not timed\n",
               exp(table->log_loss_sum / table->judged_cells), table->worst_loss,
               (long long)table->worst_count, (long long)table->worst_order, table->unjudged_cells);
    bench_outcome outcome = BENCH_CHECKED;
    for (const rival *r = table->rivals; r < table->rivals + table->rival_count; r++) {
        if (r->first_failure[0]) {
            printf("%s FAILED, first on %s\n", r->routine->name, r->first_failure);
            outcome = BENCH_FAILED;
        }
    }
    return outcome;
}

/* Says so when the module has gained a second routine for a primitive that no variant covers. */
static void print_omissions(const lad_backend *module)
{
    int routine_counts[LAD_PRIMITIVE_COUNT] = {0};
    for (size_t i = 0; i < module->routine_count; i++)
        routine_counts[module->routines[i].primitive]++;
    for (size_t i = 0; i < LAD_COUNT_OF(variants); i++)
        routine_counts[variants[i].primitive] = 0;
    for (lad_primitive primitive = 0; primitive < LAD_PRIMITIVE_COUNT; primitive++)
        if (routine_counts[primitive] > 1)
            printf("not swept: the routines for %s\n", lad_primitive_name(primitive));
}

static bench_outcome run_variant(size_t row, const bench_context *context)
{
    const bench_variant *variant = &variants[row];
    bench_rig gpu, cpu;
    bench_rig_open(&gpu, bench_load(context->cuda_module, LAD_MODULE_SYMBOL));
    bench_rig_open(&cpu, &lad_cpu_backend);
    if (row == 0) {
        printf("%s: %s\n", gpu.facts.model, gpu.facts.libraries);
        print_omissions(gpu.backend);
    }
    sweep_table table;
    begin_table(&table, variant, &gpu, context->sweep_dtype);

    const int max_order = context->quick ? QUICK_MAX_ORDER : variant->max_order;
    const int64_t max_elements = context->quick ? QUICK_BATCH_ELEMENTS : MAX_BATCH_ELEMENTS;
    const double deadline = bench_seconds() + TABLE_SECONDS * context->pace;
    for (int64_t n = MIN_ORDER; n <= max_order; n *= 2) {
        size_t columns = 1;
        while (columns < COLUMNS && counts[columns] * n * n <= max_elements)
            columns++;
        /* An order's long runs take about four times the longest, and it has its share of the time left. */
        const double orders_left = 1 + log2((double)max_order / (double)n);
        table.longest_run = context->quick
                                ? INFINITY
                                : fmax(LONG_RUN_SECONDS, (deadline - bench_seconds()) / orders_left / 4);
        bench_probe_call probe_call;
        bench_probe_call_create(&probe_call, variant, context->sweep_dtype, n, counts[columns - 1], &gpu,
                                &cpu);
        sweep_counts(&table, &probe_call, columns, context->pace);
        bench_probe_call_destroy(&probe_call);
    }
    bench_rig_close(&cpu);
    bench_rig_close(&gpu);
    return end_table(&table);
}

static const char *variant_name(size_t row)
{
    return row < LAD_COUNT_OF(variants) ? variants[row].name : NULL;
}

const bench_group bench_routine_sweep = {
    .name = "routines",
    .heading =
        "the CUDA module's routines against each other, by order (down) and count (across).\n"
        "A cell has the best time, then each routine's letter with its time over that (none for the best).\n"
        "* marks the module's choice, ? a routine that would take too long, and ! one that failed.",
    .needs_gpu = true,
    .row_limit_s = 30,
    .row_name = variant_name,
    .run_row = run_variant,
};
