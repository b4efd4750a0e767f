/* SPDX-License-Identifier: GPL-2.0 */
/* A growing list of runs of device blocks. It starts zeroed. */
#ifndef STORE_RUNS_H
#define STORE_RUNS_H

#include <stdlib.h>

#include "base/base.h"

struct run {
	u64 addr;
	u64 count;
};

struct runs {
	struct run *items;
	size_t count;
	size_t room;
};

static inline void runs_add(struct runs *runs, u64 addr, u64 count)
{
	if (runs->count) {
		struct run *last = &runs->items[runs->count - 1];

		if (last->addr + last->count == addr) {
			last->count += count;
			return;
		}
	}
	if (runs->count == runs->room) {
		runs->room = MAX(2 * runs->room, 256);
		runs->items = xreallocarray(runs->items, runs->room,
					    sizeof(*runs->items));
	}
	runs->items[runs->count++] = (struct run){ addr, count };
}

static inline void runs_destroy(struct runs *runs)
{
	free(runs->items);
	*runs = (struct runs){ 0 };
}

#endif
