#include "client/lib/conn.h"

#include "protocol/tensor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 64,
    PLACE_ALIGNMENT = 16, /* the protocol's */
    COMMON_REGION_BYTES = 16 << 20,
    ATTACH_PATIENCE_MS = 1000
};

struct lad_extent {
    struct lad_region *region;
    size_t offset, size;
    size_t pins;
    bool freed;
};

typedef struct lad_region {
    struct lad_region *next;
    char *base;
    size_t size;
    lad_job *attach; /* NULL if the daemon was not asked */
    lad_temporary name;
    lad_extent **extents; /* by offset */
    size_t count, capacity;
} region;

static bool is_attached(const region *self)
{
    return lad_job_done(self->attach) && self->attach->status == LAD_OK;
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* A region counts against the user's quota, whether or not it is full. */
static size_t common_size(const lad_conn *conn)
{
    const size_t share = conn->quota / 16;
    return share < COMMON_REGION_BYTES ? share : COMMON_REGION_BYTES;
}

/* How many extents start at or before `offset`. */
static size_t rank_of(const region *self, size_t offset)
{
    size_t low = 0, high = self->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (self->extents[middle]->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static lad_extent *find_extent(const lad_regions *regions, const void *data)
{
    for (const region *self = regions->first; self; self = self->next) {
        const size_t offset = (uintptr_t)data - (uintptr_t)self->base;
        const size_t rank = offset < self->size ? rank_of(self, offset) : 0;
        if (rank > 0 && offset - self->extents[rank - 1]->offset < self->extents[rank - 1]->size)
            return self->extents[rank - 1];
    }
    return NULL;
}

bool lad_regions_locate(const lad_regions *regions, const lad_tensor *tensor, lad_place *place)
{
    const lad_extent *extent = regions ? find_extent(regions, tensor->data) : NULL;
    if (!extent || !is_attached(extent->region))
        return false;
    const size_t offset = (size_t)((char *)tensor->data - extent->region->base),
                 size = lad_tensor_size(tensor);
    if (size == 0 || offset % PLACE_ALIGNMENT != 0 || size > extent->offset + extent->size - offset)
        return false;
    *place = (lad_place){extent->region->name.text, offset, size};
    return true;
}

static void name_region(lad_request *request, lad_method method, const region *self)
{
    lad_request_init(request, method);
    lad_request_argument_string(request, "region", self->name.text);
}

static void drop_region(lad_conn *conn, region *self)
{
    region **link = &conn->regions.first;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    if (self->attach) {
        lad_request request;
        name_region(&request, LAD_METHOD_DETACH, self);
        lad_conn_tell(conn, &request);
        lad_job_free(self->attach);
    }
    munmap(self->base, self->size);
    for (size_t i = 0; i < self->count; i++)
        free(self->extents[i]);
    free(self->extents);
    free(self);
}

/* One empty region of the common size stays, so that a loop of allocating and freeing attaches once. */
static bool is_the_spare(const lad_conn *conn, const region *empty)
{
    for (const region *other = conn->regions.first; other; other = other->next)
        if (other != empty && other->count == 0)
            return false;
    return empty->size <= common_size(conn) && (is_attached(empty) || !conn->regions.may_attach);
}

static void release_if_unused(lad_conn *conn, lad_extent *extent)
{
    if (!extent->freed || extent->pins > 0)
        return;
    region *self = extent->region;
    const size_t rank = rank_of(self, extent->offset);
    memmove(self->extents + rank - 1, self->extents + rank, (self->count-- - rank) * sizeof(lad_extent *));
    free(extent);
    if (self->count == 0 && !is_the_spare(conn, self))
        drop_region(conn, self);
}

lad_extent *lad_regions_pin(const lad_regions *regions, const void *data)
{
    lad_extent *extent = find_extent(regions, data);
    if (extent)
        extent->pins++;
    return extent;
}

void lad_regions_unpin(lad_conn *conn, lad_extent *extent)
{
    if (!extent)
        return;
    extent->pins--;
    release_if_unused(conn, extent);
}

void lad_regions_passed(lad_regions *regions)
{
    lad_passage *passage = regions->passages;
    regions->passages = passage->next;
    close(passage->fd);
    free(passage);
}

void lad_regions_destroy(lad_conn *conn)
{
    while (conn->regions.passages)
        lad_regions_passed(&conn->regions);
    while (conn->regions.first)
        drop_region(conn, conn->regions.first);
}

/* Takes the descriptor. If the request cannot be made, the region is ordinary memory. */
static void offer(lad_conn *conn, region *self, int fd)
{
    lad_passage *passage = malloc(sizeof *passage), **link = &conn->regions.passages;
    const uint64_t at = conn->outbox.queued;
    lad_request request;
    self->name = lad_conn_temporary(conn);
    name_region(&request, LAD_METHOD_ATTACH, self);
    lad_request_argument_bool(&request, "pin", true);
    if (!passage || lad_conn_queue(conn, &request, NULL, &self->attach, NULL) != LAD_OK) {
        free(passage);
        close(fd);
        return;
    }
    self->attach->inner = true;
    *passage = (lad_passage){.fd = fd, .at = at};
    while (*link)
        link = &(*link)->next;
    *link = passage;
}

/* Gives the descriptor, or -1 if there is no mapping. */
static int map_sealed_file(region *self)
{
    const int fd = memfd_create("linalgd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (ftruncate(fd, (off_t)self->size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0 &&
        (self->base = mmap(NULL, self->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) != MAP_FAILED)
        return fd;
    close(fd);
    return -1;
}

static region *add_region(lad_conn *conn, size_t size)
{
    region *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->size = size > common_size(conn) / 4 ? size : common_size(conn);
    const bool shares = conn->regions.may_attach && conn->loss.status == LAD_OK && size <= conn->quota;
    const int fd = shares ? map_sealed_file(self) : -1;
    if (fd < 0)
        self->base = mmap(NULL, self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self->base == MAP_FAILED) {
        free(self);
        return NULL;
    }
    madvise(self->base, self->size, MADV_HUGEPAGE); /* Only advice, so it may fail. */
    self->next = conn->regions.first;
    conn->regions.first = self;
    if (fd >= 0)
        offer(conn, self, fd);
    return self;
}

static size_t end_before(const region *self, size_t rank)
{
    return rank > 0 ? self->extents[rank - 1]->offset + self->extents[rank - 1]->size : 0;
}

/* The last gap that is wide enough, which is usually the one at the end. */
static bool find_gap(const region *self, size_t size, size_t *rank)
{
    for (*rank = self->count + 1; (*rank)-- > 0;)
        if ((*rank < self->count ? self->extents[*rank]->offset : self->size) - end_before(self, *rank) >=
            size)
            return true;
    return false;
}

static void *cut(region *self, size_t rank, size_t size)
{
    if (self->count == self->capacity) {
        lad_extent **grown = realloc(self->extents, (2 * self->capacity + 8) * sizeof(lad_extent *));
        if (!grown)
            return NULL;
        self->extents = grown;
        self->capacity = 2 * self->capacity + 8;
    }
    lad_extent *extent = malloc(sizeof *extent);
    if (!extent)
        return NULL;
    *extent = (lad_extent){.region = self, .offset = end_before(self, rank), .size = size};
    memmove(self->extents + rank + 1, self->extents + rank, (self->count++ - rank) * sizeof(lad_extent *));
    self->extents[rank] = extent;
    return self->base + extent->offset;
}

void *lad_alloc(lad_conn *conn, size_t bytes)
{
    if (!conn || bytes > SIZE_MAX / 2)
        return NULL;
    const size_t size = round_up(bytes > 0 ? bytes : 1, ALIGNMENT);
    size_t rank;
    /* A daemon whose connection is lost may still be writing for jobs that it will never answer. */
    for (region *self = conn->regions.first; self; self = self->next)
        if (!(self->attach && conn->loss.status != LAD_OK) && find_gap(self, size, &rank))
            return cut(self, rank, size);

    region *added = add_region(conn, size);
    void *memory = added ? cut(added, 0, size) : NULL;
    if (added && !memory)
        drop_region(conn, added);
    else if (added && added->attach)
        lad_job_wait(added->attach, ATTACH_PATIENCE_MS, NULL);
    return memory;
}

void lad_free(lad_conn *conn, void *memory)
{
    lad_extent *extent = conn ? find_extent(&conn->regions, memory) : NULL;
    if (!extent || memory != extent->region->base + extent->offset)
        return;
    const uint64_t queued = conn->outbox.queued;
    extent->freed = true;
    release_if_unused(conn, extent);
    if (conn->outbox.queued != queued)
        lad_conn_send(conn);
}
