/* Events that a thread can wait for without holding a core. */
#ifndef LAD_BACKENDS_CUDA_EVENT_H
#define LAD_BACKENDS_CUDA_EVENT_H

#include "backends/cuda/errors.h"

#include <stdbool.h>

/* One for timing, or else for waiting. *event is written only on success. */
lad_status lad_cuda_event_create(cudaEvent_t *event, bool timed, lad_error *err);
/* Accepts NULL. */
void lad_cuda_event_destroy(cudaEvent_t event);

lad_status lad_cuda_event_record(cudaEvent_t event, cudaStream_t stream, lad_error *err);
/* Polls briefly, then sleeps. */
lad_status lad_cuda_event_wait(cudaEvent_t event, lad_error *err);

#endif
