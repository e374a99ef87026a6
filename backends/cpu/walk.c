#include "backends/cpu/walk.h"

#include "backends/cpu/prefetch.h"

#include <stdlib.h>

/* What the tiles of all slots together should take of the first cache. They may take the whole arena rather
 * than have fewer elements than make a step worth its call. */
#define CACHED_BYTES 32768
#define MOST_TILE_BYTES 8192
#define FEW_ELEMENTS 512
/* An input of this many elements that is read once comes from beyond the second cache. */
#define LEAST_STREAMED_ELEMENTS 131072
/* A tile's length is a multiple of this where the choice is free, so that loops have no remainder. */
#define ROUND_ELEMENTS 32
#define GATHERED_LINES 32
/* A row of this length is a tile by itself, which saves packing it with its neighbours. */
#define LONG_ROW 256
/* A step beyond the first, and a call to the mathematical library, in elements read from memory. */
#define WORK_OF_STEP 0.5
#define WORK_OF_EVALUATION 4.0

_Static_assert(LAD_MAX_EXPRESSION_INPUTS <= 32, "an input has a bit");
_Static_assert(LAD_CPU_ARENA_BYTES / LAD_SLOT_COUNT >=
                   LAD_CPU_LINE_BYTES + ROUND_ELEMENTS * LAD_MAX_ELEMENT_BYTES,
               "the longest program has room");

static void take_operand(const lad_cpu_walk *w, lad_cpu_operand *operand, const void *data, lad_dtype dtype,
                         const int64_t *kept, const int64_t *reduced)
{
    operand->data = (char *)data;
    operand->bytes = (int64_t)lad_dtype_bytes(dtype);
    for (int d = 0; d < w->rank; d++)
        operand->stride[d] = d < w->kept_rank ? kept[d] : reduced ? reduced[d - w->kept_rank] : 0;
    operand->stride[LAD_CPU_NO_DIMENSION] = 0;
}

/* Sets `room` and the registers' sizes, and gives the work for one element. */
static double measure_program(lad_cpu_walk *w)
{
    const lad_program *program = w->program;
    double work = 1;
    memset(w->register_bytes, 0, sizeof w->register_bytes);
    for (int i = 0; i < program->step_count; i++) {
        const lad_program_step *step = &program->steps[i];
        uint8_t *held = &w->register_bytes[step->out - LAD_FIRST_REGISTER];
        const uint8_t own = (uint8_t)lad_dtype_bytes(step->out_dtype);
        *held = own > *held ? own : *held;
        work +=
            (i > 0) * WORK_OF_STEP + WORK_OF_EVALUATION * lad_work_evaluations(step->function, step->dtype);
    }
    int bytes = 0, widest = 1, slots = 0;
    const struct {
        int count;
        const uint8_t *dtypes;
    } kinds[] = {{program->input_count, program->input_dtypes},
                 {program->constant_count, program->constant_dtypes},
                 {program->register_count, NULL}};
    for (size_t k = 0; k < LAD_COUNT_OF(kinds); k++) {
        for (int i = 0; i < kinds[k].count; i++, slots++) {
            const int own = kinds[k].dtypes ? (int)lad_dtype_bytes(kinds[k].dtypes[i]) : w->register_bytes[i];
            bytes += own;
            widest = own > widest ? own : widest;
        }
    }
    bytes += bytes == 0;
    const int fitting = (LAD_CPU_ARENA_BYTES - slots * LAD_CPU_LINE_BYTES) / bytes,
              cached = CACHED_BYTES / bytes;
    const int wanted = program->step_count <= 1 ? fitting : cached > FEW_ELEMENTS ? cached : FEW_ELEMENTS;
    w->room =
        lad_least(lad_least(wanted, fitting), MOST_TILE_BYTES / widest) / ROUND_ELEMENTS * ROUND_ELEMENTS;
    return work;
}

void lad_cpu_walk_start(lad_cpu_walk *w, const lad_program *program, const lad_reduce_args *over,
                        const lad_program_input *in)
{
    w->program = program;
    w->streamed = 0;
    w->bypasses_cache = false;
    w->kept_rank = over->kept_rank;
    w->rank = over->kept_rank + over->reduced_rank;
    w->work = measure_program(w);
    lad_cpu_find_chains(program, &w->chains);
    for (int d = 0; d < w->rank; d++) {
        w->tiles[d] = w->shape[d] =
            d < w->kept_rank ? over->kept_shape[d] : over->reduced_shape[d - w->kept_rank];
        w->tile[d] = 1;
        w->loops[d] = d;
        w->work *= (double)w->shape[d];
    }
    w->shape[LAD_CPU_NO_DIMENSION] = w->tile[LAD_CPU_NO_DIMENSION] = 1;
    take_operand(w, &w->out, over->out, over->out_dtype, over->out_stride, NULL);
    for (int i = 0; i < program->input_count; i++)
        take_operand(w, &w->in[i], in[i].data, program->input_dtypes[i], in[i].kept_stride,
                     in[i].reduced_stride);
}

