/* The fused primitives above the orders that go in lanes. A matrix is loaded, measured, factored, checked and
 * used while it is in one core's cache. */
#include "backends/cpu/tiles/image.h"

#include <math.h>
#include <string.h>

/* Larger matrices would push the image out of the second-level cache. */
#define MOST_FETCHED_BYTES (320 << 10)

/* A batch counts its matrices by the first member, and hands that to each item. */
typedef struct fused_batch {
    lad_matrix_args counted;
    const lad_call *call;
    const lad_tile_kernels *kernels;
} fused_batch;

typedef struct fused_item {
    const lad_fused_args *args;
    lad_dtype dtype;
    int64_t index;
    lad_image image;
    int32_t *pivots;
} fused_item;

bool lad_cpu_has_tiles(void)
{
    return lad_tile_kernels_of(LAD_F64) != NULL;
}

/* Then b needs room for a copy: if out is its memory, one strip's solution would overwrite other strips. */
static bool turns_b(const lad_fused_args *args)
{
    return args->b.data && args->b.by_rows != args->out.by_rows;
}

bool lad_cpu_tiles_accepts(const lad_call *call)
{
    const lad_fused_args *args = call->fused;
    if (args->m <= LAD_SMALL_MAX_ORDER || args->m > LAD_TILES_MAX_ORDER || !lad_cpu_has_tiles())
        return false;
    if (call->primitive != LAD_FUSED_SOLVE)
        return args->m == args->n;
    /* A matrix that a batch shares is better factored once. */
    if ((args->count > 1 && args->a.stride == 0) || args->rcond || args->conjugates_a || args->alpha != 1 ||
        args->alpha_im != 0 || (args->system != LAD_SYSTEM_GENERAL && args->system != LAD_SYSTEM_POSITIVE))
        return false;
    return !turns_b(args) || args->n <= LAD_TILES_MAX_ORDER;
}

static lad_sheet sheet_of(const fused_item *f, lad_packed operand, int64_t columns)
{
    return (lad_sheet){{(char *)operand.data + f->index * operand.stride * f->image.kernels->bytes,
                        operand.by_rows ? columns : f->args->m},
                       operand.by_rows};
}

static lad_sheet transposed(lad_sheet sheet)
{
    return (lad_sheet){sheet.lines, !sheet.by_rows};
}

static void fill_nan(lad_dtype dtype, lad_packed operand, int64_t index, int64_t elements)
{
    const int64_t reals = elements * (lad_dtype_in(dtype, LAD_DTYPES_COMPLEX) ? 2 : 1);
    for (int64_t at = index * reals; at < (index + 1) * reals; at++) {
        if (lad_dtype_real(dtype) == LAD_F32)
            ((float *)operand.data)[at] = NAN;
        else
            ((double *)operand.data)[at] = NAN;
    }
}

/* Of the image's upper triangle, whose diagonal counts as real: that diagonal, and with `whole` the rest. */
static bool is_finite_triangle(const lad_image *image, bool whole)
{
    const lad_tile_kernels *k = image->kernels;
    bool finite = k->has_finite_diagonal(image->lines, image->rows);
    for (int64_t i = 0; whole && finite && i < image->rows; i++)
        finite = k->are_finite(lad_lines_at(k, image->lines, i, i + 1).data, image->rows - i - 1);
    return finite;
}

/* The image becomes L^T. Any NaN or Inf makes a minor fail, so they are looked for only then. */
static int32_t factor_positive(const fused_item *f)
{
    const lad_sheet a = transposed(sheet_of(f, f->args->a, f->args->m));
    lad_image_load_upper(&f->image, a);
    if (!is_finite_triangle(&f->image, false))
        return LAD_INFO_NOT_FINITE;
    const int32_t info = lad_image_cholesky(&f->image);
    if (info == 0)
        return 0;
    lad_image_load_upper(&f->image, a);
    return is_finite_triangle(&f->image, true) ? info : LAD_INFO_NOT_FINITE;
}

static int32_t factor_general(const fused_item *f)
{
    const lad_image *image = &f->image;
    const lad_tile_kernels *k = image->kernels;
    const int64_t n = image->rows;
    lad_tile_norms norms;
    for (int32_t i = 0; i < n; i++)
        f->pivots[i] = i + 1;
    lad_image_load(image, sheet_of(f, f->args->a, n));
    if (!k->measure(image->lines, n, &norms)) {
        for (int64_t i = 0; i < n; i++)
            if (!k->are_finite(lad_lines_at(k, image->lines, i, 0).data, n))
                return LAD_INFO_NOT_FINITE;
        return LAD_INFO_RETRY;
    }
    const int32_t info = lad_image_lu(image, f->pivots);
    return info >= 0 && k->is_stable(image->lines, n, f->pivots, &norms) ? info : LAD_INFO_RETRY;
}

static int32_t cholesky(const fused_item *f)
{
    const int32_t info = factor_positive(f);
    if (info == 0)
        lad_image_store_upper(&f->image, transposed(sheet_of(f, f->args->out, f->args->m)));
    return info;
}

static int32_t lu(const fused_item *f)
{
    const int32_t info = factor_general(f);
    if (info >= 0)
        lad_image_store(&f->image, sheet_of(f, f->args->out, f->args->m));
    return info;
}

