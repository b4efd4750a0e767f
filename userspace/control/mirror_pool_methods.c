// SPDX-License-Identifier: GPL-2.0
/* What mirrored images share: pools, peers and schedules. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/methods.h"
#include "image/private.h"
#include "image/replica.h"
#include "mirror/history.h"
#include "mirror/peer.h"
#include "mirror/schedule.h"
#include "mirror/status.h"

/* A page is built on the I/O thread, so it must be short. */
#define PAGE_ROWS 100

static const char *param(const struct call *call, const char *name)
{
	return json_get_string(call->params, name);
}

/* Changes that every mirrored image may have to follow. */
struct changes {
	struct call *call;
	struct served *served;
	u32 left;
	int err;
};

static struct changes *expect(struct call *call, struct served *served,
			      u32 count)
{
	struct changes *changes = xzalloc(sizeof(*changes));

	*changes = (struct changes){ call, served, count, 0 };
	return changes;
}

static void changed(void *arg, int err)
{
	struct changes *changes = arg;

	changes->err = changes->err ?: err;
	if (--changes->left)
		return;
	mirrors_follow(changes->served->mirrors, NULL);
	call_finish(changes->call, changes->err);
	free(changes);
}

static void enable(struct call *call, void *served)
{
	pool_enable_mirroring(served_catalog(served), param(call, "pool"),
			      param(call, "site_name"), &call->error, call_done,
			      call);
}

static void disable(struct call *call, void *served)
{
	pool_disable_mirroring(served_catalog(served), param(call, "pool"),
			       &call->error, call_done, call);
}

static void describe_pool(struct call *call, const struct catalog *catalog,
			  u64 pool)
{
	json_object *peers = json_object_new_array();
	char store[UUID_STR_LEN];
	const struct note *note;

	uuid_unparse_lower(catalog_store_uuid(catalog), store);
	json_set_string(call->result, "store", store);
	json_set_string(call->result, "site_name",
			pool_site_name(catalog, pool));
	for_each_note(note, catalog, peers_shelf(pool))
		json_object_array_add(peers, json_tokener_parse(note->value));
	json_set(call->result, "peers", peers);
}

static void info(struct call *call, void *served)
{
	u64 pool;
	const int err =
		find_mirror_pool(served_catalog(served), param(call, "pool"),
				 &pool, &call->error);

	if (!err)
		describe_pool(call, served_catalog(served), pool);
	call_finish(call, err);
}

static void set_peer(struct call *call, void *served)
{
	const char *name = param(call, "peer");
	char uuid[UUID_STR_LEN];

	mirror_new_id(uuid);
	json_set_string(call->result, "uuid", name ? NULL : uuid);
	peer_change(served_catalog(served), param(call, "pool"), name ?: uuid,
		    !name, call->params, &call->error, changed,
		    expect(call, served, 1));
}

static void remove_peer(struct call *call, void *served)
{
	peer_change(served_catalog(served), param(call, "pool"),
		    param(call, "peer"), false, NULL, &call->error, changed,
		    expect(call, served, 1));
}

static int by_spec(const void *one, const void *other)
{
	return strcmp((*(struct mirrored *const *)one)->spec,
		      (*(struct mirrored *const *)other)->spec);
}

/* Those whose specs start with "prefix", a page at a time. */
static void list(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *rows = json_object_new_array();
	struct mirrored **found = NULL, *image = NULL;
	size_t count = 0, room = 0;

	while ((image = mirrors_next(served->mirrors, image))) {
		if (!has_prefix(image->spec, param(call, "prefix") ?: "") ||
		    strcmp(image->spec, param(call, "after") ?: "") <= 0)
			continue;
		if (count == room) {
			room = 2 * room + PAGE_ROWS;
			found = xreallocarray((void *)found, room,
					      sizeof(void *));
		}
		found[count++] = image;
	}
	if (count)
		qsort((void *)found, count, sizeof(void *), by_spec);
	for (size_t i = 0; i < MIN(count, PAGE_ROWS); i++) {
		const struct image_info *head;

		if (!catalog_find(served->catalog, found[i]->spec, &head,
				  &call->error) &&
		    last_mirror_snapshot(head))
			mirror_describe(json_append(rows), found[i], head);
	}
	free((void *)found);
	json_set(call->result, "images", rows);
	json_set_bool(call->result, "more", count > PAGE_ROWS);
	call_finish(call, 0);
}

/* With neither "spec" nor "pool" it is the whole store. @place holds its texts.
 */
