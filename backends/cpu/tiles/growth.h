/* How far the entries of an image have grown in its LU. A complex number's size is the sum of its parts'. */
#ifndef LAD_BACKENDS_CPU_TILES_GROWTH_H
#define LAD_BACKENDS_CPU_TILES_GROWTH_H

#include "backends/cpu/tiles/element.h"
#include "backends/growth_limits.h"

static bool measure(lad_lines image, int64_t order, lad_tile_norms *norms)
{
    real *rows = (real *)norms->rows, *columns = (real *)norms->columns;
    const ptrdiff_t length = vectors_in(order) * LANES;
    memset(columns, 0, (size_t)length * sizeof(real));
    bool finite = true;
    for (ptrdiff_t i = 0; i < order; i++) {
        const real *row = line_of(image, i);
        vec sum = {0};
        for (ptrdiff_t at = 0; at < length; at += LANES) {
            const vec sizes = magnitude(vector_at(row + at));
            sum += sizes;
            set_vector(columns + at, vector_at(columns + at) + sizes);
        }
        rows[i] = total_of(sum);
        finite &= isfinite(rows[i] * PARTS) != 0;
    }
    return finite;
}

/* A row is judged by its sum in |L| |U|, which bounds its backward error even if large terms cancel. */
static bool is_stable(lad_lines image, int64_t order, const int32_t *pivots, lad_tile_norms *norms)
{
    real *rows = (real *)norms->rows, least = INFINITY, most = 0;
    const real *columns = (const real *)norms->columns;
    const real row_share = (real)(1 / lad_row_growth_limit(order, EPSILON)),
               column_share = (real)(1 / lad_column_growth_limit(order));
    _Alignas(vec) real u_rows[LAD_TILES_MAX_ORDER * PARTS], u_columns[LAD_TILES_MAX_ORDER * PARTS];
    const ptrdiff_t length = vectors_in(order) * LANES;
    memset(u_rows, 0, (size_t)length * sizeof(real));
    memset(u_columns, 0, (size_t)length * sizeof(real));
    for (ptrdiff_t i = 0; i < order; i++) {
        const real *row = line_of(image, i);
        mask counts = POSITIONS >= (whole)(i % WIDTH);
        vec sum = {0};
        for (ptrdiff_t at = i / WIDTH * LANES; at < length; at += LANES, counts = ~(mask){0}) {
            const vec sizes = (vec)((mask)magnitude(vector_at(row + at)) & counts);
            sum += sizes;
            set_vector(u_columns + at, vector_at(u_columns + at) + sizes);
        }
        const real total = total_of(sum);
        set_element(u_rows + i * PARTS, (element){total, total});
    }
    bool stable = true;
    for (ptrdiff_t i = 0; i < order; i++) {
        const real *row = line_of(image, i);
        const ptrdiff_t last = i / WIDTH * LANES;
        const mask counts = POSITIONS < (whole)(i % WIDTH);
        vec sum = (vec)((mask)magnitude(vector_at(row + last)) & counts) * vector_at(u_rows + last);
        for (ptrdiff_t at = 0; at < last; at += LANES)
            sum += magnitude(vector_at(row + at)) * vector_at(u_rows + at);
        const real before = rows[pivots[i] - 1];
        rows[pivots[i] - 1] = rows[i];
        least = before > 0 && before < least ? before : least;
        most = before > most ? before : most;
        const element was = element_at(columns + i * PARTS), is = element_at(u_columns + i * PARTS);
        stable &= (total_of(sum) + u_rows[i * PARTS]) * row_share <= before;
        stable &= (is.re + is.im) * column_share <= was.re + was.im;
    }
    return stable && most * LEAST_NORMAL <= least; /* or multipliers underflow */
}

#endif
