/* Linked into the daemon only under ThreadSanitizer. OpenBLAS passes its packing buffers from one thread to
 * the next under a spin lock that the sanitizer cannot see, but it does see the memcpy calls that fill them.
 * These wrappers tell it of each handover, so nothing needs suppressing. */
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#pragma GCC visibility push(default)
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);
#pragma GCC visibility pop

/* OpenBLAS calls these from its own constructor, so the real ones cannot be looked up in one of ours. */
void *blas_memory_alloc(int position)
{
    void *(*const real)(int) = dlsym(RTLD_NEXT, __func__);
    void *buffer = real(position);
    __tsan_acquire(buffer);
    return buffer;
}

void blas_memory_free(void *buffer)
{
    void (*const real)(void *) = dlsym(RTLD_NEXT, __func__);
    __tsan_release(buffer);
    real(buffer);
}
