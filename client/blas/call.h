/* One call from the program, on its way to the daemon or to the real library. Every routine goes:
 *
 *     if (!lad_blas_begin(...) || !describe_and_offer(...))
 *         real(...);
 *     lad_blas_end(...);
 *
 * The real library is called with nothing held, since its xerbla may exit, jump or throw. */
#ifndef LAD_CLIENT_BLAS_CALL_H
#define LAD_CLIENT_BLAS_CALL_H

#include "client/blas/plan.h"
#include "client/blas/real.h"

typedef struct lad_blas_call {
    lad_blas_symbol *symbol;
    lad_dtype dtype;
    uintptr_t frame;
    bool is_declined; /* it was large, but was not sent; only then is the rest set */
    lad_blas_work work;
    uint64_t started_ns;
} lad_blas_call;

/* No call of less volume than this is sent. It is set along with the first symbol. */
extern _Atomic double lad_blas_least_volume __attribute__((visibility("hidden")));

void lad_blas_prepare(lad_blas_symbol *symbol);
void lad_blas_conclude(const lad_blas_call *call);

/* False for a small call, at the cost of a few instructions. `volume` is at least the plan's, and at least
 * the cube of its order. */
__attribute__((always_inline)) static inline bool lad_blas_begin(lad_blas_call *call, lad_blas_symbol *symbol,
                                                                 lad_dtype dtype, double volume)
{
    if (!symbol->function)
        lad_blas_prepare(symbol);
    call->symbol = symbol;
    call->dtype = dtype;
    call->frame = (uintptr_t)__builtin_frame_address(0);
    call->is_declined = false;
    return volume >= lad_blas_least_volume && !symbol->has_wide_integers;
}

/* True if the daemon did the call, and the outputs are in place. Otherwise no array has changed. Either way
 * errno and the floating-point environment are as before. */
bool lad_blas_offer(lad_blas_call *call, const lad_blas_plan *plan);

static inline void lad_blas_end(const lad_blas_call *call)
{
    if (call->is_declined)
        lad_blas_conclude(call);
}

#endif
