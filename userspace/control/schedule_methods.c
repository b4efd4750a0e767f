// SPDX-License-Identifier: GPL-2.0
/* Schedules of mirror snapshots and, with "purge", of purging the trash. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "control/methods.h"
#include "image/private.h"
#include "image/purge.h"
#include "image/replica.h"
#include "image/schedule.h"
#include "mirror/mirrors.h"

static enum note_kind kind_of(const struct call *call)
{
	return json_get_bool(call->params, "purge") ? NOTE_PURGE :
						      NOTE_SCHEDULE;
}

/* The notes that one call sets or removes. */
struct changes {
	struct call *call;
	struct served *served;
	u32 left;
	int err;
};

static struct changes *expect(struct call *call, struct served *served)
{
	struct changes *changes = xzalloc(sizeof(*changes));

	*changes = (struct changes){ call, served, 1, 0 };
	return changes;
}

static void changed(void *arg, int err)
{
	struct changes *changes = arg;

	changes->err = changes->err ?: err;
	if (--changes->left)
		return;
	if (kind_of(changes->call) == NOTE_PURGE)
		purger_follow(changes->served->purger);
	else
		mirrors_follow(changes->served->mirrors, NULL);
	call_finish(changes->call, changes->err);
	free(changes);
}

/*
 * With neither "spec" nor "pool" it is the whole store. @place holds its texts.
 */
static int find_level(struct call *call, struct catalog *catalog,
		      struct spec *place, struct level *level)
{
	const struct image_info *head;
	const struct pool *pool;
	int err;

	memset(place, 0, sizeof(*place));
	*level = (struct level){ catalog_shelf(kind_of(call)), "" };
	if (call_spec(call) && kind_of(call) == NOTE_PURGE)
		return fail(&call->error, -EINVAL, "an image has no trash");
	if (call_spec(call)) {
		err = catalog_find(catalog, call_spec(call), &head,
				   &call->error);
		if (err)
			return err;
		level->shelf = image_shelf(head->uuid, kind_of(call));
		spec_parse(call_spec(call), NULL, place, &call->error);
		return image_mirror_note(head, MIRROR_ID) ?
			       0 :
			       fail(&call->error, -EINVAL,
				    "image '%s' is not mirrored: use 'urbd mirror image enable'",
				    call_spec(call));
	}
	if (!json_get_string(call->params, "pool"))
		return 0;
	err = place_parse(json_get_string(call->params, "pool"), place,
			  &call->error);
	err = err   ?:
		      catalog_pool(catalog, place->pool, place->namespace,
				   &pool, &call->error);
	if (!err)
		*level = (struct level){ pool_shelf(pool->id, kind_of(call)),
					 place->namespace };
	return err;
}

static void set_schedule(struct changes *changes, struct level level,
			 struct schedule schedule, const char *value)
{
	struct catalog *catalog = changes->served->catalog;
	struct call *call = changes->call;
	char *key = schedule_key(level, schedule);

	if (call_spec(call))
		image_set_note(catalog, call_spec(call), kind_of(call), key,
			       value, &call->error, changed, changes);
	else
		catalog_set_note(catalog, level.shelf, key, value, &call->error,
				 changed, changes);
	free(key);
}

static struct schedule asked_schedule(const struct call *call)
{
	return (struct schedule){ json_get_u64(call->params, "interval"),
				  json_get_u64(call->params, "start") %
					  DAY_SECONDS };
}

static void add_schedule(struct call *call, void *served)
{
	struct schedule found[LEVEL_MAX_SCHEDULES];
	const struct schedule asked = asked_schedule(call);
	struct level level;
	struct spec place;
	int err = find_level(call, served_catalog(served), &place, &level);

	if (!err && (!asked.interval || asked.interval > UINT32_MAX))
		err = fail(&call->error, -EINVAL,
			   "the interval is out of range");
	if (!err && schedules_of(served_catalog(served), level, found) ==
			    LEVEL_MAX_SCHEDULES)
		err = fail(&call->error, -EDQUOT,
			   "there are %d schedules here already: remove one",
			   LEVEL_MAX_SCHEDULES);
	if (err)
		call_finish(call, err);
	else
		set_schedule(expect(call, served), level, asked, "");
}

/* What is not given matches any. */
static void remove_schedules(struct call *call, void *served)
{
	struct schedule found[LEVEL_MAX_SCHEDULES];
	const struct schedule asked = asked_schedule(call);
	struct changes *changes = expect(call, served);
	struct level level;
	struct spec place;
	int err = find_level(call, served_catalog(served), &place, &level);

	for (u32 i = err ? 0 :
			   schedules_of(served_catalog(served), level, found);
	     i--;) {
		if ((asked.interval && asked.interval != found[i].interval) ||
		    (json_get(call->params, "start") &&
		     asked.start != found[i].start))
			continue;
		changes->left++;
		set_schedule(changes, level, found[i], NULL);
	}
	if (!err && changes->left == 1)
		err = fail(&call->error, -ENOENT,
			   "there is no such schedule here: 'ls -R' lists all");
	changed(changes, err);
}

