/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Leading a request through a range by the object map, so that its time depends
 * on what the range holds and not on its length.
 */
#ifndef STORE_SPARSE_H
#define STORE_SPARSE_H

#include "store/request.h"

static inline bool map_has(const struct page *map, u64 object)
{
	return map->entries[object % PAGE_SLOTS].addr == ADDR_EXISTS;
}

/* Before the first call of the next. */
void sparse_begin(struct request *request);

/*
 * Moves request->block on to the first block of an object that exists and sets
 * @map to its map page, or moves it to the end. Gives false if it must wait.
 */
bool sparse_skip(struct request *request, struct page **map);

#endif
