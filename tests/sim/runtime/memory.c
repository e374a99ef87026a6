/* The runtime's allocators: plain, pinned, registered, and stream-ordered from a pool. */
#include "tests/sim/core/blocks.h"
#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/core/objects.h"
#include "tests/sim/core/protection.h"
#include "tests/sim/core/registrations.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

/* By plain allocations and by what pools hold, used or not. */
static size_t taken_bytes[SIM_MAX_DEVICES];

static size_t free_bytes(int device)
{
    return sim_machine.device_bytes - taken_bytes[device];
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    SIM_CALL();
    *free = free_bytes(sim_current_device);
    *total = sim_machine.device_bytes;
    return cudaSuccess;
}

static int find_allocation(const void *address, bool pinned, sim_block **block)
{
    *block = sim_block_at(address);
    SIM_REQUIRE(*block && (*block)->data == address && ((*block)->device == SIM_PINNED) == pinned,
                "%p is not the start of an allocation of %s memory", address, pinned ? "pinned" : "device");
    SIM_REQUIRE((*block)->owned, "%p is freed twice", address);
    return 0;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    SIM_CALL();
    SIM_REQUIRE(size > 0, "an allocation of 0 bytes gives NULL");
    const int device = sim_current_device;
    sim_block *block = size <= free_bytes(device) ? sim_block_reserve(device, size) : NULL;
    if (!block)
        return sim_error(cudaErrorMemoryAllocation);
    taken_bytes[device] += size;
    sim_protection_enter(device);
    sim_block_open(block);
    sim_protection_leave(device);
    *devPtr = block->data;
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    SIM_CALL();
    if (!devPtr)
        return cudaSuccess;
    sim_block *block;
    SIM_TRY(find_allocation(devPtr, false, &block));
    SIM_REQUIRE(!block->pool, "a pool's memory is freed without a wait: use cudaFreeAsync");
    SIM_TRY(sim_wait_for_device(block->device));
    taken_bytes[block->device] -= block->bytes;
    sim_block_disown(block);
    sim_protection_enter(block->device);
    sim_block_close(block);
    sim_protection_leave(block->device);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    SIM_CALL();
    SIM_REQUIRE(size > 0, "an allocation of 0 bytes gives NULL");
    sim_block *block = sim_block_reserve(SIM_PINNED, size);
    if (!block)
        return sim_error(cudaErrorMemoryAllocation);
    sim_block_open(block);
    *ptr = block->data;
    return cudaSuccess;
}

/* The manual does not promise that this waits. */
cudaError_t cudaFreeHost(void *ptr)
{
    SIM_CALL();
    if (!ptr)
        return cudaSuccess;
    sim_block *block;
    SIM_TRY(find_allocation(ptr, true, &block));
    SIM_TRY(sim_block_require_idle(block, NULL));
    sim_block_disown(block);
    sim_block_close(block);
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    SIM_CALL();
    SIM_REQUIRE(!(flags & ~cudaHostRegisterPortable), "the flags %#x are not simulated", flags);
    return sim_registration_begin(ptr, size, flags != 0);
}

cudaError_t cudaHostUnregister(void *ptr)
{
    SIM_CALL();
    return sim_registration_end(ptr);
}

static void set_reserved(sim_object *object, size_t bytes)
{
    taken_bytes[object->device] += bytes - object->pool.reserved;
    sim_count(SIM_POOL_BYTES, (int64_t)bytes - (int64_t)object->pool.reserved);
    object->pool.reserved = bytes;
}

/* What a stream has yet to free cannot be given back. */
static void trim(sim_object *object, uint64_t keep)
{
    const size_t needed = object->pool.used + object->pool.freeing, wanted = needed > keep ? needed : keep;
    if (wanted < object->pool.reserved)
        set_reserved(object, wanted);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *memPool, const struct cudaMemPoolProps *poolProps)
{
    SIM_CALL();
    const struct cudaMemLocation location = poolProps->location;
    SIM_REQUIRE(poolProps->allocType == cudaMemAllocationTypePinned &&
                    location.type == cudaMemLocationTypeDevice && location.id >= 0 &&
                    location.id < sim_machine.device_count,
                "a pool must be pinned to one of the devices");
    sim_object *object = sim_object_create(SIM_POOL);
    object->device = location.id;
    object->pool.limit = poolProps->maxSize ? poolProps->maxSize : sim_machine.device_bytes;
    *memPool = (cudaMemPool_t)object;
    return cudaSuccess;
}

