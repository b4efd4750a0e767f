// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "image/private.h"
#include "image/replica.h"
#include "mirror/mirrors.h"
#include "mirror/peer.h"
#include "mirror/role.h"
#include "image/schedule.h"
#include "mirror/worker.h"

/* Each takes up to three places on the control socket. */
#define MAX_WORKERS 24
#define PEER_MAX_WORKERS 4

#define REPLICA_POLL (30 * SEC)
/* A primary looks for a split brain, or a wish to resync. */
#define PRIMARY_POLL (300 * SEC)
#define FIRST_RETRY (200 * MSEC)
#define LAST_RETRY (60 * SEC)

struct mirrors {
	struct catalog *catalog;
	struct loop *loop;
	struct sched *sched;
	const char *run_dir;
	struct list images;
	u32 count;
	struct list running;
	u64 serial;
	struct timer timer;
	bool stopping;
};

static void review_soon(struct mirrors *mirrors)
{
	sched_timer(mirrors->sched, &mirrors->timer, 1);
}

struct mirrored *mirrors_find(struct mirrors *mirrors, const char *spec)
{
	struct mirrored *image;

	list_for_each_entry(image, &mirrors->images, link) {
		if (!strcmp(image->spec, spec))
			break;
	}
	return image;
}

struct mirrored *mirrors_next(struct mirrors *mirrors,
			      const struct mirrored *image)
{
	const struct list *all = &mirrors->images;
	struct mirrored *next =
		list_entry_or_null(image ? image->link.next : all->next, all,
				   struct mirrored, link);

	while (next && !next->mirrored)
		next = list_next(next, all, link);
	return next;
}

int mirrors_check_room(const struct mirrors *mirrors, struct error *error)
{
	if (mirrors->count < MAX_MIRRORED_IMAGES)
		return 0;
	return fail(error, -EDQUOT, "a daemon mirrors at most %d images",
		    MAX_MIRRORED_IMAGES);
}

static struct mirrored *add_image(struct mirrors *mirrors, const char *spec)
{
	struct mirrored *image = xzalloc(sizeof(*image));

	image->mirrors = mirrors;
	image->spec = xstrdup(spec);
	list_init(&image->routes);
	list_add_tail(&mirrors->images, &image->link);
	mirrors->count++;
	return image;
}

static const char *peer_text(const struct route *route, const char *key)
{
	return json_get_string(route->peer, key) ?: "";
}

static void hurry(struct mirrored *image)
{
	struct route *route;

	list_for_each_entry(route, &image->routes, link)
		route->due = 0;
	review_soon(image->mirrors);
}

static void interrupt(struct route *route)
{
	route->stale = true;
	route->due = 0;
	if (route->worker)
		worker_kill(route->worker);
}

static void follow_peer(struct mirrored *image, const struct note *note)
{
	json_object *peer = json_tokener_parse(note->value);
	struct route *route;

	list_for_each_entry(route, &image->routes, link) {
		if (!strcmp(peer_text(route, "uuid"), note->key))
			break;
	}
	if (!route) {
		route = xzalloc(sizeof(*route));
		route->image = image;
		list_add_tail(&image->routes, &route->link);
	}
	if (!json_object_equal(peer, route->peer))
		interrupt(route);
	json_object_put(route->peer);
	route->peer = peer;
	route->retired = false;
}

static void follow_peers(struct mirrored *image)
{
	const struct catalog *catalog = image->mirrors->catalog;
	const struct note *note;
	struct route *route;
	struct error ignored;
	struct spec spec;
	u64 pool;

	list_for_each_entry(route, &image->routes, link)
		route->retired = true;
	if ((image->mirrored || image->watchers) && !image->mirrors->stopping &&
	    !spec_parse(image->spec, NULL, &spec, &ignored) &&
	    !find_mirror_pool(catalog, spec.pool, &pool, &ignored)) {
		for_each_note(note, catalog, peers_shelf(pool))
			follow_peer(image, note);
	}
	list_for_each_entry(route, &image->routes, link) {
		if (route->retired)
			interrupt(route);
	}
}

static void follow(struct mirrored *image)
{
	const struct image_info *info, *last = NULL;
	const u64 now = time(NULL);
	struct error ignored;
	bool resync;

	if (!catalog_find(image->mirrors->catalog, image->spec, &info,
			  &ignored))
		last = last_mirror_snapshot(info);
	image->mirrored = last;
	image->tick = 0;
	image->last_snap = last ? image->last_snap : 0;
	follow_peers(image);
	review_soon(image->mirrors);
	if (!last)
		return;
	resync = image_mirror_note(last, MIRROR_RESYNC);
	if (last->snap_id != image->last_snap) {
		image->snapshot_err = 0;
		image->serial = image->mirrors->serial;
		hurry(image);
	} else if (resync && !image->resync) {
		hurry(image);
	}
	image->last_snap = last->snap_id;
	image->resync = resync;
	image->replica = image_is_replica(last);
	image->tick = image_next_tick(
		last, MIN(MAX(last->created, image->last_tick), now));
}

