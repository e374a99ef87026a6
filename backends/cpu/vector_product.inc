/* The product with a vector in one type. The loops see a complex line as a real one of twice the length. */

/* A real matrix is used up as fast as the second cache delivers it. A complex one takes twice the arithmetic.
 */
#if PARTS == 1
#define VECTOR_BYTES 32
#define FUSING __attribute__((target("avx2,fma")))
#else
#define VECTOR_BYTES 64
#define FUSING __attribute__((target("avx512f,fma")))
#endif
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(R)))

/* The product of two numbers, from those of the first's parts with the second's real and imaginary part. */
LAD_CPU_INLINE void TYPED(combine)(const vector_job *job, R *sum, const R *by_real, const R *by_imaginary)
{
#if PARTS == 1
    (void)job, (void)by_imaginary;
    sum[0] = by_real[0];
#else
    const R of_matrix = job->conjugates_matrix ? -1 : 1, of_x = job->conjugates_x ? -1 : 1;
    const R real = by_real[0] - of_matrix * of_x * by_imaginary[1];
    sum[1] = of_matrix * by_real[1] + of_x * by_imaginary[0];
    sum[0] = real;
#endif
}

typedef R TYPED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(R)), may_alias));
#define AT(address) (*(const TYPED(vector) *)(address))

/* Each lane has the real part of its number, or the imaginary one. */
FUSING LAD_CPU_INLINE TYPED(vector) TYPED(spread)(TYPED(vector) x, int part)
{
#if PARTS == 1
    (void)part;
    return x;
#else
    if (sizeof(R) == 4)
        return (TYPED(vector))(part ? _mm512_movehdup_ps((__m512)x) : _mm512_moveldup_ps((__m512)x));
    return (TYPED(vector))(part ? _mm512_unpackhi_pd((__m512d)x, (__m512d)x) : _mm512_movedup_pd((__m512d)x));
#endif
}

/* The sum of the lanes, for each part. */
FUSING LAD_CPU_INLINE void TYPED(fold)(R totals[PARTS], TYPED(vector) lanes)
{
    typedef R narrow __attribute__((vector_size(16)));
    const union {
        TYPED(vector) whole;
        narrow pieces[VECTOR_BYTES / 16];
    } cut = {lanes};
    narrow sum = cut.pieces[0];
    for (int k = 1; k < VECTOR_BYTES / 16; k++)
        sum += cut.pieces[k];
    R pair[] = {sum[0], sum[1]};
    for (size_t k = 2; k < 16 / sizeof(R); k++)
        pair[k % 2] += sum[k];
    for (int part = 0; part < PARTS; part++)
        totals[part] = PARTS == 1 ? pair[0] + pair[1] : pair[part];
}

/* The products of x with that many lines, of `count` reals each. Each has two sums in hand: for alternate
 * vectors if it is real, and for the two parts of x if it is complex. */
FUSING LAD_CPU_INLINE void TYPED(dots)(const vector_job *job, int lines, R *sums, const R *a, int64_t ld,
                                       const R *x, int64_t count)
{
    const int64_t apart = PARTS == 1 ? LANES : 0;
    TYPED(vector) lanes[DOT_LINES][2] = {0};
    int64_t i = 0;
    for (; i + apart + LANES <= count; i += apart + LANES) {
        const TYPED(vector) first = TYPED(spread)(AT(x + i), 0),
                            second = TYPED(spread)(AT(x + i + apart), PARTS - 1);
#pragma GCC unroll 4
        for (int line = 0; line < lines; line++) {
            lanes[line][0] += AT(a + line * ld + i) * first;
            lanes[line][1] += AT(a + line * ld + i + apart) * second;
        }
    }
    if (i + LANES <= count) {
#pragma GCC unroll 4
        for (int line = 0; line < lines; line++)
            lanes[line][0] += AT(a + line * ld + i) * AT(x + i);
        i += LANES;
    }
#pragma GCC unroll 4
    for (int line = 0; line < lines; line++) {
        R totals[PARTS][PARTS];
        if (PARTS == 1)
            lanes[line][0] += lanes[line][1];
#pragma GCC unroll 2
        for (int part = 0; part < PARTS; part++)
            TYPED(fold)(totals[part], lanes[line][part]);
        for (int64_t at = i; at < count && at < i + LANES; at += PARTS)
            for (int k = 0; k < PARTS * PARTS; k++)
                totals[k / PARTS][k % PARTS] += a[line * ld + at + k % PARTS] * x[at + k / PARTS];
        TYPED(combine)(job, sums + (int64_t)line * PARTS, totals[0], totals[PARTS - 1]);
    }
}

FUSING static void TYPED(sum_along)(const vector_job *job, R *sums, int64_t results, const R *a, const R *x,
                                    int64_t terms)
{
    const int64_t ld = job->matrix.ld * PARTS;
    int64_t line = 0;
    for (; line + DOT_LINES <= results; line += DOT_LINES)
        TYPED(dots)(job, DOT_LINES, sums + line * PARTS, a + line * ld, ld, x, terms * PARTS);
    for (; line < results; line++)
        TYPED(dots)(job, 1, sums + line * PARTS, a + line * ld, ld, x, terms * PARTS);
}

