// SPDX-License-Identifier: GPL-2.0
/* Stores that come and go while the array serves, one at a time. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"
#include "base/text.h"
#include "device/path.h"

struct reshuffle {
	struct array *array;
	struct member *member; /* that is to be closed in the end, or NULL */
	struct trip trip;
	struct error *error;
	int err;
	store_done_fn *done;
	void *arg;
};

static struct reshuffle *reshuffle_new(struct array *array, struct error *error,
				       store_done_fn *done, void *arg)
{
	struct reshuffle *own = xzalloc(sizeof(*own));

	own->array = array;
	own->error = error;
	own->done = done;
	own->arg = arg;
	array->changing = true;
	return own;
}

static void reshuffled(void *arg, int err)
{
	struct reshuffle *own = arg;
	struct array *array = own->array;

	array->changing = false;
	array_share_memory(array);
	sweep_soon(array);
	merge_resume(array);
	mover_review(array);
	own->done(own->arg, own->err);
	free(own);
}

static void finish(struct reshuffle *own, int err)
{
	own->err = err;
	if (own->member)
		member_close(own->member, reshuffled, own);
	else
		reshuffled(own, 0);
}

static void roll_saved(void *arg, int err)
{
	struct reshuffle *own = arg;

	if (err == -EROFS)
		array_explain_refusal(own->array, own->error);
	else if (err)
		fail(own->error, err,
		     "cannot write the catalog: %s; see 'urbd health'",
		     strerror(-err));
	finish(own, err);
}

static int check_calm(struct array *array, struct error *error)
{
	if (array->changing)
		return fail(
			error, -EBUSY,
			"another store is being added or removed: try again when that has ended");
	return array_degraded(array) ? array_explain_refusal(array, error) : 0;
}

bool member_is_empty(const struct member *member)
{
	const struct roll *roll = &member->roll;

	return roll->listed ? roll_find(roll, member->stats.uuid) < 0 :
			      member->nr_records <= 1;
}

/* An id that a spread still names would turn lost objects into zeros. */
static u64 free_ids(const struct array *array)
{
	const struct placement *placement;
	u64 used = array->roll.listed | store_bit(array->roll.home);

	list_for_each_entry(placement, &array->placements, link)
		used |= placement_stores(placement);
	return ~used;
}

static void transcribed(void *arg, int err)
{
	struct reshuffle *own = arg;
	struct array *array = own->array;
	struct member *member = own->member;
	const u32 id = __builtin_ctzll(free_ids(array));

	ledger_resume(array);
	if (err) {
		finish(own, fail(own->error, err,
				 "cannot copy the catalog to %s: %s",
				 member->path, strerror(-err)));
		return;
	}
	array->members[id] = member;
	own->member = NULL;
	roll_list(&array->roll, id, member->stats.uuid, member->path);
	array->roll.last_layer =
		MAX(array->roll.last_layer, member->last_layer);
	ledger_save_roll(array, roll_saved, own);
}

/* The array has a roll, so a copy that the newcomer keeps cannot outrank it. */
static void founded(void *arg, int err)
{
	struct reshuffle *own = arg;
	struct array *array = own->array;

	if (err || array_degraded(array)) {
		roll_saved(own, err ?: -EROFS);
		return;
	}
	array->ledger.paused = true;
	transcribe(array->members[__builtin_ctzll(array->roll.listed)],
		   own->member, transcribed, own);
}

static int check_newcomer(struct array *array, struct member *member,
			  struct error *error)
{
	const int twin = array_find(array, member->stats.uuid);

	if (twin >= 0)
		return fail(
			error, -EEXIST,
			"%s is a copy of %s; 'urbd store create --force' makes it a new, empty store",
			member->path, array->roll.stores[twin].path);
	if (!member_is_empty(member))
		return fail(
			error, -ENOTEMPTY,
			"%s has pools or images of its own, or belongs with other stores; 'urbd store create --force' empties it",
			member->path);
	if (__builtin_popcountll(array->roll.listed) == ARRAY_MAX_STORES ||
	    !free_ids(array))
		return fail(error, -EDQUOT,
			    "a daemon serves at most %d stores: remove one",
			    ARRAY_MAX_STORES);
	return 0;
}

