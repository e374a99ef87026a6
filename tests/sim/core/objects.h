/* What opaque handles point to. The address of a destroyed object goes to the next of its kind. */
#ifndef LAD_TESTS_SIM_CORE_OBJECTS_H
#define LAD_TESTS_SIM_CORE_OBJECTS_H

#include "tests/sim/core/queue.h"

typedef enum sim_kind {
    SIM_STREAM,
    SIM_EVENT,
    SIM_POOL,
    SIM_BLAS_HANDLE,
    SIM_SOLVER_HANDLE,
    SIM_SOLVER_PARAMS,
    SIM_JACOBI_PARAMS,
    SIM_KIND_COUNT
} sim_kind;

typedef struct sim_event {
    bool timed;
    sim_mark mark;
    int64_t reached_ns, first_poll_ns;
    unsigned recordings;
} sim_event;

typedef struct sim_pool {
    size_t used, freeing, reserved, limit; /* `freeing`: by streams that have not come that far */
    uint64_t release_threshold;
    unsigned peers; /* bits by device: who has been given access */
} sim_pool;

typedef struct sim_handle {
    struct sim_object *stream;
    uint64_t stream_id;
    void *workspace;
    size_t workspace_bytes;
    bool allows_tf32;
} sim_handle;

typedef struct sim_object {
    uint64_t id; /* never reused; 0 once destroyed */
    sim_kind kind;
    int device;
    union {
        struct sim_object *next_free;
        sim_queue *queue;
        sim_event event;
        sim_pool pool;
        sim_handle handle;
    };
} sim_object;

/* Zeroed, and of the current device. Typed to be assigned to any handle. */
void *sim_object_create(sim_kind kind);
void sim_object_destroy(sim_object *object);
int sim_object_find(const void *handle, sim_kind kind, sim_object **object);
int sim_object_release(const void *handle, sim_kind kind);
/* The live object of that kind after `previous`, or the first for NULL. */
sim_object *sim_object_next(sim_kind kind, sim_object *previous);
/* The pool with that id; NULL once it has been destroyed. */
sim_object *sim_pool_numbered(uint64_t id);
int sim_require_current_device(const sim_object *object);
int sim_stream_queue(const void *stream, sim_queue **queue);

#endif
