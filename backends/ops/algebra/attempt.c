#include "backends/ops/algebra/attempt.h"

#include <math.h>

#define LEAST_ELEMENTS 32768

static const lad_rates *rates_of(const lad_exec *x)
{
    return x->meter ? x->meter->rates : x->dispatcher->rates;
}

bool lad_may_attempt(const lad_exec *x, lad_stack a)
{
    return a.data && a.count > 0 && (double)a.rows * (double)a.cols >= LEAST_ELEMENTS &&
           x->status == LAD_OK && !x->dispatcher->only_sturdy && rates_of(x);
}

double lad_arithmetic_ns(const lad_exec *x, lad_dtype dtype, double flops)
{
    return (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 4 : 1) * flops /
           lad_rates_peak(rates_of(x), dtype).products;
}

double lad_estimate_ns(const lad_exec *x, lad_steps *steps, const void *problem)
{
    const lad_dispatcher unpaused = {.backend = x->dispatcher->backend,
                                     .switched_off = x->dispatcher->switched_off};
    lad_cost_meter meter = {.rates = rates_of(x), .threads = 1};
    lad_error unread;
    lad_exec estimate = lad_exec_dry_run(&unpaused, &unread);
    estimate.meter = &meter;
    /* Ops compare addresses, so none that it takes may be one that they hold already. */
    estimate.scratch = x->scratch;
    estimate.used = x->used;
    steps(&estimate, problem);
    return estimate.status == LAD_OK ? lad_cost_ns(meter.sum) : INFINITY;
}

double lad_fetch_largest(lad_exec *x, lad_stack numbers)
{
    const size_t mark = x->used;
    const lad_stack largest = lad_stack_new(x, LAD_F64, 1, 1, 1);
    const lad_view out = lad_stack_view(largest), in = lad_stack_view(lad_stack_cast(x, numbers, LAD_F64));
    if (x->status == LAD_OK)
        lad_view_reduce(x, LAD_REDUCE_MAX, &out, &in);
    double h_largest = 0;
    const bool known = lad_exec_fetch(x, &h_largest, largest.data, sizeof h_largest);
    x->used = mark;
    return known ? h_largest : 0;
}

bool lad_are_within(lad_exec *x, lad_stack numbers, double most)
{
    const size_t mark = x->used;
    const lad_stack extremity = lad_stack_like(x, numbers);
    LAD_COMPUTE(x, extremity, "maximum(a, divide(b, a))", numbers, lad_scalar(numbers.dtype, 1));
    const bool are = lad_fetch_largest(x, extremity) <= most;
    x->used = mark;
    return are;
}

bool lad_fetch_any(lad_exec *x, lad_stack a)
{
    return lad_fetch_largest(x, lad_stack_cast(x, a, LAD_BOOL)) > 0;
}
