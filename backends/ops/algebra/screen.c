#include "backends/ops/algebra/screen.h"

#define TRIANGLE_STRIPS 16
#define STRIPS_MIN_ORDER 1024

lad_stack lad_info_new(lad_exec *x, int64_t count)
{
    const lad_stack info = lad_stack_new(x, LAD_I32, count, 1, 1);
    lad_stack_copy(x, info, lad_zero(LAD_I32));
    return info;
}

void lad_info_merge(lad_exec *x, lad_stack info, lad_stack later)
{
    LAD_ASSIGN(x, info, OR_ELSE, info, later);
}

void lad_info_mark(lad_exec *x, lad_stack info, lad_stack where, int32_t code)
{
    const lad_stack mask = lad_stack_cast(x, where, LAD_BOOL);
    lad_info_merge(x, info, LAD_APPLY(x, WHERE, mask, lad_scalar(LAD_I32, code), lad_zero(LAD_I32)));
}

/* Runs a primitive that treats a matrix and its transpose alike. */
static void visit(lad_exec *x, lad_primitive primitive, lad_stack a, lad_stack info, lad_matrix_args *args)
{
    args->info = (int32_t *)info.data;
    if (!lad_is_empty(a))
        lad_stack_call(x, primitive, lad_is_column_major(a) ? a : lad_transposed(a), args);
}

void lad_screen(lad_exec *x, lad_stack a, lad_stack info)
{
    visit(x, LAD_SCREEN, a, info, &(lad_matrix_args){.part = LAD_PART_ALL});
}

lad_stack lad_not_finite(lad_exec *x, lad_stack a)
{
    const lad_stack info = lad_info_new(x, a.count);
    lad_screen(x, a, info);
    return info;
}

lad_stack lad_overflowed(lad_exec *x, lad_stack result, lad_stack input)
{
    const lad_stack info = lad_not_finite(x, result);
    if (input.data)
        LAD_ASSIGN(x, info, WHERE, lad_stack_cast(x, lad_not_finite(x, input), LAD_BOOL), lad_zero(LAD_I32),
                   info);
    return info;
}

void lad_screen_diagonal(lad_exec *x, lad_stack a, lad_stack info)
{
    visit(x, LAD_SCREEN_DIAGONAL, a, info, &(lad_matrix_args){0});
}

/* Copies the strips of columns that cover a big square's `part`, which spares nearly half of a transposition.
 */
static void copy_part(lad_exec *x, lad_stack to, lad_stack from, lad_part part)
{
    const int64_t n = to.cols, width = (n + TRIANGLE_STRIPS - 1) / TRIANGLE_STRIPS;
    if (part == LAD_PART_ALL || to.rows != n || n < STRIPS_MIN_ORDER || to.data == from.data) {
        lad_stack_copy(x, to, from);
        return;
    }
    for (int64_t left = 0; left < n; left += width) {
        const int64_t right = left + width < n ? left + width : n;
        const int64_t top = part == LAD_PART_LOWER ? left : 0,
                      rows = (part == LAD_PART_LOWER ? n : right) - top;
        lad_stack_copy(x, lad_block(to, top, left, rows, right - left),
                       lad_block(from, top, left, rows, right - left));
    }
}

static void load(lad_exec *x, lad_stack to, lad_stack from, lad_part part, bool real_diagonal, lad_stack info)
{
    if (!lad_is_column_major(to)) {
        to = lad_transposed(to);
        from = lad_transposed(from);
        part = part == LAD_PART_ALL ? part : lad_part_of(part == LAD_PART_LOWER);
    }
    if (!lad_is_column_major(from) || from.conjugate || from.count != to.count) {
        copy_part(x, to, from, part);
        from = to;
    }
    lad_matrix_args args = {.part = part, .real_diagonal = real_diagonal};
    if (part != LAD_PART_ALL || to.data != from.data)
        args.b = lad_matrices_of(to);
    visit(x, LAD_SCREEN, from, info, &args);
}

void lad_load(lad_exec *x, lad_stack to, lad_stack from, lad_stack info)
{
    load(x, to, from, LAD_PART_ALL, false, info);
}

void lad_load_hermitian(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info)
{
    load(x, to, from, lad_part_of(upper), true, info);
}

void lad_load_triangle(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info)
{
    load(x, to, from, lad_part_of(upper), false, info);
}

void lad_copy_triangle(lad_exec *x, lad_stack to, lad_triangle from)
{
    load(x, to, from.of, lad_part_of(from.upper), false, lad_zero(LAD_I32));
    if (from.unit_diagonal)
        lad_stack_copy(x, lad_diagonal(to), lad_scalar(to.dtype, 1));
}

lad_stack lad_triangle_clone(lad_exec *x, lad_triangle t)
{
    const lad_stack clone = lad_stack_like(x, t.of);
    lad_copy_triangle(x, clone, t);
    return clone;
}

void lad_load_whole(lad_exec *x, lad_stack to, lad_stack from, bool upper, lad_stack info)
{
    const size_t mark = x->used;
    /* As the input lies, so that only the mirror image is transposed. */
    const lad_stack room = lad_stack_like(x, to),
                    half = lad_is_column_major(from) ? room : lad_transposed(room);
    lad_load_hermitian(x, half, from, upper, info);
    lad_stack_copy(x, to, lad_adjoint(half));
    lad_stack_copy(x, lad_diagonal(to), lad_zero(to.dtype));
    LAD_ASSIGN(x, to, ADD, to, half);
    x->used = mark;
}

lad_stack lad_hermitian(lad_exec *x, lad_stack a, bool upper)
{
    const lad_stack whole = lad_stack_like(x, a);
    lad_load_whole(x, whole, a, upper, lad_zero(LAD_I32));
    return whole;
}

void lad_fill_nan(lad_exec *x, lad_stack a, lad_stack info)
{
    visit(x, LAD_REPLACE, a, info, &(lad_matrix_args){0});
}

void lad_fill_nan_if_not_finite(lad_exec *x, lad_stack a, lad_stack info)
{
    visit(x, LAD_REPLACE, a, info, &(lad_matrix_args){.only_not_finite = true});
}

void lad_replace_nonfinite(lad_exec *x, lad_stack a, lad_stack info)
{
    visit(x, LAD_REPLACE, a, info, &(lad_matrix_args){.identity = true, .only_not_finite = true});
}
