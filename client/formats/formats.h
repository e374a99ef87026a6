/* Matrix files. Readers work on bytes in memory and writers on a stream. Only matio opens a file itself. */
#ifndef LAD_FORMATS_FORMATS_H
#define LAD_FORMATS_FORMATS_H

#include "client/formats/array.h"
#include "client/formats/bytes.h"

#include <stdio.h>

typedef enum lad_format {
    LAD_FORMAT_NPY,
    LAD_FORMAT_MTX,
    LAD_FORMAT_CSV,
    LAD_FORMAT_TSV,
    LAD_FORMAT_TXT,
    /* These are only read. */
    LAD_FORMAT_NPZ,
    LAD_FORMAT_MAT
} lad_format;

typedef struct lad_read_options {
    size_t max_bytes; /* that unpacking or a dense tensor may take */
    /* Told what was skipped or assumed, as "FILE:LINE: what". May be NULL. */
    void (*note)(const char *message);
    const char *variable; /* which one to read; NULL for the only one */
    size_t piece_bytes;   /* of text that a thread reads at a time; 0 for the usual size. No result depends on
                             it */
    /* For tables. */
    bool no_header;    /* numbers that may be a header or labels are data */
    char decimal_mark; /* '.', ',', or 0 to tell from the numbers */
    int64_t skip_rows, skip_columns;
} lad_read_options;

/* Both go by the name's ending, in any letter case, before a further ".gz" if there is one. An unknown one is
 * read as LAD_FORMAT_TXT, and not written. */
lad_format lad_format_of_input(const char *name);
lad_status lad_format_of_output(const char *name, lad_format *format, bool *gzipped, lad_error *err);

/* Consumes *bytes, which may be gzipped. On LAD_OK the caller owns *array. An error reads
 * "NAME:LINE: cause", without the line where there is none. For LAD_FORMAT_MAT, `name` is the file's path. */
lad_status lad_format_read(lad_format format, const char *name, lad_bytes *bytes,
                           const lad_read_options *options, lad_array *array, lad_error *err);

/* Whether the format can hold a tensor of this dtype and shape. */
lad_status lad_format_check(lad_format format, const lad_tensor *tensor, lad_error *err);
/* Takes an array that has passed that check, dense unless the format is LAD_FORMAT_MTX. Text gives back the
 * same values, exactly. Gives 0 or an errno; the caller must still flush and check the stream. */
int lad_format_write(lad_format format, const lad_array *array, FILE *stream);
/* A vector is one column. With `mark_data`, a first row of 0, 1, 2 ... is spelled so that it cannot be taken
 * for a header. */
int lad_table_write(const lad_tensor *tensor, char separator, bool mark_data, FILE *stream);

#endif
