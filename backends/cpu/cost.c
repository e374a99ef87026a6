/* What the CPU's routines cost. The figures are estimates for a server's core. */
#include "backends/call_work.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/tiles/primitives.h"

/* Few machines tell the clock that they hold under vector load. */
#define CYCLES_PER_NS 2.5
/* Two multiply-adds of a whole vector. */
#define FLOPS_PER_LANE_AND_CYCLE 4
#define BYTES_PER_NS 8.0
/* So much of what a call moves is taken to lie in the last cache. */
#define CACHED_BYTES 32e6
#define CACHED_BYTES_PER_NS 32.0
/* All cores together move memory faster than one by this power of their number. */
#define MEMORY_SCALING 0.5
#define NS_PER_CALL 50.0
#define NS_PER_EVALUATION 8.0
/* A real function, such as exp, runs in vectors. */
#define FLOPS_PER_FUNCTION 60.0

/* The kernels for small matrices, which take a few at once and pay nothing for a call or a column. */
#define SMALL_BYTES_PER_NS 20.0
#define SMALL_DOUBLING_ORDER 16.0 /* at which the arithmetic takes as long as moving the bytes */
#define SMALL_GROUP 4.0

/* LAPACK applies a reflector to the rest of its panel by passes over that, and takes the last columns as one
 * panel. This is the rate for each element of a panel, which is read twice and written once. */
#define PANEL_COLUMNS 32.0
#define LAST_PANEL_COLUMNS 128.0
#define PANEL_BYTES_PER_NS 12.0

#define SQDIST_GROUP_BYTES 128.0
#define SQDIST_NS_PER_COORDINATE 1.0

typedef struct cpu_figures {
    double efficiency; /* the share of the peak that a large matrix reaches */
    double scaling;    /* as MEMORY_SCALING, for the arithmetic */
    double matrix_ns, column_ns;
    double iterated_ns; /* for each element of the square: an iteration's scalar work */
} cpu_figures;

static const cpu_figures by_primitive[LAD_PRIMITIVE_COUNT] = {
    [LAD_GEQP3] = {0.2, 0.4, 200, 200, 0},        [LAD_SYEVX] = {0.3, 0.4, 500, 0, 20},
    [LAD_GGEV] = {0.2, 0.1, 2000, 0, 400},        [LAD_GEMM] = {0.8, 0.9, 100, 0, 0},
    [LAD_TRSM] = {0.7, 0.85, 100, 20, 0},         [LAD_POTRF] = {0.7, 0.8, 100, 60, 0},
    [LAD_GETRF] = {0.6, 0.75, 100, 100, 0},       [LAD_GEQRF] = {0.5, 0.6, 200, 150, 0},
    [LAD_ORGQR] = {0.5, 0.6, 200, 100, 0},        [LAD_ORMQR] = {0.6, 0.7, 200, 100, 0},
    [LAD_SYEVD] = {0.5, 0.4, 500, 0, 100},        [LAD_HERK] = {0.8, 0.9, 100, 0, 0},
    [LAD_GEEV] = {0.4, 0.2, 1000, 0, 250},        [LAD_GEES] = {0.4, 0.2, 1000, 0, 200},
    [LAD_FUSED_CHOLESKY] = {0.9, 0.5, 50, 20, 0}, [LAD_FUSED_SOLVE] = {0.9, 0.7, 100, 20, 0},
    [LAD_FUSED_LU] = {0.9, 0.6, 100, 50, 0},      [LAD_FUSED_DET] = {0.9, 0.6, 100, 50, 0},
    [LAD_GGES] = {0.2, 0.1, 2000, 0, 500},        [LAD_GESVD] = {0.4, 0.4, 1000, 0, 150},
};
/* Our own loops. */
static const cpu_figures plain = {0.25, 0.9, 5, 0, 0};

lad_rates lad_cpu_rates(int cores, const lad_small_level *level)
{
    const double f64 = level->f64->lanes * FLOPS_PER_LANE_AND_CYCLE * CYCLES_PER_NS, f32 = 2 * f64;
    return (lad_rates){.processors = cores,
                       .half = {f32, f32},
                       .f32 = {f32, f32},
                       .f64 = {f64, f64},
                       .bytes_per_ns = BYTES_PER_NS};
}

