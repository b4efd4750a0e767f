// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/sides.h"
#include "device/file.h"
#include "device/path.h"
#include "store/side.h"

/* Of a new file. An index takes 1/300 of its data, and room to be compacted. */
#define DEFAULT_ROOM (64 * MiB)
#define DEFAULT_DB_SHARE 50

int sides_check(const struct sides *sides, struct error *error)
{
	for_each_side(place) {
		const struct side_request *request = &sides->requests[place];
		const char *name = place_name(place);

		if (request->path && !*request->path)
			return fail(error, -EINVAL, "--%s needs a path", name);
		if (request->path && request->remove)
			return fail(error, -EINVAL,
				    "give --%s or --no-%s, not both", name,
				    name);
		if (request->size && !request->path)
			return fail(error, -EINVAL, "--%s-size needs --%s PATH",
				    name, name);
	}
	return 0;
}

/* A file next to the main one goes by its bare name, so they can move together.
 */
static char *path_to_record(const struct dev *dev, const char *path)
{
	char *name = lasting_path(path, SIDE_PATH_BYTES);
	char *const main_path = realpath(dev->name, NULL);
	char *const folder = xstrdup(name);
	const char *const slash = strrchr(name, '/');
	struct stat st;

	if (slash && main_path && (lstat(path, &st) || !S_ISBLK(st.st_mode)) &&
	    !strcmp(dirname(folder), dirname(main_path))) {
		char *const whole = name;

		name = xstrdup(slash + 1);
		free(whole);
	}
	free(main_path);
	free(folder);
	return name;
}

static int check_size(const struct super *super, const char *path, u64 size,
		      struct error *error)
{
	if (size >= super_least_side(super))
		return 0;
	return fail(
		error, -EINVAL,
		"%s is too small: this store's other devices need at least %s each",
		path, size_text(super_least_side(super)).text);
}

static u64 default_size(const struct super *super, enum place place)
{
	const u64 share =
		place == PLACE_DB ? super->size / DEFAULT_DB_SHARE : 0;

	return ROUND_UP(super->data_offset + GUARD_BYTES + DEFAULT_ROOM + share,
			MiB);
}

/* Leaves no device in the change unless it is one of an abandoned move. */
static int use_if_ours(struct sides *sides, enum place place, struct dev *dev,
		       struct super *super, enum side_kind *kind,
		       struct error *error)
{
	const struct side_request *request = &sides->requests[place];
	enum place labelled = place;
	struct dev *side;
	int err = dev->ops->open_beside(dev, request->path, &side, error);

	if (err)
		return err;
	*kind = side_examine(super, side, &labelled);
	if (*kind == SIDE_CURRENT && labelled != place)
		err = fail(
			error, -EBUSY,
			"%s is this store's %s device; free it first with --no-%s",
			side->name, place_name(labelled), place_name(labelled));
	else if (*kind != SIDE_FOREIGN)
		err = side->ops->grow(side, request->size, error);
	if (!err && *kind == SIDE_CURRENT)
		err = side_relocate(dev, super, place, side,
				    sides->recorded_paths[place],
				    request->size ?: side->size, error);
	if (!err && *kind == SIDE_FOREIGN && !request->size && side->size)
		err = check_size(super, side->name, side->size, error);
	if (!err && *kind == SIDE_ABANDONED)
		sides->move.changes[place].dev = side;
	else
		side->ops->close(side);
	return err;
}

static int check_request(const struct sides *sides, enum place place,
			 const struct dev *dev, const struct super *super,
			 struct error *error)
{
	const struct side_request *request = &sides->requests[place];

	if (same_file(dev->name, request->path))
		return fail(
			error, -EINVAL,
			"%s is the store's main device, which holds the metadata if there is no --%s",
			request->path, place_name(place));
	if (place == PLACE_WAL &&
	    same_file(sides->requests[PLACE_DB].path, request->path))
		return fail(
			error, -EINVAL,
			"--db and --wal are both %s; with --db alone, it holds the logs too",
			request->path);
	if (strlen(sides->recorded_paths[place]) >= SIDE_PATH_BYTES)
		return fail(
			error, -ENAMETOOLONG,
			"the path of --%s may have %d bytes; make a shorter symbolic link to it",
			place_name(place), SIDE_PATH_BYTES - 1);
	return request->size ?
		       check_size(super, request->path, request->size, error) :
		       0;
}

static int prepare_side(struct sides *sides, enum place place, struct dev *dev,
			struct super *super, struct error *error)
{
	const struct side_request *request = &sides->requests[place];
	struct side_change *change = &sides->move.changes[place];
	enum side_kind kind = SIDE_FOREIGN;
	u64 size = request->size;
	struct stat st;
	const bool exists = !stat(request->path, &st);
	int err;

	change->path = sides->recorded_paths[place] =
		path_to_record(dev, request->path);
	err = check_request(sides, place, dev, super, error);
	if (!err && exists)
		err = use_if_ours(sides, place, dev, super, &kind, error);
	if (err || kind == SIDE_CURRENT)
		return err;
	if (!size && (!exists || (S_ISREG(st.st_mode) && !st.st_size)))
		size = default_size(super, place);
	if (kind == SIDE_FOREIGN)
		err = dev_file_create(
			request->path, size, sides->force ? CREATE_FORCE : 0,
			&sides->created[place], &change->dev, error);
	if (err)
		return err;
	change->size = size ?: change->dev->size;
	return check_size(super, request->path, change->size, error);
}

int sides_prepare(struct sides *sides, struct dev *dev, struct super *super,
		  struct error *error)
{
	int err = 0;

	for_each_side(place) {
		sides->move.changes[place].remove =
			sides->requests[place].remove;
		if (!err && sides->requests[place].path)
			err = prepare_side(sides, place, dev, super, error);
	}
	return err;
}

void sides_release(struct sides *sides)
{
	for_each_side(place) {
		struct dev *side = sides->move.changes[place].dev;

		if (sides->created[place] && !sides->move.committed)
			unlink(sides->requests[place].path);
		if (side)
			side->ops->close(side);
		free(sides->recorded_paths[place]);
	}
}
