// SPDX-License-Identifier: GPL-2.0
/* Sending the journal's entries, and moving its tail: rules 1, 2 and 6. */
#include <stdlib.h>
#include <string.h>

#include "cache/private.h"

/* How many entries are being read from the journal, or sent, at a time. */
#define MAX_PARCELS 64
#define RETRY_DELAY SEC
/* Moving the tail costs a flush, so unless something waits for it, it lags. */
#define SAVE_DELAY SEC

enum parcel_state {
	PARCEL_FETCHING,
	PARCEL_DAMAGED,
	PARCEL_READY,
	PARCEL_SENT,
	PARCEL_ARRIVED,
};

struct parcel {
	struct cache *cache;
	struct list link;
	struct journal_entry *entry;
	enum parcel_state state;
	void *data;
	struct journal_io fetch;
	struct remote_io send;
	u64 sent_end; /* how far in the image its bytes may have landed */
	bool wiping;
};

void writeback_add(struct cache *cache, struct journal_entry *entry)
{
	overlay_add(&cache->overlay, entry);
	list_add_tail(&cache->queued, &entry->link);
	cache->nr_entries++;
	mempool_add(MEMPOOL_persistent_cache, 1, ENTRY_MEMORY);
	cache->dirty_requests++;
	cache->dirty_bytes += entry_data_bytes(entry);
	cache_poke(cache);
}

static void fetched(struct journal_io *io, int err)
{
	struct parcel *parcel = container_of(io, struct parcel, fetch);

	parcel->state = err ? PARCEL_DAMAGED : PARCEL_READY;
	if (err)
		cache_fail(parcel->cache, err, "read");
	cache_poke(parcel->cache);
}

static void pack(struct cache *cache, struct journal_entry *entry)
{
	struct parcel *parcel = xzalloc(sizeof(*parcel));

	parcel->cache = cache;
	parcel->entry = entry;
	parcel->state = entry->zero ? PARCEL_READY : PARCEL_FETCHING;
	list_add_tail(&cache->parcels, &parcel->link);
	cache->nr_parcels++;
	cache->parcel_bytes += entry_data_bytes(entry);
	mempool_add(MEMPOOL_persistent_cache, 1, entry_data_bytes(entry));
	if (entry->zero)
		return;
	parcel->data = xalloc_blocks(DIV_ROUND_UP(entry->length, BLOCK_BYTES));
	parcel->fetch.done = fetched;
	journal_read(&cache->journal, &parcel->fetch, entry, entry->at,
		     entry->length, parcel->data);
}

static void pack_next(struct cache *cache)
{
	struct journal_entry *entry;

	while (cache->nr_parcels < MAX_PARCELS &&
	       (entry = list_first(&cache->queued, struct journal_entry,
				   link)) &&
	       data_fits(cache, cache->parcel_bytes, entry_data_bytes(entry))) {
		list_shift(&cache->queued);
		pack(cache, entry);
	}
}

/* @parcel is the oldest. Gives its entry. */
static struct journal_entry *unpack(struct cache *cache, struct parcel *parcel)
{
	struct journal_entry *entry = parcel->entry;

	list_shift(&cache->parcels);
	cache->nr_parcels--;
	cache->parcel_bytes -= entry_data_bytes(entry);
	mempool_add(MEMPOOL_persistent_cache, -1, entry_data_bytes(entry));
	free(parcel->data);
	free(parcel);
	return entry;
}

static void returned(struct io *io, int err)
{
	struct parcel *parcel = container_of(io, struct parcel, send.io);
	struct cache *cache = parcel->cache;
	struct error error = { "" };

	if (err || parcel->wiping || parcel->sent_end > cache->limit)
		parcel->state = PARCEL_READY;
	else
		parcel->state = PARCEL_ARRIVED;
	if (!err && parcel->wiping)
		parcel->sent_end = parcel->send.at;
	if (claim_returned(cache, err) || cache->cut_off)
		return;
	if (err) {
		fail(&error, err,
		     "the cache of '%s' cannot write to the cluster, and keeps trying: %s",
		     cache->host->address, strerror(-err));
		sched_timer(cache->sched, &cache->pause, RETRY_DELAY);
	}
	if (err || !timer_is_set(&cache->pause))
		cache_complain(cache, error.text);
}

static void send_range(struct parcel *parcel, bool zero, u64 at, u64 end)
{
	parcel->state = PARCEL_SENT;
	parcel->send = (struct remote_io){
		.io = { .op = zero ? IO_ZERO : IO_WRITE,
			.length = end - at,
			.buf = parcel->data,
			.done = returned },
		.at = at,
	};
	claim_submit(parcel->cache, &parcel->send);
}

/*
 * What a shrink has cut off is left out. If it was on its way already, it may
 * have landed after the image grew again, so it is wiped first.
 */
static void send_parcel(struct parcel *parcel)
{
	struct cache *cache = parcel->cache;
	const struct journal_entry *entry = parcel->entry;
	const u64 size = cache->remote->info.size;
	const u64 stray_at = MAX(entry->at, cache->limit);
	const u64 stray_end = MIN(parcel->sent_end, size);

	parcel->wiping = stray_at < stray_end;
	if (parcel->wiping) {
		send_range(parcel, true, stray_at, stray_end);
		return;
	}
	parcel->sent_end =
		MIN(entry->at + entry->length, MIN(size, cache->limit));
	if (entry->at < parcel->sent_end) {
		send_range(parcel, entry->zero, entry->at, parcel->sent_end);
		return;
	}
	parcel->state = PARCEL_ARRIVED;
	cache_poke(cache);
}

