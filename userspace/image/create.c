// SPDX-License-Identifier: GPL-2.0
#include "image/change.h"

struct creation {
	struct change change;
	struct image_options options;
};

static void created(struct change *change, int err)
{
	change->image->hidden = err;
	change_finish(change, err);
}

static int check(const struct creation *creation)
{
	const struct change *change = &creation->change;
	const struct catalog *catalog = change->catalog;

	if (change->image)
		return fail(change->error, -EEXIST, "image '%s' already exists",
			    change->image->spec);
	if (roster_find(&catalog->by_uuid, creation->options.uuid))
		return fail(change->error, -EEXIST,
			    "another image has this UUID");
	if (catalog->by_uuid.count >= CATALOG_MAX_IMAGES)
		return fail(change->error, -EDQUOT,
			    "a store holds at most %d images: remove one",
			    CATALOG_MAX_IMAGES);
	return image_options_check(&creation->options, change->error);
}

static void start(struct change *change)
{
	const struct creation *creation =
		container_of(change, struct creation, change);
	struct image_record record = {
		.options = creation->options,
		.pool = change->pool->id,
		.name = change->spec.image,
	};
	const int err = check(creation);
	struct txn *txn;

	if (err) {
		change_finish(change, err);
		return;
	}
	record.layer = store_new_layer(change->catalog->store);
	change->image = catalog_insert(change->catalog, change->pool, &record);
	change->image->hidden = true;
	change->image->changing = true;
	txn = change_save(change, &record);
	txn_grows(txn);
	change_commit(change, txn, created);
}

void image_create(struct catalog *catalog, const char *spec,
		  const struct image_options *options, struct error *error,
		  store_done_fn *done, void *arg)
{
	struct creation *creation = xzalloc(sizeof(*creation));

	creation->change = (struct change){
		.start = start, .error = error, .done = done, .arg = arg
	};
	creation->options = *options;
	change_submit(catalog, spec, &creation->change);
}
