/* RANDOM. The draws are made in vectors, and have the bits that protocol/random.h gives one at a time. */
#include "protocol/random.h"
#include "backends/cpu/functions.h"

#include <float.h>

#define CHUNK INT64_C(256)
/* A draw takes as long as copying about this many elements. */
#define UNIFORM_COST 4
#define NORMAL_COST 16
/* Far more than the relative error of a normal number that the functions' vector forms make. */
#define DOUBT 0x1p-44
#define RANGE_BITS 6

/* The first and second parts of a chunk's elements. */
typedef double chunk[2][CHUNK];
typedef uint64_t chunk_of_bits[2][CHUNK];

#ifdef __x86_64__
#include <immintrin.h>

/* That go through the turns together, since each turn waits for the one before. */
#define VECTORS 4
/* A compiler does not find the instruction that multiplies the low halves of lanes. */
#define TIMES_256(word, constant) (vector) _mm256_mul_epu32((__m256i)(word), _mm256_set1_epi64x(constant))
#define TIMES_512(word, constant) (vector) _mm512_mul_epu32((__m512i)(word), _mm512_set1_epi64(constant))
#define EACH_VECTOR _Pragma("GCC unroll 4") for (int64_t k = 0; k < VECTORS; k++)
/* The count is rounded up to whole vectors. */
#define DRAW_BITS(width, level, ...)                                                                \
    __attribute__((target(level))) static void draw_bits_##width(uint64_t seed, uint64_t start,     \
                                                                 int64_t count, chunk_of_bits bits) \
    {                                                                                               \
        typedef uint64_t vector __attribute__((vector_size((width) / 8), may_alias));               \
        const int64_t lanes = (width) / 64;                                                         \
        for (int64_t i = 0; i < count; i += VECTORS * lanes) {                                      \
            vector x[VECTORS][4];                                                                   \
            EACH_VECTOR                                                                             \
            {                                                                                       \
                x[k][0] = (vector){__VA_ARGS__} + (start + (uint64_t)(i + k * lanes));              \
                x[k][1] = x[k][0] >> 32;                                                            \
                x[k][2] = x[k][3] = (vector){0};                                                    \
            }                                                                                       \
            _Pragma("GCC unroll 10") for (int turn = 0; turn < LAD_PHILOX_TURNS; turn++)            \
                EACH_VECTOR LAD_PHILOX_TURN(vector, x[k], seed, turn, TIMES_##width);               \
            EACH_VECTOR for (int64_t part = 0; part < 2; part++)((vector *)&bits[part][i])[k] =     \
                LAD_PHILOX_BITS(x[k], part);                                                        \
        }                                                                                           \
    }
DRAW_BITS(256, "avx2", 0, 1, 2, 3)
DRAW_BITS(512, "avx512f", 0, 1, 2, 3, 4, 5, 6, 7)
#endif

static void draw_bits(uint64_t seed, uint64_t start, int64_t count, chunk_of_bits bits)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        (__builtin_cpu_supports("avx512f") ? draw_bits_512 : draw_bits_256)(seed, start, count, bits);
        return;
    }
#endif
    for (int64_t i = 0; i < count; i++) {
        uint64_t both[2];
        lad_philox(seed, start + (uint64_t)i, both);
        bits[0][i] = both[0];
        bits[1][i] = both[1];
    }
}

LAD_CPU_CLONED_WIDE static void make_uniform(chunk drawn, int64_t count, int parts, chunk_of_bits bits,
                                             int digits)
{
    for (int part = 0; part < parts; part++)
        for (int64_t i = 0; i < count; i++)
            drawn[part][i] = lad_uniform_of(bits[part][i], digits);
}

/* The library's cosine has a branch for each range of angles, which the processor cannot foresee unless they
 * come in order. */
static void order_roughly(uint8_t *order, const uint64_t *bits, int64_t count)
{
    uint16_t next[(1 << RANGE_BITS) + 1] = {0};
    for (int64_t i = 0; i < count; i++)
        next[(bits[i] >> (64 - RANGE_BITS)) + 1]++;
    for (int range = 1; range < 1 << RANGE_BITS; range++)
        next[range] += next[range - 1];
    for (int64_t i = 0; i < count; i++)
        order[next[bits[i] >> (64 - RANGE_BITS)]++] = (uint8_t)i;
}

