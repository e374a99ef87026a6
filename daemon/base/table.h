/* Entries by name, in an AVL tree, which no choice of names can slow down. */
#ifndef LAD_DAEMON_BASE_TABLE_H
#define LAD_DAEMON_BASE_TABLE_H

#include "protocol/text.h"

/* An entry is any struct whose first member is its lad_text name. All zero is an empty table. */
typedef struct lad_table {
    struct lad_table_node *root;
    size_t count;
} lad_table;

/* A zeroed entry of `entry_bytes` with its own terminated copy of the name, for free(); NULL if memory is
 * short. The name must not be in the table yet. */
void *lad_table_add(lad_table *table, lad_text name, size_t entry_bytes);
void *lad_table_find(const lad_table *table, lad_text name);
/* The first entry whose name comes after `name`, which need not be in the table; else NULL. */
void *lad_table_after(const lad_table *table, lad_text name);
/* The order of the entries, which is that of their names' bytes. As strcmp. */
int lad_table_compare(lad_text a, lad_text b);
/* Takes the entry out without freeing it. */
void lad_table_remove(lad_table *table, void *entry);
/* The first entry, or NULL if the table is empty. */
void *lad_table_any(const lad_table *table);
/* In the order of the names. `visit` may not change the table. */
void lad_table_each(const lad_table *table, void (*visit)(void *entry, void *context), void *context);

#endif
