// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "remote/thread.h"

struct remote_thread {
	struct remote *remote;
	pthread_t id;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	struct remote_call *call;
	struct list requests;
	bool stopping;
};

static void *serve(void *arg)
{
	struct remote_thread *thread = arg;
	struct remote *remote = thread->remote;

	pthread_mutex_lock(&thread->lock);
	while (!thread->stopping) {
		struct remote_call *call = thread->call;
		struct remote_io *io =
			list_pop(&thread->requests, struct remote_io, link);

		if (!call && !io) {
			pthread_cond_wait(&thread->wake, &thread->lock);
			continue;
		}
		thread->call = NULL;
		pthread_mutex_unlock(&thread->lock);
		if (io)
			remote_io_end(io, remote->ops->transfer(remote, io));
		if (call)
			remote_call_end(call, remote->ops->call[call->verb](
						      remote, call));
		pthread_mutex_lock(&thread->lock);
	}
	pthread_mutex_unlock(&thread->lock);
	return NULL;
}

int remote_thread_start(struct remote *remote, struct error *error)
{
	struct remote_thread *thread = xzalloc(sizeof(*thread));
	int err;

	thread->remote = remote;
	pthread_mutex_init(&thread->lock, NULL);
	pthread_cond_init(&thread->wake, NULL);
	list_init(&thread->requests);
	err = thread_start(&thread->id, "urbd-remote", serve, thread);
	if (err) {
		free(thread);
		return fail(error, err, "cannot start a thread for '%s': %s",
			    remote->address, strerror(-err));
	}
	remote->thread = thread;
	return 0;
}

void remote_thread_stop(struct remote_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	thread->stopping = true;
	pthread_mutex_unlock(&thread->lock);
	pthread_cond_signal(&thread->wake);
	pthread_join(thread->id, NULL);
	free(thread);
}

void remote_thread_call(struct remote_thread *thread, struct remote_call *call)
{
	pthread_mutex_lock(&thread->lock);
	thread->call = call;
	pthread_mutex_unlock(&thread->lock);
	pthread_cond_signal(&thread->wake);
}

void remote_thread_submit(struct remote_thread *thread, struct remote_io *io)
{
	pthread_mutex_lock(&thread->lock);
	list_add_tail(&thread->requests, &io->link);
	pthread_mutex_unlock(&thread->lock);
	pthread_cond_signal(&thread->wake);
}