void writeback_cut(struct cache *cache, u64 size)
{
	if (size >= cache->extent)
		return;
	cache->extent = size;
	cache->limit = MIN(cache->limit, size);
	cache->limited_until = cache->journal.head.position;
	cache_poke(cache);
}

static void send_in_order(struct cache *cache)
{
	struct parcel *parcel;

	list_for_each_entry(parcel, &cache->parcels, link) {
		const struct journal_entry *entry = parcel->entry;

		if (parcel->state >= PARCEL_SENT)
			continue;
		if (entry->barrier && parcel->link.prev != &cache->parcels)
			return; /* rule 1 */
		if (entry->after > cache->journal.tail.position) {
			cache->awaited = entry->after;
			return; /* rule 2 */
		}
		if (parcel->state != PARCEL_READY)
			return;
		send_parcel(parcel);
	}
}

static void collect_arrivals(struct cache *cache)
{
	struct parcel *parcel;

	while ((parcel = list_first(&cache->parcels, struct parcel, link)) &&
	       parcel->state == PARCEL_ARRIVED) {
		struct journal_entry *entry = unpack(cache, parcel);

		list_add_tail(&cache->arrived, &entry->link);
		cache->written = entry->end;
		cache->dirty_requests--;
		cache->dirty_bytes -= entry_data_bytes(entry);
		cache_poke(cache);
	}
}

static void forget(struct cache *cache, struct journal_entry *entry)
{
	overlay_remove(&cache->overlay, entry);
	cache->nr_entries--;
	mempool_add(MEMPOOL_persistent_cache, -1, ENTRY_MEMORY);
	free(entry);
}

static void forget_before(struct cache *cache, struct list *entries,
			  u64 position)
{
	struct journal_entry *entry;

	while ((entry = list_first(entries, struct journal_entry, link)) &&
	       entry->end.position <= position) {
		list_shift(entries);
		forget(cache, entry);
	}
}

static void saved(struct journal_io *io, int err)
{
	struct cache *cache = container_of(io, struct cache, save.io);

	cache->save.busy = false;
	cache_poke(cache);
	if (err) {
		cache->save.failed = true;
		cache_fail(cache, err, "write to");
		return;
	}
	cache->journal.tail = cache->save.tail;
	cache->journal.marked = cache->save.marked;
	cache->journal.limit = cache->save.limit;
	if (cache->save.limit == NO_LIMIT &&
	    cache->save.tail.position >= cache->limited_until)
		cache->limit = NO_LIMIT;
	forget_before(cache, &cache->arrived, cache->journal.tail.position);
}

static bool can_pass(const struct cache *cache, u64 position)
{
	return position > cache->journal.tail.position &&
	       position <= cache->written.position;
}

static bool tail_is_due(const struct cache *cache)
{
	const u64 lag = cache->written.position - cache->journal.tail.position;
	const bool full =
		!list_empty(&cache->writes) && list_empty(&cache->logging);

	if (!lag)
		return false;
	return can_pass(cache, cache->hurry) ||
	       can_pass(cache, cache->awaited) || full ||
	       lag >= journal_capacity(&cache->journal) / 8;
}

/* Behind damage there may be entries that a later start can read. */
static bool limit_is_spent(const struct cache *cache)
{
	return cache->limit != NO_LIMIT && !cache->failed &&
	       cache->written.position >= cache->limited_until;
}

static void save(struct cache *cache)
{
	if (cache->save.busy || cache->save.failed || cache->dropped ||
	    cache->cut_off)
		return;
	timer_cancel(&cache->laziness);
	cache->save.busy = true;
	cache->save.tail = cache->written;
	cache->save.marked = cache->marked;
	cache->save.limit = limit_is_spent(cache) ? NO_LIMIT : cache->limit;
	journal_save(&cache->journal, &cache->save.io, cache->save.tail,
		     cache->save.marked, cache->save.limit);
}

static void save_at_last(struct timer *timer)
{
	save(container_of(timer, struct cache, laziness));
}

void writeback_advance(struct cache *cache)
{
	collect_arrivals(cache);
	if (cache->dropped || cache->cut_off)
		return;
	if (cache->state == CLAIM_HELD && !timer_is_set(&cache->pause)) {
		pack_next(cache);
		send_in_order(cache);
	}
	if (cache->marked != cache->journal.marked ||
	    cache->limit != cache->journal.limit || limit_is_spent(cache) ||
	    tail_is_due(cache))
		save(cache);
	else if (cache->written.position > cache->journal.tail.position &&
		 !timer_is_set(&cache->laziness))
		sched_timer(cache->sched, &cache->laziness, SAVE_DELAY);
}

void writeback_init(struct cache *cache)
{
	list_init(&cache->queued);
	list_init(&cache->parcels);
	list_init(&cache->arrived);
	cache->laziness.fire = save_at_last;
	cache->save.io.done = saved;
}

void writeback_destroy(struct cache *cache)
{
	struct parcel *parcel;

	timer_cancel(&cache->laziness);
	forget_before(cache, &cache->arrived, UINT64_MAX);
	while ((parcel = list_first(&cache->parcels, struct parcel, link)))
		forget(cache, unpack(cache, parcel));
	forget_before(cache, &cache->queued, UINT64_MAX);
}
