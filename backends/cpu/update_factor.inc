/* One matrix of UPDATE_FACTOR, in one type. */

#if PARTS == 2
#define MODULUS MATH(cabs)
#define CONJUGATE MATH(conj)
#else
#define MODULUS MATH(fabs)
#define CONJUGATE
#endif

/* out = p x + q y. Complex numbers go by parts, since C's product of them does not vectorise. */
LAD_CPU_INLINE void TYPED(combine)(R *out, T p, const R *x, T q, const R *y)
{
#if PARTS == 2
    out[0] = __real__ p * x[0] - __imag__ p * x[1] + (__real__ q * y[0] - __imag__ q * y[1]);
    out[1] = __real__ p * x[1] + __imag__ p * x[0] + (__real__ q * y[1] + __imag__ q * y[0]);
#else
    *out = p * *x + q * *y;
#endif
}

/* l = p l + q v, and v = r v + s l, with the new l if `chained` and else with the old. */
LAD_CPU_INLINE void TYPED(rotate)(int64_t length, R *restrict l, R *restrict v, T p, T q, T r, T s,
                                  bool chained)
{
    for (int64_t i = 0; i < PARTS * length; i += PARTS) {
        R new_l[PARTS], new_v[PARTS];
        TYPED(combine)(new_l, p, l + i, q, v + i);
        TYPED(combine)(new_v, r, v + i, s, chained ? new_l : l + i);
        for (int part = 0; part < PARTS; part++) {
            l[i + part] = new_l[part];
            v[i + part] = new_v[part];
        }
    }
}

LAD_CPU_CLONED __attribute__((optimize("O3"))) static void TYPED(update_factor)(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    args->info[item->index] = 0;
    for (int64_t j = 0; j < args->n; j++) {
        T *l = LAD_CPU_MATRIX(item, a) + j * (args->a.ld + 1);
        for (int64_t t = 0; t < args->k; t++) {
            T *v = LAD_CPU_MATRIX(item, b) + t * args->b.ld + j;
            const R d = MODULUS(*l), x = MODULUS(*v);
            const bool adds = args->alpha[0] > 0;
            if (!adds && !(d > x)) {
                args->info[item->index] = (int32_t)j + 1;
                return;
            }
            const R root = adds ? MATH(hypot)(d, x) : x == 0 ? d : MATH(sqrt)(d - x) * MATH(sqrt)(d + x);
            if (root == 0)
                continue;
            const T c = *l / root, s = *v / root;
            lad_cpu_pause_point();
            if (adds)
                TYPED(rotate)
            (args->n - j - 1, (R *)(l + 1), (R *)(v + 1), CONJUGATE(c), CONJUGATE(s), c, -s, false);
            else TYPED(rotate)(args->n - j - 1, (R *)(l + 1), (R *)(v + 1), CONJUGATE(c), -CONJUGATE(s),
                               root / d, -*v / d, true);
            *l = root;
        }
    }
}

#undef MODULUS
#undef CONJUGATE
