#include "backends/cpu/picks.h"

#define MOST_TILE_ELEMENTS 32768
#define MOST_PIECE_ELEMENTS 8192
#define EFFORT_PER_PICK 3
#define MOST_SWEPT_BYTES_PER_PICK 64
#define MOST_CACHED_BYTES (256 << 10)

static void fill_offsets(const lad_cpu_tiling *tiling, const int64_t *stride, int64_t unit, int64_t *offsets)
{
    offsets[0] = 0;
    int64_t filled = 1;
    for (int d = tiling->args.rank - 1; d >= tiling->axis; d--) {
        const int64_t extent = d == tiling->axis ? tiling->chunk : tiling->args.shape[d];
        for (int64_t i = 0; i < filled; i++)
            for (int64_t at = 1; at < extent; at++)
                offsets[at * filled + i] = offsets[i] + at * stride[d] * unit;
        filled *= extent;
    }
}

static void choose_tiles(lad_cpu_tiling *tiling)
{
    const int64_t *shape = tiling->args.shape;
    const int64_t most = lad_least(LAD_TILE_PICKS, MOST_TILE_ELEMENTS / tiling->piece);
    tiling->inner_picks = 1;
    for (tiling->axis = tiling->args.rank - 1;
         tiling->axis > 0 && shape[tiling->axis] <= most / tiling->inner_picks;)
        tiling->inner_picks *= shape[tiling->axis--];
    tiling->chunk = lad_least(shape[tiling->axis], most / tiling->inner_picks);
    tiling->chunks = lad_cpu_pieces(shape[tiling->axis], tiling->chunk);
    tiling->tiles = tiling->chunks * lad_cpu_pieces(tiling->row, tiling->piece);
    for (int d = 0; d < tiling->axis; d++)
        tiling->tiles *= shape[d];
    tiling->tile_effort = (double)(tiling->chunk * tiling->inner_picks * (tiling->piece + EFFORT_PER_PICK));
}

static void choose_prefetching(lad_cpu_tiling *tiling, const lad_gather_args *given)
{
    int64_t shape[LAD_MAX_RANK];
    for (int d = 0; d < given->rank; d++)
        shape[d] = d < tiling->axis ? 1 : d == tiling->axis ? tiling->chunk : given->shape[d];
    tiling->reach = lad_reach_of(given, given->shape, tiling->element_bytes);
    tiling->tile_reach = lad_reach_of(given, shape, tiling->element_bytes);
    tiling->sweeps = tiling->row == 1 && tiling->tile_reach.length <=
                                             tiling->chunk * tiling->inner_picks * MOST_SWEPT_BYTES_PER_PICK;
    tiling->prefetches = !tiling->sweeps && tiling->reach.length > MOST_CACHED_BYTES;
}

void lad_cpu_tiling_init(lad_cpu_tiling *tiling, const lad_call *call)
{
    lad_gather_args *args = &tiling->args;
    *args = *call->gather;
    const int64_t bytes = tiling->element_bytes = (int64_t)lad_dtype_bytes(call->dtype);
    if (!args->listed.data) {
        args->listed.data = args->listed.constant;
        memset(args->listed.stride, 0, sizeof args->listed.stride);
    }

    const int last = args->rank - 1;
    tiling->row = lad_dimension_is_indexed(args, last) ? 1 : args->shape[last];
    tiling->piece = lad_least(tiling->row, MOST_PIECE_ELEMENTS);
    tiling->indexed_step = args->indexed.stride[last] * bytes;
    tiling->listed_step = args->listed.stride[last] * bytes;
    args->shape[last] /= tiling->row;
    choose_tiles(tiling);
    choose_prefetching(tiling, call->gather);

    fill_offsets(tiling, args->indexed.stride, bytes, tiling->indexed_offsets);
    fill_offsets(tiling, args->listed.stride, bytes, tiling->listed_offsets);
    for (int i = 0; i < args->index_count; i++) {
        fill_offsets(tiling, args->index[i].stride, 1, tiling->index_offsets[i]);
        bool is_packed = true;
        for (int64_t pick = 0; pick < tiling->chunk * tiling->inner_picks; pick++)
            is_packed &= tiling->index_offsets[i][pick] == pick;
        tiling->index_is_packed[i] = is_packed;
    }
    tiling->is_direct = args->index_count == 1 && args->index[0].dtype == LAD_I64 &&
                        tiling->index_is_packed[0] && tiling->row == 1 && tiling->axis == last &&
                        args->indexed.stride[last] == 0 && !tiling->prefetches;
}

