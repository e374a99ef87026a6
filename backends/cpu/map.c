/* MAP's walk over its operands. It cuts the last three dimensions into tiles that fit the cache, and packs
 * an operand's tile if it is not packed already. So each function needs just one loop, which vectorises,
 * whether its operands are constant, broadcast, transposed or in short rows. */
#include "backends/cpu/cpu.h"

#define TILE_BYTES 16384
#define TRANSPOSED_COLUMNS 32
/* A row of this length is a tile by itself, which saves packing it with its neighbours. */
#define LONG_ROW 256
#define MAX_OPERANDS 4

typedef struct operand {
    char *data;
    size_t bytes;
    int64_t stride[LAD_MAX_RANK];
} operand;

typedef struct walk {
    lad_cpu_span span;
    int rank, operand_count;
    int64_t shape[LAD_MAX_RANK], tile[LAD_MAX_RANK], tiles[LAD_MAX_RANK];
    operand operands[MAX_OPERANDS]; /* the output, then the inputs */
    bool copies_directly;
} walk;

/* An operand's packed tile, and where it came from: a constant or a broadcast row is packed just once. */
typedef struct stage {
    _Alignas(64) char bytes[TILE_BYTES];
    const char *source;
    int64_t extent[3];
} stage;

static bool is_packed(const int64_t extent[3], const int64_t stride[3])
{
    return (extent[2] == 1 || stride[2] == 1) && (extent[1] == 1 || stride[1] == extent[2]) &&
           (extent[0] == 1 || stride[0] == extent[1] * extent[2]);
}

static void pack(stage *to, size_t bytes, const int64_t extent[3], const int64_t packed[3], const char *from,
                 const int64_t stride[3])
{
    if (to->source == from && memcmp(to->extent, extent, sizeof to->extent) == 0)
        return;
    lad_cpu_copy_block(bytes, extent, to->bytes, packed, from, stride);
    to->source = from;
    memcpy(to->extent, extent, sizeof to->extent);
}

static void run_tile(const walk *w, const int64_t extent[3], char *const at[], stage stages[])
{
    const operand *out = &w->operands[0];
    const int64_t *out_stride = out->stride + w->rank - 3, packed[3] = {extent[1] * extent[2], extent[2], 1};
    if (w->copies_directly) {
        lad_cpu_copy_block(out->bytes, extent, at[0], out_stride, at[1], w->operands[1].stride + w->rank - 3);
        return;
    }
    lad_cpu_span span = w->span;
    span.count = extent[0] * packed[0];
    for (int i = 1; i < w->operand_count; i++) {
        const int64_t *stride = w->operands[i].stride + w->rank - 3;
        span.in[i - 1] = at[i];
        if (!is_packed(extent, stride)) {
            pack(&stages[i], w->operands[i].bytes, extent, packed, at[i], stride);
            span.in[i - 1] = stages[i].bytes;
        }
    }
    const void *result = span.in[0];
    if (span.function != LAD_FN_COPY) {
        result = span.out = is_packed(extent, out_stride) ? at[0] : stages[0].bytes;
        lad_cpu_apply(&span);
    }
    if (result != at[0])
        lad_cpu_copy_block(out->bytes, extent, at[0], out_stride, result, packed);
}

static void run_tiles(const void *opaque, int64_t first, int64_t end)
{
    const walk *w = opaque;
    stage stages[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++)
        stages[i].source = NULL;
    int64_t place[LAD_MAX_RANK] = {0};
    for (int64_t d = w->rank - 1, rest = first; rest > 0; rest /= w->tiles[d--])
        place[d] = rest % w->tiles[d] * w->tile[d];

    for (int64_t item = first; item < end; item++) {
        int64_t extent[3];
        for (int i = 0, d = w->rank - 3; i < 3; i++, d++)
            extent[i] = lad_least(w->tile[d], w->shape[d] - place[d]);
        char *at[MAX_OPERANDS] = {0};
        for (int i = 0; i < w->operand_count; i++) {
            int64_t offset = 0;
            for (int d = 0; d < w->rank; d++)
                offset += place[d] * w->operands[i].stride[d];
            at[i] = w->operands[i].data + offset * (int64_t)w->operands[i].bytes;
        }
        run_tile(w, extent, at, stages);
        for (int d = w->rank - 1; d >= 0 && (place[d] += w->tile[d]) >= w->shape[d]; d--)
            place[d] = 0;
    }
}