void mirrors_follow(struct mirrors *mirrors, const char *spec)
{
	struct mirrored *image;

	if (spec) {
		follow(mirrors_find(mirrors, spec) ?: add_image(mirrors, spec));
		return;
	}
	list_for_each_entry(image, &mirrors->images, link)
		follow(image);
}

static void snapped(void *arg, int err)
{
	struct mirrored *image = arg;

	if (err && !image->snapshot_err)
		report(REPORT_WARNING,
		       "cannot take the scheduled mirror snapshot of '%s': %s",
		       image->spec, image->pending.text);
	image->snapping = false;
	image->snapshot_err = err;
	image->error = image->pending;
	follow(image);
}

/* A replica's schedule goes on at its primary, where Ceph would have none. */
static void tick(struct mirrored *image, u64 now)
{
	const struct mirror_request request = { .verb = MIRROR_SNAPSHOT,
						.now = now };
	struct route *route;

	image->last_tick = now;
	if (!image->replica) {
		image->snapping = true;
		mirror_change(image->mirrors->catalog, image->spec, &request,
			      &image->pending, snapped, image);
		return;
	}
	list_for_each_entry(route, &image->routes, link) {
		route->snapshot = true;
		route->due = 0;
	}
	follow(image);
}

static void heard(void *arg, json_object *packet)
{
	struct route *route = arg;

	route->bytes = route->bytes_before + json_get_u64(packet, "bytes");
	if (json_get(packet, "percent")) {
		route->copying = true;
		route->percent = MIN(json_get_u64(packet, "percent"), 100);
		return;
	}
	json_object_put(route->verdict);
	route->verdict = json_object_get(packet);
}

static void record(struct route *route, int err, const char *why)
{
	const char *name = peer_text(route, "site_name");
	char *message = escape_text(why);

	if (err && err != route->err)
		report(REPORT_WARNING, "cannot mirror '%s' with '%s': %s",
		       route->image->spec, name, message);
	else if (!err && route->err)
		report(REPORT_INFO, "mirroring of '%s' with '%s' works again",
		       route->image->spec, name);
	free(route->message);
	route->message = message;
	route->err = err;
	route->visited = time(NULL);
	route->answered = route->serial;
	route->peer_is_primary = json_get_bool(route->verdict, "primary");
	if (!err)
		route->succeeded = route->began;
}

/* Two sites that found each other busy must not come back in step. */
static u64 next_pause(struct route *route, int err)
{
	route->pause =
		err ? CLAMP(2 * route->pause, FIRST_RETRY, LAST_RETRY) : 0;
	if (!err)
		return route->image->replica ? REPLICA_POLL : PRIMARY_POLL;
	return route->pause / 100 * (50 + arc4random_uniform(50));
}

static void ended(void *arg, int err, const char *why)
{
	struct route *route = arg;
	struct mirrors *mirrors = route->image->mirrors;
	struct error late;
	u64 due;

	if (route->verdict) {
		err = -(int)json_get_u64(route->verdict, "errno");
		why = json_get_string(route->verdict, "message") ?: "";
	} else if (err == -ETIME) {
		fail(&late, err, "the cluster has not answered for %u seconds",
		     peer_timeout(route->peer));
		why = late.text;
	}
	/* Another visit has the image, which is no fault. */
	if (!route->stale && err != -EALREADY)
		record(route, err, why);
	due = sched_now(mirrors->sched) + next_pause(route, err);
	route->due = MIN(route->due, due);
	json_object_put(route->verdict);
	route->verdict = NULL;
	route->worker = NULL;
	route->copying = false;
	list_del(&route->running);
	review_soon(mirrors);
}

static bool has_room(const struct mirrors *mirrors, const struct route *route)
{
	const struct route *other;
	u32 all = 0, same = 0;

	list_for_each_entry(other, &mirrors->running, running) {
		all++;
		same += !strcmp(peer_text(other, "uuid"),
				peer_text(route, "uuid"));
	}
	return all < MAX_WORKERS && same < PEER_MAX_WORKERS;
}

static void visit(struct mirrors *mirrors, struct route *route)
{
	const struct worker_job job = {
		.run_dir = mirrors->run_dir,
		.spec = route->image->spec,
		.peer = peer_text(route, "uuid"),
		.snapshot = route->snapshot,
		.heard = heard,
		.ended = ended,
		.arg = route,
	};

	route->due = UINT64_MAX;
	route->snapshot = false;
	route->stale = false;
	route->serial = ++mirrors->serial;
	route->began = time(NULL);
	route->bytes_before = route->bytes;
	route->worker = worker_start(mirrors->loop, &job);
	list_add_tail(&mirrors->running, &route->running);
}

