/* The calls that reach a routine's real code paths. They are found by asking the routine what it accepts and
 * prefers, so a new routine needs no entry here. */
#include "backends/selftest/residual.h"

/* The largest operand that is tried, for a routine that wants nothing smaller. */
#define MAX_ELEMENTS (INT64_C(4099) * 4099)

/* Each is odd and near a power of two, where thresholds and block sizes lie. */
static const int64_t orders[] = {3,   7,    15,   31,   43,    61,     127,    263,
                                 523, 1031, 2053, 4099, 20011, 131101, 1048583};

/* A kind of call. The extents that are 0 take an order, which is `usual` if the routine prefers that. */
typedef struct kind {
    int64_t usual;
    lad_residual_case call;
} kind;

#define KIND(primitive, usual, ...)                    \
    {                                                  \
        usual,                                         \
        {                                              \
            primitive, .args = {.count = __VA_ARGS__ } \
        }                                              \
    }
#define LOWER .part = LAD_PART_LOWER
#define UPPER .part = LAD_PART_UPPER
#define VECTORS .vectors = LAD_VECTORS_THIN
/* One large matrix, a few of middling size, and many small ones. */
#define SQUARE(primitive, large, middling, ...)                                        \
    KIND(primitive, large, 1, __VA_ARGS__), KIND(primitive, middling, 5, __VA_ARGS__), \
        KIND(primitive, 15, 67, __VA_ARGS__)
/* One tall matrix, and many. */
#define TALL(primitive, ...) \
    KIND(primitive, 20011, 1, .n = 11, __VA_ARGS__), KIND(primitive, 127, 67, .n = 3, __VA_ARGS__)

static const kind kinds[] = {
    SQUARE(LAD_GEMM, 1031, 127, .trans_a = LAD_TRANS_N),
    KIND(LAD_GEMM, 263, 1, .trans_b = LAD_TRANS_C),
    KIND(LAD_GEMM, 263, 1, .fast = true),
    KIND(LAD_GEMM, 523, 1, .n = 1),
    KIND(LAD_GEMM, 20011, 1, .m = 11, .n = 11, .trans_a = LAD_TRANS_C),
    {127, {LAD_GEMM, .shares_b = true, .args = {.count = 5}}},

    KIND(LAD_HERK, 1031, 1, LOWER),
    KIND(LAD_HERK, 523, 1, UPPER, .trans_a = LAD_TRANS_C),

    SQUARE(LAD_TRSM, 523, 127, LOWER),
    KIND(LAD_TRSM, 523, 1, .n = 1, UPPER),
    KIND(LAD_TRSM, 263, 1, UPPER, .right = true, .trans_a = LAD_TRANS_C),

    SQUARE(LAD_POTRF, 1031, 127, LOWER),
    SQUARE(LAD_POTRF, 523, 61, UPPER),

    SQUARE(LAD_GETRF, 1031, 127, .k = 1),
    TALL(LAD_GETRF, .k = 1),

    SQUARE(LAD_GEQRF, 523, 61, .k = 1),
    TALL(LAD_GEQRF, .k = 1),
    SQUARE(LAD_ORGQR, 523, 61, .k = 0),
    TALL(LAD_ORGQR, .k = 3),
    SQUARE(LAD_ORMQR, 523, 61, .trans_a = LAD_TRANS_N),
    TALL(LAD_ORMQR, .k = 11, .trans_a = LAD_TRANS_C),

    SQUARE(LAD_SYEVD, 523, 127, LOWER, VECTORS),
    KIND(LAD_SYEVD, 263, 1, UPPER),
    KIND(LAD_SYEVD, 263, 9, UPPER),

    KIND(LAD_GEEV, 263, 1, VECTORS),
    KIND(LAD_GEEV, 127, 2, .vectors = LAD_VECTORS_NONE),

    SQUARE(LAD_GESVD, 263, 61, VECTORS),
    TALL(LAD_GESVD, VECTORS),
    KIND(LAD_GESVD, 263, 1, .vectors = LAD_VECTORS_NONE),
};

bool lad_has_shapes(lad_primitive primitive)
{
    for (size_t i = 0; i < LAD_COUNT_OF(kinds); i++)
        if (kinds[i].call.primitive == primitive)
            return true;
    return false;
}

static lad_residual_case at_order(const kind *k, int64_t order)
{
    lad_residual_case call = k->call;
    int64_t *const extents[] = {&call.args.m, &call.args.n, &call.args.k};
    for (size_t i = 0; i < LAD_COUNT_OF(extents); i++)
        *extents[i] = *extents[i] ? *extents[i] : order;
    return call;
}

static bool is_valid(const lad_residual_case *call)
{
    const lad_matrix_args *args = &call->args;
    return args->m >= args->n && (call->primitive != LAD_ORMQR || args->m >= args->k) &&
           args->count * args->m * (call->primitive <= LAD_TRSM ? args->k : args->n) <= MAX_ELEMENTS;
}

typedef enum search { DOWN_TO_PREFERRED, UP_TO_PREFERRED, DOWN_TO_ACCEPTED, SEARCHES } search;

/* Goes from the kind's usual order, and adds the first call that suits. */
static void add_nearest(lad_shapes *shapes, const lad_routine *routine, lad_dtype dtype, const kind *k,
                        search way)
{
    const bool up = way == UP_TO_PREFERRED;
    for (size_t i = 0; i < LAD_COUNT_OF(orders); i++) {
        const int64_t order = orders[up ? i : LAD_COUNT_OF(orders) - 1 - i];
        const lad_residual_case call = at_order(k, order);
        if ((order > k->usual) == up && is_valid(&call) &&
            lad_residual_suits(routine, dtype, &call, way != DOWN_TO_ACCEPTED)) {
            shapes->at[shapes->count++] = call;
            return;
        }
    }
}

lad_shapes lad_shapes_of(const lad_routine *routine, lad_dtype dtype)
{
    lad_shapes shapes = {0};
    for (search way = 0; way < SEARCHES && shapes.count == 0; way++) {
        /* Calls above the usual order are dear, so one is enough. */
        const size_t most = way == UP_TO_PREFERRED ? 1 : LAD_MAX_SHAPES;
        for (size_t i = 0; i < LAD_COUNT_OF(kinds) && shapes.count < most; i++)
            if (kinds[i].call.primitive == routine->primitive)
                add_nearest(&shapes, routine, dtype, &kinds[i], way);
    }
    return shapes;
}
