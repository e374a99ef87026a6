#include "client/cli/print_tensor.h"

#include "client/formats/formats.h"
#include "client/formats/numerals.h"

#include <unistd.h>

#define TERMINAL_DIGITS 7

/* How much of an axis a terminal shows. */
typedef struct window {
    int64_t extent, most;
} window;

static bool is_cut(window axis)
{
    return axis.extent > axis.most;
}

static bool precedes_gap(window axis, int64_t index)
{
    return is_cut(axis) && index + 1 == axis.most / 2;
}

static int64_t next_shown(window axis, int64_t index)
{
    return precedes_gap(axis, index) ? axis.extent - axis.most / 2 : index + 1;
}

static window rows_of(const lad_tensor *matrix)
{
    return (window){matrix->shape[0], 24};
}

static window columns_of(const lad_tensor *matrix)
{
    return (window){matrix->shape[1], lad_dtype_in(matrix->dtype, LAD_DTYPES_COMPLEX) ? 4 : 8};
}

static lad_numeral_text rounded(const lad_tensor *matrix, int64_t row, int64_t column)
{
    const int64_t offset = lad_element_offset(matrix, row * matrix->shape[1] + column);
    return lad_numeral_format(lad_element_get(matrix, offset), TERMINAL_DIGITS);
}

static int widest(const lad_tensor *matrix, int64_t column)
{
    const window rows = rows_of(matrix);
    size_t width = 0;
    for (int64_t row = 0; row < rows.extent; row = next_shown(rows, row)) {
        const size_t own = strlen(rounded(matrix, row, column).text);
        width = own > width ? own : width;
    }
    return (int)width;
}

static void print_aligned(const lad_tensor *matrix)
{
    const window rows = rows_of(matrix), columns = columns_of(matrix);
    for (int64_t row = 0; row < rows.extent; row = next_shown(rows, row)) {
        for (int64_t column = 0; column < columns.extent; column = next_shown(columns, column))
            printf("%s%*s%s", column ? "  " : "", widest(matrix, column), rounded(matrix, row, column).text,
                   precedes_gap(columns, column) ? "  ..." : "");
        puts(precedes_gap(rows, row) ? "\n..." : "");
    }
}

static void print_batch_index(const lad_tensor *tensor, int64_t flat)
{
    int64_t index[LAD_MAX_RANK] = {0};
    for (int axis = tensor->rank - 3; axis >= 0; axis--) {
        index[axis] = flat % tensor->shape[axis];
        flat /= tensor->shape[axis];
    }
    printf("# %s\n", lad_shape_format(tensor->rank - 2, index).text);
}

int cli_print_tensor(const char *label, const lad_tensor *tensor)
{
    const int rank = tensor->rank;
    const int64_t elements = lad_tensor_elements(tensor);
    lad_tensor matrix = {.dtype = tensor->dtype, .layout = tensor->layout, .rank = 2};
    matrix.shape[0] = rank == 0 ? 1 : tensor->shape[rank == 1 ? 0 : rank - 2];
    matrix.shape[1] = rank < 2 ? 1 : tensor->shape[rank - 1];
    const bool terminal = isatty(STDOUT_FILENO);
    const int64_t count = elements ? elements / lad_tensor_elements(&matrix) : 0;
    const window batch = {count, terminal ? 4 : count};
    const bool cut = terminal && (is_cut(batch) || is_cut(rows_of(&matrix)) || is_cut(columns_of(&matrix)));

    if (label || rank > 2 || elements == 0 || cut)
        printf("# %s%s%s %s%s\n", label ? label : "", label ? ": " : "", lad_dtype_label(tensor->dtype),
               LAD_SHAPE_TEXT(tensor), cut ? ", abridged; -o FILE writes it all" : "");
    int failure = 0;
    for (int64_t i = 0; i < batch.extent && !failure; i = next_shown(batch, i)) {
        matrix.data = (char *)tensor->data + (size_t)i * lad_tensor_size(&matrix);
        if (rank > 2)
            print_batch_index(tensor, i);
        if (terminal)
            print_aligned(&matrix);
        else
            failure = lad_table_write(&matrix, ' ', false, stdout);
    }
    return failure;
}
