// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/text.h"
#include "store/engine.h"
#include "store/move.h"
#include "store/side.h"

#define MOVE_MEMORY (32 * MiB)

static bool changes(const struct store_move *move, const struct super *super,
		    enum place place)
{
	return move->changes[place].dev ||
	       (move->changes[place].remove && super->sides[place].id);
}

/* What the main device lacks for RocksDB to do without a part of its room. */
static u64 lacking_bytes(struct store *store, const struct store_move *move)
{
	const struct side_change *db = &move->changes[PLACE_DB];
	const u64 before = kv_space(store->kv).total;
	const u64 needed = kv_total_needed(store->kv);
	struct super next = store->super;
	u64 after;

	if (!changes(move, &next, PLACE_DB))
		return 0;
	next.sides[PLACE_DB].size = db->dev ? ROUND_DOWN(db->size, MiB) : 0;
	after = before - kv_side_room(&store->super, PLACE_DB) +
		kv_side_room(&next, PLACE_DB);
	return after < before && after < needed ? needed - after : 0;
}

static u64 no_time(struct sched *sched)
{
	return 0;
}

/* Opening and closing the store leaves nothing in its log. */
static int make_ready(struct dev *dev, const struct store_move *move,
		      struct error *error)
{
	const struct store_config config = { .memory = MOVE_MEMORY,
					     .single_threaded = true };
	struct sched sched = { .now = no_time };
	struct store *store;
	u64 lacking;
	int err;

	sched_init(&sched);
	err = store_open(dev, &sched, &config, &store, error);
	if (err)
		return err;
	lacking = lacking_bytes(store, move);
	if (lacking && !space_offer_all(store, lacking))
		err = fail(
			error, -ENOSPC,
			"%s needs %s of free space to take the metadata; remove images, use 'urbd store grow', or give a larger --db",
			dev->name, size_text(lacking).text);
	if (store_close(store) && !err)
		err = fail(error, -EIO,
			   "cannot save the log of %s; run 'urbd store check'",
			   dev->name);
	return err;
}

static int prepare(struct dev *dev, const struct super *old, struct super *next,
		   const struct store_move *move)
{
	struct dev *home;
	int err = 0;

	for_each_side(place)
		if (changes(move, old, place))
			next->sides[place] = (struct side){ 0 };
	for_each_side(place) {
		const struct side_change *change = &move->changes[place];

		if (!err && change->dev)
			err = side_join(next, place, change->dev, change->path,
					change->size);
	}
	if (err)
		return err;
	while (next->layout == old->layout)
		next->layout = arc4random();
	home = super_home_dev(next, dev);
	if (home != super_home_dev(old, dev))
		err = log_prewrite(home, next);
	return err ?: dev_barrier(home);
}

/* The devices that have left may be used for anything. */
static int commit(struct dev *dev, const struct super *old, struct super *next,
		  struct store_move *move)
{
	int err;

	move->committed = true;
	err = super_write(dev, next) ?: sides_stamp(dev, next, false);
	for_each_side(place)
		if (!err && old->sides[place].id && changes(move, old, place))
			err = side_erase_label(old->sides[place].dev);
	return err;
}

static int carry_out(struct dev *dev, const struct super *old,
		     struct store_move *move, struct error *error)
{
	struct super next = *old;
	int err = prepare(dev, old, &next, move);

	err = err ?: kv_move(dev, old, &next, move->progress, move->arg, error);
	if (err)
		return fail(
			error, err,
			"cannot move the metadata of %s: %s; the store is as it was",
			dev->name,
			err == -EUCLEAN ?
				"it is damaged, so run 'urbd store check'" :
				strerror(-err));
	err = commit(dev, old, &next, move);
	if (err)
		return fail(
			error, err,
			"cannot finish moving the metadata of %s: %s; keep the old and the new devices, and run the command again",
			dev->name, strerror(-err));
	return kv_end_move(dev, &next, error);
}

int store_move(struct dev *dev, struct store_move *move, struct error *error)
{
	struct super super;
	bool degraded;
	int err = make_ready(dev, move, error) ?:
			  sides_open(dev, &super, &degraded, error);

	if (err)
		return err;
	if (changes(move, &super, PLACE_DB) || changes(move, &super, PLACE_WAL))
		err = carry_out(dev, &super, move, error);
	sides_close(&super);
	return err;
}
