/* Writing Matrix Market files and tables. */
#include "client/formats/codecs.h"
#include "client/formats/numerals.h"

#include <inttypes.h>
#include <math.h>

static int64_t extent(const lad_tensor *tensor, int axis)
{
    return axis < tensor->rank ? tensor->shape[axis] : 1;
}

static const char *field_of(lad_dtype dtype)
{
    if (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return "complex";
    if (lad_dtype_in(dtype, LAD_DTYPES_REAL | LAD_DTYPES_HALF))
        return "real";
    return dtype == LAD_U64 ? "unsigned-integer" : "integer";
}

static void write_value_line(lad_number value, FILE *stream)
{
    const bool has_two_parts = value.is_complex;
    value.is_complex = false;
    fputs(lad_numeral_format(value, LAD_DIGITS_EXACT).text, stream);
    if (has_two_parts)
        fprintf(stream, " %s", lad_numeral_format((lad_number){.re = value.im}, LAD_DIGITS_EXACT).text);
    fputc('\n', stream);
}

void lad_mtx_write(const lad_array *array, FILE *stream)
{
    const lad_tensor *tensor = &array->tensor;
    const int64_t rows = extent(tensor, 0), columns = extent(tensor, 1);
    fprintf(stream, "%%%%MatrixMarket matrix %s %s general\n%" PRId64 " %" PRId64,
            array->sparse ? "coordinate" : "array", field_of(tensor->dtype), rows, columns);
    if (array->sparse) {
        fprintf(stream, " %" PRId64 "\n", array->entries);
        for (int64_t i = 0; i < array->entries && !ferror(stream); i++) {
            const int64_t *index = array->indices + i * tensor->rank;
            fprintf(stream, "%" PRId64 " %" PRId64 " ", index[0] + 1, tensor->rank == 2 ? index[1] + 1 : 1);
            write_value_line(lad_element_get(tensor, i), stream);
        }
        return;
    }
    fputc('\n', stream);
    for (int64_t i = 0; i < rows * columns && !ferror(stream); i++)
        write_value_line(lad_element_get(tensor, lad_element_offset(tensor, i % rows * columns + i / rows)),
                         stream);
}

static bool may_start_with_header(const lad_tensor *tensor)
{
    bool counts = extent(tensor, 0) > 1;
    for (int64_t i = 0; counts && i < extent(tensor, 1); i++) {
        const lad_number value = lad_element_get(tensor, lad_element_offset(tensor, i));
        counts = !value.is_complex && value.re == (double)i && !signbit(value.re);
    }
    return counts;
}

void lad_table_write(const lad_tensor *tensor, char separator, bool mark_data, FILE *stream)
{
    const int64_t count = lad_tensor_elements(tensor), columns = extent(tensor, 1);
    for (int64_t i = 0; i < count && !ferror(stream); i++) {
        const lad_number value = lad_element_get(tensor, lad_element_offset(tensor, i));
        if (i == 0 && mark_data && may_start_with_header(tensor))
            fputs(value.is_integer ? "+0" : "0.0", stream);
        else
            fputs(lad_numeral_format(value, LAD_DIGITS_EXACT).text, stream);
        fputc((i + 1) % columns ? separator : '\n', stream);
    }
}
