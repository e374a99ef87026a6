/* Tensors as the judges see them: values in C order, whatever the dtype and layout on the wire. */
#ifndef LAD_TESTS_CONFORMANCE_ARRAY_H
#define LAD_TESTS_CONFORMANCE_ARRAY_H

#include "tests/conformance/reference/element.h"

typedef struct dims {
    int rank;
    int64_t at[LAD_MAX_RANK];
} dims;

/* An initializer: DIMS(3, 4). A scalar's is {0}. */
#define DIMS(...)                                                  \
    {                                                              \
        (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), \
        {                                                          \
            __VA_ARGS__                                            \
        }                                                          \
    }

int64_t dims_count(dims shape);
bool dims_equal(dims a, dims b);
dims dims_append(dims shape, int64_t size);
dims dims_broadcast(dims a, dims b);
/* Where element `index` of `whole` comes from in a shape that broadcasts to it. */
int64_t dims_source(dims whole, int64_t index, dims part);
void dims_unravel(dims shape, int64_t index, int64_t *position);
int64_t dims_ravel(dims shape, const int64_t *position);
/* Such as "[3,4]"; scratch memory. */
const char *dims_text(dims shape);

/* All arrays live in scratch memory. */
typedef struct array {
    lad_dtype dtype;
    dims shape;
    int64_t count;
    value *at;
} array;

array array_new(lad_dtype dtype, dims shape);
array array_copy(array x);
void array_round(array x);
lad_tensor array_pack(array x, lad_layout layout);
array array_unpack(const lad_tensor *tensor);
dims tensor_dims(const lad_tensor *tensor);
/* Equal parts, with NaN equal to NaN. */
bool same_value(value a, value b);

#endif
