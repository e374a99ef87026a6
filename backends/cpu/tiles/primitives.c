#include "backends/cpu/tiles/primitives.h"

#include "backends/cpu/tiles/image.h"

/* Below this, the copy into an image costs more than it gains. */
#define LEAST_ORDER 12
#define MOST_ELEMENTS (LAD_TILES_MAX_ORDER * LAD_TILES_MAX_ORDER)
/* QR passes over the whole image for each panel, so that must stay in the cache. */
#define MOST_QR_ELEMENTS (640 * 640)
/* In a taller matrix, turning the panels takes longer than their arithmetic. */
#define MOST_LU_ROWS_PER_COLUMN 6
#define MOST_QR_ROWS_PER_COLUMN 32
/* AVX2's narrow panels lose to LAPACK's blocked QR from this order. */
#define NARROW_QR_ORDER 300

size_t lad_tiles_factor_bytes(lad_primitive primitive, lad_dtype dtype, const lad_matrix_args *args)
{
    const int64_t order = lad_least(args->m, args->n);
    const bool reflects = primitive == LAD_GEQRF || primitive == LAD_ORGQR;
    if (args->sturdy || order < LEAST_ORDER || order > LAD_TILES_MAX_ORDER ||
        (double)args->m * (double)args->n > (reflects ? MOST_QR_ELEMENTS : MOST_ELEMENTS) ||
        args->m > args->n * (reflects ? MOST_QR_ROWS_PER_COLUMN : MOST_LU_ROWS_PER_COLUMN))
        return 0;
    const lad_tile_kernels *k = lad_tile_kernels_of(dtype);
    if (!k || (reflects && order >= NARROW_QR_ORDER && k->width * k->bytes < LAD_TILES_MAX_VECTOR_BYTES))
        return 0;
    return lad_image_bytes(dtype, args->m, args->n);
}

static lad_image image_for(const lad_cpu_item *item)
{
    return lad_image_in(item->workspace, lad_tile_kernels_of(item->dtype), item->args->m, item->args->n,
                        item->threads);
}

static lad_lines columns_of(const lad_cpu_item *item)
{
    const lad_matrices a = item->args->a;
    return (lad_lines){lad_cpu_element(a, item->index, 0, 0, lad_dtype_bytes(item->dtype)), a.ld};
}

/* A lower factor is the transpose of the transpose's upper one. */
bool lad_tiles_potrf(const lad_cpu_item *item)
{
    if (lad_tiles_factor_bytes(LAD_POTRF, item->dtype, item->args) == 0)
        return false;
    const lad_image image = image_for(item);
    const lad_sheet a = {columns_of(item), item->args->part == LAD_PART_LOWER};
    lad_image_load_upper(&image, a);
    item->args->info[item->index] = lad_image_cholesky(&image);
    lad_image_store_upper(&image, a);
    return true;
}

bool lad_tiles_getrf(const lad_cpu_item *item)
{
    const lad_matrix_args *args = item->args;
    if (lad_tiles_factor_bytes(LAD_GETRF, item->dtype, args) == 0)
        return false;
    const lad_image image = image_for(item);
    const lad_sheet a = {columns_of(item), false};
    lad_image_load(&image, a);
    const int32_t info = lad_image_lu(&image, args->pivots + item->index * args->pivots_stride);
    if (info < 0)
        return false;
    args->info[item->index] = info;
    lad_image_store(&image, a);
    return true;
}

static bool reflect(const lad_cpu_item *item, lad_primitive primitive)
{
    const lad_matrix_args *args = item->args;
    if (lad_tiles_factor_bytes(primitive, item->dtype, args) == 0)
        return false;
    const lad_image image = image_for(item);
    const lad_sheet a = {columns_of(item), false};
    void *scalars = (char *)args->values + item->index * args->values_stride * image.kernels->bytes;
    lad_image_load(&image, a);
    if (primitive == LAD_ORGQR)
        lad_image_form_q(&image, scalars, args->k);
    else
        lad_image_qr(&image, scalars);
    lad_image_store(&image, a);
    return true;
}

bool lad_tiles_geqrf(const lad_cpu_item *item)
{
    return reflect(item, LAD_GEQRF);
}

bool lad_tiles_orgqr(const lad_cpu_item *item)
{
    return reflect(item, LAD_ORGQR);
}

static bool is_packed_vector(const lad_matrix_args *args)
{
    return args->right ? args->m == 1 && args->b.ld == 1 : args->n == 1;
}

bool lad_tiles_take_trsm(lad_dtype dtype, const lad_matrix_args *args)
{
    const int64_t order = args->right ? args->n : args->m;
    return order >= LEAST_ORDER && (order <= LAD_TILES_MAX_ORDER || is_packed_vector(args)) &&
           lad_tile_kernels_of(dtype);
}

/* x a = b is a^T x^T = b^T. */
void lad_tiles_trsm(const lad_cpu_item *item, lad_matrices a, lad_matrices b, int64_t sides)
{
    const lad_matrix_args *args = item->args;
    const bool transposes = (args->trans_a != LAD_TRANS_N) != args->right;
    const lad_tile_triangle t = {
        {a.data, transposes ? a.ld : 1, transposes ? 1 : a.ld, args->trans_a == LAD_TRANS_C},
        args->right ? args->n : args->m,
        (args->part == LAD_PART_UPPER) != transposes,
        args->unit_diagonal};
    const lad_tile_system system = {lad_tile_kernels_of(item->dtype), NULL, 1, {t}};
    const lad_sheet x = {{b.data, b.ld}, args->right};
    if (is_packed_vector(args))
        lad_tiles_solve_one(system.kernels, item->threads, t, b.data);
    else
        lad_tiles_solve(&system, item->threads, x, x, sides, false);
}
