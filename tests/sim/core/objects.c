#include "tests/sim/core/objects.h"

#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"

#include <string.h>

enum { CAPACITY = 4096 };

static const struct {
    const char *name;
    sim_counter live;
} kinds[SIM_KIND_COUNT] = {
    [SIM_STREAM] = {"stream", SIM_LIVE_STREAMS},
    [SIM_EVENT] = {"event", SIM_LIVE_EVENTS},
    [SIM_POOL] = {"pool", SIM_LIVE_POOLS},
    [SIM_BLAS_HANDLE] = {"cuBLAS handle", SIM_LIVE_HANDLES},
    [SIM_SOLVER_HANDLE] = {"cuSOLVER handle", SIM_LIVE_HANDLES},
    [SIM_SOLVER_PARAMS] = {"cusolverDnParams_t", SIM_LIVE_PARAMETERS},
    [SIM_JACOBI_PARAMS] = {"gesvdjInfo_t", SIM_LIVE_PARAMETERS},
};

static struct {
    sim_object slots[CAPACITY], *free;
    size_t used;
} tables[SIM_KIND_COUNT];
static uint64_t newest_id;

void *sim_object_create(sim_kind kind)
{
    sim_object *object = tables[kind].free;
    if (object)
        tables[kind].free = object->next_free;
    else if (tables[kind].used < CAPACITY)
        object = &tables[kind].slots[tables[kind].used++];
    else
        sim_fatal("more than %d of the kind %s are alive", CAPACITY, kinds[kind].name);
    memset(object, 0, sizeof *object);
    object->id = ++newest_id;
    object->kind = kind;
    object->device = sim_current_device;
    sim_count(kinds[kind].live, 1);
    return object;
}

void sim_object_destroy(sim_object *object)
{
    object->id = 0;
    object->next_free = tables[object->kind].free;
    tables[object->kind].free = object;
    sim_count(kinds[object->kind].live, -1);
}

int sim_object_find(const void *handle, sim_kind kind, sim_object **object)
{
    const uintptr_t offset = (uintptr_t)handle - (uintptr_t)tables[kind].slots;
    SIM_REQUIRE(offset < tables[kind].used * sizeof **object && offset % sizeof **object == 0, "%p is no %s",
                handle, kinds[kind].name);
    *object = &tables[kind].slots[offset / sizeof **object];
    SIM_REQUIRE((*object)->id, "the %s has been destroyed", kinds[kind].name);
    return 0;
}

int sim_object_release(const void *handle, sim_kind kind)
{
    sim_object *object;
    SIM_TRY(sim_object_find(handle, kind, &object));
    sim_object_destroy(object);
    return 0;
}

sim_object *sim_object_next(sim_kind kind, sim_object *previous)
{
    sim_object *const end = tables[kind].slots + tables[kind].used;
    for (sim_object *object = previous ? previous + 1 : tables[kind].slots; object < end; object++)
        if (object->id)
            return object;
    return NULL;
}

sim_object *sim_pool_numbered(uint64_t id)
{
    sim_object *object = NULL;
    while ((object = sim_object_next(SIM_POOL, object)) && object->id != id)
        continue;
    return object;
}

int sim_require_current_device(const sim_object *object)
{
    SIM_REQUIRE(object->device == sim_current_device, "the %s is of device %d, but the current device is %d",
                kinds[object->kind].name, object->device, sim_current_device);
    return 0;
}

int sim_stream_queue(const void *stream, sim_queue **queue)
{
    SIM_REQUIRE(stream, "the default stream is not ordered with non-blocking ones");
    sim_object *object;
    SIM_TRY(sim_object_find(stream, SIM_STREAM, &object));
    *queue = object->queue;
    return 0;
}
