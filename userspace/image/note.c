// SPDX-License-Identifier: GPL-2.0
/* Changing notes. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/noting.h"

int note_check(const struct catalog *catalog, const char *key,
	       const char *value, struct error *error)
{
	if (strlen(key) > NOTE_MAX_KEY)
		return fail(error, -ENAMETOOLONG, "a key holds at most %s",
			    size_text(NOTE_MAX_KEY).text);
	if (strlen(value) > NOTE_MAX_VALUE)
		return fail(error, -EFBIG, "a value holds at most %s",
			    size_text(NOTE_MAX_VALUE).text);
	if (catalog->notes.bytes + strlen(value) > NOTES_MAX_BYTES)
		return fail(
			error, -EDQUOT,
			"metadata, locks and settings hold at most %s in all: remove some",
			size_text(NOTES_MAX_BYTES).text);
	return 0;
}

void change_set_note(struct change *change, struct txn *txn, struct shelf shelf,
		     const char *key, const char *value)
{
	struct kept_note *kept = note_new(shelf, key, value);

	assert(strlen(key) <= NOTE_MAX_KEY &&
	       strlen(value ?: "") <= NOTE_MAX_VALUE);
	if (value)
		txn_put(txn, kept->stored_key,
			(struct slice){ value, strlen(value) });
	else
		txn_delete(txn, kept->stored_key);
	list_add_tail(&change->notes, &kept->link);
}

void change_clear_notes(struct change *change, struct txn *txn,
			struct shelf shelf)
{
	const struct note *note;

	for (shelf.kind = 1; shelf.kind < NOTE_KINDS; shelf.kind++) {
		for_each_note(note, change->catalog, shelf)
			change_set_note(change, txn, shelf, note->key, NULL);
	}
}

void change_end_notes(struct change *change, bool saved)
{
	struct kept_note *kept;

	while ((kept = list_pop(&change->notes, struct kept_note, link))) {
		if (saved)
			notebook_apply(&change->catalog->notes, kept);
		else
			free(kept);
	}
}

static int check(struct noting *noting)
{
	struct change *change = &noting->change;

	if (noting->shelf.scope == NOTES_OF_IMAGE) {
		const int err = change_check_image(change);

		if (err)
			return err;
		noting->shelf = image_shelf(change->image->head.info.uuid,
					    noting->shelf.kind);
	}
	if (noting->shelf.scope == NOTES_OF_POOL &&
	    !pool_by_id(change->catalog, noting->shelf.owner))
		return fail(change->error, -ENOENT,
			    "the pool was removed meanwhile");
	if (noting->value)
		return note_check(change->catalog, noting->key, noting->value,
				  change->error);
	if (!note_find(change->catalog, noting->shelf, noting->key))
		return fail(change->error, -ENOENT, "'%s' is not set",
			    noting->key);
	return 0;
}

void noting_commit(struct noting *noting,
		   void (*committed)(struct change *change, int err))
{
	struct change *change = &noting->change;
	struct txn *txn;

	if (change_held_up(change, NULL, check(noting)))
		return;
	txn = txn_begin();
	change_set_note(change, txn, noting->shelf, noting->key, noting->value);
	if (noting->value)
		txn_grows(txn);
	change_commit(change, txn, committed);
}

static void start_plain(struct change *change)
{
	noting_commit(container_of(change, struct noting, change),
		      change_finish);
}

struct noting *noting_new(void (*start)(struct change *change),
			  struct shelf shelf, const char *key,
			  const char *value, struct error *error,
			  store_done_fn *done, void *arg)
{
	const size_t key_size = strlen(key) + 1;
	const size_t value_size = value ? strlen(value) + 1 : 0;
	struct noting *noting =
		change_new(sizeof(*noting) + key_size + value_size, start,
			   error, done, arg);
	char *const end = mempcpy(noting->key, key, key_size);

	noting->shelf = shelf;
	noting->value = value ? memcpy(end, value, value_size) : NULL;
	return noting;
}

void image_set_note(struct catalog *catalog, const char *spec,
		    enum note_kind kind, const char *key, const char *value,
		    struct error *error, store_done_fn *done, void *arg)
{
	const struct shelf shelf = { NOTES_OF_IMAGE, 0, kind };

	change_submit(
		catalog, spec,
		&noting_new(start_plain, shelf, key, value, error, done, arg)
			 ->change);
}

void catalog_set_note(struct catalog *catalog, struct shelf shelf,
		      const char *key, const char *value, struct error *error,
		      store_done_fn *done, void *arg)
{
	change_submit_shared(catalog, &noting_new(start_plain, shelf, key,
						  value, error, done, arg)
					       ->change);
}

bool image_has_notes(const struct image *image, enum note_kind kind)
{
	return note_next(image->catalog,
			 image_shelf(image->head.info.uuid, kind), NULL);
}
