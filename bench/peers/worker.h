/* A worker is a process that does one problem again and again: client.c through the daemon, and
 * python/peer.py with a Python library. On the socket that is its standard input it first sends a report,
 * and ends there if that says BENCH_ABSENT. Then it obeys orders until the socket closes. */
#ifndef LAD_BENCH_PEERS_WORKER_H
#define LAD_BENCH_PEERS_WORKER_H

#include <stdint.h>

#define BENCH_ABSENT (-1)

typedef enum bench_order_kind {
    /* A bench_assignment follows, and then its inputs. The worker gets ready, and sends a report. */
    BENCH_TAKE_PROBLEM,
    /* It runs the problem for that many seconds, but at least once, and sends a report. */
    BENCH_WORK,
    /* It forgets its last result, runs the problem once, and sends the output. */
    BENCH_SEND_RESULT
} bench_order_kind;

typedef struct bench_order {
    int64_t kind;
    double seconds;
} bench_order;

/* Matrices are f64 and column-major. Symmetric and triangular ones are defined by their lower triangles. */
typedef struct bench_assignment {
    int32_t n, count;
    int32_t columns; /* of the second input; 0 if there is none */
    int32_t jobs;    /* as in bench_setup */
    char op[32];
    char address[128], token[64], device[16]; /* for a client of the daemon */
} bench_assignment;

typedef struct bench_report {
    int64_t runs, gpu_runs;
    double seconds; /* that they took */
    char note[112]; /* what the worker is, or why it is absent */
} bench_report;

#endif
