// SPDX-License-Identifier: GPL-2.0
#include "store/edit.h"
#include "store/used.h"

struct edit *edit_begin(struct kv *kv, struct runs *freed)
{
	struct edit *edit = xzalloc(sizeof(*edit));

	edit->kv = kv;
	edit->batch = kv_batch_new(kv);
	edit->freed = freed;
	return edit;
}

int edit_end(struct edit *edit, int err)
{
	if (err) {
		kv_batch_free(edit->batch);
	} else {
		used_flip(edit->batch, &edit->flipped);
		err = kv_commit(edit->batch);
	}
	runs_destroy(&edit->flipped);
	free(edit);
	return err;
}

static int found(void *arg, size_t i, struct slice value)
{
	struct edit *edit = arg;

	return page_decode(&edit->fetched[i], value);
}

int edit_fetch(struct edit *edit, const struct page_key *keys, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct page *page = &edit->fetched[i];

		page->owner = be64_to_cpu(keys[i].owner);
		page->number = be64_to_cpu(keys[i].number);
		page->mask = 0;
		page->merges = 0;
	}
	return saved_get(edit->kv, keys, count, found, edit);
}

static void add_blocks(struct runs *runs, const struct page *page, u64 mask)
{
	for_each_bit(slot, page->mask & mask)
		if (addr_is_data(page->entries[slot].addr))
			runs_add(runs, page->entries[slot].addr, 1);
}

void edit_reference(struct edit *edit, const struct page *page, u64 mask)
{
	add_blocks(&edit->flipped, page, mask);
}

void edit_release(struct edit *edit, const struct page *page, u64 mask)
{
	add_blocks(&edit->flipped, page, mask);
	add_blocks(edit->freed, page, mask);
}

void edit_delete(struct edit *edit, const struct page *page)
{
	const struct page_key key = page_key(page->owner, page->number);

	kv_delete(edit->batch, KV_INDEX, page_key_slice(&key));
}

static void write_page(struct edit *edit, const struct page *page,
		       void (*add)(struct kv_batch *, enum kv_table,
				   struct slice, struct slice))
{
	const struct page_key key = page_key(page->owner, page->number);
	u8 value[PAGE_MAX_BYTES];

	add(edit->batch, KV_INDEX, page_key_slice(&key),
	    (struct slice){ value, page_encode(page, value) });
}

void edit_put(struct edit *edit, struct page *page)
{
	page->merges = 0;
	if (page->mask)
		write_page(edit, page, kv_put);
	else
		edit_delete(edit, page);
}

void edit_merge(struct edit *edit, const struct page *change)
{
	write_page(edit, change, kv_merge);
}
