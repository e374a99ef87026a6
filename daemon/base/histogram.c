#include "daemon/base/histogram.h"

#define DECADE(ns) UINT64_C(ns), 3 * UINT64_C(ns)

const uint64_t lad_histogram_bounds_ns[LAD_HISTOGRAM_BUCKETS - 1] = {
    DECADE(10000),      DECADE(100000),      DECADE(1000000),      DECADE(10000000),     DECADE(100000000),
    DECADE(1000000000), DECADE(10000000000), DECADE(100000000000), DECADE(1000000000000)};

void lad_histogram_add(lad_histogram *histogram, uint64_t ns, uint64_t times)
{
    int bucket = 0;
    while (bucket < LAD_HISTOGRAM_BUCKETS - 1 && ns > lad_histogram_bounds_ns[bucket])
        bucket++;
    histogram->counts[bucket] += times;
    histogram->sum_ns += (double)ns * (double)times;
}

void lad_histogram_merge(lad_histogram *into, const lad_histogram *from)
{
    for (int bucket = 0; bucket < LAD_HISTOGRAM_BUCKETS; bucket++)
        into->counts[bucket] += from->counts[bucket];
    into->sum_ns += from->sum_ns;
}
