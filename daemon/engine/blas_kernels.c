#include "daemon/engine/blas_kernels.h"

#include "backends/cpu/core_type.h"
#include "backends/cpu/cpu.h"
#include "backends/selftest/selftest.h"
#include "daemon/base/log.h"
#include "daemon/engine/devices.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a library that hangs. A busy machine or an emulator needs far less. */
#define CHECK_TIMEOUT_S 300

void lad_blas_restart_if_slow(char **argv)
{
    const char *core_type = lad_cpu_better_core_type();
    if (!core_type)
        return;
    lad_log(LAD_LOG_INFO,
            "OpenBLAS takes this processor for a %s; restarting with " LAD_CORE_TYPE_VARIABLE "=%s",
            lad_cpu_core_type(), core_type);
    lad_cpu_restart_with_core_type(core_type, argv);
    lad_log(LAD_LOG_WARNING, "cannot restart, so the CPU keeps OpenBLAS's slow kernels: %s", strerror(errno));
}

/* What the checking process shares with the daemon. */
typedef struct blas_check_report {
    int threads;
    lad_blas_case current;
    bool finished;
    lad_error err;
} blas_check_report;

static lad_status check_on(lad_backend_device *device, int threads, blas_check_report *shared)
{
    lad_backend_context *context;
    shared->threads = threads;
    LAD_TRY(lad_cpu_backend.open_context(device, (lad_context_options){.threads = threads}, &context,
                                         &shared->err));
    context->cores = 1; /* so that no call is cut into panels */
    const lad_status status = lad_blas_check(&lad_cpu_backend, context, &shared->current, &shared->err);
    lad_cpu_backend.close_context(context);
    return status;
}

/* As the short lane calls the library, then as the long lane does. */
static _Noreturn void check_and_exit(int threads, blas_check_report *shared)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(CHECK_TIMEOUT_S);
    /* Each case then reuses the pages of the one before. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    /* Or our own kernels would stand in for some of those that are to be checked. */
    setenv(LAD_SMALL_VARIABLE, "baseline", 1);
    lad_backend_device *device;
    if (lad_cpu_backend.open_device(0, &device, &(lad_device_facts){0}, &shared->err) == LAD_OK &&
        check_on(device, 1, shared) == LAD_OK && threads > 1)
        check_on(device, threads, shared);
    shared->finished = true;
    _exit(0);
}

static lad_status judge(const blas_check_report *shared, int wait_status, lad_error *err)
{
    const int killer = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (shared->finished)
        *err = shared->err;
    else if (killer == SIGALRM)
        lad_error_format(err, LAD_INTERNAL, "it does not return");
    else if (killer == SIGILL || killer == SIGSEGV || killer == SIGBUS || killer == SIGFPE ||
             killer == SIGABRT)
        lad_error_format(err, LAD_INTERNAL, "it crashes with SIG%s", sigabbrev_np(killer));
    else
        lad_error_format(err, LAD_UNAVAILABLE, "the process that checks OpenBLAS ended early: %s",
                         killer ? strsignal(killer) : "it exited");
    if (err->status != LAD_INTERNAL)
        return err->status;
    return lad_error_prefix(err, "OpenBLAS's %s kernels are wrong for %s on %d thread%s", lad_cpu_core_type(),
                            shared->current.text, shared->threads, shared->threads == 1 ? "" : "s");
}

/* In a child process, so that the daemon outlives a crash, and keeps none of the library's buffers and
 * threads. LAD_INTERNAL means that the library is wrong. */
static lad_status check(int threads, lad_error *err)
{
    blas_check_report *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return LAD_FAIL(err, LAD_UNAVAILABLE, "no memory to check OpenBLAS");
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    const pid_t child = fork();
    if (child == 0)
        check_and_exit(threads, shared);
    int wait_status = 0;
    const lad_status status =
        child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0)) == child
            ? judge(shared, wait_status, err)
            : LAD_FAIL(err, LAD_UNAVAILABLE, "cannot run a process to check OpenBLAS: %s", strerror(errno));
    munmap(shared, sizeof *shared);
    return status;
}

/* Returns only if it cannot, and adds the reason to the fault in *err. */
static void restart_with_other_kernels(const char *config_path, char **argv, lad_error *err)
{
    const lad_error fault = *err;
    const char *next = lad_cpu_reject_core_type(), *obstacle = "the settings cannot be read twice";
    struct stat config;
    if (!next) {
        lad_error_format(err, LAD_INTERNAL, "%s. No other kernels are left to try: install another OpenBLAS",
                         fault.message);
        return;
    }
    if (!config_path || stat(config_path, &config) != 0 || !S_ISFIFO(config.st_mode)) {
        lad_log(LAD_LOG_WARNING, "%s; restarting with " LAD_CORE_TYPE_VARIABLE "=%s", fault.message, next);
        lad_cpu_restart_with_core_type(next, argv);
        obstacle = strerror(errno);
    }
    lad_error_format(err, LAD_INTERNAL, "%s. Set " LAD_CORE_TYPE_VARIABLE "=%s; a restart fails: %s",
                     fault.message, next, obstacle);
}

lad_status lad_blas_ensure_right(const lad_settings *settings, const char *config_path, char **argv,
                                 lad_error *err)
{
    if (!settings->devices.automatic && !settings->devices.cpu)
        return LAD_OK;
    const lad_status status = check(lad_devices_cpu_team(settings), err);
    if (status == LAD_INTERNAL)
        restart_with_other_kernels(config_path, argv, err);
    if (status != LAD_OK)
        lad_notify_status(err->message);
    return status;
}
