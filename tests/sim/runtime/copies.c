/* The runtime's copies and fills. The host's side is read or written only when the stream gets there.
 * That goes for pageable memory too, for which the manual promises neither to wait nor not to. */
#include "tests/sim/core/blocks.h"
#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/core/objects.h"
#include "tests/sim/core/protection.h"
#include "tests/sim/core/registrations.h"

#include <cuda_runtime_api.h>
#include <string.h>

typedef struct copy {
    void *to;
    const void *from;
    size_t bytes;
    sim_block *pinned_target;
    bool has_digest;
    uint64_t digest;
} copy;

/* Of the start and the end alone, which is quick and tells one payload from the next. */
static uint64_t digest_of(const unsigned char *bytes, size_t count)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < count && i < 64; i++)
        digest = (digest + (bytes[i] | bytes[count - 1 - i] << 8)) * UINT64_C(0x9e3779b97f4a7c15);
    return digest;
}

static void run_copy(void *args)
{
    const copy *work = args;
    memcpy(work->to, work->from, work->bytes);
    sim_lock();
    sim_count(SIM_BYTES_ARRIVED, (int64_t)work->bytes);
    if (work->has_digest && work->digest != digest_of(work->from, work->bytes))
        sim_violation("missing synchronization: the host changed the source before it had been copied");
    if (work->pinned_target)
        work->pinned_target->downloads_pending--;
    sim_unlock();
}

/* *pinned is NULL for pageable memory. */
static int use_host_memory(sim_queue *queue, const char *what, const void *address, size_t bytes,
                           sim_block **pinned)
{
    SIM_TRY(sim_require_host_pointer(what, address));
    *pinned = sim_block_at(address);
    sim_count(SIM_BYTES_STAGED, *pinned ? (int64_t)bytes : 0);
    if (!*pinned) {
        SIM_TRY(sim_registration_find(queue->device, what, address, bytes, pinned));
        sim_count(SIM_BYTES_DIRECT, *pinned ? (int64_t)bytes : 0);
    }
    sim_count(SIM_PAGEABLE_COPIES, !*pinned);
    return *pinned ? sim_block_use(*pinned, queue, what, address, bytes) : 0;
}

static int check_upload(sim_queue *queue, copy *work)
{
    sim_block *pinned;
    SIM_TRY(sim_use_device_memory(queue, "the destination", work->to, work->bytes));
    SIM_TRY(use_host_memory(queue, "the source", work->from, work->bytes, &pinned));
    /* A download that is ahead in the stream may rightly change the source. */
    work->has_digest = pinned && !pinned->shared && pinned->downloads_pending == 0;
    if (work->has_digest)
        work->digest = digest_of(work->from, work->bytes);
    sim_count(SIM_BYTES_UPLOADED, (int64_t)work->bytes);
    return 0;
}

static int check_download(sim_queue *queue, copy *work)
{
    SIM_TRY(sim_use_device_memory(queue, "the source", work->from, work->bytes));
    SIM_TRY(use_host_memory(queue, "the destination", work->to, work->bytes, &work->pinned_target));
    if (work->pinned_target)
        work->pinned_target->downloads_pending++;
    sim_count(SIM_BYTES_DOWNLOADED, (int64_t)work->bytes);
    return 0;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    SIM_CALL();
    sim_queue *queue;
    SIM_TRY(sim_stream_queue(stream, &queue));
    SIM_REQUIRE(kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost,
                "a copy of the kind %d is not simulated", kind);
    if (count == 0)
        return cudaSuccess;
    copy work = {.to = dst, .from = src, .bytes = count};
    SIM_TRY(kind == cudaMemcpyHostToDevice ? check_upload(queue, &work) : check_download(queue, &work));
    *(copy *)sim_queue_push(queue, run_copy, sizeof work) = work;
    return cudaSuccess;
}

typedef struct peer_copy {
    void *to;
    const void *from;
    size_t bytes;
    int source;
    bool wrong;
} peer_copy;

static void run_peer_copy(void *args)
{
    const peer_copy *work = args;
    sim_lock();
    sim_protection_enter(work->source);
    /* Zeros are what arrives where an IOMMU is in the way. */
    if (work->wrong)
        memset(work->to, 0, work->bytes);
    else
        memcpy(work->to, work->from, work->bytes);
    sim_protection_leave(work->source);
    sim_unlock();
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice, size_t count,
                                cudaStream_t stream)
{
    SIM_CALL();
    sim_queue *queue;
    sim_block *source;
    SIM_TRY(sim_stream_queue(stream, &queue));
    SIM_REQUIRE(dstDevice == queue->device && srcDevice != dstDevice,
                "only a copy from another device to the stream's own is simulated");
    if (count == 0)
        return cudaSuccess;
    SIM_TRY(sim_use_device_memory(queue, "the destination", dst, count));
    SIM_TRY(sim_use_memory_of(srcDevice, queue, "the source", src, count, &source));
    const sim_object *pool = sim_pool_numbered(source->pool);
    sim_count(SIM_BYTES_PEER, (int64_t)count);
    sim_count(SIM_BYTES_PEER_ACCESS, pool && pool->pool.peers >> dstDevice & 1 ? (int64_t)count : 0);
    *(peer_copy *)sim_queue_push(queue, run_peer_copy, sizeof(peer_copy)) =
        (peer_copy){dst, src, count, srcDevice, sim_answers_wrongly((int64_t)count)};
    return cudaSuccess;
}

typedef struct fill {
    void *to;
    int byte;
    size_t bytes;
} fill;

static void run_fill(void *args)
{
    const fill *work = args;
    memset(work->to, work->byte, work->bytes);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    SIM_CALL();
    sim_queue *queue;
    SIM_TRY(sim_stream_queue(stream, &queue));
    if (count == 0)
        return cudaSuccess;
    SIM_TRY(sim_use_device_memory(queue, "the destination", devPtr, count));
    *(fill *)sim_queue_push(queue, run_fill, sizeof(fill)) = (fill){devPtr, value, count};
    return cudaSuccess;
}
