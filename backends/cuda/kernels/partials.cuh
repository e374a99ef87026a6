/* What a reduction keeps as it goes: how that takes in an element, or another like it, and gives the result.
 */
#ifndef LAD_BACKENDS_CUDA_KERNELS_PARTIALS_CUH
#define LAD_BACKENDS_CUDA_KERNELS_PARTIALS_CUH

#include "backends/cuda/kernels/words.cuh"

#include "backends/order.h"

namespace lad
{

/* The ways to reduce, and what each keeps in a `partial`. Integers are kept as a double's bits. */
enum class method {
    SUM,           /* x + iy, and in z + iw, scaled, the terms that could make it overflow */
    SUM_ABS,       /* x */
    SQUARES,       /* of middling, huge and tiny numbers in x, y and z, the last two scaled (Blue, 1978) */
    PRODUCT,       /* (x + iy) 2^z */
    WHOLE_SUM,     /* x */
    WHOLE_PRODUCT, /* x */
    EXTREME,       /* the greatest key in x, and its first place in y */
    NONE           /* an EVALUATE that stores its elements */
};

struct partial {
    double x, y, z, w;
};

constexpr double HUGE_FROM = 0x1p486, HUGE_SCALE = 0x1p-538, TINY_BELOW = 0x1p-511, TINY_SCALE = 0x1p537;
constexpr double HUGE_TERM = 0x1p960, TERM_SCALE = 0x1p-64;

struct reducer {
    method how;
    lad_dtype out_dtype;
    bool is_complex, takes_root;
    double divisor;
    lad_order order;
};

inline reducer reducer_of(const lad_reduce_args &args, lad_dtype dtype)
{
    const lad_reduction reduction = args.reduction;
    const bool is_whole = lad_dtype_in(dtype, LAD_DTYPES_EXACT),
               is_spread = lad_reduction_is_spread(reduction);
    reducer r = {};
    r.how = lad_reduction_is_extreme(reduction)         ? method::EXTREME
            : reduction == LAD_REDUCE_NORM || is_spread ? method::SQUARES
            : reduction == LAD_REDUCE_SUM_ABS           ? method::SUM_ABS
            : reduction == LAD_REDUCE_PROD              ? (is_whole ? method::WHOLE_PRODUCT : method::PRODUCT)
                                                        : (is_whole ? method::WHOLE_SUM : method::SUM);
    r.out_dtype = args.out_dtype;
    r.is_complex = lad_dtype_in(dtype, LAD_DTYPES_COMPLEX);
    r.takes_root = reduction == LAD_REDUCE_NORM || reduction == LAD_REDUCE_STD;
    r.divisor = is_spread || reduction == LAD_REDUCE_MEAN ? args.divisor : 1;
    if (r.how == method::EXTREME)
        r.order = lad_order_of(dtype, reduction);
    return r;
}

LAD_DEVICE double holding(uint64_t bits)
{
    return value_in<double>({bits, 0});
}

LAD_DEVICE uint64_t held_in(double field)
{
    return word_of(field).low;
}

LAD_DEVICE partial empty_partial(method how)
{
    if (how == method::EXTREME)
        return {holding((uint64_t)INT64_MIN), holding(INT64_MAX), 0, 0};
    return {how == method::PRODUCT ? 1 : holding(how == method::WHOLE_PRODUCT), 0, 0, 0};
}

template <class R> LAD_DEVICE void include_term(double &sum, double &huge, R term)
{
    if (sizeof(R) == sizeof(double) && fabs((double)term) > HUGE_TERM)
        huge += term * TERM_SCALE;
    else
        sum += term;
}

template <class R> LAD_DEVICE void include_square(partial &sum, R part, double centre)
{
    const double size = fabs(part - centre);
    if (sizeof(R) == sizeof(double) && size > HUGE_FROM) {
        const double small = part * HUGE_SCALE - centre * HUGE_SCALE;
        sum.y += small * small;
    } else if (sizeof(R) == sizeof(double) && size < TINY_BELOW) {
        sum.z += size * TINY_SCALE * (size * TINY_SCALE);
    } else {
        sum.x += size * size;
    }
}

/* Moves powers of two into `exponent` until the product of two such numbers is in range. */
LAD_DEVICE c128 moderated(c128 z, double &exponent)
{
#pragma unroll 1
    for (double size = larger_part(z); (size > 0x1p400 && size < INFINITY) || (size < 0x1p-400 && size > 0);
         size = larger_part(z)) {
        z = scaled(z, size > 1 ? 0x1p-400 : 0x1p400);
        exponent += size > 1 ? 400 : -400;
    }
    return z;
}

LAD_DEVICE void include_factor(partial &product, c128 factor, bool is_complex)
{
    factor = moderated(factor, product.z);
    const c128 result = moderated(
        is_complex ? c128{product.x, product.y} * factor : c128{product.x * factor.re, 0}, product.z);
    product.x = result.re;
    product.y = result.im;
}

/* For one of LAD_DTYPES_LAPACK. */
template <class T> LAD_DEVICE void include_number(partial &sum, method how, T value, c128 centre)
{
    if (how == method::SUM) {
        include_term(sum.x, sum.z, real(value));
        if constexpr (is_complex<T>)
            include_term(sum.y, sum.w, value.im);
    } else if (how == method::SQUARES) {
        include_square(sum, real(value), centre.re);
        if constexpr (is_complex<T>)
            include_square(sum, value.im, centre.im);
    } else if (how == method::SUM_ABS) {
        sum.x += modulus(value);
    } else {
        include_factor(sum, convert<c128>(value), is_complex<T>);
    }
}

LAD_DEVICE void include_whole(partial &sum, method how, uint64_t value)
{
    sum.x = holding(how == method::WHOLE_SUM ? held_in(sum.x) + value : held_in(sum.x) * value);
}

LAD_DEVICE void include_key(partial &best, const lad_order &order, int64_t key, int64_t place)
{
    const int64_t best_key = (int64_t)held_in(best.x);
    key = order.gives_place ? LAD_ORDER_TIED(int64_t, order, key) : key;
    if (key > best_key || (key == best_key && place < (int64_t)held_in(best.y))) {
        best.x = holding((uint64_t)key);
        best.y = holding((uint64_t)place);
    }
}

LAD_DEVICE void include_partial(partial &sum, const reducer &r, partial other)
{
    if (r.how == method::EXTREME) {
        include_key(sum, r.order, (int64_t)held_in(other.x), (int64_t)held_in(other.y));
    } else if (r.how == method::WHOLE_SUM || r.how == method::WHOLE_PRODUCT) {
        include_whole(sum, r.how, held_in(other.x));
    } else if (r.how == method::PRODUCT) {
        sum.z += other.z;
        include_factor(sum, {other.x, other.y}, r.is_complex);
    } else {
        sum = {sum.x + other.x, sum.y + other.y, sum.z + other.z, sum.w + other.w};
    }
}

LAD_DEVICE double result_of_squares(partial squares, double divisor, bool takes_root)
{
    const bool is_huge = squares.y > 0, is_tiny = !is_huge && squares.x < 0x1p-800;
    const double scale = is_huge ? HUGE_SCALE : is_tiny ? TINY_SCALE : 1;
    const double back = is_huge ? 1 / HUGE_SCALE : is_tiny ? 1 / TINY_SCALE : 1;
    const double total = (squares.x * scale * scale + (is_huge   ? squares.y
                                                       : is_tiny ? squares.z
                                                                 : 0)) /
                         divisor;
    return takes_root ? sqrt(total) * back : total * back * back;
}

LAD_DEVICE double result_of_terms(double sum, double huge, double divisor)
{
    return huge == 0 ? sum / divisor : (huge + sum * TERM_SCALE) / divisor * (1 / TERM_SCALE);
}

/* Any method but those of integers. */
LAD_CALLED word128 floating_result(partial sum, method how, double divisor, bool takes_root, lad_dtype dtype)
{
    c128 result;
    if (how == method::SQUARES)
        result = {result_of_squares(sum, divisor, takes_root), 0};
    else if (how == method::PRODUCT)
        result = times_power_of_two(c128{sum.x, sum.y}, (int)fmax(-4000.0, fmin(sum.z, 4000.0)));
    else if (divisor == 1 && sum.z == 0 && sum.w == 0)
        result = {sum.x, sum.y};
    else
        result = {result_of_terms(sum.x, sum.z, divisor), result_of_terms(sum.y, sum.w, divisor)};
    return rounded_to(dtype, result);
}

LAD_DEVICE word128 result_of(partial sum, const reducer &r)
{
    if (r.how == method::EXTREME)
        return r.order.gives_place ? word_of(sum.y)
                                   : word_of(lad_order_bits(&r.order, (int64_t)held_in(sum.x)));
    if (r.how == method::WHOLE_SUM || r.how == method::WHOLE_PRODUCT)
        return word_of(sum.x);
    return floating_result(sum, r.how, r.divisor, r.takes_root, r.out_dtype);
}

} // namespace lad

#endif
