/* MAP's formulas in one floating type. */

#if PARTS == 1

LAD_CPU_INLINE T TYPED(power)(T x, T y)
{
    return MATH(pow)(x, y);
}

LAD_CPU_CLONED static void TYPED(loops)(const lad_cpu_span *span){APPLY(REAL_CASE)}

LAD_CPU_CLONED static bool TYPED(all_two)(const T *x, int64_t count)
{
    int others = 0;
    for (int64_t i = 0; i < count; i++)
        others += x[i] != 2;
    return others == 0;
}

/* The library's vector forms get only whole multiples of VECTOR_RUN elements. */
__attribute__((noinline)) static void TYPED(calling_loops)(const lad_cpu_span *given)
{
    lad_cpu_span span = *given;
    if (span.function == LAD_FN_POWER && TYPED(all_two)(span.in[1], span.count)) {
        span.function = LAD_FN_MULTIPLY;
        span.in[1] = span.in[0];
        TYPED(loops)(&span);
        return;
    }
    const int64_t rest = span.count % VECTOR_RUN, whole = span.count -= rest;
    if (whole > 0)
        TYPED(loops)(&span);
    if (rest == 0)
        return;
    T padded[LAD_COUNT_OF(span.in)][VECTOR_RUN], results[VECTOR_RUN];
    for (int input = 0; input < lad_function_facts_of(span.function).inputs; input++) {
        for (int i = 0; i < VECTOR_RUN; i++)
            padded[input][i] = 1;
        span.in[input] = memcpy(padded[input], (const T *)span.in[input] + whole, (size_t)rest * sizeof(T));
    }
    span.count = VECTOR_RUN;
    span.out = results;
    TYPED(loops)(&span);
    const size_t bytes = lad_dtype_bytes(span.out_dtype);
    memcpy((char *)given->out + (size_t)whole * bytes, results, (size_t)rest * bytes);
}

static void TYPED(apply)(const lad_cpu_span *span)
{
    if (lad_function_facts_of(span->function).effort == LAD_EFFORT_CALLS)
        TYPED(calling_loops)(span);
    else if (span->function == LAD_FN_CONJ || span->function == LAD_FN_REAL)
        memmove(span->out, span->in[0], (size_t)span->count * sizeof(T));
    else
        TYPED(loops)(span);
}

#else

/* As NumPy does it, without C's recovery of infinities. */
LAD_CPU_INLINE T TYPED(product)(T x, T y)
{
    const R a = RE(x), b = IM(x), c = RE(y), d = IM(y);
    /* Where the product fits, its terms can be out of range by a factor under 2. */
    const R real = a * c - b * d, imaginary = a * d + b * c, p = a / 2, q = b / 2;
    const R real_by_halves = 2 * (p * c - q * d), imaginary_by_halves = 2 * (p * d + q * c);
    return LAD_CPU_COMPLEX(MATH(fabs)(real) == INFINITY ? real_by_halves : real,
                           MATH(fabs)(imaginary) == INFINITY ? imaginary_by_halves : imaginary);
}

LAD_CPU_INLINE T TYPED(conjugate)(T z)
{
    return MATH(conj)(z);
}

LAD_CPU_INLINE T TYPED(power)(T x, T y)
{
    return (T)complex_power(x, y);
}

LAD_CPU_INLINE T TYPED(phase)(T z)
{
    return (T)lad_cpu_phase(z);
}

LAD_CPU_CLONED static void TYPED(apply)(const lad_cpu_span *span)
{
    APPLY(COMPLEX_CASE)
}

#endif
