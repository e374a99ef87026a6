/* Stacks to switch between. They are made once and never end. One thread at a time may use them. */
#ifndef LAD_TESTS_SIM_CORE_FIBER_H
#define LAD_TESTS_SIM_CORE_FIBER_H

#include <stddef.h>

#if defined(__x86_64__) && !defined(SIM_PORTABLE_FIBERS)
#define SIM_FAST_FIBERS
#else
#include <ucontext.h>
#endif

/* A zeroed one stands for the thread's own stack. */
typedef struct sim_fiber {
#ifdef SIM_FAST_FIBERS
    void *stack_pointer;
#else
    ucontext_t context;
#endif
    void (*entry)(void);
    const void *stack;
    size_t stack_bytes;
    void *tsan_state;
} sim_fiber;

/* `entry` never returns. */
void sim_fiber_init(sim_fiber *fiber, void (*entry)(void));
void sim_fiber_switch(sim_fiber *from, sim_fiber *to);

#endif
