// SPDX-License-Identifier: GPL-2.0
#include "store/kv/work.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/thread.h"

struct item {
	struct list link;
	struct work work;
};

struct work_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list items;
	pthread_t thread;
	u64 ended; /* how many items have run */
	bool threaded;
	bool running;
	bool stopping;
};

/* Drops the lock meanwhile. */
static void run_first(struct work_queue *queue)
{
	struct item *const item =
		container_of(list_shift(&queue->items), struct item, link);

	queue->running = true;
	pthread_mutex_unlock(&queue->lock);
	item->work.run(item->work.arg);
	free(item);
	pthread_mutex_lock(&queue->lock);
	queue->running = false;
	queue->ended++;
	pthread_cond_broadcast(&queue->changed);
}

static void *serve(void *arg)
{
	struct work_queue *const queue = arg;

	pthread_setname_np(pthread_self(), "urbd-rocksdb");
	thread_stand_back();
	pthread_mutex_lock(&queue->lock);
	while (!queue->stopping) {
		if (list_empty(&queue->items))
			pthread_cond_wait(&queue->changed, &queue->lock);
		else
			run_first(queue);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* Signals are for the thread that waits for them. */
static int start_thread(struct work_queue *queue)
{
	pthread_attr_t attr;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setsigmask_np(&attr, &all);
	err = -pthread_create(&queue->thread, &attr, serve, queue);
	pthread_attr_destroy(&attr);
	queue->threaded = !err;
	return err;
}

int work_queue_create(bool threaded, struct work_queue **out)
{
	struct work_queue *const queue = xzalloc(sizeof(*queue));
	int err;

	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	list_init(&queue->items);
	err = threaded ? start_thread(queue) : 0;
	if (err)
		work_queue_destroy(queue);
	else
		*out = queue;
	return err;
}

void work_queue_destroy(struct work_queue *queue)
{
	work_wait(queue);
	if (queue->threaded) {
		pthread_mutex_lock(&queue->lock);
		queue->stopping = true;
		pthread_cond_broadcast(&queue->changed);
		pthread_mutex_unlock(&queue->lock);
		pthread_join(queue->thread, NULL);
	}
	pthread_cond_destroy(&queue->changed);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

void work_add(struct work_queue *queue, struct work work)
{
	struct item *const item = xzalloc(sizeof(*item));

	item->work = work;
	pthread_mutex_lock(&queue->lock);
	list_add_tail(&queue->items, &item->link);
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

int work_cancel(struct work_queue *queue, const void *tag)
{
	struct item *item, *next;
	struct list cancelled;
	int count = 0;

	list_init(&cancelled);
	pthread_mutex_lock(&queue->lock);
	list_for_each_entry_safe(item, next, &queue->items, link) {
		if (item->work.tag != tag)
			continue;
		list_del(&item->link);
		list_add_tail(&cancelled, &item->link);
	}
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);

	for (; (item = list_pop(&cancelled, struct item, link)); count++) {
		if (item->work.cancel)
			item->work.cancel(item->work.arg);
		free(item);
	}
	return count;
}

bool work_wait_one(struct work_queue *queue)
{
	u64 ended;
	bool any;

	pthread_mutex_lock(&queue->lock);
	ended = queue->ended;
	while (queue->ended == ended &&
	       (queue->running || !list_empty(&queue->items))) {
		if (queue->threaded || queue->running)
			pthread_cond_wait(&queue->changed, &queue->lock);
		else
			run_first(queue);
	}
	any = queue->ended != ended;
	pthread_mutex_unlock(&queue->lock);
	return any;
}

void work_wait(struct work_queue *queue)
{
	while (work_wait_one(queue))
		;
}
