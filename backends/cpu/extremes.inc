/* The search in elements that are read as W, a signed integer of their width. */

static W *TYPED(keys_of)(const lad_cpu_group *g, const void *state)
{
    return (W *)((int64_t *)state + g->width);
}

LAD_CPU_INLINE W TYPED(key)(lad_order order, W bits)
{
    return LAD_ORDER_KEY(W, order, bits);
}

LAD_CPU_INLINE W TYPED(greater)(W a, W b)
{
    return (W)(a > b ? a : b);
}

LAD_CPU_INLINE void TYPED(keep_better)(W *best, int64_t *best_place, W key, int64_t place)
{
    const int64_t earlier = place < *best_place ? place : *best_place;
    *best_place = key > *best ? place : key == *best ? earlier : *best_place;
    *best = TYPED(greater)(key, *best);
}

#define LANES ((int)(ROW_BYTES / sizeof(W)))

/* The greatest key of each lane, in a run that has one for each. The last ones overlap those before. */
LAD_CPU_INLINE void TYPED(search_lanes)(lad_order order, const W *x, int count, W *restrict lanes)
{
    LAD_CPU_SIMD
    for (int k = 0; k < LANES; k++)
        lanes[k] = TYPED(key)(order, x[count - LANES + k]);
    for (const W *end = x + count - LANES; x < end; x += LANES) {
        LAD_CPU_SIMD
        for (int k = 0; k < LANES; k++)
            lanes[k] = TYPED(greater)(TYPED(key)(order, x[k]), lanes[k]);
    }
}

/* The place of the first key that reaches `most`, among those from `from` on. There is one. */
LAD_CPU_INLINE int TYPED(first_of)(lad_order order, const W *x, int from, int count, W most)
{
    int first = count - 1;
    for (int i = from; i < count; i++) {
        const int at = TYPED(key)(order, x[i]) >= most ? i : count;
        first = at < first ? at : first;
    }
    return first;
}

/* The same from the start. As a rule only one lane has such a key, and the others need not be read again. */
LAD_CPU_INLINE int TYPED(first_by_lanes)(lad_order order, const W *x, int count, const W *lanes, W most)
{
    W reaching = 0, lane = 0;
#pragma GCC unroll 1
    for (int k = 0; k < LANES; k++) {
        reaching = (W)(reaching + (lanes[k] >= most));
        lane = (W)(lane + (lanes[k] >= most ? k : 0));
    }
    for (int i = (int)lane; reaching == 1 && i < count; i += LANES)
        if (TYPED(key)(order, x[i]) >= most)
            return i;
    return TYPED(first_of)(order, x, reaching == 1 ? count - LANES : 0, count, most);
}

/* A run of one result's elements. Their places rise, so only the first of the greatest can matter. */
LAD_CPU_INLINE void TYPED(along)(lad_order order, const W *x, int count, int64_t first_place,
                                 int64_t place_stride, W *best, int64_t *place)
{
    const bool has_lanes = count >= 2 * LANES;
    W lanes[LANES], greatest = (W)~order.top;
    if (has_lanes) {
        TYPED(search_lanes)(order, x, count, lanes);
#pragma omp simd reduction(max : greatest)
        for (int k = 0; k < LANES; k++)
            greatest = TYPED(greater)(lanes[k], greatest);
    }
    for (int i = 0; i < (has_lanes ? 0 : count); i++)
        greatest = TYPED(greater)(TYPED(key)(order, x[i]), greatest);
    const W most = LAD_ORDER_TIED(W, order, greatest);
    if (!order.gives_place) {
        *best = TYPED(greater)(greatest, *best);
    } else if (most > *best || (most == *best && first_place < *place)) {
        const int first = has_lanes ? TYPED(first_by_lanes)(order, x, count, lanes, most)
                                    : TYPED(first_of)(order, x, 0, count, most);
        TYPED(keep_better)(best, place, most, first_place + first * place_stride);
    }
}

