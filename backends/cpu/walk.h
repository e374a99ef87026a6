/* The walk of MAP, EVALUATE and REDUCE. It cuts their dimensions into tiles that fit the cache, packs an
 * input's tile unless it is packed already, and runs the program on whole tiles. So each function needs just
 * one loop, which vectorises, whether its operands are constant, broadcast, transposed or in short rows. */
#ifndef LAD_BACKENDS_CPU_WALK_H
#define LAD_BACKENDS_CPU_WALK_H

#include "backends/cpu/chain.h"

/* The kept dimensions come first, and then the reduced ones. This one has extent 1, and fills a tile's gaps.
 */
enum { LAD_CPU_NO_DIMENSION = 2 * LAD_MAX_RANK, LAD_CPU_DIMENSIONS };
#define LAD_CPU_ARENA_BYTES 73728

typedef struct lad_cpu_operand {
    char *data;
    int64_t bytes;
    int64_t stride[LAD_CPU_DIMENSIONS];
} lad_cpu_operand;

typedef struct lad_cpu_walk {
    const lad_program *program; /* without steps, its result is its only input */
    int kept_rank, rank;
    int64_t shape[LAD_CPU_DIMENSIONS], tile[LAD_CPU_DIMENSIONS], tiles[LAD_CPU_DIMENSIONS];
    int box[3];                    /* the dimensions of a tile, as they lie when it is packed */
    int loops[LAD_CPU_DIMENSIONS]; /* the dimensions from the slowest loop to the fastest */
    int64_t room;                  /* the most elements that a packed tile may have */
    double work;                   /* of the whole, in elements that are only read */
    uint32_t streamed;             /* a bit for each input that is fetched ahead */
    bool bypasses_cache;           /* in writing the output */
    uint8_t register_bytes[LAD_MAX_REGISTERS];
    lad_cpu_chains chains;
    lad_cpu_operand out, in[LAD_MAX_EXPRESSION_INPUTS];
} lad_cpu_walk;

/* `program` replaces that of the arguments, and must outlive the walk. */
void lad_cpu_walk_start(lad_cpu_walk *w, const lad_program *program, const lad_reduce_args *over,
                        const lad_program_input *in);
/* Gives the walk its `box`, whose last dimension takes at most `most` indices, and then its tiles and loops.
 * `beside` is the other dimension of the box that shares cache lines with the last. */
void lad_cpu_walk_cut(lad_cpu_walk *w, const int box[3], int beside, int64_t most);
/* Whether an input's neighbours along that dimension are apart in memory. */
static inline bool lad_cpu_is_gathered(const lad_cpu_operand *in, int dimension)
{
    return in->stride[dimension] > 1 || in->stride[dimension] < -1;
}
/* The dimension along which an input lies that is gathered along `inner`, or else -1. */
int lad_cpu_walk_crossing(const lad_cpu_walk *w, int inner);
/* As lad_cpu_walk_cut, into tiles of that many elements, for a walk that reads its input where it lies. */
void lad_cpu_walk_cut_in_place(lad_cpu_walk *w, const int box[3], int64_t most, int64_t elements);

/* The first index of a tile in each dimension. */
typedef struct lad_cpu_corner {
    int64_t at[LAD_CPU_DIMENSIONS];
} lad_cpu_corner;

/* These three are about loops first .. end - 1. */
static inline int64_t lad_cpu_tile_count(const lad_cpu_walk *w, int first, int end)
{
    int64_t count = 1;
    for (int d = first; d < end; d++)
        count *= w->tiles[d];
    return count;
}

static inline void lad_cpu_seek_tile(const lad_cpu_walk *w, int first, int end, int64_t index,
                                     lad_cpu_corner *c)
{
    for (int i = end - 1; i >= first; i--) {
        const int d = w->loops[i];
        c->at[d] = index ? index % w->tiles[d] * w->tile[d] : 0;
        index = index ? index / w->tiles[d] : 0;
    }
}

static inline void lad_cpu_next_tile(const lad_cpu_walk *w, int first, int end, lad_cpu_corner *c)
{
    for (int i = end - 1; i >= first; i--) {
        const int d = w->loops[i];
        if ((c->at[d] += w->tile[d]) < w->shape[d])
            return;
        c->at[d] = 0;
    }
}

static inline int64_t lad_cpu_corner_offset(const lad_cpu_walk *w, const lad_cpu_corner *c,
                                            const int64_t *stride)
{
    int64_t offset = 0;
    for (int d = 0; d < w->rank; d++)
        offset += c->at[d] * stride[d];
    return offset;
}

static inline char *lad_cpu_corner_of(const lad_cpu_walk *w, const lad_cpu_corner *c,
                                      const lad_cpu_operand *operand)
{
    return operand->data + lad_cpu_corner_offset(w, c, operand->stride) * operand->bytes;
}

/* A tile's extents, and the strides that it has when it is packed. */
typedef struct lad_cpu_box {
    int64_t extent[3], packed[3], count;
} lad_cpu_box;

static inline lad_cpu_box lad_cpu_box_of(int64_t planes, int64_t rows, int64_t columns)
{
    return (lad_cpu_box){{planes, rows, columns}, {rows * columns, columns, 1}, planes * rows * columns};
}

static inline int64_t lad_cpu_tile_extent(const lad_cpu_walk *w, const lad_cpu_corner *c, int side)
{
    const int d = w->box[side];
    return lad_least(w->tile[d], w->shape[d] - c->at[d]);
}

static inline lad_cpu_box lad_cpu_box_at(const lad_cpu_walk *w, const lad_cpu_corner *c)
{
    return lad_cpu_box_of(lad_cpu_tile_extent(w, c, 0), lad_cpu_tile_extent(w, c, 1),
                          lad_cpu_tile_extent(w, c, 2));
}

/* Sets an operand's strides along the sides of a tile, and tells whether it lies packed. */
static inline bool lad_cpu_lies_packed(const lad_cpu_walk *w, const lad_cpu_operand *operand,
                                       const lad_cpu_box *box, int64_t stride[3])
{
    bool is_packed = true;
    for (int side = 0; side < 3; side++) {
        stride[side] = operand->stride[w->box[side]];
        is_packed &= box->extent[side] == 1 || stride[side] == box->packed[side];
    }
    return is_packed;
}

/* What one thread runs the program with. */
typedef struct lad_cpu_machine {
    const lad_cpu_walk *walk;
    const char *slots[LAD_SLOT_COUNT];
    /* An input's packed tile, and where it came from: a broadcast row is packed just once. */
    struct lad_cpu_stage {
        char *bytes;
        const char *source;
        int64_t extent[3];
    } stages[LAD_MAX_EXPRESSION_INPUTS];
    _Alignas(64) char arena[LAD_CPU_ARENA_BYTES];
} lad_cpu_machine;

void lad_cpu_machine_start(lad_cpu_machine *m, const lad_cpu_walk *w);
/* Gives the packed results of a tile. A program with steps puts them `into` that place, unless it is NULL. */
const void *lad_cpu_compute_tile(lad_cpu_machine *m, const lad_cpu_corner *c, const lad_cpu_box *box,
                                 void *into);

/* The part of EVALUATE that reduce.c has. */
void lad_cpu_reduce(int threads, const lad_call *call);

#endif
