/* A text cut between lines into pieces that threads can read side by side. */
#ifndef LAD_FORMATS_PIECES_H
#define LAD_FORMATS_PIECES_H

#include "client/formats/source.h"

#define LAD_MAX_PIECES 256

typedef struct lad_piece {
    lad_cursor start;
    const char *end;
    int64_t lines;
    bool is_regular; /* each line starts with a byte above '%': none is empty, indented or a comment */
} lad_piece;

/* Cuts the source's text from `start` on, and gives the number of pieces. None is empty. */
int64_t lad_pieces_cut(const lad_source *source, lad_cursor start, lad_piece pieces[LAD_MAX_PIECES]);

#endif
