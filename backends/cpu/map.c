/* MAP, and EVALUATE without a reduction: each tile of the walk goes to the output. */
#include "backends/cpu/prefetch.h"
#include "backends/cpu/walk.h"

#ifdef __SSE2__
#include <emmintrin.h>
#define CAN_BYPASS true
#else
#define CAN_BYPASS false
#endif

/* A copy of long rows stages nothing, so its tiles need not fit the first cache. */
#define LEAST_COPIED_ROW 256
#define COPIED_TILE_BYTES 65536

/* Operands that are this large together have pushed a result out of any cache before it is used. */
#define LEAST_UNCACHED_BYTES 48e6

/* Spares memory the reading of lines that are only written. Other threads see them after end_bypass. */
static void copy_past_cache(char *to, const char *from, int64_t bytes)
{
    int64_t done = 0;
#ifdef __SSE2__
    done = lad_least(bytes, -(intptr_t)to & (LAD_CPU_LINE_BYTES - 1));
    memcpy(to, from, (size_t)done);
    for (; done + LAD_CPU_LINE_BYTES <= bytes; done += LAD_CPU_LINE_BYTES)
        for (int64_t at = 0; at < LAD_CPU_LINE_BYTES; at += 16)
            _mm_stream_si128((void *)(to + done + at), _mm_loadu_si128((const void *)(from + done + at)));
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

static void end_bypass(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

static bool should_bypass_cache(const lad_cpu_walk *w, double joined_bytes)
{
    const double volume = lad_work_volume(w->rank, w->shape);
    double bytes = volume * (double)w->out.bytes;
    if (!CAN_BYPASS || bytes * LAD_MAX_ELEMENT_BYTES < LEAST_UNCACHED_BYTES)
        return false;
    for (int i = 0; i < w->program->input_count; i++) {
        if (w->in[i].data == w->out.data || lad_cpu_is_gathered(&w->in[i], w->rank - 1))
            return false;
        bytes += lad_work_distinct(w->rank, w->shape, w->in[i].stride) * (double)w->in[i].bytes;
    }
    return bytes >= LEAST_UNCACHED_BYTES || joined_bytes >= LEAST_UNCACHED_BYTES;
}

static void store_tiles(const void *opaque, int64_t first, int64_t end)
{
    const lad_cpu_walk *w = opaque;
    /* Tiles of a big transposed matrix go through a stage, as its lines may all fall in one cache set. */
    const bool copies_directly =
        w->program->step_count == 0 &&
        (!lad_cpu_is_gathered(&w->in[0], w->box[2]) || w->tiles[w->box[2]] == 1 || w->tile[w->box[1]] < 8);
    lad_cpu_machine machine;
    lad_cpu_machine_start(&machine, w);
    lad_cpu_corner corner;
    corner.at[LAD_CPU_NO_DIMENSION] = 0;
    lad_cpu_seek_tile(w, 0, w->rank, first, &corner);
    for (int64_t index = first; index < end; index++, lad_cpu_next_tile(w, 0, w->rank, &corner)) {
        const lad_cpu_box box = lad_cpu_box_at(w, &corner);
        char *to = lad_cpu_corner_of(w, &corner, &w->out);
        int64_t to_stride[3], from_stride[3];
        const bool is_packed = lad_cpu_lies_packed(w, &w->out, &box, to_stride);
        if (w->bypasses_cache && is_packed) {
            copy_past_cache(to, lad_cpu_compute_tile(&machine, &corner, &box, NULL),
                            box.count * w->out.bytes);
            continue;
        }
        if (copies_directly) {
            lad_cpu_lies_packed(w, &w->in[0], &box, from_stride);
            lad_cpu_copy_block((size_t)w->out.bytes, box.extent, to, to_stride,
                               lad_cpu_corner_of(w, &corner, &w->in[0]), from_stride);
            continue;
        }
        const void *results = lad_cpu_compute_tile(&machine, &corner, &box, is_packed ? to : NULL);
        if (results != to)
            lad_cpu_copy_block((size_t)w->out.bytes, box.extent, to, to_stride, results, box.packed);
    }
    if (w->bypasses_cache)
        end_bypass();
}

static bool copies_long_rows(const lad_cpu_walk *w)
{
    const int last = w->rank - 1;
    return w->program->step_count == 0 && w->shape[last] >= LEAST_COPIED_ROW && w->out.stride[last] == 1 &&
           !lad_cpu_is_gathered(&w->in[0], last);
}

static void store(int threads, const lad_program *program, const lad_reduce_args *over,
                  const lad_program_input *in, double joined_bytes)
{
    lad_cpu_walk w;
    lad_cpu_walk_start(&w, program, over, in);
    w.rank = w.kept_rank;
    const int last = w.rank - 1, crossing = lad_cpu_walk_crossing(&w, last);
    const int beside = crossing >= 0 ? crossing : last > 0 ? last - 1 : LAD_CPU_NO_DIMENSION;
    const int third = w.rank < 3 ? LAD_CPU_NO_DIMENSION : beside == last - 1 ? last - 2 : last - 1;
    const int box[3] = {third, beside, last};
    w.bypasses_cache = should_bypass_cache(&w, joined_bytes);
    if (copies_long_rows(&w) && !w.bypasses_cache)
        lad_cpu_walk_cut_in_place(&w, box, COPIED_TILE_BYTES / w.out.bytes, COPIED_TILE_BYTES / w.out.bytes);
    else
        lad_cpu_walk_cut(&w, box, beside, w.room);
    lad_cpu_split(threads, lad_cpu_tile_count(&w, 0, w.rank), w.work, store_tiles, &w);
}

void lad_cpu_map(int threads, lad_dtype dtype, const lad_map_args *args)
{
    lad_program program;
    lad_program_input in[LAD_COUNT_OF(args->in)];
    lad_program_start(&program);
    if (args->function != LAD_FN_COPY)
        lad_program_add_step(&program, args->function, dtype, args->out_dtype, 0);
    for (int i = 0; i < args->input_count; i++) {
        const lad_strided *given = &args->in[i];
        const int slot =
            lad_program_add_input(&program, i == 0 && args->function == LAD_FN_WHERE ? LAD_BOOL : dtype);
        program.steps[0].in[i] = (uint8_t)slot;
        in[i].data = given->data ? given->data : given->constant;
        for (int d = 0; d < args->rank; d++)
            in[i].kept_stride[d] = given->data ? given->stride[d] : 0;
    }
    lad_reduce_args over;
    over.out = args->out.data;
    over.out_dtype = args->out_dtype;
    over.kept_rank = args->rank;
    over.reduced_rank = 0;
    memcpy(over.kept_shape, args->shape, sizeof over.kept_shape);
    memcpy(over.out_stride, args->out.stride, sizeof over.out_stride);
    store(threads, &program, &over, in, args->joined_bytes);
}

LAD_CPU_RUNNER(lad_cpu_run_map)
{
    lad_cpu_map(context->threads, call->dtype, call->map);
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_evaluate)
{
    const lad_evaluate_args *args = call->evaluate;
    if (args->reduces)
        lad_cpu_reduce(context->threads, call);
    else
        store(context->threads, &args->program, &args->over, args->in, 0);
    return LAD_OK;
}
