/* The reader and the writer of each format. A reader that fails may leave *array for the caller to free. */
#ifndef LAD_FORMATS_CODECS_H
#define LAD_FORMATS_CODECS_H

#include "client/formats/source.h"

/* Whether a file starts as the format does. */
bool lad_is_mtx(const lad_source *source, lad_cursor cursor);
bool lad_is_octave(lad_cursor cursor);

/* Moves the memory of *bytes into the array. */
lad_status lad_npy_read(const lad_source *source, lad_bytes *bytes, lad_array *array);
lad_status lad_npz_read(const lad_source *source, const lad_bytes *bytes, lad_array *array);
/* Checks and frees *bytes, then has matio read the file of the source's name. One thread at a time. */
lad_status lad_mat_read(const lad_source *source, lad_bytes *bytes, lad_array *array);
lad_status lad_mtx_read(const lad_source *source, lad_cursor cursor, lad_array *array);
lad_status lad_octave_read(const lad_source *source, lad_cursor cursor, lad_array *array);
lad_status lad_table_read(const lad_source *source, lad_cursor cursor, lad_array *array);

void lad_npy_write(const lad_tensor *tensor, FILE *stream);
/* In these two a vector is one column. */
void lad_mtx_write(const lad_array *array, FILE *stream);
/* With `mark_data`, a first row of 0, 1, 2 ... is spelled so that it cannot be taken for a header. */
void lad_table_write(const lad_tensor *tensor, char separator, bool mark_data, FILE *stream);

#endif
