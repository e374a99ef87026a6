/* The short blocking calls. They use the public interface only. */
#include <linalgd.h>

#include "protocol/status.h"

static lad_status run_and_free(lad_conn *conn, lad_request *request, lad_job **job, lad_error *err)
{
    const lad_status status = lad_run(conn, request, job, err);
    lad_request_free(request);
    return status;
}

static lad_status run_into(lad_conn *conn, lad_request *request, const lad_tensor *result, lad_error *err)
{
    if (!result) {
        lad_request_free(request);
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "the buffer for the result is NULL");
    }
    lad_request_output(request, result);
    return run_and_free(conn, request, NULL, err);
}

static lad_status check_flags(const char *op, unsigned flags, unsigned allowed, lad_error *err)
{
    if (flags & ~allowed)
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "lad_%s does not take flags 0x%x", op, flags & ~allowed);
    if ((flags & LAD_TRANSPOSED) && (flags & LAD_ADJOINT))
        return LAD_FAIL(err, LAD_INVALID_ARGUMENT, "LAD_TRANSPOSED and LAD_ADJOINT exclude each other");
    return LAD_OK;
}

static lad_request *new_op(const char *op, const lad_tensor *a, unsigned flags)
{
    lad_request *request = lad_request_new(op);
    lad_request_input(request, a);
    if (flags & LAD_UPPER)
        lad_request_option_bool(request, "upper", true);
    if (flags & LAD_RIGHT)
        lad_request_option_string(request, "side", "right");
    if (flags & (LAD_TRANSPOSED | LAD_ADJOINT))
        lad_request_option_string(request, "trans", flags & LAD_ADJOINT ? "c" : "t");
    if (flags & LAD_UNIT_DIAGONAL)
        lad_request_option_bool(request, "unit_diagonal", true);
    if (flags & LAD_POSITIVE)
        lad_request_option_string(request, "assume", "positive");
    return request;
}

lad_status lad_cholesky(lad_conn *conn, const lad_tensor *a, unsigned flags, const lad_tensor *factor,
                        lad_error *err)
{
    LAD_TRY(check_flags("cholesky", flags, LAD_UPPER, err));
    return run_into(conn, new_op("cholesky", a, flags), factor, err);
}

lad_status lad_solve(lad_conn *conn, const lad_tensor *a, const lad_tensor *b, unsigned flags,
                     const lad_tensor *x, lad_error *err)
{
    LAD_TRY(check_flags("solve", flags, LAD_POSITIVE, err));
    lad_request *request = new_op("solve", a, flags);
    lad_request_input(request, b);
    return run_into(conn, request, x, err);
}

lad_status lad_triangular_solve(lad_conn *conn, const lad_tensor *a, const lad_tensor *b, unsigned flags,
                                const lad_tensor *x, lad_error *err)
{
    const unsigned allowed = LAD_UPPER | LAD_RIGHT | LAD_TRANSPOSED | LAD_ADJOINT | LAD_UNIT_DIAGONAL;
    LAD_TRY(check_flags("triangular_solve", flags, allowed, err));
    lad_request *request = new_op("triangular_solve", a, flags);
    lad_request_input(request, b);
    return run_into(conn, request, x, err);
}

lad_status lad_matmul(lad_conn *conn, const lad_tensor *a, const lad_tensor *b, const lad_tensor *product,
                      lad_error *err)
{
    lad_request *request = new_op("matmul", a, 0);
    lad_request_input(request, b);
    return run_into(conn, request, product, err);
}

lad_status lad_put(lad_conn *conn, const char *name, const lad_tensor *tensor, lad_error *err)
{
    return run_and_free(conn, lad_request_new_put(name, tensor), NULL, err);
}

lad_status lad_get(lad_conn *conn, const char *name, const lad_tensor *into, lad_error *err)
{
    return run_into(conn, lad_request_new_get(name), into, err);
}

lad_status lad_free_name(lad_conn *conn, const char *name, lad_error *err)
{
    return run_and_free(conn, lad_request_new_free(&name, 1), NULL, err);
}

lad_status lad_save(lad_conn *conn, const char *name, lad_error *err)
{
    return run_and_free(conn, lad_request_new_save(name), NULL, err);
}

lad_status lad_restore(lad_conn *conn, const char *name, lad_error *err)
{
    return run_and_free(conn, lad_request_new_restore(name), NULL, err);
}

lad_status lad_daemon_status(lad_conn *conn, lad_job **job, lad_error *err)
{
    return run_and_free(conn, lad_request_new_status(), job, err);
}
