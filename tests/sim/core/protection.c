#include "tests/sim/core/protection.h"

#include "tests/sim/core/calls.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static bool keyed;
static int keys[SIM_MAX_DEVICES], visitors[SIM_MAX_DEVICES];
static _Thread_local int on_device; /* on how many: a copy between two is on both */
static struct sigaction earlier_handler;

static void on_fault(int signal, siginfo_t *fault, void *context)
{
    (void)context;
    const char *address = fault->si_addr;
    const sim_block *block = sim_block_at(address);
    if (!block) {
        /* The access is tried again, and then goes to that handler. */
        sigaction(signal, &earlier_handler, NULL);
        if (fault->si_code <= 0)
            raise(signal);
        return;
    }
    if (!on_device && block->device != SIM_PINNED)
        sim_fatal("the host touched device memory at %p", fault->si_addr);
    if (!block->open)
        sim_fatal("%p has been freed, or is not allocated yet", fault->si_addr);
    if (address < block->data || address >= block->data + block->bytes)
        sim_fatal("overrun: offset %td of an allocation of %zu bytes", address - block->data, block->bytes);
    sim_fatal("another device touched the memory of device %d at %p", block->device, fault->si_addr);
}

void sim_protection_start(bool try_keys)
{
    keyed = try_keys;
    for (int device = 0; keyed && device < sim_machine.device_count; device++)
        keyed = (keys[device] = pkey_alloc(0, PKEY_DISABLE_ACCESS)) >= 0;
    const struct sigaction handler = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &handler, &earlier_handler);
}

void sim_protection_set(const sim_block *block, bool accessible)
{
    const int access = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
    const int failed = keyed && block->device != SIM_PINNED
                           ? pkey_mprotect(block->pages, block->page_bytes, access, keys[block->device])
                           : mprotect(block->pages, block->page_bytes, access);
    if (failed)
        sim_fatal("the simulator cannot protect an allocation: %s", strerror(errno));
}

static void visit(int device, bool entering)
{
    on_device += entering ? 1 : -1;
    if (keyed) {
        pkey_set(keys[device], entering ? 0 : PKEY_DISABLE_ACCESS);
        return;
    }
    const int others = entering ? visitors[device]++ : --visitors[device];
    const sim_block *block;
    for (size_t i = 0; others == 0 && (block = sim_block_numbered(i)); i++)
        if (block->open && block->device == device)
            sim_protection_set(block, entering);
}

void sim_protection_enter(int device)
{
    visit(device, true);
}

void sim_protection_leave(int device)
{
    visit(device, false);
}
