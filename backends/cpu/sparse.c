/* The primitives between sparse entries and a dense tensor. */
#include "backends/cpu/cpu.h"
#include "backends/sparse_entries.h"

#define STEP_ELEMENTS (1 << 16)

static void lower_atomically(int64_t *least, int64_t value)
{
    int64_t seen = __atomic_load_n(least, __ATOMIC_RELAXED);
    while (value < seen &&
           !__atomic_compare_exchange_n(least, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static void check_entries(const void *opaque, int64_t first, int64_t end)
{
    const lad_sparse_args *args = opaque;
    for (int64_t entry = first; entry < end; entry++) {
        if (lad_entry_place(args, entry) == LAD_OUT_OF_BOUNDS)
            lower_atomically(&args->found[LAD_INDEX_OUT_OF_BOUNDS], entry);
        const int order = entry > 0 ? lad_entry_order(args, entry) : 1;
        if (order <= 0)
            lower_atomically(&args->found[order < 0 ? LAD_INDEX_OUT_OF_ORDER : LAD_INDEX_REPEATED], entry);
    }
}

LAD_CPU_RUNNER(lad_cpu_run_check_indices)
{
    lad_sparse_args args = *call->sparse;
    args.index_dtype = call->dtype;
    memset(args.stride, 0, sizeof args.stride); /* there is no dense tensor, and its size may not fit */
    for (int fault = 0; fault < LAD_INDEX_FAULT_COUNT; fault++)
        args.found[fault] = INT64_MAX;
    lad_cpu_split(context->threads, args.count, 4 * (double)args.count * args.rank, check_entries, &args);
    return LAD_OK;
}

static inline void copy_element(void *to, const void *from, size_t bytes)
{
    if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, bytes);
}

/* Writes values[entry * stride] to each entry's place, in order. */
static void write_entries(const lad_sparse_args *args, char *dense, const char *values, int64_t stride,
                          size_t bytes)
{
    for (int64_t entry = 0; entry < args->count; entry++) {
        if (entry % STEP_ELEMENTS == 0)
            lad_cpu_pause_point();
        const int64_t place = lad_entry_place(args, entry);
        if (place != LAD_OUT_OF_BOUNDS)
            copy_element(dense + (size_t)place * bytes, values + (size_t)(entry * stride) * bytes, bytes);
    }
}

/* The sum of halves is a float. */
static inline void add_element(lad_dtype dtype, void *sum, const void *value)
{
#define ADD(type) *(type *)sum += *(const type *)value
    switch (dtype) {
    case LAD_F16:
        *(float *)sum += lad_f16_to_float(*(const uint16_t *)value);
        break;
    case LAD_BF16:
        *(float *)sum += lad_bf16_to_float(*(const uint16_t *)value);
        break;
    case LAD_F32:
        ADD(float);
        break;
    case LAD_F64:
        ADD(double);
        break;
    case LAD_C64:
        ADD(float _Complex);
        break;
    case LAD_C128:
        ADD(double _Complex);
        break;
    case LAD_I8:
    case LAD_U8:
        ADD(uint8_t);
        break;
    case LAD_I16:
    case LAD_U16:
        ADD(uint16_t);
        break;
    case LAD_I32:
    case LAD_U32:
        ADD(uint32_t);
        break;
    case LAD_I64:
    case LAD_U64:
        ADD(uint64_t);
        break;
    case LAD_BOOL:
        *(uint8_t *)sum |= *(const uint8_t *)value != 0;
    }
#undef ADD
}

static void sum_entries(const lad_call *call)
{
    /* A floating sum starts from -0, which changes nothing that is added to it. */
    static const float single_zero[2] = {-0.0F, -0.0F};
    static const double double_zero[2] = {-0.0, -0.0};
    static const uint64_t integer_zero = 0;
    const lad_sparse_args *args = call->sparse;
    const bool half = lad_dtype_in(call->dtype, LAD_DTYPES_HALF);
    const lad_dtype real = half ? LAD_F32 : lad_dtype_real(call->dtype);
    const size_t bytes = lad_dtype_bytes(call->dtype), sum_bytes = half ? sizeof(float) : bytes;
    const void *zero = real == LAD_F32   ? (const void *)single_zero
                       : real == LAD_F64 ? (const void *)double_zero
                                         : &integer_zero;
    char *sums = half ? call->workspace : args->dense;
    write_entries(args, sums, zero, 0, sum_bytes);
    for (int64_t entry = 0; entry < args->count; entry++) {
        if (entry % STEP_ELEMENTS == 0)
            lad_cpu_pause_point();
        const int64_t place = lad_entry_place(args, entry);
        if (place == LAD_OUT_OF_BOUNDS)
            continue;
        void *sum = sums + (size_t)place * sum_bytes;
        add_element(call->dtype, sum,
                    (const char *)args->values + (size_t)(entry * args->values_stride) * bytes);
        if (half)
            ((uint16_t *)args->dense)[place] = call->dtype == LAD_F16 ? lad_f16_from_double(*(float *)sum)
                                                                      : lad_bf16_from_double(*(float *)sum);
    }
}

lad_status lad_cpu_scatter_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                     lad_error *err)
{
    (void)context, (void)err;
    const lad_sparse_args *args = call->sparse;
    int64_t places = 1;
    for (int axis = 0; axis < args->rank; axis++)
        places += (args->shape[axis] - 1) * args->stride[axis];
    const bool sums_halves =
        args->duplicates == LAD_DUPLICATES_SUM && lad_dtype_in(call->dtype, LAD_DTYPES_HALF);
    *bytes = sums_halves ? (size_t)places * sizeof(float) : 0;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_scatter)
{
    const lad_sparse_args *args = call->sparse;
    if (args->duplicates == LAD_DUPLICATES_SUM)
        sum_entries(call);
    else
        write_entries(args, args->dense, args->values, args->values_stride, lad_dtype_bytes(call->dtype));
    return LAD_OK;
}

LAD_CPU_INLINE int64_t skip_zeros_of(size_t bytes, uint64_t mask, const char *line, int64_t step, int64_t i,
                                     int64_t end)
{
    for (; i < end; i++) {
        uint64_t words[2] = {0, 0};
        memcpy(words, line + (size_t)(i * step) * bytes, bytes);
        if ((words[0] | words[1]) & mask)
            break;
    }
    return i;
}

/* The first position from i on that is not zero, or `end`. */
LAD_CPU_INLINE int64_t skip_zeros(size_t bytes, uint64_t mask, const char *line, int64_t step, int64_t i,
                                  int64_t end)
{
    return bytes == 8   ? skip_zeros_of(8, mask, line, step, i, end)
           : bytes == 4 ? skip_zeros_of(4, mask, line, step, i, end)
           : bytes == 2 ? skip_zeros_of(2, mask, line, step, i, end)
           : bytes == 1 ? skip_zeros_of(1, mask, line, step, i, end)
                        : skip_zeros_of(16, mask, line, step, i, end);
}

static void record_entry(const lad_sparse_args *args, int64_t entry, const int64_t *index, const void *value,
                         size_t bytes)
{
    for (int axis = 0; axis < args->rank; axis++)
        ((int64_t *)args->indices)[entry * args->entry_stride + axis * args->axis_stride] =
            index[axis] + args->base;
    copy_element((char *)args->values + (size_t)entry * bytes, value, bytes);
}

/* Counts the elements that are not zero, and records the first `room` of them. */
static int64_t find_nonzero(const lad_sparse_args *args, lad_dtype dtype, int64_t room)
{
    const size_t bytes = lad_dtype_bytes(dtype);
    const uint64_t mask = lad_nonzero_mask(dtype);
    const int last = args->rank - 1;
    const int64_t length = args->shape[last], step = args->stride[last];
    int64_t index[LAD_MAX_RANK] = {0}, found = 0;
    for (int axis = 0; axis >= 0;) {
        const char *line = args->dense;
        for (axis = 0; axis < last; axis++)
            line += (size_t)(index[axis] * args->stride[axis]) * bytes;
        for (int64_t i = 0, end; i < length; i = end) {
            lad_cpu_pause_point();
            end = lad_least(i + STEP_ELEMENTS, length);
            for (; (i = skip_zeros(bytes, mask, line, step, i, end)) < end; i++, found++) {
                index[last] = i;
                if (found < room)
                    record_entry(args, found, index, line + (size_t)(i * step) * bytes, bytes);
            }
        }
        for (axis = last - 1; axis >= 0 && ++index[axis] == args->shape[axis]; axis--)
            index[axis] = 0;
    }
    return found;
}

LAD_CPU_RUNNER(lad_cpu_run_count_nonzero)
{
    /* Any order will do, so a column-major matrix is read as its transpose. */
    const lad_sparse_args *given = call->sparse;
    lad_sparse_args args = *given;
    const int last = args.rank - 1;
    for (int i = 0; i < 2 && last > 0 && given->stride[last - 1] < given->stride[last]; i++) {
        args.shape[last - i] = given->shape[last - 1 + i];
        args.stride[last - i] = given->stride[last - 1 + i];
    }
    args.found[0] = find_nonzero(&args, call->dtype, 0);
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_gather_nonzero)
{
    /* The count may be stale if a client shares the tensor's memory. Exactly that many are written. */
    static const int64_t zeros[LAD_MAX_RANK];
    const lad_sparse_args *args = call->sparse;
    for (int64_t entry = find_nonzero(args, call->dtype, args->count); entry < args->count; entry++)
        record_entry(args, entry, zeros, zeros, lad_dtype_bytes(call->dtype));
    return LAD_OK;
}
