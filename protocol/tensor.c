#include "protocol/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#define LABEL(constant, name, bytes) name,
static const char *const labels[] = {LAD_DTYPE_LIST(LABEL)};

const char *lad_dtype_label(lad_dtype dtype)
{
    return (unsigned)dtype < LAD_DTYPE_COUNT ? labels[dtype] : "unknown";
}

bool lad_dtype_parse(lad_text label, lad_dtype *dtype)
{
    for (int i = 0; i < LAD_DTYPE_COUNT; i++) {
        if (lad_text_is(label, labels[i])) {
            *dtype = (lad_dtype)i;
            return true;
        }
    }
    return false;
}

bool lad_tensor_checked_bytes(const lad_tensor *tensor, size_t *bytes)
{
    if (tensor->rank < 0 || tensor->rank > LAD_MAX_RANK || (unsigned)tensor->dtype >= LAD_DTYPE_COUNT)
        return false;
    int64_t product = (int64_t)lad_dtype_bytes(tensor->dtype);
    bool empty = false;
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] == 0)
            empty = true;
        else if (tensor->shape[i] < 0 || __builtin_mul_overflow(product, tensor->shape[i], &product))
            return false;
    }
    *bytes = empty ? 0 : (size_t)product;
    return product <= INT64_C(1) << 62 && (uint64_t)product <= SIZE_MAX;
}

void lad_tensor_strides(const lad_tensor *tensor, int64_t strides[LAD_MAX_RANK])
{
    int64_t step = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        strides[i] = step;
        step *= tensor->shape[i];
    }
    if (tensor->layout == LAD_COL_MAJOR && tensor->rank >= 2) {
        strides[tensor->rank - 2] = 1;
        strides[tensor->rank - 1] = tensor->shape[tensor->rank - 2];
    }
}

bool lad_tensor_layouts_agree(const lad_tensor *tensor)
{
    return tensor->rank < 2 || tensor->shape[tensor->rank - 1] <= 1 || tensor->shape[tensor->rank - 2] <= 1;
}

lad_shape_text lad_shape_format(int rank, const int64_t *shape)
{
    lad_shape_text out = {"["};
    size_t at = 1;
    for (int i = 0; i < rank && i < LAD_MAX_RANK; i++)
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%" PRId64, i ? ", " : "", shape[i]);
    snprintf(out.text + at, sizeof out.text - at, "]");
    return out;
}