/* Gives what is left of the room. The tile has `before` elements so far. */
static int64_t cut_dimension(lad_cpu_walk *w, int d, int64_t most, int64_t room, int64_t before)
{
    int64_t length = lad_least(most, room);
    const int64_t round = ROUND_ELEMENTS >> __builtin_ctzll((uint64_t)before | ROUND_ELEMENTS);
    length = length < round ? length : length & -round;
    w->tile[d] = w->shape[d] <= lad_least(most, room) ? w->shape[d] : length;
    w->tiles[d] = lad_cpu_pieces(w->shape[d], w->tile[d]);
    return w->tile[d] == 1 ? room : (int32_t)room / (int32_t)w->tile[d];
}

/* Gathering an input's tile is dear. So the fastest loop is one along which that input repeats, if any is. */
static void order_loops(lad_cpu_walk *w, const lad_cpu_operand *gathered)
{
    int repeats = w->kept_rank - 1;
    while (repeats >= 0 && (gathered->stride[repeats] != 0 || w->tiles[repeats] == 1))
        repeats--;
    for (int i = repeats; i >= 0 && i < w->kept_rank; i++)
        w->loops[i] = i + 1 < w->kept_rank ? i + 1 : repeats;
}

int lad_cpu_walk_crossing(const lad_cpu_walk *w, int inner)
{
    for (int i = 0; i < w->program->input_count; i++) {
        const int64_t *stride = w->in[i].stride;
        int best = inner;
        for (int d = 0; d < w->rank; d++)
            if (stride[d] != 0 && w->shape[d] > 1 && llabs(stride[d]) < llabs(stride[best]))
                best = d;
        if (best != inner)
            return best;
    }
    return -1;
}

static bool has_gaps(const lad_cpu_walk *w, const lad_cpu_operand *operand, int row, int column)
{
    return operand->stride[column] == 1 && operand->stride[row] != 0 &&
           operand->stride[row] != w->shape[column];
}

static void find_streams(lad_cpu_walk *w)
{
    const double volume = lad_work_volume(w->rank, w->shape);
    for (int i = 0; volume >= LEAST_STREAMED_ELEMENTS && i < w->program->input_count; i++)
        w->streamed |= (uint32_t)(lad_work_distinct(w->rank, w->shape, w->in[i].stride) == volume) << i;
}

void lad_cpu_walk_cut(lad_cpu_walk *w, const int box[3], int beside, int64_t most)
{
    memcpy(w->box, box, sizeof w->box);
    const int inner = box[2], third = box[0] == beside ? box[1] : box[0];
    const lad_cpu_operand *gathered = NULL;
    bool gaps = w->rank == w->kept_rank && has_gaps(w, &w->out, beside, inner);
    for (int i = 0; i < w->program->input_count; i++) {
        gaps |= has_gaps(w, &w->in[i], beside, inner);
        gathered = lad_cpu_is_gathered(&w->in[i], inner) ? &w->in[i] : gathered;
    }
    const bool crosses = gathered && llabs(gathered->stride[beside]) < llabs(gathered->stride[inner]);
    const bool transposes =
        crosses && w->shape[beside] >= GATHERED_LINES && w->shape[inner] >= GATHERED_LINES;
    /* Otherwise the next tile does not follow this one in memory. */
    if (!transposes && (inner == w->rank - 1 || w->shape[inner] <= lad_least(most, w->room)))
        find_streams(w);
    const int64_t lines = crosses ? lad_least(w->shape[beside], (w->room - 1) / GATHERED_LINES + 1) : 1;
    const int64_t length = lines > 1 ? lad_least(most, w->room / lines) : most;
    int64_t room = cut_dimension(w, inner, length, w->room, 1);
    if (!crosses && w->tile[inner] >= LONG_ROW && (gaps || w->tiles[inner] > 1))
        return;
    /* At most `most` results are in hand at once. */
    int64_t results = inner < w->kept_rank ? most / w->tile[inner] : most;
    const int rest[] = {beside, third};
    for (size_t i = 0; i < LAD_COUNT_OF(rest); i++) {
        const bool is_kept = rest[i] < w->kept_rank;
        room = cut_dimension(w, rest[i], is_kept ? results : room, room,
                             w->tile[inner] * (i ? w->tile[beside] : 1));
        results /= is_kept ? w->tile[rest[i]] : 1;
        if (w->tiles[inner] > 1)
            break;
    }
    if (gathered && w->tiles[inner] > 1)
        order_loops(w, gathered);
}

void lad_cpu_walk_cut_in_place(lad_cpu_walk *w, const int box[3], int64_t most, int64_t elements)
{
    memcpy(w->box, box, sizeof w->box);
    const int64_t room = cut_dimension(w, box[2], box[2] < w->kept_rank ? most : elements, elements, 1);
    cut_dimension(w, box[1], box[1] < w->kept_rank ? most : room, room, ROUND_ELEMENTS);
}

