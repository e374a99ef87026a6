/* What GATHER and SCATTER are written with. A *pick* is one element, or a row along the last dimension if no
 * index changes there. Picks are taken in *tiles*, whose indices are turned into offsets in one pass. */
#ifndef LAD_BACKENDS_CPU_PICKS_H
#define LAD_BACKENDS_CPU_PICKS_H

#include "backends/cpu/cpu.h"
#include "backends/picking.h"

#define LAD_TILE_PICKS 1024
#define LAD_PICKS_AHEAD 32 /* that are prefetched */
#define LAD_PICKS_AT_ONCE 4

/* A tile has `chunk` indices of the dimension `axis`, or what is left of it, and all of the later ones. Long
 * rows are cut into pieces, and each of those has tiles of its own. */
typedef struct lad_cpu_tiling {
    lad_gather_args args; /* with extent 1 for the row */
    int64_t element_bytes, row, piece;
    int64_t indexed_step, listed_step; /* along a row, in bytes */
    int axis;
    int64_t chunk, chunks, inner_picks, tiles;
    double tile_effort;          /* in the elements of lad_cpu_split */
    lad_reach reach, tile_reach; /* in bytes */
    /* Memory is asked for ahead: all that a tile can reach if it picks densely, or else pick by pick. */
    bool sweeps, prefetches;
    /* A tile is one line of packed i64 indices into elements in the cache. A pass for their places would take
     * as long as the move, so the mover gets the indices. A caller whose mover cannot take them clears this.
     */
    bool is_direct;
    /* From a tile's first pick to each other: in bytes, and for an index in elements. */
    int64_t indexed_offsets[LAD_TILE_PICKS], listed_offsets[LAD_TILE_PICKS];
    int64_t index_offsets[LAD_MAX_RANK][LAD_TILE_PICKS];
    bool index_is_packed[LAD_MAX_RANK];
} lad_cpu_tiling;

/* Pick i has `length` elements from indexed + places[i], and from listed + spots[i]. */
typedef struct lad_cpu_picks {
    int64_t count, length;
    char *indexed, *listed;
    const int64_t *places, *spots; /* LAD_PICKS_AHEAD more places may be read */
    const int64_t *indices;        /* in place of those, if the tiling is direct */
} lad_cpu_picks;

typedef void lad_cpu_mover(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, const void *job);

void lad_cpu_tiling_init(lad_cpu_tiling *tiling, const lad_call *call);
/* Checks the indices of tiles first .. end - 1, and gives their picks to `move`, unless that is NULL. */
void lad_cpu_walk_tiles(const lad_cpu_tiling *tiling, int64_t first, int64_t end, lad_cpu_mover *move,
                        const void *job);
/* Copies the picks in order, to `listed` or from it. */
void lad_cpu_copy_picks(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, bool to_listed);

/* Reports a direct tiling's index that is out of range. */
__attribute__((cold)) void lad_cpu_report_index(const lad_cpu_tiling *tiling, const int64_t *index);

/* A direct tiling's index, as counted from the start of its `extent`. */
LAD_CPU_INLINE int64_t lad_cpu_direct_index(const lad_cpu_tiling *tiling, const int64_t *index,
                                            int64_t extent)
{
    const int64_t given = *index;
    if (__builtin_expect((uint64_t)given < (uint64_t)extent, 1))
        return given;
    if (lad_index_from_start(given, extent) < (uint64_t)extent)
        return given + extent;
    lad_cpu_report_index(tiling, index);
    return 0;
}

/* *least = min(*least, value), among threads. */
static inline void lad_cpu_lower(int64_t *least, int64_t value)
{
    int64_t seen = __atomic_load_n(least, __ATOMIC_RELAXED);
    while (value < seen &&
           !__atomic_compare_exchange_n(least, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

#endif
