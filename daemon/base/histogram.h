/* How long something took, counted in fixed buckets. All zero is empty. */
#ifndef LAD_DAEMON_BASE_HISTOGRAM_H
#define LAD_DAEMON_BASE_HISTOGRAM_H

#include <stdint.h>

/* Bounds from 10 us to 3000 s, and one bucket for the rest. */
#define LAD_HISTOGRAM_BUCKETS 19

typedef struct lad_histogram {
    uint64_t counts[LAD_HISTOGRAM_BUCKETS];
    double sum_ns; /* a million jobs that each wait six hours would overflow an integer */
} lad_histogram;

/* The most that a bucket other than the last holds: 1 and 3 times each power of ten. */
extern const uint64_t lad_histogram_bounds_ns[LAD_HISTOGRAM_BUCKETS - 1];
void lad_histogram_add(lad_histogram *histogram, uint64_t ns, uint64_t times);
void lad_histogram_merge(lad_histogram *into, const lad_histogram *from);

#endif
