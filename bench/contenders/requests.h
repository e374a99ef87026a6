/* A setup in terms of liblinalgd. Whatever goes wrong ends in bench_fail. */
#ifndef LAD_BENCH_CONTENDERS_REQUESTS_H
#define LAD_BENCH_CONTENDERS_REQUESTS_H

#include "bench/contenders/contender.h"

#include <linalgd.h>

static inline bool bench_is_remote(const bench_setup *setup)
{
    return setup->link == BENCH_TCP || setup->link == BENCH_TLS;
}

const char *bench_address(const bench_setup *setup);
lad_conn *bench_connect(const bench_setup *setup);
/* For one of the setup's jobs. The caller frees it. */
lad_request *bench_new_request(const bench_setup *setup, int job);

/* For a setup with `kept_on`. Only user-wide inputs need to be freed. */
void bench_keep_inputs(lad_conn *conn, const bench_setup *setup);
void bench_free_inputs(lad_conn *conn, const bench_setup *setup);
/* Brings the results of the connection's last job into the problem's outputs. */
void bench_fetch_outputs(lad_conn *conn, const bench_setup *setup);

#endif
