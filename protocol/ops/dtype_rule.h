/* How an operand's dtype follows from the one dtype that an op's data share. */
#ifndef LAD_PROTOCOL_OPS_DTYPE_RULE_H
#define LAD_PROTOCOL_OPS_DTYPE_RULE_H

#include "protocol/tensor.h"

/* The integers and bool. */
#define LAD_DTYPES_EXACT (LAD_DTYPES_ALL & ~(LAD_DTYPES_LAPACK | LAD_DTYPES_HALF))

typedef enum lad_dtype_rule {
    LAD_AS_DATA,
    LAD_AS_REAL,    /* the dtype of its parts */
    LAD_AS_COMPLEX, /* of the same precision */
    LAD_AS_BOOL,
    LAD_AS_I32,
    LAD_AS_INDEX, /* i64; an input may also be i32 */
    LAD_AS_OPTION /* what the option `dtype` says, which the caller passes as `data` */
} lad_dtype_rule;

static inline lad_dtype lad_dtype_by_rule(lad_dtype_rule rule, lad_dtype data)
{
    if (rule == LAD_AS_DATA || rule == LAD_AS_OPTION)
        return data;
    if (rule == LAD_AS_REAL || rule == LAD_AS_COMPLEX)
        return rule == LAD_AS_REAL ? lad_dtype_real(data) : lad_dtype_complex(data);
    return rule == LAD_AS_BOOL ? LAD_BOOL : rule == LAD_AS_I32 ? LAD_I32 : LAD_I64;
}

#endif
