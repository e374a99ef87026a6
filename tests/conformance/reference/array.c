#include "tests/conformance/reference/array.h"

#include "tests/conformance/reference/scratch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

int64_t dims_count(dims shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.at[axis];
    return count;
}

bool dims_equal(dims a, dims b)
{
    return a.rank == b.rank && memcmp(a.at, b.at, (size_t)a.rank * sizeof *a.at) == 0;
}

dims dims_append(dims shape, int64_t size)
{
    shape.at[shape.rank++] = size;
    return shape;
}

dims dims_broadcast(dims a, dims b)
{
    dims longer = a.rank < b.rank ? b : a;
    const dims shorter = a.rank < b.rank ? a : b;
    for (int back = 1; back <= shorter.rank; back++)
        if (longer.at[longer.rank - back] == 1)
            longer.at[longer.rank - back] = shorter.at[shorter.rank - back];
    return longer;
}

int64_t dims_source(dims whole, int64_t index, dims part)
{
    int64_t source = 0, stride = 1;
    for (int back = 1; back <= part.rank; back++) {
        const int64_t size = whole.at[whole.rank - back];
        if (part.at[part.rank - back] != 1)
            source += index % size * stride;
        stride *= part.at[part.rank - back];
        index /= size;
    }
    return source;
}

void dims_unravel(dims shape, int64_t index, int64_t *position)
{
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        position[axis] = index % shape.at[axis];
        index /= shape.at[axis];
    }
}

int64_t dims_ravel(dims shape, const int64_t *position)
{
    int64_t index = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        index = index * shape.at[axis] + position[axis];
    return index;
}

const char *dims_text(dims shape)
{
    char *text = scratch(LAD_MAX_RANK + 1, 24), *end = stpcpy(text, "[");
    for (int axis = 0; axis < shape.rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? "," : "", shape.at[axis]);
    *end = ']';
    return text;
}

array array_new(lad_dtype dtype, dims shape)
{
    const int64_t count = dims_count(shape);
    return (array){dtype, shape, count, scratch(count, sizeof(value))};
}

array array_copy(array x)
{
    const array copy = array_new(x.dtype, x.shape);
    memcpy(copy.at, x.at, (size_t)x.count * sizeof(value));
    return copy;
}

void array_round(array x)
{
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = rounded(x.dtype, x.at[i]);
}

static void transfer(array x, const lad_tensor *tensor, bool store)
{
    const bool swapped = tensor->layout == LAD_COL_MAJOR && x.shape.rank >= 2;
    const int64_t rows = swapped ? x.shape.at[x.shape.rank - 2] : 1;
    const int64_t cols = swapped ? x.shape.at[x.shape.rank - 1] : x.count;
    value *element = x.at;
    for (int64_t start = 0; start < x.count; start += rows * cols)
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < cols; j++, element++) {
                char *place = (char *)tensor->data + (start + j * rows + i) * dtypes[x.dtype].size;
                if (store)
                    element_store(x.dtype, *element, place);
                else
                    *element = element_load(x.dtype, place);
            }
}

lad_tensor array_pack(array x, lad_layout layout)
{
    lad_tensor tensor = {.dtype = x.dtype, .layout = layout, .rank = x.shape.rank};
    memcpy(tensor.shape, x.shape.at, sizeof tensor.shape);
    tensor.data = scratch(x.count, (size_t)dtypes[x.dtype].size);
    transfer(x, &tensor, true);
    return tensor;
}

dims tensor_dims(const lad_tensor *tensor)
{
    dims shape = {.rank = tensor->rank};
    memcpy(shape.at, tensor->shape, (size_t)tensor->rank * sizeof *shape.at);
    return shape;
}

array array_unpack(const lad_tensor *tensor)
{
    const array x = array_new(tensor->dtype, tensor_dims(tensor));
    transfer(x, tensor, false);
    return x;
}

static bool same_part(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

bool same_value(value a, value b)
{
    return same_part(creal(a), creal(b)) && same_part(cimag(a), cimag(b));
}
