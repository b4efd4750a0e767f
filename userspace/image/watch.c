// SPDX-License-Identifier: GPL-2.0
#include "base/counter.h"
#include "base/text.h"
#include "image/private.h"

/* A stalled device must not flood the log. */
#define LOG_PAUSE SEC

static const char *const op_names[] = {
	[IO_READ] = "read",	      [IO_WRITE] = "write",
	[IO_ZERO] = "discard",	      [IO_FLUSH] = "flush",
	[IO_EXTENT] = "status query",
};

static const char *const stage_names[] = {
	[STAGE_QOS] = "a QoS limit",
	[STAGE_PAUSE] = "a change to the image",
	[STAGE_LOCK] = "the exclusive lock",
	[STAGE_STORE] = "its store's thread",
	[STAGE_REMOTE] = "a remote image",
	[STAGE_OVERLAP] = "an overlapping write",
	[STAGE_INDEX] = "the index",
	[STAGE_ROOM] = "room in the store or its log",
	[STAGE_DEVICE] = "the device",
	[STAGE_BARRIER] = "a barrier",
};

static void describe(const struct image_io *io, u64 now, struct error *text)
{
	fail(text, 0, "a %s of '%s' waited %llu ms, last for %s",
	     io->io.op < ARRAY_SIZE(op_names) ? op_names[io->io.op] : "request",
	     io->opener->image->spec, (now - io->submitted) / MSEC,
	     stage_names[io->stage]);
}

static void log_the_others(struct watch *watch)
{
	if (watch->unlogged)
		report(REPORT_WARNING, "more requests were slow: %llu",
		       watch->unlogged);
	watch->unlogged = 0;
}

static void found_slow(struct watch *watch, struct image_io *io, u64 now)
{
	struct error text;

	list_del(&io->watched);
	list_add_tail(&watch->slow, &io->watched);
	io->slow = true;
	count_up(COUNT_image_slow_requests, 1);
	if (now < watch->quiet_until) {
		watch->unlogged++;
		return;
	}
	describe(io, now, &text);
	log_the_others(watch);
	report(REPORT_WARNING, "slow request: %s", text.text);
	watch->quiet_until = now + LOG_PAUSE;
}

static void look(struct timer *timer)
{
	struct catalog *catalog =
		container_of(timer, struct catalog, watch.timer);
	struct watch *watch = &catalog->watch;
	const u64 now = sched_now(catalog->sched);
	struct image_io *io;
	u64 due;

	while ((io = list_first(&watch->young, struct image_io, watched)) &&
	       io->submitted + watch->limit <= now)
		found_slow(watch, io, now);
	if (now >= watch->quiet_until)
		log_the_others(watch);
	if (!io && !watch->unlogged)
		return;
	due = MIN(io ? io->submitted + watch->limit : UINT64_MAX,
		  watch->unlogged ? watch->quiet_until : UINT64_MAX);
	sched_timer(catalog->sched, timer, due - now);
}

void watch_init(struct watch *watch)
{
	list_init(&watch->young);
	list_init(&watch->slow);
	watch->timer.fire = look;
}

void catalog_set_slow_limit(struct catalog *catalog, u64 nanoseconds)
{
	catalog->watch.limit = nanoseconds;
}

void watch_begin(struct image_io *io)
{
	struct catalog *catalog = io->opener->image->catalog;
	struct watch *watch = &catalog->watch;

	io->submitted = sched_now(catalog->sched);
	io->io.stage = &io->stage;
	io->slow = false;
	watch->requests++;
	io_enter(&io->io, STAGE_QOS);
	list_add_tail(&watch->young, &io->watched);
	if (watch->limit && (!timer_is_set(&watch->timer) ||
			     watch->timer.due > io->submitted + watch->limit))
		sched_timer(catalog->sched, &watch->timer, watch->limit);
}

static void count_success(const struct io *io, u64 took)
{
	switch (io->op) {
	case IO_READ:
		count_up(COUNT_image_read_bytes, io->length);
		count_time(TIME_image_read, took);
		break;
	case IO_WRITE:
		count_up(COUNT_image_write_bytes, io->length);
		count_time(TIME_image_write, took);
		break;
	case IO_ZERO:
		count_up(COUNT_image_zero_bytes, io->length);
		count_time(TIME_image_zero, took);
		break;
	case IO_FLUSH:
		count_time(TIME_image_flush, took);
		break;
	case IO_EXTENT:
		break;
	}
}

void watch_end(struct image_io *io, int err)
{
	struct image *image = io->opener->image;
	struct watch *watch = &image->catalog->watch;
	const u64 now = sched_now(image->catalog->sched);

	if (!list_linked(&io->watched))
		return;
	/* The thread itself may have been waiting, and the timer with it. */
	if (watch->limit && !io->slow && now - io->submitted >= watch->limit)
		found_slow(watch, io, now);
	list_del(&io->watched);
	if (err) {
		count_up(COUNT_image_errors, 1);
		return;
	}
	count_success(&io->io, now - io->submitted);
	traffic_count(&image->traffic, io, now);
}

bool catalog_slow_request(const struct catalog *catalog, struct error *text)
{
	const struct image_io *io =
		list_first(&catalog->watch.slow, struct image_io, watched);

	if (io)
		describe(io, sched_now(catalog->sched), text);
	return io;
}
