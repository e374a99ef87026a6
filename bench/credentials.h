/* A key, and a certificate for 127.0.0.1 that vouches for itself. */
#ifndef LAD_BENCH_CREDENTIALS_H
#define LAD_BENCH_CREDENTIALS_H

/* Makes both, and gives the path of a PEM file that holds them. The file is in memory, only this account
 * can open it, and it lasts as long as the calling process. */
const char *bench_credentials_create(void);

#endif