static void free_route(struct route *route)
{
	list_del(&route->link);
	json_object_put(route->peer);
	free(route->message);
	free(route);
}

/* Lowers *@sleep to when it is next needed. Gives true if it sent a worker. */
static bool review_routes(struct mirrored *image, u64 *sleep)
{
	struct mirrors *mirrors = image->mirrors;
	const u64 now = sched_now(mirrors->sched);
	struct route *route, *next;
	bool sent = false;

	list_for_each_entry_safe(route, next, &image->routes, link) {
		if (route->worker)
			continue;
		if (route->retired) {
			free_route(route);
		} else if (route->due > now) {
			*sleep = MIN(*sleep, route->due - now);
		} else if (has_room(mirrors, route)) {
			visit(mirrors, route);
			sent = true;
		}
	}
	return sent;
}

static void review_schedule(struct mirrored *image, u64 *sleep)
{
	const u64 now = time(NULL);

	if (!image->tick || image->snapping || image->mirrors->stopping)
		return;
	if (image->tick <= now)
		tick(image, now);
	else
		*sleep = MIN(*sleep, schedule_sleep(image->tick, now));
}

static bool is_spent(const struct mirrored *image)
{
	return (!image->mirrored || image->mirrors->stopping) &&
	       !image->watchers && !image->snapping &&
	       list_empty(&image->routes);
}

static void review(struct timer *timer)
{
	struct mirrors *mirrors = container_of(timer, struct mirrors, timer);
	struct mirrored *image, *next;
	u64 sleep = UINT64_MAX;
	struct list served;

	list_init(&served);
	list_for_each_entry_safe(image, next, &mirrors->images, link) {
		review_schedule(image, &sleep);
		if (review_routes(image, &sleep)) {
			/* To the back of the queue for workers. */
			list_del(&image->link);
			list_add_tail(&served, &image->link);
		} else if (is_spent(image)) {
			list_del(&image->link);
			mirrors->count--;
			free(image->spec);
			free(image);
		}
	}
	while (!list_empty(&served))
		list_add_tail(&mirrors->images, list_shift(&served));
	if (sleep != UINT64_MAX && !timer_is_set(timer))
		sched_timer(mirrors->sched, timer, sleep);
}

struct mirrors *mirrors_start(struct catalog *catalog, struct loop *loop,
			      const char *run_dir)
{
	struct mirrors *mirrors = xzalloc(sizeof(*mirrors));
	const struct roster *all = &catalog->by_spec;

	mirrors->catalog = catalog;
	mirrors->loop = loop;
	mirrors->sched = loop_sched(loop);
	mirrors->run_dir = run_dir;
	mirrors->timer.fire = review;
	list_init(&mirrors->images);
	list_init(&mirrors->running);
	for (size_t i = 0; i < all->count; i++) {
		const struct image *image = all->items[i];

		if (!image->is_stage &&
		    image_mirror_note(&image->head.info, MIRROR_ID))
			follow(add_image(mirrors, image->spec));
	}
	return mirrors;
}

void mirrors_halt(struct mirrors *mirrors)
{
	mirrors->stopping = true;
	mirrors_follow(mirrors, NULL);
}

bool mirrors_stop(struct mirrors *mirrors)
{
	if (!mirrors->stopping)
		mirrors_halt(mirrors);
	if (mirrors->count)
		return false;
	timer_cancel(&mirrors->timer);
	free(mirrors);
	return true;
}

void mirror_watch_begin(struct mirrors *mirrors, const char *spec, bool joins,
			struct mirror_watch *watch)
{
	watch->image = mirrors_find(mirrors, spec) ?: add_image(mirrors, spec);
	watch->image->watchers++;
	follow(watch->image);
	watch->serial = joins ? watch->image->serial : mirrors->serial;
	if (!joins)
		hurry(watch->image);
	watch->fetches = !watch->image->mirrored;
}

int mirror_watch_state(const struct mirror_watch *watch, u32 *percent,
		       struct error *error)
{
	const struct route *route, *failed = NULL;
	bool waits = false, any = false;

	list_for_each_entry(route, &watch->image->routes, link) {
		if (route->retired)
			continue;
		any = true;
		if (route->copying)
			*percent = route->percent;
		if (route->answered <= watch->serial)
			waits = true;
		else if (route->err)
			failed = route;
	}
	if (waits)
		return -EINPROGRESS;
	if (!any)
		return fail(
			error, -ENOTCONN,
			"the pool of '%s' has no peer here: run this at the site that has, or use 'urbd mirror pool peer add'",
			watch->image->spec);
	if (!failed || (watch->fetches && watch->image->mirrored))
		return 0;
	return fail(error, failed->err, "peer '%s': %s",
		    peer_text(failed, "site_name"), failed->message);
}

void mirror_watch_end(struct mirror_watch *watch)
{
	watch->image->watchers--;
	follow(watch->image);
}
