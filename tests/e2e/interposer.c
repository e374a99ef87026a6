/* Preloaded into a daemon under test, to stand in for the journal, to hold or slow a worker inside LAPACK,
 * and to tell which thread handles large mappings.
 *
 * LAD_TEST_JOURNAL  a file that gets the journal's entries, a field a line, with an empty line after each
 * LAD_TEST_HOLD     dpotrf does not start while this file exists, and adds a byte to it
 * LAD_TEST_CRAWL    while this file exists, each dlarfg takes milliseconds and adds a byte to it
 * LAD_TEST_YIELDS   while this file exists, each sched_yield of the program itself adds a byte to it
 * LAD_TEST_SYMBOLIC if it is set, dgeqr2 of one element calls nothing, as in a library that binds its own
 * calls LAD_TEST_PAGES    a file that gets a line such as "loop munmap 64" for each mapping, in MiB, that a
 * thread asks huge pages for or unmaps */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void cholesky(const char *part, const int *n, double *a, const int *lda, int *info, size_t length);

EXPORTED int sd_journal_sendv(const struct iovec *fields, int count)
{
    const char *path = getenv("LAD_TEST_JOURNAL");
    FILE *journal = path ? fopen(path, "ae") : NULL;
    if (!journal)
        return -EIO;
    for (int i = 0; i < count; i++)
        fprintf(journal, "%.*s\n", (int)fields[i].iov_len, (const char *)fields[i].iov_base);
    fputc('\n', journal);
    return fclose(journal);
}

/* False if there is no such file. */
static bool add_byte_to(const char *variable)
{
    const char *path = getenv(variable);
    const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    return file >= 0 && write(file, ".", 1) == 1 && close(file) == 0;
}

EXPORTED int sched_yield(void)
{
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && !strstr(caller.dli_fname, ".so"))
        add_byte_to("LAD_TEST_YIELDS");
    return (int)syscall(SYS_sched_yield);
}

EXPORTED void dlarfg_(const int *n, double *alpha, double *x, const int *step, double *tau)
{
    static __typeof__(dlarfg_) *_Atomic real;
    if (add_byte_to("LAD_TEST_CRAWL"))
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    if (!real)
        real = __extension__(__typeof__(dlarfg_) *) dlsym(RTLD_NEXT, "dlarfg_");
    real(n, alpha, x, step, tau);
}

EXPORTED void dgeqr2_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
                      int *info)
{
    __typeof__(dgeqr2_) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "dgeqr2_");
    if (*m > 1 || !getenv("LAD_TEST_SYMBOLIC"))
        real(m, n, a, lda, tau, work, info);
}

EXPORTED void dpotrf_(const char *part, const int *n, double *a, const int *lda, int *info, size_t length)
{
    add_byte_to("LAD_TEST_HOLD");
    for (const char *hold = getenv("LAD_TEST_HOLD"); hold && access(hold, F_OK) == 0;)
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    cholesky *real;
    *(void **)&real = dlsym(RTLD_NEXT, "dpotrf_");
    real(part, n, a, lda, info, length);
}

static void note_pages(const char *call, size_t bytes)
{
    const char *path = bytes >> 22 ? getenv("LAD_TEST_PAGES") : NULL;
    FILE *notes = path ? fopen(path, "ae") : NULL;
    if (notes) {
        fprintf(notes, "%s %s %zu\n", gettid() == getpid() ? "loop" : "other", call, bytes >> 20);
        fclose(notes);
    }
}

EXPORTED int madvise(void *addr, size_t len, int advice)
{
    if (advice == MADV_HUGEPAGE)
        note_pages("madvise", len);
    return (int)syscall(SYS_madvise, addr, len, advice);
}

EXPORTED int munmap(void *addr, size_t len)
{
    note_pages("munmap", len);
    int (*real)(void *, size_t);
    *(void **)&real = dlsym(RTLD_NEXT, "munmap");
    return real(addr, len);
}
