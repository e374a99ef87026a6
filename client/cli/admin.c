/* An admin's commands about a user. */
#include "client/cli/commands.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#define SECRET_BYTES 32
#define MAX_USER_BYTES 32
#define USER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static void to_hex(const unsigned char *bytes, size_t count, char *hex)
{
    for (size_t i = 0; i < count; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
}

lad_status cli_token(cli_invocation *call)
{
    const char *user = call->operands[0];
    const size_t size = strlen(user);
    if (size == 0 || size > MAX_USER_BYTES || strspn(user, USER_CHARACTERS) != size)
        return CLI_USAGE(call, "a user's name is 1 to %d letters, digits, '.', '_' or '-', not \"%s\"",
                         MAX_USER_BYTES, user);
    unsigned char secret[SECRET_BYTES], digest[SHA256_DIGEST_LENGTH];
    char token[2 * sizeof secret + 1], digest_hex[2 * sizeof digest + 1];
    /* OpenSSL 3.0 crashes in RAND_bytes if it had no memory for its default context. */
    if (!OSSL_LIB_CTX_get0_global_default() || RAND_bytes(secret, sizeof secret) != 1)
        return LAD_FAIL(&call->err, LAD_INTERNAL, "OpenSSL has no random numbers to give");
    to_hex(secret, sizeof secret, token);
    if (!SHA256((const unsigned char *)token, strlen(token), digest))
        return LAD_FAIL(&call->err, LAD_INTERNAL, "OpenSSL cannot compute SHA-256");
    to_hex(digest, sizeof digest, digest_hex);
    printf("# Give this line to %s alone. It is stored nowhere.\n"
           "export LINALGD_TOKEN=%s\n\n"
           "# Add these lines to the daemon's configuration.\n"
           "[user %s]\n"
           "token_sha256 = %s\n",
           user, token, user, digest_hex);
    return LAD_OK;
}

lad_status cli_cancel_user(cli_invocation *call)
{
    lad_job *job;
    LAD_TRY(cli_run(call, lad_request_new_cancel_user(call->operands[0]), &job));
    printf("%" PRId64 " cancelled\n", lad_value_int(lad_value_find(lad_job_value(job), "cancelled")));
    lad_job_free(job);
    return LAD_OK;
}

lad_status cli_free_user(cli_invocation *call)
{
    return cli_run(call, lad_request_new_free_user(call->operands[0]), NULL);
}
