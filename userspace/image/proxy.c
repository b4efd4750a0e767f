// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uuid.h>

#include "base/text.h"
#include "image/cached.h"
#include "image/features.h"
#include "image/note.h"
#include "image/private.h"
#include "image/proxy.h"
#include "image/resize.h"
#include "image/stage.h"
#include "remote/ceph/ceph.h"

#define DEFAULT_ORDER 22

struct proxy {
	struct detour detour;
	struct list link;
	struct image *image; /* NULL while it is being made */
	json_object *whereabouts;
	struct tether *tether;
	struct cache *cache; /* or NULL */
	u64 size; /* the remote's, which the image is about to have */
	struct task review;
	struct list searches; /* that wait for it to be made */
};

struct search {
	struct catalog *catalog;
	struct task task;
	struct remote *remote;
	struct remote_call opening;
	struct proxy *making;
	char *spec; /* of that one */
	proxy_done_fn *done;
	void *arg;
};

json_object *proxy_whereabouts(const struct image_info *info)
{
	const struct proxy *proxy = face_of(info)->image->proxy;

	return proxy ? proxy->whereabouts : NULL;
}

const char *proxy_address(const struct image_info *info)
{
	return json_get_string(proxy_whereabouts(info), "address");
}

bool proxy_is_snapshot(const struct image_info *info)
{
	return strchr(proxy_address(info) ?: "", '@');
}

static bool has(const struct proxy *proxy, const char *key, const char *value)
{
	return !strcmp(json_get_string(proxy->whereabouts, key) ?: "", value);
}

const struct image_info *proxy_find(const struct catalog *catalog,
				    const char *identity)
{
	const struct proxy *proxy;

	list_for_each_entry(proxy, &catalog->proxies, link) {
		if (proxy->image && has(proxy, "identity", identity ?: ""))
			return &proxy->image->head.info;
	}
	return NULL;
}

static void submit(struct detour *detour, struct io *io, u64 at)
{
	const struct proxy *proxy = container_of(detour, struct proxy, detour);

	if (proxy->cache)
		cache_submit(proxy->cache, io, at);
	else
		tether_submit(proxy->tether, io, at);
}

void proxy_use_cache(const struct image_info *info, struct cache *cache)
{
	face_of(info)->image->proxy->cache = cache;
}

struct tether *proxy_tether(const struct image_info *info)
{
	return face_of(info)->image->proxy->tether;
}

void proxy_follow_size(const struct image_info *info, u64 size)
{
	struct image *image = face_of(info)->image;

	if (size != info->size || size != image->proxy->size)
		image_match_size(image, size);
	image->proxy->size = size;
}

static void follow_size(void *proxy, u64 size)
{
	proxy_follow_size(&((struct proxy *)proxy)->image->head.info, size);
}

static void proxy_free(struct proxy *proxy)
{
	if (proxy->cache)
		cache_poke(proxy->cache);
	task_cancel(&proxy->review);
	list_del(&proxy->link);
	tether_free(proxy->tether);
	json_object_put(proxy->whereabouts);
	free(proxy);
}

void proxy_detach(struct image *image)
{
	proxy_free(image->proxy);
	image->proxy = NULL;
	image->head.detour = NULL;
}

/* A daemon that stops closes its devices' images, but the devices remain. */
static void review(struct task *task)
{
	struct image *image = container_of(task, struct proxy, review)->image;

	if (image->catalog->stopping || !image->catalog->serving ||
	    !image->is_stage || image->migration)
		return;
	if (!list_empty(&image->head.openers)) {
		list_add_tail(&image->waiters, &task->link);
		return;
	}
	proxy_detach(image);
	image_discard_stage(image);
}

void proxy_review(struct image *image)
{
	sched_defer(image->catalog->sched, &image->proxy->review);
}

void proxies_start(struct catalog *catalog)
{
	struct proxy *proxy;

	catalog->serving = true;
	list_for_each_entry(proxy, &catalog->proxies, link)
		sched_defer(catalog->sched, &proxy->review);
	caches_start(catalog);
}

static struct proxy *proxy_new(struct catalog *catalog,
			       json_object *whereabouts)
{
	struct proxy *proxy = xzalloc(sizeof(*proxy));

	proxy->detour.submit = submit;
	proxy->whereabouts = whereabouts;
	proxy->review.run = review;
	list_init(&proxy->searches);
	list_add_tail(&catalog->proxies, &proxy->link);
	return proxy;
}

static void attach(struct proxy *proxy, struct image *image,
		   struct remote *remote)
{
	const struct remote_options where =
		whereabouts_options(proxy->whereabouts);
	const struct tether_options options = {
		.address = where.address,
		.connection = where.connection,
		.identity = where.identity ?: "",
		.patient = true,
		.advice = "its users wait, or get EIO if the image is gone",
		.resized = follow_size,
		.arg = proxy,
	};
	const struct cached *cached =
		cached_find(image->catalog, where.identity);

	proxy->cache = cached ? cached->cache : NULL;
	proxy->image = image;
	proxy->size = image->head.info.size;
	proxy->tether = tether_new(image->catalog->sched, &options, remote);
	image->proxy = proxy;
	image->head.detour = &proxy->detour;
	proxy_review(image);
}

void proxy_attach(struct image *image)
{
	const char *note = note_find(
		image->catalog, image_shelf(image->head.info.uuid, NOTE_REMOTE),
		PROXY_KEY);

	attach(proxy_new(image->catalog, json_tokener_parse(note)), image,
	       NULL);
}

