// SPDX-License-Identifier: GPL-2.0
/* A namespace is an empty note on its pool. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "image/change.h"
#include "image/place.h"

void catalog_for_each_pool(const struct catalog *catalog,
			   void (*visit)(void *arg, const char *name),
			   void *arg)
{
	const struct pool *pool;

	list_for_each_entry(pool, &catalog->pools, link) {
		if (!pool->pending)
			visit(arg, pool->name);
	}
}

static struct shelf namespaces(const struct pool *pool)
{
	return pool_shelf(pool->id, NOTE_NAMESPACE);
}

bool pool_has_namespace(const struct catalog *catalog, const struct pool *pool,
			const char *namespace)
{
	return !*namespace || note_find(catalog, namespaces(pool), namespace);
}

int pool_for_each_namespace(const struct catalog *catalog, const char *pool,
			    void (*visit)(void *arg, const char *name),
			    void *arg, struct error *error)
{
	const struct note *note;
	const struct pool *found;
	int err = name_check(pool, "pool", error);

	err = err ?: catalog_pool(catalog, pool, "", &found, error);
	if (err)
		return err;
	for_each_note(note, catalog, namespaces(found))
		visit(arg, note->key);
	return 0;
}

void claim_take(struct catalog *catalog, struct name_claim *claim)
{
	list_add_tail(&catalog->claims, &claim->link);
}

bool is_claimed(const struct catalog *catalog, const struct spec *spec,
		bool group)
{
	const struct name_claim *claim;

	list_for_each_entry(claim, &catalog->claims, link) {
		if (claim->group == group && same_place(&claim->spec, spec) &&
		    !strcmp(claim->spec.image, spec->image))
			return true;
	}
	return false;
}

struct opening {
	struct change change;
	struct spec place;
};

static int check_new(const struct opening *opening)
{
	const struct change *change = &opening->change;
	const char *name = opening->place.namespace;

	if (!*name)
		return fail(
			change->error, -EINVAL,
			"namespace name was not specified: write POOL/NAMESPACE");
	if (pool_has_namespace(change->catalog, change->pool, name))
		return fail(change->error, -EEXIST,
			    "namespace '%s/%s' already exists",
			    change->pool->name, name);
	if (note_count(change->catalog, namespaces(change->pool), "") >=
	    POOL_MAX_NAMESPACES)
		return fail(change->error, -EDQUOT,
			    "a pool holds at most %d namespaces: remove one",
			    POOL_MAX_NAMESPACES);
	return note_check(change->catalog, name, name, change->error);
}

static void start_opening(struct change *change)
{
	const struct opening *opening =
		container_of(change, struct opening, change);
	struct txn *txn;

	if (change_held_up(change, NULL, check_new(opening)))
		return;
	txn = txn_begin();
	change_set_note(change, txn, namespaces(change->pool),
			opening->place.namespace, "");
	txn_grows(txn);
	change_commit(change, txn, change_finish);
}

void namespace_create(struct catalog *catalog, const char *place,
		      struct error *error, store_done_fn *done, void *arg)
{
	struct opening *opening =
		change_new(sizeof(*opening), start_opening, error, done, arg);
	struct change *change = &opening->change;

	change->refusal = place_parse(place, &opening->place, change->error);
	memcpy(change->spec.pool, opening->place.pool,
	       sizeof(change->spec.pool));
	change_submit_shared(catalog, change);
}

static const struct image *first_image(const struct change *change)
{
	const struct roster *roster = &change->catalog->by_spec;
	char *prefix = spec_text(&change->spec);
	const size_t at = roster_after(roster, prefix);
	const bool found = at < roster->count &&
			   has_prefix(roster->items[at]->spec, prefix);

	free(prefix);
	return found ? roster->items[at] : NULL;
}

static bool has_groups(const struct change *change)
{
	const char *namespace = change->spec.namespace;
	char *prefix = format_text("%s%s", namespace, *namespace ? "/" : "");
	const bool found =
		note_count(change->catalog,
			   pool_shelf(change->pool->id, NOTE_GROUP), prefix);

	free(prefix);
	return found;
}

static bool has_claims(const struct change *change)
{
	const struct name_claim *claim;

	list_for_each_entry(claim, &change->catalog->claims, link) {
		if (place_holds(&change->spec, claim->spec.pool,
				claim->spec.namespace))
			return true;
	}
	return false;
}

static bool holds_others_data(const struct change *change)
{
	const struct roster *images = &change->catalog->by_uuid;

	for (size_t i = 0; i < images->count && !*change->spec.namespace; i++) {
		if (images->items[i]->data_pool == change->pool->id)
			return true;
	}
	return false;
}

/* What keeps the place from being removed, or NULL. */
static const char *contents(const struct change *change)
{
	const struct image *image = first_image(change);

	if (!*change->spec.namespace &&
	    note_next(change->catalog, namespaces(change->pool), NULL))
		return "has namespaces: remove them first; 'urbd namespace ls' lists them";
	if (image && image->head.info.trashed)
		return "has images in its trash: remove them first; 'urbd trash ls' lists them";
	if (has_claims(change) || (image && image->is_stage))
		return "is being used by another command, or for an image in Ceph: try again when that has ended, and see 'urbd persistent-cache ls'";
	if (image)
		return "contains images: remove them first; 'urbd ls' lists them";
	if (holds_others_data(change))
		return "is the data pool of images in other pools: remove them first";
	if (has_groups(change))
		return "contains groups: remove them first; 'urbd group ls' lists them";
	return NULL;
}

