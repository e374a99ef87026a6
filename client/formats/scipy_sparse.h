/* A sparse matrix as the arrays that scipy.sparse.save_npz keeps of it. */
#ifndef LAD_FORMATS_SCIPY_SPARSE_H
#define LAD_FORMATS_SCIPY_SPARSE_H

#include "client/formats/array.h"

/* By SciPy's names. An array that the file lacks is zeroed. */
typedef struct lad_scipy_sparse {
    char format[4]; /* csr, csc, bsr, coo or dia */
    lad_array shape, data, indices, indptr, row, col, offsets;
} lad_scipy_sparse;

/* Checks the parts against each other, and may cast them. A failure may leave *array for the caller to free.
 */
lad_status lad_scipy_sparse_assemble(lad_scipy_sparse *parts, size_t max_bytes, lad_array *array,
                                     lad_error *err);

#endif