static void opened(void *arg, int err, struct member *member)
{
	struct reshuffle *own = arg;

	own->member = member;
	err = err ?: check_newcomer(own->array, member, own->error);
	if (err) {
		finish(own, err);
		return;
	}
	own->array->joined = true;
	ledger_save_roll(own->array, founded, own);
}

void array_join(struct array *array, struct member *member, struct error *error,
		store_done_fn *done, void *arg)
{
	opened(reshuffle_new(array, error, done, arg), 0, member);
}

static void keep(struct array *array, struct error *error, store_done_fn *done,
		 void *arg)
{
	array->roll.leaving = 0;
	array->removal_err = fail(&array->removal_error, -ECANCELED,
				  "the store was added again, and stays");
	ledger_save_roll(array, roll_saved,
			 reshuffle_new(array, error, done, arg));
}

void array_add(struct array *array, const char *path, struct error *error,
	       store_done_fn *done, void *arg)
{
	int err = check_calm(array, error);

	for_each_store(id, err ? 0 : array->roll.listed) {
		if (!same_file(array->roll.stores[id].path, path))
			continue;
		if (array->roll.leaving & store_bit(id)) {
			keep(array, error, done, arg);
			return;
		}
		err = fail(error, -EEXIST, "the daemon already serves %s",
			   path);
	}
	if (err)
		array_answer(array, err, done, arg);
	else
		member_open(array->host, path, true, error, opened,
			    reshuffle_new(array, error, done, arg));
}

static int check_leaver(struct array *array, u32 id, struct error *error)
{
	const u64 others = array->roll.listed & ~store_bit(id);
	const u64 data = member_stats(array->members[id])->data;
	u64 room = 0;

	if (array->roll.leaving)
		return fail(
			error, -EBUSY,
			"another store is being removed: try again when that has ended");
	if (!others)
		return fail(
			error, -EINVAL,
			"%s is the only store: add another first, with 'urbd store add'",
			array->members[id]->path);
	for_each_store(other, others)
		room += member_stats(array->members[other])->avail;
	if (data > room)
		return fail(
			error, -ENOSPC,
			"%s holds %s, and the other stores have room for %s: trim or remove images, or add or grow a store",
			array->members[id]->path, size_text(data).text,
			size_text(room).text);
	return 0;
}

static int explain_missing(struct array *array, u32 id, struct error *error)
{
	return fail(
		error, -EROFS,
		"%s is missing, so its data cannot be moved: bring it back and restart urbdd, or lose that data with --force",
		array->roll.stores[id].path);
}

void array_remove(struct array *array, u32 id, struct error *error,
		  store_done_fn *done, void *arg)
{
	int err;

	if (array->roll.leaving & store_bit(id) && !array_degraded(array)) {
		array_answer(array, 0, done, arg);
		return;
	}
	err = array->members[id] ? check_calm(array, error) :
				   explain_missing(array, id, error);
	err = err ?: check_leaver(array, id, error);
	if (err) {
		array_answer(array, err, done, arg);
		return;
	}
	array->roll.leaving = store_bit(id);
	array->removal_err = 0;
	array->removal_bytes = 0;
	ledger_save_roll(array, roll_saved,
			 reshuffle_new(array, error, done, arg));
}

void removal_fail(struct array *array, int err, const char *why)
{
	array->roll.leaving = 0;
	array->removal_err = fail(&array->removal_error, err, "%s", why);
	ledger_save_roll(array, NULL, NULL);
}

static void removed(void *arg, int err)
{
	struct array *array = arg;

	array->closing = false;
	array->parting.store = 0;
	free(array->parting.path);
	array->parting.path = NULL;
	if (err)
		array->removal_err = err;
}

static void retired(struct trip *trip)
{
	txn_free(trip->data);
	finish(container_of(trip, struct reshuffle, trip), 0);
}