static void closed(struct change *change, int err)
{
	change->catalog->closing = NULL;
	if (!err && !*change->spec.namespace)
		pool_free((struct pool *)change->pool);
	change_finish(change, err);
}

static void delete_pool(struct change *change, struct txn *txn)
{
	const struct pool_record record = { .id = change->pool->id,
					    .name = change->pool->name };
	struct record_buffer buffer;

	txn_delete(txn, record_encode_pool(&record, &buffer).key);
	change_clear_notes(change, txn, namespaces(change->pool));
}

/* A namespace's are on its pool, under "NAMESPACE/". */
static void delete_schedules(struct change *change, struct txn *txn,
			     enum note_kind kind)
{
	const struct shelf shelf = pool_shelf(change->pool->id, kind);
	char *prefix = format_text("%s/", change->spec.namespace);

	for (const struct note *note =
		     note_next(change->catalog, shelf, prefix);
	     note && has_prefix(note->key, prefix);
	     note = note_next(change->catalog, shelf, note->key))
		change_set_note(change, txn, shelf, note->key, NULL);
	free(prefix);
}

static void delete_namespace(struct change *change, struct txn *txn)
{
	delete_schedules(change, txn, NOTE_SCHEDULE);
	delete_schedules(change, txn, NOTE_PURGE);
	change_set_note(change, txn, namespaces(change->pool),
			change->spec.namespace, NULL);
}

static void start_closing(struct change *change)
{
	const char *namespace = change->spec.namespace;
	const char *obstacle = contents(change);
	struct txn *txn;

	if (obstacle) {
		change_finish(change,
			      fail(change->error, -EBUSY, "%s '%s' %s",
				   *namespace ? "namespace" : "pool",
				   *namespace ? namespace : change->spec.pool,
				   obstacle));
		return;
	}
	change->catalog->closing = &change->spec;
	txn = txn_begin();
	if (*namespace)
		delete_namespace(change, txn);
	else
		delete_pool(change, txn);
	change_commit(change, txn, closed);
}

void place_remove(struct catalog *catalog, const char *place,
		  struct error *error, store_done_fn *done, void *arg)
{
	struct change *change =
		change_new(sizeof(*change), start_closing, error, done, arg);

	change->refusal = place_parse(place, &change->spec, change->error);
	change_submit_shared(catalog, change);
}
