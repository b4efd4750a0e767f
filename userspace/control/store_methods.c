// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include "array/stores.h"
#include "base/text.h"
#include "control/methods.h"
#include "image/cached.h"
#include "image/watch.h"
#include "mirror/status.h"

#define NEARLY_FULL_PERCENT 85
/* After this the figures are given as they stand, with "reclaiming". */
#define SETTLE_LIMIT (10 * SEC)
#define SETTLE_PAUSE (2 * MSEC)

struct settling {
	struct call *call; /* NULL once it is answered */
	struct served *served;
	answer_fn *answer;
	struct timer limit;
	struct timer again;
};

static void waited_enough(struct timer *timer)
{
	struct settling *settling = container_of(timer, struct settling, limit);

	settling->answer(settling->call, settling->served);
	settling->call = NULL;
}

/* A store that cannot settle has failed, and its figures still matter. */
static void settled(void *arg, int err)
{
	struct settling *settling = arg;

	if (!err && settling->call &&
	    catalog_reaping(settling->served->catalog) &&
	    !call_abandoned(settling->call)) {
		/* The store itself may have nothing to wait for. */
		sched_timer(settling->served->sched, &settling->again,
			    SETTLE_PAUSE);
		return;
	}
	timer_cancel(&settling->limit);
	if (settling->call)
		settling->answer(settling->call, settling->served);
	free(settling);
}

static void settle_again(struct timer *timer)
{
	struct settling *settling = container_of(timer, struct settling, again);

	array_settle(settling->served->array, true, settled, settling);
}

void call_settled(struct call *call, struct served *served, answer_fn *answer)
{
	struct settling *settling = xzalloc(sizeof(*settling));

	settling->call = call;
	settling->served = served;
	settling->answer = answer;
	settling->limit.fire = waited_enough;
	settling->again.fire = settle_again;
	sched_timer(served->sched, &settling->limit, SETTLE_LIMIT);
	settle_again(&settling->again);
}

static void refreshed(void *arg, int err)
{
	struct settling *settling = arg;

	settling->answer(settling->call, settling->served);
	free(settling);
}

void call_refreshed(struct call *call, struct served *served, answer_fn *answer)
{
	struct settling *settling = xzalloc(sizeof(*settling));

	settling->call = call;
	settling->served = served;
	settling->answer = answer;
	array_refresh(served->array, refreshed, settling);
}

static json_object *describe_side(const struct kv_place *place)
{
	json_object *side = json_object_new_object();

	json_set_u64(side, "total_bytes", place->total);
	json_set_u64(side, "used_bytes", place->used);
	json_set_u64(side, "spilled_bytes", place->spilled);
	return side;
}

void describe_space(json_object *object, const struct store_stats *stats)
{
	char uuid[UUID_STR_LEN];

	uuid_unparse_lower(stats->uuid, uuid);
	json_set_string(object, "uuid", uuid);
	json_set_u64(object, "total_bytes", stats->total);
	json_set_u64(object, "used_bytes", stats->total - stats->avail);
	json_set_u64(object, "avail_bytes", stats->avail);
	json_set_u64(object, "data_bytes", stats->data);
	json_set_u64(object, "metadata_bytes", stats->metadata);
	json_set_u64(object, "metadata_used_bytes", stats->metadata_used);
	json_set_u64(object, "reserve_bytes", stats->reserve);
	json_set_u64(object, "thick_bytes", stats->pledged);
	json_set_u64(object, "lifetime_written_bytes",
		     stats->lifetime.figures[LIFETIME_BYTES_WRITTEN]);
	json_set_u64(object, "lifetime_changed_pages",
		     stats->lifetime.figures[LIFETIME_PAGES_CHANGED]);
	for_each_side(place)
		if (stats->kv.places[place].total)
			json_set(object, place_name(place),
				 describe_side(&stats->kv.places[place]));
}

static void answer_space(struct call *call, struct served *served)
{
	struct store_stats stats;

	array_stats(served->array, &stats);
	describe_space(call->result, &stats);
	json_set_bool(call->result, "reclaiming",
		      stats.reclaiming || catalog_reaping(served->catalog));
	call_finish(call, 0);
}

static void space(struct call *call, void *context)
{
	call_settled(call, context, answer_space);
}

static u64 percent_used(const struct store_stats *stats)
{
	return 100 * (stats->total - stats->avail) / stats->total;
}

static __printf(4, 5) void add_check(json_object *health, const char *code,
				     bool grave, const char *format, ...)
{
	const char *severity = grave ? "HEALTH_ERR" : "HEALTH_WARN";
	json_object *check = json_object_new_object();
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	json_set_string(check, "code", code);
	json_set_string(check, "severity", severity);
	json_set_string(check, "message", message);
	json_object_array_add(json_get(health, "checks"), check);
	if (grave || !strcmp(json_get_string(health, "status"), "HEALTH_OK"))
		json_set_string(health, "status", severity);
}

#define MAKE_ROOM "trim or remove images, or use 'urbd store grow'"