/* Adds multiples of that many lines, of `count` reals each, to the sums for each part of x. */
FUSING LAD_CPU_INLINE void TYPED(add_multiples)(int lines, R *restrict by_real, R *restrict by_imaginary,
                                                const R *restrict a, int64_t ld, const R *restrict x,
                                                int64_t count)
{
#define ADD_AT(type, i)                                                         \
    _Pragma("GCC unroll 2") for (int part = 0; part < PARTS; part++)            \
    {                                                                           \
        type sum = *(const type *)(a + (i)) * x[part];                          \
        _Pragma("GCC unroll 8") for (int line = 1; line < lines; line++) sum += \
            *(const type *)(a + line * ld + (i)) * x[line * PARTS + part];      \
        *(type *)((part ? by_imaginary : by_real) + (i)) += sum;                \
    }
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        ADD_AT(TYPED(vector), i)
    for (const int64_t end = lad_least(count, i + LANES); i < end; i++)
        ADD_AT(R, i)
#undef ADD_AT
}

FUSING static void TYPED(sum_across)(const vector_job *job, R *sums, int64_t results, const R *a, const R *x,
                                     int64_t terms)
{
    _Alignas(VECTOR_BYTES) R by_imaginary[STRIP_BYTES / sizeof(R)];
    const int64_t ld = job->matrix.ld * PARTS, count = results * PARTS;
    memset(sums, 0, (size_t)count * sizeof(R));
    memset(by_imaginary, 0, (size_t)count * (PARTS - 1) * sizeof(R));
    int64_t line = 0;
    for (; line + AXPY_LINES / PARTS <= terms; line += AXPY_LINES / PARTS)
        TYPED(add_multiples)
    (AXPY_LINES / PARTS, sums, by_imaginary, a + line * ld, ld, x + line * PARTS, count);
    for (; line < terms; line++)
        TYPED(add_multiples)(1, sums, by_imaginary, a + line * ld, ld, x + line * PARTS, count);
    for (int64_t i = 0; i < count; i += PARTS)
        TYPED(combine)(job, sums + i, sums + i, by_imaginary + i);
}

/* A scalar whose imaginary part is 0 does not turn an infinite part into NaN. */
LAD_CPU_INLINE R TYPED(scaled_part)(R real, R imaginary, const R *z, int part)
{
    if (PARTS == 1 || imaginary == 0)
        return real * z[part];
    return real * z[part] + (part ? imaginary : -imaginary) * z[1 - part];
}

FUSING static void TYPED(put_results)(const vector_job *job, int64_t index, int64_t first, int64_t results,
                                      const R *restrict sums)
{
    const R alpha[] = {(R)job->alpha[0], (R)job->alpha[1]}, beta[] = {(R)job->beta[0], (R)job->beta[1]};
    const bool adds = beta[0] != 0 || (PARTS == 2 && beta[1] != 0);
    const int64_t step = job->y.ld * PARTS;
    R *y = lad_cpu_element(job->y, index, 0, first, sizeof(T));
    for (int64_t i = 0; i < results; i++, y += step) {
        R result[PARTS];
        for (int part = 0; part < PARTS; part++) {
            result[part] = TYPED(scaled_part)(alpha[0], alpha[1], sums + i * PARTS, part);
            if (adds)
                result[part] += TYPED(scaled_part)(beta[0], beta[1], y, part);
        }
        for (int part = 0; part < PARTS; part++)
            y[part] = result[part];
    }
}

static void TYPED(run_items)(const void *opaque, int64_t first, int64_t end)
{
    const vector_job *job = opaque;
    _Alignas(VECTOR_BYTES) R sums[STRIP_BYTES / sizeof(R)];
    int64_t strip = first % job->strips, part = first / job->strips % job->parts,
            index = first / job->strips / job->parts;
    for (int64_t item = first; item < end; item++) {
        const int64_t result = strip * job->strip, results = lad_least(job->strip, job->length - result);
        const int64_t term = job->first + part * job->depth, terms = lad_least(job->depth, job->end - term);
        const R *x = lad_cpu_element(job->x, index, term, 0, sizeof(T));
        if (job->along)
            TYPED(sum_along)
        (job, sums, results, lad_cpu_element(job->matrix, index, term, result, sizeof(T)), x, terms);
        else TYPED(sum_across)(job, sums, results,
                               lad_cpu_element(job->matrix, index, result, term, sizeof(T)), x, terms);
        if (job->parts == 1)
            TYPED(put_results)(job, index, result, results, sums);
        else
            memcpy((T *)job->partial + (index * job->parts + part) * job->length + result, sums,
                   (size_t)results * sizeof(T));
        if (++strip < job->strips)
            continue;
        strip = 0;
        part = part + 1 < job->parts ? part + 1 : 0;
        index += part == 0;
    }
}

FUSING static void TYPED(add_parts)(const vector_job *job, int64_t index)
{
    const int64_t count = job->length * PARTS;
    R *sums = (R *)job->partial + index * job->parts * count;
    for (int64_t part = 1; part < job->parts; part++) {
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++)
            sums[i] += sums[part * count + i];
    }
    TYPED(put_results)(job, index, 0, job->length, sums);
}

#undef AT
#undef LANES
#undef FUSING
#undef VECTOR_BYTES
