// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "store/saved.h"

int saved_get(struct kv *kv, const struct page_key *keys, size_t count,
	      kv_found_fn *found, void *arg)
{
	struct slice *slices = xreallocarray(NULL, count, sizeof(*slices));
	int err;

	for (size_t i = 0; i < count; i++)
		slices[i] = page_key_slice(&keys[i]);
	err = kv_get(kv, KV_INDEX, slices, count, found, arg);
	free(slices);
	return err;
}

struct walker {
	struct page_walk *walk;
	u32 most, visited;
	int (*visit)(void *arg, struct page *page);
	void *arg;
	struct page page;
};

static int step(void *arg, struct slice key, struct slice value)
{
	struct walker *walker = arg;
	struct page *page = &walker->page;
	const int err = page_decode_key(page, key);

	if (err)
		return err;
	walker->walk->next = page->number;
	if (walker->visited == walker->most)
		return 1;
	walker->visited++;
	if (!walker->visit)
		return 0;
	return page_decode(page, value) ?: walker->visit(walker->arg, page);
}

int saved_walk(struct kv *kv, struct page_walk *walk, u32 most,
	       int (*visit)(void *arg, struct page *page), void *arg)
{
	const struct page_key from = page_key(walk->owner, walk->next);
	const struct page_key to = page_key(walk->owner, walk->end);
	struct walker walker = {
		.walk = walk, .most = most, .visit = visit, .arg = arg
	};
	int result;

	if (walk_ended(walk))
		return 0;
	result = kv_scan(kv, KV_INDEX, page_key_slice(&from),
			 page_key_slice(&to), step, &walker);
	if (!result)
		walk->next = walk->end;
	return result < 0 ? result : (int)walker.visited;
}
