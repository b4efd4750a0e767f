/* SPDX-License-Identifier: GPL-2.0 */
/* Something that waits for an event in the store, on the I/O thread. */
#ifndef STORE_WAITER_H
#define STORE_WAITER_H

#include "base/list.h"

struct waiter {
	void (*wake)(struct waiter *waiter);
	int err; /* the first error that it was woken with */
	struct list link;
};

/* Wakes those who wait now. They may wait on @waiters again. */
static inline void wake_all(struct list *waiters, int err)
{
	struct waiter *waiter;
	struct list woken;

	list_take(&woken, waiters);
	while ((waiter = list_pop(&woken, struct waiter, link))) {
		waiter->err = waiter->err ?: err;
		waiter->wake(waiter);
	}
}

#endif
