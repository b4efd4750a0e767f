// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "base/base.h"
#include "base/thread.h"

#define STACK_BYTES (1 * MiB)

int thread_start(pthread_t *id, const char *name, void *(*run)(void *arg),
		 void *arg)
{
	pthread_attr_t attr;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	pthread_attr_setsigmask_np(&attr, &all);
	err = pthread_create(id, &attr, run, arg);
	pthread_attr_destroy(&attr);
	if (!err)
		pthread_setname_np(*id, name);
	return -err;
}

void thread_stand_back(void)
{
	pthread_setschedparam(pthread_self(), SCHED_BATCH,
			      &(struct sched_param){ 0 });
}
