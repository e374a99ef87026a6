/* Memory for a connection's jobs and their answers, used again and again so that a small job allocates
 * nothing. Pieces may outlive the connection, and the last of them takes the recycler with it. */
#ifndef LAD_CLIENT_LIB_RECYCLER_H
#define LAD_CLIENT_LIB_RECYCLER_H

#include <stddef.h>

/* Under AddressSanitizer every piece is freed, so that any later use of it is seen. */
#ifdef __SANITIZE_ADDRESS__
#define LAD_RECYCLES 0
#elif defined(__has_feature)
#define LAD_RECYCLES !__has_feature(address_sanitizer)
#else
#define LAD_RECYCLES 1
#endif

typedef struct lad_recycler lad_recycler;

/* NULL if memory is short. */
lad_recycler *lad_recycler_new(void);
/* Accepts NULL. */
void lad_recycler_close(lad_recycler *recycler);

/* As malloc. Without a recycler the piece is not used again. */
void *lad_recycler_take(lad_recycler *recycler, size_t bytes);
/* Accepts NULL. */
void lad_recycler_give(void *memory);

#endif
