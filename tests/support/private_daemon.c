#include "tests/support/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_S = 120, WRAPPED_PATIENCE_S = 600, MOST_WORDS = 64, STILL_RUNNING = -1 };

typedef struct path {
    char text[PATH_MAX];
} path;

static bool complain(const char *what, const char *subject)
{
    fprintf(stderr, "private daemon: cannot %s %s: %s\n", what, subject, strerror(errno));
    return false;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static path in_folder(const lad_private_daemon *daemon, const char *name)
{
    path out;
    snprintf(out.text, sizeof out.text, "%s/%s", daemon->folder, name);
    return out;
}

static time_t patience_ends(void)
{
    return time(NULL) + (variable("LINALGD_TEST_WRAPPER") ? WRAPPED_PATIENCE_S : PATIENCE_S);
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

/* The whole file as a string to free; NULL if it is missing or empty. */
static char *read_file(const char *name)
{
    FILE *file = fopen(name, "re");
    if (!file)
        return NULL;
    char *text = NULL;
    size_t capacity = 0;
    const bool has_text = getdelim(&text, &capacity, '\0', file) > 0;
    fclose(file);
    if (has_text)
        return text;
    free(text);
    return NULL;
}

static bool write_file(const char *name, const char *first, const char *second)
{
    FILE *file = fopen(name, "we");
    if (!file)
        return complain("create", name);
    const bool written = fputs(first, file) >= 0 && fputs(second, file) >= 0;
    return (fclose(file) == 0 && written) || complain("write", name);
}

/* Starts a command whose output goes to a file. Gives -1 on failure. */
static pid_t spawn(char *const *words, const char *output_path)
{
    const int output = open(output_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (output < 0) {
        complain("create", output_path);
        return -1;
    }
    const pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
            execvp(words[0], words);
        dprintf(output, "cannot run %s: %s\n", words[0], strerror(errno));
        _exit(127);
    }
    if (child < 0)
        complain("start", words[0]);
    close(output);
    return child;
}

static int exit_status(pid_t pid, int options)
{
    int status;
    const pid_t ended = TEMP_FAILURE_RETRY(waitpid(pid, &status, options));
    if (ended == 0)
        return STILL_RUNNING;
    if (ended < 0) {
        complain("wait for", "the process");
        return 127;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool make_folder(lad_private_daemon *daemon)
{
    /* A socket's path is short, so a long $TMPDIR will not do. */
    const char *parent = variable("TMPDIR");
    snprintf(daemon->folder, sizeof daemon->folder, "%s/linalgd-XXXXXX",
             parent && strlen(parent) < 60 ? parent : "/tmp");
    if (!mkdtemp(daemon->folder))
        return complain("create", daemon->folder);
    snprintf(daemon->log_path, sizeof daemon->log_path, "%s/linalgd.log", daemon->folder);
    snprintf(daemon->unix_address, sizeof daemon->unix_address, "unix:%s/linalgd.sock", daemon->folder);
    return true;
}

/* The token is random, since every account on the machine can reach a loopback port. */
static bool write_config(lad_private_daemon *daemon, const char *config)
{
    uint64_t secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return complain("draw", "a token");
    snprintf(daemon->token, sizeof daemon->token, "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);

    path token_path = in_folder(daemon, "token"), digest_path = in_folder(daemon, "token.sha256");
    if (!write_file(token_path.text, daemon->token, ""))
        return false;
    const pid_t hasher = spawn((char *[]){"sha256sum", token_path.text, NULL}, digest_path.text);
    char *digest = hasher > 0 && exit_status(hasher, 0) == 0 ? read_file(digest_path.text) : NULL;
    if (!digest) {
        fprintf(stderr, "private daemon: sha256sum failed\n");
        return false;
    }
    char start[160];
    snprintf(start, sizeof start, "[daemon]\nstate_directory = none\n[user tester]\ntoken_sha256 = %.64s\n",
             digest);
    free(digest);
    return write_file(in_folder(daemon, "linalgd.conf").text, start, config ? config : "");
}

static bool find_program(path *program)
{
    const char *named = variable("LINALGD_TEST_DAEMON");
    if (named) {
        snprintf(program->text, sizeof program->text, "%s", named);
        return true;
    }
    *program = (path){{0}};
    if (readlink("/proc/self/exe", program->text, sizeof program->text - sizeof "linalgd") < 0)
        return complain("read", "/proc/self/exe");
    memcpy(strrchr(program->text, '/') + 1, "linalgd", sizeof "linalgd");
    return true;
}

static bool launch(lad_private_daemon *daemon, const char *devices, bool with_tls)
{
    path program, config = in_folder(daemon, "linalgd.conf");
    if (!find_program(&program))
        return false;
    char *own[] = {program.text,         "--config",
                   config.text,          "--listen",
                   daemon->unix_address, "--listen",
                   "tcp:127.0.0.1:0",    "--devices",
                   (char *)devices,      with_tls ? "--listen" : NULL,
                   "tls:127.0.0.1:0",    NULL};
    char *words[MOST_WORDS + sizeof own / sizeof *own], *rest;
    char *wrapper = strdup(variable("LINALGD_TEST_WRAPPER") ? variable("LINALGD_TEST_WRAPPER") : "");
    if (!wrapper)
        return complain("copy", "LINALGD_TEST_WRAPPER");
    size_t count = 0;
    char *word = strtok_r(wrapper, " \t", &rest);
    for (; word && count < MOST_WORDS; word = strtok_r(NULL, " \t", &rest))
        words[count++] = word;
    memcpy(words + count, own, sizeof own);
    errno = E2BIG;
    if (word)
        complain("use", "LINALGD_TEST_WRAPPER");
    else
        daemon->pid = spawn(words, daemon->log_path);
    free(wrapper);
    return daemon->pid > 0;
}

static void show_log(const lad_private_daemon *daemon, const char *event, int status)
{
    char *log = read_file(daemon->log_path);
    fprintf(stderr, "private daemon: %s, with status %d. Its log:\n%s", event, status, log ? log : "");
    free(log);
}

static bool is_ready(lad_private_daemon *daemon)
{
    char *log = read_file(daemon->log_path);
    const char *tcp = log && strstr(log, "linalgd: ready\n") ? strstr(log, "listening on tcp:") : NULL;
    const bool ready = tcp && sscanf(tcp, "listening on %63s", daemon->tcp_address) == 1;
    const char *tls = ready ? strstr(log, "listening on tls:") : NULL;
    if (tls)
        sscanf(tls, "listening on %63s", daemon->tls_address);
    free(log);
    return ready;
}

static int kill_and_reap(pid_t pid)
{
    kill(pid, SIGKILL);
    return exit_status(pid, 0);
}

static bool await_ready(lad_private_daemon *daemon)
{
    for (const time_t end = patience_ends(); !is_ready(daemon); nap()) {
        const int status = exit_status(daemon->pid, WNOHANG);
        if (status != STILL_RUNNING) {
            show_log(daemon, "it ended before it was ready", status);
            return false;
        }
        if (time(NULL) > end) {
            show_log(daemon, "it never became ready and was killed", kill_and_reap(daemon->pid));
            return false;
        }
    }
    return true;
}

static int remove_entry(const char *name, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(name);
}

static void clean_up(lad_private_daemon *daemon)
{
    if (nftw(daemon->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        complain("remove", daemon->folder);
    daemon->pid = 0;
}

bool lad_private_daemon_start(lad_private_daemon *daemon, const char *devices, const char *config)
{
    *daemon = (lad_private_daemon){0};
    if (!make_folder(daemon))
        return false;
    const bool with_tls = config && strstr(config, "[tls]");
    if (write_config(daemon, config) && launch(daemon, devices ? devices : "cpu", with_tls) &&
        await_ready(daemon))
        return true;
    clean_up(daemon);
    return false;
}

/* A wrapper may not pass signals on, so they go to whoever listens on the private socket. */
static pid_t listening_process(const lad_private_daemon *daemon)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/linalgd.sock", daemon->folder);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return daemon->pid;
    struct ucred peer = {0};
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(fd);
    return peer.pid > 0 ? peer.pid : daemon->pid;
}

int lad_private_daemon_stop(lad_private_daemon *daemon)
{
    if (daemon->pid <= 0) {
        fprintf(stderr, "private daemon: there is none to stop\n");
        return 127;
    }
    const pid_t listener = variable("LINALGD_TEST_WRAPPER") ? listening_process(daemon) : daemon->pid;
    kill(listener, SIGTERM);
    int status;
    for (const time_t end = patience_ends(); (status = exit_status(daemon->pid, WNOHANG)) == STILL_RUNNING;
         nap()) {
        if (time(NULL) > end) {
            kill(listener, SIGKILL);
            kill(daemon->pid, SIGKILL);
        }
    }
    if (status != 0)
        show_log(daemon, "it ended", status);
    clean_up(daemon);
    return status;
}
