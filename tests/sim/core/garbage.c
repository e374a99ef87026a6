#include "tests/sim/core/garbage.h"

#include "tests/sim/core/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

/* A longer file takes longer to fill, and a shorter one needs more mappings, each of which slows mprotect. */
enum { FILE_BYTES = 4 << 20 };

static unsigned char garbage_at(const char *address)
{
    return (uintptr_t)address % 2 ? 0x7f : 0xf7;
}

void sim_scribble(void *memory, size_t bytes)
{
    char *at = memory, *const end = at + bytes;
    for (; at < end && (uintptr_t)at % sizeof(wchar_t); at++)
        *at = (char)garbage_at(at);
    const size_t words = (size_t)(end - at) / sizeof(wchar_t);
    wmemset((wchar_t *)at, 0x7ff77ff7, words);
    for (at += words * sizeof(wchar_t); at < end; at++)
        *at = (char)garbage_at(at);
}

bool sim_is_garbage(const char *from, const char *to)
{
    if (to - from > 2 && memcmp(from, from + 2, (size_t)(to - from - 2)) != 0)
        return false;
    return from == to ||
           ((unsigned char)*from == garbage_at(from) && (unsigned char)to[-1] == garbage_at(to - 1));
}

/* Not a memfd, since tests take each of those in a daemon for a region of shared memory. */
static int make_file(void)
{
    static _Alignas(wchar_t) char piece[1 << 16];
    sim_scribble(piece, sizeof piece);
    char path[] = "/tmp/simcuda-XXXXXX";
    const int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    for (size_t done = 0; done < FILE_BYTES; done += sizeof piece)
        if (file < 0 || write(file, piece, sizeof piece) != sizeof piece)
            sim_fatal("the simulator cannot make its file of garbage: %s", strerror(errno));
    return file;
}

void sim_map_garbage(char *pages, size_t bytes)
{
    static int file = -1;
    if (file < 0)
        file = make_file();
    for (size_t done = 0; done < bytes; done += FILE_BYTES) {
        const size_t length = bytes - done < FILE_BYTES ? bytes - done : FILE_BYTES;
        if (mmap(pages + done, length, PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
            sim_fatal("the simulator cannot map an allocation: %s", strerror(errno));
    }
}
