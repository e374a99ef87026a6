/* SCAN. Elements go a tile at a time, by way of the first cache unless they lie packed and have 64 bits.
 * Threads take columns, or, if those are few, stretches of them, whose totals a first pass finds. Both ways
 * give the same bits. */
#include "backends/cpu/cpu.h"
#include "backends/running.h"

#define TILE 2048
#define MOST_LANES 512
/* Fewer columns than this go one at a time. */
#define FEW_LANES 8
/* A sum's runs, and the stretches that they nest in. */
#define RUN 32
#define STRETCH INT64_C(1024)
/* About what a thread does between two pause points. */
#define WAVE_ELEMENTS (MOST_LANES * STRETCH)

/* Of one column, between two stretches. */
typedef union carry {
    uint64_t exact;
    lad_split_sum sum;
    lad_scaled product;
} carry;

typedef struct sums {
    double in_run[MOST_LANES], before_run[MOST_LANES], before_stretch[MOST_LANES];
} sums;

/* Of the columns that go side by side. */
typedef struct state {
    union {
        uint64_t exact[MOST_LANES];
        lad_scaled product[MOST_LANES];
        struct {
            sums small, large;
        };
    };
    bool has_large;
} state;

typedef union tile {
    uint64_t exact[TILE];
    double real[2 * TILE];
} tile;

/* A group is `lanes` neighbouring columns of a block, or all columns of `blocks` small blocks. */
typedef struct scan_job {
    const lad_scan_args *args;
    lad_scan_kind kind;
    lad_dtype dtype, wide;
    int64_t lanes, rows, blocks; /* of a full tile */
    int64_t groups_across, groups;
    /* An item is one group's part of the rows first .. end - 1, cut into parts of `part` rows. */
    int64_t first, end, part;
    carry *carries; /* for each part and column: read, and then moved past the part. May be NULL */
    bool resumes, stores;
} scan_job;

static carry empty_carry(lad_scan_kind kind)
{
    if (kind == LAD_SCAN_SUM)
        return (carry){.sum = {LAD_EMPTY_SUM, LAD_EMPTY_SUM}};
    return kind == LAD_SCAN_PRODUCT ? (carry){.product.re = 1} : (carry){.exact = lad_exact_start(kind)};
}

LAD_CPU_INLINE void set_sum(sums *own, int64_t lane, double before)
{
    own->in_run[lane] = own->before_run[lane] = LAD_EMPTY_SUM;
    own->before_stretch[lane] = before;
}

LAD_CPU_INLINE void set_lane(lad_scan_kind kind, state *own, int64_t lane, const carry *from)
{
    if (kind == LAD_SCAN_SUM) {
        set_sum(&own->small, lane, from->sum.small);
        set_sum(&own->large, lane, from->sum.large);
        own->has_large |= from->sum.large != 0 || !signbit(from->sum.large);
    } else if (kind == LAD_SCAN_PRODUCT) {
        own->product[lane] = from->product;
    } else {
        own->exact[lane] = from->exact;
    }
}

static carry carry_of(lad_scan_kind kind, const state *own, int64_t lane)
{
    if (kind == LAD_SCAN_SUM)
        return (carry){.sum = {own->small.before_stretch[lane], own->large.before_stretch[lane]}};
    return kind == LAD_SCAN_PRODUCT ? (carry){.product = own->product[lane]}
                                    : (carry){.exact = own->exact[lane]};
}

/* A whole run of one or two columns, as runs of two and four elements that nest in it. Gives its sums to
 * `in_run`. */
