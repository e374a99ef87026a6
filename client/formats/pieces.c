#include "client/formats/pieces.h"

#include "client/formats/parallel.h"
#include "protocol/least.h"

#include <limits.h>

#define USUAL_PIECE_BYTES ((size_t)1 << 18)

/* Counts in bytes and without branches, so that the compiler uses whole vectors. */
static void count_lines(void *context, int64_t index)
{
    enum { BLOCK = UCHAR_MAX / 16 * 16 };
    lad_piece *piece = (lad_piece *)context + index;
    const signed char *at = (const signed char *)piece->start.at;
    unsigned char irregular = *at <= '%';
    int64_t lines = 1;
    for (size_t left = (size_t)(piece->end - piece->start.at) - 1, size; left > 0; left -= size, at += size) {
        size = lad_least_size(left, BLOCK);
        unsigned char starts = 0;
        for (size_t i = 0; i < size; i++) {
            const unsigned char ends = (at[i] == '\n') | ((at[i] == '\r') & (at[i + 1] != '\n'));
            starts += ends;
            irregular |= ends & (at[i + 1] <= '%');
        }
        lines += starts;
    }
    piece->lines = lines;
    piece->is_regular = !irregular;
}

int64_t lad_pieces_cut(const lad_source *source, lad_cursor start, lad_piece pieces[LAD_MAX_PIECES])
{
    const size_t wanted = source->options->piece_bytes ? source->options->piece_bytes : USUAL_PIECE_BYTES;
    const size_t least = (size_t)(source->text_end - start.at) / LAD_MAX_PIECES + 1;
    int64_t count = 0;
    for (lad_cursor next = start; *next.at; count++) {
        pieces[count].start = next;
        next.at += lad_least_size(wanted > least ? wanted : least, (size_t)(source->text_end - next.at));
        lad_cursor_take_line(&next);
        pieces[count].end = next.at;
    }
    lad_in_parallel(count, count_lines, pieces);
    for (int64_t i = 1; i < count; i++)
        pieces[i].start.line = pieces[i - 1].start.line + pieces[i - 1].lines;
    return count;
}
