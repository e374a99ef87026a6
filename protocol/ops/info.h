/* The values of a matrix's `info` that are not a position, counted from 1, or LAPACK's own count. */
#ifndef LAD_PROTOCOL_OPS_INFO_H
#define LAD_PROTOCOL_OPS_INFO_H

enum {
    LAD_INFO_NOT_FINITE = -1,
    LAD_INFO_NOT_HERMITIAN = -2,
    LAD_INFO_NEARLY_SINGULAR = -3, /* singular to working precision */
    LAD_INFO_UNSTABLE = -4,        /* LU's entries grow too much */
    LAD_INFO_WRONG_TRIANGLE = -5,  /* only the triangle that is not read has entries */
    /* The result failed its check, and the op's `retry` is to make it again. No client sees this. */
    LAD_INFO_RETRY = -100
};

#endif
