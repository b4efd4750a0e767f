// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "image/geometry.h"
#include "image/private.h"

/* A read this long counts wherever it lies, as each unit of a stripe does. */
#define LONG_READ (64 * KiB)
#define WORTH_A_TURN (16 * MiB)
/* A mounted filesystem or a database is never wholly silent. */
#define QUIET_IOPS 20
#define QUIET_BURST 8

static void start_looking(struct catalog *catalog)
{
	catalog->upkeep.since = sched_now(catalog->sched);
	catalog->upkeep.requests = catalog->watch.requests;
}

/* Since the last look. */
static bool was_quiet(struct catalog *catalog)
{
	const struct upkeep *upkeep = &catalog->upkeep;
	const u64 passed = sched_now(catalog->sched) - upkeep->since;
	const bool quiet = catalog->watch.requests - upkeep->requests <=
			   QUIET_BURST + passed / (SEC / QUIET_IOPS);

	start_looking(catalog);
	return quiet;
}

static void wait_for_quiet(struct catalog *catalog)
{
	struct upkeep *upkeep = &catalog->upkeep;

	if (!upkeep->period || upkeep->running || timer_is_set(&upkeep->timer))
		return;
	start_looking(catalog);
	sched_timer(catalog->sched, &upkeep->timer, upkeep->period);
}

static void extend(struct image *image, u64 first, u64 end, u64 bytes)
{
	struct read_trail *trail = &image->trail;

	trail->first = trail->bytes ? MIN(trail->first, first) : first;
	trail->end = MAX(trail->end, end);
	trail->bytes += bytes;
	if (trail->bytes < WORTH_A_TURN || list_linked(&trail->link))
		return;
	list_add_tail(&image->catalog->upkeep.wanted, &trail->link);
	wait_for_quiet(image->catalog);
}

void upkeep_note_read(const struct image_io *io)
{
	const struct opener *opener = io->opener;
	struct image *image = opener->image;
	const u64 start =
		(io->io.object << opener->layout.order) + io->io.offset;
	const u64 end = start + io->io.length;
	const bool follows = start == image->trail.next;

	image->trail.next = end;
	if ((!follows && io->io.length < LONG_READ) ||
	    !image->catalog->upkeep.period)
		return;
	if (same_layout(&opener->layout, &opener->face->info.storage))
		extend(image, start / BLOCK_BYTES,
		       DIV_ROUND_UP(end, BLOCK_BYTES), io->io.length);
	else
		extend(image, 0, UINT64_MAX, io->io.length);
}

static bool proceed(struct defragment *job)
{
	return job->catalog->upkeep.period && was_quiet(job->catalog);
}

static void take_turn(struct catalog *catalog);

/* An image that had to give way goes to the back. Any other is read anew. */
static void turn_ended(struct defragment *job, int err)
{
	struct catalog *catalog = job->catalog;
	struct upkeep *upkeep = &catalog->upkeep;
	struct image *image = roster_find(&catalog->by_uuid, upkeep->uuid);

	upkeep->running = false;
	if (image && err == -ECANCELED)
		extend(image, job->first, job->end, WORTH_A_TURN);
	if (err || !upkeep->period)
		wait_for_quiet(catalog);
	else
		take_turn(catalog);
}

static void take_turn(struct catalog *catalog)
{
	struct upkeep *upkeep = &catalog->upkeep;
	struct image *image =
		list_pop(&upkeep->wanted, struct image, trail.link);

	if (!image)
		return;
	upkeep->running = true;
	upkeep->job = (struct defragment){
		.first = image->trail.first,
		.end = image->trail.end,
		.proceed = proceed,
		.done = turn_ended,
		.error = &upkeep->error,
	};
	image->trail = (struct read_trail){ 0 };
	memcpy(upkeep->uuid, image->head.info.uuid, sizeof(upkeep->uuid));
	defragment_start(&upkeep->job, catalog, &image->head.info);
}

static void look(struct timer *timer)
{
	struct catalog *catalog =
		container_of(timer, struct catalog, upkeep.timer);

	if (was_quiet(catalog))
		take_turn(catalog);
	else if (!list_empty(&catalog->upkeep.wanted))
		wait_for_quiet(catalog);
}

void upkeep_start(struct catalog *catalog, u64 period)
{
	catalog->upkeep.period = period;
	catalog->upkeep.timer.fire = look;
	list_init(&catalog->upkeep.wanted);
}

bool upkeep_stop(struct catalog *catalog)
{
	catalog->upkeep.period = 0;
	timer_cancel(&catalog->upkeep.timer);
	return !catalog->upkeep.running;
}
