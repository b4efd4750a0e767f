// SPDX-License-Identifier: GPL-2.0
/* The methods for persistent caches of Ceph images. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "control/cache_methods.h"
#include "control/errand.h"
#include "image/detour.h"
#include "image/features.h"
#include "image/proxy.h"

static const char *const condition_names[] = {
	[CACHE_STARTING] = "starting",	   [CACHE_UNUSED] = "unused",
	[CACHE_CONNECTING] = "connecting", [CACHE_ACTIVE] = "active",
	[CACHE_CONFLICT] = "conflict",	   [CACHE_FAILED] = "failed",
};

json_object *describe_cache(const struct cached *cached)
{
	const struct cache_status status = cache_status(cached->cache);
	json_object *object = json_object_new_object();

	json_set_string(object, "image", cached->host.address);
	json_set_string(object, "state", condition_names[status.condition]);
	json_set_u64(object, "size", cached->host.medium.size);
	json_set_u64(object, "used_bytes", status.used_bytes);
	json_set_u64(object, "dirty_bytes", status.dirty_bytes);
	json_set_u64(object, "dirty_requests", status.dirty_requests);
	json_set_bool(object, "clean", status.empty);
	if (*status.trouble)
		json_set_string(object, "trouble", status.trouble);
	return object;
}

static void list(struct call *call, void *context)
{
	const struct served *served = context;
	json_object *caches = json_object_new_array();
	const struct cached *cached = NULL;

	while ((cached = cached_next(served->catalog, cached))) {
		if (cached->cache)
			json_object_array_add(caches, describe_cache(cached));
	}
	json_set(call->result, "caches", caches);
	call_finish(call, 0);
}

/* Steps keep what they have learnt in the result, which the call frees. */

static const char *identity_of(const struct errand *errand)
{
	return json_get_string(errand->call->result, "identity") ?: "";
}

static const struct cached *cached_of(const struct errand *errand)
{
	return cached_find(errand->served->catalog, identity_of(errand));
}

static bool has_proxy(const struct errand *errand)
{
	return proxy_find(errand->served->catalog, identity_of(errand));
}

static void note_identity(struct errand *errand, json_object *from)
{
	json_set_string(errand->call->result, "identity",
			json_get_string(from, "identity"));
}

/* Finds a cache without the cluster, by what it was enabled with. */
static const struct cached *recall(const struct errand *errand)
{
	const struct cached *cached = NULL;

	while ((cached = cached_next(errand->served->catalog, cached))) {
		const struct remote_options where =
			whereabouts_options(cached->whereabouts);

		if (!strcmp(where.address, errand->address) &&
		    !strcmp(where.connection ?: "", errand->connection ?: ""))
			break;
	}
	return cached;
}

/*
 * Once an image has been removed and made anew, nothing but the name leads to
 * the old one's cache. One that is still writing back has only been renamed.
 */
static void fall_back_on_name(struct errand *errand)
{
	const struct cached *old = recall(errand);
	struct cache_status status;

	if (!old || !old->cache || cached_of(errand) ||
	    json_get(errand->request.json, "cached_on"))
		return;
	status = cache_status(old->cache);
	if (status.empty || status.condition >= CACHE_CONFLICT)
		note_identity(errand, old->whereabouts);
}

static void identified(struct errand *errand)
{
	const struct cached *recalled = recall(errand);

	if (!errand->err) {
		note_identity(errand, errand->request.json);
	} else if (recalled) {
		note_identity(errand, recalled->whereabouts);
		json_set_bool(errand->call->result, "unreached",
			      errand->err != -ENOENT);
	} else {
		errand_end(errand, errand->err);
		return;
	}
	errand->then(errand);
}

/* The cluster knows best, since the name may have passed to another image. */
static void identify(struct errand *errand, errand_fn *then)
{
	if (strchr(errand->address, '@')) {
		errand_end(errand,
			   fail(&errand->error, -EINVAL,
				"a snapshot has no cache: name its image"));
		return;
	}
	errand->then = then;
	errand->tolerated = ERRAND_ANY_ERROR;
	errand_ask(errand, ASK(REMOTE_DESCRIBE), identified);
}

/* Enabling */

static int check_size(struct errand *errand)
{
	const u64 size = json_get_u64(errand->call->params, "size");

	if (size >= CACHE_MIN_SIZE && size <= CACHE_MAX_SIZE)
		return 0;
	return fail(&errand->error, -EINVAL, "a cache takes from %s to %s",
		    size_text(CACHE_MIN_SIZE).text,
		    size_text(CACHE_MAX_SIZE).text);
}

