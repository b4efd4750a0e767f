// SPDX-License-Identifier: GPL-2.0
/* The saved index: its addresses, its layers and their object maps. */
#include <string.h>

#include "base/checksum.h"
#include "store/check_pass.h"
#include "store/parts.h"

#define PAGES_PER_COMMIT 512

struct walk {
	struct pass *pass;
	u64 id; /* of the layer at hand */
	const struct check_layer *layer; /* NULL if no image has it */
	struct page page;
	bool changed; /* the page, by mending */
	struct page map; /* the last that was looked up */
	int failure; /* to mend */
};

static bool is_dropped(const struct pass *pass, u64 id)
{
	size_t low = 0, high = pass->dropped.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;
		const struct run *run = &pass->dropped.items[middle];

		if (id < run->addr)
			high = middle;
		else if (id >= run->addr + run->count)
			low = middle + 1;
		else
			return true;
	}
	return false;
}

static bool may_drop(const struct pass *pass)
{
	return pass->survey && pass->check->options->drop_unreachable;
}

static void enter_layer(struct walk *walk, u64 id)
{
	struct pass *pass = walk->pass;
	struct check_catalog *catalog = pass->check->catalog;

	walk->id = id;
	walk->layer = pass_layer(pass, id);
	if (walk->layer || pass->check->catalog_faults ||
	    is_dropped(pass, id) ||
	    (catalog->is_leftover && catalog->is_leftover(catalog, id)))
		return;
	pass_fault(pass, CHECK_UNREACHABLE, "no image has layer %#llx", id);
	if (may_drop(pass))
		state_put_dropped(pass->batch, id);
}

static void entry_fault(struct walk *walk, enum check_kind kind, u64 slot,
			const char *what)
{
	const u64 block = walk->page.number * PAGE_SLOTS + slot;
	const struct check_layer *layer = walk->layer;

	if (layer)
		pass_fault(walk->pass, kind,
			   "image '%s', object %llu, byte %llu: %s",
			   layer->name, block >> (layer->order - BLOCK_SHIFT),
			   block * BLOCK_BYTES % (1ULL << layer->order), what);
	else
		pass_fault(walk->pass, kind, "layer %#llx, block %llu: %s",
			   walk->id, block, what);
}

/* A shrink's zeros may still be in the log. */
static bool is_past_end(const struct walk *walk, u64 slot)
{
	const struct check_layer *layer = walk->layer;
	const u64 start = (walk->page.number * PAGE_SLOTS + slot) * BLOCK_BYTES;
	const struct change *logged;

	if (!layer || walk->pass->blind ||
	    start % (1ULL << layer->order) <
		    layer->object_bytes(layer, start >> layer->order))
		return false;
	logged = changes_find(walk->pass->log.active, walk->page.owner,
			      walk->page.number);
	return !change_entry(logged, slot);
}

/*
 * Gives the entry a block of its own, with a copy of what it pointed at. Its
 * checksum stays, so it reads as it did: the right bytes, or EIO.
 */
static int relocate(struct pass *pass, struct entry *entry)
{
	struct dev *dev = pass->check->dev;
	struct run run;
	void *block;
	int err = 0;

	if (!pass->survey->taken.free)
		return -ENOSPC;
	run = alloc_take(&pass->survey->taken, 1);
	block = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	if (addr_is_data(entry->addr) && entry->addr < pass->taken.blocks) {
		for (u32 try = 0; try < READ_TRIES; try++) {
			err = dev_read(dev, block, BLOCK_BYTES,
				       entry->addr * BLOCK_BYTES);
			if (!err && block_matches(block, entry_sum(entry)))
				break;
		}
	}
	err = err ?: dev_write(dev, block, BLOCK_BYTES, run.addr * BLOCK_BYTES);
	/* The commit that names it may go to another device. */
	err = err ?: dev_barrier(dev);
	entry->addr = run.addr;
	free(block);
	return err ?: alloc_claim(&pass->taken, run);
}

static void check_block(struct walk *walk, u64 slot)
{
	struct entry *entry = &walk->page.entries[slot];
	struct pass *pass = walk->pass;

	if (is_past_end(walk, slot)) {
		entry_fault(walk, CHECK_UNREACHABLE, slot,
			    "it holds data beyond the image's end");
		if (may_drop(pass)) {
			entry->addr = ADDR_NONE;
			walk->page.mask &= ~(1ULL << slot);
			walk->changed = true;
			return;
		}
	}
	if (alloc_claim(&pass->taken, (struct run){ entry->addr, 1 })) {
		entry_fault(
			walk, CHECK_ADDRESS, slot,
			"its address is outside the store, or has another use");
		if (!pass->survey)
			return;
		walk->failure = walk->failure ?: relocate(pass, entry);
		walk->changed = true;
	}
	pass->indexed++;
	if (pass->relists)
		runs_add(&pass->relisted, entry->addr, 1);
	else if (pass->unmatched)
		pass->unmatched[entry->addr / 64] ^= 1ULL << entry->addr % 64;
}

