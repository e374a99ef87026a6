#include "client/lib/recycler.h"

#include <stdbool.h>
#include <stdlib.h>

#define MOST_KEPT_BYTES ((size_t)1 << 20)

enum { GRAIN_BYTES = 256, SIZES = 32 };

typedef struct piece {
    union {
        lad_recycler *home; /* while it is in use; NULL if it has none */
        struct piece *next;
    };
    size_t grains;
    _Alignas(max_align_t) char memory[];
} piece;

struct lad_recycler {
    piece *unused[SIZES];
    size_t kept_bytes, in_use;
    bool closed;
};

lad_recycler *lad_recycler_new(void)
{
    return calloc(1, sizeof(lad_recycler));
}

void lad_recycler_close(lad_recycler *recycler)
{
    if (!recycler)
        return;
    for (size_t grains = 0; grains < SIZES; grains++) {
        for (piece *one; (one = recycler->unused[grains]); free(one))
            recycler->unused[grains] = one->next;
    }
    recycler->closed = true;
    if (recycler->in_use == 0)
        free(recycler);
}

void *lad_recycler_take(lad_recycler *recycler, size_t bytes)
{
    const size_t grains = (bytes + GRAIN_BYTES - 1) / GRAIN_BYTES;
    lad_recycler *home = grains < SIZES && LAD_RECYCLES ? recycler : NULL;
    piece *one = home ? home->unused[grains] : NULL;
    if (one) {
        home->unused[grains] = one->next;
        home->kept_bytes -= grains * GRAIN_BYTES;
    } else {
        one = malloc(sizeof *one + (home ? grains * GRAIN_BYTES : bytes));
        if (!one)
            return NULL;
    }
    one->home = home;
    one->grains = grains;
    if (home)
        home->in_use++;
    return one->memory;
}

void lad_recycler_give(void *memory)
{
    if (!memory)
        return;
    piece *one = (piece *)(void *)((char *)memory - offsetof(piece, memory));
    lad_recycler *home = one->home;
    if (home && !home->closed && home->kept_bytes + one->grains * GRAIN_BYTES <= MOST_KEPT_BYTES) {
        one->next = home->unused[one->grains];
        home->unused[one->grains] = one;
        home->kept_bytes += one->grains * GRAIN_BYTES;
    } else {
        free(one);
    }
    if (home && --home->in_use == 0 && home->closed)
        free(home);
}
