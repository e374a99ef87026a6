/* The loops of functions_real.c in one type. */
#if PARTS == 1

LAD_CPU_CLONED_WIDE static void TYPED(plain_loops)(const lad_cpu_span *span){APPLY(PLAIN_CASE)}

/* A block of a function whose formula has FMOD. */
LAD_CPU_CLONED_WIDE static void TYPED(dividing_loops)(const lad_cpu_span *span)
{
    const int64_t count = span->count & -LAD_CPU_RUN;
    const T *x = span->in[0], *y = span->in[1];
    T rests[LAD_CPU_BLOCK];
    int hard = 0;
    for (int64_t i = 0; i < count; i++) {
        rests[i] = (T)quick_fmod(x[i], y[i]);
        hard |= isnan(rests[i]);
    }
    if (hard) /* longer quotients, in two steps */
        for (int64_t i = 0; i < count; i++)
            rests[i] = (T)quick_fmod(quick_fmod(x[i], y[i] * 0x1p25), y[i]);
    for (int64_t i = 0; hard && i < count; i++)
        if (isnan(rests[i]))
            rests[i] = (T)long_fmod(x[i], y[i]);
    lad_cpu_span with_rests = *span;
    with_rests.in[2] = rests;
    TYPED(plain_loops)(&with_rests);
}

static void TYPED(divide_block)(const lad_cpu_span *span)
{
    lad_cpu_in_runs(TYPED(dividing_loops), span);
}

#endif
