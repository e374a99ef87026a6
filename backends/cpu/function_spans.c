/* Cuts a span into the pieces that the loops of the functions take. */
#include "backends/cpu/functions.h"

/* The elements from `first` on. */
static lad_cpu_span part_of(const lad_cpu_span *span, int64_t first, int64_t count)
{
    lad_cpu_span part = *span;
    part.count = count;
    part.out = (char *)span->out + (size_t)first * lad_dtype_bytes(span->out_dtype);
    for (int i = 0; i < lad_function_facts_of(span->function).inputs; i++)
        part.in[i] = (const char *)span->in[i] + (size_t)first * lad_dtype_bytes(span->dtype);
    return part;
}

__attribute__((noinline)) static void pad_last_run(lad_cpu_loops *loops, const lad_cpu_span *span)
{
    const size_t count = (size_t)span->count % LAD_CPU_RUN, bytes = lad_dtype_bytes(span->dtype);
    lad_cpu_span run = part_of(span, span->count - (int64_t)count, LAD_CPU_RUN);
    _Alignas(64) char in[2][LAD_CPU_RUN * LAD_MAX_ELEMENT_BYTES], results[sizeof *in];
    /* Ordinary numbers, on which no function is slow. */
    const int filler = lad_dtype_in(span->dtype, LAD_DTYPES_EXACT) ? 0 : 0x3f;
    for (int i = 0; i < lad_function_facts_of(span->function).inputs; i++)
        run.in[i] = memcpy(memset(in[i], filler, LAD_CPU_RUN * bytes), run.in[i], count * bytes);
    void *out = run.out;
    run.out = results;
    loops(&run);
    memcpy(out, results, count * lad_dtype_bytes(span->out_dtype));
}

void lad_cpu_in_runs(lad_cpu_loops *loops, const lad_cpu_span *span)
{
    if (span->count >= LAD_CPU_RUN)
        loops(span);
    if (span->count % LAD_CPU_RUN == 0)
        return;
    if (span->count < LAD_CPU_RUN || span->out == span->in[0] || span->out == span->in[1]) {
        pad_last_run(loops, span);
        return;
    }
    /* The last run overlaps the one before, and writes some results again. */
    const lad_cpu_span last = part_of(span, span->count - LAD_CPU_RUN, LAD_CPU_RUN);
    loops(&last);
}

void lad_cpu_in_blocks(lad_cpu_loops *loops, const lad_cpu_span *span, int64_t block)
{
    for (int64_t done = 0; done < span->count; done += block) {
        const lad_cpu_span part = part_of(span, done, lad_least(block, span->count - done));
        loops(&part);
    }
}

LAD_CPU_CLONED_WIDE bool lad_cpu_has_one_y(const lad_cpu_span *span)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    const char *y = span->in[1];
    const int64_t each = (int64_t)lad_dtype_bytes(span->dtype), bytes = span->count * each;
    if (bytes < 16)
        return memcmp(y, y + each, (size_t)(bytes - each)) == 0;
    const word *words = span->in[1];
    uint64_t differs = (words[0] ^ *(const word *)(y + each)) | (words[0] ^ *(const word *)(y + bytes - 8));
    for (int64_t i = 0, count = differs ? 0 : bytes / 8; i < count; i++)
        differs |= words[i] ^ words[0];
    return !differs;
}
