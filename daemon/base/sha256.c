#include "daemon/base/sha256.h"

/* Every interface that is not deprecated needs memory. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

void lad_sha256(const void *bytes, size_t size, unsigned char digest[LAD_SHA256_BYTES])
{
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes, size);
    SHA256_Final(digest, &state);
}
