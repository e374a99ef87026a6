/* Right-hand sides go a strip at a time through all the triangles of a system, while they are in the cache.
 */
#include "backends/cpu/tiles/image.h"

#include <stdatomic.h>
#include <string.h>

/* From this order for each of them, right-hand sides go one by one sooner than in a vector that they do not
 * fill. */
#define ORDER_PER_SINGLE_SIDE 96
/* A triangle with one side is halved down to this order, and threads share the rectangles between. */
#define MOST_UNSHARED_ORDER 192

typedef struct rectangle {
    const lad_tile_kernels *kernels;
    const lad_entries *t;
    void *x;
    lad_interval rows, columns;
    int64_t item_rows;
} rectangle;

static void subtract_rows(const void *opaque, int64_t first, int64_t end)
{
    const rectangle *r = opaque;
    const int64_t top = r->rows.first;
    r->kernels->subtract_one(
        r->t, r->x,
        (lad_interval){top + first * r->item_rows, lad_least(top + end * r->item_rows, r->rows.end)},
        r->columns);
}

static void solve_part(const lad_tile_kernels *k, int threads, const lad_tile_triangle *t,
                       void *x, // NOLINT(misc-no-recursion)
                       lad_interval own)
{
    const int64_t order = own.end - own.first;
    if (order <= MOST_UNSHARED_ORDER) {
        lad_tile_triangle corner = *t;
        corner.of.data = (const char *)t->of.data + own.first * (t->of.down + t->of.across) * k->bytes;
        corner.order = order;
        k->solve_one(&corner, (char *)x + own.first * k->bytes);
        return;
    }
    /* The half that runs along the rectangle's lines has whole vectors. */
    const int64_t whole = order / 2 / k->width * k->width;
    const int64_t middle = (t->of.across == 1) == t->upper ? own.end - whole : own.first + whole;
    const lad_interval halves[2] = {{own.first, middle}, {middle, own.end}};
    const lad_interval known = halves[t->upper], rest = halves[!t->upper];
    const int64_t rows = rest.end - rest.first;
    solve_part(k, threads, t, x, known);
    const rectangle r = {k, &t->of, x, rest, known, lad_cpu_pieces(rows, threads * k->width) * k->width};
    lad_cpu_split(threads, lad_cpu_pieces(rows, r.item_rows), (double)rows * (double)(order - rows),
                  subtract_rows, &r);
    solve_part(k, threads, t, x, rest);
}

/* conj(t) x = b is t conj(x) = conj(b). */
void lad_tiles_solve_one(const lad_tile_kernels *kernels, int threads, lad_tile_triangle t, void *x)
{
    if (t.of.conjugate)
        kernels->conjugate(x, t.order);
    solve_part(kernels, threads, &t, x, (lad_interval){0, t.order});
    if (t.of.conjugate)
        kernels->conjugate(x, t.order);
}

typedef struct substitution {
    const lad_tile_system *system;
    lad_sheet out, b;
    int64_t order, sides, strip_sides;
    atomic_bool *overflows; /* NULL if nobody asks */
    _Alignas(double) char reciprocals[2][LAD_TILES_MAX_ORDER * LAD_MAX_ELEMENT_BYTES];
} substitution;

static lad_lines sides_from(const lad_tile_kernels *k, lad_sheet sheet, int64_t row, int64_t side)
{
    return lad_lines_at(k, sheet.lines, sheet.by_rows ? row : side, sheet.by_rows ? side : row);
}

static bool is_finite_side(const substitution *s, lad_sheet sheet, int64_t side)
{
    const lad_tile_kernels *k = s->system->kernels;
    for (int64_t row = 0; row < s->order; row++)
        if (!k->are_finite(sides_from(k, sheet, row, side).data, 1))
            return false;
    return true;
}

/* A `strip_sides` of 1 makes the strip a packed vector. */
static void solve_strips(const void *opaque, int64_t first, int64_t end)
{
    const substitution *s = opaque;
    const lad_tile_system *system = s->system;
    const lad_tile_kernels *k = system->kernels;
    _Alignas(LAD_TILES_MAX_VECTOR_BYTES) char room[LAD_TILES_MAX_ORDER * LAD_TILES_STRIP_BYTES];
    for (int64_t left = first * s->strip_sides; left < end * s->strip_sides; left += s->strip_sides) {
        const int64_t n = s->order, sides = lad_least(s->strip_sides, s->sides - left);
        const int64_t vectors = lad_cpu_pieces(sides, k->width);
        const lad_lines x = {room, s->strip_sides == 1 ? 1 : vectors * k->width};
        if (sides < x.step)
            k->clear(lad_lines_at(k, x, 0, x.step - k->width), n, 1);
        k->copy(x, sides_from(k, s->b, 0, left), s->b.by_rows ? n : sides, s->b.by_rows ? sides : n,
                !s->b.by_rows);
        if (system->pivots)
            k->swap_lines(x, n, system->pivots);
        for (int i = 0; i < system->count; i++) {
            if (s->strip_sides == 1)
                lad_tiles_solve_one(k, 1, system->triangles[i], room);
            else
                k->solve(&system->triangles[i], s->reciprocals[i], x, vectors);
        }
        if (s->overflows && !k->are_finite(room, n * x.step))
            for (int64_t side = 0; side < sides; side++)
                if (!is_finite_side(s, (lad_sheet){x, true}, side) && is_finite_side(s, s->b, left + side))
                    *s->overflows = true;
        k->copy(sides_from(k, s->out, 0, left), x, n, sides, !s->out.by_rows);
    }
}

bool lad_tiles_solve(const lad_tile_system *system, int threads, lad_sheet out, lad_sheet b, int64_t sides,
                     bool watches)
{
    const lad_tile_kernels *k = system->kernels;
    atomic_bool overflows = false;
    substitution s; /* too large to clear */
    s.system = system;
    s.out = out;
    s.b = b;
    s.order = system->triangles[0].order;
    s.sides = sides;
    s.strip_sides =
        sides <= k->width / 2 && sides <= s.order / ORDER_PER_SINGLE_SIDE ? 1 : LAD_TILES_STRIP * k->width;
    s.overflows = watches ? &overflows : NULL;
    for (int i = 0; i < system->count; i++)
        if (s.strip_sides > 1 && !system->triangles[i].unit_diagonal)
            k->reciprocals(&system->triangles[i], s.reciprocals[i]);
    lad_cpu_split(threads, lad_cpu_pieces(sides, s.strip_sides),
                  lad_tiles_elements(k, system->count, s.order, sides), solve_strips, &s);
    return !overflows;
}