static void end_search(struct search *search, int err,
		       const struct image_info *info)
{
	search->catalog->proxy_work--;
	remote_free(search->remote);
	search->done(search->arg, err, info);
	free(search->spec);
	free(search);
}

static void noted(void *arg, int err)
{
	struct search *search = arg;
	struct proxy *proxy = search->making;
	struct face *face = NULL;
	struct task *task;

	while ((task = list_pop(&proxy->searches, struct task, link)))
		sched_defer(search->catalog->sched, task);
	err = err   ?:
		      catalog_lookup(search->catalog, search->spec, &face,
				     search->opening.error);
	if (err) {
		stage_drop(search->catalog, search->spec);
		proxy_free(proxy);
		end_search(search, err, NULL);
		return;
	}
	attach(proxy, face->image, search->remote);
	search->remote = NULL;
	end_search(search, 0, &face->info);
}

static void staged(void *arg, int err)
{
	struct search *search = arg;

	if (err)
		noted(search, err);
	else
		image_set_note(
			search->catalog, search->spec, NOTE_REMOTE, PROXY_KEY,
			json_object_to_json_string(search->making->whereabouts),
			search->opening.error, noted, search);
}

static void make(struct search *search)
{
	const struct remote_info *info = &search->remote->info;
	const struct stage_name name = stage_name();
	struct image_options options = {
		.size = info->size,
		.layout = linear_layout(urbd_layout_check(&info->layout) ?
						DEFAULT_ORDER :
						info->layout.order),
		.features = info->features & FEATURE_EXCLUSIVE_LOCK,
		.created = time(NULL),
	};

	uuid_generate_random(options.uuid);
	search->making =
		proxy_new(search->catalog, whereabouts_of(search->remote));
	search->spec = stage_spec(search->catalog, &name);
	stage_create(search->catalog, search->spec, name.text, NULL, &options,
		     search->opening.error, staged, search);
}

/* A client that reconnects, or the next boot, would get old data. */
static int check_not_left(const struct search *search)
{
	const struct roster *all = &search->catalog->by_uuid;

	for (size_t i = 0; i < all->count; i++) {
		const struct image *image = all->items[i];
		const char *origin = note_find(
			search->catalog,
			image_shelf(image->head.info.uuid, NOTE_REMOTE),
			ORIGIN_KEY);

		if (origin && !image->hidden && !image->head.info.trashed &&
		    !strcmp(origin, search->remote->info.identity))
			return fail(
				search->opening.error, -ESTALE,
				"'%s' has been migrated to '%s', which has the newer data: use that, or reach the old data with rbd or through a snapshot",
				search->remote->address, image->spec);
	}
	return 0;
}

/* By identity, since the name may have passed to another image. */
static void look(struct task *task)
{
	struct search *search = container_of(task, struct search, task);
	const struct remote *remote = search->remote;
	struct proxy *proxy;

	list_for_each_entry(proxy, &search->catalog->proxies, link) {
		if (has(proxy, "identity", remote->info.identity))
			break;
	}
	if (proxy && proxy->image)
		end_search(search, 0, &proxy->image->head.info);
	else if (proxy)
		list_add_tail(&proxy->searches, &task->link);
	else if (check_not_left(search))
		end_search(search, -ESTALE, NULL);
	else
		make(search);
}

static int check_mark(const struct search *search, json_object *image)
{
	const struct remote *remote = search->remote;
	const struct cached *own =
		cached_find(search->catalog, remote->info.identity);
	const char *key = json_get_string(image, "cached_by") ?: "";
	const char *host = json_get_string(image, "cached_on");

	if (own && own->cache &&
	    cache_status(own->cache).condition >= CACHE_CONFLICT &&
	    !cache_status(own->cache).empty)
		return fail(search->opening.error, -EIO, "%s",
			    cache_status(own->cache).trouble);
	if (!host || (own && !strcmp(key, own->host.key)))
		return 0;
	return ceph_refuse_marked(remote->address, host, search->opening.error);
}

static void mark_read(struct remote_call *call, int err)
{
	struct search *search = container_of(call, struct search, opening);

	err = err ?: check_mark(search, call->json);
	json_object_put(call->json);
	if (err)
		end_search(search, err, NULL);
	else
		look(&search->task);
}

static void opened(struct remote_call *call, int err)
{
	struct search *search = container_of(call, struct search, opening);
	const struct remote *remote = search->remote;

	if (err || !(remote->info.features & FEATURE_DIRTY_CACHE) ||
	    strchr(remote->address, '@')) {
		mark_read(call, err);
		return;
	}
	call->verb = REMOTE_DESCRIBE;
	call->done = mark_read;
	remote_call(search->remote, call);
}

void proxy_get(struct catalog *catalog, const char *address,
	       const char *connection, struct error *error, proxy_done_fn *done,
	       void *arg)
{
	const struct remote_options options = { .address = address,
						.connection = connection,
						.despite_cache = true };
	struct search *search = xzalloc(sizeof(*search));

	*search = (struct search){
		.catalog = catalog,
		.task.run = look,
		.remote = remote_new(catalog->sched, &options),
		.opening = { .verb = REMOTE_OPEN,
			     .error = error,
			     .done = opened },
		.done = done,
		.arg = arg,
	};
	catalog->proxy_work++;
	remote_call(search->remote, &search->opening);
}

void proxies_close(struct catalog *catalog)
{
	struct proxy *proxy, *next;

	list_for_each_entry_safe(proxy, next, &catalog->proxies, link) {
		if (proxy->image)
			proxy_detach(proxy->image);
	}
}
