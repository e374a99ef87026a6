#include "daemon/base/heap.h"

#include <stdbool.h>
#include <stddef.h>

static int spine_of(const lad_heap_node *node)
{
    return node ? node->spine : 0;
}

/* Puts the child with the shorter spine on the right. True if that changes the node's own. */
static bool lean_left(lad_heap_node *node)
{
    if (spine_of(node->left) < spine_of(node->right)) {
        lad_heap_node *left = node->left;
        node->left = node->right;
        node->right = left;
    }
    const int before = node->spine;
    node->spine = spine_of(node->right) + 1;
    return node->spine != before;
}

/* Joins two trees, either of which may be NULL, below `parent`. It recurses only along their spines. */
static lad_heap_node *meld(lad_heap_node *a, lad_heap_node *b, lad_heap_node *parent)
{
    const bool b_leads = !a || (b && (b->rank != a->rank ? b->rank < a->rank : b->time < a->time));
    lad_heap_node *top = b_leads ? b : a, *other = b_leads ? a : b;
    if (top)
        top->parent = parent;
    if (top && other) {
        top->right = meld(top->right, other, top);
        lean_left(top);
    }
    return top;
}

void lad_heap_insert(lad_heap *heap, lad_heap_node *node)
{
    node->left = node->right = NULL;
    node->spine = 1;
    heap->top = meld(heap->top, node, NULL);
}

void lad_heap_remove(lad_heap *heap, lad_heap_node *node)
{
    if (node->spine == 0)
        return;
    node->spine = 0;
    lad_heap_node *above = node->parent;
    lad_heap_node **place = !above ? &heap->top : above->left == node ? &above->left : &above->right;
    *place = meld(node->left, node->right, above);
    while (above && lean_left(above))
        above = above->parent;
}
