/* An intrusive leftist heap: it never allocates, and any node is inserted or removed in logarithmic time,
 * even at worst. */
#ifndef LAD_DAEMON_BASE_HEAP_H
#define LAD_DAEMON_BASE_HEAP_H

#include <stdint.h>

typedef struct lad_heap_node {
    int64_t rank; /* the least rank is on top, and within it the least `time` */
    uint64_t time;
    struct lad_heap_node *parent, *left, *right;
    int spine; /* the nodes on the way down to the right, never more than on the left; 0 in no heap */
} lad_heap_node;

typedef struct lad_heap {
    lad_heap_node *top;
} lad_heap;

void lad_heap_insert(lad_heap *heap, lad_heap_node *node);
/* Does nothing to a node that is in no heap. */
void lad_heap_remove(lad_heap *heap, lad_heap_node *node);

#endif