double lad_cpu_lanes_at(const lad_rates *rates, lad_dtype dtype)
{
    return fmax(lad_rates_peak(rates, dtype).products / (FLOPS_PER_LANE_AND_CYCLE * CYCLES_PER_NS), 1);
}

static lad_cost small_cost(const lad_fused_args *args, lad_work work, double cores)
{
    const double order = fmax((double)args->m, fmax((double)args->n, (double)args->k));
    const double matrix_ns = (1 + work.bytes / SMALL_BYTES_PER_NS) * (1 + order / SMALL_DOUBLING_ORDER);
    return (lad_cost){.fixed_ns = matrix_ns * fmax(SMALL_GROUP - work.count, 0),
                      .parallel_ns = matrix_ns * work.count / pow(cores, MEMORY_SCALING)};
}

/* For each matrix, a's points are laid side by side in groups. A group that is not full takes as long. */
static lad_work work_of_sqdist(const lad_call *call)
{
    const double m = (double)call->matrix->m,
                 group = SQDIST_GROUP_BYTES / (double)lad_dtype_bytes(call->dtype);
    lad_work work = lad_work_of(call);
    work.flops *= ceil(m / group) * group / m;
    work.evaluations = m * (double)call->matrix->k * SQDIST_NS_PER_COORDINATE / NS_PER_EVALUATION;
    return work;
}

/* For one matrix, in the rows below its top square; the efficiencies allow for the others. */
static double tall_panels_ns(const lad_call *call)
{
    const lad_primitive primitive = call->primitive;
    if (primitive != LAD_GEQRF && primitive != LAD_ORGQR && primitive != LAD_GESVD)
        return 0;
    if (primitive != LAD_GESVD && lad_tiles_factor_bytes(primitive, call->dtype, call->matrix) > 0)
        return 0;
    const double n = (double)call->matrix->n, rows = fmax((double)call->matrix->m - n, 0),
                 last = fmin(n, LAST_PANEL_COLUMNS);
    const double sweeps = primitive == LAD_GESVD && call->matrix->vectors != LAD_VECTORS_NONE ? 2 : 1;
    const double elements = sweeps * rows * (last * last + (n - last) * PANEL_COLUMNS) / 2;
    return elements * (double)lad_dtype_bytes(call->dtype) / PANEL_BYTES_PER_NS;
}

static lad_work work_on_cpu(const lad_call *call)
{
    if (call->primitive == LAD_SQDIST)
        return work_of_sqdist(call);
    lad_work work = lad_work_of(call);
    if ((call->primitive == LAD_MAP || call->primitive == LAD_EVALUATE) &&
        lad_dtype_in(call->dtype, LAD_DTYPES_REAL)) {
        work.flops += FLOPS_PER_FUNCTION * work.evaluations;
        work.evaluations = 0;
    }
    return work;
}

lad_cost lad_cpu_cost(const lad_routine *routine, const lad_call *call, const lad_rates *rates, int threads)
{
    const lad_work work = work_on_cpu(call);
    const double cores = fmin(threads, rates->processors);
    if (routine->run == lad_cpu_run_fused)
        return small_cost(call->fused, work, cores);
    const cpu_figures *own =
        by_primitive[call->primitive].efficiency > 0 ? &by_primitive[call->primitive] : &plain;
    const double arithmetic_ns =
        work.flops / (own->efficiency * lad_rates_peak(rates, call->dtype).products) +
        work.evaluations * NS_PER_EVALUATION;
    const double cached = fmin(work.bytes, CACHED_BYTES / work.count);
    const double memory_ns =
        cached / CACHED_BYTES_PER_NS + (work.bytes - cached) / rates->bytes_per_ns + tall_panels_ns(call);
    return (lad_cost){
        .fixed_ns = NS_PER_CALL,
        .serial_ns =
            work.count * (own->matrix_ns + work.columns * (own->column_ns + work.columns * own->iterated_ns)),
        .parallel_ns =
            work.count * (arithmetic_ns / pow(cores, own->scaling) + memory_ns / pow(cores, MEMORY_SCALING)),
    };
}
