// SPDX-License-Identifier: GPL-2.0
/* The requests of a cached image's clients. */
#include <stdlib.h>
#include <string.h>

#include "cache/private.h"

struct request {
	struct cache *cache;
	struct list link;
	struct io *io;
	u64 at;
	int err;

	/* A write's or a flush's. */
	struct journal_io local;
	struct journal_entry *entry;
	bool logged;

	/* A read's. */
	u32 parts;
	u64 floor; /* the journal from here on must stay */
	bool again; /* the claim was lost meanwhile */
};

/* What a read gets from one entry, or from the remote. */
struct part {
	struct request *request;
	union {
		struct journal_io local;
		struct remote_io far;
	};
};

static void end(struct request *request, int err)
{
	struct io *io = request->io;

	cache_poke(request->cache);
	free(request);
	io->done(io, err);
}

static void flushed(struct journal_io *io, int err)
{
	struct request *request = container_of(io, struct request, local);

	if (err)
		cache_fail(request->cache, err, "flush");
	end(request, err);
}

static void flush(struct request *request)
{
	request->local.done = flushed;
	journal_flush(&request->cache->journal, &request->local);
}

/* Nothing behind a failed write counts, so those fail too. */
static void finish_write(struct request *request)
{
	struct cache *cache = request->cache;
	const u64 span = write_span(request->io);

	cache->logging_bytes -= span;
	mempool_add(MEMPOOL_persistent_cache, -1, span);
	if (request->err)
		cache_fail(cache, request->err, "write to");
	if (cache->failed) {
		free(request->entry);
		end(request, -EIO);
		return;
	}
	writeback_add(cache, request->entry);
	if (request->io->fua)
		flush(request);
	else
		end(request, 0);
}

static void logged(struct journal_io *io, int err)
{
	struct request *request = container_of(io, struct request, local);
	struct list *logging = &request->cache->logging;

	request->logged = true;
	request->err = err;
	while ((request = list_first(logging, struct request, link)) &&
	       request->logged) {
		list_shift(logging);
		finish_write(request);
	}
}

static u64 end_of(const struct request *request)
{
	return request->at + request->io->length;
}

static void start_write(struct request *request)
{
	struct cache *cache = request->cache;
	const u64 span = write_span(request->io);

	/* A shrink has overtaken it. */
	if (end_of(request) > cache->remote->info.size) {
		end(request, -EINVAL);
		return;
	}
	cache->extent = MAX(cache->extent, end_of(request));
	cache->logging_bytes += span;
	mempool_add(MEMPOOL_persistent_cache, 1, span);
	io_enter(request->io, STAGE_STORE);
	list_add_tail(&cache->logging, &request->link);
	request->local.done = logged;
	request->entry =
		journal_append(&cache->journal, &request->local, request->io,
			       request->at, cache->barrier);
	cache->barrier = request->io->fua;
}

static void put_part(struct request *request)
{
	if (--request->parts)
		return;
	list_del(&request->link);
	if (request->again)
		list_add_tail(&request->cache->others, &request->link);
	else
		end(request, request->err);
}

static void end_part(struct part *part, int err)
{
	struct request *request = part->request;

	cache_poke(request->cache);
	request->err = request->err ?: err;
	free(part);
	put_part(request);
}

static void read_locally(struct journal_io *io, int err)
{
	end_part(container_of(io, struct part, local), err);
}

static void read_abroad(struct io *io, int err)
{
	struct part *part = container_of(io, struct part, far.io);
	struct request *request = part->request;

	request->again |= claim_returned(request->cache, err);
	request->io->run = io->run;
	end_part(part, err);
}

/* @entry is NULL for what only the remote has. */
static void start_part(struct request *request,
		       const struct journal_entry *entry, u64 offset,
		       u64 length)
{
	struct part *part = xzalloc(sizeof(*part));
	const enum io_op op = request->io->op;
	void *buf = op == IO_READ ? (u8 *)request->io->buf + offset : NULL;

	part->request = request;
	request->parts++;
	if (entry) {
		part->local.done = read_locally;
		journal_read(&request->cache->journal, &part->local, entry,
			     request->at + offset, length, buf);
		return;
	}
	part->far.io = (struct io){
		.op = op, .length = length, .buf = buf, .done = read_abroad
	};
	part->far.at = request->at + offset;
	claim_submit(request->cache, &part->far);
}

