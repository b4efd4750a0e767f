/* SPDX-License-Identifier: GPL-2.0 */
/* Intrusive circular lists. A link that is all zeros is on no list. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/base.h"

struct list {
	struct list *next, *prev;
};

static inline void list_init(struct list *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
	return link->next;
}

/* Inserts @link before @head, which may also be another link. */
static inline void list_add_tail(struct list *head, struct list *link)
{
	link->next = head;
	link->prev = head->prev;
	head->prev->next = link;
	head->prev = link;
}

static inline void list_del(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	link->next = NULL;
	link->prev = NULL;
}

/* Removes and returns the first link of a list that is not empty. */
static inline struct list *list_shift(struct list *head)
{
	struct list *const link = head->next;

	head->next = link->next;
	link->next->prev = head;
	link->next = NULL;
	link->prev = NULL;
	return link;
}

/* Makes @to a list of all that was on @from, and empties @from. */
static inline void list_take(struct list *to, struct list *from)
{
	list_add_tail(from, to);
	list_del(from);
	list_init(from);
}

#define list_first(head, type, member) \
	(list_empty(head) ? NULL : container_of((head)->next, type, member))

#define list_pop(head, type, member) \
	(list_empty(head) ? NULL : container_of(list_shift(head), type, member))

#define list_entry_or_null(link, head, type, member) \
	((link) == (head) ? NULL : container_of(link, type, member))

#define list_next(pos, head, member) \
	list_entry_or_null((pos)->member.next, head, typeof(*(pos)), member)

#define list_for_each_entry(pos, head, member)                    \
	for (pos = list_first(head, typeof(*(pos)), member); pos; \
	     pos = list_next(pos, head, member))

#define list_for_each_entry_safe(pos, after, head, member)   \
	for (pos = list_first(head, typeof(*(pos)), member); \
	     pos && (after = list_next(pos, head, member), true); pos = after)

#endif
