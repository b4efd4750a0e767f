// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "cache/private.h"

void cache_complain(struct cache *cache, const char *text)
{
	if (cache->failed || !strcmp(cache->trouble.text, text))
		return;
	fail(&cache->trouble, 0, "%s", text);
	if (*text)
		report(REPORT_ERROR, "%s", text);
}

void cache_fail(struct cache *cache, int err, const char *action)
{
	struct error error;

	fail(&error, err,
	     "cannot %s the cache of '%s': %s; see 'urbd health', and then restart the daemon, or give up the cache's data with 'urbd persistent-cache invalidate'",
	     action, cache->host->address, strerror(-err));
	cache_complain(cache, error.text);
	cache->failed = true;
}

static bool is_quiet(const struct cache *cache)
{
	return !cache->journal.busy && !cache->abroad &&
	       cache->state != CLAIM_CALLING;
}

static void advance(struct task *task)
{
	struct cache *cache = container_of(task, struct cache, advance);
	struct cache_host *host = cache->host;

	if (!cache->loaded)
		return;
	requests_advance(cache);
	claim_advance(cache);
	writeback_advance(cache);
	if (cache->dropped && cache->state == CLAIM_NONE && is_quiet(cache)) {
		cache_free(cache);
		host->ops->gone(host);
	}
}

void cache_poke(struct cache *cache)
{
	sched_defer(cache->sched, &cache->advance);
}

static void pause_over(struct timer *timer)
{
	cache_poke(container_of(timer, struct cache, pause));
}

static void stay(struct timer *timer)
{
	struct cache *cache = container_of(timer, struct cache, stay);

	cache->leaving = false;
	cache_poke(cache);
}

struct cache *cache_new(struct sched *sched, struct cache_host *host)
{
	struct cache *cache = xzalloc(sizeof(*cache));

	cache->host = host;
	cache->sched = sched;
	cache->advance.run = advance;
	cache->pause.fire = pause_over;
	cache->stay.fire = stay;
	cache->journal.medium = &host->medium;
	cache->journal.limit = NO_LIMIT;
	cache->barrier = true;
	list_init(&cache->writes);
	list_init(&cache->others);
	list_init(&cache->logging);
	list_init(&cache->reading);
	writeback_init(cache);
	return cache;
}

static void found(void *arg, struct journal_entry *entry)
{
	struct cache *cache = arg;

	cache->extent = MAX(cache->extent, entry->at + entry->length);
	writeback_add(cache, entry);
}

static void loaded(void *arg, int err)
{
	struct cache *cache = arg;

	if (err)
		cache_fail(cache, err, "read");
	cache->loaded = true;
	cache->written = cache->journal.tail;
	cache->limit = cache->journal.limit;
	cache->limited_until = cache->journal.head.position;
	cache->marked = cache->journal.marked ||
			cache->journal.head.position > cache->written.position;
	if (cache->marked)
		cache->state = CLAIM_WANTED;
	cache_poke(cache);
}

void cache_start(struct cache *cache)
{
	journal_load(&cache->journal, found, loaded, cache);
}

/* Closing the image would give up its lock, and so the proof of rule 5. */
bool cache_stop(struct cache *cache)
{
	if (!cache->stopping)
		cache_poke(cache);
	cache->stopping = true;
	if (!is_quiet(cache) || list_linked(&cache->advance.link))
		return false;
	cache->cut_off |= cache->state != CLAIM_HELD || cache->failed;
	return cache->cut_off;
}

void cache_free(struct cache *cache)
{
	task_cancel(&cache->advance);
	timer_cancel(&cache->pause);
	timer_cancel(&cache->stay);
	writeback_destroy(cache);
	remote_free(cache->remote);
	free(cache);
}

void cache_drop(struct cache *cache)
{
	cache->dropped = true;
	cache_retry(cache, false);
}

static enum cache_condition condition(const struct cache *cache)
{
	if (!cache->loaded)
		return CACHE_STARTING;
	if (cache->failed)
		return CACHE_FAILED;
	if (cache->state == CLAIM_REFUSED)
		return CACHE_CONFLICT;
	if (cache->state == CLAIM_HELD)
		return CACHE_ACTIVE;
	return cache->state == CLAIM_NONE ? CACHE_UNUSED : CACHE_CONNECTING;
}

struct cache_status cache_status(const struct cache *cache)
{
	const struct journal *journal = &cache->journal;

	return (struct cache_status){
		.condition = condition(cache),
		.empty = cache->loaded && cache_is_empty(cache),
		.dirty_bytes = cache->dirty_bytes,
		.dirty_requests = cache->dirty_requests,
		.used_bytes = journal->head.position - journal->tail.position,
		.head = journal->head.position,
		.tail = journal->tail.position,
		.trouble = cache->trouble.text,
	};
}

void cache_hurry(struct cache *cache, u64 position)
{
	cache->hurry = MAX(cache->hurry, position);
	cache_poke(cache);
}

void cache_retry(struct cache *cache, bool force)
{
	if (cache->state == CLAIM_REFUSED) {
		cache->state = CLAIM_WANTED;
		cache->forced = force;
	}
	timer_cancel(&cache->pause);
	cache_poke(cache);
}

void cache_leave(struct cache *cache)
{
	cache->leaving = true;
	sched_timer(cache->sched, &cache->stay, SEC);
	cache_poke(cache);
}
