/* The loops of functions_costly.c in one type. */
#if PARTS == 1

LAD_CPU_INLINE void TYPED(costly_loops)(const lad_cpu_span *span){APPLY(COSTLY_CASE)}

/* Does as much of a block's powers as its elements need. Gives false if it has only left in `raised` what the
 * formula starts from. One loop calls the library either way, so that the neighbours change no result. */
LAD_CPU_INLINE bool TYPED(start_powers)(const lad_cpu_span *span, T *raised)
{
    const int64_t count = span->count & -LAD_CPU_RUN;
    const T *xs = span->in[0], *const ys = span->in[1], first = ys[0];
    T *out = span->out;
    if (TYPED(is_short_power)(first) && lad_cpu_has_one_y(span)) {
        if (first == -1) {
            LOOP(TYPED(short_power)(x, -1), T)
        } else {
            LOOP(TYPED(short_power)(x, first), T)
        }
        return true;
    }
    TYPED(word) is_special = 0;
    for (int64_t i = 0; i < count; i++)
        is_special |= TYPED(is_special_power)(xs[i], ys[i]);
    if (is_special) {
        out = raised;
        LOOP(TYPED(positive_base)(x), T)
        xs = raised;
    }
    LOOP(TYPED(positive_power)(x, y), T)
    return !is_special;
}

LAD_CPU_INLINE void TYPED(loops)(const lad_cpu_span *given)
{
    _Alignas(64) T raised[POWERS_BLOCK];
    lad_cpu_span span = *given;
    span.in[2] = raised;
    if (span.function != LAD_FN_POWER || !TYPED(start_powers)(&span, raised))
        TYPED(costly_loops)(&span);
}

#endif
