// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "tests/support/cache-rig.h"

/* Something that takes time. */
struct event {
	struct timer timer;
	struct cache_rig *rig;
	struct io *io;
	u64 at, since;
	struct remote_call *call;
};

static struct cache_rig *rig_of(struct cache_host *host)
{
	return container_of(host, struct cache_rig, host);
}

static void later(struct event event, u64 delay, void (*fire)(struct timer *))
{
	struct event *copy = xzalloc(sizeof(*copy));

	*copy = event;
	copy->since = event.rig->sim.now;
	copy->timer.fire = fire;
	sched_timer(&event.rig->sim.sched, &copy->timer, delay);
}

static struct event take(struct timer *timer)
{
	struct event *kept = container_of(timer, struct event, timer);
	const struct event event = *kept;

	free(kept);
	return event;
}

static void transfer(u8 *bytes, struct io *io)
{
	if (io->op == IO_READ)
		memcpy(io->buf, bytes, io->length);
	else if (io->op == IO_WRITE)
		memcpy(bytes, io->buf, io->length);
	else if (io->op == IO_ZERO)
		memset(bytes, 0, io->length);
	io->run.length = io->length;
	io->run.hole = false;
}

/* The medium */

static void harden(struct cache_rig *rig, u64 block)
{
	memcpy(rig->flushed + block * BLOCK_BYTES,
	       rig->medium + block * BLOCK_BYTES, BLOCK_BYTES);
	rig->dirty_since[block] = 0;
}

static int run_locally(const struct event *event)
{
	struct cache_rig *rig = event->rig;
	struct io *io = event->io;
	const u64 first = event->at / BLOCK_BYTES;
	const u64 end = DIV_ROUND_UP(event->at + io->length, BLOCK_BYTES);

	if (rig->crashed ||
	    (rig->bad_block && rig->bad_block >= first && rig->bad_block < end))
		return -EIO;
	transfer(rig->medium + event->at, io);
	for (u64 i = first; i < end && io->op != IO_READ; i++) {
		rig->dirty_since[i] = rig->dirty_since[i] ?: rig->sim.now;
		if (io->fua)
			harden(rig, i);
	}
	for (u64 i = 0; io->op == IO_FLUSH && i < RIG_MEDIUM_BLOCKS; i++) {
		if (rig->dirty_since[i] && rig->dirty_since[i] <= event->since)
			harden(rig, i);
	}
	return 0;
}

static void medium_done(struct timer *timer)
{
	const struct event event = take(timer);

	event.io->done(event.io, run_locally(&event));
}

static void medium_submit(struct medium *medium, struct io *io, u64 at)
{
	struct cache_rig *rig =
		container_of(medium, struct cache_rig, host.medium);

	assert(at % IO_MAX_BYTES + io->length <= IO_MAX_BYTES &&
	       at + io->length <= medium->size);
	later((struct event){ .rig = rig, .io = io, .at = at },
	      sim_latency(&rig->sim), medium_done);
}

/* The cluster */

static u64 far_latency(struct cache_rig *rig)
{
	return 8 * sim_latency(&rig->sim);
}

static int run_abroad(struct cache_rig *rig, struct io *io, u64 at)
{
	if (rig->crashed)
		return -ESHUTDOWN;
	if (rng_one_in(&rig->sim.rng, rig->fence_one_in))
		rig->claimed = false;
	if (!rig->claimed)
		return -ENOLCK;
	assert(rig->marked && at + io->length <= RIG_IMAGE_BYTES);
	if (io->op == IO_WRITE || io->op == IO_ZERO) {
		if (rng_one_in(&rig->sim.rng, rig->fail_one_in))
			return -EIO;
		if (rig->arriving)
			rig->arriving(rig, io, at);
	}
	transfer(rig->image + at, io);
	return 0;
}

static int answer(struct cache_rig *rig, struct remote_call *call)
{
	if (rig->crashed)
		return -ESHUTDOWN;
	if (call->verb == REMOTE_OPEN) {
		call->remote->info.size = RIG_IMAGE_BYTES;
		return 0;
	}
	if (call->verb == REMOTE_CLAIM && call->resume &&
	    (rig->intruded || !rig->marked))
		return fail(call->error, -ESTALE, "another has written");
	assert(!rig->passing);
	rig->marked = rig->claimed = call->verb == REMOTE_CLAIM;
	rig->intruded = false;
	return 0;
}

static void cluster_done(struct timer *timer)
{
	const struct event event = take(timer);
	struct cache_rig *rig = event.rig;

	if (rig->away && !rig->crashed)
		later(event, 100 * MSEC, cluster_done);
	else if (event.call)
		remote_call_end(event.call, answer(rig, event.call));
	else
		remote_io_end(container_of(event.io, struct remote_io, io),
			      run_abroad(rig, event.io, event.at));
}