LAD_CPU_INLINE void sum_run(double *to, const double *from, int lanes, sums *restrict own)
{
    typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
#define OF_LANES(x)                                    \
    {                                                  \
        (x)[0], (x)[lanes - 1], (x)[0], (x)[lanes - 1] \
    }
    const four before_stretch = OF_LANES(own->before_stretch), before_run = OF_LANES(own->before_run);
    const four empty = {LAD_EMPTY_SUM, LAD_EMPTY_SUM, LAD_EMPTY_SUM, LAD_EMPTY_SUM};
    four in_run = empty;
#pragma GCC unroll 16
    for (int i = 0; i < RUN * lanes; i += 4) {
        if (i % 8 == 0) {
            __builtin_prefetch(from + i + TILE, 0, 2);
            __builtin_prefetch(to + i + TILE / 8, 0, 2);
        }
        four x = *(const four *)(from + i);
        if (lanes == 1)
            x += (four){empty[0], x[0], empty[2], x[2]};
        x += (four){empty[0], empty[1], x[2 - lanes], x[1]};
        *(four *)(to + i) = before_stretch + (before_run + (in_run + x));
        in_run += (four){x[4 - lanes], x[3], x[4 - lanes], x[3]};
    }
    for (int lane = 0; lane < lanes; lane++)
        own->in_run[lane] = in_run[lane];
}

/* Columns first .. end - 1 of `rows` rows that are `lanes` wide. The first is row `row` of its block.
 * `nested` is 0, or else `lanes`. */
LAD_CPU_INLINE void sum_columns(double *to, const double *from, int64_t row, int64_t rows, int64_t lanes,
                                int64_t first, int64_t end, int nested, sums *restrict own)
{
    for (const int64_t last = row + rows; row < last;) {
        const int64_t stop = lad_least(last, (row | (RUN - 1)) + 1);
        if (nested && stop - row == RUN) {
            sum_run(to, from, nested, own);
            row = stop, to += RUN * lanes, from += RUN * lanes;
        }
        for (; row < stop; row++, to += lanes, from += lanes) {
            LAD_CPU_SIMD
            for (int64_t lane = first; lane < end; lane++) {
                own->in_run[lane] += from[lane];
                to[lane] = own->before_stretch[lane] + (own->before_run[lane] + own->in_run[lane]);
            }
        }
        for (int64_t lane = first; lane < end && row % RUN == 0; lane++) {
            own->before_run[lane] += own->in_run[lane];
            own->in_run[lane] = LAD_EMPTY_SUM;
            if (row % STRETCH == 0)
                set_sum(own, lane, own->before_stretch[lane] + own->before_run[lane]);
        }
    }
}

LAD_CPU_CLONED static void sum_rows(double *to, const double *from, int64_t row, int64_t rows, int64_t lanes,
                                    sums *own)
{
    if (lanes == 1)
        sum_columns(to, from, row, rows, 1, 0, 1, 1, own);
    else if (lanes == 2)
        sum_columns(to, from, row, rows, 2, 0, 2, 2, own);
    else if (lanes >= FEW_LANES)
        sum_columns(to, from, row, rows, lanes, 0, lanes, 0, own);
    else
        for (int64_t lane = 0; lane < lanes; lane++)
            sum_columns(to, from, row, rows, lanes, lane, lane + 1, 0, own);
}

/* Blocks of one column that are shorter than a run, and so need no carries. */
static void sum_short_blocks(double *to, const double *from, int64_t blocks, int64_t rows)
{
    for (int64_t block = 0; block < blocks; block++, to += rows, from += rows) {
        double sum = to[0] = from[0];
#pragma GCC unroll 4
        for (int64_t row = 1; row < rows; row++)
            to[row] = sum += from[row];
    }
}

LAD_CPU_CLONED_WIDE static bool has_large_term(const double *x, int64_t count)
{
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found += lad_is_large_term(x[i]) ? 1 : 0;
    return found > 0;
}

