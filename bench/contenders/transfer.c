/* A tensor goes from one process's memory into another's, or back. The bare socket's far end holds all of
 * it too, as the daemon must, in one warm buffer. */
#include "bench/child.h"
#include "bench/contenders/bare_link.h"
#include "bench/contenders/requests.h"
#include "bench/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME "a"

/* One byte to the store. It answers a PUT with the same byte, once it has the tensor. */
enum { PUT, GET };

typedef struct transfer_state {
    const bench_problem *problem;
    lad_conn *conn;
    bench_child store;
    bench_bare_link link;
} transfer_state;

static void put(void *state)
{
    const transfer_state *self = state;
    lad_error err;
    bench_require(lad_put(self->conn, NAME, &self->problem->inputs[0], &err), &err);
}

static void get(void *state)
{
    const transfer_state *self = state;
    lad_error err;
    bench_require(lad_get(self->conn, NAME, &self->problem->outputs[0], &err), &err);
}

static void open_conn(void *state, const bench_setup *setup)
{
    *(transfer_state *)state = (transfer_state){.problem = setup->problem, .conn = bench_connect(setup)};
    put(state);
}

static void close_conn(void *state)
{
    lad_conn_close(((transfer_state *)state)->conn);
}

int bench_store_main(const char *bytes, const char *credentials)
{
    const size_t size = strtoul(bytes, NULL, 10);
    void *data = bench_allocate(size);
    const bench_bare_link link = bench_bare_link_open(STDIN_FILENO, true, credentials);
    bool well = true;
    for (char order; well && bench_bare_link_receive(&link, &order, 1);)
        well = order == GET
                   ? bench_bare_link_send(&link, data, size)
                   : bench_bare_link_receive(&link, data, size) && bench_bare_link_send(&link, &order, 1);
    bench_bare_link_close(&link);
    free(data);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void exchange(const transfer_state *self, char order, const lad_tensor *input)
{
    const size_t size = lad_tensor_size(input);
    const bench_bare_link *link = &self->link;
    const bool well = bench_bare_link_send(link, &order, 1) &&
                      (order == GET ? bench_bare_link_receive(link, self->problem->outputs[0].data, size)
                                    : bench_bare_link_send(link, input->data, size) &&
                                          bench_bare_link_receive(link, &order, 1));
    if (!well)
        bench_fail("the far end of the socket has gone");
}

static void bare_put(void *state)
{
    const transfer_state *self = state;
    exchange(self, PUT, &self->problem->inputs[0]);
}

static void bare_get(void *state)
{
    const transfer_state *self = state;
    exchange(self, GET, &self->problem->inputs[0]);
}

static void bare_job(void *state)
{
    const transfer_state *self = state;
    for (int i = 0; i < self->problem->input_count; i++)
        exchange(self, PUT, &self->problem->inputs[i]);
    bare_get(state);
}

static void open_store(void *state, const bench_setup *setup)
{
    transfer_state *self = state;
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%zu", lad_tensor_size(&setup->problem->inputs[0]));
    self->problem = setup->problem;
    const char *credentials = setup->link == BENCH_TLS ? setup->credentials : NULL;
    self->store = bench_child_start(
        (const char *[]){BENCH_SELF, BENCH_STORE_ARGUMENT, bytes, credentials, NULL}, bench_is_remote(setup));
    self->link = bench_bare_link_open(self->store.socket, false, credentials);
    bare_put(state);
}

static void close_store(void *state)
{
    const transfer_state *self = state;
    bench_bare_link_close(&self->link);
    bench_child_end(&self->store);
}

const bench_contender bench_put = {"linalgd", sizeof(transfer_state), open_conn, put, get, close_conn};
const bench_contender bench_get = {"linalgd", sizeof(transfer_state), open_conn, get, get, close_conn};
const bench_contender bench_bare_put = {"socket",   sizeof(transfer_state), open_store, bare_put, bare_get,
                                        close_store};
const bench_contender bench_bare_get = {"socket",   sizeof(transfer_state), open_store, bare_get, bare_get,
                                        close_store};
const bench_contender bench_bare_job = {"socket",   sizeof(transfer_state), open_store, bare_job, NULL,
                                        close_store};
