#include "protocol/number.h"

#include "protocol/half.h"
#include "protocol/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as the wire has them");

static bool store_integer(lad_number number, lad_dtype dtype, void *element)
{
    const bool negative = number.re < 0;
    if (!number.is_integer) {
        if (!(number.re >= -0x1p63 && number.re < 0x1p64))
            return false;
        number.integer = negative ? (uint64_t)(int64_t)number.re : (uint64_t)number.re;
        if ((negative ? (double)(int64_t)number.integer : (double)number.integer) != number.re)
            return false;
    }
    const bool is_signed = lad_dtype_in(dtype, LAD_DTYPES_SIGNED);
    const int value_bits = dtype == LAD_BOOL ? 1 : 8 * (int)lad_dtype_bytes(dtype) - is_signed;
    const uint64_t magnitude = negative ? ~number.integer : number.integer;
    if ((negative && !is_signed) || (value_bits < 64 && magnitude >> value_bits))
        return false;
    memcpy(element, &number.integer, lad_dtype_bytes(dtype));
    return true;
}

lad_status lad_number_store(lad_number number, lad_dtype dtype, void *element, lad_error *err)
{
    if (number.im != 0 && !lad_dtype_in(dtype, LAD_DTYPES_COMPLEX))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the complex number [%g, %g] does not fit dtype %s",
                        number.re, number.im, lad_dtype_label(dtype));
    const size_t bytes = lad_dtype_bytes(dtype);
    if (lad_dtype_in(dtype, LAD_DTYPES_HALF)) {
        const uint16_t half =
            dtype == LAD_F16 ? lad_f16_from_double(number.re) : lad_bf16_from_double(number.re);
        memcpy(element, &half, sizeof half);
    } else if (lad_dtype_real(dtype) == LAD_F32) {
        memcpy(element, (float[]){(float)number.re, (float)number.im}, bytes);
    } else if (lad_dtype_real(dtype) == LAD_F64) {
        memcpy(element, (double[]){number.re, number.im}, bytes);
    } else if (!store_integer(number, dtype, element)) {
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the number %.17g does not fit dtype %s", number.re,
                        lad_dtype_label(dtype));
    }
    return LAD_OK;
}
