// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/counter.h"
#include "store/arrange.h"

#define STRETCH_PAGES (STRETCH_BLOCKS / PAGE_SLOTS)
#define WINDOW_PAGES 128
/* What one step may look at, besides a seek for each layer, and may change. */
#define STEP_LOOKS 4096
#define STEP_PAGES 1024
/* A stretch is scattered if its pieces are on average shorter than this. */
#define THOROUGH_PIECE 64
#define CASUAL_PIECE 8

struct found {
	u64 layer, block;
	struct entry entry;
	bool damaged;
};

struct arranger {
	struct arrangement *arrangement;
	struct dev *dev;
	struct kv *kv;
	struct page_walk *walks; /* for each layer */
	u64 looks, pages;
	size_t next_run; /* of the room */
	u64 room_left;

	/* What the stack shows of the pages from @first on. */
	u64 first;
	u64 masks[WINDOW_PAGES];
	struct found window[WINDOW_PAGES][PAGE_SLOTS];

	struct found stretch[STRETCH_BLOCKS];
	u32 count;
	u8 *data;
};

/* Upper layers come first, and hide the others. */
static int note_page(void *arg, struct page *page)
{
	struct arranger *own = arg;
	const u64 i = page->number - own->first;

	page_drop(page, ADDR_NONE);
	for_each_bit(slot, page->mask & ~own->masks[i])
		own->window[i][slot] = (struct found){
			.layer = owner_id(page->owner),
			.block = page->number * PAGE_SLOTS + slot,
			.entry = page->entries[slot],
		};
	own->masks[i] |= page->mask;
	own->looks++;
	return 0;
}

/* Visits a layer's pages before @end, and finds the first one after them. */
static int walk_to(struct arranger *own, struct page_walk *walk, u64 end)
{
	struct page_walk part = { walk->owner, walk->next, end };
	int result = 0;

	if (walk->next < end) {
		result = saved_walk(own->kv, &part, WINDOW_PAGES, note_page,
				    own);
		walk->next = end;
	}
	if (result >= 0 && walk->next == end && !walk_ended(walk)) {
		result = saved_walk(own->kv, walk, 0, NULL, NULL);
		own->looks++;
	}
	return MIN(result, 0);
}

/* Loads the pages up to @end, and moves that on to the next that exists. */
static int load_window(struct arranger *own, u64 *end)
{
	const struct layer_defrag *step = own->arrangement->step;
	u64 next = UINT64_MAX;
	int err = 0;

	memset(own->masks, 0, sizeof(own->masks));
	for (size_t i = 0; i < step->count && !err; i++) {
		err = walk_to(own, &own->walks[i], *end);
		next = MIN(next, own->walks[i].next);
	}
	*end = ROUND_DOWN(next, STRETCH_PAGES);
	return err;
}

/* Lists the data of the stretch at the window's page @i. Gives its pieces. */
static u32 list_stretch(struct arranger *own, u64 i)
{
	u32 pieces = 0;
	u64 next = 0;

	own->count = 0;
	for (const u64 end = i + STRETCH_PAGES; i < end; i++) {
		for_each_bit(slot, own->masks[i]) {
			const struct found *found = &own->window[i][slot];

			if (!addr_is_data(found->entry.addr))
				continue;
			pieces += found->entry.addr != next;
			next = found->entry.addr + 1;
			own->stretch[own->count++] = *found;
		}
	}
	return pieces;
}

static bool is_scattered(const struct arranger *own, u32 pieces)
{
	if (own->arrangement->step->thorough)
		return pieces > 1 + own->count / THOROUGH_PIECE;
	return pieces > MAX(own->count / CASUAL_PIECE, CASUAL_PIECE);
}

/* How many pieces the stretch would have in the room that is left. */
static u32 pieces_in_room(const struct arranger *own)
{
	const struct run *runs = &own->arrangement->room.items[own->next_run];
	u32 pieces = 0;

	for (u64 blocks = 0; blocks < own->count; pieces++)
		blocks += runs[pieces].count;
	return pieces;
}

/* Always, for a step that has no zone. */
static bool is_in_zone(const struct arranger *own)
{
	const struct run zone = own->arrangement->zone;

	for (u32 i = 0; i < own->count && zone.count; i++)
		if (own->stretch[i].entry.addr - zone.addr < zone.count)
			return true;
	return !zone.count;
}

