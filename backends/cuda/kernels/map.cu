/* MAP's formulas, and the choice among its kernels. */
#include "backends/cuda/kernels/map.cuh"

#include "backends/cuda/kernels/complex_math.cuh"

#include <type_traits>

using namespace lad;

namespace
{

/* Where a complex product fits, its terms can be out of range by a factor under 2. */
template <class R> LAD_DEVICE complex<R> product(complex<R> x, complex<R> y)
{
    const complex<R> plain = x * y, by_halves = scaled(scaled(x, 0.5) * y, 2);
    return {isinf(plain.re) ? by_halves.re : plain.re, isinf(plain.im) ? by_halves.im : plain.im};
}

/* powf may be four units off, even where the result is a whole number. */
template <class R> LAD_DEVICE R power(R x, R y)
{
    return y == 2 ? x * x : (R)pow((double)x, (double)y);
}

/* The words of the formulas. */
#define MATH(f) f
#define CMATH(f) complex_##f
#define RE(z) (z).re
#define IM(z) (z).im
#define OWN(f) f

#define RESULT_DATA T
#define RESULT_REAL real_of<T>
#define RESULT_BOOL uint8_t
#define PUT_IF(condition, formula) \
    if constexpr (condition)       \
        assign(results[offset], formula);
#define PUT_REAL(formula) PUT_IF(std::is_floating_point_v<T>, formula)
#define PUT_COMPLEX(formula) PUT_IF(is_complex<T>, formula)
#define PUT_INTEGER(formula) PUT_IF(std::is_integral_v<T>, formula)
#define PUT_NONE
#define CASE(name, id, inputs, result, effort, summary, real, cplx, integer)      \
    case LAD_FN_##id:                                                             \
        if constexpr ((LAD_EFFORT_##effort == LAD_EFFORT_CHEAP) == CHEAP) {       \
            [[maybe_unused]] auto *results = static_cast<RESULT_##result *>(out); \
            PUT_##real PUT_##cplx PUT_##integer                                   \
        }                                                                         \
        break;

template <class To, class From> LAD_DEVICE void assign(To &place, From value)
{
    if constexpr (is_complex<From>)
        place = convert<To>(value);
    else
        place = (To)value;
}

/* The function is a switch that every thread takes alike, which costs less than waiting for memory. The CHEAP
 * ones have a kernel of their own, which needs few registers. The others compute c64 as c128. */
template <class T, bool CHEAP> struct formulas {
    static constexpr int INPUTS = 2,
                         DEPTH = (sizeof(T) > 8 || (!CHEAP && is_complex<T>) ? 1 : 2) * (CHEAP ? 2 : 1);
    lad_function function;
    bool is_bool; /* then any byte but 0 is 1 */
    void *out;
    input<T> xs, ys;

    LAD_DEVICE pair<T> load(const int64_t *offsets) const
    {
        return {xs.at(offsets[0]), ys.at(offsets[1])};
    }

    LAD_DEVICE auto operand(T stored) const
    {
        if constexpr (is_complex<T> && !CHEAP)
            return convert<c128>(stored);
        else if constexpr (std::is_same_v<T, uint8_t>)
            return (T)(is_bool ? stored != 0 : stored);
        else
            return stored;
    }

    LAD_DEVICE void store([[maybe_unused]] int64_t offset, pair<T> in) const
    {
        [[maybe_unused]] const auto x = operand(in.x), y = operand(in.y);
        switch (function) {
            LAD_FUNCTION_LIST(CASE) // NOLINT(bugprone-branch-clone): empty for the other kernels' functions
        LAD_CASES_WITHOUT_FORMULA:
            break;
        }
    }
};

template <class T, bool CHEAP>
cudaError_t launch_formulas(cudaStream_t stream, lad_dtype dtype, const lad_map_args &args)
{
    const formulas<T, CHEAP> operation = {args.function, dtype == LAD_BOOL, args.out.data,
                                          input_of<T>(args, 0), input_of<T>(args, 1)};
    if constexpr (CHEAP && !std::is_integral_v<T>)
        if (crossing_dimension(args) >= 0)
            return launch_tiled_map(stream, args, operation);
    return launch_map(stream, args, operation);
}

/* As with_type, for LAD_DTYPES_EXACT too. */
template <class Use> cudaError_t with_formula_type(lad_dtype dtype, Use use)
{
    if (!lad_dtype_in(dtype, LAD_DTYPES_EXACT))
        return with_type(dtype, use);
    const auto by_sign = [&](auto word) {
        return dtype <= LAD_I64 ? use(std::make_signed_t<decltype(word)>{}) : use(word);
    };
    return with_narrow_word(lad_dtype_bytes(dtype), by_sign);
}

/* Whether any function that is not cheap takes integers, which otherwise need no such kernel. */
#define OR_COSTLY_ON_INTEGERS(name, id, inputs, result, effort, summary, real, cplx, integer) \
    || (LAD_EFFORT_##effort != LAD_EFFORT_CHEAP && LAD_TAKES_##integer != 0)
constexpr bool INTEGERS_MAY_COST = false LAD_FUNCTION_LIST(OR_COSTLY_ON_INTEGERS);

} // namespace

cudaError_t lad_kernel_map(cudaStream_t stream, const lad_call *call)
{
    const lad_map_args &args = *call->map;
    const lad_dtype dtype = call->dtype;
    if (args.function == LAD_FN_COPY || args.function == LAD_FN_WHERE)
        return map_moves(stream, dtype, args);
    if (args.function == LAD_FN_CAST)
        return map_cast(stream, dtype, args);
    if (args.function == LAD_FN_CONJ && crossing_dimension(args) >= 0)
        return map_transposing(stream, lad_dtype_bytes(dtype), args, lad_dtype_in(dtype, LAD_DTYPES_COMPLEX));
    return with_formula_type(dtype, [&](auto zero) {
        using T = decltype(zero);
        if constexpr (!std::is_integral_v<T> || INTEGERS_MAY_COST)
            if (lad_function_facts_of(args.function).effort != LAD_EFFORT_CHEAP)
                return launch_formulas<T, false>(stream, dtype, args);
        return launch_formulas<T, true>(stream, dtype, args);
    });
}
