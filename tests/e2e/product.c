/* Usage: product ADDRESS ORDER plain|shared
 * For each line of its input, multiplies two matrices through the C library and prints where that ran. */
#include <linalgd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "%s\n", failure);
        exit(EXIT_FAILURE);
    }
}

static void multiply(lad_conn *conn, size_t order, double *const matrices[3], size_t round)
{
    const size_t count = order * order;
    for (size_t i = 0; i < count; i++) {
        matrices[0][i] = (double)(i + round);
        matrices[1][i] = i % (order + 1) == 0 ? 2 : 0;
    }
    lad_request *request = lad_request_new("matmul");
    for (int m = 0; m < 3; m++) {
        const lad_tensor tensor = lad_matrix(LAD_F64, (int64_t)order, (int64_t)order, matrices[m]);
        (m < 2 ? lad_request_input : lad_request_output)(request, &tensor);
    }
    lad_job *job;
    lad_error err;
    require(lad_run(conn, request, &job, &err) == LAD_OK, err.message);
    for (size_t i = 0; i < count; i++)
        require(matrices[2][i] == 2 * matrices[0][i], "the product is wrong");
    puts(lad_job_device(job));
    fflush(stdout);
    lad_job_free(job);
    lad_request_free(request);
}

int main(int count, char **arguments)
{
    require(count == 4, "usage: product ADDRESS ORDER plain|shared");
    lad_conn *conn;
    lad_error err;
    require(lad_connect(arguments[1], NULL, &conn, &err) == LAD_OK, err.message);
    const size_t order = strtoul(arguments[2], NULL, 10), bytes = order * order * sizeof(double);
    const bool shared = strcmp(arguments[3], "shared") == 0;
    double *matrices[3];
    for (int m = 0; m < 3; m++) {
        matrices[m] = shared ? lad_alloc(conn, bytes) : calloc(1, bytes);
        require(matrices[m], "out of memory");
    }
    for (size_t round = 0; getchar() == '\n'; round++)
        multiply(conn, order, matrices, round);
    for (int m = 0; m < 3 && !shared; m++)
        free(matrices[m]);
    lad_conn_close(conn);
    return EXIT_SUCCESS;
}