/* A move for no gain still empties segments, for the moves that follow. */
static bool is_worth_moving(const struct arranger *own, u32 pieces)
{
	const struct layer_defrag *step = own->arrangement->step;

	return step->zones ||
	       pieces_in_room(own) * (step->thorough ? 1 : 2) <= pieces;
}

static u8 *data_of(const struct arranger *own, u32 i)
{
	return own->data + i * BLOCK_BYTES;
}

static bool is_intact(const struct arranger *own, u32 i, int err)
{
	const struct entry *entry = &own->stretch[i].entry;

	for (u32 tries = 1;
	     err || !block_matches(data_of(own, i), entry_sum(entry));
	     tries++) {
		if (tries == READ_TRIES)
			return false;
		err = dev_read(own->dev, data_of(own, i), BLOCK_BYTES,
			       entry->addr * BLOCK_BYTES);
	}
	return true;
}

/*
 * Reads and checks some pieces, from block @i on. Gives the block after them.
 */
static u32 read_pieces(struct arranger *own, u32 i)
{
	struct dev_read reads[DEV_READS_MAX];
	size_t count = 0;

	for (u32 n = i; n < own->count; n++) {
		const u64 addr = own->stretch[n].entry.addr;

		if (n == i || addr != own->stretch[n - 1].entry.addr + 1ULL) {
			if (count == DEV_READS_MAX)
				break;
			reads[count++] = (struct dev_read){
				.buf = data_of(own, n),
				.offset = addr * BLOCK_BYTES,
			};
		}
		reads[count - 1].len += BLOCK_BYTES;
	}
	dev_read_many(own->dev, reads, count);
	for (const struct dev_read *read = reads; read < reads + count; read++)
		for (size_t done = 0; done < read->len;
		     done += BLOCK_BYTES, i++)
			own->stretch[i].damaged =
				!is_intact(own, i, read->result);
	return i;
}

/* A damaged block stays where it is, in case the device gives it back. */
static void read_stretch(struct arranger *own)
{
	u32 kept = 0;

	for (u32 i = 0; i < own->count;)
		i = read_pieces(own, i);
	for (u32 i = 0; i < own->count; i++) {
		if (own->stretch[i].damaged)
			continue;
		if (kept < i)
			memcpy(data_of(own, kept), data_of(own, i),
			       BLOCK_BYTES);
		own->stretch[kept++] = own->stretch[i];
	}
	own->arrangement->step->tally.damaged += own->count - kept;
	own->count = kept;
}

static int write_stretch(struct arranger *own)
{
	struct arrangement *arrangement = own->arrangement;

	for (u32 i = 0; i < own->count;) {
		struct run *run = &arrangement->room.items[own->next_run];
		const u32 end = i + MIN(run->count, own->count - i);
		const int err = dev_write(own->dev, data_of(own, i),
					  (end - i) * BLOCK_BYTES,
					  run->addr * BLOCK_BYTES);

		if (err)
			return err;
		own->room_left -= end - i;
		run->count -= end - i;
		own->next_run += !run->count;
		for (; i < end; i++)
			arrangement->moves[arrangement->nr_moves++] =
				(struct block_move){
					own->stretch[i].layer,
					own->stretch[i].block,
					own->stretch[i].entry.addr,
					run->addr++,
				};
	}
	return 0;
}

/* At least as many as the pages that the stretch has in all its layers. */
static u32 pages_of_stretch(const struct arranger *own)
{
	return MIN(own->count, own->arrangement->step->count * STRETCH_PAGES);
}

/* Gives 1 if the step has no room for this stretch, else 0 or an error. */
static int arrange_stretch(struct arranger *own, u64 i)
{
	struct layer_defrag *step = own->arrangement->step;
	const u32 before = list_stretch(own, i), blocks = own->count;
	u32 after = before;
	int err = 0;

	if (is_scattered(own, before) && is_in_zone(own)) {
		if (own->room_left < blocks ||
		    own->pages + pages_of_stretch(own) > STEP_PAGES)
			return 1;
		if (is_worth_moving(own, before)) {
			own->pages += pages_of_stretch(own);
			read_stretch(own);
			after = pieces_in_room(own) + blocks - own->count;
			err = write_stretch(own);
		}
	}
	step->tally.blocks += blocks;
	step->tally.pieces_before += before;
	step->tally.pieces_after += after;
	step->tally.scattered += is_scattered(own, after);
	return err;
}