/* One index of a tile. */
typedef struct index_pass {
    const void *indices;
    const int64_t *offsets; /* NULL if they are packed */
    int64_t extent, step, count;
    const int64_t *before;
    int64_t *places;
} index_pass;

/* With `shifts`, the step is a power of two. False if an index is out of range. */
LAD_CPU_INLINE bool add_places_of(index_pass pass, lad_dtype dtype, bool is_packed, bool shifts)
{
    const int64_t shift = shifts ? __builtin_ctzll((uint64_t)pass.step) : 0;
    int64_t inside = -1;
#pragma omp simd reduction(& : inside)
    for (int64_t i = 0; i < pass.count; i++) {
        const uint64_t index = lad_index_from_start(
            lad_index_at(pass.indices, dtype, is_packed ? i : pass.offsets[i]), pass.extent);
        const int64_t hit = index < (uint64_t)pass.extent ? -1 : 0, kept = (int64_t)index & hit;
        inside &= hit;
        pass.places[i] = pass.before[i] + (shifts ? kept << shift : kept * pass.step);
    }
    return inside;
}

LAD_CPU_CLONED_WIDE static bool add_places(const index_pass *pass, lad_dtype dtype)
{
    if (pass->offsets)
        return dtype == LAD_I32 ? add_places_of(*pass, LAD_I32, false, false)
                                : add_places_of(*pass, LAD_I64, false, false);
    if (pass->step > 0 && (pass->step & (pass->step - 1)) == 0)
        return dtype == LAD_I32 ? add_places_of(*pass, LAD_I32, true, true)
                                : add_places_of(*pass, LAD_I64, true, true);
    return dtype == LAD_I32 ? add_places_of(*pass, LAD_I32, true, false)
                            : add_places_of(*pass, LAD_I64, true, false);
}

void lad_cpu_report_index(const lad_cpu_tiling *tiling, const int64_t *index)
{
    if (tiling->args.fault)
        lad_cpu_lower(tiling->args.fault,
                      LAD_FAULT_KEY(0, index - (const int64_t *)tiling->args.index[0].data));
}

static void report_faults(const lad_cpu_tiling *tiling, int which, int64_t start, int64_t count)
{
    const lad_index *index = &tiling->args.index[which];
    for (int64_t i = 0; i < count; i++) {
        const int64_t offset = start + tiling->index_offsets[which][i];
        if (lad_index_from_start(lad_index_at(index->data, index->dtype, offset), index->extent) >=
            (uint64_t)index->extent)
            lad_cpu_lower(tiling->args.fault, LAD_FAULT_KEY(which, offset));
    }
}

/* `starts` has the offset of each index's first element. */
static void find_places(const lad_cpu_tiling *tiling, const int64_t *starts, int64_t count, int64_t *places)
{
    for (int i = 0; i < tiling->args.index_count; i++) {
        const lad_index *index = &tiling->args.index[i];
        const index_pass pass = {.indices = (const char *)index->data +
                                            starts[i] * (int64_t)lad_dtype_bytes(index->dtype),
                                 .offsets = tiling->index_is_packed[i] ? NULL : tiling->index_offsets[i],
                                 .extent = index->extent,
                                 .step = index->step * tiling->element_bytes,
                                 .count = count,
                                 .before = i == 0 ? tiling->indexed_offsets : places,
                                 .places = places};
        if (!add_places(&pass, index->dtype) && tiling->args.fault)
            report_faults(tiling, i, starts[i], count);
    }
    for (int64_t i = count; i < count + LAD_PICKS_AHEAD; i++)
        places[i] = places[count - 1];
}

