#include "backends/selftest/trial_memory.h"

#include <assert.h>
#include <stdlib.h>

void lad_trial_require_ok(lad_trial *t, lad_status status)
{
    if (status == LAD_OK)
        return;
    t->failure.status = status;
    longjmp(t->memory->leave, 1);
}

void *lad_trial_keep(lad_trial *t, void *block)
{
    lad_trial_memory *memory = t->memory;
    assert(memory->h_block_count < LAD_TRIAL_MAX_HOST_BLOCKS);
    if (!block)
        lad_trial_require_ok(t, LAD_FAIL(&t->failure, LAD_QUOTA_EXCEEDED, "the host is out of memory"));
    return memory->h_blocks[memory->h_block_count++] = block;
}

void *lad_trial_allocate(lad_trial *t, int64_t count, size_t element_bytes)
{
    return lad_trial_keep(t, calloc((size_t)count, element_bytes));
}

char *lad_trial_allocate_on_device(lad_trial *t, size_t bytes)
{
    lad_trial_memory *memory = t->memory;
    void *block = NULL;
    if (!memory->backend->allocate)
        return lad_trial_keep(t, posix_memalign(&block, LAD_ALIGNMENT, bytes) == 0 ? block : NULL);
    lad_trial_require_ok(t, memory->backend->allocate(memory->context, bytes, &block, &t->failure));
    return memory->d_blocks[memory->d_block_count++] = block;
}