static int copy_scattered(struct arranger *own)
{
	struct layer_defrag *step = own->arrangement->step;
	const u64 last =
		ROUND_UP(MIN(step->end, BLOCK_NUMBER_LIMIT), STRETCH_BLOCKS) /
		PAGE_SLOTS;
	u64 page = ROUND_DOWN(step->next, STRETCH_BLOCKS) / PAGE_SLOTS;
	int result = 0;

	for (size_t i = 0; i < step->count; i++)
		own->walks[i] = (struct page_walk){
			page_owner(step->layers[i], PLANE_BLOCKS), page, last
		};
	while (!result && page < last &&
	       own->looks < STEP_LOOKS + step->count) {
		const u64 end = MIN(page + WINDOW_PAGES, last);
		u64 next = end;

		own->first = page;
		result = load_window(own, &next);
		while (!result && page < end) {
			result = arrange_stretch(own, page - own->first);
			page += result ? 0 : STRETCH_PAGES;
		}
		page = result ? page : next;
	}
	step->next =
		page < last ? MAX(page * PAGE_SLOTS, step->next) : step->end;
	return MIN(result, 0);
}

static int by_place(const void *one, const void *other)
{
	const struct block_move *a = one, *b = other;

	if (a->layer != b->layer)
		return a->layer < b->layer ? -1 : 1;
	return (a->block > b->block) - (a->block < b->block);
}

/* Enters the moves that lie in the page of the first. Gives how many. */
static int enter_page(struct edit *edit, const struct block_move *moves,
		      size_t count)
{
	const u64 number = moves->block / PAGE_SLOTS;
	const struct page_key key =
		page_key(page_owner(moves->layer, PLANE_BLOCKS), number);
	struct page *page = edit->fetched;
	const int err = edit_fetch(edit, &key, 1);
	size_t n = 0;

	if (err)
		return err;
	for (; n < count && moves[n].layer == moves->layer &&
	       moves[n].block / PAGE_SLOTS == number;
	     n++) {
		const u64 slot = moves[n].block % PAGE_SLOTS;

		edit_release(edit, page, 1ULL << slot);
		page->entries[slot].addr = moves[n].to;
		edit_reference(edit, page, 1ULL << slot);
	}
	edit_put(edit, page);
	return (int)n;
}

static int enter_moves(struct arrangement *arrangement, struct kv *kv,
		       struct runs *freed)
{
	const size_t count = arrangement->nr_moves;
	struct edit *edit = edit_begin(kv, freed);
	int result = 0;

	qsort(arrangement->moves, count, sizeof(struct block_move), by_place);
	for (size_t i = 0; i < count && result >= 0; i += result)
		result = enter_page(edit, arrangement->moves + i, count - i);
	return edit_end(edit, MIN(result, 0));
}

int arrange(struct arrangement *arrangement, struct dev *dev, struct kv *kv,
	    struct runs *freed)
{
	struct arranger *own = xzalloc(sizeof(*own));
	struct layer_defrag *step = arrangement->step;

	own->arrangement = arrangement;
	own->dev = dev;
	own->kv = kv;
	own->walks = xreallocarray(NULL, step->count, sizeof(*own->walks));
	own->data = xalloc_blocks(STRETCH_BLOCKS);
	for (size_t i = 0; i < arrangement->room.count; i++)
		own->room_left += arrangement->room.items[i].count;
	arrangement->moves =
		xreallocarray(NULL, own->room_left, sizeof(struct block_move));
	arrangement->err = copy_scattered(own);
	free(own->data);
	free(own->walks);
	free(own);
	step->tally.moved += arrangement->nr_moves;
	count_up(COUNT_store_defrag_bytes, arrangement->nr_moves * BLOCK_BYTES);
	if (!arrangement->nr_moves)
		return 0;
	return dev_barrier(dev) ?: enter_moves(arrangement, kv, freed);
}
