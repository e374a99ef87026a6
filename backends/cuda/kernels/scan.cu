/* SCAN. A team of threads goes down a segment of a column. Columns are cut into segments only if they are too
 * few to fill the GPU; a first pass then finds each segment's total, and the totals become carries.
 *
 * Every step joins a finished run to the exact last result before it, as backends/running.h asks. The usual
 * scans of a warp and of a device do not, so their sums can fall. */
#include "backends/cuda/kernels/words.cuh"
#include "backends/running.h"

using namespace lad;

namespace
{

/* The neighbouring elements that a thread has at a time. */
constexpr int ITEMS = 4;
constexpr int64_t LEAST_STEPS = 8, WANTED_THREADS = 1 << 18;
/* From this many columns side by side, a thread for each reads whole lines of memory. */
constexpr int64_t MANY_COLUMNS = 8;
/* More segments than this get their carries in groups, and the groups theirs. */
constexpr int64_t MOST_UNGROUPED = 16;

/* These are not inlined, which would take several times as long to compile. */
LAD_CALLED c128 widened(word128 word, lad_dtype dtype)
{
    return number_in(word, dtype);
}

LAD_CALLED void put_number(void *out, int64_t offset, lad_dtype dtype, c128 number)
{
    put_word(out, offset, bytes_of(dtype), rounded_to(dtype, number));
}

LAD_CALLED lad_scaled product_of(lad_scaled x, lad_scaled y, bool is_complex)
{
    return lad_scaled_product(x, y, is_complex);
}

LAD_CALLED double unscaled(double part, int64_t scale)
{
    return lad_unscaled(part, scale);
}

LAD_CALLED uint64_t exact_step(lad_scan_kind kind, uint64_t earlier, uint64_t later)
{
    return lad_exact_step(kind, earlier, later);
}

template <class T> LAD_DEVICE T from_lane(T value, int lane, int threads)
{
    return __shfl_sync(WHOLE_WARP, value, lane, threads);
}

/* The three kinds of scan. Each has the type that it carries, and what the kernels do with it. */
struct summing {
    using carry = lad_split_sum;
    lad_dtype dtype;

    LAD_DEVICE carry empty() const
    {
        return {LAD_EMPTY_SUM, LAD_EMPTY_SUM};
    }
    /* No narrower dtype has large terms, but for infinities, which either part can hold. */
    LAD_DEVICE carry load(word128 word) const
    {
        const double term = widened(word, dtype).re;
        return dtype == LAD_F64 ? lad_split_term(term) : carry{term, LAD_EMPTY_SUM};
    }
    LAD_DEVICE carry join(carry x, carry y) const
    {
        return {x.small + y.small, dtype == LAD_F64 ? x.large + y.large : LAD_EMPTY_SUM};
    }
    LAD_DEVICE carry shuffle(carry x, int lane, int threads) const
    {
        return {from_lane(x.small, lane, threads),
                dtype == LAD_F64 ? from_lane(x.large, lane, threads) : x.large};
    }
    LAD_DEVICE void store(void *out, int64_t at, carry x) const
    {
        put_number(out, at, dtype, {lad_joined_sum(x.small, x.large), 0});
    }
};

struct multiplying {
    using carry = lad_scaled;
    lad_dtype dtype;

    LAD_DEVICE carry empty() const
    {
        return {1, 0, 0};
    }
    LAD_DEVICE carry load(word128 word) const
    {
        const c128 x = widened(word, dtype);
        return lad_scaled_of(x.re, x.im, 0);
    }
    LAD_DEVICE carry join(carry x, carry y) const
    {
        return product_of(x, y, is_in(dtype, LAD_DTYPES_COMPLEX));
    }
    LAD_DEVICE carry shuffle(carry x, int lane, int threads) const
    {
        return {from_lane(x.re, lane, threads), from_lane(x.im, lane, threads),
                from_lane(x.scale, lane, threads)};
    }
    LAD_DEVICE void store(void *out, int64_t at, carry x) const
    {
        put_number(out, at, dtype, {unscaled(x.re, x.scale), unscaled(x.im, x.scale)});
    }
};

struct stepping {
    using carry = uint64_t;
    lad_dtype dtype;
    lad_scan_kind kind;

