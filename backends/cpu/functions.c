/* MAP's functions on packed elements: the choice of a loop, and what all dtypes share. */
#include "backends/cpu/functions.h"
#include "protocol/half.h"

#define WIDENED_BYTES 4096

/* A c64 is aligned as a float. */
typedef uint64_t loose_word __attribute__((aligned(4), may_alias));

/* Both sides are loaded before one is chosen, which lets the loop vectorise. */
#define CHOOSE(type)                                                                          \
    LAD_CPU_SIMD                                                                              \
    for (int64_t i = 0; i < count; i++) {                                                     \
        const type yes = ((const type *)span->in[1])[i], no = ((const type *)span->in[2])[i]; \
        ((type *)out)[i] = mask[i] ? yes : no;                                                \
    }

/* Each element is two words, which share its byte of the mask. */
LAD_CPU_INLINE void choose_pairs(const lad_cpu_span *span)
{
    const uint8_t *mask = span->in[0];
    const uint64_t *yes = span->in[1], *no = span->in[2];
    uint64_t *out = span->out;
    for (int64_t done = 0; done < span->count; done += LAD_CPU_BLOCK) {
        const int64_t count = lad_least(LAD_CPU_BLOCK, span->count - done);
        uint16_t doubled[LAD_CPU_BLOCK];
        for (int64_t i = 0; i < count; i++)
            doubled[i] = (uint16_t)(mask[done + i] * 0x101);
        LAD_CPU_SIMD
        for (int64_t i = 2 * done; i < 2 * (done + count); i++) {
            const uint64_t first = yes[i], second = no[i];
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): the loop before has written it */
            out[i] = ((const uint8_t *)doubled)[i - 2 * done] ? first : second;
        }
    }
}

LAD_CPU_CLONED_WIDE static void where(const lad_cpu_span *given)
{
    const lad_cpu_span copy = *given, *span = &copy;
    const int64_t count = span->count;
    const uint8_t *mask = span->in[0];
    char *out = span->out;
    const size_t bytes = lad_dtype_bytes(span->dtype);
    if (bytes == 1) {
        CHOOSE(uint8_t)
    } else if (bytes == 2) {
        CHOOSE(uint16_t)
    } else if (bytes == 4) {
        CHOOSE(uint32_t)
    } else if (bytes == 8) {
        CHOOSE(loose_word)
    } else {
        choose_pairs(span);
    }
}

/* Applies a function to a block of halves as f32, or to one of c64 as c128. */
static void apply_widened(const lad_cpu_span *span)
{
    _Alignas(64) char in[2][WIDENED_BYTES], results[sizeof *in];
    const lad_dtype dtype = span->dtype == LAD_C64 ? LAD_C128 : LAD_F32;
    lad_cpu_loops *const apply = dtype == LAD_C128 ? lad_cpu_apply_complex : lad_cpu_apply_real;
    const int64_t count = span->count;
    for (int i = 0; i < lad_function_facts_of(span->function).inputs; i++)
        lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, span->dtype, dtype, count, in[i], {span->in[i]}});
    if (span->out_dtype == LAD_BOOL) {
        apply(&(lad_cpu_span){span->function, dtype, LAD_BOOL, count, span->out, {in[0], in[1]}});
        return;
    }
    apply(&(lad_cpu_span){span->function, dtype, dtype, count, results, {in[0], in[1]}});
    if (span->function == LAD_FN_NEXTAFTER)
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)span->out)[i] = lad_half_next(
                ((const uint16_t *)span->in[0])[i], ((const float *)in[0])[i], ((const float *)results)[i]);
    else
        lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, dtype, span->dtype, count, span->out, {results}});
}

/* Whether every exponent is 2. Such a power has the bits of a square in any dtype but the complex ones. */
static bool is_square(const lad_cpu_span *span)
{
    if (span->count < LAD_CPU_RUN || lad_dtype_in(span->dtype, LAD_DTYPES_COMPLEX))
        return false;
    double first;
    lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST, span->dtype, LAD_F64, 1, &first, {span->in[1]}});
    return first == 2 && lad_cpu_has_one_y(span);
}

void lad_cpu_apply(const lad_cpu_span *span)
{
    lad_cpu_span square;
    if (span->function == LAD_FN_POWER && is_square(span)) {
        square = *span;
        square.function = LAD_FN_SQUARE;
        span = &square;
    }
    if (span->function == LAD_FN_CAST)
        lad_cpu_cast(span);
    else if (span->function == LAD_FN_WHERE)
        where(span);
    else if (lad_dtype_in(span->dtype, LAD_DTYPES_REAL))
        lad_cpu_apply_real(span);
    else if (lad_dtype_in(span->dtype, LAD_DTYPES_EXACT))
        lad_cpu_apply_exact(span);
    else if (span->dtype == LAD_C128 ||
             (span->dtype == LAD_C64 && !LAD_IS_COSTLY(lad_function_facts_of(span->function).effort, true)))
        lad_cpu_apply_complex(span);
    else
        lad_cpu_in_blocks(apply_widened, span, WIDENED_BYTES / (2 * (int64_t)lad_dtype_bytes(span->dtype)));
}