void lad_cpu_machine_start(lad_cpu_machine *m, const lad_cpu_walk *w)
{
    const lad_program *program = w->program;
    const int64_t count = w->tile[w->box[0]] * w->tile[w->box[1]] * w->tile[w->box[2]];
    char *next = m->arena;
#define TAKE(bytes) (next += ((bytes)*count + LAD_CPU_LINE_BYTES - 1) & -LAD_CPU_LINE_BYTES)
    m->walk = w;
    for (int i = 0; i < program->input_count; i++) {
        m->stages[i].bytes = next;
        m->stages[i].source = NULL;
        TAKE(w->in[i].bytes);
    }
    for (int i = 0; i < program->constant_count; i++) {
        const size_t bytes = lad_dtype_bytes(program->constant_dtypes[i]);
        m->slots[LAD_FIRST_CONSTANT + i] = next;
        lad_cpu_copy_block(bytes, (int64_t[]){1, 1, count}, next, (int64_t[]){0, 0, 1}, program->constants[i],
                           (int64_t[]){0, 0, 0});
        TAKE((int64_t)bytes);
    }
    for (int i = 0; i < program->register_count; i++) {
        m->slots[LAD_FIRST_REGISTER + i] = next;
        TAKE(w->register_bytes[i]);
    }
#undef TAKE
}

static const char *packed_input(lad_cpu_machine *m, int input, const lad_cpu_corner *c,
                                const lad_cpu_box *box)
{
    const lad_cpu_operand *in = &m->walk->in[input];
    const char *from = lad_cpu_corner_of(m->walk, c, in);
    int64_t stride[3];
    if (lad_cpu_lies_packed(m->walk, in, box, stride))
        return from;
    struct lad_cpu_stage *stage = &m->stages[input];
    /* The start of a row is that of any longer one. */
    if (stage->source != from || stage->extent[0] != box->extent[0] || stage->extent[1] != box->extent[1] ||
        (box->count == box->extent[2] ? stage->extent[2] < box->count : stage->extent[2] != box->extent[2])) {
        lad_cpu_copy_block((size_t)in->bytes, box->extent, stage->bytes, box->packed, from, stride);
        stage->source = from;
        memcpy(stage->extent, box->extent, sizeof stage->extent);
    }
    return stage->bytes;
}

/* Runs a step on elements first .. end - 1 of the tile. `first` is 0 outside a chain. */
static void run_step(const lad_cpu_machine *m, const lad_program_step *step, char *out, int64_t first,
                     int64_t end)
{
    const size_t skipped = (size_t)first * lad_dtype_bytes(step->dtype);
    const lad_cpu_span span = {
        step->function,
        step->dtype,
        step->out_dtype,
        end - first,
        out + skipped,
        {m->slots[step->in[0]] + skipped, m->slots[step->in[1]] + skipped, m->slots[step->in[2]] + skipped}};
    if (step->function == LAD_FN_COPY)
        memmove(span.out, span.in[0], (size_t)span.count * lad_dtype_bytes(span.dtype));
    else
        lad_cpu_apply(&span);
}

/* Asks for those steps' share of the next tile, so that memory goes on delivering while they compute. */
static void fetch_ahead(const lad_cpu_machine *m, const char *out, int64_t count, int first, int end)
{
    const lad_cpu_walk *w = m->walk;
    const int steps = w->program->step_count;
    const int64_t from = count + (int32_t)count * first / steps, to = count + (int32_t)count * end / steps;
    for (int i = 0; i < w->program->input_count; i++)
        if (w->streamed >> i & 1 && m->slots[i] != m->stages[i].bytes)
            lad_cpu_prefetch(m->slots[i] + from * w->in[i].bytes, (to - from) * w->in[i].bytes);
    if (out)
        lad_cpu_prefetch(out + from * w->out.bytes, (to - from) * w->out.bytes);
}

const void *lad_cpu_compute_tile(lad_cpu_machine *m, const lad_cpu_corner *c, const lad_cpu_box *box,
                                 void *into)
{
    const lad_program *program = m->walk->program;
    const lad_cpu_chains *chains = &m->walk->chains;
    char *result = NULL;
    for (int i = 0; i < program->input_count; i++)
        m->slots[i] = packed_input(m, i, c, box);
    for (int first = 0, end; first < program->step_count; first = end) {
        const int linked = chains->at[first].step_count;
        end = first + (linked ? linked : 1);
        if (m->walk->streamed)
            fetch_ahead(m, into, box->count, first, end);
        result = into && end == program->step_count ? into : (char *)m->slots[program->steps[end - 1].out];
        const int64_t done = linked ? lad_cpu_run_chain(chains, first, program->steps[first].dtype, m->slots,
                                                        result, box->count)
                                    : 0;
        for (int i = first; done < box->count && i < end; i++)
            run_step(m, &program->steps[i], i == end - 1 ? result : (char *)m->slots[program->steps[i].out],
                     done, box->count);
    }
    return result ? result : m->slots[0];
}