static int64_t offset_at(const lad_cpu_tiling *tiling, const int64_t *position, const int64_t *stride)
{
    int64_t offset = 0;
    for (int d = 0; d <= tiling->axis; d++)
        offset += position[d] * stride[d];
    return offset;
}

void lad_cpu_walk_tiles(const lad_cpu_tiling *tiling, int64_t first, int64_t end, lad_cpu_mover *move,
                        const void *job)
{
    const lad_gather_args *args = &tiling->args;
    /* Neighbouring tiles often have the same indices, as in a[:, columns], and then the same places. */
    int64_t places[LAD_TILE_PICKS + LAD_PICKS_AHEAD], starts[LAD_MAX_RANK] = {0}, known = 0;
    const char *swept = NULL;
    for (int64_t tile = first; tile < end; tile++) {
        int64_t position[LAD_MAX_RANK], rest = tile / tiling->chunks;
        position[tiling->axis] = tile % tiling->chunks * tiling->chunk;
        for (int d = tiling->axis - 1; d >= 0; rest /= args->shape[d--])
            position[d] = rest % args->shape[d];
        const int64_t column = rest * tiling->piece;
        const int64_t count = tiling->inner_picks *
                              lad_least(tiling->chunk, args->shape[tiling->axis] - position[tiling->axis]);
        for (int i = 0; i < args->index_count; i++) {
            const int64_t start = offset_at(tiling, position, args->index[i].stride);
            known = start == starts[i] ? known : 0;
            starts[i] = start;
        }
        if (known < count && !tiling->is_direct) {
            find_places(tiling, starts, count, places);
            known = count;
        }
        if (!move)
            continue;
        const lad_cpu_picks picks = {
            .count = count,
            .length = lad_least(tiling->piece, tiling->row - column),
            .indexed = (char *)args->indexed.data + column * tiling->indexed_step +
                       offset_at(tiling, position, args->indexed.stride) * tiling->element_bytes,
            .listed = (char *)args->listed.data + column * tiling->listed_step +
                      offset_at(tiling, position, args->listed.stride) * tiling->element_bytes,
            .places = places,
            .spots = tiling->listed_offsets,
            .indices = tiling->is_direct ? (const int64_t *)args->index[0].data + starts[0] : NULL};
        for (int64_t at = 0; tiling->sweeps && picks.indexed != swept && at < tiling->tile_reach.length;
             at += (int64_t)LAD_LINE_BYTES)
            __builtin_prefetch(picks.indexed + tiling->tile_reach.lowest + at);
        swept = picks.indexed;
        move(tiling, &picks, job);
    }
}

/* Where picks are copied to and from. */
typedef struct pick_copy {
    char *to;
    const char *from, *indexed;
    const int64_t *to_offsets, *from_offsets, *ahead;
    int64_t count;
    bool prefetches;
} pick_copy;

/* Each pick is one word. A few are loaded before any is stored, since a load may have to wait until the
 * addresses of earlier stores are known. */
LAD_CPU_INLINE void copy_words(pick_copy r, size_t bytes)
{
    int64_t i = 0;
    for (; i + LAD_PICKS_AT_ONCE <= r.count; i += LAD_PICKS_AT_ONCE) {
        char words[LAD_PICKS_AT_ONCE][LAD_MAX_ELEMENT_BYTES], *to[LAD_PICKS_AT_ONCE];
        for (int k = 0; r.prefetches && k < LAD_PICKS_AT_ONCE; k++)
            __builtin_prefetch(r.indexed + r.ahead[i + k]);
        for (int k = 0; k < LAD_PICKS_AT_ONCE; k++) {
            to[k] = r.to + r.to_offsets[i + k];
            memcpy(words[k], r.from + r.from_offsets[i + k], bytes);
        }
        for (int k = 0; k < LAD_PICKS_AT_ONCE; k++)
            memcpy(to[k], words[k], bytes);
    }
    for (; i < r.count; i++)
        memcpy(r.to + r.to_offsets[i], r.from + r.from_offsets[i], bytes);
}

