/* RANDOM. */
#include "protocol/random.h"
#include "backends/cpu/cpu.h"

#include <float.h>

#define CHUNK INT64_C(256)
/* A draw takes as long as copying about this many elements. */
#define DRAW_COST 16

static void draw_chunks(const void *opaque, int64_t first, int64_t end)
{
    const lad_call *call = opaque;
    const lad_random_args *args = call->random;
    const lad_dtype real = lad_dtype_real(call->dtype);
    const int parts = real == call->dtype ? 1 : 2, digits = real == LAD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    for (int64_t start = first * CHUNK; start < end * CHUNK; start += CHUNK) {
        double drawn[2 * CHUNK];
        const int64_t count = lad_least(CHUNK, args->count - start);
        for (int64_t i = 0; i < count; i++) {
            if (args->uniform)
                lad_draw_uniform(args->seed, (uint64_t)(start + i), digits, drawn + i * parts);
            else
                lad_draw_normal(args->seed, (uint64_t)(start + i), parts == 2, drawn + i * parts);
        }
        lad_cpu_cast(&(lad_cpu_span){LAD_FN_CAST,
                                     LAD_F64,
                                     real,
                                     count * parts,
                                     (char *)args->out + (size_t)start * lad_dtype_bytes(call->dtype),
                                     {drawn}});
    }
}

LAD_CPU_RUNNER(lad_cpu_run_random)
{
    const int64_t count = call->random->count;
    lad_cpu_split(context->threads, lad_cpu_pieces(count, CHUNK), DRAW_COST * (double)count, draw_chunks,
                  call);
    return LAD_OK;
}
