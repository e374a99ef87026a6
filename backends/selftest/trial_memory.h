/* The memory of a trial, which the cases take through cases.h and the runner gives back. */
#ifndef LAD_BACKENDS_SELFTEST_TRIAL_MEMORY_H
#define LAD_BACKENDS_SELFTEST_TRIAL_MEMORY_H

#include "backends/selftest/cases.h"

#include <setjmp.h>

#define LAD_TRIAL_GUARD_BYTES 64
#define LAD_TRIAL_MAX_OPERANDS 6
#define LAD_TRIAL_MAX_HOST_BLOCKS 32

/* A trial with all that it owns. */
struct lad_trial_memory {
    lad_trial trial;
    const lad_backend *backend;
    lad_backend_context *context;
    lad_test_operand operands[LAD_TRIAL_MAX_OPERANDS];
    void *h_blocks[LAD_TRIAL_MAX_HOST_BLOCKS], *d_blocks[LAD_TRIAL_MAX_OPERANDS + 1];
    int operand_count, h_block_count, d_block_count;
    unsigned char after_workspace[LAD_TRIAL_GUARD_BYTES];
    jmp_buf leave;
    lad_trial_memory *next;
};

/* Leaves the trial if a step, which has described its failure, did not succeed. */
void lad_trial_require_ok(lad_trial *t, lad_status status);
/* Takes a block from malloc, or leaves the trial if it is NULL. */
void *lad_trial_keep(lad_trial *t, void *block);
char *lad_trial_allocate_on_device(lad_trial *t, size_t bytes);

#endif
