/* MAP, and EVALUATE without a reduction: each tile of the walk goes to the output. */
#include "backends/cpu/walk.h"

/* A copy of long rows stages nothing, so its tiles need not fit the first cache. */
#define LEAST_COPIED_ROW 256
#define COPIED_TILE_BYTES 65536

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
}

static bool copies_long_rows(const lad_cpu_walk *w)
{
    const int last = w->rank - 1;
    return w->program->step_count == 0 && w->shape[last] >= LEAST_COPIED_ROW && w->out.stride[last] == 1 &&
           !lad_cpu_is_gathered(&w->in[0], last);
}

static void store(int threads, const lad_program *program, const lad_reduce_args *over,
                  const lad_program_input *in)
{
    lad_cpu_walk w;
    lad_cpu_walk_start(&w, program, over, in);
    w.rank = w.kept_rank;
    const int last = w.rank - 1, crossing = lad_cpu_walk_crossing(&w, last);
    const int beside = crossing >= 0 ? crossing : last > 0 ? last - 1 : LAD_CPU_NO_DIMENSION;
    const int third = w.rank < 3 ? LAD_CPU_NO_DIMENSION : beside == last - 1 ? last - 2 : last - 1;
    const int box[3] = {third, beside, last};
    if (copies_long_rows(&w))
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
    store(threads, &program, &over, in);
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
        store(context->threads, &args->program, &args->over, args->in);
    return LAD_OK;
}
