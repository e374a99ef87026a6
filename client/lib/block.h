/* Memory for long runs of bytes: payloads that the library holds, and copies of unsent data. */
#ifndef LAD_CLIENT_LIB_BLOCK_H
#define LAD_CLIENT_LIB_BLOCK_H

#include <linalgd/types.h>

typedef struct lad_block {
    struct lad_block *next;
    _Alignas(64) char data[];
} lad_block;

/* Puts a block at the head of a list, in huge pages if it is big. Gives its `size` bytes, which have a NUL
 * after them, or NULL if memory is short. */
void *lad_block_add(lad_block **list, size_t size);
/* Gives a tensor that has no data such a block. */
lad_status lad_block_back(lad_block **list, lad_tensor *tensor, lad_error *err);
/* Frees a block and those that follow it. Accepts NULL. */
void lad_block_free(void *first);

#endif
