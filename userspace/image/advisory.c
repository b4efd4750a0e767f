// SPDX-License-Identifier: GPL-2.0
/* A lock is a note "LOCKER ID", which says "PID" or, if shared, "PID TAG". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/advisory.h"
#include "image/change.h"
#include "image/features.h"

#define NUMBERED_BYTES (sizeof("18446744073709551615 ") + NAME_MAX_BYTES)

struct locking {
	struct change change;
	char key[NUMBERED_BYTES];
	char value[NUMBERED_BYTES];
};

static struct shelf locks_of(const struct image_info *info)
{
	return image_shelf(info->uuid, NOTE_LOCK);
}

/* Gives the text after the number, or NULL. */
static const char *split(const char *text, u64 *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return *end ? end + 1 : NULL;
}

static struct advisory_lock decode(const char *key, const char *value)
{
	struct advisory_lock lock;

	lock.id = split(key, &lock.locker) ?: "";
	lock.tag = split(value, &lock.pid);
	return lock;
}

void advisory_for_each(const struct image_info *info,
		       void (*visit)(void *arg,
				     const struct advisory_lock *lock),
		       void *arg)
{
	const struct note *note;

	for_each_note(note, image_catalog(info), locks_of(info)) {
		const struct advisory_lock lock =
			decode(note->key, note->value);

		visit(arg, &lock);
	}
}

static const struct note *first_lock(const struct change *change)
{
	return note_next(change->catalog, locks_of(&change->image->head.info),
			 NULL);
}

static int held(const struct change *change, const struct note *note)
{
	const struct advisory_lock lock = decode(note->key, note->value);

	return fail(
		change->error, -EBUSY,
		"image '%s' is locked by client.%llu, with the id '%s'%s%s%s: see 'urbd help lock rm'",
		change->image->spec, lock.locker, lock.id,
		lock.tag ? " and the tag '" : "", lock.tag ?: "",
		lock.tag ? "'" : "");
}

int change_check_unlocked(const struct change *change)
{
	const struct note *note = first_lock(change);

	if (note && change->image->head.info.features & FEATURE_EXCLUSIVE_LOCK)
		return held(change, note);
	return 0;
}

static int check_shares(const struct locking *locking)
{
	const struct change *change = &locking->change;
	const struct note *note = first_lock(change);
	const char *tag = decode(locking->key, locking->value).tag;
	const char *other = note ? decode(note->key, note->value).tag : NULL;
	struct opener *writer = change->image->holder;
	struct error text;

	if (note && (!tag || !other || strcmp(tag, other) != 0))
		return held(change, note);
	if (writer && !opener_leaving(writer))
		return fail(
			change->error, -EBUSY,
			"%s holds the exclusive lock of '%s': close that first",
			opener_text(writer, &text), change->image->spec);
	return 0;
}

static int check_new(const struct locking *locking)
{
	const struct change *change = &locking->change;
	const struct shelf shelf = locks_of(&change->image->head.info);
	const int err = check_shares(locking);

	if (err)
		return err;
	if (note_find(change->catalog, shelf, locking->key))
		return fail(change->error, -EEXIST,
			    "this lock is already held");
	if (note_count(change->catalog, shelf, "") >= IMAGE_MAX_LOCKS)
		return fail(change->error, -EDQUOT,
			    "an image has at most %d locks: remove one",
			    IMAGE_MAX_LOCKS);
	return note_check(change->catalog, locking->key, locking->value,
			  change->error);
}

static int check_held(const struct locking *locking)
{
	const struct change *change = &locking->change;
	const struct advisory_lock lock = decode(locking->key, "");

	if (note_find(change->catalog, locks_of(&change->image->head.info),
		      locking->key))
		return 0;
	return fail(
		change->error, -ENOENT,
		"client.%llu has no lock '%s' on image '%s': 'urbd lock ls' lists the locks, of which a writer's ends only when it closes",
		lock.locker, lock.id, change->image->spec);
}

static void start(struct change *change)
{
	const struct locking *locking =
		container_of(change, struct locking, change);
	const bool adding = *locking->value;
	int err = change_check_image(change);
	struct txn *txn;

	err = err ?: adding ? check_new(locking) : check_held(locking);
	if (change_held_up(change, NULL, err))
		return;
	txn = txn_begin();
	change_set_note(change, txn, locks_of(&change->image->head.info),
			locking->key, adding ? locking->value : NULL);
	if (adding)
		txn_grows(txn);
	change_commit(change, txn, change_finish);
}

/* @text may be NULL. */
static void encode(struct change *change, char *to, u64 number,
		   const char *text, const char *what)
{
	if (text && !change->refusal)
		change->refusal = label_check(text, what, change->error);
	snprintf(to, NUMBERED_BYTES, "%llu%s%s", number, text ? " " : "",
		 text ?: "");
}

void advisory_add(struct catalog *catalog, const char *spec,
		  const struct advisory_lock *lock, struct error *error,
		  store_done_fn *done, void *arg)
{
	struct locking *locking =
		change_new(sizeof(*locking), start, error, done, arg);
	struct change *change = &locking->change;

	encode(change, locking->key, lock->locker, lock->id, "lock");
	encode(change, locking->value, lock->pid, lock->tag, "tag");
	change_submit(catalog, spec, change);
}

void advisory_remove(struct catalog *catalog, const char *spec, const char *id,
		     u64 locker, struct error *error, store_done_fn *done,
		     void *arg)
{
	struct locking *locking =
		change_new(sizeof(*locking), start, error, done, arg);

	encode(&locking->change, locking->key, locker, id, "lock");
	change_submit(catalog, spec, &locking->change);
}
