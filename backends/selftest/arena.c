#include "backends/selftest/arena.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

void lad_arena_require(lad_test_arena *arena, lad_status status)
{
    arena->failure->status = status;
    if (status != LAD_OK)
        longjmp(arena->leave, 1);
}

static void *keep(lad_test_arena *arena, void *block)
{
    assert(arena->h_block_count < LAD_COUNT_OF(arena->h_blocks));
    if (!block)
        lad_arena_require(arena, LAD_FAIL(arena->failure, LAD_QUOTA_EXCEEDED, "the host is out of memory"));
    return arena->h_blocks[arena->h_block_count++] = block;
}

void *lad_arena_on_host(lad_test_arena *arena, size_t bytes)
{
    return keep(arena, calloc(1, bytes));
}

char *lad_arena_on_device(lad_test_arena *arena, size_t bytes)
{
    void *block = NULL;
    if (!arena->backend->allocate)
        return keep(arena, posix_memalign(&block, LAD_ALIGNMENT, bytes) == 0 ? block : NULL);
    lad_arena_require(arena, arena->backend->allocate(arena->context, bytes, &block, arena->failure));
    return arena->d_blocks[arena->d_block_count++] = block;
}

void lad_arena_transfer(lad_test_arena *arena, bool up, void *to, const void *from, size_t bytes)
{
    const lad_backend *backend = arena->backend;
    if (!backend->allocate)
        memcpy(to, from, bytes);
    else if (bytes > 0)
        lad_arena_require(arena, (up ? backend->upload : backend->download)(arena->context, to, from, bytes,
                                                                            arena->failure));
}

void lad_arena_release(lad_test_arena *arena)
{
    while (arena->d_block_count > 0)
        arena->backend->free(arena->context, arena->d_blocks[--arena->d_block_count]);
    while (arena->h_block_count > 0)
        free(arena->h_blocks[--arena->h_block_count]);
}
