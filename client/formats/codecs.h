/* The reader and the writer of each format. A reader that fails may leave *array for the caller to free. */
#ifndef LAD_FORMATS_CODECS_H
#define LAD_FORMATS_CODECS_H

#include "client/formats/source.h"

#include <errno.h>

/* Whether a file starts as the format does. */
bool lad_is_mtx(lad_source source, lad_cursor cursor);
bool lad_is_mat(const lad_bytes *bytes); /* of version 5 to 7.3 */
bool lad_is_octave(lad_cursor cursor);

/* Moves the memory of *bytes into the array. */
lad_status lad_npy_read(const lad_source *source, lad_bytes *bytes, lad_array *array);
lad_status lad_npz_read(const lad_source *source, const lad_bytes *bytes, lad_array *array);
/* Checks and frees *bytes, then has matio read the file of the source's name. One thread at a time. */
lad_status lad_mat_read(const lad_source *source, lad_bytes *bytes, lad_array *array);
lad_status lad_mtx_read(lad_source *source, lad_cursor cursor, lad_array *array);
lad_status lad_octave_read(lad_source *source, lad_cursor cursor, lad_array *array);
lad_status lad_table_read(lad_source *source, lad_cursor cursor, lad_array *array);

/* This and the writers give 0 or an errno. */
static inline int lad_stream_write(FILE *stream, const void *data, size_t size)
{
    return size == 0 || fwrite(data, 1, size, stream) == size ? 0 : errno ? errno : EIO;
}

int lad_npy_write(const lad_tensor *tensor, FILE *stream);
/* A vector is one column. */
int lad_mtx_write(const lad_array *array, FILE *stream);

#endif
