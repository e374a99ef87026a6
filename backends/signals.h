/* Signals are for the loop's thread, so every other thread starts with them blocked. */
#ifndef LAD_BACKENDS_SIGNALS_H
#define LAD_BACKENDS_SIGNALS_H

#include <signal.h>

/* Blocks all but a thread's own faults, and gives the mask to set again once the new thread exists. */
static inline sigset_t lad_block_signals(void)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

#endif
