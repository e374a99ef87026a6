/* Intrusive circular lists. A link that is in no list points to itself. */
#ifndef LAD_PROTOCOL_LIST_H
#define LAD_PROTOCOL_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct lad_list {
    struct lad_list *previous, *next;
};
/* <linalgd.h> has a function of this name, so the C library spells out `struct`. */
#ifndef LINALGD_H
typedef struct lad_list lad_list;
#endif

#define LAD_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `link`, and no other. */
#define LAD_LIST_EACH(link, list)                                                               \
    for (struct lad_list * (link) = (list)->next, *following_ = (link)->next; (link) != (list); \
         (link) = following_, following_ = (link)->next)

static inline void lad_list_init(struct lad_list *list)
{
    list->previous = list->next = list;
}

static inline bool lad_list_is_empty(const struct lad_list *list)
{
    return list->next == list;
}

/* Does nothing to a link that is in no list. */
static inline void lad_list_remove(struct lad_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    lad_list_init(link);
}

/* Puts `link` before `place`: at the end, if `place` is the list itself. */
static inline void lad_list_append(struct lad_list *place, struct lad_list *link)
{
    *link = (struct lad_list){place->previous, place};
    place->previous->next = link;
    place->previous = link;
}

/* Removes the first link; NULL if there is none. */
static inline struct lad_list *lad_list_pop(struct lad_list *list)
{
    struct lad_list *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    lad_list_init(first);
    return first;
}

/* Moves all of `from` to the end of `list`. */
static inline void lad_list_splice(struct lad_list *list, struct lad_list *from)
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
