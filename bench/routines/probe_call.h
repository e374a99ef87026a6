/* A call of one primitive at one order: a random square problem, of which a batch holds copies, and the
 * CPU backend's answer to it. */
#ifndef LAD_BENCH_ROUTINES_PROBE_CALL_H
#define LAD_BENCH_ROUTINES_PROBE_CALL_H

#include "bench/routines/rig.h"

typedef struct bench_variant {
    const char *name;
    lad_primitive primitive;
    int max_order;
    lad_part part;
    bool shared_a;   /* the batch has one a */
    bool one_column; /* in b and c */
} bench_variant;

typedef enum bench_slot { BENCH_A, BENCH_B, BENCH_C, BENCH_VALUES, BENCH_SLOT_COUNT } bench_slot;

typedef struct bench_operands {
    void *slots[BENCH_SLOT_COUNT];
    int32_t *pivots, *info;
} bench_operands;

typedef struct bench_probe_call {
    const bench_variant *variant;
    const bench_rig *gpu, *cpu;
    lad_dtype dtype;
    int64_t n;
    bench_operands h_answer, d_original, d_batch;
} bench_probe_call;

void bench_probe_call_create(bench_probe_call *probe_call, const bench_variant *variant, lad_dtype dtype,
                             int64_t n, int64_t max_count, const bench_rig *gpu, const bench_rig *cpu);
void bench_probe_call_destroy(const bench_probe_call *probe_call);

/* As bench_rig_choose. */
const lad_routine *bench_probe_call_choose(const bench_probe_call *probe_call, const lad_routine *only,
                                           int64_t count);
/* Fills the batch afresh, and times the routine on it. */
lad_status bench_probe_call_time(const bench_probe_call *probe_call, const lad_routine *routine,
                                 int64_t count, double *seconds, lad_error *err);
/* After that: fails unless the batch's last matrix has the CPU's answer. */
lad_status bench_probe_call_check(const bench_probe_call *probe_call, int64_t count, lad_error *err);

#endif
