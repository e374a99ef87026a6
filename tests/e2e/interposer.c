/* Preloaded into a daemon under test, to stand in for the journal, to hold a worker inside LAPACK, and to
 * tell which thread handles large mappings.
 *
 * LAD_TEST_JOURNAL  a file that gets the journal's entries, a field a line, with an empty line after each
 * LAD_TEST_HOLD     dpotrf does not start while this file exists
 * LAD_TEST_PAGES    a file that gets a line such as "loop munmap 64" for each mapping, in MiB, that a thread
 *                   asks huge pages for or unmaps */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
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

EXPORTED void dpotrf_(const char *part, const int *n, double *a, const int *lda, int *info, size_t length)
{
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
