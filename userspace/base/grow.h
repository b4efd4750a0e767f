/* SPDX-License-Identifier: GPL-2.0 */
/* Arrays that double as they fill. Any thread may call. */
#ifndef BASE_GROW_H
#define BASE_GROW_H

#include "base/base.h"

/*
 * Gives @items, which holds @count, with room for one more. It starts as NULL,
 * is sized only by this call, and is to free().
 */
static inline void *room_for_one(void *items, size_t count, size_t size)
{
	return powerof2(count) ? xreallocarray(items, 2 * count, size) : items;
}

#endif
