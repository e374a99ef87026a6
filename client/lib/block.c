#include "client/lib/block.h"

#include "protocol/status.h"
#include "protocol/tensor.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

void *lad_block_add(lad_block **list, size_t size)
{
    size_t total;
    if (__builtin_add_overflow(size, sizeof(lad_block) + 1, &total))
        return NULL;
    const bool huge = size >= HUGE_PAGE_BYTES;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : _Alignof(lad_block), total) != 0)
        return NULL;
    /* First touching small pages costs more than receiving their bytes. Only advice, so it may fail. */
    if (huge)
        madvise(memory, total / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    lad_block *block = memory;
    block->next = *list;
    *list = block;
    block->data[size] = '\0';
    return block->data;
}

lad_status lad_block_back(lad_block **list, lad_tensor *tensor, lad_error *err)
{
    if (tensor->data || (tensor->data = lad_block_add(list, lad_tensor_size(tensor))))
        return LAD_OK;
    return LAD_FAIL(err, LAD_NO_MEMORY, "cannot allocate %zu bytes for a result", lad_tensor_size(tensor));
}

void lad_block_free(void *first)
{
    for (lad_block *block = first, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}
