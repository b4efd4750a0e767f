// SPDX-License-Identifier: GPL-2.0
/*
 * A request goes once none of its buckets is in debt, and then pays in full. So
 * one that is larger than a bucket still passes, and the next waits for it.
 */
#include <stdlib.h>
#include <string.h>

#include "image/private.h"

/* What an idle image saves up without a burst; it makes up for late timers. */
#define SLACK_SECONDS 0.05
/* Under a high limit, requests go many to a timer. */
#define SHORTEST_WAIT MSEC
#define LONGEST_WAIT (3600 * SEC)

struct bucket {
	double rate; /* a second; 0 for no limit */
	double room;
	double level;
};

/* The credit for bursts is in one bucket, and another bounds their rate. */
enum {
	SUSTAINED,
	PEAK,
	PACES
};

struct throttle {
	struct sched *sched;
	struct limits limits;
	struct bucket buckets[QOS_MEASURES][PACES];
	u64 filled; /* when */
	struct list queues[DIRECTIONS];
	struct timer timer;
};

/* Gives DIRECTIONS for a request that is neither counted nor limited. */
static enum direction direction_of(const struct image_io *io)
{
	if (io->opener->kind == OPENER_DAEMON)
		return DIRECTIONS;
	if (io->io.op == IO_READ)
		return DIRECTION_READ;
	return io->io.op == IO_WRITE || io->io.op == IO_ZERO ? DIRECTION_WRITE :
							       DIRECTIONS;
}

static u64 bytes_of(const struct image_io *io)
{
	return io->io.op == IO_ZERO ? 0 : io->io.length;
}

void traffic_count(struct traffic *traffic, const struct image_io *io, u64 now)
{
	const enum direction direction = direction_of(io);
	struct flow *flow = &traffic->flows[direction];

	if (direction == DIRECTIONS)
		return;
	flow->ops += !io->follows;
	flow->bytes += bytes_of(io);
	flow->pieces++;
	flow->nanoseconds += now - io->submitted;
}

static double cost(const struct image_io *io, enum qos_measure measure)
{
	const bool reads = io->io.op == IO_READ;

	if (measure == QOS_OPS ||
	    measure == (reads ? QOS_READ_OPS : QOS_WRITE_OPS))
		return !io->follows;
	if (measure == QOS_BYTES ||
	    measure == (reads ? QOS_READ_BYTES : QOS_WRITE_BYTES))
		return (double)bytes_of(io);
	return 0;
}

static void refill(struct throttle *throttle)
{
	const u64 now = sched_now(throttle->sched);
	const double seconds = (double)(now - throttle->filled) / SEC;

	throttle->filled = now;
	for (u32 measure = 0; measure < QOS_MEASURES; measure++) {
		for (u32 pace = 0; pace < PACES; pace++) {
			struct bucket *b = &throttle->buckets[measure][pace];

			b->level = MIN(b->level + seconds * b->rate, b->room);
		}
	}
}

/* In seconds. */
static double wait_for(const struct throttle *throttle,
		       const struct image_io *io)
{
	double longest = 0;

	for (u32 measure = 0; measure < QOS_MEASURES; measure++) {
		for (u32 pace = 0; pace < PACES; pace++) {
			const struct bucket *b =
				&throttle->buckets[measure][pace];

			if (b->level < 0 && cost(io, measure) > 0)
				longest = MAX(longest, -b->level / b->rate);
		}
	}
	return longest;
}

static void pay(struct throttle *throttle, const struct image_io *io)
{
	for (u32 measure = 0; measure < QOS_MEASURES; measure++) {
		for (u32 pace = 0; pace < PACES; pace++) {
			struct bucket *b = &throttle->buckets[measure][pace];

			if (b->rate > 0)
				b->level -= cost(io, measure);
		}
	}
}

/* The oldest that may go now. If there is none, sets the timer for the next. */
static struct image_io *next_to_go(struct throttle *throttle)
{
	struct image_io *oldest = NULL;
	u64 soonest = LONGEST_WAIT;
	bool waiting = false;

	for (u32 direction = 0; direction < DIRECTIONS; direction++) {
		struct image_io *io = list_first(&throttle->queues[direction],
						 struct image_io, task.link);
		const double wait = io ? wait_for(throttle, io) * SEC : 0;

		if (wait > 0)
			soonest = (u64)MIN((double)soonest, wait + 1);
		else if (io && (!oldest || io->submitted < oldest->submitted))
			oldest = io;
		waiting |= wait > 0;
	}
	if (waiting && !oldest)
		sched_timer(throttle->sched, &throttle->timer,
			    MAX(soonest, SHORTEST_WAIT));
	return oldest;
}