/* As overlay_find(), under rule 6. */
static const struct journal_entry *find_entry(const struct cache *cache, u64 at,
					      u64 *length)
{
	if (at >= cache->limit)
		return NULL;
	*length = MIN(*length, cache->limit - at);
	return overlay_find(&cache->overlay, at, length);
}

static void gather(struct request *request)
{
	const struct io *io = request->io;

	for (u64 offset = 0, length; offset < io->length; offset += length) {
		const struct journal_entry *entry;

		length = io->length - offset;
		entry = find_entry(request->cache, request->at + offset,
				   &length);
		if (entry && entry->zero)
			memset((u8 *)io->buf + offset, 0, length);
		else
			start_part(request, entry, offset, length);
	}
}

static void find_extent(struct request *request)
{
	struct io *io = request->io;
	u64 length = io->length;
	const struct journal_entry *entry =
		find_entry(request->cache, request->at, &length);

	io->run.length = length;
	if (entry)
		io->run.hole = entry->zero;
	else
		start_part(request, NULL, 0, length);
}

static void start_read(struct request *request)
{
	struct cache *cache = request->cache;

	request->floor = cache->journal.tail.position;
	request->parts = 1;
	request->again = false;
	request->err = 0;
	list_add_tail(&cache->reading, &request->link);
	if (request->io->op == IO_READ)
		gather(request);
	else
		find_extent(request);
	put_part(request);
}

static bool has_room(const struct cache *cache, const struct io *write)
{
	const struct request *reader =
		list_first(&cache->reading, struct request, link);

	return entries_fit(cache) &&
	       data_fits(cache, cache->logging_bytes, write_span(write)) &&
	       journal_has_room(&cache->journal, write,
				reader ? reader->floor :
					 cache->journal.tail.position);
}

static bool is_write(const struct io *io)
{
	return io->op == IO_WRITE || io->op == IO_ZERO;
}

static int refusal(const struct cache *cache)
{
	if (cache->cut_off)
		return -ESHUTDOWN;
	return cache->failed || cache->state == CLAIM_REFUSED ? -EIO : 0;
}

/* Reads hold back for a write that waits to close that way. */
static bool passes(const struct cache *cache, const struct io *io)
{
	if (cache->state != CLAIM_NONE)
		return false;
	return cache->leaving || cache->dropped ||
	       (!is_write(io) && list_empty(&cache->writes));
}

static bool may_start(const struct cache *cache, const struct request *request)
{
	const struct io *io = request->io;

	if (cache->state != CLAIM_HELD || cache->dropped) /* rule 3 */
		return false;
	if (is_write(io))
		return !cache->leaving && has_room(cache, io) &&
		       end_of(request) <= cache->limit; /* rule 6 */
	return !cache->leaving || !cache_is_empty(cache);
}

/* Starts the first of @queue. Gives false if that has to wait. */
static bool admit(struct cache *cache, struct list *queue)
{
	struct request *request =
		container_of(queue->next, struct request, link);
	struct io *io = request->io;
	const int err = cache->dropped ? 0 : refusal(cache);
	const bool flushes = io->op == IO_FLUSH && !cache->dropped;

	if (!err && !flushes && !passes(cache, io) &&
	    !may_start(cache, request))
		return false;
	list_shift(queue);
	if (err) {
		end(request, err);
	} else if (flushes) {
		cache->barrier = true;
		flush(request);
	} else if (passes(cache, io)) {
		cache->host->ops->pass(cache->host, io, request->at);
		free(request);
	} else if (is_write(io)) {
		start_write(request);
	} else {
		start_read(request);
	}
	return true;
}

void requests_advance(struct cache *cache)
{
	while (!list_empty(&cache->others) && admit(cache, &cache->others))
		;
	while (!list_empty(&cache->writes) && admit(cache, &cache->writes))
		;
}

void requests_refuse_writes(struct cache *cache, int err)
{
	struct request *request;
	struct list refused;

	list_take(&refused, &cache->writes);
	while ((request = list_pop(&refused, struct request, link)))
		end(request, err);
}

void cache_submit(struct cache *cache, struct io *io, u64 at)
{
	struct request *request = xzalloc(sizeof(*request));

	*request = (struct request){ .cache = cache, .io = io, .at = at };
	list_add_tail(is_write(io) ? &cache->writes : &cache->others,
		      &request->link);
	cache_poke(cache);
}
