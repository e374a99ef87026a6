/* The search in elements that are read as W, a signed integer of their width. */

LAD_CPU_INLINE W TYPED(key)(lad_order order, W bits)
{
    return LAD_ORDER_KEY(W, order, bits);
}

/* A run of one output's elements. Their places rise, so only the first of the greatest can matter. */
LAD_CPU_INLINE void TYPED(along)(lad_order order, const W *x, int64_t stride, int count, int64_t place,
                                 int64_t place_stride, extremes *best)
{
    W most = TYPED(key)(order, *x);
    for (int i = 0; i < count; i++) {
        const W key = TYPED(key)(order, x[i * stride]);
        most = (W)(key > most ? key : most);
    }
    if (order.gives_place)
        most = LAD_ORDER_TIED(W, order, most);
    if (!beats(most, place, best->keys[0], best->places[0]))
        return;
    int first = order.gives_place ? count : 0;
    for (int i = 0; i < (order.gives_place ? count : 0); i++) {
        const int at = TYPED(key)(order, x[i * stride]) >= most ? i : count;
        first = at < first ? at : first;
    }
    keep_better(best, 0, most, place + first * place_stride);
}

/* One element for each of `count` outputs. */
LAD_CPU_INLINE void TYPED(across)(lad_order order, const W *x, int64_t stride, int count, int64_t place,
                                  W *restrict keys, int64_t *restrict places)
{
    if (!order.gives_place) {
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) {
            const W key = TYPED(key)(order, x[i * stride]);
            keys[i] = (W)(key > keys[i] ? key : keys[i]);
        }
        return;
    }
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        const W own = TYPED(key)(order, x[i * stride]), key = LAD_ORDER_TIED(W, order, own), old = keys[i];
        const int64_t old_place = places[i], earlier = place < old_place ? place : old_place;
        places[i] = key > old ? place : key == old ? earlier : old_place;
        keys[i] = (W)(key > old ? key : old);
    }
}

LAD_CPU_CLONED static void TYPED(search)(const group *g, int64_t first, int64_t end, void *state)
{
    extremes *best = state;
    const reduce_job *job = g->job;
    const lad_order order = job->order;
    const int rank = job->args->reduced_rank;
    const int64_t stride = job->lane_stride, place_stride = job->args->place_stride[rank - 1];
    W keys[LANES];
    for (int i = 0; i < g->outputs; i++) {
        best->keys[i] = ~order.top;
        keys[i] = (W)~order.top;
        best->places[i] = INT64_MAX;
    }
    for (int64_t step = first; step < end; step++) {
        const W *x = (const W *)g->in + lad_cpu_offset(step, rank, job->step_shape, job->step_stride);
        const int64_t place =
            order.gives_place ? lad_cpu_offset(step, rank, job->step_shape, job->step_place) : step;
        const int count = job->across ? g->outputs : run_length(job, step, job->step_shape[rank - 1]);
        if (job->across && stride == 1)
            TYPED(across)(order, x, 1, count, place, keys, best->places);
        else if (job->across)
            TYPED(across)(order, x, stride, count, place, keys, best->places);
        else if (stride == 1)
            TYPED(along)(order, x, 1, count, place, place_stride, best);
        else
            TYPED(along)(order, x, stride, count, place, place_stride, best);
    }
    for (int i = 0; job->across && i < g->outputs; i++)
        best->keys[i] = (int64_t)keys[i];
}

static void TYPED(store)(const group *g, const extremes *best, int64_t to, int64_t stride)
{
    for (int i = 0; i < g->outputs; i++)
        ((W *)g->job->args->out)[to + i * stride] = (W)lad_order_bits(&g->job->order, best->keys[i]);
}

#undef W
#undef TYPED
