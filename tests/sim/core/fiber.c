#include "tests/sim/core/fiber.h"

#include "tests/sim/core/calls.h"

#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>
#include <signal.h>
#include <sys/mman.h>

/* Large enough for a sanitizer's report. Only the pages that are touched cost anything. */
enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10 };

static sim_fiber *leaving, *arriving;

/* ASan must be told of each change of stack, and tells in turn where the thread's own stack is. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define ANNOUNCE_DEPARTURE(state) \
    __sanitizer_start_switch_fiber(state, arriving->stack, arriving->stack_bytes)
#define ANNOUNCE_ARRIVAL(state) __sanitizer_finish_switch_fiber(state, &leaving->stack, &leaving->stack_bytes)
#else
#define ANNOUNCE_DEPARTURE(state) (void)(state)
#define ANNOUNCE_ARRIVAL(state) (void)(state)
#endif

/* TSan keeps a call stack and a clock for each fiber. A switch orders all before it ahead of all after it, so
 * a kernel's accesses count as those of the thread that runs it. */
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define NEW_TSAN_STATE() __tsan_create_fiber(0)
#define SWITCH_TSAN_STATE(from, to) \
    ((from)->tsan_state = __tsan_get_current_fiber(), __tsan_switch_to_fiber((to)->tsan_state, 0))
#else
#define NEW_TSAN_STATE() NULL
#define SWITCH_TSAN_STATE(from, to) (void)0
#endif

static void begin(void)
{
    ANNOUNCE_ARRIVAL(NULL);
    arriving->entry();
}

#ifdef SIM_FAST_FIBERS

/* swapcontext makes a system call for the signal mask. This saves only what a callee must. */
void sim_swap_stacks(void **from, void *to);
__asm__(".pushsection .text\n"
        ".globl sim_swap_stacks\n"
        ".hidden sim_swap_stacks\n"
        ".type sim_swap_stacks, @function\n"
        "sim_swap_stacks:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size sim_swap_stacks, . - sim_swap_stacks\n"
        ".popsection\n");

static void prepare(sim_fiber *fiber, char *stack)
{
    /* Stacks that all began at one offset would share a few sets of the cache. */
    static size_t stagger;
    stagger = (stagger + 704) % 32768;
    /* Six registers, where to return to, and the slot of a caller, which aligns the stack. */
    void (**frame)(void) = (void (**)(void))(stack + STACK_BYTES - stagger) - 8;
    frame[6] = begin;
    fiber->stack_pointer = frame;
}

static void swap(sim_fiber *from, sim_fiber *to)
{
    sim_swap_stacks(&from->stack_pointer, to->stack_pointer);
}

#else

static void prepare(sim_fiber *fiber, char *stack)
{
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber->context, begin, 0);
}

static void swap(sim_fiber *from, sim_fiber *to)
{
    /* A fiber takes the signal mask of the thread that runs it. */
    pthread_sigmask(SIG_SETMASK, NULL, &to->context.uc_sigmask);
    swapcontext(&from->context, &to->context);
}

#endif

void sim_fiber_init(sim_fiber *fiber, void (*entry)(void))
{
    char *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0)
        sim_fatal("the simulator cannot allocate a stack");
    *fiber = (sim_fiber){.entry = entry, .stack = mapping + GUARD_BYTES, .stack_bytes = STACK_BYTES};
    fiber->tsan_state = NEW_TSAN_STATE();
    prepare(fiber, mapping + GUARD_BYTES);
}

void sim_fiber_switch(sim_fiber *from, sim_fiber *to)
{
    void *sanitizer_state = NULL;
    leaving = from;
    arriving = to;
    ANNOUNCE_DEPARTURE(&sanitizer_state);
    SWITCH_TSAN_STATE(from, to);
    swap(from, to);
    ANNOUNCE_ARRIVAL(sanitizer_state);
}
