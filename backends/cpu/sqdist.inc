/* SQDIST in one real type. */
#if PARTS == 1

#define WIDTH ((int64_t)(SIDE_BY_SIDE_BYTES / sizeof(T)))

/* Groups of WIDTH points, each group coordinate by coordinate. Zeros fill the last. */
static void TYPED(pack_panel)(T *panel, const T *a, int64_t ld, int64_t points, int64_t depth)
{
    if (points % WIDTH)
        memset(panel + points / WIDTH * WIDTH * depth, 0, (size_t)(WIDTH * depth) * sizeof(T));
    for (int64_t i = 0; i < points; i++)
        for (int64_t d = 0; d < depth; d++)
            panel[(i / WIDTH * depth + d) * WIDTH + i % WIDTH] = a[i * ld + d];
}

LAD_CPU_INLINE T TYPED(term)(T difference, bool absolute)
{
    return absolute ? MATH(fabs)(difference) : difference * difference;
}

LAD_CPU_INLINE void TYPED(sum_group)(T *restrict c, bool adds, bool absolute, const T *group, const T *point,
                                     int64_t depth)
{
    T sums[WIDTH]; /* the first coordinate starts them: clearing would cost as much as a few more */
    LAD_CPU_SIMD
    for (int64_t i = 0; i < WIDTH; i++)
        sums[i] = TYPED(term)(group[i] - point[0], absolute);
    for (int64_t d = 1; d < depth; d++) {
        LAD_CPU_SIMD
        for (int64_t i = 0; i < WIDTH; i++)
            sums[i] += TYPED(term)(group[d * WIDTH + i] - point[d], absolute);
    }
    LAD_CPU_SIMD
    for (int64_t i = 0; i < WIDTH; i++)
        c[i] = adds ? c[i] + sums[i] : sums[i];
}

LAD_CPU_INLINE void TYPED(sum_groups)(T *c, bool adds, bool absolute, const T *panel, const T *point,
                                      int64_t rows, int64_t depth)
{
    int64_t row = 0;
    for (; row + WIDTH <= rows; row += WIDTH)
        TYPED(sum_group)(c + row, adds, absolute, panel + row * depth, point, depth);
    if (row == rows)
        return;
    T rest[WIDTH];
    TYPED(sum_group)(rest, false, absolute, panel + row * depth, point, depth);
    for (int64_t i = 0; row + i < rows; i++)
        c[row + i] = adds ? c[row + i] + rest[i] : rest[i];
}

LAD_CPU_CLONED static void TYPED(sum_column)(T *c, bool adds, bool absolute, const T *panel, const T *point,
                                             int64_t rows, int64_t depth)
{
    if (absolute)
        TYPED(sum_groups)(c, adds, true, panel, point, rows, depth);
    else
        TYPED(sum_groups)(c, adds, false, panel, point, rows, depth);
}

static void TYPED(run_tiles)(const void *opaque, int64_t first, int64_t end)
{
    const sqdist_job *job = opaque;
    const lad_matrix_args *args = job->args;
    _Alignas(64) T panel[PANEL_BYTES / sizeof(T)];
    for (int64_t item = first; item < end; item++) {
        const int64_t row = item % job->row_tiles * job->tile_rows,
                      column = item / job->row_tiles % job->column_tiles * TILE_COLUMNS,
                      index = item / job->row_tiles / job->column_tiles;
        const int64_t rows = lad_least(job->tile_rows, args->m - row);
        for (int64_t d = 0; d < args->k; d += PANEL_COORDINATES) {
            const int64_t depth = lad_least(PANEL_COORDINATES, args->k - d);
            TYPED(pack_panel)
            (panel, lad_cpu_element(args->a, index, d, row, sizeof(T)), args->a.ld, rows, depth);
            for (int64_t j = column; j < lad_least(column + TILE_COLUMNS, args->n); j++)
                TYPED(sum_column)
            (lad_cpu_element(args->c, index, row, j, sizeof(T)), d > 0, args->absolute, panel,
             lad_cpu_element(args->b, index, d, j, sizeof(T)), rows, depth);
        }
    }
}

#undef WIDTH
#endif
