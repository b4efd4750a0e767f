// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/group_change.h"

static struct group_change *gc_of(struct change *change)
{
	return container_of(change, struct group_change, change);
}

static bool has_other(const struct group_change *gc)
{
	return *gc->other.spec.pool;
}

static bool claim_names(struct group_change *gc)
{
	struct catalog *catalog = gc->change.catalog;

	if (is_claimed(catalog, &gc->name.spec, true) ||
	    (has_other(gc) && is_claimed(catalog, &gc->other.spec, true))) {
		list_add_tail(&catalog->claim_waiters, &gc->change.task.link);
		return false;
	}
	claim_take(catalog, &gc->name);
	if (has_other(gc))
		claim_take(catalog, &gc->other);
	return true;
}

static void drop_names(struct group_change *gc)
{
	struct catalog *catalog = gc->change.catalog;
	struct list *const first = catalog->sched->tasks.next;

	list_del(&gc->name.link);
	if (has_other(gc))
		list_del(&gc->other.link);
	/* Ahead of the changes that have yet to ask. */
	while (!list_empty(&catalog->claim_waiters))
		list_add_tail(first, list_shift(&catalog->claim_waiters));
}

static void start(struct change *change)
{
	struct group_change *gc = gc_of(change);
	const struct spec *spec = &gc->name.spec;

	if (!claim_names(gc) ||
	    group_refused(gc, catalog_pool(change->catalog, spec->pool,
					   spec->namespace, &gc->pool,
					   change->error)))
		return;
	gc->id = find_group(change->catalog, gc->pool, spec);
	gc->snap = find_group_snap(change->catalog, gc->id, spec->snap);
	gc->begin(gc);
}

struct group_change *group_change_new(const char *spec, bool snap,
				      void (*begin)(struct group_change *gc),
				      struct error *error, store_done_fn *done,
				      void *arg)
{
	struct group_change *gc =
		change_new(sizeof(*gc), start, error, done, arg);

	gc->begin = begin;
	gc->name.group = true;
	gc->other.group = true;
	list_init(&gc->members);
	gc->change.refusal = group_spec_parse(spec, NULL, snap, &gc->name.spec,
					      gc->change.error);
	return gc;
}

bool group_refused(struct group_change *gc, int err)
{
	if (err)
		group_finish(&gc->change, err);
	return err;
}

int group_check(const struct group_change *gc, bool snap)
{
	const struct spec *spec = &gc->name.spec;

	if (!gc->id)
		return fail(
			gc->change.error, -ENOENT,
			"group '%s' does not exist: 'urbd group ls' lists those that do",
			spec->image);
	if (snap && !gc->snap)
		return fail(gc->change.error, -ENOENT,
			    "group '%s' has no snapshot '%s'", spec->image,
			    spec->snap);
	return 0;
}

static void release(struct group_change *gc)
{
	if (--gc->nr_members)
		return;
	drop_names(gc);
	change_finish(&gc->change, gc->err);
}

void group_finish(struct change *change, int err)
{
	struct group_change *gc = gc_of(change);
	struct member *member;

	gc->err = err;
	gc->ending = true;
	gc->nr_members++;
	while ((member = list_pop(&gc->members, struct member, link))) {
		if (member->paused)
			head_change_end(&member->hc, err);
		else
			change_finish(&member->hc.change, 0);
	}
	release(gc);
}

/* Before the end, only a member that was refused its turn gets here. */
static void member_done(void *arg, int err)
{
	struct group_change *gc = arg;

	if (gc->ending)
		release(gc);
	else
		group_finish(&gc->change, err);
}

static void gather_after(struct group_change *gc, const struct image *last);

static void got_turn(struct change *change)
{
	struct member *member = container_of(change, struct member, hc.change);
	struct group_change *gc = member->gc;

	list_add_tail(&gc->members, &member->link);
	gc->nr_members++;
	if (group_refused(gc, change_check_image(change)))
		return;
	if (gc->all)
		gather_after(gc, change->image);
	else
		gc->gathered(gc);
}

static void ask_turn(struct group_change *gc, struct image *image)
{
	struct member *member = change_new(sizeof(*member), got_turn,
					   gc->change.error, member_done, gc);

	member->gc = gc;
	change_submit_for(image, &member->hc.change);
}

/* Asks for the next turn, of the first image whose id is above @last's. */
static void gather_after(struct group_change *gc, const struct image *last)
{
	const struct catalog *catalog = gc->change.catalog;
	const u64 taken = last ? id_of_image(last) : 0;
	const struct group_key key = part_key(gc->id, taken);
	const struct note from = { .key = key.text };
	const struct note *note = last ? &from : NULL;

	while ((note = next_part(catalog, NOTE_GROUP, gc->id, note))) {
		struct image *image = image_by_id(catalog, part_id(note));

		if (image && (!last || part_id(note) > taken)) {
			ask_turn(gc, image);
			return;
		}
	}
	gc->gathered(gc);
}

void group_gather(struct group_change *gc,
		  void (*gathered)(struct group_change *gc))
{
	gc->gathered = gathered;
	gc->all = true;
	gather_after(gc, NULL);
}

void group_gather_one(struct group_change *gc, struct image *image,
		      void (*gathered)(struct group_change *gc))
{
	gc->gathered = gathered;
	ask_turn(gc, image);
}

static void look_again(struct change *change)
{
	if (!group_refused(gc_of(change), change_check_catalog(change)))
		gc_of(change)->gathered(gc_of(change));
}

void group_await(struct group_change *gc, struct image *image)
{
	gc->change.start = look_again;
	if (!group_refused(gc, change_check_catalog(&gc->change)))
		change_held_up(&gc->change, image, -EAGAIN);
}

void group_set_part(struct group_change *gc, struct txn *txn,
		    enum note_kind kind, u64 id, const char *value)
{
	change_set_note(&gc->change, txn, catalog_shelf(kind),
			part_key(gc->id, id).text, value);
}
