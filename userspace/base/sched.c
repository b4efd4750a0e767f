// SPDX-License-Identifier: GPL-2.0
#include "base/sched.h"

/* Tasks that keep queuing each other may be waiting for an event. */
#define MAX_TASKS_IN_A_ROW 8192

void sched_init(struct sched *sched)
{
	list_init(&sched->tasks);
	list_init(&sched->timers);
}

void sched_timer(struct sched *sched, struct timer *timer, u64 delay)
{
	struct list *before = &sched->timers;

	timer_cancel(timer);
	timer->due = sched_now(sched) + delay;
	while (before->prev != &sched->timers &&
	       container_of(before->prev, struct timer, link)->due > timer->due)
		before = before->prev;
	list_add_tail(before, &timer->link);
}

void sched_run_tasks(struct sched *sched)
{
	for (u32 i = 0; i < MAX_TASKS_IN_A_ROW; i++) {
		struct task *task = list_pop(&sched->tasks, struct task, link);

		if (!task)
			return;
		task->run(task);
	}
}

u64 sched_next_due(const struct sched *sched)
{
	const struct timer *first =
		list_first(&sched->timers, struct timer, link);

	return first ? first->due : UINT64_MAX;
}

void sched_run_timers(struct sched *sched, u64 now)
{
	while (sched_next_due(sched) <= now) {
		struct timer *timer = container_of(list_shift(&sched->timers),
						   struct timer, link);

		timer->fire(timer);
	}
}
