/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Time and deferred work for one I/O thread. Images and stores know the outside
 * world only through this and device/dev.h, so a simulator can replace both.
 *
 * Only the I/O thread may call. Callers own the structs, which start zeroed but
 * for their callbacks and must outlive their wait.
 */
#ifndef BASE_SCHED_H
#define BASE_SCHED_H

#include "base/list.h"

struct task {
	void (*run)(struct task *task);
	struct list link;
};

struct timer {
	void (*fire)(struct timer *timer);
	struct list link;
	u64 due;
};

/* Each lane has its own helper threads, so that none waits for another. */
enum lane {
	LANE_BARRIER,
	LANE_LOOKUP, /* index reads */
	LANE_CHECKPOINT, /* one job at a time */
	LANE_CATALOG,
	LANE_CONTROL, /* slow system calls of front ends */
	LANES,
};

/* Work that blocks. Jobs may run and finish in any order. */
struct job {
	void (*work)(struct job *job); /* on a helper thread */
	void (*done)(struct job *job); /* then on the I/O thread */
	struct list link;
};

struct sched {
	/* Monotonic nanoseconds. */
	u64 (*now)(struct sched *sched);
	void (*start_job)(struct sched *sched, enum lane lane, struct job *job);
	void (*post)(struct sched *sched, struct task *task);
	struct list tasks;
	struct list timers; /* soonest first */
};

/*
 * Runs @task after the events at hand and before the thread next submits or
 * sleeps, which makes it the way to batch. No effect if it is already queued.
 */
static inline void sched_defer(struct sched *sched, struct task *task)
{
	if (!list_linked(&task->link))
		list_add_tail(&sched->tasks, &task->link);
}

/*
 * The one call for any thread. Has the I/O thread run @task, which must not be
 * queued anywhere. Each thread's tasks run in order. See base/mailbox.h.
 */
static inline void sched_post(struct sched *sched, struct task *task)
{
	sched->post(sched, task);
}

static inline void task_cancel(struct task *task)
{
	if (list_linked(&task->link))
		list_del(&task->link);
}

/* Fires @timer once, @delay nanoseconds from now. Moves it if it is set. */
void sched_timer(struct sched *sched, struct timer *timer, u64 delay);

static inline bool timer_is_set(const struct timer *timer)
{
	return list_linked(&timer->link);
}

static inline void timer_cancel(struct timer *timer)
{
	if (timer_is_set(timer))
		list_del(&timer->link);
}

static inline u64 sched_now(struct sched *sched)
{
	return sched->now(sched);
}

static inline void sched_job(struct sched *sched, enum lane lane,
			     struct job *job)
{
	sched->start_job(sched, lane, job);
}

/* For implementations, which set the three functions themselves. */
void sched_init(struct sched *sched);
/* Runs tasks until none is queued, or so many that events deserve a look. */
void sched_run_tasks(struct sched *sched);
/* Fires the timers due at @now. */
void sched_run_timers(struct sched *sched, u64 now);
/* When the next timer is due, or UINT64_MAX. */
u64 sched_next_due(const struct sched *sched);

#endif