static int check_count(struct errand *errand)
{
	const struct cached *cached = NULL;
	u32 count = 0;

	while ((cached = cached_next(errand->served->catalog, cached)))
		count++;
	if (count < CACHED_MAX_IMAGES)
		return 0;
	return fail(&errand->error, -EDQUOT,
		    "at most %d images can have a cache: disable one",
		    CACHED_MAX_IMAGES);
}

static int check_cacheable(struct errand *errand)
{
	const struct image_info *proxy =
		proxy_find(errand->served->catalog, identity_of(errand));
	json_object *image = errand->request.json;
	struct error *error = &errand->error;

	if (cached_of(errand))
		return fail(
			error, -EEXIST,
			"'%s' has a cache already, of %s: disable it first to change its size",
			errand->address,
			size_text(cached_of(errand)->host.medium.size).text);
	if (errand->err)
		return errand->err;
	if (!(json_get_u64(image, "features") & FEATURE_EXCLUSIVE_LOCK))
		return fail(
			error, -EINVAL,
			"a cache needs the lock of '%s' to keep other writers out: run 'rbd feature enable' with exclusive-lock",
			errand->address);
	if (json_get(image, "cached_on"))
		return ceph_refuse_marked(errand->address,
					  json_get_string(image, "cached_on"),
					  error);
	if (proxy && image_check_not_migrating(proxy, error))
		return -EBUSY;
	return check_count(errand);
}

static void add_cache(struct errand *errand)
{
	const u64 size = json_get_u64(errand->call->params, "size");
	const int err = check_cacheable(errand);
	json_object *whereabouts;

	if (err) {
		errand_end(errand, err);
		return;
	}
	whereabouts = whereabouts_of(errand->remote);
	json_set_string(whereabouts, "identity", identity_of(errand));
	errand_await(errand, errand_succeed);
	cached_add(errand->served->catalog, whereabouts,
		   ROUND_DOWN(size, BLOCK_BYTES), &errand->error, errand_resume,
		   errand);
}

static void begin_enabling(struct errand *errand)
{
	if (check_size(errand))
		errand_end(errand, -EINVAL);
	else
		identify(errand, add_cache);
}

static void enable(struct call *call, void *served)
{
	errand_start(call, served, begin_enabling);
}

/* Flushing */

/* Gives the cache, or NULL after it has ended the errand. */
static struct cache *working_cache(struct errand *errand)
{
	const struct cached *cached = cached_of(errand);
	struct cache_status status;

	if (!cached || !cached->cache) {
		errand_end(
			errand,
			fail(&errand->error, -ENOENT,
			     "'%s' has no cache on this machine: 'urbd persistent-cache ls' lists those that have",
			     errand->address));
		return NULL;
	}
	status = cache_status(cached->cache);
	if (status.condition != CACHE_CONFLICT &&
	    status.condition != CACHE_FAILED)
		return cached->cache;
	errand_end(errand,
		   fail(&errand->error,
			status.condition == CACHE_FAILED ? -EIO : -ESTALE, "%s",
			status.trouble));
	return NULL;
}

/* Whether all that @cache held when this was first asked has left it. */
static bool has_drained(struct errand *errand, struct cache *cache)
{
	const struct cache_status status = cache_status(cache);
	json_object *result = errand->call->result;
	u64 start, end;

	if (status.condition == CACHE_STARTING)
		return false;
	if (!json_get(result, "flush_end")) {
		json_set_u64(result, "flush_start", status.tail);
		json_set_u64(result, "flush_end", status.head);
		cache_hurry(cache, status.head);
	}
	start = json_get_u64(result, "flush_start");
	end = json_get_u64(result, "flush_end");
	if (status.tail >= end || status.empty)
		return true;
	call_percent(errand->call, 100 * (status.tail - start) / (end - start));
	return false;
}

static void await_drain(struct errand *errand)
{
	struct cache *cache = working_cache(errand);

	if (cache && has_drained(errand, cache))
		errand->then(errand);
	else if (cache)
		errand_pause(errand, await_drain);
}

void errand_flush_cache(struct errand *errand, const char *identity,
			errand_fn *then)
{
	const struct cached *cached =
		cached_find(errand->served->catalog, identity);

	if (!cached || !cached->cache) {
		then(errand);
		return;
	}
	json_set_string(errand->call->result, "identity", identity);
	errand->then = then;
	await_drain(errand);
}

