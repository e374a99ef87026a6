/* A real core, and clients that drive its sessions with no socket. */
#ifndef LAD_TESTS_UNIT_SESSION_RIG_H
#define LAD_TESTS_UNIT_SESSION_RIG_H

#include "daemon/session/interface.h"
#include "protocol/wire/decode.h"
#include "tests/support/check_main.h"

typedef struct client {
    lad_session *session;
    lad_deferred on_change;
    lad_outbox requests;
    msgpack_unpacker replies;
    msgpack_unpacked reply;
} client;

extern lad_core core;

void start_core(void);
void stop_core(void);

void open_client_as(client *self, const char *user);
static inline void open_client(client *self)
{
    open_client_as(self, "ada");
}
void close_client(client *self);

lad_outbox *begin(client *self, uint32_t id, const char *method, size_t keys);
/* Hands the request over. Then nothing is left of it but what the session owns. */
void hand_over(client *self);
/* The four fields of the next reply. */
const msgpack_object *next_reply(client *self);
/* The result of the next reply, which must have that id and no error. */
const msgpack_object *await_reply(client *self, uint32_t id);

#endif
