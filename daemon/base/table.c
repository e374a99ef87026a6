#include "daemon/base/table.h"

#include <stdlib.h>

enum { BEFORE, AFTER };

/* It lies behind its entry, in the same allocation. */
typedef struct lad_table_node {
    struct lad_table_node *children[2];
    lad_text *entry;
    uint32_t name_size;
    int height;
    char name[];
} node;

int lad_table_compare(lad_text a, lad_text b)
{
    const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static lad_text name_of(const node *self)
{
    return (lad_text){self->name, self->name_size};
}

static int height_of(const node *self)
{
    return self ? self->height : 0;
}

static int taller_side(const node *self)
{
    return height_of(self->children[AFTER]) > height_of(self->children[BEFORE]);
}

static node *measure(node *self)
{
    self->height = height_of(self->children[taller_side(self)]) + 1;
    return self;
}

/* The next four give the new root of the subtree. This one makes it the `child`, which is on `side`. */
static node *rotate(node *self, node *child, int side)
{
    self->children[side] = child->children[!side];
    child->children[!side] = measure(self);
    return measure(child);
}

static node *balance(node *self)
{
    const int side = taller_side(self);
    node *child = self->children[side];
    if (!child || child->height - height_of(self->children[!side]) < 2)
        return measure(self);
    node *inner = child->children[!side];
    if (inner && inner->height > height_of(child->children[side]))
        child = rotate(child, inner, !side);
    return rotate(self, child, side);
}

static node *insert(node *self, node *added)
{
    if (!self)
        return added;
    const int side = lad_table_compare(name_of(added), name_of(self)) > 0;
    self->children[side] = insert(self->children[side], added);
    return balance(self);
}

static node *take_out(node *self, lad_text name)
{
    const int order = lad_table_compare(name, name_of(self));
    if (order != 0) {
        self->children[order > 0] = take_out(self->children[order > 0], name);
        return balance(self);
    }
    node *next = self->children[AFTER];
    if (!next)
        return self->children[BEFORE];
    while (next->children[BEFORE])
        next = next->children[BEFORE];
    next->children[AFTER] = take_out(self->children[AFTER], name_of(next));
    next->children[BEFORE] = self->children[BEFORE];
    return balance(next);
}

void *lad_table_add(lad_table *table, lad_text name, size_t entry_bytes)
{
    lad_text *entry = calloc(1, entry_bytes + sizeof(node) + name.size + 1);
    if (!entry)
        return NULL;
    /* The entry holds a pointer, so its size keeps the node aligned. */
    node *added = (void *)((char *)entry + entry_bytes);
    *added = (node){.entry = entry, .name_size = (uint32_t)name.size, .height = 1};
    *entry = (lad_text){memcpy(added->name, name.data, name.size), name.size};
    table->root = insert(table->root, added);
    table->count++;
    return entry;
}

void *lad_table_find(const lad_table *table, lad_text name)
{
    for (const node *self = table->root; self;) {
        const int order = lad_table_compare(name, name_of(self));
        if (order == 0)
            return self->entry;
        self = self->children[order > 0];
    }
    return NULL;
}

void *lad_table_after(const lad_table *table, lad_text name)
{
    lad_text *found = NULL;
    for (const node *self = table->root; self;) {
        const bool is_after = lad_table_compare(name_of(self), name) > 0;
        if (is_after)
            found = self->entry;
        self = self->children[is_after ? BEFORE : AFTER];
    }
    return found;
}

void lad_table_remove(lad_table *table, void *entry)
{
    table->root = take_out(table->root, *(const lad_text *)entry);
    table->count--;
}

void *lad_table_any(const lad_table *table)
{
    const node *first = table->root;
    while (first && first->children[BEFORE])
        first = first->children[BEFORE];
    return first ? first->entry : NULL;
}

void lad_table_each(const lad_table *table, void (*visit)(void *entry, void *context), void *context)
{
    for (lad_text *entry = lad_table_any(table); entry; entry = lad_table_after(table, *entry))
        visit(entry, context);
}
