/* An image's memory, and the way into and out of it. */
#include "backends/cpu/tiles/image.h"

#include <string.h>

#define LINE_BYTES LAD_TILES_MAX_VECTOR_BYTES
/* A smaller image is best kept in one core's cache. */
#define LEAST_SHARED_BYTES (1 << 20)

extern const lad_tile_kernels lad_tiles_avx2_s, lad_tiles_avx2_d, lad_tiles_avx2_c, lad_tiles_avx2_z,
    lad_tiles_avx512_s, lad_tiles_avx512_d, lad_tiles_avx512_c, lad_tiles_avx512_z;

const lad_tile_kernels *lad_tile_kernels_of(lad_dtype dtype)
{
#ifdef __x86_64__
    static const lad_tile_kernels *const avx2[] = {LAD_CPU_BY_DTYPE(&lad_tiles_avx2)};
    static const lad_tile_kernels *const avx512[] = {LAD_CPU_BY_DTYPE(&lad_tiles_avx512)};
    const lad_small_level *level;
    if (lad_dtype_in(dtype, LAD_DTYPES_LAPACK) && lad_small_choose(&level, NULL) == LAD_OK &&
        level->f64->lanes >= avx2[LAD_F64]->width)
        return (level->f64->lanes == avx512[LAD_F64]->width ? avx512 : avx2)[dtype];
#endif
    (void)dtype;
    return NULL;
}

/* An odd number of cache lines, so that rows spread over all the sets of a cache. */
static int64_t step_of(int64_t bytes, int64_t columns)
{
    return (lad_cpu_pieces(columns * bytes, LINE_BYTES) | 1) * LINE_BYTES / bytes;
}

size_t lad_image_bytes(lad_dtype dtype, int64_t rows, int64_t columns)
{
    const int64_t bytes = (int64_t)lad_dtype_bytes(dtype), width = LINE_BYTES / bytes;
    const int64_t padded = lad_rounded_up(rows, width);
    return (size_t)(padded * step_of(bytes, columns) * bytes + (padded + width) * LINE_BYTES);
}

lad_image lad_image_in(void *room, const lad_tile_kernels *kernels, int64_t rows, int64_t columns,
                       int threads)
{
    const lad_lines lines = {room, step_of(kernels->bytes, columns)};
    return (lad_image){kernels,
                       lines,
                       rows,
                       columns,
                       lad_lines_at(kernels, lines, lad_rounded_up(rows, kernels->width), 0).data,
                       threads,
                       {0}};
}

static void clear_padding(const lad_image *image)
{
    const lad_tile_kernels *k = image->kernels;
    const int64_t vectors = lad_cpu_pieces(image->columns, k->width);
    if (image->columns % k->width != 0)
        k->clear(lad_lines_at(k, image->lines, 0, (vectors - 1) * k->width), image->rows, 1);
    k->clear(lad_lines_at(k, image->lines, image->rows, 0),
             lad_rounded_up(image->rows, k->width) - image->rows, vectors);
}

typedef struct transfer {
    const lad_image *image;
    lad_sheet sheet;
    bool loads, is_triangle;
    int64_t lines, length; /* of the sheet */
} transfer;

/* Elements `along` of the sheet's lines `across`. */
static void move_block(const transfer *t, lad_interval across, lad_interval along)
{
    const lad_tile_kernels *k = t->image->kernels;
    const bool turns = !t->sheet.by_rows;
    const int64_t lines = across.end - across.first, length = along.end - along.first;
    const lad_lines outside = lad_lines_at(k, t->sheet.lines, across.first, along.first),
                    inside = lad_lines_at(k, t->image->lines, (turns ? along : across).first,
                                          (turns ? across : along).first);
    if (t->loads)
        k->copy(inside, outside, lines, length, turns);
    else
        k->copy(outside, inside, turns ? length : lines, turns ? lines : length, turns);
}

/* An item is a band of the sheet's lines. The last one takes the odd lines too. */
static void move_bands(const void *opaque, int64_t first, int64_t end)
{
    const transfer *t = opaque;
    const lad_tile_kernels *k = t->image->kernels;
    for (int64_t band = first; band < end; band++) {
        const int64_t start = band * k->width;
        const lad_interval across = {start, start + 2 * k->width > t->lines ? t->lines : start + k->width};
        if (!t->is_triangle) {
            move_block(t, across, (lad_interval){0, t->length});
            continue;
        }
        move_block(t, across,
                   t->sheet.by_rows ? (lad_interval){start, t->length} : (lad_interval){0, across.end});
        for (int64_t line = across.first; line < across.end; line++) {
            if (t->loads)
                k->clear_start(lad_lines_at(k, t->image->lines, line, line & -k->width).data,
                               line & (k->width - 1));
            else
                memset(lad_lines_at(k, t->sheet.lines, line, t->sheet.by_rows ? 0 : line + 1).data, 0,
                       (size_t)((t->sheet.by_rows ? line : t->length - line - 1) * k->bytes));
        }
    }
}

static void move(const lad_image *image, lad_sheet sheet, bool loads, bool is_triangle)
{
    const transfer t = {image,
                        sheet,
                        loads,
                        is_triangle,
                        sheet.by_rows ? image->rows : image->columns,
                        sheet.by_rows ? image->columns : image->rows};
    if (loads)
        clear_padding(image);
    const int64_t bands = t.lines < image->kernels->width ? 1 : t.lines / image->kernels->width;
    if (t.lines * t.length * image->kernels->bytes < LEAST_SHARED_BYTES)
        move_bands(&t, 0, bands);
    else
        lad_cpu_split(image->threads, bands, (double)(t.lines * t.length), move_bands, &t);
}

void lad_image_load(const lad_image *image, lad_sheet from)
{
    move(image, from, true, false);
}

void lad_image_store(const lad_image *image, lad_sheet to)
{
    move(image, to, false, false);
}

void lad_image_load_upper(const lad_image *image, lad_sheet from)
{
    move(image, from, true, true);
}

void lad_image_store_upper(const lad_image *image, lad_sheet to)
{
    move(image, to, false, true);
}
