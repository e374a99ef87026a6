/* A chain is a run of a program's steps that are plain arithmetic in one real dtype. It takes a block of
 * elements through all of them in the processor's registers, so the arithmetic hides behind the traffic with
 * memory. The results have the same bits as those of the steps taken one at a time. */
#ifndef LAD_BACKENDS_CPU_CHAIN_H
#define LAD_BACKENDS_CPU_CHAIN_H

#include "backends/cpu/cpu.h"

/* One operation on the block in hand, and on a slot. */
typedef struct lad_cpu_link {
    uint8_t operation, slot;
} lad_cpu_link;

typedef struct lad_cpu_chain {
    uint8_t step_count; /* 0 if no chain begins at this step */
    uint8_t first_link, link_count;
    bool overwrites; /* a register that it has read from */
} lad_cpu_chain;

#define LAD_CPU_MAX_LINKS (3 * LAD_MAX_STEPS)

typedef struct lad_cpu_chains {
    lad_cpu_chain at[LAD_MAX_STEPS];
    lad_cpu_link links[LAD_CPU_MAX_LINKS];
} lad_cpu_chains;

void lad_cpu_find_chains(const lad_program *program, lad_cpu_chains *chains);
/* Runs the chain that begins at that step on the first of `count` packed elements, and tells on how many. Its
 * last result goes to `out`. */
int64_t lad_cpu_run_chain(const lad_cpu_chains *chains, int step, lad_dtype dtype, const char *const *slots,
                          void *out, int64_t count);

#endif
