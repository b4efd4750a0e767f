// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "base/text.h"
#include "device/label.h"
#include "store/side.h"

/* A count tells the older of two, and chance tells copies apart. */
static u64 stamp_after(u64 stamp)
{
	return ((stamp >> 32) % UINT32_MAX + 1) << 32 | arc4random();
}

/* Where the side is to be found, to free(). */
static char *side_path(const struct dev *dev, const struct side *side)
{
	char *main_path, *path;

	if (side->path[0] == '/')
		return xstrdup(side->path);
	main_path = realpath(dev->name, NULL) ?: xstrdup(dev->name);
	path = format_text("%s/%s", dirname(main_path), side->path);
	free(main_path);
	return path;
}

static bool is_current(const struct super *super, const struct super *label)
{
	return label->place != PLACE_MAIN &&
	       !uuid_compare(label->uuid, super->uuid) &&
	       label->sides[label->place].id == super->sides[label->place].id;
}

static int check_stamp(const struct dev *dev, const struct super *super,
		       const struct dev *side, const struct super *label,
		       struct error *error)
{
	const bool side_is_older = label->next_stamp < super->stamp;

	if (super->stamp == label->stamp || super->stamp == label->next_stamp)
		return 0;
	return fail(
		error, -ESTALE,
		"%s is stale: %s has been used without it; a store's devices work only as a set, so put back the current one, or restore all from one backup",
		side_is_older ? side->name : dev->name,
		side_is_older ? dev->name : side->name);
}

static int cannot_find(const struct dev *dev, enum place place, int err,
		       const char *path, const char *why, struct error *error)
{
	return fail(
		error, err,
		"%s cannot start without its %s device, and %s %s; put that device back or, if it has moved, run 'urbd store migrate %s --%s NEW_PATH'",
		dev->name, place_name(place), path, why, dev->name,
		place_name(place));
}

static int verify(const struct dev *dev, const struct super *super,
		  enum place place, struct dev *side, bool *degraded,
		  struct error *error)
{
	struct super label;
	const int err = super_read_label(side, &label, degraded, error);

	if (err && err != -EMEDIUMTYPE)
		return err == -EUCLEAN ? -EMEDIUMTYPE : err;
	if (err || !is_current(super, &label) || label.place != place)
		return cannot_find(dev, place, -EMEDIUMTYPE, side->name,
				   "is another", error);
	if (side->size < super->sides[place].size)
		return cannot_find(dev, place, -EMEDIUMTYPE, side->name,
				   "has been cut short", error);
	return check_stamp(dev, super, side, &label, error);
}

static int open_side(struct dev *dev, struct super *super, enum place place,
		     bool *degraded, struct error *error)
{
	struct side *side = &super->sides[place];
	char *path = side_path(dev, side);
	int err = dev->ops->open_beside(dev, path, &side->dev, error);

	if (err == -ENOENT)
		cannot_find(dev, place, err, path, "is missing", error);
	free(path);
	return err ?: verify(dev, super, place, side->dev, degraded, error);
}

int sides_open(struct dev *dev, struct super *super, bool *degraded,
	       struct error *error)
{
	int err = super_read(dev, super, degraded, error);

	if (err)
		return err;
	for_each_side(place) {
		bool worn = false;

		if (!err && super->sides[place].id)
			err = open_side(dev, super, place, &worn, error);
		*degraded |= worn;
	}
	if (err)
		sides_close(super);
	return err;
}

void sides_close(struct super *super)
{
	for_each_side(place) {
		struct dev *side = super->sides[place].dev;

		if (side)
			side->ops->close(side);
		super->sides[place].dev = NULL;
	}
}

static int write_label(const struct super *super, enum place place, u64 stamp,
		       u64 next_stamp)
{
	struct super label = *super;

	label.place = place;
	label.stamp = stamp;
	label.next_stamp = next_stamp;
	return super_write(super->sides[place].dev, &label);
}

static int write_labels(const struct super *super, u64 next_stamp)
{
	int err = 0;

	for_each_side(place)
		if (!err && super->sides[place].id)
			err = write_label(super, place, super->stamp,
					  next_stamp);
	return err;
}

/* Whichever write is the last to land, each label accepts the superblock. */
int sides_stamp(struct dev *dev, struct super *super, bool degraded)
{
	const u64 next = stamp_after(super->stamp);
	int err = dev_barrier(dev);

	if (!err && degraded)
		err = super_write(dev, super);
	if (err || super_home(super) == PLACE_MAIN)
		return err;
	err = write_labels(super, next);
	if (err)
		return err;
	super->stamp = next;
	return super_write(dev, super) ?: write_labels(super, next);
}

enum side_kind side_examine(const struct super *super, struct dev *side,
			    enum place *place)
{
	struct error ignored;
	struct super label;
	bool degraded;

	if (super_read_label(side, &label, &degraded, &ignored) ||
	    label.place == PLACE_MAIN || uuid_compare(label.uuid, super->uuid))
		return SIDE_FOREIGN;
	*place = label.place;
	if (is_current(super, &label))
		return SIDE_CURRENT;
	return label.stamp ? SIDE_FOREIGN : SIDE_ABANDONED;
}

static void describe(struct side *side, const char *path, u64 size)
{
	assert(strlen(path) < sizeof(side->path));
	side->size = ROUND_DOWN(MIN(size, STORE_MAX_SIZE), MiB);
	memset(side->path, 0, sizeof(side->path));
	memcpy(side->path, path, strlen(path));
}

int side_relocate(struct dev *dev, struct super *super, enum place place,
		  struct dev *side, const char *path, u64 size,
		  struct error *error)
{
	bool degraded;
	int err = verify(dev, super, place, side, &degraded, error);

	if (err)
		return err;
	if (size < super->sides[place].size)
		return fail(
			error, -EINVAL,
			"%s has %s and cannot shrink; migrate to a smaller device instead",
			side->name, size_text(super->sides[place].size).text);
	describe(&super->sides[place], path, size);
	err = super_write(dev, super);
	return err ? fail(error, err, "cannot write to %s: %s", dev->name,
			  strerror(-err)) :
		     0;
}

int side_join(struct super *super, enum place place, struct dev *side,
	      const char *path, u64 size)
{
	super->stamp = super->stamp ?: stamp_after(0);
	super->sides[place].id = arc4random() | 1;
	super->sides[place].dev = side;
	describe(&super->sides[place], path, size);
	return write_label(super, place, 0, super->stamp);
}

int side_erase_label(struct dev *side)
{
	void *zeros = memset(xalloc_blocks(1), 0, BLOCK_BYTES);
	int err = 0;

	for (u32 copy = 0; copy < LABEL_COPIES && !err; copy++)
		err = dev_write(side, zeros, BLOCK_BYTES, label_offset(copy));
	free(zeros);
	return err ?: dev_barrier(side);
}
