/* SEQUENCE. A product is a statement of its own, which in ISO C is never fused with a sum. */
#include "backends/cpu/cpu.h"
#include "protocol/half.h"

/* Counting within a tile takes 32 bits, which vector units can convert. */
#define TILE 1024

LAD_CPU_INLINE void fill_part(const lad_sequence_args *args, int part, int64_t first, int count,
                              double *values)
{
    const double start = args->start[part], step = args->step[part], scale = args->scale;
    if (args->single) {
        LAD_CPU_SIMD
        for (int i = 0; i < count; i++) {
            const float product = (float)((double)first + i) * (float)step;
            values[i] = (product + (float)start) * scale;
        }
    } else {
        LAD_CPU_SIMD
        for (int i = 0; i < count; i++) {
            const double product = ((double)first + i) * step;
            values[i] = (product + start) * scale;
        }
    }
}

#define STORE(type, parts, value)       \
    for (int64_t i = 0; i < count; i++) \
    ((type *)args->out)[(first + i) * (parts) + part] = (type)(value)

LAD_CPU_CLONED static void fill_floating(const lad_sequence_args *args, lad_dtype dtype, int part,
                                         int64_t first, int64_t count)
{
    double values[TILE];
    fill_part(args, part, first, (int)count, values);
    if (dtype == LAD_F64)
        STORE(double, 1, values[i]);
    else if (dtype == LAD_F32)
        STORE(float, 1, values[i]);
    else if (dtype == LAD_C128)
        STORE(double, 2, values[i]);
    else if (dtype == LAD_C64)
        STORE(float, 2, values[i]);
    else
        STORE(uint16_t, 1,
              dtype == LAD_F16 ? lad_f16_from_double(values[i]) : lad_bf16_from_double(values[i]));
}

LAD_CPU_CLONED static void fill_integers(const lad_sequence_args *given, size_t bytes, int64_t first,
                                         int64_t count)
{
    const lad_sequence_args copy = *given, *args = &copy; /* which no store can change */
    const uint64_t step = args->integer_step, start = args->integer_start + (uint64_t)first * step;
    const int part = 0;
    if (bytes == 8)
        STORE(uint64_t, 1, start + (uint64_t)i * step);
    else if (bytes == 4)
        STORE(uint32_t, 1, start + (uint64_t)i * step);
    else if (bytes == 2)
        STORE(uint16_t, 1, start + (uint64_t)i * step);
    else
        STORE(uint8_t, 1, start + (uint64_t)i * step);
}

static void fill_range(const void *opaque, int64_t first, int64_t end)
{
    const lad_call *call = opaque;
    if (lad_dtype_in(call->dtype, LAD_DTYPES_EXACT)) {
        fill_integers(call->sequence, lad_dtype_bytes(call->dtype), first, end - first);
        return;
    }
    for (; first < end; first += TILE)
        for (int part = 0; part <= lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX); part++)
            fill_floating(call->sequence, call->dtype, part, first, lad_least(TILE, end - first));
}

LAD_CPU_RUNNER(lad_cpu_run_sequence)
{
    const int64_t count = call->sequence->count;
    lad_cpu_split(context->threads, count, (double)count, fill_range, call);
    return LAD_OK;
}
