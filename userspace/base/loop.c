// SPDX-License-Identifier: GPL-2.0
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/engine.h"
#include "base/helpers.h"
#include "base/loop.h"
#include "base/mailbox.h"
#include "base/spin.h"

/* The longest run of waits that go straight to sleep after spins in vain. */
#define MAX_SPIN_PAUSE 64
#define SPIN_PER_WORK 4
#define MAX_SPIN (2 * MSEC)

struct loop {
	struct engine *engine;
	bool has_ring;
	struct sched sched;
	struct list blocking; /* tasks */

	struct mailbox *mailbox;
	struct helpers *helpers;
	struct loop_op jobs_op;
	u64 jobs_count;

	/* io_uring_prep_*() may clear user_data, so it is set afterwards. */
	struct io_uring_sqe *open_sqe;
	struct loop_op *open_op;

	u64 spin;
	u64 woke; /* when the last wait ended */
	u64 work; /* the usual time from then to the next wait */
	u32 spin_pause;
	u32 spin_skips;

	struct iovec pinned[ENGINE_PINS];
	u32 nr_pinned; /* no slot from here on is in use */
};

static atomic_bool ring_forbidden;

static u64 loop_now(struct sched *sched)
{
	return clock_now();
}

static void loop_post(struct sched *sched, struct task *task)
{
	mailbox_post(container_of(sched, struct loop, sched)->mailbox, task);
}

static void loop_start_job(struct sched *sched, enum lane lane, struct job *job)
{
	helpers_start(container_of(sched, struct loop, sched)->helpers, lane,
		      job);
}

static void seal_sqe(struct loop *loop)
{
	if (loop->open_sqe)
		io_uring_sqe_set_data(loop->open_sqe, loop->open_op);
	loop->open_sqe = NULL;
}

struct io_uring_sqe *loop_sqe(struct loop *loop, struct loop_op *op)
{
	seal_sqe(loop);
	loop->open_sqe = loop->engine->ops->next_sqe(loop->engine);
	loop->open_op = op;
	return loop->open_sqe;
}

void loop_cancel(struct loop *loop, struct loop_op *op)
{
	io_uring_prep_cancel(loop_sqe(loop, NULL), op, 0);
}

static void watch_jobs(struct loop *loop)
{
	io_uring_prep_read(loop_sqe(loop, &loop->jobs_op),
			   helpers_fd(loop->helpers), &loop->jobs_count,
			   sizeof(loop->jobs_count), 0);
}

static void jobs_done(struct loop_op *op, int result)
{
	struct loop *loop = container_of(op, struct loop, jobs_op);

	watch_jobs(loop);
	helpers_finish(loop->helpers);
}

void loop_forbid_ring(void)
{
	ring_forbidden = true;
}

bool loop_has_ring(const struct loop *loop)
{
	return loop->has_ring;
}

static int start_engine(struct loop *loop, struct error *error)
{
	int err;

	if (!ring_forbidden) {
		err = ring_engine_create(&loop->engine);
		loop->has_ring = !err;
		if (!err)
			return 0;
		report(REPORT_WARNING,
		       "cannot use io_uring (%s), so using libaio and epoll; allow it (see the sysctl kernel.io_uring_disabled, and a container's seccomp profile), or set bdev_ioring = false",
		       strerror(-err));
		loop_forbid_ring();
	}
	err = epoll_engine_create(&loop->engine);
	return err ? fail(error, err, "cannot use epoll: %s", strerror(-err)) :
		     0;
}

