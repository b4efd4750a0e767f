// SPDX-License-Identifier: GPL-2.0
/*
 * On the checkpoints' thread, so that blocks and map are of the same instant.
 */
#include "store/engine.h"
#include "store/map_check.h"
#include "store/parts.h"

#define STEP_PAGES 2048

struct checker {
	struct job job;
	struct store *store;
	struct map_check *check;
	struct edit
		*edit; /* its first fetched page is the map's page at hand */
	bool loaded;
	bool changed; /* the page at hand */
	bool mended;
	int err;
	store_done_fn *done;
	void *arg;
};

static void put_map(struct checker *checker)
{
	if (checker->changed && checker->check->mend)
		edit_put(checker->edit, checker->edit->fetched);
	checker->changed = false;
}

static int load_map(struct checker *checker, u64 number)
{
	const struct page_key key =
		page_key(page_owner(checker->check->layer, PLANE_MAP), number);

	if (checker->loaded && checker->edit->fetched->number == number)
		return 0;
	put_map(checker);
	checker->loaded = true;
	return edit_fetch(checker->edit, &key, 1);
}

static void check_entry(struct checker *checker, u64 block, u64 addr)
{
	struct page *map = checker->edit->fetched;
	struct map_check *check = checker->check;
	const u64 object = block >> (check->order - BLOCK_SHIFT);
	const u64 slot = object % PAGE_SLOTS;
	const struct entry state = map->mask >> slot & 1 ? map->entries[slot] :
							   (struct entry){ 0 };

	if (state_admits(&state, check->order, block, addr) &&
	    !addr_is_data(state.addr))
		return;
	if (!check->faults++)
		check->first_fault = object;
	map->entries[slot] = (struct entry){ .addr = ADDR_EXISTS };
	map->mask |= 1ULL << slot;
	checker->changed = true;
	checker->mended = check->mend;
}

static int check_page(void *arg, struct page *page)
{
	struct checker *checker = arg;
	const u32 shift = checker->check->order - BLOCK_SHIFT;
	const u64 first = page->number * PAGE_SLOTS;
	const int err = load_map(checker, (first >> shift) / PAGE_SLOTS);

	for_each_bit(slot, err ? 0 : page->mask)
		check_entry(checker, first + slot, page->entries[slot].addr);
	return err;
}

/* A step ends with an object, so that none counts as two faults. */
static int walk_blocks(struct checker *checker, struct page_walk *walk)
{
	const u64 object_pages = DIV_ROUND_UP(1ULL << checker->check->order,
					      PAGE_SLOTS * BLOCK_BYTES);
	struct kv *kv = checker->store->kv;
	const int result =
		saved_walk(kv, walk, STEP_PAGES, check_page, checker);

	if (result < 0)
		return result;
	walk->end = MIN(walk->end, ROUND_UP(walk->next, object_pages));
	return MIN(saved_walk(kv, walk, STEP_PAGES, check_page, checker), 0);
}

static void work(struct job *job)
{
	struct checker *checker = container_of(job, struct checker, job);
	struct map_check *check = checker->check;
	struct page_walk walk = { page_owner(check->layer, PLANE_BLOCKS),
				  check->next / PAGE_SLOTS,
				  DIV_ROUND_UP(check->end, PAGE_SLOTS) };
	int err;

	if (checker->err)
		return;
	checker->edit = edit_begin(checker->store->kv, NULL);
	checker->err = walk_blocks(checker, &walk);
	put_map(checker);
	checker->mended &= !checker->err;
	err = edit_end(checker->edit, checker->mended ? 0 : -ECANCELED);
	if (checker->mended)
		checker->err = err;
	check->next = MIN(walk.next * PAGE_SLOTS, check->end);
}

static void finish(struct job *job)
{
	struct checker *checker = container_of(job, struct checker, job);
	struct store *store = checker->store;

	store->jobs--;
	if (checker->mended && checker->err)
		store_fail(store, checker->err, "mending an object map");
	else if (checker->mended) /* reads went by the map */
		index_forget(&store->index);
	checker->done(checker->arg, checker->err ? -EIO : 0);
	free(checker);
}

void store_check_map(struct store *store, struct map_check *check,
		     store_done_fn *done, void *arg)
{
	struct checker *checker = xzalloc(sizeof(*checker));

	*checker = (struct checker){
		.job = { .work = work, .done = finish },
		.store = store,
		.check = check,
		.err = store->failed && check->mend ? -EIO : 0, /* rule 7 */
		.done = done,
		.arg = arg,
	};
	store->jobs++;
	sched_job(store->sched, LANE_CHECKPOINT, &checker->job);
}
