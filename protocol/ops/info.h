/* The values of a matrix's `info` that are not a position, counted from 1, or LAPACK's own count. */
#ifndef LAD_PROTOCOL_OPS_INFO_H
#define LAD_PROTOCOL_OPS_INFO_H

enum {
    LAD_INFO_NOT_FINITE = -1,
    LAD_INFO_NOT_HERMITIAN = -2,
    LAD_INFO_NEARLY_SINGULAR = -3, /* singular to working precision */
    LAD_INFO_UNSTABLE = -4,        /* LU's entries grow too much */
    LAD_INFO_WRONG_TRIANGLE = -5,  /* only the triangle that is not read has entries */
    LAD_INFO_NOT_CONVERGED = -6,   /* where a positive info is the order of a minor */
    LAD_INFO_B_NOT_POSITIVE = -7,  /* the b of a v = w b v is not positive definite */
    /* Of sqrtm and logm. */
    LAD_INFO_NOT_REAL = -10,
    LAD_INFO_NO_RESULT = -11, /* there is none, or it overflows */
    /* Of riccati. */
    LAD_INFO_Q_NOT_HERMITIAN = -12,
    LAD_INFO_R_NOT_HERMITIAN = -13,
    LAD_INFO_R_SINGULAR = -14,
    LAD_INFO_E_SINGULAR = -15,
    LAD_INFO_NOT_ORDERED = -16,
    LAD_INFO_NO_SOLUTION = -17,
    LAD_INFO_ON_THE_BOUNDARY = -18, /* of stability */
    /* The result failed its check, and the op's `retry` is to make it again. No client sees this. */
    LAD_INFO_RETRY = -100
};

/* The bits of the output `spectrum` of sqrtm and logm. */
enum {
    LAD_SPECTRUM_NEGATIVE = 1, /* an eigenvalue lies on the negative real axis */
    LAD_SPECTRUM_SINGULAR = 2,
    LAD_SPECTRUM_ILL_CONDITIONED = 4
};

#endif