    LAD_DEVICE carry empty() const
    {
        return lad_exact_start(kind);
    }
    LAD_DEVICE carry load(word128 word) const
    {
        if (is_in(dtype, LAD_DTYPES_FLOATING))
            return word_of(widened(word, dtype).re).low;
        return dtype == LAD_BOOL ? word.low != 0
                                 : extended(word.low, bytes_of(dtype), is_in(dtype, LAD_DTYPES_SIGNED));
    }
    LAD_DEVICE carry join(carry x, carry y) const
    {
        return exact_step(kind, x, y);
    }
    LAD_DEVICE carry shuffle(carry x, int lane, int threads) const
    {
        return from_lane(x, lane, threads);
    }
    LAD_DEVICE void store(void *out, int64_t at, carry bits) const
    {
        if (is_in(dtype, LAD_DTYPES_FLOATING))
            put_number(out, at, dtype, {value_in<double>({bits, 0}), 0});
        else
            put_bits(out, at, bytes_of(dtype), bits);
    }
};

/* Carries lie as [block, segment, column], and after them those of the groups as [block, group, column]. */
struct division {
    teams workers;
    int64_t rows; /* of a segment */
    divisor inner, segments, group_size, groups;
};

division division_of(const lad_scan_args &args)
{
    const int threads = args.inner >= MANY_COLUMNS ? 1 : power_of_two(pieces(args.length, ITEMS), WARP);
    const int64_t step = (int64_t)threads * ITEMS, columns = args.outer * args.inner;
    const int64_t wanted = most<int64_t>(WANTED_THREADS / threads / columns, 1),
                  steps = pieces(args.length, step);
    const int64_t rows = step * least(steps, most(pieces(steps, wanted), LEAST_STEPS));
    const int64_t segments = pieces(args.length, rows);
    const int64_t group_size = segments > MOST_UNGROUPED ? (int64_t)sqrt((double)segments) + 1 : segments;
    return {{columns * segments, threads}, rows,
            divisor_of(args.inner),        divisor_of(segments),
            divisor_of(group_size),        divisor_of(pieces(segments, group_size))};
}

/* Scans the team's elements. The upper half of ever larger sets of threads takes the lower half's last result
 * (Sklansky, 1960). */
template <class Scan>
LAD_DEVICE void scan_team(const Scan &scan, typename Scan::carry (&x)[ITEMS], int thread, int threads)
{
#pragma unroll
    for (int i = 1; i < ITEMS; i++)
        x[i] = scan.join(x[i - 1], x[i]);
#pragma unroll 1
    for (int half = 1; half < threads; half *= 2) {
        const auto before = scan.shuffle(x[ITEMS - 1], (thread & ~half) | (half - 1), threads);
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            if (thread & half)
                x[i] = scan.join(before, x[i]);
    }
}

/* Writes the segments' totals to `carries`, or with `stores` the results. */
template <class Scan>
__global__ void __launch_bounds__(BLOCK)
    segments_kernel(Scan scan, lad_scan_args args, division cut, typename Scan::carry *carries, bool stores)
{
    using carry = typename Scan::carry;
    const int threads = cut.workers.threads;
    cut.workers.for_each_one([&](int64_t item, int thread, bool is_active) {
        int64_t block = item;
        const int64_t column = cut.inner.take_remainder(block), segment = cut.segments.take_remainder(block);
        const int64_t of_group = cut.workers.count +
                                 (block * cut.groups.value + segment / cut.group_size.value) * args.inner +
                                 column;
        const int levels = !stores || cut.segments.value == 1 ? 0 : cut.groups.value == 1 ? 1 : 2;
        carry so_far = scan.empty();
#pragma unroll 1
        for (int64_t done = 0; done < cut.rows; done += (int64_t)threads * ITEMS) {
            const int64_t row = segment * cut.rows + done + (int64_t)thread * ITEMS,
                          at = row * args.inner + column;
            int64_t offsets[ITEMS];
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                offsets[i] = block * args.in_stride + least(row + i, args.length - 1) * args.inner + column;
            word128 words[ITEMS];
            get_words<true>(words, args.in, offsets, bytes_of(scan.dtype));
            carry x[ITEMS];
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                x[i] = row + i < args.length ? scan.load(words[i]) : scan.empty();
            scan_team(scan, x, thread, threads);
#pragma unroll 1
            for (int level = 0; level <= levels; level++) {
                const carry before = level == 0 ? so_far : carries[level == 1 ? item : of_group];
#pragma unroll
                for (int i = 0; i < ITEMS; i++)
                    x[i] = scan.join(before, x[i]);
                if (level == 0)
                    so_far = threads > 1 ? scan.shuffle(x[ITEMS - 1], threads - 1, threads) : x[ITEMS - 1];
            }
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                if (stores && is_active && row + i < args.length)
                    scan.store(args.out, block * args.out_stride + at + i * args.inner, x[i]);
        }
        if (!stores && is_active && thread == 0)
            carries[item] = so_far;
    });
}

/* Replaces each of a column's `length` totals by that of those before it in its group of `size`. Writes each
 * group's own to `sums`, unless that is NULL. */
template <class Scan>
__global__ void carries_kernel(Scan scan, typename Scan::carry *totals, typename Scan::carry *sums,
                               int64_t count, divisor inner, divisor groups, int64_t length, int64_t size)
{
    using carry = typename Scan::carry;
    for_each(count, [&](int64_t item) {
        int64_t block = item;
        const int64_t column = inner.take_remainder(block), first = groups.take_remainder(block) * size;
        carry before = scan.empty(), *own = totals + block * length * inner.value + column,
              next = own[first * inner.value];
#pragma unroll 1
        for (int64_t i = first, end = least(first + size, length); i < end; i++) {
            const carry total = next;
            next = own[least(i + 1, end - 1) * inner.value];
            own[i * inner.value] = before;
            before = scan.join(before, total);
        }
        if (sums)
            sums[item] = before;
    });
}

template <class Scan> cudaError_t run(cudaStream_t stream, const lad_call *call, Scan scan)
{
    using carry = typename Scan::carry;
    const lad_scan_args &args = *call->scan;
    const division cut = division_of(args);
    const int64_t columns = args.outer * args.inner, groups = cut.groups.value;
    carry *const none = nullptr,
                 *carries = cut.segments.value > 1 ? static_cast<carry *>(call->workspace) : none;
    carry *of_groups = groups > 1 ? carries + cut.workers.count : none;
    if (carries) {
        LAD_TRY_LAUNCH(segments_kernel<Scan>, cut.workers.shape(), stream, scan, args, cut, carries, false);
        LAD_TRY_LAUNCH(carries_kernel<Scan>, threads_for(columns * groups), stream, scan, carries, of_groups,
                       columns * groups, cut.inner, cut.groups, cut.segments.value, cut.group_size.value);
    }
    if (of_groups)
        LAD_TRY_LAUNCH(carries_kernel<Scan>, threads_for(columns), stream, scan, of_groups, none, columns,
                       cut.inner, divisor_of(1), groups, groups);
    return LAD_ENQUEUE(segments_kernel<Scan>, cut.workers.shape(), stream, scan, args, cut, carries, true);
}

} // namespace

size_t lad_kernel_scan_bytes(const lad_call *call)
{
    const division cut = division_of(*call->scan);
    const int64_t carries = cut.workers.count + call->scan->outer * call->scan->inner * cut.groups.value;
    return cut.segments.value > 1 ? (size_t)carries * sizeof(lad_scaled) : 0;
}

cudaError_t lad_kernel_scan(cudaStream_t stream, const lad_call *call)
{
    const lad_dtype dtype = call->dtype;
    const lad_scan_kind kind = lad_scan_kind_of(call->scan->reduction, dtype);
    if (kind == LAD_SCAN_SUM)
        return run(stream, call, summing{dtype});
    if (kind == LAD_SCAN_PRODUCT)
        return run(stream, call, multiplying{dtype});
    return run(stream, call, stepping{dtype, kind});
}
