/* How a routine sizes and calls a function of cuSOLVER, a slice of the batch at a time. */
#ifndef LAD_BACKENDS_CUDA_SOLVER_H
#define LAD_BACKENDS_CUDA_SOLVER_H

#include "backends/cuda/routines.h"

/* The largest matrices for cuSOLVER's batched Jacobi routines. */
#define LAD_MAX_JACOBI_ORDER 32
_Static_assert(LAD_MAX_JACOBI_ORDER <= LAD_MAX_UNPROBED_ORDER, "their info tells of failure");

typedef struct lad_solver lad_solver;

struct lad_solver {
    /* Calls the function on the matrices of `s`. In a query `s` has no addresses, and it calls the function's
     * _bufferSize, for `sizes` or `elements`. */
    cusolverStatus_t (*step)(const lad_library_call *call, const lad_matrix_args *s, lad_solver *solver);
    int64_t length; /* of a slice */
    /* Unless NULL, it follows each step, and checks the step's code itself. */
    lad_status (*conclude)(const lad_library_call *call, const lad_matrix_args *s, const lad_solver *solver,
                           cusolverStatus_t code);
    void *d_own[2]; /* workspace that the routine has taken for those two */

    bool is_query;
    lad_sizes sizes;
    void *d_memory, *h_memory;
    int elements; /* the device's part, as the typed functions count it */
};

/* For a step, with its `call` and `solver`: the arguments that the 64-bit functions begin and end with. */
#define LAD_HANDLES call->context->solver, call->context->params
#define LAD_SIZES &solver->sizes.device_bytes, &solver->sizes.host_bytes
#define LAD_WORKSPACES \
    solver->d_memory, solver->sizes.device_bytes, solver->h_memory, solver->sizes.host_bytes
/* The step of such a function, if it shares all its other arguments but `info` with its query. */
#define LAD_STEP(name, info, ...)                                              \
    (solver->is_query ? name##_bufferSize(LAD_HANDLES, __VA_ARGS__, LAD_SIZES) \
                      : name(LAD_HANDLES, __VA_ARGS__, LAD_WORKSPACES, info))
/* Likewise for four typed functions. */
#define LAD_TYPED_STEP(f32, f64, c64, c128, info, ...)                                                      \
    (solver->is_query ? LAD_TYPED(call->dtype, f32##_bufferSize, f64##_bufferSize, c64##_bufferSize,        \
                                  c128##_bufferSize, call->context->solver, __VA_ARGS__, &solver->elements) \
                      : LAD_TYPED(call->dtype, f32, f64, c64, c128, call->context->solver, __VA_ARGS__,     \
                                  solver->d_memory, solver->elements, info))

/* Raises the solver's sizes to those of a step on `count` matrices like those of `args`. LAD_UNAVAILABLE if
 * cuSOLVER refuses the shape. */
lad_status lad_solver_fit(const lad_library_call *call, lad_solver *solver, const lad_matrix_args *args,
                          int64_t count);
/* Takes the solver's workspace. It comes after the other takes, and fails if there is too little for all. */
lad_status lad_solver_take(lad_library_call *call, lad_solver *solver);
/* Steps through the batch, unless the call is only sizing. */
lad_status lad_solver_run(const lad_library_call *call, lad_solver *solver);
/* The rest of a routine for eigenvalues or singular values: those two, and what comes before and after. */
lad_status lad_solver_decompose(lad_library_call *call, lad_solver solver);

/* Whether the loaded cuSOLVER is older than that version of its own, or does not tell. */
bool lad_cuda_solver_is_before(int major, int minor, int patch);

static inline cusolverEigMode_t lad_cuda_eig_mode(lad_vectors vectors)
{
    return vectors == LAD_VECTORS_NONE ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
}

#endif