static void list_level(struct call *call, const struct catalog *catalog,
		       struct level level, const char *pool,
		       const char *namespace, const char *image)
{
	struct schedule found[LEVEL_MAX_SCHEDULES];
	const u32 count = schedules_of(catalog, level, found);

	for (u32 i = 0; i < count; i++) {
		json_object *row =
			json_append(json_get(call->result, "schedules"));

		json_set_string(row, "pool", pool);
		json_set_string(row, "namespace", namespace);
		json_set_string(row, "image", image);
		json_set_u64(row, "interval", found[i].interval);
		json_set_u64(row, "start", found[i].start);
	}
}

static void list_pool(struct call *call, const struct catalog *catalog,
		      const struct pool *pool, bool itself)
{
	const struct shelf shelf = pool_shelf(pool->id, kind_of(call));
	const struct note *note;

	if (itself)
		list_level(call, catalog, (struct level){ shelf, "" },
			   pool->name, "", "");
	for_each_note(note, catalog, pool_shelf(pool->id, NOTE_NAMESPACE))
		list_level(call, catalog, (struct level){ shelf, note->key },
			   pool->name, note->key, "");
}

static void list_below(struct call *call, const struct served *served,
		       const struct spec *place)
{
	const struct mirrored *image = NULL;
	const struct image_info *head;
	const struct pool *pool;

	list_for_each_entry(pool, &served->catalog->pools, link) {
		if (!*place->pool || place_holds(place, pool->name, ""))
			list_pool(call, served->catalog, pool, !*place->pool);
	}
	while (kind_of(call) == NOTE_SCHEDULE &&
	       (image = mirrors_next(served->mirrors, image))) {
		struct level level = { .namespace = "" };

		if (catalog_find(served->catalog, image->spec, &head,
				 &call->error) ||
		    (*place->pool &&
		     !place_holds(place, head->pool, head->namespace)))
			continue;
		level.shelf = image_shelf(head->uuid, kind_of(call));
		list_level(call, served->catalog, level, head->pool,
			   head->namespace, head->name);
	}
}

/* The levels above @place, or above its image. */
static void list_above(struct call *call, const struct catalog *catalog,
		       const struct spec *place)
{
	struct level level = { catalog_shelf(kind_of(call)), "" };
	const struct pool *pool;

	if (!*place->pool ||
	    catalog_pool(catalog, place->pool, "", &pool, &call->error))
		return;
	list_level(call, catalog, level, "", "", "");
	level.shelf = pool_shelf(pool->id, kind_of(call));
	if (*place->namespace || *place->image)
		list_level(call, catalog, level, place->pool, "", "");
	level.namespace = place->namespace;
	if (*place->namespace && *place->image)
		list_level(call, catalog, level, place->pool, place->namespace,
			   "");
}

static void list_schedules(struct call *call, void *served)
{
	const bool recursive = json_get_bool(call->params, "recursive");
	struct level level;
	struct spec place;
	const int err =
		find_level(call, served_catalog(served), &place, &level);

	json_set(call->result, "schedules", json_object_new_array());
	if (!err && recursive)
		list_above(call, served_catalog(served), &place);
	if (!err)
		list_level(call, served_catalog(served), level, place.pool,
			   place.namespace, place.image);
	if (!err && !call_spec(call) && recursive)
		list_below(call, served, &place);
	call_finish(call, err);
}

struct purges {
	struct spec place;
	json_object *rows;
};

static void add_purge(void *arg, const char *pool, const char *namespace,
		      u64 tick)
{
	const struct purges *purges = arg;
	json_object *row;

	if (*purges->place.pool &&
	    !place_holds(&purges->place, pool, namespace))
		return;
	row = json_append(purges->rows);
	json_set_string(row, "pool", pool);
	json_set_string(row, "namespace", namespace);
	json_set_u64(row, "schedule_time", tick);
}

static void list_purges(struct call *call, void *served)
{
	struct purges purges = { .rows = json_object_new_array() };
	struct level level;
	const int err =
		find_level(call, served_catalog(served), &purges.place, &level);

	json_set(call->result, "purges", purges.rows);
	if (!err)
		purges_for_each(served_catalog(served), time(NULL), add_purge,
				&purges);
	call_finish(call, err);
}

/* clang-format off */
#define LEVEL_PARAMS \
	{ "spec", PARAM_STRING, false }, { "pool", PARAM_STRING, false }, { "purge", PARAM_BOOL, false }
#define SCHEDULE_PARAMS \
	PARAMS(LEVEL_PARAMS, { "interval", PARAM_U64, false }, { "start", PARAM_U64, false })

const struct method schedule_methods[] = {
	{ "urbd.schedule.Add", add_schedule, SCHEDULE_PARAMS },
	{ "urbd.schedule.List", list_schedules,
	  PARAMS(LEVEL_PARAMS, { "recursive", PARAM_BOOL, false }) },
	{ "urbd.schedule.Purges", list_purges, PARAMS(LEVEL_PARAMS) },
	{ "urbd.schedule.Remove", remove_schedules, SCHEDULE_PARAMS },
	{ 0 },
};
/* clang-format on */
