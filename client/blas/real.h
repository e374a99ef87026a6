/* The real BLAS and LAPACK, behind this library. */
#ifndef LAD_CLIENT_BLAS_REAL_H
#define LAD_CLIENT_BLAS_REAL_H

#include <stdatomic.h>
#include <stdbool.h>

typedef void lad_blas_function(void);

typedef struct lad_blas_symbol {
    const char *name;
    lad_blas_function *_Atomic function; /* NULL until it is resolved */
    atomic_bool has_wide_integers;       /* 64 bits, which this library would misread */
} lad_blas_symbol;

/* Fills the symbol in. Without a real library it says so and ends the program, as the loader would have.
 * It takes no lock of its own, so that a library's constructor may call BLAS while another thread does. */
void lad_blas_resolve(lad_blas_symbol *symbol);

/* Another routine of this real one's library, or of one that it needs. NULL if there is none. */
lad_blas_function *lad_blas_neighbour(const void *routine, const char *name);

#endif
