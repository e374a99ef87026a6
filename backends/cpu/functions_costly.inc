/* The loops of functions_costly.c in one type. */
#if PARTS == 1

LAD_CPU_CLONED_WIDE static void TYPED(costly_loops)(const lad_cpu_span *span){APPLY(COSTLY_CASE)}

/* Leaves out the parts of the formula that no element needs. */
LAD_CPU_CLONED_WIDE static void TYPED(power_loops)(const lad_cpu_span *span)
{
    const int64_t count = span->count & -LAD_CPU_RUN;
    const T *const xs = span->in[0], *const ys = span->in[1], first = ys[0];
    T *const out = span->out;
    const bool is_short = TYPED(is_short_power)(first);
    TYPED(word) is_mixed = 0;
    if (is_short) {
        is_mixed = !lad_cpu_has_one_y(span);
    } else {
        for (int64_t i = 0; i < count; i++)
            is_mixed |= TYPED(is_special_power)(xs[i], ys[i]);
    }
    if (is_mixed) {
        TYPED(costly_loops)(span);
    } else if (!is_short) {
        LOOP(TYPED(positive_power)(x, y), T)
    } else if (first == -1) {
        LOOP(TYPED(short_power)(x, -1), T)
    } else {
        LOOP(TYPED(short_power)(x, first), T)
    }
}

#endif