static void sum_split_rows(double *to, const double *from, int64_t row, int64_t rows, int64_t lanes,
                           state *own)
{
    _Alignas(64) double large[TILE];
    for (int64_t i = 0; i < rows * lanes; i++) {
        const lad_split_sum term = lad_split_term(from[i]);
        to[i] = term.small;
        large[i] = term.large;
    }
    sum_rows(to, to, row, rows, lanes, &own->small);
    sum_rows(large, large, row, rows, lanes, &own->large);
    for (int64_t i = 0; i < rows * lanes; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the first loop has written it */
        to[i] = lad_joined_sum(to[i], large[i]);
}

/* Whether a product needs no scaling. */
LAD_CPU_INLINE bool is_moderate(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (bits << 1 >> 53) - (1023 - 500) < 1000;
}

LAD_CPU_INLINE void multiply_rows(int parts, double *to, const double *from, int64_t rows, int64_t lanes,
                                  lad_scaled *products)
{
    for (int64_t lane = 0; lane < lanes; lane++) {
        lad_scaled product = products[lane];
        int64_t row = 0;
        for (; parts == 1 && product.scale == 0 && row < rows; row++) {
            const double next = product.re * from[row * lanes + lane];
            if (!is_moderate(next))
                break;
            to[row * lanes + lane] = product.re = next;
        }
        for (; row < rows; row++) {
            const int64_t at = (row * lanes + lane) * parts;
            product = lad_scaled_product(product, lad_scaled_of(from[at], parts == 2 ? from[at + 1] : 0, 0),
                                         parts == 2);
            to[at] = lad_unscaled(product.re, product.scale);
            if (parts == 2)
                to[at + 1] = lad_unscaled(product.im, product.scale);
        }
        products[lane] = product;
    }
}

/* A column of floating numbers is quicker if its result stays in their registers. */
LAD_CPU_INLINE void step_reals(bool is_max, uint64_t *to, const uint64_t *from, int64_t rows, int64_t lanes,
                               uint64_t *so_far)
{
    double result, next;
    memcpy(&result, so_far, sizeof result);
    for (int64_t row = 0; row < rows; row++) {
        memcpy(&next, from + row * lanes, sizeof next);
        result = lad_real_extreme(is_max, result, next);
        memcpy(to + row * lanes, &result, sizeof result);
    }
    memcpy(so_far, &result, sizeof result);
}

LAD_CPU_INLINE void step_rows(lad_scan_kind kind, uint64_t *to, const uint64_t *from, int64_t rows,
                              int64_t lanes, uint64_t *restrict so_far)
{
    for (int64_t row = 0; lanes >= FEW_LANES && row < rows; row++) {
        LAD_CPU_SIMD
        for (int64_t lane = 0; lane < lanes; lane++)
            to[row * lanes + lane] = so_far[lane] =
                lad_exact_step(kind, so_far[lane], from[row * lanes + lane]);
    }
    for (int64_t lane = 0; lanes < FEW_LANES && lane < lanes; lane++) {
        if (kind == LAD_SCAN_MAX_F64 || kind == LAD_SCAN_MIN_F64) {
            step_reals(kind == LAD_SCAN_MAX_F64, to + lane, from + lane, rows, lanes, so_far + lane);
            continue;
        }
        uint64_t result = so_far[lane];
#pragma GCC unroll 4
        for (int64_t row = 0; row < rows; row++)
            to[row * lanes + lane] = result = lad_exact_step(kind, result, from[row * lanes + lane]);
        so_far[lane] = result;
    }
}

/* One block's packed rows of wide elements. `to` may be `from`. */
LAD_CPU_INLINE void scan_rows(const scan_job *job, void *to, const void *from, int64_t row, int64_t rows,
                              int64_t lanes, state *own)
{
#define STEP_ROWS(kind)                                     \
    case kind:                                              \
        step_rows(kind, to, from, rows, lanes, own->exact); \
        break;
    switch (job->kind) {
        LAD_EXACT_SCANS(STEP_ROWS)
    case LAD_SCAN_SUM:
        if (own->has_large)
            sum_split_rows(to, from, row, rows, lanes, own);
        else
            sum_rows(to, from, row, rows, lanes, &own->small);
        break;
    case LAD_SCAN_PRODUCT:
        if (job->wide == LAD_C128)
            multiply_rows(2, to, from, rows, lanes, own->product);
        else
            multiply_rows(1, to, from, rows, lanes, own->product);
    }
}

/* Moves `runs` runs of `count` elements, which are packed in the tile and `stride` apart in the tensor. */
static void move(const scan_job *job, tile *held, bool loads, int64_t offset, int64_t runs, int64_t count,
                 int64_t stride)
{
    const int64_t bytes = (int64_t)lad_dtype_bytes(job->dtype),
                  wide_bytes = (int64_t)lad_dtype_bytes(job->wide);
    if (stride == count) {
        count *= runs;
        runs = 1;
    }
    for (int64_t run = 0; run < runs; run++) {
        char *near = (char *)held + run * count * wide_bytes;
        const int64_t far = (offset + run * stride) * bytes;
        const lad_cpu_span span = {.dtype = loads ? job->dtype : job->wide,
                                   .out_dtype = loads ? job->wide : job->dtype,
                                   .count = count,
                                   .out = loads ? near : (char *)job->args->out + far,
                                   .in = {loads ? (const char *)job->args->in + far : near}};
        if (job->dtype == job->wide)
            memcpy(span.out, span.in[0], (size_t)(count * bytes));
        else
            lad_cpu_cast(&span);
    }
}

static void scan_item(const scan_job *job, int64_t group, int64_t part, tile *held, state *own)
{
    const lad_scan_args *args = job->args;
    const int64_t block = group / job->groups_across * job->blocks,
                  column = group % job->groups_across * job->lanes;
    const int64_t blocks = lad_least(job->blocks, args->outer - block),
                  lanes = lad_least(job->lanes, args->inner - column);
    const int64_t first = job->first + part * job->part, end = lad_least(first + job->part, job->end);
    carry *carries = job->carries ? job->carries + (part * args->outer + block) * args->inner + column : NULL;
    const carry empty = empty_carry(job->kind);
    const int64_t bytes = (int64_t)lad_dtype_bytes(job->wide);
    own->has_large = false;
    for (int64_t row = first; row < end; row += job->rows) {
        const int64_t rows = lad_least(job->rows, end - row), offset = row * args->inner + column;
        const int64_t runs = blocks > 1 ? blocks : rows, count = blocks > 1 ? rows * lanes : lanes;
        const int64_t in_offset = block * args->in_stride + offset,
                      in_stride = blocks > 1 ? args->in_stride : args->inner;
        const int64_t out_offset = block * args->out_stride + offset,
                      out_stride = blocks > 1 ? args->out_stride : args->inner;
        const bool loads = job->dtype != job->wide || (runs > 1 && in_stride != count);
        const bool is_staged = !job->stores || job->dtype != job->wide || (runs > 1 && out_stride != count);
        const char *from = loads ? (char *)held : (const char *)args->in + in_offset * bytes;
        char *to = is_staged ? (char *)held : (char *)args->out + out_offset * bytes;
        if (loads)
            move(job, held, true, in_offset, runs, count, in_stride);
        if (job->kind == LAD_SCAN_SUM && job->dtype == LAD_F64 && !own->has_large)
            own->has_large = has_large_term((const double *)from, runs * count);
        const bool are_short =
            job->kind == LAD_SCAN_SUM && !own->has_large && lanes == 1 && args->length < RUN;
        if (are_short)
            sum_short_blocks((double *)to, (const double *)from, blocks, rows);
        for (int64_t b = 0; !are_short && b < blocks; b++) {
            for (int64_t lane = 0; row == first && lane < lanes; lane++)
                set_lane(job->kind, own, lane, carries && job->resumes ? &carries[lane] : &empty);
            scan_rows(job, to + b * rows * lanes * bytes, from + b * rows * lanes * bytes, row, rows, lanes,
                      own);
        }
        if (is_staged && job->stores)
            move(job, held, false, out_offset, runs, count, out_stride);
    }
    for (int64_t lane = 0; carries && end < args->length && lane < lanes; lane++)
        carries[lane] = carry_of(job->kind, own, lane);
}

static void scan_items(const void *opaque, int64_t first, int64_t end)
{
    const scan_job *job = opaque;
    _Alignas(64) tile held;
    _Alignas(64) state own;
    for (int64_t item = first; item < end; item++)
        scan_item(job, item % job->groups, item / job->groups, &held, &own);
}

static void scan_parts(int threads, const scan_job *job)
{
    const int64_t rows = job->end - job->first;
    lad_cpu_split(threads, job->groups * lad_cpu_pieces(rows, job->part),
                  (double)(job->args->outer * job->args->inner * rows), scan_items, job);
}

/* Turns the total of each stretch into the carry that it starts from. The last one's total is not known. */
static void pass_totals_on(const scan_job *job, int64_t stretches, int64_t columns)
{
    for (int64_t column = 0; column < columns; column++) {
        carry before = empty_carry(job->kind), *at = job->carries + column;
        for (int64_t stretch = 1; stretch < stretches; stretch++, at += columns) {
            const carry total = *at;
            *at = before;
            if (job->kind == LAD_SCAN_SUM)
                before.sum =
                    (lad_split_sum){before.sum.small + total.sum.small, before.sum.large + total.sum.large};
            else
                before.exact = lad_exact_step(job->kind, before.exact, total.exact);
        }
        *at = before;
        lad_cpu_pause_point();
    }
}

static scan_job job_of(const lad_call *call)
{
    const lad_scan_args *args = call->scan;
    scan_job job = {.args = args,
                    .kind = lad_scan_kind_of(args->reduction, call->dtype),
                    .dtype = call->dtype,
                    .wide = lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX)    ? LAD_C128
                            : lad_dtype_in(call->dtype, LAD_DTYPES_FLOATING) ? LAD_F64
                            : call->dtype == LAD_U64                         ? LAD_U64
                                                                             : LAD_I64,
                    .groups_across = lad_cpu_pieces(args->inner, MOST_LANES),
                    .blocks = 1};
    job.lanes = lad_cpu_pieces(args->inner, job.groups_across);
    job.groups_across = lad_cpu_pieces(args->inner, job.lanes);
    /* Wide rows that lie apart go one at a time, which needs no copy. */
    job.rows = job.groups_across > 1 ? 1 : TILE / job.lanes;
    if (job.groups_across == 1 && args->length <= lad_least(job.rows, STRETCH))
        job.blocks = job.rows / args->length;
    job.groups = lad_cpu_pieces(args->outer, job.blocks) * job.groups_across;
    return job;
}

