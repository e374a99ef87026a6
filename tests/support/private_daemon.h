/* A real daemon of one's own, for tests and benchmarks.
 *
 * It is the `linalgd` that lies beside the running program, or $LINALGD_TEST_DAEMON, started in a fresh
 * temporary folder. $LINALGD_TEST_WRAPPER, if set, is a command to run it under, split at blanks. The
 * daemon is killed when the thread that started it ends. */
#ifndef LAD_TESTS_SUPPORT_PRIVATE_DAEMON_H
#define LAD_TESTS_SUPPORT_PRIVATE_DAEMON_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct lad_private_daemon {
    pid_t pid; /* the wrapper's, if there is one */
    char unix_address[128];
    char tcp_address[64]; /* on loopback; needs the token */
    char tls_address[64]; /* likewise; empty unless the configuration has a [tls] section */
    char token[64];       /* of the user "tester", who is no admin */
    char folder[80];      /* holds the socket, linalgd.conf and linalgd.log; stop removes it */
    char log_path[96];
} lad_private_daemon;

/* Returns once the daemon is ready. `devices` is as for --devices, and NULL means "cpu". `config`, which
 * may be NULL, is more text for the configuration file and starts with a [section] line. On failure it
 * says why on stderr, with the daemon's log, and leaves nothing behind. */
bool lad_private_daemon_start(lad_private_daemon *daemon, const char *devices, const char *config);

/* Sends SIGTERM and gives the exit status, or 128 plus the signal that ended the daemon. Shows the log on
 * stderr unless that is 0. Call it from the process that started the daemon. */
int lad_private_daemon_stop(lad_private_daemon *daemon);

#endif
