#include "client/blas/settings.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Defined by the daemon, which would wait for itself if it inherited the preload and sent its own work. */
extern const char linalgd_is_this_program __attribute__((weak, visibility("default")));

static lad_blas_settings settings;

void lad_blas_say(const char *format, ...)
{
    char line[1024] = "linalgd_blas: ";
    size_t length = strlen(line);
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof line - length, format, args);
    va_end(args);
    length = strlen(line);
    line[length++] = '\n';

    sigset_t broken_pipe, before, pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    sigpending(&pending);
    if (TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, length)) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static const char *text_of(const char *variable)
{
    const char *text = secure_getenv(variable);
    return text && *text ? text : NULL;
}

/* Negative if it is unset or wrong. A point is a point in every locale. */
static double number_of(const char *variable)
{
    const char *text = text_of(variable);
    const locale_t plain = text ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return -1;
    char *end;
    const double number = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end != text && !*end && isgreaterequal(number, 0))
        return number;
    lad_blas_say("ignoring %s: '%s' is not a number of 0 or more", variable, text);
    return -1;
}

static void read_settings(void)
{
    if (&linalgd_is_this_program) {
        settings = (lad_blas_settings){.min_flops = INFINITY};
        return;
    }
    const char *library = text_of("LINALGD_BLAS_LIBRARY");
    settings.min_flops = number_of("LINALGD_BLAS_MIN_FLOPS");
    settings.timeout_ms = number_of("LINALGD_BLAS_TIMEOUT_MS");
    settings.library = library ? strdup(library) : NULL;
    settings.verbose = number_of("LINALGD_BLAS_VERBOSE") > 0;
}

const lad_blas_settings *lad_blas_settings_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}
