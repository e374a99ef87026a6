/* A program that does to the drop-in library what real ones do. It reads a command from each line of stdin,
 * checks the results, and answers "ok". A failed check ends it with status 1. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);
void dpotrf_(const char *, const int *, double *, const int *, int *);

#define CHECK(condition) check(condition, #condition)

enum { THREADS = 4, ROUNDS = 10 };

static void check(bool holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", text);
    _exit(1);
}

/* C = A A + C, which is wrong if it is done twice or on a half-written C. `mark` tells callers apart. */
static void multiply_marked(int n, double mark)
{
    const size_t count = (size_t)n * (size_t)n;
    double *a = calloc(2 * count, sizeof *a), *c = a + count;
    CHECK(a != NULL);
    for (size_t i = 0; i < count; i++)
        a[i] = mark, c[i] = (double)i;
    const double one = 1;
    errno = EDOM;
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n);
    CHECK(errno == EDOM);
    for (size_t i = 0; i < count; i++)
        CHECK(c[i] == n * mark * mark + (double)i);
    free(a);
}

static void multiply(int n)
{
    multiply_marked(n, 3);
}

static void *multiply_often(void *mark)
{
    for (int round = 0; round < ROUNDS; round++)
        multiply_marked(40, *(double *)mark + round);
    return NULL;
}

/* Forks `children` times while other threads are in calls. Everybody does ROUNDS products. */
static void crowd(int children)
{
    pthread_t threads[THREADS];
    double marks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        marks[i] = 100 * (i + 1);
        CHECK(pthread_create(&threads[i], NULL, multiply_often, &marks[i]) == 0);
    }
    for (int i = 0; i < children; i++)
        if (fork() == 0) {
            multiply_often(&(double){1000.0 * (i + 1)});
            _exit(0);
        }
    multiply_often(&(double){1});
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0, status; i < children; i++)
        CHECK(wait(&status) > 0 && status == 0);
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number)
{
    (void)number;
    interruptions++;
}

static void interrupted(int n)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    multiply(n);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(interruptions > 0);
}

/* The product is exact, so any flag or trap would be the library's own. */
static void trapping(int n)
{
    feclearexcept(FE_ALL_EXCEPT);
    const bool traps = feenableexcept(FE_ALL_EXCEPT) != -1;
    multiply(n);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0 && (!traps || fegetexcept() == FE_ALL_EXCEPT));
    fedisableexcept(FE_ALL_EXCEPT);
}

static void rounding_up(int n)
{
    fesetround(FE_UPWARD);
    multiply(n);
    CHECK(fegetround() == FE_UPWARD);
    fesetround(FE_TONEAREST);
}

/* As a program that turns itself into a daemon: the numbers of all descriptors become its own files. */
static void reusing_descriptors(int n)
{
    const int file = memfd_create("file", 0);
    for (int fd = 3; fd < 32; fd++)
        dup2(file, fd);
    multiply(n);
    struct stat facts;
    for (int fd = 3; fd < 32; fd++)
        CHECK(fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size == 0);
}

static void broken_stderr(int n)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    signal(SIGPIPE, SIG_DFL);
    multiply(n);
}

static jmp_buf handler;

/* Jumps out, as R's does. */
void xerbla_(const char *routine, const int *argument, int length)
{
    (void)length;
    longjmp(handler, strncmp(routine, "DPOTRF", 6) == 0 ? *argument : -1);
}

static void bad_stride(int n)
{
    int info;
    switch (setjmp(handler)) {
    case 0:
        dpotrf_("L", &n, NULL, &(int){n - 1}, &info);
        CHECK(!"xerbla is called");
        break;
    case 4:
        break;
    default:
        CHECK(!"xerbla names argument 4 of DPOTRF");
    }
}

static void not_positive(int n)
{
    double *a = calloc((size_t)n * (size_t)n, sizeof *a);
    CHECK(a != NULL);
    for (int i = 0; i < n - 1; i++)
        a[i + i * n] = 4;
    int info;
    dpotrf_("L", &n, a, &n, &info);
    CHECK(info == n && a[0] == 2);
    free(a);
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } commands[] = {{"multiply", multiply},           {"crowd", crowd},
                    {"interrupted", interrupted},     {"trapping", trapping},
                    {"rounding_up", rounding_up},     {"reusing_descriptors", reusing_descriptors},
                    {"broken_stderr", broken_stderr}, {"bad_stride", bad_stride},
                    {"not_positive", not_positive}};
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        const char *name = strtok(line, " "), *number = strtok(NULL, " ");
        size_t i = 0;
        while (strcmp(commands[i].name, name) != 0)
            CHECK(++i < sizeof commands / sizeof *commands);
        commands[i].run((int)strtol(number, NULL, 10));
        puts("ok");
        fflush(stdout);
    }
    return 0;
}
