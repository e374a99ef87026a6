#include "backends/cuda/event.h"

#include "backends/cuda/tuning.h"
#include "protocol/clock.h"

lad_status lad_cuda_event_create(cudaEvent_t *event, bool timed, lad_error *err)
{
    const unsigned flags = timed ? cudaEventDefault : cudaEventBlockingSync | cudaEventDisableTiming;
    cudaEvent_t created;
    LAD_TRY(lad_cuda_check(cudaEventCreateWithFlags(&created, flags), "creating an event", err));
    *event = created;
    return LAD_OK;
}

void lad_cuda_event_destroy(cudaEvent_t event)
{
    if (event)
        cudaEventDestroy(event);
}

lad_status lad_cuda_event_record(cudaEvent_t event, cudaStream_t stream, lad_error *err)
{
    return lad_cuda_check(cudaEventRecord(event, stream), "recording an event", err);
}

lad_status lad_cuda_event_wait(cudaEvent_t event, lad_error *err)
{
    cudaError_t code = cudaEventQuery(event);
    if (code == cudaErrorNotReady) {
        const uint64_t deadline = lad_clock_ns() + LAD_POLL_NS;
        while (code == cudaErrorNotReady && lad_clock_ns() < deadline)
            code = cudaEventQuery(event);
        cudaGetLastError(); /* "not ready" is no failure of the next launch */
    }
    if (code == cudaErrorNotReady)
        code = cudaEventSynchronize(event);
    return lad_cuda_check(code, "waiting for the GPU", err);
}
