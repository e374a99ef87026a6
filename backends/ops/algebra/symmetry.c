#include "backends/ops/algebra/symmetry.h"

#include "backends/ops/algebra/norms.h"
#include "backends/ops/algebra/scaling.h"
#include "backends/ops/algebra/screen.h"

#include <math.h>

/* Of the triangle without its diagonal. */
static lad_stack triangle_norm(lad_exec *x, lad_stack room, lad_stack a, bool upper)
{
    lad_copy_triangle(x, room, (lad_triangle){.of = a, .upper = upper});
    lad_stack_copy(x, lad_diagonal(room), lad_zero(a.dtype));
    return lad_reduce_matrices(x, LAD_REDUCE_NORM, room);
}

typedef struct triangles {
    lad_stack has_both, has_other_alone;
} triangles;

/* NaN counts as an entry in the triangle that the op reads, and as a blank in the other. */
static triangles find_triangles(lad_exec *x, lad_stack room, lad_stack a, bool upper)
{
    const lad_stack has_used = lad_stack_cast(x, triangle_norm(x, room, a, upper), LAD_BOOL);
    const lad_stack has_other = lad_above(x, triangle_norm(x, room, a, !upper), 0), no = lad_zero(LAD_BOOL);
    return (triangles){LAD_APPLY(x, WHERE, has_used, has_other, no),
                       LAD_APPLY(x, WHERE, has_used, no, has_other)};
}

void lad_require_triangle(lad_exec *x, lad_stack a, bool upper, lad_stack info)
{
    const size_t mark = x->used;
    lad_info_mark(x, info, find_triangles(x, lad_stack_like(x, a), a, upper).has_other_alone,
                  LAD_INFO_WRONG_TRIANGLE);
    x->used = mark;
}

/* Whether `errors` are more than rounding, in the units that `sizes` gives each row and column. */
static lad_stack is_significant(lad_exec *x, lad_stack errors, lad_stack sizes)
{
    lad_divide_by(x, errors, LAD_APPLY(x, MAXIMUM, sizes, lad_least_normal(errors.dtype)));
    return lad_above(x,
                     lad_reduce_matrices(x, LAD_REDUCE_MAX, lad_reduce_columns(x, LAD_REDUCE_NORM, errors)),
                     sqrt(lad_epsilon(errors.dtype)));
}

lad_stack lad_require_hermitian(lad_exec *x, lad_stack a, bool upper, lad_stack info)
{
    const lad_stack room = lad_stack_like(x, a);
    const triangles found = find_triangles(x, room, a, upper);

    /* Entry (i, j) is measured against the geometric mean of the norms of columns i and j. */
    const lad_stack roots = LAD_APPLY(x, SQRT, lad_reduce_columns(x, LAD_REDUCE_NORM, a));
    LAD_ASSIGN(x, roots, MAXIMUM, roots, lad_least_normal(a.dtype));
    lad_stack_copy(x, room, lad_adjoint(a));
    LAD_ASSIGN(x, room, SUBTRACT, room, a);
    lad_divide_by(x, room, lad_transposed(roots));
    const lad_stack differs = is_significant(x, room, roots);
    lad_info_mark(x, info, LAD_APPLY(x, WHERE, found.has_both, differs, lad_zero(LAD_BOOL)),
                  LAD_INFO_NOT_HERMITIAN);
    const lad_stack imaginary = lad_transposed(LAD_APPLY(x, IMAG, lad_diagonal(a)));
    lad_info_mark(x, info, is_significant(x, imaginary, LAD_APPLY(x, MULTIPLY, roots, roots)),
                  LAD_INFO_NOT_HERMITIAN);

    lad_stack_copy(x, room, lad_adjoint(a));
    LAD_ASSIGN(x, room, WHERE, found.has_other_alone, room, a);
    return room;
}

/* same = whether the two agree everywhere, in each matrix. */
static void compare(lad_exec *x, lad_stack same, lad_stack a, lad_stack b)
{
    const size_t mark = x->used;
    const lad_stack differs = lad_reduce_matrices(x, LAD_REDUCE_MAX, LAD_APPLY(x, NOT_EQUAL, a, b));
    LAD_ASSIGN(x, same, LOGICAL_NOT, differs);
    x->used = mark;
}

lad_stack lad_is_triangular(lad_exec *x, lad_stack a, bool upper)
{
    if (!lad_is_column_major(a))
        return lad_is_triangular(x, lad_transposed(a), !upper);
    const lad_stack is_so = lad_stack_new(x, LAD_BOOL, a.count, 1, 1);
    compare(x, is_so, lad_block(upper ? a : lad_transposed(a), 1, 0, a.rows - 1, 1), lad_zero(a.dtype));
    if (lad_any_positive(x, is_so)) {
        const size_t mark = x->used;
        compare(x, is_so, a, lad_triangle_clone(x, (lad_triangle){a, .upper = upper}));
        x->used = mark;
    }
    return is_so;
}

lad_stack lad_is_hermitian(lad_exec *x, lad_stack a)
{
    const lad_stack is_so = lad_stack_new(x, LAD_BOOL, a.count, 1, 1);
    compare(x, is_so, lad_block(a, 0, 0, a.rows, 1), lad_block(lad_adjoint(a), 0, 0, a.rows, 1));
    if (lad_any_positive(x, is_so))
        compare(x, is_so, a, lad_adjoint(a));
    return is_so;
}
