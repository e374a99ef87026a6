/* Element types, with one spelling for real and complex arithmetic. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_SCALARS_CUH
#define LAD_BACKENDS_CUDA_KERNELS_SCALARS_CUH

#include "backends/cuda/kernels/grid.cuh"

#include <math.h>
#include <stdlib.h>
#include <type_traits>

namespace lad
{

template <class R> struct alignas(2 * sizeof(R)) complex {
    R re, im;
};
using c64 = complex<float>;
using c128 = complex<double>;

template <class T> struct parts_of {
    using type = T;
};
template <class R> struct parts_of<complex<R>> {
    using type = R;
};
template <class T> using real_of = typename parts_of<T>::type;
template <class T> constexpr bool is_complex = sizeof(T) != sizeof(real_of<T>);

/* Sixteen bytes that are only moved. */
struct alignas(16) word128 {
    uint64_t low, high;
};

/* Calls `use` with a value of the type that stands for one of LAD_DTYPES_LAPACK, or of LAD_DTYPES_REAL. */
template <class Use> cudaError_t with_real_type(lad_dtype dtype, Use use)
{
    return dtype == LAD_F32 ? use(float{}) : use(double{});
}

template <class Use> cudaError_t with_type(lad_dtype dtype, Use use)
{
    return dtype == LAD_C64 ? use(c64{}) : dtype == LAD_C128 ? use(c128{}) : with_real_type(dtype, use);
}

/* Likewise with a word of that many bytes: 4, 8 or 16, or any size that a dtype has. */
template <class Use> cudaError_t with_wide_word(size_t bytes, Use use)
{
    return bytes == 4 ? use(uint32_t{}) : bytes == 8 ? use(uint64_t{}) : use(word128{});
}

template <class Use> cudaError_t with_word(size_t bytes, Use use)
{
    return bytes == 1 ? use(uint8_t{}) : bytes == 2 ? use(uint16_t{}) : with_wide_word(bytes, use);
}

/* 1, 2, 4 or 8. */
template <class Use> cudaError_t with_narrow_word(size_t bytes, Use use)
{
    return bytes == 1   ? use(uint8_t{})
           : bytes == 2 ? use(uint16_t{})
           : bytes == 4 ? use(uint32_t{})
                        : use(uint64_t{});
}

/* Launches the instance of a kernel for the type that `with`, one of these functions, chooses for `which`. */
#define LAD_ENQUEUE_TYPED(with, which, kernel, ...) \
    with(which, [&](auto zero) { return LAD_ENQUEUE(kernel<decltype(zero)>, __VA_ARGS__); })

/* A real type drops the imaginary part. */
template <class T, class R> LAD_DEVICE T make(R re, R im = 0)
{
    if constexpr (is_complex<T>)
        return {(real_of<T>)re, (real_of<T>)im};
    else
        return (T)re;
}

template <class T> LAD_DEVICE real_of<T> real(T x)
{
    if constexpr (is_complex<T>)
        return x.re;
    else
        return x;
}

template <class T> LAD_DEVICE real_of<T> imaginary([[maybe_unused]] T x)
{
    if constexpr (is_complex<T>)
        return x.im;
    else
        return 0;
}

template <class To, class From> LAD_DEVICE To convert(From x)
{
    return make<To>(real(x), imaginary(x));
}

template <class T> LAD_DEVICE T conjugate(T x)
{
    return make<T>(real(x), -imaginary(x));
}

template <class T> LAD_DEVICE bool is_zero(T x)
{
    return real(x) == 0 && imaginary(x) == 0;
}

template <class T> LAD_DEVICE bool is_finite(T x)
{
    return isfinite(real(x)) && isfinite(imaginary(x));
}

template <class T> LAD_DEVICE real_of<T> modulus(T x)
{
    if constexpr (is_complex<T>)
        return hypot(x.re, x.im);
    else
        return fabs(x);
}

template <class T> LAD_DEVICE real_of<T> squared_modulus(T x)
{
    return real(x) * real(x) + imaginary(x) * imaginary(x);
}

template <class T> LAD_DEVICE real_of<T> larger_part(T x)
{
    return fmax(fabs(real(x)), fabs(imaginary(x)));
}

template <class T> LAD_DEVICE T scaled(T x, real_of<T> factor)
{
    return make<T>(real(x) * factor, imaginary(x) * factor);
}

template <class T> LAD_DEVICE T times_power_of_two(T x, int exponent)
{
    return make<T>(scalbn(real(x), exponent), scalbn(imaginary(x), exponent));
}

template <class R> LAD_DEVICE complex<R> operator+(complex<R> x, complex<R> y)
{
    return {x.re + y.re, x.im + y.im};
}

template <class R> LAD_DEVICE complex<R> operator-(complex<R> x, complex<R> y)
{
    return {x.re - y.re, x.im - y.im};
}

template <class R> LAD_DEVICE complex<R> operator-(complex<R> x)
{
    return {-x.re, -x.im};
}

template <class R> LAD_DEVICE complex<R> operator*(complex<R> x, complex<R> y)
{
    return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

template <class R> LAD_DEVICE complex<R> from_partner(complex<R> value, int distance)
{
    return {from_partner(value.re, distance), from_partner(value.im, distance)};
}

template <class T> LAD_DEVICE void put(void *out, int64_t offset, T value)
{
    static_cast<T *>(out)[offset] = value;
}

/* For one of LAD_DTYPES_LAPACK. */
LAD_DEVICE void put_floating(void *out, int64_t offset, lad_dtype dtype, c128 number)
{
    dtype == LAD_F32   ? put(out, offset, (float)number.re)
    : dtype == LAD_F64 ? put(out, offset, number.re)
    : dtype == LAD_C64 ? put(out, offset, convert<c64>(number))
                       : put(out, offset, number);
}

/* The lowest 1, 2, 4 or 8 bytes. */
LAD_DEVICE void put_bits(void *out, int64_t offset, int bytes, uint64_t bits)
{
    bytes == 1   ? put(out, offset, (uint8_t)bits)
    : bytes == 2 ? put(out, offset, (uint16_t)bits)
    : bytes == 4 ? put(out, offset, (uint32_t)bits)
                 : put(out, offset, bits);
}

} // namespace lad

#endif