/* One element for each of `count` results. */
LAD_CPU_INLINE void TYPED(across)(lad_order order, const W *x, int64_t count, int64_t place, W *restrict keys,
                                  int64_t *restrict places)
{
    if (!order.gives_place) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = TYPED(greater)(TYPED(key)(order, x[i]), keys[i]);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const W key = TYPED(key)(order, x[i]);
        TYPED(keep_better)(&keys[i], &places[i], LAD_ORDER_TIED(W, order, key), place);
    }
}

CLONED static void TYPED(take_across)(const lad_order *order, int64_t width, const lad_cpu_terms *t, W *keys,
                                      int64_t *places)
{
    for (int64_t row = 0; row < t->count; row++) {
        const W *x = (const W *)t->data + row * t->stride;
        if (t->stride != width)
            lad_cpu_prefetch(x + ROWS_AHEAD * t->stride, width * (int64_t)sizeof(W));
        TYPED(across)(*order, x, width, t->place + row * t->place_stride, keys, places);
    }
}

CLONED static bool TYPED(take)(const lad_cpu_group *g, const lad_cpu_terms *terms, void *state)
{
    const lad_order order = lad_order_of(g->dtype, g->over->reduction);
    const lad_cpu_terms t = *terms;
    const int64_t width = g->width, run = order.gives_place ? SEARCHED_RUN : t.count;
    int64_t *places = state;
    W *keys = TYPED(keys_of)(g, state);
    if (t.across)
        TYPED(take_across)(&order, width, terms, keys, places);
    for (int64_t row = 0; !t.across && row < width; row++)
        for (int64_t done = 0; done < t.count; done += run)
            TYPED(along)
    (order, (const W *)t.data + row * t.stride + done, (int)lad_least(run, t.count - done),
     t.place + done * t.place_stride, t.place_stride, &keys[row], &places[row]);
    /* One true element settles "any", and one false "all". */
    return order.is_bool && !order.gives_place && width == 1 &&
           keys[0] == TYPED(greater)(TYPED(key)(order, 0), TYPED(key)(order, 1));
}

LAD_CPU_CLONED static void TYPED(start)(const lad_cpu_group *g, void *state)
{
    const lad_order order = lad_order_of(g->dtype, g->over->reduction);
    const int64_t width = g->width;
    W *keys = TYPED(keys_of)(g, state);
    for (int64_t i = 0; i < width; i++)
        keys[i] = (W)~order.top;
    for (int64_t i = 0; i < (order.gives_place ? width : 0); i++)
        ((int64_t *)state)[i] = INT64_MAX;
}

static void TYPED(join)(const lad_cpu_group *g, void *state, const void *later)
{
    W *keys = TYPED(keys_of)(g, state);
    const W *others = TYPED(keys_of)(g, later);
    for (int64_t i = 0; i < g->width; i++) {
        if (lad_reduction_gives_place(g->over->reduction))
            TYPED(keep_better)(&keys[i], (int64_t *)state + i, others[i], ((const int64_t *)later)[i]);
        else
            keys[i] = TYPED(greater)(others[i], keys[i]);
    }
}

LAD_CPU_CLONED static void TYPED(finish)(lad_cpu_group *g, void *results)
{
    const lad_order order = lad_order_of(g->dtype, g->over->reduction);
    const int64_t width = g->width;
    lad_cpu_state state;
    g->total(g, &state);
    const W *keys = TYPED(keys_of)(g, &state);
    if (order.gives_place)
        memcpy(results, &state, (size_t)width * sizeof(int64_t));
    for (int64_t i = 0; i < (order.gives_place ? 0 : width); i++)
        ((W *)results)[i] = LAD_ORDER_BITS(W, order, keys[i]);
}

static const lad_cpu_reducer TYPED(reducer) = {TYPED(start), TYPED(take), TYPED(join), TYPED(finish),
                                               .least_row = 16};

#undef LANES
#undef CLONED
#undef W
#undef TYPED
