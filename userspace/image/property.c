// SPDX-License-Identifier: GPL-2.0
/* Changes to an image that touch neither its data nor its layers. */
#include "image/change.h"
#include "image/features.h"
#include "image/snapshot.h"

struct setting {
	struct change change;
	struct image_record record;
	u64 set, clear; /* features */
	bool limits;
	u64 limit;
};

static void saved(struct change *change, int err)
{
	const struct image_record *record =
		&container_of(change, struct setting, change)->record;
	struct image *image = change->image;

	if (!err) {
		image->head.info.features = record->options.features;
		image->head.info.snap_limit = record->snap_bound - 1;
		if (!(record->options.features & FEATURE_EXCLUSIVE_LOCK))
			image->holder = NULL;
		image_refresh_snapshots(image);
	}
	change_finish(change, err);
}

static int edit(struct setting *setting)
{
	const struct image *image = setting->change.image;
	const struct image_info *info = &image->head.info;
	struct image_record *record = &setting->record;
	u64 count = 0;

	*record = image_record(image);
	record->options.features =
		(info->features | setting->set) & ~setting->clear;
	if (setting->clear & FEATURE_EXCLUSIVE_LOCK && image->holder &&
	    image->holder->kind == OPENER_DEVICE &&
	    !opener_leaving(image->holder))
		return fail(
			setting->change.error, -EBUSY,
			"%s holds the exclusive lock of '%s': unmap it first",
			image->holder->name, image->spec);
	if (!setting->limits)
		return features_check(record->options.features,
				      setting->change.error);
	while ((info = image_next_snapshot(info, false)))
		count++;
	if (count > setting->limit)
		return fail(setting->change.error, -ERANGE,
			    "image '%s' already has %llu snapshots",
			    image->spec, count);
	record->snap_bound = setting->limit + 1;
	return 0;
}

static void start(struct change *change)
{
	struct setting *setting = container_of(change, struct setting, change);

	if (!change_held_up(change, NULL,
			    change_check_image(change) ?: edit(setting)))
		change_commit(change, change_save(change, &setting->record),
			      saved);
}

void image_change_features(struct catalog *catalog, const char *spec, u64 set,
			   u64 clear, struct error *error, store_done_fn *done,
			   void *arg)
{
	struct setting *setting =
		change_new(sizeof(*setting), start, error, done, arg);

	setting->set = set;
	setting->clear = clear;
	change_submit(catalog, spec, &setting->change);
}

void snapshot_set_limit(struct catalog *catalog, const char *spec, u64 limit,
			struct error *error, store_done_fn *done, void *arg)
{
	struct setting *setting =
		change_new(sizeof(*setting), start, error, done, arg);

	setting->limits = true;
	setting->limit = limit;
	change_submit(catalog, spec, &setting->change);
}
