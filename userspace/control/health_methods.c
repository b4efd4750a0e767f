// SPDX-License-Identifier: GPL-2.0
/* What `urbd health` reports. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "array/stores.h"
#include "base/text.h"
#include "control/methods.h"
#include "image/cached.h"
#include "image/watch.h"
#include "mirror/status.h"

#define NEARLY_FULL_PERCENT 85
/* A disk that hangs must not hold up the report of that. */
#define INSPECTION_LIMIT (2 * SEC)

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

/* The stores' files are looked at on a helper thread, since that may block. */
struct inspection {
	struct job job;
	struct call *call; /* NULL once it is answered */
	struct timer limit;
	u32 count;
	struct backing {
		char *path;
		u64 left; /* in its filesystem */
		bool at_risk;
	} files[];
};

/* A file with no holes, or with room for them, has nothing to fear. */
static void inspect_file(struct backing *file)
{
	struct statvfs fs;
	struct stat st;

	if (stat(file->path, &st) || !S_ISREG(st.st_mode) ||
	    statvfs(file->path, &fs))
		return;
	file->left = (u64)fs.f_bavail * fs.f_frsize;
	file->at_risk =
		(u64)st.st_size > (u64)st.st_blocks * S_BLKSIZE + file->left &&
		100 * fs.f_bavail <
			(100 - NEARLY_FULL_PERCENT) *
				(fs.f_blocks - fs.f_bfree + fs.f_bavail);
}

static void inspect(struct job *job)
{
	struct inspection *inspection =
		container_of(job, struct inspection, job);

	for (u32 i = 0; i < inspection->count; i++)
		inspect_file(&inspection->files[i]);
}

static void inspected(struct job *job)
{
	struct inspection *inspection =
		container_of(job, struct inspection, job);

	for (u32 i = 0; i < inspection->count; i++) {
		const struct backing *file = &inspection->files[i];

		if (file->at_risk && inspection->call)
			add_check(
				inspection->call->result, "FILESYSTEM_NEARFULL",
				false,
				"the store %s is a sparse file, and its filesystem has only %s left: make room there, or writes will fail",
				file->path, size_text(file->left).text);
		free(file->path);
	}
	timer_cancel(&inspection->limit);
	if (inspection->call)
		call_finish(inspection->call, 0);
	free(inspection);
}

static void waited_enough(struct timer *timer)
{
	struct inspection *inspection =
		container_of(timer, struct inspection, limit);

	call_finish(inspection->call, 0);
	inspection->call = NULL;
}

static void check_files_and_finish(struct call *call, struct served *served)
{
	const u64 stores = array_stores(served->array);
	struct inspection *inspection =
		xzalloc(sizeof(*inspection) +
			__builtin_popcountll(stores) * sizeof(struct backing));

	for_each_store(id, stores) {
		struct store_view view;

		array_view(served->array, id, &view);
		if (!view.absence)
			inspection->files[inspection->count++].path =
				xstrdup(view.path);
	}
	inspection->job = (struct job){ .work = inspect, .done = inspected };
	inspection->call = call;
	inspection->limit.fire = waited_enough;
	sched_timer(served->sched, &inspection->limit, INSPECTION_LIMIT);
	sched_job(served->sched, LANE_CONTROL, &inspection->job);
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
	check_files_and_finish(call, served);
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

const struct method health_methods[] = {
	{ "urbd.store.Health", health, NULL },
	{ 0 },
};