/* Allocations that are left stay valid, and are leaks unless they are freed. */
cudaError_t cudaMemPoolDestroy(cudaMemPool_t memPool)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(memPool, SIM_POOL, &object));
    set_reserved(object, 0);
    sim_object_destroy(object);
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(memPool, SIM_POOL, &object));
    SIM_REQUIRE(attr == cudaMemPoolAttrReleaseThreshold, "the attribute %d is not simulated", attr);
    object->pool.release_threshold = *(const uint64_t *)value;
    return cudaSuccess;
}

static bool are_linked(int device, int other)
{
    const char *setting = getenv("LADSIM_PEERS");
    return device != other && (!setting || sim_parse_number("LADSIM_PEERS", setting, 0, 1));
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    SIM_CALL();
    if ((unsigned)device >= (unsigned)sim_machine.device_count ||
        (unsigned)peerDevice >= (unsigned)sim_machine.device_count)
        return sim_error(cudaErrorInvalidDevice);
    *canAccessPeer = are_linked(device, peerDevice);
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t memPool, const struct cudaMemAccessDesc *descList,
                                 size_t count)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(memPool, SIM_POOL, &object));
    SIM_REQUIRE(count == 1 && descList->location.type == cudaMemLocationTypeDevice &&
                    descList->flags == cudaMemAccessFlagsProtReadWrite,
                "a pool takes reading and writing by a device");
    if (!are_linked(descList->location.id, object->device))
        return sim_error(cudaErrorInvalidDevice);
    object->pool.peers |= 1U << descList->location.id;
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(memPool, SIM_POOL, &object));
    trim(object, minBytesToKeep);
    return cudaSuccess;
}

static void open_in_order(void *args)
{
    sim_lock();
    sim_block_open(*(sim_block **)args);
    sim_unlock();
}

cudaError_t cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t memPool, cudaStream_t stream)
{
    SIM_CALL();
    sim_object *object;
    sim_queue *queue;
    SIM_TRY(sim_object_find(memPool, SIM_POOL, &object));
    SIM_TRY(sim_stream_queue(stream, &queue));
    SIM_REQUIRE(size > 0, "an allocation of 0 bytes gives NULL");
    SIM_REQUIRE(object->device == queue->device, "the pool is of device %d, and the stream of device %d",
                object->device, queue->device);
    sim_pool *pool = &object->pool;
    const bool fits =
        size <= pool->limit - pool->used && size <= pool->reserved - pool->used + free_bytes(object->device);
    sim_block *block = fits ? sim_block_reserve(object->device, size) : NULL;
    if (!block)
        return sim_error(cudaErrorMemoryAllocation);
    pool->used += size;
    if (pool->used > pool->reserved)
        set_reserved(object, pool->used);
    block->pool = object->id;
    block->birth = sim_queue_next(queue);
    *(sim_block **)sim_queue_push(queue, open_in_order, sizeof(sim_block *)) = block;
    *ptr = block->data;
    return cudaSuccess;
}

/* From here on the next allocation of this size, on any stream, gets the same address. */
static void close_in_order(void *args)
{
    sim_block *block = *(sim_block **)args;
    sim_lock();
    sim_object *object = sim_pool_numbered(block->pool);
    if (object) {
        object->pool.freeing -= block->bytes;
        trim(object, object->pool.release_threshold);
    }
    sim_block_close(block);
    sim_unlock();
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    SIM_CALL();
    sim_block *block;
    sim_queue *queue;
    SIM_TRY(find_allocation(devPtr, false, &block));
    SIM_TRY(sim_stream_queue(hStream, &queue));
    SIM_REQUIRE(block->pool, "freeing cudaMalloc's memory on a stream is not simulated");
    SIM_REQUIRE(block->device == queue->device, "the memory is of device %d, and the stream of device %d",
                block->device, queue->device);
    SIM_TRY(sim_block_require_idle(block, queue));
    sim_object *object = sim_pool_numbered(block->pool);
    if (object) {
        object->pool.used -= block->bytes;
        object->pool.freeing += block->bytes;
    }
    sim_block_disown(block);
    *(sim_block **)sim_queue_push(queue, close_in_order, sizeof(sim_block *)) = block;
    return cudaSuccess;
}
