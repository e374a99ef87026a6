/* The methods that an op tries before the standard one, and keeps only if their result passes a check. */
#ifndef LAD_PROTOCOL_OPS_FAST_METHODS_H
#define LAD_PROTOCOL_OPS_FAST_METHODS_H

#include <linalgd/types.h>

#define LAD_FAST_METHOD_LIST(X)        \
    X(LAD_BY_CHOLESKY_QR, cholesky_qr) \
    X(LAD_BY_SEMINORMAL, seminormal)   \
    X(LAD_BY_MIXED_PRECISION, mixed_precision)

typedef enum lad_fast_method { LAD_FAST_METHOD_LIST(LAD_ENUMERATOR) LAD_FAST_METHOD_COUNT } lad_fast_method;

#endif
