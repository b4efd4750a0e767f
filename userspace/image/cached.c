// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uuid.h>

#include "base/text.h"
#include "image/cached.h"
#include "image/private.h"
#include "image/proxy.h"
#include "image/stage.h"
#include "remote/ceph/ceph.h"

#define NOTE_KEY "journal"
#define JOURNAL_ORDER 22

struct keeper {
	struct cached cached;
	struct list link;
	struct catalog *catalog;
	struct opener journal;
	char *spec; /* the journal's, at first */
	struct cache *dropped; /* until it is gone */

	/* Of a change that is under way. */
	struct error *error;
	store_done_fn *done;
	void *arg;
};

static struct keeper *keeper_of(const struct cache_host *host)
{
	return container_of(host, struct keeper, cached.host);
}

static const char *identity_of(const struct cached *cached)
{
	return json_get_string(cached->whereabouts, "identity") ?: "";
}

const struct cached *cached_next(const struct catalog *catalog,
				 const struct cached *previous)
{
	const struct list *link =
		previous ? &keeper_of(&previous->host)->link : &catalog->caches;

	return link->next == &catalog->caches ?
		       NULL :
		       &container_of(link->next, struct keeper, link)->cached;
}

const struct cached *cached_find(const struct catalog *catalog,
				 const char *identity)
{
	const struct cached *cached = NULL;

	while ((cached = cached_next(catalog, cached)) &&
	       strcmp(identity_of(cached), identity ?: "") != 0)
		;
	return cached;
}

static const struct image_info *proxy_of(const struct cache_host *host)
{
	const struct keeper *keeper = keeper_of(host);

	return proxy_find(keeper->catalog, identity_of(&keeper->cached));
}

static void submit(struct medium *medium, struct io *io, u64 at)
{
	const struct keeper *keeper =
		container_of(medium, struct keeper, cached.host.medium);

	io->object = at >> JOURNAL_ORDER;
	io->offset = at % (1U << JOURNAL_ORDER);
	face_submit(keeper->journal.face, io);
}

static struct remote *reach(struct cache_host *host)
{
	const struct keeper *keeper = keeper_of(host);
	struct remote_options options =
		whereabouts_options(keeper->cached.whereabouts);

	options.despite_cache = true;
	return remote_new(keeper->catalog->sched, &options);
}

static void resized(struct cache_host *host, u64 size)
{
	if (proxy_of(host))
		proxy_follow_size(proxy_of(host), size);
}

static bool in_use(struct cache_host *host)
{
	return proxy_of(host);
}

static void pass(struct cache_host *host, struct io *io, u64 at)
{
	tether_submit(proxy_tether(proxy_of(host)), io, at);
}

static bool close_pass(struct cache_host *host)
{
	return tether_rest(proxy_tether(proxy_of(host)));
}

static void keeper_free(struct keeper *keeper)
{
	if (keeper->journal.image)
		image_close(&keeper->journal);
	list_del(&keeper->link);
	json_object_put(keeper->cached.whereabouts);
	free(keeper->spec);
	free(keeper);
}

static const char *journal_spec(const struct keeper *keeper)
{
	return keeper->journal.image ? keeper->journal.image->spec :
				       keeper->spec;
}

static void discard_if_over(struct keeper *keeper)
{
	if (keeper->dropped || keeper->done)
		return;
	stage_drop(keeper->catalog, journal_spec(keeper));
	keeper_free(keeper);
}

static void gone(struct cache_host *host)
{
	keeper_of(host)->dropped = NULL;
	discard_if_over(keeper_of(host));
}

static const struct cache_ops ops = {
	.reach = reach,
	.settled = ceph_settled,
	.resized = resized,
	.in_use = in_use,
	.pass = pass,
	.close_pass = close_pass,
	.gone = gone,
};

/* Takes over @whereabouts and @spec. */
static struct keeper *keeper_new(struct catalog *catalog,
				 json_object *whereabouts, char *spec)
{
	struct keeper *keeper = xzalloc(sizeof(*keeper));

	keeper->catalog = catalog;
	keeper->spec = spec;
	keeper->cached.whereabouts = whereabouts;
	keeper->cached.host = (struct cache_host){
		.medium.submit = submit,
		.key = strrchr(spec, '/') + 1,
		.address = whereabouts_options(whereabouts).address,
		.ops = &ops,
		.memory = CACHE_MIN_MEMORY,
	};
	list_add_tail(&catalog->caches, &keeper->link);
	return keeper;
}

static void use_cache(struct keeper *keeper, struct cache *cache)
{
	const struct image_info *proxy = proxy_of(&keeper->cached.host);

	keeper->cached.cache = cache;
	if (proxy)
		proxy_use_cache(proxy, cache);
}