/* The dimension along which a transposed input lies in memory, or -1 if there is none. */
static int transposed_dimension(const lad_map_args *args)
{
    for (int i = 0; i < args->input_count; i++) {
        const int64_t *stride = args->in[i].stride;
        int best = args->rank - 1;
        for (int d = 0; args->in[i].data && d < args->rank - 1; d++)
            if (stride[d] != 0 && stride[d] < stride[best])
                best = d;
        if (best != args->rank - 1)
            return best;
    }
    return -1;
}

/* Takes the dimensions of `args`, at least three, with `transposed` next to the last. */
static void take_operands(walk *w, const lad_map_args *args, int transposed)
{
    const int padding = args->rank < 3 ? 3 - args->rank : 0, last = args->rank - 1;
    w->rank = args->rank + padding;
    w->operand_count = args->input_count + 1;
    for (int i = 0; i < w->operand_count; i++) {
        const lad_strided *given = i == 0 ? &args->out : &args->in[i - 1];
        const bool is_mask = i == 1 && args->function == LAD_FN_WHERE;
        operand *taken = &w->operands[i];
        taken->data = given->data ? given->data : (char *)given->constant;
        taken->bytes = is_mask ? 1 : lad_dtype_bytes(i == 0 ? args->out_dtype : w->span.dtype);
        for (int d = 0; d < w->rank; d++) {
            int from = d - padding;
            if (transposed >= 0 && from >= transposed && from < last)
                from = from == last - 1 ? transposed : from + 1;
            w->shape[d] = from < 0 ? 1 : args->shape[from];
            taken->stride[d] = from < 0 || !given->data ? 0 : given->stride[from];
        }
    }
}

static void choose_tile(walk *w, size_t widest_bytes, bool transposes)
{
    const int last = w->rank - 1;
    int64_t room = (int64_t)(TILE_BYTES / widest_bytes);
    for (int d = last; d >= 0; d--) {
        int64_t most = d > last - 3 ? room : 1;
        if (d == last && transposes && w->shape[d - 1] > room / w->shape[d])
            most = room / lad_least(w->shape[d - 1], room / TRANSPOSED_COLUMNS);
        w->tile[d] = lad_least(w->shape[d], most);
        w->tiles[d] = lad_cpu_pieces(w->shape[d], w->tile[d]);
        room = d == last && !transposes && w->tile[d] >= LONG_ROW ? 1 : room / w->tile[d];
    }
}

void lad_cpu_map(int threads, lad_dtype dtype, const lad_map_args *args)
{
    const int transposed = transposed_dimension(args);
    const size_t in_bytes = lad_dtype_bytes(dtype), out_bytes = lad_dtype_bytes(args->out_dtype);
    walk w = {.span = {args->function, dtype, .out_dtype = args->out_dtype}};
    take_operands(&w, args, transposed);
    choose_tile(&w, in_bytes > out_bytes ? in_bytes : out_bytes, transposed >= 0);
    /* Tiles of a big transposed matrix go through a stage, as its lines may all fall in one cache set. */
    w.copies_directly =
        args->function == LAD_FN_COPY && (transposed < 0 || w.tiles[w.rank - 1] * w.tiles[w.rank - 2] == 1);

    int64_t tiles = 1;
    double elements = 1;
    for (int d = 0; d < w.rank; d++) {
        tiles *= w.tiles[d];
        elements *= (double)w.shape[d];
    }
    lad_cpu_split(threads, tiles, elements, run_tiles, &w);
}

LAD_CPU_RUNNER(lad_cpu_run_map)
{
    lad_cpu_map(context->threads, call->dtype, call->map);
    return LAD_OK;
}