int loop_create(u64 spin, struct loop **out, struct error *error)
{
	struct loop *loop = xzalloc(sizeof(*loop));
	cpu_set_t cpus;
	int err = start_engine(loop, error);

	if (err)
		goto free_loop;
	err = helpers_create(&loop->helpers, error);
	if (err)
		goto destroy_engine;

	/* On one CPU a spin only keeps the client from running. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) > 1)
		loop->spin = spin;
	sched_init(&loop->sched);
	loop->sched.now = loop_now;
	loop->sched.start_job = loop_start_job;
	loop->sched.post = loop_post;
	list_init(&loop->blocking);
	loop->jobs_op.done = jobs_done;
	watch_jobs(loop);
	err = mailbox_create(loop, &loop->mailbox, error);
	if (err)
		loop_destroy(loop);
	else
		*out = loop;
	return err;

destroy_engine:
	loop->engine->ops->destroy(loop->engine);
free_loop:
	free(loop);
	return err;
}

void loop_destroy(struct loop *loop)
{
	loop->engine->ops->destroy(loop->engine);
	helpers_destroy(loop->helpers);
	if (loop->mailbox)
		mailbox_destroy(loop->mailbox);
	free(loop);
}

struct sched *loop_sched(struct loop *loop)
{
	return &loop->sched;
}

static bool has_events(struct loop *loop, bool submit)
{
	return loop->engine->ops->has_events(loop->engine, submit);
}

/*
 * One for the answer of those threads, and one for the client's next request.
 */
#define WAITS_TO_GIVE_WAY 2

static __thread u32 giving_way;

void spin_give_way(void)
{
	giving_way = WAITS_TO_GIVE_WAY;
}

/*
 * Waking a sleeping CPU costs as much as a fast device's read, so look for the
 * next event for a moment first. Each spin in vain doubles the number of waits
 * that skip it, so slow devices and idle clients cost next to no CPU. Where the
 * work itself is slow, a spin may last a few times as long as that.
 */
static bool spin(struct loop *loop)
{
	u64 now, until;
	bool ready;

	if (!loop->spin)
		return false;
	if (giving_way) {
		giving_way--;
		return false;
	}
	if (loop->spin_skips) {
		loop->spin_skips--;
		return false;
	}
	ready = has_events(loop, true);
	now = loop_now(&loop->sched);
	loop->work = (7 * loop->work + MIN(now - loop->woke, MAX_SPIN)) / 8;
	until = now +
		MAX(loop->spin, MIN(SPIN_PER_WORK * loop->work, MAX_SPIN));
	for (; !ready; ready = has_events(loop, false)) {
		/* The scheduler likes to wake a client on this very CPU. */
		sched_yield();
		if (loop_now(&loop->sched) < until)
			continue;
		loop->spin_skips = loop->spin_pause;
		loop->spin_pause =
			MIN(2 * loop->spin_pause + 1, MAX_SPIN_PAUSE);
		return false;
	}
	loop->spin_pause = 0;
	return true;
}

static void sleep_for_event(struct loop *loop)
{
	const u64 due = sched_next_due(&loop->sched);
	u64 timeout = ENGINE_FOREVER;

	if (due != UINT64_MAX) {
		const u64 now = loop_now(&loop->sched);

		timeout = due - MIN(due, now);
	}
	loop->engine->ops->wait(loop->engine, timeout);
}

static void await_events(struct loop *loop)
{
	struct task *task = list_pop(&loop->blocking, struct task, link);

	seal_sqe(loop);
	if (task || !list_empty(&loop->sched.tasks)) {
		loop->engine->ops->submit(loop->engine);
		if (task)
			task->run(task);
		has_events(loop, false);
	} else if (!spin(loop)) {
		sleep_for_event(loop);
	}
}

void loop_turn(struct loop *loop)
{
	await_events(loop);
	loop->woke = loop_now(&loop->sched);
	loop->engine->ops->dispatch(loop->engine);
	sched_run_timers(&loop->sched, loop->woke);
	sched_run_tasks(&loop->sched);
}

void loop_skip_spin(struct loop *loop)
{
	loop->spin_skips = MAX(loop->spin_skips, 1);
}

void loop_block(struct loop *loop, struct task *task)
{
	list_add_tail(&loop->blocking, &task->link);
}

static void set_pinned(struct loop *loop, u32 slot, struct iovec range)
{
	if (!loop->engine->ops->pin(loop->engine, slot, range))
		range = (struct iovec){ 0 };
	loop->pinned[slot] = range;
	loop->nr_pinned = MAX(loop->nr_pinned, slot + 1);
}

void loop_pin(struct loop *loop, void *memory, size_t len)
{
	for (u32 slot = 0; slot < ENGINE_PINS; slot++) {
		if (!loop->pinned[slot].iov_base) {
			set_pinned(loop, slot, (struct iovec){ memory, len });
			return;
		}
	}
}

void loop_unpin(struct loop *loop, void *memory)
{
	const int slot = loop_pinned(loop, memory, 1);

	if (slot >= 0)
		set_pinned(loop, slot, (struct iovec){ 0 });
}

int loop_pinned(const struct loop *loop, const void *memory, size_t len)
{
	for (u32 slot = 0; slot < loop->nr_pinned; slot++) {
		const struct iovec *range = &loop->pinned[slot];
		const uintptr_t inside =
			(uintptr_t)memory - (uintptr_t)range->iov_base;

		if (inside < range->iov_len && len <= range->iov_len - inside)
			return (int)slot;
	}
	return -1;
}
