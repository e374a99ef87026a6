#ifndef LAD_DAEMON_BASE_SHA256_H
#define LAD_DAEMON_BASE_SHA256_H

#include <stddef.h>

#define LAD_SHA256_BYTES 32

/* Cannot fail. OpenSSL's SHA256() allocates, and when that fails it leaves `digest` as it was. */
void lad_sha256(const void *bytes, size_t size, unsigned char digest[LAD_SHA256_BYTES]);

#endif