static int found_map(void *arg, struct slice key, struct slice value)
{
	return page_decode(arg, value);
}

/* With a scan, which works even where a file's filter is damaged. */
static int load_map(struct walk *walk, u64 number)
{
	const u64 owner = page_owner(walk->id, PLANE_MAP);
	const struct page_key from = page_key(owner, number);
	const struct page_key to = page_key(owner, number + 1);

	if (walk->map.owner == owner && walk->map.number == number)
		return 0;
	walk->map = (struct page){ .owner = owner, .number = number };
	return kv_scan(walk->pass->kv, KV_INDEX, page_key_slice(&from),
		       page_key_slice(&to), found_map, &walk->map);
}

/* As an operand, so that it and other changes to the page add up. */
static void mark_exists(struct walk *walk, u64 object)
{
	const struct page_key key =
		page_key(page_owner(walk->id, PLANE_MAP), object / PAGE_SLOTS);
	struct page change = { .mask = 1ULL << object % PAGE_SLOTS };
	u8 value[PAGE_MAX_BYTES];

	if (!walk->pass->survey)
		return;
	change.entries[object % PAGE_SLOTS].addr = ADDR_EXISTS;
	kv_merge(walk->pass->batch, KV_INDEX, page_key_slice(&key),
		 (struct slice){ value, page_encode(&change, value) });
}

/* A map may show more than there is: an object stays until wholly discarded. */
static int check_mapped(struct walk *walk, u64 slot)
{
	const u64 block = walk->page.number * PAGE_SLOTS + slot;
	const u64 object = block >> (walk->layer->order - BLOCK_SHIFT);
	const u64 addr = walk->page.entries[slot].addr;
	struct entry *state = &walk->map.entries[object % PAGE_SLOTS];
	const int err = load_map(walk, object / PAGE_SLOTS);

	if (err || state_admits(state, walk->layer->order, block, addr))
		return err;
	pass_fault(walk->pass, CHECK_OBJECT_MAP,
		   "image '%s': the object map lacks object %llu",
		   walk->layer->name, object);
	*state = (struct entry){ .addr = ADDR_EXISTS };
	mark_exists(walk, object);
	return 0;
}

static int check_blocks(struct walk *walk, struct slice key)
{
	struct page *page = &walk->page;
	u8 value[PAGE_MAX_BYTES];

	walk->changed = false;
	for_each_bit(slot, page->mask) {
		int err;

		if (page->entries[slot].addr > ADDR_HOLE)
			check_block(walk, slot);
		err = walk->layer ? check_mapped(walk, slot) : 0;
		if (err)
			return err;
	}
	if (walk->changed && !page->mask)
		kv_delete(walk->pass->batch, KV_INDEX, key);
	else if (walk->changed)
		kv_put(walk->pass->batch, KV_INDEX, key,
		       (struct slice){ value, page_encode(page, value) });
	return 0;
}

static void check_map(struct walk *walk)
{
	for_each_bit(slot, walk->page.mask) {
		const u64 object = walk->page.number * PAGE_SLOTS + slot;

		if (!addr_is_data(walk->page.entries[slot].addr))
			continue;
		pass_fault(walk->pass, CHECK_OBJECT_MAP,
			   "layer %#llx: object %llu is in an unknown state",
			   walk->id, object);
		mark_exists(walk, object);
	}
}

static int check_page(void *arg, struct slice key, struct slice value)
{
	struct walk *walk = arg;
	struct pass *pass = walk->pass;
	struct page *page = &walk->page;
	int err = page_decode_key(page, key) ?: page_decode(page, value);

	if (err)
		return err;
	if (owner_id(page->owner) != walk->id)
		enter_layer(walk, owner_id(page->owner));
	if (page_plane(page) == PLANE_MAP)
		check_map(walk);
	else
		err = check_blocks(walk, key);
	if (pass->survey && ++pass->batch_pages == PAGES_PER_COMMIT)
		walk->failure = walk->failure ?: pass_commit(pass);
	pass_progress(pass, 1, pass->indexed, pass->listed + 1);
	return err ?: walk->failure;
}

int check_index(struct pass *pass)
{
	struct walk walk = { .pass = pass, .id = LAYER_LIMIT };
	const struct slice none = { 0 };
	const int err =
		kv_scan(pass->kv, KV_INDEX, none, none, check_page, &walk);
	struct error what;

	if (!err || pass->survey)
		return err;
	if (walk.layer)
		fail(&what, 0, "the index, from within or after image '%s' on,",
		     walk.layer->name);
	pass_lost(pass, walk.layer ? what.text : "the index", err);
	return 0;
}