lad_status lad_cpu_scan_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                  lad_error *err)
{
    (void)context, (void)err;
    const lad_scan_args *args = call->scan;
    const int64_t stretches = lad_cpu_pieces(args->length, STRETCH);
    *bytes = stretches > 1 ? (size_t)(stretches * args->outer * args->inner) * sizeof(carry) : 0;
    return LAD_OK;
}

LAD_CPU_RUNNER(lad_cpu_run_scan)
{
    const lad_scan_args *args = call->scan;
    scan_job job = job_of(call);
    job.carries = args->length > STRETCH ? call->workspace : NULL;
    /* Two passes pay from three threads for each group. A floating product would round differently in them.
     */
    if (job.carries && 3 * job.groups <= context->threads && job.kind != LAD_SCAN_PRODUCT &&
        args->outer * args->length * args->inner > WAVE_ELEMENTS) {
        job.end = args->length;
        job.part = STRETCH;
        scan_parts(context->threads, &job);
        pass_totals_on(&job, lad_cpu_pieces(args->length, STRETCH), args->outer * args->inner);
        job.resumes = job.stores = true;
        scan_parts(context->threads, &job);
        return LAD_OK;
    }
    job.part = MOST_LANES / job.lanes * STRETCH;
    job.stores = true;
    for (; job.first < args->length; job.first = job.end, job.resumes = true) {
        job.end = lad_least(job.first + job.part, args->length);
        scan_parts(context->threads, &job);
    }
    return LAD_OK;
}
