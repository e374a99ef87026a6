/* Preloaded into a program, this counts its allocations and fails those that the test asks for. The two
 * share the file LAD_TEST_ALLOCATOR, which holds a `control`. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

typedef struct control {
    _Atomic int64_t count, failures;
    _Atomic int64_t first, end;    /* those fail whose number, from 0, is in this range */
    _Atomic int64_t skips_openssl; /* whose thousands are then neither counted nor failed */
    char caller[216];              /* of the first that failed, for addr2line */
} control;

static control *shared;
static _Thread_local bool is_exempt __attribute__((tls_model("initial-exec")));

/* These end the process when they get no memory, and offer their caller no other way; the last one stands in
 * for a driver. */
static const char *const spared[] = {"/libuv.", "/libgomp.", "/libopenblas", "/ld-linux", "/liblad_simcuda."};

__attribute__((constructor)) static void open_control(void)
{
    const char *path = getenv("LAD_TEST_ALLOCATOR");
    const int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped =
        fd < 0 ? MAP_FAILED : mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    /* LeakSanitizer starts at the first allocation, and its other hooks do not work before. */
    void *volatile first = malloc(1);
    free(first);
    shared = mapped;
}

static bool fails(void *caller)
{
    struct dl_find_object object;
    if (!shared || is_exempt || _dl_find_object(caller, &object) != 0)
        return false;
    const struct link_map *library = object.dlfo_link_map;
    for (size_t i = 0; i < sizeof spared / sizeof *spared; i++)
        if (strstr(library->l_name, spared[i]))
            return false;
    if (shared->skips_openssl && strstr(library->l_name, "/libcrypto."))
        return false;
    const int64_t number = shared->count++;
    if (number >= shared->end || number < shared->first)
        return false;
    if (shared->failures++ == 0)
        snprintf(shared->caller, sizeof shared->caller, "%s+%#tx", library->l_name,
                 (ptrdiff_t)((uintptr_t)caller - library->l_addr));
    errno = ENOMEM;
    return true;
}

/* A sanitizer asks this of each new thread, and dies without an answer. */
EXPORTED int pthread_getattr_np(pthread_t th, pthread_attr_t *attr)
{
    __typeof__(pthread_getattr_np) *next;
    is_exempt = true;
    *(void **)&next = dlsym(RTLD_NEXT, "pthread_getattr_np");
    const int error = next(th, attr);
    is_exempt = false;
    return error;
}

#define FALLIBLE(type, name, parameters, arguments, failure)                    \
    EXPORTED type name parameters                                               \
    {                                                                           \
        static __typeof__(name) *next;                                          \
        if (!next)                                                              \
            *(void **)&next = dlsym(RTLD_NEXT, #name);                          \
        return fails(__builtin_return_address(0)) ? (failure) : next arguments; \
    }

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
FALLIBLE(void *, malloc, (size_t size), (size), NULL)
FALLIBLE(void *, calloc, (size_t count, size_t size), (count, size), NULL)
FALLIBLE(void *, realloc, (void *old, size_t size), (old, size), NULL)
FALLIBLE(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
FALLIBLE(int, posix_memalign, (void **memory, size_t alignment, size_t size), (memory, alignment, size), ENOMEM)
FALLIBLE(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset),
         (at, size, access, flags, fd, offset), MAP_FAILED)
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format on