/* Each pick is a run of `bytes`, which two words cover. */
LAD_CPU_INLINE void copy_pairs(pick_copy r, size_t word, size_t bytes)
{
    for (int64_t i = 0; i < r.count; i++) {
        char *to = r.to + r.to_offsets[i];
        const char *from = r.from + r.from_offsets[i];
        __builtin_prefetch(r.indexed + r.ahead[i]);
        __builtin_prefetch(r.indexed + r.ahead[i] + bytes - 1);
        memcpy(to, from, word);
        memcpy(to + bytes - word, from + bytes - word, word);
    }
}

/* The processor follows a longer run by itself, once it has begun. */
static void copy_long_runs(pick_copy r, size_t bytes)
{
    const int64_t head = lad_least((int64_t)bytes, 512), ahead = 2048 / head;
    for (int64_t i = 0; i < r.count; i++) {
        const char *later = r.indexed + r.ahead[i + ahead - LAD_PICKS_AHEAD];
        for (int64_t at = 0; at < head; at += (int64_t)LAD_LINE_BYTES)
            __builtin_prefetch(later + at);
        __builtin_prefetch(later + head - 1);
        memcpy(r.to + r.to_offsets[i], r.from + r.from_offsets[i], bytes);
    }
}

static void copy_runs(pick_copy r, size_t bytes)
{
    bytes == 1    ? copy_words(r, 1)
    : bytes == 2  ? copy_words(r, 2)
    : bytes == 4  ? copy_words(r, 4)
    : bytes == 8  ? copy_words(r, 8)
    : bytes == 16 ? copy_words(r, 16)
    : bytes < 4   ? copy_pairs(r, 2, bytes)
    : bytes < 8   ? copy_pairs(r, 4, bytes)
    : bytes < 16  ? copy_pairs(r, 8, bytes)
    : bytes <= 32 ? copy_pairs(r, 16, bytes)
    : bytes <= 64 ? copy_pairs(r, 32, bytes)
                  : copy_long_runs(r, bytes);
}

LAD_CPU_INLINE void copy_rows(pick_copy r, size_t bytes, int64_t length, int64_t to_step, int64_t from_step)
{
    for (int64_t i = 0; i < r.count; i++) {
        char *to = r.to + r.to_offsets[i];
        const char *from = r.from + r.from_offsets[i];
        __builtin_prefetch(r.indexed + r.ahead[i]);
        for (int64_t at = 0; at < length; at++)
            memcpy(to + at * to_step, from + at * from_step, bytes);
    }
}

void lad_cpu_copy_picks(const lad_cpu_tiling *tiling, const lad_cpu_picks *picks, bool to_listed)
{
    const pick_copy r = {.to = to_listed ? picks->listed : picks->indexed,
                         .from = to_listed ? picks->indexed : picks->listed,
                         .indexed = picks->indexed,
                         .to_offsets = to_listed ? picks->spots : picks->places,
                         .from_offsets = to_listed ? picks->places : picks->spots,
                         .ahead = picks->places + LAD_PICKS_AHEAD,
                         .count = picks->count,
                         .prefetches = tiling->prefetches};
    const int64_t bytes = tiling->element_bytes, length = picks->length;
    const int64_t to_step = to_listed ? tiling->listed_step : tiling->indexed_step,
                  from_step = to_listed ? tiling->indexed_step : tiling->listed_step;
    length == 1 || (to_step == bytes && from_step == bytes) ? copy_runs(r, (size_t)(length * bytes))
    : bytes == 1                                            ? copy_rows(r, 1, length, to_step, from_step)
    : bytes == 2                                            ? copy_rows(r, 2, length, to_step, from_step)
    : bytes == 4                                            ? copy_rows(r, 4, length, to_step, from_step)
    : bytes == 8                                            ? copy_rows(r, 8, length, to_step, from_step)
                                                            : copy_rows(r, 16, length, to_step, from_step);
}
