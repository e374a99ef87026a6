/* Names and tensor views: the calls that need no connection. */
#include <linalgd.h>

#include "protocol/status.h"
#include "protocol/tensor.h"

const char *lad_version(void)
{
    return LAD_VERSION;
}

const char *lad_status_name(lad_status status)
{
    return lad_status_code(status);
}

const char *lad_dtype_name(lad_dtype dtype)
{
    return lad_dtype_label(dtype);
}

int64_t lad_error_batch_index(const lad_error *err)
{
    return err ? lad_error_detail(err, LAD_DETAIL_BATCH_INDEX) : -1;
}

size_t lad_tensor_bytes(const lad_tensor *tensor)
{
    size_t bytes;
    return tensor && lad_tensor_checked_bytes(tensor, &bytes) ? bytes : SIZE_MAX;
}

lad_tensor lad_vector(lad_dtype dtype, int64_t length, const void *data)
{
    return (lad_tensor){.dtype = dtype, .rank = 1, .shape = {length}, .data = (void *)data};
}

lad_tensor lad_matrix(lad_dtype dtype, int64_t rows, int64_t columns, const void *data)
{
    return (lad_tensor){.dtype = dtype, .rank = 2, .shape = {rows, columns}, .data = (void *)data};
}
