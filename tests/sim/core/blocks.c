#include "tests/sim/core/blocks.h"

#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/core/garbage.h"
#include "tests/sim/core/protection.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, GUARD_BYTES = 1 << 16, SIZE_CLASSES = 42, HUGE_PAGE_BYTES = 2 << 20 };
/* Fresh pages are slow, so closed blocks keep this many. */
#define SPARE_RESIDENT_BYTES ((size_t)512 << 20)

static sim_block **blocks, *spares[SIM_MAX_DEVICES + 1][SIZE_CLASSES];
static size_t block_count, spare_resident_bytes;

static size_t round_up(size_t bytes, size_t step)
{
    return (bytes + step - 1) / step * step;
}

/* How many blocks start at or below the address. */
static size_t rank_of(const void *address)
{
    size_t low = 0, high = block_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)blocks[middle]->mapping <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

sim_block *sim_block_at(const void *address)
{
    const size_t rank = rank_of(address);
    sim_block *block = rank ? blocks[rank - 1] : NULL;
    return block && (uintptr_t)address - (uintptr_t)block->mapping < block->mapping_bytes ? block : NULL;
}

sim_block *sim_block_numbered(size_t index)
{
    return index < block_count ? blocks[index] : NULL;
}

/* Fresh, inaccessible pages: at that address, or anywhere if it is NULL. */
static char *map_pages(char *address, size_t bytes)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    char *pages = mmap(address, bytes, PROT_NONE, flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    if (bytes > HUGE_PAGE_BYTES)
        madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

static sim_block *map_block(int device, int size_class)
{
    const size_t class_bytes = (size_t)1 << size_class, mapping_bytes = class_bytes + (size_t)2 * GUARD_BYTES;
    sim_block **grown = realloc(blocks, (block_count + 1) * sizeof(sim_block *));
    if (!grown)
        return NULL;
    blocks = grown;
    /* A large block ends with a whole huge page, which is as quick to protect as a small one. */
    const size_t slack = class_bytes < HUGE_PAGE_BYTES ? 0 : HUGE_PAGE_BYTES;
    char *mapping = map_pages(NULL, mapping_bytes + slack);
    if (!mapping)
        return NULL;
    if (slack)
        mapping += slack - ((uintptr_t)mapping + GUARD_BYTES) % slack;
    /* A flag that the guards lack spares the kernel splitting and merging the mapping at each mprotect. */
    madvise(mapping + GUARD_BYTES, class_bytes, MADV_RANDOM);
    sim_block *block = sim_calloc(sizeof *block);
    *block = (sim_block){
        .mapping = mapping, .mapping_bytes = mapping_bytes, .device = device, .size_class = size_class};
    const size_t rank = rank_of(mapping);
    memmove(blocks + rank + 1, blocks + rank, (block_count++ - rank) * sizeof(sim_block *));
    blocks[rank] = block;
    return block;
}

static sim_counter live_counter(const sim_block *block)
{
    return block->device == SIM_PINNED ? SIM_LIVE_PINNED_BYTES : SIM_LIVE_DEVICE_BYTES;
}

sim_block *sim_block_reserve(int device, size_t bytes)
{
    if (bytes > (size_t)1 << (SIZE_CLASSES - 1))
        return NULL;
    const size_t page_bytes = round_up(bytes, (size_t)getpagesize());
    const int size_class = 64 - __builtin_clzll(page_bytes - 1);
    sim_block **spare = &spares[device + 1][size_class], *block = *spare;
    if (block)
        *spare = block->next_spare;
    else if (!(block = map_block(device, size_class)))
        return NULL;
    if (block->resident)
        spare_resident_bytes -= (size_t)1 << size_class;

    /* The data ends as close to the guard as its alignment allows. */
    char *const end = block->mapping + block->mapping_bytes - GUARD_BYTES;
    block->pages = end - page_bytes;
    block->page_bytes = page_bytes;
    block->data = end - round_up(bytes, ALIGNMENT);
    block->bytes = bytes;
    block->owned = true;
    block->pool = 0;
    sim_count(live_counter(block), (int64_t)bytes);
    return block;
}

void sim_block_disown(sim_block *block)
{
    block->owned = false;
    sim_count(live_counter(block), -(int64_t)block->bytes);
}

/* Large allocations outside a pool are workspaces and rings, most of which is never touched. */
static bool is_filled_on_demand(const sim_block *block)
{
    return !block->pool && block->page_bytes >= HUGE_PAGE_BYTES;
}

void sim_block_open(sim_block *block)
{
    block->open = true;
    if (is_filled_on_demand(block))
        sim_map_garbage(block->pages, block->page_bytes);
    sim_protection_set(block, true);
    if (!is_filled_on_demand(block))
        sim_scribble(block->pages, block->page_bytes);
    char *const end = block->data + block->bytes;
    ASAN_POISON_MEMORY_REGION(block->pages, (size_t)(block->data - block->pages));
    ASAN_POISON_MEMORY_REGION(end, (size_t)(block->pages + block->page_bytes - end));
}

void sim_block_close(sim_block *block)
{
    ASAN_UNPOISON_MEMORY_REGION(block->pages, block->page_bytes);
    if (!sim_is_garbage(block->data + block->bytes, block->pages + block->page_bytes))
        sim_violation("overrun: something wrote past the end of an allocation of %zu bytes", block->bytes);
    if (!sim_is_garbage(block->pages, block->data))
        sim_violation("overrun: something wrote before an allocation of %zu bytes", block->bytes);
    block->open = false;
    sim_protection_set(block, false);

    const size_t class_bytes = (size_t)1 << block->size_class;
    block->resident =
        !is_filled_on_demand(block) && spare_resident_bytes + class_bytes <= SPARE_RESIDENT_BYTES;
    if (block->resident)
        spare_resident_bytes += class_bytes;
    else if (!map_pages(block->mapping, block->mapping_bytes))
        sim_fatal("the simulator cannot release an allocation");
    sim_block **spare = &spares[block->device + 1][block->size_class];
    block->next_spare = *spare;
    *spare = block;
}

static int require_inside(const sim_block *block, const char *what, const void *address, size_t bytes)
{
    const size_t offset = (uintptr_t)address - (uintptr_t)block->data;
    SIM_REQUIRE(offset <= block->bytes && bytes <= block->bytes - offset,
                "overrun: %s takes %zu bytes at offset %td of an allocation of %zu", what, bytes,
                (ptrdiff_t)offset, block->bytes);
    return 0;
}

static void note_use(sim_block *block, const sim_queue *queue)
{
    sim_mark *const end = block->uses + sizeof block->uses / sizeof *block->uses;
    for (sim_mark *use = block->uses; use < end; use++)
        if (sim_queue_follows(queue, *use)) {
            *use = sim_queue_next(queue);
            return;
        }
}

int sim_block_use(sim_block *block, sim_queue *queue, const char *what, const void *address, size_t bytes)
{
    SIM_REQUIRE(block->owned, "%s has been freed", what);
    SIM_TRY(require_inside(block, what, address, bytes));
    SIM_REQUIRE(sim_queue_follows(queue, block->birth),
                "missing synchronization: another stream has yet to allocate %s", what);
    note_use(block, queue);
    return 0;
}

static int find_on_device(int device, const char *what, const void *address, sim_block **block)
{
    SIM_REQUIRE(address, "%s is NULL", what);
    *block = sim_block_at(address);
    SIM_REQUIRE(*block && (*block)->device != SIM_PINNED, "%s is a host pointer, not a device pointer", what);
    SIM_REQUIRE((*block)->device == device, "%s is memory of device %d, not of device %d", what,
                (*block)->device, device);
    return 0;
}

int sim_use_memory_of(int device, sim_queue *queue, const char *what, const void *address, size_t bytes,
                      sim_block **block)
{
    SIM_TRY(find_on_device(device, what, address, block));
    return sim_block_use(*block, queue, what, address, bytes);
}

int sim_use_device_memory(sim_queue *queue, const char *what, const void *address, size_t bytes)
{
    sim_block *block;
    return sim_use_memory_of(queue->device, queue, what, address, bytes, &block);
}

int sim_require_host_pointer(const char *name, const void *address)
{
    SIM_REQUIRE(address, "%s is NULL", name);
    const sim_block *block = sim_block_at(address);
    SIM_REQUIRE(!block || block->device == SIM_PINNED, "%s is a device pointer, not a host pointer", name);
    return 0;
}

int sim_require_open(int device, const char *what, const void *address, size_t bytes)
{
    sim_block *block;
    SIM_TRY(find_on_device(device, what, address, &block));
    SIM_REQUIRE(block->open, "%s has been freed", what);
    return require_inside(block, what, address, bytes);
}

int sim_block_require_idle(const sim_block *block, const sim_queue *queue)
{
    bool idle = sim_queue_follows(queue, block->birth);
    for (size_t i = 0; i < sizeof block->uses / sizeof *block->uses; i++)
        idle = idle && sim_queue_follows(queue, block->uses[i]);
    SIM_REQUIRE(idle, "missing synchronization: a stream still has work on this allocation of %zu bytes",
                block->bytes);
    return 0;
}
