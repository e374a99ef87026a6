/* MAP's arithmetic in one type. */

#if PARTS == 1

/* `count` is a multiple of LAD_CPU_SMALL. */
LAD_CPU_CLONED static void TYPED(elementary_lanes)(lad_function function, void *out, const T *x, const T *y,
                                                   int64_t count)
{
    if (function == LAD_FN_POWER) {
        EACH(T, MATH(pow)(x[i], y[i]));
    } else if (function == LAD_FN_EXP) {
        EACH(T, MATH(exp)(x[i]));
    } else if (function == LAD_FN_LOG) {
        EACH(T, MATH(log)(x[i]));
    } else if (function == LAD_FN_SIN) {
        EACH(T, MATH(sin)(x[i]));
    } else {
        EACH(T, MATH(cos)(x[i]));
    }
}

static void TYPED(elementary)(lad_function function, T *out, const T *x, const T *y, int64_t count)
{
    const int64_t rest = count % LAD_CPU_SMALL, whole = count - rest;
    TYPED(elementary_lanes)(function, out, x, y, whole);
    if (rest == 0)
        return;
    T padded[LAD_CPU_SMALL], exponents[LAD_CPU_SMALL];
    for (int i = 0; i < LAD_CPU_SMALL; i++) {
        padded[i] = i < rest ? x[whole + i] : 1;
        exponents[i] = i < rest && function == LAD_FN_POWER ? y[whole + i] : 1;
    }
    TYPED(elementary_lanes)(function, padded, padded, exponents, LAD_CPU_SMALL);
    memcpy(out + whole, padded, (size_t)rest * sizeof(T));
}

LAD_CPU_INLINE bool TYPED(all_two)(const T *x, int64_t count)
{
    int others = 0;
    for (int64_t i = 0; i < count; i++)
        others += x[i] != 2;
    return others == 0;
}

LAD_CPU_CLONED static void TYPED(arithmetic)(const lad_cpu_span *span)
{
    const int64_t count = span->count;
    const T *x = span->in[0], *y = span->in[1];
    void *out = span->out;
    switch (span->function) {
    case LAD_FN_ADD:
        EACH(T, x[i] + y[i]);
        break;
    case LAD_FN_SUBTRACT:
        EACH(T, x[i] - y[i]);
        break;
    case LAD_FN_MULTIPLY:
        EACH(T, x[i] * y[i]);
        break;
    case LAD_FN_DIVIDE:
        EACH(T, x[i] / y[i]);
        break;
    case LAD_FN_POWER:
        if (TYPED(all_two)(y, count)) {
            EACH(T, x[i] * x[i]);
        } else {
            TYPED(elementary)(LAD_FN_POWER, out, x, y, count);
        }
        break;
    case LAD_FN_NEGATIVE:
        EACH(T, -x[i]);
        break;
    case LAD_FN_CONJ:
    case LAD_FN_REAL:
        memmove(out, x, (size_t)count * sizeof(T));
        break;
    case LAD_FN_IMAG:
        memset(out, 0, (size_t)count * sizeof(T));
        break;
    case LAD_FN_SQRT:
        EACH(T, MATH(sqrt)(x[i]));
        break;
    case LAD_FN_PHASE:
        EACH(T, x[i] == 0 ? 1 : x[i] / MATH(fabs)(x[i]));
        break;
    case LAD_FN_ABS:
        EACH(T, MATH(fabs)(x[i]));
        break;
    case LAD_FN_ISFINITE:
        EACH(uint8_t, MATH(fabs)(x[i]) < INFINITY);
        break;
    case LAD_FN_MAXIMUM:
        EACH(T, (x[i] >= y[i]) | isnan(x[i]) ? x[i] : y[i]);
        break;
    case LAD_FN_MINIMUM:
        EACH(T, (x[i] <= y[i]) | isnan(x[i]) ? x[i] : y[i]);
        break;
    case LAD_FN_LESS:
        EACH(uint8_t, x[i] < y[i]);
        break;
    default:
        TYPED(elementary)(span->function, out, x, y, count);
    }
}

#else

/* The functions that the C library computes, an element at a time. */
static T TYPED(evaluate)(lad_function function, const T *x, const T *y, int64_t i)
{
    switch (function) {
    case LAD_FN_DIVIDE:
        return x[i] / y[i];
    case LAD_FN_POWER:
        return (T)complex_power(x[i], y[i]);
    case LAD_FN_SQRT:
        return MATH(csqrt)(x[i]);
    case LAD_FN_EXP:
        return MATH(cexp)(x[i]);
    case LAD_FN_LOG:
        return MATH(clog)(x[i]);
    case LAD_FN_SIN:
        return MATH(csin)(x[i]);
    case LAD_FN_COS:
        return MATH(ccos)(x[i]);
    default:
        return (T)lad_cpu_phase(x[i]);
    }
}

LAD_CPU_CLONED static void TYPED(arithmetic)(const lad_cpu_span *span)
{
    const int64_t count = span->count;
    const R *x = span->in[0], *y = span->in[1];
    R *out = span->out;
    lad_cpu_span parts = *span;
    parts.count *= 2;
    switch (span->function) {
    case LAD_FN_ADD:
    case LAD_FN_SUBTRACT:
    case LAD_FN_NEGATIVE:
        REAL_TYPED(arithmetic)(&parts);
        break;
    case LAD_FN_MULTIPLY: /* as NumPy does it, without C's recovery of infinities */
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++) {
            const R a = x[2 * i], b = x[2 * i + 1], c = y[2 * i], d = y[2 * i + 1];
            /* Where the product fits, its terms can be out of range by a factor under 2. */
            const R real = a * c - b * d, imaginary = a * d + b * c, p = a / 2, q = b / 2;
            const R real_by_halves = 2 * (p * c - q * d), imaginary_by_halves = 2 * (p * d + q * c);
            out[2 * i] = MATH(fabs)(real) == INFINITY ? real_by_halves : real;
            out[2 * i + 1] = MATH(fabs)(imaginary) == INFINITY ? imaginary_by_halves : imaginary;
        }
        break;
    case LAD_FN_CONJ:
        LAD_CPU_SIMD
        for (int64_t i = 0; i < count; i++) {
            out[2 * i] = x[2 * i];
            out[2 * i + 1] = -x[2 * i + 1];
        }
        break;
    case LAD_FN_ABS:
        EACH(R, MATH(hypot)(x[2 * i], x[2 * i + 1]));
        break;
    case LAD_FN_REAL:
        EACH(R, x[2 * i]);
        break;
    case LAD_FN_IMAG:
        EACH(R, x[2 * i + 1]);
        break;
    case LAD_FN_ISFINITE:
        EACH(uint8_t, (MATH(fabs)(x[2 * i]) < INFINITY) & (MATH(fabs)(x[2 * i + 1]) < INFINITY));
        break;
    default:
        for (int64_t i = 0; i < count; i++)
            ((T *)out)[i] = TYPED(evaluate)(span->function, span->in[0], span->in[1], i);
    }
}

#endif
