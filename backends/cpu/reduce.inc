/* The loops of REDUCE's sums in one type. */

LAD_CPU_INLINE double TYPED(squared_modulus)(const R *x, double scale)
{
    double sum = x[0] * scale * (x[0] * scale);
    if (PARTS == 2)
        sum += x[1] * scale * (x[1] * scale);
    return sum;
}

LAD_CPU_INLINE double TYPED(modulus)(const R *x)
{
    if (PARTS == 1)
        return fabs((double)x[0]);
    return sizeof *x == 8 ? MATH(hypot)(x[0], x[1]) : sqrt(TYPED(squared_modulus)(x, 1));
}

/* `step` counts reals. */
LAD_CPU_INLINE void TYPED(accumulate_by)(lad_reduction reduction, double *restrict sums, const R *x,
                                         int64_t step, int64_t count, double scale)
{
    if (reduction == LAD_REDUCE_SUM) {
        for (int64_t i = 0; i < count; i++)
            for (int part = 0; part < PARTS; part++)
                sums[i * PARTS + part] += x[i * step + part] * scale;
    } else if (reduction == LAD_REDUCE_SUM_ABS) {
        for (int64_t i = 0; i < count; i++)
            sums[i] += TYPED(modulus)(x + i * step);
    } else {
        for (int64_t i = 0; i < count; i++)
            sums[i] += TYPED(squared_modulus)(x + i * step, scale);
    }
}

LAD_CPU_CLONED static void TYPED(accumulate)(lad_reduction reduction, double *restrict sums, const void *in,
                                             int64_t stride, int64_t count, double scale)
{
    if (stride == 1)
        TYPED(accumulate_by)(reduction, sums, in, PARTS, count, scale);
    else
        TYPED(accumulate_by)(reduction, sums, in, stride * PARTS, count, scale);
}

#if PARTS == 1

/* Writes `count` results of `parts` reals each. `first` and `stride` count results. */
static void TYPED(store)(void *out, int64_t first, int64_t stride, const double *sums, int64_t count,
                         int parts)
{
    for (int part = 0; part < parts; part++)
        for (int64_t i = 0; i < count; i++)
            ((R *)out)[(first + i * stride) * parts + part] = (R)sums[i * parts + part];
}

#endif
