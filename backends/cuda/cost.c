/* A factorization on a GPU is a chain of dependent steps, one for each column, whose time hardly depends on
 * the card. Its arithmetic and its memory traffic go by the card's rates.
 *
 * The figures for gemm, potrf, getrf, syevd and gesvd in a loop are fitted to `linalgd_bench` on an H200.
 * The rest are estimates. */
#include "backends/cuda/cost.h"

#include "backends/call_work.h"
#include "backends/cuda/routines.h"

/* The shares of a peak that are reached at best. */
#define MEMORY_EFFICIENCY 0.8
#define LIBRARY_EFFICIENCY 0.85
#define KERNEL_EFFICIENCY 0.4
#define FLOPS_PER_EVALUATION 50.0
/* An emulated product is at most 10 x 10 products of bytes, which run at twice the rate of f16. */
#define HALF_PRODUCTS_PER_EMULATED 50.0
#define LAUNCH_NS 3000.0
/* The matrices that one multiprocessor takes through their chains side by side. */
#define RESIDENT_MATRICES 8.0

typedef enum way {
    LOOPED,  /* a library call for each matrix */
    BATCHED, /* one library call for all */
    KERNEL,  /* one of ours, which gives a matrix at most a block */
    WAY_COUNT
} way;

typedef struct gpu_figures {
    double call_ns, column_ns;
    /* The share of the card's f32 peak that the method stays under in any dtype, or 0. It is bound by its
     * memory traffic and its panels, which weak f64 units do not make worse. */
    double ceiling;
} gpu_figures;

typedef struct cost_rule {
    way how;
    gpu_figures figures;
    double flops_factor; /* its arithmetic over the textbook's */
} cost_rule;

/* What is left out is a single launch. */
static const gpu_figures usual[LAD_PRIMITIVE_COUNT][WAY_COUNT] = {
    [LAD_GEMM] = {{5e3, 0, 0}, {8e3, 0, 0}},
    [LAD_HERK] = {{5e3, 0, 0}},
    [LAD_TRSM] = {{1e4, 100, 0.7}, {1e4, 300, 0.2}, {0, 100, 0}},
    [LAD_POTRF] = {{3e4, 400, 0.7}, {2e4, 1500, 0.2}, {0, 300, 0}},
    [LAD_GETRF] = {{3e4, 3000, 0.5}, {2e4, 1500, 0.05}, {0, 500, 0}},
    [LAD_GEQRF] = {{4e4, 4000, 0.4}, {2e4, 4000, 0.02}, {0, 1000, 0}},
    [LAD_ORGQR] = {{5e4, 1000, 0.5}, {2e4, 1000, 0.05}, {0, 1000, 0}},
    [LAD_ORMQR] = {{5e4, 1000, 0.5}, {2e4, 1000, 0.05}, {0, 1000, 0}},
    [LAD_SYEVD] = {{1e5, 1.2e4, 0.08}, {1e5, 1.2e4, 0.03}, {0, 5e3, 0.03}},
    [LAD_GEEV] = {{3e5, 3e5, 0.03}, {3e5, 3e5, 0.03}, {0, 3e4, 0.01}},
    [LAD_GESVD] = {{1e5, 7e4, 0.03}, {1e5, 1.5e4, 0.01}, {0, 8e3, 0.01}},
};
static const gpu_figures fused = {0, 100, 0};

/* The routines that are unlike the usual ones of their primitive. */
static const struct {
    const char *name;
    cost_rule rule;
} own_rules[] = {
    {"gesvd.polar", {LOOPED, {5e5, 3e4, 0.3}, 3}},
    {"gesvd.batched", {BATCHED, {1e5, 1.5e4, 0.03}, 3}},
    {"syevd.batched_jacobi", {BATCHED, {5e4, 8e3, 0.03}, 6}},
    {"update_factor.kernel", {BATCHED, {0, 400, 0.05}, 1}},
    {"ormqr.blocked", {BATCHED, {1e5, 1500, 0.3}, 1.5}},
};

/* A way that is not known here is taken for a loop, so that its slices are short rather than long. */
static way way_of(const lad_routine *routine)
{
    const char *name = strrchr(routine->name, '.') + 1;
    if (strcmp(name, "kernel") == 0)
        return KERNEL;
    return strstr(name, "batched") || strcmp(name, "strided") == 0 || strcmp(name, "pointers") == 0 ? BATCHED
                                                                                                    : LOOPED;
}

static cost_rule rule_of(const lad_routine *routine)
{
    for (size_t i = 0; i < LAD_COUNT_OF(own_rules); i++)
        if (strcmp(own_rules[i].name, routine->name) == 0)
            return own_rules[i].rule;
    const way how = way_of(routine);
    return (cost_rule){how, routine->primitive >= LAD_FIRST_FUSED ? fused : usual[routine->primitive][how],
                       1};
}

static double flops_per_ns(const lad_routine *routine, way how, gpu_figures own, const lad_call *call,
                           const lad_rates *rates)
{
    if (strcmp(routine->name, "gemm.emulated") == 0 && lad_cuda_gemm_emulates(call->matrix, rates))
        return LIBRARY_EFFICIENCY * rates->half.products / HALF_PRODUCTS_PER_EMULATED;
    const lad_peak peak = lad_rates_peak(rates, call->dtype);
    const double rate = how == KERNEL ? KERNEL_EFFICIENCY * peak.plain : LIBRARY_EFFICIENCY * peak.products;
    return own.ceiling > 0 ? fmin(rate, own.ceiling * rates->f32.plain) : rate;
}

lad_cost lad_cuda_cost(const lad_routine *routine, const lad_call *call, const lad_rates *rates, int threads)
{
    (void)threads;
    const cost_rule chosen = rule_of(routine);
    const gpu_figures own = chosen.figures;
    /* Reflectors that a batch shares are applied to one matrix after another. */
    const bool shares = call->primitive == LAD_ORMQR && chosen.how == BATCHED && call->matrix->a.stride == 0;
    const way how = shares ? LOOPED : chosen.how;
    const lad_work work = lad_work_of(call);
    const double arithmetic_ns =
        (chosen.flops_factor * work.flops + work.evaluations * FLOPS_PER_EVALUATION) /
        flops_per_ns(routine, how, own, call, rates);
    const double matrix_ns = fmax(arithmetic_ns, work.bytes / (MEMORY_EFFICIENCY * rates->bytes_per_ns));
    const double call_ns = fmax(own.call_ns, LAUNCH_NS), chain_ns = work.columns * own.column_ns;
    if (how == LOOPED)
        return (lad_cost){.serial_ns = work.count * (call_ns + chain_ns),
                          .parallel_ns = work.count * matrix_ns};
    /* A kernel's chain runs on one multiprocessor, however many are idle. */
    const double alone_ns = how == KERNEL && work.columns > 0 ? arithmetic_ns * rates->processors : 0;
    return (lad_cost){
        .fixed_ns = call_ns + chain_ns + alone_ns,
        .parallel_ns = work.count * (matrix_ns + chain_ns / (RESIDENT_MATRICES * rates->processors)),
    };
}
