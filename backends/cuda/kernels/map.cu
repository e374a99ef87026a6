/* MAP's arithmetic, and the choice among its kernels. */
#include "backends/cuda/kernels/map.cuh"

#include "backends/cuda/kernels/complex_math.cuh"

using namespace lad;

namespace
{

/* The function is a switch that every thread takes alike, which costs less than waiting for memory. */
template <class T> struct operands {
    static constexpr int INPUTS = 2;
    lad_function function;
    void *out;
    input<T> x, y;

    LAD_DEVICE pair<T> load(const int64_t *offsets) const
    {
        return {x.at(offsets[0]), y.at(offsets[1])};
    }

    template <class Result> LAD_DEVICE void put(int64_t offset, Result result) const
    {
        static_cast<Result *>(out)[offset] = result;
    }
};

/* Where a complex product fits, its terms can be out of range by a factor under 2. */
template <class T> LAD_DEVICE T product(T x, T y)
{
    const T plain = x * y;
    if constexpr (is_complex<T>) {
        const T by_halves = scaled(scaled(x, 0.5) * y, 2);
        return {isinf(plain.re) ? by_halves.re : plain.re, isinf(plain.im) ? by_halves.im : plain.im};
    } else {
        return plain;
    }
}

/* The functions of a few instructions. They have a kernel of their own, which needs few registers. */
template <class T> struct cheap : operands<T> {
    static constexpr int DEPTH = sizeof(T) > 8 ? 2 : 4;
    static constexpr bool WAITS_FOR_MEMORY = true;

    LAD_DEVICE void store(int64_t offset, pair<T> in) const
    {
        const T a = in.x, b = in.y;
        switch (this->function) {
        case LAD_FN_ADD:
            return this->put(offset, a + b);
        case LAD_FN_SUBTRACT:
            return this->put(offset, a - b);
        case LAD_FN_MULTIPLY:
            return this->put(offset, product(a, b));
        case LAD_FN_NEGATIVE:
            return this->put(offset, -a);
        case LAD_FN_CONJ:
            return this->put(offset, conjugate(a));
        case LAD_FN_ABS:
            return this->put(offset, modulus(a));
        case LAD_FN_REAL:
            return this->put(offset, real(a));
        case LAD_FN_IMAG:
            return this->put(offset, imaginary(a));
        case LAD_FN_ISFINITE:
            return this->put(offset, (uint8_t)is_finite(a));
        case LAD_FN_MAXIMUM:
            return this->put(offset, real(a) >= real(b) || isnan(real(a)) ? a : b);
        case LAD_FN_MINIMUM:
            return this->put(offset, real(a) <= real(b) || isnan(real(a)) ? a : b);
        default:
            return this->put(offset, (uint8_t)(real(a) < real(b)));
        }
    }
};

template <class R> LAD_DEVICE R evaluate(lad_function function, R x, R y)
{
    switch (function) {
    case LAD_FN_DIVIDE:
        return x / y;
    case LAD_FN_POWER: /* powf may be four units off, even where the result is a whole number */
        return y == 2 ? x * x : (R)pow((double)x, (double)y);
    case LAD_FN_SQRT:
        return sqrt(x);
    case LAD_FN_EXP:
        return exp(x);
    case LAD_FN_LOG:
        return log(x);
    case LAD_FN_SIN:
        return sin(x);
    case LAD_FN_COS:
        return cos(x);
    default:
        return x == 0 ? 1 : x / fabs(x);
    }
}

LAD_DEVICE c128 evaluate(lad_function function, c128 x, c128 y)
{
    switch (function) {
    case LAD_FN_DIVIDE:
        return quotient(x, y);
    case LAD_FN_POWER:
        return power(x, y);
    case LAD_FN_SQRT:
        return square_root(x);
    case LAD_FN_EXP:
        return exponential(x);
    case LAD_FN_LOG:
        return logarithm(x);
    case LAD_FN_PHASE:
        return phase(x);
    default:
        return sine_or_cosine(x, function == LAD_FN_COS);
    }
}

LAD_DEVICE c64 evaluate(lad_function function, c64 x, c64 y)
{
    return convert<c64>(evaluate(function, convert<c128>(x), convert<c128>(y)));
}

template <class T> struct elementary : operands<T> {
    static constexpr int DEPTH = is_complex<T> ? 1 : 2;
    static constexpr bool WAITS_FOR_MEMORY = false;

    LAD_DEVICE void store(int64_t offset, pair<T> in) const
    {
        this->put(offset, evaluate(this->function, in.x, in.y));
    }
};

template <template <class> class Family>
cudaError_t launch_family(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args)
{
    return with_type(dtype, [&](auto zero) {
        using T = decltype(zero);
        const Family<T> operation = {
            {args.function, args.out.data, input_of<T>(args, 0), input_of<T>(args, 1)}};
        if constexpr (Family<T>::WAITS_FOR_MEMORY)
            if (crossing_dimension(args) >= 0)
                return launch_tiled_map(stream, args, operation);
        return launch_map(stream, args, operation);
    });
}

} // namespace

cudaError_t lad_kernel_map(cudaStream_t stream, const lad_call *call)
{
    const lad_map_args &args = *call->map;
    const lad_dtype dtype = call->dtype;
    switch (args.function) {
    case LAD_FN_COPY:
    case LAD_FN_WHERE:
    case LAD_FN_OR_ELSE:
        return map_moves(stream, dtype, args);
    case LAD_FN_CAST:
        return map_cast(stream, dtype, args);
    case LAD_FN_DIVIDE:
    case LAD_FN_POWER:
    case LAD_FN_SQRT:
    case LAD_FN_EXP:
    case LAD_FN_LOG:
    case LAD_FN_SIN:
    case LAD_FN_COS:
    case LAD_FN_PHASE:
        return launch_family<elementary>(stream, dtype, args);
    default:
        if (args.function == LAD_FN_CONJ && crossing_dimension(args) >= 0)
            return map_transposing(stream, lad_dtype_bytes(dtype), args,
                                   lad_dtype_in(dtype, LAD_DTYPES_COMPLEX));
        return launch_family<cheap>(stream, dtype, args);
    }
}
