/* The memory of one test, on the host and on a device. A step that fails describes its failure, and jumps to
 * `leave`, which the test has set. So a test checks none of these calls. */
#ifndef LAD_BACKENDS_SELFTEST_ARENA_H
#define LAD_BACKENDS_SELFTEST_ARENA_H

#include "backends/backend.h"

#include <setjmp.h>

typedef struct lad_test_arena {
    const lad_backend *backend;
    lad_backend_context *context;
    lad_error *failure;
    void *h_blocks[32], *d_blocks[8];
    size_t h_block_count, d_block_count;
    jmp_buf leave;
} lad_test_arena;

void lad_arena_require(lad_test_arena *arena, lad_status status);
/* Zeroed. */
void *lad_arena_on_host(lad_test_arena *arena, size_t bytes);
char *lad_arena_on_device(lad_test_arena *arena, size_t bytes);
void lad_arena_transfer(lad_test_arena *arena, bool up, void *to, const void *from, size_t bytes);
/* Frees every block, once the device has finished. */
void lad_arena_release(lad_test_arena *arena);

#endif
