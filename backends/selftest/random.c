/* The case of RANDOM. */
#include "protocol/random.h"
#include "backends/selftest/cases.h"

void lad_case_random(lad_trial *t)
{
    lad_random_args *args = &t->random;
    args->uniform = lad_choose(t, "uniform", 2);
    args->seed = (uint64_t)lad_draw_below(t, INT64_MAX) * 2;
    args->count = lad_extents_of(t).elements;
    lad_test_operand *out = lad_vector_new(t, "out", t->dtype, args->count);
    args->out = out->device.data;
    for (int64_t i = 0; i < args->count; i++) {
        double parts[2];
        if (args->uniform)
            lad_draw_uniform(args->seed, (uint64_t)i, 1 - ilogb(lad_epsilon(t->dtype)), parts);
        else
            lad_draw_normal(args->seed, (uint64_t)i, t->is_complex, parts);
        lad_expect(out, i, LAD_NUMBER(parts[0], parts[1]),
                   args->uniform ? LAD_SAME_BYTES : lad_rounding(t, 1));
    }
}
