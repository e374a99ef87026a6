/* The daemon's worker, for one problem of Cholesky. It is a program of its own so that it starts as a user's
 * would, with liblinalgd alone. A batch is in shared memory, and one matrix is sent. */
#include "bench/child.h"
#include "bench/peers/worker.h"

#include <linalgd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void require(bool well, const char *otherwise)
{
    if (well)
        return;
    fprintf(stderr, "linalgd_bench_client: %s\n", otherwise);
    _exit(EXIT_FAILURE);
}

static double seconds_since(const struct timespec *start)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - start->tv_sec) + 1e-9 * (double)(now.tv_nsec - start->tv_nsec);
}

static bench_report work(lad_conn *conn, const lad_request *request, double seconds)
{
    bench_report report = {0};
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        lad_job *job;
        lad_error err;
        require(lad_run(conn, request, &job, &err) == LAD_OK, err.message);
        report.runs++;
        report.gpu_runs += strcmp(lad_job_device(job), "cpu") != 0;
        lad_job_free(job);
        report.seconds = seconds_since(&start);
    } while (report.seconds < seconds);
    return report;
}

static void serve(lad_conn *conn, const lad_request *request, const lad_tensor *a, const lad_tensor *factor)
{
    const size_t bytes = lad_tensor_bytes(a);
    bench_report report = {0};
    bool open =
        bench_receive(STDIN_FILENO, a->data, bytes) && bench_send(STDIN_FILENO, &report, sizeof report);
    for (bench_order order; open && bench_receive(STDIN_FILENO, &order, sizeof order);) {
        require(order.kind != BENCH_TAKE_PROBLEM, "it takes only one problem");
        const bool wants_result = order.kind == BENCH_SEND_RESULT;
        if (wants_result)
            memset(factor->data, 0xff, bytes);
        report = work(conn, request, order.seconds);
        open = wants_result ? bench_send(STDIN_FILENO, factor->data, bytes)
                            : bench_send(STDIN_FILENO, &report, sizeof report);
    }
}

int main(void)
{
    bench_order order;
    bench_assignment assignment;
    require(bench_send(STDIN_FILENO, &(bench_report){0}, sizeof(bench_report)),
            "this program is for linalgd_bench to start");
    require(bench_receive(STDIN_FILENO, &order, sizeof order) && order.kind == BENCH_TAKE_PROBLEM &&
                bench_receive(STDIN_FILENO, &assignment, sizeof assignment),
            "it was given no problem");
    const int64_t n = assignment.n, count = assignment.count;
    lad_conn *conn;
    lad_error err;
    require(lad_connect(assignment.address, NULL, &conn, &err) == LAD_OK, err.message);

    lad_tensor a = count > 1 ? (lad_tensor){.dtype = LAD_F64, .rank = 3, .shape = {count, n, n}}
                             : lad_matrix(LAD_F64, n, n, NULL);
    a.layout = LAD_COL_MAJOR;
    lad_tensor factor = a;
    const size_t bytes = lad_tensor_bytes(&a);
    a.data = count > 1 ? lad_alloc(conn, 2 * bytes) : malloc(2 * bytes);
    require(a.data != NULL, "out of memory");
    factor.data = (char *)a.data + bytes;

    lad_request *request = lad_request_new(assignment.op);
    lad_request_device(request, assignment.device);
    lad_request_input(request, &a);
    lad_request_output(request, &factor);
    serve(conn, request, &a, &factor);
    lad_request_free(request);
    lad_conn_close(conn);
    if (count <= 1)
        free(a.data);
    return EXIT_SUCCESS;
}