static int32_t determinant(const fused_item *f)
{
    const int32_t info = factor_general(f);
    if (info < 0)
        return info;
    const int64_t bytes = f->image.kernels->bytes;
    char *logarithms = f->args->c.data;
    const lad_matrix_args args = {
        .count = 1,
        .m = f->args->m,
        .n = f->args->m,
        .a = {f->image.lines.data, f->image.lines.step, 0},
        .b = {(char *)f->args->out.data + f->index * bytes, 1, 1},
        .values = logarithms ? logarithms + f->index * bytes / f->image.kernels->parts : NULL,
        .pivots = f->pivots};
    lad_cpu_run_columns(&(lad_backend_context){.threads = 1},
                        &(lad_call){LAD_LOGDET, f->dtype, .matrix = &args}, NULL);
    return 0;
}

static int32_t solve(const fused_item *f)
{
    const lad_fused_args *args = f->args;
    const lad_image *image = &f->image;
    const bool is_general = args->system == LAD_SYSTEM_GENERAL;
    const int32_t info = is_general ? factor_general(f) : factor_positive(f);
    if (info != 0)
        return info;
    const lad_sheet out = sheet_of(f, args->out, args->n);
    void *room = (char *)image->lines.data + lad_image_bytes(f->dtype, args->m, args->m);
    if (!args->b.data) {
        return (is_general ? lad_image_invert(image, f->pivots, room, out)
                           : lad_image_invert_positive(image, room, out))
                   ? 0
                   : LAD_INFO_RETRY;
    }
    lad_tile_system system = {
        image->kernels,
        is_general ? f->pivots : NULL,
        2,
        {lad_image_triangle(image, false, is_general), lad_image_triangle(image, true, false)}};
    if (!is_general) {
        system.triangles[0].of = (lad_entries){image->lines.data, 1, image->lines.step, false};
        system.triangles[1].of.conjugate = true;
    }
    lad_sheet b = sheet_of(f, args->b, args->n);
    if (turns_b(args) && b.lines.data == out.lines.data)
        b.lines.data = memcpy(room, b.lines.data, (size_t)(args->m * args->n * image->kernels->bytes));
    return lad_tiles_solve(&system, image->threads, out, b, args->n, true) ? 0 : LAD_INFO_RETRY;
}

/* This matrix's result and the next one's input. */
static lad_tile_lookahead lookahead_of(const fused_item *f, lad_primitive primitive)
{
    const lad_fused_args *args = f->args;
    const int64_t line_bytes = args->m * f->image.kernels->bytes, bytes = args->m * line_bytes;
    if (bytes > MOST_FETCHED_BYTES)
        return (lad_tile_lookahead){0};
    const bool is_positive = primitive == LAD_FUSED_CHOLESKY ||
                             (primitive == LAD_FUSED_SOLVE && args->system == LAD_SYSTEM_POSITIVE);
    return (lad_tile_lookahead){
        f->index + 1 < args->count ? (const char *)sheet_of(f, args->a, args->m).lines.data + bytes : NULL,
        args->out.stride == args->m * args->m ? sheet_of(f, args->out, args->n).lines.data : NULL, line_bytes,
        !is_positive      ? LAD_PART_ALL
        : args->a.by_rows ? LAD_PART_LOWER
                          : LAD_PART_UPPER};
}

static void run_item(const lad_cpu_item *item)
{
    const fused_batch *batch = (const fused_batch *)item->args;
    const lad_primitive primitive = batch->call->primitive;
    const lad_fused_args *args = batch->call->fused;
    int32_t own_pivots[LAD_TILES_MAX_ORDER];
    fused_item f = {args, item->dtype, item->index,
                    lad_image_in(item->workspace, batch->kernels, args->m, args->m, item->threads),
                    primitive == LAD_FUSED_LU ? args->pivots + item->index * args->m : own_pivots};
    f.image.ahead = lookahead_of(&f, primitive);
    const int32_t info = primitive == LAD_FUSED_CHOLESKY ? cholesky(&f)
                         : primitive == LAD_FUSED_LU     ? lu(&f)
                         : primitive == LAD_FUSED_DET    ? determinant(&f)
                                                         : solve(&f);
    args->info[item->index] = info;
    if (info == 0 || (info > 0 && primitive == LAD_FUSED_LU))
        return;
    fill_nan(item->dtype, args->out, item->index, primitive == LAD_FUSED_DET ? 1 : args->m * args->n);
    if (primitive == LAD_FUSED_DET && args->c.data)
        fill_nan(lad_dtype_real(item->dtype), args->c, item->index, 1);
}

static lad_cpu_batch batch_of(const lad_call *call)
{
    const lad_fused_args *args = call->fused;
    const bool solves = call->primitive == LAD_FUSED_SOLVE;
    const bool needs_room = solves && (!args->b.data || turns_b(args));
    const double m = (double)args->m, flops = m * m * (2 * m / 3 + (solves ? 2 * (double)args->n : 0));
    return (lad_cpu_batch){run_item, flops * (lad_dtype_in(call->dtype, LAD_DTYPES_COMPLEX) ? 4 : 1),
                           lad_image_bytes(call->dtype, args->m, args->m) +
                               (needs_room ? lad_image_bytes(call->dtype, args->m, args->n) : 0)};
}

lad_status lad_cpu_tiles_workspace(lad_backend_context *context, const lad_call *call, size_t *bytes,
                                   lad_error *err)
{
    (void)err;
    const lad_matrix_args counted = {.count = call->fused->count};
    *bytes = lad_cpu_batch_workspace(context, &(lad_call){call->primitive, call->dtype, .matrix = &counted},
                                     batch_of(call));
    return LAD_OK;
}

lad_status lad_cpu_run_tiles(lad_backend_context *context, const lad_call *call, lad_error *err)
{
    const fused_batch batch = {{.count = call->fused->count}, call, lad_tile_kernels_of(call->dtype)};
    lad_call counted = *call;
    counted.matrix = &batch.counted;
    return lad_cpu_batch_run(context, &counted, batch_of(call), err);
}
