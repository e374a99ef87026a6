/* One step of a program, on N elements of a thread. Costly work is out of line, so that it is compiled once,
 * and is missing from the lower tiers, which then need few registers. */
#ifndef LAD_BACKENDS_CUDA_KERNELS_STEPS_CUH
#define LAD_BACKENDS_CUDA_KERNELS_STEPS_CUH

#include "backends/cuda/kernels/formulas.cuh"
#include "backends/cuda/kernels/words.cuh"

namespace lad
{

/* Each tier does all that those before it do. */
enum class tier { CHEAP, COSTLY, COMPLEX };

inline tier tier_of(const lad_program_step &step)
{
    if (lad_dtype_in((lad_dtype)step.dtype, LAD_DTYPES_COMPLEX) ||
        lad_dtype_in((lad_dtype)step.out_dtype, LAD_DTYPES_COMPLEX))
        return tier::COMPLEX;
    return LAD_IS_COSTLY(lad_function_facts_of((lad_function)step.function).effort, false) ? tier::COSTLY
                                                                                           : tier::CHEAP;
}

/* Sets each of `x` to the formula of it and its `y`, taken as T. */
template <class T, int N> LAD_DEVICE auto on_each(word128 (&x)[N], const word128 (&y)[N])
{
    return [&](auto formula) {
#pragma unroll
        for (int i = 0; i < N; i++)
            x[i] = word_of(formula(value_in<T>(x[i]), value_in<T>(y[i])));
    };
}

/* For f32, f64 and the integers. */
template <bool COSTLY, int N>
LAD_DEVICE void apply_formula(lad_function function, lad_dtype dtype, word128 (&x)[N], word128 (&y)[N])
{
    if (dtype == LAD_F32) {
        with_real_formula<float, COSTLY>(function, on_each<float>(x, y));
    } else if (dtype == LAD_F64) {
        with_real_formula<double, COSTLY>(function, on_each<double>(x, y));
    } else {
        const bool is_signed = is_in(dtype, LAD_DTYPES_SIGNED);
        const int bytes = bytes_of(dtype);
#pragma unroll
        for (int i = 0; i < N; i++) {
            x[i].low = extended(x[i].low, bytes, is_signed);
            y[i].low = extended(y[i].low, bytes, is_signed);
        }
        with_integer_formula<COSTLY>(function, is_signed, on_each<uint64_t>(x, y));
#pragma unroll
        for (int i = 0; i < N; i++)
            x[i].low = extended(x[i].low, bytes, false);
    }
}

LAD_CALLED uint64_t costly_formula(lad_function function, lad_dtype dtype, uint64_t first, uint64_t second)
{
    word128 x[1] = {{first, 0}}, y[1] = {{second, 0}};
    apply_formula<true>(function, dtype, x, y);
    return x[0].low;
}

LAD_CALLED word128 called_cast(word128 word, lad_dtype from, lad_dtype to)
{
    return cast_word(word, from, to);
}

template <int N> LAD_DEVICE void cast_each(word128 (&x)[N], lad_dtype from, lad_dtype to)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        x[i] = from == LAD_F32 && to == LAD_F64    ? word_of((double)value_in<float>(x[i]))
               : from == LAD_BOOL && to == LAD_F32 ? word_of(x[i].low ? 1.0F : 0.0F)
                                                   : called_cast(x[i], from, to);
}

LAD_DEVICE void apply_to_complex(lad_function function, lad_dtype dtype, bool is_costly, word128 (&x)[1],
                                 word128 (&y)[1])
{
    if (is_costly) {
        const c128 a = number_in(x[0], dtype), b = number_in(y[0], dtype);
        c128 result = {};
        with_complex_formula<c128, true>(function, [&](auto formula) { result = formula(a, b); });
        x[0] = dtype == LAD_C64 ? word_of(convert<c64>(result)) : word_of(result);
    } else if (dtype == LAD_C64) {
        with_complex_formula<c64, false>(function, on_each<c64>(x, y));
    } else {
        with_complex_formula<c128, false>(function, on_each<c128>(x, y));
    }
}

/* Any function but WHERE. The result takes the place of x, and y is spoiled. */
template <tier TIER, int N>
LAD_DEVICE void apply_step(lad_function function, lad_dtype dtype, lad_dtype out_dtype, bool is_costly,
                           word128 (&x)[N], word128 (&y)[N])
{
    if (function == LAD_FN_CAST)
        return cast_each(x, dtype, out_dtype);
    if (dtype == LAD_BOOL)
        return with_bool_formula(function, on_each<bool>(x, y));
    if constexpr (TIER == tier::COMPLEX)
        if (is_in(dtype, LAD_DTYPES_COMPLEX))
            return apply_to_complex(function, dtype, is_costly, x, y);

    const bool is_half = is_in(dtype, LAD_DTYPES_HALF);
    const lad_dtype working = is_half ? LAD_F32 : dtype;
    uint16_t halves[N] = {};
    if (is_half)
#pragma unroll
        for (int i = 0; i < N; i++) {
            halves[i] = (uint16_t)x[i].low;
            x[i] = word_of(half_in(x[i], dtype));
            y[i] = word_of(half_in(y[i], dtype));
        }
    if (TIER != tier::CHEAP && is_costly) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            const float from = value_in<float>(x[i]);
            x[i].low = costly_formula(function, working, x[i].low, y[i].low);
            if (is_half && function == LAD_FN_NEXTAFTER)
                x[i] = word_of(lad_half_next(halves[i], from, value_in<float>(x[i])));
        }
    } else {
        apply_formula<false>(function, working, x, y);
    }
    if (is_half && out_dtype != LAD_BOOL && function != LAD_FN_NEXTAFTER)
        cast_each(x, LAD_F32, dtype);
}

} // namespace lad

#endif