static void check_space(json_object *health, const struct store_view *view)
{
	const struct store_stats *stats = &view->stats;

	if (stats->avail < IO_MAX_BYTES)
		add_check(
			health, "STORE_FULL", true,
			"the store %s is full, and writes to new places fail: " MAKE_ROOM,
			view->path);
	else if (percent_used(stats) >= NEARLY_FULL_PERCENT)
		add_check(
			health, "STORE_NEARFULL", false,
			"the store %s is %llu%% full, with %s left: " MAKE_ROOM,
			view->path, percent_used(stats),
			size_text(stats->avail).text);
	if (stats->metadata_full)
		add_check(health, "METADATA_FULL", true,
			  "%s has no room for more metadata: " MAKE_ROOM,
			  view->path);
}

static void check_sides(json_object *health, const struct store_view *view)
{
	for_each_side(place) {
		const u64 spilled = view->stats.kv.places[place].spilled;

		if (spilled)
			add_check(
				health, "METADATA_SPILLOVER", false,
				"%s of metadata did not fit the %s device of %s, and lies on a slower one: try 'urbd store compact', or give 'urbd store migrate' a larger --%s",
				size_text(spilled).text, place_name(place),
				view->path, place_name(place));
	}
}

static void check_store(json_object *health, struct array *array, u32 id)
{
	struct store_view view;

	array_view(array, id, &view);
	if (view.absence) {
		add_check(
			health, "STORE_MISSING", true,
			"the store %s is missing (%s): its objects give I/O errors, and nothing can be created or removed; restart urbdd with it, or give it up with 'urbd store rm --force'",
			view.path, view.absence);
		return;
	}
	if (view.stats.failure)
		add_check(health, "STORE_FAILED", true, "%s",
			  view.stats.failure);
	check_space(health, &view);
	check_sides(health, &view);
}

static void check_stores(json_object *health, struct array *array)
{
	const u64 lost = array_trees_on(array, ~array_stores(array));

	for_each_store(id, array_stores(array))
		check_store(health, array, id);
	if (lost)
		add_check(
			health, "OBJECTS_LOST", true,
			"images, each with its clones, that had objects on a store that was given up: %llu; 'urbd scrub' names them, and they can only be removed",
			lost);
}

static void check_mirrors(json_object *health, struct mirrors *mirrors)
{
	struct error trouble;

	if (mirrors_trouble(mirrors, true, &trouble))
		add_check(health, "MIRROR_SPLIT_BRAIN", true, "%s",
			  trouble.text);
	if (mirrors_trouble(mirrors, false, &trouble))
		add_check(health, "MIRROR_FAILING", false, "%s", trouble.text);
}

static void check_caches(json_object *health, const struct catalog *catalog)
{
	const struct cached *cached = NULL;

	while ((cached = cached_next(catalog, cached))) {
		struct cache_status status;

		if (!cached->cache)
			continue;
		status = cache_status(cached->cache);
		if (*status.trouble && status.condition != CACHE_UNUSED)
			add_check(health, "CACHE_STUCK",
				  status.condition >= CACHE_CONFLICT, "%s",
				  status.trouble);
	}
}

static void answer_health(struct call *call, struct served *served)
{
	json_object *health = call->result;
	struct error slow;
	struct store_stats stats;

	array_stats(served->array, &stats);
	json_set_string(health, "status", "HEALTH_OK");
	json_set(health, "checks", json_object_new_array());
	json_set_u64(health, "bad_reads", stats.bad_reads);
	json_set_u64(health, "read_retries", stats.read_retries);
	check_stores(health, served->array);
	check_caches(health, served->catalog);
	if (stats.bad_reads > served->cleared_bad_reads)
		add_check(
			health, "BAD_BLOCKS", true,
			"reads of damaged blocks: %llu; 'urbd scrub' names the blocks",
			stats.bad_reads - served->cleared_bad_reads);
	if (stats.read_retries > served->cleared_retries)
		add_check(
			health, "READ_RETRIES", false,
			"reads that had to be repeated: %llu; check the device, and run 'urbd scrub'",
			stats.read_retries - served->cleared_retries);
	if (catalog_slow_request(served->catalog, &slow))
		add_check(health, "SLOW_REQUESTS", false, "%s", slow.text);
	check_mirrors(health, served->mirrors);
	call_finish(call, 0);
}

/* Replaced blocks count as used until a checkpoint: no false alarm. */
static void weigh_health(struct call *call, struct served *served)
{
	bool tight = false;

	for_each_store(id, array_stores(served->array)) {
		struct store_view view;

		array_view(served->array, id, &view);
		tight |= !view.absence &&
			 percent_used(&view.stats) >= NEARLY_FULL_PERCENT;
	}
	if (tight)
		call_settled(call, served, answer_health);
	else
		answer_health(call, served);
}

static void health(struct call *call, void *context)
{
	call_refreshed(call, context, weigh_health);
}

const struct method store_methods[] = {
	{ "urbd.store.Health", health, NULL },
	{ "urbd.store.Space", space, NULL },
	{ 0 },
};
