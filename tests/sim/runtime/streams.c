/* The runtime's streams and events. */
#include "tests/sim/core/calls.h"
#include "tests/sim/core/counters.h"
#include "tests/sim/core/objects.h"
#include "tests/sim/simcuda.h"

#include <cuda_runtime_api.h>
#include <time.h>

enum { SLOW_EVENT_NS = 1000000, GREATEST_PRIORITY = -5 };

static const void *newest_stream;

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    SIM_CALL();
    *leastPriority = 0;
    *greatestPriority = GREATEST_PRIORITY;
    return cudaSuccess;
}

static int create_stream(cudaStream_t *pStream, unsigned flags, int priority)
{
    SIM_REQUIRE(flags == cudaStreamNonBlocking, "a blocking stream waits for the default stream");
    sim_object *stream = sim_object_create(SIM_STREAM);
    stream->queue = sim_queue_create(stream->device);
    stream->queue->priority = priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    sim_count(SIM_STREAMS_CREATED, 1);
    newest_stream = *pStream = (cudaStream_t)stream;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    SIM_CALL();
    return create_stream(pStream, flags, 0);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    SIM_CALL();
    return create_stream(pStream, flags, priority);
}

const void *simcuda_newest_stream(void)
{
    sim_lock();
    const void *stream = newest_stream;
    sim_unlock();
    return stream;
}

/* Does not wait: the stream's work is left for whoever waits for the device. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    SIM_CALL();
    sim_queue *queue;
    SIM_TRY(sim_stream_queue(stream, &queue));
    sim_queue_abandon(queue);
    sim_object_destroy((sim_object *)stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    SIM_CALL();
    sim_queue *queue;
    SIM_TRY(sim_stream_queue(stream, &queue));
    return sim_wait(sim_queue_end(queue));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    SIM_CALL();
    SIM_REQUIRE(!(flags & ~(cudaEventBlockingSync | cudaEventDisableTiming)), "the flags %#x are unknown",
                flags);
    sim_object *object = sim_object_create(SIM_EVENT);
    object->event.timed = !(flags & cudaEventDisableTiming);
    *event = (cudaEvent_t)object;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    SIM_CALL();
    return sim_object_release(event, SIM_EVENT);
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

typedef struct recording {
    sim_object *object;
    uint64_t id;
    unsigned number;
} recording;

static void stamp(void *args)
{
    const recording *work = args;
    sim_lock();
    if (work->object->id == work->id && work->object->event.recordings == work->number)
        work->object->event.reached_ns = now_ns();
    sim_unlock();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    SIM_CALL();
    sim_object *object;
    sim_queue *queue;
    SIM_TRY(sim_object_find(event, SIM_EVENT, &object));
    SIM_TRY(sim_stream_queue(stream, &queue));
    SIM_REQUIRE(object->device == queue->device, "the event is of device %d, and the stream of device %d",
                object->device, queue->device);
    recording *work = sim_queue_push(queue, stamp, sizeof *work);
    *work = (recording){object, object->id, ++object->event.recordings};
    object->event.mark = sim_queue_end(queue);
    object->event.first_poll_ns = 0;
    return cudaSuccess;
}

/* Never ready at first. By turns the second poll finds it ready, or only one much later, so that a caller
 * which polls and then blocks goes both ways. */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(event, SIM_EVENT, &object));
    sim_event *state = &object->event;
    if (sim_mark_reached(state->mark))
        return cudaSuccess;
    if (!state->first_poll_ns) {
        state->first_poll_ns = now_ns();
        return cudaErrorNotReady;
    }
    if (state->recordings % 2 == 0 && now_ns() - state->first_poll_ns < SLOW_EVENT_NS)
        return cudaErrorNotReady;
    return sim_wait(state->mark);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    SIM_CALL();
    sim_object *object;
    SIM_TRY(sim_object_find(event, SIM_EVENT, &object));
    return sim_wait(object->event.mark);
}

static int time_of(cudaEvent_t event, int64_t *ns)
{
    sim_object *object;
    SIM_TRY(sim_object_find(event, SIM_EVENT, &object));
    SIM_REQUIRE(object->event.timed && object->event.recordings,
                "the event is untimed, or was never recorded");
    SIM_REQUIRE(sim_mark_reached(object->event.mark), "missing synchronization: the event is not complete");
    *ns = object->event.reached_ns;
    return 0;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    SIM_CALL();
    int64_t start_ns, end_ns;
    SIM_TRY(time_of(start, &start_ns));
    SIM_TRY(time_of(end, &end_ns));
    *ms = (float)(end_ns - start_ns) * 1e-6F;
    return cudaSuccess;
}