static void make_normal(chunk drawn, int64_t count, bool is_complex, chunk_of_bits bits)
{
    uint8_t order[CHUNK];
    make_uniform(drawn, count, 2, bits, DBL_MANT_DIG);
    for (int64_t i = 0; i < count; i++)
        drawn[0][i] = log(1 - drawn[0][i]);
    for (int64_t i = 0; i < count; i++)
        drawn[0][i] = lad_normal_radius(drawn[0][i], is_complex);
    order_roughly(order, bits[1], count);
    for (int64_t turn = 0; turn < count; turn++) {
        const int i = order[turn];
        const double radius = drawn[0][i], angle = lad_normal_angle(drawn[1][i]);
        if (is_complex) {
            drawn[0][i] = radius * cos(angle);
            drawn[1][i] = radius * sin(angle);
        } else {
            drawn[0][i] = radius * cos(angle);
        }
    }
}

/* Close enough to round to the same floats as make_normal's, or else false. */
LAD_CPU_CLONED_WIDE static bool make_nearly_normal(chunk drawn, int64_t count, bool is_complex,
                                                   chunk_of_bits bits)
{
    _Alignas(64) double radii[CHUNK];
    make_uniform(drawn, count, 2, bits, DBL_MANT_DIG);
    for (int64_t i = 0; i < count; i++) {
        drawn[0][i] = 1 - drawn[0][i];
        drawn[1][i] = lad_normal_angle(drawn[1][i]);
    }
    lad_cpu_apply_to_doubles(LAD_FN_LOG, count, radii, drawn[0], NULL);
    for (int64_t i = 0; i < count; i++)
        radii[i] = lad_normal_radius(radii[i], is_complex);
    int doubtful = 0;
    for (int part = 0; part <= is_complex; part++) {
        double *x = drawn[part];
        lad_cpu_apply_to_doubles(part ? LAD_FN_SIN : LAD_FN_COS, count, x, drawn[1], NULL);
        for (int64_t i = 0; i < count; i++) {
            x[i] *= radii[i];
            doubtful |= (float)(x[i] * (1 - DOUBT)) != (float)(x[i] * (1 + DOUBT));
        }
    }
    return !doubtful;
}

static void draw_chunks(const void *opaque, int64_t first, int64_t end)
{
    const lad_call *call = opaque;
    const lad_random_args *args = call->random;
    const lad_dtype real = lad_dtype_real(call->dtype);
    const bool is_complex = real != call->dtype, is_single = real == LAD_F32;
    for (int64_t start = first * CHUNK; start < end * CHUNK; start += CHUNK) {
        _Alignas(64) chunk drawn, pairs;
        const int64_t count = lad_least(CHUNK, args->count - start);
        _Alignas(64) chunk_of_bits bits;
        draw_bits(args->seed, (uint64_t)start, count, bits);
        if (args->uniform)
            make_uniform(drawn, count, 1 + is_complex, bits, is_single ? FLT_MANT_DIG : DBL_MANT_DIG);
        else if (!is_single || !make_nearly_normal(drawn, count, is_complex, bits))
            make_normal(drawn, count, is_complex, bits);
        if (is_complex)
            lad_cpu_copy_block(sizeof(double), (int64_t[]){1, count, 2}, pairs, (int64_t[]){0, 2, 1}, drawn,
                               (int64_t[]){0, 1, CHUNK});
        lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST,
                                     LAD_F64,
                                     real,
                                     count << is_complex,
                                     (char *)args->out + (size_t)start * lad_dtype_bytes(call->dtype),
                                     {is_complex ? pairs : drawn}});
    }
}

LAD_CPU_RUNNER(lad_cpu_run_random)
{
    const int64_t count = call->random->count;
    lad_cpu_split(context->threads, lad_cpu_pieces(count, CHUNK),
                  (call->random->uniform ? UNIFORM_COST : NORMAL_COST) * (double)count, draw_chunks, call);
    return LAD_OK;
}
