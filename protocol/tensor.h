/* Element types, shapes and their checked sizes. */
#ifndef LAD_PROTOCOL_TENSOR_H
#define LAD_PROTOCOL_TENSOR_H

#include "protocol/text.h"

#include <linalgd/types.h>
#include <string.h>

#define LAD_DTYPE_COUNT (LAD_BOOL + 1)
#define LAD_MAX_ELEMENT_BYTES 16

/* Sets of dtypes. */
#define LAD_DTYPE_BIT(dtype) (1U << (dtype))
#define LAD_DTYPES_HALF (LAD_DTYPE_BIT(LAD_F16) | LAD_DTYPE_BIT(LAD_BF16))
#define LAD_DTYPES_REAL (LAD_DTYPE_BIT(LAD_F32) | LAD_DTYPE_BIT(LAD_F64))
#define LAD_DTYPES_COMPLEX (LAD_DTYPE_BIT(LAD_C64) | LAD_DTYPE_BIT(LAD_C128))
#define LAD_DTYPES_LAPACK (LAD_DTYPES_REAL | LAD_DTYPES_COMPLEX)
#define LAD_DTYPES_INDEX (LAD_DTYPE_BIT(LAD_I32) | LAD_DTYPE_BIT(LAD_I64))
#define LAD_DTYPES_SIGNED (LAD_DTYPE_BIT(LAD_I8) | LAD_DTYPE_BIT(LAD_I16) | LAD_DTYPES_INDEX)
#define LAD_DTYPES_ALL (LAD_DTYPE_BIT(LAD_DTYPE_COUNT) - 1)
#define LAD_DTYPES_FLOATING (LAD_DTYPES_LAPACK | LAD_DTYPES_HALF)
#define LAD_DTYPES_EXACT (LAD_DTYPES_ALL & ~LAD_DTYPES_FLOATING) /* the integers and bool */
#define LAD_DTYPES_NUMBERS (LAD_DTYPES_ALL & ~LAD_DTYPE_BIT(LAD_BOOL))
#define LAD_DTYPES_ORDERED (LAD_DTYPES_ALL & ~LAD_DTYPES_COMPLEX)

static inline bool lad_dtype_in(lad_dtype dtype, uint32_t set)
{
    return (LAD_DTYPE_BIT(dtype) & set) != 0;
}

static inline size_t lad_dtype_bytes(lad_dtype dtype)
{
#define LAD_DTYPE_BYTES(constant, name, bytes) bytes,
    static const unsigned char sizes[] = {LAD_DTYPE_LIST(LAD_DTYPE_BYTES)};
#undef LAD_DTYPE_BYTES
    return sizes[dtype];
}

/* The type of a complex type's parts; any other type is its own. */
static inline lad_dtype lad_dtype_real(lad_dtype dtype)
{
    return dtype == LAD_C64 ? LAD_F32 : dtype == LAD_C128 ? LAD_F64 : dtype;
}

/* The complex type of the same precision as one of LAD_DTYPES_LAPACK. */
static inline lad_dtype lad_dtype_complex(lad_dtype dtype)
{
    return lad_dtype_real(dtype) == LAD_F32 ? LAD_C64 : LAD_C128;
}

const char *lad_dtype_label(lad_dtype dtype);
bool lad_dtype_parse(lad_text label, lad_dtype *dtype);

/* False if the rank or an extent is out of range, or if the extents that are not 0 together pass
 * 2^62 bytes. After that check no product of extents overflows, in an empty tensor either. */
bool lad_tensor_checked_bytes(const lad_tensor *tensor, size_t *bytes);

/* The product of extents whose shape has passed the check above. */
static inline int64_t lad_volume(int rank, const int64_t *shape)
{
    int64_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= shape[i];
    return count;
}

/* These three take a tensor that has passed the check above. */
static inline int64_t lad_tensor_elements(const lad_tensor *tensor)
{
    return lad_volume(tensor->rank, tensor->shape);
}

static inline size_t lad_tensor_size(const lad_tensor *tensor)
{
    return (size_t)lad_tensor_elements(tensor) * lad_dtype_bytes(tensor->dtype);
}

/* In dtype and shape. */
static inline bool lad_tensors_match(const lad_tensor *a, const lad_tensor *b)
{
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

/* The step of each dimension, in elements. */
void lad_tensor_strides(const lad_tensor *tensor, int64_t strides[LAD_MAX_RANK]);

/* True if both layouts put the elements in the same order. */
bool lad_tensor_layouts_agree(const lad_tensor *tensor);

/* A shape as "[3, 4]", for messages: pass `.text` of the result within one expression. */
typedef struct lad_shape_text {
    char text[LAD_MAX_RANK * 22 + 3];
} lad_shape_text;
lad_shape_text lad_shape_format(int rank, const int64_t *shape);
#define LAD_SHAPE_TEXT(tensor) (lad_shape_format((tensor)->rank, (tensor)->shape).text)

#endif
