/* The memory behind lad_alloc: regions, which are attached to the daemon where that can be done, and the
 * extents that are cut from them. */
#ifndef LAD_CLIENT_LIB_REGIONS_H
#define LAD_CLIENT_LIB_REGIONS_H

#include <linalgd.h>

typedef struct lad_extent lad_extent;

/* A name of the library's own, for a tensor, a region or a channel. */
typedef struct lad_temporary {
    char text[18];
} lad_temporary;

typedef enum lad_mapping_state {
    LAD_MAPPING_PRIVATE,
    LAD_MAPPING_OFFERED,
    LAD_MAPPING_REFUSED,
    LAD_MAPPING_ATTACHED
} lad_mapping_state;

/* One region. */
typedef struct lad_mapping {
    struct lad_mapping *next;
    char *base;
    size_t size;
    lad_mapping_state state;
    uint32_t attach_id; /* of the request that offered it */
    lad_temporary name;
    lad_extent **extents; /* by offset */
    size_t count, capacity;
} lad_mapping;

/* Bytes that the daemon can reach. */
typedef struct lad_place {
    const char *region; /* NULL for none */
    size_t offset, size;
} lad_place;

/* Starts out zeroed. */
typedef struct lad_regions {
    lad_mapping *first;
    size_t common_bytes; /* the size of a region that small allocations share */
    bool may_attach;
} lad_regions;

/* A region with room for `size` bytes; NULL if memory is short. *fd is its descriptor if it is to be `shared`
 * and can be, and otherwise -1. */
lad_mapping *lad_regions_add(lad_regions *regions, size_t size, bool shared, int *fd);
/* Notes the daemon's answer to an `attach`. */
void lad_regions_confirm(lad_regions *regions, uint32_t attach_id, bool accepted);
/* Takes out an empty region that is not worth keeping, for the caller to destroy; NULL if there is none. */
lad_mapping *lad_regions_take_empty(lad_regions *regions);
void lad_mapping_destroy(lad_mapping *region);

/* NULL if the region has no gap of that size, or if memory is short. */
void *lad_mapping_cut(lad_mapping *region, size_t size);
/* Does nothing unless an extent starts at `memory`. */
void lad_regions_free(lad_regions *regions, const void *memory);
/* False unless the tensor can go by reference. */
bool lad_regions_locate(const lad_regions *regions, const lad_tensor *tensor, lad_place *place);
/* Keeps the extent that holds `data` from being handed out again. NULL if there is none. */
lad_extent *lad_regions_pin(const lad_regions *regions, const void *data);
/* Accepts NULL. */
void lad_extent_unpin(lad_extent *extent);

#endif
