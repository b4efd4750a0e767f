// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/berth.h"

struct thread {
	struct berth berth;
	struct sched *home;
	pthread_t id;
	struct loop *loop;
	struct task stop;
	bool stopping;

	/* A ring belongs to the thread that made it, so the two meet at each
	 * end. */
	pthread_barrier_t meeting;
	u64 spin;
	int err;
	struct error *error;
};

static struct thread *thread_of(struct berth *berth)
{
	return container_of(berth, struct thread, berth);
}

static void *run(void *arg)
{
	struct thread *thread = arg;

	pthread_setname_np(pthread_self(), "urbd-store");
	thread->err = loop_create(thread->spin, &thread->loop, thread->error);
	pthread_barrier_wait(&thread->meeting);
	if (thread->err)
		return NULL;
	while (!thread->stopping)
		loop_turn(thread->loop);
	/* The post that stopped it may still be ringing its bell. */
	pthread_barrier_wait(&thread->meeting);
	loop_destroy(thread->loop);
	return NULL;
}

static void send_task(struct berth *berth, struct task *task)
{
	sched_post(berth->sched, task);
}

static void reply_task(struct berth *berth, struct task *task)
{
	sched_post(thread_of(berth)->home, task);
}

static void stop(struct task *task)
{
	container_of(task, struct thread, stop)->stopping = true;
}

static void release(struct thread *thread)
{
	pthread_barrier_destroy(&thread->meeting);
	free(thread);
}

int berth_start(struct sched *home, u64 spin, struct berth **out,
		struct error *error)
{
	struct thread *thread = xzalloc(sizeof(*thread));
	int err;

	*thread = (struct thread){
		.berth = { .send = send_task, .reply = reply_task },
		.home = home,
		.stop.run = stop,
		.spin = spin,
		.error = error,
	};
	pthread_barrier_init(&thread->meeting, NULL, 2);
	err = -pthread_create(&thread->id, NULL, run, thread);
	if (err) {
		release(thread);
		return fail(error, err, "cannot start a thread: %s",
			    strerror(-err));
	}
	pthread_barrier_wait(&thread->meeting);
	err = thread->err;
	if (err) {
		pthread_join(thread->id, NULL);
		release(thread);
		return err;
	}
	thread->berth.sched = loop_sched(thread->loop);
	*out = &thread->berth;
	return 0;
}

void berth_stop(struct berth *berth)
{
	struct thread *thread = thread_of(berth);

	sched_post(berth->sched, &thread->stop);
	pthread_barrier_wait(&thread->meeting);
	pthread_join(thread->id, NULL);
	release(thread);
}

struct loop *berth_loop(struct berth *berth)
{
	return thread_of(berth)->loop;
}
