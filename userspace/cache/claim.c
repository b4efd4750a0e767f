// SPDX-License-Identifier: GPL-2.0
/* Getting the image's lock and marking it, and letting it go: rules 3 to 5. */
#include "cache/private.h"

#define RETRY_DELAY SEC
#define PASS_DELAY (10 * MSEC)

static bool expects_writes(const struct cache *cache)
{
	return !cache->leaving && !cache->stopping &&
	       cache->host->ops->in_use(cache->host);
}

static bool is_needed(const struct cache *cache)
{
	return !cache->dropped &&
	       (!cache_is_empty(cache) || expects_writes(cache));
}

/* Whether it matters that nobody else has had the lock. */
static bool resumes(const struct cache *cache)
{
	return !cache->forced && (!cache_is_empty(cache) || cache->was_fenced);
}

static void enter(struct cache *cache, enum claim_state state)
{
	if (state != CLAIM_HELD) {
		remote_free(cache->remote);
		cache->remote = NULL;
		cache->settling = false;
	}
	if (state == CLAIM_NONE)
		cache->marked = false;
	if (state == CLAIM_NONE || state == CLAIM_HELD)
		cache->was_fenced = false;
	if (state != CLAIM_WANTED)
		cache->forced = false;
	cache->state = state;
	cache_poke(cache);
}

static void ask(struct cache *cache, enum remote_verb verb,
		void (*done)(struct remote_call *call, int err))
{
	cache->state = CLAIM_CALLING;
	cache->call = (struct remote_call){ .verb = verb,
					    .key = cache->host->key,
					    .resume = resumes(cache),
					    .error = &cache->error,
					    .done = done };
	remote_call(cache->remote, &cache->call);
}

/* Waiting does not help against these. A faulty ceph.conf may be mended. */
static bool is_final(const struct cache *cache, int err)
{
	return err == -ENOENT || err == -ESTALE || err == -EBUSY ||
	       (err == -EINVAL && cache->call.verb != REMOTE_OPEN);
}

static void call_failed(struct cache *cache, int err)
{
	if (err == -ESHUTDOWN)
		cache->cut_off = true;
	else
		cache_complain(cache, cache->error.text);
	if (cache->dropped || (is_final(cache, err) && !is_needed(cache))) {
		enter(cache, CLAIM_NONE);
	} else if (is_final(cache, err)) {
		enter(cache, CLAIM_REFUSED);
	} else {
		enter(cache, CLAIM_WANTED);
		sched_timer(cache->sched, &cache->pause, RETRY_DELAY);
	}
}

static void let_go(struct remote_call *call, int err)
{
	struct cache *cache = container_of(call, struct cache, call);

	if (err)
		call_failed(cache, err);
	else
		enter(cache, CLAIM_NONE);
}

static void resized(struct remote *remote, u64 least)
{
	struct cache *cache = remote->owner;

	writeback_cut(cache, least);
	if (!cache->dropped)
		cache->host->ops->resized(cache->host, remote->info.size);
}

static void claimed(struct remote_call *call, int err)
{
	struct cache *cache = container_of(call, struct cache, call);

	if (!err) {
		cache_complain(cache, "");
		enter(cache, CLAIM_HELD);
		resized(cache->remote, cache->remote->info.size);
	} else if (is_final(cache, err) && cache_is_empty(cache) &&
		   !call->resume) {
		/* As without a cache, only the writes fail. */
		cache_complain(cache, cache->error.text);
		requests_refuse_writes(cache, -EPERM);
		ask(cache, REMOTE_UNCLAIM, let_go);
	} else {
		call_failed(cache, err);
	}
}

static void opened(struct remote_call *call, int err)
{
	struct cache *cache = container_of(call, struct cache, call);

	if (err) {
		call_failed(cache, err);
	} else if (is_needed(cache)) {
		ask(cache, REMOTE_CLAIM, claimed);
	} else {
		cache_complain(cache, "");
		ask(cache, REMOTE_UNCLAIM, let_go);
	}
}

static void settle(struct remote *remote)
{
	struct cache *cache = remote->owner;

	cache->settling = true;
	cache->settle_at = cache->journal.head.position;
	cache_poke(cache);
}

static void reach(struct cache *cache)
{
	cache->remote = cache->host->ops->reach(cache->host);
	cache->remote->owner = cache;
	cache->remote->resized = resized;
	cache->remote->settle = settle;
	ask(cache, REMOTE_OPEN, opened);
}

static void want(struct cache *cache)
{
	if (!cache->host->ops->close_pass(cache->host)) {
		sched_timer(cache->sched, &cache->pause, PASS_DELAY);
		return;
	}
	cache->marked = true;
	enter(cache, CLAIM_WANTED);
}

static bool mark_is_noted(const struct cache *cache)
{
	return cache->journal.marked && !cache->save.busy;
}

static void hold(struct cache *cache)
{
	if (!expects_writes(cache))
		cache->hurry = cache->journal.head.position;
	if (!is_needed(cache) && !cache->abroad && list_empty(&cache->reading))
		ask(cache, REMOTE_UNCLAIM, let_go);
}

static void answer_snapshot(struct cache *cache)
{
	if (!cache->settling ||
	    (cache->written.position < cache->settle_at && !cache->dropped))
		return;
	cache->settling = false;
	cache->host->ops->settled(cache->remote);
}

void claim_advance(struct cache *cache)
{
	answer_snapshot(cache);
	if (cache->cut_off && cache->dropped && !cache->abroad &&
	    cache->state != CLAIM_CALLING)
		enter(cache, CLAIM_NONE);
	if (cache->cut_off || timer_is_set(&cache->pause))
		return;
	switch (cache->state) {
	case CLAIM_NONE:
		if (!list_empty(&cache->writes))
			want(cache);
		break;
	case CLAIM_WANTED:
		if (mark_is_noted(cache) || cache->dropped) /* rule 4 */
			reach(cache);
		break;
	case CLAIM_CALLING:
		break;
	case CLAIM_HELD:
		hold(cache);
		break;
	case CLAIM_LOST:
		if (!cache->abroad)
			enter(cache, CLAIM_WANTED);
		break;
	case CLAIM_REFUSED:
		if (!is_needed(cache))
			enter(cache, CLAIM_WANTED);
	}
}

void claim_submit(struct cache *cache, struct remote_io *io)
{
	cache->abroad++;
	remote_submit(cache->remote, io);
}

bool claim_returned(struct cache *cache, int err)
{
	cache->abroad--;
	cache->cut_off |= err == -ESHUTDOWN;
	cache_poke(cache);
	if (err != -ENOLCK && err != -EPERM)
		return false;
	cache->state = CLAIM_LOST;
	cache->was_fenced = true;
	sched_timer(cache->sched, &cache->pause, RETRY_DELAY);
	return true;
}
