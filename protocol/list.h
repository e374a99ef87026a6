/* Intrusive circular lists. A link that is in no list points to itself. */
#ifndef LAD_PROTOCOL_LIST_H
#define LAD_PROTOCOL_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct lad_list {
    struct lad_list *previous, *next;
} lad_list;

#define LAD_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `link`, and no other. */
#define LAD_LIST_EACH(link, list)                                                        \
    for (lad_list * (link) = (list)->next, *following_ = (link)->next; (link) != (list); \
         (link) = following_, following_ = (link)->next)

static inline void lad_list_init(lad_list *list)
{
    list->previous = list->next = list;
}

static inline bool lad_list_is_empty(const lad_list *list)
{
    return list->next == list;
}

/* Does nothing to a link that is in no list. */
static inline void lad_list_remove(lad_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    lad_list_init(link);
}

/* Puts `link` before `place`: at the end, if `place` is the list itself. */
static inline void lad_list_append(lad_list *place, lad_list *link)
{
    *link = (lad_list){place->previous, place};
    place->previous->next = link;
    place->previous = link;
}

/* Removes the first link; NULL if there is none. */
static inline lad_list *lad_list_pop(lad_list *list)
{
    lad_list *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    lad_list_init(first);
    return first;
}

/* Moves all of `from` to the end of `list`. */
static inline void lad_list_splice(lad_list *list, lad_list *from)
{
    if (lad_list_is_empty(from))
        return;
    from->next->previous = list->previous;
    from->previous->next = list;
    list->previous->next = from->next;
    list->previous = from->previous;
    lad_list_init(from);
}

#endif