static void cluster_submit(struct remote *remote, struct remote_io *io)
{
	struct cache_rig *rig = remote->state;

	later((struct event){ .rig = rig, .io = &io->io, .at = io->at },
	      far_latency(rig), cluster_done);
}

static int cluster_call(struct remote *remote, struct remote_call *call)
{
	struct cache_rig *rig = remote->state;

	if (call->verb == REMOTE_CLOSE)
		return 0;
	later((struct event){ .rig = rig, .call = call }, far_latency(rig),
	      cluster_done);
	return -EINPROGRESS;
}

static const struct remote_ops cluster_ops = {
	.call = { [0 ... REMOTE_VERBS - 1] = cluster_call },
	.never_blocks = true,
	.submit = cluster_submit,
};

/* The cache's owner */

static struct remote *reach(struct cache_host *host)
{
	const struct remote_options options = { .address = host->address };
	struct cache_rig *rig = rig_of(host);

	rig->remote = remote_new_with(&rig->sim.sched, &cluster_ops, &options);
	rig->remote->state = rig;
	return rig->remote;
}

static void settled(struct remote *remote)
{
	((struct cache_rig *)remote->state)->snapshots++;
}

static void resized(struct cache_host *host, u64 size)
{
	assert(size <= RIG_IMAGE_BYTES);
}

static bool in_use(struct cache_host *host)
{
	return rig_of(host)->in_use;
}

static void passed(struct timer *timer)
{
	const struct event event = take(timer);

	assert(!event.rig->marked || event.rig->crashed);
	event.rig->passing--;
	transfer(event.rig->image + event.at, event.io);
	event.io->done(event.io, 0);
}

static void pass(struct cache_host *host, struct io *io, u64 at)
{
	struct cache_rig *rig = rig_of(host);

	rig->passing++;
	later((struct event){ .rig = rig, .io = io, .at = at },
	      far_latency(rig), passed);
}

static bool close_pass(struct cache_host *host)
{
	return !rig_of(host)->passing;
}

static void gone(struct cache_host *host)
{
	rig_of(host)->cache = NULL;
}

static const struct cache_ops host_ops = {
	.reach = reach,
	.settled = settled,
	.resized = resized,
	.in_use = in_use,
	.pass = pass,
	.close_pass = close_pass,
	.gone = gone,
};

static void start_cache(struct cache_rig *rig)
{
	rig->crashed = false;
	rig->cache = cache_new(&rig->sim.sched, &rig->host);
	cache_start(rig->cache);
}

static void ignore(enum report_level level, const char *line)
{
}

void cache_rig_start(struct cache_rig *rig, u64 seed)
{
	report_to(ignore);
	sim_init(&rig->sim, seed);
	rig->host = (struct cache_host){
		.medium = { medium_submit, CACHE_MIN_SIZE },
		.key = "key",
		.address = "ceph:rbd/disk",
		.ops = &host_ops,
		.memory = CACHE_MIN_MEMORY,
	};
	rig->in_use = true;
	start_cache(rig);
}

/* All that is in flight fails, so that the cache can free it. */
void cache_rig_stop(struct cache_rig *rig)
{
	rig->crashed = true;
	sim_sleep(&rig->sim, 3 * SEC);
	while (rig->cache && !cache_stop(rig->cache))
		sim_step(&rig->sim);
	if (rig->cache)
		cache_free(rig->cache);
	sim_sleep(&rig->sim, SEC);
	rig->claimed = false;
}

void cache_rig_crash(struct cache_rig *rig, enum sim_crash crash)
{
	const u64 lose_one_in = rng_scale(&rig->sim.rng, 64);

	cache_rig_stop(rig);
	for (u64 i = 0; i < RIG_MEDIUM_BLOCKS; i++) {
		if (!rig->dirty_since[i])
			continue;
		if (crash == SIM_POWER_CUT &&
		    rng_one_in(&rig->sim.rng, lose_one_in))
			memcpy(rig->medium + i * BLOCK_BYTES,
			       rig->flushed + i * BLOCK_BYTES, BLOCK_BYTES);
		harden(rig, i);
	}
	start_cache(rig);
}

struct awaited {
	struct io io;
	bool done;
	int err;
};

static void awaited_done(struct io *io, int err)
{
	struct awaited *awaited = container_of(io, struct awaited, io);

	awaited->done = true;
	awaited->err = err;
}

int cache_rig_io(struct cache_rig *rig, enum io_op op, u64 at, u64 length,
		 void *buf)
{
	struct awaited awaited = { .io = { .op = op,
					   .length = length,
					   .buf = buf,
					   .done = awaited_done } };

	cache_submit(rig->cache, &awaited.io, at);
	return sim_run_until(&rig->sim, &awaited.done) ? awaited.err :
							 -ETIMEDOUT;
}
