/* Writing Matrix Market files and tables. Threads turn runs of values into text, and write them in order. */
#include "client/formats/codecs.h"
#include "client/formats/numerals.h"
#include "client/formats/parallel.h"
#include "protocol/least.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A value's text is at most two indices and two parts, each with a sign or a separator before and after. */
enum { RUN_VALUES = 1 << 15, VALUE_BYTES = 4 * (LAD_DECIMAL_BYTES + 2) };

typedef struct text_writer {
    const lad_array *array;
    FILE *stream;
    char *(*print)(const struct text_writer *writer, int64_t first, int64_t end, char *out);
    int64_t first, end; /* the values to write, counted in the file's order */
    char separator;     /* of a table */

    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    int64_t turn;       /* the run to be written next */
    atomic_int failure; /* the first errno */
} text_writer;

static int64_t extent(const lad_tensor *tensor, int axis)
{
    return axis < tensor->rank ? tensor->shape[axis] : 1;
}

/* A walk through a matrix, along its rows or its columns. */
typedef struct line_walk {
    int64_t offset, left; /* `left` counts the elements of this line from `offset` on */
    int64_t length, step, line_step;
} line_walk;

static line_walk walk_from(const lad_tensor *tensor, int axis, int64_t position)
{
    int64_t strides[LAD_MAX_RANK] = {0};
    lad_tensor_strides(tensor, strides);
    const int64_t length = extent(tensor, axis), inside = position % length;
    return (line_walk){position / length * strides[!axis] + inside * strides[axis], length - inside, length,
                       strides[axis], strides[!axis]};
}

/* True if the step ends a line. */
static bool walk_on(line_walk *walk)
{
    walk->offset += walk->step;
    if (--walk->left > 0)
        return false;
    walk->left = walk->length;
    walk->offset += walk->line_step - walk->length * walk->step;
    return true;
}

static char *print_cells(const text_writer *writer, int64_t first, int64_t end, char *out)
{
    const lad_tensor *tensor = &writer->array->tensor;
    for (line_walk walk = walk_from(tensor, 1, first); first < end; first++) {
        out = lad_numeral_write(out, lad_element_get(tensor, walk.offset));
        *out++ = (char)(walk_on(&walk) ? '\n' : writer->separator);
    }
    return out;
}

static LAD_INLINE char *print_value_line(lad_number value, char *out)
{
    out = lad_numeral_write_real(out, value);
    if (value.is_complex) {
        *out++ = ' ';
        out = lad_numeral_write_real(out, (lad_number){.re = value.im});
    }
    *out++ = '\n';
    return out;
}

static char *print_elements(const text_writer *writer, int64_t first, int64_t end, char *out)
{
    const lad_tensor *tensor = &writer->array->tensor;
    for (line_walk walk = walk_from(tensor, 0, first); first < end; first++, walk_on(&walk))
        out = print_value_line(lad_element_get(tensor, walk.offset), out);
    return out;
}

static char *print_entries(const text_writer *writer, int64_t first, int64_t end, char *out)
{
    const lad_tensor *tensor = &writer->array->tensor;
    for (int64_t i = first; i < end; i++) {
        const int64_t *index = writer->array->indices + i * tensor->rank;
        for (int axis = 0; axis < 2; axis++) {
            out = lad_decimal_write_whole(out, axis < tensor->rank ? (uint64_t)index[axis] + 1 : 1);
            *out++ = ' ';
        }
        out = print_value_line(lad_element_get(tensor, i), out);
    }
    return out;
}

static void write_run(void *context, int64_t run)
{
    text_writer *writer = context;
    const int64_t first = writer->first + run * RUN_VALUES,
                  count = lad_least(writer->end - first, RUN_VALUES);
    char *text = writer->failure ? NULL : malloc((size_t)count * VALUE_BYTES);
    const size_t size = text ? (size_t)(writer->print(writer, first, first + count, text) - text) : 0;
    pthread_mutex_lock(&writer->lock);
    while (writer->turn != run)
        pthread_cond_wait(&writer->turn_passed, &writer->lock);
    if (!writer->failure)
        writer->failure = text ? lad_stream_write(writer->stream, text, size) : ENOMEM;
    writer->turn++;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_broadcast(&writer->turn_passed);
    free(text);
}

static int write_values(text_writer *writer)
{
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->turn_passed, NULL);
    lad_in_parallel((writer->end - writer->first + RUN_VALUES - 1) / RUN_VALUES, write_run, writer);
    pthread_cond_destroy(&writer->turn_passed);
    pthread_mutex_destroy(&writer->lock);
    return writer->failure;
}

static const char *field_of(lad_dtype dtype)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return "complex";
    if (lad_dtype_in(dtype, LAD_DTYPES_REAL | LAD_DTYPES_HALF))
        return "real";
    return dtype == LAD_U64 ? "unsigned-integer" : "integer";
}

int lad_mtx_write(const lad_array *array, FILE *stream)
{
    const lad_tensor *tensor = &array->tensor;
    fprintf(stream, "%%%%MatrixMarket matrix %s %s general\n%" PRId64 " %" PRId64,
            array->sparse ? "coordinate" : "array", field_of(tensor->dtype), extent(tensor, 0),
            extent(tensor, 1));
    if (array->sparse)
        fprintf(stream, " %" PRId64, array->entries);
    fputc('\n', stream);
    return write_values(&(text_writer){.array = array,
                                       .stream = stream,
                                       .print = array->sparse ? print_entries : print_elements,
                                       .end = array->sparse ? array->entries : lad_tensor_elements(tensor)});
}

static bool may_start_with_header(const lad_tensor *tensor)
{
    bool counts = extent(tensor, 0) > 1 && extent(tensor, 1) > 0;
    for (int64_t i = 0; counts && i < extent(tensor, 1); i++) {
        const lad_number value = lad_element_get(tensor, lad_element_offset(tensor, i));
        counts = !value.is_complex && value.re == (double)i && !signbit(value.re);
    }
    return counts;
}

int lad_table_write(const lad_tensor *tensor, char separator, bool mark_data, FILE *stream)
{
    const bool marked = mark_data && may_start_with_header(tensor);
    if (marked)
        fprintf(stream, "%s%c", lad_element_get(tensor, 0).is_integer ? "+0" : "0.0",
                extent(tensor, 1) > 1 ? separator : '\n');
    return write_values(&(text_writer){.array = &(lad_array){.tensor = *tensor},
                                       .stream = stream,
                                       .print = print_cells,
                                       .first = marked,
                                       .end = lad_tensor_elements(tensor),
                                       .separator = separator});
}