static int find_level(struct call *call, struct catalog *catalog,
		      struct spec *place, struct level *level)
{
	const struct image_info *head;
	const struct pool *pool;
	int err;

	memset(place, 0, sizeof(*place));
	*level = (struct level){ catalog_shelf(NOTE_SCHEDULE), "" };
	if (call_spec(call)) {
		err = catalog_find(catalog, call_spec(call), &head,
				   &call->error);
		if (err)
			return err;
		level->shelf = image_shelf(head->uuid, NOTE_SCHEDULE);
		spec_parse(call_spec(call), NULL, place, &call->error);
		return image_mirror_note(head, MIRROR_ID) ?
			       0 :
			       fail(&call->error, -EINVAL,
				    "image '%s' is not mirrored: use 'urbd mirror image enable'",
				    call_spec(call));
	}
	if (!param(call, "pool"))
		return 0;
	err = place_parse(param(call, "pool"), place, &call->error);
	err = err   ?:
		      catalog_pool(catalog, place->pool, place->namespace,
				   &pool, &call->error);
	if (!err)
		*level = (struct level){ pool_shelf(pool->id, NOTE_SCHEDULE),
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
		image_set_note(catalog, call_spec(call), NOTE_SCHEDULE, key,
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
		set_schedule(expect(call, served, 1), level, asked, "");
}

/* What is not given matches any. */
static void remove_schedules(struct call *call, void *served)
{
	struct schedule found[LEVEL_MAX_SCHEDULES];
	const struct schedule asked = asked_schedule(call);
	struct changes *changes = expect(call, served, 1);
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
		err = fail(
			&call->error, -ENOENT,
			"there is no such schedule here: 'urbd mirror snapshot schedule ls -R' lists all");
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
	const struct shelf shelf = pool_shelf(pool->id, NOTE_SCHEDULE);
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
	while ((image = mirrors_next(served->mirrors, image))) {
		struct level level = { .namespace = "" };

		if (catalog_find(served->catalog, image->spec, &head,
				 &call->error) ||
		    (*place->pool &&
		     !place_holds(place, head->pool, head->namespace)))
			continue;
		level.shelf = image_shelf(head->uuid, NOTE_SCHEDULE);
		list_level(call, served->catalog, level, head->pool,
			   head->namespace, head->name);
	}
}

static void list_schedules(struct call *call, void *served)
{
	struct level level;
	struct spec place;
	const int err =
		find_level(call, served_catalog(served), &place, &level);

	json_set(call->result, "schedules", json_object_new_array());
	if (!err)
		list_level(call, served_catalog(served), level, place.pool,
			   place.namespace, place.image);
	if (!err && !call_spec(call) &&
	    json_get_bool(call->params, "recursive"))
		list_below(call, served, &place);
	call_finish(call, err);
}

/* clang-format off */
#define PEER_PARAM(key) { #key, PARAM_STRING, false },
#define LEVEL_PARAMS { "spec", PARAM_STRING, false }, { "pool", PARAM_STRING, false }
#define SCHEDULE_PARAMS \
	PARAMS(LEVEL_PARAMS, { "interval", PARAM_U64, false }, { "start", PARAM_U64, false })

const struct method mirror_pool_methods[] = {
	{ "urbd.mirror.AddSchedule", add_schedule, SCHEDULE_PARAMS },
	{ "urbd.mirror.DisablePool", disable, PARAMS(PLACE_PARAM) },
	{ "urbd.mirror.EnablePool", enable,
	  PARAMS(PLACE_PARAM, { "site_name", PARAM_STRING, false }) },
	{ "urbd.mirror.List", list,
	  PARAMS({ "prefix", PARAM_STRING, false }, { "after", PARAM_STRING, false }) },
	{ "urbd.mirror.Pool", info, PARAMS(PLACE_PARAM) },
	{ "urbd.mirror.RemovePeer", remove_peer,
	  PARAMS(PLACE_PARAM, { "peer", PARAM_STRING, true }) },
	{ "urbd.mirror.RemoveSchedules", remove_schedules, SCHEDULE_PARAMS },
	{ "urbd.mirror.Schedules", list_schedules,
	  PARAMS(LEVEL_PARAMS, { "recursive", PARAM_BOOL, false }) },
	{ "urbd.mirror.SetPeer", set_peer,
	  PARAMS(PEER_KEYS(PEER_PARAM) PLACE_PARAM, { "peer", PARAM_STRING, false }) },
	{ 0 },
};
/* clang-format on */
