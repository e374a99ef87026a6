/* Gather, scatter and the elements that are not zero, on views. Any extent may be 0. */
#ifndef LAD_BACKENDS_OPS_ALGEBRA_INDEXED_H
#define LAD_BACKENDS_OPS_ALGEBRA_INDEXED_H

#include "backends/ops/algebra/view.h"

/* The elements of a view at `count` indices, which are i32 or i64 and may count from the end. They index the
 * axes from `axis` on, and broadcast to a shape I. What they pick has the shape of[:axis] + I + of[axis +
 * count:]. With `along` there is one index, of the view's rank, and their other axes broadcast together. */
typedef struct lad_picked {
    lad_view of;
    int axis, count;
    const lad_view *indices;
    bool along;
    bool distinct;  /* no element is picked twice, which makes a scatter faster */
    int64_t *fault; /* on the device, for lad_refuse_fault; or NULL. An index out of range counts as 0 */
} lad_picked;

/* `out` has the shape of what is picked. */
void lad_view_gather(lad_exec *x, lad_view out, const lad_picked *picked);
/* picked = combine(picked, values), in C order; combine is COPY, ADD, MAXIMUM or MINIMUM. values broadcast,
 * and no two elements of the view may be the same memory.
 */
void lad_view_scatter(lad_exec *x, const lad_picked *picked, lad_function combine, lad_view values);
/* For a judge: fails the job of the op `name` if the fault, once downloaded, shows an index out of range. */
void lad_refuse_fault(lad_exec *x, const char *name, const lad_picked *picked, int64_t h_fault);

/* How many elements are not zero; NaN counts, and -0 does not. It waits for the device, and gives 0 in a dry
 * run. The two functions after it need this count as the extent of their result. */
int64_t lad_view_count_nonzero(lad_exec *x, lad_view mask);
/* Their coordinates in C order, as i64 [mask's rank, count]. For a mask of rank 1 that may be [count]. */
void lad_view_list_nonzero(lad_exec *x, lad_view indices, lad_view mask);
/* out = from[(slice(None),) * axis + (mask != 0,)] */
void lad_view_compress(lad_exec *x, lad_view out, lad_view from, int axis, lad_view mask);

#endif
