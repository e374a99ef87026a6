/* The daemon's worker, for one problem whose inputs and output are all square. It is a program of its own so
 * that it starts as a user's would, with liblinalgd alone. Only a small matrix is sent, and not shared. */
#include "bench/child.h"
#include "bench/peers/worker.h"

#include <linalgd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_SENT_BYTES 4096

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

static void serve(lad_conn *conn, const lad_request *request, void *inputs, size_t input_count,
                  const lad_tensor *output)
{
    const size_t bytes = lad_tensor_bytes(output);
    bench_report report = {0};
    bool open = bench_receive(STDIN_FILENO, inputs, input_count * bytes) &&
                bench_send(STDIN_FILENO, &report, sizeof report);
    for (bench_order order; open && bench_receive(STDIN_FILENO, &order, sizeof order);) {
        require(order.kind != BENCH_TAKE_PROBLEM, "it takes only one problem");
        const bool wants_result = order.kind == BENCH_SEND_RESULT;
        if (wants_result)
            memset(output->data, 0xff, bytes);
        report = work(conn, request, order.seconds);
        open = wants_result ? bench_send(STDIN_FILENO, output->data, bytes)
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
    const size_t bytes = lad_tensor_bytes(&a), input_count = assignment.columns > 0 ? 2 : 1;
    const bool shares = bytes > MOST_SENT_BYTES;
    char *memory = shares ? lad_alloc(conn, (input_count + 1) * bytes) : malloc((input_count + 1) * bytes);
    require(memory != NULL, "out of memory");

    lad_request *request = lad_request_new(assignment.op);
    lad_request_device(request, assignment.device);
    for (size_t i = 0; i < input_count; i++) {
        a.data = memory + i * bytes;
        lad_request_input(request, &a);
    }
    a.data = memory + input_count * bytes;
    lad_request_output(request, &a);
    serve(conn, request, memory, input_count, &a);
    lad_request_free(request);
    lad_conn_close(conn);
    if (!shares)
        free(memory);
    return EXIT_SUCCESS;
}
