#include "daemon/base/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The sanitizers must be told of each change of stack. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define ASAN(call) call
#else
#define ASAN(call) (void)0
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define TSAN(call) call
#else
#define TSAN(call) (void)0
#endif

/* LAPACK has frames of hundreds of KiB, which would step over a single page. */
#define GUARD_BYTES ((size_t)1 << 20)

typedef struct side {
    ucontext_t registers;
    const void *stack;
    size_t stack_bytes;
    void *tsan_fiber;
} side;

struct lad_fiber {
    side inner, outer;
    char *mapping;
    void (*function)(void *closure);
    void *closure;
    bool is_started, is_midway;
};

static _Thread_local lad_fiber *starting;

/* A sanitizer would take swapcontext for a jump that it knows nothing of, so the two halves are apart. */
static void switch_sides(side *from, side *to, side *caller)
{
    void *fake_stack = NULL;
    (void)fake_stack, (void)caller;
    ASAN(__sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes));
    TSAN(from->tsan_fiber = __tsan_get_current_fiber());
    TSAN(__tsan_switch_to_fiber(to->tsan_fiber, 0));
    volatile bool is_back = false;
    getcontext(&from->registers);
    if (!is_back) {
        is_back = true;
        setcontext(&to->registers);
    }
    ASAN(__sanitizer_finish_switch_fiber(fake_stack, caller ? &caller->stack : NULL,
                                         caller ? &caller->stack_bytes : NULL));
}

void lad_fiber_suspend(lad_fiber *fiber)
{
    switch_sides(&fiber->inner, &fiber->outer, &fiber->outer);
}

static void call_for_ever(void)
{
    lad_fiber *fiber = starting;
    ASAN(__sanitizer_finish_switch_fiber(NULL, &fiber->outer.stack, &fiber->outer.stack_bytes));
    for (;;) {
        fiber->is_midway = true;
        fiber->function(fiber->closure);
        fiber->is_midway = false;
        lad_fiber_suspend(fiber);
    }
}

static void start(lad_fiber *fiber)
{
    ucontext_t *registers = &fiber->inner.registers;
    getcontext(registers);
    registers->uc_stack =
        (stack_t){.ss_sp = fiber->mapping + GUARD_BYTES, .ss_size = fiber->inner.stack_bytes};
    makecontext(registers, call_for_ever, 0);
    TSAN(fiber->inner.tsan_fiber = __tsan_create_fiber(0));
    fiber->is_started = true;
    starting = fiber;
}

bool lad_fiber_run(lad_fiber *fiber)
{
    if (!fiber->is_started)
        start(fiber);
    switch_sides(&fiber->outer, &fiber->inner, NULL);
    return !fiber->is_midway;
}

void lad_fiber_abandon(lad_fiber *fiber)
{
    if (!fiber->is_started)
        return;
    ASAN(__asan_unpoison_memory_region(fiber->inner.stack, fiber->inner.stack_bytes));
    TSAN(__tsan_destroy_fiber(fiber->inner.tsan_fiber));
    fiber->is_started = false;
}

lad_fiber *lad_fiber_new(size_t stack_bytes, void (*function)(void *closure), void *closure)
{
    lad_fiber *fiber = malloc(sizeof *fiber);
    char *mapping = fiber ? mmap(NULL, GUARD_BYTES + stack_bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)
                          : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        free(fiber);
        return NULL;
    }
    *fiber = (lad_fiber){.inner = {.stack = mapping + GUARD_BYTES, .stack_bytes = stack_bytes},
                         .mapping = mapping,
                         .function = function,
                         .closure = closure};
    if (mprotect(mapping, GUARD_BYTES, PROT_NONE) == 0)
        return fiber;
    lad_fiber_free(fiber);
    return NULL;
}

void lad_fiber_free(lad_fiber *fiber)
{
    if (!fiber)
        return;
    lad_fiber_abandon(fiber);
    munmap(fiber->mapping, GUARD_BYTES + fiber->inner.stack_bytes);
    free(fiber);
}
