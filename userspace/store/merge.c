// SPDX-License-Identifier: GPL-2.0
#include "store/merge.h"
#include "store/parts.h"

#define FIRST_STRIDE 16
#define LAST_STRIDE 2048
#define STEP_GROUPS 8

struct group {
	size_t count;
	struct page_key targets[EDIT_GROUP];
	struct page sources[EDIT_GROUP];
	u64 target_owner;
};

static enum plane pass_plane(const struct merge *merge)
{
	return merge->pass == MERGE_BLOCKS ? PLANE_BLOCKS : PLANE_MAP;
}

static void next_pass(struct merge *merge)
{
	merge->pass++;
	merge->walk =
		walk_of(merge->downward ? merge->pair.upper : merge->pair.lower,
			pass_plane(merge));
}

void merge_start(struct merge *merge, const struct layer_pair *pair)
{
	*merge = (struct merge){
		.pair = *pair,
		.walk = walk_of(pair->lower, PLANE_BLOCKS),
		.upper_walk = walk_of(pair->upper, PLANE_BLOCKS),
	};
	/* Keys cannot leave a layer that the log still names. */
	merge->downward = pair->lower_must_survive && !pair->upper_is_written;
	if (pair->upper_is_written || merge->downward)
		next_pass(merge);
}

/* Walks both layers abreast, so that it costs as much as the smaller. */
static int weigh(struct kv *kv, struct merge *merge)
{
	int pages = 0;

	for (int stride = FIRST_STRIDE; stride <= LAST_STRIDE; stride *= 2) {
		const int lower =
			saved_walk(kv, &merge->walk, stride, NULL, NULL);
		const int upper =
			saved_walk(kv, &merge->upper_walk, stride, NULL, NULL);

		if (lower < 0 || upper < 0)
			return MIN(lower, upper);
		pages += MIN(lower, upper);
		if (MIN(lower, upper) < stride) {
			merge->downward = upper < lower;
			next_pass(merge);
			break;
		}
	}
	return pages;
}

/* Whichever of two map entries survives must stand for the blocks of both. */
static bool join_parts(struct page *source, struct page *target)
{
	bool widened = false;

	for_each_bit(slot, source->mask & target->mask) {
		struct entry *state = &target->entries[slot];
		const u16 before = untouched_parts(state);

		parts_join(state, &source->entries[slot]);
		parts_join(&source->entries[slot], state);
		widened |= untouched_parts(state) != before;
	}
	return widened;
}

static void mark(struct edit *edit, const struct merge *merge,
		 struct page *source, struct page *target)
{
	const bool widened = join_parts(source, target);

	for_each_bit(slot, source->mask & target->mask)
		if (!merge->downward ||
		    source->entries[slot].addr != ADDR_EXISTS)
			source->mask &= ~(1ULL << slot);
	if (!source->mask && !widened)
		return;
	page_overlay(target, source);
	target->mask |= source->mask;
	edit_put(edit, target);
}

static void move(struct edit *edit, const struct merge *merge,
		 struct page *source, struct page *target)
{
	const struct page *upper = merge->downward ? source : target;
	struct page *lower = merge->downward ? target : source;

	if (merge->pass == MERGE_MAP)
		join_parts(source, target);
	pledges_lose(edit->pledges, source);
	pledges_lose(edit->pledges, target);
	edit_delete(edit, source);
	edit_release(edit, lower, upper->mask);
	lower->mask &= ~upper->mask;
	page_overlay(target, source);
	target->mask |= source->mask;
	/*
	 * Holes that are not met here stay, and the map must still name them.
	 */
	if (merge->pair.lower_is_root && merge->pass == MERGE_BLOCKS)
		page_drop(target, ADDR_HOLE);
	pledges_gain(edit->pledges, target);
	edit_put(edit, target);
}

static int collect(void *arg, struct page *page)
{
	struct group *group = arg;

	group->targets[group->count] =
		page_key(group->target_owner, page->number);
	group->sources[group->count++] = *page;
	return 0;
}

static int merge_group(struct edit *edit, struct merge *merge,
		       struct group *group)
{
	int result;

	group->count = 0;
	group->target_owner =
		page_owner(merge_target(merge), pass_plane(merge));
	result = saved_walk(edit->kv, &merge->walk, EDIT_GROUP, collect, group);
	if (result > 0)
		result = edit_fetch(edit, group->targets, group->count);
	if (result < 0)
		return result;
	for (size_t i = 0; i < group->count; i++) {
		struct page *source = &group->sources[i];
		struct page *target = &edit->fetched[i];

		page_drop(source, ADDR_NONE);
		page_drop(target, ADDR_NONE);
		(merge->pass == MERGE_MARK ? mark : move)(edit, merge, source,
							  target);
	}
	return 0;
}

int merge_step(struct kv *kv, struct merge *merge, struct runs *freed,
	       struct pledge_list *pledges)
{
	struct group *group;
	struct edit *edit;
	int pages = 0, err = 0;

	if (merge->pass == MERGE_WEIGH)
		pages = weigh(kv, merge);
	if (pages < 0 || merge->pass == MERGE_WEIGH)
		return pages;
	group = xzalloc(sizeof(*group));
	edit = edit_begin(kv, freed);
	edit->pledges = pledges;
	for (u32 i = 0; i < STEP_GROUPS && !err && !walk_ended(&merge->walk);
	     i++) {
		err = merge_group(edit, merge, group);
		pages += (int)group->count;
	}
	free(group);
	if (walk_ended(&merge->walk))
		next_pass(merge);
	return edit_end(edit, err) ?: pages;
}
