/* A scripted stand-in for the daemon, on a Unix socket of its own. The test plays both ends in one thread:
 * whenever the peer would block, it steps the library's connection. Messages are in notation.h's text. */
#ifndef LAD_TESTS_CLIENT_FAKE_PEER_H
#define LAD_TESTS_CLIENT_FAKE_PEER_H

#include "tests/client/expect.h"
#include "tests/client/notation.h"

#define PEER_HELLO "[1, 0, nil, {version: 1, limits: {max_message: 1073741824}}]"
/* What the library then gives as `spill`. */
#define PEER_SPILL "33554432"

/* The library's end. */
extern lad_conn *conn;

/* Connects `conn` to a new peer, which answers its first message with `answer`, or if that is NULL hangs up.
 * An error is left in `err`. */
lad_status peer_connect(const char *const *settings, const char *answer);
/* A fixture: peer_open connects with PEER_HELLO, and peer_close closes both ends. */
void peer_open(void);
void peer_close(void);
void peer_hang_up(void);

/* The text of the next message, or of the first, valid until the next is heard. */
const char *peer_hear(void);
const char *peer_last_heard(void);

void peer_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Answers request `id` with these outputs of a run. */
void peer_answer(int id, const char *outputs);
void peer_write(const void *bytes, size_t size);

#endif
