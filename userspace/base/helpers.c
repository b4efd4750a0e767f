// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/helpers.h"
#include "base/thread.h"

#define MAX_THREADS 4

static const struct {
	const char *name;
	u32 threads; /* at most */
} lane_table[LANES] = {
	[LANE_BARRIER] = { "urbd-barrier", 1 },
	[LANE_LOOKUP] = { "urbd-lookup", MAX_THREADS },
	[LANE_CHECKPOINT] = { "urbd-checkpoint", 1 },
	/* RocksDB lets concurrent commits share one barrier. */
	[LANE_CATALOG] = { "urbd-catalog", MAX_THREADS },
	[LANE_CONTROL] = { "urbd-control", MAX_THREADS },
};

struct crew {
	struct helpers *helpers;
	pthread_cond_t wake;
	struct list jobs;
	pthread_t threads[MAX_THREADS];
	u32 nr_threads;
	u32 load; /* jobs that wait or run */
};

struct helpers {
	pthread_mutex_t lock; /* guards the lists, the loads and @stopping */
	struct crew crews[LANES];
	struct list finished;
	bool stopping;
	int fd;
};

static void *serve(void *arg)
{
	struct crew *crew = arg;
	struct helpers *helpers = crew->helpers;

	if (crew == &helpers->crews[LANE_CHECKPOINT])
		thread_stand_back();
	pthread_mutex_lock(&helpers->lock);
	while (!helpers->stopping) {
		struct job *job = list_pop(&crew->jobs, struct job, link);

		if (!job) {
			pthread_cond_wait(&crew->wake, &helpers->lock);
			continue;
		}
		pthread_mutex_unlock(&helpers->lock);
		job->work(job);
		pthread_mutex_lock(&helpers->lock);
		crew->load--;
		if (list_empty(&helpers->finished))
			eventfd_write(helpers->fd, 1);
		list_add_tail(&helpers->finished, &job->link);
	}
	pthread_mutex_unlock(&helpers->lock);
	return NULL;
}

static int hire(struct helpers *helpers, enum lane lane)
{
	struct crew *crew = &helpers->crews[lane];
	const int err = thread_start(&crew->threads[crew->nr_threads],
				     lane_table[lane].name, serve, crew);

	crew->nr_threads += !err;
	return err;
}

int helpers_create(struct helpers **out, struct error *error)
{
	struct helpers *helpers = xzalloc(sizeof(*helpers));
	int err;

	pthread_mutex_init(&helpers->lock, NULL);
	list_init(&helpers->finished);
	helpers->fd = eventfd(0, EFD_CLOEXEC);
	err = helpers->fd < 0 ? -errno : 0;
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct crew *crew = &helpers->crews[lane];

		crew->helpers = helpers;
		pthread_cond_init(&crew->wake, NULL);
		list_init(&crew->jobs);
		if (!err)
			err = hire(helpers, lane);
	}
	if (err) {
		helpers_destroy(helpers);
		return fail(error, err, "cannot start helper threads: %s",
			    strerror(-err));
	}
	*out = helpers;
	return 0;
}

void helpers_destroy(struct helpers *helpers)
{
	pthread_mutex_lock(&helpers->lock);
	helpers->stopping = true;
	pthread_mutex_unlock(&helpers->lock);
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct crew *crew = &helpers->crews[lane];

		pthread_cond_broadcast(&crew->wake);
		while (crew->nr_threads)
			pthread_join(crew->threads[--crew->nr_threads], NULL);
	}
	if (helpers->fd >= 0)
		close(helpers->fd);
	free(helpers);
}

/*
 * A lane has one thread from the start, so it works even if no more can be had.
 */
void helpers_start(struct helpers *helpers, enum lane lane, struct job *job)
{
	struct crew *crew = &helpers->crews[lane];
	u32 load;

	pthread_mutex_lock(&helpers->lock);
	list_add_tail(&crew->jobs, &job->link);
	load = ++crew->load;
	pthread_mutex_unlock(&helpers->lock);
	pthread_cond_signal(&crew->wake);
	if (crew->nr_threads < MIN(load, lane_table[lane].threads))
		hire(helpers, lane);
}

int helpers_fd(const struct helpers *helpers)
{
	return helpers->fd;
}

void helpers_finish(struct helpers *helpers)
{
	struct list finished;
	struct job *job;

	pthread_mutex_lock(&helpers->lock);
	list_take(&finished, &helpers->finished);
	pthread_mutex_unlock(&helpers->lock);
	while ((job = list_pop(&finished, struct job, link)))
		job->done(job);
}