/* Its last record tells it from an outdated copy, so it can be added again. */
static void unlisted(void *arg, int err)
{
	struct reshuffle *own = arg;
	struct roll roll = own->array->roll;

	if (err || array_degraded(own->array)) {
		roll_saved(own, err);
		return;
	}
	roll.retired = true;
	own->trip.data = txn_begin();
	put_roll(own->trip.data, &roll);
	trip_send(&own->trip, own->member, trip_commit, retired);
}

static bool is_drained(const struct array *array)
{
	const struct placement *placement;

	list_for_each_entry(placement, &array->placements, link) {
		if (placement_stores(placement) & array->roll.leaving)
			return false;
	}
	return true;
}

/* Its figures may point into the store, which is about to be freed. */
static void show_parting(struct array *array, u32 id)
{
	struct store_stats *stats = &array->parting.stats;

	array->parting.store = store_bit(id);
	array->parting.path = xstrdup(array->members[id]->path);
	*stats = *member_stats(array->members[id]);
	stats->failure = NULL;
	memset(stats->side_paths, 0, sizeof(stats->side_paths));
}

static void emptied(void *arg, int err)
{
	struct reshuffle *own = arg;
	struct array *array = own->array;
	const u32 id = __builtin_ctzll(array->roll.leaving);

	if (err || array->stopping || array_degraded(array)) {
		array->roll.leaving &= array->stopping ? ALL_STORES : 0;
		roll_saved(own, err ?: -EROFS);
		return;
	}
	show_parting(array, id);
	own->member = array->members[id];
	array->bad_reads += own->member->stats.bad_reads;
	array->read_retries += own->member->stats.read_retries;
	array->members[id] = NULL;
	roll_unlist(&array->roll, id);
	ledger_save_roll(array, unlisted, own);
}

void removal_advance(struct array *array)
{
	if (!array->roll.leaving || array->changing || array_degraded(array) ||
	    !is_drained(array))
		return;
	array->closing = true;
	array_settle(
		array, true, emptied,
		reshuffle_new(array, &array->removal_error, removed, array));
}

int array_removal(struct array *array, u32 *percent, struct error *error)
{
	*percent = 99;
	if (array->closing)
		return -EINPROGRESS;
	if (!array->roll.leaving)
		return fail(error, array->removal_err, "%s",
			    array->removal_error.text);
	if (array_degraded(array))
		return array_explain_refusal(array, error);
	if (!array->removal_bytes) {
		const u32 id = __builtin_ctzll(array->roll.leaving);

		array->removal_start = array->moved_bytes;
		array->removal_bytes =
			member_stats(array->members[id])->data + 1;
	}
	*percent = MIN(99, 100 * (array->moved_bytes - array->removal_start) /
				   array->removal_bytes);
	return -EINPROGRESS;
}

static int check_lost(struct array *array, u64 stores, struct error *error)
{
	const u64 present = array_present(array);

	for_each_store(id, array->roll.listed & ~stores & ~present)
		return fail(
			error, -EINVAL,
			"%s is missing too: bring it back first, or name both",
			array->roll.stores[id].path);
	for_each_store(id, stores & present)
		return fail(
			error, -EINVAL,
			"%s is there, and only a missing store can be given up: leave out --force, or detach it and restart urbdd",
			array->roll.stores[id].path);
	if (array_healthy(array) != present || array->changing)
		return fail(error, -EIO,
			    "another store takes no writes: see 'urbd health'");
	return 0;
}

void array_give_up(struct array *array, u64 stores, struct error *error,
		   store_done_fn *done, void *arg)
{
	const int err = check_lost(array, stores, error);

	if (err) {
		array_answer(array, err, done, arg);
		return;
	}
	for_each_store(id, stores) {
		roll_unlist(&array->roll, id);
		free(array->absences[id]);
		array->absences[id] = NULL;
	}
	array->roll.apart = false;
	/* A removal that was under way may have nowhere to go now. */
	array->roll.leaving = 0;
	ledger_save_roll(array, roll_saved,
			 reshuffle_new(array, error, done, arg));
}
