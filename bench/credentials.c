#include "bench/credentials.h"

#include "bench/support.h"
#include "protocol/tls/context.h"

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIFETIME_SECONDS (7L * 24 * 3600)

static bool certify(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *host = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:127.0.0.1");
    const bool well =
        host && X509_set_version(certificate, X509_VERSION_3) && X509_add_ext(certificate, host, -1) &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"linalgd_bench", -1, -1,
                                   0) &&
        X509_set_issuer_name(certificate, name) && X509_gmtime_adj(X509_getm_notBefore(certificate), -60) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), LIFETIME_SECONDS) &&
        X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256());
    X509_EXTENSION_free(host);
    return well;
}

const char *bench_credentials_create(void)
{
    const int fd = memfd_create("credentials", MFD_CLOEXEC);
    if (fd < 0)
        bench_fail("cannot make a file in memory: %s", strerror(errno));
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *certificate = X509_new();
    BIO *file = BIO_new_fd(fd, BIO_NOCLOSE);
    if (!key || !certificate || !file || !certify(certificate, key) ||
        !PEM_write_bio_X509(file, certificate) ||
        !PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL))
        bench_fail("cannot make a certificate: %s", lad_tls_take_error());
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    static char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), fd);
    return path;
}
