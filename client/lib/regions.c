#include "client/lib/regions.h"

#include "protocol/tensor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PLACE_ALIGNMENT = 16 /* the protocol's */ };

struct lad_extent {
    lad_mapping *region;
    size_t offset, size;
    size_t pins;
    bool freed;
};

/* How many extents start at or before `offset`. */
static size_t rank_of(const lad_mapping *region, size_t offset)
{
    size_t low = 0, high = region->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (region->extents[middle]->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static lad_extent *find_extent(const lad_regions *regions, const void *data)
{
    for (const lad_mapping *region = regions->first; region; region = region->next) {
        const size_t offset = (uintptr_t)data - (uintptr_t)region->base;
        const size_t rank = offset < region->size ? rank_of(region, offset) : 0;
        if (rank > 0 && offset - region->extents[rank - 1]->offset < region->extents[rank - 1]->size)
            return region->extents[rank - 1];
    }
    return NULL;
}

bool lad_regions_locate(const lad_regions *regions, const lad_tensor *tensor, lad_place *place)
{
    const lad_extent *extent = regions ? find_extent(regions, tensor->data) : NULL;
    if (!extent || extent->region->state != LAD_MAPPING_ATTACHED)
        return false;
    const size_t offset = (size_t)((char *)tensor->data - extent->region->base),
                 size = lad_tensor_size(tensor);
    if (size == 0 || offset % PLACE_ALIGNMENT != 0 || size > extent->offset + extent->size - offset)
        return false;
    *place = (lad_place){extent->region->name.text, offset, size};
    return true;
}

void lad_mapping_destroy(lad_mapping *region)
{
    munmap(region->base, region->size);
    for (size_t i = 0; i < region->count; i++)
        free(region->extents[i]);
    free(region->extents);
    free(region);
}

/* One empty region of the common size stays, so that a loop of allocating and freeing attaches once. */
lad_mapping *lad_regions_take_empty(lad_regions *regions)
{
    bool has_spare = false;
    for (lad_mapping **link = &regions->first, *region; (region = *link); link = &region->next) {
        if (region->count > 0)
            continue;
        if (has_spare || region->size > regions->common_bytes ||
            (regions->may_attach && region->state != LAD_MAPPING_ATTACHED)) {
            *link = region->next;
            return region;
        }
        has_spare = true;
    }
    return NULL;
}

static void release_if_unused(lad_extent *extent)
{
    if (!extent->freed || extent->pins > 0)
        return;
    lad_mapping *region = extent->region;
    const size_t rank = rank_of(region, extent->offset);
    memmove(region->extents + rank - 1, region->extents + rank,
            (region->count-- - rank) * sizeof(lad_extent *));
    free(extent);
}

void lad_regions_free(lad_regions *regions, const void *memory)
{
    lad_extent *extent = find_extent(regions, memory);
    if (extent && memory == extent->region->base + extent->offset) {
        extent->freed = true;
        release_if_unused(extent);
    }
}

lad_extent *lad_regions_pin(const lad_regions *regions, const void *data)
{
    lad_extent *extent = find_extent(regions, data);
    if (extent)
        extent->pins++;
    return extent;
}

void lad_extent_unpin(lad_extent *extent)
{
    if (!extent)
        return;
    extent->pins--;
    release_if_unused(extent);
}

void lad_regions_confirm(lad_regions *regions, uint32_t attach_id, bool accepted)
{
    for (lad_mapping *region = regions->first; region; region = region->next)
        if (region->state == LAD_MAPPING_OFFERED && region->attach_id == attach_id)
            region->state = accepted ? LAD_MAPPING_ATTACHED : LAD_MAPPING_REFUSED;
}

/* Gives the descriptor, or -1 if there is no mapping. */
static int map_sealed_file(lad_mapping *region)
{
    const int fd = memfd_create("linalgd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (ftruncate(fd, (off_t)region->size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0 &&
        (region->base = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) != MAP_FAILED)
        return fd;
    close(fd);
    return -1;
}

lad_mapping *lad_regions_add(lad_regions *regions, size_t size, bool shared, int *fd)
{
    lad_mapping *region = calloc(1, sizeof *region);
    if (!region)
        return NULL;
    region->size = size > regions->common_bytes / 4 ? size : regions->common_bytes;
    *fd = shared ? map_sealed_file(region) : -1;
    if (*fd < 0)
        region->base = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region->base == MAP_FAILED) {
        free(region);
        return NULL;
    }
    madvise(region->base, region->size, MADV_HUGEPAGE); /* Only advice, so it may fail. */
    region->next = regions->first;
    regions->first = region;
    return region;
}

static size_t end_before(const lad_mapping *region, size_t rank)
{
    return rank > 0 ? region->extents[rank - 1]->offset + region->extents[rank - 1]->size : 0;
}

/* The last gap that is wide enough, which is usually the one at the end. */
static bool find_gap(const lad_mapping *region, size_t size, size_t *rank)
{
    for (*rank = region->count + 1; (*rank)-- > 0;)
        if ((*rank < region->count ? region->extents[*rank]->offset : region->size) -
                end_before(region, *rank) >=
            size)
            return true;
    return false;
}

void *lad_mapping_cut(lad_mapping *region, size_t size)
{
    size_t rank;
    if (!find_gap(region, size, &rank))
        return NULL;
    if (region->count == region->capacity) {
        lad_extent **grown = realloc(region->extents, (2 * region->capacity + 8) * sizeof(lad_extent *));
        if (!grown)
            return NULL;
        region->extents = grown;
        region->capacity = 2 * region->capacity + 8;
    }
    lad_extent *extent = malloc(sizeof *extent);
    if (!extent)
        return NULL;
    *extent = (lad_extent){.region = region, .offset = end_before(region, rank), .size = size};
    memmove(region->extents + rank + 1, region->extents + rank,
            (region->count++ - rank) * sizeof(lad_extent *));
    region->extents[rank] = extent;
    return region->base + extent->offset;
}