static void begin_drain(struct errand *errand, errand_fn *then)
{
	const struct cached *cached = cached_of(errand);

	if (cached && cached->cache)
		cache_retry(cached->cache,
			    json_get_bool(errand->call->params, "force"));
	errand->then = then;
	await_drain(errand);
}

/* With nobody to write again, the lock and the mark are about to go. */
static void await_release(struct errand *errand)
{
	const struct cache *cache = working_cache(errand);
	const enum cache_condition awaited =
		has_proxy(errand) ? CACHE_ACTIVE : CACHE_UNUSED;

	if (!cache)
		return;
	if (cache_status(cache).condition == awaited ||
	    cache_status(cache).condition == CACHE_UNUSED)
		errand_succeed(errand);
	else
		errand_pause(errand, await_release);
}

static void flush_identified(struct errand *errand)
{
	const char *host = json_get_string(errand->request.json, "cached_on");

	if (host && !cached_of(errand))
		errand_end(errand, ceph_refuse_marked(errand->address, host,
						      &errand->error));
	else
		begin_drain(errand, await_release);
}

static void begin_flush(struct errand *errand)
{
	identify(errand, flush_identified);
}

static void flush(struct call *call, void *served)
{
	errand_start(call, served, begin_flush);
}

/* Disabling and invalidating */

static void await_removal(struct errand *errand)
{
	const struct cached *cached = cached_of(errand);

	if (cached && !cached->cache &&
	    !json_get_bool(errand->call->result, "unreached"))
		errand_pause(errand, await_removal);
	else
		errand_succeed(errand);
}

static void remove_cache(struct errand *errand)
{
	errand_await(errand, await_removal);
	cached_remove(cached_of(errand), &errand->error, errand_resume, errand);
}

static void await_disuse(struct errand *errand)
{
	struct cache *cache = working_cache(errand);

	if (!cache)
		return;
	cache_leave(cache);
	if (cache_status(cache).condition == CACHE_UNUSED)
		remove_cache(errand);
	else
		errand_pause(errand, await_disuse);
}

/* Writes wait only for what has come in during the first drain. */
static void disable_identified(struct errand *errand)
{
	fall_back_on_name(errand);
	begin_drain(errand, await_disuse);
}

static void begin_disabling(struct errand *errand)
{
	identify(errand, disable_identified);
}

static void disable(struct call *call, void *served)
{
	errand_start(call, served, begin_disabling);
}

static void remove_mark(struct errand *errand)
{
	errand_ask(errand, ASK(REMOTE_UNCLAIM), errand_succeed);
}

static void open_to_unmark(struct errand *errand)
{
	const struct remote_options options = {
		.address = errand->address,
		.connection = errand->connection,
		.identity = identity_of(errand),
		.despite_cache = true,
	};

	remote_free(errand->remote);
	errand->remote = remote_new(errand->served->sched, &options);
	errand_ask(errand, ASK(REMOTE_OPEN), remove_mark);
}

static void count_client(void *count, const struct opener *opener, bool locks)
{
	++*(u32 *)count;
}

static void discard(struct errand *errand)
{
	const struct image_info *proxy =
		proxy_find(errand->served->catalog, identity_of(errand));
	const struct cached *cached = cached_of(errand);
	u32 clients = 0;

	if (proxy)
		image_for_each_opener(proxy, count_client, &clients);
	if (clients)
		errand_end(
			errand,
			fail(&errand->error, -EBUSY,
			     "'%s' is in use, and would change under its users: unmap or disconnect it first",
			     errand->address));
	else if (cached && (proxy || !cached->cache))
		errand_pause(errand, discard);
	else if (cached)
		remove_cache(errand);
	else if (json_get(errand->request.json, "cached_on"))
		open_to_unmark(errand);
	else
		errand_succeed(errand);
}

static void invalidate_identified(struct errand *errand)
{
	fall_back_on_name(errand);
	discard(errand);
}

static void begin_invalidating(struct errand *errand)
{
	identify(errand, invalidate_identified);
}

static void invalidate(struct call *call, void *served)
{
	errand_start(call, served, begin_invalidating);
}

const struct method cache_methods[] = {
	{ "urbd.cache.Disable", disable, PARAMS(SPEC_PARAM) },
	{ "urbd.cache.Enable", enable,
	  PARAMS(SPEC_PARAM, { "size", PARAM_U64, true }) },
	{ "urbd.cache.Flush", flush,
	  PARAMS(SPEC_PARAM, { "force", PARAM_BOOL, false }) },
	{ "urbd.cache.Invalidate", invalidate, PARAMS(SPEC_PARAM) },
	{ "urbd.cache.List", list, NULL },
	{ 0 },
};