static void release(struct timer *timer)
{
	struct throttle *throttle = container_of(timer, struct throttle, timer);
	struct image_io *io;

	refill(throttle);
	while ((io = next_to_go(throttle))) {
		pay(throttle, io);
		list_del(&io->task.link);
		sched_defer(throttle->sched, &io->task);
	}
}

/*
 * A newcomer never overtakes: the other direction may be due but for its timer.
 */
bool traffic_hold(struct image *image, struct image_io *io,
		  void (*go)(struct task *task))
{
	struct throttle *throttle = image->traffic.throttle;
	const enum direction direction = direction_of(io);
	bool first;

	if (direction == DIRECTIONS)
		return false;
	io->task = (struct task){ .run = go };
	first = list_empty(&throttle->queues[direction]);
	list_add_tail(&throttle->queues[direction], &io->task.link);
	if (first)
		release(&throttle->timer);
	return true;
}

bool image_is_throttled(const struct opener *opener)
{
	const struct throttle *throttle = opener->image->traffic.throttle;

	return throttle && (!list_empty(&throttle->queues[DIRECTION_READ]) ||
			    !list_empty(&throttle->queues[DIRECTION_WRITE]));
}

static struct bucket full_bucket(double rate, double credit)
{
	const double room = MAX(credit, rate * SLACK_SECONDS);

	return (struct bucket){ rate, room, room };
}

/* As in rbd, a burst below its limit, or without one, is not heeded. */
static void set_buckets(struct bucket *buckets, const u64 *values)
{
	const double limit = (double)values[QOS_LIMIT];
	const double burst =
		limit > 0 && values[QOS_BURST] >= values[QOS_LIMIT] ?
			(double)values[QOS_BURST] :
			0;

	buckets[SUSTAINED] =
		full_bucket(limit, burst * (double)values[QOS_BURST_SECONDS]);
	buckets[PEAK] = full_bucket(burst, 0);
}

static struct throttle *throttle_new(struct sched *sched)
{
	struct throttle *throttle = xzalloc(sizeof(*throttle));

	throttle->sched = sched;
	throttle->timer.fire = release;
	for (u32 direction = 0; direction < DIRECTIONS; direction++)
		list_init(&throttle->queues[direction]);
	return throttle;
}

void traffic_limit(struct image *image, const struct limits *limits)
{
	struct throttle *throttle = image->traffic.throttle;
	bool limited = false;

	if (image->catalog->limits_lifted)
		return;
	for (u32 measure = 0; measure < QOS_MEASURES; measure++)
		limited |= limits->values[measure][QOS_LIMIT] != 0;
	if (!throttle && !limited)
		return;
	throttle = throttle ?: throttle_new(image->catalog->sched);
	image->traffic.throttle = throttle;
	for (u32 measure = 0; measure < QOS_MEASURES; measure++) {
		const u64 *values = limits->values[measure];

		if (memcmp(values, throttle->limits.values[measure],
			   sizeof(limits->values[measure])) != 0)
			set_buckets(throttle->buckets[measure], values);
	}
	throttle->limits = *limits;
	release(&throttle->timer);
	if (!limited)
		traffic_free(&image->traffic);
}

void traffic_free(struct traffic *traffic)
{
	if (traffic->throttle)
		timer_cancel(&traffic->throttle->timer);
	free(traffic->throttle);
	traffic->throttle = NULL;
}

void traffic_lift_limits(struct catalog *catalog)
{
	const struct limits none = { 0 };

	for (size_t i = 0; i < catalog->by_uuid.count; i++)
		traffic_limit(catalog->by_uuid.items[i], &none);
	catalog->limits_lifted = true;
}

void traffic_for_each(const struct catalog *catalog, const char *after,
		      bool (*visit)(void *arg, const char *spec,
				    const struct image_info *info,
				    const struct flow *flows),
		      void *arg)
{
	const struct roster *roster = &catalog->by_spec;

	for (size_t i = roster_after(roster, after ?: ""); i < roster->count;
	     i++) {
		const struct image *image = roster->items[i];
		const struct flow *flows = image->traffic.flows;

		if ((flows[DIRECTION_READ].pieces ||
		     flows[DIRECTION_WRITE].pieces) &&
		    !image->hidden && !image->is_stage &&
		    !image->head.info.trashed &&
		    !visit(arg, image->spec, &image->head.info, flows))
			break;
	}
}