static void open_journal(struct keeper *keeper, const struct image_info *info)
{
	struct cache_host *host = &keeper->cached.host;

	keeper->journal = (struct opener){ .kind = OPENER_DAEMON };
	image_open_info(info, &keeper->journal);
	host->medium.size = info->size;
	use_cache(keeper, cache_new(keeper->catalog->sched, host));
}

void cached_load(struct image *journal)
{
	const char *note = note_find(
		journal->catalog,
		image_shelf(journal->head.info.uuid, NOTE_CACHE), NOTE_KEY);

	open_journal(keeper_new(journal->catalog,
				json_tokener_parse(note ?: ""),
				xstrdup(journal->spec)),
		     &journal->head.info);
}

static void end_change(void *arg, int err)
{
	struct keeper *keeper = arg;
	store_done_fn *done = keeper->done;

	arg = keeper->arg;
	keeper->done = NULL;
	if (!keeper->cached.cache)
		discard_if_over(keeper);
	done(arg, err);
}

static void noted(void *arg, int err)
{
	struct keeper *keeper = arg;
	const struct cache_host *host = &keeper->cached.host;
	const struct image_info *info;

	err = err   ?:
		      catalog_find(keeper->catalog, keeper->spec, &info,
				   keeper->error);
	if (err == -ENOSPC)
		fail(keeper->error, err,
		     "the store has no room for a cache of %s: see 'urbd df', and give a smaller --size",
		     size_text(host->medium.size).text);
	if (!err) {
		open_journal(keeper, info);
		cache_start(keeper->cached.cache);
	}
	end_change(keeper, err);
}

static void staged(void *arg, int err)
{
	struct keeper *keeper = arg;

	if (err)
		noted(keeper, err);
	else
		image_set_note(
			keeper->catalog, keeper->spec, NOTE_CACHE, NOTE_KEY,
			json_object_to_json_string(keeper->cached.whereabouts),
			keeper->error, noted, keeper);
}

void cached_add(struct catalog *catalog, json_object *whereabouts, u64 size,
		struct error *error, store_done_fn *done, void *arg)
{
	const struct stage_name name = stage_name();
	struct keeper *keeper =
		keeper_new(catalog, whereabouts, stage_spec(catalog, &name));
	struct image_options options = {
		.size = size,
		.layout = linear_layout(JOURNAL_ORDER),
		.thick = true,
		.created = time(NULL),
	};

	uuid_generate_random(options.uuid);
	keeper->cached.host.medium.size = size;
	keeper->error = error;
	keeper->done = done;
	keeper->arg = arg;
	stage_create(catalog, keeper->spec, name.text, NULL, &options, error,
		     staged, keeper);
}

void cached_remove(const struct cached *cached, struct error *error,
		   store_done_fn *done, void *arg)
{
	struct keeper *keeper = keeper_of(&cached->host);

	keeper->dropped = cached->cache;
	keeper->done = done;
	keeper->arg = arg;
	use_cache(keeper, NULL);
	cache_drop(keeper->dropped);
	image_set_note(keeper->catalog, journal_spec(keeper), NOTE_CACHE,
		       NOTE_KEY, NULL, error, end_change, keeper);
}

/* Equally, so that one whose cluster is away starves no other. */
u64 caches_share_memory(struct catalog *catalog, u64 bytes)
{
	struct keeper *keeper;
	u64 count = 0, share;

	list_for_each_entry(keeper, &catalog->caches, link)
		count++;
	share = CLAMP(bytes / (count ?: 1), CACHE_MIN_MEMORY, CACHE_MAX_MEMORY);
	list_for_each_entry(keeper, &catalog->caches, link)
		keeper->cached.host.memory = share;
	return count * share;
}

void caches_start(struct catalog *catalog)
{
	struct keeper *keeper;

	list_for_each_entry(keeper, &catalog->caches, link)
		cache_start(keeper->cached.cache);
}

bool caches_stop(struct catalog *catalog)
{
	struct keeper *keeper;
	bool stopped = true;

	list_for_each_entry(keeper, &catalog->caches, link)
		stopped &= keeper->cached.cache &&
			   cache_stop(keeper->cached.cache);
	return stopped;
}

void caches_close(struct catalog *catalog)
{
	struct keeper *keeper, *next;

	list_for_each_entry_safe(keeper, next, &catalog->caches, link) {
		struct cache *cache = keeper->cached.cache ?: keeper->dropped;

		if (cache)
			cache_free(cache);
		keeper_free(keeper);
	}
}
