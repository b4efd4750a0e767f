// SPDX-License-Identifier: GPL-2.0
/* Every event is a timer on a virtual clock, with a seeded delay. */
#include <stdlib.h>

#include "tests/sim/sim.h"

#define PATIENCE (600 * SEC)

struct sim_job {
	struct timer timer;
	struct sim *sim;
	struct job *job;
	enum lane lane;
};

/* The long tail lets one operation be overtaken by hundreds. */
u64 sim_latency(struct sim *sim)
{
	return rng_one_in(&sim->rng, 32) ?
		       rng_scale(&sim->rng, 20 * MSEC) :
		       rng_range(&sim->rng, USEC, 100 * USEC);
}

static void delay_job(struct sim_job *waiting)
{
	struct sim *sim = waiting->sim;
	u64 delay = sim_latency(sim);

	if (sim->job_delay[waiting->lane] && rng_one_in(&sim->rng, 4))
		delay += rng_range(&sim->rng, 1, sim->job_delay[waiting->lane]);
	sched_timer(&sim->sched, &waiting->timer, delay);
}

static void finish_job(struct timer *timer)
{
	struct sim_job *waiting = container_of(timer, struct sim_job, timer);
	struct job *job = waiting->job;

	waiting->sim->pending--;
	free(waiting);
	job->done(job);
}

static void run_job(struct timer *timer)
{
	struct sim_job *waiting = container_of(timer, struct sim_job, timer);
	struct sim *sim = waiting->sim;

	/* The job that is blocked below us may hold locks. */
	if (!sim->in_job) {
		sim->in_job = true;
		waiting->job->work(waiting->job);
		sim->in_job = false;
		timer->fire = finish_job;
	}
	delay_job(waiting);
}

static void start_job(struct sched *sched, enum lane lane, struct job *job)
{
	struct sim *sim = container_of(sched, struct sim, sched);
	struct sim_job *waiting = xzalloc(sizeof(*waiting));

	waiting->timer.fire = run_job;
	waiting->sim = sim;
	waiting->job = job;
	waiting->lane = lane;
	sim->pending++;
	delay_job(waiting);
}

static u64 virtual_now(struct sched *sched)
{
	return container_of(sched, struct sim, sched)->now;
}

void sim_init(struct sim *sim, u64 seed)
{
	*sim = (struct sim){ .rng = { seed }, .now = SEC };
	sched_init(&sim->sched);
	sim->sched.now = virtual_now;
	sim->sched.start_job = start_job;
	sim->sched.post = sched_defer;
}

bool sim_step(struct sim *sim)
{
	if (list_empty(&sim->sched.tasks)) {
		const u64 due = sched_next_due(&sim->sched);

		if (due == UINT64_MAX)
			return false;
		/* Waking late gathers several events into one turn. */
		sim->now = MAX(sim->now, due) + rng_scale(&sim->rng, 50 * USEC);
		sched_run_timers(&sim->sched, sim->now);
	}
	sched_run_tasks(&sim->sched);
	return true;
}

bool sim_run_until(struct sim *sim, const bool *flag)
{
	const u64 deadline = sim->now + PATIENCE;

	while (!*flag && sim->now < deadline && sim_step(sim))
		;
	return *flag;
}

void sim_drain(struct sim *sim)
{
	while (sim->pending || !list_empty(&sim->sched.tasks))
		sim_step(sim);
}

void sim_sleep(struct sim *sim, u64 nanoseconds)
{
	const u64 until = sim->now + nanoseconds;

	while (!list_empty(&sim->sched.tasks) ||
	       sched_next_due(&sim->sched) <= until)
		sim_step(sim);
	sim->now = MAX(sim->now, until);
}

void sim_yield(struct sim *sim)
{
	if (sim->interleave && sim->in_job)
		sim_sleep(sim, sim_latency(sim));
}
